"""Pointers into rewritten memory, and what a root has to do for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Decoration, Op
from lowtide.ir.layout import Site
from lowtide.ir.types import Shape
from lowtide.passes.builder import Builder, Scalar


class Pointer(NamedTuple):
    """A place in a root: by its indices, and by its address, `offset + sum(index * stride)`."""

    root: Root
    site: Site
    path: tuple[Scalar, ...] = ()
    offset: int = 0
    terms: tuple[tuple[Scalar, int], ...] = ()
    non_uniform: bool = False


class Access:
    """One load or store."""

    def __init__(self, operands: Sequence[int] = ()) -> None:
        self.operands = list(operands)  # The memory-access mask and its parameters.
        self.loaded: dict[Any, Scalar] = {}  # What it has read so far.


class Root:
    descriptor_indices = 0  # The leading indices that choose a buffer, and have no address.
    has_addresses = False
    is_signed = False  # Of its words.

    def __init__(self, variable: int, storage: int) -> None:
        self.variable = variable
        self.storage = storage

    def keeps(self, shape: Shape) -> bool:
        """A part of this type is as it was, so `chain` gives an ordinary pointer to it."""
        return False

    def load(self, b: Builder, pointer: Pointer, access: Access) -> Scalar:
        raise NotImplementedError

    def store(self, b: Builder, numbers: Sequence[tuple[Pointer, Scalar]], access: Access) -> None:
        raise NotImplementedError

    def array_length(self, b: Builder, struct: Pointer, member: int) -> Scalar:
        raise UnsupportedError("", "only a buffer has an array of unknown length")

    def word_pointer(self, b: Builder, pointer: Pointer) -> int:
        """A pointer to the word at a place, for an atomic."""
        raise UnsupportedError("", "this memory has no atomics")

    def chain(self, b: Builder, pointer: Pointer, pointee: int, path: Sequence[Scalar]) -> int:
        if not path:
            return self.variable
        type_id = b.types.pointer(self.storage, pointee)
        # Not shared: some consumers take a pointer only in the block that made it.
        result = b.optional(Op.AccessChain, type_id, [self.variable, *map(b.id_of, path)])
        if pointer.non_uniform:
            b.module.decorate(result, Decoration.NonUniform)
        return result
