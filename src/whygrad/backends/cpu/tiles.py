"""The innermost loops of every matrix product, as LLVM code. They are given plain addresses, and steps in bytes.

A factor is made of cells of four bytes: one float32, two bfloat16 (the upper half of a float32 each), two int16,
or four int8. For each form there is an instruction that multiplies the numbers of one cell by those of another, and
adds all the products to a sum. So one loop serves them all: it spreads a cell of `a` over a register, and multiplies
that by a line of `b`. Only AMX, which does this for 16 lines at once, has a loop of its own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from whygrad.backends.cpu.compile import intrinsic, kernel
from whygrad.backends.cpu.processor import HAS_AVX2, HAS_AVX512, HAS_BFLOAT16, HAS_VNNI, LANES
from whygrad.backends.cpu.shared import floats_at

# A form is told by its type, so that each is compiled apart.
FLOAT32 = np.float32(0)
BFLOAT16 = np.uint16(0)
INT16 = np.int16(0)
INT8 = np.int8(0)
INT8_TWICE = np.uint8(
    0
)  # Each row of `a` is two rows of int8: the second holds what rounding the first has lost.
Form = Any
SIDE = 16  # cells in a tile's line, which is also a line of the cache; and lines in a tile
WIDE = 64 if HAS_AVX512 else 16  # columns of `b` whose sums, for six rows, fill the registers
ZERO = 128 * HAS_VNNI  # VNNI takes the bytes of `a` as unsigned, so this is added to them
AHEAD = 2048  # bytes of `b` that are asked for before they are needed

BYTE, SHORT, INT, LONG, FLOAT = *map(ir.IntType, (8, 16, 32, 64)), ir.FloatType()
LINE = ir.VectorType(INT, SIDE)
FLOATS = ir.VectorType(FLOAT, SIDE)
binding.initialize_native_asmparser()


class _Code:
    """LLVM's builder, with the few things that all these loops do."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.builder, name)

    def at(self, address: Any, *terms: Any) -> Any:
        """address + step × count + step × count + …"""
        terms = tuple(LONG(term) if isinstance(term, int) else term for term in terms)
        if not address.type.is_pointer:
            address = self.inttoptr(address, BYTE.as_pointer())
        for step, count in zip(terms[::2], terms[1::2], strict=True):
            address = self.gep(address, [self.mul(step, count)])
        return address

    def read(self, kind: Any, *place: Any) -> Any:
        return self.load(self.bitcast(self.at(*place), kind.as_pointer()), align=4)

    def write(self, value: Any, *place: Any) -> None:
        self.store(value, self.bitcast(self.at(*place), value.type.as_pointer()), align=4)

    def ask_for(self, *place: Any, cache: int = 1) -> None:
        """A hint to bring that line into the first or the second cache. Any address is harmless."""
        self.named("llvm.prefetch.p0", ir.VoidType(), self.at(*place), INT(0), INT(4 - cache), INT(1))

    def spread(self, value: Any, lanes: int) -> Any:
        first = self.insert_element(ir.VectorType(value.type, lanes)(None), value, INT(0))
        return self.shuffle_vector(first, first, ir.VectorType(INT, lanes)(None))

    def at_least(self, floor: Any, vector: Any) -> Any:
        """NaN stays NaN."""
        least = self.spread(floor, vector.type.count)
        return self.select(self.fcmp_ordered("<", vector, least), least, vector)

    def named(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)

    def assemble(self, text: str, *arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        self.asm(kind, text, "r," * len(arguments) + "~{memory}", arguments, side_effect=True)

    def onto(self, total: Any, instruction: str, these: Any, those: Any) -> Any:
        """An instruction that adds into its last register."""
        kind, register = ir.FunctionType(total.type, [total.type, these.type, those.type]), "xv"[HAS_AVX512]
        places = f"={register},0,{register},{register}"
        return self.asm(kind, f"{instruction} $3, $2, $0", places, [total, these, those], side_effect=False)


def _emits(*kinds: Any) -> Callable[..., Any]:
    """For a function that is handed a `_Code` and the arguments, and writes the code."""

    def wrap(write: Any) -> Any:
        return types.none(*kinds), lambda _, builder, __, arguments: write(_Code(builder), *arguments)

    return wrap


@intrinsic
def numbers_in_cell(typing: Any, form: Any) -> Any:
    count = {types.float32: 1, types.uint16: 2, types.int16: 2}.get(form, 4)
    return types.intp(form), lambda *_: LONG(count)


@intrinsic
def is_int16(typing: Any, form: Any) -> Any:
    return types.boolean(form), lambda *_: ir.IntType(1)(form == types.int16)


@kernel
def copy(to: Any, source: Any, rows: int, columns: int, height: int, width: int) -> None:
    """Fills height × width float32 from so many, and the rest with zeros. That makes a matrix's edge a whole tile."""
    for i in range(height):
        line, given = floats_at(to[0] + i * to[1]), floats_at(source[0] + i * source[1])
        count = min(columns, width) if i < rows else 0
        for j in range(count):
            line[j] = given[j]
        for j in range(count, width):
            line[j] = 0


@intrinsic
def pack(
    typing: Any, form: Any, to: Any, to_step: Any, source: Any, step: Any, far: Any, turn: Any, gains: Any,
    by_lane: Any,
) -> Any:  # fmt: skip
    """Fill a tile from 16 lines of float32, and transpose it if `turn` says so.

    In a form of 16 bits, each number shares its cell with the one `far` bytes on. For int16 it is first multiplied
    by one of the 16 floats at `gains`: that of its lane if `by_lane`, and else that of its line.
    """

    @_emits(form, *[types.intp] * 5, types.boolean, types.intp, types.boolean)
    def write(code: _Code, _: Any, *arguments: Any) -> None:
        to, to_step, source, step, far, turn, gains, by_lane = arguments

        def in_int16(i: int, half: int) -> Any:
            of_line = code.spread(code.read(FLOAT, gains, 4, i), SIDE)
            gain = code.select(by_lane, code.read(FLOATS, gains), of_line)
            numbers = code.read(FLOATS, source, step, i, far, half)
            # Beside 1.5 × 2²³ a float32 has no bits left for a fraction, so its lowest bits are the rounded number.
            rounded = code.named(f"llvm.fmuladd.v{SIDE}f32", FLOATS, numbers, gain, FLOATS(1.5 * 2**23))
            return code.bitcast(rounded, LINE)

        def line(i: int) -> Any:
            if form == types.float32:
                return code.read(LINE, source, step, i)
            if form == types.int16:
                return code.or_(code.and_(in_int16(i, 0), LINE(0xFFFF)), code.shl(in_int16(i, 1), LINE(16)))
            # Adding half of the last place that is kept, and then cutting off, rounds to the nearest.
            low, high = (code.add(code.read(LINE, source, step, i, far, n), LINE(0x8000)) for n in (0, 1))
            return code.or_(code.lshr(low, LINE(16)), code.and_(high, LINE(-0x10000)))

        with code.if_else(turn) as (turned, straight):
            with straight:
                for i in range(SIDE):
                    code.write(line(i), to, to_step, i)
            with turned:
                lines = [line(i) for i in range(SIDE)]
                zips = [LINE([half + n // 2 + SIDE * (n % 2) for n in range(SIDE)]) for half in (0, 8)]
                for _ in range(4):  # Four perfect shuffles of 16 lines transpose them.
                    lines = [code.shuffle_vector(lines[i], lines[i + 8], z) for i in range(8) for z in zips]
                for i in range(SIDE):
                    code.write(lines[i], to, to_step, i)

    return write


@intrinsic
def multiply(typing: Any, form: Any, columns: Any, rows: Any, depth: Any, c: Any, start: Any, floor: Any, a: Any,
             b: Any, scales: Any) -> Any:  # fmt: skip
    """c = max(floor, start + a @ b), for so many rows, len(columns) columns, and sums over `depth` cells.

    c, start and b are each an address and the step from row to row. `a` has a third, from cell to cell. For whole
    numbers, `scales` has the addresses of each row's scale, each column's, and each column's first sum.
    """
    is_int8 = form in (types.int8, types.uint8)
    is_whole = is_int8 or form == types.int16
    terms = 2 if form == types.uint8 else 1
    lanes = len(columns) if form == types.float32 else LANES
    floats = ir.VectorType(FLOAT, lanes)
    kind, parts = ir.VectorType(INT, lanes) if is_whole else floats, range(0, 4 * len(columns), 4 * lanes)
    # For sums; the rest hold factors.
    registers = 24 if LANES != 8 else 8 if is_int8 and not HAS_VNNI else 12
    most = max(1, min(6, registers // -(-len(columns) // LANES)) // terms)  # rows at a time

    @_emits(form, columns, types.intp, types.intp, c, start, types.float32, a, b, scales)
    def write(code: _Code, _: Any, __: Any, rows: Any, depth: Any, *rest: Any) -> None:
        floor = rest[2]
        c, start, a, b, scales = (cgutils.unpack_tuple(code.builder, one) for one in (*rest[:2], *rest[3:]))

        def block(top: Any, count: int) -> None:
            first, (here, base) = code.mul(top, LONG(terms)), (code.at(*m, top) for m in (c, start))
            sums = {
                (i, j): cgutils.alloca_once(code.builder, kind) for i in range(terms * count) for j in parts
            }
            for (_, j), total in sums.items():
                code.store(code.read(kind, scales[2], j, 1) if is_whole else kind(None), total)
            for i in range(count):
                for j in range(0, 4 * len(columns), 64):
                    code.ask_for(here, c[1], i, j, 1, cache=2)
            with cgutils.for_range(code.builder, depth) as cell:
                line = code.at(*b, cell.index)
                for j in range(0, 4 * len(columns), 64) if len(columns) == WIDE else ():
                    code.ask_for(line, AHEAD + j, 1)
                theirs = {j: code.read(ir.VectorType(INT, lanes), line, j, 1) for j in parts}
                for i in range(terms * count):
                    ours = code.spread(code.read(INT, *a[:2], first, a[1], i, a[2], cell.index), lanes)
                    for j in parts:
                        total = _ADD_PRODUCTS[form](code, code.load(sums[i, j]), ours, theirs[j])
                        code.store(total, sums[i, j])
            for i, j in ((i, j) for i in range(count) for j in parts):
                total = code.read(floats, base, start[1], i, j, 1)
                for term in range(terms * i, terms * (i + 1)):
                    made = code.load(sums[term, j])
                    if is_whole:
                        by_row = code.spread(code.read(FLOAT, scales[0], 4, first, 4, term), lanes)
                        made = code.fmul(code.sitofp(made, floats), by_row)
                        made = code.fmul(made, code.read(floats, scales[1], j, 1))
                    total = code.fadd(total, made)
                code.write(code.at_least(floor, total), here, c[1], i, j, 1)

        left = code.srem(rows, LONG(most))
        with cgutils.for_range(code.builder, code.sdiv(rows, LONG(most))) as whole:
            block(code.mul(whole.index, LONG(most)), most)
        for count in range(1, most):
            with code.if_then(code.icmp_signed("==", left, LONG(count))):
                block(code.sub(rows, left), count)

    return write


def _add_float32(code: _Code, total: Any, these: Any, those: Any) -> Any:
    factors = (code.bitcast(cells, total.type) for cells in (these, those))
    return code.named(f"llvm.fmuladd.v{total.type.count}f32", total.type, *factors, total)


def _add_bfloat16(code: _Code, total: Any, these: Any, those: Any) -> Any:
    if HAS_BFLOAT16:
        return code.onto(total, "vdpbf16ps", these, those)  # total += low × low + high × high
    # The same, so that any processor can test the rest.
    for take, operand in (
        (code.shl, 16),
        (code.and_, -0x10000),
    ):
        total = _add_float32(code, total, *(take(cells, cells.type(operand)) for cells in (these, those)))
    return total


def _add_int16(code: _Code, total: Any, these: Any, those: Any) -> Any:
    if LANES == 8:
        # vpmaddwd does twice the multiplications of a float32 instruction. Left to itself, LLVM would do all of
        # them before the first addition, and run out of registers.
        kind = ir.FunctionType(ir.LiteralStructType([total.type] * 2), [total.type] * 3)
        text = "vpmaddwd $4, $3, $1; vpaddd $1, $0, $0"
        results = code.asm(kind, text, "=x,=x,0,x,x", [total, these, those], side_effect=False)
        return code.extract_value(results, 0)
    for shift in 0, 16:  # The same, so that any processor can test the rest.
        factors = (code.ashr(code.shl(cells, total.type(shift)), total.type(16)) for cells in (these, those))
        total = code.add(total, code.mul(*factors))
    return total


def _add_int8(code: _Code, total: Any, these: Any, those: Any) -> Any:
    """All three ways give exactly the same sums."""
    if HAS_VNNI:  # total += the four products of an unsigned and a signed byte
        return code.onto(total, "{vex} " * (not HAS_AVX512) + "vpdpbusd", these, those)
    if HAS_AVX2:
        # vpmaddubsw adds pairs of products of an unsigned and a signed byte, in 16 bits. So one factor hands its
        # sign to the other, and 2 × 127 × 127 just fits. vpmaddwd, with ones, then adds pairs of those.
        octets, shorts = ir.VectorType(BYTE, 4 * LANES), ir.VectorType(SHORT, 2 * LANES)
        these, those = code.bitcast(these, octets), code.bitcast(those, octets)
        size = code.named(f"llvm.abs.v{octets.count}i8", octets, these, ir.IntType(1)(0))
        if HAS_AVX512:  # which lacks vpsignb
            signed = code.select(code.icmp_signed("<", these, octets(None)), code.neg(those), those)
            first, second = "avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"
        else:
            signed = code.named("llvm.x86.avx2.psign.b", octets, those, these)
            first, second = "avx2.pmadd.ub.sw", "avx2.pmadd.wd"
        pairs = code.named(f"llvm.x86.{first}", shorts, size, signed)
        return code.add(total, code.named(f"llvm.x86.{second}", total.type, pairs, shorts(1)))
    for shift in 0, 8, 16, 24:  # Each byte in turn goes to the top of its cell, and comes down with its sign.
        factors = (code.ashr(code.shl(cells, total.type(shift)), total.type(24)) for cells in (these, those))
        total = code.add(total, code.mul(*factors))
    return total


_ADD_PRODUCTS = {
    types.float32: _add_float32,
    types.uint16: _add_bfloat16,
    types.int16: _add_int16,
    types.int8: _add_int8,
    types.uint8: _add_int8,
}


@intrinsic
def configure_amx(typing: Any, shapes: Any) -> Any:
    """AMX has to be told its registers' shapes, in each thread."""
    return _emits(types.intp)(lambda code, shapes: code.assemble("ldtilecfg ($0)", shapes))


@intrinsic
def multiply_by_amx(typing: Any, depth: Any, c: Any, start: Any, floor: Any, a: Any, b: Any) -> Any:
    """As `multiply`, for 32 rows and 32 columns in bfloat16. Of AMX's eight tile registers, four hold the sums."""

    @_emits(types.intp, c, start, types.float32, a, b)
    def write(code: _Code, depth: Any, c: Any, start: Any, floor: Any, a: Any, b: Any) -> None:
        c, start, a, b = (cgutils.unpack_tuple(code.builder, one) for one in (c, start, a, b))

        def each_quarter(text: str, matrix: list[Any]) -> None:
            for n in range(4):
                code.assemble(text.format(n), code.at(*matrix, SIDE * (n // 2), 64, n % 2), matrix[1])

        each_quarter("tileloadd ($0,$1), %tmm{}", start)
        with cgutils.for_range(code.builder, code.sdiv(depth, LONG(SIDE))) as tile:
            upper, left = code.at(a[0], 64, tile.index), code.at(*b, code.mul(tile.index, LONG(SIDE)))
            code.assemble(  # tdpbf16ps adds the product of its second and its first tile to its third.
                "tileloadd ($0,$2), %tmm4; tileloadd ($3,$4), %tmm6; tdpbf16ps %tmm6, %tmm4, %tmm0;"
                "tileloadd 64($3,$4), %tmm7; tdpbf16ps %tmm7, %tmm4, %tmm1;"
                "tileloadd ($1,$2), %tmm5; tdpbf16ps %tmm6, %tmm5, %tmm2; tdpbf16ps %tmm7, %tmm5, %tmm3",
                upper, code.at(upper, a[1], SIDE), a[1], left, b[1],
            )  # fmt: skip
        each_quarter("tilestored %tmm{}, ($0,$1)", c)
        has_floor = code.fcmp_ordered(">", floor, FLOAT(-np.inf))
        with code.if_then(has_floor), cgutils.for_range(code.builder, LONG(2 * SIDE)) as row:
            made = code.read(ir.VectorType(FLOAT, 2 * SIDE), *c, row.index)
            code.write(code.at_least(floor, made), *c, row.index)

    return write
