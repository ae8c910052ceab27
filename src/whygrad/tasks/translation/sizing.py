"""This module fits a new translator's shape to a large corpus, and to the time given.

A *shape* is the Transformer's architecture, whose FLOPs this module also counts. The machine's speed is assumed and
never measured, so the same flags and corpus give the same shape on any machine. docs/training.md states the rule in
words.
"""

import math
from collections.abc import Sequence

from whygrad.layers.architecture import Architecture
from whygrad.tasks.sequence.defaults import suited_parameter_count
from whygrad.tasks.sequence.settings import DEFAULT_MINUTES
from whygrad.tasks.translation.settings import TranslationSettings

LARGE_CORPUS_PAIRS = 100_000  # From here on, a laptop runs out of time before it runs out of pairs.
CHARACTERS_PER_TOKEN = 5  # the characters of a pair's two sides together, for each token of its target
TOKENS_PER_MINUTE = 500_000  # about the target tokens that a laptop trains a small model on in a minute
TOKENS_PER_STEP = 2048  # the usual batch size, for a run that is given --steps

# The encoder is the deeper part, since it costs less for each layer, and runs only once in a search.
SHAPES = [
    Architecture(width=128, ffn=256, heads=4, encoder_layers=3, decoder_layers=2),
    Architecture(width=192, ffn=384, heads=4, encoder_layers=3, decoder_layers=2),
    Architecture(width=256, ffn=512, heads=4, encoder_layers=3, decoder_layers=2),
    Architecture(width=384, ffn=768, heads=6, encoder_layers=4, decoder_layers=2),
    Architecture(width=512, ffn=1536, heads=8, encoder_layers=6, decoder_layers=2),
]


def is_large(pairs: Sequence[tuple[str, str]]) -> bool:
    """Return whether the rules for a large corpus apply to these pairs."""
    return len(pairs) >= LARGE_CORPUS_PAIRS


def choose_shape(settings: TranslationSettings, pairs: Sequence[tuple[str, str]]) -> Architecture:
    """Choose the shape whose layers' parameters are nearest, by ratio, to the number that suits the time.

    That number is capped at half of the corpus's target tokens, since a larger model would learn the corpus by heart.
    """
    corpus_tokens = _estimate_target_tokens(pairs)
    minutes = _planned_tokens(settings, corpus_tokens) / TOKENS_PER_MINUTE
    suited = min(suited_parameter_count(minutes), corpus_tokens / 2)
    return min(SHAPES, key=lambda shape: abs(math.log(_layer_parameters(shape) / suited)))


def estimate_share_read(settings: TranslationSettings, pairs: Sequence[tuple[str, str]]) -> float:
    """Estimate the share of the corpus that the run will read, for sizing the vocabulary."""
    corpus_tokens = _estimate_target_tokens(pairs)
    return min(1.0, _planned_tokens(settings, corpus_tokens) / corpus_tokens)


def _estimate_target_tokens(pairs: Sequence[tuple[str, str]]) -> float:
    return sum(len(source) + len(target) for source, target in pairs) / CHARACTERS_PER_TOKEN


def _planned_tokens(settings: TranslationSettings, corpus_tokens: float) -> float:
    """Estimate how many target tokens the run will see."""
    if settings.steps:
        return settings.steps * (settings.batch_tokens or TOKENS_PER_STEP)
    if settings.epochs:
        directions = 2 if settings.learns_reverse else 1
        return settings.epochs * directions * corpus_tokens
    return (settings.minutes or DEFAULT_MINUTES) * TOKENS_PER_MINUTE


def _layer_parameters(shape: Architecture) -> int:
    """Count the weights of the layers' matrices. The embeddings are left out, as the vocabulary is not known yet."""
    attention = 4 * shape.width**2  # the query, key, value and output matrices
    feed_forward = 2 * shape.width * shape.ffn  # two matrices
    encoder = shape.encoder_layers * (attention + feed_forward)
    decoder = shape.decoder_layers * (2 * attention + feed_forward)  # self-attention and cross-attention
    return encoder + decoder


def flops_per_token(shape: Architecture) -> float:
    """Count the matrix products' arithmetic, forward and backward, for one target token and one source token."""
    square = shape.width**2
    feed_forward = 2 * shape.width * shape.ffn
    attention = (4 if shape.output_projection else 3) * square  # query, key, value and any output
    # Cross-attention makes its keys and values from the source's tokens, and the rest from the target's.
    cross_keys_and_values = 2 * square
    source_weights = (
        shape.encoder_layers * (attention + feed_forward) + shape.decoder_layers * cross_keys_and_values
    )
    decoder_layer = 2 * attention - cross_keys_and_values + feed_forward
    target_weights = shape.decoder_layers * decoder_layer + shape.target_vocabulary * shape.width
    # Each weight is multiplied and added once in the forward pass, and twice in the backward pass.
    return 6 * (source_weights + target_weights)
