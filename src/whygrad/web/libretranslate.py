"""LibreTranslate's API."""

import asyncio
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl, quote

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, StringConstraints, ValidationError, model_validator
from starlette.datastructures import UploadFile

from whygrad.errors import InputError
from whygrad.localize.documents import FORMATS, open_document
from whygrad.localize.documents.document import Document
from whygrad.localize.documents.pieces import merged
from whygrad.localize.passages import Passage
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.text.languages import language_code
from whygrad.text.tags import TAG
from whygrad.web.directions import Ways
from whygrad.web.downloads import Downloads
from whygrad.web.languages import OWN_CODES
from whygrad.web.replies import reply

MOST_CHARACTERS, MOST_TEXTS = 10_000, 500  # in one request
MOST_IN_FILE, MOST_FILES = 500_000, 8  # characters to translate; files in hand at once
SETTINGS = {
    "charLimit": MOST_CHARACTERS,
    "frontendTimeout": 500,  # milliseconds for a client to wait after a key is pressed
    "apiKeys": False,
    "keyRequired": False,
    "suggestions": False,
    "filesTranslation": True,
    "supportedFilesFormat": list(FORMATS),
}
Code = Annotated[str, StringConstraints(to_lower=True, max_length=40)]


class Fields(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        """Clients send null or "" for what they leave unset. But a blank text has a translation."""
        if not isinstance(fields, dict):
            return fields
        return {k: value for k, value in fields.items() if value is not None and (value != "" or k == "q")}


class Question(Fields):
    q: str | list[str]

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q

    def shaped(self, answers: list[Any]) -> Any:
        """One answer for one string, and a list for a list."""
        return answers[0] if isinstance(self.q, str) else answers


class Pair(Fields):
    source: Code
    target: Code


class Translation(Pair, Question):
    format: Literal["text", "html"] = "text"
    alternatives: int = 0


class Upload(Pair):
    file: bytes


Asked = TypeVar("Asked", bound=Question)


def routes(translator: Translator) -> APIRouter:
    router, ways = APIRouter(), Ways(translator)
    languages = ways.usual.languages
    downloads, in_hand = Downloads(), asyncio.Semaphore(MOST_FILES)

    @router.get("/languages")
    @router.post("/languages", include_in_schema=False)
    async def list_languages() -> Response:
        return reply(ways.listed())

    @router.post("/detect", openapi_extra=_body(Question))
    async def detect(request: Request) -> Response:
        return reply([languages.detect(text) for text in (await _read(request, Question)).texts])

    @router.post("/translate", openapi_extra=_body(Translation))
    async def translate(request: Request) -> Response:
        asked = await _read(request, Translation)
        answer: dict[str, Any] = {}
        pages = [_page(text) for text in asked.texts] if asked.format == "html" else []
        if asked.source == "auto":
            wholes = [_words(*page.passages) for page in pages] or asked.texts
            answer["detectedLanguage"] = asked.shaped([detected(text, asked) for text in wholes])
        if pages:
            found = [[content.decode()] for content in await filled(pages, asked)]
        else:
            found = await candidates(asked.texts, asked, min(max(asked.alternatives, 0) + 1, BEAM))
        if asked.alternatives > 0:
            others = [[text for text in [*dict.fromkeys(texts)][1:] if text] for texts in found]
            answer["alternatives"] = asked.shaped(others)
        return reply({"translatedText": asked.shaped([texts[0] for texts in found]), **answer})

    @router.post("/translate_file", openapi_extra=_body(Upload))
    async def translate_file(request: Request) -> Response:
        if in_hand.locked():
            raise HTTPException(429, f"Slowdown: {MOST_FILES} files are being translated already.")
        async with in_hand:
            name, asked = await _upload(request)
            target = OWN_CODES.get(asked.target, asked.target)
            document = await asyncio.to_thread(open_document, name, asked.file, target_language=target)
            declared = language_code(document.languages[1] or "")
            if declared and (language_code(target) or declared) != declared:
                raise InputError(
                    f"Invalid request: {name} is a catalogue for {declared}, not for {asked.target}"
                )
            if (size := len(words := _words(*document.passages))) > MOST_IN_FILE:
                raise InputError(f"Invalid request: request ({size}) exceeds text limit ({MOST_IN_FILE})")
            source = detected(words, asked)["language"] if asked.source == "auto" else asked.source
            ways.of(asked).languages.prefix(source, asked.target)  # even where there is nothing to translate
            (content,) = await filled([document], asked)
        key = quote(downloads.add(name, asked.target, content))
        return reply({"translatedFileUrl": f"{request.base_url}download_file/{key}"})

    @router.get("/download_file/{filename}")
    async def download_file(filename: str) -> Response:
        return downloads.response(filename)

    def detected(text: str, asked: Pair) -> dict[str, Any]:
        own = ways.of(asked).languages
        found = own.detect(text)
        own.prefix(found["language"], asked.target)  # which refuses a language that the model lacks
        return found

    async def candidates(texts: list[str], asked: Pair, count: int) -> list[list[str]]:
        prefixes = [prefix_for(text, asked) for text in texts]
        sources = [
            "" if prefix is None else prefix + text for prefix, text in zip(prefixes, texts, strict=True)
        ]
        found = await ways.of(asked).batcher.translate(sources, count)
        return [[t] if p is None else each for t, p, each in zip(texts, prefixes, found, strict=True)]

    async def filled(documents: list[Document], asked: Pair) -> list[bytes]:
        passages = [passage for document in documents for passage in document.passages]
        prefixes = await asyncio.to_thread(lambda: [prefix_for(_words(each), asked) for each in passages])
        given = list(zip(prefixes, passages, strict=True))
        found = iter(
            await ways.of(asked).batcher.translate_passages(
                [merged([p, *each]) for p, each in given if p is not None]
            )
        )
        done = (passage if prefix is None else next(found) for prefix, passage in given)
        return await asyncio.to_thread(
            lambda: [d.filled([next(done) for _ in d.passages]) for d in documents]
        )

    def prefix_for(text: str, asked: Pair) -> str | None:
        """What the model needs before it. None for a text that stays: it is in another language, or is all symbols."""
        language, languages = asked.source, ways.of(asked).languages
        if language == "auto" and not languages.reads(language := languages.detect(text)["language"]):
            return None
        if (prefix := languages.prefix(language, asked.target)) is None or _only_symbols(text):
            return None
        return "" if TAG.match(text.lstrip()) else prefix

    @router.get("/frontend/settings")
    async def settings() -> Response:
        return reply(SETTINGS | {"language": languages.usual_pair()})

    @router.get("/health")
    async def health() -> Response:
        return reply({"status": "ok"})

    # Clients know a server by this title.
    about = f"Served by whygrad {version('whygrad')}"
    spec = get_openapi(
        title="LibreTranslate", version=version("whygrad"), summary=about, routes=router.routes
    )

    @router.get("/spec")
    async def specification() -> Response:
        return reply(spec)

    return router


def _page(text: str) -> Document:
    return open_document("q.html", text.encode(errors="replace"), encoding="utf-8")


def _words(*passages: Passage) -> str:
    return " ".join("".join(part for part in passage if isinstance(part, str)) for passage in passages)


def _body(kind: type[Fields]) -> dict[str, Any]:
    types = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
    content = {
        name: {"schema": kind.model_json_schema()} for name in (types[-1:] if kind is Upload else types)
    }
    return {"requestBody": {"required": True, "content": content}}


def _only_symbols(text: str) -> bool:
    """Such as emoji."""
    return bool(text.strip()) and not any(unicodedata.category(c)[0] in "LNP" for c in text)


@contextmanager
def _in_libretranslates_words() -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError("Invalid request: the form is not in UTF-8") from None
    except ValidationError as faults:
        fault = faults.errors()[0]
        name = fault["loc"][0] if fault["loc"] else "body"
        reason = {
            "missing": f"missing {name} parameter",
            "literal_error": f"{fault['input']!s:.40} {name} is not supported",
        }.get(fault["type"], f"{name}: {fault['msg']}")
        raise InputError(f"Invalid request: {reason}") from None


async def _upload(request: Request) -> tuple[str, Upload]:
    """The file's name, and the form."""
    async with request.form(max_files=1) as form:
        fields = {**request.query_params, **{key: value for key, value in form.items() if key != "file"}}
        if not isinstance(file := form.get("file"), UploadFile):
            raise InputError("Invalid request: missing file parameter")
        with _in_libretranslates_words():
            asked = Upload.model_validate(fields | {"file": await file.read()})
    if not file.filename:
        raise InputError("Invalid request: empty file")
    if PurePath(file.filename).suffix.lower() not in FORMATS:
        raise InputError(f"Invalid request: file format not supported. These are: {' '.join(FORMATS)}")
    return file.filename, asked


async def _read(request: Request, kind: type[Asked]) -> Asked:
    with _in_libretranslates_words():
        if "json" in request.headers.get("content-type", "").lower():
            asked = kind.model_validate_json(await request.body())
        else:
            asked = kind.model_validate(await _form(request))
    if len(asked.texts) > MOST_TEXTS:
        raise InputError(f"Invalid request: request ({len(asked.texts)}) exceeds batch limit ({MOST_TEXTS})")
    if (size := sum(map(len, asked.texts))) > MOST_CHARACTERS:
        raise InputError(f"Invalid request: request ({size}) exceeds text limit ({MOST_CHARACTERS})")
    return asked


async def _form(request: Request) -> dict[str, Any]:
    """Its fields, and those in the address. Several `q` make a list."""

    def parsed(encoded: bytes) -> list[tuple[str, str]]:
        # Starlette would read bytes that are not escaped, as `curl -d` sends them, as Latin-1.
        return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")

    if "multipart" in request.headers.get("content-type", "").lower():
        async with request.form(max_files=0) as form:
            fields = [(name, str(value)) for name, value in form.multi_items()]
    else:
        fields = parsed(await request.body())
    fields = [(name, value.replace("\r\n", "\n")) for name, value in fields]  # A line's end counts once.
    texts = [value for name, value in fields if name == "q"]
    return dict([*parsed(request.scope["query_string"]), *fields]) | ({"q": texts} if len(texts) > 1 else {})
