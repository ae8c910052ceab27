"""This module declares all that the `localize` package needs of a translation model.

The translation task's `Decoder` and `TranslatorConfig` fit these protocols.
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
        """These kinds of item are protected. It is None if the model's corpus was never surveyed."""

    @property
    def scripts(self) -> tuple[str, ...]:
        """The source language is written in these scripts, which go by their Unicode names."""

    @property
    def script(self) -> str | None:
        """Chinese translations are put into this script, "Hans" or "Hant", if one is given."""

    @property
    def slots(self) -> tuple[str, ...]:
        """The model has learned placeholder tokens for items of these roles."""

    @property
    def lexicon(self) -> bytes:
        """This is the stored form of the model's `Lexicon`, or empty if it has none."""

    @property
    def confidence_weights(self) -> tuple[float, ...]:
        """These weigh the features of quality estimation. There are none unless they were fitted to this model."""

    @property
    def calibration(self) -> tuple[float, float]:
        """A confidence's logit is multiplied by the first number, and the second is added."""

    @property
    def unsure_below(self) -> float:
        """A translation is flagged if its confidence is below this. It is 0 if none was fitted."""

    @property
    def reverse(self) -> "TextConfig | None":
        """This is the same record for the other direction, if the model has that too."""


class TokenDecoder(Protocol):
    """A token decoder is a translation model that works from token ids to token ids, with its tokenizers."""

    @property
    def usage(self) -> TextConfig: ...

    @property
    def source_tokenizer(self) -> Tokenizer: ...

    @property
    def target_tokenizer(self) -> Tokenizer: ...

    def fits(self, sentence: str) -> bool:
        """Tell whether the sentence is short enough to be translated in one piece."""

    def search_with_mbr(
        self, sources: list[list[int]], beam: int, length_penalty: float, batch: int | None
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses for each source, the best first."""

    def force_end(self, source: list[int], hypothesis: Hypothesis, length_penalty: float) -> Hypothesis:
        """Give an end to a hypothesis that ran into the length limit."""

    def score_targets(self, sources: Sequence[list[int]], targets: Sequence[list[int]]) -> list[np.ndarray]:
        """Return, for each pair, the log-probability of each of its target's tokens."""
