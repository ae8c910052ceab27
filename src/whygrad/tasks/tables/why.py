"""One row as a case for `why`, and the table as its examples."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.language import Language, Text
from whygrad.core.operation import Operation
from whygrad.core.run import Model, Run
from whygrad.errors import InputError
from whygrad.insight.render.formulas import number
from whygrad.insight.why.case import Case, Choice, Examples, Option, Outcome, Push, Tapped
from whygrad.models.mlp import MLP, RowBatch
from whygrad.tasks.tables.blackboard import Blackboard
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.doctor.patient import TablePatient, admit
from whygrad.tasks.tables.explanation import RowExplanation, cells_of
from whygrad.tasks.tables.fitting import scores_of
from whygrad.tasks.tables.predictor import Predictor

NEIGHBOURS, MOST_DROPPED = 20, 20


class RowCase(Case):
    """A column is taken away by giving it its usual value."""

    def __init__(self, predictor: Predictor, row: Any, target: Any) -> None:
        self.predictor, self.model, self.ops = predictor, predictor.mlp, predictor.ops
        self.cells, self.column = cells_of(row, len(predictor.inputs)), predictor.targets[0]
        self.rights = None if target is None else cells_of(target, len(predictor.targets))
        self.row = predictor.typed(self.cells, self.rights)
        self.question, self.target = ",".join(self.cells), ",".join(self.rights) if self.rights else None
        y, categories = predictor.forward(self.row.inputs), self.column.categories
        if not np.isfinite(y).all():
            raise InputError("This model's numbers are not finite. `whygrad doctor` says why.")
        self.is_amount = not (categories and predictor.mlp.activations[-1] in ("sigmoid", "softmax"))
        self.place = int(self.column.nearest(y)[0]) if categories else 0
        self.output = self.place if y.shape[1] == len(categories) else 0
        self.answer = self.answer_of(y)[0]
        is_wrong = bool(self.rights) and self.answer_of(self.row.targets)[0] != self.answer
        if self.is_amount:
            options = [Option(self.answer, self._level(y))]
            wanted = (
                Option(self.answer_of(self.row.targets)[0], self._level(self.row.targets))
                if is_wrong
                else None
            )
        else:
            options = [Option(name, self._level(y, n)) for n, name in enumerate(categories)]
            wanted = options[self.column.nearest(self.row.targets)[0]] if is_wrong else None
        made = options[0 if self.is_amount else self.place]
        rivals = sorted((one for one in options if one not in (made, wanted)), key=lambda one: -one.level)[:3]
        self.asked_row = RowBatch(self.row.inputs, self.column.codes[[self.place]] if categories else y)
        self._explained = self.explanation("en")
        self.choice = Choice(made, rivals, wanted, f"{self._explained.output.name}[0,{self.output}]")

    def answer_of(self, y: np.ndarray) -> list[str]:
        column = self.column
        if column.categories:
            return [column.categories[n] for n in column.nearest(y)]
        return [number(value * column.scale + column.mean, 4) for value in y[:, 0]]

    def level(self, without: slice | None = None, off: Sequence[tuple[str, int]] = ()) -> float:
        def dense(site: str, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
            y, backward = operation(*arguments)
            return y * [(site, n) not in off for n in range(y.shape[1])], backward

        x = self.row.inputs.copy()
        if without:
            x[0, without] = self._usual[without]
        ops: Any = Tapped(self.ops, {"dense": dense})
        return self._level(self.predictor.mlp(x, Run(ops))[0], self.place)

    def gradients(self) -> tuple[list[Push], list[Push]]:
        """Each is rated by its gradient, times the distance that taking it away moves it."""
        mlp, neurons = self.predictor.mlp, []

        def dense(site: str, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
            y, backward = operation(*arguments)

            def seen(dy: Array, *dparameters: Array) -> Any:
                is_hidden = not site.startswith(mlp.last) and len(y) == 1 and site in self._explained.trace
                for n, share in enumerate((y * dy)[0].tolist() if is_hidden else ()):
                    name = Text(f"neuron {n + 1} of {site}", f"{site} 的第 {n + 1} 个神经元")
                    neurons.append(Push(name, share, f"{site}[0,{n}]", (site, n)))
                return backward(dy, *dparameters)

            return y, seen

        ops: Any = Tapped(self.ops, {"dense": dense})
        y, backward = mlp(self.row.inputs, Run(ops, np.zeros_like(mlp.parameters.flat)))
        dy = np.zeros_like(y)
        dy[0, self.output] = (
            self.column.scale if self.is_amount else -1 if y.shape[1] == 1 and not self.place else 1
        )
        shares = (backward(dy) * (self.row.inputs - self._usual))[0]
        spans = pairwise(accumulate((len(column.names) for column in self.predictor.inputs), initial=0))
        inputs = [
            Push(
                Text(*[f"{column.name} = {cell}"] * 2),
                float(shares[a:b].sum()),
                f"inputs[0,{a + np.abs(shares[a:b]).argmax()}]",
                slice(a, b),
            )
            for column, cell, (a, b) in zip(self.predictor.inputs, self.cells, spans, strict=True)
        ]
        return inputs, neurons

    def contrast(self) -> tuple[RowBatch, RowBatch | None]:
        """An amount's loss is flat at its own answer. With no target, the question is what took it from the mean."""
        if self.choice.wanted:
            return self.asked_row, self.row
        return self.asked_row, None if self.column.categories else replace(
            self.asked_row, targets=0 * self.asked_row.targets
        )

    def examples(self, data: Any) -> "RowExamples":
        return RowExamples(self, admit(self.predictor, data))

    def explanation(self, language: Language) -> RowExplanation:
        kind = Blackboard if isinstance(self.predictor.mlp, MLP) else RowExplanation
        target = self.rights or [self.answer] * len(self.predictor.targets)
        return kind(self.predictor, self.cells, target, None, (), language)

    def words(self) -> list[str]:
        return [
            self.question,
            "--target",
            self.target or ",".join([self.answer] * len(self.predictor.targets)),
        ]

    @property
    def _usual(self) -> np.ndarray:
        def usual(column: Column) -> list[float]:
            if column.form == "number":
                return [(column.fill - column.mean) / column.scale]
            return [1 / len(column.categories)] * len(column.names)

        return np.concatenate(list(map(usual, self.predictor.inputs)))

    def _level(self, y: np.ndarray, place: int = 0) -> float:
        if self.is_amount:
            return float(y[0, self.output] * self.column.scale + self.column.mean)
        return float(y[0, place] if y.shape[1] > 1 else y[0, 0] if place else 1 - y[0, 0])


