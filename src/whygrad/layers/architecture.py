"""This module holds the settings that tell one Transformer from another. A model calls them its *shape*.

`Architecture` is the shape of a translator, and `models.gpt.GPTShape` is that of a language model. Both extend
`LayerSettings`, which is all that the sub-layers read. The fields' names are also the keys in model.json.
"""

from dataclasses import dataclass
from typing import Literal

from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.ops.norm import EPSILON

MAX_SUGGESTED_HEADS = 16  # An error message suggests numbers of heads that would fit, up to this limit.


class ShapeError(InputError):
    """The sizes of a model do not fit together. `problem` says how, without the advice on which flag to change."""

    problem: Message

    @classmethod
    def with_advice(cls, problem: Message, advice: Message) -> "ShapeError":
        """Make the error. In the advice, a field such as {--width} is shown as a flag, or as a Python argument."""
        error = cls(Message("{problem}. {advice}", problem=problem, advice=advice))
        error.problem = problem
        return error


class LayerSettings:
    """These are the settings that the sub-layers read from a model's shape.

    This is not a dataclass. A subclass declares again, as dataclass fields, the settings that can vary in its kind of
    model, and the others keep the values given here.
    """

    width: int  # the numbers in each token's vector
    ffn: int  # the neurons in a feed-forward network's hidden layer
    heads: int
    activation: str  # of the feed-forward network
    gated: bool = False  # whether that network has a gate, as in SwiGLU
    biases: bool = True  # whether dense layers have biases

    norm: Literal["before", "after"] = "before"  # pre-norm, or post-norm (after the residual sum)
    norm_operation: str = "layer_norm"
    norm_parameters: int = 2  # how many the norm learns: a gain and a bias (2), a gain (1), or none (0)
    norm_epsilon: float = EPSILON

    head_width: int | None = None  # the width of one head, or None for width / heads
    relu_on_qkv: bool = False  # whether queries, keys and values go through a ReLU
    output_projection: bool = True  # whether a dense layer follows when the heads have been joined

    # Each of these chooses a kind of self-attention from `attention_variants.py`.
    key_heads: int | None = None  # grouped-query attention: the number of key and value heads, if fewer
    rotary_base: float | None = None  # rotary positions (RoPE): the base of their angles
    distances: int = 0  # relative position bias: how many ranges of distance each head learns a bias for

    @property
    def width_of_head(self) -> int:
        """The width of one head, whether `head_width` gives it or not."""
        return self.head_width or self.width // self.heads

    def check_heads(self) -> None:
        """Require `heads` to divide the width, unless `head_width` is given, and `key_heads` to divide `heads`."""
        if not self.head_width and self.width % self.heads:
            raise ShapeError.with_advice(
                Message("{heads} heads do not divide the width {width}", heads=self.heads, width=self.width),
                Message(
                    "Change {--width}, or give {--heads} one of {divisors}.",
                    divisors=_list_divisors(self.width),
                ),
            )
        if self.key_heads and self.heads % self.key_heads:
            raise ShapeError.with_advice(
                Message(
                    "{heads} heads cannot share {key_heads} heads of keys and values equally",
                    heads=self.heads,
                    key_heads=self.key_heads,
                ),
                Message("Give {--kv-heads} one of {divisors}.", divisors=_list_divisors(self.heads)),
            )


@dataclass(frozen=True)
class Architecture(LayerSettings):
    """The shape of an encoder-decoder Transformer. `LayerSettings` explains the fields that it shares.

    The first group of fields describes the plain Transformer. The later groups add variants, which are off by default.
    """

    source_vocabulary: int = 8000
    target_vocabulary: int = 8000
    width: int = 128
    ffn: int = 512
    heads: int = 4
    encoder_layers: int = 3
    decoder_layers: int = 3
    norm: Literal["before", "after"] = "before"
    activation: str = "relu"
    # The layout of the position encodings: sines and cosines in turn, all the sines first, or no encodings.
    sinusoids: Literal["alternating", "halves", "none"] = "alternating"
    shared_embedding: bool = True  # one table for both languages
    tied_output: bool = True  # the target's table is also the output layer's weights

    # For `--preset classic`, the variant of the Transformer that the course works through.
    relu_on_qkv: bool = False
    output_projection: bool = True
    embedding_init: Literal["normal", "xavier"] = "normal"

    # The id of a token whose embedding is never trained. A pretrained Marian translator's start token must stay zero.
    frozen_token: int | None = None

    # For a norm other than the layer norm, such as RMSNorm or a user's own.
    norm_operation: str = "layer_norm"
    norm_parameters: int = 2
    norm_epsilon: float = EPSILON

    # For T5.
    biases: bool = True
    head_width: int | None = None
    gated: bool = False
    distances: int = 0

    def __post_init__(self) -> None:
        """Refuse sizes that no Transformer can have."""
        for name in ("width", "ffn", "heads", "encoder_layers", "decoder_layers"):
            size = getattr(self, name)
            if size < 1:
                raise InputError(
                    Message("The model's {name} must be at least 1, not {size}.", name=name, size=size)
                )
        if self.width % 2:
            raise InputError(
                Message(
                    "{--width} must be even, to hold pairs of a sine and a cosine; not {width}.",
                    width=self.width,
                )
            )
        self.check_heads()


def _list_divisors(number: int) -> Message:
    divisors = [divisor for divisor in range(1, MAX_SUGGESTED_HEADS + 1) if number % divisor == 0]
    return join(divisors, LIST_COMMA)
