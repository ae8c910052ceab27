"""This module makes the report of `whygrad explain` for one sentence's pass through a translator.

A *trace* holds every value and gradient of that pass. A *stage* is one named array in it, and a *cell* is one number of
a stage, such as "logits[0,5]", whose arithmetic the report can show. `sequence/explanation.py` lays the report out.

The *classic* variant is the Transformer as some tutorials teach it (`--preset classic`). Its sentences are shown padded
to a fixed length, as in those tutorials, and with remarks on where it differs from "Attention Is All You Need".
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from whygrad.core.trace import Trace
from whygrad.core.tracer import Tracer
from whygrad.decoding.beam_search import Hypothesis
from whygrad.errors import InputError
from whygrad.insight.render.blocks import Block, Paragraph, Section, Table, Tokens
from whygrad.messages import Language, Message, bilingual, in_context, plural
from whygrad.models.pairs import PairBatch
from whygrad.models.transformer import SOURCE_VOCABULARY_AXIS, TARGET_VOCABULARY_AXIS
from whygrad.ops import Ops
from whygrad.tasks.sequence.explanation import (
    NEXT_TOKEN_LABEL,
    HeadExample,
    TokenExplanation,
    tokens_as_dict,
)
from whygrad.tasks.translation.translator import BEAM, Candidate, Translator
from whygrad.text.tokenizers import Tokenizer

MAX_EXPLAINED_TOKENS = 64
# A text with more characters than this has too many tokens anyway, so the rest of it is not encoded.
MAX_ENCODED_CHARACTERS = 100 * MAX_EXPLAINED_TOKENS
CLASSIC_PADDED_LENGTH = 10  # in tokens, unless the model was trained with a short --max-length

SENTENCE_NOUN = in_context("text to explain", "sentence")
TARGET_NOUN = in_context("text to explain", "target")
TOKEN_LEGEND = Message(
    "▁ is the space before a word, and ‿ means no space. `<s>` is what the decoder starts from, and `</s>` ends a "
    "sentence. A rare character is spelled in bytes, such as `<0xE7>`."
)
# Each remark on the classic variant is shown at one stage of the first encoder layer. Its key is the end of that name.
CLASSIC_REMARKS = {
    "attention.query": Message(
        "In this variant Q, K and V each pass through a ReLU, and the joined heads get no output projection. "
        "The 2017 paper has no such ReLU, and has the projection."
    ),
    "attention.norm": Message(
        "Add and norm divides by √(variance + ε). Some tutorials drop the root and divide by the variance: "
        "that is their slip, as only the root leaves each row with a spread of 1."
    ),
    "feed_forward.hidden": Message(
        "Tutorials write this as two 1×1 convolutions. A kernel of size 1 sees one token at a time, so they are "
        "two dense layers, with ReLU between them."
    ),
}


class SentenceExplanation(TokenExplanation):
    """One sentence through a translator, with a translation that the decoder is teacher-forced on.

    There are three ways to get that translation:

    - The user gives the right one as `target`.
    - The browser interface (`whygrad serve`) gives `written`: the ids of one that the model has already written.
    - With neither, a beam search finds the model's best. Only then is there no loss, and so no gradient.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        translator: Translator,
        sentence: str,
        target: str | None,
        max_length: int | None,
        cells: Sequence[str],
        language: Language,
        written: Sequence[int] = (),
    ) -> None:
        """`max_length` is the length to pad both sentences to, and `language` is that of the report."""
        _check_request(translator, max_length)
        self.translator = translator
        self.sentence = sentence.strip()
        self.is_classic = translator.model.shape.relu_on_qkv  # No other variant has a ReLU on Q, K and V.
        self._has_target = target is not None
        self._has_written_ids = bool(written)
        source_tokenizer = translator.source_tokenizer
        target_tokenizer = translator.target_tokenizer

        self._source_ids = _encode(source_tokenizer, sentence, SENTENCE_NOUN, max_length)
        if target is None:
            self._target_ids = list(written[:MAX_EXPLAINED_TOKENS]) or self._best_translation_ids()
            self.translation = target_tokenizer.decode(self._target_ids).strip()
        else:
            self._target_ids = _encode(target_tokenizer, target, TARGET_NOUN, max_length)
            self.translation = target.strip()

        length = max_length or self._default_length()
        batch = PairBatch.of([self._source_ids], [self._target_ids], target_tokenizer.start, length)
        source_label = in_context("row of tokens", "source")
        input_label = in_context("row of tokens", "decoder's input")
        # These three public attributes are the encoder's input, the decoder's input, and what the decoder is to
        # predict: for example "猫 </s>", "<s> cat" and "cat </s>".
        self.source = _pad_tokens(source_label, source_tokenizer, self._source_ids, length)
        self.shown = _pad_tokens(input_label, target_tokenizer, batch.input_ids.tolist(), length)
        self.target = _pad_tokens(NEXT_TOKEN_LABEL, target_tokenizer, self._target_ids, length)
        self._vocabulary_pieces = target_tokenizer.pieces

        title = f"{self.sentence} → {self.translation}"
        # The title is the same in an English report and in a Chinese one.
        super().__init__(bilingual(title, title), self._trace_pair(batch), cells, language)

    @property
    def written(self) -> list[int]:
        """The translation's ids, with no padding."""
        return self._target_ids

    @property
    def candidates(self) -> list[Candidate]:
        """The translations that the beam search ended with, best first."""
        decode = self.translator.target_tokenizer.decode
        return [
            Candidate(decode(hypothesis.ids).strip(), hypothesis.log_probability, hypothesis.score)
            for hypothesis in self._hypotheses
        ]

    def as_dict(self) -> dict[str, Any]:
        return {
            "translation": self.translation,
            "source": tokens_as_dict(self.source),
            "target": tokens_as_dict(self.target),
            **super().as_dict(),
        }

    def tokens(self) -> list[Block]:
        """Show the source's tokens, the decoder's, and the ones that it is to predict."""
        blocks: list[Block] = [
            Paragraph(self._describe_source_length()),
            self.source,
            Paragraph(self._describe_teacher_forcing()),
            self.shown,
            self.target,
            Paragraph(TOKEN_LEGEND, "aside"),
        ]
        if self.translator.source_tokenizer.unknown in self._source_ids:
            note = Message("`<unk>` stands for a word that was too rare in training to get a token.")
            blocks.append(Paragraph(note, "aside"))
        if protected := self._find_protected_texts():
            note = Message(
                "Here the model reads the sentence as it was typed. Translating makes sure that {items} "
                "comes through, so its result may differ.",
                items=", ".join(protected),
            )
            blocks.append(Paragraph(note, "aside"))
        return blocks

    def _default_length(self) -> int:
        """Return the length to pad to. Only the classic variant is padded, so the others get 1, which adds nothing."""
        if not self.is_classic:
            return 1
        trained_length = self.translator.description.get("training", {}).get("settings", {}).get("max_length")
        if trained_length and trained_length <= MAX_EXPLAINED_TOKENS:
            return trained_length
        return CLASSIC_PADDED_LENGTH

    @cached_property
    def _hypotheses(self) -> list[Hypothesis]:
        """The results of a beam search, the best first. One token's room is left for an end token."""
        usual_max_tokens = self.translator.config.cap(len(self._source_ids))
        max_tokens = min(usual_max_tokens, MAX_EXPLAINED_TOKENS - 1)
        (hypotheses,) = self.translator.decoder.search_batch([self._source_ids], [max_tokens], BEAM)
        return hypotheses

    def _best_translation_ids(self) -> list[int]:
        """Return the beam's best translation, with an end token even if the search was cut off before one."""
        if not self._hypotheses:
            raise InputError(
                Message("This model's numbers are not finite, so it cannot translate. Give it a {--target}.")
            )
        ids = self._hypotheses[0].ids
        end = self.translator.target_tokenizer.end
        return ids if ids[-1] == end else [*ids, end]

    def _trace_pair(self, batch: PairBatch) -> Trace:
        """Run the pair with the plain NumPy operations and any of the user's, and label the trace's axes."""
        translator = self.translator
        # A frugal trace saves memory by recomputing the parameters' gradients from the operations when they are read.
        # Only the browser interface, which passes `written`, gets one. It would be wrong for a model with a frozen
        # token (one whose embedding is not trained), since that gradient is zeroed outside the operations.
        is_frugal = self._has_written_ids and translator.model.shape.frozen_token is None
        tracer = Tracer(translator.model.parameters, translator.device.user_ops.put_over(Ops()), is_frugal)
        run_backward = tracer.forward(translator.model, batch)
        trace = tracer.trace
        self._logits = _find_logits(trace)
        if self._has_target or self._has_written_ids:
            run_backward()
        else:  # There is no right answer, so the loss means nothing.
            trace.pop("losses", None)
            del trace["loss"]

        trace.labels = {
            "source": self.source.pieces,
            "target": self.shown.pieces,
            SOURCE_VOCABULARY_AXIS: translator.source_tokenizer.pieces,
            TARGET_VOCABULARY_AXIS: self._vocabulary_pieces,
        }
        # This is the number of positions on each axis that are not padding.
        trace.real = {"source": len(self._source_ids), "target": len(self._target_ids)}
        return trace

    def _describe_source_length(self) -> Message:
        id_count = len(self._source_ids) - 1  # without the end token
        pad_count = len(self.source.ids) - len(self._source_ids)
        if not pad_count:
            return Message("The sentence is {ids} ids and the end token.", ids=id_count)
        return plural(
            "At length {length}, the sentence is {ids} ids, the end token and {count} pad. "
            "Pad rows are masked, and drawn empty.",
            "At length {length}, the sentence is {ids} ids, the end token and {count} pads. "
            "Pad rows are masked, and drawn empty.",
            count=pad_count,
            length=len(self.source.ids),
            ids=id_count,
        )

    def _describe_teacher_forcing(self) -> Message:
        if self._has_target:
            return Message(
                "The decoder reads the right translation one place late, so each of its rows predicts the next token."
            )
        return Message(
            "The decoder reads the model's own translation one place late, so each of its rows predicts the next "
            "token."
        )

    def _find_protected_texts(self) -> list[str]:
        """Return the numbers and the like that `translate` would hide from the model behind placeholders.

        With `written` ids there are none, since the sentence is then the one that the model read in translating.
        """
        if self._has_written_ids:
            return []
        return [found.item.text for found in self.translator.pipeline.finder.find(self.sentence)]

    def _stage_sections(self) -> dict[str, Section]:
        """List the stages. Those shown open are the source's input, and the first and last attention weights."""
        model = self.translator.model
        attentions = [
            model.encoder[0].attention,
            model.decoder[0].attention,
            model.decoder[-1].cross_attention,
        ]
        unfolded = ["source.input.sum", *(f"{attention.name}.weights" for attention in attentions)]
        remarks = {}
        if self.is_classic:
            remarks = {f"encoder.0.{ending}": remark for ending, remark in CLASSIC_REMARKS.items()}
        return self._part_sections(unfolded, remarks)

    def _describe_choices(self) -> list[Block]:
        """Add the translations that the beam search ends with."""
        introduction = Message(
            "Left to itself, the model follows its {beam} likeliest beginnings at each step, and ends with these:",
            beam=BEAM,
        )
        header = [
            in_context("table of candidates", "translation"),
            in_context("table of candidates", "ln(probability)"),
            in_context("table of candidates", "score, by length"),
        ]
        return [*super()._describe_choices(), Paragraph(introduction), Table(header, self.candidates)]

    def _has_built_in_attention(self) -> bool:
        """Tell whether the trace has the stages of whygrad's own attention and loss, which a user's would not leave."""
        # whygrad's loss records both "logits" and "losses", but `_trace_pair` removes "losses" if there is no gradient.
        loss_stage = "losses" if self.has_gradients else "logits"
        first_attention = self.translator.model.encoder[0].attention.name
        return loss_stage in self.trace and self._has_attention_stages(first_attention)

    def _choose_head_example(self) -> HeadExample:
        """Choose cells that show the source's first token attending to the other token that has its highest weight."""
        attention = self.translator.model.encoder[0].attention.name
        # The axes are the sentence, the head, the query and the key. A cell's name leaves out the sentence.
        weights = self.trace[f"{attention}.weights"].value[0, 0, 0]
        key = 1 + int(weights[1:].argmax())  # Key 0 is the first token itself.
        cells = [
            f"{attention}.query[0,0]",
            f"{attention}.scores[0,0,{key}]",
            f"{attention}.weights[0,0,{key}]",
            f"{attention}.heads[0,0,0]",
            f"{attention}.norm[0,0]",
        ]
        return HeadExample(query=0, key=key, pieces=self.source.pieces, cells=cells)

    def _choose_backward_example(self) -> tuple[Message, list[str]]:
        """Choose cells for the backward pass: from the largest loss, by the last cross-attention, to the encoder."""
        row = int(self.trace["losses"].value.argmax())
        introduction = Message(
            "Start from the token that surprised the model most, {piece} in row {row}. Its gradient "
            "goes back through attention to the encoder's output, which every decoder layer read.",
            piece=self.target.pieces[row],
            row=row,
        )
        attention = self.translator.model.decoder[-1].cross_attention.name
        key = self._most_attended(attention, row)
        # The keys' dense layer reads the encoder's output. If a ReLU follows that layer, the stage before the ReLU is
        # named "z".
        key_projection = self.trace.get(f"{attention}.key.z", self.trace[f"{attention}.key"])
        encoder_output = key_projection.operands[0]  # the name of that stage
        cells = [
            f"logits[{row},{self._target_ids[row]}]",
            f"{attention}.masked[0,{row},{key}]",
            f"{encoder_output}[{key},0]",
        ]
        return introduction, cells


