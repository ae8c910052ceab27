"""This module gives kernels a SIMD vector of float32, for loops that the compiler does not vectorise well.

The kernels are the CPU back end's Numba functions. A vector lives in registers, and each of its numbers is a *lane*. It
may have any number of lanes: LLVM splits it into whatever registers the processor has.

An `@intrinsic` is a Numba function that writes LLVM code. Its arguments are types, and its inner `emit` gets their
values and writes the instructions (see `codegen.py`). A signature is written as `result_type(argument_types)`, so
`a(a, b)` returns the type of `a`.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import DataModelManager
from numba.extending import models, register_model

from whygrad.backends.cpu.codegen import F32, Definition, Emitter, TypingContext, define
from whygrad.backends.cpu.compile import intrinsic

# A number of lanes must be known at compile time, as a tuple's length is. So it is passed as a tuple that long.
Lanes = tuple[int, ...]

_MAY_REORDER = ("reassoc", "contract")  # LLVM's fast-math flags


class Vector(types.Type):
    """This is Numba's type for a vector with a given number of lanes."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """This tells Numba to represent a `Vector` as LLVM's own vector type."""

    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(F32, vector.lanes))


def lanes(count: int) -> Lanes:
    """Return a number of lanes in the form that kernels take. `len` gives the number back."""
    return (0,) * count


@intrinsic
def use_widest_registers(typing: TypingContext) -> Definition:
    """Let LLVM vectorise the calling kernel's loops to 512 bits. On Intel it would otherwise stop at 256."""

    def emit(code: Emitter) -> None:
        # llvmlite's own `add` accepts only a few attributes, so this goes round it.
        set.add(code.function.attributes, '"prefer-vector-width"="512"')

    return define(types.none(), emit)


@intrinsic
def zeros(typing: TypingContext, lanes: types.UniTuple) -> Definition:
    """Return a vector of zeros."""

    def emit(code: Emitter, _: ir.Value) -> ir.Value:
        return ir.VectorType(F32, len(lanes))(None)

    return define(Vector(len(lanes))(lanes), emit)


@intrinsic
def load(
    typing: TypingContext, matrix: types.Array, row: types.Type, column: types.Type, lanes: types.UniTuple
) -> Definition:
    """Return matrix[row, column : column + len(lanes)] as a vector."""

    def emit(code: Emitter, array: ir.Value, row: ir.Value, column: ir.Value, _: ir.Value) -> ir.Value:
        return code.read(ir.VectorType(F32, len(lanes)), _point_to_element(code, matrix, array, row, column))

    return define(Vector(len(lanes))(matrix, types.intp, types.intp, lanes), emit)


@intrinsic
def store(
    typing: TypingContext, matrix: types.Array, row: types.Type, column: types.Type, vector: Vector
) -> Definition:
    """Write a vector into a row of a matrix, from that column on."""

    def emit(code: Emitter, array: ir.Value, row: ir.Value, column: ir.Value, vector: ir.Value) -> None:
        code.write(vector, _point_to_element(code, matrix, array, row, column))

    return define(types.none(matrix, types.intp, types.intp, vector), emit)


@intrinsic
def add_scaled(typing: TypingContext, total: Vector, factor: types.Type, vector: Vector) -> Definition:
    """Return total + factor × vector, where the factor is one number. With 1 or −1 it adds or subtracts."""

    def emit(code: Emitter, total: ir.Value, factor: ir.Value, vector: ir.Value) -> ir.Value:
        factors = code.broadcast(factor, total.type.count)
        return code.multiply_add(factors, vector, total, fastmath=_MAY_REORDER)

    return define(total(total, types.float32, vector), emit)


@intrinsic
def multiply(typing: TypingContext, a: Vector, b: Vector) -> Definition:
    """Return a × b in each lane."""

    def emit(code: Emitter, a: ir.Value, b: ir.Value) -> ir.Value:
        return code.fmul(a, b, flags=("contract",))

    return define(a(a, b), emit)


@intrinsic
def reciprocal(typing: TypingContext, a: Vector) -> Definition:
    """Return 1 / a in each lane."""

    def emit(code: Emitter, a: ir.Value) -> ir.Value:
        return code.fdiv(a.type(1.0), a)

    return define(a(a), emit)


@intrinsic
def maximum(typing: TypingContext, a: Vector, b: Vector) -> Definition:
    """Return the larger of a and b in each lane."""

    def emit(code: Emitter, a: ir.Value, b: ir.Value) -> ir.Value:
        return code.select(code.fcmp_ordered(">", a, b), a, b)

    return define(a(a, b), emit)


@intrinsic
def sum_lanes(typing: TypingContext, a: Vector) -> Definition:
    """Return the sum of a vector's lanes: a horizontal sum."""
    reduction = f"llvm.vector.reduce.fadd.v{a.lanes}f32"

    def emit(code: Emitter, a: ir.Value) -> ir.Value:
        return code.call_named(reduction, F32, F32(-0.0), a, fastmath=_MAY_REORDER)  # It starts from −0.

    return define(types.float32(a), emit)


@intrinsic
def any_at_least(typing: TypingContext, a: Vector, b: Vector) -> Definition:
    """Return whether a ≥ b in any lane."""

    def emit(code: Emitter, a: ir.Value, b: ir.Value) -> ir.Value:
        bit_per_lane = code.bitcast(code.fcmp_ordered(">=", a, b), ir.IntType(a.type.count))
        return code.icmp_unsigned("!=", bit_per_lane, bit_per_lane.type(0))

    return define(types.boolean(a, b), emit)


def _point_to_element(
    code: Emitter, array_type: types.Array, array: ir.Value, row: ir.Value, column: ir.Value
) -> ir.Value:
    """Return a pointer to array[row, column]."""
    parts = code.array(array_type, array)
    return cgutils.get_item_pointer(code.context, code.builder, array_type, parts, [row, column])
