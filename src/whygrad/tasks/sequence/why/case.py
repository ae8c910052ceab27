"""This module defines `TokenCase`, with which `whygrad why` probes a model that writes a token at a time.

A *case* is one input with the model's answer, and its *choice* is the one token of the answer that is to be accounted
for: in "Ich trinke Kaffee" → "I drink tea", perhaps "tea". If the user gives "I drink coffee" as the right answer (the
*target*), the *wanted* token is "coffee". An `Attribution` says how much the choice owes to a word of the input, or to
an attention head. It names a *cell*: one number of the pass, such as "logits[0,5]", which `whygrad explain` can work
out.

The package `insight.why` calls the public methods here, and writes the report. Words are rated by gradients and ablated
by leaving their tokens out. That needs only the model's `loss`, and *hooks*, which are called in the place of its
operations. Heads and the logit lens come from `transformer.py`, and are left out for a model that lists no sub-layers.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation
from whygrad.core.run import Batch
from whygrad.errors import InputError
from whygrad.insight.why.case import Alternative, Attribution, Case, Choice, Contrast, LensReading
from whygrad.insight.why.hooks import Hook
from whygrad.messages import Message
from whygrad.tasks.sequence.why.prediction import Prediction
from whygrad.tasks.sequence.why.transformer import Head, HeadRater, LogitLens, SublayerInfo, ablate_heads
from whygrad.tasks.sequence.why.words import Word, split_into_words, word_containing

RIVAL_COUNT = 3  # the number of other likely tokens that a report shows beside the chosen one


class TokenCase(Case):
    """One answer of a sequence model.

    A subclass sets the attributes below, and the base class's `model` and `ops` (the operations that the model runs
    with). It then calls `choose_token`.
    """

    input_ids: list[int]
    inputs: list[Word]  # those of the input's words that can be left out
    answer_ids: list[int]
    target_ids: list[int] | None  # of the right answer, if the user gave one
    decode: Callable[[Sequence[int]], str]  # turns the answer's ids into text

    # These are set by `choose_token`.
    position: int  # of the chosen token, in the answer
    word: Word | None  # the word that the chosen token belongs to
    target_word: Word | None  # the right answer's word in its place, if the two answers first differ there

    @abstractmethod
    def make_batch(self, input_ids: list[int], answer_ids: list[int]) -> Batch:
        """Make a batch of one example, whose last rows predict the answer's tokens."""

    @abstractmethod
    def ids_read_in(self, batch: Any) -> Array:
        """Return the array, in a batch from `make_batch`, that holds or starts with the input's ids."""

    @abstractmethod
    def name_token(self, token: int) -> str:
        """Return the text by which a report calls one token of the answer's vocabulary."""

    def list_sublayers(self) -> list[SublayerInfo]:
        """Return a Transformer's sub-layers, in the order in which they run. Any other model has none."""
        return []

    def choose_token(self, asked_position: int | None) -> None:
        """Set the choice: the token asked for, or the first that differs from the right answer, or the least sure."""
        log_probabilities = self.log_probabilities(self.answer_ids)
        if not np.isfinite(log_probabilities).all():
            raise InputError(Message("This model's numbers are not finite. `whygrad doctor` says why."))
        first_difference = _find_first_difference(self.answer_ids, self.target_ids or [])
        self.has_named_position = asked_position is not None
        if asked_position is not None:
            self._check_position(asked_position)
            self.position = asked_position
        elif first_difference is not None:
            self.position = first_difference
        else:
            self.position = int(log_probabilities.argmin())

        self.word = self._word_at_choice(self.answer_ids)
        self.target_word = None
        wanted_token = None
        if self.target_ids and self.position == first_difference:
            self.target_word = self._word_at_choice(self.target_ids)
            wanted_token = self.target_ids[self.position]
        self._token = self.answer_ids[self.position]
        self.choice = self._make_choice(wanted_token)

    def log_probabilities(self, answer_ids: list[int]) -> np.ndarray:
        """Return the log-probability of each token of an answer to this input."""
        batch = self.make_batch(self.input_ids, answer_ids)
        prediction = Prediction(self.model, self.ops, batch, rows=len(answer_ids))
        return prediction.log_probabilities[range(len(answer_ids)), answer_ids]

    def ablate(self, word: Word | None = None, heads: Sequence[Head] = (), /) -> float:
        """Return the chosen token's probability with this word left out of the input, and these heads zeroed."""
        input_ids = self.input_ids
        if word:
            input_ids = input_ids[: word.start] + input_ids[word.stop :]
        hooks = ablate_heads(heads) if heads else {}
        prediction = Prediction(self.model, self.ops, self._batch_up_to_choice(input_ids), hooks=hooks)
        return math.exp(prediction.log_probabilities[-1, self._token])

    def attribute(self) -> tuple[list[Attribution], list[Attribution]]:
        """Rate the input's words and the attention heads, from one backward pass."""
        batch = self._batch_up_to_choice(self.input_ids)
        word_rater = _WordRater(self.inputs, self.ids_read_in(batch))
        head_rater = HeadRater(self.list_sublayers())
        hooks = {**word_rater.hooks, **head_rater.hooks}
        Prediction(self.model, self.ops, batch, hooks=hooks, for_backward=True).run_backward(self._token)
        return word_rater.attributions, head_rater.attributions

    def read_logit_lens(self) -> list[LensReading]:
        """Return what the model would predict if it stopped after each sub-layer.

        A reading's cell is the component of the residual stream in which that sub-layer added most to the choice.
        """
        lens = LogitLens(self.list_sublayers())
        if not lens.sublayers:
            return []
        batch = self._batch_up_to_choice(self.input_ids)
        # With the lens's hooks, the prediction has one row for each sub-layer.
        prediction = Prediction(self.model, self.ops, batch, rows=None, hooks=lens.hooks)
        # This is the direction, in the residual stream, that makes the chosen token likelier.
        towards_choice = prediction.hidden_gradient(self._token)
        # A sub-layer's `branch` is what it added to the residual stream, and `leader` the likeliest token after it.
        readings = []
        for sublayer, branch, probabilities in zip(
            lens.sublayers, lens.branches, np.exp(prediction.log_probabilities), strict=True
        ):
            leader = int(probabilities.argmax())
            last_row = batch.size - 1
            component = np.argmax(branch * towards_choice)
            readings.append(
                LensReading(
                    name=sublayer.title,
                    probability=float(probabilities[self._token]),
                    leader=self.name_token(leader),
                    leads=leader == self._token,
                    cell=f"{sublayer.site}.sum[{last_row},{component}]",
                )
            )
        return readings

    def contrast_batches(self, word: Word | None = None) -> Contrast:
        """Return two batches, whose difference in loss stands for the error when training examples are ranked.

        If the right answer differs at the choice, the batches hold the model's answer and the right one. Otherwise they
        single out one word, which is `word` or else the chosen word: they hold the answer up to that word's end, and up
        to its start. To single out "drink" in "I drink tea", they hold "I drink" and "I". For the answer's first word,
        the second batch would be empty, and is None.
        """
        if self.target_ids and self.choice.wanted:
            with_answer = self.make_batch(self.input_ids, self.answer_ids)
            return with_answer, self.make_batch(self.input_ids, self.target_ids)
        chosen_token_alone = Word(text="", start=self.position, stop=self.position + 1)
        word = word or self.word or chosen_token_alone
        with_word = self.make_batch(self.input_ids, self.answer_ids[: word.stop])
        if word.start == 0:
            return with_word, None
        return with_word, self.make_batch(self.input_ids, self.answer_ids[: word.start])

    def _check_position(self, position: int) -> None:
        if not 0 <= position < len(self.answer_ids):
            raise InputError(
                Message(
                    "{--token} must be from 0 to {last}, as the answer has no more.",
                    last=len(self.answer_ids) - 1,
                )
            )

    def _make_choice(self, wanted_token: int | None) -> Choice:
        """Describe the chosen token, the right answer's token (`wanted_token`), and the likeliest other tokens.

        The first two are named by the whole words that they belong to.
        """
        batch = self._batch_up_to_choice(self.input_ids)
        probabilities = np.exp(Prediction(self.model, self.ops, batch).log_probabilities[-1])

        def alternative(token: int, word: Word | None = None) -> Alternative:
            name = word.text if word and word.text else self.name_token(token)
            return Alternative(name, float(probabilities[token]))

        # Two more are taken, as the chosen token and the wanted one may be among them.
        likeliest = np.argsort(-probabilities)[: RIVAL_COUNT + 2].tolist()
        rivals = [token for token in likeliest if token not in (self._token, wanted_token)]
        word_start = self.word.start if self.word else self.position
        return Choice(
            chosen=alternative(self._token, self.word),
            rivals=[alternative(token) for token in rivals[:RIVAL_COUNT]],
            wanted=None if wanted_token is None else alternative(wanted_token, self.target_word),
            cell=f"logits[{batch.size - 1},{self._token}]",
            after=self.decode(self.answer_ids[:word_start]).strip(),
        )

    def _word_at_choice(self, ids: list[int]) -> Word | None:
        return word_containing(split_into_words(ids, self.decode), self.position)

    def _batch_up_to_choice(self, input_ids: list[int]) -> Batch:
        """Make a batch whose last row predicts the chosen token."""
        return self.make_batch(input_ids, self.answer_ids[: self.position + 1])


