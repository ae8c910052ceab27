"""Examples that are texts: which of them share words with a case, and which pair of words is the error."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from itertools import combinations, product

import numpy as np

from whygrad.core.language import Text
from whygrad.core.run import Batch
from whygrad.insight.why.case import Case, Examples, Push
from whygrad.tasks.sequence.why import TokenCase, split_into_words
from whygrad.text.tokenizers import UNSPACED

SYSTEMATIC = 0.15  # A word is taught as another's answer if so many of its examples have that.
DIVIDED = 0.5  # Its examples are divided if they tie it so closely, in nats, to another word too.
MOST_OTHERS = 40
_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def word_at(text: str, word: str) -> int | None:
    """Where the text has it. Both are in lower case, and the word may have an ending."""
    match = _pattern(word).search(text) if word and word in text else None
    return match.start() if match else None


@cache
def _pattern(word: str) -> re.Pattern[str]:
    letter = rf"[^\W{UNSPACED}]"
    before, after = (re.match(letter, character) for character in (word[0], word[-1]))
    ending = f"{letter}{{0,{2 * (len(word) > 2)}}}(?!{letter})"
    return re.compile(f"(?<!{letter})" * bool(before) + re.escape(word) + ending * bool(after))


def _words(texts: Sequence[str]) -> list[str]:
    return [text for text in dict.fromkeys(map(str.lower, texts)) if any(map(str.isalnum, text))]


def _unlike(words: list[str], others: list[str]) -> list[str]:
    """Those that are not among the others, even with another ending."""
    stems = {word: word[: max(4, len(word) - 3)] for word in words}
    return [
        word
        for word, stem in stems.items()
        if not any(other[: max(4, len(stem))] == stem for other in others)
    ]


class TextExamples(Examples):
    """For a language model, an example's source and its target are the same passage.

    A translation may differ from the right one in many words that are no errors. The `error` is the one that the
    examples tie most closely to a `cue` in the input, above all if they also tie that cue to another word.
    """

    shortlisted: int

    def __init__(self, case: TokenCase, sources: list[str], targets: list[str], cues: Sequence[str]) -> None:
        """The texts are in lower case. `cues` are the input's words, which may be longer than its tokens."""
        self.case, self.count, self._texts, self.cues = case, len(sources), (sources, targets), _words(cues)
        self._found: dict[tuple[int, str], np.ndarray] = {}
        own, right = (
            _words([word.text for word in split_into_words(ids or [], case.decode)])
            for ids in (case.written, case.right)
        )
        chosen = _words([case.word.text] if case.word else [])
        wrong = _unlike(own, right) or [word for word in own if word not in right]
        is_open = not (case.target or case.is_asked)  # Then any of its words may be the error.
        self.wrong, lacking = (wrong if case.choice.wanted else []) or chosen, _unlike(right, own)
        tried = product(self._with_parts(self.cues), own if is_open else self.wrong)
        # For each pair of words that the examples tie together, what the cue may mean instead.
        mends = {
            tie: max(self._instead(*tie) if is_open else lacking, key=partial(self._tie, tie[0]), default="")
            for tie in tried
            if self._is_systematic(*tie)
        }
        rivalry = {tie: self._tie(tie[0], mend) for tie, mend in mends.items()}
        ties = [tie for tie in mends if tie[1] in self.wrong or rivalry[tie] > DIVIDED]

        def merit(tie: tuple[str, str]) -> float:
            return self._tie(*tie) * (0.3 + rivalry[tie]) * (1 + 0.3 * (tie[1] in chosen))

        cue, self.error = max(ties, key=merit, default=("", next(iter(self.wrong), "")))
        least = self._shares(cue, self.error)[1] / 2
        wider = [c for c, w in mends if w == self.error and c in cue and self._shares(c, w)[1] >= least]
        self.cue = max(wider, key=lambda part: self._shares(part, self.error), default="")
        self.is_tied, self.mend = bool(ties), mends.get((self.cue, self.error), next(iter(lacking), ""))
        if is_open and self.error not in chosen:
            self.wrong = [self.error]

    def contrast(self, case: Case) -> tuple[Batch, Batch | None]:
        words = filter(None, [self.case.word, *split_into_words(self.case.written, self.case.decode)])
        return self.case.contrast(next((word for word in words if word.text.lower() == self.error), None))

    def having(self, side: int, word: str) -> np.ndarray:
        """For each example, whether its source (0) or its target (1) has the word."""
        if (side, word) not in self._found:
            found, texts = np.zeros(self.count, bool), self._texts[side]
            found[[n for n, text in enumerate(texts) if word in text and word_at(text, word) is not None]] = (
                True
            )
            self._found[side, word] = found
        return self._found[side, word]

    def shortlist(self, inputs: Sequence[Push]) -> np.ndarray:
        """A shared word counts by its rarity. Most count those that have both the input's words and the wrong ones."""
        named = [push.name.lower() for push in inputs]
        self.cue = self.cue or next((cue for name in named for cue in self.cues if name in cue), "")
        sources, targets = (
            sum(
                (self.having(side, word) * self._rarity(side, word) for word in dict.fromkeys(words)),
                np.zeros(self.count),
            )
            for side, words in enumerate(([*self.cues, *named], self.wrong))
        )
        likeness = (
            (0.2 + sources / (sources.max() or 1))
            * (0.2 + targets / (targets.max() or 1))
            * (sources + targets > 0)
        )
        likeness += 2 * self.suspected(np.arange(self.count))
        return np.argsort(-likeness, kind="stable")[: min(self.shortlisted, np.count_nonzero(likeness))]

    def suspected(self, places: np.ndarray) -> np.ndarray:
        return (self.having(0, self.cue) & self.having(1, self.error) & self.is_tied)[places]

    def sides(self, ranked: np.ndarray, blame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those with the cue and the error are dropped, if the gradient bears out most of them."""
        suspected = self.suspected(ranked)
        is_taught = 2 * np.count_nonzero(blame[suspected] > 0) > np.count_nonzero(suspected)
        allies = self.having(0, self.cue) & ~self.having(1, self.error)
        if (surer := allies & self.having(1, self.mend)).sum() >= 3:
            allies = surer
        return np.flatnonzero(self.suspected(np.arange(self.count)) & is_taught), np.flatnonzero(allies)

    def lesson(self, dropped: np.ndarray) -> list[Text]:
        cue, error, count, total = self.cue, self.error, len(dropped), int(self.having(0, self.cue).sum())
        said = Text(
            f"It was taught “{error}”: that is in {count:,} of the {total:,} {self.unit.en} with “{cue}”.",
            f"“{error}”是学来的：含“{cue}”的 {total:,} 条{self.unit.zh}里，有 {count:,} 条含这个词。",
        )
        mend, others = self.mend, self._shares(cue, self.mend)[0]
        rest = Text(f"“{mend}” is in {others:,}.", f"有 {others:,} 条含“{mend}”。")
        return [said, rest][: 1 + (self._tie(cue, mend) > DIVIDED)] * bool(count)

    def others(self, dropped: np.ndarray) -> np.ndarray:
        """Examples like the case. Those that are dropped are not trained on, so they are a fair test."""
        places = dropped if len(dropped) else np.flatnonzero(self.having(0, self.cue))
        return places[:: 1 + len(places) // MOST_OTHERS]

    def errs(self, answer: str) -> bool:
        return word_at(answer.lower(), self.error) is not None

    def is_mended(self, answer: str) -> bool:
        is_changed = answer != self.case.answer and bool(self.error)
        return answer == self.case.target or (is_changed and not self.errs(answer))

    def _with_parts(self, cues: list[str]) -> list[str]:
        """Where words have no spaces, the error may go with a part of one: with 咖啡, and not just 喝咖啡."""
        unspaced = [cue[:8] for cue in cues if _UNSPACED.match(cue)]
        parts = (cue[a:b] for cue in unspaced for a, b in combinations(range(len(cue) + 1), 2) if b > a + 1)
        return [*dict.fromkeys([*cues, *parts])]

    def _shares(self, cue: str, word: str) -> tuple[int, float, float]:
        """How many examples have both; and the word's share of those with the cue, and of all."""
        cued, worded = self.having(0, cue), self.having(1, word)
        both = int(np.count_nonzero(cued & worded))
        return both, both / max(1, int(np.count_nonzero(cued))), int(np.count_nonzero(worded)) / self.count

    def _instead(self, cue: str, word: str) -> list[str]:
        """The commonest words of the cue's other examples, that hardly ever stand beside this one."""
        cued, worded, targets = self.having(0, cue), self.having(1, word), self._texts[1]
        beside, apart = (
            Counter(
                found for n in np.flatnonzero(cued & side)[:100] for found in set(_WORD.findall(targets[n]))
            )
            for side in (worded, ~worded)
        )
        return _unlike(
            [other for other, count in apart.most_common(10) if count > 5 * beside[other]], [word]
        )[:3]

    def _is_systematic(self, cue: str, word: str) -> bool:
        _, share, usual = self._shares(cue, word)
        return share >= max(SYSTEMATIC, 3 * usual)

    def _tie(self, cue: str, word: str) -> float:
        """What the cue tells of the word, in nats; less if few examples show it."""
        both, share, usual = self._shares(cue, word)
        return share * math.log(share / usual) * both / (both + 10) if share > usual else 0.0

    def _rarity(self, side: int, word: str) -> float:
        return math.log((1 + self.count) / (1 + self.having(side, word).sum()))
