"""This module learns a new translator's two tokenizers from its corpus.

It decides how large each vocabulary is, and whether the two languages share one. text/tokenizers.py does the learning
itself. To *fold* a text is to turn its traditional Chinese characters into simplified ones. A *preset* is a named
architecture (its `shape`) with its kind of tokens. *Merged pieces* are the subwords that byte-pair encoding (BPE) adds.
"""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from whygrad.layers.architecture import Architecture
from whygrad.localize.item_finder import is_word_list
from whygrad.localize.lexicon import split_words
from whygrad.tasks.translation import sizing
from whygrad.tasks.translation.presets import Preset, choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.text.folding import fold
from whygrad.text.tokenizers import MAX_BPE_SENTENCES, START_BACK, Characters, Subwords, Tokenizer, Words

# The number of merged pieces is this times the square root of the number of characters that the run will read.
MERGED_PIECES_PER_ROOT_CHARACTER = 2.5
MAX_MERGED_PIECES = 32_000
COMPARED_TEXTS = 5000  # the texts of each side that are read, to tell whether the two share a script
MIN_COMMON_LETTER_SHARE = 0.3  # the overlap of the sides' letters above which they share a vocabulary


class LearnedTokenizers(NamedTuple):
    """These are a new model's tokenizers, and the preset's shape with their sizes filled in."""

    source: Tokenizer
    target: Tokenizer
    shape: Architecture


def learn_tokenizers(
    pairs: list[tuple[str, str]],
    settings: TranslationSettings,
    folds: bool,
    slots: Sequence[str] = (),
    folds_target: bool = False,
) -> LearnedTokenizers:
    """Learn the tokenizers.

    `folds` says whether the source is folded, and `folds_target` the same for the target. `slots` are placeholders for
    numbers and the like, such as ⟦number1⟧, which each get a token.

    A model for both directions has one vocabulary, with a start token for each direction.
    """
    preset = choose_preset(settings, pairs)
    # BPE learns from an evenly spaced sample of a large corpus. Words and characters are counted in all of it.
    stride = math.ceil(len(pairs) / MAX_BPE_SENTENCES) if preset.tokens == "subword" else 1
    sample = pairs[::stride]
    sources = [fold(source) if folds else source for source, _ in sample]
    targets = [fold(target) if folds_target else target for _, target in sample]
    is_shared = settings.learns_reverse or (
        preset.shape.shared_embedding and _can_share_vocabulary(sources, targets)
    )
    extra_starts = [START_BACK] if settings.learns_reverse else []  # the reverse direction's start token
    # This is the ratio of the text that the run will read to the text of the sample.
    read_to_sample_ratio = (
        stride * sizing.estimate_share_read(settings, pairs) if sizing.is_large(pairs) else 1
    )

    def learn(texts: list[str]) -> Tokenizer:
        if preset.tokens != "subword":
            return _learn_words_or_characters(texts, preset, settings.vocab, extra_starts)
        size = settings.vocab or _choose_subword_count(texts, read_to_sample_ratio) + len(slots)
        if is_shared and (folds or folds_target):
            texts = [_set_chinese_words_apart(text) for text in texts]
        # `whole` tokens are never split, and `silent` ones spell no text.
        return Subwords.learn(texts, size, whole=slots, silent=extra_starts)

    if is_shared:
        target_tokenizer = learn(sources + targets)
        source_tokenizer = copy.copy(target_tokenizer)
    else:
        target_tokenizer = learn(targets)
        source_tokenizer = learn(sources)
    source_tokenizer.folds = folds
    target_tokenizer.folds = folds_target
    # The reverse direction writes the source language, so the source's tokenizer gets its start token.
    if settings.learns_reverse:
        source_tokenizer.start = source_tokenizer.pieces.index(START_BACK)
    shape = replace(
        preset.shape,
        shared_embedding=is_shared,
        source_vocabulary=len(source_tokenizer),
        target_vocabulary=len(target_tokenizer),
    )
    return LearnedTokenizers(source_tokenizer, target_tokenizer, shape)


def _learn_words_or_characters(
    texts: list[str], preset: Preset, max_size: int | None, extra_starts: list[str]
) -> Tokenizer:
    """Learn a vocabulary of whole words or of characters, which ends with the extra start tokens."""
    tokenizer_class = Words if preset.tokens == "word" else Characters
    room = max_size - len(extra_starts) if max_size else None
    learned = tokenizer_class.learn(texts, room, preset.min_count)
    return tokenizer_class(learned.pieces + extra_starts)


def _choose_subword_count(texts: list[str], read_to_sample_ratio: float) -> int:
    """Choose a vocabulary's size: the bytes, the characters, and more merged pieces the more text the run reads."""
    text = "".join(texts)
    characters = len(set(text) - {" "})
    merged = round(MERGED_PIECES_PER_ROOT_CHARACTER * math.sqrt(read_to_sample_ratio * len(text)))
    if is_word_list(texts):  # Single words are mapped letter by letter, which merged pieces would hide.
        merged = 0
    # `MIN_SIZE` counts the special tokens, the bytes, the space, and one character, which `characters` has too.
    return Subwords.MIN_SIZE - 1 + characters + min(merged, MAX_MERGED_PIECES)


def _set_chinese_words_apart(text: str) -> str:
    """Keep SentencePiece from learning pieces that span two Chinese words, or that join a space to one.

    A vocabulary that is shared with a spaced language starts every text with a space. Without this, a Chinese word
    would be cut one way at the start of a sentence and another way within it. So each word gets a space, which ends a
    piece, and then a tab, which is of another script and so never joins it. For example, 我的老师 is set apart as 我,
    的 and 老师.
    """

    def separate_words(chinese: regex.Match[str]) -> str:
        return "".join(f" \t{word}" for word in split_words(chinese[0]))

    return regex.sub(r"\p{Han}+", separate_words, text)  # each run of Chinese characters


def _can_share_vocabulary(sources: list[str], targets: list[str]) -> bool:
    """Return whether the sides are alike enough for one vocabulary. If not, sharing would only double the output layer.

    They must have letters in common, and be both prose or both lists of single words.
    """
    target_shares = _letter_shares(targets)
    # This is the overlap of the two sides' distributions of letters, from 0 to 1.
    common = sum(
        min(share, target_shares.get(letter, 0)) for letter, share in _letter_shares(sources).items()
    )
    return common > MIN_COMMON_LETTER_SHARE and is_word_list(sources) == is_word_list(targets)


def _letter_shares(texts: list[str]) -> dict[str, float]:
    counts = Counter(filter(str.isalnum, "".join(texts[:COMPARED_TEXTS])))
    total = counts.total()
    return {letter: count / total for letter, count in counts.items()}
