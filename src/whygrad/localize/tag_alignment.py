"""This module does tag alignment: it puts a sentence's tags round the right words of its translation.

The model translates 我喜欢<b>这本</b>书 without the tags. It then scores each word of its translation three times:
given the whole source, given the tagged words alone, and given the untagged words alone. A word whose probability
depends on the tagged words, and little on the others, belongs inside the tags: I like <b>this</b> book. Attention
weights would be cheaper to use, but are less accurate.

A word's "evidence" is a score in nats, which is positive if the word belongs inside a pair of tags. The model's
lexicon, which has each source word's usual translations, adds to it. A "code" is any piece of inline markup: a tag, or
a lone one such as <br>. A segment is a source sentence, and a candidate is a translation of it. Both are masked: one
character stands for each protected item, such as a number, and the model reads a placeholder word in its place.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import regex

from whygrad.localize.datatypes import PlacedCode, Segment, SegmentCandidate
from whygrad.localize.lexicon import Lexicon, occurs_loosely, split_words
from whygrad.localize.masks import MASK, fill_masks, word_spans
from whygrad.localize.numerals import Span
from whygrad.localize.passages import Code
from whygrad.localize.protocols import TokenDecoder
from whygrad.text.tokenizers import Tokenizer

CERTAIN_EVIDENCE = 50.0  # for a word that is known to be inside, such as the mask of a tagged item
LEXICON_EVIDENCE = 3.0  # for a word that the lexicon gives as a tagged word's translation
MIN_LEXICON_PROBABILITY = 0.15  # A less likely translation gives no evidence.
MAX_MODEL_EVIDENCE = 8  # Each change in a word's log-probability counts for at most this.
CONTEXT_WEIGHT = 0.5  # A word's dependence on the untagged source words is multiplied by this and subtracted.
INCLUSION_COST = 0.5  # This is subtracted from each word's evidence, so that a neutral word stays outside.
# A code moves by up to this number of words to avoid parting a punctuation mark from its word.
SPLIT_PUNCTUATION_COST = 2
MIN_LOOSE_MATCH_LETTERS = 4  # A shorter translation must match a word exactly, and not as an inflected form.

_CHINESE = regex.compile(r"\p{Han}+")
# This matches before punctuation that has no space before it, and after an opening bracket, an apostrophe or a hyphen.
# Those are the places marked | in: yes|, and (|so|) on.
_BESIDE_PUNCTUATION = regex.compile(r"(?<!\s)\p{P}|(?<=[\p{Ps}\p{Pi}'’-])")


@dataclass
class _Element:
    """An element is a pair of tags with all that is between them, or a code that has no partner in its sentence."""

    start: int  # offsets in the source
    stop: int
    opening: Code | None = None  # Only the root, which is the whole sentence, has none.
    closing: Code | None = None
    children: list["_Element"] = field(default_factory=list)
    evidence: np.ndarray = field(default_factory=lambda: np.zeros(0))  # for each word of the translation

    def pairs(self) -> Iterator["_Element"]:
        """Yield all the pairs of tags within this element, at any depth."""
        for child in self.children:
            if child.closing:
                yield child
                yield from child.pairs()


class _ScoringJob(NamedTuple):
    """This is what the model is to score for one pair of tags: the same target, given each of three sources."""

    element: _Element
    sources: list[list[int]]  # three: the whole sentence, the tagged words alone, and the others alone
    target: list[int]
    token_words: np.ndarray  # for each of the target's tokens, the index of the word in which it ends


def align_tags(
    candidates: Sequence[SegmentCandidate], decoder: TokenDecoder, lexicon: Lexicon
) -> list[list[PlacedCode]]:
    """Return, for each candidate, its segment's inline codes with their offsets in the translation."""
    alignments = [_Alignment(candidate) for candidate in candidates]
    jobs: list[_ScoringJob] = []
    for alignment in alignments:
        alignment.weigh_known_words(lexicon)
        jobs += alignment.scoring_jobs(decoder)
    if jobs:
        _add_model_evidence(jobs, decoder)
    return [alignment.place_codes() for alignment in alignments]


