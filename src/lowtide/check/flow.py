"""Finds the buffers in which an undefined value decides where the shader writes.

Probes cannot account for those by trying values: there are too many places to hit the right one.
"""

from __future__ import annotations

from lowtide.check.interface import Interface
from lowtide.ir.cfg import postorder
from lowtide.ir.grammar import Op
from lowtide.ir.module import Inst
from lowtide.passes.memory.usage import ATOMICS

_DERIVED_POINTERS = (Op.AccessChain, Op.InBoundsAccessChain, Op.PtrAccessChain, Op.CopyObject)
_WRITES = {Op.Store, Op.CopyMemory, *ATOMICS}


class Flow:
    """Data flow, in no order. A variable's id stands for its contents, and the negated id for
    the places in it that are written."""

    def __init__(self, interface: Interface) -> None:
        self._module = interface.module
        self._edges: dict[int, list[int]] = {}
        self._functions = {function.id: function for function in interface.functions}
        for function in interface.functions:
            for inst in function.instructions():
                if inst.opcode == Op.ReturnValue:
                    self._add(inst.operands[0], function.id)
                elif inst.opcode != Op.Switch:
                    self._follow(inst)

    def _add(self, source: int, target: int) -> None:
        self._edges.setdefault(source, []).append(target)

    def _root(self, pointer: int) -> int:
        while (inst := self._module.defs[pointer]).opcode in _DERIVED_POINTERS:
            pointer = inst.operands[0]
        return pointer

    def _follow(self, inst: Inst) -> None:
        sources = list(inst.ids())
        if inst.opcode in _DERIVED_POINTERS and self._module.defs[sources[0]].opcode == Op.Variable:
            del sources[0]  # A variable's contents do not move a pointer into it.
        elif inst.opcode == Op.Load or inst.opcode in _WRITES:
            root = self._root(sources[0])
            if inst.opcode != Op.Load:
                for source in sources:
                    self._add(source, root)
                if root != sources[0]:
                    self._add(sources[0], -root)
            sources.append(root)
        elif inst.opcode == Op.FunctionCall:
            parameters = self._functions[sources[0]].parameters
            for argument, parameter in zip(sources[1:], parameters, strict=True):
                self._add(argument, parameter.result)
                if self._module.defs[argument].opcode == Op.Variable:
                    self._add(parameter.result, argument)
        if inst.result:
            for source in sources:
                self._add(source, inst.result)

    def scattered_by(self, value: int) -> set[int]:
        """The variables that are written at a place which depends on a value."""
        return {-node for node in postorder(value, self._edges) if node < 0}
