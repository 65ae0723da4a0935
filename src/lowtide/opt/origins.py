"""Finds an earlier value that is sure to equal a given one, so that `a / b` and `a % b` can share.

Unoptimised code loads its operands afresh for each use. This sees through loads from a variable
that is stored once, and within a block through repeated loads and the arithmetic of their
addresses.
"""

from __future__ import annotations

from functools import cached_property

from lowtide.ir.cfg import Dominance
from lowtide.ir.grammar import Decoration, MemoryAccess, Op, StorageClass
from lowtide.ir.module import Block, Function, Inst
from lowtide.opt.constants import CHAINS, Constants
from lowtide.spirv.opmap import SPELLINGS

_NUMBERED = {*CHAINS, Op.IAdd, Op.ISub, Op.IMul, Op.Bitcast, Op.UConvert, Op.SConvert}
_WITH_LITERALS = {Op.CompositeExtract, Op.VectorShuffle}
_NUMBERED |= {Op.CompositeConstruct, *_WITH_LITERALS}
_WRITES_NOTHING = {*SPELLINGS, Op.Select, Op.Phi, Op.Line, Op.NoLine, Op.Variable}
_FOLLOWED = {*_NUMBERED, Op.Load, Op.CopyObject}
_DERIVES_POINTER = {*CHAINS, Op.CopyObject}
_SHARED = 0  # Stands for all memory but the function's own variables.


class Origins:
    """For one function, as it was in the input."""

    def __init__(self, function: Function, constants: Constants) -> None:
        self.module = constants.module
        self.constants = constants
        self.function = function
        self._same: dict[int, int] = {}
        self._numbered: set[int] = set()

    @cached_property
    def dominance(self) -> Dominance:
        return Dominance.of(self.module, self.function)

    @cached_property
    def _has_volatile(self) -> bool:
        return any(Decoration.Volatile in inst.operands[1:3] for inst in self.module.annotations)

    def of(self, value: int, block: Block) -> int:
        """The earliest equal of a value that `block` uses."""
        if block.label not in self._numbered and self.module.defs[value].opcode in _FOLLOWED:
            self._numbered.add(block.label)
            self._number(block)
        return self._same.get(value, value)

    def _number(self, block: Block) -> None:
        same, codes = self._same, self.constants.codes
        first: dict[tuple[int, ...], int] = {}
        contents: dict[int, dict[int, int]] = {}  # By owner: the value at each pointer.
        for inst in block.instructions:
            opcode, operands = inst.opcode, inst.operands
            if opcode == Op.Load:
                pointer = same.get(operands[0], operands[0])
                if not self._is_volatile(inst, operands[1:]):
                    known = contents.setdefault(self._owner(pointer), {})
                    if pointer not in known:
                        known[pointer] = self._stored_once(pointer, block) or inst.result
                    same[inst.result] = known[pointer]
            elif opcode == Op.Store:
                pointer, value = (same.get(operand, operand) for operand in operands[:2])
                if (owner := self._owner(pointer)) == _SHARED:
                    contents.pop(_SHARED, None)
                else:
                    contents[owner] = {pointer: value}
            elif opcode == Op.CopyObject:
                same[inst.result] = same.get(operands[0], operands[0])
            elif opcode in _NUMBERED:
                if opcode in _WITH_LITERALS:
                    ids = inst.ids()
                    key = (opcode, inst.type, *map(same.get, ids, ids), *operands[len(ids) :])
                else:
                    key = (opcode, inst.type, *map(same.get, operands, operands))
                same[inst.result] = first.setdefault(key, inst.result)
            elif (
                contents
                and opcode not in _WRITES_NOTHING
                and codes.split(inst)[0] not in _WRITES_NOTHING
                and not codes.is_debug(inst)
            ):
                contents.clear()

    def _is_volatile(self, load: Inst, access: list[int]) -> bool:
        if access and access[0] & ~MemoryAccess.Aligned:
            return True
        return self._has_volatile and self._owner(load.operands[0]) == _SHARED

    def _owner(self, pointer: int) -> int:
        return self._owners.get(pointer, _SHARED)

    @cached_property
    def _owners(self) -> dict[int, int]:
        """The variable behind each pointer to one of the function's own."""
        owners = {}
        blocks = self.function.blocks
        has_variables = any(inst.opcode == Op.Variable for inst in blocks[0].instructions)
        for block in blocks if has_variables else ():
            for inst in block.instructions:
                if inst.opcode == Op.Variable:
                    owners[inst.result] = inst.result
                elif inst.opcode in _DERIVES_POINTER and inst.operands[0] in owners:
                    owners[inst.result] = owners[inst.operands[0]]
        return owners

    def _stored_once(self, pointer: int, block: Block) -> int | None:
        variable = self.module.defs[pointer]
        if variable.opcode != Op.Variable or variable.operands[0] != StorageClass.Function:
            return None
        store = self.constants.pointers.only_store(variable)
        # A store in this block has been seen already, unless it comes after the load.
        if store and store[1] != block.label and self.dominance.dominates(store[1], block.label):
            return self._same.get(store[0], store[0])
        return None