def _add_model_evidence(jobs: list[_ScoringJob], decoder: TokenDecoder) -> None:
    """Score every job in one batch, and add what the scores show to each element's evidence."""
    sources = [source for job in jobs for source in job.sources]
    targets = [job.target for job in jobs for _ in job.sources]
    token_scores = iter(decoder.score_targets(sources, targets))
    for job in jobs:
        word_count = len(job.element.evidence)
        # Each is a log-probability for every word: the sum over its tokens. [:-1] drops the end token.
        given_all, given_inside, given_outside = (
            np.bincount(job.token_words, weights=next(token_scores)[:-1], minlength=word_count)
            for _ in job.sources
        )
        # A translated word's need of some source words is how far its log-probability falls without them.
        need_of_inside = np.minimum(given_all - given_outside, MAX_MODEL_EVIDENCE)
        need_of_outside = np.clip(given_all - given_inside, 0, MAX_MODEL_EVIDENCE)
        evidence = need_of_inside - CONTEXT_WEIGHT * need_of_outside - INCLUSION_COST
        job.element.evidence += evidence[_words_with_scores(job.token_words, word_count)]


def _words_with_scores(token_words: np.ndarray, word_count: int) -> np.ndarray:
    """Return the index of the word whose score each word uses: its own, or the last word's if a token spans several.

    If the tokens end in words [0, 2, 3], the second token covers words 1 and 2, and the result is [0, 2, 2, 3].
    """
    # For each word, this is the first token that ends in that word or a later one, or else the last token.
    first_tokens = np.searchsorted(token_words, np.arange(word_count))
    first_tokens = np.minimum(first_tokens, len(token_words) - 1)
    return token_words[first_tokens]