def _find_first_difference(first: Sequence[int], second: Sequence[int]) -> int | None:
    for position, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return position
    return None


class _WordRater:
    """These hooks rate each word, in the backward pass, by the norm of the gradient of its tokens' embeddings."""

    def __init__(self, words: Sequence[Word], ids: Array) -> None:
        """`ids` is the very array that the model looks up in its table of embeddings."""
        self._words = words
        self._ids = ids
        self.attributions: list[Attribution] = []
        # These are the names of the two operations that look up embeddings.
        self.hooks: Mapping[str, Hook] = {"embed": self._look_up, "look_up": self._look_up}

    def _look_up(self, site: str, operation: Operation, ids: Array, *others: Any) -> tuple[Array, Backward]:
        y, _ = operation(ids, *others)

        def watching_backward(dy: Array, dtable: Array) -> None:
            # The table's gradient, `dtable`, is not needed and is left alone. The model also looks up positions and a
            # translator's answer, so only the look-up of the input's ids is rated.
            if ids is self._ids:
                self.attributions = [_rate_word(word, dy, site) for word in self._words]

        return y, watching_backward


def _rate_word(word: Word, dembeddings: Array, site: str) -> Attribution:
    gradient = dembeddings[word.start : word.stop]
    row, column = np.unravel_index(np.abs(gradient).argmax(), gradient.shape)
    cell = f"{site}[{word.start + row},{column}]"
    return Attribution(name=word.text, estimate=float(np.linalg.norm(gradient)), cell=cell, key=word)
