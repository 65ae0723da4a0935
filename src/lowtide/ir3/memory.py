"""Pointers, and the loads, stores and atomics through them. Each pointer's root is known."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Op
from lowtide.ir.layout import Site
from lowtide.ir.types import Shape
from lowtide.ir3.convention import WORD_BYTES, Convention, read_input
from lowtide.ir3.flow import Access, Graph, Space
from lowtide.ir3.interface import Interface
from lowtide.ir3.scalars import Choices, Flattening, Scalars, chosen, replaced
from lowtide.ops.expr import I32, TRUE, Int, Type, Value
from lowtide.ops.integer import ieq, udiv

# The scalars that each variable holds at one point of the shader.
Variables = dict[Hashable, Scalars]

# A larger variable would take over a third of the registers, so it goes to private memory.
MAX_WORDS_IN_REGISTERS = 64
_MAX_OFFSET_BYTES = 4095  # The instruction's field has 13 bits and a sign.

# For each atomic: ir3's name, and whether it compares as signed.
ATOMICS = {
    Op.AtomicIAdd: ("add", False),
    Op.AtomicISub: ("add", False),
    Op.AtomicIIncrement: ("add", False),
    Op.AtomicIDecrement: ("add", False),
    Op.AtomicAnd: ("and", False),
    Op.AtomicOr: ("or", False),
    Op.AtomicXor: ("xor", False),
    Op.AtomicUMin: ("min", False),
    Op.AtomicUMax: ("max", False),
    Op.AtomicSMin: ("min", True),
    Op.AtomicSMax: ("max", True),
    Op.AtomicExchange: ("xchg", False),
    Op.AtomicCompareExchange: ("cmpxchg", False),
}


class Variable:
    """The root of pointers to a variable that lives in registers."""

    def __init__(self, unwritten: Scalars) -> None:
        self.unwritten = unwritten


class Index(NamedTuple):
    """An index that is not constant."""

    value: Int
    stride: int
    length: int  # 0 if the host decides it.


class Pointer(NamedTuple):
    """Offsets and strides count words."""

    root: Variable | int | None  # A variable, a buffer's number, or None for private memory.
    site: Site
    offset: int = 0
    indices: tuple[Index, ...] = ()


def variables_under(values: Iterable[Scalars | Pointer]) -> list[Variable]:
    """Those in registers that any of the values points into."""
    return [v.root for v in values if isinstance(v, Pointer) and isinstance(v.root, Variable)]


def _words(size: int) -> int:
    if size % WORD_BYTES:
        raise UnsupportedError("", "an offset or a stride here is not a multiple of 4 bytes")
    return size // WORD_BYTES


class Word(NamedTuple):
    buffer: int | None  # None is private memory.
    offset: int
    indices: tuple[Index, ...] = ()


def access(
    convention: Convention,
    action: str,
    word: Word,
    type: Type[Any],
    values: Sequence[Value] = (),
    signed: bool = False,
) -> Value:
    """The step that acts on a word, with its address in the form that the generation takes."""
    space: Space = "private"
    address = I32.constant(0)
    if word.buffer is not None:
        base = convention.buffers[word.buffer].address
        space, address = ("global", read_input(base)) if base else ("buffer", address)
    unit = 1 if space == "buffer" else WORD_BYTES
    for index in word.indices:
        address += index.value * (index.stride * unit)
    offset = word.offset * unit
    if space == "buffer" or action not in ("load", "store") or offset > _MAX_OFFSET_BYTES:
        address, offset = address + offset, 0
    return Access(action, space, word.buffer or 0, offset, signed).build(type, [address, *values])


class Memory:
    def __init__(self, interface: Interface, flattening: Flattening, graph: Graph) -> None:
        self.interface = interface
        self.flattening = flattening
        self.graph = graph
        self.variables: Variables = {}

    def allocate(self, shape: Shape, initial: Scalars | None) -> Pointer:
        """Room for a function's variable, or a private one."""
        words, interface = len(self.flattening.leaves(shape)), self.interface
        self.graph.spend(words)
        if words > MAX_WORDS_IN_REGISTERS and interface.generation.has_private_memory:
            pointer = Pointer(None, Site(shape), interface.private_words)
            interface.private_words += words
        else:
            pointer = Pointer(Variable(self.flattening.zeros(shape)), Site(shape))
        if initial is not None:
            self.store(pointer, initial)
        return pointer

    def _value(self, variable: Variable) -> Scalars:
        return self.variables.get(variable, variable.unwritten)

    def held(self, variables: Iterable[Variable]) -> Variables:
        return {variable: self._value(variable) for variable in variables}

    def _part(self, pointer: Pointer, index: int) -> tuple[int, Site]:
        if isinstance(pointer.root, int):
            offset, site = self.interface.layouts.part(pointer.site, index)
            return _words(offset), site
        offset, shape = self.flattening.part(pointer.site.shape, index)
        return offset, Site(shape)

    def indexed(self, pointer: Pointer, index: Int) -> Pointer:
        """One step of an access chain."""
        length = self.interface.types.length(pointer.site.shape) or 0
        if index.constant is not None and (
            isinstance(pointer.root, int) or index.constant < length
        ):
            offset, site = self._part(pointer, index.constant)
            return pointer._replace(site=site, offset=pointer.offset + offset)
        stride, site = self._part(pointer, 1)
        return pointer._replace(site=site, indices=(*pointer.indices, Index(index, stride, length)))

    def _choices(self, pointer: Pointer) -> Choices:
        choices: Choices = [(pointer.offset, TRUE)]
        for value, stride, length in pointer.indices:
            choices = [
                (offset + n * stride, holds & ieq(value, n))
                for offset, holds in choices
                for n in range(length)
            ]
        return choices

    def _scalar_pointers(self, pointer: Pointer) -> Iterator[Pointer]:
        if pointer.site.shape.is_scalar:
            yield pointer
            return
        for n in range(self.interface.types.length(pointer.site.shape) or 0):
            yield from self._scalar_pointers(self.indexed(pointer, I32.constant(n)))

    def load(self, pointer: Pointer) -> Scalars:
        leaves = self.flattening.leaves(pointer.site.shape)
        if isinstance(pointer.root, Variable):
            return chosen(self._value(pointer.root), self._choices(pointer), len(leaves))
        parts = zip(self._scalar_pointers(pointer), leaves, strict=True)
        return [self._access("load", part, type) for part, type in parts]

    def store(self, pointer: Pointer, scalars: Scalars) -> None:
        if isinstance(pointer.root, Variable):
            whole = replaced(self._value(pointer.root), self._choices(pointer), scalars)
            self.variables[pointer.root] = whole
            self.graph.add(*whole)
        else:
            for part, scalar in zip(self._scalar_pointers(pointer), scalars, strict=True):
                self._access("store", part, I32, [scalar])

    def atomic(self, opcode: int, pointer: Pointer, operands: Scalars) -> Value:
        """The word's old value. `operands` are those after the scope and the semantics."""
        action, signed = ATOMICS[opcode]
        if not isinstance(pointer.root, int) or pointer.site.shape.scalar is not I32:
            raise UnsupportedError("", "the ir3 back end has atomics only on a buffer's integers")
        if action == "cmpxchg" and not self.interface.generation.has_buffer_instructions:
            raise UnsupportedError("", "lowtide's a3xx convention has no compare and exchange")
        operands = operands or [I32.constant(1)]
        if opcode in (Op.AtomicISub, Op.AtomicIDecrement):
            operands = [-operands[0]]
        # ir3 takes the value to compare with first.
        return self._access(action, pointer, I32, operands[::-1], signed)

    def array_length(self, block: Pointer, member: int) -> Value:
        assert isinstance(block.root, int)
        address = self.interface.buffers[block.root].address
        size: Any = (
            read_input(address.after(1))
            if address
            else Access("size", "buffer", block.root).build(I32, [])
        )
        array = self.indexed(block, I32.constant(member))
        return udiv(size - array.offset, self._part(array, 1)[0])

    def _access(
        self,
        action: str,
        pointer: Pointer,
        type: Type[Any],
        values: Sequence[Value] = (),
        signed: bool = False,
    ) -> Value:
        assert not isinstance(pointer.root, Variable)
        word = Word(pointer.root, pointer.offset, pointer.indices)
        result = access(self.interface, action, word, type, values, signed)
        self.graph.add(result)
        return result
