"""Execution modes for floats: those that lowering has honoured, and those that cannot be said."""

from __future__ import annotations

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Capability, Decoration, ExecutionMode, Op
from lowtide.ir.module import Inst, name_in
from lowtide.ops.expr import Float, type_of
from lowtide.passes.capabilities import remove_capabilities
from lowtide.passes.job import Job

# The execution modes that bind one float width, and the capability of each.
_CONTROLS = {
    ExecutionMode.DenormPreserve: Capability.DenormPreserve,
    ExecutionMode.DenormFlushToZero: Capability.DenormFlushToZero,
    ExecutionMode.SignedZeroInfNanPreserve: Capability.SignedZeroInfNanPreserve,
    ExecutionMode.RoundingModeRTE: Capability.RoundingModeRTE,
    ExecutionMode.RoundingModeRTZ: Capability.RoundingModeRTZ,
}
_ALLOW_CONTRACT = 0x10000  # Of FPFastMathMode.


def drop_float_controls(job: Job) -> None:
    _drop_honoured(job)
    if job.lacks("float_controls"):
        _drop_the_rest(job)


def _drop_honoured(job: Job) -> None:
    """A mode for a width that is gone would only ask more of the device."""
    module, profile, carriers = job.module, job.profile, job.carriers

    def is_honoured(inst: Inst) -> bool:
        mode = inst.operands[1]
        if mode == ExecutionMode.FPFastMathDefault:
            return inst.operands[2] in carriers.affected
        if mode not in _CONTROLS:
            return False
        scalar = type_of(Float, inst.operands[2])
        if scalar in carriers.missing:
            return scalar.width not in profile.varying_widths
        return scalar not in profile.types and scalar.width not in profile.storage_widths

    before = {inst.operands[1] for inst in module.modes}
    module.remove(module.modes, is_honoured)
    ended = before - {inst.operands[1] for inst in module.modes}
    remove_capabilities(job, {_CONTROLS[mode] for mode in ended & _CONTROLS.keys()})


def _drop_the_rest(job: Job) -> None:
    module = job.module
    binding = [
        (name_in(ExecutionMode, inst.operands[1]), inst.operands[2])
        for inst in module.modes
        if inst.operands[1] in _CONTROLS
        and type_of(Float, inst.operands[2]) in job.carriers.registers
    ]
    for name, width in binding:
        if name == "RoundingModeRTZ":
            cause = f"{job.profile.name} cannot make its own arithmetic round toward zero"
            raise UnsupportedError(f"OpExecutionMode {name} {width}", f"{cause}; remove that mode")
    if binding:
        names = ", ".join(dict.fromkeys(f"{name} {width}" for name, width in binding))
        job.note(f"has no float controls, so its own arithmetic is not bound by {names}")
    unsaid = {*_CONTROLS, ExecutionMode.FPFastMathDefault}
    module.remove(module.modes, lambda inst: inst.operands[1] in unsaid)

    if Capability.FloatControls2 in module.declared_capabilities():
        fast_math = [
            inst
            for inst in module.annotations
            if inst.opcode == Op.Decorate and inst.operands[1] == Decoration.FPFastMathMode
        ]
        job.stale_decorations.update(fast_math)
        for inst in fast_math:
            if not inst.operands[2] & _ALLOW_CONTRACT:
                module.decorate(inst.operands[0], Decoration.NoContraction)
    remove_capabilities(job, {*_CONTROLS.values(), Capability.FloatControls2})
