"""Brings operands within the limits of each category's encoding.

A number becomes an immediate if it fits, else a constant, and failing that is moved to a register.
"""

from __future__ import annotations

from collections.abc import Iterator

from lowtide.ir3.code import (
    BITWISE_TRIPLES,
    Block,
    Category,
    Instruction,
    Register,
    Source,
    Temporary,
    move,
)
from lowtide.ir3.convention import Convention
from lowtide.ops.expr import signed
from lowtide.ops.ieee import SINGLE

_MAX_INTEGER = 511  # In magnitude, as Mesa writes them.
_MAX_BITWISE = 4095
# The entries of the hardware's table whose bits are beyond doubt.
FLOAT_IMMEDIATES = {SINGLE.encode(x): f"({x})" for x in (0.0, 0.5, 1.0, 2.0, 4.0)}


def takes_floats(instruction: Instruction) -> bool:
    """Of category 2."""
    return ".f" in instruction.opcode


def fits_bitwise_triple(source: Source, position: int) -> bool:
    if isinstance(source.value, int):
        return position != 1 and source.value <= _MAX_BITWISE
    return isinstance(source.value, Temporary)


class ConstantPool:
    def __init__(self, convention: Convention) -> None:
        self.first = convention.first_free_constant
        self._room = convention.generation.constant_count - self.first
        self.registers: dict[int, Register] = {}  # By their bits, in order.

    def register_for(self, source: Source) -> Register | None:
        """The constant that holds a source's value, unless the constants have run out."""
        if not isinstance(source.value, int):
            return source.value if isinstance(source.value, Register) else None
        if source.value not in self.registers and len(self.registers) < self._room:
            self.registers[source.value] = Register("c", self.first + len(self.registers))
        return self.registers.get(source.value)


def legalise_operands(blocks: list[Block], pool: ConstantPool) -> None:
    for block in blocks:
        block.code = [new for old in block.code for new in _legalised(old, pool)]


def _is_in_register(source: Source) -> bool:
    value = source.value
    return isinstance(value, Temporary) or (isinstance(value, Register) and value.file == "r")


def _is_immediate(instruction: Instruction, source: Source) -> bool:
    if not isinstance(source.value, int):
        return False
    if takes_floats(instruction):
        return source.value in FLOAT_IMMEDIATES
    return abs(signed(source.value, 32)) <= _MAX_INTEGER


def _legalised(instruction: Instruction, pool: ConstantPool) -> Iterator[Instruction]:
    category, sources = instruction.category, instruction.sources
    if category == Category.MOVE or instruction.opcode in BITWISE_TRIPLES:
        yield instruction  # A move takes anything, and a triple is made only if it fits.
        return
    if instruction.family == "mad" and not _is_in_register(sources[1]):
        sources[0], sources[1] = sources[1], sources[0]
    immediates = constants = int(category == Category.TWO_SOURCES)
    for position, source in enumerate(sources):
        if _is_in_register(source):
            continue
        if immediates and _is_immediate(instruction, source):
            immediates -= 1
            continue
        takes_constant = position != 1 if category == Category.THREE_SOURCES else constants > 0
        if takes_constant and (constant := pool.register_for(source)):
            constants -= 1
            sources[position] = source._replace(value=constant)
        else:
            yield move(temporary := Temporary(), source.value, instruction.place)
            sources[position] = source._replace(value=temporary)
    yield instruction
