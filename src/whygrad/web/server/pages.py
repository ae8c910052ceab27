"""This module serves the static files of the workbench, which is the browser interface of `whygrad serve`.

One HTML page serves for all its views, and the scripts draw the one that the address names. The files are read once, at
the start, so no request ever names a path on disk. The scripts take their Chinese from the same gettext catalogue as
Python. Their part of it is served as /static/zh.json, which only a page in Chinese asks for.
"""

import io
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from whygrad.insight import render
from whygrad.messages import Message, Template

STATIC_FOLDER = Path(__file__).parents[1] / "static"
VIEW_NAMES = ("neuron", "playground", "transformer", "learning", "language", "model")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
NEEDS_JAVASCRIPT = Message("The workbench needs JavaScript.")

# These tell Babel which functions of static/i18n.js take a message, and in which argument. "c" marks a context.
SCRIPT_KEYWORDS: dict[str, Any] = {"t": (1,), "tContext": ((1, "c"), 2)}
# gettext puts this character between a context and its message, to make one key of them.
CONTEXT_SEPARATOR = "\x04"


def page_routes(home: str) -> APIRouter:
    """Return the routes of the pages and their files. `home` is the address that "/" leads to."""
    router = APIRouter()
    files = _read_files()

    @router.get("/")
    async def redirect_home(request: Request) -> Response:
        if not request.url.query:
            return RedirectResponse(home)
        separator = "&" if "?" in home else "?"
        return RedirectResponse(home + separator + request.url.query)

    # The first call is slow, since it parses every script. The route is not async, so that FastAPI runs it in a thread.
    @router.get("/static/zh.json")
    def send_translations() -> Response:
        return Response(_chinese_for_scripts(), headers=HEADERS, media_type="application/json")

    @router.get("/static/{name:path}")
    async def send_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name], headers=HEADERS, media_type=MEDIA_TYPES[Path(name).suffix])

    async def send_page() -> Response:
        return page_response()

    for name in VIEW_NAMES:
        router.add_api_route(f"/{name}", send_page)
    return router


def page_response(status: int = 200) -> Response:
    """Return the one HTML page. Its script draws the view that the address names, or says that there is none."""
    return Response(_read_files()["index.html"], status, HEADERS, MEDIA_TYPES[".html"])


def script_messages(script: bytes) -> Iterator[Template]:
    """Yield the message of each call of `t` or `tContext` in a script."""
    from babel.messages.extract import extract  # imported here, so that English pages never load it

    calls = extract("javascript", io.BytesIO(script), SCRIPT_KEYWORDS, options={"jsx": False})
    for _line, english, _comments, context in calls:
        yield Template(str(english), context=context)


@cache
def _read_files() -> dict[str, bytes]:
    """Return the content of each file, by its path under /static."""
    files = {}
    for path in STATIC_FOLDER.rglob("*"):
        if path.suffix in MEDIA_TYPES:
            files[path.relative_to(STATIC_FOLDER).as_posix()] = path.read_bytes()
    for name in ("report.css", "report.js"):  # shared with the HTML reports that commands save
        files[name] = render.read_asset(name).encode()
    # Without JavaScript the page cannot choose a language, so this notice is in English and Chinese.
    notice = f"{NEEDS_JAVASCRIPT.to('en')} {NEEDS_JAVASCRIPT.to('zh')}"
    files["index.html"] = files["index.html"].replace(b"{noscript}", notice.encode())
    return files


@cache
def _chinese_for_scripts() -> str:
    """Return, as JSON, the Chinese of the messages that the workbench's own scripts use."""
    translations = {}
    for name, content in _read_files().items():
        if not name.endswith(".js") or name.startswith("preact/"):
            continue
        for message in script_messages(content):
            prefix = message.context + CONTEXT_SEPARATOR if message.context else ""
            # The scripts use no plural forms, so there is no `count`. Fields such as {step} are left for them to fill.
            translations[prefix + message.english] = message.to("zh", count=None)
    return json.dumps(translations, ensure_ascii=False)
