"""Integer division by a float reciprocal.

Each proof bounds the rule's digits (`digits.py`), shows that they add up to the quotient or to 1
less, and from there shows the rule's statement.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Int, walk
from lowtide.prove.digits import SCALE, Digits
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.statement import Statement
from lowtide.prove.terms import name_of
from lowtide.prove.whole import Whole, hint

WORD = 1 << 32


def show(proof: Proof, what: str, goal: Bool, given: Sequence[Bool], **options: Any) -> None:
    proof.show(what, goal, given, solver="integers", **options)


def any_values(terms: Sequence[Int]) -> dict[Int, Int]:
    """A replacement that hides how some terms are computed."""
    return {term: term.type.parameter() for term in terms if term.op}


def division_in(statement: Statement) -> tuple[Int, Int]:
    """The magnitudes that the operation's meaning divides."""
    (division,) = (x for x in walk([statement.expected]) if name_of(x) in ("udiv", "urem"))
    return division.args  # type: ignore[return-value]


def show_result(
    proof: Proof, statement: Statement, given: Sequence[Bool], unknown: Sequence[Int] = ()
) -> None:
    """Prove the goal for any values of the `unknown` terms, and for each choice of signs."""
    operands = proof.trace.operands if proof.rule.op.name[0] == "i" else []
    for negative in itertools.product((False, True), repeat=len(operands)):
        replace, case = any_values(unknown), []
        for x, is_negative in zip(operands, negative, strict=True):
            case.append(prim.eq(prim.slt(x, 0), int(is_negative)))
            if is_negative:
                # As the negation of an unknown, its magnitude is that unknown.
                replace[x] = prim.sub(0, x.type.parameter())
        show(proof, "the result", statement.goal, [*case, *given], replace=replace)


def _nearly_the_quotient(statement: Statement, total: Whole) -> Bool:
    quotient = Whole(prim.udiv(*division_in(statement)))
    return prim.any_(total.equals(quotient), total.equals(quotient - 1))


@strategy("udiv@32/short_quotient", "udiv@32/*_by_floats", "udiv@64/*_by_four_digits")
def quotient_of_float_digits(proof: Proof) -> None:
    """What follows from the bounds is linear in the products of the digits and the divisor."""
    digits = Digits(proof)
    show(proof, "the result", digits.statement.goal, digits.show_safe())


@strategy("umod@32/*_by_floats", "umod@64/*_by_four_digits", "*/signed_short_*")
def result_from_float_digits(proof: Proof) -> None:
    """As for the quotient, but the solver has to be told to compare the digits with it."""
    digits = Digits(proof)
    facts, statement, total = digits.show_safe(), digits.statement, Whole(0)
    for position, digit in enumerate(digits.digits):
        in_high_word = proof.rule.width == 64 and position < 2
        total += digit.value.magnitude() * (WORD if in_high_word else 1)
    show(proof, "the digits' sum", near := _nearly_the_quotient(statement, total), facts)
    show_result(proof, statement, [*facts, near])


@strategy("*/*_by_mul_high")
def integer_reciprocal(proof: Proof) -> None:
    """Bound the integer reciprocal z, and follow its shortfall g = 2^32 - z d through two digits.

    A digit takes a remainder r to less than r g / 2^32 + d. Starting from at most N, two digits
    leave less than 2 d if g (N g / 2^32 + d) <= 2^32 d.
    """
    digits = Digits(proof)
    (_, truncated), statement, (inverse,) = digits.show_safe(), digits.statement, digits.digits
    names = ("n", "d", "first", "after_first", "second")
    terms = [statement.term(f"Estimate.{name}") for name in names]
    n, d, first, rest, second = map(Whole, terms)
    most = WORD if proof.rule.op.name[0] == "u" else WORD // 2
    facts = [n <= most, d >= 1, d <= most]
    show(proof, "the magnitudes", prim.all_(*facts), [statement.given])

    def show_by_cases(what: str, goal: Bool, given: Sequence[Bool], case: Bool) -> None:
        for side in (case, prim.not_(case)):
            show(
                proof, what, goal, [side, *facts, truncated, *given], replace=any_values(terms[:2])
            )

    z, gap = inverse.value, WORD - inverse.value * d
    # From 3 on, the scaling outweighs what the rule adds. Below that, z is whole.
    show_by_cases("the reciprocal", gap >= 0, [hint(z - 3, d), hint(2 - z, d)], z < 3)
    widest = (d + WORD) * SCALE - inverse.lower  # A bound on g, times SCALE.
    dropped = rest * z - second * WORD
    hints = [
        *(hint(factor, gap) for factor in (n, most - n, rest, gap * most + (d - rest) * WORD)),
        *(hint(part, d) for part in (dropped, WORD - 1 - dropped)),
        # The quadratic grows with g, and at the widest g it is convex in d.
        hint(widest - gap * SCALE, (widest + gap * SCALE) * most + d * WORD * SCALE),
        hint(d - 1, WORD // 2 - d),
    ]
    near = _nearly_the_quotient(statement, first + second)
    show_by_cases("the digits' sum", near, [gap >= 0, *hints], d < WORD // 2)
    show_result(proof, statement, [statement.given, near], terms[2::2])
