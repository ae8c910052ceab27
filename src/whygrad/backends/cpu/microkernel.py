"""This module has the GEMM micro-kernel: the innermost loop of a matrix product, written as LLVM code.

For c = a @ b, it keeps the sums for a few rows of the result in SIMD registers. For each step of the sum it loads one
row of `b`, broadcasts one cell of `a` for each of those rows, and adds their products to the sums. A *cell* is four
bytes, and holds one float32, two bfloat16 or int16, or four int8. Only the instruction that multiplies cells depends on
the number format, so one loop serves them all. In the format with *two terms*, each row of `a` is two rows of int8, of
which the second holds the rounding error of the first. `gemm.py` and `prepacked.py` lay the factors out for it.

An `@intrinsic` is a Numba function that writes LLVM code. Its arguments are types, and its inner `emit` gets their
values and writes the instructions (see `codegen.py`). `code.at(address, (stride, count), …)` points to address + stride
× count + …, and calling an LLVM type makes a constant, in which None means zeros. VNNI is x86's set of instructions for
dot products of int8.
"""

from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from whygrad.backends.cpu.codegen import (
    F32,
    I1,
    I8,
    I16,
    I32,
    I64,
    Definition,
    Emitter,
    TypingContext,
    define,
)
from whygrad.backends.cpu.compile import intrinsic
from whygrad.backends.cpu.formats import (
    BFLOAT16_TYPE,
    CELL_BYTES,
    FLOAT32_TYPE,
    INT8_TWO_TERMS_TYPE,
    INT8_TYPE,
    INT16_TYPE,
)
from whygrad.backends.cpu.memory import CACHE_LINE_BYTES, FLOAT_BYTES, Address
from whygrad.backends.cpu.processor import HAS_AVX2, HAS_AVX512, HAS_BFLOAT16, HAS_VNNI, REGISTER_LANES
from whygrad.backends.cpu.simd import lanes

# The sums for `MICRO_ROWS` × `PANEL_WIDTH` results fill the registers. A *panel* is `PANEL_WIDTH` columns of `b`.
MICRO_ROWS = 6
PANEL_WIDTH = 64 if HAS_AVX512 else 16
PANEL_LANES = lanes(PANEL_WIDTH)

INT8_ZERO_POINT = 128 if HAS_VNNI else 0  # VNNI takes the bytes of `a` as unsigned, so this is added to them.
PREFETCH_BYTES = 2048  # how far ahead of the current row `b` is prefetched


class LeftFactor(NamedTuple):
    """This says where the cells of `a` are. With the two strides exchanged, the same memory is read transposed."""

    address: Address
    row_stride: int  # in bytes
    cell_stride: int  # in bytes, from one step of the sum to the next


class Scales(NamedTuple):
    """These addresses turn a product of integers back into floats: (offset + a @ b) × row scale × column scale."""

    rows: Address  # float32, one for each row of `a`
    columns: Address  # float32, one for each column of `b`
    offsets: Address  # int32, one for each column of `b`


NO_SCALES = Scales(0, 0, 0)  # for float32 and bfloat16, which do not read them


@intrinsic
def multiply(
    typing: TypingContext,
    number_format: types.Type,
    columns: types.UniTuple,
    rows: types.Type,
    depth: types.Type,
    c: types.Type,
    start: types.Type,
    floor: types.Type,
    a: types.Type,
    b: types.Type,
    scales: types.Type,
) -> Definition:
    """Set c = max(floor, start + a @ b), for `rows` rows, `len(columns)` columns, and sums over `depth` cells.

    `c`, `start` and `b` are each (address, row stride in bytes), `a` is a `LeftFactor`, and `scales` are `Scales`.
    `columns` is a tuple so that its length is known at compile time. A `floor` of 0 is a ReLU, and −∞ is none.
    """

    def emit(
        code: Emitter, _format: ir.Value, _columns: ir.Value, rows: ir.Value, *operands: ir.Value
    ) -> None:
        _MicroKernelWriter(code, number_format, len(columns), *operands).emit_rows(rows)

    signature = types.none(
        number_format, columns, types.intp, types.intp, c, start, types.float32, a, b, scales
    )
    return define(signature, emit)


