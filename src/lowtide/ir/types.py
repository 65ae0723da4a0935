"""A module's types and constants: what each type id is, and an id for any that is needed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lowtide.errors import LimitError, MalformedError
from lowtide.ir.grammar import Decoration, Op
from lowtide.ir.module import Inst, Module
from lowtide.limits import MAX_COMPONENTS, MAX_TYPE_DEPTH
from lowtide.ops.expr import BOOL, Float, Int, Type, signed, type_of

ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)
_SCALARS = (Op.TypeBool, Op.TypeInt, Op.TypeFloat)
# Types made of one other, which is their first operand.
_OF_FIRST_OPERAND = {
    *ARRAYS,
    Op.TypeVector,
    Op.TypeMatrix,
    Op.TypeImage,
    Op.TypeSampledImage,
    Op.TypeCooperativeMatrixKHR,
    Op.TypeCooperativeMatrixNV,
    Op.TypeVectorIdEXT,
    Op.TypeTensorARM,
}
TYPE_OPCODES = frozenset(
    value
    for name, value in vars(Op).items()
    if name[:4] == "Type" and value != Op.TypeForwardPointer
)


class Shape:
    """One type declaration."""

    __slots__ = ("children", "count", "depth", "id", "opcode", "scalar", "signed", "storage")

    def __init__(self, id: int, opcode: int) -> None:
        self.id = id
        self.opcode = opcode
        # For a scalar, a vector or a matrix: what its numbers are. None for bfloat16 and the like.
        self.scalar: Type[Any] | None = None
        self.signed = False
        self.children: Sequence[int] = ()  # Components, columns, elements, members or pointee.
        self.count = 1  # Of a vector's components or a matrix's columns.
        self.storage = -1  # Of a pointer.
        self.depth = 0

    @property
    def is_scalar(self) -> bool:
        return self.opcode in _SCALARS

    @property
    def is_leaf(self) -> bool:
        """A scalar or a vector: what one instruction computes on."""
        return self.opcode in _SCALARS or self.opcode == Op.TypeVector


class Types:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.shapes: dict[int, Shape] = {}
        self._interned: dict[tuple[int, ...], int] = {}
        self._scalars: dict[tuple[Type[Any], bool, int], int] = {}
        announced: set[int] = set()
        for inst in module.globals:
            if inst.opcode == Op.TypeForwardPointer:
                announced.add(inst.operands[0])
            elif inst.opcode in TYPE_OPCODES:
                self._add_shape(inst)
                self._check_order(inst, announced)
                self._check_limits(inst)
                # Aggregates carry layouts, so only those that lowtide makes are interchangeable.
                if inst.opcode not in (*ARRAYS, Op.TypeStruct) and not (
                    inst.opcode == Op.TypePointer and module.decorations(inst.result)
                ):
                    self._interned.setdefault((inst.opcode, 0, *inst.operands), inst.result)
            elif inst.opcode in (Op.Constant, Op.ConstantTrue, Op.ConstantFalse):
                self._interned.setdefault((inst.opcode, inst.type, *inst.operands), inst.result)

    def _check_order(self, inst: Inst, announced: set[int]) -> None:
        """Walks through types end only because nothing but an announced pointer closes a cycle."""
        for child in self.shapes[inst.result].children:
            opcode = self.module.defs[child].opcode if child in self.module.defs else Op.Nop
            is_late = opcode in TYPE_OPCODES and (child == inst.result or child not in self.shapes)
            if is_late and not (opcode == Op.TypePointer and child in announced):
                cause = f"it uses the type %{child} before its declaration"
                raise MalformedError(self.module.place(inst), cause)

    def __getitem__(self, type_id: int) -> Shape:
        # A type that the grammar does not know has no parts that lowtide can see.
        return self.shapes.get(type_id) or Shape(type_id, Op.Nop)

    def of(self, value: int) -> Shape:
        """The type that a value had in the input."""
        return self[self.module.defs[value].type]

    def _add_shape(self, inst: Inst) -> None:
        opcode, operands = inst.opcode, inst.operands
        shape = Shape(inst.result, opcode)
        if opcode == Op.TypeBool:
            shape.scalar = BOOL
        elif opcode == Op.TypeInt and operands[0] in (8, 16, 32, 64):
            shape.scalar, shape.signed = type_of(Int, operands[0]), bool(operands[1])
        elif opcode == Op.TypeFloat and operands in ([16], [32], [64]):
            shape.scalar = type_of(Float, operands[0])
        elif opcode in _OF_FIRST_OPERAND:
            shape.children = operands[:1]
        elif opcode in (Op.TypeStruct, Op.TypeFunction):
            shape.children = operands
        elif opcode == Op.TypePointer:
            shape.storage, shape.children = operands[0], operands[1:2]
        if opcode in (Op.TypeVector, Op.TypeMatrix):
            part = self[operands[0]]
            fits = part.is_scalar if opcode == Op.TypeVector else part.opcode == Op.TypeVector
            if (not fits and part.opcode not in (Op.Nop, Op.TypePointer)) or operands[1] < 2:
                raise MalformedError(self.module.place(inst), "its components are not valid")
            shape.scalar, shape.signed, shape.count = part.scalar, part.signed, operands[1]
        if opcode != Op.TypePointer:
            shape.depth = 1 + max((self[child].depth for child in shape.children), default=0)
        self.shapes[inst.result] = shape

    def _check_limits(self, inst: Inst) -> None:
        """Only the input's types are limited: a carrier may lie a little deeper."""
        if self[inst.result].depth > MAX_TYPE_DEPTH:
            cause = f"types may nest at most {MAX_TYPE_DEPTH} deep"
            raise LimitError(self.module.place(inst), cause)
        if self[inst.result].count > MAX_COMPONENTS:
            cause = f"a vector or a matrix may have at most {MAX_COMPONENTS} components"
            raise LimitError(self.module.place(inst), cause)

    def fresh(self, opcode: int, *operands: int) -> int:
        """A new type that is not shared, so that it may be decorated."""
        type_id = self.module.add_global(opcode, 0, list(operands))
        self._add_shape(self.module.defs[type_id])
        return type_id

    def intern(self, opcode: int, *operands: int) -> int:
        key = (opcode, 0, *operands)
        if key not in self._interned:
            self._interned[key] = self.fresh(opcode, *operands)
        return self._interned[key]

    def leaf(self, scalar: Type[Any], is_signed: bool = False, count: int = 1) -> int:
        """A scalar type, or a vector of it."""
        key = scalar, is_signed, count
        if key not in self._scalars:
            if count > 1:
                made = self.intern(Op.TypeVector, self.leaf(scalar, is_signed), count)
            elif scalar.kind is Int:
                made = self.intern(Op.TypeInt, scalar.width, int(is_signed))
            elif scalar.kind is Float:
                made = self.intern(Op.TypeFloat, scalar.width)
            else:
                made = self.intern(Op.TypeBool)
            self._scalars[key] = made
        return self._scalars[key]

    def pointer(self, storage: int, pointee: int) -> int:
        return self.intern(Op.TypePointer, storage, pointee)

    def array(self, element: int, length: int | None, stride: int | None = None) -> int:
        """An array type. `length` is the id of a constant, or None for a runtime array."""
        opcode, *operands = (
            (Op.TypeRuntimeArray, element) if length is None else (Op.TypeArray, element, length)
        )
        if stride is None:
            return self.intern(opcode, *operands)
        key = (opcode, stride, *operands)
        if key not in self._interned:
            self._interned[key] = self.fresh(opcode, *operands)
            self.module.decorate(self._interned[key], Decoration.ArrayStride, stride)
        return self._interned[key]

    def constant_inst(self, type_id: int, bits: int) -> Inst:
        """The declaration of a scalar constant, still without an id."""
        shape = self[type_id]
        assert shape.scalar
        if shape.scalar is BOOL:
            return Inst(Op.ConstantTrue if bits else Op.ConstantFalse, type_id, 0, [])
        width = shape.scalar.width
        value = signed(bits, width) if shape.signed else bits  # A narrow literal fills its word.
        words = [value >> at & 0xFFFFFFFF for at in range(0, width, 32)]
        return Inst(Op.Constant, type_id, 0, words)

    def constant(self, type_id: int, bits: int) -> int:
        key = (-1, type_id, bits)
        if key not in self._interned:
            inst = self.constant_inst(type_id, bits)
            self._interned[key] = self.value(inst.opcode, type_id, *inst.operands)
        return self._interned[key]

    def word(self, bits: int) -> int:
        """An unsigned 32-bit constant."""
        return self.constant(self.leaf(type_of(Int, 32)), bits)

    def value(self, opcode: int, type_id: int, *operands: int) -> int:
        """A constant of any kind."""
        key = (opcode, type_id, *operands)
        if key not in self._interned:
            self._interned[key] = self.module.add_global(opcode, type_id, list(operands))
        return self._interned[key]

    def literal(self, value: int) -> int | None:
        """The bits of a scalar constant, or None for any other id."""
        inst = self.module.defs.get(value)
        if inst is None or not (shape := self[inst.type]).is_scalar or not shape.scalar:
            return None
        if inst.opcode == Op.Constant:
            return sum(word << 32 * n for n, word in enumerate(inst.operands)) & shape.scalar.mask
        return {Op.ConstantTrue: 1, Op.ConstantFalse: 0, Op.ConstantNull: 0}.get(inst.opcode)

    def length(self, shape: Shape) -> int | None:
        """The parts in a composite, or None if specialization or the host decides that."""
        if shape.opcode == Op.TypeArray:
            return self.literal(self.module.defs[shape.id].operands[1])
        if shape.opcode == Op.TypeStruct:
            return len(shape.children)
        return None if shape.opcode == Op.TypeRuntimeArray else shape.count

    def part(self, shape: Shape, index: int) -> Shape:
        return self[shape.children[index if shape.opcode == Op.TypeStruct else 0]]

    def containing(self, seeds: set[int]) -> set[int]:
        """The seeds, and every type that has one inside it or points to one that does."""
        users: dict[int, list[int]] = {}
        for shape in self.shapes.values():
            for child in shape.children:
                users.setdefault(child, []).append(shape.id)
        found, work = set(seeds), list(seeds)
        while work:
            for user in users.get(work.pop(), ()):
                if user not in found:
                    found.add(user)
                    work.append(user)
        return found
