"""Operands of categories 1 to 4, and the limits of each category's encoding."""

from __future__ import annotations

import math
import re

from lowtide.ir3.sim import syntax
from lowtide.ir3.sim.alu import CONDITIONS, ROUNDINGS
from lowtide.ir3.sim.approximate import FUNCTIONS
from lowtide.ir3.sim.floats import FORMATS
from lowtide.ir3.sim.program import Instruction, Operand, Program
from lowtide.ir3.sim.syntax import require

_CAT2_UNARY = r"absneg\.[fs]|clz\.[bs]|(sign|floor|ceil|rndne|trunc)\.f|(not|bfrev|cbits)\.b"
_CAT2_BINARY = (
    r"(add|min|max)\.[fus]|sub\.[us]|mul\.(f|[us]24)|mull\.u|(and|or|xor|shl|shr|ashr)\.b"
    rf"|cmps\.[fus]\.({'|'.join(CONDITIONS)})"
)
_CAT3_BITWISE = r"sh[rl][mg]|andg"
_SHAPES = [  # opcodes, category, sources
    (re.compile(r"(mov|cov)\.([fus](16|32)){2}"), 1, 1),
    (re.compile(_CAT2_UNARY), 2, 1),
    (re.compile(_CAT2_BINARY), 2, 2),
    (re.compile(rf"mad\.([us]24|f16|f32)|madsh\.m16|sel\.b(16|32)|{_CAT3_BITWISE}"), 3, 3),
    (re.compile("|".join(FUNCTIONS)), 4, 1),
]

# The only float immediates of category 2.
_FLOAT_TABLE = {
    "(0.0)": 0.0,
    "(0.5)": 0.5,
    "(1.0)": 1.0,
    "(2.0)": 2.0,
    "(4.0)": 4.0,
    "(e)": math.e,
    "(pi)": math.pi,
    "(1/pi)": 1 / math.pi,
    "(log2(e))": math.log2(math.e),
    "(1/log2(e))": math.log(2),
    "(log2(10))": math.log2(10),
    "(1/log2(10))": math.log10(2),
}
_FILE_OF_WIDTH = {16: "half", 32: "full"}


def parse_arithmetic(instruction: Instruction, text: str, program: Program) -> None:
    shape = next((shape for shape in _SHAPES if shape[0].fullmatch(instruction.opcode)), None)
    if shape is None:
        raise syntax.not_modelled(instruction.opcode)
    _, instruction.category, count = shape
    result, *sources = syntax.split(text, 1 + count)
    result_flags, result = syntax.prefixes(result, "|".join(["ei", *ROUNDINGS]))
    instruction.flags |= set(result_flags)
    instruction.width = _source_width(instruction, sources)
    instruction.results = (_result(instruction, result, program),)
    instruction.sources = tuple(
        _source(instruction, position, source, program) for position, source in enumerate(sources)
    )
    _check_flags(instruction)
    _check_operands(instruction, program)


def _is_float(instruction: Instruction) -> bool:
    return instruction.category == 4 or ".f" in instruction.opcode


def _source_width(instruction: Instruction, sources: list[str]) -> int:
    opcode = instruction.opcode
    if instruction.category == 1:
        return int(opcode[5:7])
    if opcode in ("mad.f16", "sel.b16"):
        return 16
    if instruction.category == 3 and "." in opcode:
        return 32
    return 16 if any(re.search(r"\bh[r(]", source) for source in sources) else 32


def _result(instruction: Instruction, text: str, program: Program) -> Operand:
    opcode = instruction.opcode
    width = int(opcode[-2:]) if instruction.category == 1 else instruction.width
    files = [_FILE_OF_WIDTH[width]]
    if opcode.startswith("cmps"):
        files = ["full", "half", "predicate"]
    elif opcode in ("and.b", "or.b", "xor.b", "not.b") and program.is_a6xx:
        files.append("predicate")
    result = syntax.register(text, program, *files, "shared")
    if result.file == "shared":
        raise syntax.not_modelled("a write to a shared register")
    return result


