"""This module turns a table into a `Dataset`: encoded numbers, split into training rows and a holdout.

The holdout is the test set. Training never sees it, so its score shows how the model does on new rows.
`column_types` decides how each column is encoded. A *gate* is a built-in truth table such as XOR, which is neither
split nor standardised.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whygrad.data.tables.numbers import is_missing
from whygrad.data.tables.table import Table
from whygrad.errors import InputError
from whygrad.messages import SENTENCE_SPACE, Message, join
from whygrad.models.mlp import RowBatch
from whygrad.tasks.tables.column_types import (
    find_reason_to_drop,
    holds_numbers,
    infer_input,
    infer_target,
    note_merged_spellings,
    standardise_target,
)
from whygrad.tasks.tables.columns import Column, category_key, encode_columns
from whygrad.tasks.tables.settings import TableSettings

# By default, a table with fewer rows than this gets no holdout, since it has no rows to spare.
MIN_ROWS_FOR_HOLDOUT = 30
DEFAULT_HOLDOUT_SHARE = 0.2
SPLIT_STREAM = 1  # Joined to the seed, this keeps the split's random numbers apart from the run's others.


@dataclass(frozen=True)
class Dataset:
    """A dataset is a table's rows as numbers, with the columns that say how they were encoded."""

    table: Table
    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]
    training: RowBatch
    holdout: RowBatch
    lines: list[int]  # each training row's line in the file
    holdout_lines: Sequence[int]
    notes: list[Message]  # all that was guessed or left out, for the user
    left_out_notes: list[Message]  # those of the notes that tell of a row or a column that is not used

    @property
    def row_count(self) -> int:
        """Return the number of rows, in training and holdout together."""
        return self.training.size + self.holdout.size

    @property
    def has_classes(self) -> bool:
        """Return whether the target has categories: whether the task is classification, and not regression."""
        return bool(self.targets[0].categories)

    def describe_row(self, line: int) -> dict[str, Any]:
        """Return the row on this line of the file, with its cells as they were written, for a report's JSON."""
        row = self._row_by_line[line]

        def join_cells(columns: Sequence[Column]) -> str:
            return ",".join(self.table.cells(column.name)[row] for column in columns)

        return {
            "file": self.table.name,
            "line": int(line),
            "target": join_cells(self.targets),
            "row": join_cells(self.inputs),
        }

    @cached_property
    def _row_by_line(self) -> dict[int, int]:
        return {line: row for row, line in enumerate(self.table.lines)}

    def is_correct(self, outputs: np.ndarray, batch: RowBatch) -> np.ndarray:
        """Return, for each row of the batch, whether the outputs predict its class."""
        target = self.targets[0]
        return target.classify(outputs) == target.classify(batch.targets)

    def score(self, outputs: np.ndarray, batch: RowBatch) -> float:
        """Return the accuracy of the outputs for classification, or their R² for regression."""
        if self.has_classes:
            return float(self.is_correct(outputs, batch).mean())
        return r_squared(outputs, batch.targets)

    def split_off_validation(self, share: float, seed: int) -> "Dataset":
        """Return a dataset of the training rows alone, with this share of them as its holdout, for early stopping.

        It is only for training and scoring: its line numbers are not updated.
        """
        rows = self.training
        classes = self.targets[0].classify(rows.targets) if self.has_classes else np.zeros(rows.size)
        kept, held_out = split_stratified(classes, share, seed)
        return replace(self, training=rows.take(kept), holdout=rows.take(held_out))


@np.errstate(all="ignore")
def r_squared(outputs: np.ndarray, targets: np.ndarray) -> float:
    """Return R², which is 1 for no error, and 0 for as much squared error as always answering the mean."""
    error = ((outputs - targets) ** 2).sum()
    error_of_mean = ((targets - targets.mean(axis=0)) ** 2).sum()
    return float(1 - error / error_of_mean)


