"""This module lays out the report of `whygrad explain`, as far as it is alike for translators and language models.

A *trace* holds every value and gradient of one forward and backward pass. A *stage* (a `Record`) is one named array in
it, such as "logits". A *cell* is one number of a stage: "logits[0,5]" is the score of token 5 in row 0. To *work out* a
cell is to show its formula with the numbers filled in, and the base class's method `work` does that.

The report lists the tokens, then the stages, and then how each next token was chosen. Its last part is arithmetic. If
the model ran whygrad's own attention, that part follows one attention head forward, and one token's gradient backward.
A user may write a model or operations of their own, though. If so, and the trace lacks the stages of whygrad's
attention, the last part works out one cell for each kind of operation.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.trace import Call, Record
from whygrad.insight.explain.explanation import BACKWARD_TITLE, OTHER_CELLS_HINT, Explanation
from whygrad.insight.render.blocks import Block, Paragraph, Section, Table, Tokens
from whygrad.insight.render.formulas import format_number
from whygrad.messages import Message, in_context
from whygrad.ops.activations import softmax
from whygrad.ops.terms import has_written_formulas

GUESSES_PER_ROW = 5
GUESSES_IN_TABLE = 3
ATTENTION_STAGES = ("scores", "masked", "weights", "heads")  # what whygrad's own attention records
NEXT_TOKEN_LABEL = in_context("row of tokens", "next token")


class Guess(NamedTuple):
    """A token that could come next."""

    id: int
    piece: str  # its text
    probability: float


class HeadExample(NamedTuple):
    """The cells that show, in the first head of the first layer, how much one token attends to another."""

    query: int  # the position of the token that attends
    key: int  # the position of the token that it attends to
    pieces: Sequence[str]  # the text of the token at each position
    cells: Sequence[str]


class TokenExplanation(Explanation, ABC):
    """The explanation of a model that chooses a token at a time. Each row of its logits predicts one token.

    A subclass traces the model, sets the attributes below, and then calls `Explanation.__init__`. For the text "a cat
    sat", the input tokens might be ["a", "cat"] and the target tokens ["cat", "sat"].
    """

    shown: Tokens  # the input token of each row; the name is part of the public interface
    target: Tokens  # the next token, which each row is to predict
    _target_ids: list[int]  # the ids of `target`, without any padding
    _logits: np.ndarray  # [rows, vocabulary]
    _vocabulary_pieces: Sequence[str]

    @abstractmethod
    def tokens(self) -> list[Block]:
        """Show how the text is cut into tokens, and which token each row predicts."""

    @abstractmethod
    def _stage_sections(self) -> dict[str, Section]:
        """List the stages of each part of the model, with the most telling ones unfolded."""

    @abstractmethod
    def _has_built_in_attention(self) -> bool:
        """Return whether the model ran whygrad's own attention, whose stages the two examples below refer to."""

    @abstractmethod
    def _choose_head_example(self) -> HeadExample:
        """Choose the cells with which attention's forward pass is worked out."""

    @abstractmethod
    def _choose_backward_example(self) -> tuple[Message, list[str]]:
        """Choose the cells with which the backward pass is worked out, and return them after an introductory text.

        They lie along one path that the gradient takes, starting from the token with the highest loss.
        """

    @cached_property
    def guesses(self) -> list[list[Guess]]:
        """For each row, the likeliest next tokens."""
        best_ids = np.argsort(-self._probabilities, axis=1)[:, :GUESSES_PER_ROW].tolist()
        return [
            [
                Guess(token, self._vocabulary_pieces[token], self._probabilities.item(row, token))
                for token in ids
            ]
            for row, ids in enumerate(best_ids)
        ]

    @cached_property
    @np.errstate(all="ignore")
    def _probabilities(self) -> np.ndarray:
        probabilities, _ = softmax(self._logits)
        return probabilities

    def add_probabilities(self) -> None:
        """Add a stage "probabilities", the softmax of the logits, which a forward pass does not record.

        The pages of `whygrad serve` call this, so that a user can click a probability and see it worked out.
        """
        logits = self.trace.get("logits")
        if not logits:  # A loss that the user wrote may record no logits.
            return
        name = "probabilities"
        # This says how the stage was computed, so that a cell of it can be worked out.
        softmax_call = Call(
            site=name, name="softmax", definition=softmax, recompute=softmax, arguments=(logits.value,)
        )
        record = Record(
            name=name,
            operation="softmax",
            value=self._probabilities,
            note=Message("softmax: the chance of each next token"),
            part=logits.part,  # It is listed in the same section as the logits.
            stem=name,  # Stages are grouped by this prefix of their names, so it is a group of its own.
            axes=logits.axes,
            call=softmax_call,
            operands=("logits",),
        )
        self.trace[name] = record
        arranged_for_display = self._to_values(record)
        self.stages[name] = arranged_for_display

    def sections(self) -> dict[str, Section]:
        """Return the sections for the tokens, each part of the model, the choices, and the worked arithmetic."""
        sections = {"tokens": Section(in_context("section title", "Tokens"), self.tokens())}
        sections |= self._stage_sections()
        choices_title = Message("Choosing the next token")
        sections["choices"] = Section(choices_title, self._describe_choices())

        if not self._has_built_in_attention():
            # The base class works out a cell of each kind of operation.
            for key, section in super().sections().items():
                sections.setdefault(key, section)
            return sections
        attention_title = Message("Attention, worked out")
        sections["attention"] = Section(attention_title, self._work_attention())
        if self.has_gradients:
            sections["backward"] = Section(BACKWARD_TITLE, self._work_backward_pass())
        return sections

    def _row_labels(self, record: Record, axis: str) -> Sequence[str] | None:
        """Label each loss with the token that should come next, and not with the one that its row reads."""
        if record.name.startswith("losses"):
            return self.target.pieces
        return super()._row_labels(record, axis)

    def _has_attention_stages(self, attention: str) -> bool:
        """Return whether the attention of this name ran whygrad's own operation, and not a user's."""
        return all(f"{attention}.{stage}" in self.trace for stage in ATTENTION_STAGES)

    def _most_attended(self, attention: str, row: int) -> int:
        """Return the position of the token that a row attends to most, in the first head of this attention."""
        weights = self.trace[f"{attention}.weights"].value  # [sentences, heads, queries, keys]
        return int(weights[0, 0, row].argmax())

    def _describe_choices(self) -> list[Block]:
        """Tabulate each row's next token with its probability and its rivals, and give the loss."""
        header = [
            "",
            in_context("table of next tokens", "after"),
            in_context("table of next tokens", "comes"),
            "id",
            in_context("table of next tokens", "probability"),
            in_context("table of next tokens", "likeliest"),
        ]
        rows: list[list[str | float]] = []
        for row, token in enumerate(self._target_ids):
            guesses = self.guesses[row][:GUESSES_IN_TABLE]
            likeliest = "  ".join(f"{guess.piece} {guess.probability:.2f}" for guess in guesses)
            probability = self._probabilities.item(row, token)
            input_piece = self.shown.pieces[row]
            target_piece = self.target.pieces[row]
            rows.append([row, input_piece, target_piece, str(token), probability, likeliest])
        introduction = Message("Softmax turns each row of `logits` into probabilities.")
        blocks: list[Block] = [Paragraph(introduction), Table(header, rows)]
        if self.has_gradients:
            loss = Message(
                "The loss L is the mean of −ln(probability): {loss}.",
                loss=format_number(float(self.trace["loss"].value)),
            )
            blocks.append(Paragraph(loss))
        return blocks

    def _work_attention(self) -> list[Block]:
        """Work out those cells of the head example that this model has, and one of each of the user's operations."""
        example = self._choose_head_example()
        introduction = Message(
            "In the first head of the first layer, how much token {query} ({query_piece}) takes from "
            "token {key} ({key_piece}).",
            query=example.query,
            query_piece=example.pieces[example.query],
            key=example.key,
            key_piece=example.pieces[example.key],
        )
        blocks: list[Block] = [Paragraph(introduction)]
        for cell in dict.fromkeys([*example.cells, *self._cells_of_user_operations()]):
            stage, _, _ = cell.partition("[")
            if stage in self.trace:  # Some stages are optional, such as the query after RoPE.
                blocks += self.work(cell).blocks
        return [*blocks, OTHER_CELLS_HINT]

    def _cells_of_user_operations(self) -> list[str]:
        """Name one cell for each of the user's operations, in the first stage that the operation made."""
        first_stages: dict[str, str] = {}
        last_uses: dict[str, int] = {}
        for position, name in enumerate(self.stages):
            record = self.trace[name]
            # An input has no `call`, and only whygrad's own operations come with written formulas.
            is_from_user_operation = record.call and not has_written_formulas(record)
            if is_from_user_operation:
                first_stages.setdefault(record.operation, name)
                last_uses[record.operation] = position
        operations = sorted(last_uses, key=lambda operation: last_uses[operation])
        return [self.representative_cell(first_stages[operation]) for operation in operations]

    def _work_backward_pass(self) -> list[Block]:
        """Work out the backward pass, from the token of highest loss."""
        introduction, cells = self._choose_backward_example()
        blocks = [*self._explain_zero_gradients(), Paragraph(introduction)]
        for cell in cells:
            blocks += self.work(cell, backward=True).blocks
        return blocks


def tokens_as_dict(tokens: Tokens) -> dict[str, Any]:
    return {"pieces": tokens.pieces, "ids": tokens.ids}
