"""Reads a shader's workgroup, buffers and built-in inputs from its module."""

from __future__ import annotations

import math

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import (
    BuiltIn,
    Decoration,
    ExecutionMode,
    ExecutionModel,
    Op,
    StorageClass,
)
from lowtide.ir.layout import Layouts, Site
from lowtide.ir.module import Function, Inst, Module, name_in
from lowtide.ir.types import Shape, Types
from lowtide.ir3.convention import LOCAL_ID, WORD_BYTES, WORKGROUP_COUNT, Convention, read_input
from lowtide.ir3.generation import MAX_INVOCATIONS, Generation
from lowtide.ops.expr import Int

# The hardware rounds to nearest even and keeps signed zeros, infinities and NaNs.
_MODES_THAT_HOLD = (
    ExecutionMode.LocalSize,
    ExecutionMode.LocalSizeId,
    ExecutionMode.RoundingModeRTE,
    ExecutionMode.SignedZeroInfNanPreserve,
    ExecutionMode.FPFastMathDefault,
)


class Interface(Convention):
    def __init__(self, types: Types, generation: Generation) -> None:
        super().__init__(generation)
        self.module = types.module
        self.types = types
        self.layouts = Layouts(types)
        self.entry = _entry_point(self.module)
        self.local_size = self._local_size()
        self.buffer_numbers: dict[int, int] = {}  # By variable.
        self._find_buffers()

    def _local_size(self) -> list[int]:
        module = self.module
        sizes: list[int | None] = []
        for inst in module.modes:
            function, mode, *operands = inst.operands
            if function != self.entry.id:
                continue
            if mode not in _MODES_THAT_HOLD:
                place = f"execution mode {name_in(ExecutionMode, mode)}"
                raise UnsupportedError(place, "the ir3 back end cannot honour it")
            if mode == ExecutionMode.LocalSize:
                sizes = list(operands)
            elif mode == ExecutionMode.LocalSizeId:
                sizes = list(map(self.types.literal, operands))
        for inst in module.globals:
            if module.decoration(inst.result, Decoration.BuiltIn) == [BuiltIn.WorkgroupSize]:
                sizes = list(map(self.types.literal, inst.operands))
        known = [size for size in sizes if size]
        if len(known) != 3 or math.prod(known) > MAX_INVOCATIONS:
            cause = f"a workgroup needs a constant size of 1 to {MAX_INVOCATIONS} invocations"
            raise UnsupportedError(f"entry point {module.name_of(self.entry.id)}", cause)
        return known

    def _find_buffers(self) -> None:
        """Number the bindings in order. Variables that share one are views of one buffer."""
        bound: dict[tuple[int, int], list[Inst]] = {}
        for inst in self.module.globals:
            if inst.opcode == Op.Variable and self._is_storage_buffer(inst):
                kinds = Decoration.DescriptorSet, Decoration.Binding
                group, binding = ((self.module.decoration(inst.result, k) or [0])[0] for k in kinds)
                bound.setdefault((group, binding), []).append(inst)
        generation = self.generation
        for number, key in enumerate(sorted(bound)):
            if number == generation.max_buffers:
                cause = f"{generation.name} output can have at most {number} buffers"
                raise UnsupportedError(self.module.place(bound[key][0]), cause)
            words = max(self._words(self.pointee(inst)) for inst in bound[key])
            self.add_buffer(f"set {key[0]}, binding {key[1]}", words)
            self.buffer_numbers.update({inst.result: number for inst in bound[key]})

    def pointee(self, variable: Inst) -> Shape:
        return self.types[self.types[variable.type].children[0]]

    def _is_storage_buffer(self, variable: Inst) -> bool:
        block, storage = self.pointee(variable), variable.operands[0]
        if storage == StorageClass.Uniform:
            return self.module.decoration(block.id, Decoration.BufferBlock) is not None
        return storage == StorageClass.StorageBuffer and block.opcode == Op.TypeStruct

    def _words(self, block: Shape) -> int:
        """With one element of a runtime array for each invocation of a workgroup."""
        size = self.layouts.size(Site(block))
        for offset, site in self.layouts.members(block):
            if site.shape.opcode == Op.TypeRuntimeArray:
                size = offset + self.layouts.element(site)[0] * math.prod(self.local_size)
        return max(1, -(-size // WORD_BYTES))

    def built_ins(self) -> dict[int, list[Int]]:
        """The components of each built-in input that a shader may read."""
        size = self.local_size
        local = [read_input(LOCAL_ID.after(n), size[n] - 1) for n in range(3)]
        group = [read_input(self.workgroup_id.after(n)) for n in range(3)]
        return {
            BuiltIn.LocalInvocationId: local,
            BuiltIn.WorkgroupId: group,
            BuiltIn.NumWorkgroups: [read_input(WORKGROUP_COUNT.after(n)) for n in range(3)],
            BuiltIn.GlobalInvocationId: [group[n] * size[n] + local[n] for n in range(3)],
            BuiltIn.LocalInvocationIndex: [(local[2] * size[1] + local[1]) * size[0] + local[0]],
        }


def _entry_point(module: Module) -> Function:
    ids = {
        inst.operands[1]
        for inst in module.entry_points
        if inst.operands[0] == ExecutionModel.GLCompute
    }
    if len(ids) != 1:
        cause = f"the ir3 back end takes one compute shader, and the module has {len(ids)}"
        raise UnsupportedError("OpEntryPoint", cause)
    (entry,) = (function for function in module.functions if function.id in ids)
    return entry
