"""This module opens the model that `whygrad serve -m` names, and sets up the view (the browser page) that shows it.

A *task* is one kind of model: a translator, a predictor for a table, or a language model. Each task names its view, and
`OPENER_BY_VIEW` has a function for each name. A new task that can use one of these views needs no change here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from whygrad.backends import open_device
from whygrad.backends.user_ops import UserOps
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.registry import task_of
from whygrad.tasks.tables.doctor.patient import admit_predictor
from whygrad.tasks.task import Task
from whygrad.web.server.api_routes import Route
from whygrad.web.server.replies import Json
from whygrad.web.views.language import LanguageView
from whygrad.web.views.playground.view import SavedModel
from whygrad.web.views.table import TableView


class ModelOptions(NamedTuple):
    """What the command says about the model to serve."""

    name: str | Path | None  # a folder or a published name; None for the bundled translator
    data: str | None  # where its training data is, if that has moved
    user_ops: UserOps  # the user's own operations, such as activations
    device: str
    int8: bool


@dataclass(frozen=True)
class ServedModel:
    """What a model adds to the server."""

    home: str  # the address that "/" leads to
    routes: Sequence[Route] = ()
    page_config: Json = field(default_factory=dict)  # what the pages are told about the model
    playground_model: SavedModel | None = None  # for the Playground, the view that trains small networks
    # Every server has a translator. If the served model is of another kind, these two stay None, and the
    # translator that is bundled with whygrad is used.
    translator_name: str | Path | None = None
    translator_data: str | None = None  # where its training data is, if that has moved


def open_served_model(options: ModelOptions) -> ServedModel:
    """Open the model with the function for its task's view. With no name, the task is translation."""
    task = task_of(options.name)
    return OPENER_BY_VIEW[task.view](task, options)


def _open_for_transformer_view(task: Task, options: ModelOptions) -> ServedModel:
    """Name the translator for `create_app` to load. With no model named, the home page is that of a single neuron."""
    home = "/transformer" if options.name else "/neuron"
    return ServedModel(home, translator_name=options.name, translator_data=options.data)


def _open_for_table_view(task: Task, options: ModelOptions) -> ServedModel:
    """Open a model with its table. The home page is the Playground if the model is a plain MLP, which it can draw."""
    predictor = task.load(options.name, options.user_ops, options.device)
    # This borrows from `whygrad doctor`, whose *patient* is a trained model with its data. It reads the model's table
    # again, and splits it into training and held-out rows.
    patient = admit_predictor(predictor, options.data, device=options.device)
    saved = SavedModel(patient.predictor, patient.dataset)
    return ServedModel(
        home="/playground?data=model" if saved.can_be_drawn else "/model",
        routes=TableView(saved.predictor, saved.dataset).routes(),
        page_config={"table": {"name": Path(saved.dataset.table.name).name, "isDrawn": saved.can_be_drawn}},
        playground_model=saved,
    )


def _open_for_language_view(task: Task, options: ModelOptions) -> ServedModel:
    """Open a language model. With `int8`, its weights are wrapped again for a device that quantizes them."""
    model = task.load(options.name, options.user_ops, options.device)
    if options.int8:
        device = open_device(options.device, ops=options.user_ops, int8=True)
        # `model.model` holds the weights, which the new `LanguageModel` shares.
        model = LanguageModel(model.model, model.vocabulary, model.description, device)
    view = LanguageView(model, options.data)
    return ServedModel(home="/language", routes=view.routes(), page_config=view.page_config())


OPENER_BY_VIEW: dict[str, Callable[[Task, ModelOptions], ServedModel]] = {
    "transformer": _open_for_transformer_view,
    "table": _open_for_table_view,
    "language": _open_for_language_view,
}
