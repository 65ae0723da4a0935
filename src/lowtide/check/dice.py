"""A probe's link with the host: the seeds that it is given, and the events that it reports.

Every choice is a hash of a seed, the instruction and the value at hand. So equal values get equal
treatment, as on a real device, and control flow that was uniform stays uniform.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from lowtide.check.code import Code, Term
from lowtide.check.interface import Interface
from lowtide.ir.grammar import Decoration, MemoryModel, Op, Scope, StorageClass
from lowtide.ir.module import VERSION_1_3, VERSION_1_4
from lowtide.ir.types import Shape

_GOLDEN = 0x9E3779B1  # A prime near 2^32 / phi: multiplying by it mixes low bits into high ones.


class Seeds(NamedTuple):
    """The first words of the control buffer. With all of them 0, a probe is strictly IEEE."""

    undefined: int = 0  # Picks the undefined results.
    error: int = 0  # Picks the errors of approximate results.
    order: int = 0  # Picks which invocation runs where.
    value_mask: int = 0  # With 0 an instruction errs the same way each time, so errors add up.


class Event(NamedTuple):
    """Something undefined that an instruction may meet."""

    place: str
    cause: str
    result: int
    is_contained: bool  # Only its result is in doubt, and not the whole run.


class Dice:
    def __init__(self, code: Code, interface: Interface) -> None:
        self.code = code
        self.events: list[Event] = []
        self._entry = interface.entry
        self._seeds = {name: self._private() for name in Seeds._fields}
        self._flags: list[int] = []  # A private word for each 32 events.
        module, types = code.module, code.types
        taken = (
            i.operands[2] for i in module.annotations if i.operands[1:2] == [Decoration.Binding]
        )
        self.binding = max(taken, default=-1) + 1
        is_old = module.version < VERSION_1_3
        self._storage = StorageClass.Uniform if is_old else StorageClass.StorageBuffer
        block = types.fresh(Op.TypeStruct, types.array(code.word_type, None, 4))
        module.decorate(block, Decoration.BufferBlock if is_old else Decoration.Block)
        module.annotate(Op.MemberDecorate, [block, 0, Decoration.Offset, 0])
        self._buffer = self._variable(self._storage, block)
        module.decorate(self._buffer, Decoration.DescriptorSet, 0)
        module.decorate(self._buffer, Decoration.Binding, self.binding)

    def _variable(self, storage: int, pointee: int, *initial: int) -> int:
        module, pointer = self.code.module, self.code.types.pointer(storage, pointee)
        variable = module.add_global(Op.Variable, pointer, [storage, *initial])
        if module.version >= VERSION_1_4:
            self._entry.operands.append(variable)
        return variable

    def _private(self) -> int:
        return self._variable(StorageClass.Private, self.code.word_type, self.code.word(0).id)

    def _slot(self, index: int) -> int:
        code = self.code
        pointer = code.types.pointer(self._storage, code.word_type)
        return code.emit(
            Op.AccessChain, pointer, self._buffer, code.word(0).id, code.word(index).id
        ).id

    def _load(self, pointer: int) -> Term:
        return self.code.emit(Op.Load, self.code.word_type, pointer)

    def write_entry(self) -> None:
        for index, variable in enumerate(self._seeds.values()):
            self.code.effect(Op.Store, variable, self._load(self._slot(index)).id)

    def write_exit(self) -> None:
        code = self.code
        is_vulkan = code.module.memory_model[0].operands[1] == MemoryModel.Vulkan
        scope, relaxed = code.word(Scope.QueueFamily if is_vulkan else Scope.Device), code.word(0)
        for index, flags in enumerate(self._flags, len(self._seeds)):
            operands = self._slot(index), scope.id, relaxed.id, self._load(flags).id
            code.emit(Op.AtomicOr, code.word_type, *operands)

    def seed(self, name: str) -> Term:
        return self._load(self._seeds[name])

    def roll(self, key: Term) -> Term:
        """A hash that is a different one at each place where it is written."""
        first = (key ^ self.code.module.bound * _GOLDEN) * _GOLDEN
        second = (first ^ first >> 15) * _GOLDEN
        return second ^ second >> 16

    def anything(self, shape: Shape, key: Term) -> Term:
        """An undefined scalar: 0, all ones or random, and as often short as long."""
        assert shape.scalar
        roll = self.roll(self.seed("undefined") + self.seed("error") + key)
        extreme = self.code.word(0) - (roll >> 2 & 1)
        low = (
            (roll & 3)
            .equals(0)
            .choose(extreme, self.roll(roll) >> (roll >> 8 & 31) * (roll >> 2 & 1))
        )
        words = [low]
        if shape.scalar.width == 64:
            words.append((roll & 1).equals(0).choose(extreme, self.roll(roll)))
        return self.code.from_words(shape, words)

    def report(self, event: Event, happened: Term) -> None:
        word, bit = divmod(len(self.events), 32)
        self.events.append(event)
        if not bit:
            self._flags.append(self._private())
        flags = self._load(self._flags[word]) | happened.choose(1 << bit, 0)
        self.code.effect(Op.Store, self._flags[word], flags.id)

    def control_bytes(self, seeds: Seeds) -> bytes:
        return struct.pack(f"<{len(seeds)}I", *seeds) + bytes(4 * len(self._flags))

    def reported(self, control: bytes) -> list[Event]:
        flags = int.from_bytes(control[4 * len(self._seeds) :], "little")
        return [event for n, event in enumerate(self.events) if flags >> n & 1]
