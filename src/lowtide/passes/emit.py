"""Writes instructions and templates into a function, sharing equal ones where it may."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lowtide.ir.grammar import Decoration, Glsl, MemoryAccess, Op
from lowtide.ir.module import Inst
from lowtide.ops.expr import F16, F32, F64, I32, I64, Int, Type, Value
from lowtide.ops.ieee import FORMATS
from lowtide.ops.table import Operation
from lowtide.passes.job import Job, TypedStep
from lowtide.plan.template import Template
from lowtide.spirv.opmap import GLSL, SET_NAMES, code_for, two_result_code_for

Kind = tuple[Type[Any], bool]  # A scalar type, and whether it is declared signed.
_FLOAT_ARITHMETIC = {Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, GLSL + Glsl.Fma}
# Counts and offsets are unsigned even in a signed operation.
_SIGNED_OPERANDS = {Op.ShiftRightArithmetic: 1, Op.BitFieldSExtract: 1}


class Step(NamedTuple):
    """A template's step with all that does not depend on the module worked out."""

    value: Value
    code: int  # 0 for a step that is composed of several instructions.
    member: int | None  # Which result of an instruction with two.
    result: Kind
    operands: list[tuple[Value, Kind]]


def _kind(type: Type[Any], signed: bool) -> Kind:
    return type, signed and type.kind is Int


@functools.lru_cache(maxsize=4096)
def steps_of(template: Template) -> list[Step]:
    """Integers get the signedness of their opcode, because some consumers go by the type."""
    low_halves = {low: high for high, low in template.partners.items()}
    steps = []
    for value in template.steps:
        code, member, signed = 0, None, False
        if isinstance(op := low_halves.get(value, value).op, Operation):
            if single := code_for(op):
                code, signed = single
            elif double := two_result_code_for(op):
                code, member = double[0], 0 if value in low_halves else double[1]
                signed = code in (Op.SMulExtended, GLSL + Glsl.FrexpStruct)
        count = _SIGNED_OPERANDS.get(code, len(value.args))
        operands = [
            (arg, _kind(arg.type, signed and n < count)) for n, arg in enumerate(value.args)
        ]
        steps.append(Step(value, code, member, _kind(value.type, signed), operands))
    return steps


