"""Where in the user's module a piece of code came from."""

from __future__ import annotations

from typing import NamedTuple

from lowtide.ir.module import Function, Inst, Module


class InModule(NamedTuple):
    """It is put into words only for a refusal, which is rare and may be slow."""

    module: Module
    function: Function
    inst: Inst

    def __str__(self) -> str:
        return self.module.place(self.inst, self.function)


Place = InModule | str


class Places:
    """Names lowered code by the input's instructions. Make it before the module is lowered."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._input = dict(module.defs)

    def of(self, function: Function, instructions: list[Inst], call: Place | None) -> list[Place]:
        """A place for each instruction of a block.

        A sequence ends in the id of the instruction that it replaced, so a new id belongs to the
        next old one. A function that lowering added belongs to its call.
        """
        if call and function.id not in self._input:
            return [call] * len(instructions)
        places: list[Place] = []
        for inst in reversed(instructions):
            if places and inst.result and inst.result not in self._input:
                places.append(places[-1])
            else:
                places.append(InModule(self._module, function, self._input.get(inst.result, inst)))
        return places[::-1]
