"""Where the parts of a type lie in memory.

Every address comes from the input's `Offset`, `ArrayStride` and `MatrixStride`. Only a type that
has none, as in workgroup memory, is laid out here: densely, with scalars on their own size and
vectors of up to a word on theirs.
"""

from __future__ import annotations

from typing import NamedTuple

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Decoration, Op
from lowtide.ir.types import ARRAYS, Shape, Types

POINTER_BYTES = 8


class Site(NamedTuple):
    """A type, with what the enclosing struct member says of any matrix in it."""

    shape: Shape
    matrix_stride: int = 0
    row_major: bool = False


def round_up(size: int, alignment: int) -> int:
    return size + -size % alignment


class Layouts:
    def __init__(self, types: Types) -> None:
        self.types = types
        self._members: dict[int, list[tuple[int, Site]]] = {}
        self._extents: dict[Site, tuple[int, int]] = {}

    def members(self, struct: Shape) -> list[tuple[int, Site]]:
        """The offset and site of each member."""
        if struct.id not in self._members:
            said: dict[tuple[int, int], int] = {
                (inst.operands[1], inst.operands[2]): inst.operands[-1]
                for inst in self.types.module.decorations(struct.id)
                if inst.opcode == Op.MemberDecorate
            }
            placed: list[tuple[int, Site]] = []
            for index, child in enumerate(struct.children):
                stride = said.get((index, Decoration.MatrixStride), 0)
                site = Site(self.types[child], stride, (index, Decoration.RowMajor) in said)
                offset = said.get((index, Decoration.Offset))
                if offset is None:
                    end = placed[-1][0] + self.size(placed[-1][1]) if placed else 0
                    offset = round_up(end, self._extent(site)[1])
                placed.append((offset, site))
            self._members[struct.id] = placed
        return self._members[struct.id]

    def element(self, site: Site) -> tuple[int, Site]:
        """The stride and site of an array's elements, a matrix's columns or a vector's parts."""
        shape = site.shape
        inner = site._replace(shape=self.types[shape.children[0]])
        if shape.opcode in ARRAYS:
            stride = self.types.module.decoration(shape.id, Decoration.ArrayStride)
            return stride[0] if stride else round_up(*self._extent(inner)), inner
        # In a row-major matrix the columns lie side by side, and their components a stride apart.
        if site.matrix_stride and (shape.opcode == Op.TypeMatrix) != site.row_major:
            return site.matrix_stride, inner
        if shape.opcode == Op.TypeMatrix and not site.row_major:
            return self.size(inner), inner
        return self.scalar_bytes(shape), inner

    def part(self, site: Site, index: int) -> tuple[int, Site]:
        if site.shape.opcode == Op.TypeStruct:
            return self.members(site.shape)[index]
        stride, inner = self.element(site)
        return index * stride, inner

    def scalar_bytes(self, shape: Shape) -> int:
        if shape.opcode == Op.TypePointer:
            return POINTER_BYTES
        if shape.scalar is None or shape.scalar.width < 8:
            raise UnsupportedError("", f"type %{shape.id} has no size in memory")
        return shape.scalar.width // 8

    def is_sized(self, shape: Shape) -> bool:
        """False if a runtime array, or one of specialized length, ends the type."""
        while shape.opcode == Op.TypeStruct and shape.children:
            shape = max(self.members(shape), key=lambda member: member[0])[1].shape
        if shape.opcode in ARRAYS:
            return bool(self.types.length(shape)) and self.is_sized(self.types[shape.children[0]])
        return True

    def size(self, site: Site) -> int:
        """Up to the last byte used. An array of unknown length counts one element."""
        return self._extent(site)[0]

    def _extent(self, site: Site) -> tuple[int, int]:
        """The size, and the alignment of the dense layout."""
        if site not in self._extents:
            shape = site.shape
            if shape.is_scalar or shape.opcode == Op.TypePointer:
                size = alignment = self.scalar_bytes(shape)
            else:
                is_struct = shape.opcode == Op.TypeStruct
                last = (self.types.length(shape) or 1) - 1
                parts = self.members(shape) if is_struct else [self.part(site, last)]
                size = max((offset + self.size(part) for offset, part in parts), default=0)
                alignment = max((self._extent(part)[1] for _, part in parts), default=1)
                if shape.opcode == Op.TypeVector and size % 4 == 0:
                    alignment = max(alignment, 4)
            self._extents[site] = size, alignment
        return self._extents[site]


class NaturalLayout:
    """Tells whether a type's offsets are the ones that a language without `Offset` would choose.

    Structs, arrays and matrices have at least `least_alignment`: 1 in std430 and 16 in std140.
    """

    def __init__(self, layouts: Layouts, least_alignment: int, has_row_major: bool) -> None:
        self.layouts = layouts
        self.least_alignment = least_alignment
        self.has_row_major = has_row_major
        self._known: dict[Site, tuple[int, int] | None] = {}

    def holds(self, block: Shape, start: int = 0) -> bool:
        return self._struct_extent(block, start) is not None

    def _extent(self, site: Site) -> tuple[int, int] | None:
        """The natural size and alignment, or None if something in the type lies elsewhere."""
        if site not in self._known:
            shape = site.shape
            if shape.is_leaf or shape.opcode == Op.TypePointer:
                self._known[site] = self._vector_extent(shape, shape.count)
            elif shape.opcode == Op.TypeStruct:
                self._known[site] = self._struct_extent(shape)
            else:
                self._known[site] = self._sequence_extent(site)
        return self._known[site]

    def _vector_extent(self, shape: Shape, count: int) -> tuple[int, int]:
        size = self.layouts.scalar_bytes(shape)
        return size * count, size * (count + (count == 3))

    def _sequence_extent(self, site: Site) -> tuple[int, int] | None:
        stride, inner = self.layouts.element(site)
        element, count = self._extent(inner), self.layouts.types.length(site.shape) or 1
        if site.row_major and site.shape.opcode == Op.TypeMatrix:
            element = self._vector_extent(site.shape, count) if self.has_row_major else None
            stride, count = site.matrix_stride, inner.shape.count
        if element is None:
            return None
        alignment = max(element[1], self.least_alignment)
        is_narrow = inner.shape.scalar and self.layouts.scalar_bytes(inner.shape) < 4
        if is_narrow and alignment > element[1]:
            return None  # SPIRV-Cross pads by adding components, and a vector has at most four.
        return (stride * count, alignment) if stride == round_up(element[0], alignment) else None

    def _struct_extent(self, struct: Shape, start: int = 0) -> tuple[int, int] | None:
        end, alignment = start, self.least_alignment
        for offset, site in self.layouts.members(struct):
            member = self._extent(site)
            if member is None or offset != round_up(end, member[1]):
                return None
            end, alignment = offset + member[0], max(alignment, member[1])
        return round_up(end, alignment), alignment
