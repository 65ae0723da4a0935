"""Shifts of several words that lose no bit unseen.

They rest on two operations that shift a word into a pair. Where the target has a wide multiply,
that is one product with a power of two, and elsewhere it is two shifts. The planner picks, so each
rule for doubles is written and proved once. No module or profile can name these operations.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lowtide.ops import prim
from lowtide.ops.boundary import hi, lo, pack, select
from lowtide.ops.expr import I32, Int, Word
from lowtide.ops.integer import ieq, ult, ushr
from lowtide.ops.order import umin
from lowtide.ops.table import Operation
from lowtide.rules.int64 import wide_product
from lowtide.rules.registry import rule

TOP_BIT = 1 << 31


def _word_to_pair(meaning: Callable[[Word, Word], Int]) -> Operation[[Word, Word], Int]:
    return Operation(meaning.__name__, meaning, (32,), 64, commutes=False, native="exact")


@_word_to_pair
def spill_left(word: Word, count: Word, /) -> Int:
    """A word shifted left by a count below 32, with the bits that leave it in the high word."""
    return prim.defined_if(
        prim.ult(count, 32), prim.shl(*(prim.zext(x, 64) for x in (word, count)))
    )


@_word_to_pair
def spill_right(word: Word, count: Word, /) -> Int:
    """A word shifted right by 1 more than a count below 32, above the bits that leave it."""
    halved = prim.shl(prim.zext(word, 64), 31)
    return prim.defined_if(prim.ult(count, 32), prim.lshr(halved, prim.zext(count, 64)))


@rule(spill_left)
def multiply_by_power(word: Word, count: Word, /) -> Int:
    """Take the wide product with 2^count."""
    return wide_product(word, 1 << count)


@rule(spill_left)
def shift_left_then_right(word: Word, count: Word, /) -> Int:
    """Shift each way. The right shift takes two steps, as it may be by 32."""
    return pack(word << count, ushr(ushr(word, 1), 31 - count))


@rule(spill_right)
def multiply_by_fraction(word: Word, count: Word, /) -> Int:
    """Take the wide product with 2^(31 - count)."""
    return wide_product(word, ushr(TOP_BIT, count))


@rule(spill_right)
def shift_right_then_left(word: Word, count: Word, /) -> Int:
    """Shift each way. The right shift takes two steps, as it may be by 32."""
    return pack(word << (31 - count), ushr(ushr(word, 1), count))


def nudged_left(x: Int, count: Word | int) -> Int:
    """x << count, for a count below 32."""
    low = spill_left(lo(x), count)
    return pack(lo(low), hi(x) << count | hi(low))


def nudged_right(x: Int, count: Word | int) -> tuple[Int, Word]:
    """x >> (count + 1), for a count below 32, and the bits that leave it, from the top down."""
    low, high = spill_right(lo(x), count), spill_right(hi(x), count)
    return pack(lo(high) | hi(low), hi(high)), lo(low)


def shifted_left(x: Int, count: Word) -> Int:
    """x << count, for a count below 64. Zero stays zero at any count."""
    moved, near = nudged_left(x, count & 31), ult(count, 32)
    return pack(select(near, lo(moved), 0), select(near, hi(moved), lo(moved)))


def shifted_right(x: Int, count: Word) -> tuple[Int, Word, Word]:
    """x >> (count + 1), for a count below 64, and the two words below it, the higher first."""
    (moved, spilt), near = nudged_right(x, count & 31), ult(count, 32)
    whole = pack(select(near, lo(moved), hi(moved)), select(near, hi(moved), 0))
    return whole, select(near, spilt, lo(moved)), select(near, 0, spilt)


def jammed_right(x: Int, count: Word) -> Int:
    """x >> (count + 1), for a count below 64, with bit 0 set if a set bit was lost."""
    (moved, spilt), near = nudged_right(x, count & 31), ult(count, 32)
    lost = umin(spilt | select(near, 0, lo(moved)), 1)
    return pack(select(near, lo(moved), hi(moved)) | lost, select(near, hi(moved), 0))


def _moved_down(words: Sequence[Word], count: Word) -> tuple[list[Word], Word]:
    """Four words moved toward the first by count / 32 places, and those that leave, merged."""
    zero = lost = I32.constant(0)
    for places, stays in ((2, ult(count, 64)), (1, ieq(count & 32, 0))):
        lost |= select(stays, 0, words[0] | words[places - 1])
        later = [*words[places:], *[zero] * places]
        words = [select(stays, *pair) for pair in zip(words, later, strict=True)]
    return list(words), lost


def quad_jammed_right(words: Sequence[Word], count: Word) -> list[Word]:
    """`jammed_right` for four words, low first, and a count below 128."""
    moved, lost = _moved_down(words, count)
    pairs = [spill_right(word, count & 31) for word in moved]
    below: list[Word | int] = [
        umin(lost | lo(pairs[0]), 1) | lo(pairs[1]),
        lo(pairs[2]),
        lo(pairs[3]),
        0,
    ]
    return [hi(pair) | spilt for pair, spilt in zip(pairs, below, strict=True)]


def quad_shifted_left(words: Sequence[Word], count: Word) -> tuple[Int, Word]:
    """The top of four words shifted left, and a word that is 0 only if all below that is."""
    (top, upper, lower, bottom), _ = _moved_down(words[::-1], count)
    high, spilt = nudged_left(pack(upper, top), count & 31), spill_left(lower, count & 31)
    return pack(lo(high) | hi(spilt), hi(high)), lo(spilt) | bottom
