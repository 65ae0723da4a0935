"""Integer products, powers of two, and divisions that are made of other divisions."""

from __future__ import annotations

from lowtide.prove.proof import Proof, strategy


@strategy(
    "imul@*",
    "?mul_high@*",
    "*/*_of_magnitudes",
    "*/*_from_quotient",
    "*/modulus_from_remainder",
    "u*/divide_by_safe_divisor",
    "*/quotient_of_words",
    "*/quotient_by_comparison",
    "*/remainder_of_words",
    "*/remainder_in_one_word",
    "?div@*/in_words",
    "?mod@*/in_words",
    "irem@*/in_words",
)
def over_the_integers(proof: Proof) -> None:
    proof.whole(solver="integers")


@strategy("*/*product_by_shift", "?div@*/*quotient_by_shift", "?mod@*/*_by_mask")
def by_power_of_two(proof: Proof) -> None:
    """One case for each power of two, and for the signed quotient each negated one too."""
    statement, factor = proof.statement, proof.trace.operands[1]
    signs = (1, -1) if proof.rule.op.name == "idiv" else (1,)
    cases = [{factor: factor.type.constant(s << n)} for n in range(factor.width) for s in signs]
    proof.cases("the rule", statement.goal, [statement.given], cases)
