"""Products and bit searches from Adreno's own instructions."""

from __future__ import annotations

from lowtide.ops.expr import Int, Word
from lowtide.ops.integer import (
    bitfield_reverse,
    find_lsb,
    ifind_msb,
    imul,
    ufind_msb,
    ult,
    umul_high,
    ushr,
)
from lowtide.ops.machine import (
    LOW_HALF,
    ifind_msb_rev,
    imad24,
    imadsh_mix16,
    imul24,
    ufind_msb_rev,
    umul_low,
)
from lowtide.ops.order import imax
from lowtide.rules.registry import rule


@rule(imul, 32, when=lambda a, b: ult(a | b, 1 << 23))
def product_of_23_bits(a: Int, b: Int, /) -> Int:
    """Use the signed 24-bit multiplier, to which both factors are positive."""
    return imul24(a, b)


@rule(imul, 32)
def product_by_mixed_halves(a: Int, b: Int, /) -> Int:
    """Multiply the low halves, and add each low half times the other high half."""
    return imadsh_mix16(b, a, imadsh_mix16(a, b, umul_low(a, b)))


@rule(umul_high, 32)
def high_product_by_multiply_add(a: Int, b: Int, /) -> Int:
    """Add four products of halves, two of them by multiply-add. None of the sums wraps."""
    a1, b1 = ushr(a, 16), ushr(b, 16)
    first = imad24(a1, b & LOW_HALF, ushr(umul_low(a, b), 16))
    second = umul_low(a, b1) + (first & LOW_HALF)
    return imad24(a1, b1, ushr(first, 16)) + ushr(second, 16)


def _from_the_bottom(count: Word) -> Word:
    """31 - count, which for -1 is -32 and is raised to -1 again."""
    return imax(count ^ 31, -1)


@rule(ufind_msb, 32)
def count_leading_zeros(a: Int, /) -> Word:
    """Count the zeros above the highest 1."""
    return _from_the_bottom(ufind_msb_rev(a))


@rule(ifind_msb, 32)
def count_leading_signs(a: Int, /) -> Word:
    """Count the copies of the sign."""
    return _from_the_bottom(ifind_msb_rev(a))


@rule(find_lsb, 32)
def leading_zeros_of_reversal(a: Int, /) -> Word:
    """Reverse the bits, and count the leading zeros."""
    return ufind_msb_rev(bitfield_reverse(a))
