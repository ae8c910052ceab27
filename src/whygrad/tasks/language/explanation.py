"""This module builds the report of `whygrad explain` for one text's pass through a language model.

The report presents a *trace*: every value and gradient of one forward and backward pass. A *stage* (a record) is one
named array of the trace, a *row* of it is one token's position, and a *cell*, such as "logits[3,17]", is one number.
The base class, `TokenExplanation`, lays the report out, and calls the methods here for what is particular to text.

The trace comes from the model's own `loss`, so any model will do. For a GPT, attention is worked out too, and the
middle layers are left out in a terminal.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.run import Model, Run
from whygrad.core.trace import Trace
from whygrad.core.tracer import Tracer
from whygrad.errors import InputError
from whygrad.insight.render.blocks import Block, Paragraph, Section, Tokens
from whygrad.messages import Language, Message, bilingual, in_context
from whygrad.models.gpt import TEXT_AXIS, VOCABULARY_AXIS
from whygrad.models.windows import WindowBatch
from whygrad.ops import Ops
from whygrad.tasks.language.model import MAX_CHARACTERS_PER_TOKEN, LanguageModel
from whygrad.tasks.sequence.explanation import (
    NEXT_TOKEN_LABEL,
    HeadExample,
    TokenExplanation,
    tokens_as_dict,
)
from whygrad.tasks.sequence.logits import replace_loss

MAX_EXPLAINED_TOKENS = 128
MAX_LAYERS_IN_TERMINAL = 3  # A model with more layers has only its first and its last listed.
EMPTY_TARGET = Message("The target is empty. Give the text that should come next, or leave out {--target}.")


class _ScoredText:
    """A model together with one text, of which only some rows count towards the loss.

    The tracer takes it as both the model and the batch.
    """

    def __init__(self, model: Model, ids: list[int], next_ids: list[int], counted_rows: range) -> None:
        """`next_ids` holds each row's target. If the last is missing, the forward pass adds the model's own choice."""
        self.model = model
        self.parameters = model.parameters
        self.ids = ids
        self.next_ids = next_ids
        self.row_weights = np.isin(np.arange(len(ids)), counted_rows).astype(np.float32)
        self.size = len(counted_rows)  # A batch's size is the number of terms in the mean of its loss.

    def split(self, count: int) -> list["_ScoredText"]:
        """Return the batch in parts for several threads. One text cannot be divided."""
        return [self]

    def loss(self, batch: object, run: Run) -> tuple[Array, Backward]:
        """Run the model's own `loss`, with the mean over the counted rows in the place of the mean over all."""
        ops = run.ops  # `ops.at(name)` gives the next operation's output that name in the trace.
        smoothing = 0.0  # no label smoothing

        def from_logits(logits: Array) -> tuple[Array, Backward]:
            """Take each row's cross-entropy, and the mean of those that count."""
            if len(self.next_ids) < len(self.ids):
                self.next_ids = [*self.next_ids, int(logits[-1].argmax())]
            losses, entropy_backward = ops.at("losses").cross_entropy(
                logits, np.array(self.next_ids), smoothing
            )
            counted, count_backward = ops.at("losses.counted").multiply(self.row_weights, losses)
            loss, mean_backward = ops.at("loss").mean(counted, self.size)

            def backward(dloss: float) -> Array:
                _, dlosses = count_backward(mean_backward(dloss))
                return entropy_backward(dlosses)

            return loss, backward

        def from_hidden(x: Array, weight: Array, bias: Array) -> tuple[Array, Backward]:
            """Do the same for a model that fuses its output layer with its loss, and so hands over no logits."""
            logits, linear_backward = ops.at("logits", (x, weight)).linear(x, weight, bias)
            loss, loss_backward = from_logits(logits)
            return loss, lambda dloss, dweight, dbias: linear_backward(loss_backward(dloss), dweight, dbias)

        window = WindowBatch.of([[*self.ids, 0]])  # A window ends in a target, which goes unused here.
        return self.model.loss(window, replace(run, ops=replace_loss(ops, from_hidden, from_logits)))


