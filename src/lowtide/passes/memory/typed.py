"""Buffers that keep their structure, with other numbers in it.

A 64-bit number becomes a `uvec2`. A narrow one, where memory has its width and registers do not,
becomes an unsigned integer, so that no native conversion can flush a half.
"""

from __future__ import annotations

from collections.abc import Sequence

from lowtide.ir.grammar import Decoration, Op
from lowtide.ir.types import ARRAYS, Shape, Types
from lowtide.ops.expr import I32, Int, type_of
from lowtide.passes.builder import Builder, Scalar
from lowtide.passes.job import Job
from lowtide.passes.memory.root import Access, Pointer, Root


class Retyper:
    """Maps types that hold something unfit to types that do not, with the same decorations."""

    def __init__(self, job: Job, unfit: set[int]) -> None:
        self.job = job
        self.types: Types = job.types
        self.unfit = unfit
        self._made: dict[int, int] = {}

    def of(self, shape: Shape) -> int:
        if shape.id not in self.unfit:
            return shape.id
        if shape.id not in self._made:
            is_aggregate = shape.opcode in (*ARRAYS, Op.TypeStruct)
            self._made[shape.id] = self._aggregate(shape) if is_aggregate else self.numbers(shape)
        return self._made[shape.id]

    def _aggregate(self, shape: Shape) -> int:
        types, module = self.types, self.job.module
        parts = [self.of(types[child]) for child in shape.children]
        if shape.opcode in ARRAYS:
            stride = module.decoration(shape.id, Decoration.ArrayStride)
            return types.array(parts[0], self.job.carriers.array_length(shape), *stride or ())
        struct = types.fresh(Op.TypeStruct, *parts)
        for inst in list(module.decorations(shape.id)):
            module.annotate(inst.opcode, [struct, *inst.operands[1:]])
        module.copy_names(shape.id, struct)
        return struct

    def numbers(self, shape: Shape) -> int:
        """What stands for a scalar, a vector, a matrix or a buffer address."""
        width = shape.scalar.width if shape.scalar else 64
        if width < 32:
            return self.types.leaf(type_of(Int, width), count=shape.count)
        pair = self.types.leaf(I32, count=2)
        return pair if shape.count == 1 else self.types.array(pair, self.types.word(shape.count), 8)


class TypedRoot(Root):
    def __init__(self, variable: int, storage: int, retyper: Retyper) -> None:
        super().__init__(variable, storage)
        self.retyper = retyper

    def keeps(self, shape: Shape) -> bool:
        return shape.id not in self.retyper.unfit

    def _located(self, b: Builder, pointer: Pointer) -> tuple[int, int]:
        stored = self.retyper.of(pointer.site.shape)
        return stored, self.chain(b, pointer, stored, pointer.path)

    def load(self, b: Builder, pointer: Pointer, access: Access) -> Scalar:
        stored, address = self._located(b, pointer)
        value = b.load(stored, address, access.operands)
        declared = b.scalar_type(pointer.site.shape)
        if declared.width == 64:
            return b.from_words(declared, b.unpack(value, b.types[stored]))
        word = b.pure(Op.UConvert, b.types.leaf(I32), value)
        return b.from_words(declared, [Scalar(I32, [word], (-declared.width,))])

    def store(self, b: Builder, numbers: Sequence[tuple[Pointer, Scalar]], access: Access) -> None:
        for pointer, number in numbers:
            stored, address = self._located(b, pointer)
            words = [b.id_of(word) for word in b.words(number, b.scalar_type(pointer.site.shape))]
            value = b.pure(Op.CompositeConstruct if len(words) > 1 else Op.UConvert, stored, *words)
            b.effect(Op.Store, 0, [address, value, *access.operands])

    def array_length(self, b: Builder, struct: Pointer, member: int) -> Scalar:
        address = self._located(b, struct)[1]
        return b.opaque(I32, b.effect(Op.ArrayLength, b.types.leaf(I32), [address, member]))
