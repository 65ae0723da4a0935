"""Brings a module's declarations in line with its rewritten functions."""

from __future__ import annotations

from collections.abc import Iterator

from lowtide.ir.grammar import Decoration, Op
from lowtide.ir.module import Inst, interface_start
from lowtide.ir.types import TYPE_OPCODES
from lowtide.ops.expr import F16, I32
from lowtide.ops.ieee import HALF, SINGLE
from lowtide.passes.job import Job

_RETYPED = (
    *(Op.Variable, Op.ConstantNull, Op.Undef),
    *(Op.ConstantComposite, Op.ConstantCompositeReplicateEXT),
)
# These describe an instruction or a type that has been replaced.
_OF_OLD_INSTRUCTION = {
    *(Decoration.NoSignedWrap, Decoration.NoUnsignedWrap, Decoration.NoContraction),
    *(Decoration.FPRoundingMode, Decoration.FPFastMathMode, Decoration.RelaxedPrecision),
}
_OF_OLD_TYPE = {Decoration.RelaxedPrecision, Decoration.AliasedPointer, Decoration.RestrictPointer}
_AGGREGATES = (Op.TypeArray, Op.TypeRuntimeArray, Op.TypeStruct)
_TRANSPARENT = (*_AGGREGATES, Op.TypePointer, Op.TypeFunction)
_OF_POINTER = {Decoration.Aliased, Decoration.Restrict, Decoration.Alignment}


def refuse_opaque_types(job: Job) -> None:
    """Stop at a type that no rewrite can remove, before changing anything."""
    carriers, types = job.carriers, job.types
    for shape in list(types.shapes.values()):
        if shape.id in carriers.affected and not shape.scalar and shape.opcode not in _TRANSPARENT:
            raise carriers.refusal(shape)
    for shape in types.shapes.values():
        if shape.opcode in (Op.TypeInt, Op.TypeFloat) and not shape.scalar:
            inst = job.module.defs[shape.id]
            if all(type.width != inst.operands[0] for type in job.profile.types):
                cause = f"{job.profile.name} has no {inst.operands[0]}-bit values, and lowtide"
                raise job.refusal(inst, f"{cause} has no rules for this encoding of them")


def retype_globals(job: Job) -> None:
    module, affected = job.module, job.carriers.affected
    if not affected and not job.declarations:
        return
    job.retyped = module.changed = True
    originals, module.globals = module.globals, []
    kept = []
    for inst in originals:
        if inst.result in job.declarations:
            replacement = job.declarations[inst.result]
            kept += [replacement] if replacement else []
        elif inst.type in affected:
            kept.append(_carried(job, inst))
        else:
            if job.merged and job.codes.is_debug(inst):
                inst.operands[2:] = [job.merged.get(id, id) for id in inst.operands[2:]]
            kept.append(inst)
    module.globals += kept
    job.gone |= job.merged.keys()
    for entry in module.entry_points if job.merged else ():
        start = interface_start(entry)
        entry.operands[start:] = dict.fromkeys(job.merged.get(n, n) for n in entry.operands[start:])


def _carried(job: Job, inst: Inst) -> Inst:
    types, carrier = job.types, job.carriers.of(inst.type)
    if inst.opcode in _RETYPED:
        return Inst(inst.opcode, carrier, inst.result, inst.operands)
    bits, scalar = types.literal(inst.result), types[inst.type].scalar
    if bits is None or scalar is None:
        raise job.refusal(inst, f"it has a type that {job.profile.name} lacks, and no other form")
    if scalar.width == 64:
        words = [types.word(bits & I32.mask), types.word(bits >> 32)]
        return Inst(Op.ConstantComposite, carrier, inst.result, words)
    if scalar is F16 and job.carriers.halves_as_floats:
        bits = SINGLE.encode(HALF.decode(bits))
    return Inst(Op.Constant, carrier, inst.result, [bits])


