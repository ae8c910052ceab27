"""This module defines `Predictor`, which is what `whygrad.fit` returns and what a table's model folder holds.

It leaves the details to its neighbours: `columns` encodes cells, `new_rows` reads the rows to predict for, `storage`
saves and loads, `conversion` copies other kinds of network, and `summary` describes the model.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.operation import Operations
from whygrad.core.run import Run
from whygrad.data.tables import values
from whygrad.data.tables.format import TableFormat
from whygrad.data.tables.reading import Reading, TableReader
from whygrad.data.tables.table import Table, TableLike, input_names, read_table, target_names
from whygrad.errors import InputError, in_python
from whygrad.files import folder as model_folder
from whygrad.insight.render.blocks import Curves
from whygrad.messages import SENTENCE_SPACE, Message, in_context, join
from whygrad.models.mlp import RowBatch, RowModel
from whygrad.neuron import Network
from whygrad.ops import Ops
from whygrad.tasks.tables import conversion, new_rows, storage, summary
from whygrad.tasks.tables.columns import UNKNOWN, Column, encode_columns, undo_standardisation
from whygrad.tasks.tables.defaults import PROBABILITY_ACTIVATIONS
from whygrad.tasks.tables.new_rows import Rows
from whygrad.tasks.tables.notes import warn_of_notes, word_note_for_python
from whygrad.tasks.tables.settings import TableSettings

AUTOMATIC_COLUMN_NAME = re.compile(r"column \d+")  # A file with no header gets "column 1", "column 2", …


@dataclass(repr=False)
class Predictor:
    """A predictor is a trained model together with the encoding of its table's columns."""

    mlp: RowModel  # an MLP, unless it was fitted with a `model_class`
    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]  # Only rows from Python can have several.
    settings: TableSettings = field(default_factory=TableSettings)  # as the user gave them
    # The recipe is the same settings as training used them, with every default filled in.
    recipe: TableSettings = field(default_factory=TableSettings)
    # The training table's "source" (its path or built-in name), "sha256", "reading" (its format) and "notes". This is
    # empty after `from_network`.
    data: dict[str, Any] = field(default_factory=dict)
    # How training ended: "rows", "loss", "score", "holdout_score", …
    result: dict[str, Any] = field(default_factory=dict)
    curve: list[tuple[int, float]] = field(default_factory=list)  # the learning curve, as (epoch, loss)
    user_ops: UserOps = field(default_factory=UserOps)  # the user's operations and classes that it runs with
    needs: list[str] = field(default_factory=list)  # the names of the user's code that training used

    @cached_property
    def ops(self) -> Operations:
        """Return the operations that the model runs on: the built-in NumPy ones, or the user's replacements."""
        return self.user_ops.put_over(Ops())

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached `ops` out of a pickle or a copy. They are made again when they are needed."""
        return {name: value for name, value in vars(self).items() if name != "ops"}

    def __repr__(self) -> str:
        return summary.describe_in_one_line(self)

    def _repr_html_(self) -> str:
        return summary.draw_card(self)

    @property
    def classes(self) -> list[Any]:
        """Return the classes, in the order of the columns of `probabilities`. A regression model has none."""
        return self.targets[0].labels

    @property
    def notes(self) -> list[str]:
        """Return the notes on what `fit` guessed or left out in reading the table."""
        return [word_note_for_python(note) for note in self.data.get("notes", [])]

    def curves(self) -> Curves:
        """Return the learning curve as a block of a report."""
        x_label = in_context("axis of a learning curve", "epochs")
        series_label = in_context("learning curve", "training loss")
        return Curves(x_label, [(series_label, self.curve)])

    # Predicting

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
        """Return a class or a number for each row. A class is None where the network's outputs are not finite.

        The rows are read as `fit` read its table, unless `encoding`, `sheet`, `header` or `decimal` says otherwise.
        """
        table = self._read_inputs(data, encoding=encoding, sheet=sheet, header=header, decimal=decimal)
        target = self.targets[0]
        if not target.categories:  # This is regression. Several targets give a list for each row.
            return [row[0] if len(row) == 1 else row for row in self.outputs(table)]
        classes = self.classes
        indices = target.classify(self.forward(encode_columns(self.inputs, table)))
        return [None if index == UNKNOWN else classes[index] for index in indices]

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
        """Return the last layer's outputs for each row: probabilities, or numbers in their columns' own units."""
        table = self._read_inputs(data, encoding=encoding, sheet=sheet, header=header, decimal=decimal)
        outputs = self.forward(encode_columns(self.inputs, table))
        return undo_standardisation(self.targets, outputs).tolist()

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
        """Return, for each row, a probability for each of `classes`. They add up to 1.

        Where each class has a sigmoid of its own, the sigmoids are divided by their sum.
        """
        self._check_gives_probabilities()
        table = self._read_inputs(data, encoding=encoding, sheet=sheet, header=header, decimal=decimal)
        outputs = self.forward(encode_columns(self.inputs, table))
        if outputs.shape[1] == 1:  # A lone output is the probability of the second of two classes.
            return np.hstack([1 - outputs, outputs]).tolist()
        outputs = np.maximum(outputs, np.finfo(float).tiny)  # Every sigmoid of a row may have rounded to 0.
        return (outputs / outputs.sum(axis=1, keepdims=True)).tolist()

    def _check_gives_probabilities(self) -> None:
        """Refuse a regression model, and one whose outputs were not trained towards 0 and 1 as probabilities."""
        target = self.targets[0]
        if not target.categories:
            raise InputError(
                Message(
                    "This model gives {name!r} as an amount, so it has no classes to give probabilities for. "
                    "`predict` gives the amounts.",
                    name=target.name,
                )
            )
        activation = self.mlp.activations[-1]
        # `target.codes` holds the outputs that training aimed at for each class.
        if activation not in PROBABILITY_ACTIVATIONS or not np.isin(target.codes, (0, 1)).all():
            raise InputError(
                Message(
                    "This model's {activation} outputs were not trained as probabilities. `outputs` gives them as they "
                    "are. For probabilities, fit again without {--output-activation} and {--loss}.",
                    activation=activation,
                )
            )

    @in_python
    def surprises(self, data: Rows) -> list[Message]:
        """Return a note for each column that holds a category that training never saw."""
        return new_rows.note_unseen_categories(self._read_inputs(data), self.inputs)

    @np.errstate(all="ignore")  # A run that diverged gives NaN, which is its honest answer.
    def forward(self, inputs: np.ndarray) -> np.ndarray:
        """Return the model's outputs for rows that are already encoded."""
        outputs, _ = self.mlp(inputs, Run(self.ops))
        return outputs

    # Reading rows

    @property
    def reading(self) -> Reading:
        """Return how `fit` read the training table: its header, decimal marks and so on."""
        if "reading" in self.data:
            return Reading(**self.data["reading"])
        # A model from whygrad's first release has no such record, so its header is inferred from its columns' names.
        # `otherwise` is the decimal mark to assume for an ambiguous number such as "1,234", which is usually refused.
        columns = (*self.inputs, *self.targets)
        had_header = not all(AUTOMATIC_COLUMN_NAME.fullmatch(column.name) for column in columns)
        return Reading(header=had_header, otherwise=".")

    def read(self, data: Rows, given: TableFormat) -> Table:
        """Read rows to predict for, in the format of the training table except where `given` says otherwise.

        `whygrad predict` calls this too, so as to read its file only once.
        """
        reader = TableReader(given, self.reading, [column.name for column in self.inputs])
        return new_rows.read_rows(data, reader)

    def _read_inputs(self, data: Rows, **format_options: Any) -> Table:
        """Read rows, warn of what was guessed, and make sure that the input columns can be found by name."""
        table = self.read(data, TableFormat(**format_options))
        if table is not data:  # A caller who passes a ready `Table` has already been given its notes.
            warn_of_notes(table.notes)
        return new_rows.match_columns(table, [column.name for column in self.inputs], values.is_frame(data))

    def typed(self, cells: list[str], target: list[str] | None = None) -> RowBatch:
        """Encode one row that a person has typed for `whygrad explain` or `whygrad why`, such as ["5.1", "red"].

        The cells are in the columns' order. With no target, the batch's targets are zeros.
        """
        new_rows.check_cell_count(cells, self.inputs)
        if target is None:
            table = new_rows.tabulate_typed_row(cells, self.inputs)
            targets = np.zeros((1, self.mlp.widths[-1]))
        else:
            new_rows.check_cell_count(target, self.targets)
            table = new_rows.tabulate_typed_row([*cells, *target], [*self.inputs, *self.targets])
            targets = encode_columns(self.targets, table)
        return RowBatch(encode_columns(self.inputs, table), targets)

    def read_training_table(self, data: TableLike, advice: Message) -> Table:
        """Read the table that the model was fitted to, in the format that it had then.

        Commands such as `whygrad doctor` need its rows again. A table with another hash is refused, with an error that
        ends in `advice`.
        """
        if not self.data:  # A converted network has no record of a table to compare with.
            return read_table(data)
        table = read_table(data, TableReader(self.settings, self.reading))
        if table.sha256 == self.data["sha256"]:
            return table
        is_from_first_release = "reading" not in self.data
        if is_from_first_release and table.source:  # That release may have parsed the same file differently.
            problem = Message(
                "{table} is not the table that this model was fitted to, or has changed since, or was read "
                "differently by the earlier whygrad that fitted it.",
                table=table.name,
            )
        else:
            problem = Message(
                "{table} is not the table that this model was fitted to, or has changed since.",
                table=table.name,
            )
        raise InputError(join([problem, *table.notes, advice], SENTENCE_SPACE))

    # Converting, saving and loading

    @classmethod
    @in_python
    def from_network(cls, network: Any, data: TableLike = None) -> "Predictor":
        """Copy a `Network`, `Layer` or `Neuron`, your own class of that shape, or a torch.nn.Sequential.

        If `data` is the table of classes that it was trained on, a Sequential that ends in logits gets the sigmoid or
        softmax that its loss applied.
        """
        mlp = conversion.to_mlp(network)
        if data is not None and conversion.is_torch(network):
            classifier = conversion.complete_classifier(mlp, read_table(data))
            if classifier is not None:
                return cls(classifier.mlp, classifier.inputs, classifier.targets)
        inputs = tuple(Column(name=name) for name in input_names(mlp.widths[0]))
        targets = tuple(Column(name=name) for name in target_names(mlp.widths[-1]))
        return cls(mlp, inputs, targets)

    def to_network(self) -> Network:
        """Return the same weights as plain `Neuron` objects, which take and give standardised numbers."""
        return conversion.to_network(self.mlp, list(self.user_ops.operations))

    @in_python
    def save(self, folder: str | Path) -> None:
        """Write the model to a folder, which `load` and the commands can open."""
        model_folder.save(Path(folder), storage.pack(self))

    @classmethod
    @in_python
    def load(cls, folder: str | Path, *, ops: OpsSource | UserOps = None) -> "Predictor":
        """Open a model folder. `ops` must supply any operations or class of your own that it was trained with."""
        stored = model_folder.load(Path(folder), storage.KIND)
        return cls.unpack(stored, Path(folder), UserOps.load(ops))

    @classmethod
    def unpack(cls, stored: model_folder.StoredModel, folder: Path, user_ops: UserOps) -> "Predictor":
        """Make the predictor from the contents of a folder that has already been read, by `load` or a resumed fit."""
        return cls(**storage.unpack_fields(stored, folder, user_ops))
