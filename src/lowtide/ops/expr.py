"""Traced values: the expression graph that meanings and rules build when they are run.

A value is a constant, a parameter, or an operator applied to values. Values are immutable and
fold as they are built. Python's `<`, `>>`, `==` and `bool()` raise: the first two hide
signedness, and the others would let an `if` silently trace only one side.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Never, Self, TypeVar

from lowtide.ops.ieee import FORMATS

V = TypeVar("V", bound="Value", covariant=True)


class Type(Generic[V]):
    """A scalar type. Integers have no sign: operations do. Types compare by identity."""

    __slots__ = ("kind", "mask", "width")

    def __init__(self, kind: type[V], width: int) -> None:
        self.kind = kind
        self.width = width
        self.mask = (1 << width) - 1

    def __repr__(self) -> str:
        return "bool" if self.kind is Bool else f"{self.kind.__name__[0].lower()}{self.width}"

    def constant(self, bits: int) -> V:
        """The constant with this bit pattern."""
        bits &= self.mask
        return self.kind(self, None, (), bits, bits)

    def literal(self, number: int | float) -> V:
        """The constant for a Python number."""
        if self.kind is Float and isinstance(number, float):
            return self.constant(FORMATS[self.width].encode(number))
        if self.kind is not Float and isinstance(number, int):
            return self.constant(number)
        raise TypeError(f"{number!r} is not a literal of type {self}")

    def parameter(self, ones: int = -1) -> V:
        """A fresh unknown, in which only the bits of `ones` may be set."""
        return self.kind(self, None, (), None, ones & self.mask)


class Operator:
    """What a node applies: a primitive, an operation, or part of a loop."""

    name: str

    def build(self, result: Type[Any], args: Sequence[Value]) -> Value:
        """Apply the operator again to other operands, folding where that is possible."""
        return result.kind(result, self, tuple(args), None, result.mask)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return self.name


# The operations behind Python's operators, and all the others. `ops.table` fills it.
OPERATIONS: dict[str, Any] = {}


def _operator(name: str, swap: bool = False) -> Any:
    def apply(*operands: Value) -> Any:
        return OPERATIONS[name](*(reversed(operands) if swap else operands))

    return apply


class Value:
    __slots__ = ("args", "constant", "ones", "op", "type")
    type: Type[Self]

    def __init__(
        self,
        type: Type[Any],
        op: Operator | None,
        args: tuple[Value, ...],
        constant: int | None,
        ones: int,
    ) -> None:
        self.type = type
        self.op = op  # None for a constant or a parameter.
        self.args = args
        self.constant = constant  # The bit pattern, if it is known.
        self.ones = ones  # The bits that may be 1. Also an upper bound, read as unsigned.

    @property
    def width(self) -> int:
        return self.type.width

    def __bool__(self) -> Never:
        raise TypeError("a traced value has no truth value: use select")

    def __eq__(self, other: Never) -> Never:  # type: ignore[override]
        raise TypeError("use ieq or feq on traced values")

    def __lt__(self, other: Never) -> Never:
        raise TypeError("use ult, ilt or flt on traced values")

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        if self.constant is not None:
            return f"{self.constant:#x}:{self.type}"
        return f"<{self.op or 'parameter'}:{self.type}>"


class Bool(Value):
    __slots__ = ()
    __and__: Callable[[Self, Bool], Bool] = _operator("band")
    __or__: Callable[[Self, Bool], Bool] = _operator("bor")
    __xor__: Callable[[Self, Bool], Bool] = _operator("bxor")
    __invert__: Callable[[Self], Bool] = _operator("bnot")


class Int(Value):
    __slots__ = ()
    __add__: Callable[[Self, Int | int], Int] = _operator("iadd")
    __radd__: Callable[[Self, int], Int] = _operator("iadd")
    __sub__: Callable[[Self, Int | int], Int] = _operator("isub")
    __rsub__: Callable[[Self, int], Int] = _operator("isub", swap=True)
    __mul__: Callable[[Self, Int | int], Int] = _operator("imul")
    __rmul__: Callable[[Self, int], Int] = _operator("imul")
    __and__: Callable[[Self, Int | int], Int] = _operator("iand")
    __or__: Callable[[Self, Int | int], Int] = _operator("ior")
    __xor__: Callable[[Self, Int | int], Int] = _operator("ixor")
    __lshift__: Callable[[Self, Int | int], Int] = _operator("ishl")
    __rlshift__: Callable[[Self, int], Int] = _operator("ishl", swap=True)
    __neg__: Callable[[Self], Int] = _operator("ineg")
    __invert__: Callable[[Self], Int] = _operator("inot")

    def __rshift__(self, other: Never) -> Never:
        raise TypeError("use ushr or ishr on traced values")


class Float(Value):
    __slots__ = ()
    __add__: Callable[[Self, Float | float], Float] = _operator("fadd")
    __sub__: Callable[[Self, Float | float], Float] = _operator("fsub")
    __rsub__: Callable[[Self, float], Float] = _operator("fsub", swap=True)
    __mul__: Callable[[Self, Float | float], Float] = _operator("fmul")
    __truediv__: Callable[[Self, Float | float], Float] = _operator("fdiv")
    __neg__: Callable[[Self], Float] = _operator("fneg")


# In a signature, `Int` and `Float` have the operation's width and these have 32 bits.
Word = Int
Single = Float

_TYPES: dict[tuple[type[Value], int], Type[Any]] = {}


def type_of(kind: type[V], width: int) -> Type[V]:
    key = kind, 1 if kind is Bool else width
    return _TYPES.get(key) or _TYPES.setdefault(key, Type(kind, key[1]))


BOOL = type_of(Bool, 1)
I8, I16, I32, I64 = (type_of(Int, width) for width in (8, 16, 32, 64))
F16, F32, F64 = (type_of(Float, width) for width in (16, 32, 64))
TRUE, FALSE = BOOL.constant(1), BOOL.constant(0)


def signed(bits: int, width: int) -> int:
    """A bit pattern read as two's complement."""
    return bits - (bits >> (width - 1) << width)


def walk(roots: Iterable[Value]) -> list[Value]:
    """Every value that the roots depend on, each once and after its operands."""
    order: list[Value] = []
    seen: set[int] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        value, finished = stack.pop()
        if finished:
            order.append(value)
        elif id(value) not in seen:
            seen.add(id(value))
            stack.append((value, True))
            stack.extend((arg, False) for arg in reversed(value.args))
    return order
