"""Instructions without effects, on values taken apart into lists of scalars."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lowtide.errors import LimitError, UnsupportedError
from lowtide.ir.grammar import Glsl, Op
from lowtide.ir.module import Inst, name_in
from lowtide.ir.types import Shape, Types
from lowtide.ir3.scaling import SCALINGS
from lowtide.limits import MAX_COPIED_SCALARS
from lowtide.ops.boundary import as_float, float_bits, select
from lowtide.ops.expr import BOOL, F32, I32, Bool, Int, Type, Value
from lowtide.ops.floating import fdiv, fmul, frcp
from lowtide.ops.ieee import SINGLE
from lowtide.ops.integer import ieq
from lowtide.ops.order import FLOATING, fsat
from lowtide.ops.table import AnyOperation
from lowtide.passes.geometry import FORMULAS
from lowtide.spirv.opmap import GLSL, SPELLINGS, operation_for

Scalars = Sequence[Any]
_UNDEFINED_COMPONENT = 0xFFFFFFFF
_COMPONENTWISE: dict[int, Callable[..., Value]] = {
    Op.Select: select,
    Op.LogicalEqual: lambda a, b: ~(a ^ b),
    Op.VectorTimesScalar: fmul,
    Op.MatrixTimesScalar: fmul,
}


class Flattening:
    """The order of a type's scalars: members, elements, columns and components in turn."""

    def __init__(self, types: Types) -> None:
        self.types = types
        self._leaves: dict[int, list[Type[Any]]] = {}

    def leaves(self, shape: Shape) -> list[Type[Any]]:
        if shape.id not in self._leaves:
            self._leaves[shape.id] = self._flattened(shape)
        return self._leaves[shape.id]

    def _flattened(self, shape: Shape) -> list[Type[Any]]:
        if shape.is_scalar and shape.scalar in (BOOL, I32, F32):
            return [shape.scalar]
        composites = (Op.TypeVector, Op.TypeMatrix, Op.TypeArray, Op.TypeStruct)
        if shape.opcode not in composites or (length := self.types.length(shape)) is None:
            declaration = self.types.module.defs[shape.id]
            raise UnsupportedError("", f"the ir3 back end has no values of type {declaration}")
        leaves: list[Type[Any]] = []
        for index in range(min(length, MAX_COPIED_SCALARS + 1)):
            leaves += self.leaves(self.types.part(shape, index))
            if len(leaves) > MAX_COPIED_SCALARS:
                raise LimitError("", f"a value may have at most {MAX_COPIED_SCALARS} scalars")
        return leaves

    def zeros(self, shape: Shape) -> list[Value]:
        """Also what an undefined value is, so that no register is read before it is written."""
        return [leaf.constant(0) for leaf in self.leaves(shape)]

    def part(self, shape: Shape, index: int) -> tuple[int, Shape]:
        """Where a part's scalars start, and its type."""
        part = self.types.part(shape, index)
        if shape.opcode == Op.TypeStruct:
            return sum(len(self.leaves(self.types[id])) for id in shape.children[:index]), part
        return index * len(self.leaves(part)), part

    def span(self, shape: Shape, indices: Sequence[int]) -> slice:
        start = 0
        for index in indices:
            offset, shape = self.part(shape, index)
            start += offset
        return slice(start, start + len(self.leaves(shape)))


# Each offset that an index may stand for, and the condition under which it does.
Choices = Sequence[tuple[int, Bool]]


def chosen(whole: Scalars, choices: Choices, count: int) -> list[Value]:
    """`count` scalars from the offset whose condition holds, or else from the first."""
    (first, _), *others = choices
    part = list(whole[first : first + count])
    for start, holds in others:
        part = [select(holds, whole[start + n], part[n]) for n in range(count)]
    return part


def replaced(whole: Scalars, choices: Choices, part: Scalars) -> list[Value]:
    """`whole`, with `part` at the offset whose condition holds."""
    result = list(whole)
    for start, holds in choices:
        for at, value in enumerate(part, start):
            result[at] = select(holds, value, result[at])
    return result


def _components(vector: Scalars, index: Int) -> Choices:
    return [(n, ieq(index, n)) for n in range(len(vector))]


def compute(
    flattening: Flattening, inst: Inst, code: int, ids: list[int], read: Callable[[int], Scalars]
) -> Scalars:
    """The scalars of an instruction's result. `code` and `ids` are as `Codes.split` gives them."""
    types = flattening.types
    match code:
        case Op.Undef | Op.ConstantNull:
            return flattening.zeros(types[inst.type])
        case Op.Constant | Op.ConstantTrue | Op.ConstantFalse:
            return [
                flattening.leaves(types[inst.type])[0].constant(types.literal(inst.result) or 0)
            ]
        case Op.CompositeConstruct | Op.ConstantComposite | Op.CopyLogical:
            flattening.leaves(types[inst.type])  # Refuses one that is too large.
            return [scalar for id in ids for scalar in read(id)]
        case Op.CompositeExtract:
            return read(ids[0])[flattening.span(types.of(ids[0]), ids[1:])]
        case Op.CompositeInsert:
            whole = list(read(ids[1]))
            whole[flattening.span(types[inst.type], ids[2:])] = read(ids[0])
            return whole
        case Op.VectorShuffle:
            both = [*read(ids[0]), *read(ids[1])]
            return [both[0 if n == _UNDEFINED_COMPONENT else n] for n in ids[2:]]
        case Op.VectorExtractDynamic:
            return chosen(read(ids[0]), _components(read(ids[0]), *read(ids[1])), 1)
        case Op.VectorInsertDynamic:
            return replaced(read(ids[0]), _components(read(ids[0]), *read(ids[2])), read(ids[1]))
        case Op.Transpose:
            rows = types[inst.type].count
            return [scalar for row in range(rows) for scalar in read(ids[0])[row::rows]]
        case Op.Any | Op.All:
            return [functools.reduce(operator.or_ if code == Op.Any else operator.and_, read(*ids))]
        case Op.Bitcast:
            return list(map(_as_type, read(*ids), flattening.leaves(types[inst.type])))
        case Op.MatrixTimesMatrix:
            return FORMULAS[code][0](*map(read, ids), types.of(ids[0]).count)
    if code in SCALINGS:
        return SCALINGS[code](read(*ids))
    if code in FORMULAS:
        return FORMULAS[code][0](*map(read, ids))
    function = _COMPONENTWISE.get(code) or _operation(code)
    columns = list(map(read, ids))
    count = len(flattening.leaves(types[inst.type]))
    return [function(*(column[n % len(column)] for column in columns)) for n in range(count)]


def _as_type(scalar: Value, type: Type[Any]) -> Value:
    return scalar if scalar.type is type else (as_float if type is F32 else float_bits)(scalar)


def _operation(code: int) -> Callable[..., Value]:
    op = operation_for(code, 32)
    if op is None:
        what = f"GLSL's {name_in(Glsl, code - GLSL)}" if code // GLSL == 1 else "this instruction"
        raise UnsupportedError("", f"the ir3 back end does not have {what}")
    step = -1 if SPELLINGS[code].swapped else 1
    return lambda *operands: _applied(op, operands[::step])


def _applied(op: AnyOperation, operands: Scalars) -> Value:
    """SPIR-V has no instruction for a reciprocal or a saturation, and spells them by constants."""
    constants = [operand.constant for operand in operands]
    if op is fdiv and constants[0] == SINGLE.one:
        return frcp(operands[1])
    if op is FLOATING.clamp and constants[1:] == [0, SINGLE.one]:
        return fsat(operands[0])
    result: Value = op(*operands)
    return result
