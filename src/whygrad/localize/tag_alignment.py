"""Putting a sentence's tags round the words of its translation that answer to the words they stood round.

The model is asked how likely each word of its translation is with the tagged words alone, and with all but those.
A word that needs them, and needs little else, belongs inside. Attention would be cheaper, but points less surely.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np
import regex

from whygrad.localize.lexicon import Lexicon, cut, is_in
from whygrad.localize.marks import MARK, filled, words_of
from whygrad.localize.passages import Code
from whygrad.localize.placeholders import Carrier, Rendering
from whygrad.localize.segmentation import Codes, Stretch

SURE = 50.0  # the evidence of a mark, which is known to be inside or outside
KNOWN = 3.0  # and of a translation that the lexicon has, in nats
DOUBT = 0.5  # what a word must bring, to be taken in
_CHINESE = regex.compile(r"\p{Han}+")


@dataclass
class _Node:
    """A pair of tags, or a code that has no partner in this sentence."""

    start: int
    first: Code | None
    stop: int = 0
    last: Code | None = None
    children: list["_Node"] = field(default_factory=list)
    evidence: np.ndarray = field(default_factory=lambda: np.zeros(0))  # for each word of the translation

    def pairs(self) -> Iterator["_Node"]:
        for child in self.children:
            if child.last:
                yield child
                yield from child.pairs()


def placed(jobs: Sequence[tuple[Stretch, Rendering]], carrier: Carrier, lexicon: Lexicon) -> list[Codes]:
    """For each translation, its stretch's codes with their offsets in it."""
    trees = [_tree(stretch) for stretch, _ in jobs]
    word_spans = [_whole_words(rendering.text) for _, rendering in jobs]
    tokens, asked, sources, targets = carrier.decoder.target_tokenizer, [], [], []
    for (stretch, rendering), tree, words in zip(jobs, trees, word_spans, strict=True):
        sentence = stretch.sentence
        text = rendering.text
        expected = [one.expected for one in rendering.stand_ins]
        ids, word_of = tokens.encode(filled(text, expected)), None
        for node in tree.pairs():
            inside, outside = (
                sentence.text[node.start : node.stop],
                sentence.text[: node.start] + sentence.text[node.stop :],
            )
            node.evidence = np.array([_known(text[a:b], inside, outside, lexicon) for a, b in words])
            if _has_words(inside) and _has_words(outside) and words:
                if word_of is None:
                    ends = [len(filled(text[:stop], expected)) for _, stop in words]
                    lengths = [len(tokens.decode(ids[: n + 1])) for n in range(len(ids) - 1)]
                    word_of = np.minimum(np.searchsorted(ends, lengths), len(words) - 1)
                asked.append((node, word_of))
                for part in sentence.text, inside.strip(), outside.replace("  ", " ").strip():
                    sources.append(carrier.encoded(sentence._replace(text=part), rendering.stand_ins))
                    targets.append(ids)
            elif _has_words(inside):
                node.evidence += SURE
    scores = iter(carrier.decoder.forced(sources, targets))
    for node, word_of in asked:
        whole, alone, without = (
            np.bincount(word_of, next(scores)[:-1], len(node.evidence)) for _ in range(3)
        )
        evidence = np.minimum(whole - without, 8) - 0.5 * np.clip(whole - alone, 0, 8) - DOUBT
        node.evidence += evidence[_where_tokens_end(word_of, len(evidence))]
    return [
        list(_arranged(tree, stretch.sentence.text, rendering.text, words, 0, len(words)))
        for (stretch, rendering), tree, words in zip(jobs, trees, word_spans, strict=True)
    ]


def _whole_words(text: str) -> list[tuple[int, int]]:
    """Give the spans of the text's words, with Chinese in words too, so that no tag stands inside one."""
    spans = [(start, stop) for start, stop in words_of(text) if not _CHINESE.match(text, start)]
    for run in _CHINESE.finditer(text):
        lengths = map(len, cut(run[0]))
        spans += pairwise(accumulate(lengths, initial=run.start()))
    return sorted(spans)


def _where_tokens_end(word_of: np.ndarray, word_count: int) -> np.ndarray:
    """For each word, give the word in which its last token ends. That is a later one if the token spans several."""
    following = np.searchsorted(word_of, np.arange(word_count))
    return word_of[np.minimum(following, len(word_of) - 1)]


