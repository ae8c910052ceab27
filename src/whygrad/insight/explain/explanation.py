"""Explaining any model from its trace: its stages part by part, and the arithmetic of any cell."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.arrays import H, S
from whygrad.core.language import Language, Text
from whygrad.core.trace import Cell, Record, Trace
from whygrad.errors import InputError
from whygrad.insight import cells
from whygrad.insight.cells import Working, read_cell
from whygrad.insight.render.blocks import Block, Equations, Paragraph, Section
from whygrad.insight.render.report import Report
from whygrad.insight.render.values import Values
from whygrad.ops import terms

MOST_ROWS = 64  # of a parameter that is shown whole
MOST_WORKED = 8  # operations of which a cell is worked out unasked


class Explanation:
    """A task adds what it knows of its examples, and may have symbols of its own."""

    def __init__(self, title: Text, trace: Trace, named: Sequence[str], language: Language) -> None:
        self.title, self.trace, self.language = title, trace, language
        self.has_gradients = "loss" in trace and trace["loss"].gradient is not None
        # A part's stages stand together, where its last one was made.
        records = [r for r in trace.values() if r.operation != "parameter" and r.name != "loss"]
        ends = {record.part: n for n, record in enumerate(records)}
        self.stages = {r.name: self._values(r) for r in sorted(records, key=lambda r: ends[r.part])}
        self._named = [self._read(text) for text in named]

    def sections(self) -> dict[str, Section]:
        """The walk through the model."""
        made = [
            name for name in self.stages if self.trace[name].call and self.trace[name].operation != "reshaped"
        ]
        sections = self._walk(made[:1])
        firsts = {self.trace[name].operation: name for name in reversed(made)}
        own_first = sorted(
            firsts.values(), key=lambda name: (terms.is_worded(self.trace[name]), made.index(name))
        )
        chosen = [self.telling_cell(name) for name in self.stages if name in own_first[:MOST_WORKED]]
        forward = [block for cell in chosen for block in self.work(cell).blocks]
        sections["forward"] = Section(Text("Forward, worked out", "前向传播的算式"), [*forward, ANY_CELL])
        if self.has_gradients:
            learned = [r.name for r in self.trace.values() if r.operation == "parameter"]
            names = dict.fromkeys([learned[-1], own_first[0], learned[0]])
            backward = [
                block for name in names for block in self.work(self.telling_cell(name, True), True).blocks
            ]
            sections["backward"] = Section(
                Text("Backward, worked out", "反向传播的算式"), [*self._stillness(), *backward]
            )
        return sections

    def stage(self, name: str, with_gradient: bool = True) -> Values:
        """A stage, or a parameter. A large model works a parameter's gradient out only when it is wanted."""
        record = self.trace[self._read(name).name]
        return self.stages.get(record.name) or self._values(
            record if with_gradient else replace(record, gradient=None)
        )

    def telling_cell(self, name: str, backward: bool = False) -> str:
        """Where to start in a stage: the largest number in the middle row of its first picture."""
        stage = self.stage(name, backward)
        array = stage.gradient if backward and stage.gradient is not None else stage.value
        if array.ndim == 2 and stage.name not in self.stages and array.size > 1_000_000:
            row = int(np.abs(array[:, :4]).max(axis=1).argmax()) if backward else len(array) // 2
            return f"{stage.name}[{row},{np.abs(array[row]).argmax()}]"
        sizes = np.nan_to_num(np.abs(array), nan=-1, posinf=-1)
        if not backward and sizes.ndim == 2 and self.trace[stage.name].axes[1] in self.trace.labels:
            sizes = np.nan_to_num(array - np.nanmin(array), nan=-1)  # Of scores, the best one tells most.
        pictures = sizes.reshape(-1, len(stage.rows), sizes.shape[-1] if sizes.ndim > 1 else 1)
        row = int((pictures[0].max(axis=1) >= 0).sum()) // 2
        place = (
            row * pictures.shape[2] + pictures[0, row].argmax()
            if pictures[0, row].max() > 0
            else sizes.argmax()
        )
        at = [int(n) for n in np.unravel_index(place, sizes.shape)]
        return f"{stage.name}{at}".replace(" ", "") if np.ndim(self.trace[stage.name].value) else stage.name

    @np.errstate(all="ignore")
    def work(self, cell: str, backward: bool = False) -> Working:
        """The arithmetic behind a cell such as "logits[0,5]", or behind its gradient."""
        found = self._read(cell)
        if not self._is_one_number(found):
            raise InputError(
                f"{found.name} holds many numbers. Name one, such as {self.telling_cell(found.name)}.",
                f"{found.name} 里有很多个数。请指定其中一个，例如 {self.telling_cell(found.name)}。",
            )
        if backward and not self.has_gradients:
            raise InputError(
                "There is no gradient without a loss. Give the right answer with --target.",
                "没有损失就没有梯度。请用 --target 给出正确答案。",
            )
        if self._is_padding(found):
            empty = Text(
                f"`{found}` is padding. It is masked, so nothing is worked out for it and no token sees it.",
                f"`{found}` 是填充位。它被遮住了，所以不做任何计算，别的词元也看不到它。",
            )
            return Working(found, backward, [], [Paragraph(empty)], self.language)
        return (
            self._backward_of(found)
            if backward
            else cells.forward(self.trace, found, self._symbol, self.language)
        )

    @np.errstate(all="ignore")
    def onward(self, cell: Cell) -> list[Block]:
        """Where a cell's gradient goes next, on its way from the loss to the weights."""
        shares = Equations([]) if self._is_padding(cell) else cells.onward(self.trace, cell, self._symbol)
        said = Text(
            "From here it goes on to the operands. Each gets this gradient times its slope, added to what it gets by "
            "other paths. These weigh most:",
            "梯度从这里继续传给各个操作数：每个得到的是这个梯度乘以斜率，再与其他路径传来的相加。分量最重的几个：",
        )
        named = [*(line.parts[0].parts[0] for line in shares.lines[:1]), *shares.lines]
        return [Paragraph(said), shares, *cells.legend(named)] if shares.lines else []

    def as_dict(self) -> dict[str, Any]:
        named = [
            w.as_dict() for cell in self._named if self._is_one_number(cell) for w in self._workings(cell)
        ]
        stages = [{"name": name, "shape": list(stage.value.shape)} for name, stage in self.stages.items()]
        loss = {"loss": float(self.trace["loss"].value)} if self.has_gradients else {}
        return {**loss, "stages": stages, "cells": named}

    def save(self, path: str | Path) -> None:
        """Write one web page that needs no network."""
        self._report().save(path)

    def __repr__(self) -> str:
        return repr(self._report())

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()

    def _symbol(self, letter: str, cell: Cell) -> str:
        """Among heads, the row and the column say enough."""
        is_heads = self.trace[cell.name].axes[:2] == (S, H) and len(cell.shown) == 3
        return terms.subscripted(letter, Cell(cell.name, cell.at[2:]) if is_heads else cell)

    def _backward_of(self, cell: Cell) -> Working:
        record = self.trace[cell.name]
        own = (
            terms.letter_of(record)
            if record.operation == "parameter"
            else "L"
            if cell.name == "loss"
            else "x"
        )

        def notation(letter: str, of: Cell) -> str:
            return self._symbol(own if of.name == cell.name else letter, of)

        return cells.backward(self.trace, cell, notation, self.language, lambda p: p.gradient * p.slope)

    def _walk(self, drawn: Sequence[str]) -> dict[str, Section]:
        """A section for each part. Those that hold a stage which is `drawn` start open."""
        parts: dict[Text, list[Block]] = {}
        for name, stage in self.stages.items():
            parts.setdefault(self.trace[name].part, []).append(replace(stage, folded=name not in drawn))
        opened = {self.trace[name].part for name in drawn if name in self.trace}
        return {title.en: Section(title, blocks, title not in opened) for title, blocks in parts.items()}

    def _stillness(self) -> list[Block]:
        """If no parameter has a gradient to speak of, why not."""
        learned = [record for record in self.trace.values() if record.operation == "parameter"]
        learned.sort(key=lambda record: np.size(record.value))  # A gradient may have to be worked out first.
        if not all(np.abs(record.gradient).max(initial=0) < 1e-12 for record in learned):
            return []
        if abs(loss := float(self.trace["loss"].value)) < 1e-9:
            said = Text(
                f"Every gradient below is 0, or nearly, because the loss is only {loss:.2g}: the answer is as right as "
                "these numbers can tell, so there is nothing to learn from it. Give another target to see them flow.",
                f"下面的梯度全是 0（或几乎是 0），因为损失只有 {loss:.2g}：答案已经对到这些数所能分辨的极限，"
                "没有什么可学的了。换一个目标，就能看到梯度流动。",
            )
            return [Paragraph(said, "aside")]
        made = (r for r in reversed(self.trace.values()) if r.call and r.gradient is not None)
        name = next((r.name for r in made if np.abs(r.gradient).max(initial=0) < 1e-12), "loss")
        said = Text(
            f"Every gradient of a parameter is 0, although the loss is {loss:.4g}. None gets back as far as `{name}`: "
            "the step after it is flat here, as a ReLU is below zero, or a sigmoid far from it.",
            f"尽管损失是 {loss:.4g}，所有参数的梯度却都是 0。梯度传不回 `{name}`：它后面的一步在这里是平的，"
            "就像小于零时的 ReLU，或者远离零时的 sigmoid。",
        )
        return [Paragraph(said, "bad")]

    def _values(self, record: Record) -> Values:
        """As a textbook draws it: with a row for each token, and NaN for padding."""
        axes, labels = record.axes[record.is_lone :] or ("",), self.trace.labels
        row_axis = max(0, len(axes) - 2)

        def drawn(array: np.ndarray) -> np.ndarray:
            array = np.atleast_1d(array[0] if record.is_lone else array)
            for axis, real in self._real(record).items():
                kept = np.take(array, range(real), axis)
                room = [(0, len(labels[axes[axis]]) - real if n == axis else 0) for n in range(array.ndim)]
                array = np.pad(kept, room, constant_values=np.nan)
            return array

        value, gradient = drawn(record.value), None if record.gradient is None else drawn(record.gradient)
        count = value.shape[row_axis]
        rows = self._row_labels(record, axes[row_axis]) or (
            [str(n) for n in range(count)] if count > 1 else [""]
        )
        columns = labels[axes[-1]] if len(axes) > 2 and axes[-1] in labels else ()
        return Values(
            record.name,
            record.note,
            value,
            gradient,
            rows,
            columns,
            stacked=axes[0] * (len(axes) > 2),
            language=self.language,
        )

    def _row_labels(self, record: Record, axis: str) -> Sequence[str] | None:
        return self.trace.labels.get(axis)

    def _real(self, record: Record) -> dict[int, int]:
        """For each axis of a stage that has padding, where that begins. A mask's own −∞ stays in sight."""
        axes = record.axes[record.is_lone :]
        padded = axes if record.operation == "compare" or len(axes) < 3 else axes[:-1]
        return {n: self.trace.real[axis] for n, axis in enumerate(padded) if axis in self.trace.real}

    def _is_padding(self, cell: Cell) -> bool:
        return any(cell.shown[axis] >= real for axis, real in self._real(self.trace[cell.name]).items())

    @np.errstate(all="ignore")
    def _report(self) -> Report:
        blocks: list[Block] = [*self.sections().values(), *map(self._named_section, self._named)]
        return Report(self.title, blocks, self.language)

    def _named_section(self, cell: Cell) -> Section:
        if self._is_one_number(cell):
            return Section(str(cell), [block for w in self._workings(cell) for block in w.blocks])
        stage = replace(self.stage(cell.name), folded=False)
        if (count := len(stage.value)) <= MOST_ROWS:
            return Section(cell.name, [stage])
        gradient = None if stage.gradient is None else stage.gradient[:MOST_ROWS]
        rows = stage.rows[: MOST_ROWS if stage.value.ndim < 3 else None]
        first = replace(stage, value=stage.value[:MOST_ROWS], gradient=gradient, rows=rows)
        cut = Text(
            f"The first {MOST_ROWS} of its {count:,} rows.", f"共 {count:,} 行，只画前 {MOST_ROWS} 行。"
        )
        return Section(cell.name, [Paragraph(cut, "aside"), first])

    def _workings(self, cell: Cell) -> list[Working]:
        return [self.work(str(cell), backward) for backward in (False, True)[: 1 + self.has_gradients]]

    def _shape(self, name: str) -> tuple[int, ...]:
        return self.stages[name].value.shape if name in self.stages else np.shape(self.trace[name].value)

    def _read(self, text: str) -> Cell:
        return read_cell(text, self.trace, self._shape)

    def _is_one_number(self, cell: Cell) -> bool:
        return len(cell.at) == np.ndim(self.trace[cell.name].value)


ANY_CELL = Paragraph(
    Text(
        "To work out any other cell, name it with `--cell`, or click it in `whygrad serve`.",
        "想看别的格子怎么算，用 `--cell` 指定它，或在 `whygrad serve` 里点击它。",
    ),
    "aside",
)
