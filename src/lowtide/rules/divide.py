"""Division of words from a float reciprocal, and what every width shares.

In the derivations u = 2^-23, the largest relative size of one ULP. A reciprocal errs by 2.5u, and
each other float step by u in either direction.
"""

from __future__ import annotations

from collections.abc import Callable

from lowtide.ops.boundary import as_float, float_bits, select
from lowtide.ops.convert import f2i32, f2u32, i2f32, u2f32
from lowtide.ops.expr import Bool, Float, Int, Single, Word
from lowtide.ops.floating import ffma, frcp
from lowtide.ops.integer import (
    iabs,
    idiv,
    ilt,
    imod,
    ine,
    irem,
    ishr,
    udiv,
    uge,
    ult,
    umod,
    umul_high,
)
from lowtide.ops.order import fmax, umin
from lowtide.ops.table import AnyOperation
from lowtide.rules.registry import rule

VULKAN_RECIPROCAL = {frcp: 2.5}
EXPONENT_STEP = 1 << 23


def nudged_reciprocal(x: Float, steps: int) -> Single:
    """1 / x, moved away from zero by `steps` floats. Each step is between u/2 and u."""
    return as_float(float_bits(frcp(x)) + steps)


def sign_mask(x: Int) -> Int:
    """All ones if x is negative, else zero."""
    return ishr(x, x.width - 1)


def negated_by(mask: Int, x: Int) -> Int:
    """-x where the mask is all ones, x where it is zero."""
    return (x ^ mask) - mask


class Estimate:
    """Two digits of a quotient. They are short by at most 1, so `rest` is below twice `d`."""

    def __init__(self, n: Word, d: Word, digit: Callable[[Word], Word]) -> None:
        first = digit(n)
        after_first = n - first * d
        second = digit(after_first)
        self.d = d
        self.digits = first + second
        self.rest = after_first - second * d

    def quotient(self) -> Word:
        return self.digits + select(uge(self.rest, self.d), 1, 0)

    def remainder(self) -> Word:
        # rest - d wraps above rest exactly when rest is already below d.
        return umin(self.rest, self.rest - self.d)


def _by_integer_reciprocal(n: Word, d: Word) -> Estimate:
    """Digits by multiply-high with an integer z <= x = 2^32 / d.

    With g = x - z, the first digit leaves less than d (1 + g), and the second is then low by
    under g (1 + g) / x before it is truncated. That must be at most 1.

    Scaling by 1 - 2^-17 outweighs the 6.5u of error. Alone it would give z = 1 for d just below
    2^31, where the quotient can be 2; adding 2.5 * 2^-17 lifts z to 2 there, and keeps it below x
    from x = 3 on. A divisor of 2^31 or more is converted as negative and gives z = 0, which is
    enough for a quotient of 0 or 1.
    """
    scaled = ffma(frcp(i2f32(d)), 2.0**32 - 2.0**15, 2.5 * 2.0**-17)
    inverse = f2u32(fmax(scaled, 0.0))
    return Estimate(n, d, lambda rest: umul_high(rest, inverse))


def _of_magnitudes(n: Word, d: Word) -> Estimate:
    """The same for |n| and |d|, which are at most 2^31, so a plain bias does.

    One integer add scales by 2^32 and takes off 8 floats: at least the 3.5u of error.
    """
    inverse = f2u32(nudged_reciprocal(u2f32(iabs(d)), 32 * EXPONENT_STEP - 8))
    return Estimate(iabs(n), iabs(d), lambda rest: umul_high(rest, inverse))


def _by_float_reciprocal(n: Word, d: Word) -> Estimate:
    """Digits by float multiplies.

    12 floats of bias are at least 6u, above the 5.5u of error, so no digit overshoots. Each is
    low by under 18u, and 2^32 (18u)^2 is far below 1.
    """
    inverse = nudged_reciprocal(u2f32(d), -12)
    return Estimate(n, d, lambda rest: f2u32(u2f32(rest) * inverse))


@rule(udiv, 32, assumes=VULKAN_RECIPROCAL)
def quotient_by_mul_high(n: Int, d: Int, /) -> Int:
    """Take two digits by multiply-high with an integer reciprocal, and correct once."""
    return _by_integer_reciprocal(n, d).quotient()


