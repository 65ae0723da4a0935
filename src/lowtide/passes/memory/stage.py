"""Stage inputs and outputs. Each keeps its locations.

A narrow varying becomes a 32-bit one of the same kind, so that halves still interpolate. A 64-bit
one is flat, and becomes its words, four to a location.
"""

from __future__ import annotations

from collections.abc import Sequence

from lowtide.ir.grammar import Op
from lowtide.ir.types import Shape
from lowtide.ops.convert import f2f
from lowtide.ops.expr import F32, I32, Float, type_of
from lowtide.ops.integer import ieq
from lowtide.passes.builder import Builder, Scalar
from lowtide.passes.memory.root import Access, Pointer, Root
from lowtide.passes.memory.typed import Retyper
from lowtide.passes.values import choose, pick

_WORDS_IN_LOCATION = 4


class StageRetyper(Retyper):
    def numbers(self, shape: Shape) -> int:
        types, scalar = self.types, shape.scalar
        if scalar is None:
            return types.leaf(I32, count=2)
        if shape.opcode == Op.TypeMatrix:
            return types.array(self.of(types[shape.children[0]]), types.word(shape.count))
        if scalar.width in self.job.profile.varying_widths and scalar.width < 32:
            return shape.id  # The other stage may not be lowered the same way.
        if scalar.width < 32:
            return types.leaf(type_of(scalar.kind, 32), shape.signed, shape.count)
        first = types.leaf(I32, count=min(2 * shape.count, _WORDS_IN_LOCATION))
        if 2 * shape.count <= _WORDS_IN_LOCATION:
            return first
        return types.fresh(Op.TypeStruct, first, types.leaf(I32, count=2 * shape.count - 4))


class StageRoot(Root):
    def __init__(self, variable: int, storage: int, retyper: Retyper, shape: Shape) -> None:
        super().__init__(variable, storage)
        self.retyper = retyper
        self.shape = shape
        self.halves: list[Root] = []  # A variable for each location, where a struct will not do.

    def keeps(self, shape: Shape) -> bool:
        return shape.id not in self.retyper.unfit

    def load(self, b: Builder, pointer: Pointer, access: Access) -> Scalar:
        shape = pointer.site.shape
        declared = b.scalar_type(shape)
        if declared.width == 64:
            choices = self._choices(b, pointer)
            return pick(b, pointer.path[-1], choices) if len(choices) > 1 else choices[0]
        stored = self.retyper.of(shape)
        value = b.load(stored, self.chain(b, pointer, stored, pointer.path), access.operands)
        return self.from_varying(b, value, shape)

    def from_varying(self, b: Builder, value: int, shape: Shape) -> Scalar:
        """A narrow number from the scalar that its varying holds."""
        declared = b.scalar_type(shape)
        wide = type_of(declared.kind, 32)
        if self.retyper.of(shape) == shape.id:
            value = b.pure(Op.FConvert if wide is F32 else Op.UConvert, b.types.leaf(wide), value)
        number = b.opaque(wide, value)
        if declared.kind is not Float:
            return b.resized(number, declared.width)
        return number if b.carriers.halves_as_floats else b.apply(f2f[16], number)

    def store(self, b: Builder, numbers: Sequence[tuple[Pointer, Scalar]], access: Access) -> None:
        for pointer, number in numbers:
            shape = pointer.site.shape
            declared = b.scalar_type(shape)
            if declared.width == 64:
                self._store_wide(b, pointer, number)
                continue
            if declared.kind is not Float:
                number = b.resized(number, 32, shape.signed)
            elif number.type is not F32:
                number = b.apply(f2f[32], number)
            stored = self.retyper.of(shape)
            if stored == shape.id:
                narrowing = Op.SConvert if declared.kind is not Float else Op.FConvert
                value = b.pure(narrowing, stored, b.id_of(number))
            else:
                value = b.id_of(number, stored)
            address = self.chain(b, pointer, stored, pointer.path)
            b.effect(Op.Store, 0, [address, value, *access.operands])

    def _store_wide(self, b: Builder, pointer: Pointer, number: Scalar) -> None:
        places = self._places(b, pointer)
        values = [number]
        if len(places) > 1:
            old = enumerate(self._choices(b, pointer))
            values = [choose(b, b.apply(ieq, pointer.path[-1], n), number, x) for n, x in old]
        for addresses, value in zip(places, values, strict=True):
            for address, word in zip(addresses, b.words(value, value.type), strict=True):
                b.effect(Op.Store, 0, [address, b.id_of(word)])

    def _choices(self, b: Builder, pointer: Pointer) -> list[Scalar]:
        declared, word = b.scalar_type(pointer.site.shape), b.types.leaf(I32)
        return [
            b.from_words(declared, [b.opaque(I32, b.load(word, address)) for address in addresses])
            for addresses in self._places(b, pointer)
        ]

    def _places(self, b: Builder, pointer: Pointer) -> list[list[int]]:
        """Pointers to the two words of a 64-bit number, or of each that an index may choose."""
        parent, shape = self.shape, self.shape
        for index in pointer.path:
            parent, shape = shape, b.types.part(shape, index.constant or 0)
        path, count, components = pointer.path, 1, [0]
        if parent.opcode == Op.TypeVector:
            *outer, index = pointer.path
            path, count = tuple(outer), parent.count
            # An index past the end is undefined only if it runs, so the module must stay valid.
            known = index.constant
            components = list(range(count)) if known is None else [min(known, count - 1)]

        def address(word: int) -> int:
            inner = list(divmod(word, _WORDS_IN_LOCATION)) if count > 2 else [word]
            root = self.halves[inner.pop(0)] if self.halves else self
            indices = [*path, *(b.constant(I32, n) for n in inner)]
            return root.chain(b, pointer, b.types.leaf(I32), indices)

        return [[address(2 * n), address(2 * n + 1)] for n in components]
