"""Turns a module into its probe: the same shader, taking every liberty that Vulkan allows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from lowtide.check import memory
from lowtide.check.arithmetic import loosen
from lowtide.check.code import Code
from lowtide.check.dice import Dice
from lowtide.check.flow import Flow
from lowtide.check.interface import Interface, Triple
from lowtide.check.latitude import IEEE, LATITUDES
from lowtide.check.order import Order
from lowtide.ir.grammar import Decoration, MemorySemantics, Op, Scope, StorageClass
from lowtide.ir.module import Function, Inst, id_positions, ids_in
from lowtide.ops.expr import Type
from lowtide.spirv.opmap import Codes
from lowtide.spirv.write import write_module

_INDEXED = (Op.AccessChain, Op.InBoundsAccessChain, Op.VectorExtractDynamic, Op.VectorInsertDynamic)
# These would be left on a copy, and the probe's errors cover what they ask for.
_MODES = (Decoration.FPRoundingMode, Decoration.FPFastMathMode)


class Probe:
    def __init__(
        self,
        interface: Interface,
        groups: Triple,
        emulated: Collection[Type[Any]],
        sizes: Mapping[int, int],
    ) -> None:
        """Rewrites the interface's module.

        `emulated` has the types that the lowered module computes in integers, and `sizes` the
        bytes of each buffer variable that is not safe to read past.
        """
        self._interface = interface
        self._emulated = emulated
        self._sizes = sizes
        self.flow = Flow(interface)
        module = interface.module
        self._codes = Codes(module)
        self._code = code = Code(module, interface.types)
        self.dice = Dice(code, interface)
        self._order = Order(self.dice, interface, groups)

        entry_id = interface.entry.operands[1]
        module.entry_points = [interface.entry]
        module.remove(module.modes, lambda mode: mode.operands[0] != entry_id)
        module.remove(
            module.annotations, lambda i: i.opcode == Op.Decorate and i.operands[1] in _MODES
        )
        for function in interface.functions:
            self._rewrite(function, function.id == entry_id)
        for block in next(f for f in interface.functions if f.id == entry_id).blocks:
            if block.instructions[-1].opcode == Op.Return:
                code.out = []
                self.dice.write_exit()
                block.instructions[-1:-1] = code.out
        self.spirv = write_module(module)

    def _rewrite(self, function: Function, is_entry: bool) -> None:
        code, first = self._code, function.blocks[0]
        prologue = self._prologue(function, is_entry)
        name = code.module.name_of(function.id).partition("(")[0]  # glslang appends the types.
        for block in function.blocks:
            code.out = []
            for inst in block.instructions:
                if not self._loosen(inst, name):
                    code.out.append(inst)
            block.instructions = code.out
        variables = [n + 1 for n, i in enumerate(first.instructions) if i.opcode == Op.Variable]
        start = max(variables, default=0)
        first.instructions[start:start] = prologue

    def _prologue(self, function: Function, is_entry: bool) -> list[Inst]:
        code = self._code
        code.out = []
        variables = [inst for inst in function.instructions() if inst.opcode == Op.Variable]
        if is_entry:
            self.dice.write_entry()
            unset = (StorageClass.Private, StorageClass.Workgroup)
            variables += [v for v in self._interface.variables if v.operands[0] in unset]
        for variable in variables:
            if len(variable.operands) == 1:
                memory.scramble(self.dice, variable)
        if any(variable.operands[0] == StorageClass.Workgroup for variable in variables):
            scope = code.word(Scope.Workgroup).id
            semantics = code.word(MemorySemantics.AcquireRelease | MemorySemantics.WorkgroupMemory)
            code.effect(Op.ControlBarrier, scope, scope, semantics.id)
        self._replace_undefs(function)
        return code.out

    def _replace_undefs(self, function: Function) -> None:
        code, defs = self._code, self._code.module.defs
        values = {
            id: value.id
            for id in sorted(ids_in(function.instructions()))
            if id in defs
            and defs[id].opcode == Op.Undef
            and (value := memory.arbitrary(self.dice, code.types.of(id), code.word(0)))
        }
        for inst in function.instructions() if values else ():
            for at in id_positions(inst.opcode, inst.operands):
                inst.operands[at] = values.get(inst.operands[at], inst.operands[at])

    def _loosen(self, inst: Inst, function_name: str) -> bool:
        if inst.opcode == Op.Load:
            return self._order.renumber(inst)
        latitude = LATITUDES.get(self._codes.split(inst)[0])
        if latitude is None and inst.opcode not in _INDEXED:
            return False
        place = f"function {function_name}, {inst}"
        if latitude is None:
            memory.guard_indices(self.dice, inst, place, self._sizes)
            return True
        if inst.opcode in IEEE and self._code.types[inst.type].scalar in self._emulated:
            latitude = latitude._replace(is_exact=True)
        return loosen(self.dice, inst, latitude, place)
