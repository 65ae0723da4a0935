"""Computes with scalars of any type, whether or not the target has it.

Every pass that adds arithmetic does it here, so the shifts and conversions of the memory passes
are lowered like the user's own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Op
from lowtide.ir.module import Block, Function, Inst
from lowtide.ir.types import Shape
from lowtide.ops.boundary import BOUNDARIES, as_float, float_bits
from lowtide.ops.convert import f2f, i2i, u2u
from lowtide.ops.expr import I32, I64, Type, Value, walk
from lowtide.ops.table import AnyOperation, Operation
from lowtide.opt.origins import Origins
from lowtide.passes.emit import Emitter, steps_of
from lowtide.passes.job import Job
from lowtide.passes.outline import Outlines, is_outlined, template_to_call
from lowtide.plan.template import Facts, Template, unknown_facts


class Scalar:
    """A number in the function being written: an id and a fact for each of its parts.

    The id of a constant part is 0. `plan.template` explains parts and facts.
    """

    __slots__ = ("facts", "half", "ids", "type")

    def __init__(self, type: Type[Any], ids: Sequence[int], facts: Facts) -> None:
        self.type = type
        self.ids = ids
        self.facts = facts
        self.half: Scalar | None = None  # The half that this float was widened from.

    @property
    def constant(self) -> int | None:
        if min(self.facts) < 0:
            return None
        return sum(fact << 32 * n for n, fact in enumerate(self.facts))

    @property
    def key(self) -> tuple[int, ...]:
        """Equal for scalars that are sure to be equal."""
        return (*self.ids, *(max(fact, -1) for fact in self.facts))


class Builder(Emitter):
    def __init__(self, job: Job, function: Function, outlines: Outlines) -> None:
        self.origins = origins = Origins(function, job.constants)
        super().__init__(job, lambda first, second: origins.dominance.dominates(first, second))
        self.function = function
        self.block = Block(0, [])  # As it was in the input.
        self.plan = job.plan
        self.carriers = job.carriers
        self._outlines = outlines
        self._known: dict[int, list[Scalar]] = {}

    def constant(self, type: Type[Any], bits: int) -> Scalar:
        bits &= type.mask
        if type.width == 64 and type not in self.plan.registers:
            return Scalar(type, (0, 0), (bits & I32.mask, bits >> 32))
        return Scalar(type, (0,), (bits,))

    def opaque(self, type: Type[Any], *ids: int) -> Scalar:
        return Scalar(type, ids, unknown_facts(type, self.plan.registers))

    def apply(self, op: AnyOperation, *operands: Scalar | int) -> Scalar:
        """Write an operation, or its template where the target lacks it."""
        width = op.width_of(operands)
        facts: Facts = ()
        ids: list[int] = []
        for operand, type in zip(operands, op.signature(width)[0], strict=True):
            scalar = self.constant(type, operand) if isinstance(operand, int) else operand
            if scalar.type is not type:
                raise TypeError(f"{op} takes {type}, not {scalar.type}")
            facts += scalar.facts
            ids += scalar.ids
        template = self.plan.template(op, width, facts)
        if is_outlined(template):
            return self._call(template_to_call(self.plan, template, facts), ids, facts)
        known = dict(zip(template.parameters, ids, strict=True))
        asked, self.precise = self.precise, self.precise or bool(template.rules)
        self.write(steps_of(template), known)
        self.precise = asked
        results = [0 if part.constant is not None else known[part] for part in template.results]
        return Scalar(template.type, results, template.result_facts)

    def _call(self, template: Template, ids: Sequence[int], facts: Facts) -> Scalar:
        function, result_type = self._outlines.function_for(template)
        arguments = [
            self._part(id, fact, self.types.leaf(parameter.type))
            for parameter, id, fact in zip(template.parameters, ids, facts, strict=True)
            if parameter.constant is None
        ]
        result = self.pure(Op.FunctionCall, result_type, function, *arguments)
        parts = self._split(result) if len(template.results) > 1 else [result]
        known = template.result_facts
        return Scalar(
            template.type, [p * (f < 0) for p, f in zip(parts, known, strict=True)], known
        )

    def evaluate(
        self, formula: Callable[..., Sequence[Value]], *groups: Sequence[Scalar]
    ) -> list[Scalar]:
        """Run a function of lists of traced values on scalars, one operation at a time."""
        traced = [[scalar.type.parameter() for scalar in group] for group in groups]
        known: dict[Value, Scalar] = {}
        for values, group in zip(traced, groups, strict=True):
            known.update(zip(values, group, strict=True))
        results = formula(*traced)
        for value in walk(results):
            if isinstance(value.op, Operation):
                known[value] = self.apply(value.op, *(known[arg] for arg in value.args))
            elif value.constant is not None:
                known[value] = self.constant(value.type, value.constant)
        return [known[result] for result in results]

    def resized(self, x: Scalar, width: int, is_signed: bool = False) -> Scalar:
        return x if x.type.width == width else self.apply((i2i if is_signed else u2u)[width], x)

    def index(self, value: int, width: int = 32) -> Scalar:
        """An integer of any type, as an index of this width."""
        return self.resized(self.read(value)[0], width, self.types.of(value).signed)

    # Bits.

    def held(self, x: Scalar) -> Scalar:
        """A number in the type that it is computed in."""
        if self.carriers.held_as(x.type) is x.type:
            return x
        widened = self.apply(f2f[32], x)
        widened.half = x
        return widened

    def words(self, x: Scalar, declared: Type[Any]) -> list[Scalar]:
        """The bits of a number as its declared type, low word first."""
        if x.type is not declared:
            x = x.half or self.apply(f2f[16], x)
        if declared.width == 32:
            return [x if declared is I32 else self.apply(float_bits, x)]
        return [self.apply(opener, x) for opener in BOUNDARIES[declared][0]]

    def from_words(self, declared: Type[Any], words: Sequence[Scalar]) -> Scalar:
        """The number with these bits. The word of a narrow one has no other bits set."""
        if declared.width == 32:
            return words[0] if declared is I32 else self.apply(as_float, words[0])
        return self.held(self.apply(BOUNDARIES[declared][1], *words))

    # From ids to scalars.

    def scalar_type(self, shape: Shape) -> Type[Any]:
        """What a value's numbers are. A buffer address is a 64-bit integer."""
        scalar = I64 if shape.opcode == Op.TypePointer else shape.scalar
        if scalar is None:
            cause = f"its type %{shape.id} is not made of ordinary numbers, so it cannot be lowered"
            raise UnsupportedError("", cause)
        return scalar

    def read(self, value: int) -> list[Scalar]:
        """The numbers in a scalar, a vector or a matrix, column by column."""
        if value in self._known:
            return self._known[value]
        shape = self.types.of(value)
        scalar = self.scalar_type(shape)
        constants = self.job.constants.of(value) if shape.is_leaf else [None]
        if None in constants:
            origin = self.origins.of(value, self.block)
            found = self._known.get(origin) or self.unpack(origin, shape)
            if not shape.is_leaf:
                return found
            self._note_extension(origin, found)
        return [
            found[n] if bits is None else self.held(self.constant(scalar, bits))
            for n, bits in enumerate(constants)
        ]

    def _note_extension(self, value: int, found: list[Scalar]) -> None:
        inst = self.module.defs[value]
        if inst.opcode == Op.UConvert and value not in self._known:
            source = self.scalar_type(self.types.of(inst.operands[0]))
            for scalar in found:
                scalar.facts = (max(scalar.facts[0], -source.width),)

    def unpack(self, value: int, shape: Shape) -> list[Scalar]:
        """The numbers in an id that carries this type."""
        scalar = self.carriers.held_as(self.scalar_type(shape))
        if shape.opcode == Op.TypePointer:
            pair = self.cast(value, self.types.leaf(I32, count=2))
            return [self.from_words(I64, [self.opaque(I32, id) for id in self._split(pair)])]
        if not shape.is_scalar:
            part = self.types[shape.children[0]]
            return [
                number
                for n in range(shape.count)
                for number in self.unpack(self.extract(value, part, n), part)
            ]
        if scalar.width == 64 and scalar not in self.plan.registers:
            return [self.opaque(scalar, *self._split(value))]
        return [self.opaque(scalar, value)]

    def extract(self, whole: int, part: Shape, index: int) -> int:
        return self.pure(Op.CompositeExtract, self.carriers.of(part.id), whole, index)

    def _split(self, pair: int) -> list[int]:
        return [self.pure(Op.CompositeExtract, self.types.leaf(I32), pair, n) for n in (0, 1)]

    # From scalars to ids.

    def _part(self, id: int, fact: int, type_id: int) -> int:
        return self.types.constant(type_id, fact) if fact >= 0 else self.cast(id, type_id)

    def id_of(self, x: Scalar, type_id: int = 0) -> int:
        """An id for a number that is one part, by default unsigned."""
        in_word = x.type not in self.plan.registers
        return self._part(
            x.ids[0], x.facts[0], type_id or self.types.leaf(I32 if in_word else x.type)
        )

    def pack(self, numbers: Sequence[Scalar], shape: Shape) -> int:
        """An id that carries this type, with these numbers in it."""
        carrier = self.carriers.of(shape.id)
        if shape.opcode in (Op.TypeVector, Op.TypeMatrix):
            part, size = self.types[shape.children[0]], len(numbers) // shape.count
            parts = [
                self.pack(numbers[at : at + size], part) for at in range(0, len(numbers), size)
            ]
            return self.pure(Op.CompositeConstruct, carrier, *parts)
        (number,) = numbers
        if len(number.ids) == 1 and shape.opcode != Op.TypePointer:
            return self.id_of(number, carrier)
        words = [self.id_of(word) for word in self.words(number, number.type)]
        return self.cast(
            self.pure(Op.CompositeConstruct, self.types.leaf(I32, count=2), *words), carrier
        )

    def replace(self, inst: Inst, value: int) -> None:
        """Give an instruction's id to a value, so that its users need no change."""
        self.optional(Op.CopyObject, self.carriers.of(inst.type), [value], inst.result)
        self.job.replaced.add(inst.result)

    def define(self, inst: Inst, numbers: Sequence[Scalar]) -> None:
        """Make these numbers the result of an instruction."""
        self.replace(inst, self.pack(numbers, self.types[inst.type]))
        self._known[inst.result] = list(numbers)

    def knows(self, value: int) -> bool:
        return value in self._known
