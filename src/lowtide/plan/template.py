"""Templates: an operation expanded into native steps, for what is known of its operands.

A template works on *parts*. A value of a type that the target has is one part; any other value
is one part for each of its words. What is known of a part is a *fact*, a small integer:

- 0 or more: the part is this constant;
- -1 to -64: it is unknown, but has at most that many significant bits;
- `SIGN`: it is the high word of an integer, and repeats the low word's sign.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from lowtide.ops.boundary import BOUNDARIES, from_words, words
from lowtide.ops.expr import I32, I64, Int, Type, Value, walk
from lowtide.ops.identities import same
from lowtide.ops.integer import (
    iadd,
    imul,
    imul_high,
    ishr,
    isub,
    uadd_carry,
    umul_high,
    usub_borrow,
)
from lowtide.ops.loop import LOOP
from lowtide.ops.table import AnyOperation, Operation
from lowtide.rules.registry import Rule
from lowtide.target.profile import Key, Native

SIGN = -128
Facts = tuple[int, ...]
Types = Collection[Type[Any]]

# Instructions with two results: the operation for the second, and the one that comes free.
PAIRS: dict[Any, AnyOperation] = {
    uadd_carry: iadd,
    usub_borrow: isub,
    umul_high: imul,
    imul_high: imul,
}


def part_types(type: Type[Any], registers: Types) -> list[Type[Any]]:
    return [type] if type in registers else [I32] * len(BOUNDARIES[type][0])


def parts_of(value: Value, registers: Types) -> list[Value]:
    return [value] if value.type in registers else [*words(value)]


def unknown_facts(type: Type[Any], registers: Types) -> Facts:
    return tuple(-min(type.width, part.width) for part in part_types(type, registers))


def facts_of(type: Type[Any], parts: Sequence[Value]) -> list[int]:
    facts = [
        part.constant
        if part.constant is not None
        else -(part.ones.bit_length() if isinstance(part, Int) else part.width)
        for part in parts
    ]
    if type is I64 and len(parts) == 2 and facts[1] < 0 and same(parts[1], ishr(parts[0], 31)):
        facts[1] = SIGN
    return facts


def facts_for(
    types: Sequence[Type[Any]], operands: Sequence[int | None], registers: Types
) -> Facts:
    """The facts of operands that are each a constant's bits, or None for an unknown."""
    return tuple(
        fact
        for type, bits in zip(types, operands, strict=True)
        for fact in (
            unknown_facts(type, registers)
            if bits is None
            else facts_of(type, parts_of(type.constant(bits), registers))
        )
    )


def operand_from_facts(
    type: Type[Any], facts: Iterator[int], registers: Types
) -> tuple[Value, list[Value]]:
    """An operand of which the next facts hold, and its parts."""
    parts: list[Any] = []
    for part in part_types(type, registers):
        fact = next(facts)
        if fact == SIGN:
            parts.append(ishr(parts[0], 31))
        else:
            parts.append(part.constant(fact) if fact >= 0 else part.parameter((1 << -fact) - 1))
    return parts[0] if type in registers else from_words(type, *parts), parts


def key_of(step: Value) -> Key:
    assert isinstance(step.op, Operation)
    return step.op, step.op.width_of(step.args)


def operand_keys(step: Value) -> list[object]:
    """Equal for steps that have the same operands."""
    return [id(arg) if arg.constant is None else (arg.constant, arg.type) for arg in step.args]


class Template:
    """Native steps from the parts of the operands to the parts of the result."""

    def __init__(
        self,
        key: Key,
        parameters: Sequence[Value],
        results: Sequence[Value],
        rules: Sequence[Rule],
        native: Mapping[Key, Native],
    ) -> None:
        self.op, self.width = key
        self.type = self.op.signature(self.width)[1]
        self.parameters = tuple(parameters)  # Some are constants, and are not read.
        self.results = tuple(results)
        self.result_facts = tuple(facts_of(self.type, results))
        self.rules = tuple(dict.fromkeys(rules))  # The operation's own first. None if native.
        given = set(map(id, parameters))
        self.steps = [step for step in walk(results) if step.op and id(step) not in given]
        self.has_loop = any(step.op is LOOP for step in self.steps)

        # For the second result of an instruction, the step that it computes as well.
        self.partners: dict[Value, Value] = {}
        unpaired = {(step.op, *operand_keys(step)): step for step in self.steps}
        for step in self.steps:
            if step.op in PAIRS:
                low = unpaired.pop((PAIRS[step.op], *operand_keys(step)), None)
                if low is not None:
                    self.partners[step] = low

        def price(steps: Collection[Value]) -> float:
            return sum(native[key_of(s)].cost for s in steps if isinstance(s.op, Operation))

        self.strict_cost = price(self.steps)  # With both results of a pair counted.
        self.cost = self.strict_cost - price(self.partners.values())

    @property
    def name(self) -> str:
        return f"{self.op}@{self.width}"
