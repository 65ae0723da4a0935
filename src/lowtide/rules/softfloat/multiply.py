"""Products of doubles, alone and fused with a sum."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from lowtide.ops.boundary import hi, lo, pack, select, words
from lowtide.ops.expr import I32, Float, Int, Word
from lowtide.ops.floating import ffma, fmul
from lowtide.ops.integer import ilt, uadd_carry, ufind_msb, uge, ushr
from lowtide.ops.order import imax, umax, umin
from lowtide.rules.divide import sign_mask
from lowtide.rules.int64 import wide_product
from lowtide.rules.registry import rule
from lowtide.rules.softfloat.parts import (
    BIAS,
    FRACTION_BITS,
    INFINITY,
    NAN,
    by_magnitude,
    magnitude,
    round_any,
    round_top,
    saturated,
    signed,
)
from lowtide.rules.softfloat.shifts import nudged_left, quad_jammed_right, quad_shifted_left

FACTOR_LEAD = 62
PRODUCT_LEAD = 2 * FACTOR_LEAD  # A product's leading bit is this one or the next.


def full_product(a: Int, b: Int) -> list[Word]:
    """The four words of a product. Factors below 2^63 keep the middle column from wrapping."""
    low = wide_product(lo(a), lo(b))
    middle = wide_product(lo(a), hi(b)) + wide_product(hi(a), lo(b)) + pack(hi(low), 0)
    high = wide_product(hi(a), hi(b)) + pack(hi(middle), 0)
    return [lo(low), lo(middle), lo(high), hi(high)]


class _Product:
    """The exact product of two magnitudes, and its base for a hidden bit at `PRODUCT_LEAD`.

    The larger factor is read as normal. If it is not, both are below 2^-1022, and all products
    that small round alike, whatever is added to them.
    """

    def __init__(self, a: Float, b: Float) -> None:
        x, y, _ = by_magnitude(a, b)
        first = nudged_left(pack(x.low, x.with_hidden_bit), FACTOR_LEAD - FRACTION_BITS)
        second = y.normalized(FACTOR_LEAD)
        self.larger, self.is_zero = x, y.is_zero
        self.words = full_product(first, second)
        self.base = select(y.is_zero, -1, x.field + y.rank - (BIAS + FRACTION_BITS + 1))
        self.sign = hi(a) ^ hi(b)


@rule(fmul, 64)
def multiply_and_round(a: Float, b: Float, /) -> Float:
    """Multiply the significands in full, and round once."""
    product = _Product(a, b)
    bottom, lower, upper, top = product.words
    excess = ushr(top, PRODUCT_LEAD + 1 - 96)
    finite = round_any(pack(upper, top), bottom | lower, product.base, PRODUCT_LEAD - 64, excess)
    x = product.larger
    special = pack(x.low, select(product.is_zero, NAN, x.high))
    return signed(select(x.is_special, special, saturated(finite)), product.sign)


def _sum(first: Sequence[Word], second: Sequence[Word]) -> list[Word]:
    total, carry = [], I32.constant(0)
    for a, b in zip(first, second, strict=True):
        partial = a + b
        total.append(partial + carry)
        carry = uadd_carry(a, b) | uadd_carry(partial, carry)
    return total


def _plus_or_minus(first: Sequence[Word], second: Sequence[Word], mask: Word) -> list[Word]:
    """The sum, or the difference where the mask is set. The first's lowest bit must be clear."""
    return _sum([first[0] - mask, *first[1:]], [word ^ mask for word in second])


@rule(ffma, 64)
def add_to_full_product(a: Float, b: Float, c: Float, /) -> Float:
    """Align the addend and the exact product in four words, add them, and round once.

    Bits are lost in aligning only when the terms are too far apart to cancel.
    """
    product, z, zero = _Product(a, b), magnitude(c), I32.constant(0)
    addend, doubled = (
        [zero, zero, *words(nudged_left(z.significand, lead - 64 - FRACTION_BITS))]
        for lead in (PRODUCT_LEAD, PRODUCT_LEAD + 1)
    )
    # The aligning shift is by its count plus 1. That suits a product, which is only moved if its
    # base is strictly lower, and an addend that starts one place higher.
    gap = product.base - (z.exponent - 1)
    addend_leads = ilt(gap, 0)
    fixed = [select(addend_leads, *pair) for pair in zip(addend, product.words, strict=True)]
    moving = [select(addend_leads, *pair) for pair in zip(product.words, doubled, strict=True)]
    aligned = quad_jammed_right(moving, umin(gap ^ sign_mask(gap), 127))

    unlike = sign_mask(product.sign ^ hi(c))
    difference = _plus_or_minus(fixed, aligned, unlike)
    negative = sign_mask(difference[3])
    total = _plus_or_minus([zero] * 4, difference, negative)

    # Normalize as far as the base allows. The -1 of a zero asks for all of it.
    top_base = imax(product.base, z.exponent - 1) + (127 - PRODUCT_LEAD)
    msb = functools.reduce(imax, (ufind_msb(word) | 32 * n for n, word in enumerate(total)))
    shift = umin(msb ^ 127, top_base)
    finite = saturated(round_top(*quad_shifted_left(total, shift), top_base - shift))
    leading_sign = select(addend_leads, hi(c), product.sign) ^ negative
    finite_sign = select(ilt(msb, 0), product.sign & hi(c), leading_sign)

    x = product.larger
    size = umax(x.size, z.size)
    invalid = x.is_special & (product.is_zero | z.is_special & ilt(unlike, 0))
    is_special = uge(size, INFINITY)
    sign = select(is_special, select(z.is_special, hi(c), product.sign), finite_sign)
    return signed(select(is_special, pack(0, select(invalid, NAN, size)), finite), sign)
