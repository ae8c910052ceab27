"""This module learns which words translate which, from sentence pairs alone.

The result is stored with a translation model, to flag the words that it leaves out, and guides data augmentation.

It is IBM model 1 (Brown et al. 1993), trained by expectation-maximisation in both directions. Each token divides one
count among the words of the other sentence, in proportion to each word's probability of generating that token. Those
counts, summed over the corpus, give the new probabilities. In the end, each pair of words keeps the lower of its counts
from the two directions.

A token here is one occurrence of a word. A cell is a source token with a target token of the same sentence pair, and a
link is a source word with a target word. All the cells that have the same two words share one link. So the pair
("no no", "non") has two cells and one link, not counting those of the null word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MAX_CELLS = 4_000_000  # A larger corpus is sampled down to about this number of cells.
ITERATIONS = 5
# This is added to each word's count, so that a rare word is not linked to every word of its few sentences.
SMOOTHING = 0.5
MIN_PROBABILITY = 0.04  # A less likely translation is not kept.
MAX_TRANSLATIONS = 5  # of one word
# A word's likeliest translation is sure if their link's expected count, P(target | source) and P(source | target) all
# reach these minimums.
MIN_SURE_COUNT = 2
MIN_SURE_FORWARD_PROBABILITY = 0.3
MIN_SURE_BACKWARD_PROBABILITY = 0.15
NULL_WORD = 0  # Every sentence gets this empty word, for the other language's words that translate nothing.

Sentences = Sequence[Sequence[str]]  # each as its words


class WordTranslations(NamedTuple):
    """These are the translations that were found, by source word. All words are in lower case."""

    likely: dict[str, dict[str, float]]  # the likeliest first, each with its probability
    sure: dict[str, str]  # the likeliest translation, only for the words that meet the MIN_SURE limits


class _NumberedText(NamedTuple):
    """This is one language's sentences, as one array of word ids."""

    vocabulary: list[str]
    ids: np.ndarray
    lengths: np.ndarray  # of each sentence, with its null word


def learn_translations(sources: Sentences, targets: Sentences) -> WordTranslations:
    """Find each source word's translations, from sentences that translate each other."""
    cell_count = sum(len(source) * len(target) for source, target in zip(sources, targets, strict=True))
    stride = 1 + cell_count // MAX_CELLS
    source = _number_words(sources[::stride])
    target = _number_words(targets[::stride])

    source_tokens, target_tokens = _list_cells(source.lengths, target.lengths)
    # Each cell's two word ids are packed into one integer, so that `unique` can group the cells into links.
    link_keys = source.ids[source_tokens] * len(target.vocabulary) + target.ids[target_tokens]
    links, cell_links = np.unique(link_keys, return_inverse=True)  # `cell_links` has each cell's link.
    link_sources, link_targets = np.divmod(links, len(target.vocabulary))

    counts = np.minimum(
        _expected_counts(cell_links, given_words=link_sources, generated_tokens=target_tokens),
        _expected_counts(cell_links, given_words=link_targets, generated_tokens=source_tokens),
    )
    forward = counts / np.bincount(source.ids)[link_sources]  # P(target word | source word)
    backward = counts / np.bincount(target.ids)[link_targets]  # P(source word | target word)
    is_sure = (
        (counts >= MIN_SURE_COUNT)
        & (forward >= MIN_SURE_FORWARD_PROBABILITY)
        & (backward >= MIN_SURE_BACKWARD_PROBABILITY)
    )
    kept = np.flatnonzero(
        (forward >= MIN_PROBABILITY) & (link_sources != NULL_WORD) & (link_targets != NULL_WORD)
    )

    found = WordTranslations(likely={}, sure={})
    for link in kept[np.argsort(-forward[kept], kind="stable")].tolist():  # the likeliest first
        word = source.vocabulary[link_sources[link]]
        translation = target.vocabulary[link_targets[link]]
        translations = found.likely.setdefault(word, {})
        if not translations and is_sure[link]:
            found.sure[word] = translation
        if len(translations) < MAX_TRANSLATIONS:
            translations[translation] = round(float(forward[link]), 2)
    return found


def _number_words(sentences: Sentences) -> _NumberedText:
    """Give each word an id, and start each sentence with the null word."""
    ids_by_word = {"": NULL_WORD}
    ids = []
    for words in sentences:
        ids.append(NULL_WORD)
        ids += [ids_by_word.setdefault(word.lower(), len(ids_by_word)) for word in words]
    lengths = [1 + len(words) for words in sentences]
    return _NumberedText(list(ids_by_word), np.array(ids), np.array(lengths))


def _list_cells(source_lengths: np.ndarray, target_lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the source token and the target token of every cell, as indices into each language's array of ids.

    One pair with 2 source tokens and 3 target tokens gives [0, 0, 0, 1, 1, 1] and [0, 1, 2, 0, 1, 2].
    """
    # Each source token has a row of cells, one for each token of its target sentence.
    row_lengths = np.repeat(target_lengths, source_lengths)
    row_starts = np.cumsum(row_lengths) - row_lengths
    source_tokens = np.repeat(np.arange(len(row_lengths)), row_lengths)

    sentence_starts = np.cumsum(target_lengths) - target_lengths
    first_target_tokens = np.repeat(sentence_starts, source_lengths)  # for each row
    # A cell's target token is its sentence's first, plus the cell's place in its row.
    cell_to_token_shifts = first_target_tokens - row_starts  # for each row
    target_tokens = np.arange(len(source_tokens)) + cell_to_token_shifts[source_tokens]
    return source_tokens, target_tokens


def _expected_counts(
    cell_links: np.ndarray, given_words: np.ndarray, generated_tokens: np.ndarray
) -> np.ndarray:
    """Train the model in one direction, and return how often it expects each link to be used.

    `given_words` has, for each link, its word in the language that is conditioned on. `generated_tokens` has, for each
    cell, its token in the other language.
    """
    counts: np.ndarray = np.ones(len(given_words))
    for _ in range(ITERATIONS):
        # Maximisation: a link's probability is its share of its given word's counts.
        word_totals = np.bincount(given_words, weights=counts)
        probabilities = counts / (word_totals[given_words] + SMOOTHING)
        # Expectation: each token shares one count among its cells.
        cell_probabilities = probabilities[cell_links]
        token_totals = np.bincount(generated_tokens, weights=cell_probabilities)
        counts = np.bincount(cell_links, weights=cell_probabilities / token_totals[generated_tokens])
    return counts