def _source_files(instruction: Instruction, position: int) -> list[str]:
    files = [_FILE_OF_WIDTH[instruction.width]]
    if instruction.category == 4 or (instruction.category == 3 and position == 1):
        return files
    bitwise = re.fullmatch(_CAT3_BITWISE, instruction.opcode)
    if instruction.width == 32:
        files += ["shared"] if bitwise else ["shared", "constant"]
    return [*files, "immediate"] if bitwise or instruction.category < 3 else files


def _source(instruction: Instruction, position: int, text: str, program: Program) -> Operand:
    modifiers, text = syntax.prefixes(text, "neg|abs|absneg|r")
    files = _source_files(instruction, position)
    if re.match(r"h?\(|[-0-9]", text):
        require("immediate" in files, f"source {position + 1} cannot be an immediate")
        require("r" not in modifiers, "(r) needs a register")
        require(not modifiers or instruction.category == 2, "this immediate takes no modifier")
        operand = Operand("immediate", _immediate(instruction, text) % (1 << instruction.width))
    else:
        operand = syntax.register(text, program, *files)
    negate = "neg" in modifiers or "absneg" in modifiers
    absolute = "abs" in modifiers or "absneg" in modifiers
    if negate or absolute:
        allowed = _is_float(instruction) or instruction.opcode == "absneg.s"
        require(allowed and instruction.category > 1, f"{instruction.opcode} takes no modifier")
        require(not absolute or instruction.category != 3, "category 3 has no (abs)")
    return operand._replace(negate=negate, absolute=absolute, steps="r" in modifiers)


def _immediate(instruction: Instruction, text: str) -> int:
    width = instruction.width
    if instruction.category == 1:
        require(text not in _FLOAT_TABLE, f"category 1 cannot take {text}: write its bits")
        if width == 32 and re.fullmatch(rf"\(-?{syntax.FLOAT}\)", text):
            return FORMATS[32].bits(float(text[1:-1]))
        return syntax.integer(text, -(1 << (width - 1)), (1 << width) - 1)
    if instruction.category == 3:
        return syntax.integer(text, 0, 4095)
    if _is_float(instruction):
        name = text.removeprefix("h")
        require(name in _FLOAT_TABLE, f"{text} is not in the table of float immediates")
        return FORMATS[width].bits(_FLOAT_TABLE[name])
    half = re.fullmatch(r"h\((.*)\)", text)
    return syntax.integer(half[1] if half else text, -511, 511)


def _check_flags(instruction: Instruction) -> None:
    opcode, category, flags = instruction.opcode, instruction.category, instruction.flags
    if "sat" in flags:
        clamps = _is_float(instruction) and category in (2, 3) and not opcode.startswith("cmps")
        require(clamps or opcode[:3] in ("add", "sub"), f"{opcode} cannot take (sat)")
    if "ei" in flags:
        require(opcode in ("add.u", "add.s") and "sat" not in flags, "(ei) needs a plain add")
    require(len(flags & ROUNDINGS) <= (category == 1), "only category 1 takes a rounding, and one")
    require(instruction.repeat <= 3, "(rptN) is at most 3 here")
    if instruction.nops:
        require(category in (2, 3), "(nopN) needs category 2 or 3")
        require(instruction.nops <= 3, "(nopN) is at most 3")
        require(not instruction.repeat, "(nopN) excludes (rptN)")
    if category in (2, 3) and not instruction.repeat:
        # Without a repeat, the bits of (r) encode (nopN).
        require(not any(source.steps for source in instruction.sources), "(r) needs (rptN)")


def _check_operands(instruction: Instruction, program: Program) -> None:
    opcode = instruction.opcode
    if instruction.category == 2:
        files = [source.file for source in instruction.sources]
        require(files.count("immediate") < 2, "two immediate sources")
        require(
            files.count("constant") + files.count("shared") < 2, "two constant or shared sources"
        )
    if program.is_a6xx:
        require(opcode != "cbits.b" or instruction.width == 16, "a6xx counts bits 16 at a time")
    else:
        require(not instruction.nops, "a3xx has no (nopN)")
        require(not re.fullmatch(_CAT3_BITWISE, opcode), f"a3xx has no {opcode}")
    *_, last = instruction.unrolled()
    for operand in last.results + last.sources:
        syntax.require_exists(operand, program)