class TextExplanation(TokenExplanation):
    """One text through a language model. The loss is that of the target, or with none, of the text's own tokens."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        model: LanguageModel,
        text: str,
        target: str | None,
        cells: Sequence[str],
        language: Language,
        tokens: Sequence[int] = (),
    ) -> None:
        """`target` is what should follow the text. `cells` names any cells that the user wants worked out.

        Give the text's `tokens` if a model wrote them, since encoding the text again may give other ones.
        """
        # `model.model` is the bare network. Its weights are a NumPy array only on the CPU.
        if not isinstance(model.model.parameters.flat, np.ndarray):
            raise InputError(Message('Explanations are made on the CPU. Load the model with device="cpu".'))
        self.model = model
        self.has_target = target is not None
        self._layers = model.network.transformer_layers

        text_ids = list(tokens) or model.prompt_ids(text, what="text")
        target_ids = [] if target is None else _encode_target(model, target)
        ids = text_ids + target_ids[:-1]  # The target's last token is only predicted, and never read.
        _check_length(model, len(ids), self.has_target)
        if target_ids:
            # Row i predicts token i + 1. With the text "a cat" and the target " sat down", the rows read "a", " cat"
            # and " sat", and only the last two count, since they predict the target.
            self._counted_rows = range(len(text_ids) - 1, len(ids))
        else:  # The last row has no known next token, so it counts only if it is the only row.
            self._counted_rows = range(max(1, len(ids) - 1))

        next_ids = (text_ids + target_ids)[1:]
        scored = _ScoredText(model.model, ids, next_ids, self._counted_rows)
        trace = _trace_text(model, scored)
        self._logits = trace["logits"].value
        self._target_ids = scored.next_ids
        self._vocabulary_pieces = model.vocabulary.pieces
        # These two public attributes hold each row's input token, and the token that it should predict.
        self.shown = self._make_tokens(in_context("row of tokens", "text"), ids)
        self.target = self._make_tokens(NEXT_TOKEN_LABEL, scored.next_ids)
        trace.labels = {TEXT_AXIS: self.shown.pieces, VOCABULARY_AXIS: self._vocabulary_pieces}

        # `next` is the text that follows: the user's target, or else the model's own choice of one token.
        self.next = model.vocabulary.decode(scored.next_ids[-1:]) if target is None else target
        title = f"{text} → {self.next}".replace("\n", "↵")
        untranslated_title = bilingual(title, title)
        super().__init__(untranslated_title, trace, cells, language)

    def as_dict(self) -> dict[str, Any]:
        """Return what `whygrad explain --json` prints."""
        return {
            "next": self.next,
            "likeliest": [guess._asdict() for guess in self.guesses[-1]],
            "text": tokens_as_dict(self.shown),
            "target": tokens_as_dict(self.target),
            **super().as_dict(),
        }

    def __repr__(self) -> str:
        """Return the report for a terminal. A terminal cannot fold sections, so the middle layers get one line."""
        report = self._build_report()
        if len(self._layers) > MAX_LAYERS_IN_TERMINAL:
            report.blocks = self._without_middle_layers(report.blocks)
        return repr(report)

    def tokens(self) -> list[Block]:
        """Return the report's section that shows the text's tokens, and the target of each."""
        introduction = Message(
            "Each row reads its own token and those before it, and predicts the next. ▁ is a space, and ↵ a new line."
        )
        return [Paragraph(introduction), self.shown, self.target, Paragraph(self._describe_loss(), "aside")]

    def _make_tokens(self, label: Message, ids: list[int]) -> Tokens:
        return Tokens(label, [self._vocabulary_pieces[token] for token in ids], ids)

    def _describe_loss(self) -> Message:
        """Say which rows count towards the loss."""
        first = self._counted_rows[0]
        last = self._counted_rows[-1]
        if first == last:
            rows = in_context("rows of a text", "row {row}", row=last)
        else:
            rows = Message("rows {first} to {last}", first=first, last=last)
        if self.has_target:
            return Message("The loss counts the target alone: {rows}.", rows=rows)
        return Message(
            "The last of the next tokens is the model's own choice. The loss counts {rows}; to follow the "
            "gradient of one continuation, give it with `--target`.",
            rows=rows,
        )

    def _stage_sections(self) -> dict[str, Section]:
        """Return the sections of stages. Only the embedding and the first and last layer's attention start unfolded."""
        outer_layers = [*self._layers[:1], *self._layers[-1:]]
        weights = [f"{layer.attention.name}.weights" for layer in outer_layers]
        embedding = self._computed_stages()[:1]  # It is the first stage that a model computes.
        return self._part_sections(unfolded=[*embedding, *weights])

    # The rest is only for a GPT.

    def _has_built_in_attention(self) -> bool:
        """Return whether the trace has the stages of our own attention, which a user's replacement would lack."""
        return bool(self._layers) and self._has_attention_stages(self._layers[0].attention.name)

    def _choose_head_example(self) -> HeadExample:
        """Choose the cells that show how the last token attends to the one that it weights most.

        They are in head 0 of the first layer. `query_turned` is the query after RoPE.
        """
        attention = self._layers[0].attention.name
        query = len(self.shown.ids) - 1
        key = self._most_attended(attention, query)
        cells = [
            f"{attention}.norm[{query},0]",
            f"{attention}.query[{query},0]",
            f"{attention}.query_turned[{query},0]",
            f"{attention}.scores[0,{query},{key}]",
            f"{attention}.weights[0,{query},{key}]",
            f"{attention}.heads[0,{query},0]",
        ]
        return HeadExample(query, key, self.shown.pieces, cells)

    def _choose_backward_example(self) -> tuple[Message, list[str]]:
        """Return an introduction, and three cells whose gradients illustrate the backward pass.

        They go from the token with the largest loss, through the last layer's attention, to a first-layer weight.
        """
        row = int(self.trace["losses.counted"].value.argmax())
        if row not in self._counted_rows:  # This happens only if every loss is 0.
            row = self._counted_rows[0]
        introduction = Message(
            "Start from the token that surprised the model most, {piece} in row {row}. Its gradient "
            "goes back through attention to the tokens before it, and on to the first layer's weights.",
            piece=self.target.pieces[row],
            row=row,
        )
        first_attention = self._layers[0].attention.name
        last_attention = self._layers[-1].attention.name
        cells = [
            f"logits[{row},{self._target_ids[row]}]",
            f"{last_attention}.masked[0,{row},{self._most_attended(last_attention, row)}]",
            f"{first_attention}.value.weight[0,0]",
        ]
        return introduction, cells

    def _without_middle_layers(self, blocks: Sequence[Block]) -> list[Block]:
        """Replace the sections of all layers but the first and the last by one paragraph."""
        sublayers = set()
        for layer in self._layers[1:-1]:
            sublayers |= {layer.attention.name, layer.feed_forward.name}
        # A record's `stem` is the sub-layer that it belongs to, and its `part` is the title of its section.
        titles = {record.part for record in self.trace.values() if record.stem in sublayers}
        middle = [
            index
            for index, block in enumerate(blocks)
            if isinstance(block, Section) and block.title in titles
        ]
        note = Message(
            "Layers 2 to {number} (`layer.1` to `layer.{index}`) have the same stages. Name any with `--cell`, or "
            "see them all with `--html`.",
            number=len(self._layers) - 1,
            index=len(self._layers) - 2,
        )
        return [*blocks[: middle[0]], Paragraph(note), *blocks[middle[-1] + 1 :]]


