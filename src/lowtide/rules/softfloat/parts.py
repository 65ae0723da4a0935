"""Taking doubles apart, and rounding and packing them again.

A *base* is an exponent field less 1. Adding a significand with its hidden bit to a base gives the
right field, for a subnormal too, and so does a carry out of the rounding.
"""

from __future__ import annotations

from lowtide.ops.boundary import hi, lo, pack, pack_double, select
from lowtide.ops.expr import Bool, Float, Int, Word
from lowtide.ops.ieee import DOUBLE
from lowtide.ops.integer import ilt, ufind_msb, uge, ult, ushr, usub_borrow
from lowtide.ops.order import imax, umax, umin
from lowtide.rules.softfloat.shifts import TOP_BIT, nudged_right, shifted_left, shifted_right

BIAS, FRACTION_BITS = DOUBLE.bias, DOUBLE.fraction_bits
# The layout of the high word.
FIELD_SHIFT = FRACTION_BITS - 32
SIGN, INFINITY, NAN, ONE, HIDDEN_BIT = (
    bits >> 32 for bits in (DOUBLE.sign, DOUBLE.infinity, DOUBLE.nan, DOUBLE.one, DOUBLE.hidden_bit)
)
SPARE_BITS = 63 - FRACTION_BITS  # What a pair of words has beside a significand.


class Magnitude:
    """A double without its sign. If finite, it is significand * 2^(exponent - 1075)."""

    def __init__(self, low: Word, high: Word) -> None:
        self.low, self.high = low, high
        self.field = ushr(high, FIELD_SHIFT)
        self.exponent = umax(self.field, 1)
        # The high word of a normal's significand. A subnormal's own high word is below it.
        self.with_hidden_bit = high & (HIDDEN_BIT - 1) | HIDDEN_BIT
        self.significand = pack(low, umin(high, self.with_hidden_bit))
        self.is_special = uge(high, INFINITY)
        # One word that compares with zero and infinity as the whole magnitude does.
        self.size = high | umin(low, 1)
        self.msb = ufind_msb(self.significand)
        self.is_zero = ilt(self.msb, 0)
        # The leading bit is worth 2^(rank - 1075).
        self.rank = self.exponent + self.msb

    def normalized(self, lead: Word | int) -> Int:
        """The significand with its leading bit at `lead`."""
        return shifted_left(self.significand, lead - self.msb)


def magnitude(x: Float) -> Magnitude:
    return Magnitude(lo(x), hi(x) & (SIGN - 1))


def by_magnitude(a: Float, b: Float) -> tuple[Magnitude, Magnitude, Bool]:
    """The larger magnitude, the smaller, and whether the larger is b's. NaNs are the largest."""
    first, second = magnitude(a), magnitude(b)
    swap = ilt(first.high - usub_borrow(first.low, second.low), second.high)
    larger = Magnitude(select(swap, second.low, first.low), umax(first.high, second.high))
    smaller = Magnitude(select(swap, first.low, second.low), umin(first.high, second.high))
    return larger, smaller, swap


def rounds_up(whole: Word, fraction: Word, sticky: Word | int) -> Word:
    """1 if the nearest even integer is the next. A sticky word is 0 if no bit follows."""
    return usub_borrow(TOP_BIT, fraction | umin(whole & 1 | sticky, 1))


def packed(significand: Int, base: Word, increment: Word | int) -> Int:
    """The bits of a magnitude. They are at or above infinity's if it overflows."""
    return pack(lo(significand), hi(significand) + (base << FIELD_SHIFT)) + pack(increment, 0)


def round_top(value: Int, sticky: Word | int, base: Word) -> Int:
    """Round off the 11 low bits of a value whose top bit is the hidden bit."""
    whole, fraction = nudged_right(value, SPARE_BITS - 1)
    return packed(whole, base, rounds_up(lo(whole), fraction, sticky))


def round_any(value: Int, sticky: Word | int, base: Word, lead: int, excess: Word | int = 0) -> Int:
    """Round a value whose hidden bit would be at `lead` for this base, which may be negative.

    Its leading bit lies `excess` places higher, and below bit 63, so that a shift by 64 leaves
    less than a half. One shift drops the excess and makes a subnormal.
    """
    extra = imax(-base, excess)
    count = umin(extra + (lead - FRACTION_BITS - 1), 63)
    whole, fraction, rest = shifted_right(value, count)
    return packed(whole, base + extra, rounds_up(lo(whole), fraction, rest | sticky))


def saturated(bits: Int) -> Int:
    """Infinity in place of what has overflowed."""
    return pack(select(ult(hi(bits), INFINITY), lo(bits), 0), umin(hi(bits), INFINITY))


def signed(bits: Int, sign: Word) -> Float:
    """A magnitude with the top bit of a word as its sign."""
    return pack_double(lo(bits), hi(bits) | sign & SIGN)
