"""A double times a power of two."""

from __future__ import annotations

from lowtide.ops.expr import I32
from lowtide.ops.ieee import DOUBLE
from lowtide.prove.proof import Proof, strategy


@strategy("ldexp@64/add_to_exponent")
def by_leading_bit(proof: Proof) -> None:
    """With the leading bit known, the rule's two shifts are one."""
    statement = proof.statement
    msb = statement.term(proof.trace.named("add_to_exponent.size").msb)
    cases = [{msb: I32.constant(n)} for n in range(-1, DOUBLE.fraction_bits + 1)]
    proof.cases("the rule", statement.goal, [statement.given], cases)
