"""Memory as a flat array of 32-bit words.

A store changes only its own bytes. Where those are less than a word, a neighbour may be writing
the rest, so the store is an atomic AND and an atomic OR. A single XOR would fail when two
invocations store the same flag. The narrow loads from such memory become atomic too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lowtide.ir.grammar import MemoryAccess, MemoryModel, Op, Scope, StorageClass
from lowtide.ir.layout import Layouts
from lowtide.ir.module import Inst
from lowtide.ops.boundary import int_hi, int_lo
from lowtide.ops.expr import I32, I64
from lowtide.ops.integer import (
    iadd,
    iand,
    imul,
    inot,
    ior,
    ishl,
    isub,
    ubitfield_extract,
    udiv,
    ushr,
)
from lowtide.ops.order import UNSIGNED
from lowtide.passes.builder import Builder, Scalar
from lowtide.passes.job import Job
from lowtide.passes.memory.root import Access, Pointer, Root
from lowtide.passes.values import pick

WORD, QUAD = 4, 16
RELAXED = 0  # No ordering: the user's own barriers give that.
# How the words are declared. A uniform block has no arrays with a stride below 16.
ARRAY, QUADS, MEMBERS = "uint[]", "uvec4[]", "uint, uint, ..."


class Sharing:
    """The narrow accesses to one piece of memory, through any of its variables."""

    def __init__(self, job: Job, storage: int) -> None:
        self.job = job
        self.storage = storage
        self.is_written = False
        self.loads: list[Inst] = []

    def atomic_operands(self) -> list[int]:
        # The Vulkan memory model has the Device scope only as a further capability.
        is_vulkan = self.job.module.memory_model[0].operands[1] == MemoryModel.Vulkan
        scope = Scope.QueueFamily if is_vulkan else Scope.Device
        scope = Scope.Workgroup if self.storage == StorageClass.Workgroup else scope
        return [self.job.types.word(scope), self.job.types.word(RELAXED)]

    def finish(self) -> None:
        for load in self.loads if self.is_written else ():
            load.opcode, load.operands = Op.AtomicLoad, [load.operands[0], *self.atomic_operands()]


def _scaled_sum(b: Builder, terms: Sequence[tuple[Scalar, int]], unit: int) -> Scalar:
    total = b.constant(I32, 0)
    for index, stride in terms:
        total = b.apply(iadd, total, b.apply(imul, b.resized(index, 32), stride // unit))
    return total


def _divided(b: Builder, pointer: Pointer, offset: int, unit: int) -> tuple[Scalar, Scalar]:
    """An address divided by a unit, and the bytes left over, which are constant if they can be."""
    whole, rest = divmod(offset, unit)
    if all(stride % unit == 0 for _, stride in pointer.terms):
        return b.apply(iadd, _scaled_sum(b, pointer.terms, unit), whole), b.constant(I32, rest)
    address = b.apply(iadd, _scaled_sum(b, pointer.terms, 1), rest)
    units = b.apply(ushr, address, unit.bit_length() - 1)
    return b.apply(iadd, units, whole), b.apply(iand, address, unit - 1)


def _without_alignment(operands: Sequence[int]) -> list[int]:
    if not operands or not operands[0] & MemoryAccess.Aligned:
        return list(operands)
    return [operands[0] & ~MemoryAccess.Aligned, *operands[2:]]


class WordRoot(Root):
    has_addresses = True

    def __init__(self, variable: int, storage: int, sharing: Sharing, layouts: Layouts) -> None:
        super().__init__(variable, storage)
        self.sharing = sharing
        self.layouts = layouts
        self.form = ARRAY
        self.start = 0  # The offset of the first word.
        self.word_count = 0
        self.block = 0

    @property
    def word_type(self) -> int:
        return self.layouts.types.leaf(I32, self.is_signed)

    def _operands(self, access: Access) -> list[int]:
        return _without_alignment(access.operands)

    def _word_chain(self, b: Builder, pointer: Pointer, *indices: Scalar) -> int:
        path = [*pointer.path[: self.descriptor_indices], *indices]
        return self.chain(b, pointer, self.word_type, path)

    def _split(self, b: Builder, pointer: Pointer, extra: int = 0) -> tuple[Scalar, Scalar]:
        """The index of a place's word, and its first bit there."""
        index, byte = _divided(b, pointer, pointer.offset + extra - self.start, WORD)
        return index, b.apply(ishl, byte, 3)

    def word_pointer(self, b: Builder, pointer: Pointer) -> int:
        return self._word_chain(b, pointer, b.constant(I32, 0), self._split(b, pointer)[0])

    def load(self, b: Builder, pointer: Pointer, access: Access) -> Scalar:
        declared = b.scalar_type(pointer.site.shape)
        words = []
        for extra in range(0, max(declared.width // 8, 1), WORD):
            index, shift = self._split(b, pointer, extra)
            if index.key not in access.loaded:
                access.loaded[index.key] = self._load_word(b, pointer, extra, index, access)
                if declared.width < 32 and self.form == ARRAY:
                    self.sharing.loads.append(b.out[-1])
            word = access.loaded[index.key]
            if declared.width < 32:
                word = b.apply(ubitfield_extract, word, shift, declared.width)
                word = Scalar(I32, word.ids, (max(word.facts[0], -declared.width),))
            words.append(word)
        return b.from_words(declared, words)

    def _load_word(
        self, b: Builder, pointer: Pointer, extra: int, index: Scalar, access: Access
    ) -> Scalar:
        def at(*indices: Scalar) -> Scalar:
            address = self._word_chain(b, pointer, *indices)
            return b.opaque(I32, b.load(self.word_type, address, self._operands(access)))

        if self.form == ARRAY:
            return at(b.constant(I32, 0), index)
        if self.form == QUADS:
            quad, byte = _divided(b, pointer, pointer.offset + extra - self.start, QUAD)
            return at(b.constant(I32, 0), quad, b.apply(ushr, byte, 2))
        if index.constant is not None:
            return at(b.constant(I32, min(index.constant, self.word_count - 1)))
        return pick(b, index, [at(b.constant(I32, n)) for n in range(self.word_count)])

    def store(self, b: Builder, numbers: Sequence[tuple[Pointer, Scalar]], access: Access) -> None:
        # For each word: a pointer into it, its index, and the mask and value of what changes.
        changes: dict[Any, tuple[Pointer, Scalar, Scalar, Scalar]] = {}
        for pointer, number in numbers:
            declared = b.scalar_type(pointer.site.shape)
            for position, word in enumerate(b.words(number, declared)):
                index, shift = self._split(b, pointer, position * WORD)
                mask = b.constant(I32, -1)
                if declared.width < 32:
                    mask = b.apply(ishl, declared.mask, shift)
                    word = b.apply(ishl, self._clean(b, word, declared.width, shift), shift)
                if earlier := changes.get(index.key):
                    mask, word = b.apply(ior, earlier[2], mask), b.apply(ior, earlier[3], word)
                changes[index.key] = pointer, index, mask, word
        for pointer, index, mask, word in changes.values():
            address = self._word_chain(b, pointer, b.constant(I32, 0), index)
            if mask.constant == I32.mask:
                value = b.id_of(word, self.word_type)
                b.effect(Op.Store, 0, [address, value, *self._operands(access)])
                continue
            self.sharing.is_written = True
            # Only the bits that must be 0 are cleared, so storing an equal value changes nothing.
            kept = b.apply(ior, b.apply(inot, mask), word)
            for opcode, bits in ((Op.AtomicAnd, kept), (Op.AtomicOr, word)):
                operands = [address, *self.sharing.atomic_operands(), b.id_of(bits, self.word_type)]
                b.effect(opcode, self.word_type, operands)

    @staticmethod
    def _clean(b: Builder, word: Scalar, width: int, shift: Scalar) -> Scalar:
        """An undefined number may have any bits in its carrier, and must not reach a neighbour."""
        if word.constant is not None or shift.constant == 32 - width:
            return word
        return b.apply(iand, b.opaque(I32, *word.ids), (1 << width) - 1)

    def array_length(self, b: Builder, struct: Pointer, member: int) -> Scalar:
        offset, array = self.layouts.part(struct.site, member)
        stride = self.layouts.element(array)[0]
        block = self.chain(b, struct, self.block, struct.path)
        words = b.opaque(I32, b.effect(Op.ArrayLength, b.types.leaf(I32), [block, 0]))
        size = b.apply(UNSIGNED.max, b.apply(imul, words, WORD), offset)
        return b.apply(udiv, b.apply(isub, size, offset), stride)


class AddressRoot(WordRoot):
    """The memory at a buffer device address. Each access makes its own array of words there."""

    def __init__(self, address: Scalar, sharing: Sharing, layouts: Layouts, block: int) -> None:
        super().__init__(0, StorageClass.PhysicalStorageBuffer, sharing, layouts)
        self.block = block
        self.address = address

    def address_of(self, b: Builder, pointer: Pointer) -> Scalar:
        total = self.address
        for index, stride in pointer.terms:
            total = b.apply(iadd, total, b.apply(imul, b.resized(index, 64, True), stride))
        return b.apply(iadd, total, b.constant(I64, pointer.offset))

    def anchored(self, b: Builder, pointer: Pointer, alignment: int) -> Pointer:
        """The same place, in words that begin at its address or the word boundary before it."""
        address = self.address_of(b, pointer)
        low, high = b.apply(int_lo, address), b.apply(int_hi, address)
        terms: tuple[tuple[Scalar, int], ...] = ()
        if alignment < WORD:
            terms = ((b.apply(iand, low, WORD - 1), 1),)
            low = b.apply(iand, low, -WORD)
        root = AddressRoot(address, self.sharing, self.layouts, self.block)
        pair = b.pack([low, high], b.types[b.types.leaf(I32, count=2)])
        root.variable = b.cast(pair, b.types.pointer(self.storage, self.block))
        return Pointer(root, pointer.site, terms=terms)

    def _operands(self, access: Access) -> list[int]:
        mask, *parameters = _without_alignment(access.operands) or [0]
        return [mask | MemoryAccess.Aligned, WORD, *parameters]