def split_stratified(classes: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted indices of the rows to keep and of those to hold out: about this share of each class."""
    row_count = len(classes)
    held_count = round(share * row_count)
    if share > 0:
        held_count = max(held_count, 1)
    held_count = min(held_count, row_count - 1)  # At least one row is left to train on.

    # Rows that are evenly spaced in a list that is sorted by class hold each class in proportion.
    shuffled = np.random.default_rng([seed, SPLIT_STREAM]).permutation(row_count)
    sorted_by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    # Take the middle of each of `held_count` equal spans: for 2 of 10 rows, the positions 2.5 and 7.5.
    evenly_spaced = (np.arange(held_count) + 0.5) * row_count / max(held_count, 1)
    held_out = np.sort(sorted_by_class[evenly_spaced.astype(int)])
    return np.setdiff1d(np.arange(row_count), held_out), held_out


def prepare_dataset(table: Table, settings: TableSettings) -> Dataset:
    """Choose the target and the inputs, split the rows, and encode them."""
    try:
        return _build_dataset(table, settings)
    except InputError as error:
        # The notes say what was guessed in reading the file. A wrong sheet or header may be the error's cause.
        raise InputError(join([error.message, *table.notes], SENTENCE_SPACE)) from None


def _build_dataset(whole_table: Table, settings: TableSettings) -> Dataset:
    """Do the work of `prepare_dataset`."""
    target_names = _choose_target_names(whole_table, settings)
    table, dropped_row_notes = _drop_unlabelled_rows(whole_table, target_names)
    targets = tuple(infer_target(table, name, settings) for name in target_names)
    input_names, dropped_column_notes = _choose_input_names(table, target_names)

    # A regression target has no categories, so all its rows get the same index, and the split is simply random.
    classes = targets[0].find_categories(table.cells(target_names[0]))
    kept, held_out = split_stratified(classes, _choose_holdout_share(table, settings), settings.seed)
    training_table = table.take(kept)

    standardise = settings.scale and not table.is_gate
    inputs = tuple(infer_input(table, training_table, name, standardise) for name in input_names)
    # Only a linear output can reach standardised targets, which are unbounded. Cross-entropy implies a sigmoid.
    has_linear_output = settings.output_activation in (None, "linear") and settings.loss != "cross-entropy"
    if standardise and has_linear_output:
        targets = tuple(
            standardise_target(training_table, target) if target.form == "number" else target
            for target in targets
        )

    left_out_notes = dropped_row_notes + dropped_column_notes
    notes = [*whole_table.notes, *left_out_notes]
    for column in (*inputs, *targets):
        if note := note_merged_spellings(table, column):
            notes.append(note)

    rows = RowBatch(encode_columns(inputs, table), encode_columns(targets, table))
    return Dataset(
        table=whole_table,
        inputs=inputs,
        targets=targets,
        training=rows.take(kept),
        holdout=rows.take(held_out),
        lines=list(training_table.lines),
        holdout_lines=table.take(held_out).lines,
        notes=notes,
        left_out_notes=left_out_notes,
    )


def _choose_target_names(table: Table, settings: TableSettings) -> list[str]:
    """Return the name of the column that the user chose to predict, or else those of the table's last columns."""
    target_count = table.targets
    names = table.header[-target_count:]
    if settings.target:  # The user's spelling may differ from the header's.
        names = [table.header[table.find(settings.target)]]
    if len(table.header) < 2:
        raise InputError(
            Message(
                "{table} has one column. It needs the target and at least one other, with a comma, a semicolon "
                "or a tab between them.",
                table=table.name,
            )
        )
    return names


def _choose_holdout_share(table: Table, settings: TableSettings) -> float:
    if table.is_gate:
        return 0.0
    if settings.holdout is not None:
        return settings.holdout
    return DEFAULT_HOLDOUT_SHARE if len(table) >= MIN_ROWS_FOR_HOLDOUT else 0.0


def _drop_unlabelled_rows(table: Table, target_names: list[str]) -> tuple[Table, list[Message]]:
    """Return the table without the rows that lack a target, and notes that say how many rows were dropped."""
    notes = []
    for name in target_names:
        cells = table.cells(name)
        blanks = _find_blanks(cells)
        labelled_rows = [row for row, cell in enumerate(cells) if cell not in blanks]
        if not labelled_rows:
            raise InputError(
                Message(
                    "{table}: the target {name!r} is empty. Name another with {--target}.",
                    table=table.name,
                    name=name,
                )
            )
        if not blanks:
            continue
        first_blank_row = next(row for row, cell in enumerate(cells) if cell in blanks)
        notes.append(
            Message(
                "Rows with no {name!r} are left out: {count:,}, from line {line}.",
                name=name,
                count=len(table) - len(labelled_rows),
                line=table.lines[first_blank_row],
            )
        )
        table = table.take(labelled_rows)
    return table, notes


def _find_blanks(cells: list[str]) -> set[str]:
    """Return the cells that stand for no value. "None" is blank in a numeric column, but a category among words."""
    if holds_numbers(cells):
        return {cell for cell in set(cells) if is_missing(cell)}
    return {cell for cell in set(cells) if not category_key(cell)}  # A blank's key is "".


def _choose_input_names(table: Table, target_names: list[str]) -> tuple[list[str], list[Message]]:
    """Return the columns to learn from, and a note for each that is dropped. If none is of use, all are kept."""
    candidates = [name for name in table.header if name not in target_names]
    reasons = {name: find_reason_to_drop(table, name) for name in candidates}
    if all(reasons.values()):
        return list(reasons), []

    input_names = []
    notes = []
    for name, reason in reasons.items():
        if reason is None:
            input_names.append(name)
        else:
            notes.append(Message("The column {name!r} is left out: {reason}.", name=name, reason=reason))
    return input_names, notes
