"""Tells which forms of a variable the target can take."""

from __future__ import annotations

from collections.abc import Container
from functools import cached_property

from lowtide.ir.grammar import Op, StorageClass
from lowtide.ir.layout import Layouts, NaturalLayout, Site
from lowtide.ir.module import Inst
from lowtide.ir.types import Shape
from lowtide.ops.expr import BOOL
from lowtide.passes.capabilities import may_store
from lowtide.passes.job import Job
from lowtide.passes.memory.typed import Retyper
from lowtide.passes.memory.usage import Usage, find_usage
from lowtide.passes.memory.words import QUAD, WORD

# The least that Vulkan and WebGPU guarantee. Narrow workgroup variables are widened to words,
# which needs no atomics, unless that would pass this size; then they are packed.
WORKGROUP_BYTES = 16384


class Fit:
    def __init__(self, job: Job, layouts: Layouts) -> None:
        self.job = job
        self.types, self.carriers, self.layouts = job.types, job.carriers, layouts
        row_major = not job.lacks("explicit_offsets")
        self._std430, self._std140 = (NaturalLayout(layouts, n, row_major) for n in (1, QUAD))

    @cached_property
    def usage(self) -> dict[int, Usage]:
        return find_usage(self.job)

    def needs_words(self, variable: Inst) -> bool:
        """Whatever its types: it moves, or the consumer would get its atomics wrong."""
        lacks = self.job.lacks
        return (
            self._moves(variable)
            or (lacks("opcode_signedness") and self.usage[variable.result].has_wrong_sign)
            or (lacks("untyped_atomics") and self.usage[variable.result].has_untyped_atomics)
        )

    def _moves(self, variable: Inst) -> bool:
        is_pushed = variable.operands[0] == StorageClass.PushConstant
        return is_pushed and self.job.options.push_constants is not None

    def start(self, variable: Inst) -> int:
        """Push constants must stay inside the range that the host gives this stage."""
        if variable.operands[0] != StorageClass.PushConstant or self._moves(variable):
            return 0
        members = self.layouts.members(self.carriers.block_of(variable))
        return min((at for at, _ in members), default=0) & -WORD

    def needs_std140(self, variable: Inst) -> bool:
        if variable.operands[0] == StorageClass.PushConstant:
            return self.job.lacks("std430_push_constants") and not self._moves(variable)
        is_storage = self.carriers.is_storage_buffer(variable)
        return variable.operands[0] == StorageClass.Uniform and not is_storage

    def takes_offsets(self, variable: Inst, block: Shape) -> bool:
        is_strict = self.job.lacks("explicit_offsets") or self.job.lacks("custom_offsets")
        return not is_strict or self._is_natural(variable, block)

    def takes_retyped(self, variable: Inst, retyper: Retyper) -> bool:
        block, widths = self.carriers.block_of(variable), self.carriers.memory_widths(variable)
        parts = self._parts(block, retyper.unfit)
        numbers = {
            self.layouts.scalar_bytes(s) * 8 for s in parts if not s.children or s.storage >= 0
        }
        if any(s.opcode == Op.TypeMatrix for s in parts) or not all(
            w >= 32 or (w in (widths or ()) and may_store(self.job, variable, w)) for w in numbers
        ):
            return False
        # A `uvec2` array is less aligned than the vector that it replaces, which may leave gaps.
        check = self._is_natural if 64 in numbers else self.takes_offsets
        return check(variable, self.types[retyper.of(block)])

    def _is_natural(self, variable: Inst, block: Shape) -> bool:
        """A language without `Offset` would choose the same offsets."""
        is_uniform, start = self.needs_std140(variable), self.start(variable)
        std430, std140 = self._std430.holds(block, start), self._std140.holds(block, start)
        if self.job.lacks("custom_offsets") and not self.job.lacks("explicit_offsets"):
            return std140 or (std430 and not is_uniform)  # GLSL lets a block choose.
        return std430 and (std140 or not is_uniform)  # WGSL has one rule, and checks the other.

    def to_pack(self, variables: list[Inst]) -> list[Inst]:
        """The workgroup variables without a layout that are to become words."""
        packed, savings, total = [], {}, 0
        for variable in variables:
            if variable.operands[0] != StorageClass.Workgroup:
                continue
            if self.carriers.memory_widths(variable) is not None:
                continue
            shape = self.carriers.pointee(variable)
            if self._has_size(shape):
                size = self.layouts.size(Site(shape))
                widened = self.layouts.size(Site(self.types[self.carriers.of(shape.id)]))
                if self.needs_words(variable):
                    packed.append(variable)
                    total += size
                else:
                    savings[variable] = widened - size
                    total += widened
            elif self.needs_words(variable):
                cause = "its atomics need an array of words, and it has no fixed size in bytes"
                raise self.job.refusal(variable, f"{cause}; use --spec, or hold no bool in it")
        for variable, saved in sorted(savings.items(), key=lambda item: -item[1]):
            if total > WORKGROUP_BYTES and saved > 0 and not self.usage[variable.result].escapes:
                packed.append(variable)
                total -= saved
        return packed

    def _has_size(self, shape: Shape) -> bool:
        """It is plain numbers in arrays of known length."""
        return all(
            part.scalar is not BOOL
            and (
                part.scalar
                or part.opcode == Op.TypeStruct
                or (part.opcode == Op.TypeArray and self.types.length(part))
            )
            for part in self._parts(shape, self.types.shapes)
        )

    def _parts(self, shape: Shape, among: Container[int]) -> list[Shape]:
        """A type and those inside it, each once. Pointers are not followed."""
        found, work = {shape.id}, [shape]
        for outer in work:
            for child in outer.children if outer.opcode != Op.TypePointer else ():
                if child in among and child not in found:
                    found.add(child)
                    work.append(self.types[child])
        return work
