"""The quotient of doubles, from the error of each step. Names are those of the rule's variables."""

from __future__ import annotations

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Int, Word
from lowtide.ops.ieee import DOUBLE
from lowtide.prove.lemmas.softfloat.algebra import Algebra
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.lemmas.softfloat.definition import (
    Number,
    check_the_definition,
    conclude,
    is_fine,
    is_ordinary,
    nearest,
    to_odd,
)
from lowtide.prove.lemmas.softfloat.estimate import Estimate
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.whole import Whole
from lowtide.rules.softfloat.divide import DIVIDEND_LEAD, DIVISOR_LEAD

# The most by which inverse * divisor falls short of 2^91: 2^61 + 2^56 from Newton's step, and
# a divisor for its floor.
SHORTFALL = 2**61 + 2**56 + 2**60


def _newton_step(estimate: Estimate) -> Argument:
    """With rough * top = 2^63 (1 - e), the step leaves 2^63 (1 - e^2), less what floors lose."""
    steps = Algebra(estimate.bound(lambda rough: rough, 2**63))
    rough, top = Whole(estimate.rough), Whole(estimate.top)
    error, below, above = steps.floor("_reciprocal.error", (2**63 - 2**32 - 1) - rough * top, 2**32)
    small, gain = steps.natural("a small error", 2**13 - error), error + 2**31
    exact = rough * gain
    steps.natural(
        "no overshoot",
        2**94 - exact * (top + 1),
        below * gain,
        (2**32 - rough) * gain,
        error * error,
    )
    steps.natural("no wrap", 2**63 - 1 - exact, exact * (top - 2**31))
    inverse, under, over = steps.floor("_reciprocal.return", exact, 2**31)
    bounds = steps.holds(
        "the reciprocal",
        inverse * (top + 1) <= 2**63,
        (inverse + 1) * top >= 2**63 - 2**33 - 2**28,
        because=[under * (top + 1), over * top, above * gain, error * small],
    )
    return steps.argument.knowing(bounds)


def _digits(steps: Algebra, quotient: Int, sticky: Word) -> Bool:
    """Show that the quotient is the floor, and `sticky` 0 just if that is exact. Give its range."""
    dividend, divisor, inverse, top, leading = (
        steps.value(f"_quotient.{name}")
        for name in ("dividend", "divisor", "inverse", "top", "leading")
    )
    low = steps.natural(
        "a low inverse", 2**91 - inverse * divisor, inverse * ((top + 1) * 2**28 - divisor)
    )
    close = steps.natural(
        "a close inverse",
        inverse * divisor - (2**91 - SHORTFALL),
        (inverse + 1) * (divisor - top * 2**28),
    )

    first, below, above = steps.floor("_quotient.first", leading * inverse, 2**32)
    exact = dividend * 2**32 - first * divisor
    steps.natural("the first digit is low", exact, below * divisor, low * leading)
    steps.natural("the first digit is close", 5 * 2**60 - exact, above * divisor, close * leading)
    rest = steps.equal("_quotient.rest", exact)

    high = Whole(prim.zext(prim.lshr(steps.argument.term("_quotient.rest"), 32), 32))
    fine, below, above = steps.floor("_quotient.fine", high * inverse, 2**32)
    exact = rest * 2**27 - fine * divisor
    steps.natural("the second digit is low", exact, below * divisor, low * high)
    steps.natural("the second digit is close", divisor * 15 - exact, above * divisor, close * high)
    steps.natural("the second digit is short", 2**31 - fine)
    second, below, above = steps.floor("_quotient.second", fine + 15, 16)
    exact = rest * 2**23 - second * divisor
    steps.holds(
        "a small remainder",
        0 - divisor < exact,
        exact < divisor,
        because=[below * divisor, above * divisor],
    )
    remainder = steps.equal("_quotient.remainder", exact, is_signed=True)
    steps.holds(
        "a digit to take from",
        prim.any_(remainder >= 0, second > 0),
        because=[(0 - second) * divisor],
    )

    whole = Whole(quotient)
    left = dividend * 2**55 - whole * divisor
    steps.holds(
        "the quotient", left >= 0, left < divisor, prim.eq(left.equals(0), prim.eq(sticky, 0))
    )
    steps.argument.hide(quotient, sticky)
    return steps.holds(
        "its range",
        whole >= 2**53,
        whole < 2**55,
        because=[(2**53 - 1 - whole) * divisor, (whole - 2**55) * divisor],
    )


@strategy("fdiv@64/divide_in_two_digits")
def digits_of_the_quotient(proof: Proof) -> None:
    """The digits are the floor of the significands' quotient, and the rule rounds that rightly."""
    estimate = Estimate(proof, "_quotient.top", 2**31)
    argument, (a, b) = estimate.argument, proof.trace.operands
    x, y = (Number(prim.magnitude(operand)) for operand in (a, b))
    dividend, divisor, leading = (
        argument.term(f"_quotient.{name}") for name in ("dividend", "divisor", "leading")
    )
    quotient, sticky = map(argument.term, proof.trace.named("_quotient.return"))
    are_ordinary = prim.all_(is_ordinary(a), is_ordinary(b))

    operands = argument.knowing(are_ordinary)
    operands.show(
        "the significands",
        prim.eq(dividend, prim.shl(x.normalized, DIVIDEND_LEAD - DOUBLE.fraction_bits)),
        prim.eq(divisor, prim.shl(y.normalized, DIVISOR_LEAD - DOUBLE.fraction_bits)),
    )
    ranges = operands.show(
        "their top words",
        prim.ult(prim.sub(dividend, 1 << DIVIDEND_LEAD), 1 << DIVIDEND_LEAD),
        prim.ult(prim.sub(divisor, 1 << DIVISOR_LEAD), 1 << DIVISOR_LEAD),
        prim.eq(prim.zext(leading, 64), prim.lshr(dividend, DIVIDEND_LEAD - 31)),
        prim.eq(prim.zext(estimate.top, 64), prim.lshr(divisor, DIVISOR_LEAD - 31)),
    )
    numbers = _newton_step(estimate)
    numbers.facts.insert(0, ranges)
    numbers.hide(dividend, divisor, leading)
    in_range = _digits(Algebra(numbers), quotient, sticky)

    argument.hide(argument.term("_quotient.first"), argument.term("_quotient.last"))
    argument.show("any quotient is short", prim.ult(quotient, 2**56))
    argument.hide(quotient, sticky)
    ordinary, special = argument.either_way(are_ordinary)
    special.show("zeros, infinities and NaNs", argument.statement.goal)
    # The divisor was moved one place further than the dividend, and the floor is doubled here.
    doubled, exponent = prim.shl(quotient, 1), prim.sub(prim.sub(x.exponent, y.exponent), 55)
    negative = prim.xor(prim.is_negative(a), prim.is_negative(b))
    result = nearest(negative, to_odd(doubled, prim.nonzero(sticky)), exponent)
    ordinary.facts.append(in_range)
    conclude(ordinary, "the rounding", result, is_fine(doubled, exponent))
    check_the_definition(proof)
