"""This package holds layers: operations together with the parameters that they learn.

The names that it exports are public, for users' own models.
"""

from whygrad.core.initialisers import constant, he, normal, ones, uniform, xavier, zeros
from whygrad.core.operation import described
from whygrad.core.sentences import Sentences
from whygrad.layers.architecture import Architecture
from whygrad.layers.basic import Dense, Embedding, LayerNorm, in_turn
from whygrad.layers.sublayers import FeedForward, SelfAttention

__all__ = [
    "Architecture",
    "Dense",
    "Embedding",
    "FeedForward",
    "LayerNorm",
    "SelfAttention",
    "Sentences",
    "constant",
    "described",
    "he",
    "in_turn",
    "normal",
    "ones",
    "uniform",
    "xavier",
    "zeros",
]
