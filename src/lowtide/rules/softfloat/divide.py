"""Quotients and square roots of doubles.

Both start from a single's estimate, pushed low, and one integer Newton step takes it to about 29
bits. That gives two digits, and an exact remainder settles the rounding. No float step feeds
another but through a conversion or its bits, so there is nothing to fuse or to reassociate.
"""

from __future__ import annotations

from lowtide.ops.boundary import as_float, float_bits, hi, lo, pack, pack_double, select
from lowtide.ops.convert import f2u32, u2f32
from lowtide.ops.expr import Float, Int, Single, Word
from lowtide.ops.floating import fdiv, frcp, frsq, fsqrt
from lowtide.ops.ieee import SINGLE
from lowtide.ops.integer import uge, ult, umul_high, ushr
from lowtide.ops.order import umax, umin
from lowtide.rules.divide import sign_mask
from lowtide.rules.int64 import wide_product
from lowtide.rules.registry import rule
from lowtide.rules.softfloat.parts import (
    BIAS,
    FRACTION_BITS,
    INFINITY,
    NAN,
    magnitude,
    packed,
    round_any,
    saturated,
    signed,
)
from lowtide.rules.softfloat.shifts import TOP_BIT, nudged_left, spill_left

# In ULP. It outweighs the estimate's error and the conversion's, which come to 9 at most, and
# leaves the estimate low by less than 2^-18, whose square is too small to matter.
PUSH = 16
DIVIDEND_LEAD, DIVISOR_LEAD = 58, 59
LAST_DIGIT_BITS = 23


def _low_estimate(estimate: Single, exponent: int) -> Word:
    """A little less than estimate * 2^exponent."""
    return f2u32(as_float(float_bits(estimate) + ((exponent << SINGLE.fraction_bits) - PUSH)))


def _reciprocal(top: Word) -> Word:
    """At most 2^63 / (top + 1), for top >= 2^31, and within 2^-29 of 2^63 / top."""
    rough = _low_estimate(frcp(u2f32(top)), 63)
    # The product's floor loses less than 1, and so does using top for top + 1.
    error = (TOP_BIT - 2) - umul_high(rough, top)
    return rough + umul_high(rough, error << 1)


def _quotient(dividend: Int, divisor: Int) -> tuple[Int, Word]:
    """The floor of dividend * 2^55 / divisor, and a word that is 0 only if that is exact."""
    # The forced bit keeps the estimate in range for a zero divisor.
    top = hi(nudged_left(divisor, 63 - DIVISOR_LEAD)) | TOP_BIT
    inverse, leading = _reciprocal(top), hi(nudged_left(dividend, 63 - DIVIDEND_LEAD))
    # This is short of dividend * 2^32 / divisor by less than 10, so the rest fits two words.
    first = umul_high(leading, inverse)
    rest = pack(0, lo(dividend)) - divisor * pack(first, 0)
    # The product has 4 bits to spare and is short by less than 15. Rounded up, it is within 1.
    fine = umul_high(hi(rest), inverse)
    second = ushr(fine + 15, 4)
    remainder = nudged_left(rest, LAST_DIGIT_BITS) - divisor * pack(second, 0)
    last = second + sign_mask(hi(remainder))
    return spill_left(first, LAST_DIGIT_BITS) + pack(last, 0), lo(remainder) | hi(remainder)


@rule(fdiv, 64, assumes={frcp: 2.5})
def divide_in_two_digits(a: Float, b: Float, /) -> Float:
    """Refine a single's reciprocal, take two digits of the quotient, and round by the remainder."""
    x, y = magnitude(a), magnitude(b)
    quotient, sticky = _quotient(x.normalized(DIVIDEND_LEAD), y.normalized(DIVISOR_LEAD))
    # Equal significands give 2^54, one place above the lowest leading bit.
    lead = FRACTION_BITS + 1
    excess = ushr(hi(quotient), lead + 1 - 32)

    # Zeros and infinities force an underflow or an overflow, and a NaN if they ask for both.
    vanishes, explodes = x.is_zero | y.is_special, y.is_zero | x.is_special
    base = select(vanishes, -64, select(explodes, 2 * BIAS + 1, x.rank - y.rank + (BIAS - 2)))
    bits = saturated(round_any(quotient, sticky, base, lead, excess))
    is_nan = ult(INFINITY, umax(x.size, y.size)) | vanishes & explodes
    return signed(pack(lo(bits), select(is_nan, NAN, hi(bits))), hi(a) ^ hi(b))


def _inverse_root(top: Word) -> Word:
    """At most 2^47 / sqrt(top + 1), for top >= 2^30, and within 2^-28 of 2^47 / sqrt(top)."""
    rough = _low_estimate(frsq(u2f32(top)), 47)
    # Each product's floor loses less than 1, and so does using top for top + 1.
    root = umul_high(rough, top)
    error = (2**30 - 3) - umul_high(root, rough)
    return rough + umul_high(rough, error << 1)


def _root(radicand: Int) -> tuple[Int, Word]:
    """The root of radicand * 2^42 cut to an integer, and what rounds it, for a radicand >= 2^62."""
    inverse = _inverse_root(hi(radicand))
    # This is short of the radicand's root by less than 16, so the rest is below 2^37.
    first = umul_high(hi(radicand), inverse) << 1
    rest = radicand - wide_product(first, first)
    # Newton's correction is rest / (2 * root). The product has 6 bits more than are needed of it.
    leading = hi(nudged_left(rest, 27))
    fine = umul_high(leading, inverse)
    root = spill_left(first, 21) + pack(ushr(fine, 6), 0)
    # The true root is less than 1.5 above, and never a tie. It is nearer the next integer just if
    # its square exceeds root * (root + 1), and the two are close enough to compare modulo 2^64.
    square = wide_product(lo(root), lo(root))
    bound = pack(lo(square), hi(square) + (lo(root) * hi(root) << 1)) + root
    return root, ushr(hi(bound) - (lo(radicand) << 10), 31)


# Direct3D allows an inverse square root 8 ULP, where Vulkan allows 2.
@rule(fsqrt, 64, assumes={frsq: 8})
def root_in_two_digits(a: Float, /) -> Float:
    """Refine a single's inverse root, take two digits of the root, and round by its square."""
    x = magnitude(a)
    # Twice the result's base, plus 1 if the exponent is odd and the significand must take it.
    doubled_base = x.rank + (BIAS - FRACTION_BITS - 2)
    normal = x.normalized(doubled_base & 1 | 62)
    # The least high word keeps the estimate in range for a zero.
    radicand = pack(lo(normal), umax(hi(normal), 1 << 30))
    root, increment = _root(radicand)
    bits = packed(root, ushr(doubled_base, 1), increment)

    # Zeros, infinity and positive NaNs stay as they are. Every other negative gives a NaN.
    stays = x.is_zero | uge(hi(a), INFINITY)
    special = select(x.is_zero, hi(a), umin(hi(a), NAN))
    return pack_double(select(stays, lo(a), lo(bits)), select(stays, special, hi(bits)))
