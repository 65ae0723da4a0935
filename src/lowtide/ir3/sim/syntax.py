"""The words of the assembly language: numbers, registers, flags and labels."""

from __future__ import annotations

import re

from lowtide.errors import MalformedError, UnsupportedError
from lowtide.ir3.sim.program import FIRST_SHARED, REGISTER_COUNT, Operand, Program

# Mesa reads a leading zero as octal, which no one means.
INTEGER = r"-?(?:0x[0-9a-fA-F]+|0|[1-9][0-9]{0,9})"
FLOAT = r"[0-9]+\.[0-9]+"
IDENTIFIER = r"[A-Za-z_][A-Za-z_0-9]*"

# Every word that Mesa's lexer takes for something other than a label.
_KEYWORD = re.compile(
    r"""nop|br|bra[oacx]|bany|ball|jump|call|ret|kill|end|emit|cut|chmask|chsh|flow_rev|bkt|stk[sr]
    |xset|xclr|get(last|one|lod|size|buf|pos|info|spid|wid|fiberid)|dbg|shp[se]|pred[tfe]|movmsk
    |mova1?|mov|cov|swz|gat|sct|([fus](16|32)|[us]8){1,2}|b16|b32|setrm|shb|msad|sh[rl][mg]|andg
    |dp[24]acc|wmm|rcp|h?(rsq|log2|exp2)|sin|cos|sqrt|isam[lm]?|sam([bl]|gq|gp[0-3])?|convm?|ds[xy]
    |gather4[rgba]|rget(pos|info)|(tc|ic|cc)inv|(ld|st)(g|l|p|ib|lw|gb|c)|ldlv|stsc|g2l|l2g|prefetch
    |resfmt|resinfo|bar|fence|(un)?lock|alias|print|(un)?typed|unsigned|mixed|low|high|[lg][te]|eq
    |ne|[aopskhcrgwl]|s2en|(base|offset|w)[0-9]+|(non)?uniform|imm|tex|mem|rt|h[cr]|nan|inf""",
    re.VERBOSE,
)
_REGISTER = re.compile(r"(hr|r|c|p)([0-9]{1,4})\.([xyzw])")


def require(condition: object, cause: str) -> None:
    """Refuse the current line unless `condition` holds. The parser fills in the place."""
    if not condition:
        raise MalformedError("", cause)


def not_modelled(what: str) -> UnsupportedError:
    return UnsupportedError("", f"{what} is not part of the ir3 that the simulator models")


def match(pattern: str, text: str, expected: str) -> re.Match[str]:
    found = re.fullmatch(pattern, text)
    if not found:
        raise MalformedError("", f"expected {expected}, found {text!r}")
    return found


def split(text: str, count: int) -> list[str]:
    parts = [part.strip() for part in text.split(",")] if text else []
    require(len(parts) == count, f"expected {count} operands, found {len(parts)}")
    return parts


def integer(text: str, least: int, most: int) -> int:
    value = int(match(INTEGER, text, "an integer")[0], 0)
    require(least <= value <= most, f"{text} is outside {least} to {most}")
    return value


def prefixes(text: str, names: str) -> tuple[list[str], str]:
    """Split off the leading `(name)`s that match the pattern `names`."""
    found, position, pattern = [], 0, re.compile(rf"\(({names})\)[ \t]*")
    while prefix := pattern.match(text, position):
        found.append(prefix[1])
        position = prefix.end()
    return found, text[position:]


def label(text: str) -> str:
    require(not _KEYWORD.fullmatch(text), f"the label {text} is a keyword")
    return text


def register(text: str, program: Program, *files: str) -> Operand:
    """A register in one of `files`."""
    if re.match(r"h?[rc]<|a[01]\.x|hc[0-9]", text):
        raise not_modelled(text)
    prefix, group, component = match(_REGISTER.pattern, text, "a register").groups()
    number = int(group) * 4 + "xyzw".index(component)
    operand = {
        "r": Operand("full" if number < FIRST_SHARED else "shared", number),
        "hr": Operand("half", number),
        "c": Operand("constant", number),
        "p": Operand("predicate", number),
    }[prefix]
    require_exists(operand, program)
    require(operand.file in files, f"{text} is not allowed here, only: {', '.join(files)}")
    return operand


def require_exists(operand: Operand, program: Program) -> None:
    a6xx = program.is_a6xx
    count = {
        "full": FIRST_SHARED,
        "half": FIRST_SHARED,
        "shared": REGISTER_COUNT if a6xx else 0,
        "predicate": 4 if a6xx else 1,
        "constant": 4 * (256 if a6xx else 512),
        "immediate": 1 << 32,
    }[operand.file]
    require(operand.number < count, f"{program.generation} has no {operand.file} {operand}")


def consecutive(first: Operand, count: int, program: Program) -> tuple[Operand, ...]:
    require_exists(first.after(count - 1), program)
    return tuple(first.after(index) for index in range(count))
