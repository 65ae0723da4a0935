"""Operands of category 6: loads, stores, atomics and the size query."""

from __future__ import annotations

import re

from lowtide.ir3.sim import syntax
from lowtide.ir3.sim.program import Access, Instruction, Operand, Program
from lowtide.ir3.sim.syntax import require

_ATOMICS = "add|and|or|xor|xchg|min|max"
_BUFFER = re.compile(r"(ldib|stib|resinfo)\.b\.untyped\.1d\.[fus]32\.([1-4])\.imm")
_BUFFER_ATOMIC = re.compile(rf"atomic\.b\.({_ATOMICS}|cmpxchg)\.untyped\.1d\.([us])32\.1\.imm")
_ADDRESSED = re.compile(r"(ld|st)([gp])\.[fus]32")
_GLOBAL_ATOMIC = re.compile(rf"atomic\.g\.({_ATOMICS})\.untyped\.1d\.([us])32\.1\.g")
_OFFSET_LIMIT = 4095  # a signed field of 13 bits

_Parsed = tuple[Access, tuple[Operand, ...]]  # with the results


def is_memory(opcode: str) -> bool:
    return opcode.startswith(("ld", "st", "atomic", "resinfo"))


def parse_memory(instruction: Instruction, text: str, program: Program) -> None:
    opcode = instruction.opcode
    require("ss" not in instruction.flags, "category 6 has no (ss): put it on a nop")
    plain = not (instruction.repeat or instruction.nops or "sat" in instruction.flags)
    require(plain, "category 6 takes only (sy) and (jp)")
    if found := _BUFFER.fullmatch(opcode):
        access, results = _buffer(found[1], int(found[2]), text, program)
    elif found := _BUFFER_ATOMIC.fullmatch(opcode):
        access, results = _buffer_atomic(found[1], found[2] == "s", text, program)
    elif found := _ADDRESSED.fullmatch(opcode):
        access, results = _addressed(found[1] == "ld", found[2], text, program)
    elif found := _GLOBAL_ATOMIC.fullmatch(opcode):
        access, results = _global_atomic(found[1], found[2] == "s", text, program)
    else:
        raise syntax.not_modelled(opcode)
    require(program.is_a6xx or access.space == "global", f"a3xx has no {opcode}")
    instruction.category, instruction.access, instruction.results = 6, access, results
    instruction.sources = access.address + access.values
    if _BUFFER_ATOMIC.fullmatch(opcode):
        instruction.sources += results  # one operand to the hardware, though its value is unused


def _registers(text: str, count: int, program: Program) -> tuple[Operand, ...]:
    return syntax.consecutive(syntax.register(text, program, "full"), count, program)


def _global_address(text: str, program: Program) -> tuple[Operand, ...]:
    return _registers(text, 2 if program.is_a6xx else 1, program)


def _buffer_number(text: str, program: Program) -> int:
    number = syntax.integer(text, 0, 255)
    require(number < len(program.buffers) or not program.is_a6xx, f"buffer {number} has no @buf")
    return number


def _buffer(name: str, count: int, text: str, program: Program) -> _Parsed:
    if name == "resinfo":
        result, buffer = syntax.split(text, 2)
        access = Access("size", "buffer", (), buffer=_buffer_number(buffer, program))
        return access, _registers(result, 3, program)  # it has no write mask
    first, index, buffer = syntax.split(text, 3)
    data, address = _registers(first, count, program), _registers(index, 1, program)
    access = Access("load", "buffer", address, buffer=_buffer_number(buffer, program))
    return (access, data) if name == "ldib" else (access._replace(action="store", values=data), ())


def _buffer_atomic(action: str, signed: bool, text: str, program: Program) -> _Parsed:
    first, index, buffer = syntax.split(text, 3)
    data = _registers(first, 3 if action == "cmpxchg" else 2, program)
    address, number = _registers(index, 1, program), _buffer_number(buffer, program)
    return Access(action, "buffer", address, data[1:], number, signed=signed), data[:1]


def _addressed(load: bool, space: str, text: str, program: Program) -> _Parsed:
    first, second, count = syntax.split(text, 3)
    data = _registers(first if load else second, syntax.integer(count, 1, 4), program)
    pattern = rf"{space}\[ *([\w.]+) *(?:([-+]) *(\w+) *)?\]"
    base, sign, digits = syntax.match(pattern, second if load else first, f"{space}[...]").groups()
    offset = syntax.integer(digits or "0", 0, _OFFSET_LIMIT) * (-1 if sign == "-" else 1)
    if space == "g":
        access = Access("load", "global", _global_address(base, program), offset=offset)
    else:
        access = Access("load", "private", _registers(base, 1, program), offset=offset)
    return (access, data) if load else (access._replace(action="store", values=data), ())


def _global_atomic(action: str, signed: bool, text: str, program: Program) -> _Parsed:
    result, base, value = syntax.split(text, 3)
    address, values = _global_address(base, program), _registers(value, 1, program)
    return Access(action, "global", address, values, signed=signed), _registers(result, 1, program)
