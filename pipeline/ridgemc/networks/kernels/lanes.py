"""SIMD values for Numba kernels.

LLVM's loop vectoriser neither keeps a block of sums in registers nor vectorises `exp`. So the
innermost step of a kernel is a `traced` function: ordinary Python over `Lanes`, run once at
compile time, in which each operator emits one vector instruction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic

from ridgemc.networks.kernels.compiler import has_feature


@dataclass(frozen=True)
class Lanes:
    """A vector of floats. LLVM spreads it over as many registers as it needs."""

    builder: Any
    vector: Any

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        is_double = isinstance(self.vector.type.element, ir.DoubleType)
        return np.dtype(np.float64 if is_double else np.float32)

    def filled(self, value: Lanes | float) -> Lanes:
        """`value` in the shape of these lanes."""
        if isinstance(value, Lanes):
            return value
        return Lanes(self.builder, ir.Constant(self.vector.type, float(value)))

    def _emit(self, instruction: Callable[..., Any], *others: Lanes | float) -> Lanes:
        operands = (self.filled(other).vector for other in others)
        return Lanes(self.builder, instruction(self.vector, *operands))

    def _arithmetic(self, name: str, other: Lanes | float) -> Lanes:
        # Fusing a product into a sum is the only liberty taken, so NaN and ∞ keep their meaning.
        return self._emit(partial(getattr(self.builder, name), flags=("contract",)), other)

    def __add__(self, other: Lanes | float) -> Lanes:
        return self._arithmetic("fadd", other)

    def __sub__(self, other: Lanes | float) -> Lanes:
        return self._arithmetic("fsub", other)

    def __mul__(self, other: Lanes | float) -> Lanes:
        return self._arithmetic("fmul", other)

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return self._arithmetic("fdiv", other)

    def __neg__(self) -> Lanes:
        return self._emit(self.builder.fneg)

    def __abs__(self) -> Lanes:
        return self._intrinsic("fabs")

    def sqrt(self) -> Lanes:
        return self._intrinsic("sqrt")

    def fused(self, factor: Lanes | float, addend: Lanes | float) -> Lanes:
        """self · factor + addend with one rounding, even where the processor must emulate it."""
        return self._intrinsic("fma", factor, addend)

    def _intrinsic(self, name: str, *others: Lanes | float) -> Lanes:
        kind = self.vector.type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind] * (1 + len(others))),
            f"llvm.{name}.v{kind.count}f{8 * self.dtype.itemsize}",
        )
        return self._emit(lambda *operands: self.builder.call(function, operands), *others)

    def limited(self, comparison: str, limit: float) -> Lanes:
        """Replace by `limit` every value for which `value <comparison> limit` holds. No NaNs."""
        # A comparison of short integers spares the units that multiply.
        by_sign = not limit and self.dtype == np.float32
        compare = self.builder.icmp_signed if by_sign else self.builder.fcmp_ordered

        def emit(value: Any, bound: Any) -> Any:
            return self.builder.select(compare(comparison, value, bound), bound, value)

        return self._as_integers(emit, self.filled(0)) if by_sign else self._emit(emit, limit)

    def unless_negative(self, test: Lanes) -> Lanes:
        """These values, with 0 wherever `test` is below 0."""
        is_negative = self.builder.fcmp_ordered("<", test.vector, test.filled(0).vector)
        return self._emit(lambda value, zero: self.builder.select(is_negative, zero, value), 0)

    def shifted_left(self, bits: int) -> Lanes:
        """The floats whose bit patterns are these, shifted."""
        return self._as_integers(lambda word: self.builder.shl(word, ir.Constant(word.type, bits)))

    def shifted_right(self, bits: int) -> Lanes:
        return self._as_integers(lambda word: self.builder.lshr(word, ir.Constant(word.type, bits)))

    def xor(self, other: Lanes) -> Lanes:
        return self._as_integers(self.builder.xor, other)

    def beside(self, other: Lanes) -> Lanes:
        """These lanes and as many others, as one vector."""
        return self._picked(range(2 * self.vector.type.count), other)

    def pieces(self, count: int) -> list[Lanes]:
        size = self.vector.type.count // count
        return [self._picked(range(size * i, size * (i + 1)), self) for i in range(count)]

    def pair_sums(self, other: Lanes) -> Lanes:
        """Of neighbouring lanes: first these, and then the others."""
        even, odd = (self._picked(range(i, 2 * self.vector.type.count, 2), other) for i in (0, 1))
        return even + odd

    def _picked(self, lanes: range, other: Lanes) -> Lanes:
        mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
        return Lanes(self.builder, self.builder.shuffle_vector(self.vector, other.vector, mask))

    def in_step(self) -> Lanes:
        """The same values, with all their registers computed before any is used.

        With only 16 registers, LLVM finishes one's chain of products before it starts the next,
        and each product then waits for the last. An empty instruction on all of them stops that.
        """
        if not has_feature("avx2") or has_feature("avx512f"):
            return self
        count = self.vector.type.count * self.dtype.itemsize // 32
        registers = [piece.vector for piece in self.pieces(count)]
        kinds = [register.type for register in registers]
        signature = ir.FunctionType(ir.LiteralStructType(kinds), kinds)
        constraints = ",".join(["=x"] * count + [str(i) for i in range(count)])
        tied = self.builder.asm(signature, "", constraints, registers, side_effect=False)
        pieces = [Lanes(self.builder, self.builder.extract_value(tied, i)) for i in range(count)]
        while len(pieces) > 1:
            pieces = list(map(Lanes.beside, pieces[::2], pieces[1::2]))
        return pieces[0]

    def _as_integers(self, emit: Callable[..., Any], *others: Lanes) -> Lanes:
        kind, cast = self.vector.type, self.builder.bitcast
        words = ir.VectorType(ir.IntType(8 * self.dtype.itemsize), kind.count)
        return self._emit(lambda *each: cast(emit(*(cast(v, words) for v in each)), kind), *others)


class Register:
    """Lanes that change from one turn of a traced loop to the next."""

    def __init__(self, start: Lanes) -> None:
        self._builder = start.builder
        self._slot = cgutils.alloca_once(start.builder, start.vector.type)
        self.value = start

    @property
    def value(self) -> Lanes:
        return Lanes(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, lanes: Lanes) -> None:
        self._builder.store(lanes.vector, self._slot)


class Memory:
    """An array inside a traced function. Indices are neither checked nor wrapped."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any, lanes: int) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self._array = context.make_array(kind)(context, builder, value)
        self._vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)

    def axis(self, number: int, length: int | None = None) -> Iterator[Any]:
        """Emit a loop over one axis; unroll it if the axis is known to have this `length`."""
        if length is not None:
            yield from range(length)
            return
        stop = self._builder.extract_value(self._array.shape, number)
        with cgutils.for_range(self._builder, stop) as loop:
            yield loop.index

    def between(self, place: int) -> Iterator[Any]:
        """Emit a loop from one element of this array of integers to the next."""
        start, stop = (self._builder.load(self._address([i])) for i in (place, place + 1))
        with cgutils.for_range_slice(self._builder, start, stop, start.type(1)) as (index, _):
            yield index

    def below(self, row: Any, count: int) -> list[Any]:
        """The indices of `count` consecutive rows."""
        return [self._builder.add(row, row.type(step)) for step in range(count)]

    def scaled(self, panel: Any) -> Any:
        """The index at which so many whole vectors end."""
        return self._builder.mul(panel, panel.type(self._vector.count))

    def spread(self, *index: Any) -> Lanes:
        """One element in every lane."""
        builder, word = self._builder, ir.IntType(32)
        element = builder.load(self._address(index))
        first = builder.insert_element(self._vector(ir.Undefined), element, word(0))
        everywhere = ir.VectorType(word, self._vector.count)(None)
        return Lanes(builder, builder.shuffle_vector(first, first, everywhere))

    def load(self, *index: Any) -> Lanes:
        """Consecutive elements from `index` on, one to a lane."""
        return Lanes(self._builder, self._builder.load(self._vector_address(index), align=1))

    def store(self, lanes: Lanes, *index: Any) -> None:
        self._builder.store(lanes.vector, self._vector_address(index), align=1)

    def _vector_address(self, index: Sequence[Any]) -> Any:
        return self._builder.bitcast(self._address(index), self._vector.as_pointer())

    def _address(self, index: Sequence[Any]) -> Any:
        values = [cgutils.intp_t(i) if isinstance(i, int) else i for i in index]
        return cgutils.get_item_pointer(
            self._context, self._builder, self._kind, self._array, values, wraparound=False
        )


