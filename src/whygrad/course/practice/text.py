"""This module has the course's exercises on tokenizers, BLEU and decoding, from lessons 9, 10, 15 and 16.

Each public function is the reference for one that a learner writes in a notebook, with the same name and arguments.

A learner's function must match the reference on each `case` of arguments, and `edge_note` says what is special about an
edge case. A `Mistake` names a result, computes it as a learner with that mistake would, and has the hint to show if
theirs matches. It is given `v`, which holds the case's arguments by name and the right result (`v.y`).
"""

from collections import Counter
from itertools import pairwise

import numpy as np

from whygrad.core.arrays import Array
from whygrad.course.exercise import Exercise, Mistake, Values, case
from whygrad.messages import Message

SPECIAL_TOKENS = ["<pad>", "<unk>", "<s>", "</s>"]
# A toy language model: for each text so far, the probability of each next word.
NEXT_WORDS = {"I": {"am": 0.5, "do": 0.4}, "We": {"are": 0.9, "do": 0.1}}


def vocabulary(text: str, least: int) -> list[str]:
    """Return the special tokens, and then the characters that occur at least so often, the commonest first."""
    common = [character for character, count in Counter(text).most_common() if count >= least]
    return [*SPECIAL_TOKENS, *common]


VOCABULARY = Exercise(
    "vocabulary",
    lesson=9,
    kind="function",
    reference=vocabulary,
    cases=[case("国中国", 1), case("中国人有中国梦国", 2), case("中国人", 2)],
    mistakes=[
        Mistake(
            "y",
            lambda v: vocabulary(v.text, v.least + 1),
            Message("A count of exactly `least` is enough."),
        ),
        Mistake(
            "y",
            lambda v: v.y[len(SPECIAL_TOKENS) :],
            Message("The four special tokens are missing."),
        ),
    ],
)


def precision(translation: list[str], reference: list[str], n: int) -> float:
    """Return BLEU's clipped n-gram precision: an n-gram counts no more often than the reference has it."""
    in_translation = _count_ngrams(translation, n)
    in_both = in_translation & _count_ngrams(reference, n)
    return in_both.total() / max(1, in_translation.total())


def _unclipped_precision(v: Values) -> np.floating:
    in_reference = _count_ngrams(v.reference, v.n)
    return np.mean([ngram in in_reference for ngram in _count_ngrams(v.translation, v.n).elements()])


def _count_ngrams(words: list[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


# The argument `reference` is BLEU's reference translation, and the keyword `reference=` is the right function.
PRECISION = Exercise(
    "precision",
    lesson=10,
    kind="function",
    reference=precision,
    cases=[
        case(["I", "go"], ["I", "went", "home"], 1),
        case(["he", "is", "so", "busy"], ["he", "is", "busy"], 2),
        case(["the", "the", "the"], ["the", "cat"], 1),
        case(
            ["Hi"],
            ["Hi"],
            2,
            edge_note=Message("It is too short to have any run of n words."),
        ),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: precision(v.reference, v.translation, v.n),
            Message("It is divided by the reference's count."),
        ),
        Mistake(
            "y",
            _unclipped_precision,
            Message("A run of the reference was matched more often than it occurs there."),
        ),
    ],
)


def commonest_pair(words: list[list[str]]) -> tuple[str, str]:
    """Return the two neighbouring pieces that byte pair encoding (BPE) would merge next."""
    counts: Counter[tuple[str, str]] = Counter()
    for word in words:
        counts.update(pairwise(word))
    pair, _ = counts.most_common(1)[0]
    return pair


COMMONEST_PAIR = Exercise(
    "commonest_pair",
    lesson=15,
    kind="function",
    reference=commonest_pair,
    cases=[
        case([list("low"), list("lot")]),
        case([["a", "b"], ["c", "a", "b"], ["c", "d"], ["c", "d"], ["c", "d"]]),
        case(
            [["a"], ["b"], ["a"], ["b"], ["c", "d"]],
            edge_note=Message("A pair never spans two words."),
        ),
    ],
)


def merge(word: list[str], pair: tuple[str, str]) -> list[str]:
    """Apply one merge of BPE to a word's pieces, from left to right."""
    pieces = []
    start = 0
    while start < len(word):
        length = 2 if tuple(word[start : start + 2]) == tuple(pair) else 1
        pieces.append("".join(word[start : start + length]))
        start += length
    return pieces


MERGE = Exercise(
    "merge",
    lesson=15,
    kind="function",
    reference=merge,
    cases=[
        case(["l", "o", "w"], ("l", "o")),
        case(list("banana"), ("a", "n")),
        case(["l", "ow"], ("l", "o")),
        case(
            ["a", "a", "a"],
            ("a", "a"),
            edge_note=Message("A piece can be used only once."),
        ),
    ],
)


def extend(
    beams: list[tuple[str, float]], following: dict[str, dict[str, float]], width: int
) -> list[tuple[str, float]]:
    """Take one step of beam search: add each next word to each text, and keep the `width` likeliest results."""
    candidates = []
    for text, probability in beams:
        for word, word_probability in following[text].items():
            candidates.append((f"{text} {word}", probability * word_probability))
    return sorted(candidates, key=lambda candidate: -candidate[1])[:width]


EXTEND = Exercise(
    "extend",
    lesson=16,
    kind="function",
    reference=extend,
    cases=[
        case([("I", 0.6)], NEXT_WORDS, 1),
        case([("I", 0.6), ("We", 0.4)], NEXT_WORDS, 2),
        case([("I", 0.6), ("We", 0.4)], NEXT_WORDS, 3),
    ],
    mistakes=[
        Mistake(
            "y",
            lambda v: extend([(text, 1) for text, _ in v.beams], v.following, v.width),
            Message("The beginning's own probability is left out."),
        ),
        Mistake(
            "y",
            lambda v: [extend([beam], v.following, 1)[0] for beam in v.beams],
            Message("Each beginning kept its best. They should all compete."),
        ),
    ],
)


def nucleus(p: Array, share: float) -> Array:
    """Apply top-p sampling's cut: keep the likeliest tokens until they make up `share`, and normalise again."""
    mass_of_likelier = np.array([p[p > probability].sum() for probability in p])
    kept = np.where(mass_of_likelier < share, p, 0)
    return kept / kept.sum()


NUCLEUS = Exercise(
    "nucleus",
    lesson=16,
    kind="function",
    reference=nucleus,
    cases=[case([0.5, 0.3, 0.2], 0.7), case([0.1, 0.6, 0.05, 0.25], 0.9), case([0.3, 0.7], 0.1)],
    mistakes=[
        Mistake(
            "y",
            lambda v: v.p * (v.y > 0),
            Message("What is left no longer adds up to 1."),
        ),
        Mistake(
            "y",
            lambda v: np.sort(v.y)[::-1],
            Message("The tokens have changed places."),
        ),
    ],
)


EXERCISES = [VOCABULARY, PRECISION, COMMONEST_PAIR, MERGE, EXTEND, NUCLEUS]