# The accumulators of a block of rows: for each row of `a`, a variable for each vector of columns.
_Sums = list[list[ir.Value]]


class _MicroKernelWriter:
    """This class writes the code of one call of `multiply`. Its Python loops are unrolled in that code.

    For a block of rows, and leaving out the scales of integers, the code does this:

        for k in range(depth):                      a real loop, from `code.loop`
            for i in range(count):                  unrolled
                sums[i] += a[i, k] * b[k, :]
        c = max(floor, start + sums)
    """

    def __init__(
        self,
        code: Emitter,
        number_format: types.Type,
        columns: int,
        depth: ir.Value,
        c: ir.Value,
        start: ir.Value,
        floor: ir.Value,
        a: ir.Value,
        b: ir.Value,
        scales: ir.Value,
    ) -> None:
        self.code = code
        self.columns = columns
        self.depth = depth
        self.floor = floor
        self.c, self.c_stride = code.unpack(c)
        self.start, self.start_stride = code.unpack(start)
        self.a, self.a_row_stride, self.a_cell_stride = code.unpack(a)
        self.b, self.b_stride = code.unpack(b)

        self.add_products = _ADD_PRODUCTS[number_format]
        self.is_int8 = number_format in (INT8_TYPE, INT8_TWO_TERMS_TYPE)
        self.is_integer = self.is_int8 or number_format == INT16_TYPE
        if self.is_integer:
            self.row_scales, self.column_scales, self.column_offsets = code.unpack(scales)
        self.terms = 2 if number_format == INT8_TWO_TERMS_TYPE else 1  # rows of `a` for each row of `c`

        # For float32, a whole row is one vector, which LLVM splits into registers by itself. The other formats may use
        # inline assembly, so each of their vectors must be exactly one register.
        self.lanes = columns if number_format == FLOAT32_TYPE else REGISTER_LANES
        self.floats = ir.VectorType(F32, self.lanes)
        self.cells = ir.VectorType(I32, self.lanes)
        # Where each vector, and each cache line, starts in a row, in bytes.
        self.vector_starts = range(0, CELL_BYTES * columns, CELL_BYTES * self.lanes)
        self.line_starts = range(0, CELL_BYTES * columns, CACHE_LINE_BYTES)

    def emit_rows(self, rows: ir.Value) -> None:
        """Emit a loop over full blocks of rows, and then a branch for each number of rows that may be left."""
        code = self.code
        block_rows = self._count_block_rows()
        remainder = code.srem(rows, I64(block_rows))
        with code.loop(code.sdiv(rows, I64(block_rows))) as block:
            self._emit_block(code.mul(block, I64(block_rows)), block_rows)
        for count in range(1, block_rows):
            with code.if_then(code.icmp_signed("==", remainder, I64(count))):
                self._emit_block(code.sub(rows, remainder), count)

    def _count_block_rows(self) -> int:
        """Return how many rows' sums fit into the registers that the factors leave free."""
        if REGISTER_LANES != 8:  # Only AVX2 has 8 lanes.
            free_registers = 24  # of AVX-512's 32
        elif self.is_int8 and not HAS_VNNI:
            free_registers = 8  # of AVX2's 16. Without VNNI, a product of int8 takes several steps.
        else:
            free_registers = 12  # of AVX2's 16
        registers_per_row = -(-self.columns // REGISTER_LANES)  # rounded up
        return max(1, min(MICRO_ROWS, free_registers // registers_per_row) // self.terms)

    def _emit_block(self, first_row: ir.Value, count: int) -> None:
        """Emit the whole product for `count` rows of `c`."""
        code = self.code
        first_a_row = code.mul(first_row, I64(self.terms))
        c = code.at(self.c, (self.c_stride, first_row))
        start = code.at(self.start, (self.start_stride, first_row))
        sums = [self._start_sums() for _ in range(self.terms * count)]
        # Prefetch the rows of `c`, so that they are in the cache by the time that the sums are done.
        for i in range(count):
            for offset in self.line_starts:
                code.prefetch(code.at(c, (self.c_stride, i), (offset, 1)), cache_level=2)
        with code.loop(self.depth) as k:
            self._emit_step(sums, first_a_row, k)
        for i in range(count):
            for j, offset in enumerate(self.vector_starts):
                total = code.read(self.floats, code.at(start, (self.start_stride, i), (offset, 1)))
                for a_row in range(self.terms * i, self.terms * (i + 1)):
                    product = code.load(sums[a_row][j])
                    if self.is_integer:
                        product = self._dequantise(product, first_a_row, a_row, offset)
                    total = code.fadd(total, product)
                code.write(code.at_least(self.floor, total), code.at(c, (self.c_stride, i), (offset, 1)))

    def _start_sums(self) -> list[ir.Value]:
        """Make the accumulators for one row of `a`. They are variables, which LLVM then keeps in registers."""
        code = self.code
        variables = []
        for offset in self.vector_starts:
            if self.is_integer:  # For int8, the offsets cancel what `INT8_ZERO_POINT` adds to the sums.
                initial = code.read(self.cells, code.at(self.column_offsets, (offset, 1)))
            else:
                initial = self.floats(None)
            variable = cgutils.alloca_once(code.builder, initial.type)
            code.store(initial, variable)
            variables.append(variable)
        return variables

    def _emit_step(self, sums: _Sums, first_a_row: ir.Value, k: ir.Value) -> None:
        """Emit one step of the sum: sums[i] += a[i, k] × b[k] for each row i."""
        code = self.code
        b_row = code.at(self.b, (self.b_stride, k))
        if self.columns == PANEL_WIDTH:  # `b` is then taken to be a packed panel, whose later rows follow.
            for offset in self.line_starts:
                code.prefetch(code.at(b_row, (PREFETCH_BYTES + offset, 1)), cache_level=1)
        b_vectors = [code.read(self.cells, code.at(b_row, (offset, 1))) for offset in self.vector_starts]
        for i, row_sums in enumerate(sums):
            a_cell = code.at(
                self.a, (self.a_row_stride, first_a_row), (self.a_row_stride, i), (self.a_cell_stride, k)
            )
            a_vector = code.broadcast(code.read(I32, a_cell), self.lanes)
            for variable, b_vector in zip(row_sums, b_vectors, strict=True):
                code.store(self.add_products(code, code.load(variable), a_vector, b_vector), variable)

    def _dequantise(self, sums: ir.Value, first_a_row: ir.Value, a_row: int, offset: int) -> ir.Value:
        """Turn a vector of int32 sums into floats, with the scales of their row and their columns."""
        code = self.code
        row_scale = code.read(F32, code.at(self.row_scales, (FLOAT_BYTES, first_a_row), (FLOAT_BYTES, a_row)))
        row_scales = code.broadcast(row_scale, self.lanes)
        scaled = code.fmul(code.sitofp(sums, self.floats), row_scales)
        return code.fmul(scaled, code.read(self.floats, code.at(self.column_scales, (offset, 1))))


# Each of the functions below returns, in each lane, `total` plus the dot product of a cell of `a` and a cell of `b`.


def _add_float32_products(code: Emitter, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    return code.multiply_add(code.bitcast(a, total.type), code.bitcast(b, total.type), total)


def _add_bfloat16_products(code: Emitter, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    if HAS_BFLOAT16:
        return code.accumulate("vdpbf16ps", total, a, b)
    # A portable version, so that any processor can test the rest. A bfloat16 is the upper half of a float32.
    half = a.type(16)
    upper_half = a.type(-0x10000)  # the mask 0xFFFF0000
    total = _add_float32_products(code, total, code.shl(a, half), code.shl(b, half))
    return _add_float32_products(code, total, code.and_(a, upper_half), code.and_(b, upper_half))


def _add_int16_products(code: Emitter, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    if REGISTER_LANES != 8:  # The assembly below is for AVX2, which has 8 lanes.
        return _add_integer_products_portably(code, total, a, b, bits=16)
    # vpmaddwd does twice the multiplications of a float32 instruction. Left to itself, LLVM would do all of them
    # before the first addition, and run out of registers. So the pair is one piece of assembly, in which $0 is the
    # total and $1 is a temporary register.
    function_type = ir.FunctionType(ir.LiteralStructType([total.type] * 2), [total.type] * 3)
    assembly = "vpmaddwd $4, $3, $1; vpaddd $1, $0, $0"
    # The constraints list $0 to $4: two outputs in vector registers ("=x"), an input in the same register as
    # output 0 ("0"), and two more inputs ("x").
    outputs = code.asm(function_type, assembly, "=x,=x,0,x,x", [total, a, b], side_effect=False)
    return code.extract_value(outputs, 0)


def _add_int8_products(code: Emitter, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """Use the best instructions that the processor has. All three versions give exactly the same result."""
    if HAS_VNNI:  # vpdpbusd adds four products of an unsigned and a signed byte.
        return code.accumulate("vpdpbusd" if HAS_AVX512 else "{vex} vpdpbusd", total, a, b)
    if HAS_AVX2:
        return _add_int8_products_without_vnni(code, total, a, b)
    return _add_integer_products_portably(code, total, a, b, bits=8)


def _add_int8_products_without_vnni(code: Emitter, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """Use vpmaddubsw, which adds pairs of products of an unsigned and a signed byte, in 16 bits.

    To make `a` unsigned, its sign is moved to `b`. The largest sum, 2 × 127 × 127, just fits. vpmaddwd, with ones, then
    adds pairs of those sums.
    """
    int8s = ir.VectorType(I8, 4 * REGISTER_LANES)
    int16s = ir.VectorType(I16, 2 * REGISTER_LANES)
    a = code.bitcast(a, int8s)
    b = code.bitcast(b, int8s)
    unsigned_a = code.call_named(f"llvm.abs.v{int8s.count}i8", int8s, a, I1(0))  # 0: allow −128
    if HAS_AVX512:  # It has no vpsignb.
        signed_b = code.select(code.icmp_signed("<", a, int8s(None)), code.neg(b), b)
        vpmaddubsw = "llvm.x86.avx512.pmaddubs.w.512"
        vpmaddwd = "llvm.x86.avx512.pmaddw.d.512"
    else:
        signed_b = code.call_named("llvm.x86.avx2.psign.b", int8s, b, a)
        vpmaddubsw = "llvm.x86.avx2.pmadd.ub.sw"
        vpmaddwd = "llvm.x86.avx2.pmadd.wd"
    pair_sums = code.call_named(vpmaddubsw, int16s, unsigned_a, signed_b)
    return code.add(total, code.call_named(vpmaddwd, total.type, pair_sums, int16s(1)))


def _add_integer_products_portably(
    code: Emitter, total: ir.Value, a: ir.Value, b: ir.Value, bits: int
) -> ir.Value:
    """Multiply the cells' numbers, each `bits` wide, one at a time. A shift up and down extracts one with its sign."""
    down = total.type(32 - bits)
    for up in range(0, 32, bits):
        a_number = code.ashr(code.shl(a, total.type(up)), down)
        b_number = code.ashr(code.shl(b, total.type(up)), down)
        total = code.add(total, code.mul(a_number, b_number))
    return total


_ADD_PRODUCTS: dict[types.Type, Callable[..., ir.Value]] = {
    FLOAT32_TYPE: _add_float32_products,
    BFLOAT16_TYPE: _add_bfloat16_products,
    INT16_TYPE: _add_int16_products,
    INT8_TYPE: _add_int8_products,
    INT8_TWO_TERMS_TYPE: _add_int8_products,
}
