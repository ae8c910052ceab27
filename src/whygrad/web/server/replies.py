"""This module makes the server's JSON replies, and gives every error one shape: {"error": text}.

An error that is about one field of a page also names it, as {"field": name}. Its text is in the language that the
request's `lang` parameter asks for.
"""

from base64 import b64encode
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.types import Scope

from whygrad.backends.user_ops import blame_user_file
from whygrad.errors import InputError
from whygrad.messages import Language, Message, Option, in_context
from whygrad.settings import describe_fault
from whygrad.web.server.labels import FIELD_LABELS, field_at_fault, for_page
from whygrad.web.server.pages import page_response

# An object in a reply. Its values are whatever `json_reply` can write.
Json = dict[str, Any]

INTERNAL_ERROR = Message("whygrad has met a fault of its own. The server's terminal shows where.")


def json_reply(content: object, status: int = 200) -> Response:
    """Reply with JSON. A number that is not finite goes as null, and a NumPy array as its bytes, in base 64."""
    body = to_json(content, inf_nan_mode="null", fallback=_encode_array)
    return Response(body, status, media_type="application/json")


def error_reply(message: str, status: int, scope: Scope) -> Response:
    """Return an error reply. `scope` is the ASGI description of the request, which names the language.

    `message` is usually a `Message`, a `str` that can be translated. Only Starlette's own errors are plain strings.
    """
    content = {"error": for_page(message, _language_of(scope))}
    field = field_at_fault(message) if isinstance(message, Message) else None
    if field:
        content["field"] = field
    return json_reply(content, status)


def add_error_handlers(app: FastAPI) -> None:
    """Make every exception that a route raises into an error reply."""
    for exception_class in (InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(exception_class, _reply_to_exception)


async def _reply_to_exception(request: Request, error: Exception) -> Response:
    """Return the reply for an exception. A browser that goes to a wrong address gets a page, and not JSON."""
    match error:
        case InputError():
            return error_reply(error.message, 400, request.scope)
        case HTTPException(status_code=404) if "text/html" in request.headers.get("accept", ""):
            return page_response(404)
        case HTTPException():
            return error_reply(error.detail, error.status_code, request.scope)
        case RequestValidationError():
            return error_reply(_describe_invalid_request(error), 400, request.scope)
    # An exception from the user's own Python file, such as a custom activation, is bad input and no fault of the
    # server.
    error_in_user_code = blame_user_file(error)
    if error_in_user_code:
        return error_reply(error_in_user_code.message, 400, request.scope)
    return error_reply(INTERNAL_ERROR, 500, request.scope)


def _describe_invalid_request(error: RequestValidationError) -> Message:
    """Name the first value that pydantic refused, and say why."""
    fault = error.errors()[0]
    name = str(fault["loc"][-1])
    option = Option.named(name)
    # A value is named by the label of its field on the page, if the command-line option of that name has one. But in a
    # request `target` is the right translation or continuation, and not the table column that --target names.
    has_label = option.flag in FIELD_LABELS and name != "target"
    return in_context(
        "invalid request",
        "{name}: {reason}.",
        name=option if has_label else name,
        reason=describe_fault(fault),
    )


def _language_of(scope: Scope) -> Language:
    return "zh" if QueryParams(scope["query_string"]).get("lang") == "zh" else "en"


def _encode_array(array: np.ndarray) -> str:
    return b64encode(array.tobytes()).decode()
