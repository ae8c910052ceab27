"""This module works out which word of an answer is the error, and which word of the input brings it about.

Suppose that a model translates "Ich trinke Kaffee" as "I am drinking tea", where "I drink coffee" is right. Several
words differ, and most are harmless. But many of the training examples with "Kaffee" have "tea", and the rest have
"coffee". So "tea" is the *error*, "Kaffee" is its *cue*, and "coffee" is the *correction*. The examples of that cue are
*divided* between two words, which is the strongest evidence. All words are in lower case here.

`whygrad why` uses the result to pick the training examples that taught the error. It asks about a *case*: one input,
the model's answer, and perhaps the right answer (the `target`). One word of the model's answer has been *chosen* to be
accounted for: the one that the user named, or else the first that differs from the right answer, or else the least
likely one.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

from whygrad.tasks.sequence.why.case import TokenCase
from whygrad.tasks.sequence.why.cooccurrence import Cooccurrence
from whygrad.tasks.sequence.why.words import distinct_words, split_into_words, without_stem_matches
from whygrad.text.tokenizers import UNSPACED

MIN_DIVIDED_NATS = 0.5  # A cue's examples are divided if its association with the correction exceeds this.
MAX_CUE_CHARACTERS = 8  # In a script with no spaces, parts of a cue are tried up to this character.
CHOSEN_WORD_PREFERENCE = 1.3  # This multiplies the strength of a candidate whose word is the chosen one.
# This is added to a correction's strength, so that a candidate with none still counts.
BASE_CORRECTION_NATS = 0.3
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")  # one character of a script with no spaces, such as 咖


@dataclass
class ErrorPattern:
    """The words behind a wrong answer. A word that could not be found is the empty string."""

    cue: str
    error: str
    correction: str
    suspect_words: list[str]  # all those of the answer that may be wrong
    is_taught: bool  # whether the examples systematically put the error with the cue


class Candidate(NamedTuple):
    """A cue and a word of the answer that systematically go together."""

    cue: str
    word: str
    correction: str  # what else the cue may mean
    correction_strength: float  # the association of the cue with the correction


def find_error_pattern(case: TokenCase, cues: list[str], counts: Cooccurrence) -> ErrorPattern:
    """Find the likeliest pair of a cue and an error. `cues` are the input's words.

    `counts` has the statistics of the training examples. Its *association* of a cue with a word is a weighted pointwise
    mutual information, in nats.
    """
    answer_words = _words_of(case, case.answer_ids)
    target_words = _words_of(case, case.target_ids or [])
    chosen_words = distinct_words([case.word.text] if case.word else [])
    differs_at_chosen_word = case.choice.wanted is not None  # `wanted` is the right answer's word there.
    suspect_words = chosen_words
    if differs_at_chosen_word:
        suspect_words = _differing_words(answer_words, target_words) or chosen_words
    # These are the words of the right answer that the model's answer lacks in any form, such as "coffee".
    lacking_words = without_stem_matches(target_words, others=answer_words)

    # If the user gave neither a right answer nor a token to ask about (--token), any word may be the error, and the
    # training examples must suggest the corrections.
    has_right_answer = bool(case.target)
    is_open_question = not has_right_answer and not case.has_named_position
    if is_open_question:
        candidates = _list_candidates(cues, answer_words, corrections=None, counts=counts)
    else:
        candidates = _list_candidates(cues, suspect_words, corrections=lacking_words, counts=counts)

    best = _choose_candidate(candidates, suspect_words, chosen_words, counts)
    if best:
        pattern = ErrorPattern(best.cue, best.word, best.correction, suspect_words, is_taught=True)
    else:
        pattern = ErrorPattern(
            cue="",
            error=_first(suspect_words),
            correction=_first(lacking_words),
            suspect_words=suspect_words,
            is_taught=False,
        )
    # The data has pointed to another word than the chosen one, so the suspicion moves to that word.
    if is_open_question and pattern.error not in chosen_words:
        pattern.suspect_words = [pattern.error]
    return pattern


def _words_of(case: TokenCase, ids: list[int]) -> list[str]:
    return distinct_words(word.text for word in split_into_words(ids, case.decode))


def _first(words: list[str]) -> str:
    return words[0] if words else ""


def _differing_words(answer_words: list[str], target_words: list[str]) -> list[str]:
    """Return the answer's words that the right answer lacks in any form.

    If there are none, return those that differ only in their ending, such as "drinks" for "drink".
    """
    with_other_stems = without_stem_matches(answer_words, others=target_words)
    return with_other_stems or [word for word in answer_words if word not in target_words]


def _list_candidates(
    cues: list[str], words: list[str], corrections: list[str] | None, counts: Cooccurrence
) -> list[Candidate]:
    """Pair cues with the words that they systematically go with. With no `corrections`, look for some in the data."""
    candidates = []
    for cue, word in product(_with_parts(cues), words):
        if counts.is_systematic(cue, word):
            options = counts.find_alternatives(cue, word) if corrections is None else corrections
            correction = _most_associated(cue, options, counts)
            candidates.append(Candidate(cue, word, correction, counts.association(cue, correction)))
    return candidates


def _most_associated(cue: str, words: Iterable[str], counts: Cooccurrence) -> str:
    return max(words, key=lambda word: counts.association(cue, word), default="")


def _with_parts(cues: list[str]) -> list[str]:
    """Add each run of two or more characters within a cue that has no spaces.

    The error may go with 咖啡 (coffee), and not just with 喝咖啡 (drink coffee).
    """
    parts = []
    for cue in cues:
        if UNSPACED_CHARACTER.match(cue):
            boundaries = range(min(len(cue), MAX_CUE_CHARACTERS) + 1)
            parts += [cue[start:stop] for start, stop in combinations(boundaries, 2) if stop - start >= 2]
    return list(dict.fromkeys([*cues, *parts]))


def _choose_candidate(
    candidates: list[Candidate], suspect_words: list[str], chosen_words: list[str], counts: Cooccurrence
) -> Candidate | None:
    """Choose the strongest candidate whose word is suspect, or whose cue's examples are divided."""

    def strength(candidate: Candidate) -> float:
        association = counts.association(candidate.cue, candidate.word)
        preference = CHOSEN_WORD_PREFERENCE if candidate.word in chosen_words else 1.0
        return association * (BASE_CORRECTION_NATS + candidate.correction_strength) * preference

    eligible = [
        candidate
        for candidate in candidates
        if candidate.word in suspect_words or candidate.correction_strength > MIN_DIVIDED_NATS
    ]
    if not eligible:
        return None
    return _shorten_cue(max(eligible, key=strength), candidates, counts)


def _shorten_cue(best: Candidate, candidates: list[Candidate], counts: Cooccurrence) -> Candidate:
    """Replace the best candidate's cue with the part of it that occurs in the most examples of the error.

    For example, 喝咖啡 may become 咖啡. A shorter cue matches more examples, and the error's share of them must be at
    least half of its share with the full cue.
    """
    min_share = counts.count_pair(best.cue, best.word).share_with_cue / 2
    parts = [
        candidate
        for candidate in candidates
        if candidate.word == best.word
        and candidate.cue in best.cue
        and counts.count_pair(candidate.cue, candidate.word).share_with_cue >= min_share
    ]
    # The counts compare as tuples: by the number of examples with both words, and on a tie by `share_with_cue`.
    return max(parts, key=lambda candidate: counts.count_pair(candidate.cue, candidate.word))
