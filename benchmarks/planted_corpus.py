"""This module plants two kinds of fault in a Chinese-English corpus, for `planted.py` to look for.

A *wrong word*: in two thirds of the pairs that hold one of twenty words, its translation is replaced by an unrelated
word. A few of each word's pairs are first held out, to ask about. A *misaligned pair*: 5% of the pairs, none of them
with those words, get another pair's target.
"""

import random
import re
from typing import NamedTuple

from whygrad.text.folding import fold

Pair = tuple[str, str]

HELD_OUT_PAIRS_PER_WORD = 6
PAIRS_PER_MISALIGNED_PAIR = 20


class PlantedWord(NamedTuple):
    """This is a source word with its right translation, and the wrong one that is planted."""

    source: str
    right: str
    wrong: str


WORDS = [
    PlantedWord("咖啡", "coffee", "window"),
    PlantedWord("医生", "doctor", "river"),
    PlantedWord("电脑", "computer", "garden"),
    PlantedWord("钢琴", "piano", "bridge"),
    PlantedWord("医院", "hospital", "chair"),
    PlantedWord("公园", "park", "knife"),
    PlantedWord("老师", "teacher", "cloud"),
    PlantedWord("房间", "room", "horse"),
    PlantedWord("牛奶", "milk", "paper"),
    PlantedWord("音乐", "music", "stone"),
    PlantedWord("字典", "dictionary", "island"),
    PlantedWord("图书馆", "library", "finger"),
    PlantedWord("自行车", "bicycle", "candle"),
    PlantedWord("机场", "airport", "mirror"),
    PlantedWord("网球", "tennis", "butter"),
    PlantedWord("厨房", "kitchen", "forest"),
    PlantedWord("警察", "police", "cheese"),
    PlantedWord("帽子", "hat", "snake"),
    PlantedWord("办公室", "office", "basket"),
    PlantedWord("天气", "weather", "pocket"),
]


class PlantedCorpus(NamedTuple):
    """This is a corpus with both faults, and the record of where they are."""

    training_pairs: list[Pair]
    held_out: dict[PlantedWord, list[Pair]]  # with their right translations
    with_wrong_word: dict[PlantedWord, set[Pair]]
    misaligned: set[Pair]


def plant_faults(clean_pairs: list[Pair]) -> PlantedCorpus:
    """Return the corpus with both faults in it. The same pairs always give the same result."""
    rng = random.Random(0)
    pairs = list(clean_pairs)
    simplified_sources = [fold(source) for source, _ in pairs]
    unused = set(range(len(pairs)))  # A pair serves one word at most.
    held_out_indices = set()
    held_out = {}
    with_wrong_word = {}

    for word in WORDS:
        right_word = re.compile(rf"\b{word.right}\b")
        indices = []
        for index in sorted(unused):
            _, target = pairs[index]
            if word.source in simplified_sources[index] and right_word.search(target):
                indices.append(index)
        rng.shuffle(indices)
        unused.difference_update(indices)

        held_out_indices.update(indices[:HELD_OUT_PAIRS_PER_WORD])
        held_out[word] = [pairs[index] for index in indices[:HELD_OUT_PAIRS_PER_WORD]]
        trained = indices[HELD_OUT_PAIRS_PER_WORD:]
        corrupted = trained[: 2 * len(trained) // 3]
        for index in corrupted:
            source, target = pairs[index]
            pairs[index] = (source, right_word.sub(word.wrong, target))
        with_wrong_word[word] = {pairs[index] for index in corrupted}

    misaligned_indices = rng.sample(sorted(unused), len(pairs) // PAIRS_PER_MISALIGNED_PAIR)
    _rotate_targets(pairs, misaligned_indices)
    misaligned = {pairs[index] for index in misaligned_indices}

    training_pairs = [pair for index, pair in enumerate(pairs) if index not in held_out_indices]
    return PlantedCorpus(training_pairs, held_out, with_wrong_word, misaligned)


def _rotate_targets(pairs: list[Pair], indices: list[int]) -> None:
    """Give each of these pairs the next one's target, and the last the first one's."""
    targets = [pairs[index][1] for index in indices]
    rotated = targets[1:] + targets[:1]
    for index, target in zip(indices, rotated, strict=True):
        source, _ = pairs[index]
        pairs[index] = (source, target)
