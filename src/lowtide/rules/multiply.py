"""Products from narrower products, and carries from comparisons."""

from __future__ import annotations

from lowtide.ops.boundary import select
from lowtide.ops.expr import Bool, Int, Word
from lowtide.ops.integer import (
    find_lsb,
    ieq,
    imul,
    imul_high,
    ine,
    ishr,
    uadd_carry,
    ult,
    umul_16x16,
    umul_high,
    ushr,
    usub_borrow,
)
from lowtide.rules.registry import rule


def is_power_of_two(x: Int) -> Bool:
    return ine(x, 0) & ieq(x & (x - 1), 0)


def _halves(x: Word) -> tuple[Word, Word]:
    return x & 0xFFFF, ushr(x, 16)


@rule(umul_16x16)
def as_full_product(a: Word, b: Word, /) -> Word:
    """Use the 32-bit multiplier."""
    return a * b


@rule(imul, (32, 64), when=lambda a, b: is_power_of_two(b))
def product_by_shift(a: Int, b: Int, /) -> Int:
    """Shift left, as the factor is a power of two."""
    return a << find_lsb(b)


@rule(umul_high, 32, when=lambda a, b: is_power_of_two(b) & ine(b, 1))
def high_product_by_shift(a: Int, b: Int, /) -> Int:
    """Shift right, as the factor is a power of two."""
    return ushr(a, 32 - find_lsb(b))


@rule(imul, 32)
def product_of_halves(a: Int, b: Int, /) -> Int:
    """Add three products of 16-bit halves. The fourth lies wholly above the result."""
    (a0, a1), (b0, b1) = _halves(a), _halves(b)
    return umul_16x16(a0, b0) + ((umul_16x16(a1, b0) + umul_16x16(a0, b1)) << 16)


@rule(umul_high, 32)
def high_product_of_halves(a: Int, b: Int, /) -> Int:
    """Add four products of 16-bit halves. A product plus a half never wraps."""
    (a0, a1), (b0, b1) = _halves(a), _halves(b)
    first = umul_16x16(a1, b0) + ushr(umul_16x16(a0, b0), 16)
    second = umul_16x16(a0, b1) + (first & 0xFFFF)
    return umul_16x16(a1, b1) + ushr(first, 16) + ushr(second, 16)


@rule(imul_high, (32, 64))
def signed_high_product(a: Int, b: Int, /) -> Int:
    """Multiply as unsigned, which reads a negative factor as 2^width too large, and correct."""
    top = a.width - 1
    return umul_high(a, b) - (ishr(a, top) & b) - (ishr(b, top) & a)


@rule(uadd_carry)
def carry_by_comparison(a: Int, b: Int, /) -> Int:
    """A sum that wraps is below its operands."""
    return select(ult(a + b, a), a.type.constant(1), 0)


@rule(usub_borrow)
def borrow_by_comparison(a: Int, b: Int, /) -> Int:
    """A difference wraps when the first operand is the smaller."""
    return select(ult(a, b), a.type.constant(1), 0)
