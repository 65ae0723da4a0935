"""The `@rule` decorator, and the index from an operation to the rules that compute it.

A rule computes one operation from others. It is plain Python, run on traced values, and the
prover proves the very trace that the planner expands. So a rule's code may branch on widths, but
never on what is known of an operand. It states that in `when`: the planner uses the rule only
where the condition folds to true, and the prover assumes the condition.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from lowtide.ops.expr import Bool, Value
from lowtide.ops.table import AnyOperation, Operation, annotated_types

P = ParamSpec("P")
R = TypeVar("R", bound=Value)
F = TypeVar("F", bound=Callable[..., Value])
Widths = int | Sequence[int] | None
Derivation = Callable[[int, int, int], Sequence[int] | None]


class Rule:
    """One way to compute an operation at one width."""

    def __init__(
        self,
        op: AnyOperation,
        width: int,
        body: Callable[..., Value],
        *,
        when: Callable[..., Bool] | None = None,
        derive: Derivation | None = None,
        assumes: Mapping[AnyOperation, float] | None = None,
        accuracy: str = "exact",
        accepts: Callable[..., Bool] | None = None,
        error: str = "",
    ) -> None:
        self.op = op
        self.width = width
        self.body = body
        # A condition on the body's parameters.
        self.when = when
        # `derive(largest dividend, constant divisor, width)` gives the body's further parameters.
        self.derive = derive
        # The largest error, in ULP, that the rule bears from each approximate 32-bit operation.
        self.assumes = assumes or {}
        # `api` rules are inexact, and are chosen only under `--accuracy api`.
        self.accuracy = accuracy
        # `accepts(result, *operands)`, in primitives, where the API allows more than the meaning.
        self.accepts = accepts
        # The error bound, in words, of a rule whose result is approximate.
        self.error = error

    @property
    def name(self) -> str:
        return f"{self.op}@{self.width}/{self.body.__name__}"

    @property
    def summary(self) -> str:
        """The first paragraph of the body's docstring, on one line."""
        return " ".join((self.body.__doc__ or "").split("\n\n")[0].split())

    def __repr__(self) -> str:
        return self.name

    def parameters(self) -> list[Value]:
        """Fresh unknowns for the operands, and then for any derived constants."""
        types = self.op.signature(self.width)[0]
        if self.derive:
            types = tuple(annotated_types(self.body, self.width)[:-1])
        return [type.parameter() for type in types]

    def trace(self, operands: Sequence[Value]) -> Value | None:
        """The result in terms of other operations, or None if the rule may not be used."""
        args = list(operands)
        if self.derive:
            largest, divisor = operands[0].ones, operands[1].constant
            if not divisor or (derived := self.derive(largest, divisor, self.width)) is None:
                return None
            types = annotated_types(self.body, self.width)[len(operands) : -1]
            args += [type.constant(n) for type, n in zip(types, derived, strict=True)]
        if self.when and self.when(*args).constant != 1:
            return None
        return self.body(*args)


RULES: dict[tuple[AnyOperation, int], list[Rule]] = {}


def add_rule(op: AnyOperation, widths: Widths, body: Callable[..., Value], **terms: Any) -> None:
    """Register `body`. Of rules that cost the same, the planner takes the first."""
    for width in [widths] if isinstance(widths, int) else widths or op.widths:
        RULES.setdefault((op, width), []).append(Rule(op, width, body, **terms))


def rule(
    op: Operation[P, R], widths: Widths = None, **terms: Any
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare a rule for the given widths, or for all. `Rule` explains the terms."""

    def declare(body: Callable[P, R]) -> Callable[P, R]:
        add_rule(op, widths, body, **terms)
        return body

    return declare


def constant_rule(
    op: AnyOperation, widths: Widths, derive: Derivation, when: Callable[..., Bool]
) -> Callable[[F], F]:
    """Declare a rule for a constant divisor, from which `derive` computes more constants.

    `derive` is not trusted: the rule is proved for all constants that satisfy `when`, and the
    planner checks `when` on those that it meets.
    """

    def declare(body: F) -> F:
        add_rule(op, widths, body, derive=derive, when=when)
        return body

    return declare
