"""Rules for singles that a solver proves quickly once each scaling is by a known power of two."""

from __future__ import annotations

from lowtide.ops.expr import I32
from lowtide.prove.proof import Proof, strategy


@strategy("u2f32@64/round_after_wide_multiply")
def for_each_leading_bit(proof: Proof) -> None:
    statement = proof.statement
    position = statement.term("_leading_bits.msb")
    cases = [{position: I32.constant(n)} for n in range(32)]
    proof.cases("the rule", statement.goal, [statement.given], cases)