def max_explained_tokens(model: LanguageModel) -> int:
    """Return the length of the longest text that can be explained with this model."""
    return min(MAX_EXPLAINED_TOKENS, model.model.shape.context)


def _encode_target(model: LanguageModel, target: str) -> list[int]:
    # A target of more characters has too many tokens, and `_check_length` will refuse it. So its rest is not encoded.
    longest = MAX_CHARACTERS_PER_TOKEN * max_explained_tokens(model)
    ids = model.vocabulary.encode(target[:longest], begins=False)
    if not ids:
        raise InputError(EMPTY_TARGET)
    return ids


def _check_length(model: LanguageModel, token_count: int, has_target: bool) -> None:
    limit = max_explained_tokens(model)
    if token_count <= limit:
        return
    if has_target:
        raise InputError(
            Message(
                "The text with its target has more than {limit} tokens, the most that can be explained. Shorten it.",
                limit=limit,
            )
        )
    raise InputError(
        Message(
            "The text has more than {limit} tokens, the most that can be explained. Shorten it.", limit=limit
        )
    )


def _trace_text(model: LanguageModel, scored: _ScoredText) -> Trace:
    """Run the text forward and backward with the plain NumPy operations, or the user's replacements for them."""
    # A frugal tracer saves memory: it recomputes a parameter's gradient when that is looked at.
    tracer = Tracer(model.model.parameters, model.device.user_ops.put_over(Ops()), frugal=True)
    weights_note = Message("1 where a row counts towards the loss, and 0 elsewhere")
    tracer.add_input("losses.counts", scored.row_weights, weights_note, (TEXT_AXIS,))
    run_backward = tracer.forward(model=scored, batch=scored)
    run_backward()
    tracer.trace["losses.counted"].note = Message("the losses that count")
    return tracer.trace