@rule(umod, 32, assumes=VULKAN_RECIPROCAL)
def remainder_by_mul_high(n: Int, d: Int, /) -> Int:
    """Take two digits by multiply-high with an integer reciprocal, and correct what is left."""
    return _by_integer_reciprocal(n, d).remainder()


@rule(udiv, 32, assumes=VULKAN_RECIPROCAL)
def quotient_by_floats(n: Int, d: Int, /) -> Int:
    """Take two digits by float multiplies with a reciprocal biased low, and correct once."""
    return _by_float_reciprocal(n, d).quotient()


@rule(umod, 32, assumes=VULKAN_RECIPROCAL)
def remainder_by_floats(n: Int, d: Int, /) -> Int:
    """Take two digits by float multiplies with a reciprocal biased low, and correct the rest."""
    return _by_float_reciprocal(n, d).remainder()


@rule(idiv, 32, assumes=VULKAN_RECIPROCAL)
def signed_quotient_by_mul_high(n: Int, d: Int, /) -> Int:
    """Divide the magnitudes by multiply-high, and restore the sign."""
    return negated_by(sign_mask(n ^ d), _of_magnitudes(n, d).quotient())


@rule(irem, 32, assumes=VULKAN_RECIPROCAL)
def signed_remainder_by_mul_high(n: Int, d: Int, /) -> Int:
    """Divide the magnitudes by multiply-high, and give the remainder the dividend's sign."""
    return negated_by(sign_mask(n), _of_magnitudes(n, d).remainder())


# For operands of 16 bits one float multiply is enough. 16 floats of bias make it high by between
# 4.5u and 20u, so an exact multiple never falls short, and 2^16 * 20u < 1 keeps it from reaching
# the next quotient.
SHORT_BIAS = 16


def short_signed_quotient(n: Word, d: Word) -> Word:
    """n / d, for operands whose magnitudes are at most 2^16."""
    return f2i32(i2f32(n) * nudged_reciprocal(i2f32(d), SHORT_BIAS))


def _both_short(n: Int, d: Int) -> Bool:
    return ult(n | d, 1 << 16)


@rule(udiv, 32, when=_both_short, assumes=VULKAN_RECIPROCAL)
def short_quotient(n: Int, d: Int, /) -> Int:
    """Multiply once by a reciprocal biased high: operands of 16 bits leave room for its error."""
    return f2u32(u2f32(n) * nudged_reciprocal(u2f32(d), SHORT_BIAS))


@rule(idiv, (32, 64))
def quotient_of_magnitudes(n: Int, d: Int, /) -> Int:
    """Divide the magnitudes, and negate the quotient if the signs differ."""
    return negated_by(sign_mask(n ^ d), udiv(iabs(n), iabs(d)))


@rule(irem, (32, 64))
def remainder_of_magnitudes(n: Int, d: Int, /) -> Int:
    """Divide the magnitudes, and give the remainder the dividend's sign."""
    return negated_by(sign_mask(n), umod(iabs(n), iabs(d)))


@rule(umod, (32, 64))
def remainder_from_quotient(n: Int, d: Int, /) -> Int:
    """Subtract the quotient times the divisor."""
    return n - udiv(n, d) * d


@rule(irem, (32, 64))
def signed_remainder_from_quotient(n: Int, d: Int, /) -> Int:
    """Subtract the quotient times the divisor."""
    return n - idiv(n, d) * d


def with_divisor_sign(remainder: Int, d: Int) -> Int:
    """Turn a remainder with the dividend's sign into one with the divisor's."""
    return select(ine(remainder, 0) & ilt(remainder ^ d, 0), remainder + d, remainder)


@rule(imod, (32, 64))
def modulus_from_remainder(n: Int, d: Int, /) -> Int:
    """Add the divisor to a remainder of the other sign."""
    return with_divisor_sign(irem(n, d), d)


@rule(imod, (32, 64))
def modulus_from_quotient(n: Int, d: Int, /) -> Int:
    """Subtract the quotient times the divisor, and add the divisor if the sign is wrong."""
    return with_divisor_sign(signed_remainder_from_quotient(n, d), d)


# For each remainder: the quotient that it can share, and the rule that does.
FROM_QUOTIENT: dict[AnyOperation, tuple[AnyOperation, Callable[[Int, Int], Int]]] = {
    umod: (udiv, remainder_from_quotient),
    irem: (idiv, signed_remainder_from_quotient),
    imod: (idiv, modulus_from_quotient),
}
