"""What the servers of our web pages share."""

from pathlib import Path

from aiohttp import web

WEB_FOLDER = Path(__file__).with_name("web")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class WebFiles:
    """The shared files and those in `folders`, by name. They are read once, so no request can name a path."""

    def __init__(self, *folders: Path) -> None:
        paths = (path for folder in (WEB_FOLDER, *folders) for path in folder.iterdir())
        self._files = {path.name: path.read_bytes() for path in paths if path.suffix in _CONTENT_TYPES}

    def response(self, name: str) -> web.Response:
        if name not in self._files:
            raise web.HTTPNotFound
        return web.Response(body=self._files[name], content_type=_CONTENT_TYPES[Path(name).suffix], headers=HEADERS)


def is_from_another_site(request: web.Request) -> bool:
    return request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
