"""This module holds what the intrinsics share. An intrinsic is a Numba function that writes LLVM code directly.

Its body runs while a kernel that calls it is being compiled, and is handed the *types* of the arguments. It returns
a signature, and a function `emit`. `emit` is handed the arguments as LLVM *values*, and writes the instructions:

    @intrinsic
    def add(typing: TypingContext, a: types.Type, b: types.Type) -> Definition:
        def emit(code: Emitter, a: ir.Value, b: ir.Value) -> ir.Value:
            return code.fadd(a, b)

        return define(types.float32(a, b), emit)

So a Python `if` or `for` in an intrinsic is decided or unrolled at compile time. A branch or a loop at run time is
written with `code.if_then` or `code.loop`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature

from whygrad.backends.cpu.processor import HAS_AVX512

TypingContext = Context
Definition = tuple[Signature, Callable[..., ir.Value | None]]

# LLVM's types. Calling one makes a constant: I64(3). A vector type fills every lane, and None gives zeros.
I1 = ir.IntType(1)
I8 = ir.IntType(8)
I16 = ir.IntType(16)
I32 = ir.IntType(32)
I64 = ir.IntType(64)
F32 = ir.FloatType()

binding.initialize_native_asmparser()  # for inline assembly


class Emitter:
    """An emitter is LLVM's `IRBuilder`, with a few more methods. Any other method is passed on to the builder."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder) -> None:
        self.context = context
        self.builder = builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.builder, name)

    def unpack(self, packed: ir.Value) -> list[ir.Value]:
        """Return the members of a tuple."""
        return cgutils.unpack_tuple(self.builder, packed)

    def array(self, array_type: types.Array, value: ir.Value) -> Any:
        """Return the parts of a NumPy array, of which `.data` points to its first element."""
        return self.context.make_array(array_type)(self.context, self.builder, value)

    @contextmanager
    def loop(self, count: ir.Value) -> Iterator[ir.Value]:
        """Emit `for index in range(count)` around the instructions that are written inside the `with`."""
        with cgutils.for_range(self.builder, count) as loop:
            yield loop.index

    def at(self, address: ir.Value, *moves: tuple[ir.Value | int, ir.Value | int]) -> ir.Value:
        """Return a pointer to address + stride × count + …, for each pair of a stride in bytes and a count."""
        if not address.type.is_pointer:
            address = self.inttoptr(address, I8.as_pointer())
        for stride, count in moves:
            address = self.gep(address, [self.mul(_as_value(stride), _as_value(count))])
        return address

    def read(self, value_type: ir.Type, pointer: ir.Value) -> ir.Value:
        """Load a number or a vector, which need be aligned only as a float32 is."""
        return self.load(self.bitcast(pointer, value_type.as_pointer()), align=4)

    def write(self, value: ir.Value, pointer: ir.Value) -> None:
        """Store a number or a vector, which need be aligned only as a float32 is."""
        self.store(value, self.bitcast(pointer, value.type.as_pointer()), align=4)

    def prefetch(self, pointer: ir.Value, cache_level: int) -> None:
        """Ask for a cache line to be brought into the L1 or L2 cache. Any address is harmless."""
        for_reading = I32(0)
        locality = I32(4 - cache_level)  # LLVM counts the other way: 3 is L1, and 2 is L2.
        is_data = I32(1)
        self.call_named("llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, locality, is_data)

    def broadcast(self, number: ir.Value, lanes: int) -> ir.Value:
        """Return a vector with the number in every lane."""
        in_first_lane = self.insert_element(ir.VectorType(number.type, lanes)(None), number, I32(0))
        return self.shuffle_vector(in_first_lane, in_first_lane, ir.VectorType(I32, lanes)(None))

    def at_least(self, floor: ir.Value, vector: ir.Value) -> ir.Value:
        """Return max(floor, vector) in each lane. NaN stays NaN."""
        floors = self.broadcast(floor, vector.type.count)
        return self.select(self.fcmp_ordered("<", vector, floors), floors, vector)

    def multiply_add(self, a: ir.Value, b: ir.Value, c: ir.Value, fastmath: Sequence[str] = ()) -> ir.Value:
        """Return a × b + c for vectors of float32, as one fused multiply-add (FMA) if the processor has it."""
        return self.call_named(f"llvm.fmuladd.v{c.type.count}f32", c.type, a, b, c, fastmath=fastmath)

    def call_named(
        self, name: str, result_type: ir.Type, *arguments: ir.Value, fastmath: Sequence[str] = ()
    ) -> ir.Value:
        """Call one of LLVM's own functions, or any other that the linker knows by name."""
        function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.module, function_type, name)
        return self.call(function, arguments, fastmath=fastmath)

    def assemble(self, assembly: str, *arguments: ir.Value) -> None:
        """Emit inline assembly that may read and write memory. $0, $1, … are the arguments, in general registers."""
        function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        constraints = "r," * len(arguments) + "~{memory}"
        self.asm(function_type, assembly, constraints, arguments, side_effect=True)

    def accumulate(self, instruction: str, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
        """Emit one SIMD instruction that combines `a` and `b`, and adds the result into the register of `total`."""
        function_type = ir.FunctionType(total.type, [total.type, a.type, b.type])
        register = "v" if HAS_AVX512 else "x"  # any of AVX-512's 32 registers, or of AVX's 16
        # The result, then `total` in the same register as the result, then a and b.
        constraints = f"={register},0,{register},{register}"
        return self.asm(
            function_type, f"{instruction} $3, $2, $0", constraints, [total, a, b], side_effect=False
        )


def define(signature: Signature, emit: Callable[..., ir.Value | None]) -> Definition:
    """Return what Numba expects of an intrinsic. `emit` takes an `Emitter`, and then the arguments' values."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value | None:
        return emit(Emitter(context, builder), *arguments)

    return signature, generate


def _as_value(number: ir.Value | int) -> ir.Value:
    return I64(number) if isinstance(number, int) else number
