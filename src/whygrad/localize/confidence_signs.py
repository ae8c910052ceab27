"""These are the features of the confidence regression, in the order in which a model folder stores its weights."""

from typing import NamedTuple


class Signs(NamedTuple):
    """A confidence is worked out from these. The defaults are usual values, for a model that has no lexicon."""

    probability: float  # This is the mean over its tokens but the first, where several may be equally right.
    sure_letters: float  # This is the mean square of the same, by letter.
    word_length: float
    log_length: float  # This is of the source, in characters.
    log_length_ratio: float
    protected: float  # This is the share of the source's characters that are carried through.
    rendered: float = 0.4  # This and the next are a `Match`'s sums, for each of the source's words.
    renderable: float = 0.55
    accounted: float = 0.6  # This is the share of its letters that are in usual translations.
    constant: float = 1.0
