"""Sums of doubles."""

from __future__ import annotations

from lowtide.ops.boundary import hi, lo, pack, select
from lowtide.ops.expr import Float
from lowtide.ops.floating import fadd
from lowtide.ops.integer import ilt, ufind_msb
from lowtide.ops.order import umin
from lowtide.rules.divide import sign_mask
from lowtide.rules.registry import rule
from lowtide.rules.softfloat.parts import (
    NAN,
    SPARE_BITS,
    by_magnitude,
    round_top,
    saturated,
    signed,
)
from lowtide.rules.softfloat.shifts import jammed_right, nudged_left, shifted_left


@rule(fadd, 64)
def align_add_and_round(a: Float, b: Float, /) -> Float:
    """Align the smaller significand under the larger, add or subtract, normalize and round."""
    x, y, swap = by_magnitude(a, b)
    # The hidden bit goes to bit 62, which leaves one bit for a carry and ten for the rounding.
    larger = nudged_left(x.significand, SPARE_BITS - 1)
    gap = x.exponent - y.exponent
    aligned = jammed_right(nudged_left(y.significand, SPARE_BITS), umin(gap, 63))
    # To subtract, flip the smaller one's bits, and put the 1 in the larger one's empty low bits.
    unlike = sign_mask(hi(a) ^ hi(b))
    total = pack(lo(larger) - unlike, hi(larger)) + (aligned ^ pack(unlike, unlike))

    # Normalize as far as the exponent allows. The -1 of a zero asks for all of it.
    msb = ufind_msb(total)
    shift = umin(msb ^ 63, x.exponent)
    finite = saturated(round_top(shifted_left(total, shift), 0, x.exponent - shift))

    # Opposite infinities cancel like any other pair, which gives them away.
    cancels = ilt(msb, 0)
    special = pack(x.low, select(cancels, NAN, x.high))
    sign = select(cancels, hi(a) & hi(b), select(swap, hi(b), hi(a)))
    return signed(select(x.is_special, special, finite), sign)
