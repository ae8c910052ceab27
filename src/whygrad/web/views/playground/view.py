"""This module has the routes of the Playground, the browser page on which a small network learns a table.

A *run* is one network's training, which the page advances a *frame* (some epochs and a redrawing) at a time. A request
names its table as `data`: a built-in name such as "xor", the key of an upload, or "model" for the table of the saved
model that is served. Uploads and runs are kept in the session store.

A *trace* records every value and gradient of one row's forward and backward pass. A *cell* is one of those numbers, and
its *working* is the arithmetic behind it. The *doctor* (`whygrad doctor`) diagnoses a finished run, its *patient*. Each
*finding* is a likely cause of failure, with a *remedy*: a change of settings.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, NamedTuple

from pydantic import Field

from whygrad.backends.user_ops import UserOps
from whygrad.data.tables.built_in import BUILT_IN
from whygrad.data.tables.table import Table, read_table
from whygrad.errors import InputError
from whygrad.insight.diagnosis import Finding, TreatmentStep
from whygrad.insight.doctor.examination import examine
from whygrad.insight.doctor.treatment import treat
from whygrad.insight.explain.cells import Working
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.render.blocks import Block, command_line
from whygrad.messages import LIST_COMMA, Language, Message, in_context, join
from whygrad.settings import as_typed
from whygrad.tasks.tables.dataset import Dataset
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import TableSettings
from whygrad.web.server.api_routes import Route
from whygrad.web.server.labels import for_page, label_of
from whygrad.web.server.replies import Json
from whygrad.web.server.sessions import ItemKind, SessionStore, Visitor
from whygrad.web.views.cells import CellRequest, show_working
from whygrad.web.views.playground.run import PlaygroundRun
from whygrad.web.views.playground.uploads import UploadedTable
from whygrad.web.views.table import RowRequest, trace_row
from whygrad.web.views.training import RUN_IS_GONE, SAMPLE_FOLDER, FrameRequest, RunRequest, StartRequest

# These are the settings that the page may set. Only an MLP can be drawn as neurons, so it cannot choose a model class.
PAGE_SETTINGS = TableSettings.model_fields.keys() - {"model_class"}
# In any setting but these, "auto" means the default. A column or a sheet may really be called "auto".
SETTINGS_THAT_HOLD_NAMES = ("target", "sheet")

RUNS = ItemKind(max_per_visitor=4, missing=RUN_IS_GONE)
UPLOADS = ItemKind(
    max_per_visitor=8,
    missing=Message(
        "The data is one of {names}, or your own table, which has to be chosen again.",
        names=join(BUILT_IN, LIST_COMMA),
    ),
)


class SavedModel(NamedTuple):
    """The served model, if it was fitted to a table, with its training rows and its held-out rows."""

    predictor: Predictor
    dataset: Dataset

    @property
    def can_be_drawn(self) -> bool:
        """Tell whether it is made of plain neurons, as opposed to being of a user's own class."""
        # A predictor's `settings` are as the user gave them, and its `recipe` has every default filled in.
        return not self.predictor.recipe.model_class


class SetupRequest(StartRequest):
    """A request that describes a run."""

    data: str
    untrained: bool = False  # whether to train from new weights, and not open the saved model as it is


class PlotFrameRequest(FrameRequest):
    """A request for a frame, with the inputs that run across and up the decision plot, if the user has chosen them."""

    across: Annotated[int, Field(ge=0)] | None = None
    up: Annotated[int, Field(ge=0)] | None = None


class RunRowRequest(RunRequest, RowRequest):
    """A request about one row, with the run's network as it is now."""


class RunCellRequest(RunRowRequest, CellRequest):
    """A request for one cell of a row's trace, with the run's network as it is now."""


