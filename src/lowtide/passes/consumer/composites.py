"""SPIR-V 1.4's whole-value selects and copies, taken apart."""

from __future__ import annotations

from lowtide.errors import LimitError, UnsupportedError
from lowtide.ir.grammar import Op
from lowtide.ir.module import VERSION_1_4, Inst
from lowtide.ir.types import Shape
from lowtide.limits import MAX_COPIED_SCALARS
from lowtide.ops.expr import BOOL
from lowtide.passes.job import Job


def split_composite_moves(job: Job) -> None:
    module = job.module
    if module.version < VERSION_1_4:
        return
    if job.profile.spirv >= VERSION_1_4 and not job.lacks("composite_moves"):
        return
    for function in module.functions:
        type_ids: dict[int, int] = {}
        for block in function.blocks:
            if not any(inst.opcode in (Op.Select, Op.CopyLogical) for inst in block.instructions):
                continue
            if not type_ids:
                type_ids = {i.result: i.type for i in (*function.header, *function.instructions())}
            splitter = _Splitter(job, type_ids)
            for inst in block.instructions:
                try:
                    splitter.add(inst)
                except (LimitError, UnsupportedError) as error:
                    error.place = module.place(inst, function)
                    raise
            block.instructions = splitter.out


class _Splitter:
    def __init__(self, job: Job, type_ids: dict[int, int]) -> None:
        self.job = job
        self.types = job.types
        self.type_ids = type_ids
        self.out: list[Inst] = []
        self._start = 0  # Where the pieces of the current instruction begin.

    def _shape(self, value: int) -> Shape:
        return self.types[self.type_ids.get(value) or self.job.current_type(value)]

    def add(self, inst: Inst) -> None:
        shape, self._start = self.types[inst.type], len(self.out)
        if inst.opcode == Op.CopyLogical:
            self._copy(inst.operands[0], self._shape(inst.operands[0]), shape)
        elif (
            inst.opcode == Op.Select
            and shape.children
            and shape.opcode != Op.TypePointer
            and self._shape(inst.operands[0]).is_scalar
        ):
            self._select(shape, *inst.operands)
        else:
            self.out.append(inst)
            return
        self.job.count_copy(self._moved())
        self.out[-1].result, self.job.module.changed = inst.result, True

    def _moved(self) -> int:
        """A number takes at most about four instructions, as in a select of structs."""
        return (len(self.out) - self._start) // 4

    def _emit(self, opcode: int, type_id: int, *operands: int) -> int:
        if self._moved() > MAX_COPIED_SCALARS:
            self.job.count_copy(self._moved())  # Refuses at once: the end may be far away.
        self.out.append(Inst(opcode, type_id, self.job.module.new_id(), list(operands)))
        return self.out[-1].result

    def _parts(self, shape: Shape) -> list[Shape]:
        length = self.types.length(shape)
        if length is None or length > MAX_COPIED_SCALARS:
            cause = (
                f"{self.job.profile.name} can move this array only piece by piece, and its length"
            )
            raise UnsupportedError("", f"{cause} is too large or specialized; use a loop or --spec")
        return [self.types.part(shape, n) for n in range(length)]

    def _copy(self, value: int, source: Shape, target: Shape) -> int:
        parts = []
        for n, (old, new) in enumerate(zip(self._parts(source), self._parts(target), strict=True)):
            part = self._emit(Op.CompositeExtract, old.id, value, n)
            parts.append(part if old is new else self._copy(part, old, new))
        return self._emit(Op.CompositeConstruct, target.id, *parts)

    def _select(self, shape: Shape, condition: int, *arms: int) -> int:
        if shape.opcode == Op.TypeVector:
            flags = self.types.leaf(BOOL, count=shape.count)
            condition = self._emit(Op.CompositeConstruct, flags, *[condition] * shape.count)
        if shape.is_leaf or shape.opcode == Op.TypePointer:
            return self._emit(Op.Select, shape.id, condition, *arms)
        parts = [
            self._select(
                part, condition, *(self._emit(Op.CompositeExtract, part.id, arm, n) for arm in arms)
            )
            for n, part in enumerate(self._parts(shape))
        ]
        return self._emit(Op.CompositeConstruct, shape.id, *parts)
