"""Removes what a module says of memory, where a consumer would stop at it and has no need of it."""

from __future__ import annotations

from lowtide.ir.grammar import Decoration, MemoryAccess, Op, Scope, StorageClass
from lowtide.ir.module import Inst, memory_access_length
from lowtide.passes.job import Job

_LAYOUT = {
    *(Decoration.Offset, Decoration.ArrayStride, Decoration.MatrixStride),
    *(Decoration.RowMajor, Decoration.ColMajor, Decoration.Block, Decoration.BufferBlock),
}
_REGISTERS = (StorageClass.Function, StorageClass.Private)
_FIRST_MASK = {Op.Load: 1, Op.Store: 2, Op.CopyMemory: 2}
_NEAR = (Scope.Workgroup, Scope.Subgroup, Scope.Invocation)


def drop_unused_layouts(job: Job) -> None:
    """A rewritten buffer's types may live on in registers, where naga still checks them."""
    if not job.declarations or not job.lacks("explicit_offsets"):
        return
    module, types = job.module, job.types
    work = [
        inst.result
        for inst in module.globals
        if inst.opcode == Op.TypePointer and inst.operands[0] not in _REGISTERS
    ]
    in_memory = set(work)
    for type_id in work:
        parts = set(types[type_id].children) - in_memory
        in_memory |= parts
        work += parts

    def is_unused(inst: Inst) -> bool:
        at = {Op.Decorate: 1, Op.MemberDecorate: 2}.get(inst.opcode)
        if at is None or inst.operands[at] not in _LAYOUT:
            return False
        return inst.operands[0] in types.shapes and inst.operands[0] not in in_memory

    module.remove(module.annotations, is_unused)


def drop_memory_operands(job: Job) -> None:
    """Alignment is only a hint, and WGSL makes every access coherent within its workgroup."""
    if not job.lacks("memory_operands") or job.carriers.addresses:
        return
    module = job.module
    for function in module.functions:
        for inst in function.instructions():
            first = _FIRST_MASK.get(inst.opcode)
            if first is None or not (masks := inst.operands[first:]):
                continue
            if any(job.types.literal(scope) not in _NEAR for scope in inst.ids()[first:]):
                job.note("keeps memory coherent only within a workgroup, and no option widens that")
                continue
            second = masks[memory_access_length(masks) :] or [0]
            kept = [MemoryAccess.Volatile] * ((masks[0] | second[0]) & MemoryAccess.Volatile)
            if kept != masks:
                inst.operands[first:], module.changed = kept, True
