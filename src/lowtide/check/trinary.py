"""Spells out AMD's three-operand instructions, so that any device can run an original."""

from __future__ import annotations

from lowtide.check.code import Code
from lowtide.ir.grammar import Amd, Glsl, Op
from lowtide.ir.module import Module, decode_string, name_in
from lowtide.ir.types import Types
from lowtide.spirv.opmap import AMD_EXTENSION


def expand_trinary(module: Module) -> None:
    sets = {id for id, name in module.instruction_sets().items() if name == AMD_EXTENSION}
    if not sets:
        return
    code = Code(module, Types(module))
    for block in (block for function in module.functions for block in function.blocks):
        code.out = []
        for inst in block.instructions:
            if inst.opcode != Op.ExtInst or inst.operands[0] not in sets:
                code.out.append(inst)
                continue
            name = name_in(Amd, inst.operands[1])  # Such as UMid3AMD.
            a, b, c = map(code.term, inst.operands[2:])
            least, greatest = (getattr(Glsl, name[0] + which) for which in ("Min", "Max"))
            if name[1:4] == "Mid":
                upper = code.glsl(least, code.glsl(greatest, a, b), c)
                code.replace(inst, code.glsl(greatest, code.glsl(least, a, b), upper))
            else:
                number = getattr(Glsl, name[:4])
                code.replace(inst, code.glsl(number, code.glsl(number, a, b), c))
        block.instructions = code.out
    module.remove(module.imports, lambda inst: inst.result in sets)
    module.remove(module.extensions, lambda inst: decode_string(inst.operands) == AMD_EXTENSION)
