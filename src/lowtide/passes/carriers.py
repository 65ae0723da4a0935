"""Which of a module's types must go, and the types that carry their values in registers.

| missing type | carrier |
| --- | --- |
| 64-bit integer, double, buffer address | a `uvec2` of its bits, low word first |
| a vector of those, or any matrix | an array, so that indexing still works |
| 8- or 16-bit integer, half | a `uint` with the upper bits zero |
| half, under `--accuracy api` | a `float` |
"""

from __future__ import annotations

from typing import Any

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Capability, Decoration, Op, StorageClass
from lowtide.ir.module import Inst, decode_string
from lowtide.ir.types import ARRAYS, Shape, Types
from lowtide.ops.expr import BOOL, F16, F32, F64, I8, I16, I32, I64, Type
from lowtide.passes.modes import FloatModes
from lowtide.spirv.opmap import operation_for
from lowtide.target.options import Options
from lowtide.target.profile import Profile

# What lets a module compute with each optional type.
ARITHMETIC_CAPABILITIES: dict[Type[Any], tuple[int, ...]] = {
    I8: (Capability.Int8,),
    I16: (Capability.Int16,),
    I64: (Capability.Int64, Capability.Int64Atomics),
    F16: (Capability.Float16,),
    F64: (Capability.Float64,),
}
ARITHMETIC_EXTENSIONS: dict[Type[Any], str] = {
    I16: "SPV_AMD_gpu_shader_int16",
    F16: "SPV_AMD_gpu_shader_half_float",
}
_CONVERSIONS = (Op.FConvert, Op.UConvert, Op.SConvert)
BUFFER_CLASSES = (
    StorageClass.StorageBuffer,
    StorageClass.Uniform,
    StorageClass.PushConstant,
    StorageClass.ShaderRecordBufferKHR,
)
# Each of these may rewrite buffers of any type.
LAYOUT_GAPS = {
    *("shared_bindings", "explicit_offsets", "custom_offsets"),
    *("opcode_signedness", "untyped_atomics"),
}
STAGE_CLASSES = (StorageClass.Input, StorageClass.Output)


