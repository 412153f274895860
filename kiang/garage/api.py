"""How the pages and the server talk: a form goes in, and JSON or a message for one of its fields comes out."""

import asyncio
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import AfterValidator, ValidationError

from kiang.cli import naming_extras
from parts.operators.serving import HEADERS
from sim_bridge.tracks.files import MAX_FILE_BYTES
from vehicle.errors import KiangError
from vehicle.settings import Settings

MAX_REQUEST_BYTES = MAX_FILE_BYTES
_Form = TypeVar("_Form", bound=Settings)


def _fit_for_a_file(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,59}", name := name.strip()):
        raise ValueError("give it a name of up to 60 letters, digits, spaces and hyphens")
    return name


Name = Annotated[str, AfterValidator(_fit_for_a_file)]


class Named(Settings):
    """Asks about something that the workspace lists."""

    name: str


class FieldError(KiangError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """What goes wrong inside is shown beside that field."""
    try:
        with naming_extras():
            yield
    except (KiangError, OSError) as error:
        raise FieldError(field, str(error)) from error


async def read_form(request: web.Request, form: type[_Form]) -> _Form:
    if request.method == "POST":
        return form.model_validate_json(await request.read())
    return form.model_validate(dict(request.query))


def answer(function: Callable[..., Any], form: type[Settings] | None = None) -> Handler:
    """A handler that calls `function`, with the form if it has one, on a thread where it may take its time."""

    async def handle(request: web.Request) -> web.StreamResponse:
        result = await asyncio.to_thread(function, *([await read_form(request, form)] if form else []))
        return result if isinstance(result, web.StreamResponse) else web.json_response(result, headers=HEADERS)

    return handle


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (ValidationError, KiangError, OSError) as error:
        return web.json_response(explained(error), status=400, headers=HEADERS)


def explained(error: Exception) -> dict[str, str]:
    """The field that is to blame, if any, and what to say beside it."""
    if not isinstance(error, ValidationError):
        return {"field": getattr(error, "field", ""), "message": str(error)}
    problem = error.errors()[0]
    return {"field": str(next(iter(problem["loc"]), "")), "message": plain_words(problem["msg"])}


def plain_words(message: str) -> str:
    """Pydantic's, for someone who is looking at the field."""
    return re.sub(
        r"^Input should|(, unable to parse.*)", lambda found: "" if found[1] else "it must", message
    ).removeprefix("Value error, ")


def listed(values: np.ndarray, decimals: int = 3) -> list[Any]:
    """For JSON, which has null where an array has NaN."""
    rounded = np.round(np.asarray(values, float), decimals)
    result: list[Any] = np.where(np.isfinite(rounded), rounded.astype(object), np.array(None)).tolist()
    return result


def command_line(*arguments: object) -> str:
    """The `kiang` command, quoted for this system's shell."""
    words = ["kiang", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
