"""One row through a model of a table, with a nudge as a check."""

import copy
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from whygrad.core.language import Language, Text
from whygrad.core.run import Run
from whygrad.core.trace import Cell
from whygrad.core.tracer import Tracer
from whygrad.data.tables.built_in import GATES, gate
from whygrad.errors import InputError
from whygrad.insight.cells import Working
from whygrad.insight.explanation import Explanation
from whygrad.insight.render.blocks import Block, Equations, Paragraph, Section, Table, Values
from whygrad.insight.render.equations import quotient
from whygrad.insight.render.formulas import Plain, number
from whygrad.ops.terms import letter_of
from whygrad.ops.terms.formula import ONE, TWO, Formula, constant, total
from whygrad.tasks.tables.columns import image_side, unscaled
from whygrad.tasks.tables.predictor import Predictor

DIGITS, RATE, NUDGE = 6, 0.1, 1e-6
MOST_INPUTS = 12  # that are listed, of many
NUDGING = Text("Check: nudge a weight", "验证：扰动一个权重")


class RowExplanation(Explanation):
    """One row through any model of a table."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        predictor: Predictor,
        row: Any,
        target: Any,
        lr: float | None,
        named: Sequence[str],
        language: Language,
    ) -> None:
        if lr is not None and not 0 <= lr < math.inf:
            raise InputError(f"--lr must be 0 or more, not {lr}.", f"--lr 不能小于 0，而这里是 {lr}。")
        self.predictor, self.mlp = predictor, predictor.mlp
        self.rate = next(rate for rate in (lr, predictor.recipe.lr, RATE) if rate is not None)
        self.typed = cells_of(row, len(predictor.inputs))
        wanted = self._from_truth_table() if target is None else cells_of(target, len(predictor.targets))
        self.batch = batch = predictor.typed(self.typed, wanted)
        tracer = Tracer(self.mlp.parameters, predictor.ops)
        tracer.given("inputs", batch.inputs, Text("the row, as the network sees it", "网络看到的这一行"))
        tracer.given("targets", batch.targets, Text("the outputs that are wanted", "期望的输出"))
        trace, backward = tracer.trace, tracer.forward(self.mlp, batch)
        self.output = trace[trace["losses"].operands[0]]
        self.is_fused = self.mlp.loss_name != "squared"
        if self.is_fused:  # Cross-entropy starts from z, so nothing has made the outputs.
            self.mlp.activate(self.output.value, Run(tracer.ops()))
            self.output = next(reversed(trace.values()))
        losses = {name: trace.pop(name) for name in ("targets", "losses", "loss")}
        if wanted:
            trace |= losses
            backward()
        if wanted and self.is_fused:
            slopes = [self._output_slope(n).value for n in range(self.mlp.widths[-1])]
            self.output.gradient = np.array([slopes])
        super().__init__(self._title(), trace, named, language)

    def _title(self) -> Text:
        name = self.predictor.recipe.model_class
        return Text(f"One row through {name}", f"一行数据经过 {name}")

    def _from_truth_table(self) -> list[str] | None:
        """A gate's right answer goes without saying."""
        if (name := self.predictor.data.get("source")) not in GATES:
            return None
        table = {tuple(map(str, inputs)): [str(answer)] for inputs, answer in zip(*gate(name), strict=True)}
        return table.get(tuple(self.typed))

    def _output_slope(self, n: int) -> Formula:
        """∂L/∂ŷ under cross-entropy."""
        y, cell = self.batch.targets.item(n), self.output.cell((0, n))
        wanted, output = Formula(y, symbol="y", cell=Cell("targets", cell.at)), self.output.value[cell.at]
        given = Formula(output, symbol="ŷ", cell=cell)  # As a NumPy number, it can be divided by at 0.
        right = [-(wanted / given)] if y else []
        wrong = [(ONE - wanted) / (ONE - given)] if y != 1 and self.mlp.activations[-1] != "softmax" else []
        return total(right + wrong).named("∂L/∂ŷ", cell)

    def _backward_of(self, cell: Cell) -> Working:
        if not (self.is_fused and cell.name == self.output.name):
            return self._chain_rule(cell)
        activation, z, lines = (
            self.mlp.activations[-1],
            self.output.operands[0],
            [self._output_slope(cell.at[1])],
        )
        said = Text(
            f"Backward: this is the slope of cross-entropy along `{cell}`. Training never works it out, because "
            f"{activation} and cross-entropy are differentiated together: the gradient of `{z}` is simply ŷ − y.",
            f"反向：这是交叉熵对 `{cell}` 的斜率。训练时并不算它，因为 {activation} 和交叉熵是合在一起求导的："
            f"`{z}` 的梯度就是 ŷ − y。",
        )
        return Working(cell, True, lines, [Paragraph(said), Equations(lines)], self.language)

    def _chain_rule(self, cell: Cell) -> Working:
        return super()._backward_of(cell)

    @np.errstate(all="ignore")
    def sections(self) -> dict[str, Section]:
        sections = {"input": Section(Text("The row", "这一行"), [*self._input(), *self._answer()])}
        sections |= super().sections()
        if self.has_gradients:
            sections["nudge"] = Section(NUDGING, self._nudge())
        return sections

    @np.errstate(all="ignore")
    def as_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = {"outputs": self.output.value[0].tolist()}
        if self.has_gradients:
            weight, updated = self._nudged_weight(), self._updated()
            up, down = (self._nudged_loss(weight, step) for step in (NUDGE, -NUDGE))
            result |= {
                "gradients": {name: self.trace[name].gradient.tolist() for name in updated},
                "lr": self.rate,
                "updated": {name: value.tolist() for name, value in updated.items()},
                "loss_after": self._loss_with(updated),
                "nudge": {"cell": str(weight), "slope": (up - down) / (2 * NUDGE)},
            }
        return result | super().as_dict()

    def _input(self) -> list[Block]:
        given = [
            (n, cell) for c, cell in zip(self.predictor.inputs, self.typed, strict=True) for n in c.names
        ]
        inputs, gradient = self.batch.inputs[0], self.trace["inputs"].gradient
        weight = np.abs(inputs if gradient is None or not gradient.any() else inputs * gradient[0])
        chosen = sorted(
            np.argsort(-weight, kind="stable")[
                : MOST_INPUTS if len(given) > 2 * MOST_INPUTS else None
            ].tolist()
        )
        rows: list[list[Any]] = [
            [self._plain(Cell("inputs", (0, n))), *given[n], inputs.item(n)] for n in chosen
        ]
        header: list[Text | str] = [
            "",
            Text("column", "列"),
            Text("as given", "原始值"),
            Text("as the network sees it", "网络看到的值"),
        ]
        blocks: list[Block] = [Table(header, rows)]
        if len(chosen) < len(given):
            some = Text(
                f"Of its {len(given):,} inputs, the {len(chosen)} that matter most here:",
                f"共 {len(given):,} 个输入，只列出这里影响最大的 {len(chosen)} 个：",
            )
            blocks.insert(0, Paragraph(some))
        if side := image_side(self.predictor.inputs):
            image, labels = (
                unscaled(self.predictor.inputs, inputs).round(9).reshape(side, side),
                list(map(str, range(side))),
            )
            said = Text("the row, as an image", "把这一行看作图像")
            blocks.insert(0, Values("image", said, image, None, labels, labels, folded=False))
        if any(c.mean or c.scale != 1 for c in (*self.predictor.inputs, *self.predictor.targets)):
            scaled = Text(
                "As in training, a number has its column's mean taken off, and is divided by its spread.",
                "与训练时一样，每个数先减去所在列的均值，再除以标准差。",
            )
            blocks.append(Paragraph(scaled, "aside"))
        return blocks

    def _answer(self) -> list[Block]:
        blocks: list[Block] = []
        if (target := self.predictor.targets[0]).categories or target.mean or target.scale != 1:
            answer = self.predictor.predict([self.typed])[0]
            said = number(answer, DIGITS) if isinstance(answer, float) else answer
            blocks.append(
                Paragraph(
                    Text(f"So it answers {target.name} = {said}.", f"所以它的回答是 {target.name} = {said}。")
                )
            )
        return blocks

    def _nudge(self) -> list[Block]:
        weight = self._nudged_weight()
        losses = {"L₊": self._nudged_loss(weight, NUDGE), "L₋": self._nudged_loss(weight, -NUDGE)}
        symbol = f"ΔL/Δ{self._symbol(letter_of(self.trace[weight.name]), weight)}"
        (slope,) = (equation := quotient(symbol, losses, TWO * constant("h", NUDGE))).lines
        w, gradient = self._plain(weight), self.trace[weight.name].gradient.item(weight.at)
        how = Text(
            f"Move {w} up and down by h = {number(NUDGE)}, and run forward again for the losses L₊ and L₋.",
            f"把 {w} 分别加上、减去 h = {number(NUDGE)}，重新前向计算，得到损失 L₊ 和 L₋。",
        )
        ours = f"∂L/∂{w} = {number(gradient, DIGITS)}"
        agrees = math.isclose(slope.value, gradient, rel_tol=1e-4, abs_tol=1e-8 * max(1, abs(losses["L₊"])))
        if agrees:
            verdict = Text(f"The chain rule gave {ours}: they agree.", f"链式法则算出 {ours}，两者一致。")
        elif self.predictor.needs and math.isfinite(slope.value + gradient):
            verdict = Text(
                f"The chain rule gave {ours}. Unless this is a corner, a `backward` is wrong. "
                "`whygrad doctor` says which.",
                f"链式法则算出 {ours}。如果这里不是折点，就是某个 `backward` 写错了。`whygrad doctor` 能指出是哪一个。",
            )
        elif math.isfinite(slope.value + gradient):
            verdict = Text(
                f"The chain rule gave {ours}. They differ because the loss bends within the nudge, as at a ReLU's "
                "corner, where z = 0 and the two sides have different slopes.",
                f"链式法则算出 {ours}。两者不同，是因为损失在这一小段里拐了弯，"
                "比如 z = 0 时正好落在 ReLU 的折点上，左右斜率不同。",
            )
        else:
            verdict = Text(
                "These numbers have overflowed, so there is no slope to check. `whygrad doctor` says why.",
                "数值已经溢出，没有斜率可以验证。`whygrad doctor` 能说明原因。",
            )
        return [Paragraph(how), equation, Paragraph(verdict, "good" if agrees else "bad")]

    def _plain(self, cell: Cell) -> str:
        return Plain().symbol(self._symbol(letter_of(self.trace[cell.name]), cell))

    def _nudged_weight(self) -> Cell:
        """One that is far from the loss, so that the whole chain is checked; and not a dead one."""
        weights = [self.trace[p.name] for p in sorted(self.mlp.parameters, key=lambda p: len(p.shape) < 2)]
        chosen = next((w for w in weights if w.gradient.any()), weights[0])
        return chosen.cell(np.unravel_index(np.abs(chosen.gradient).argmax(), chosen.value.shape))

    def _nudged_loss(self, weight: Cell, step: float) -> float:
        moved = self.trace[weight.name].value.copy()
        moved[weight.at] += step
        return self._loss_with({weight.name: moved})

    def _updated(self) -> dict[str, np.ndarray]:
        return {p.name: p.value - self.rate * self.trace[p.name].gradient for p in self.mlp.parameters}

    def _loss_with(self, changed: Mapping[str, np.ndarray]) -> float:
        model = copy.deepcopy(self.mlp)
        model.parameters.load({**self.mlp.parameters.arrays(), **changed}, np.float64)
        return float(model.loss(self.batch, Run(self.predictor.ops))[0])


def cells_of(row: Any, count: int) -> list[str]:
    """From a list, a number, or text such as "1,0", "1 0" or "[1; 0]"."""
    if not isinstance(row, str):
        return ["" if cell is None else str(cell) for cell in np.array(row, object).ravel()]
    bare = re.sub(r"^[\[(（](.*)[\])）]$", r"\1", row.strip())
    ways = [[bare], *(re.split(mark, bare) for mark in ("[\t;；]", "[,，、]")), bare.split()]
    return [cell.strip() for cell in next((way for way in ways if len(way) == count), max(ways, key=len))]