class Playground:
    """This view trains small networks for any number of visitors at once."""

    def __init__(self, store: SessionStore, saved: SavedModel | None, user_ops: UserOps, device: str) -> None:
        self.store = store
        self.saved = saved
        self.user_ops = user_ops
        self.device = device

    def routes(self) -> list[Route]:
        """Return the routes for the server to mount. A `pool` names the worker threads that run a slow route.

        `web/app.py` mounts `upload` separately, since its body is a file and not JSON.
        """
        return [
            Route("playground/columns", self.columns),
            Route("playground/start", self.start, pool="runs"),
            Route("playground/frame", self.frame, pool="runs"),
            Route("playground/row", self.row),
            Route("playground/cell", self.cell),
            Route("playground/diagnosis", self.diagnosis, pool="doctor"),
            Route("playground/treatment", self.treatment, pool="doctor"),
        ]

    def upload(self, name: str, content: bytes, visitor: str) -> Json:
        """Keep an uploaded table, and return the key by which requests name it."""
        upload = UploadedTable(name, content)
        self.store.add(visitor, UPLOADS, upload.key, upload, upload.estimated_bytes)
        return {"data": upload.key, "name": upload.name}

    def columns(self, request: SetupRequest, visitor: Visitor = "") -> Json:
        """Return as much as is known of a table's name, sheets and columns.

        Errors are suppressed, since the route `start` reports them. The page does not ask about built-in tables.
        """
        known: Json = {}
        with suppress(InputError):
            if request.data != "model":
                upload: UploadedTable = self.store.get(visitor, UPLOADS, request.data)
                known = {"name": upload.name, "sheets": upload.sheets}
            known["header"] = self._read_table(request.data, self._read_settings(request), visitor).header
        return known

    def start(self, request: SetupRequest, visitor: Visitor = "") -> Json:
        """Make a run, and return its key, the settings that it uses, and the command that would do the same."""
        run = self._make_run(request, visitor)
        key = secrets.token_hex(8)
        self.store.add(visitor, RUNS, key, run, run.estimated_bytes)
        file_format = run.dataset.table.reading.model_dump(include={"sheet", "header", "encoding"})
        return {
            "run": key,
            # The notes on how the table was prepared go in both languages. The page does not ask again when its
            # language changes, as that would start another run.
            "notes": [[for_page(note, "en"), for_page(note, "zh")] for note in run.dataset.notes],
            "used": _to_form_values(run.predictor.recipe.model_dump() | file_format),
            "command": self._write_command(run),
        }

    def frame(self, request: PlotFrameRequest, visitor: Visitor = "") -> Json:
        """Train as many epochs as the request's `pace` asks for, and return what to draw.

        The pace "still" trains none. The page asks for that first, so its reply has the plot's fixed layout too.
        """
        run = self._get_run(request, visitor)
        with run.lock:
            plot = run.decision_plot(request.across, request.up)
            run.advance(request.pace)
            frame = run.describe_progress() | plot.describe_frame(run.mlp, run.predictor.ops)
            if request.pace == "still":
                frame["layout"] = plot.describe_layout(run.mlp)
            return frame

    def row(self, request: RunRowRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Return a row's inputs and right answer, with the network's prediction and loss."""
        run = self._get_run(request, visitor)
        with run.lock:
            return trace_row(run.predictor, run.dataset, request.row, lang).summary

    def cell(self, request: RunCellRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Return a cell's working. If this network has no such cell, as after a resizing, return that of its output."""
        run = self._get_run(request, visitor)
        with run.lock:
            explanation, summary = trace_row(run.predictor, run.dataset, request.row, lang)
            # `backward` asks for the cell's gradient. If the trace has none, the cell's value is shown.
            request.backward = request.backward and explanation.has_gradients
            work_out_z = partial(_work_out_z, explanation)
            try:
                return show_working(explanation, request, work_out_z)
            except InputError:
                request.cell = summary["output"]  # the name of the output's cell
                return show_working(explanation, request, work_out_z)

    def diagnosis(self, request: RunRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Have the doctor examine a finished run, and return its verdict and findings."""
        patient = self._get_run(request, visitor).as_patient()
        diagnosis = examine(patient, lang, SAMPLE_FOLDER, with_examples=False)
        findings = [_describe_finding(finding, lang) for finding in diagnosis.findings]
        return diagnosis.as_dict() | {"findings": findings}

    def treatment(self, request: RunRequest, visitor: Visitor = "", lang: Language = "en") -> Json:
        """Have the doctor retrain with one remedy after another, and return the remedies that led to the best run."""
        treatment, _ = treat(self._get_run(request, visitor).as_patient(), SAMPLE_FOLDER)
        return {
            "healthy": treatment.healthy,
            "steps": [_describe_step(step, lang) for step in treatment.steps],
        }

    def _get_run(self, request: RunRequest, visitor: str) -> PlaygroundRun:
        return self.store.get(visitor, RUNS, request.run)

    def _make_run(self, request: SetupRequest, visitor: str) -> PlaygroundRun:
        """Open the saved model as it is, if that is asked for with no changes. Otherwise start a new run."""
        saved = self._saved_model_of(request.data)
        asks_for_new_run = bool(request.settings) or request.untrained
        if saved and saved.can_be_drawn and not asks_for_new_run:
            return PlaygroundRun(saved.dataset, saved.predictor, self.device)
        settings = self._read_settings(request)
        table = self._read_table(request.data, settings, visitor)
        return PlaygroundRun.start(table, settings, self.user_ops, self.device)

    def _saved_model_of(self, data: str) -> SavedModel | None:
        return self.saved if data == "model" else None

    def _read_settings(self, request: SetupRequest) -> TableSettings:
        """Return the request's settings, laid over the saved model's or the defaults. "auto" picks the default."""
        defaults = TableSettings()
        changes = {}
        for name, value in request.settings.items():
            if name in PAGE_SETTINGS:
                is_automatic = value == "auto" and name not in SETTINGS_THAT_HOLD_NAMES
                changes[name] = getattr(defaults, name) if is_automatic else value
        saved = self._saved_model_of(request.data)
        base = saved.predictor.settings if saved else defaults
        return base.changed(**changes, model_class=None)  # A new run is always of an MLP.

    def _read_table(self, data: str, settings: TableSettings, visitor: str) -> Table:
        """Return the table that `data` names. Only an upload is read in the format that the settings give."""
        saved = self._saved_model_of(data)
        if saved:
            return saved.dataset.table
        if data in BUILT_IN:
            return read_table(data)
        upload: UploadedTable = self.store.get(visitor, UPLOADS, data)
        return upload.read(settings)

    def _write_command(self, run: PlaygroundRun) -> str:
        flags = [*run.predictor.settings.flags(), *self.user_ops.to_flags()]
        if self.device != "cpu":
            flags += ["--device", self.device]
        return command_line("fit", run.dataset.table.source, *flags, "-o", SAMPLE_FOLDER)


def _work_out_z(explanation: Explanation, working: Working) -> list[Block]:
    """Return blocks that show a neuron's weighted sum z, to go under the working of its output f(z)."""
    z_stage = f"{working.cell.name}.z"
    # A gradient's working needs no z, and only the outputs of a layer with an activation have one.
    if working.backward or z_stage not in explanation.trace:
        return []
    z_cell = f"{z_stage}{list(working.cell.at)}"  # "layer.0.z[0, 2]" for the cell "layer.0[0,2]"
    return list(explanation.work(z_cell).blocks)


def _describe_finding(finding: Finding, language: Language) -> Json:
    return {
        **finding.as_dict(language),
        **_describe_changes(finding.changes, language),
        "title": finding.title.to(language),
        "evidence": for_page(finding.evidence, language),
        "explanation": for_page(finding.explanation, language),
    }


def _describe_step(step: TreatmentStep, language: Language) -> Json:
    return {
        **_describe_changes(step.changes, language),
        "cause": step.cause,
        "title": step.title.to(language),
        "result": step.result.to(language),
    }


def _describe_changes(changes: Mapping[str, object], language: Language) -> Json:
    """Return a remedy's changes as values for the form, and in words ("stated"), such as "Epochs = 500"."""
    values = _to_form_values(changes)
    automatic = in_context("setting", "auto").to(language)
    statements = [f"{label_of(name, language)} = {value or automatic}" for name, value in values.items()]
    return {"changes": values, "stated": " · ".join(statements)}


def _to_form_values(settings: Mapping[str, object]) -> dict[str, str]:
    """Write settings as they are typed in the form. An empty value leaves the choice to whygrad."""
    values = {}
    for name, value in settings.items():
        if value is None:
            values[name] = ""
        elif isinstance(value, bool):
            values[name] = "true" if value else "false"
        else:
            values[name] = as_typed(value)
    return values
