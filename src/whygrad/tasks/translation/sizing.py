"""This module fits a new translator's shape and vocabulary to a large corpus, and to the time given.

It never reads the clock, so equal flags give equal shapes. docs/training.md states the rule in words.
"""

import math
from collections.abc import Sequence

from whygrad.layers.architecture import Architecture
from whygrad.tasks.translation.settings import Settings
from whygrad.training.settings import MINUTES

LARGE_CORPUS_PAIRS = 100_000  # From here on, a laptop runs out of time before it runs out of pairs.
CHARACTERS_PER_TOKEN = 5  # That is of both sides together, for each target token.
TOKENS_PER_MINUTE = 500_000  # A laptop trains a small model about so fast.
TOKENS_PER_STEP = 2048  # A run of so many steps has such batches, unless it is told otherwise.

# The encoder is the deeper part, since it costs less for each layer, and runs only once in a search.
SHAPES = [
    Architecture(width=128, ffn=256, heads=4, encoder_layers=3, decoder_layers=2),
    Architecture(width=192, ffn=384, heads=4, encoder_layers=3, decoder_layers=2),
    Architecture(width=256, ffn=512, heads=4, encoder_layers=3, decoder_layers=2),
    Architecture(width=384, ffn=768, heads=6, encoder_layers=4, decoder_layers=2),
    Architecture(width=512, ffn=1536, heads=8, encoder_layers=6, decoder_layers=2),
]


def is_large(pairs: Sequence[tuple[str, str]]) -> bool:
    return len(pairs) >= LARGE_CORPUS_PAIRS


def suited_shape(settings: Settings, pairs: Sequence[tuple[str, str]]) -> Architecture:
    """Choose a million parameters in the layers for ten minutes, and twice as many for four times as long.

    They never outnumber half of the corpus's tokens, which a larger model would learn by heart.
    """
    corpus_tokens = _count_tokens(pairs)
    minutes = _planned_tokens(settings, corpus_tokens) / TOKENS_PER_MINUTE
    suited = min(1e6 * math.sqrt(minutes / MINUTES), corpus_tokens / 2)
    return min(SHAPES, key=lambda shape: abs(math.log(_layer_parameters(shape) / suited)))


def share_read(settings: Settings, pairs: Sequence[tuple[str, str]]) -> float:
    """Estimate how much of the corpus the run will read. A word that it never meets needs no token."""
    corpus_tokens = _count_tokens(pairs)
    return min(1.0, _planned_tokens(settings, corpus_tokens) / corpus_tokens)


def _count_tokens(pairs: Sequence[tuple[str, str]]) -> float:
    return sum(len(source) + len(target) for source, target in pairs) / CHARACTERS_PER_TOKEN


def _planned_tokens(settings: Settings, corpus_tokens: float) -> float:
    if settings.steps:
        return settings.steps * (settings.batch_tokens or TOKENS_PER_STEP)
    if settings.epochs:
        directions = 2 if settings.turns else 1
        return settings.epochs * directions * corpus_tokens
    return (settings.minutes or MINUTES) * TOKENS_PER_MINUTE


def _layer_parameters(shape: Architecture) -> int:
    attention = 4 * shape.width**2
    feed_forward = 2 * shape.width * shape.ffn
    encoder = shape.encoder_layers * (attention + feed_forward)
    decoder = shape.decoder_layers * (2 * attention + feed_forward)
    return encoder + decoder