class Emitter:
    """Appends to `out`, which the caller points at the block being written."""

    def __init__(self, job: Job, dominates: Callable[[int, int], bool]) -> None:
        self.job = job
        self.module = job.module
        self.types = job.types
        self.out: list[Inst] = []
        self.label = 0
        self.precise = False  # Whether float arithmetic must not be fused or reordered.
        self.type_ids: dict[int, int] = {}  # Of each value written here.
        self.removable: dict[int, Inst] = {}  # Values that may go if nothing reads them.
        self._dominates = dominates
        self._shared: dict[tuple[int, ...], tuple[int, int]] = {}
        self._uncast: dict[int, int] = {}

    def type_of(self, value: int) -> int:
        """The type that a value has in the output."""
        return self.type_ids.get(value) or self.job.current_type(value)

    def effect(self, code: int, type_id: int, operands: Sequence[int], result: int = 0) -> int:
        """Write an instruction that is neither shared nor deleted."""
        if type_id:
            result = result or self.module.new_id()
            self.type_ids[result] = type_id
        if code < GLSL:
            self.out.append(Inst(code, type_id, result, list(operands)))
        else:
            number = code % GLSL
            imported = self.module.import_set(SET_NAMES[code - number])
            self.out.append(Inst(Op.ExtInst, type_id, result, [imported, number, *operands]))
        return result

    def optional(self, code: int, type_id: int, operands: Sequence[int], result: int = 0) -> int:
        """Write an instruction that is deleted if nothing reads it."""
        result = self.effect(code, type_id, operands, result)
        self.removable[result] = self.out[-1]
        return result

    def pure(self, code: int, type_id: int, *operands: int) -> int:
        """The value of an instruction without effects: an earlier one's, if that is in scope."""
        key = (code, type_id, *operands)
        found = self._shared.get(key)
        if found and (found[1] == self.label or self._dominates(found[1], self.label)):
            return found[0]
        result = self.effect(code, type_id, operands)
        self.removable[result] = self.out[-1]
        self._shared[key] = result, self.label
        if self.precise and code in _FLOAT_ARITHMETIC and not self.job.lacks("no_contraction"):
            # NoContraction is invalid in an entry point with FPFastMathDefault.
            if self.job.modes.has_fast_math_defaults:
                self.module.decorate(result, Decoration.FPFastMathMode, 0)
            else:
                self.module.decorate(result, Decoration.NoContraction)
        return result

    def load(self, type_id: int, pointer: int, access: Sequence[int] = ()) -> int:
        is_volatile = access and access[0] & MemoryAccess.Volatile
        return (self.effect if is_volatile else self.optional)(Op.Load, type_id, [pointer, *access])

    def cast(self, value: int, type_id: int) -> int:
        """The same bits as another type."""
        if self.type_of(value) == type_id:
            return value
        source = self._uncast.get(value, value)
        if self.type_of(source) == type_id:
            return source
        result = self.pure(Op.Bitcast, type_id, source)
        self._uncast[result] = source
        return result

    def operand(self, value: Value, ids: dict[Value, int]) -> int:
        """An unsigned id for one of a template's values."""
        type_id = self.types.leaf(value.type)
        if value.constant is None:
            return self.cast(ids[value], type_id)
        return self.types.constant(type_id, value.constant)

    def write(self, steps: Sequence[Step], ids: dict[Value, int]) -> None:
        """Write straight-line steps. `ids` has the parameters' ids, and gains the steps'."""
        typed, type_ids = self.job.typed_steps, self.type_ids
        for step in steps:
            value, code, member, _, _ = step
            result, pair, operands = typed.get(value) or typed.setdefault(value, self._typed(step))
            args = []
            for arg, type_id, constant in operands:
                id = constant or ids[arg]
                fits = constant or type_ids.get(id) == type_id
                args.append(id if fits else self.cast(id, type_id))
            if not code:
                ids[value] = self._composed(value, args)
            elif member is not None:
                both = self.pure(code, pair, *args)
                ids[value] = self.pure(Op.CompositeExtract, result, both, member)
            else:
                ids[value] = self.pure(code, result, *args)

    def _typed(self, step: Step) -> TypedStep:
        types, operands, pair = self.types, [], 0
        for arg, kind in step.operands:
            type_id = types.leaf(*kind)
            constant = 0 if arg.constant is None else types.constant(type_id, arg.constant)
            operands.append((arg, type_id, constant))
        if step.member is not None:
            first = operands[0][1]
            second = types.leaf(I32, True) if step.code == GLSL + Glsl.FrexpStruct else first
            pair = types.intern(Op.TypeStruct, first, second)
        return types.leaf(*step.result), pair, operands

    def _composed(self, value: Value, args: list[int]) -> int:
        assert value.op
        name, leaf, result = value.op.name, self.types.leaf, self.types.leaf(value.type)

        def number(x: float) -> int:
            return self.types.constant(result, FORMATS[value.width].encode(x))

        def joined(type: Type[Any], *parts: int) -> int:
            return self.pure(Op.CompositeConstruct, leaf(type, count=2), *parts)

        if name == "frcp":
            return self.pure(Op.FDiv, result, number(1.0), *args)
        if name == "fsat":
            return self.pure(GLSL + Glsl.FClamp, result, *args, number(0.0), number(1.0))
        if name == "pack_half_2x16":
            return self.pure(GLSL + Glsl.PackHalf2x16, result, joined(F32, *args))
        if name == "half_word":
            # Going through a pair of halves needs no 16-bit integers.
            return self.cast(joined(F16, *args, self.types.constant(leaf(F16), 0)), result)
        if value.type in (I64, F64):
            return self.cast(joined(I32, *args), result)
        if name == "unpack_half_2x16":
            pair = self.pure(GLSL + Glsl.UnpackHalf2x16, leaf(F32, count=2), *args)
        else:
            pair = self.cast(args[0], leaf(value.type, count=2))
        return self.pure(Op.CompositeExtract, result, pair, int(name.endswith("_hi")))
