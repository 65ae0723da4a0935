"""Whole parts, fractions, significands and exponents of doubles."""

from __future__ import annotations

from lowtide.ops.boundary import float_bits, hi, lo, pack, pack_double, select
from lowtide.ops.expr import Bool, Float, Int, Word
from lowtide.ops.floating import (
    fceil,
    ffloor,
    fmodf,
    frexp_exp,
    frexp_sig,
    fround_even,
    ftrunc,
    ldexp,
)
from lowtide.ops.integer import ilt, ufind_msb, ult, ushr
from lowtide.ops.order import imax, imin, umin
from lowtide.rules.registry import rule
from lowtide.rules.softfloat.parts import (
    BIAS,
    FIELD_SHIFT,
    FRACTION_BITS,
    HIDDEN_BIT,
    INFINITY,
    NAN,
    ONE,
    SIGN,
    magnitude,
    packed,
    round_any,
    saturated,
    signed,
)
from lowtide.rules.softfloat.shifts import shifted_left

ONE_HALF = ONE - HIDDEN_BIT  # The high word of 0.5.


class _Point:
    """A double, and where its binary point lies."""

    def __init__(self, x: Float) -> None:
        self.x, self.magnitude = x, magnitude(x)
        power = self.magnitude.field - BIAS
        self.is_small = ilt(power, 0)
        # The bits below the point. There are none in large numbers, infinities and NaNs. Of a
        # magnitude below 1, only the low word's mask is right.
        in_low_word = ushr(SIGN - 1, umin(power - (FIELD_SHIFT + 1), 31))
        self.fraction = pack(
            select(ilt(FIELD_SHIFT, power), in_low_word, -1),
            ushr(HIDDEN_BIT - 1, umin(power, FIELD_SHIFT)),
        )
        # The sign with the size, to compare with both zeros in one word.
        self.signed_size = hi(x) | umin(lo(x), 1)

    def rounded(self, increment: Int, small_gives_one: Bool) -> Float:
        """Add the increment and clear the fraction. A carry into the exponent is right too."""
        whole = (float_bits(self.x) + increment) & ~self.fraction
        small = hi(self.x) & SIGN | select(small_gives_one, ONE, 0)
        return pack_double(lo(whole), select(self.is_small, small, hi(whole)))

    def away_if(self, condition: Bool) -> Float:
        return self.rounded(select(condition, self.fraction, 0), condition)


@rule(ftrunc, 64)
def clear_fraction(x: Float, /) -> Float:
    """Clear the bits below the point."""
    point = _Point(x)
    kept = ~point.fraction
    return pack_double(lo(x) & lo(kept), hi(x) & select(point.is_small, SIGN, hi(kept)))


@rule(ffloor, 64)
def carry_if_negative(x: Float, /) -> Float:
    """Let a negative value's fraction carry, and clear the bits below the point."""
    point = _Point(x)
    return point.away_if(ult(SIGN, point.signed_size))


@rule(fceil, 64)
def carry_if_positive(x: Float, /) -> Float:
    """Let a positive value's fraction carry, and clear the bits below the point."""
    point = _Point(x)
    return point.away_if(ilt(0, point.signed_size))


@rule(fround_even, 64)
def carry_from_half(x: Float, /) -> Float:
    """Add a half, less the last bit if the whole part is even, and clear the fraction."""
    point = _Point(x)
    # Between 1 and 2 this reads the exponent's lowest bit, which is set as the bias is odd.
    units = float_bits(x) & (point.fraction + 1)
    odd = umin(lo(units) | hi(units), 1)
    half = ushr(point.fraction + pack(odd, 0), 1)
    return point.rounded(half, ult(ONE_HALF, point.magnitude.size))


@rule(fmodf, 64)
def normalize_the_fraction(x: Float, /) -> Float:
    """Keep the bits below the point, and shift them up to the hidden bit."""
    point = _Point(x)
    fraction = float_bits(x) & point.fraction
    msb = ufind_msb(fraction)
    shift = FRACTION_BITS - msb
    bits = packed(shifted_left(fraction, shift), point.magnitude.field - 1 - shift, 0)
    nothing = select(ult(INFINITY, point.magnitude.size), NAN, 0)
    high = select(ilt(msb, 0), nothing, hi(bits))
    return select(point.is_small, x, signed(pack(lo(bits), high), hi(x)))


@rule(frexp_exp, 64)
def read_exponent_field(x: Float, /) -> Word:
    """Read the exponent field, less a subnormal's leading zeros."""
    size = magnitude(x)
    # A subnormal's field is 1 too low, and so is its highest possible bit.
    msb = imin(ufind_msb(pack(size.low, size.high)), FRACTION_BITS - 1)
    return select(ilt(msb, 0), 0, size.field + msb - (BIAS + FRACTION_BITS - 2))


@rule(frexp_sig, 64)
def replace_exponent_field(x: Float, /) -> Float:
    """Shift a subnormal up, and give the fraction the exponent of 0.5."""
    size = magnitude(x)
    normal = size.normalized(FRACTION_BITS)
    high = hi(normal) + (ONE_HALF - HIDDEN_BIT) | hi(x) & SIGN
    return pack_double(lo(normal), select(size.is_zero | size.is_special, hi(x), high))


@rule(ldexp, 64)
def add_to_exponent(x: Float, exponent: Word, /) -> Float:
    """Normalize, add to the exponent, and round what becomes subnormal."""
    size, lead = magnitude(x), FRACTION_BITS + 1
    # A step across all the normals and subnormals overflows or underflows from anywhere.
    span = 2 * BIAS + FRACTION_BITS + 2
    base = size.rank - (FRACTION_BITS + 1) + imax(imin(exponent, span), -span)
    bits = saturated(round_any(size.normalized(lead), 0, imin(base, 2 * BIAS), lead))
    return select(size.is_zero | size.is_special, x, signed(bits, hi(x)))
