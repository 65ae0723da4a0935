"""Converts a module down to the target's highest version of SPIR-V.

`composites` and `workgroup_size` do their parts first. What has no older form is refused.
"""

from __future__ import annotations

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import (
    CAPABILITY_SOURCES,
    LAYOUTS,
    Capability,
    Decoration,
    Op,
    StorageClass,
)
from lowtide.ir.module import (
    VERSION_1_3,
    VERSION_1_4,
    VERSION_1_5,
    VERSION_1_6,
    Function,
    Inst,
    decode_string,
    interface_start,
    memory_access_length,
    name_in,
)
from lowtide.passes.carriers import STAGE_CLASSES
from lowtide.passes.job import Job

_VERSION_1_1, _VERSION_1_2 = 0x10100, 0x10200
# The version that each of these extensions needs.
_EXTENSIONS = {
    "SPV_KHR_vulkan_memory_model": VERSION_1_3,
    "SPV_KHR_ray_tracing": VERSION_1_4,
    "SPV_KHR_workgroup_memory_explicit_layout": VERSION_1_4,
    "SPV_EXT_mesh_shader": VERSION_1_4,
    "SPV_NV_shader_invocation_reorder": VERSION_1_4,
    "SPV_NV_cooperative_matrix2": VERSION_1_6,
}
# Decorations that only hint or reflect, with the version that brought each.
_HINTS = {
    Decoration.MaxByteOffset: _VERSION_1_1,
    Decoration.AlignmentId: _VERSION_1_2,
    Decoration.MaxByteOffsetId: _VERSION_1_2,
    Decoration.UniformId: VERSION_1_4,
    Decoration.NoSignedWrap: VERSION_1_4,
    Decoration.NoUnsignedWrap: VERSION_1_4,
    Decoration.CounterBuffer: VERSION_1_4,
    Decoration.UserSemantic: VERSION_1_4,
    Decoration.UserTypeGOOGLE: VERSION_1_4,
}
_UNROLL_BITS = 0x3  # Of a loop's controls. The others are hints from 1.1 and 1.4.
_SIGN_EXTEND, _ZERO_EXTEND, _NONTEMPORAL = 0x1000, 0x2000, 0x4000  # Image operands.
_IMAGE_ACCESSES = {
    code for name, code in vars(Op).items() if name[:5] == "Image" and LAYOUTS[code][4] == "i"
}
_COMPARES_POINTERS = (Op.PtrEqual, Op.PtrNotEqual, Op.PtrDiff)
_BROADCASTS = (Op.GroupNonUniformBroadcast, Op.GroupNonUniformQuadBroadcast)
_CONSTANTS = (Op.Constant, Op.ConstantNull, Op.SpecConstant, Op.SpecConstantOp)


def convert_down(job: Job) -> None:
    if job.module.version > job.profile.spirv:
        _Conversion(job).run()


class _Conversion:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.module = job.module
        self.old, self.new = job.module.version, job.profile.spirv

    def _loses(self, version: int) -> bool:
        return self.new < version <= self.old

    def _refusal(self, place: str, version: int) -> UnsupportedError:
        needed, highest = (f"1.{word >> 8 & 0xFF}" for word in (version, self.new))
        cause = f"it needs SPIR-V {needed}, and {self.job.profile.name} takes at most {highest}"
        return UnsupportedError(place, cause)

    def run(self) -> None:
        module = self.module
        self._declare_extensions()
        self._drop_hints()
        for inst in module.modes:
            if inst.opcode == Op.ExecutionModeId and self._loses(_VERSION_1_2):
                raise self._refusal(f"{inst}", _VERSION_1_2)
        for entry in module.entry_points if self._loses(VERSION_1_4) else ():
            start = interface_start(entry)
            variables = [module.defs[id] for id in entry.operands[start:]]
            entry.operands[start:] = [v.result for v in variables if v.operands[0] in STAGE_CLASSES]
        for function in module.functions:
            for inst in function.instructions():
                self._convert(inst, function)
        module.version, module.changed = self.new, True

    def _declare_extensions(self) -> None:
        """What a later version made core needs its extension again."""
        module = self.module
        declared = {decode_string(inst.operands) for inst in module.extensions}
        for capability in sorted(module.declared_capabilities()):
            version, extensions = CAPABILITY_SOURCES.get(capability, (0, ()))
            if self._loses(version) and declared.isdisjoint(extensions):
                if not extensions:
                    raise self._refusal(f"OpCapability {name_in(Capability, capability)}", version)
                module.require_extension(extensions[-1])
        if self._loses(VERSION_1_6) and any(
            name.startswith("NonSemantic.") for name in module.instruction_sets().values()
        ):
            module.require_extension("SPV_KHR_non_semantic_info")
        if self._loses(VERSION_1_3) and any(
            shape.storage == StorageClass.StorageBuffer for shape in self.job.types.shapes.values()
        ):
            module.require_extension("SPV_KHR_storage_buffer_storage_class")
        for name in (decode_string(inst.operands) for inst in module.extensions):
            if self.new < _EXTENSIONS.get(name, 0):
                raise self._refusal(f"OpExtension {name}", _EXTENSIONS[name])

    def _drop_hints(self) -> None:
        module = self.module
        own_storage = StorageClass.Function, StorageClass.Private

        def is_lost(inst: Inst) -> bool:
            on_member = inst.opcode in (Op.MemberDecorate, Op.MemberDecorateString)
            kind, target = inst.operands[1 + on_member], module.defs[inst.operands[0]]
            if kind == Decoration.NonWritable and target.opcode == Op.Variable:
                return target.operands[0] in own_storage and self._loses(VERSION_1_4)
            return self._loses(_HINTS.get(kind, 0))

        module.remove(module.annotations, lambda i: i.operands[0] in module.defs and is_lost(i))
        module.remove(module.processes, lambda _: self._loses(_VERSION_1_1))

    def _convert(self, inst: Inst, function: Function) -> None:
        opcode, operands, needs = inst.opcode, inst.operands, 0
        if opcode == Op.LoopMerge and self.new < VERSION_1_4:
            operands[2:] = [operands[2] & _UNROLL_BITS]
        elif opcode == Op.TerminateInvocation and self._loses(VERSION_1_6):
            inst.opcode = Op.Kill
        elif opcode in _IMAGE_ACCESSES:
            needs = self._drop_image_hints(inst)
        elif opcode in _COMPARES_POINTERS or (
            opcode == Op.CopyMemory and operands[2 + memory_access_length(operands[2:]) :]
        ):
            needs = VERSION_1_4
        elif opcode in _BROADCASTS:
            index = self.module.defs.get(operands[2])
            needs = 0 if index and index.opcode in _CONSTANTS else VERSION_1_5
        if self._loses(needs):
            raise self._refusal(self.module.place(inst, function), needs)

    def _drop_image_hints(self, inst: Inst) -> int:
        """Returns the version that the instruction still needs."""
        at = len(LAYOUTS[inst.opcode][3]) - 1
        if at >= len(inst.operands):
            return 0
        extension = inst.operands[at] & (_SIGN_EXTEND | _ZERO_EXTEND)
        if extension and self._loses(VERSION_1_4):
            # Without the operand, the image's own type says how its texels are extended.
            shape = self.job.types.of(inst.operands[0])
            while shape.children:
                shape = self.job.types[shape.children[0]]
            if shape.signed != (extension == _SIGN_EXTEND):
                return VERSION_1_4
            inst.operands[at] &= ~extension
        inst.operands[at] &= ~_NONTEMPORAL
        return 0