class _Alignment:
    """This aligns the tags of one candidate. A "run" is a span of the translation's words, by their indices."""

    def __init__(self, candidate: SegmentCandidate) -> None:
        self.candidate = candidate
        self.source = candidate.segment.text
        self.text = candidate.text
        self.root = _build_tree(candidate.segment)
        self.words = _whole_word_spans(candidate.text)  # Each punctuation mark counts as a word here.
        # This is False for the punctuation marks among `words`.
        self.is_word = np.array([_has_words(self.text[start:stop]) for start, stop in self.words], bool)

    def weigh_known_words(self, lexicon: Lexicon) -> None:
        """Give each pair of tags the evidence that needs no model."""
        for element in self.root.pairs():
            inside, outside = self._split_source(element)
            words = [self.text[start:stop] for start, stop in self.words]
            element.evidence = np.array([_known_evidence(word, inside, outside, lexicon) for word in words])
            if _has_words(inside) and not _has_words(outside):  # The tags hold the whole sentence.
                element.evidence += CERTAIN_EVIDENCE

    def scoring_jobs(self, decoder: TokenDecoder) -> list[_ScoringJob]:
        """Return a scoring job for each pair of tags that has words both inside and outside it."""
        elements = [
            element for element in self.root.pairs() if all(map(_has_words, self._split_source(element)))
        ]
        if not (elements and self.words):
            return []
        target, token_words = self._encode_translation(decoder.target_tokenizer)
        jobs = []
        for element in elements:
            inside, outside = self._split_source(element)
            texts = [self.source, inside.strip(), outside.replace("  ", " ").strip()]
            sources = [self._encode_source(text, decoder.source_tokenizer) for text in texts]
            jobs.append(_ScoringJob(element, sources, target, token_words))
        return jobs

    def place_codes(self) -> list[PlacedCode]:
        """Return every code with its offset in the translation, in order."""
        return list(self._place_children(self.root, 0, len(self.words)))

    def _split_source(self, element: _Element) -> tuple[str, str]:
        """Return the source's text inside an element, and all the rest."""
        inside = self.source[element.start : element.stop]
        outside = self.source[: element.start] + self.source[element.stop :]
        return inside, outside

    def _encode_source(self, text: str, tokenizer: Tokenizer) -> list[int]:
        segment = replace(self.candidate.segment, text=text)
        return tokenizer.encode(segment.with_placeholders(self.candidate.placeholders))

    def _encode_translation(self, tokenizer: Tokenizer) -> tuple[list[int], np.ndarray]:
        """Return the translation's ids, and for each but the end token, the index of the word in which it ends."""
        expected = [placeholder.expected for placeholder in self.candidate.placeholders]
        ids = tokenizer.encode(fill_masks(self.text, expected))
        # Both lists hold character offsets in the text as the model wrote it, with placeholders and not masks.
        word_ends = [len(fill_masks(self.text[:stop], expected)) for _, stop in self.words]
        token_ends = [len(tokenizer.decode(ids[:count])) for count in range(1, len(ids))]
        token_words = np.searchsorted(word_ends, token_ends)  # the first word that reaches each token's end
        return ids, np.minimum(token_words, len(self.words) - 1)

    def _place_children(self, parent: _Element, low: int, high: int) -> Iterator[PlacedCode]:
        """Yield the codes within an element, placed among the words from `low` up to `high`."""
        runs = self._choose_runs(parent, low, high)
        self._add_empty_runs(runs, parent, low, high)
        # No child may start after the parent's last word, even if its run is empty.
        last_offset = self._stop_of(high - 1) if high > low else self._start_of(low)
        for index in sorted(runs, key=lambda index: (runs[index], index)):
            child = parent.children[index]
            first, stop = runs[index]
            start_offset = min(self._start_of(first), last_offset)
            if child.opening:  # Every child has one; only the root has none.
                yield PlacedCode(start_offset, child.opening)
            if not child.closing:  # It is a lone code.
                continue
            inner_codes = self._place_children(child, first, stop)
            if stop > first:
                yield from inner_codes
                yield PlacedCode(self._stop_of(stop - 1), child.closing)
            else:  # The run is empty, so the pair and all the codes in it go at one offset.
                yield from (PlacedCode(start_offset, code) for _, code in inner_codes)
                yield PlacedCode(start_offset, child.closing)

    def _start_of(self, word: int) -> int:
        """Return the offset in the translation of the word with this index, or the text's end if there is none."""
        if word >= len(self.words):
            return len(self.text)
        start, _ = self.words[word]
        return start

    def _stop_of(self, word: int) -> int:
        _, stop = self.words[word]
        return stop

    def _choose_runs(self, parent: _Element, low: int, high: int) -> dict[int, Span]:
        """Return a run for each child that holds words, keyed by the child's index. No two runs overlap.

        The child with the highest evidence chooses first. A child gets no run if no word is left.
        """
        is_free = np.zeros(len(self.words), bool)
        is_free[low:high] = True
        runs = {}
        best_evidence = [child.evidence.max(initial=0) for child in parent.children]
        for index in sorted(range(len(parent.children)), key=lambda index: -best_evidence[index]):
            child = parent.children[index]
            inside = self.source[child.start : child.stop].strip()
            if child.closing and _has_words(inside) and (is_free & self.is_word).any():
                run = _best_run(np.where(self.is_word, child.evidence, 0), is_free, self.is_word)
                first, stop = self._take_in_punctuation(run, inside, is_free)
                runs[index] = first, stop
                is_free[first:stop] = False
        return runs

    def _take_in_punctuation(self, run: Span, inside: str, is_free: np.ndarray) -> Span:
        """Widen a run over the punctuation that touches it, at each end where the source's tags hold some.

        If the source has <b>好！</b>, the run "Good" grows to "Good!". `inside` is the source's text between the tags.
        """
        first, stop = run
        is_free_mark = is_free & ~self.is_word
        if not _has_words(inside[0]):
            while first > 0 and is_free_mark[first - 1] and not self._follows_space(first):
                first -= 1
        if not _has_words(inside[-1]):
            while stop < len(self.words) and is_free_mark[stop] and not self._follows_space(stop):
                stop += 1
        return first, stop

    def _follows_space(self, word: int) -> bool:
        return self.text[self._start_of(word) - 1] == " "

    def _add_empty_runs(self, runs: dict[int, Span], parent: _Element, low: int, high: int) -> None:
        """Add an empty run to `runs` for each child that has no run, such as a lone <br>.

        It goes at about the same fraction of the way through the parent as in the source. It is never inside another
        run, and these children keep their order.
        """
        within_runs = {place for first, stop in runs.values() for place in range(first + 1, stop)}
        earliest = low
        for index, child in enumerate(parent.children):
            if index in runs:
                continue
            share = (child.start - parent.start) / max(1, parent.stop - parent.start)
            # A code at either end of its parent stays at that end, whatever punctuation is there.
            is_at_an_end = share >= 1 or child.start == parent.start
            ideal_words_before = share * (high - low)
            costs = {}  # for each place, which is the index of the word that the code would stand before
            for place in range(earliest, high + 1):
                if place not in within_runs:
                    costs[place] = abs(place - low - ideal_words_before)
                    if not is_at_an_end and self._splits_punctuation(place):
                        costs[place] += SPLIT_PUNCTUATION_COST
            earliest = min(costs, key=costs.__getitem__)
            runs[index] = earliest, earliest

    def _splits_punctuation(self, word: int) -> bool:
        """Tell whether a code before this word would part a punctuation mark from its word."""
        is_inside = 0 < word < len(self.words)
        return is_inside and bool(_BESIDE_PUNCTUATION.match(self.text, pos=self._start_of(word)))


