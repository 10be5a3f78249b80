"""Vector registers for numba.

numba vectorises long loops, but fronts are mostly small, and their arithmetic has to stay in registers.
A function marked `@unrolled` runs once, while its caller compiles: its Python loops unroll, its lists
become registers, and its operations on `Value`s emit portable LLVM vector instructions.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gmrfmpi.compiled import CPU_FEATURES

LANES = 8 if "+avx512f" in CPU_FEATURES else 4
TILE = LANES * LANES

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LANE_NUMBERS = ir.VectorType(_INT, LANES)
_HALVES = ir.VectorType(_INT, 2 * LANES)
_MASK = ir.VectorType(ir.IntType(1), LANES)

Pointer = Any  # inside a kernel: an address, which `at` makes from an array


class VectorType(types.Type):
    pass


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, _VECTOR)


vector = VectorType("Vector")
tile = types.UniTuple(vector, LANES)


class Value:
    """Something that the compiled code will hold in a register."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value) -> None:
        self.builder, self.raw = builder, raw

    def call(self, name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
        kind = ir.FunctionType(returns, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)


class Integer(Value):
    def __mul__(self, factor: "int | Integer") -> "Integer":
        raw = factor.raw if isinstance(factor, Integer) else self.raw.type(factor)
        return Integer(self.builder, self.builder.mul(self.raw, raw))

    def when(self, comparison: str, bound: int) -> Any:
        """A `with` block whose instructions run only if the comparison holds."""
        return self.builder.if_then(self.builder.icmp_signed(comparison, self.raw, self.raw.type(bound)))


class Vector(Value):
    """`LANES` floats. Arithmetic is lane by lane; a plain number stands for itself in every lane."""

    def _apply(self, operation: str, other: "Vector | float") -> "Vector":
        emit = getattr(self.builder, operation)
        return Vector(self.builder, emit(self.raw, self.like(other).raw, flags=("contract",)))

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._apply("fadd", other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._apply("fsub", other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._apply("fmul", other)

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._apply("fdiv", other)

    def like(self, other: "Vector | float") -> "Vector":
        return other if isinstance(other, Vector) else Vector(self.builder, _VECTOR([float(other)] * LANES))

    def sqrt(self) -> "Vector":
        return Vector(self.builder, self.call(f"llvm.sqrt.v{LANES}f64", _VECTOR, self.raw))

    def shuffle(self, other: "Vector | float", lanes: Iterable[int]) -> "Vector":
        """The listed lanes of this vector followed by the other."""
        picks = _LANE_NUMBERS([_INT(lane) for lane in lanes])
        return Vector(self.builder, self.builder.shuffle_vector(self.raw, self.like(other).raw, picks))

    def spread(self, lane: int) -> "Vector":
        return self.shuffle(self, [lane] * LANES)

    def blend(self, other: "Vector | float", kept: Iterable[int]) -> "Vector":
        """This vector in the `kept` lanes, and the other elsewhere."""
        return self.shuffle(other, [lane if lane in kept else LANES + lane for lane in range(LANES)])

    def until(self, count: Integer, other: "Vector | float") -> "Vector":
        """This vector in the first `count` lanes, and the other after them."""
        builder = self.builder
        bound = builder.insert_element(_LANE_NUMBERS(None), builder.trunc(count.raw, _INT), _INT(0))
        bound = builder.shuffle_vector(bound, bound, _LANE_NUMBERS(None))
        mask = builder.icmp_signed("<", _LANE_NUMBERS([_INT(lane) for lane in range(LANES)]), bound)
        return Vector(builder, builder.select(mask, self.raw, self.like(other).raw))


Tiles = list[list[Vector]]  # a tile is a list of `LANES` vectors


class Memory(Value):
    """An address. Offsets count elements; `memory[offset]` is the vector that starts there."""

    def __add__(self, offset: int | Integer) -> "Memory":
        raw = offset.raw if isinstance(offset, Integer) else _INT(offset)
        return Memory(self.builder, self.builder.gep(self.raw, [raw]))

    def __getitem__(self, offset: int) -> Vector:
        return Vector(self.builder, self.builder.load((self + offset).as_vector(), align=8))

    def __setitem__(self, offset: int, value: Vector) -> None:
        self.builder.store(value.raw, (self + offset).as_vector(), align=8)

    def as_vector(self) -> ir.Value:
        return self.builder.bitcast(self.raw, _VECTOR.as_pointer())

    def zero(self) -> Vector:
        return Vector(self.builder, _VECTOR(None))

    def spread(self, offset: int) -> Vector:
        """One element, in every lane."""
        element = self.builder.load((self + offset).raw)
        return Vector(self.builder, self.builder.insert_element(_VECTOR(None), element, _INT(0))).spread(0)

    def put(self, value: Vector, lane: int) -> None:
        self.builder.store(self.builder.extract_element(value.raw, _INT(lane)), self.raw)

    def pick(self, indices: "Memory", lane: int, stride: int | Integer = 1) -> "Memory":
        """The address `stride × indices[lane]` elements on, for unsigned 32-bit indices."""
        index = self.builder.zext(self.builder.load((indices + lane).raw), ir.IntType(64))
        return self + Integer(self.builder, index) * stride

    def expand(self, bits: Integer) -> Vector:
        """Consecutive elements in the lanes whose bits are set, and zero in the others."""
        builder = self.builder
        if LANES == 4 and "+avx2" in CPU_FEATURES:  # where LLVM would branch for each lane
            table = builder.module.globals.get("expansions") or cgutils.global_constant(
                builder, "expansions", ir.ArrayType(_HALVES, 16)([_expansion(each) for each in range(16)])
            )
            picks = builder.load(builder.gep(table, [_INT(0), bits.raw]))
            moved = self.call("llvm.x86.avx2.permd", _HALVES, builder.bitcast(self[0].raw, _HALVES), picks)
            kept = builder.select(builder.icmp_signed("<", picks, _HALVES(None)), _HALVES(None), moved)
            return Vector(builder, builder.bitcast(kept, _VECTOR))
        mask = builder.bitcast(builder.trunc(bits.raw, ir.IntType(LANES)), _MASK)
        name = f"llvm.masked.expandload.v{LANES}f64"
        return Vector(builder, self.call(name, _VECTOR, self.raw, mask, _VECTOR(None)))

    def prefetch(self) -> None:
        address = self.builder.bitcast(self.raw, cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


def _expansion(bits: int) -> ir.Constant:
    """Where each half of each lane comes from in `expand`, or −1."""
    sources = [(bits % (1 << lane)).bit_count() if bits >> lane & 1 else -1 for lane in range(LANES)]
    return _HALVES([_INT(max(2 * source + half, -1)) for source in sources for half in range(2)])


def _wrap(context: Any, builder: ir.IRBuilder, kind: types.Type, raw: ir.Value) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, raw), strict=True)
        return [_wrap(context, builder, *member) for member in members]
    if isinstance(kind, types.Integer):
        return Integer(builder, context.cast(builder, raw, kind, types.int64))
    if isinstance(kind, types.Array):
        return Memory(builder, context.make_array(kind)(context, builder, raw).data)
    return (Memory if isinstance(kind, types.CPointer) else Vector)(builder, raw)


def _unwrap(builder: ir.IRBuilder, value: Any) -> ir.Value:
    if isinstance(value, list):
        return cgutils.pack_array(builder, [_unwrap(builder, member) for member in value])
    return value.raw


def unrolled(returns: Any = types.none) -> Callable[[Callable[..., Any]], Any]:
    """`returns` is the numba type of the result, or a function from the first argument's type to it."""

    def decorate(function: Callable[..., Any]) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
            pairs = zip(signature.args, arguments, strict=True)
            result = function(*(_wrap(context, builder, *pair) for pair in pairs))
            return context.get_dummy_value() if result is None else _unwrap(builder, result)

        def typer(context: Any, *kinds: types.Type) -> Any:
            result = returns if isinstance(returns, types.Type) else returns(kinds[0])
            return result(*map(types.unliteral, kinds)), emit

        names = ["context", *inspect.signature(function).parameters]
        parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        vars(typer)["__signature__"], typer.__name__ = inspect.Signature(parameters), function.__name__
        return intrinsic(typer)

    return decorate


@unrolled(lambda memory: types.CPointer(memory.dtype))
def at(memory: Memory, offset: Integer) -> Memory:
    """The address of an element of an array, or one further on from an address."""
    return memory + offset


@unrolled(vector)
def gather(source: Memory, indices: Memory) -> Vector:
    """source[indices[:LANES]]"""
    builder, raw = source.builder, _VECTOR(None)
    for lane in range(LANES):
        raw = builder.insert_element(raw, builder.load(source.pick(indices, lane).raw), _INT(lane))
    return Vector(builder, raw)


@unrolled()
def scatter(target: Memory, indices: Memory, value: Vector) -> None:
    """target[indices[:LANES]] = value. Of lanes with one index, the first wins."""
    addresses = [target.pick(indices, lane) for lane in range(LANES)]
    for lane in reversed(range(LANES)):
        addresses[lane].put(value, lane)


@unrolled(vector)
def load(source: Memory) -> Vector:
    return source[0]


@unrolled()
def store(target: Memory, value: Vector) -> None:
    target[0] = value


@unrolled()
def stream(target: Memory, value: Vector) -> None:
    """Store to an aligned address without reading its cache line first, or keeping it."""
    builder = target.builder
    instruction = builder.store(value.raw, target.as_vector(), align=8 * LANES)
    instruction.set_metadata("nontemporal", builder.module.add_metadata([_INT(1)]))


@unrolled()
def clear(target: Memory) -> None:
    """Zero one tile."""
    for column in range(LANES):
        target[column * LANES] = target.zero()
