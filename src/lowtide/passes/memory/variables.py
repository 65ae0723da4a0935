"""Chooses which variables are rewritten and how, and declares them anew under their old ids."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from lowtide.ir.grammar import Decoration, ExecutionModel, Op, StorageClass
from lowtide.ir.layout import Layouts, Site, round_up
from lowtide.ir.module import VERSION_1_3, Inst, interface_start
from lowtide.ir.types import ARRAYS, Shape
from lowtide.limits import MAX_STRUCT_MEMBERS
from lowtide.ops.expr import I32
from lowtide.passes.builder import Scalar
from lowtide.passes.carriers import LAYOUT_GAPS, STAGE_CLASSES
from lowtide.passes.job import Job
from lowtide.passes.memory.fit import Fit
from lowtide.passes.memory.root import Pointer, Root
from lowtide.passes.memory.stage import StageRetyper, StageRoot
from lowtide.passes.memory.typed import Retyper, TypedRoot
from lowtide.passes.memory.words import MEMBERS, QUAD, QUADS, WORD, AddressRoot, Sharing, WordRoot

# A uniform block this small is declared word by word where `uvec4`s would make it longer.
_MAX_MEMBER_BYTES = 256
_KEPT_IF_ANY = (Decoration.Coherent, Decoration.Volatile)


class Roots:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.module, self.types, self.carriers = job.module, job.types, job.carriers
        self.layouts = Layouts(job.types)
        self.pointers: dict[int, Pointer] = {}  # For each rewritten variable.
        self.declarations: dict[int, Inst | None] = {}  # Its new one. None if it was merged.
        self.merged: dict[int, int] = {}
        self.scalar_counts: dict[int, int] = {}  # Of each aggregate that is copied.
        self._fit = Fit(job, self.layouts)
        self._sharing: dict[Any, Sharing] = {}
        self._retypers: dict[tuple[int, bool], Retyper] = {}
        if (
            self.carriers.affected
            or job.profile.lacks & LAYOUT_GAPS
            or job.options.push_constants
            or self._is_narrowed()
        ):
            self._choose([inst for inst in self.module.globals if inst.opcode == Op.Variable])

    def _word_root(self, group: list[Inst], storage: int, aliases: Any) -> WordRoot:
        root = WordRoot(group[0].result, storage, self._shared(aliases, storage), self.layouts)
        if self.job.lacks("opcode_signedness"):
            root.is_signed = any(True in self._fit.usage[v.result].orders for v in group)
        return root

    def _is_narrowed(self) -> bool:
        profile = self.job.profile
        every = profile.storage_widths & profile.uniform_widths & profile.varying_widths
        return bool(self.carriers.unfit(every))

    def at_address(self, address: Scalar, shape: Shape) -> Pointer:
        sharing = self._shared("addresses", StorageClass.PhysicalStorageBuffer)
        return Pointer(
            AddressRoot(address, sharing, self.layouts, self._address_block), Site(shape)
        )

    @cached_property
    def _address_block(self) -> int:
        return self._block(
            [self.types.array(self.types.leaf(I32), None, WORD)], 0, Decoration.Block
        )

    def finish(self) -> None:
        for sharing in self._sharing.values():
            sharing.finish()

    def _shared(self, key: Any, storage: int) -> Sharing:
        return self._sharing.setdefault(key, Sharing(self.job, storage))

    def _binding(self, variable: Inst) -> tuple[int, ...]:
        kinds = Decoration.DescriptorSet, Decoration.Binding
        return tuple(
            n for kind in kinds for n in self.module.decoration(variable.result, kind) or ()
        )

    def _choose(self, variables: list[Inst]) -> None:
        groups: dict[Any, list[Inst]] = {}
        for variable in variables:
            storage, widths = variable.operands[0], self.carriers.memory_widths(variable)
            if widths is None:
                continue
            if storage in STAGE_CLASSES:
                if variable.type in self.carriers.unfit(widths):
                    self._as_varying(variable, self.carriers.unfit(widths))
                continue
            key: Any = variable.result
            if self.job.lacks("shared_bindings") and (binding := self._binding(variable)):
                key = binding, self.carriers.is_storage_buffer(variable), *self._lengths(variable)
            groups.setdefault(key, []).append(variable)
        for group in groups.values():
            if len(group) > 1 or not self._keep_structure(group[0]):
                self._as_words(group)
        for variable in self._fit.to_pack(variables):
            self._as_packed(variable)

    def _lengths(self, variable: Inst) -> list[int | None]:
        """The length of each array of descriptors around a block, as an id."""
        lengths, shape = [], self.carriers.pointee(variable)
        while shape.opcode in ARRAYS:
            lengths.append(self.carriers.array_length(shape))
            shape = self.types[shape.children[0]]
        return lengths

    def _declare(self, variable: Inst, root: Root, pointee: int) -> None:
        if (
            len(variable.operands) > 1
            and self.module.defs[variable.operands[1]].opcode != Op.ConstantNull
        ):
            raise self.job.refusal(variable, "it must be rewritten, so initialise it by a store")
        initializer = [self.types.value(Op.ConstantNull, pointee) for _ in variable.operands[1:]]
        type_id = self.types.pointer(root.storage, pointee)
        self.declarations[variable.result] = Inst(
            Op.Variable, type_id, variable.result, [root.storage, *initializer]
        )
        self.pointers[variable.result] = Pointer(root, Site(self.carriers.pointee(variable)))

    def _retyper(self, unfit: set[int], is_stage: bool) -> Retyper:
        key = id(unfit), is_stage
        if key not in self._retypers:
            self._retypers[key] = (StageRetyper if is_stage else Retyper)(self.job, unfit)
        return self._retypers[key]

    def _as_varying(self, variable: Inst, unfit: set[int]) -> None:
        shape, storage = self.carriers.pointee(variable), variable.operands[0]
        retyper = self._retyper(unfit, is_stage=True)
        is_attribute = storage == StorageClass.Input and any(
            entry.operands[0] == ExecutionModel.Vertex
            and variable.result in entry.operands[interface_start(entry) :]
            for entry in self.module.entry_points
        )
        is_built_in = self.module.decoration(variable.result, Decoration.BuiltIn) is not None
        if (is_attribute or is_built_in) and retyper.of(shape) != shape.id:
            what = "built-in" if is_built_in else "vertex attribute"
            cause = f"{self.job.profile.name} has no {what} of this width, and changing its format"
            raise self.job.refusal(
                variable, f"{cause} would break the host; pass it as 32-bit words"
            )
        root = StageRoot(variable.result, storage, retyper, shape)
        stored = self.types[retyper.of(shape)]
        if shape.is_leaf and not stored.is_leaf and self.job.lacks("struct_varyings"):
            second = self._next_location(variable, stored.children[1])
            root.halves = [root, Root(second, storage)]
            stored = self.types[stored.children[0]]
        self._declare(variable, root, stored.id)

    def _next_location(self, variable: Inst, type_id: int) -> int:
        """A new varying like this one, a location further on."""
        module, storage = self.module, variable.operands[0]
        added = module.add_global(Op.Variable, self.types.pointer(storage, type_id), [storage])
        for inst in list(module.decorations(variable.result)):
            kind, *parameters = inst.operands[1:]
            parameters = [parameters[0] + 1] if kind == Decoration.Location else parameters
            module.annotate(inst.opcode, [added, kind, *parameters])
        for entry in module.entry_points:
            if variable.result in entry.operands[interface_start(entry) :]:
                entry.operands.append(added)
        return added

    def _keep_structure(self, variable: Inst) -> bool:
        """Leave a buffer alone or retype it, if that keeps every offset on the target."""
        if self._fit.needs_words(variable):
            return False
        block = self.carriers.block_of(variable)
        unfit = self.carriers.unfit(self.carriers.memory_widths(variable) or frozenset())
        if variable.type not in unfit:
            return self._fit.takes_offsets(variable, block)
        retyper = self._retyper(unfit, is_stage=False)
        if not self._fit.takes_retyped(variable, retyper):
            return False
        root = TypedRoot(variable.result, variable.operands[0], retyper)
        self._declare(variable, root, retyper.of(self.carriers.pointee(variable)))
        return True

    def _as_packed(self, variable: Inst) -> None:
        root = self._word_root([variable], StorageClass.Workgroup, variable.result)
        size = round_up(self.layouts.size(Site(self.carriers.pointee(variable))), WORD)
        words = self.types.array(root.word_type, self.types.word(size // WORD))
        self._declare(variable, root, self.types.fresh(Op.TypeStruct, words))

    def _block(self, members: Sequence[int], start: int, *decorations: int) -> int:
        """A struct of words from `start`. The first decoration is its own, the rest members'."""
        block = self.types.fresh(Op.TypeStruct, *members)
        self.module.decorate(block, decorations[0])
        for n in range(len(members)):
            self.module.annotate(Op.MemberDecorate, [block, n, Decoration.Offset, start + n * WORD])
            for decoration in decorations[1:]:
                self.module.annotate(Op.MemberDecorate, [block, n, decoration])
        return block

    def _qualified(self, variable: Inst, kind: int) -> list[bool]:
        """For each member of a block, whether it or the variable has a decoration."""
        block = self.carriers.block_of(variable)
        whole = self.module.decoration(variable.result, kind) is not None
        members = {
            inst.operands[1]
            for inst in self.module.decorations(block.id)
            if inst.opcode == Op.MemberDecorate and inst.operands[2] == kind
        }
        return [whole or n in members for n in range(len(block.children))]

    def _as_words(self, group: list[Inst]) -> None:
        first, types, module = group[0], self.types, self.module
        blocks = [self.carriers.block_of(variable) for variable in group]
        storage, is_storage = first.operands[0], self.carriers.is_storage_buffer(first)
        qualifiers = [k for k in _KEPT_IF_ANY if any(any(self._qualified(v, k)) for v in group)]
        is_read_only = all(all(self._qualified(v, Decoration.NonWritable)) for v in group)
        if storage == StorageClass.PushConstant and (moved := self.job.options.push_constants):
            self._bind(first, moved)
            is_new = module.version >= VERSION_1_3
            storage = StorageClass.StorageBuffer if is_new else StorageClass.Uniform
            is_storage = is_read_only = True
        is_old_style = is_storage and storage == StorageClass.Uniform
        kind = Decoration.BufferBlock if is_old_style else Decoration.Block

        aliases = "workgroup" if storage == StorageClass.Workgroup else self._binding(first)
        root = self._word_root(group, storage, aliases)
        root.descriptor_indices = len(lengths := self._lengths(first))
        root.start = self._fit.start(first)
        size = round_up(max(self.layouts.size(Site(block)) for block in blocks), WORD) or WORD
        root.word_count = (size - root.start) // WORD
        is_sized = all(map(self.layouts.is_sized, blocks))
        if not is_sized and not is_storage and storage != StorageClass.ShaderRecordBufferKHR:
            cause = "it must be rewritten, and its size depends on a specialization constant"
            raise self.job.refusal(first, f"{cause}; freeze that with --spec")

        word = root.word_type
        if not self._fit.needs_std140(first):
            members = [types.array(word, types.word(root.word_count) if is_sized else None, WORD)]
        elif root.start % QUAD or (size % QUAD and size <= _MAX_MEMBER_BYTES):
            if root.word_count > MAX_STRUCT_MEMBERS:
                cause = f"its block would need more than SPIR-V's {MAX_STRUCT_MEMBERS} members"
                raise self.job.refusal(first, f"{cause}; start it at a multiple of 16 bytes")
            root.form, members = MEMBERS, [word] * root.word_count
        else:
            length = types.word(round_up(size - root.start, QUAD) // QUAD)
            root.form, members = QUADS, [types.array(types.leaf(I32, count=4), length, QUAD)]
        qualifiers += [Decoration.NonWritable] * (is_storage and is_read_only)
        pointee = root.block = self._block(members, root.start, kind, *qualifiers)
        module.copy_names(blocks[0].id, root.block, members=False)
        for length_id in reversed(lengths):
            pointee = types.array(pointee, length_id)
        self._declare(first, root, pointee)
        self._drop_access_limits(first, is_read_only)
        for other in group[1:]:
            self.declarations[other.result] = None
            self.merged[other.result] = first.result
            self.pointers[other.result] = Pointer(root, Site(self.carriers.pointee(other)))

    def _drop_access_limits(self, variable: Inst, is_read_only: bool) -> None:
        """Atomics read what they write, and a merged variable writes what any of its parts did."""
        wrong = (Decoration.NonReadable, *(() if is_read_only else (Decoration.NonWritable,)))
        for inst in self.module.decorations(variable.result):
            if inst.operands[1] in wrong:
                self.job.stale_decorations.add(inst)

    def _bind(self, variable: Inst, binding: tuple[int, int]) -> None:
        for other in self.module.globals:
            if other.opcode == Op.Variable and self._binding(other) == binding:
                if other.operands[0] == StorageClass.PushConstant:
                    continue  # Another entry point's block, for the same bytes.
                name = self.module.name_of(other.result)
                cause = f"--push-constants names set {binding[0]}, binding {binding[1]}, which"
                raise self.job.refusal(variable, f"{cause} {name} already has")
        self.module.decorate(variable.result, Decoration.DescriptorSet, binding[0])
        self.module.decorate(variable.result, Decoration.Binding, binding[1])
