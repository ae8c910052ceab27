"""This module has fast CPU versions of dropout and the residual sum, which are fused into one pass.

The dropout mask is never stored, because its random numbers are counter-based. An element is dropped with probability
`noise.rate`, by a hash of its *counter*: the seed `noise.key` plus the element's index in the whole batch. An array may
be only a part of that batch, which starts at row `noise.first_row`. So the backward pass works the same mask out again.
It is the mask of the NumPy version in `ops.residual`, bit for bit.

An operation returns its output and `backward`, which turns dy = ∂loss/∂y into the inputs' gradients. `ops` is the set
of all operations. Numba compiles each `@kernel`, and inlines each `@helper`.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, uint32

from whygrad.backends.cpu.compile import helper, kernel
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array, Backward
from whygrad.core.run import MAX_UINT32, Noise
from whygrad.ops import Ops


class _Mask(NamedTuple):
    """These three numbers decide the dropout mask of a flattened array."""

    first_counter: np.uint32  # that of the first element
    threshold: np.uint32  # the least hash that is kept
    scale: np.float32  # what a kept element is multiplied by


def residual(ops: Ops, skip: Array, branch: Array, noise: Noise) -> tuple[Array, Backward]:
    """Return y = skip + dropout(branch)."""
    if not noise.rate:
        return ops.add(skip, branch)
    mask = _make_mask(noise, width=skip.shape[1])
    y = np.empty_like(skip)
    _add_masked(y.reshape(-1), skip.reshape(-1), branch.reshape(-1), *mask)

    def backward(dy: Array) -> tuple[Array, Array]:
        return dy, _apply_mask(dy, mask)

    return y, backward


def dropout(x: Array, noise: Noise) -> tuple[Array, Backward]:
    """Return y = m x, where m is 0 for a dropped element and 1 / (1 − rate) for a kept one."""
    mask = _make_mask(noise, width=x.shape[1])

    def backward(dy: Array) -> Array:
        return _apply_mask(dy, mask)

    return _apply_mask(x, mask), backward


def _make_mask(noise: Noise, width: int) -> _Mask:
    return _Mask(
        first_counter=np.uint32((noise.key + noise.first_row * width) & MAX_UINT32),
        threshold=np.uint32(int(noise.rate * MAX_UINT32)),
        scale=np.float32(1 / (1 - noise.rate)),
    )


def _apply_mask(x: Array, mask: _Mask) -> Array:
    y = np.empty(x.shape, np.float32)
    _copy_masked(y.reshape(-1), x.reshape(-1), *mask)
    return y


@helper
def _hash(n: np.uint32) -> np.uint32:
    """Return the lowbias32 hash that `core.run` defines. Without the casts, Numba would widen it to 64 bits."""
    n = uint32(uint32(n ^ (n >> uint32(16))) * uint32(0x7FEB352D))
    n = uint32(uint32(n ^ (n >> uint32(15))) * uint32(0x846CA68B))
    return uint32(n ^ (n >> uint32(16)))


@kernel
def _add_masked(
    y: Array, skip: Array, branch: Array, first_counter: np.uint32, threshold: np.uint32, scale: np.float32
) -> None:
    use_widest_registers()
    for i in range(len(y)):
        is_kept = _hash(uint32(first_counter + uint32(i))) >= threshold
        y[i] = skip[i] + branch[i] * (scale if is_kept else float32(0))


@kernel
def _copy_masked(
    y: Array, x: Array, first_counter: np.uint32, threshold: np.uint32, scale: np.float32
) -> None:
    use_widest_registers()
    for i in range(len(x)):
        is_kept = _hash(uint32(first_counter + uint32(i))) >= threshold
        y[i] = x[i] * (scale if is_kept else float32(0))
