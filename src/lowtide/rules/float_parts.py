"""Whole parts, significands and exponents of halves and singles, cut from their bits."""

from __future__ import annotations

from lowtide.ops.boundary import select
from lowtide.ops.expr import Bool, Float, Word
from lowtide.ops.floating import fceil, ffloor, frexp_exp, frexp_sig, fround_even, ftrunc
from lowtide.ops.ieee import FORMATS
from lowtide.ops.integer import ieq, ufind_msb, uge, ult, ushr
from lowtide.ops.order import imin, umin
from lowtide.rules.float_bits import Fields
from lowtide.rules.registry import rule

ONE_WORD = (16, 32)


class _Point(Fields):
    """A float, and where its binary point lies."""

    def __init__(self, x: Float) -> None:
        super().__init__(x)
        form = FORMATS[x.width]
        exponent = ushr(self.magnitude, form.fraction_bits) - form.bias
        # The bits below the point. It is 0 for whole numbers, infinities and NaNs.
        self.fraction = ushr(form.hidden_bit - 1, umin(exponent, form.fraction_bits))
        self.is_small = ult(self.magnitude, self.one)

    def rounded(self, increment: Word, small_gives_one: Bool) -> Float:
        """Add the increment and clear the fraction. A carry into the exponent is right too."""
        small = self.sign | select(small_gives_one, self.one, 0)
        return self.rebuilt(
            select(self.is_small, small, (self.head + increment) & ~self.fraction), 0
        )

    def away_if(self, condition: Bool) -> Float:
        return self.rounded(select(condition, self.fraction, 0), condition)


@rule(ftrunc, ONE_WORD)
def clear_fraction(x: Float, /) -> Float:
    """Clear the bits below the point."""
    point = _Point(x)
    return point.rebuilt(point.head & select(point.is_small, point.sign_bit, ~point.fraction), 0)


@rule(ffloor, ONE_WORD)
def carry_if_negative(x: Float, /) -> Float:
    """Let a negative value's fraction carry, and clear the bits below the point."""
    point = _Point(x)
    return point.away_if(ult(point.sign_bit, point.head))


@rule(fceil, ONE_WORD)
def carry_if_positive(x: Float, /) -> Float:
    """Let a positive value's fraction carry, and clear the bits below the point."""
    point = _Point(x)
    return point.away_if(ult(point.head - 1, point.sign_bit - 1))


@rule(fround_even, ONE_WORD)
def carry_from_half(x: Float, /) -> Float:
    """Add a half, less the last bit if the whole part is even, and clear the fraction."""
    point = _Point(x)
    # Between 1 and 2 this reads the exponent's lowest bit, which is set as the bias is odd.
    odd = umin(point.head & (point.fraction + 1), 1)
    above_half = ult(FORMATS[x.width].encode(0.5), point.magnitude)
    return point.rounded(ushr(point.fraction + odd, 1), above_half)


@rule(frexp_exp, ONE_WORD)
def read_exponent_field(x: Float, /) -> Word:
    """Read the exponent field, less a denormal's leading zeros."""
    form, magnitude = FORMATS[x.width], Fields(x).magnitude
    top = form.fraction_bits - 1
    raised = ushr(magnitude, form.fraction_bits) + imin(ufind_msb(magnitude), top)
    return select(ieq(magnitude, 0), 0, raised - (top + form.bias - 1))


@rule(frexp_sig, ONE_WORD)
def replace_exponent_field(x: Float, /) -> Float:
    """Shift a denormal up, and give the fraction the exponent of 0.5."""
    form, fields = FORMATS[x.width], Fields(x)
    shift = form.fraction_bits - imin(ufind_msb(fields.magnitude), form.fraction_bits)
    fraction = (fields.magnitude << shift) & (form.hidden_bit - 1)
    stays = uge(fields.magnitude - 1, form.infinity - 1)
    return fields.rebuilt(select(stays, fields.head, fraction | form.encode(0.5) | fields.sign), 0)
