"""The walk over the functions, which hands each instruction that needs work to its handler."""

from __future__ import annotations

from lowtide.errors import ILL_TYPED, LowtideError, MalformedError, UnsupportedError
from lowtide.ir.grammar import Op, StorageClass
from lowtide.ir.module import Block, Function, Inst, id_positions
from lowtide.opt.cleanup import delete_unused
from lowtide.passes import arithmetic, geometry, values
from lowtide.passes.builder import Builder
from lowtide.passes.job import Job
from lowtide.passes.memory import Memory, Roots
from lowtide.passes.memory.access import check_atomic
from lowtide.passes.memory.usage import ATOMICS
from lowtide.passes.outline import Outlines
from lowtide.spirv.opmap import GLSL


def rewrite_functions(job: Job) -> None:
    module, affected = job.module, job.carriers.affected
    roots, outlines = Roots(job), Outlines(job)
    codes = arithmetic.suspect_codes(job) | geometry.suspect_codes(job)
    opcodes = {Op.ExtInst if code >= GLSL else code for code in codes}
    if job.lacks("int64_atomics"):
        opcodes |= ATOMICS
    # Any instruction that has one of these among its words gets a closer look.
    marked = (
        {id for id, inst in module.defs.items() if inst.type in affected} if affected else set()
    )
    marked |= affected | roots.pointers.keys()

    # The analyses read the input, so no function changes until all are rewritten.
    rewriters = [_Rewriter(job, function, roots, outlines) for function in module.functions]
    bodies = [rewriter.run(opcodes, marked) for rewriter in rewriters]
    roots.finish()
    for rewriter, body in zip(rewriters, bodies, strict=True):
        function = rewriter.function
        if body is not None:
            function.blocks, module.changed = body, True
        # Without carriers to take apart and put together, at most a few copies are left unread.
        if body is not None and marked:
            job.gone.update(delete_unused(function, rewriter.builder.removable))
        if function.header[0].operands[1] in affected:
            function.header = [_retyped_header(job, inst) for inst in function.header]
    module.functions += outlines.functions
    job.declarations, job.merged = roots.declarations, roots.merged


def _retyped_header(job: Job, inst: Inst) -> Inst:
    carrier = job.carriers.of
    is_function = inst.opcode == Op.Function
    operands = [inst.operands[0], carrier(inst.operands[1])] if is_function else inst.operands
    return Inst(inst.opcode, carrier(inst.type), inst.result, operands)


class _Rewriter:
    def __init__(self, job: Job, function: Function, roots: Roots, outlines: Outlines) -> None:
        self.job = job
        self.function = function
        self.builder = Builder(job, function, outlines)
        self.memory = Memory(self.builder, roots)
        self.arithmetic = arithmetic.Arithmetic(self.builder, self.memory)

    def run(self, opcodes: set[int], marked: set[int]) -> list[Block] | None:
        """The new blocks, or None if nothing changed."""
        builder, affected, pointers = self.builder, self.job.carriers.affected, self.memory.pointers
        blocks, changed = [], False
        for block in self.function.blocks:
            out: list[Inst] = []
            builder.out, builder.label, builder.block = out, block.label, block
            blocks.append(Block(block.label, out))
            for inst in block.instructions:
                if (
                    inst.opcode in opcodes
                    or (marked and (inst.type in affected or not marked.isdisjoint(inst.operands)))
                ) and self._guarded(inst):
                    changed = True
                    if inst.result in pointers:
                        marked.add(inst.result)
                else:
                    out.append(inst)
        return blocks if changed else None

    def _guarded(self, inst: Inst) -> bool:
        try:
            return self._rewrite(inst)
        except LowtideError as error:
            error.place = error.place or self.job.module.place(inst, self.function)
            raise
        except ILL_TYPED as error:
            place = self.job.module.place(inst, self.function)
            raise MalformedError.ill_typed(place) from error

    def _rewrite(self, inst: Inst) -> bool:
        job, b, memory = self.job, self.builder, self.memory
        code, operands = job.codes.split(inst)
        if code in arithmetic.CODES:
            return self.arithmetic.rewrite(inst, code, list(operands))
        if code in geometry.CODES:
            return geometry.rewrite(b, inst, code, operands)
        if memory.rewrite(inst, code, operands):
            return True

        ids, affected, defs = inst.ids(), job.carriers.affected, job.module.defs
        if code in ATOMICS:
            pointee = b.types[b.types.of(ids[0]).children[0]]
            is_wide = pointee.scalar is not None and pointee.scalar.width == 64
            if pointee.id in affected or (is_wide and job.lacks("int64_atomics")):
                check_atomic(b, pointee)
        if job.codes.is_debug(inst):
            # Debug information about a pointer that is gone goes with it.
            is_stale = any(id in job.gone for id in ids)
            job.gone.update([inst.result] * is_stale)
            return is_stale
        if any(id in memory.pointers and defs[id].type not in job.carriers.addresses for id in ids):
            raise UnsupportedError("", memory.escape_cause())
        touched = [id for id in ids if id in affected or (id in defs and defs[id].type in affected)]
        if not touched and inst.type not in affected:
            return False
        if handler := values.HANDLERS.get(code):
            self._check_pointer_result(inst)
            handler(b, inst, operands)
        elif inst.type not in affected and all(map(memory.follows, touched)):
            words = list(inst.operands)
            for at in id_positions(inst.opcode, words):
                words[at] = memory.typed_address(words[at]) if words[at] in touched else words[at]
            values.retype(b, inst, words)
        else:
            raise self._no_handler(inst, touched)
        return True

    def _check_pointer_result(self, inst: Inst) -> None:
        """A phi may use a pointer before the walk has reached it."""
        storage = self.builder.types[inst.type].storage
        is_buffer = storage in (StorageClass.StorageBuffer, StorageClass.Uniform)
        if is_buffer and inst.type in self.job.carriers.affected:
            raise UnsupportedError("", self.memory.escape_cause())

    def _no_handler(self, inst: Inst, touched: list[int]) -> UnsupportedError:
        types, carriers = self.builder.types, self.job.carriers
        type_id = inst.type if inst.type in carriers.affected else touched[0]
        shape = types.shapes.get(type_id) or types.of(type_id)
        carriers.of(shape.id)  # Refuses a type that has no carrier, which is the better message.
        cause = f"{self.job.profile.name} has no {shape.scalar or 'such'} values"
        return UnsupportedError("", f"{cause}, and lowtide cannot lower this use of one")