def traced(step: Callable[..., None], lanes: int) -> Any:
    """Make `step` callable from Numba, with its arrays as `Memory` of this many lanes."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        arguments = zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True)
        step(
            *(
                Memory(context, builder, kind, value, lanes)
                if isinstance(kind, types.Array)
                else value
                for kind, value in arguments
            )
        )
        return context.get_dummy_value()

    def declare(context: Any, *kinds: Any) -> Any:
        return types.none(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(declare)


def on_stack(dtype: np.dtype[Any], size: int) -> Any:
    """For kernels: a function that gives an array of so many numbers, on a cache line."""
    kind = types.Array(from_dtype(dtype), 1, "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        pointer = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=size)
        pointer.align = 64
        return _array_at(context, builder, kind, pointer, [cgutils.intp_t(size)])

    return intrinsic(lambda context: (kind(), generate))


def _shaped(context: Any, array: Any, shape: Any) -> Any:
    """For kernels: the beginning of a contiguous array, in another shape."""
    kind = array.copy(ndim=len(shape), layout="C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return _array_at(context, builder, kind, data, cgutils.unpack_tuple(builder, arguments[1]))

    return kind(array, shape), generate


shaped: Any = intrinsic(_shaped)


def _array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    array, size = (
        context.make_array(kind)(context, builder),
        cgutils.intp_t(kind.dtype.bitwidth // 8),
    )
    strides = list(accumulate(shape[:0:-1], builder.mul, initial=size))[::-1]
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()
