"""Serves the garage on loopback, to its own pages only."""

import importlib.util
import os
import socket
import sys
import threading
import webbrowser
from contextlib import closing
from pathlib import Path

import click
from aiohttp import web
from aiohttp.typedefs import Handler

from kiang.garage import pilots, recordings, tracks, training, watching, workspace
from kiang.garage.api import MAX_REQUEST_BYTES, answer, explain_failures
from kiang.garage.runs import Runs
from parts.operators.serving import WebFiles, is_from_another_site
from vehicle.errors import KiangError

_WEB = Path(__file__).with_name("web")
_OWN_HOSTS = ("127.0.0.1", "localhost")


def serve(folder: Path, port: int, open_browser: bool) -> None:
    """Until Ctrl-C, which also stops and saves a training run."""
    if not importlib.util.find_spec("numba"):
        raise ModuleNotFoundError(name="numba")  # the command line names the extra that brings it
    try:
        listener = socket.create_server((_OWN_HOSTS[0], port))
    except OSError as error:
        raise KiangError(f"port {port} cannot be used ({error.strerror}); choose another with --port") from None
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)  # so that names mean what they mean to the commands that the pages show
    link = f"http://{_OWN_HOSTS[0]}:{listener.getsockname()[1]}/"
    click.echo(f"The garage is open at {link}\nIt works in {Path.cwd()}. Ctrl-C closes it.")
    if open_browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    with closing(Runs()) as runs:
        application = _application(runs)
        web.run_app(application, sock=listener, print=None, access_log=None, shutdown_timeout=0.2)


def _application(runs: Runs) -> web.Application:
    files = WebFiles(_WEB, _WEB / "vendor")

    async def file(request: web.Request) -> web.Response:
        return files.response(request.match_info["name"] or "garage.html")

    application = web.Application(middlewares=[_admit, explain_failures], client_max_size=MAX_REQUEST_BYTES)
    application.add_routes(
        [
            web.get("/api/workspace", answer(workspace.summary)),
            *tracks.ROUTES,
            *training.routes(runs),
            *watching.routes(runs),
            *recordings.ROUTES,
            *pilots.ROUTES,
            web.get("/{name:[^/]*}", file),
        ]
    )
    application.on_startup.append(watching.warm_up)
    return application


@web.middleware
async def _admit(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site may link to the front page, and do no more. A foreign Host is one that pointed its name at us."""
    is_own_host = request.host.lower().rsplit(":", 1)[0] in _OWN_HOSTS
    # An image or a form's GET carries no Origin.
    is_embedded = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and request.path != "/"
    if not is_own_host or is_embedded or is_from_another_site(request):
        raise web.HTTPForbidden(text="Other sites' pages cannot use the garage. Open the link that it printed.")
    return await handler(request)