class Carriers:
    def __init__(self, types: Types, profile: Profile, modes: FloatModes, options: Options) -> None:
        self.types = types
        self.module = module = types.module
        self.profile = profile
        capabilities = module.declared_capabilities()
        extensions = {decode_string(inst.operands) for inst in module.extensions}
        computed = {
            scalar
            for scalar, granting in ARITHMETIC_CAPABILITIES.items()
            if capabilities.intersection(granting)
            or ARITHMETIC_EXTENSIONS.get(scalar) in extensions
        }
        # A lowering never adds a capability, so it has only the types that the module has too.
        self.registers = profile.types & {BOOL, I32, F32, *computed}
        self._scalars = [s for s in types.shapes.values() if s.is_scalar and s.scalar]
        self._holders: dict[frozenset[int], set[int]] = {}
        absent = {s.scalar for s in self._scalars if s.scalar} - self.registers
        stored_only = {scalar for scalar in absent - computed if scalar.width < 32}
        self.missing = absent - stored_only
        # A buffer that is rewritten moves all its members through registers.
        may_rewrite = self.missing or options.push_constants or profile.lacks & LAYOUT_GAPS
        if stored_only and (may_rewrite or not self._can_stay(stored_only, modes)):
            self.missing = absent
        self.halves_as_floats = options.accuracy == "api" and F16 in self.missing
        self._long_arrays = {
            s.id
            for s in types.shapes.values()
            if s.opcode == Op.TypeArray and self._length_type(s) in self.missing
        }

        # Once any buffer address has to change, all become plain numbers, which ends their cycles.
        self.addresses = {
            s.id for s in types.shapes.values() if s.storage == StorageClass.PhysicalStorageBuffer
        }
        self.carries_addresses = False
        if self.addresses:
            held = self.unfit(profile.storage_widths)
            self.carries_addresses = not self.addresses.isdisjoint(held)
        seeds = self._seeds(frozenset((8, 16, 32, 64)))
        self.affected = types.containing(seeds) if seeds else set()
        self._carriers: dict[int, int] = {}

    def _length_type(self, array: Shape) -> Type[Any] | None:
        return self.types.of(self.module.defs[array.id].operands[1]).scalar

    def _seeds(self, widths: frozenset[int]) -> set[int]:
        return {
            s.id
            for s in self._scalars
            if s.scalar and s.scalar is not BOOL
            if s.scalar in self.missing or s.scalar.width not in widths
        }.union(self._long_arrays, self.addresses if self.carries_addresses else ())

    def unfit(self, widths: frozenset[int]) -> set[int]:
        """The types that cannot stay in memory that has only these widths."""
        seeds = frozenset(self._seeds(widths))
        if seeds not in self._holders:
            self._holders[seeds] = self.types.containing(set(seeds)) if seeds else set()
        return self._holders[seeds]

    def pointee(self, variable: Inst) -> Shape:
        return self.types[self.types[variable.type].children[0]]

    def block_of(self, variable: Inst) -> Shape:
        """A buffer variable's struct, inside any arrays of descriptors."""
        shape = self.pointee(variable)
        while shape.opcode in ARRAYS:
            shape = self.types[shape.children[0]]
        return shape

    def is_storage_buffer(self, variable: Inst) -> bool:
        # SPIR-V 1.0 declares a storage buffer as Uniform with BufferBlock.
        old_style = self.module.decoration(self.block_of(variable).id, Decoration.BufferBlock)
        return variable.operands[0] == StorageClass.StorageBuffer or old_style is not None

    def memory_widths(self, variable: Inst) -> frozenset[int] | None:
        """The widths that a variable's memory has, or None where that is the registers' affair."""
        storage = variable.operands[0]
        if storage in STAGE_CLASSES:
            return self.profile.varying_widths
        if storage == StorageClass.Workgroup:
            block = self.module.decoration(self.block_of(variable).id, Decoration.Block)
            return None if block is None else self.profile.storage_widths
        if storage not in BUFFER_CLASSES:
            return None
        is_storage = self.is_storage_buffer(variable)
        return self.profile.storage_widths if is_storage else self.profile.uniform_widths

    def _can_stay(self, stored_only: set[Type[Any]], modes: FloatModes) -> bool:
        """Types that are only loaded, stored and converted may stay if all of that is native."""
        types, module = self.types, self.module
        memories = [
            (inst.type, self.memory_widths(inst))
            for inst in module.globals
            if inst.opcode == Op.Variable
        ] + [
            (s.id, self.profile.storage_widths)
            for s in types.shapes.values()
            if s.storage == StorageClass.PhysicalStorageBuffer
        ]
        for scalar in stored_only:
            holders = types.containing({s.id for s in self._scalars if s.scalar is scalar})
            if scalar.width not in self.profile.storage_widths | self.profile.varying_widths or any(
                widths and scalar.width not in widths and type_id in holders
                for type_id, widths in memories
            ):
                return False
        for function in module.functions:
            for inst in function.instructions():
                if inst.opcode in _CONVERSIONS:
                    source, result = types.of(inst.operands[0]).scalar, types[inst.type].scalar
                    op = source and result and operation_for(inst.opcode, result.width)
                    if not source or not op or stored_only.isdisjoint((source, result)):
                        continue
                    if not modes.variant(op, source.width, function, inst)[1]:
                        return False
        return True

    def held_as(self, scalar: Type[Any]) -> Type[Any]:
        """The type that a value is computed in."""
        return F32 if scalar is F16 and self.halves_as_floats else scalar

    def of(self, type_id: int) -> int:
        """The carrier of a type, which is the type itself unless it is affected."""
        if type_id not in self.affected:
            return type_id
        if type_id not in self._carriers:
            self._carriers[type_id] = self._make(self.types[type_id])
        return self._carriers[type_id]

    def _make(self, shape: Shape) -> int:
        types, scalar = self.types, shape.scalar
        if shape.id in self.addresses or (shape.is_scalar and scalar and scalar.width == 64):
            return types.leaf(I32, count=2)
        if shape.is_leaf and scalar and scalar.width < 32:
            return types.leaf(F32 if self.held_as(scalar) is F32 else I32, count=shape.count)
        parts = [self.of(child) for child in shape.children]
        if shape.opcode in (Op.TypeVector, Op.TypeMatrix):
            return types.array(parts[0], types.word(shape.count))
        if shape.opcode in ARRAYS:
            return types.array(parts[0], self.array_length(shape))
        if shape.opcode == Op.TypePointer:
            return types.pointer(shape.storage, parts[0])
        if shape.opcode == Op.TypeFunction:
            return types.intern(Op.TypeFunction, *parts)
        if shape.opcode == Op.TypeStruct:
            return types.fresh(Op.TypeStruct, *parts)
        raise self.refusal(shape)

    def refusal(self, shape: Shape) -> UnsupportedError:
        inner = self.types[shape.children[0]].scalar or "such"
        kind = {
            Op.TypeImage: "an image",
            Op.TypeSampledImage: "an image",
            Op.TypeCooperativeMatrixKHR: "a cooperative matrix",
            Op.TypeCooperativeMatrixNV: "a cooperative matrix",
        }.get(shape.opcode, "an opaque type")
        cause = f"{self.profile.name} has no {inner} values, and {kind} of them has no other form"
        return UnsupportedError(self.module.place(self.module.defs[shape.id]), cause)

    def array_length(self, array: Shape) -> int | None:
        """The id of an array's length, as a type that the target has."""
        if array.opcode == Op.TypeRuntimeArray:
            return None
        if self._length_type(array) in self.missing:
            return self.types.word(self.types.length(array) or 0)
        return self.module.defs[array.id].operands[1]
