"""The square root of a double, from the error of each step. Names are the rule's variables."""

from __future__ import annotations

from lowtide.ops import prim
from lowtide.ops.expr import BOOL, FALSE, I64, Bool, Int
from lowtide.ops.ieee import DOUBLE
from lowtide.prove.lemmas.softfloat.algebra import Algebra, squares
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

# The true root has 63 bits before the point if the radicand is moved this far: 10 to round off.
SCALE, PLACE = 62, 2**10
# The most by which inverse * true root falls short of 2^94: Newton's step, and two floors.
SHORTFALL = 9 * 2**62
# In the first digit's last places, that shortfall is 9, and two more floors lose 2 each.
MOST_GAP = 13 * 2**31


def _newton_step(estimate: Estimate) -> Argument:
    """With rough^2 * top = 2^94 (1 - 2e), the step leaves 2^94 (1 - 3e^2 - 2e^3), less floors."""
    steps = Algebra(estimate.bound(lambda rough: prim.lshr(prim.mul(rough, rough), 32), 2**62))
    rough, top = Whole(estimate.rough), Whole(estimate.top)
    weight = Whole(prim.lshr(prim.mul(*[prim.zext(estimate.rough, 64)] * 2), 32))
    square = rough * rough
    steps.holds(
        "the rough square",
        square * top >= 2**94 - 2**77,
        square * top <= 2**94 - 2**66,
        because=[(square - weight * 2**32) * top, ((weight + 1) * 2**32 - square) * top],
    )
    root, below, above = steps.floor("_inverse_root.root", rough * top, 2**32)
    steps.holds(
        "the rough product",
        root * rough >= 2**62 - 2**45 - 2**32,
        root * rough <= 2**62 - 2**34,
        because=[below * rough, above * rough],
    )
    error, under, over = steps.floor(
        "_inverse_root.error", (2**62 - 2**33 - 1) - root * rough, 2**32
    )
    high = steps.natural(
        "the error is low", (2**30 - error) * 2**64 - square * (top + 1), above * rough
    )
    low = steps.natural(
        "the error is close", square * top - (2**30 - 3 - error) * 2**64, below * rough
    )
    small, gain = steps.natural("a small error", 2**13 - error), error + 2**31
    exact = rough * gain
    steps.natural(
        "no overshoot",
        2**156 - exact * exact * (top + 1),
        high * (gain * gain),
        error * error * error,
    )
    # The floors take 3 * 2^126 of this, and 3e^2 less than 2^122.
    steps.natural(
        "no undershoot",
        exact * exact * top - (2**156 - 49 * 2**122),
        low * (gain * gain),
        small * error,
        small * (error * error),
    )
    steps.natural(
        "no wrap",
        2**63 - 1 - exact,
        exact * exact * (top - 2**30),
        squares(exact, Whole(2**63)),
    )
    inverse, under, over = steps.floor("_inverse_root.return", exact, 2**31)
    bounds = steps.holds(
        "the inverse root",
        inverse * inverse * (top + 1) <= 2**94,
        (inverse + 1) * (inverse + 1) * top >= 2**94 - 49 * 2**60,
        because=[
            under * ((exact + inverse * 2**31) * (top + 1)),
            over * ((exact + (inverse + 1) * 2**31) * top),
        ],
    )
    return steps.argument.knowing(bounds)


class _TrueRoot:
    """Unknowns for the floor of sqrt(radicand * 2^SCALE), and for whether that is inexact."""

    def __init__(self, radicand: Whole) -> None:
        self.digits, self.inexact = I64.parameter(), BOOL.parameter()
        self.floor = floor = Whole(self.digits)
        excess = radicand * 2**SCALE - floor * floor
        self.definition = [excess >= 0, excess <= floor * 2, prim.eq(self.inexact, excess > 0)]


def _first_digit(steps: Algebra, true: Whole) -> tuple[Whole, Whole, Whole]:
    """Give how far `first` is below the true root, and the two bounds on inverse * true."""
    radicand, inverse, top = map(
        steps.value, ("_root.radicand", "_root.inverse", "_inverse_root.top")
    )
    under, over = (top + 1) * 2**94 - true * true, (true + 1) * (true + 1) - top * 2**94
    product, larger, least = inverse * true, (inverse + 1) * (true + 1), Whole(2**94 - 25 * 2**60)
    low = steps.natural(
        "a low inverse", 2**94 - product, under * inverse * inverse, squares(product, Whole(2**94))
    )
    steps.natural(
        "a close inverse",
        larger - least,
        over * ((inverse + 1) * (inverse + 1)),
        squares(least, larger),
    )
    close = steps.natural("after two floors", product - (2**94 - SHORTFALL))

    first, exact = steps.value("_root.first"), top * inverse
    steps.natural(
        "a low square", top * 2**94 - exact * exact, (2**94 - inverse * inverse * top) * top
    )
    steps.natural("no wrap", 2**63 - 1 - exact, squares(exact, Whole(2**63)))
    steps.holds("the first digit", first * 2**31 <= exact, exact < (first + 2) * 2**31)
    steps.argument.hide(steps.argument.term("_root.first"))
    moved = first * 2**31
    steps.natural("the first digit is low", radicand - first * first, squares(exact, moved))
    gap = steps.natural("below the root", true - moved, squares(moved, true + 1))
    near = steps.natural("the first digit is close", MOST_GAP - gap, under * inverse, close * true)
    steps.natural("a short rest", 2**37 - 1 - (radicand - first * first), near * (true + moved))
    steps.equal("_root.rest", radicand - first * first)
    return gap, low, close


