"""What the explanations of all models that choose a token at a time have in common."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from whygrad.core.language import Text
from whygrad.core.trace import Call, Record
from whygrad.insight.explain.explanation import OTHER_CELLS_HINT, Explanation
from whygrad.insight.render.blocks import Block, Paragraph, Table, Tokens
from whygrad.insight.render.formulas import number
from whygrad.ops.activations import softmax
from whygrad.ops.terms import is_worded

GUESSES = 5


class TokenExplanation(Explanation):
    shown: Tokens  # what each row reads
    target: Tokens  # and what comes after that
    _target_ids: list[int]  # the same, without any padding
    _logits: np.ndarray
    _pieces: Sequence[str]  # of the whole vocabulary

    @cached_property
    def guesses(self) -> list[list[tuple[int, str, float]]]:
        """For each row, the likeliest next tokens: id, piece and probability."""
        best = np.argsort(-self._probabilities, axis=1)[:, :GUESSES].tolist()
        return [
            [(n, self._pieces[n], self._probabilities.item(t, n)) for n in row] for t, row in enumerate(best)
        ]

    @cached_property
    @np.errstate(all="ignore")
    def _probabilities(self) -> np.ndarray:
        return softmax(self._logits)[0]

    def add_probabilities(self) -> None:
        """As a stage, so that each can be worked out. The loss starts from the logits, and never makes them."""
        if logits := self.trace.get("logits"):
            note = Text("softmax: the chance of each next token", "softmax：每个候选词元的概率")
            call = Call("probabilities", "softmax", softmax, softmax, (logits.value,))
            self.trace[call.site] = record = Record(
                call.site,
                "softmax",
                self._probabilities,
                note,
                logits.part,
                call.site,
                logits.axes,
                call,
                ("logits",),
            )
            self.stages[record.name] = self._to_values(record)

    def _row_labels(self, record: Record, axis: str) -> Sequence[str] | None:
        """A loss is that of the token that comes next."""
        return self.target.pieces if record.name.startswith("losses") else super()._row_labels(record, axis)

    def _choices(self) -> list[Block]:
        header: list[Text | str] = ["", Text("after", "读到"), Text("comes", "接下来"), "id"]
        header += [Text("probability", "概率"), Text("likeliest", "最可能的词元")]
        rows: list[list[Any]] = []
        for t, token in enumerate(self._target_ids):
            likeliest = "  ".join(f"{piece} {p:.2f}" for _, piece, p in self.guesses[t][:3])
            chance = self._probabilities.item(t, token)
            rows.append([t, self.shown.pieces[t], self.target.pieces[t], str(token), chance, likeliest])
        how = Text(
            "Softmax turns each row of `logits` into probabilities.", "softmax 把 `logits` 的每一行变成概率。"
        )
        blocks: list[Block] = [Paragraph(how), Table(header, rows)]
        if self.has_gradients:
            loss = number(float(self.trace["loss"].value))
            mean = Text(
                f"The loss L is the mean of −ln(probability): {loss}.",
                f"损失 L 是 −ln(概率) 的平均值：{loss}。",
            )
            blocks.append(Paragraph(mean))
        return blocks

    def _first_head(self, i: int, j: int, pieces: Sequence[str], cells: Sequence[str]) -> list[Block]:
        """Those of the cells that this model has, and one of each of the user's own operations."""
        query, key = pieces[i], pieces[j]
        which = Text(
            f"In the first head of the first layer, how much token {i} ({query}) takes from token {j} ({key}).",
            f"在第一层的第一个头里，第 {i} 个词元（{query}）从第 {j} 个词元（{key}）那里取多少。",
        )
        own = (name for name in self.stages if self.trace[name].call and not is_worded(self.trace[name]))
        firsts = {self.trace[name].operation: self.telling_cell(name) for name in reversed(list(own))}
        named = dict.fromkeys([*cells, *reversed(firsts.values())])
        worked = [
            block
            for cell in named
            if cell.partition("[")[0] in self.trace
            for block in self.work(cell).blocks
        ]
        return [Paragraph(which), *worked, OTHER_CELLS_HINT]
