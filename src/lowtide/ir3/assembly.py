"""The text of a program, in the format of Mesa's `computerator`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from lowtide.errors import UnsupportedError
from lowtide.ir3.code import Block, Category, Instruction, Register, Source
from lowtide.ir3.convention import LOCAL_ID, WORD_BYTES, WORKGROUP_COUNT, Convention
from lowtide.ir3.generation import Generation
from lowtide.ir3.operands import FLOAT_IMMEDIATES, ConstantPool, takes_floats
from lowtide.ops.expr import signed

_FLAG_ORDER = ("sy", "ss", "jp", "sat")
_MODIFIERS = {(True, False): "(neg)", (False, True): "(abs)", (True, True): "(absneg)"}


def directives(convention: Convention, pool: ConstantPool, branch_stack: int) -> Iterator[str]:
    yield f"; Compiled by lowtide for Adreno {convention.generation.name}."
    yield f"@localsize {', '.join(map(str, convention.local_size))}"
    for contents, words, address in convention.buffers:
        yield f"@buf {words}{f' ({address})' if address else ''}  ; {contents}"
    yield f"@invocationid({LOCAL_ID})"
    yield f"@wgid({convention.workgroup_id})"
    yield f"@numwg({WORKGROUP_COUNT})"
    if branch_stack:
        yield f"@branchstack {branch_stack}"
    if convention.private_words:
        yield f"@pvtmem {convention.private_words * WORD_BYTES}"
    constants = [*pool.registers, 0, 0, 0]
    for at in range(0, len(pool.registers), 4):
        values = ", ".join(f"{bits:#010x}" for bits in constants[at : at + 4])
        yield f"@const({Register('c', pool.first + at)}) {values}"


def body(blocks: list[Block], generation: Generation) -> Iterator[str]:
    starts = dict(zip(blocks, accumulate((len(b.code) for b in blocks), initial=0), strict=False))
    targets = {block.code[-1].target for block in blocks}
    labels = {b: f"block{n}" for n, b in enumerate((b for b in blocks if b in targets), 1)}
    for block in blocks:
        if block in labels:
            yield f"{labels[block]}:"
        for address, instruction in enumerate(block.code, starts[block]):
            operands = _operands(instruction)
            if instruction.target:
                if abs(starts[instruction.target] - address) >= generation.branch_reach:
                    cause = (
                        f"{generation.name} branches reach {generation.branch_reach} instructions"
                    )
                    raise UnsupportedError(
                        str(instruction.place), f"{cause}, and this goes further"
                    )
                operands += f"{', ' * bool(operands)}#{labels[instruction.target]}"
            yield f"    {_flags(instruction)}{instruction.opcode} {operands}".rstrip()


def _flags(instruction: Instruction) -> str:
    flags = [flag for flag in _FLAG_ORDER if flag in instruction.flags]
    if instruction.idle:
        flags.append(f"{'rpt' if instruction.opcode == 'nop' else 'nop'}{instruction.idle}")
    return "".join(f"({flag})" for flag in flags)


def _operands(instruction: Instruction) -> str:
    sources = (_source(instruction, source) for source in instruction.sources)
    operands = [*map(str, instruction.results), *sources]
    return instruction.form.format(*operands) if instruction.form else ", ".join(operands)


def _source(instruction: Instruction, source: Source) -> str:
    value, text = source.value, str(source.value)
    if isinstance(value, int) and instruction.category == Category.TWO_SOURCES:
        text = FLOAT_IMMEDIATES[value] if takes_floats(instruction) else str(signed(value, 32))
    elif isinstance(value, int) and value > 0xFF:
        text = f"{value:#x}"
    return _MODIFIERS.get((source.negate, source.absolute), "") + text
