"""Follows pointers into rewritten memory, and splits its loads and stores into numbers."""

from __future__ import annotations

from collections.abc import Iterator

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Decoration, Glsl, MemoryAccess, Op, StorageClass
from lowtide.ir.layout import Site
from lowtide.ir.module import Inst, memory_access_length
from lowtide.ir.types import Shape
from lowtide.ops.expr import I32, signed
from lowtide.passes.builder import Builder, Scalar
from lowtide.passes.memory.root import Access, Pointer
from lowtide.passes.memory.stage import StageRoot
from lowtide.passes.memory.usage import ATOMICS, CHAINS, ORDERED
from lowtide.passes.memory.variables import Roots
from lowtide.passes.memory.words import AddressRoot
from lowtide.passes.values import retype, widened
from lowtide.spirv.opmap import GLSL

_ARRAY_CHAINS = (Op.PtrAccessChain, Op.InBoundsPtrAccessChain)
_FLOAT_ATOMICS = (Op.AtomicFAddEXT, Op.AtomicFMinEXT, Op.AtomicFMaxEXT)
_INTERPOLATIONS = range(GLSL + Glsl.InterpolateAtCentroid, GLSL + Glsl.InterpolateAtOffset + 1)


class Memory:
    """For one function."""

    def __init__(self, builder: Builder, roots: Roots) -> None:
        self.b = builder
        self.roots = roots
        self.layouts = roots.layouts
        self.pointers = roots.pointers  # Ids are unique in a module, so functions share this.

    @property
    def rewrites_any(self) -> bool:
        return bool(self.roots.declarations) or self.b.carriers.carries_addresses

    def follows(self, value: int) -> bool:
        """The value is a pointer into rewritten memory."""
        if value in self.pointers:
            return True
        if not self.b.carriers.carries_addresses or value not in self.b.module.defs:
            return False
        return self.b.types.of(value).storage == StorageClass.PhysicalStorageBuffer

    def _pointer(self, value: int) -> Pointer:
        if value in self.pointers:
            return self.pointers[value]
        pointee = self.b.types[self.b.types.of(value).children[0]]
        return self.roots.at_address(self.b.read(value)[0], pointee)

    def rewrite(self, inst: Inst, code: int, operands: list[int]) -> bool:
        """Handle an instruction that uses a rewritten pointer as a pointer."""
        b = self.b
        if code == Op.CopyMemory and any(map(self.follows, operands[:2])):
            self._copy(operands[0], operands[1], operands[2:])
        elif not operands or not self.follows(operands[0]):
            return False
        elif code in CHAINS or code in _ARRAY_CHAINS:
            self._chain(inst)
        elif code == Op.CopyObject and operands[0] in self.pointers:
            self._name(inst, self._pointer(operands[0]))
        elif code == Op.Load:
            self._load(inst)
        elif code == Op.Store:
            self.store_value(operands[0], operands[1], operands[2:])
        elif code == Op.ArrayLength:
            struct = self._pointer(operands[0])
            length = struct.root.array_length(b, struct, operands[1])
            b.define(inst, [b.resized(length, b.scalar_type(b.types[inst.type]).width)])
        elif code in ATOMICS:
            self._atomic(inst)
        elif code in _INTERPOLATIONS:
            self._interpolate(inst, code, operands)
        else:
            return False
        return True

    def _step(self, pointer: Pointer, index: Scalar) -> Pointer:
        root, site, path, offset, terms, non_uniform = pointer
        types, position = self.b.types, index.constant
        if not root.has_addresses or len(path) < root.descriptor_indices:
            site = Site(types.part(site.shape, position or 0))
        elif position is not None:
            step, site = self.layouts.part(site, signed(position, index.type.width))
            offset += step
        else:
            stride, site = self.layouts.element(site)
            terms += ((index, stride),)
        return Pointer(root, site, (*path, index), offset, terms, non_uniform)

    def _part(self, pointer: Pointer, position: int) -> Pointer:
        return self._step(pointer, self.b.constant(I32, position))

    def _chain(self, inst: Inst) -> None:
        b, (base, *indices) = self.b, inst.operands
        pointer = self._pointer(base)
        is_address = isinstance(pointer.root, AddressRoot)

        def index(value: int) -> Scalar:
            is_long = is_address and b.scalar_type(b.types.of(value)).width == 64
            return b.index(value, 64 if is_long else 32)

        if inst.opcode in _ARRAY_CHAINS:
            stride = b.module.decoration(b.types.of(base).id, Decoration.ArrayStride)
            if not is_address or not stride:
                raise UnsupportedError("", self.escape_cause())
            pointer = pointer._replace(terms=(*pointer.terms, (index(indices.pop(0)), stride[0])))
        for value in indices:
            pointer = self._step(pointer, index(value))
        if pointer.root.descriptor_indices and any(
            b.module.decoration(value, Decoration.NonUniform) is not None
            for value in (inst.result, *indices)
        ):
            pointer = pointer._replace(non_uniform=True)
        self._name(inst, pointer)

    def _name(self, inst: Inst, pointer: Pointer) -> None:
        """Let an instruction's id stand for a place."""
        b, root = self.b, pointer.root
        if root.keeps(pointer.site.shape):
            path = [b.id_of(index) for index in pointer.path]
            b.effect(Op.AccessChain, inst.type, [root.variable, *path], inst.result)
            return
        self.pointers[inst.result] = pointer
        if isinstance(root, AddressRoot):
            b.define(inst, [root.address_of(b, pointer)])
        else:
            b.job.gone.add(inst.result)

    def escape_cause(self) -> str:
        return (
            f"it takes a pointer into memory that must be rewritten for {self.b.plan.name}, "
            "where only loads, stores and atomics can follow it"
        )

    def _opened(self, value: int, operands: list[int]) -> tuple[Pointer, Access]:
        pointer = self._pointer(value)
        self.b.job.count_copy(self._count(pointer.site.shape))
        if isinstance(pointer.root, AddressRoot):
            alignment = operands[1] if operands and operands[0] & MemoryAccess.Aligned else 1
            pointer = pointer.root.anchored(self.b, pointer, alignment)
        return pointer, Access(operands)

    def _count(self, shape: Shape) -> int:
        if shape.is_scalar or shape.opcode == Op.TypePointer:
            return 1
        counts = self.roots.scalar_counts
        if shape.id not in counts:
            inner = sum(self._count(self.b.types[child]) for child in shape.children)
            counts[shape.id] = max(inner, 1) * (
                1 if shape.opcode == Op.TypeStruct else self._length(shape)
            )
        return counts[shape.id]

    def _length(self, shape: Shape) -> int:
        length = self.b.types.length(shape)
        if length is None:
            cause = "it copies a whole array whose length is a specialization constant"
            raise UnsupportedError("", f"{cause}; freeze that with --spec")
        return length

    def _load(self, inst: Inst) -> None:
        pointer, access = self._opened(inst.operands[0], inst.operands[1:])
        shape = pointer.site.shape
        if shape.scalar or shape.opcode == Op.TypePointer:
            self.b.define(inst, [p.root.load(self.b, p, access) for p in self._numbers(pointer)])
        else:
            self.b.replace(inst, self._load_value(pointer, access))

    def _numbers(self, pointer: Pointer) -> Iterator[Pointer]:
        """The places of a scalar's, vector's or matrix's numbers."""
        shape = pointer.site.shape
        if shape.is_scalar or shape.opcode == Op.TypePointer:
            yield pointer
        else:
            for position in range(shape.count):
                yield from self._numbers(self._part(pointer, position))

    def _load_value(self, pointer: Pointer, access: Access) -> int:
        b, root, shape = self.b, pointer.root, pointer.site.shape
        if root.keeps(shape):
            return b.load(shape.id, root.chain(b, pointer, shape.id, pointer.path), access.operands)
        if shape.scalar or shape.opcode == Op.TypePointer:
            return b.pack([root.load(b, place, access) for place in self._numbers(pointer)], shape)
        positions = range(self._length(shape))
        parts = [self._load_value(self._part(pointer, n), access) for n in positions]
        return b.pure(Op.CompositeConstruct, b.carriers.of(shape.id), *parts)

    def store_value(self, target: int, value: int, operands: list[int] | None = None) -> None:
        """Store an id of the right carrier type through any pointer."""
        b = self.b
        if not self.follows(target):
            b.effect(Op.Store, 0, [target, value, *(operands or ())])
            return
        pointer, access = self._opened(target, operands or [])
        pointer.root.store(b, list(self._pieces(pointer, value, access)), access)

    def _pieces(
        self, pointer: Pointer, value: int, access: Access
    ) -> Iterator[tuple[Pointer, Scalar]]:
        """Each number of a value with its place. Parts that keep their type are stored at once."""
        b, root, shape = self.b, pointer.root, pointer.site.shape
        if root.keeps(shape):
            address = root.chain(b, pointer, shape.id, pointer.path)
            b.effect(Op.Store, 0, [address, value, *access.operands])
        elif shape.scalar or shape.opcode == Op.TypePointer:
            is_input = value in b.module.defs and b.module.defs[value].type == shape.id
            numbers = b.read(value) if is_input else b.unpack(value, shape)
            yield from zip(self._numbers(pointer), numbers, strict=True)
        else:
            for position in range(self._length(shape)):
                part = self._part(pointer, position)
                yield from self._pieces(part, b.extract(value, part.site.shape, position), access)

    def _copy(self, target: int, source: int, operands: list[int]) -> None:
        b = self.b
        # The first mask is for the target, and a second one, if there is one, for the source.
        split = memory_access_length(operands)
        writing, reading = operands[:split], operands[split:] or operands
        if self.follows(source):
            value = self._load_value(*self._opened(source, reading))
        else:
            value = b.load(b.carriers.of(b.types.of(source).children[0]), source, reading)
        self.store_value(target, value, writing)

    def _atomic(self, inst: Inst) -> None:
        b, pointer = self.b, self._pointer(inst.operands[0])
        shape, word = pointer.site.shape, b.types.leaf(I32, pointer.root.is_signed)
        check_atomic(b, shape)
        if isinstance(pointer.root, AddressRoot):
            # An address can be cast to any type, so the atomic stays as it is.
            retype(b, inst, [self.typed_address(inst.operands[0]), *inst.operands[1:]])
            return
        is_signed = pointer.root.is_signed
        if inst.opcode in _FLOAT_ATOMICS:
            cause = "its buffer must become integer words, which a float atomic cannot work on"
            raise UnsupportedError("", f"{cause}; give the value a buffer of its own")
        if ORDERED.get(inst.opcode, is_signed) != is_signed and b.job.lacks("opcode_signedness"):
            cause = f"its memory must become words, which {b.plan.name} compares either as signed"
            raise UnsupportedError("", f"{cause} or as unsigned; give the value memory of its own")
        operands = [pointer.root.word_pointer(b, pointer), *inst.operands[1:]]
        first_value = 4 if inst.opcode == Op.AtomicCompareExchange else 3
        operands[first_value:] = [b.cast(value, word) for value in operands[first_value:]]
        result = b.effect(inst.opcode, inst.type and word, operands)
        if inst.type:
            b.replace(inst, b.cast(result, inst.type))

    def typed_address(self, value: int) -> int:
        """A real pointer for a buffer address whose pointee needs no change."""
        b, shape = self.b, self.b.types.of(value)
        if shape.children[0] in b.carriers.unfit(b.job.profile.storage_widths):
            raise UnsupportedError("", self.escape_cause())
        return b.pure(Op.Bitcast, shape.id, value)

    def _interpolate(self, inst: Inst, code: int, operands: list[int]) -> None:
        b, pointer = self.b, self._pointer(operands[0])
        root, shape = pointer.root, pointer.site.shape
        assert isinstance(root, StageRoot)
        stored = root.retyper.of(shape)
        address = root.chain(b, pointer, stored, pointer.path)
        value = b.effect(code, stored, [address, *(widened(b, x) for x in operands[1:])])
        scalar = b.types[shape.children[0]] if shape.children else shape
        parts = [value]
        if shape.children:
            part = root.retyper.of(scalar)
            parts = [b.pure(Op.CompositeExtract, part, value, n) for n in range(shape.count)]
        b.define(inst, [root.from_varying(b, part, scalar) for part in parts])


def check_atomic(b: Builder, shape: Shape) -> None:
    scalar = b.scalar_type(shape)
    if scalar.width == 64:
        cause = "has no 64-bit atomics, and two 32-bit atomics would not be atomic together"
        raise UnsupportedError("", f"{b.plan.name} {cause}. Use a 32-bit value")
    if scalar.width != 32:
        raise UnsupportedError("", f"{b.plan.name} has no {scalar} atomics. Use a 32-bit value")
