"""Division by a constant, for all constants that satisfy each rule's condition.

Each shift is a case of its own. With e = m d - 2^p, the hints bound n e, as the rules' comments do.
"""

from __future__ import annotations

from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import I32, Bool, Int, walk
from lowtide.prove.lemmas.divide import WORD, any_values, division_in, show, show_result
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.statement import Statement
from lowtide.prove.terms import conjuncts, name_of
from lowtide.prove.whole import Whole, hint, scaled_by


def _for_each_shift(proof: Proof, shift: Int, goal: Bool, *facts: Bool, **options: Any) -> None:
    cases = [{shift: I32.constant(n)} for n in range(proof.rule.width)]
    given = [proof.statement.given, *facts]
    proof.cases("the product", goal, given, cases, solver="integers", **options)


def _plain_facts(statement: Statement) -> list[Bool]:
    """What is given that holds no power of two."""
    facts = conjuncts(statement.given)
    return [fact for fact in facts if all(name_of(term) != "shl" for term in walk([fact]))]


def _power(exponent: Int, offset: int = 0) -> Whole:
    return Whole(prim.shl(1 << offset, Whole(exponent).term))


def _error(d: Whole, multiplier: Int, shift: Int) -> Whole:
    return Whole(multiplier) * d - _power(shift, multiplier.width)


@strategy("udiv@*/quotient_of_odd_part")
def factored(proof: Proof) -> None:
    _, d, odd, twos = proof.trace.parameters
    cases = [{twos: I32.constant(n), d: prim.shl(odd, n)} for n in range(d.width)]
    proof.cases("the rule", proof.statement.goal, [proof.statement.given], cases, solver="integers")


@strategy("udiv@*/quotient_by_multiplier")
def rounded_up(proof: Proof) -> None:
    n, d, multiplier, shift, largest = proof.trace.parameters
    error = _error(Whole(d), multiplier, shift)
    _for_each_shift(
        proof,
        shift,
        proof.statement.goal,
        hint(Whole(n), error),
        hint(Whole(largest) - Whole(n), error),
    )


@strategy("udiv@*/quotient_by_low_multiplier")
def rounded_down(proof: Proof) -> None:
    n, d, multiplier, shift = proof.trace.parameters
    shortfall = 0 - _error(Whole(d), multiplier, shift)
    hints = hint(Whole(n), shortfall), hint(n.type.mask - Whole(n), shortfall)
    _for_each_shift(proof, shift, proof.statement.goal, *hints)


@strategy("idiv@*/signed_quotient_by_multiplier")
def signed(proof: Proof) -> None:
    """The floor is the magnitudes' quotient q, or -q - 1 for a negative dividend."""
    statement, (n, _, multiplier, shift) = proof.statement, proof.trace.parameters
    high, floor = (statement.term(f"signed_quotient_by_multiplier.{x}") for x in ("high", "floor"))
    dropped = Whole(n, True) * Whole(multiplier) - Whole(high, True) * (1 << n.width)
    is_high = prim.all_(dropped >= 0, dropped < 1 << n.width)
    show(proof, "the high product", is_high, [hint(Whole(n, True), Whole(multiplier))])

    size, d = division_in(statement)
    quotient, error = Whole(prim.udiv(size, d)), _error(Whole(d), multiplier, shift)
    is_floor = Whole(floor, True).equals(quotient.unless(prim.slt(n, 0), -1 - quotient))
    hints = hint(Whole(size) - 1, error - 1), hint((1 << n.width - 1) - Whole(size), error)
    _for_each_shift(proof, shift, is_floor, is_high, *hints, replace=any_values([d, high]))
    show_result(proof, statement, [*_plain_facts(statement), is_floor], [floor])


@strategy("udiv@64/quotient_by_short_product")
def short_product(proof: Proof) -> None:
    """The rough quotient leaves less than 4 d, which the repair divides exactly."""
    statement, (*wide, multiplier, shift) = proof.statement, proof.trace.parameters
    names = ("top", "cross", "rest", "repair")
    terms = [statement.term(f"quotient_by_short_product.{name}") for name in names]
    n, d, inverse, top, cross, rest, repair = map(Whole, wide + terms)
    gap = WORD * WORD - inverse * d
    omitted = Whole(prim.zext(wide[0], 32)) * Whole(prim.zext(wide[2], 32))
    hints = [
        hint(n, gap),
        hint(WORD * WORD - n, gap),
        hint(omitted, d),
        hint(WORD * WORD - omitted, d),
    ]
    rough = prim.all_(rest.equals(n - (top + cross) * d), rest < d * 4, cross + 3 < WORD)
    show(proof, "the rough quotient", rough, [*_plain_facts(statement), scaled_by(d), *hints])

    error = _error(d, multiplier, shift)
    facts = [rest < d * 4, scaled_by(d), hint(rest, error), hint(d * 4 - 1 - rest, error)]
    repaired = prim.all_(repair * d <= rest, rest < (repair + 1) * d, repair <= 3)
    _for_each_shift(proof, shift, repaired, *facts, replace=any_values(terms[2:3]))
    show_result(proof, statement, [*_plain_facts(statement), rough, repaired], terms)
