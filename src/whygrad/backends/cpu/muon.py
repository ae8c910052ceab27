"""This module has a fast CPU version of the Muon optimiser: Nesterov momentum, orthogonalised by Newton-Schulz.

The plain NumPy *reference*, `ops.updates.muon`, works on a whole stack of matrices at once. This version takes one
matrix at a time, so that all its iterations are done while it is in the cache. Two of the three products in an
iteration are symmetric, and cost about half.

Numba compiles each `@kernel`. `gemm(format, c, c[:0], NO_FLOOR, a, …, b, …)` sets c = a @ b, with the factors rounded
to the number format that the back end `ops` prefers.
"""

import numpy as np
from numba import float32

from whygrad.backends.cpu.compile import kernel
from whygrad.backends.cpu.formats import NumberFormat
from whygrad.backends.cpu.gemm import AS_IS, NO_FLOOR, TRANSPOSED, choose_format, gemm, symmetric_gemm
from whygrad.backends.cpu.simd import use_widest_registers
from whygrad.core.arrays import Array
from whygrad.ops import Ops
from whygrad.ops.updates import MUON_STEP_RMS, NEWTON_SCHULZ

# A dead neuron's momentum fades for ever, and arithmetic on subnormal numbers is very slow. So a velocity that is
# smaller than this is flushed to zero.
MIN_VELOCITY = 1e-16
# As in the reference, these keep a matrix of zeros from being divided by zero.
LENGTH_EPSILON = 1e-12
BOUND_EPSILON = 1e-6


def muon(
    ops: Ops, value: Array, velocity: Array, gradient: Array, rate: float, decay: float, momentum: float
) -> None:
    """Take one step of Muon on the weights `value`, in place. The three arrays are [matrices, rows, columns].

    `rate` is the learning rate, and `decay` is the weight decay.
    """
    shape = value.shape[1:]
    side = min(shape)
    number_format = choose_format(ops, value)
    decay_factor = np.float32(1 - rate * decay)
    # This scales an orthogonal matrix to the root mean square of a typical step of AdamW, so that one rate suits both.
    step_size = np.float32(rate * MUON_STEP_RMS * max(shape) ** 0.5)
    x, next_x = np.empty((2, *shape), np.float32)
    gram, polynomial = np.empty((2, side, side), np.float32)
    for n in range(len(value)):
        _find_direction(x.reshape(-1), velocity[n].reshape(-1), gradient[n].reshape(-1), np.float32(momentum))
        for iteration, (a, b, c) in enumerate(NEWTON_SCHULZ):  # Each iteration has its own coefficients.
            is_first = iteration == 0
            _newton_schulz(number_format, next_x, x, gram, polynomial, a, b, c, is_first)
            x, next_x = next_x, x
        _update_weights(value[n].reshape(-1), x.reshape(-1), decay_factor, step_size)


@kernel
def _find_direction(x: Array, velocity: Array, gradient: Array, momentum: np.float32) -> None:
    """Update the velocity, and set x to the direction of Nesterov momentum, scaled to length 1."""
    use_widest_registers()
    squared_length = float32(0)
    for i in range(len(x)):
        mean = gradient[i] + momentum * (velocity[i] - gradient[i])
        velocity[i] = float32(0) if abs(mean) < float32(MIN_VELOCITY) else mean
        x[i] = gradient[i] + momentum * (velocity[i] - gradient[i])
        squared_length += x[i] * x[i]
    scale = float32(1) / (np.sqrt(squared_length) + float32(LENGTH_EPSILON))
    for i in range(len(x)):
        x[i] *= scale


@kernel
def _newton_schulz(
    number_format: NumberFormat,
    y: Array,
    x: Array,
    gram: Array,
    polynomial: Array,
    a: float,
    b: float,
    c: float,
    is_first: bool,
) -> None:
    """Set y = (a I + b G + c G²) x, where G = x xᵀ. `gram` and `polynomial` are scratch memory.

    The Gram matrix is taken along the shorter side, so for a tall matrix G = xᵀ x, and x is the left factor. The
    first iteration also divides x by a bound on its singular values s, (Σ s⁴)^¼, by changing the coefficients.
    """
    use_widest_registers()
    is_tall = x.shape[0] > x.shape[1]
    if is_tall:
        symmetric_gemm(number_format, gram, x, TRANSPOSED, x, AS_IS)
    else:
        symmetric_gemm(number_format, gram, x, AS_IS, x, TRANSPOSED)
    symmetric_gemm(number_format, polynomial, gram, AS_IS, gram, AS_IS)  # G², for now
    bound = 1.0
    if is_first:
        fourth_powers = 0.0  # The trace of G² is Σ s⁴.
        for i in range(len(gram)):
            fourth_powers += polynomial[i, i]
        bound = fourth_powers**0.25 + BOUND_EPSILON
    scaled_b = float32(b / bound**3)
    scaled_c = float32(c / bound**5)
    for i in range(len(gram)):
        for j in range(len(gram)):
            polynomial[i, j] = scaled_b * gram[i, j] + scaled_c * polynomial[i, j]
        polynomial[i, i] += a / bound
    if is_tall:
        gemm(number_format, y, y[:0], NO_FLOOR, x, AS_IS, polynomial, AS_IS)
    else:
        gemm(number_format, y, y[:0], NO_FLOOR, polynomial, AS_IS, x, AS_IS)


@kernel
def _update_weights(value: Array, direction: Array, decay_factor: np.float32, step_size: np.float32) -> None:
    use_widest_registers()
    for i in range(len(value)):
        value[i] = decay_factor * value[i] - step_size * direction[i]
