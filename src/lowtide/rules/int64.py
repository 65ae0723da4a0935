"""64-bit integers as pairs of words. Division has files of its own."""

from __future__ import annotations

from collections.abc import Callable

from lowtide.ops.boundary import hi, lo, pack, select
from lowtide.ops.convert import i2i, resized, u2u
from lowtide.ops.expr import Bool, Int, Word
from lowtide.ops.integer import (
    bcsel,
    bit_count,
    bitfield_reverse,
    iabs,
    iadd,
    iand,
    ieq,
    ige,
    ilt,
    imul,
    imul_high,
    ine,
    inot,
    ior,
    ishl,
    ishr,
    isign,
    isub,
    ixor,
    uadd_carry,
    ufind_msb,
    uge,
    ult,
    umul_high,
    ushr,
    usub_borrow,
)
from lowtide.ops.order import imax, umin
from lowtide.ops.table import AnyOperation
from lowtide.rules.divide import sign_mask
from lowtide.rules.registry import rule


def fit_words(a: Int, b: Int) -> Bool:
    """Both high words are zero."""
    return ieq(hi(a) | hi(b), 0)


def _is_signed_word(a: Int) -> Bool:
    return ieq(hi(a), sign_mask(lo(a)))


def wide_product(a: Word, b: Word | int) -> Int:
    """All 64 bits of a product of words: one instruction where the target has multiply-high."""
    return pack(a * b, umul_high(a, b))


@rule(iadd, 64)
def add_by_halves(a: Int, b: Int, /) -> Int:
    """Add the low words, then add their carry to the sum of the high words."""
    return pack(lo(a) + lo(b), hi(a) + hi(b) + uadd_carry(lo(a), lo(b)))


@rule(isub, 64)
def subtract_by_halves(a: Int, b: Int, /) -> Int:
    """Subtract the low words, then take their borrow from the difference of the high words."""
    return pack(lo(a) - lo(b), hi(a) - hi(b) - usub_borrow(lo(a), lo(b)))


@rule(imul, 64)
def multiply_by_halves(a: Int, b: Int, /) -> Int:
    """Multiply the low words in full, and add the two cross products to the high word."""
    return pack(lo(a) * lo(b), umul_high(lo(a), lo(b)) + hi(a) * lo(b) + lo(a) * hi(b))


@rule(imul, 64, when=lambda a, b: _is_signed_word(a) & _is_signed_word(b))
def multiply_signed_words(a: Int, b: Int, /) -> Int:
    """Take one signed wide product, as both operands are words extended by sign."""
    return pack(lo(a) * lo(b), imul_high(lo(a), lo(b)))


@rule(umul_high, 64)
def high_product_of_words(a: Int, b: Int, /) -> Int:
    """Add four wide products of words. A product plus two words never wraps."""
    first = wide_product(hi(a), lo(b)) + pack(umul_high(lo(a), lo(b)), 0)
    second = wide_product(lo(a), hi(b)) + pack(lo(first), 0)
    return wide_product(hi(a), hi(b)) + pack(hi(first), 0) + pack(hi(second), 0)


def _declare_bitwise(operation: AnyOperation) -> None:
    @rule(operation, 64)
    def word_by_word(*operands: Int) -> Int:
        """Treat each word alone."""
        return pack(operation(*map(lo, operands)), operation(*map(hi, operands)))


for _operation in (iand, ior, ixor, inot):
    _declare_bitwise(_operation)


@rule(bcsel, 64)
def select_each_word(condition: Bool, yes: Int, no: Int, /) -> Int:
    """Select each word."""
    return pack(select(condition, lo(yes), lo(no)), select(condition, hi(yes), hi(no)))


def _crossing(shift: Callable[[Word, Word], Word], word: Word, count: Word) -> Word:
    """The bits that a shift by `count` < 32 moves into the other word."""
    return select(ieq(count, 0), 0, shift(word, 32 - count))


@rule(ishl, 64)
def shift_left_by_halves(a: Int, count: Word, /) -> Int:
    """Shift by the count modulo 32, then move a whole word if it is 32 or more."""
    within, near = count & 31, ult(count, 32)
    low = lo(a) << within
    high = (hi(a) << within) | _crossing(ushr, lo(a), within)
    return pack(select(near, low, 0), select(near, high, low))


def _shift_right(shift: Callable[[Word, Word], Word], a: Int, count: Word, fill: Word | int) -> Int:
    within, near = count & 31, ult(count, 32)
    low = ushr(lo(a), within) | _crossing(ishl, hi(a), within)
    high = shift(hi(a), within)
    return pack(select(near, low, high), select(near, high, fill))


