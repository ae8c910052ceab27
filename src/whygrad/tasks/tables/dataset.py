"""A table made ready for training: encoded, and parted into training rows and holdout rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whygrad.data.tables.numbers import is_missing
from whygrad.data.tables.table import Table
from whygrad.errors import InputError, Note, one_note
from whygrad.models.mlp import RowBatch
from whygrad.tasks.tables.column_types import (
    holds_numbers,
    merged_spellings,
    standardised,
    survey_input,
    survey_target,
    why_useless,
)
from whygrad.tasks.tables.columns import Column, category_key, encode
from whygrad.tasks.tables.settings import Settings

TINY = 30  # With fewer rows, as in a truth table, none can be spared and every one has to be learned.


@dataclass(frozen=True)
class Dataset:
    table: Table
    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]
    training: RowBatch
    holdout: RowBatch
    lines: list[int]  # of the training rows
    notes: list[str]  # for the user
    holdout_lines: Sequence[int] = ()

    @property
    def rows(self) -> int:
        return self.training.size + self.holdout.size

    def described(self, line: int) -> dict[str, Any]:
        """A row as it was written."""
        table, row = self.table, self._places[line]
        inputs, targets = (
            ",".join(table.cells(column.name)[row] for column in columns)
            for columns in (self.inputs, self.targets)
        )
        return {"file": table.name, "line": int(line), "target": targets, "row": inputs}

    @cached_property
    def _places(self) -> dict[int, int]:
        return {line: place for place, line in enumerate(self.table.lines)}

    def right(self, outputs: np.ndarray, batch: RowBatch) -> np.ndarray:
        """For each row, whether its class is the one predicted."""
        return self.targets[0].nearest(outputs) == self.targets[0].nearest(batch.targets)

    def score(self, outputs: np.ndarray, batch: RowBatch) -> float:
        """Accuracy for classes, and R² for numbers."""
        if self.targets[0].categories:
            return float(self.right(outputs, batch).mean())
        return explained(outputs, batch.targets)


@np.errstate(all="ignore")
def explained(outputs: np.ndarray, targets: np.ndarray) -> float:
    """R²: 1 for no error, and 0 for as much squared error as always answering the mean."""
    return float(1 - ((outputs - targets) ** 2).sum() / ((targets - targets.mean(axis=0)) ** 2).sum())


def prepare(table: Table, settings: Settings) -> Dataset:
    try:
        return _prepare(table, settings)
    except InputError as error:  # A wrong guess at the sheet or the header may be the cause.
        raise InputError(one_note([error.for_command, *table.notes])) from None


def _prepare(whole: Table, settings: Settings) -> Dataset:
    notes = list(whole.notes)
    names = [whole.header[whole.find(settings.target)]] if settings.target else whole.header[-whole.targets :]
    if len(whole.header) < 2:
        raise InputError(
            f"{whole.name} has one column. It needs the target and at least one other, with a comma, a semicolon "
            "or a tab between them.",
            f"{whole.name} 只有一列。除了要预测的列，至少还要有一列，列之间用逗号、分号或制表符隔开。",
        )
    table = _labelled(whole, names, notes)
    targets = tuple(survey_target(table, name, settings) for name in names)
    features = _features(table, names, notes)

    share = 0.2 * (len(table) >= TINY) if settings.holdout is None else settings.holdout
    classes = targets[0].places(table.cells(names[0]))
    rows, held = split(classes, 0 if table.is_gate else share, settings.seed)
    training, scale = table.take(rows), settings.scale and not table.is_gate
    inputs = tuple(survey_input(table, training, name, scale) for name in features)
    if scale and settings.output_activation in (None, "linear") and settings.loss != "cross-entropy":
        targets = tuple(standardised(training, t) if t.form == "number" else t for t in targets)
    notes += [note for column in (*inputs, *targets) for note in merged_spellings(table, column)]
    batch = RowBatch(encode(inputs, table), encode(targets, table))
    return Dataset(
        whole,
        inputs,
        targets,
        batch.take(rows),
        batch.take(held),
        list(training.lines),
        notes,
        table.take(held).lines,
    )


def split(classes: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, in their order, and the rows to hold out: about this share of each class."""
    count = min(len(classes) - 1, max(round(share * len(classes)), int(share > 0)))
    shuffled = np.random.default_rng([seed, 1]).permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    held = np.sort(by_class[((np.arange(count) + 0.5) * len(classes) / max(count, 1)).astype(int)])
    return np.setdiff1d(np.arange(len(classes)), held), held


def _labelled(table: Table, targets: list[str], notes: list[str]) -> Table:
    for name in targets:
        cells = table.cells(name)
        numeric = holds_numbers(cells)
        blank = {cell for cell in set(cells) if (is_missing(cell) if numeric else not category_key(cell))}
        rows = [row for row, cell in enumerate(cells) if cell not in blank]
        if not rows:
            raise InputError(
                f"{table.name}: the target {name!r} is empty. Name another with --target.",
                f"{table.name}：要预测的列 {name!r} 是空的。请用 --target 另选一列。",
            )
        if len(rows) < len(table):
            first = next(line for line, cell in zip(table.lines, cells, strict=True) if cell in blank)
            notes.append(
                Note(
                    f"Rows with no {name!r} are left out: {len(table) - len(rows):,}, from line {first}.",
                    f"缺少 {name!r} 的行没有使用：共 {len(table) - len(rows):,} 行，最早的是第 {first} 行。",
                )
            )
            table = table.take(rows)
    return table


def _features(table: Table, targets: list[str], notes: list[str]) -> list[str]:
    reasons = {name: why_useless(table, name) for name in table.header if name not in targets}
    if all(reasons.values()):
        return list(reasons)
    notes += [
        Note(f"The column {name!r} is left out: {reason}.", f"没有使用 {name!r} 这一列：{reason.zh}。")
        for name, reason in reasons.items()
        if reason
    ]
    return [name for name, reason in reasons.items() if not reason]
