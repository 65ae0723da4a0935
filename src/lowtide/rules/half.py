"""Conversions to and from halves.

Half denormals are exact even where the hardware flushes, because every float step here has normal
operands and an exact result, or an inexact one whose two neighbours round to the same half.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from lowtide.ops import prim
from lowtide.ops.boundary import as_float, float_bits, half_word, hi, lo, select, word_to_half
from lowtide.ops.convert import (
    ROUNDED,
    f2f,
    f2u32,
    fquantize2f16,
    pack_half_2x16,
    unpack_half_2x16,
)
from lowtide.ops.expr import Bool, Float, Single, Word
from lowtide.ops.floating import fflush, ffma, fround_even
from lowtide.ops.ieee import FORMATS, HALF, SINGLE
from lowtide.ops.integer import ilt, ishr, uge, ult, ushr
from lowtide.ops.order import imax, imin, umax, umin
from lowtide.rules.allowances import same_number
from lowtide.rules.registry import rule

EXTRA_BITS = SINGLE.fraction_bits - HALF.fraction_bits
EXTRA_MASK = (1 << EXTRA_BITS) - 1
REBIAS = (SINGLE.bias - HALF.bias) << SINGLE.fraction_bits
MAGNITUDE = HALF.sign - 1
SMALLEST_NORMAL = 2.0**-14
LARGEST = 65504.0
# What an infinite half becomes when its exponent is read as an ordinary one. NaNs lie above it.
BEYOND = 65536.0
# What `aligned` adds to a half's bits.
ALIGNED_OFFSET = SINGLE.encode(SMALLEST_NORMAL)

f2f16: Callable[[Float], Float] = f2f[16]
f2f16_rtne: Callable[[Float], Float] = ROUNDED[f2f[16], "rtne"]


class _Source:
    """A single or a double in one word.

    Of a double's low word only one bit is kept, which says whether any was set. That is rounding
    to odd, so the rounding to a half that follows is still the only one.
    """

    def __init__(self, x: Float) -> None:
        self._form, self._dropped = FORMATS[x.width], x.width - 32
        self.word = hi(x) | umin(lo(x), 1) if self._dropped else float_bits(x)
        self.magnitude = self.word & (SINGLE.sign - 1)
        self.fraction_bits = self._form.fraction_bits - self._dropped
        self.infinity = self.word_of(math.inf)

    def word_of(self, number: float) -> int:
        return self._form.encode(number) >> self._dropped

    def in_single_range(self, magnitude: Word) -> Word:
        """Raise a double that is too small for a single. All below 2^-26 round alike."""
        return umax(magnitude, self.word_of(2.0**-26)) if self._dropped else magnitude

    def scaled(self, magnitude: Word, power: Word | int, exponent: int) -> Single:
        """magnitude / power * 2^exponent, where `power` is a power of two in the source format."""
        quotient = (magnitude - power) << (SINGLE.fraction_bits - self.fraction_bits)
        return as_float(quotient + SINGLE.encode(2.0**exponent))

    def as_single(self, magnitude: Word) -> Single:
        """A magnitude that is not too large for a single."""
        if not self._dropped:
            return as_float(magnitude)
        return self.scaled(self.in_single_range(magnitude), self.word_of(1.0), 0)

    def signed_half(self, magnitude: Word, offset: int) -> Float:
        """One select holds both the sign and the offset to take off the magnitude."""
        return word_to_half(magnitude + select(ilt(self.word, 0), HALF.sign - offset, -offset))


def _count_units(source: _Source, magnitude: Word) -> tuple[Word, int]:
    """The nearest half's bits plus an offset, and that offset. Large values are not yet cut off.

    The value is scaled until the half's last place is 1, and rounded to a whole number. That
    count includes the hidden bit, so it carries into the exponent as it should.
    """
    smallest = source.word_of(SMALLEST_NORMAL)
    power = umax(magnitude & source.infinity, smallest)
    units = source.scaled(source.in_single_range(magnitude), power, HALF.fraction_bits)
    spare = source.fraction_bits - HALF.fraction_bits
    return f2u32(fround_even(units)) + ushr(power, spare), smallest >> spare


def nearest_magnitude(x: Single) -> Word:
    """The bits of the half nearest to x, which is finite, and positive or a zero."""
    source = _Source(x)
    bits, offset = _count_units(source, source.word)
    return umin(bits - offset, HALF.infinity)


@rule(f2f[16])
@rule(ROUNDED[f2f[16], "rtne"])
def round_in_last_places(x: Float, /) -> Float:
    """Scale until the half's last place is 1, round to a whole number, and add the exponent."""
    source = _Source(x)
    bits, offset = _count_units(source, source.magnitude)
    is_nan = ult(source.infinity, source.magnitude)
    limit = select(is_nan, HALF.nan + offset, HALF.infinity + offset)
    return source.signed_half(umin(bits, limit), offset)


def aligned(magnitude: Single) -> Word:
    """A half's layout with 13 extra bits, plus `ALIGNED_OFFSET`.

    A normal value is doubled. A denormal one has 2^-14 added, which shifts it into place.
    """
    return float_bits(magnitude + as_float(umax(float_bits(magnitude), ALIGNED_OFFSET)))


def _directed(source: _Source, step: Word | int) -> Float:
    """Round the magnitude down if `step` is 0, and up if it is 1.

    Rounding up gives the half after the one that the float before truncates to.
    """
    offset = ALIGNED_OFFSET >> EXTRA_BITS
    finite = source.as_single(umin(source.magnitude - step, source.word_of(LARGEST)))
    # Eleven significant bits make the sum exact from 2^-27 up, and all below that gives 0.
    short = as_float(float_bits(finite) & ~EXTRA_MASK)
    rounded = ushr(aligned(short), EXTRA_BITS) + step
    # This is a half's infinity or NaN for the source's, and at most `rounded` for any other.
    nan_bit = HALF.nan - HALF.infinity
    special = umin(source.magnitude, source.infinity + nan_bit) - (
        source.infinity - HALF.infinity - offset
    )
    return source.signed_half(imax(rounded, special), offset)


