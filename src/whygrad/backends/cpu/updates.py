"""This module has fast CPU versions of the updates in `ops.updates`: AdamW, and an exponential moving average.

Numba compiles each `@kernel` into one pass over flat buffers, which hold many parameters end to end.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array
from whygrad.ops.updates import ADAM_EPSILON

# The moments of an unused embedding fade for ever, and arithmetic on subnormal numbers is very slow. So a moment
# that is smaller than this is flushed to zero.
MIN_MOMENT = 1e-30


@kernel
def adam(
    value: Array,
    first: Array,
    second: Array,
    gradient: Array,
    rate: float,
    decay: float,
    betas: tuple[float, float],
    step: int,
) -> None:
    """Take one step of AdamW on the weights `value`, in place.

    `first` and `second` are the moments, `rate` is the learning rate, and `decay` is the weight decay. `step` counts
    from 1.
    """
    use_widest_registers()
    first_share = float32(1 - betas[0])
    second_share = float32(1 - betas[1])
    # Both moments start at zero. The bias correction of the first is folded into the step size.
    step_size = float32(rate / (1 - betas[0] ** step))
    second_correction = float32(1 / (1 - betas[1] ** step))
    decay_factor = float32(1 - rate * decay)
    for i in range(len(value)):
        mean = first[i] + first_share * (gradient[i] - first[i])
        square = second[i] + second_share * (gradient[i] * gradient[i] - second[i])
        first[i] = float32(0) if abs(mean) < float32(MIN_MOMENT) else mean
        second[i] = float32(0) if square < float32(MIN_MOMENT) else square
        value[i] = decay_factor * value[i] - step_size * mean / (
            np.sqrt(square * second_correction) + float32(ADAM_EPSILON)
        )


@kernel
def blend(average: Array, new: Array, share: float) -> None:
    """Move an exponential moving average this share of the way to the new values, in place."""
    use_widest_registers()
    for i in range(len(average)):
        average[i] += float32(share) * (new[i] - average[i])
