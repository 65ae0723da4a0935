"""Run a target's lowered sequence for one operation, bit for bit."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from lowtide.cli import options
from lowtide.cli.sequence import Request
from lowtide.errors import UnsupportedError
from lowtide.ops.expr import Value
from lowtide.ops.languages import VARIANTS
from lowtide.ops.literals import format_literal
from lowtide.plan.template import facts_for
from lowtide.run.interpret import UndefinedBehaviourError, apply_meaning, run_lowered

# Operations whose integers are signed, and those that work for either kind.
_SIGNED = (
    *("idiv", "irem", "imod", "ineg", "iabs", "isign", "ishr", "imul_high", "ibitfield", "i2"),
    *("imin", "imax", "imid", "iclamp", "f2i", "ufind", "ifind", "find", "frexp_exp"),
)
_SIGNLESS = ("i", "b")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operation", metavar="OP", help="such as udiv, or fmod@64 (default: @32)")
    parser.add_argument("operands", nargs="*", metavar="ARG", help="a number, or bits as 0x...")
    options.add_target_options(parser, "core32")


def _refuse_undefined(request: Request, operands: Sequence[int]) -> None:
    try:
        if apply_meaning(request.op, request.width, operands) is not None:
            return
    except UndefinedBehaviourError:
        pass
    hint = "; --semantics wgsl or d3d defines it" if request.op in VARIANTS["wgsl"] else ""
    raise UnsupportedError(request.name, f"the result is undefined for these operands{hint}")


# The result's bits, and each line of the sequence with the value that it gave.
_Trace = tuple[int, list[tuple[str, str]]]


def _interpreted(request: Request, operands: Sequence[int]) -> _Trace:
    values: dict[Value | None, str] = {}

    def note(step: Value, _: Sequence[int], bits: int) -> int:
        values[step] = format_literal(bits, step.type)
        return bits

    result = run_lowered(request.plan, request.op, request.width, operands, note)
    assert result is not None
    listing = request.listing(request.plan.template(request.op, request.width))
    return result, [(line, values.get(step, "")) for step, line in listing]


def _simulated(request: Request, operands: Sequence[int]) -> _Trace:
    from lowtide.ir3.sequence import run_sequence

    text = request.assembly(request.plan.template(request.op, request.width)).text
    parts = facts_for(request.types, operands, request.plan.registers)  # A constant's are its bits.
    result, written = run_sequence(text, request.profile.ir3, parts)
    values = {n: "; unknown" if bits is None else f"; {bits:#010x}" for n, bits in written.items()}
    return result, [(line, values.get(n, "")) for n, line in enumerate(text.splitlines(), 1)]


def run(args: argparse.Namespace) -> int:
    request = Request(args)
    operands = [bits or 0 for bits in request.parse(args.operands)]
    _refuse_undefined(request, operands)
    result, lines = (_simulated if request.profile.ir3 else _interpreted)(request, operands)
    print(f"{request.name} {' '.join(map(str.strip, args.operands))} on {request.profile.name}")
    column = max(48, *(len(line) for line, value in lines if value), 0)
    for line, value in lines:
        print(f"  {line:{column}} {value}".rstrip())
    has_negative = any(text.strip().startswith("-") for text in args.operands)
    name = request.op.name
    is_signed = name.startswith(_SIGNED) or (has_negative and name.startswith(_SIGNLESS))
    print(f"\n= {format_literal(result, request.result_type, is_signed)}")
    return 0
