"""This module defines `TextExamples`, in which `whygrad why` looks for the training texts that taught an answer.

A *case* is one input with the model's answer. An example's *influence* is how far training on it pushes the model
towards that answer. There are too many texts to measure each, so those that share words with the case are shortlisted.

If "Ich trinke Kaffee" came out as "I drink tea", `error_pattern.py` may name "kaffee" as the *cue*, "tea" as the
*error* and "coffee" as the *correction*. The examples that have both the cue and the error are *suspected* of teaching
the error. `why --fix` then fine-tunes a copy of the model on the *helpful* examples, and leaves out the *harmful* ones.
The package `insight.why` calls the public methods here, in about the order in which they stand.
"""

from collections.abc import Sequence

import numpy as np

from whygrad.insight.why.case import Attribution, Case, Contrast, Examples
from whygrad.messages import Message
from whygrad.tasks.sequence.why.case import TokenCase
from whygrad.tasks.sequence.why.cooccurrence import Cooccurrence
from whygrad.tasks.sequence.why.error_pattern import MIN_DIVIDED_NATS, find_error_pattern
from whygrad.tasks.sequence.why.words import distinct_words, find_word, split_into_words

MAX_SIMILAR_CASES = 40  # the most examples that a fix is tested on
# If fewer examples than this have the correction, all those that have the cue without the error count as helpful.
MIN_CORRECT_EXAMPLES = 3


class TextExamples(Examples):
    """Examples that each have a source and a target. For a language model, the two are the same passage."""

    shortlist_size: int  # the most examples whose influence is measured

    def __init__(self, case: TokenCase, sources: list[str], targets: list[str], cues: Sequence[str]) -> None:
        """The texts are in lower case. `cues` are the input's words, which may be longer than its tokens."""
        self.case = case
        self.count = len(sources)
        self._cues = distinct_words(cues)
        self._counts = Cooccurrence(sources, targets)
        self.pattern = find_error_pattern(case, self._cues, self._counts)

    def contrast_batches(self, case: Case) -> Contrast:
        """Return the two batches that influence is measured against. They single out the error, if it is a word."""
        # The word that `why` is accounting for comes first, as the error may occur more than once.
        words = [self.case.word, *split_into_words(self.case.answer_ids, self.case.decode)]
        for word in words:
            if word and word.text.lower() == self.pattern.error:
                return self.case.contrast_batches(word)
        return self.case.contrast_batches()

    def shortlist(self, inputs: Sequence[Attribution]) -> np.ndarray:
        """Return the examples to measure: first the suspected, then those that share most words with the case.

        `inputs` are the words of the input that matter most to the answer. If the pattern has no cue yet, this sets
        one.
        """
        strongest_words = [attribution.name.lower() for attribution in inputs]
        if not self.pattern.cue:  # The data suggested none, so take the word whose ablation mattered most.
            self.pattern.cue = self._find_cue_containing(strongest_words)

        source_scores = self._counts.sources.score_matches([*self._cues, *strongest_words])
        target_scores = self._counts.targets.score_matches(self.pattern.suspect_words)
        similarity = _rescale(source_scores) * _rescale(target_scores)
        similarity[source_scores + target_scores <= 0] = 0  # These share no telling word with the case.
        similarity[self._suspected] += 2  # No product above reaches 2, so the suspected come first.
        size = min(self.shortlist_size, np.count_nonzero(similarity))
        return np.argsort(-similarity, kind="stable")[:size]

    def is_suspected(self, indices: np.ndarray) -> np.ndarray:
        return self._suspected[indices]

    def split_by_effect(self, ranked: np.ndarray, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the harmful examples and of the helpful ones.

        `ranked` has the indices of the examples that were measured, and `influence` has their influences.

        The suspected examples are harmful if most of those that were measured have a positive influence. The helpful
        examples have the cue but not the error. If enough of those have the correction too, only they count.
        """
        suspected_influence = influence[self.is_suspected(ranked)]
        are_most_positive = 2 * np.count_nonzero(suspected_influence > 0) > len(suspected_influence)
        harmful = self._suspected & are_most_positive  # all the suspected examples, or none

        helpful = self._has_cue & ~self._counts.targets.having(self.pattern.error)
        correct = helpful & self._counts.targets.having(self.pattern.correction)
        if correct.sum() >= MIN_CORRECT_EXAMPLES:
            helpful = correct
        return np.flatnonzero(harmful), np.flatnonzero(helpful)

    def describe_error(self, harmful: np.ndarray) -> list[Message]:
        """Say how many of the cue's examples have the error, and how many the correction if that is common too."""
        if not len(harmful):
            return []
        pattern = self.pattern
        sentences = [
            Message(
                "It was taught “{error}”: that is in {count:,} of the {total:,} {unit} with “{cue}”.",
                error=pattern.error,
                count=len(harmful),
                total=int(self._has_cue.sum()),
                unit=self.unit,
                cue=pattern.cue,
            )
        ]
        if self._counts.association(pattern.cue, pattern.correction) > MIN_DIVIDED_NATS:
            sentences.append(
                Message(
                    "“{correction}” is in {count:,}.",
                    correction=pattern.correction,
                    count=self._counts.count_pair(pattern.cue, pattern.correction).together,
                )
            )
        return sentences

    def pick_similar_cases(self, harmful: np.ndarray) -> np.ndarray:
        """Pick examples like the case to test a fix on. A fix leaves the harmful ones out, so they are a fair test."""
        indices = harmful if len(harmful) else np.flatnonzero(self._has_cue)
        stride = 1 + len(indices) // MAX_SIMILAR_CASES
        return indices[::stride]

    def has_error(self, answer: str) -> bool:
        return find_word(answer.lower(), self.pattern.error) is not None

    def is_fixed(self, answer: str) -> bool:
        """Return whether a new answer is the right one, or at least a different one without the error."""
        if answer == self.case.target:
            return True
        return answer != self.case.answer and bool(self.pattern.error) and not self.has_error(answer)

    @property
    def _has_cue(self) -> np.ndarray:
        return self._counts.sources.having(self.pattern.cue)

    @property
    def _suspected(self) -> np.ndarray:
        """Whether each example has both the cue and the error, if those systematically go together."""
        return self._has_cue & self._counts.targets.having(self.pattern.error) & self.pattern.is_taught

    def _find_cue_containing(self, words: list[str]) -> str:
        """Return the cue that holds the earliest possible one of these words, as 咖啡 holds the token 咖."""
        for word in words:
            for cue in self._cues:
                if word in cue:
                    return cue
        return ""


def _rescale(scores: np.ndarray) -> np.ndarray:
    """Map scores to 0.2 … 1.2, so that a match on one side still counts when the other has none."""
    return 0.2 + scores / (scores.max() or 1)