def order_globals(job: Job) -> None:
    """Delete the types that nothing uses, and put each global after those that it needs."""
    if not job.retyped:
        return
    module = job.module
    by_id = {inst.result: inst for inst in module.globals if inst.result}
    announced: dict[int, Inst | None]
    announced = {i.operands[0]: i for i in module.globals if i.opcode == Op.TypeForwardPointer}
    ordered: list[Inst] = []
    placed: set[int] = set()
    finished: set[int] = set()
    postponed: list[int] = []  # Pointers that a struct uses ahead of their declaration.

    def place(root: Inst) -> None:
        stack = [(root, _needs(root))]
        while stack:
            for id in stack[-1][1]:
                if id in announced and id not in finished and stack[-1][0].opcode in _AGGREGATES:
                    if forward := announced[id]:
                        announced[id] = None
                        postponed.append(id)
                        ordered.append(forward)
                elif id in by_id and id not in placed:
                    placed.add(id)
                    stack.append((by_id[id], _needs(by_id[id])))
                    break
            else:
                ordered.append(stack.pop()[0])
                finished.add(ordered[-1].result)

    def require(id: int) -> None:
        postponed.append(id)
        while postponed:
            if (id := postponed.pop()) in by_id and id not in placed:
                placed.add(id)
                place(by_id[id])

    for inst in module.globals:
        if not inst.result and inst.opcode != Op.TypeForwardPointer:
            place(inst)
        elif inst.opcode not in TYPE_OPCODES:
            require(inst.result)
    for type_id in sorted(_types_in_functions(job)):
        require(type_id)
    job.gone |= by_id.keys() - placed
    module.globals = ordered


def _needs(inst: Inst) -> Iterator[int]:
    yield inst.type
    if inst.opcode != Op.ExtInstWithForwardRefsKHR:
        yield from inst.ids()


def _types_in_functions(job: Job) -> set[int]:
    module, shapes = job.module, job.types.shapes
    used = {id for inst in module.modes for id in inst.ids()}
    for function in module.functions:
        used.add(function.header[0].operands[1])
        for body in (function.header, function.trailer, *(b.instructions for b in function.blocks)):
            used.update([inst.type for inst in body])
            for inst in body:
                if inst.opcode > Op.PtrDiff or inst.opcode == Op.SizeOf:  # Only these name types.
                    used.update(id for id in inst.ids() if id in shapes)
    return used


def drop_stale_annotations(job: Job) -> None:
    module, gone, affected = job.module, job.gone, job.carriers.affected
    if not module.changed:
        return

    def is_stale(inst: Inst) -> bool:
        target = inst.operands[0] if inst.operands else 0
        if target in gone or inst in job.stale_decorations:
            return True
        if inst.opcode != Op.Decorate:
            return False
        kind = inst.operands[1]
        if kind in _OF_OLD_INSTRUCTION and target in job.replaced:
            return True
        original = module.defs.get(target)
        if not original or original.type not in affected or target in job.declarations:
            return False
        is_address = original.type in job.carriers.addresses
        return kind in _OF_OLD_TYPE or (is_address and kind in _OF_POINTER)

    module.remove(module.annotations, is_stale)
    module.remove(module.names, lambda inst: inst.operands[0] in gone)


def expand_decoration_groups(job: Job) -> None:
    """Give each target its own decorations, which is the only form that the passes read."""
    module = job.module
    groups = {i.result for i in module.annotations if i.opcode == Op.DecorationGroup}
    if not groups:
        return
    uses = [i for i in module.annotations if i.opcode in (Op.GroupDecorate, Op.GroupMemberDecorate)]
    for use in uses:
        group, *targets = use.operands
        for decoration in [d for d in module.decorations(group) if d not in uses]:
            rest = decoration.operands[1:]
            if use.opcode == Op.GroupDecorate:
                for target in targets:
                    module.annotate(decoration.opcode, [target, *rest])
            else:
                for at in range(0, len(targets), 2):
                    module.annotate(Op.MemberDecorate, [*targets[at : at + 2], *rest])
    was_changed = module.changed
    for section in (module.annotations, module.names):
        module.remove(section, lambda inst: (inst.result or inst.operands[0]) in groups)
    module.changed = was_changed
