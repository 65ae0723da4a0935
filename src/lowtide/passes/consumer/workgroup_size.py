"""A workgroup's size, which SPIR-V can give in three ways.

The `WorkgroupSize` built-in overrides `LocalSize`, but some consumers read only `LocalSize`.
`LocalSizeId` needs Vulkan 1.3.
"""

from __future__ import annotations

from lowtide.ir.grammar import BuiltIn, Decoration, ExecutionMode, Op
from lowtide.ir.module import VERSION_1_6, Inst
from lowtide.ops.expr import I32
from lowtide.passes.job import Job

_SIZES = (ExecutionMode.LocalSize, ExecutionMode.LocalSizeId)


def settle_workgroup_size(job: Job) -> None:
    module, options = job.module, job.options
    literal_only = job.lacks("spec_workgroup_size")
    is_older = job.profile.spirv < min(module.version, VERSION_1_6)
    if not (literal_only or is_older or options.spec or options.spec_defaults):
        return
    built_in = next(
        (
            module.defs[inst.operands[0]]
            for inst in module.annotations
            if inst.operands[1:] == [Decoration.BuiltIn, BuiltIn.WorkgroupSize]
        ),
        None,
    )
    for mode in [inst for inst in module.modes if inst.operands[1] in _SIZES]:
        by_id = mode.opcode == Op.ExecutionModeId
        if (by_id and not (literal_only or is_older)) or not (by_id or built_in):
            continue
        sizes = [module.defs[id] for id in (built_in.operands if built_in else mode.operands[2:])]
        if len(sizes) != 3 or any(s.opcode not in (Op.Constant, Op.SpecConstant) for s in sizes):
            if not (by_id or literal_only):
                continue
            cause = f"{job.profile.name} cannot compute a workgroup's size; freeze it with --spec"
            raise job.refusal(built_in or mode, cause)
        if any(size.opcode == Op.SpecConstant for size in sizes):
            if literal_only:
                job.note("cannot specialize the workgroup's size; set it with --spec ID=VALUE")
            elif not by_id:
                continue
            elif not built_in:
                _declare_built_in(job, mode)
        literal = [mode.operands[0], ExecutionMode.LocalSize, *(size.operands[0] for size in sizes)]
        if mode.operands != literal:
            mode.opcode, mode.operands, module.changed = Op.ExecutionMode, literal, True


def _declare_built_in(job: Job, mode: Inst) -> None:
    module, sizes = job.module, mode.operands[2:]
    if len(module.entry_points) > 1 or any(job.types.of(size).signed for size in sizes):
        cause = f"{job.profile.name} lacks LocalSizeId, and nothing else can say this size"
        raise job.refusal(mode, f"{cause}; freeze it with --spec")
    vector = module.add_global(Op.SpecConstantComposite, job.types.leaf(I32, count=3), sizes)
    module.decorate(vector, Decoration.BuiltIn, BuiltIn.WorkgroupSize)
