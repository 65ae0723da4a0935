"""Removes the capabilities and extensions that a module no longer needs."""

from __future__ import annotations

from lowtide.ir.grammar import CAPABILITY_SOURCES, Capability, Op, StorageClass
from lowtide.ir.module import Inst, decode_string
from lowtide.ops.expr import F16, I8, I64
from lowtide.ops.order import FLOATING, SIGNED, UNSIGNED
from lowtide.passes.carriers import ARITHMETIC_CAPABILITIES, ARITHMETIC_EXTENSIONS
from lowtide.passes.job import Job
from lowtide.spirv.opmap import AMD_EXTENSION

C = Capability
# The capability for each narrow width in each kind of memory.
_STORAGE: dict[int, tuple[int, ...]] = {
    8: (C.StorageBuffer8BitAccess, C.WorkgroupMemoryExplicitLayout8BitAccessKHR),
    16: (C.StorageBuffer16BitAccess, C.WorkgroupMemoryExplicitLayout16BitAccessKHR),
}
_UNIFORM: dict[int, tuple[int, ...]] = {
    8: (C.UniformAndStorageBuffer8BitAccess, C.StoragePushConstant8),
    16: (C.UniformAndStorageBuffer16BitAccess, C.StoragePushConstant16),
}
_VARYING: dict[int, tuple[int, ...]] = {8: (), 16: (C.StorageInputOutput16,)}
# Capabilities that imply a type's own, or have no use without it.
_DEPENDENTS = {
    I8: (C.DotProductInput4x8Bit,),
    I64: (C.Int64ImageEXT,),
    F16: (C.DotProductFloat16AccFloat32VALVE, C.DotProductFloat16AccFloat16VALVE),
}
_DOT_PRODUCTS = (
    C.DotProduct,
    C.DotProductInputAll,
    C.DotProductInput4x8Bit,
    C.DotProductInput4x8BitPacked,
)


def may_store(job: Job, variable: Inst, width: int) -> bool:
    """The module has the capability for a narrow width in this buffer.

    Taichi declares only the type's own capability, which lowering may remove.
    """
    (storage, workgroup), (uniform, pushed) = _STORAGE[width], _UNIFORM[width]
    granting = {StorageClass.Workgroup: [workgroup], StorageClass.PushConstant: [pushed]}.get(
        variable.operands[0], [uniform, *[storage] * job.carriers.is_storage_buffer(variable)]
    )
    return not job.module.declared_capabilities().isdisjoint(granting)


def drop_unfit_capabilities(job: Job) -> None:
    module, profile = job.module, job.profile
    unfit: set[int] = set()
    for scalar, granting in ARITHMETIC_CAPABILITIES.items():
        if scalar not in profile.types:
            unfit.update(granting, _DEPENDENTS.get(scalar, ()))
            _remove_extensions(job, {ARITHMETIC_EXTENSIONS.get(scalar, "")})
    for width in (8, 16):
        kinds = zip(
            (_STORAGE, _UNIFORM, _VARYING),
            (profile.storage_widths, profile.uniform_widths, profile.varying_widths),
            strict=True,
        )
        unfit.update(c for table, widths in kinds if width not in widths for c in table[width])
        # The uniform capability implies the storage one, which may still be needed.
        storage, uniform = _STORAGE[width][0], _UNIFORM[width][0]
        declared = module.declared_capabilities()
        if uniform in declared & unfit and storage not in declared | unfit:
            module.capabilities.append(Inst(Op.Capability, 0, 0, [storage]))
    if job.lacks("int64_atomics") and C.Int64Atomics in module.declared_capabilities():
        unfit.add(C.Int64Atomics)
        if C.Int64 not in module.declared_capabilities() | unfit:
            module.capabilities.append(Inst(Op.Capability, 0, 0, [C.Int64]))
    if job.lacks("integer_dot"):
        unfit.update(_DOT_PRODUCTS)
    remove_capabilities(job, unfit)
    _drop_trinary_set(job)


def remove_capabilities(job: Job, unwanted: set[int]) -> None:
    """Remove capabilities, and each extension that gave nothing else."""
    module = job.module
    removed = module.declared_capabilities() & unwanted
    if not removed:
        return
    module.remove(module.capabilities, lambda inst: inst.operands[0] in removed)

    def sources(capabilities: set[int]) -> set[str]:
        return {name for c in capabilities for name in CAPABILITY_SOURCES.get(c, (0, ()))[1]}

    _remove_extensions(job, sources(removed) - sources(module.declared_capabilities()))


def _remove_extensions(job: Job, names: set[str]) -> None:
    module = job.module
    module.remove(module.extensions, lambda inst: decode_string(inst.operands) in names)


def _drop_trinary_set(job: Job) -> None:
    module = job.module
    sets = {id for id, name in module.instruction_sets().items() if name == AMD_EXTENSION}
    is_declared = any(decode_string(inst.operands) == AMD_EXTENSION for inst in module.extensions)
    orders = FLOATING, SIGNED, UNSIGNED
    operations = [op for order in orders for op in (order.min3, order.max3, order.mid3)]
    if not (sets or is_declared) or all(
        (op, w) in job.profile.native for op in operations for w in op.widths
    ):
        return
    for function in module.functions:
        if any(i.opcode == Op.ExtInst and i.operands[0] in sets for i in function.instructions()):
            return
    job.gone |= sets
    module.remove(module.imports, lambda inst: inst.result in sets)
    _remove_extensions(job, {AMD_EXTENSION})
