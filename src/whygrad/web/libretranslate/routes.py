"""This module declares the routes of the translation API of `whygrad serve`, which is that of LibreTranslate.

The routes read their own requests, with `forms.py`, because one route takes JSON and web forms alike. A *direction* is
the translator set up for one source and target language; a model that was trained both ways has two.
"""

import asyncio
from importlib.metadata import version
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.openapi.utils import get_openapi

from whygrad.localize.documents import FORMATS
from whygrad.messages import Message
from whygrad.tasks.translation.translator import Translator
from whygrad.web.libretranslate import service
from whygrad.web.libretranslate.directions import Directions
from whygrad.web.libretranslate.downloads import Downloads
from whygrad.web.libretranslate.forms import (
    MAX_CHARACTERS,
    FileForm,
    Form,
    TextForm,
    TranslateForm,
    read_file_form,
    read_text_form,
)
from whygrad.web.server.replies import Json, json_reply

MAX_FILES_AT_ONCE = 8
FRONTEND_SETTINGS = {
    "charLimit": MAX_CHARACTERS,
    "frontendTimeout": 500,  # milliseconds for a client to wait after a key is pressed
    "apiKeys": False,
    "keyRequired": False,
    "suggestions": False,
    "filesTranslation": True,
    "supportedFilesFormat": list(FORMATS),
}
FILE_MEDIA_TYPES = ("multipart/form-data",)
TEXT_MEDIA_TYPES = ("application/json", "application/x-www-form-urlencoded", "multipart/form-data")


def libretranslate_routes(translator: Translator) -> APIRouter:
    """Return all the routes of the API, served by this translator."""
    router = APIRouter()
    directions = Directions(translator)
    _add_text_routes(router, directions)
    _add_file_routes(router, directions)
    _add_server_routes(router, directions)
    return router


def _add_text_routes(router: APIRouter, directions: Directions) -> None:
    """Add the routes that list languages, detect them, and translate texts."""

    @router.get("/languages")
    @router.post("/languages", include_in_schema=False)
    async def list_languages() -> Response:
        return json_reply(directions.list_languages())

    @router.post("/detect", openapi_extra=_describe_body(TextForm, TEXT_MEDIA_TYPES))
    async def detect(request: Request) -> Response:
        form = await read_text_form(request, TextForm)
        return json_reply([directions.default.languages.detect(text)._asdict() for text in form.texts])

    @router.post("/translate", openapi_extra=_describe_body(TranslateForm, TEXT_MEDIA_TYPES))
    async def translate(request: Request) -> Response:
        form = await read_text_form(request, TranslateForm)
        direction = directions.choose(form.source, form.target)
        return json_reply(await service.translate_texts(direction, form))


def _add_file_routes(router: APIRouter, directions: Directions) -> None:
    """Add the route that translates a file, and the one from which the translation is then fetched."""
    downloads = Downloads()
    file_slots = asyncio.Semaphore(MAX_FILES_AT_ONCE)

    @router.post("/translate_file", openapi_extra=_describe_body(FileForm, FILE_MEDIA_TYPES))
    async def translate_file(request: Request) -> Response:
        """Translate a file, and return the address from which it can be downloaded."""
        if file_slots.locked():
            busy = Message("Slowdown: {count} files are being translated already.", count=MAX_FILES_AT_ONCE)
            raise HTTPException(429, busy)
        async with file_slots:
            name, form = await read_file_form(request)
            direction = directions.choose(form.source, form.target)
            content = await service.translate_file(direction, name, form)
        key = downloads.add(name, form.target, content)
        return json_reply({"translatedFileUrl": f"{request.base_url}download_file/{quote(key)}"})

    @router.get("/download_file/{filename}")
    async def download_file(filename: str) -> Response:
        return downloads.response_for(filename)


def _add_server_routes(router: APIRouter, directions: Directions) -> None:
    """Add the routes that describe the server. Call this last: /spec lists only the routes added before it."""

    @router.get("/frontend/settings")
    async def settings() -> Response:
        return json_reply(FRONTEND_SETTINGS | {"language": directions.default.languages.default_pair()})

    @router.get("/health")
    async def health() -> Response:
        return json_reply({"status": "ok"})

    openapi = get_openapi(
        title="LibreTranslate",  # Clients recognise a server by this title.
        version=version("whygrad"),
        summary=f"Served by whygrad {version('whygrad')}",
        routes=router.routes,
    )

    @router.get("/spec")
    async def specification() -> Response:
        return json_reply(openapi)


def _describe_body(form_class: type[Form], media_types: tuple[str, ...]) -> Json:
    """Return OpenAPI's description of a route's body, which FastAPI cannot tell from the route's signature."""
    content = {media_type: {"schema": form_class.model_json_schema()} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}
