"""This module has the two things that a softmax needs, an exponential and a maximum, in forms that vectorise.

The compiler cannot turn a loop into SIMD instructions if it calls the C library's `exp`, or takes a maximum of floats
that may be NaN. Both forms here work on the bits of a float32: 1 of sign, 8 of exponent and 23 of fraction.

Numba inlines each `@helper` into the kernel that calls it. An `@intrinsic` writes LLVM code directly.
"""

import numpy as np
from llvmlite import ir
from numba import float32, int32, types

from whygrad.backends.cpu.codegen import F32, I32, Definition, Emitter, TypingContext, define
from whygrad.backends.cpu.compile import helper, intrinsic
from whygrad.core.arrays import Array

LN_2 = 0.6931471806
LOG2_E = 1.442695041  # 1 / ln 2
# Results far smaller than e⁻⁴⁰ would make later products subnormal, and arithmetic on those is very slow.
MIN_EXPONENT = -40

EXPONENT_BIAS = 127
FRACTION_BITS = 23
ALL_BUT_SIGN = 0x7FFFFFFF


@helper
def exp(x: np.float32) -> np.float32:
    """Return eˣ for x ≤ 0, to about one part in a million, and never less than e⁻⁴⁰.

    Write x = n ln 2 + r, with n whole. Then eˣ = 2ⁿ eʳ, and r is small enough for a short Taylor series.
    """
    x = float32(MIN_EXPONENT) if x < float32(MIN_EXPONENT) else x
    n = np.floor(x * float32(LOG2_E) + float32(0.5))
    r = x - n * float32(LN_2)
    # 1 + r + r²/2! + … + r⁶/6!, by Horner's rule.
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * (float32(1 / 6) + r * series)))
    two_to_the_n = _from_bits(int32((np.int32(n) + EXPONENT_BIAS) << FRACTION_BITS))
    return series * two_to_the_n


@helper
def masked_exp(score: np.float32) -> np.float32:
    """Return `exp` of an attention score, and exactly 0 for a score that is masked with −∞."""
    return float32(0) if score == -np.inf else exp(score)


@helper
def row_max(row: Array) -> np.float32:
    """Return the largest number in a row. The floats are compared through their bits, as integers."""
    largest = int32(-(2**31))
    for i in range(len(row)):
        largest = max(largest, _flip_if_negative(_to_bits(row[i])))
    return _from_bits(_flip_if_negative(largest))


@helper
def row_max_abs(row: Array) -> np.float32:
    """Return the largest absolute value in a row."""
    largest = int32(0)
    for i in range(len(row)):
        largest = max(largest, int32(_to_bits(row[i]) & ALL_BUT_SIGN))
    return _from_bits(largest)


@helper
def _flip_if_negative(bits: np.int32) -> np.int32:
    """Make a float's bits sort as the float does. Doing it twice gives the bits back.

    Read as integers, negative floats are in reverse order, so all their bits but the sign are flipped.
    """
    return int32(bits ^ ((bits >> 31) & ALL_BUT_SIGN))


@intrinsic
def _from_bits(typing: TypingContext, bits: types.Type) -> Definition:
    """Reinterpret an int32's bits as a float32."""

    def emit(code: Emitter, bits: ir.Value) -> ir.Value:
        return code.bitcast(bits, F32)

    return define(types.float32(types.int32), emit)


@intrinsic
def _to_bits(typing: TypingContext, x: types.Type) -> Definition:
    """Reinterpret a float32's bits as an int32."""

    def emit(code: Emitter, x: ir.Value) -> ir.Value:
        return code.bitcast(x, I32)

    return define(types.int32(types.float32), emit)
