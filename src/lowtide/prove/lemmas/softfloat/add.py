"""The sum of doubles, compared with the solver's own, one alignment at a time."""

from __future__ import annotations

from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import FALSE, I32, TRUE, Value
from lowtide.ops.ieee import DOUBLE
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.terms import substitute

# From this gap on, the smaller operand is less than a quarter of the larger one's last place.
FAR = DOUBLE.fraction_bits + 3


def _show_the_symmetry(proof: Proof) -> None:
    """The rule is right for (a, b) if it is for (b, a)."""
    statement, (a, b) = proof.statement, proof.trace.operands
    parts = (proof.trace.named(f"align_add_and_round.{name}") for name in "xy")
    symmetric = [statement.expected, *(statement.term(w) for x in parts for w in (x.low, x.high))]
    goal, *swapped = substitute([statement.goal, *symmetric], {a: b, b: a})
    argument = Argument(proof)
    argument.show("the order is immaterial", *map(prim.eq, symmetric, swapped))
    argument.hide(*symmetric, *swapped)
    argument.facts += [goal, prim.ult(prim.magnitude(a), prim.magnitude(b))]
    argument.show("the other order", statement.goal)


@strategy("fadd@64/align_add_and_round")
def gap_by_gap(proof: Proof) -> None:
    """With the larger operand first, there is a case for each gap and for like or unlike signs."""
    _show_the_symmetry(proof)
    statement, (a, b) = proof.statement, proof.trace.operands
    x, y, swap, gap, unlike = (
        proof.trace.named(f"align_add_and_round.{name}")
        for name in ("x", "y", "swap", "gap", "unlike")
    )
    ordered = prim.ule(prim.magnitude(b), prim.magnitude(a))
    in_order: dict[Any, Value] = {statement.term(swap): FALSE}
    for part, operand in ((x, a), (y, b)):
        in_order[statement.term(part.high)] = prim.zext(prim.lshr(prim.magnitude(operand), 32), 32)
    is_finite, is_far = prim.is_finite(a), prim.ule(FAR, statement.term(gap))
    gaps = [{is_far: TRUE}, *({statement.term(gap): I32.constant(n)} for n in range(FAR))]
    cases: list[Any] = [{**in_order, is_finite: FALSE}]
    cases += (
        {**in_order, **case, is_finite: TRUE, statement.term(unlike): I32.constant(mask)}
        for case in gaps
        for mask in (0, -1)
    )
    proof.cases("the sum", statement.goal, [ordered], cases)
