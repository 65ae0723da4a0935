"""Unsigned 64-bit division: four digits of about 18 bits from one float reciprocal.

The reciprocal is biased down by 16 floats, so every estimate is low, by less than e = 25u of its
value (u = 2^-23). No operand is normalised.
"""

from __future__ import annotations

from lowtide.ops.boundary import hi, lo, pack, select
from lowtide.ops.convert import f2u32, u2f32
from lowtide.ops.expr import Bool, Int, Single
from lowtide.ops.floating import ffma
from lowtide.ops.integer import ieq, udiv, umod, usub_borrow
from lowtide.ops.order import imax
from lowtide.rules.divide import VULKAN_RECIPROCAL, nudged_reciprocal, sign_mask
from lowtide.rules.int64 import fit_words
from lowtide.rules.registry import rule


def _approximately(x: Int) -> Single:
    return ffma(u2f32(hi(x)), 2.0**32, u2f32(lo(x)))


class ThreeDigits:
    """Most of a quotient. What is left of the dividend, `rest`, is below 2^15 d."""

    def __init__(self, n: Int, d: Int) -> None:
        self.inverse = nudged_reciprocal(_approximately(d), -16)

        # Two digits divide the high word. Both are 0 unless d fits a word, so lo(d) serves as d.
        first = f2u32(u2f32(hi(n)) * self.inverse)
        after_first = hi(n) - first * lo(d)
        # A low estimate of (r + 1) / d cannot overshoot r / d. It is exact for d < 2^18, and for
        # larger d it leaves a quotient below 2^32 (1 + 26u).
        second = f2u32(ffma(u2f32(after_first), self.inverse, self.inverse))
        after_second = after_first - second * lo(d)

        # Weighting the high word by 2^32 (1 - 32u) keeps this digit inside a word.
        weighted = ffma(u2f32(after_second), 2.0**32 - 2.0**14, u2f32(lo(n)))
        third = f2u32(weighted * self.inverse)

        self.digits = pack(third, first + second)
        self.rest = pack(lo(n), after_second) - d * pack(third, 0)


@rule(udiv, 64, assumes=VULKAN_RECIPROCAL)
def quotient_by_four_digits(n: Int, d: Int, /) -> Int:
    """Take four digits from one float reciprocal; the last remainder's sign corrects them."""
    start = ThreeDigits(n, d)
    # The estimate is low by under 2^15 e < 0.1, so with 0.25 added it is right or 1 too large.
    last = f2u32(ffma(_approximately(start.rest), start.inverse, 0.25))
    too_large = sign_mask(hi(start.rest - d * pack(last, 0)))
    # A true remainder of 2^63 or more looks negative too, but then the digit is 0.
    return start.digits + pack(imax(last + too_large, 0), 0)


@rule(umod, 64, assumes=VULKAN_RECIPROCAL)
def remainder_by_four_digits(n: Int, d: Int, /) -> Int:
    """Take four digits from one float reciprocal, and subtract the divisor once more if it fits."""
    start = ThreeDigits(n, d)
    last = f2u32(_approximately(start.rest) * start.inverse)
    rest = start.rest - d * pack(last, 0)
    low_borrow, high = usub_borrow(lo(rest), lo(d)), hi(rest) - hi(d)
    # At most one of the high word's two borrows is set, so they are equal only if d fits.
    fits = ieq(usub_borrow(hi(rest), hi(d)), usub_borrow(high, low_borrow))
    return select(fits, pack(lo(rest) - lo(d), high - low_borrow), rest)


@rule(udiv, 64, when=fit_words)
def quotient_of_words(n: Int, d: Int, /) -> Int:
    """Divide the low words, as the high words are zero."""
    return pack(udiv(lo(n), lo(d)), 0)


@rule(umod, 64, when=fit_words)
def remainder_of_words(n: Int, d: Int, /) -> Int:
    """Divide the low words, as the high words are zero."""
    return pack(umod(lo(n), lo(d)), 0)


def _divisor_fits_word(n: Int, d: Int) -> Bool:
    return ieq(hi(d), 0)


@rule(umod, 64, when=_divisor_fits_word)
def remainder_in_one_word(n: Int, d: Int, /) -> Int:
    """The remainder fits a word as the divisor does, so the low words give it."""
    return pack(lo(n) - lo(udiv(n, d)) * lo(d), 0)
