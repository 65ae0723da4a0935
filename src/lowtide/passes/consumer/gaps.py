"""The smaller things that a consumer may lack: each is repaired, or reported in a note."""

from __future__ import annotations

from lowtide.ir.grammar import Decoration, Op, StorageClass
from lowtide.ir.module import VERSION_1_4, Inst
from lowtide.ops.expr import F32, I32
from lowtide.ops.ieee import SINGLE
from lowtide.passes.job import Job
from lowtide.passes.specialize import SPECIALIZED, move_into_functions


def hide_infinite_constants(job: Job) -> None:
    """Load the bits of each infinity and NaN from a variable, where no front end folds them."""
    if not job.lacks("infinite_constants"):
        return
    module, types = job.module, job.types
    holders: dict[int, int] = {}

    def is_infinite(inst: Inst) -> bool:
        if inst.opcode != Op.Constant or types[inst.type].scalar is not F32:
            return False
        return inst.operands[0] & SINGLE.infinity == SINGLE.infinity

    def loaded(constant: Inst) -> list[Inst]:
        bits, word, private = constant.operands[0], types.leaf(I32), StorageClass.Private
        if bits not in holders:
            pointer = types.pointer(private, word)
            holders[bits] = module.add_global(Op.Variable, pointer, [private, types.word(bits)])
        load = Inst(Op.Load, word, module.new_id(), [holders[bits]])
        return [load, Inst(Op.Bitcast, constant.type, 0, [load.result])]

    for inst in move_into_functions(job, is_infinite, loaded)[:1]:
        job.note(f"takes no infinite constant, and a declaration needs {module.place(inst)}")
    for entry in module.entry_points if module.version >= VERSION_1_4 else ():
        entry.operands += holders.values()


def select_for_vector_logic(job: Job) -> None:
    """WGSL's && and || take only scalars, and naga reads the vector forms as those."""
    if not job.lacks("vector_logic"):
        return
    for function in job.module.functions:
        for inst in function.instructions():
            if inst.opcode in (Op.LogicalAnd, Op.LogicalOr) and job.types[inst.type].count > 1:
                a, b = inst.operands
                inst.operands = [a, b, a] if inst.opcode == Op.LogicalAnd else [a, a, b]
                inst.opcode, job.module.changed = Op.Select, True


def drop_rejected_words(job: Job) -> None:
    """Remove what only describes the program, where the consumer would stop at it."""
    module, lines = job.module, (Op.Line, Op.NoLine)
    if job.lacks("global_lines"):
        outside = [part for f in module.functions for part in (f.header, f.trailer)]
        for section in (module.globals, *outside):
            module.remove(section, lambda inst: inst.opcode in lines)
    if job.lacks("write_only_buffers"):
        images = job.types.containing(
            {shape.id for shape in job.types.shapes.values() if shape.opcode == Op.TypeImage}
        )

        def forbids_reading(inst: Inst) -> bool:
            if inst.opcode == Op.MemberDecorate:
                return inst.operands[2] == Decoration.NonReadable
            is_said = inst.opcode == Op.Decorate and inst.operands[1] == Decoration.NonReadable
            return is_said and module.defs[inst.operands[0]].type not in images

        module.remove(module.annotations, forbids_reading)


def note_what_remains(job: Job) -> None:
    if not job.profile.lacks:
        return
    module = job.module
    storages = {i.operands[0] for i in module.globals if i.opcode in (Op.Variable, Op.TypePointer)}
    variables = {inst.operands[0] for inst in module.globals if inst.opcode == Op.Variable}
    if job.lacks("push_constants") and StorageClass.PushConstant in variables:
        job.note("has no push constants; move them with --push-constants SET,BINDING")
    if job.lacks("buffer_addresses") and StorageClass.PhysicalStorageBuffer in storages:
        job.note("has no buffer addresses, and no option replaces them; bind the buffers instead")
    if job.lacks("spec_array_lengths") and any(
        inst.opcode == Op.TypeArray and module.defs[inst.operands[1]].opcode in SPECIALIZED
        for inst in module.globals
    ):
        job.note("cannot specialize an array's length; freeze it with --spec defaults or ID=VALUE")
    if job.lacks("compare_exchange") and any(
        inst.opcode == Op.AtomicCompareExchange
        for function in module.functions
        for inst in function.instructions()
    ):
        job.note("may refuse OpAtomicCompareExchange, and no option replaces it")
