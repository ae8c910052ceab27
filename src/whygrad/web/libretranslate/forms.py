"""This module reads and checks requests to LibreTranslate's API, which come as JSON or as web forms.

Its errors are worded as LibreTranslate's are, starting with "Invalid request".
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Annotated, Literal, TypeVar
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, StringConstraints, ValidationError, model_validator
from starlette.datastructures import UploadFile

from whygrad.errors import InputError
from whygrad.localize.documents import FORMATS
from whygrad.messages import Message, in_context
from whygrad.settings import describe_fault

# These limits are for one request.
MAX_CHARACTERS = 10_000
MAX_TEXTS = 500

LanguageCode = Annotated[str, StringConstraints(to_lower=True, max_length=40)]
Answer = TypeVar("Answer")


class Form(BaseModel):
    """The fields of any request. A subclass's `title` is its name in the OpenAPI description."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, fields: object) -> object:
        """Drop the null or "" that clients send for an unset field. `q`, the text to translate, may be empty."""
        if not isinstance(fields, dict):
            return fields
        kept = {}
        for name, value in fields.items():
            is_unset = value is None or (value == "" and name != "q")
            if not is_unset:
                kept[name] = value
        return kept


class TextForm(Form, title="Question"):
    """A request about one text, or about a list of texts."""

    q: str | list[str]

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q

    def shape_like_q(self, answers: list[Answer]) -> Answer | list[Answer]:
        """Return the one answer if `q` is one text, and the list of answers if it is a list."""
        return answers[0] if isinstance(self.q, str) else answers


class LanguagePair(Form):
    """The languages of a translation. The source may be "auto"."""

    source: LanguageCode
    target: LanguageCode


class TranslateForm(LanguagePair, TextForm, title="Translation"):
    """A request to translate texts, which may also ask for some alternative translations of each."""

    format: Literal["text", "html"] = "text"
    alternatives: int = 0


class FileForm(LanguagePair, title="Upload"):
    """A request to translate a file."""

    file: bytes


SomeTextForm = TypeVar("SomeTextForm", bound=TextForm)


async def read_text_form(request: Request, form_class: type[SomeTextForm]) -> SomeTextForm:
    """Read a request about texts, which may be JSON or a web form, and check its size."""
    with _report_invalid_request():
        if "json" in _content_type(request):
            form = form_class.model_validate_json(await request.body())
        else:
            form = form_class.model_validate(await _read_form_fields(request))
    if len(form.texts) > MAX_TEXTS:
        raise invalid_request(
            Message("request ({count}) exceeds batch limit ({limit})", count=len(form.texts), limit=MAX_TEXTS)
        )
    check_text_length(sum(len(text) for text in form.texts), MAX_CHARACTERS)
    return form


async def read_file_form(request: Request) -> tuple[str, FileForm]:
    """Read a request to translate a file. Return the file's name, and the form."""
    async with request.form(max_files=1) as fields:
        file = fields.get("file")
        if not isinstance(file, UploadFile):
            raise invalid_request(_describe_missing("file"))
        with _report_invalid_request():
            form = FileForm.model_validate({**request.query_params, **fields, "file": await file.read()})
    if not file.filename:
        raise invalid_request(in_context("LibreTranslate", "empty file"))
    if PurePath(file.filename).suffix.lower() not in FORMATS:
        raise invalid_request(
            Message("file format not supported. These are: {formats}", formats=" ".join(FORMATS))
        )
    return file.filename, form


def check_text_length(characters: int, limit: int) -> None:
    if characters > limit:
        raise invalid_request(
            Message("request ({count}) exceeds text limit ({limit})", count=characters, limit=limit)
        )


def invalid_request(reason: Message) -> InputError:
    return InputError(Message("Invalid request: {reason}", reason=reason))


async def _read_form_fields(request: Request) -> dict[str, str | list[str]]:
    """Return the fields of a web form, together with those in the address. Several `q` make a list."""
    if "multipart" in _content_type(request):
        async with request.form(max_files=0) as form:
            pairs = [(name, str(value)) for name, value in form.multi_items()]
    else:
        pairs = _parse_urlencoded(await request.body())
    # A form sends each line's end as two characters, which must count as one against the limit.
    pairs = [(name, value.replace("\r\n", "\n")) for name, value in pairs]

    fields: dict[str, str | list[str]] = dict(_parse_urlencoded(request.scope["query_string"]))
    fields.update(pairs)
    texts = [value for name, value in pairs if name == "q"]
    if len(texts) > 1:
        fields["q"] = texts
    return fields


def _parse_urlencoded(encoded: bytes) -> list[tuple[str, str]]:
    """Parse fields as UTF-8. `curl -d` sends bytes unescaped, and Starlette would read those as Latin-1."""
    return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict")


def _content_type(request: Request) -> str:
    return request.headers.get("content-type", "").lower()


@contextmanager
def _report_invalid_request() -> Iterator[None]:
    """Turn a failure to decode or to validate a request into LibreTranslate's error."""
    try:
        yield
    except UnicodeDecodeError:
        raise invalid_request(Message("the form is not in UTF-8")) from None
    except ValidationError as error:
        raise invalid_request(_describe_first_fault(error)) from None


def _describe_first_fault(error: ValidationError) -> Message:
    """Name the first field that pydantic refused, and say why."""
    fault = error.errors()[0]
    name = str(fault["loc"][0]) if fault["loc"] else "body"
    if fault["type"] == "missing":
        return _describe_missing(name)
    if fault["type"] == "literal_error":  # such as "pdf format is not supported"
        return Message("{value:.40} {name} is not supported", value=str(fault["input"]), name=name)
    return in_context("invalid request", "{name}: {reason}", name=name, reason=describe_fault(fault))


def _describe_missing(name: str) -> Message:
    return Message("missing {name} parameter", name=name)