class RowExamples(Examples):
    unit, rate, replayed = Text("training rows", "训练行"), 0.005, 128

    def __init__(self, case: RowCase, patient: TablePatient) -> None:
        self.case, self.patient, self.dataset, self.rows = (
            case,
            patient,
            patient.dataset,
            patient.dataset.training,
        )
        self.count, self.judged = (
            self.rows.size,
            self.dataset.holdout if self.dataset.holdout.size else self.rows,
        )
        self.files = [Path(source)] if (source := self.dataset.table.source) else []
        en, zh = ("accuracy", "准确率") if case.column.categories else ("R²", "R²")
        on = Text("holdout", "留出行") if self.dataset.holdout.size else Text("training rows", "训练行")
        self.metric = Text(f"{en} on the {on.en}", f"{on.zh}上的{zh}")

    def shortlist(self, inputs: Sequence[Push]) -> np.ndarray:
        return np.arange(self.count)

    def losses(self, model: Model, places: np.ndarray) -> np.ndarray:
        found: list[Array] = []

        def mean(site: str, operation: Operation, losses: Array, total: int) -> tuple[Array, Backward]:
            found.append(losses)
            return operation(losses, total)

        ops: Any = Tapped(self.case.ops, {"mean": mean})
        model.loss(self.rows.take(places), Run(ops))
        return found[-1]

    def described(self, place: int) -> dict[str, Any]:
        return self.dataset.described(self.dataset.lines[place])

    def sides(self, ranked: np.ndarray, blame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row that is much to blame is dropped if the rest of the table disagrees with it, or the right answer does:
        it is far nearer to the case than any row with that answer."""
        case, doubted = (
            self.case,
            np.isin(self.dataset.lines, [row["line"] for row in self.patient.examples()]),
        )
        if case.choice.wanted and case.column.categories:
            distances = np.linalg.norm(self.rows.inputs - case.row.inputs, axis=1)
            agrees = np.array(case.answer_of(self.rows.targets)) == case.choice.wanted.name
            doubted |= distances < distances[agrees].min(initial=np.inf) / 2
        leading, opposed = (
            ranked[blame > max(0, blame[0]) / 10][:MOST_DROPPED],
            ranked[blame < 0][-NEIGHBOURS:],
        )
        return leading[doubted[leading]], opposed[~doubted[opposed]]

    def lesson(self, dropped: np.ndarray) -> list[Text]:
        said = Text(
            f"{len(dropped)} of the rows to blame are at odds with the rest of the table, or with the right answer.",
            f"被归责的行里有 {len(dropped)} 行与表中其余的行或正确答案不一致。",
        )
        return [said] * bool(len(dropped))

    def batch(self, places: np.ndarray, corrections: int) -> RowBatch:
        rows, row = self.rows.take(places), self.case.row
        return RowBatch(
            np.vstack([rows.inputs, *[row.inputs] * corrections]),
            np.vstack([rows.targets, *[row.targets] * corrections]),
        )

    def outcome(self, model: Any, dropped: np.ndarray) -> Outcome:
        """The rows like it are the nearest whose own label is the right answer."""
        case, predictor = self.case, replace(self.case.predictor, mlp=model)
        y, others = predictor.forward(case.row.inputs), []
        (answer,) = case.answer_of(y)
        if not case.column.categories:
            was, now = (np.abs(made - case.row.targets).max() for made in (case.asked_row.targets, y))
            is_mended = bool(now < was / 2) if case.choice.wanted else answer != case.answer
        else:
            is_mended = answer == case.choice.wanted.name if case.choice.wanted else answer != case.answer
            nearest = self.rows.take(
                np.argsort(((self.rows.inputs - case.row.inputs) ** 2).sum(axis=1))[:NEIGHBOURS]
            )
            labels, answers = (
                case.answer_of(nearest.targets),
                case.answer_of(predictor.forward(nearest.inputs)),
            )
            others = [
                one == case.answer for label, one in zip(labels, answers, strict=True) if label != case.answer
            ]
        return Outcome(
            answer, is_mended, others, self.dataset.score(predictor.forward(self.judged.inputs), self.judged)
        )

    def save(self, model: Any, folder: Path) -> None:
        predictor = replace(self.case.predictor, mlp=model)
        replace(predictor, result=predictor.result | scores_of(predictor, self.dataset)).save(folder)
