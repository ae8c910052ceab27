"""The Playground: start a run, advance it, look inside it, and ask the doctor."""

import secrets
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from whygrad.backends.user_ops import UserOps
from whygrad.core.language import Language, Text
from whygrad.data.tables.built_in import BUILT_IN
from whygrad.data.tables.table import Table, read_table
from whygrad.errors import InputError, Note
from whygrad.insight.cells import Working
from whygrad.insight.doctor import examine, treat
from whygrad.insight.findings import command_line, heading
from whygrad.insight.render.blocks import Block
from whygrad.models.mlp import MLP
from whygrad.tasks.tables.doctor.patient import TablePatient
from whygrad.tasks.tables.settings import Settings
from whygrad.web.replies import FIELDS, for_page
from whygrad.web.rows import Row, traced_row
from whygrad.web.runs import FOLDER, GONE, Chosen, Frame, Named, Run
from whygrad.web.sessions import Kind, Shelves, Visitor
from whygrad.web.stages import Clicked, worked
from whygrad.web.uploads import Upload

Index = Annotated[int, Field(ge=0)]
SETTINGS = Settings.model_fields.keys() - {"model_class"}  # Only an MLP can be drawn as neurons.
RUNS = Kind(4, GONE)
TABLES = Kind(
    8,
    Note(
        f"The data is one of {', '.join(BUILT_IN)}, or your own table, which has to be chosen again.",
        f"数据只能是 {'、'.join(BUILT_IN)}，或者你自己的表格（需要重新选择）。",
    ),
)


class Setup(Chosen):
    data: str  # a built-in name, "model" for the saved model's table, or an upload's key
    untrained: bool = False  # The saved model is to begin again.


class PlaneFrame(Frame):
    across: Index | None = None
    up: Index | None = None


class RunRow(Named, Row):
    pass


class RunCell(RunRow, Clicked):
    pass


class Playground:
    def __init__(self, shelves: Shelves, saved: TablePatient | None, user_ops: UserOps, device: str) -> None:
        self.shelves, self.saved, self.user_ops, self.device = shelves, saved, user_ops, device

    def upload(self, name: str, content: bytes, visitor: str) -> dict[str, Any]:
        upload = Upload(name, content)
        self.shelves.add(visitor, TABLES, upload.key, upload, upload.size)
        return {"data": upload.key, "name": upload.name}

    def columns(self, setup: Setup, visitor: Visitor = "") -> dict[str, Any]:
        """What there is to choose from. If the table cannot be read, starting a run says why."""
        found: dict[str, Any] = {}
        with suppress(InputError):
            if setup.data != "model":
                upload = self.shelves.get(visitor, TABLES, setup.data)
                found = {"name": upload.name, "sheets": upload.sheets}
            found["header"] = self._table(setup.data, self._settings(setup), visitor).header
        return found

    def start(self, setup: Setup, visitor: Visitor = "") -> dict[str, Any]:
        settings, saved = self._settings(setup), self.saved
        if (
            saved
            and setup.data == "model"
            and isinstance(saved.mlp, MLP)
            and not (setup.settings or setup.untrained)
        ):
            run = Run(saved.dataset, saved.predictor, self.device)
        else:
            run = Run.start(self._table(setup.data, settings, visitor), settings, self.user_ops, self.device)
        self.shelves.add(visitor, RUNS, key := secrets.token_hex(8), run, run.size)
        table, predictor = run.dataset.table, run.predictor
        device = [] if self.device == "cpu" else ["--device", self.device]
        flags = [*predictor.settings.flags(), *self.user_ops.flags(), *device]
        reading = table.reading.model_dump(include={"sheet", "header", "encoding"})
        return {
            "run": key,
            "notes": [[for_page(note, "en"), for_page(note, "zh")] for note in run.dataset.notes],
            "used": _typed(predictor.recipe.model_dump() | reading),
            "command": command_line("fit", table.source, *flags, "-o", FOLDER),
        }

    def frame(self, asked: PlaneFrame, visitor: Visitor = "") -> dict[str, Any]:
        run = self._run(asked, visitor)
        with run.lock:
            scene, mlp = run.scene(asked.across, asked.up), run.predictor.mlp
            if asked.pace != "still":
                run.advance(asked.pace)
            layout = {"layout": scene.layout(mlp)} if asked.pace == "still" else {}
            return {**layout, **run.progress(), **scene.frame(mlp, run.predictor.ops)}

    def row(self, asked: RunRow, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        run = self._run(asked, visitor)
        with run.lock:
            return traced_row(run.predictor, run.dataset, asked.row, lang).facts

    def cell(self, asked: RunCell, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        """A neuron's working goes through its z. A cell that this network lacks gives way to its output."""
        run = self._run(asked, visitor)
        with run.lock:
            explanation, facts = traced_row(run.predictor, run.dataset, asked.row, lang)

            def through_z(working: Working) -> list[Block]:
                z = f"{working.cell.name}.z"
                has_z = z in explanation.trace and not working.backward
                return explanation.work(f"{z}{list(working.cell.at)}").blocks if has_z else []

            asked.backward &= explanation.has_gradients
            with suppress(InputError):
                return worked(explanation, asked, through_z)
            return worked(explanation, asked.model_copy(update={"cell": facts["output"]}), through_z)

    def diagnosis(self, asked: Named, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        found = examine(self._run(asked, visitor).patient(), lang, FOLDER, with_examples=False).as_dict()
        return found | {"findings": [_for_clinic(finding, lang) for finding in found["findings"]]}

    def treatment(self, asked: Named, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        done, _ = treat(self._run(asked, visitor).patient(), FOLDER)
        return {
            "healthy": done.healthy,
            "steps": [_for_clinic(step, lang) for step in done.as_dict(lang)["steps"]],
        }

    def _run(self, asked: Named, visitor: str) -> Run:
        return self.shelves.get(visitor, RUNS, asked.run)

    def _settings(self, setup: Setup) -> Settings:
        """The saved model's own settings stand until they are changed, or given back to whygrad with "auto"."""
        first = self.saved.predictor.settings if self.saved and setup.data == "model" else Settings()
        given = {name: value for name, value in setup.settings.items() if name in SETTINGS}
        left = {name for name, value in given.items() if value == "auto" and name not in ("target", "sheet")}
        return first.changed(**given | {name: getattr(Settings(), name) for name in left}, model_class=None)

    def _table(self, data: str, settings: Settings, visitor: str) -> Table:
        if self.saved and data == "model":
            return self.saved.dataset.table
        return (
            read_table(data) if data in BUILT_IN else self.shelves.get(visitor, TABLES, data).table(settings)
        )


def _for_clinic(finding: dict[str, Any], lang: Language) -> dict[str, Any]:
    changes, auto = _typed(finding["changes"]), Text("auto", "自动").to(lang)
    labels = {name.replace("-", "_"): label.to(lang) for name, label in FIELDS.items()}
    said = {key: for_page(finding[key], lang) for key in ("evidence", "explanation") if key in finding}
    stated = " · ".join(f"{labels.get(name, name)} = {value or auto}" for name, value in changes.items())
    return (
        finding | said | {"title": heading(finding["cause"]).to(lang), "changes": changes, "stated": stated}
    )


def _typed(settings: dict[str, Any]) -> dict[str, str]:
    """Settings as they are typed in a form or an address. Empty means: left to whygrad."""

    def text(value: Any) -> str:
        if isinstance(value, tuple):
            return ",".join(map(str, value)) or "none"
        return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)

    return {name: text(value) for name, value in settings.items()}