@rule(ROUNDED[f2f[16], "rtz"])
def align_and_truncate(x: Float, /) -> Float:
    """Bring normals and denormals into one layout by an exact add, and drop the extra bits."""
    return _directed(_Source(x), 0)


@rule(ROUNDED[f2f[16], "ru"])
def step_up_if_positive(x: Float, /) -> Float:
    """Truncate, but take a positive value one float down before and one half up after."""
    source = _Source(x)
    return _directed(source, select(ilt(0, source.word), 1, 0))


@rule(ROUNDED[f2f[16], "rd"])
def step_down_if_negative(x: Float, /) -> Float:
    """Truncate, but take a negative value one float up before and one half down after."""
    source = _Source(x)
    return _directed(source, select(ult(SINGLE.sign, source.word), 1, 0))


def as_if_normal(magnitude: Word) -> Word:
    return (magnitude << EXTRA_BITS) + REBIAS


def widened_magnitude(magnitude: Word) -> Single:
    """A half's magnitude as a single, with infinity at `BEYOND`. Zero may have either sign.

    A denormal that is read as normal gives n, and its value is 2n - 2^-14. That is below n for
    denormals and for nothing else.
    """
    normal = as_if_normal(magnitude)
    denormal = ffma(as_float(normal), 2.0, -SMALLEST_NORMAL)
    return as_float(imin(normal, float_bits(denormal)))


def roughly_widened(x: Float) -> Single:
    """A half as a single, with infinity at `BEYOND`, and zeros and denormals only kept tiny."""
    spread = ishr(half_word(x) << 16, 16 - EXTRA_BITS)
    return as_float((spread & (SINGLE.sign | MAGNITUDE << EXTRA_BITS)) + REBIAS)


@rule(unpack_half_2x16)
def move_fields_and_rebias(word: Word, /) -> Single:
    """Move the fields up, and take a false hidden bit off a denormal by an exact subtraction."""
    magnitude = word & MAGNITUDE
    finite = float_bits(widened_magnitude(magnitude)) & (SINGLE.sign - 1)
    special = select(uge(magnitude, HALF.infinity), SINGLE.infinity, 0)
    return as_float(finite | special | (word ^ magnitude) << 16)


@rule(f2f[32], 16)
def widen_the_word(x: Float, /) -> Float:
    """Move the fields up, and take a false hidden bit off a denormal by an exact subtraction."""
    return move_fields_and_rebias(half_word(x))


def _packed_with_any_nans(result: Word, low: Single, high: Single) -> Bool:
    def holds(word: Word, x: Single) -> Bool:
        half, nearest = prim.from_bits(prim.zext(word, 16)), f2f[16].meaning(x)
        return prim.ite(prim.is_nan(x), prim.is_nan(half), prim.eq(half, nearest))

    return prim.all_(holds(result, low), holds(prim.lshr(result, 16), high))


@rule(pack_half_2x16, accepts=_packed_with_any_nans)
def round_each_and_merge(low: Single, high: Single, /) -> Word:
    """Round each to nearest even, and merge them."""
    return half_word(f2f16_rtne(low)) | half_word(f2f16_rtne(high)) << 16


def _kept_or_flushed(result: Float, half: Float) -> Bool:
    forms = (prim.fconvert["rtne"](form, result.width) for form in (half, fflush.meaning(half)))
    return prim.any_(*(same_number(result, form) for form in forms))


def _either_neighbour(result: Float, x: Float) -> Bool:
    return prim.any_(*(_kept_or_flushed(result, prim.fconvert[m](x, 16)) for m in ("ru", "rd")))


@rule(f2f[16], 32, accuracy="api", accepts=_either_neighbour)
def narrow_by_packing(x: Float, /) -> Float:
    """Use the target's `packHalf2x16`, which may round either way and flush a denormal."""
    return word_to_half(pack_half_2x16(x, 0.0))


@rule(f2f[32], 16, accuracy="api", accepts=_kept_or_flushed)
def widen_by_unpacking(x: Float, /) -> Float:
    """Use the target's `unpackHalf2x16`, which may flush a denormal."""
    return unpack_half_2x16(half_word(x))


def to_nearest_even(bits: Word, offset: int = 0) -> Word:
    """Add `offset`, and what makes dropping the 13 extra bits round to nearest even."""
    return bits + (ushr(bits, EXTRA_BITS) & 1) + (offset + (EXTRA_MASK >> 1))


@rule(fquantize2f16)
def round_in_place(x: Single, /) -> Single:
    """Round off the 13 extra bits, and send what leaves the normal halves to 0 or infinity."""
    source = _Source(x)
    rounded = to_nearest_even(source.magnitude) & ~EXTRA_MASK
    normal = umax(rounded, SINGLE.encode(SMALLEST_NORMAL))
    # Each threshold is a tie that rounds up: below it lie the largest denormal and 65504.
    underflows = ult(source.magnitude, SINGLE.encode(SMALLEST_NORMAL - 2.0**-25))
    overflows = uge(source.magnitude, SINGLE.encode((LARGEST + BEYOND) / 2))
    special = umax(source.magnitude, SINGLE.infinity)
    magnitude = select(overflows, special, select(underflows, 0, normal))
    return as_float(magnitude | (source.word ^ source.magnitude))