def _build_tree(segment: Segment) -> _Element:
    """Nest a segment's codes under one root."""
    root = _Element(start=0, stop=len(segment.text))
    open_elements = [root]
    for offset, code in segment.codes:
        if code.role == "close" and len(open_elements) > 1:
            element = open_elements.pop()
            element.stop = offset
            element.closing = code
            continue
        element = _Element(start=offset, stop=offset, opening=code)
        open_elements[-1].children.append(element)
        if code.role == "open":
            open_elements.append(element)
    # Any element that is still open closes in a later sentence. Here it is a lone code, and its children move up to its
    # parent.
    while len(open_elements) > 1:
        element = open_elements.pop()
        open_elements[-1].children += element.children
        element.children = []
    return root


def _whole_word_spans(text: str) -> list[Span]:
    """Return the spans of a text's words, with Chinese cut into words so that no tag lands inside a word."""
    spans = [(start, stop) for start, stop in word_spans(text) if not _CHINESE.match(text, start)]
    for chinese in _CHINESE.finditer(text):
        lengths = map(len, split_words(chinese[0]))
        spans += pairwise(accumulate(lengths, initial=chinese.start()))
    return sorted(spans)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text)) or bool(MASK.search(text))


def _known_evidence(word: str, inside: str, outside: str, lexicon: Lexicon) -> float:
    """Return a word's evidence from being the mask, or a usual translation, of something inside or outside the tags."""
    if MASK.match(word):
        return CERTAIN_EVIDENCE if word in inside else -CERTAIN_EVIDENCE
    evidence = 0.0
    if _may_come_from(word.lower(), inside, lexicon):
        evidence += LEXICON_EVIDENCE
    if _may_come_from(word.lower(), outside, lexicon):
        evidence -= LEXICON_EVIDENCE
    return evidence


def _may_come_from(word: str, source: str, lexicon: Lexicon) -> bool:
    """Tell whether a word, or a form of it, is a likely translation of any word of a source text."""
    for source_word in lexicon.words(source):
        for translation, probability in lexicon[source_word].translations.items():
            is_long_enough = len(translation) >= MIN_LOOSE_MATCH_LETTERS
            is_same = translation == word or (is_long_enough and occurs_loosely(translation, word))
            if is_same and probability > MIN_LEXICON_PROBABILITY:
                return True
    return False


def _best_run(evidence: np.ndarray, is_free: np.ndarray, is_word: np.ndarray) -> Span:
    """Return the run of free words whose evidence adds up to most. It neither starts nor ends with punctuation."""
    # These are prefix sums, so that a run's total is the difference of two entries.
    evidence_before = np.array([0, *accumulate(evidence)])
    taken_count_before = np.array([0, *np.cumsum(~is_free)])
    # Each matrix has a row for each first word, and a column for each last one. `triu` drops runs that go backwards.
    totals = evidence_before[None, 1:] - evidence_before[:-1, None]
    is_all_free = np.triu(taken_count_before[None, 1:] == taken_count_before[:-1, None])
    is_allowed = is_all_free & is_word[:, None] & is_word[None, :]
    # A broken model may give NaN scores. As zeros, those cannot win the argmax over every real total.
    best = np.argmax(np.where(is_allowed, np.nan_to_num(totals), -np.inf))
    first, last = np.unravel_index(best, totals.shape)
    return int(first), int(last) + 1