def _tree(stretch: Stretch) -> _Node:
    root = _Node(0, None, len(stretch.sentence.text))
    path = [root]
    for offset, code in stretch.codes:
        if code.role == "close" and len(path) > 1:
            node = path.pop()
            node.stop, node.last = offset, code
        else:
            path[-1].children.append(_Node(offset, code, offset))
            path += path[-1].children[-1:] * (code.role == "open")
    while len(path) > 1:  # These are closed in a later sentence.
        node = path.pop()
        path[-1].children += node.children
        node.children = []
    return root


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text)) or bool(MARK.search(text))


def _known(word: str, inside: str, outside: str, lexicon: Lexicon) -> float:
    if MARK.match(word):
        return SURE if word in inside else -SURE

    def is_from(text: str) -> bool:
        likely = (
            other for own in lexicon.words(text) for other, p in lexicon[own].translations.items() if p > 0.15
        )
        return any(
            other == word.lower() or (len(other) > 3 and is_in(other, word.lower())) for other in likely
        )

    return KNOWN * (is_from(inside) - is_from(outside))


def _arranged(
    node: _Node, source: str, text: str, words: list[tuple[int, int]], low: int, high: int
) -> Iterator[tuple[int, Code]]:
    """The node's children, among the translation's words from `low` up to `high`."""
    is_word = np.array([_has_words(text[a:b]) for a, b in words], bool)
    free, runs = np.zeros(len(words), bool), {}
    free[low:high] = True
    children = list(enumerate(node.children))
    for n, child in sorted(children, key=lambda pair: -pair[1].evidence.max(initial=0)):
        inside = source[child.start : child.stop].strip()
        if child.last and _has_words(inside) and (free & is_word).any():
            first, last = _best_run(np.where(is_word, child.evidence, 0), free, is_word)
            while (
                first > low
                and free[first - 1]
                and not is_word[first - 1]
                and not _has_words(inside[0])
                and text[words[first][0] - 1] != " "
            ):
                first -= 1
            while (
                last < high
                and free[last]
                and not is_word[last]
                and not _has_words(inside[-1])
                and text[words[last][0] - 1] != " "
            ):
                last += 1
            runs[n], free[first:last] = (first, last), False
    earliest, covered = low, {k for first, last in runs.values() for k in range(first + 1, last)}
    # Any other code stands as far along as it did, between the runs, and in its turn.
    for (
        n,
        child,
    ) in children:
        if n not in runs:
            share = (child.start - node.start) / max(1, node.stop - node.start)
            between = [k for k in range(earliest, high + 1) if k not in covered]
            is_end = share >= 1 or child.start == node.start
            earliest = min(
                between,
                key=lambda k: (
                    abs(k - low - share * (high - low)) + 2 * (not is_end and _is_glued(text, words, k))
                ),
            )
            runs[n] = earliest, earliest
    starts = [start for start, _ in words] + [len(text)]
    floor, ceiling = starts[low], words[high - 1][1] if high > low else starts[low]
    for n, child in sorted(children, key=lambda pair: runs[pair[0]]):
        first, last = runs[n]
        start = min(max(starts[first], floor), ceiling)
        if child.first:
            yield start, child.first
        if child.last:
            inner = _arranged(child, source, text, words, first, last)
            yield from ((offset if last > first else start, code) for offset, code in inner)
            yield words[last - 1][1] if last > first else start, child.last


def _is_glued(text: str, words: Sequence[tuple[int, int]], place: int) -> bool:
    """Whether a break before this word would part a punctuation mark from its word."""
    return 0 < place < len(words) and bool(
        regex.match(r"(?<!\s)\p{P}|(?<=[\p{Ps}\p{Pi}'’-])", text, pos=words[place][0])
    )


def _best_run(evidence: np.ndarray, free: np.ndarray, is_word: np.ndarray) -> tuple[int, int]:
    """The free words in a row, from a word to a word, whose evidence adds up to most."""
    sums, taken = np.array([0, *accumulate(evidence)]), np.array([0, *accumulate(~free * 1)])
    totals = sums[None, 1:] - sums[:-1, None]  # [first, last]
    allowed = np.triu(taken[None, 1:] == taken[:-1, None]) & is_word[:, None] & is_word[None, :]
    first, last = np.unravel_index(np.argmax(np.where(allowed, np.nan_to_num(totals), -np.inf)), totals.shape)
    return int(first), int(last) + 1
