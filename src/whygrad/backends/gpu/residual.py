"""This module has the GPU's version of `ops.residual.residual`, the reference: dropout, and then the residual sum.

Dropout's random numbers are counter-based. An element is dropped with probability `noise.rate`, by a hash of its
*counter*: the seed `noise.key` plus the element's index in the whole batch. An array may be only a part of that batch,
which starts at row `noise.first_row`.

The mask is the reference's, bit for bit, but is worked out in place in 32-bit integers, where the reference uses 64-bit
ones. The reference would also round 1 / (1 − rate) to bfloat16, and so bias every element in the same direction.
"""

import torch
from torch import Tensor

from whygrad.core.arrays import Backward
from whygrad.core.run import MAX_UINT32, Noise
from whygrad.ops import Ops

SIGN_BIT = 1 << 31


def residual(ops: Ops, skip: Tensor, branch: Tensor, noise: Noise) -> tuple[Tensor, Backward]:
    """Return y = skip + dropout(branch)."""
    if not noise.rate:
        return ops.add(skip, branch)
    is_kept = _make_mask(skip, noise)
    scale = 1 / (1 - noise.rate)

    def backward(dy: Tensor) -> tuple[Tensor, Tensor]:
        return dy, (dy * is_kept).mul_(scale)

    return torch.addcmul(skip, branch, is_kept, value=scale), backward


def _make_mask(x: Tensor, noise: Noise) -> Tensor:
    """Return whether each element of x is kept."""
    n = torch.arange(x.numel(), dtype=torch.int32, device=x.device)
    n += _as_int32(noise.key + noise.first_row * x.shape[1])
    _hash_in_place(n)
    # Flipping the sign bit subtracts 2³¹ from the unsigned value, so that the signed order is the unsigned one.
    n ^= -SIGN_BIT
    return (n >= int(noise.rate * MAX_UINT32) - SIGN_BIT).view(x.shape)


def _hash_in_place(n: Tensor) -> None:
    """Apply the lowbias32 hash that `core.run` defines. torch's integers are signed, but products wrap round alike."""
    low_halves, high_halves = n.view(torch.int16).view(-1, 2).unbind(1)
    low_halves ^= high_halves  # n ^= n >> 16
    n *= _as_int32(0x7FEB352D)
    # The mask removes the copies of the sign that the shift brings in.
    n ^= (n >> 15).bitwise_and_(MAX_UINT32 >> 15)
    n *= _as_int32(0x846CA68B)
    low_halves ^= high_halves


def _as_int32(bits: int) -> int:
    """Return the signed number that has the same lowest 32 bits."""
    return ((bits + SIGN_BIT) & MAX_UINT32) - SIGN_BIT
