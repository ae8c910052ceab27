"""A model together with what it knows of its table: the thing that `fit` makes and a model folder holds."""

import inspect
import re
import traceback
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.backends.user_ops import OpsSource, UserOps, check_known
from whygrad.core.language import Text
from whygrad.core.operation import Operations
from whygrad.core.run import Run
from whygrad.data.tables import values
from whygrad.data.tables.format import Format
from whygrad.data.tables.reading import Reader, Reading
from whygrad.data.tables.table import (
    Data,
    Table,
    input_names,
    key,
    read_table,
    table_of_cells,
    table_of_pairs,
    target_names,
)
from whygrad.errors import InputError, in_python, with_arguments
from whygrad.files import folder as store
from whygrad.insight import drawing
from whygrad.insight.render.blocks import Block, Curves, Paragraph
from whygrad.models.mlp import MLP, OwnModel, RowBatch, RowModel
from whygrad.neuron import Network
from whygrad.ops import Ops
from whygrad.tasks.tables.columns import Column, encode
from whygrad.tasks.tables.network import from_logits, is_torch, to_mlp, to_network
from whygrad.tasks.tables.settings import Settings

Rows = Data  # or the inputs alone, a list for each row
MOST_NAMED = 12


@dataclass(repr=False)
class Predictor:
    mlp: RowModel  # an MLP, unless it was fitted with a `model_class`
    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]  # several only for rows from Python
    settings: Settings = field(default_factory=Settings)  # as the user gave them
    recipe: Settings = field(default_factory=Settings)  # as they were used, with every choice made
    # The table's "source", "sha256", "reading" and "notes".
    data: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)  # "rows", "loss", "score", "holdout_score", …
    curve: list[tuple[int, float]] = field(default_factory=list)  # (epoch, loss)
    user_ops: UserOps = field(default_factory=UserOps)  # the user's operations and classes that it runs with
    needs: list[str] = field(default_factory=list)  # the names of those that it was trained with

    @cached_property
    def ops(self) -> Operations:
        return self.user_ops.within(Ops())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "ops"}

    def __repr__(self) -> str:
        scores = "".join(f", {said.en}" for said in self._scores()[-1:])
        return f"<Predictor of {_listed([t.name for t in self.targets])}: {self._shape}{scores}>"

    def _repr_html_(self) -> str:
        mlp, target = self.mlp, _listed([t.name for t in self.targets])
        inputs, classes = _listed([c.name for c in self.inputs]), _listed(self.targets[0].categories)
        en, zh = (f", one of {classes}", f"（{classes}）") if classes else ("", "")
        blocks: list[Block] = [
            Paragraph(Text(f"From {inputs} to {target}{en}.", f"由 {inputs} 预测 {target}{zh}。"))
        ]
        if scores := self._scores():
            en, zh = "; ".join(s.en for s in scores), "；".join(s.zh for s in scores)
            blocks.append(Paragraph(Text(f"It has {en}.", f"{zh}。")))
        blocks += [self.curves()] if self.curve else []
        if not (isinstance(mlp, MLP) and drawing.can_be_drawn(mlp.widths)):
            return drawing.card(self._shape, [*blocks, drawing.parts(mlp.parameters)])
        layers = [drawing.Neurons(d.weight.value, d.bias.value, d.activation) for d in mlp.layers]
        names = [name for column in self.inputs for name in column.names]
        answers = [
            n
            for t in self.targets
            for n in (t.categories[t.form == "binary" :] if t.form != "number" else t.names)
        ]
        return drawing.card(self._shape, blocks, layers, names, answers)

    @property
    def _shape(self) -> str:
        kinds = ", ".join(dict.fromkeys(self.mlp.activations))
        return f"{self.recipe.model_class or 'MLP'} {'-'.join(map(str, self.mlp.widths))} ({kinds})"

    def _scores(self) -> list[Text]:
        said = []
        for name, en, zh in (
            ("score", "the training rows", "训练行"),
            ("holdout_score", "the holdout", "留出行"),
        ):
            if (score := self.result.get(name)) is not None:
                is_share = bool(self.targets[0].categories)
                shown = (
                    Text(f"accuracy {score:.1%}", f"准确率 {score:.1%}")
                    if is_share
                    else Text(*[f"R² {score:.3f}"] * 2)
                )
                said.append(Text(f"{shown.en} on {en}", f"{zh}上{shown.zh}"))
        return said

    @classmethod
    @in_python
    def from_network(cls, network: Any, data: Data = None) -> "Predictor":
        """A copy of a `Network`, `Layer` or `Neuron`, of your own class of that shape, or of a torch.nn.Sequential.

        Given the classes that it was trained on as `data`, a Sequential that ends in logits gets the sigmoid or
        softmax that its loss applied.
        """
        mlp = to_mlp(network)
        if data is not None and is_torch(network) and (found := from_logits(mlp, read_table(data))):
            classifier, dataset = found
            return cls(classifier, dataset.inputs, dataset.targets)
        inputs = tuple(Column(name=name) for name in input_names(mlp.widths[0]))
        return cls(mlp, inputs, tuple(Column(name=name) for name in target_names(mlp.widths[-1])))

    def to_network(self) -> Network:
        """The same weights as plain neurons. They take and give numbers as scaled for training."""
        return to_network(self.mlp, list(self.user_ops.operations))

    @property
    def classes(self) -> list[Any]:
        """What `predict` chooses from, in the order of the columns of `probabilities`. A model of amounts has none."""
        return self.targets[0].labels

    @property
    def notes(self) -> list[str]:
        """What `fit` guessed or left out in reading the table."""
        return list(map(with_arguments, self.data.get("notes", [])))

    @property
    def reading(self) -> Reading:
        """How `fit` read the table. The first release did not store that, and took "1,234" for thousands."""
        if "reading" in self.data:
            return Reading(**self.data["reading"])
        is_named = not all(re.fullmatch(r"column \d+", c.name) for c in (*self.inputs, *self.targets))
        return Reading(header=is_named, otherwise=".")

    def own_table(self, data: Data, mend: str) -> Table:
        """The table that it was fitted to, read as it was then. Any other is refused."""
        if not self.data:
            return read_table(data)
        table = read_table(data, Reader(self.settings, self.reading))
        if table.sha256 == self.data["sha256"]:
            return table
        cause = "is not the table that this model was fitted to, or has changed since"
        if "reading" not in self.data and table.source:
            cause += ", or was read differently by the earlier whygrad that fitted it"
        raise InputError(" ".join([f"{table.name} {cause}.", *table.notes, mend]))

    def read(self, data: Rows, given: Format) -> Table:
        """Rows to answer, read as the model's own table was."""
        return _table_of_rows(data, Reader(given, self.reading, [column.name for column in self.inputs]))

    @in_python
    def outputs(
        self,
        data: Rows,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
    ) -> list[list[float]]:
        """The last layer's numbers for each row: probabilities, or a number in its column's own units."""
        table = self._named(data, encoding=encoding, sheet=sheet, header=header, decimal=decimal)
        y = self.forward(encode(self.inputs, table))
        return (y * [t.scale for t in self.targets] + [t.mean for t in self.targets]).tolist()

    @in_python
    def predict(
        self,
        data: Rows,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
    ) -> list[Any]:
        """A class or a number for each row. A class is None where the network's outputs are not finite.

        The rows are read as `fit` read its table, unless `encoding`, `sheet`, `header` or `decimal` says otherwise.
        """
        target, table = (
            self.targets[0],
            self._named(data, encoding=encoding, sheet=sheet, header=header, decimal=decimal),
        )
        if not target.categories:
            return [row[0] if len(row) == 1 else row for row in self.outputs(table)]
        classes = [*self.classes, None]
        return [classes[n] for n in target.nearest(self.forward(encode(self.inputs, table)))]

    @in_python
    def probabilities(
        self,
        data: Rows,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
    ) -> list[list[float]]:
        """For each row, a probability for each of `classes`. They add up to 1.

        Where each class has a sigmoid of its own, those are divided by their sum.
        """
        target, output = self.targets[0], self.mlp.activations[-1]
        if not target.categories:
            raise InputError(
                f"This model gives {target.name!r} as an amount, so it has no classes to give probabilities for. "
                "`predict` gives the amounts."
            )
        if output not in ("sigmoid", "softmax") or not np.isin(target.codes, (0, 1)).all():
            raise InputError(
                f"This model's {output} outputs were not trained as probabilities. `outputs` gives them as they "
                "are. For probabilities, fit again without --output-activation and --loss."
            )
        table = self._named(data, encoding=encoding, sheet=sheet, header=header, decimal=decimal)
        y = self.forward(encode(self.inputs, table))
        if y.shape[1] == 1:
            return np.hstack([1 - y, y]).tolist()
        y = np.maximum(y, np.finfo(float).tiny)  # Every sigmoid of a row may have rounded to 0.
        return (y / y.sum(axis=1, keepdims=True)).tolist()

    @in_python
    def surprises(self, data: Rows) -> list[str]:
        """A note for each column that holds a category that training never saw."""
        table, notes = self._named(data), []
        for column in self.inputs:
            cells = table.cells(column.name)
            if column.form != "number" and len(new := np.flatnonzero(column.places(cells) < 0)):
                notes.append(
                    f"Rows whose {column.name!r} is new to the model, and counts as none of its categories: "
                    f"{len(new):,}, such as {cells[new[0]][:40]!r} on line {table.lines[new[0]]}."
                )
        return notes

    def _named(self, data: Rows, **written: Any) -> Table:
        """Columns are found by name. Where the table or the model has no names, they are taken in order."""
        names = [column.name for column in self.inputs]
        table = self.read(data, Format(**written))
        warn(table.notes if table is not data else [])
        if set(names) <= set(table.header):
            return table
        if not table.has_header:
            if len(table.header) == len(names):
                return replace(table, header=names)
            if table.source:
                raise InputError(f"{table.name} has no header. Give it one that names: {', '.join(names)}.")
            raise InputError(
                f"Give a list of rows, each with a value for each of {_listed(names)}: "
                f"{len(names)} in a row, and not {len(table.header)}."
            )
        first, rest = table.header[: len(names)], table.header[len(names) :]
        fits = len(table.header) == len(names) + (0 if values.is_frame(data) else table.targets)
        is_unnamed = input_names(len(names)) in (names, first) and set(map(key, names)).isdisjoint(
            map(key, first)
        )
        return replace(table, header=names + rest) if fits and is_unnamed and not table.source else table

    def typed(self, cells: list[str], target: list[str] | None = None) -> RowBatch:
        """One row as a person types it, in the columns' order. With no target, the targets are zeros."""
        columns = (*self.inputs, *(self.targets if target else ()))
        row = [*cells, *(target or [])]
        for given, wanted in ((cells, self.inputs), (target, self.targets)):
            if given is not None and len(given) != len(wanted):
                names = ", ".join(column.name for column in wanted)
                raise InputError(
                    f"Expected a value for each of {names}; but got {len(given)}.",
                    f"{names} 每一列都要有一个值，而这里给了 {len(given)} 个。",
                )
        table = Table("the input", None, [c.name for c in columns], [[cell.strip()] for cell in row], [1])
        for column, cells in zip(columns, table.columns, strict=True):
            if column.form != "number" and column.places(cells)[0] < 0:
                raise InputError(
                    f"{column.name} is one of {', '.join(column.categories)}; not {cells[0]!r}.",
                    f"{column.name} 只能是 {'、'.join(column.categories)} 之一，不能是 {cells[0]!r}。",
                )
        wanted_outputs = encode(self.targets, table) if target else np.zeros((1, self.mlp.widths[-1]))
        return RowBatch(encode(self.inputs, table), wanted_outputs)

    @np.errstate(all="ignore")  # A run that diverged gives NaN, which is its honest answer.
    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return self.mlp(inputs, Run(self.ops))[0]

    def curves(self) -> Curves:
        return Curves(Text("epochs", "轮数"), [(Text("training loss", "训练损失"), self.curve)])

    @in_python
    def save(self, folder: str | Path) -> None:
        store.save(Path(folder), self.stored())

    def stored(self) -> store.Stored:
        mlp = self.mlp
        description = {
            "network": {"widths": mlp.widths, "activations": mlp.activations, "loss": mlp.loss_name},
            "inputs": [column.model_dump(exclude_none=True) for column in self.inputs],
            "targets": [column.model_dump(exclude_none=True) for column in self.targets],
            "settings": self.settings.given(),
            "recipe": self.recipe.model_dump(),
            "data": self.data,
            "result": {name: _json(value) for name, value in self.result.items()},
            "curve": [(epoch, _json(loss)) for epoch, loss in self.curve],
        }
        return store.Stored("mlp", description, mlp.parameters.arrays(), needs=self.needs)

    @classmethod
    @in_python
    def load(cls, folder: str | Path, *, ops: OpsSource | UserOps = None) -> "Predictor":
        return cls.unpack(store.load(Path(folder), "mlp"), Path(folder), UserOps.of(ops))

    @classmethod
    def unpack(cls, stored: store.Stored, folder: Path, user_ops: UserOps) -> "Predictor":
        user_ops.require(stored.needs, folder)
        saved = stored.description
        with store.damage_reported(folder):
            settings, recipe = Settings(**saved["settings"]), Settings(**saved["recipe"])
            name, network = recipe.model_class, saved["network"]
        mlp: RowModel | None = OwnModel(user_ops.model_class(name), **network) if name else None
        shapes = {key: array.shape for key, array in stored.weights.items()}
        if mlp and (odd := shapes.items() ^ {(p.name, p.shape) for p in mlp.parameters}):
            raise InputError(
                f"{name} has changed since {folder} was trained with it: they disagree about {min(odd)[0]}."
            )
        with store.damage_reported(folder):
            mlp = mlp or MLP(**network)
            mlp.parameters.load(stored.weights, np.float64)
            inputs, targets = (tuple(Column(**c) for c in saved[side]) for side in ("inputs", "targets"))
            Reading(**saved["data"].get("reading", {}))
            check_known(set(mlp.activations) - {"linear"}, user_ops)
            for columns, width in ((inputs, mlp.widths[0]), (targets, mlp.widths[-1])):
                if sum(len(column.names) for column in columns) != width:
                    raise ValueError("its columns do not match its weights")
            curve = [(epoch, np.nan if loss is None else loss) for epoch, loss in saved["curve"]]
            return cls(
                mlp,
                inputs,
                targets,
                settings,
                recipe,
                saved["data"] and {**saved["data"], "sha256": saved["data"]["sha256"]},
                dict(saved["result"]),
                curve,
                user_ops,
                [*stored.needs],
            )


def warn(notes: Sequence[str]) -> None:
    """From the user's own line, so that Python does not take a later call's warning for a repeat."""
    for note in notes:
        warnings.warn(with_arguments(note), stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return next(
        (n for n, f in enumerate(frames) if not f.f_globals.get("__name__", "").startswith("whygrad.")), 1
    )


def _table_of_rows(data: Rows, reader: Reader) -> Table:
    """Here a list holds the inputs alone, unless its items are (inputs, target)."""
    if values.is_series(data) and set(reader.inputs) <= set(map(str, data.index)):  # one row of a DataFrame
        return read_table(data.to_frame().T, reader)
    if isinstance(data, list | tuple):
        has_rows = all(
            isinstance(item, list | tuple) and len(item) == 2 and values.length(item[0]) for item in data
        )
        if data and has_rows and isinstance(data, list):
            return table_of_pairs(data)
        is_table = has_rows or (isinstance(data, tuple) and len(data) == 2)
        return read_table(data, reader) if is_table else table_of_cells(data, reader)
    return table_of_cells(data, reader) if hasattr(data, "tolist") else read_table(data, reader)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + ", …" * (len(names) > MOST_NAMED)


def _json(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not np.isfinite(value) else value
