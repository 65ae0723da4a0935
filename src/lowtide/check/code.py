"""Writes the instructions of a probe.

It is apart from `passes.builder` so that a fault in the lowering cannot hide itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from lowtide.ir.grammar import Capability, Op
from lowtide.ir.module import Inst, Module
from lowtide.ir.types import Shape, Types
from lowtide.ops.expr import BOOL, F16, I8, I16, I32, Float, Type
from lowtide.ops.ieee import FORMATS

_NARROW = {I8: Capability.Int8, I16: Capability.Int16, F16: Capability.Float16}


def _binary(opcode: int, on_flags: int = 0, compares: bool = False) -> Callable[..., Term]:
    def method(self: Term, other: Term | int) -> Term:
        code = self.code
        right = other.id if isinstance(other, Term) else code.word(other).id
        chosen = on_flags if self.type == code.bool_type else opcode
        return code.emit(chosen, code.bool_type if compares else self.type, self.id, right)

    return method


@dataclass(frozen=True, eq=False)
class Term:
    """A value in the function being written. The operators take words, or flags for & and |."""

    code: Code
    id: int
    type: int

    __add__ = _binary(Op.IAdd)
    __sub__ = _binary(Op.ISub)
    __mul__ = _binary(Op.IMul)
    __floordiv__ = _binary(Op.UDiv)
    __mod__ = _binary(Op.UMod)
    __rshift__ = _binary(Op.ShiftRightLogical)
    __xor__ = _binary(Op.BitwiseXor)
    __and__ = _binary(Op.BitwiseAnd, Op.LogicalAnd)
    __or__ = _binary(Op.BitwiseOr, Op.LogicalOr)
    __lt__ = _binary(Op.ULessThan, compares=True)
    __ge__ = _binary(Op.UGreaterThanEqual, compares=True)
    equals = _binary(Op.IEqual, compares=True)
    differs = _binary(Op.INotEqual, compares=True)

    def __invert__(self) -> Term:
        return self.code.emit(Op.LogicalNot, self.type, self.id)

    def choose(self, yes: Term | int, no: Term | int) -> Term:
        first, second = (x if isinstance(x, Term) else self.code.word(x) for x in (yes, no))
        return self.code.emit(Op.Select, first.type, self.id, first.id, second.id)

    @property
    def shape(self) -> Shape:
        return self.code.types[self.type]

    @property
    def scalar(self) -> Type[Any]:
        assert self.shape.scalar
        return self.shape.scalar

    @property
    def is_float(self) -> bool:
        return self.scalar.kind is Float

    def like(self, number: float) -> Term:
        """A constant of the same type."""
        bits = FORMATS[self.scalar.width].encode(number) if self.is_float else int(number)
        return Term(self.code, self.code.types.constant(self.type, bits), self.type)

    def apply(self, opcode: int, other: Term) -> Term:
        return self.code.emit(opcode, self.type, self.id, other.id)

    def test(self, opcode: int, other: Term | float) -> Term:
        right = other if isinstance(other, Term) else self.like(other)
        return self.code.emit(opcode, self.code.bool_type, self.id, right.id)


def any_of(flags: Iterable[Term]) -> Term:
    return reduce(operator.or_, flags)


class Code:
    def __init__(self, module: Module, types: Types) -> None:
        self.module = module
        self.types = types
        self.out: list[Inst] = []
        self.word_type = types.leaf(I32)
        self.bool_type = types.leaf(BOOL)

    def emit(self, opcode: int, type_id: int, *operands: int) -> Term:
        inst = Inst(opcode, type_id, self.module.new_id(), list(operands))
        self.out.append(inst)
        self.module.defs[inst.result] = inst
        return Term(self, inst.result, type_id)

    def effect(self, opcode: int, *operands: int) -> None:
        self.out.append(Inst(opcode, 0, 0, list(operands)))

    def glsl(self, number: int, *operands: Term) -> Term:
        ids = self.module.import_set("GLSL.std.450"), number, *(x.id for x in operands)
        return self.emit(Op.ExtInst, operands[0].type, *ids)

    def replace(self, inst: Inst, value: Term) -> None:
        """Give an instruction's id to a value, so that its users need no change."""
        self.out.append(Inst(Op.CopyObject, inst.type, inst.result, [value.id]))

    def term(self, id: int) -> Term:
        return Term(self, id, self.module.defs[id].type)

    def word(self, number: int) -> Term:
        return Term(self, self.types.word(number & I32.mask), self.word_type)

    def scalar_shapes(self, shape: Shape, most: int) -> list[Shape] | None:
        """The scalars in a type, unless there are too many or it has something else inside."""
        if shape.is_scalar and shape.scalar:
            return [shape]
        length = self.types.length(shape)
        if not (shape.scalar or shape.opcode in (Op.TypeStruct, Op.TypeArray)) or not length:
            return None
        found: list[Shape] = []
        for index in range(length):
            inner = self.scalar_shapes(self.types.part(shape, index), most - len(found))
            if inner is None or len(found := found + inner) > most:
                return None
        return found

    def _parts(self, shape: Shape) -> list[Shape]:
        return [self.types.part(shape, n) for n in range(self.types.length(shape) or 0)]

    def scalars(self, value: Term) -> list[Term]:
        if value.shape.is_scalar:
            return [value]
        return [
            scalar
            for n, part in enumerate(self._parts(value.shape))
            for scalar in self.scalars(self.emit(Op.CompositeExtract, part.id, value.id, n))
        ]

    def assemble(self, shape: Shape, scalars: Iterator[Term]) -> Term:
        if shape.is_scalar:
            return next(scalars)
        parts = [self.assemble(part, scalars).id for part in self._parts(shape)]
        return self.emit(Op.CompositeConstruct, shape.id, *parts)

    def cast(self, value: Term, type_id: int) -> Term:
        return value if value.type == type_id else self.emit(Op.Bitcast, type_id, value.id)

    def words(self, x: Term) -> list[Term]:
        """The bits of a number, low word first, extended with zeros."""
        self._enable(x.scalar)
        if x.scalar.width == 64:
            return self.scalars(self.cast(x, self.types.leaf(I32, count=2)))
        if x.scalar is F16:
            x = self.emit(Op.CompositeConstruct, self.types.leaf(F16, count=2), x.id, x.like(0).id)
        elif x.scalar.width < 32:
            return [self.emit(Op.UConvert, self.word_type, x.id)]
        return [self.cast(x, self.word_type)]

    def from_words(self, shape: Shape, words: list[Term]) -> Term:
        """The scalar with as many of these bits as it holds."""
        assert shape.scalar
        self._enable(shape.scalar)
        if shape.scalar is BOOL:
            return (words[0] & 1).equals(1)
        if shape.scalar.width == 64:
            pair = self.types[self.types.leaf(I32, count=2)]
            return self.cast(self.assemble(pair, iter(words)), shape.id)
        if shape.scalar is F16:
            return self.scalars(self.cast(words[0], self.types.leaf(F16, count=2)))[0]
        if shape.scalar.width < 32:
            return self.emit(Op.SConvert, shape.id, words[0].id)
        return self.cast(words[0], shape.id)

    def _enable(self, scalar: Type[Any]) -> None:
        """A module may have a narrow type for storage only, and a probe computes with it."""
        if scalar in _NARROW and _NARROW[scalar] not in self.module.declared_capabilities():
            self.module.capabilities.append(Inst(Op.Capability, 0, 0, [_NARROW[scalar]]))


class Bits:
    """Tests on the bits of a float, which no float mode of the device can upset."""

    def __init__(self, x: Term) -> None:
        *low, self.top = self.words = x.code.words(x)
        form, shift = FORMATS[x.scalar.width], 32 * len(low)
        self.sign = form.sign >> shift
        self.smallest_normal = form.hidden_bit >> shift
        self._infinity = form.infinity >> shift
        # A set low word stands in the last bit, where it decides only ties with zero or infinity.
        self.magnitude = self.top & self.sign - 1
        for word in low:
            self.magnitude |= word.differs(0).choose(1, 0)

    def is_tiny(self) -> Term:
        return self.magnitude < self.smallest_normal

    def is_nonzero(self) -> Term:
        return self.magnitude.differs(0)

    def is_nan(self) -> Term:
        return self.magnitude >= self._infinity + 1

    def is_not_finite(self) -> Term:
        return self.magnitude >= self._infinity
