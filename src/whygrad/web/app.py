"""The application: its routes, its guard, and one shape for every error."""

import asyncio
import copy
import inspect
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException

from whygrad.api import open_any
from whygrad.backends import open_device, require_host
from whygrad.backends.user_ops import OpsSource, UserOps, activations, blame
from whygrad.errors import InputError, Note
from whygrad.models.mlp import MLP
from whygrad.settings import reason_for
from whygrad.tasks.kinds import kind_of
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.tables.doctor.patient import admit
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.translation.translator import Translator
from whygrad.web import libretranslate, neuron, pages
from whygrad.web.guard import Guard
from whygrad.web.language import LanguageView
from whygrad.web.learning import Learning
from whygrad.web.playground import Playground
from whygrad.web.replies import FIELDS, error, language_of, reply
from whygrad.web.rows import RowView
from whygrad.web.sessions import Shelves, Visitor
from whygrad.web.transformer import TransformerView

View = Callable[..., dict[str, Any]]
# Slow work waits its turn in a queue of its own. So a click is not held up by thirty diagnoses, and the memory that
# work in progress takes does not grow with the crowd.
THREADS = {"clicks": 3, "runs": 2, "traces": 2, "learning": 1, "doctor": 1, "why": 1}
QUEUES = {
    **dict.fromkeys(("start", "frame"), "runs"),
    **dict.fromkeys(("trace", "beam"), "traces"),
    **dict.fromkeys(("diagnosis", "treatment"), "doctor"),
    "why": "why",
}
OUR_FAULT = Note(
    "whygrad has met a fault of its own. The server's terminal shows where.",
    "whygrad 自己出了错。运行服务器的终端里有出错的位置。",
)


def create_app(
    model: str | Path | None = None,
    data: str | None = None,
    host: str = "127.0.0.1",
    allowed: Sequence[str] = (),
    ops: OpsSource = None,
    device: str = "cpu",
    memory: Any = None,
    glossary: Any = None,
    source: str | None = None,
    target: str | None = None,
    int8: bool = False,
) -> FastAPI:
    """A model of another kind leaves the translating to the bundled one. An MLP opens in the Playground.

    `source` and `target` choose the direction that the workbench shows. `int8` is for the API's translations and a
    language model's writing: the numbers that are explained are never rounded.
    """
    require_host(device, "The workbench runs")
    allowed, user_ops, shelves = [_origin(text) for text in allowed], UserOps.of(ops), Shelves()
    other = None if kind_of(model) == "translator" else open_any(model, user_ops, device)
    translator = Translator.load(
        None if other else model,
        device=device,
        ops=user_ops,
        memory=memory,
        glossary=glossary,
        source=source,
        target=target,
    )
    served = copy.copy(translator)
    if int8:
        served.into_pivot = copy.copy(served.into_pivot)
        for leg in served.legs:
            leg.device = open_device(device, ops=user_ops, int8=True)
            leg.device.place(leg.model.parameters)
        if isinstance(other, LanguageModel):
            other = LanguageModel(
                other.model, other.vocabulary, other.description, open_device(device, ops=user_ops, int8=True)
            )
    saved = admit(other, data, device=device) if isinstance(other, Predictor) else None
    playground, learning = Playground(shelves, saved, user_ops, device), Learning(shelves, user_ops, device)
    names = activations(user_ops)
    # A softmax mixes a whole layer, so it is for the output alone.
    offer: dict[str, Any] = {"activations": [name for name in names if name != "softmax"], "outputs": names}
    offer["language"], home = translator.usage.source_language, "/transformer" if model else "/neuron"
    views: dict[str, View] = {
        "offer": lambda: offer,
        "neuron/step": partial(neuron.step, user_ops),
        "neuron/cell": partial(neuron.cell, user_ops),
        **_named("playground", playground, "columns start frame row cell diagnosis treatment"),
        **_named("learning", learning, "start frame"),
        **_named(
            "transformer",
            TransformerView(translator.last_leg(), learning.translator, None if other else data),
            "trace cell tokens beam why",
        ),
    }
    if saved:
        views |= _named("table", RowView(saved.predictor, saved.dataset), "trace cell")
        offer["table"] = {"name": Path(saved.dataset.table.name).name, "isDrawn": isinstance(saved.mlp, MLP)}
        home = "/playground?data=model" if isinstance(saved.mlp, MLP) else "/model"
    if isinstance(other, LanguageModel):
        views |= _named("language", writer := LanguageView(other, data), "odds draw trace cell tokens why")
        offer, home = offer | writer.offer(), "/language"

    app = FastAPI(openapi_url=None)  # FastAPI's own documentation pages load scripts from the network.
    app.include_router(pages.page_routes(home))
    app.include_router(libretranslate.routes(served))
    queues = {name: ThreadPoolExecutor(count) for name, count in THREADS.items()}
    for path, view in views.items():
        app.add_api_route(
            f"/api/{path}", _route(view, queues[_queue_of(path)]), methods=["POST"], response_model=None
        )

    @app.post("/api/playground/tables")
    async def upload(name: str, request: Request, visitor: Visitor = "") -> Response:
        read = queues["runs"].submit(playground.upload, name, await request.body(), visitor)
        return reply(await asyncio.wrap_future(read))

    for kind in (InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _as_error)
    app.add_middleware(CORSMiddleware, allow_origins=allowed, allow_methods=["*"], allow_headers=["*"])
    app.add_middleware(Guard, host=host, allowed=allowed)
    return app


def _named(folder: str, owner: object, methods: str) -> dict[str, View]:
    return {f"{folder}/{name}": getattr(owner, name) for name in methods.split()}


def _queue_of(path: str) -> str:
    folder, _, action = path.partition("/")
    return folder if folder == "learning" else QUEUES.get(action, "clicks")


def _route(view: View, queue: Executor) -> Callable[..., Any]:
    """It has the view's own signature, from which FastAPI knows how to read and check a request."""

    async def route(**arguments: Any) -> Response:
        return await asyncio.wrap_future(queue.submit(lambda: reply(view(**arguments))))

    vars(route)["__signature__"] = inspect.signature(view)
    return route


def _origin(text: str) -> str:
    if not (match := re.fullmatch(r"([a-z-]+://[\w.:\[\]-]+)/?", text.strip().lower())):
        raise InputError(
            f"--allow takes an origin, such as https://example.org or http://lab:8000; not {text!r}."
        )
    return match[1]


async def _as_error(request: Request, fault: Exception) -> Response:
    lang = language_of(request.scope)
    match fault:
        case InputError():
            return error(fault.for_command, 400, lang)
        case HTTPException(status_code=404) if "text/html" in request.headers.get("accept", ""):
            return pages.page_response(404)
        case HTTPException():
            return error(fault.detail, fault.status_code)
        case RequestValidationError():
            first = fault.errors()[0]
            name, reason = str(first["loc"][-1]), reason_for(first)
            name = f"--{name}" if name in FIELDS and name != "target" else name
            return error(Note(f"{name}: {reason}.", f"{name}：{reason.zh}。"), 400, lang)
    blamed = blame(fault)
    return error(blamed.for_command, 400, lang) if blamed else error(OUR_FAULT, 500, lang)