def _second_digit(steps: Algebra, true: Whole) -> Bool:
    """The root is at most one unit of the true root above it, and less than 1.5 places below."""
    gap, low, close = _first_digit(steps, true)
    argument = steps.argument
    rest, inverse = steps.value("_root.rest"), steps.value("_root.inverse")
    word = argument.term("_root.leading")
    is_cut = prim.eq(word, prim.zext(prim.lshr(argument.term("_root.rest"), 5), 32))
    argument.facts.append(argument.knowing().show("the rest's top", is_cut))
    argument.hide(word)
    leading = Whole(word)
    fine, _, _ = steps.floor("_root.fine", leading * inverse, 2**32)
    cut, excess = rest - leading * 32, rest * 2**SCALE - gap * (true * 2 - gap)
    steps.natural(
        "the second digit is low",
        gap + 1 - fine * 16,
        *(x * inverse for x in (cut, true * 2 - excess, gap * gap)),
        low * (gap + 1),
    )
    # Of these 256, the inverse's error takes 59, Newton's own 85 and two floors 32.
    steps.natural(
        "the second digit is close",
        fine * 16 + 256 - gap,
        *(x * inverse for x in (32 - cut, excess)),
        close * gap,
        (MOST_GAP - gap) * gap,
        (2**32 - inverse) * (gap * gap),
    )
    left = true - steps.value("_root.root") * PLACE
    return steps.holds("the root", left >= -1, left < 3 * PLACE // 2 - 1)


def _rounding(steps: Algebra, true: _TrueRoot, root: Int, increment: Int) -> Bool:
    """The increment says whether the true root is beyond half a place. It is never just there."""
    whole, floor = Whole(root), true.floor
    moved, half = whole * PLACE, whole * PLACE + PLACE // 2
    margin = whole * (whole + 1) - steps.value("_root.radicand") * 2**42
    steps.holds(
        "a small margin",
        margin >= -(2**62),
        margin < 2**62,
        because=[squares(floor + 1, moved), squares(moved + 2 * PLACE, floor)],
    )
    steps.holds("the increment", prim.eq(increment, prim.zext(margin < 0, 32)))
    steps.argument.hide(increment)
    is_beyond = prim.any_(floor > half, prim.all_(floor.equals(half), true.inexact))
    return steps.holds(
        "the side",
        prim.ite(prim.eq(increment, 0), floor < half, prim.all_(prim.eq(increment, 1), is_beyond)),
        because=[squares(floor, half), squares(floor + 1, half)],
    )


@strategy("fsqrt@64/root_in_two_digits")
def digits_of_the_root(proof: Proof) -> None:
    """The digits and the increment round the significand's root, and the rule packs them."""
    estimate = Estimate(proof, "_inverse_root.top", 2**30)
    argument, (a,) = estimate.argument, proof.trace.operands
    radicand = argument.term("_root.radicand")
    root, increment = map(argument.term, proof.trace.named("_root.return"))
    top_word = argument.knowing().show(
        "the top word",
        prim.ule(2**62, radicand),
        prim.eq(prim.zext(estimate.top, 64), prim.lshr(radicand, 32)),
    )
    steps, true = Algebra(_newton_step(estimate)), _TrueRoot(Whole(radicand))
    steps.argument.facts = [top_word, *steps.argument.facts, *true.definition]
    steps.argument.hide(radicand)
    in_range = steps.holds(
        "the true root",
        true.floor >= 2**62,
        true.floor < 2**63,
        because=[squares(Whole(2**62), true.floor + 1), squares(true.floor, Whole(2**63))],
    )
    is_near = _second_digit(steps, true.floor)
    steps.argument.hide(root)
    steps.argument.facts = [in_range, is_near, *true.definition]
    side = _rounding(steps, true, root, increment)

    argument.hide(root, increment)
    argument.facts += [in_range, is_near, side]
    ordinary, special = argument.either_way(
        prim.all_(is_ordinary(a), prim.not_(prim.is_negative(a)))
    )
    special.show("zeros, infinities, NaNs and negatives", argument.statement.goal)
    # The radicand is moved as far up as leaves an even exponent.
    x = Number(prim.magnitude(a))
    shift = prim.add(prim.and_(x.exponent, 1), 62 - DOUBLE.fraction_bits)
    exponent = prim.ashr(prim.sub(prim.sub(x.exponent, shift), SCALE), 1)
    is_moved = prim.eq(radicand, prim.shl(x.normalized, prim.zext(shift, 64)))
    result = nearest(FALSE, to_odd(true.digits, true.inexact), exponent)
    conclude(ordinary, "the rounding", result, is_moved, is_fine(true.digits, exponent))
    check_the_definition(proof)
