"""Specialization constants: freezing them, and moving their arithmetic into functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lowtide.errors import UsageError
from lowtide.ir.grammar import Decoration, Op, StorageClass
from lowtide.ir.module import VERSION_1_4, Function, Inst, id_positions, interface_start
from lowtide.ops.expr import signed
from lowtide.passes.job import Job

_SCALARS = (Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse)
_COMPOSITES = (Op.SpecConstantComposite, Op.ConstantComposite)
_DERIVED = (Op.SpecConstantOp, *_COMPOSITES)
SPECIALIZED = frozenset({*_SCALARS, Op.SpecConstantComposite, Op.SpecConstantOp})
_NOT_USES = (Op.Name, Op.MemberName)


def freeze(job: Job) -> None:
    """Turn the constants that `--spec` names into plain ones, and fold what depends on them."""
    module, options = job.module, job.options
    if not options.spec and not options.spec_defaults:
        return
    given, unused = dict(options.spec), dict(options.spec)
    for inst in list(module.globals):
        if inst.opcode in _SCALARS:
            spec_id = (module.decoration(inst.result, Decoration.SpecId) or [-1])[0]
            text = given.get(spec_id)
            unused.pop(spec_id, None)
            if text is not None or options.spec_defaults:
                _become(job, inst, [_frozen_bits(job, inst, spec_id, text)])
        elif inst.opcode in SPECIALIZED and not any(
            module.defs[id].opcode in SPECIALIZED for id in inst.ids()
        ):
            _fold(job, inst)
    module.remove(
        module.annotations,
        lambda inst: (
            inst.opcode == Op.Decorate
            and inst.operands[1] == Decoration.SpecId
            and module.defs[inst.operands[0]].opcode not in SPECIALIZED
        ),
    )
    job.notes += [f"--spec {n}: the module has no specialization constant {n}" for n in unused]
    _check_lengths(job)
    _check_indices(job)


def _check_lengths(job: Job) -> None:
    """An array whose length was open may now be empty, or at odds with its elements."""
    for inst in job.module.defs.values():
        is_type = inst.opcode == Op.TypeArray
        if not is_type and inst.opcode not in (Op.CompositeConstruct, *_COMPOSITES):
            continue
        shape = job.types[inst.result if is_type else inst.type]
        if shape.opcode != Op.TypeArray or (length := job.types.length(shape)) is None:
            continue
        count = job.types.of(job.module.defs[shape.id].operands[1])
        length = signed(length, count.scalar.width) if count.signed and count.scalar else length
        if length < 1 or not (is_type or length == len(inst.operands)):
            raise job.refusal(inst, f"--spec gives this array the impossible length {length}")


def _check_indices(job: Job) -> None:
    """A literal index into such an array may now be past its end."""
    for inst in job.module.defs.values():
        if inst.opcode in (Op.CompositeExtract, Op.CompositeInsert):
            whole, *path = inst.operands[inst.opcode == Op.CompositeInsert :]
            shape = job.types.of(whole)
            for index in path:
                length = job.types.length(shape) if shape.opcode == Op.TypeArray else None
                if length is not None and index >= length:
                    cause = f"it takes element {index}, and --spec gives the array only {length}"
                    raise job.refusal(inst, cause)
                shape = job.types.part(shape, index) if shape.children else shape


def _frozen_bits(job: Job, inst: Inst, spec_id: int, text: str | None) -> int:
    from lowtide.ops.literals import parse_literal

    scalar = job.types[inst.type].scalar
    if scalar is None:
        raise job.refusal(inst, "--spec cannot freeze a constant of this type")
    if text is None:
        words = inst.operands or [int(inst.opcode == Op.SpecConstantTrue)]
        return sum(word << 32 * n for n, word in enumerate(words)) & scalar.mask
    try:
        return parse_literal(text, scalar)
    except ValueError as error:
        raise UsageError(
            f"--spec {spec_id}", f"the constant's type is {scalar}, and {error}"
        ) from None


def _become(job: Job, inst: Inst, numbers: list[int]) -> None:
    shape = job.types[inst.type]
    if shape.is_scalar:
        plain = job.types.constant_inst(inst.type, numbers[0])
        inst.opcode, inst.operands = plain.opcode, plain.operands
    else:
        parts = [job.types.constant(shape.children[0], bits) for bits in numbers]
        inst.opcode, inst.operands, job.retyped = Op.ConstantComposite, parts, True
    job.module.changed = True


def _fold(job: Job, inst: Inst) -> None:
    if inst.opcode == Op.SpecConstantComposite:
        inst.opcode, job.module.changed = Op.ConstantComposite, True
    elif job.types[inst.type].is_leaf:
        numbers = job.constants.fold(inst.operands[0], inst.operands[1:], inst.type)
        if numbers and None not in numbers:
            _become(job, inst, [bits or 0 for bits in numbers])


def move_unfit_arithmetic(job: Job) -> None:
    """Move what the target cannot have as a specialization constant into the functions."""
    module, affected = job.module, job.carriers.affected
    # Before SPIR-V 1.4, a shader's specialization constants have no OpUConvert.
    loses_conversion = job.profile.spirv < VERSION_1_4 <= module.version
    if not affected and not job.lacks("spec_constant_ops") and not loses_conversion:
        return

    def is_unfit(inst: Inst) -> bool:
        if (
            loses_conversion
            and inst.opcode == Op.SpecConstantOp
            and inst.operands[0] == Op.UConvert
        ):
            return True
        return inst.type in affected or any(module.defs[id].type in affected for id in inst.ids())

    for inst in module.globals:
        if inst.opcode in _SCALARS and inst.type in affected:
            scalar = job.types[inst.type].scalar
            spec_id = (module.decoration(inst.result, Decoration.SpecId) or [0])[0]
            cause = (
                f"{job.profile.name} has no {scalar} values, and the host sets this one by its size"
            )
            raise job.refusal(
                inst, f"{cause}; freeze it with --spec {spec_id}=VALUE or --spec defaults"
            )

    everything = job.lacks("spec_constant_ops")
    pinned = move_into_functions(
        job,
        lambda inst: (
            (inst.opcode == Op.SpecConstantOp and (everything or is_unfit(inst)))
            or (inst.opcode == Op.SpecConstantComposite and inst.type in affected)
        ),
    )
    for inst in pinned:
        if is_unfit(inst):
            cause = f"a declaration needs it, and {job.profile.name} cannot compute it there"
            raise job.refusal(inst, f"{cause}; freeze it with --spec defaults")


def move_into_functions(
    job: Job, is_unwanted: Callable[[Inst], bool], make: Callable[[Inst], list[Inst]] | None = None
) -> list[Inst]:
    """Recompute constants, and those built of them, at the start of each function that uses them.

    `make` gives the instructions for a constant that is neither an operation nor a composite.
    Returns the constants that have to stay as well, because a declaration uses them.
    """
    module = job.module
    moved: dict[int, Inst] = {}
    for inst in module.globals:
        if is_unwanted(inst) or (
            inst.opcode in _DERIVED and not moved.keys().isdisjoint(inst.ids())
        ):
            moved[inst.result] = inst
    if not moved:
        return []
    for variable in module.globals:
        if variable.opcode == Op.Variable and not moved.keys().isdisjoint(variable.operands[1:]):
            _initialise_on_entry(job, variable)
    for function in module.functions:
        _recompute(job, function, moved, make)

    needed = {id for inst in _declarations(job, moved) for id in inst.ids() if id in moved}
    for inst in reversed(moved.values()):
        if inst.result in needed:
            needed.update(id for id in inst.ids() if id in moved)
    job.gone |= moved.keys() - needed
    module.remove(module.globals, lambda inst: inst.result in job.gone)
    return [inst for inst in moved.values() if inst.result in needed]


def _initialise_on_entry(job: Job, variable: Inst) -> None:
    module, value = job.module, variable.operands.pop()
    entries = {
        entry.operands[1]
        for entry in module.entry_points
        if variable.result in entry.operands[interface_start(entry) :]
        or (module.version < VERSION_1_4 and variable.operands[0] == StorageClass.Private)
    }
    for function in module.functions:
        if function.id in entries:
            _prepend(function, [Inst(Op.Store, 0, 0, [variable.result, value])])


def _prepend(function: Function, prologue: list[Inst]) -> None:
    entry = function.blocks[0].instructions
    start = max((n + 1 for n, inst in enumerate(entry) if inst.opcode == Op.Variable), default=0)
    entry[start:start] = prologue


def _declarations(job: Job, moved: dict[int, Inst]) -> Iterator[Inst]:
    module = job.module
    yield from module.modes
    yield from (inst for inst in module.globals if inst.result not in moved)
    for inst in module.annotations:
        if inst.opcode == Op.DecorateId or inst.operands[1:2] == [Decoration.BuiltIn]:
            yield inst


def _recompute(
    job: Job, function: Function, moved: dict[int, Inst], make: Callable[[Inst], list[Inst]] | None
) -> None:
    module, keys = job.module, moved.keys()
    users = [inst for inst in function.instructions() if not keys.isdisjoint(inst.operands)]
    wanted = {id for inst in users for id in inst.ids() if id in moved}
    work = list(wanted)
    while work:
        found = {id for id in moved[work.pop()].ids() if id in moved} - wanted
        wanted |= found
        work += found
    if not wanted:
        return

    copies: dict[int, int] = {}

    def redirect(inst: Inst) -> Inst:
        for at in id_positions(inst.opcode, inst.operands):
            inst.operands[at] = copies.get(inst.operands[at], inst.operands[at])
        return inst

    prologue = []
    order = {id: position for position, id in enumerate(moved)} if len(wanted) > 1 else {}
    for id in sorted(wanted, key=lambda id: order.get(id, 0)):
        constant = moved[id]
        if constant.opcode == Op.SpecConstantOp:
            copy = Inst(constant.operands[0], constant.type, 0, constant.operands[1:])
        elif make is None or constant.opcode in _COMPOSITES:
            copy = Inst(Op.CompositeConstruct, constant.type, 0, list(constant.operands))
        else:
            *earlier, copy = make(constant)
            prologue += earlier
        prologue.append(redirect(copy))
        copy.result = copies[id] = module.new_id()
        module.defs[copy.result] = copy

    # A variable's initializer has to be a constant, so it becomes a store.
    for inst in users:
        redirect(inst)
        if inst.opcode == Op.Variable and inst.operands[1:] and inst.operands[1] in copies.values():
            prologue.append(Inst(Op.Store, 0, 0, [inst.result, inst.operands.pop()]))
    _prepend(function, prologue)
    module.changed = True
