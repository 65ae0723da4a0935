"""Assembly text to a `Program`: directives, labels and control flow, one statement a line."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from lowtide.errors import LowtideError, UsageError
from lowtide.ir3.sim import syntax
from lowtide.ir3.sim.floats import FORMATS
from lowtide.ir3.sim.parse_arithmetic import parse_arithmetic
from lowtide.ir3.sim.parse_memory import is_memory, parse_memory
from lowtide.ir3.sim.program import Buffer, Instruction, Operand, Program
from lowtide.ir3.sim.syntax import require

_FLOW_OPERANDS = {"nop": 0, "end": 0, "jump": 1, "br": 2, "braa": 3, "brao": 3}
_MAX_BUFFERS = 4  # computerator's
_MAX_INVOCATIONS = 1024
_MAX_BRANCH_STACK = 64
_WORD = (1 << 32) - 1


def parse(text: str, generation: str) -> Program:
    """Read a program for `generation`, which is "a3xx" or "a6xx"."""
    if generation not in ("a3xx", "a6xx"):
        raise UsageError(generation, "the generations are a3xx and a6xx")
    program = Program(generation)
    labels: dict[str, int] = {}
    targets: dict[int, str] = {}
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        with _at_line(number):
            statement = line.partition(";")[0].replace("\t", " ").strip(" ")
            require(statement.isascii() and statement.isprintable(), "unknown character")
            if statement.startswith("@"):
                require(not program.instructions and not labels, "directives come first")
                _directive(statement, program)
                continue
            if found := re.match(rf"({syntax.IDENTIFIER}) *: *", statement):
                require(found[1] not in labels, f"the label {found[1]} is defined twice")
                labels[syntax.label(found[1])] = len(program.instructions)
                statement = statement[found.end() :]
            if statement:
                program.instructions.append(_instruction(number, statement, program, targets))
    for index, target in targets.items():
        with _at_line(program.instructions[index].line):
            program.instructions[index].target = _resolve(target, index, labels, program)
    with _at_line(len(lines)):
        closed = program.instructions and program.instructions[-1].opcode in ("end", "jump")
        require(closed, "the program runs past its last instruction: finish with end")
    return program


@contextmanager
def _at_line(number: int) -> Iterator[None]:
    try:
        yield
    except LowtideError as error:
        raise type(error)(f"line {number}", error.cause) from None


def _directive(statement: str, program: Program) -> None:
    name, rest = syntax.match(r"@([a-z]+) *(.*)", statement, "a directive").groups()
    if name == "localsize":
        sizes = tuple(syntax.integer(size, 1, _MAX_INVOCATIONS) for size in syntax.split(rest, 3))
        require(math.prod(sizes) <= _MAX_INVOCATIONS, f"over {_MAX_INVOCATIONS} invocations")
        program.local_size = sizes
    elif name == "branchstack":
        program.branch_stack = syntax.integer(rest, 0, _MAX_BRANCH_STACK)
    elif name == "pvtmem":
        program.private_bytes = syntax.integer(rest, 0, _WORD)
    elif name == "buf":
        _buffer(rest, program)
    elif name == "const":
        first, values = syntax.match(r"\((\S+)\) *(.*)", rest, "(cN.x) and values").groups()
        base = _constant_group(first, program).number
        program.constants.update(enumerate(map(_constant, syntax.split(values, 4)), base))
    elif name in ("invocationid", "wgid", "numwg"):
        first = syntax.match(r"\((\S+)\)", rest, "a register in parentheses")[1]
        if name == "numwg" or (name == "wgid" and not program.is_a6xx):
            operand = _constant_group(first, program)
        else:
            operand = syntax.register(first, program, "shared" if name == "wgid" else "full")
        program.inputs[name] = syntax.consecutive(operand, 3, program)[0]
    else:
        raise syntax.not_modelled(f"@{name}")


def _buffer(text: str, program: Program) -> None:
    size, first, values = syntax.match(r"(\w+) *(?:\((\S+)\))? *(.*)", text, "a size").groups()
    words = syntax.integer(size, 1, _WORD // 4)
    initial = tuple(_constant(value.strip()) for value in values.split(",")) if values else ()
    require(len(initial) <= words, "more initial values than words")
    room = len(program.buffers) < _MAX_BUFFERS or not program.is_a6xx
    require(room, f"computerator takes at most {_MAX_BUFFERS} buffers")
    address = _constant_group(first, program) if first else None
    program.buffers.append(Buffer(words, address, initial))


def _constant_group(text: str, program: Program) -> Operand:
    """Four constants for a directive to fill."""
    first = syntax.register(text, program, "constant")
    require(first.number % 4 == 0, f"{text} does not start a group of four")
    taken = [*program.inputs.values(), *(buffer.address for buffer in program.buffers)]
    require(first not in taken and first.number not in program.constants, f"{text} is set twice")
    return first


def _constant(text: str) -> int:
    if re.fullmatch(syntax.FLOAT, text):
        return FORMATS[32].bits(float(text))
    require(not text.startswith("-0x"), "a directive cannot negate a hexadecimal number")
    return syntax.integer(text, -(1 << 31), _WORD) & _WORD


def _instruction(line: int, text: str, program: Program, targets: dict[int, str]) -> Instruction:
    flags, text = syntax.prefixes(text, "sy|ss|jp|sat|rpt[0-7]|nop[0-7]")
    opcode, operands = syntax.match(r"([a-z][\w.]*) *(.*)", text, "an instruction").groups()
    counts = {flag[:3]: int(flag[3]) for flag in flags if flag[-1].isdigit()}
    instruction = Instruction(
        line,
        opcode,
        flags=frozenset(flag for flag in flags if flag.isalpha()),
        repeat=counts.get("rpt", 0),
        nops=counts.get("nop", 0),
    )
    if opcode in _FLOW_OPERANDS:
        parts = syntax.split(operands, _FLOW_OPERANDS[opcode])
        _flow(instruction, parts[:-1], program)
        if parts:
            targets[len(program.instructions)] = parts[-1]
    elif is_memory(opcode):
        parse_memory(instruction, operands, program)
    else:
        parse_arithmetic(instruction, operands, program)
    return instruction


def _flow(instruction: Instruction, predicates: list[str], program: Program) -> None:
    opcode = instruction.opcode
    require(not instruction.nops and "sat" not in instruction.flags, "no (nopN) or (sat) here")
    require(instruction.repeat <= (5 if opcode == "nop" else 0), f"too many repeats of {opcode}")
    require(program.is_a6xx or len(predicates) < 2, f"a3xx has no {opcode}")
    instruction.sources = tuple(
        syntax.register(text.removeprefix("!"), program, "predicate")._replace(
            negate=text.startswith("!")
        )
        for text in predicates
    )


def _resolve(text: str, index: int, labels: dict[str, int], program: Program) -> int:
    name = syntax.match(rf"#({syntax.INTEGER}|{syntax.IDENTIFIER})", text, "#target")[1]
    if name.isidentifier():
        require(name in labels, f"unknown label {name}")
    target = labels[name] if name in labels else index + int(name, 0)
    require(0 <= target < len(program.instructions), f"{text} is outside the program")
    reach = 1 << (31 if program.is_a6xx else 15)
    require(-reach <= target - index < reach, f"{text} is too far for {program.generation}")
    return target
