"""This module declares all that the `localize` package, which translates real text, needs of a translation model.

The translation task's `Decoder` and `TranslatorConfig` fit these protocols. A protected item is a part of a text that
is carried over and not translated, such as a number or a URL. A confidence is a translation's predicted quality.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from whygrad.decoding.beam_search import Hypothesis
from whygrad.text.tokenizers import Tokenizer


class TextConfig(Protocol):
    """This is what a model records about the text that it learned from. It is a frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def source_language(self) -> str | None: ...

    @property
    def target_language(self) -> str | None: ...

    @property
    def carries(self) -> tuple[str, ...] | None:
        """These kinds of item, such as "number", are protected. It is None if the corpus was never surveyed."""

    @property
    def scripts(self) -> tuple[str, ...]:
        """The source language is written in these scripts, which go by their Unicode names."""

    @property
    def script(self) -> str | None:
        """If this is set, Chinese translations are converted to it: "Hans" is simplified, and "Hant" traditional."""

    @property
    def slots(self) -> tuple[str, ...]:
        """The model has learned placeholder tokens, such as ⟦name1⟧, for these roles: "name", "number" and so on."""

    @property
    def lexicon(self) -> bytes:
        """This is the stored `Lexicon` (each source word's count and usual translations), or empty if there is none."""

    @property
    def confidence_weights(self) -> tuple[float, ...]:
        """These are the weights of the regression that predicts a confidence. If there are none, defaults are used."""

    @property
    def calibration(self) -> tuple[float, float]:
        """This is Platt scaling: a confidence's logit is multiplied by the first number, and the second is added."""

    @property
    def unsure_below(self) -> float:
        """A translation is flagged for review if its confidence is below this. It is 0 if none was fitted."""

    @property
    def reverse(self) -> "TextConfig | None":
        """This is the config for translating from target to source, if the model does that too."""


class TokenDecoder(Protocol):
    """A token decoder is a translation model that works from token ids to token ids, with its tokenizers."""

    @property
    def config(self) -> TextConfig:
        """This is the model's config."""

    @property
    def source_tokenizer(self) -> Tokenizer: ...

    @property
    def target_tokenizer(self) -> Tokenizer: ...

    def fits(self, sentence: str) -> bool:
        """Tell whether the sentence is short enough to be translated in one piece."""

    def search_with_mbr(
        self, sources: list[list[int]], beam: int, length_penalty: float, batch: int | None
    ) -> list[list[Hypothesis]]:
        """Return each source's hypotheses from beam search, the best first. `batch` limits the sentences at a time.

        If the model's config asks for it, the hypotheses are reranked by minimum Bayes risk (MBR) wherever the model is
        unsure of the best one.
        """

    def force_end(self, source: list[int], hypothesis: Hypothesis, length_penalty: float) -> Hypothesis:
        """Return a finished hypothesis, with an end token, in the place of one that ran into the length limit."""

    def score_targets(self, sources: Sequence[list[int]], targets: Sequence[list[int]]) -> list[np.ndarray]:
        """Return, for each pair, the log-probability of each of its target's tokens."""
