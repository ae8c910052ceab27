"""Holding pairs out for validation, so that no sentence is on both sides."""

import random
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from zlib import crc32

import numpy as np

from whygrad.data.corpora.cleaning import Pair
from whygrad.text.folding import fold


class _Letters(dict[int, str | None]):
    """For `str.translate`: a letter or digit in lower case and simplified, and nothing for anything else."""

    def __missing__(self, code: int) -> str | None:
        self[code] = fold(chr(code)).casefold() if chr(code).isalnum() else None
        return self[code]


LETTERS = _Letters()


def split_pairs(pairs: list[Pair], count: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """Training pairs and up to `count` validation pairs, each in the corpus's order.

    Pairs that share a source or a target, directly or through other pairs, stay on one side. So there
    are fewer than `count` where those groups are too large, and none if all the pairs form one group.
    """
    groups = _groups(pairs)
    sizes = Counter(groups)
    order = list(sizes)
    random.Random(seed).shuffle(order)
    held, room = set(), min(count, len(pairs) - 1)
    for group in order:
        if sizes[group] <= room:
            held.add(group)
            room -= sizes[group]
    training = [pair for pair, group in zip(pairs, groups, strict=True) if group not in held]
    return training, [pair for pair, group in zip(pairs, groups, strict=True) if group in held]


def overlap(training: list[Pair], validation: list[Pair]) -> int:
    """How many validation pairs have a source or a target that training has too."""
    leaked: set[int] = set()
    for side in (0, 1):
        keys = [sentence_key(pair[side]) for pair in validation]
        shared = set(keys).intersection(sentence_key(pair[side]) for pair in training)
        leaked.update(i for i, key in enumerate(keys) if key in shared)
    return len(leaked)


def fingerprints(pairs: list[Pair], earlier: bytes = b"") -> bytes:
    """Four bytes for each sentence, from which `seen_among` can tell the overlap when the corpus is not at hand."""
    return (
        np.union1d(_hashes(chain.from_iterable(pairs)), np.frombuffer(earlier, "<u4")).astype("<u4").tobytes()
    )


def seen_among(pairs: list[Pair], seen: bytes) -> int:
    return int(was_seen(chain.from_iterable(pairs), seen).reshape(-1, 2).any(axis=1).sum())


def was_seen(texts: Iterable[str], seen: bytes) -> np.ndarray:
    return np.isin(_hashes(texts), np.frombuffer(seen, "<u4"))


def _hashes(texts: Iterable[str]) -> np.ndarray:
    keys = (sentence_key(text).encode(errors="replace") for text in texts)
    return np.fromiter(map(crc32, keys), "<u4")


def sentence_key(text: str) -> str:
    """Reduce a sentence to what its variants have in common: its letters and digits, in one case and script."""
    return text.translate(LETTERS) or text


def _groups(pairs: list[Pair]) -> list[int]:
    """For each pair, the place of the pair that stands for its group (union-find)."""
    parent = list(range(len(pairs)))

    def root(i: int) -> int:
        while parent[i] != i:
            parent[i] = i = parent[parent[i]]
        return i

    for side in (0, 1):
        first: dict[str, int] = {}
        for i, pair in enumerate(pairs):
            if (earlier := first.setdefault(sentence_key(pair[side]), i)) != i:
                parent[root(i)] = root(earlier)
    return [root(i) for i in range(len(pairs))]
