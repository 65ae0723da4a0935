"""Bit fields, bit counts and signs, from shifts and masks."""

from __future__ import annotations

from lowtide.ops.boundary import float_bits, select
from lowtide.ops.convert import u2f32
from lowtide.ops.expr import Int, Word
from lowtide.ops.integer import (
    bit_count,
    bitfield_insert,
    bitfield_reverse,
    find_lsb,
    iabs,
    ibitfield_extract,
    ieq,
    ifind_msb,
    ineg,
    inot,
    ishr,
    isign,
    isub,
    ubitfield_extract,
    ufind_msb,
    ushr,
)
from lowtide.ops.order import imax, imin
from lowtide.rules.divide import sign_mask
from lowtide.rules.registry import rule

WIDTHS = (32, 64)


def _low_ones(like: Int, count: Word) -> Int:
    """A mask of `count` bits. For a count of 0 it is poison, which callers select away."""
    return ushr(like.type.constant(-1), like.width - count)


@rule(bitfield_insert)
def mask_then_merge(base: Int, insert: Int, offset: Word, count: Word, /) -> Int:
    """Make the field's mask, then take each bit from one operand or the other."""
    mask = _low_ones(base, count) << offset
    return select(ieq(count, 0), base, base ^ ((base ^ (insert << offset)) & mask))


@rule(ubitfield_extract)
def shift_then_mask(a: Int, offset: Word, count: Word, /) -> Int:
    """Shift the field down, and mask off what is above it."""
    return select(ieq(count, 0), 0, ushr(a, offset) & _low_ones(a, count))


@rule(ibitfield_extract)
def shift_up_then_down(a: Int, offset: Word, count: Word, /) -> Int:
    """Shift the field to the top, then down again with its sign."""
    spare = a.width - count
    return select(ieq(count, 0), 0, ishr(a << (spare - offset), spare))


def _stripes(size: int) -> int:
    """A word of alternate runs of `size` ones and `size` zeros, with ones lowest."""
    return 0xFFFFFFFF // ((1 << size) + 1)


@rule(bitfield_reverse, 32)
def swap_ever_larger_groups(a: Int, /) -> Int:
    """Swap neighbouring bits, then pairs, nibbles, bytes and halves."""
    for size in (1, 2, 4, 8):
        a = (ushr(a, size) & _stripes(size)) | ((a & _stripes(size)) << size)
    return ushr(a, 16) | (a << 16)


@rule(bit_count, 32)
def count_in_parallel(a: Int, /) -> Word:
    """Count within pairs, nibbles and bytes, then add the bytes by one multiply."""
    pairs = a - (ushr(a, 1) & _stripes(1))
    nibbles = (pairs & _stripes(2)) + (ushr(pairs, 2) & _stripes(2))
    return ushr(((nibbles + ushr(nibbles, 4)) & _stripes(4)) * 0x01010101, 24)


@rule(ufind_msb, 32)
def exponent_of_float(a: Int, /) -> Word:
    """Read the exponent of the value as a float.

    Clearing the bit below the highest keeps any rounding from carrying into the exponent. The
    shift is signed in case zero converts to -0.
    """
    return imax(ishr(float_bits(u2f32(a & ~ushr(a, 1))), 23) - 127, -1)


@rule(ifind_msb, WIDTHS)
def highest_bit_of_complement(a: Int, /) -> Word:
    """Flip a negative value, and find its highest 1."""
    return ufind_msb(a ^ sign_mask(a))


@rule(find_lsb, WIDTHS)
def isolate_lowest_bit(a: Int, /) -> Word:
    """The lowest 1 is the only one that a value shares with its negation."""
    return ufind_msb(a & -a)


@rule(ineg, WIDTHS)
def subtract_from_zero(a: Int, /) -> Int:
    """Subtract from zero."""
    return isub(0, a)


@rule(inot, 32)
def exclusive_or_with_ones(a: Int, /) -> Int:
    """Flip by exclusive or."""
    return a ^ -1


@rule(iabs, 32)
def larger_of_both_signs(a: Int, /) -> Int:
    """Take the larger of the value and its negation."""
    return imax(a, -a)


@rule(isign, 32)
def clamp_to_unit(a: Int, /) -> Int:
    """Hold the value between -1 and 1."""
    return imin(imax(a, -1), 1)
