"""This module builds the FastAPI application that `whygrad serve` runs.

It serves the *workbench*, which is the browser interface, and a translation API that is compatible with
LibreTranslate's. A *view* is one page of the workbench, with the routes under /api that supply its numbers. `Guard`
refuses requests from other sites.
"""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware

from whygrad.backends import open_device, require_cpu
from whygrad.backends.user_ops import OpsSource, UserOps, list_activations
from whygrad.tasks.translation.translator import Translator
from whygrad.web.libretranslate.routes import libretranslate_routes
from whygrad.web.served_model import ModelOptions, ServedModel, open_served_model
from whygrad.web.server.api_routes import Route, WorkerPools, add_api_routes
from whygrad.web.server.guard import Guard, parse_origin
from whygrad.web.server.pages import page_routes
from whygrad.web.server.replies import Json, add_error_handlers
from whygrad.web.server.sessions import SessionStore, Visitor
from whygrad.web.views.learning import LearningView
from whygrad.web.views.neuron import NeuronView
from whygrad.web.views.playground.view import Playground
from whygrad.web.views.transformer import TransformerView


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
    """Return the application. The arguments are the flags of `whygrad serve`.

    Every server has a translator: `model` if it is one, and otherwise the one that is bundled with whygrad. `data` says
    where the model's training data is, if that has moved. `allowed` lists the other origins that may use the server,
    and `ops` gives the user's own operations, such as activations. The translator gets the translation `memory` and the
    `glossary`, and starts with the languages `source` and `target`. `int8` quantizes the model for the API's
    translations and for a language model's sampling, but never for the numbers that the workbench explains.
    """
    require_cpu(device, "serve")
    allowed_origins = [parse_origin(text) for text in allowed]
    user_ops = UserOps.load(ops)
    served = open_served_model(ModelOptions(model, data, user_ops, device, int8))
    translator = Translator.load(
        served.translator_name,
        device=device,
        ops=user_ops,
        memory=memory,
        glossary=glossary,
        source=source,
        target=target,
    )
    # The API gets a translator object of its own, while the workbench keeps the unquantized one.
    api_translator = _quantize(translator, device, user_ops) if int8 else copy.copy(translator)

    app = FastAPI(openapi_url=None)  # FastAPI's own documentation pages load scripts from the network.
    app.include_router(page_routes(served.home))  # `home` is the page that "/" opens.
    app.include_router(libretranslate_routes(api_translator))
    _add_views(app, served, translator, user_ops, device)
    add_error_handlers(app)
    app.add_middleware(
        CORSMiddleware, allow_origins=allowed_origins, allow_methods=["*"], allow_headers=["*"]
    )
    app.add_middleware(Guard, host=host, allowed_origins=allowed_origins)
    return app


def _quantize(translator: Translator, device: str, user_ops: UserOps) -> Translator:
    """Return a copy of the translator that runs in int8.

    A translator may chain two models through a pivot language, and `into_pivot` is then the first. Its `legs` are its
    one or two models, and each is quantized.
    """
    quantized = copy.copy(translator)
    quantized.into_pivot = copy.copy(translator.into_pivot)
    for leg in quantized.legs:
        leg.device = open_device(device, ops=user_ops, int8=True)
        leg.device.place(leg.model.parameters)
    return quantized


def _add_views(
    app: FastAPI, served: ServedModel, translator: Translator, user_ops: UserOps, device: str
) -> None:
    """Add the routes under /api: those of the views that every server has, and those of the served model's view."""
    store = SessionStore()
    pools = WorkerPools()
    playground = Playground(store, served.playground_model, user_ops, device)
    learning = LearningView(store, user_ops, device)
    # The view can show only one model, so of two that are chained through a pivot language it gets the last.
    transformer = TransformerView(
        translator.last_leg(), look_up_run=learning.look_up_translator, data=served.translator_data
    )
    page_config = _describe_page_config(translator, user_ops) | served.page_config
    routes = [
        Route("offer", lambda: page_config),  # The scripts know the pages' configuration as `offer`.
        *NeuronView(user_ops).routes(),
        *playground.routes(),
        Route("learning/start", learning.start, pool="learning"),
        Route("learning/frame", learning.frame, pool="learning"),
        *transformer.routes(),
        *served.routes,
    ]
    add_api_routes(app, routes, pools)

    # This route's body is a raw file and not JSON, so it cannot be a `Route`.
    @app.post("/api/playground/tables")
    async def upload_table(name: str, request: Request, visitor: Visitor = "") -> Response:
        content = await request.body()
        # It runs in the same pool of threads as the Playground's training runs.
        return await pools.reply("runs", partial(playground.upload, name, content, visitor))


def _describe_page_config(translator: Translator, user_ops: UserOps) -> Json:
    """Return what every page asks for first: the activations to choose from, and the translator's source language."""
    activations = list_activations(user_ops)
    return {
        # A softmax mixes all the neurons of a layer, so it is offered only for the output layer.
        "activations": [name for name in activations if name != "softmax"],
        "outputs": activations,  # for the output layer
        "language": translator.config.source_language,
    }
