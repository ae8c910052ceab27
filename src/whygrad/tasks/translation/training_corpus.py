"""This module turns a dataset into a model's tokens, and records the corpus's statistics in the model's config.

A *bundle* is the network with its tokenizers and its config. A run has one direction, or two if it learns both ways;
lists here have an item for each. A *slot* is a placeholder token that stands for a number, a name or the like. A
direction's `SlotAugmenter` makes versions of its pairs that teach the model to copy slots, and builds its *lexicon*:
the source words, with their counts and translations. A tokenizer that *folds* turns traditional Chinese into
simplified.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from whygrad.data.corpora.split import fingerprints
from whygrad.errors import InputError
from whygrad.localize.item_finder import finder_for
from whygrad.localize.slot_training import SlotAugmenter
from whygrad.messages import Message, Option
from whygrad.tasks.sequence.records import Say
from whygrad.tasks.translation.batches import TokenizedCorpus
from whygrad.tasks.translation.dataset import PairDataset, Pairs
from whygrad.tasks.translation.directions import reverse_direction
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.text.folding import fold

DEFAULT_MAX_LENGTH = 256  # in tokens, of either side of a pair

# The limit on a source's length is this quantile of the training sources' lengths, times the margin. A longer source is
# translated in parts.
LONGEST_SOURCE_QUANTILE = 0.999
LONGEST_SOURCE_MARGIN = 1.25
MIN_LONGEST_SOURCE = 32
# The limit on a translation's length, as a multiple of its source's, is this quantile of that ratio in training.
LENGTH_RATIO_QUANTILE = 0.995
MIN_LENGTH_RATIO = 2.0

Item = TypeVar("Item")


class TrainedDirection(NamedTuple):
    """This is the model and the training pairs, both turned to one direction."""

    bundle: TranslationModel
    pairs: Pairs


def list_directions(
    bundle: TranslationModel, dataset: PairDataset, settings: TranslationSettings
) -> list[TrainedDirection]:
    """Return the directions that the run trains, with the corpus's own first."""
    directions = [TrainedDirection(bundle, dataset.training)]
    if settings.learns_reverse:
        directions.append(TrainedDirection(reverse_direction(bundle), dataset.reverse_direction().training))
    return directions


def fold_targets(pairs: Pairs) -> Pairs:
    """Turn the targets' traditional Chinese characters into simplified ones."""
    return [(source, fold(target)) for source, target in pairs]


def make_slot_augmenters(
    bundle: TranslationModel, dataset: PairDataset, settings: TranslationSettings
) -> list[SlotAugmenter | None]:
    """Make each direction's slot augmenter, for a model that exists already.

    A model that has no lexicon, such as a published one, gets no augmenter. A lexicon built from the new pairs alone
    would wrongly mark most of the words that the model knows as unseen.
    """
    augmenters: list[SlotAugmenter | None] = []
    for direction in list_directions(bundle, dataset, settings):
        config = direction.bundle.config
        if not config.lexicon:
            augmenters.append(None)
            continue
        source_tokenizer = direction.bundle.source_tokenizer
        pairs = fold_targets(direction.pairs) if direction.bundle.target_tokenizer.folds else direction.pairs
        augmenters.append(SlotAugmenter(pairs, finder_for(config, source_tokenizer), source_tokenizer.folds))
    return augmenters


def tokenize_directions(
    bundle: TranslationModel,
    dataset: PairDataset,
    augmenters: list[SlotAugmenter | None],
    settings: TranslationSettings,
    say: Say,
) -> list[TokenizedCorpus]:
    """Tokenize each direction's pairs and their augmented versions, and leave out pairs that are too long."""
    directions = list_directions(bundle, dataset, settings)
    corpora = [
        _tokenize(direction, augmenter, settings)
        for direction, augmenter in zip(directions, augmenters, strict=True)
    ]
    skipped = len(dataset.training) - len(corpora[0].usable)
    if skipped:
        say(
            Message(
                "Skipped {count:,} pairs with more tokens than {limits} allows.",
                count=skipped,
                limits=_describe_limits(settings),
            )
        )
    return corpora


def _tokenize(
    direction: TrainedDirection, augmenter: SlotAugmenter | None, settings: TranslationSettings
) -> TokenizedCorpus:
    """Tokenize one direction, and refuse it if no pair is short enough."""
    bundle, pairs = direction
    versions = augmenter.augmented_pairs(bundle.config.slots) if augmenter else ()
    max_length = settings.max_length or DEFAULT_MAX_LENGTH
    corpus = TokenizedCorpus(pairs, bundle.source_tokenizer, bundle.target_tokenizer, max_length, versions)
    if settings.batch_tokens:  # A pair that alone would overfill a batch is skipped too.
        fits_batch = corpus.target.lengths[corpus.usable] <= settings.batch_tokens
        corpus.usable = corpus.usable[fits_batch]
    if len(corpus.usable) == 0:
        raise InputError(
            Message(
                "Every pair has more tokens than {limits} allows. Raise that.",
                limits=_describe_limits(settings),
            )
        )
    return corpus


def _describe_limits(settings: TranslationSettings) -> Message | Option:
    max_length = Option("--max-length", settings.max_length or DEFAULT_MAX_LENGTH)
    if not settings.batch_tokens:
        return max_length
    return Message(
        "{max_length} or {batch_tokens}",
        max_length=max_length,
        batch_tokens=Option("--batch-tokens", settings.batch_tokens),
    )


def record_corpus_in_config(
    bundle: TranslationModel, dataset: PairDataset, corpora: list[TokenizedCorpus], is_fine_tuning: bool
) -> TranslationModel:
    """Give the model's config limits on lengths that suit the training pairs, and their sentences' hashes."""
    # The hashes of any earlier training are kept.
    seen = fingerprints(dataset.training, bundle.config.seen)

    def record(config: TranslatorConfig, corpus: TokenizedCorpus) -> TranslatorConfig:
        """Return one direction's config, with its own lengths."""
        source_lengths = corpus.source.lengths[corpus.usable]
        ratios = corpus.target.lengths[corpus.usable] / source_lengths
        longest = int(LONGEST_SOURCE_MARGIN * np.quantile(source_lengths, LONGEST_SOURCE_QUANTILE))
        longest = max(MIN_LONGEST_SOURCE, longest)
        ratio = round(max(MIN_LENGTH_RATIO, float(np.quantile(ratios, LENGTH_RATIO_QUANTILE))), 2)
        if is_fine_tuning:  # The model still handles the lengths of its earlier training.
            longest = max(longest, config.longest_source)
            ratio = max(ratio, config.length_ratio)
        return replace(config, longest_source=longest, length_ratio=ratio, seen=seen)

    return change_configs(bundle, record, corpora)


def change_configs(
    bundle: TranslationModel,
    change: Callable[[TranslatorConfig, Item], TranslatorConfig],
    items: Sequence[Item],
) -> TranslationModel:
    """Apply `change` to the config of each direction that is trained, with that direction's item."""
    config = change(bundle.config, items[0])
    if config.reverse and len(items) > 1:
        config = replace(config, reverse=change(config.reverse, items[1]))
    return bundle._replace(config=config)
