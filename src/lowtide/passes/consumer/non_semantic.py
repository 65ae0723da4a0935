"""Removes the instruction sets that only describe a program, for a consumer that stops at them."""

from __future__ import annotations

from lowtide.ir.grammar import Op
from lowtide.ir.module import Inst, decode_string
from lowtide.passes.job import Job

_USES = (Op.ExtInst, Op.ExtInstWithForwardRefsKHR)
_EXTENSIONS = ("SPV_KHR_non_semantic_info", "SPV_KHR_relaxed_extended_instruction")


def drop_non_semantic_sets(job: Job) -> None:
    if not job.lacks("non_semantic_sets"):
        return
    module = job.module
    sets = {id for id, name in module.instruction_sets().items() if name.startswith("NonSemantic.")}

    def is_use(inst: Inst) -> bool:
        return inst.opcode in _USES and inst.operands[0] in sets

    sections = [module.globals]
    for function in module.functions if sets else ():
        sections += [function.header, function.trailer, *(b.instructions for b in function.blocks)]
    for section in sections:
        job.gone.update(inst.result for inst in section if is_use(inst))
        module.remove(section, is_use)
    job.gone |= sets
    module.remove(module.imports, lambda inst: inst.result in sets)
    module.remove(module.extensions, lambda inst: decode_string(inst.operands) in _EXTENSIONS)
