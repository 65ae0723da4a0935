"""Renumbers the invocations, which shows a race: without one, the results do not change."""

from __future__ import annotations

from lowtide.check.code import Term
from lowtide.check.dice import Dice
from lowtide.check.interface import Interface, Triple
from lowtide.ir.grammar import BuiltIn, Capability, Op
from lowtide.ir.module import Inst

_IDS = (BuiltIn.WorkgroupId, BuiltIn.LocalInvocationId, BuiltIn.GlobalInvocationId)
_SUBGROUPS = {
    number
    for name, number in vars(Capability).items()
    if name.startswith(("GroupNonUniform", "Subgroup", "CooperativeMatrix"))
}


class Order:
    def __init__(self, dice: Dice, interface: Interface, groups: Triple) -> None:
        self._dice = dice
        self._built_ins = interface.built_ins
        self._sizes = interface.workgroup_size
        self._groups = groups
        # A shader that uses subgroups may count on which invocations share one.
        self._keeps_workgroups = not _SUBGROUPS.isdisjoint(interface.module.declared_capabilities())

    def renumber(self, load: Inst) -> bool:
        """Write a load of an invocation's id, if that is what it is."""
        code = self._dice.code
        pointer = code.module.defs[load.operands[0]]
        is_chain = pointer.opcode in (Op.AccessChain, Op.InBoundsAccessChain)
        variable, *indices = pointer.operands if is_chain else [pointer.result]
        built_in = self._built_ins.get(variable)
        if built_in not in (*_IDS, BuiltIn.LocalInvocationIndex):
            return False
        whole = code.emit(Op.Load, code.types.of(variable).children[0], variable)
        given = code.scalars(whole)
        words = [code.words(number)[0] for number in given]
        if built_in == BuiltIn.LocalInvocationIndex:
            width, height, _ = self._sizes
            place = words[0] % width, words[0] // width % height, words[0] // (width * height)
            x, y, z = (self._local(number, axis) for axis, number in enumerate(place))
            words = [(z * height + y) * width + x]
        else:
            words = [self._id(built_in, number, axis) for axis, number in enumerate(words)]
        numbers = (code.from_words(given[0].shape, [word, code.word(0)]) for word in words)
        value = code.assemble(whole.shape, numbers)
        if indices:
            value = code.emit(Op.VectorExtractDynamic, load.type, value.id, *indices)
        code.replace(load, value)
        return True

    def _id(self, built_in: int | None, number: Term, axis: int) -> Term:
        if built_in == BuiltIn.LocalInvocationId:
            return self._local(number, axis)
        if built_in == BuiltIn.WorkgroupId:
            return self._turned(number, self._groups[axis], 3 + axis)
        size = self._sizes[axis]
        group = self._id(BuiltIn.WorkgroupId, number // size, axis)
        return group * size + self._local(number % size, axis)

    def _local(self, number: Term, axis: int) -> Term:
        return number if self._keeps_workgroups else self._turned(number, self._sizes[axis], axis)

    def _turned(self, number: Term, count: int, dial: int) -> Term:
        """Rotated and perhaps mirrored. Each dial takes other bits of the seed."""
        choice = self._dice.seed("order") >> 2 * dial
        mirrored = (choice & 1).equals(0).choose(number, self._dice.code.word(count - 1) - number)
        return (mirrored + (choice >> 1)) % count
