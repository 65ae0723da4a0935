"""What `eval` and `explain` share: finding the sequence that a name means, and listing it."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from lowtide.cli.options import options_from
from lowtide.errors import UsageError
from lowtide.ops.convert import ROUNDED, f2f, i2f, u2f
from lowtide.ops.expr import BOOL, Float, Type, Value, signed
from lowtide.ops.ieee import FORMATS
from lowtide.ops.languages import VARIANTS
from lowtide.ops.literals import parse_literal
from lowtide.ops.loop import LOOP, Loop, LoopPart
from lowtide.ops.table import parse_name
from lowtide.plan.search import plan_for
from lowtide.plan.template import Template, part_types
from lowtide.target.options import effective_profile, half_rounding_of

if TYPE_CHECKING:
    from lowtide.ir3.compiler import Compiled


class Request:
    """An operation on a target, after `--semantics` and `--half-rounding` have had their say."""

    def __init__(self, args: argparse.Namespace) -> None:
        options = options_from(args)
        self.profile = effective_profile(options)
        self.plan = plan_for(options, ir3=bool(self.profile.ir3))
        op, width = parse_name(args.operation)
        if width is None and 32 not in op.widths and len(op.widths) > 1:
            names = " or ".join(f"{op}@{width}" for width in op.widths)
            raise UsageError(f"operation {args.operation!r}", f"name its width: {names}")
        self.width = width or (32 if 32 in op.widths else op.widths[0])
        if op in (f2f[16], i2f[16], u2f[16]):
            rounded = ROUNDED.get((op, half_rounding_of(options)), op)
            op = rounded if self.width in rounded.widths else op
        self.op = VARIANTS[self.profile.semantics].get(op, op)
        self.name = f"{self.op}@{self.width}"
        self.types, self.result_type = self.op.signature(self.width)
        self.operand_names = list(self.op.meaning.__annotations__)[:-1]

    def parse(self, texts: Sequence[str], unknown: str = "") -> list[int | None]:
        """The bits of each operand, or None where its text is `unknown`."""
        if len(texts) != len(self.types):
            wanted = ", ".join(map("{}: {}".format, self.operand_names, self.types))
            raise UsageError(self.name, f"its operands are ({wanted}), and {len(texts)} were given")
        try:
            return [
                None if unknown and text == unknown else parse_literal(text.strip(), type)
                for text, type in zip(texts, self.types, strict=True)
            ]
        except ValueError as error:
            raise UsageError(self.name, str(error)) from None

    def labels(self) -> list[str]:
        """A name for each part of the operands."""
        return [
            name + suffix
            for name, type in zip(self.operand_names, self.types, strict=True)
            for suffix in ((".lo", ".hi") if part_types(type, self.plan.registers)[1:] else ("",))
        ]

    def assembly(self, template: Template) -> Compiled:
        """The sequence as an ir3 program, on a target that has that back end."""
        from lowtide.ir3.sequence import compile_sequence

        return compile_sequence(template, self.plan, self.profile.ir3, self.labels())

    def listing(self, template: Template) -> list[tuple[Value | None, str]]:
        """A line for each step, and a last one for the result."""
        names = dict(zip(template.parameters, self.labels(), strict=True))
        names |= {step: f"%{n}" for n, step in enumerate(template.steps, 1)}

        def listed(values: Sequence[Value]) -> str:
            return ", ".join(
                names[x] if x.constant is None else _constant(x.constant, x.type) for x in values
            )

        def text(step: Value) -> str:
            if step.op is LOOP:
                loop = Loop(step)
                renewal = f"{listed(loop.states)} = {listed(loop.following)}"
                return f"while {listed([loop.again])}, repeat with {renewal}"
            if not isinstance(step.op, LoopPart):
                return f"{names[step]} = {step.op} {listed(step.args)}"
            if step.op.name == "loop_state":
                return f"{names[step]} = at first {listed([step.args[step.op.index]])}"
            return (
                f"{names[step]} = at last {listed([Loop(step.args[0]).following[step.op.index]])}"
            )

        lines: list[tuple[Value | None, str]] = [(step, text(step)) for step in template.steps]
        return [*lines, (None, f"return {listed(template.results)}")]


def _constant(bits: int, type: Type[Any]) -> str:
    if type is BOOL:
        return str(bool(bits)).lower()
    if type.kind is Float:
        return repr(FORMATS[type.width].decode(bits))
    return str(small) if abs(small := signed(bits, type.width)) < 1024 else hex(bits)
