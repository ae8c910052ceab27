"""This module holds token embeddings and position encodings: sinusoids, and rotary positions (RoPE).

There are T tokens, each with a vector of D numbers. For RoPE, that vector is divided into H heads of d numbers. Each
operation returns its output and a function `backward`, which takes ∂loss/∂output. For a look-up in a table, `backward`
adds the table's gradient into `dtable` and returns nothing, since token ids have no gradient.
"""

import math
from typing import Any

from whygrad.core.arrays import Array, Backward, namespace, scatter_add
from whygrad.core.operation import described
from whygrad.messages import Message


@described(Message("each token's row of the table, times √D"))
def embed(ids: Array, table: Array) -> tuple[Array, Backward]:
    """y = √D × the table's row for each id. A row's gradient is the sum over every use of its token."""
    scale = math.sqrt(table.shape[1])
    y = table[ids, :] * scale  # [T, D]

    def backward(dy: Array, dtable: Array) -> None:
        scatter_add(dtable, ids, dy * scale)

    return y, backward


@described(Message("a row of the table for each id"))
def look_up(ids: Array, table: Array) -> tuple[Array, Backward]:
    """y = the table's row for each id. A row's gradient is the sum over every use of it."""
    y = table[ids, :]  # [T, D]

    def backward(dy: Array, dtable: Array) -> None:
        scatter_add(dtable, ids, dy)

    return y, backward


@described(Message("sines and cosines of each token's position"))
def sinusoids(positions: Array, width: int, layout: str, dtype: Any) -> tuple[Array, Backward]:
    """Pair i of a row holds the sine and the cosine of position / 10000^(2i / D). Nothing here is learned.

    The layout "alternating" puts sines in the even columns and cosines in the odd ones;
    "halves" puts all the sines first.
    """
    xp = namespace(positions)
    even = xp.arange(0, width, 2, dtype=xp.float64, device=positions.device)
    angles = positions[:, None] / 10000 ** (even / width)  # [T, D / 2]
    waves = xp.stack([xp.sin(angles), xp.cos(angles)], axis=2 if layout == "alternating" else 1)
    y = xp.astype(xp.reshape(waves, (positions.shape[0], width)), dtype)

    def backward(dy: Array) -> None:
        return None

    return y, backward


@described(Message("rotary positions: each pair of numbers, turned by its position"))
def rotate(x: Array, positions: Array, head_width: int, base: float) -> tuple[Array, Backward]:
    """RoPE: in each head, columns i and i + d / 2 are a point, rotated by the angle position / base^(2i / d).

    A rotated query's dot product with a rotated key then depends on their positions only through their distance.
    The gradient is rotated back by the same angle.
    """
    xp = namespace(x)
    even = xp.arange(0, head_width, 2, dtype=xp.float64, device=x.device)
    angles = positions[:, None, None] / base ** (even / head_width)  # [T, 1, d / 2]
    cos = xp.astype(xp.cos(angles), x.dtype)
    sin = xp.astype(xp.sin(angles), x.dtype)
    y = _rotate_pairs(x, cos, sin)

    def backward(dy: Array) -> Array:
        return _rotate_pairs(dy, cos, -sin)

    return y, backward


def _rotate_pairs(x: Array, cos: Array, sin: Array) -> Array:
    """Rotate each point (a, b) to (a cos − b sin, b cos + a sin)."""
    xp = namespace(x)
    halves = xp.reshape(x, (x.shape[0], -1, 2, cos.shape[-1]))  # [T, H, 2, d / 2]
    a = halves[:, :, 0, :]
    b = halves[:, :, 1, :]
    return xp.reshape(xp.stack([a * cos - b * sin, b * cos + a * sin], axis=2), x.shape)
