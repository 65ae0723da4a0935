"""The square root of a double, from the error of each step. Names are the rule's variables."""

from __future__ import annotations

from lowtide.ops import prim
from lowtide.ops.expr import BOOL, I64, Bool, Int
from lowtide.prove.lemmas.softfloat.algebra import Algebra
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.lemmas.softfloat.definition import (
    Number,
)
from lowtide.prove.lemmas.softfloat.estimate import Estimate
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.whole import Whole

# The true root has 63 bits before the point if the radicand is moved this far: 10 to round off.
SCALE, PLACE = 62, 2**10
# The most by which inverse * true root falls short of 2^94: Newton's step, and two floors.
SHORTFALL = 9 * 2**62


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
    steps.argument.facts[1:-1] = []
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
    low = steps.natural("and close", square * top - (2**30 - 3 - error) * 2**64, below * rough)
    small, gain = steps.natural("and small", 2**13 - error), error + 2**31
    exact = rough * gain
    steps.natural(
        "no overshoot",
        2**156 - exact * exact * (top + 1),
        high * (gain * gain),
        error * error * error,
    )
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
        (exact - 2**63) * (exact + 2**63),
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


def _digits(steps: Algebra, digits: Int, inexact: Bool) -> Bool:
    """Show that the rule's root and increment round the true root, whose floor is `digits`."""
    argument, true = steps.argument, Whole(digits)
    radicand, inverse = steps.value("_root.radicand"), steps.value("_root.inverse")
    top, scaled = steps.value("_inverse_root.top"), radicand * 2**SCALE
    reached, beyond = scaled - true * true, (true + 1) * (true + 1) - scaled - 1
    argument.facts += [reached >= 0, beyond >= 0, prim.eq(inexact, reached > 0)]
    in_range = steps.holds(
        "the true root",
        true >= 2**62,
        true < 2**63,
        because=[(2**62 - 1 - true) * (true + 1 + 2**62), (true - 2**63) * (true + 2**63)],
    )
    under, over = (top + 1) * 2**94 - true * true, (true + 1) * (true + 1) - top * 2**94
    product, larger, floor = inverse * true, (inverse + 1) * (true + 1), 2**94 - 25 * 2**60
    low = steps.natural(
        "a low inverse",
        2**94 - product,
        under * (inverse * inverse),
        (product - 2**94) * (product + 2**94),
    )
    steps.natural(
        "a close one",
        larger - floor,
        over * ((inverse + 1) * (inverse + 1)),
        (floor - larger) * (larger + floor),
    )
    close = steps.natural("after two floors", product - (2**94 - SHORTFALL))

    half = Whole(argument.term(argument.proof.trace.named("_root.first").args[0]))
    steps.natural(
        "no wrap",
        2**63 - 1 - top * inverse,
        under * 0,
        (top * inverse - 2**63) * (top * inverse + 2**63),
        (2**94 - inverse * inverse * (top + 1)) * top,
        inverse * inverse * top,
    )
    first = steps.value("_root.first")
    below, above = top * inverse - first * 2**31, (first + 2) * 2**31 - top * inverse
    steps.holds("the first digit", below >= 0, above > 0)
    argument.hide(argument.term("_root.first"))
    exact = radicand - first * first
    steps.natural(
        "it is low",
        exact,
        below * (top * inverse + first * 2**31),
        (2**94 - inverse * inverse * (top + 1)) * top,
        inverse * inverse * top,
    )
    gap = true - first * 2**31
    steps.natural("below the root", gap, (0 - gap - 1) * (first * 2**31 + true + 1))
    near = steps.natural("and close", 13 * 2**31 - gap, under * inverse, close * true)
    steps.natural("a short rest", 2**37 - 1 - exact, near * (true + first * 2**31))
    rest = steps.equal("_root.rest", exact)

    high = Whole(prim.zext(prim.lshr(argument.term("_root.rest"), 5), 32))
    fine, below, above = steps.floor("_root.fine", high * inverse, 2**32)
    excess = rest * 2**SCALE - gap * (true + first * 2**31)
    steps.natural(
        "the second digit is low",
        gap + 1 - fine * 16,
        (rest - high * 32) * inverse,
        (true * 2 - excess) * inverse,
        low * (gap + 1),
        gap * gap * inverse,
    )
    steps.natural(
        "and close",
        fine * 16 + 256 - gap,
        (high * 32 + 32 - rest) * inverse,
        excess * inverse,
        close * gap,
        near * gap,
        (2**32 - inverse) * (gap * gap),
    )
    root = steps.value("_root.root")
    left = true - root * PLACE
    steps.holds("the root", left >= -1, left < 3 * PLACE // 2 - 1)
    return in_range


@strategy("fsqrt@64/root_in_two_digits")
def digits_of_the_root(proof: Proof) -> None:
    estimate = Estimate(proof, "_inverse_root.top", 2**30)
    argument, (a,) = estimate.argument, proof.trace.operands
    x, radicand = Number(prim.magnitude(a)), argument.term("_root.radicand")
    ranges = argument.knowing().show(
        "the top word",
        prim.ule(2**62, radicand),
        prim.eq(prim.zext(estimate.top, 64), prim.lshr(radicand, 32)),
    )
    numbers = _newton_step(estimate)
    numbers.facts.insert(0, ranges)
    numbers.hide(radicand)
    digits, inexact = I64.parameter(), BOOL.parameter()
    _digits(Algebra(numbers), digits, inexact)