def _check_request(translator: Translator, max_length: int | None) -> None:
    if max_length is not None and not 1 <= max_length <= MAX_EXPLAINED_TOKENS:
        raise InputError(
            Message(
                "{--max-length} must be from 1 to {limit}, not {given}.",
                limit=MAX_EXPLAINED_TOKENS,
                given=max_length,
            )
        )
    if not isinstance(translator.model.parameters.flat, np.ndarray):
        raise InputError(Message('Explanations are made on the CPU. Load the translator with device="cpu".'))


def _find_logits(trace: Trace) -> np.ndarray:
    """Return the logits. A user's own `output_loss` records none, so then work them out from its operands."""
    if "logits" in trace:
        return trace["logits"].value
    x, weight, bias = (trace[name].value for name in trace["loss"].operands)
    return x @ weight.T + bias


def _encode(tokenizer: Tokenizer, text: str, noun: Message, max_length: int | None) -> list[int]:
    """Return a text's ids with the end token, or raise `InputError` if it is empty or too long."""
    ids = tokenizer.encode(text.strip()[:MAX_ENCODED_CHARACTERS])
    if len(ids) < 2:  # There is only the end token.
        raise InputError(in_context("text to explain", "The {text} is empty.", text=noun))
    if len(ids) > MAX_EXPLAINED_TOKENS:
        raise InputError(
            Message(
                "The {text} has more than {limit} tokens, the most that can be explained. Shorten it.",
                text=noun,
                limit=MAX_EXPLAINED_TOKENS,
            )
        )
    if max_length and len(ids) > max_length:
        raise InputError(
            Message(
                "With its end token the {text} has {count} tokens. Raise {--max-length} to that.",
                text=noun,
                count=len(ids),
            )
        )
    return ids


def _pad_tokens(label: Message, tokenizer: Tokenizer, ids: list[int], length: int) -> Tokens:
    pieces = [tokenizer.piece(token) for token in ids]
    pad_count = length - len(ids)
    if pad_count <= 0:
        return Tokens(label, pieces, list(ids))
    pad_id = tokenizer.pieces.index("<pad>")
    return Tokens(label, pieces + ["<pad>"] * pad_count, ids + [pad_id] * pad_count)