@rule(ushr, 64)
def shift_right_by_halves(a: Int, count: Word, /) -> Int:
    """Shift by the count modulo 32, then move a whole word if it is 32 or more."""
    return _shift_right(ushr, a, count, 0)


@rule(ishr, 64)
def shift_signed_by_halves(a: Int, count: Word, /) -> Int:
    """Shift by the count modulo 32, then move a whole word if it is 32 or more."""
    return _shift_right(ishr, a, count, sign_mask(hi(a)))


@rule(ieq, 64)
def both_words_equal(a: Int, b: Int, /) -> Bool:
    """Compare each word."""
    return ieq(lo(a), lo(b)) & ieq(hi(a), hi(b))


@rule(ine, 64)
def either_word_differs(a: Int, b: Int, /) -> Bool:
    """Compare each word."""
    return ine(lo(a), lo(b)) | ine(hi(a), hi(b))


@rule(ieq, 64, when=lambda a, b: ieq(b, 0))
def merged_words_are_zero(a: Int, b: Int, /) -> Bool:
    """Merge the words and compare once."""
    return ieq(lo(a) | hi(a), 0)


@rule(ine, 64, when=lambda a, b: ieq(b, 0))
def merged_words_are_not_zero(a: Int, b: Int, /) -> Bool:
    """Merge the words and compare once."""
    return ine(lo(a) | hi(a), 0)


def _declare_ordering(compare: AnyOperation, unsigned: AnyOperation) -> None:
    @rule(compare, 64)
    def high_words_decide(a: Int, b: Int, /) -> Bool:
        """Compare the high words, or the low words if those are equal."""
        low: Bool = unsigned(lo(a), lo(b))
        return select(ieq(hi(a), hi(b)), low, compare(hi(a), hi(b)))

    @rule(compare, 64, when=lambda a, b: ieq(lo(b), 0))
    def high_words_alone(a: Int, b: Int, /) -> Bool:
        """Compare the high words: nothing is below the other's low word, which is zero."""
        result: Bool = compare(hi(a), hi(b))
        return result

    @rule(compare, 64, when=lambda a, b: _is_signed_word(a) & _is_signed_word(b))
    def low_words_alone(a: Int, b: Int, /) -> Bool:
        """Compare the low words, which both operands extend by sign."""
        result: Bool = compare(lo(a), lo(b))
        return result


for _compare, _unsigned in ((ult, ult), (uge, uge), (ilt, ult), (ige, uge)):
    _declare_ordering(_compare, _unsigned)


@rule(iabs, 64)
def magnitude_by_halves(a: Int, /) -> Int:
    """Take the high word's magnitude, less the borrow from negating the low word."""
    sign = sign_mask(hi(a))
    flipped = lo(a) ^ sign
    return pack(flipped - sign, iabs(hi(a)) - usub_borrow(flipped, sign))


@rule(iabs, 64, when=_is_signed_word)
def magnitude_of_signed_word(a: Int, /) -> Int:
    """Take the magnitude of the low word, which the operand extends by sign."""
    return pack(iabs(lo(a)), 0)


@rule(isign, 64)
def sign_or_any_bit(a: Int, /) -> Int:
    """Spread the sign, and set the lowest bit if any bit is set."""
    sign = sign_mask(hi(a))
    return pack(sign | umin(lo(a) | hi(a), 1), sign)


@rule(ufind_msb, 64)
def higher_of_both_words(a: Int, /) -> Word:
    """Search each word. The -1 of an empty high word survives the or."""
    return imax(ufind_msb(hi(a)) | 32, ufind_msb(lo(a)))


@rule(bit_count, 64)
def count_each_word(a: Int, /) -> Word:
    """Count each word."""
    return bit_count(lo(a)) + bit_count(hi(a))


@rule(bitfield_reverse, 64)
def reverse_and_swap_words(a: Int, /) -> Int:
    """Reverse each word, and swap them."""
    return pack(bitfield_reverse(hi(a)), bitfield_reverse(lo(a)))


@rule(u2u[64])
def extend_with_zeros(a: Int, /) -> Int:
    """Add a high word of zeros."""
    return pack(resized(a, 32), 0)


@rule(i2i[64])
def extend_with_sign(a: Int, /) -> Int:
    """Add a high word of sign bits."""
    word = resized(a, 32, is_signed=True)
    return pack(word, sign_mask(word))


def _declare_truncation(width: int) -> None:
    @rule(u2u[width], 64)
    @rule(i2i[width], 64)
    def keep_low_word(a: Int, /) -> Int:
        """Drop the high word."""
        return resized(lo(a), width)


for _width in (8, 16, 32):
    _declare_truncation(_width)
