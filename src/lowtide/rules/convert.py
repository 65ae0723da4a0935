"""Conversions between singles and integers, and WGSL's and Direct3D's saturating conversions.

Hardware may round a word to a single either way, so every native conversion here is exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from lowtide.ops.boundary import as_float, float_bits, hi, lo, pack, select
from lowtide.ops.convert import ROUNDED, f2i, f2i32, f2u, f2u32, i2f, i2f32, resized, u2f, u2f32
from lowtide.ops.expr import Float, Int, Single, Word, type_of
from lowtide.ops.floating import ffma
from lowtide.ops.ieee import DOUBLE, SINGLE
from lowtide.ops.integer import iabs, ilt, ine, ufind_msb, uge, ult, umul_high, ushr
from lowtide.ops.languages import VARIANTS, integer_range, shared_range
from lowtide.ops.order import imin, umin
from lowtide.ops.table import INTS, AnyOperation
from lowtide.rules.allowances import either_zero
from lowtide.rules.divide import negated_by, sign_mask
from lowtide.rules.float_bits import Fields
from lowtide.rules.half import BEYOND, roughly_widened
from lowtide.rules.registry import rule

NARROW = (8, 16)
PRECISION = SINGLE.fraction_bits + 1
SPARE_BITS = 32 - PRECISION
u2f32_rtz, i2f32_rtz = (ROUNDED[family[32], "rtz"] for family in (u2f, i2f))


@rule(u2f[32], NARROW, accepts=either_zero(u2f[32]))
def extend_and_convert(n: Int, /) -> Float:
    """Extend to a word, which converts exactly."""
    return u2f32(resized(n, 32))


@rule(i2f[32], NARROW, accepts=either_zero(i2f[32]))
def extend_sign_and_convert(n: Int, /) -> Float:
    """Extend to a word, which converts exactly."""
    return i2f32(resized(n, 32, is_signed=True))


@rule(u2f[32], 64, when=lambda n: ult(n, 1 << PRECISION), accepts=either_zero(u2f[32]))
def convert_low_word(n: Int, /) -> Float:
    """Convert the low word, which is short enough to be exact."""
    return u2f32(lo(n))


# Shifts two words left until the given bit of the first is its top bit.
Normalizer = Callable[[Word, Word, Word], tuple[Word, Word]]


def _by_multiplying(top: Word, rest: Word, msb: Word) -> tuple[Word, Word]:
    """One wide product gives both the bits that cross into the top word and those that stay."""
    factor = ushr(1 << 31, msb)
    return top * factor | umul_high(rest, factor), rest * factor


def _by_shifting(top: Word, rest: Word, msb: Word) -> tuple[Word, Word]:
    count = 31 - msb
    return top << count | ushr(ushr(rest, 1), msb), rest << count


def _leading_bits(n: Int, normalize: Normalizer) -> tuple[Word, Word, Single]:
    """The 32 bits from the highest 1 down, the bits after those, and the weight of the 24th."""
    is_wide = ine(hi(n), 0)
    top, rest = select(is_wide, hi(n), lo(n)), select(is_wide, lo(n), 0)
    msb = ufind_msb(top | 1)
    lowest_field = SINGLE.bias - SINGLE.fraction_bits
    field = msb + select(is_wide, lowest_field + 32, lowest_field)
    return *normalize(top, rest, msb), as_float(field << SINGLE.fraction_bits)


def _to_nearest(n: Int, normalize: Normalizer) -> Single:
    leading, later, weight = _leading_bits(n, normalize)
    # The guard bit carries if the bit above it is set, or any below it.
    guard = 1 << SPARE_BITS - 1
    odd_or_sticky = umin(leading & (guard << 1 | guard - 1) | later, 1)
    return u2f32(ushr(ushr(leading, SPARE_BITS - 1) + odd_or_sticky, 1)) * weight


@rule(u2f[32], 64, accepts=either_zero(u2f[32]))
def round_after_wide_multiply(n: Int, /) -> Float:
    """Normalize by a wide multiply, round to 24 bits in integers, and scale."""
    return _to_nearest(n, _by_multiplying)


@rule(u2f[32], 64, accepts=either_zero(u2f[32]))
def round_after_shifts(n: Int, /) -> Float:
    """Normalize by shifts, round to 24 bits in integers, and scale."""
    return _to_nearest(n, _by_shifting)


@rule(u2f32_rtz, 64, accepts=either_zero(u2f32_rtz))
def truncate_after_shifts(n: Int, /) -> Float:
    """Normalize by shifts, keep 24 bits, and scale."""
    leading, _, weight = _leading_bits(n, _by_shifting)
    return u2f32(ushr(leading, SPARE_BITS)) * weight


@rule(u2f32_rtz, 32, accepts=either_zero(u2f32_rtz))
def clear_excess_bits(n: Int, /) -> Float:
    """Clear the bits that a single cannot hold, which makes the conversion exact."""
    excess = ufind_msb(ushr(n, SINGLE.fraction_bits) | 1)
    return u2f32(n & (-1 << excess))


def _declare_signed(signed: AnyOperation, unsigned: AnyOperation, widths: tuple[int, ...]) -> None:
    @rule(signed, widths, accepts=either_zero(signed))
    def convert_the_magnitude(n: Int, /) -> Float:
        """Convert the magnitude, and copy the sign."""
        sign = (hi(n) if n.width == 64 else n) & SINGLE.sign
        return as_float(float_bits(unsigned(iabs(n))) | sign)


_declare_signed(i2f[32], u2f[32], (64,))
_declare_signed(i2f32_rtz, u2f32_rtz, (32, 64))


def _truncated_magnitude(x: Single) -> Int:
    # The integer step keeps a compiler from regrouping the subtraction with the sum that gave x.
    magnitude = as_float(Fields(x).magnitude)
    high = f2u32(magnitude * 2.0**-32)
    return pack(f2u32(ffma(u2f32(high), -(2.0**32), magnitude)), high)


@rule(f2u[64], 32)
def convert_word_by_word(x: Float, /) -> Int:
    """Convert x / 2^32, then what that leaves. Neither has more bits than x, so both are exact."""
    return _truncated_magnitude(x)


@rule(f2i[64], 32)
def convert_magnitude_and_negate(x: Float, /) -> Int:
    """Convert the magnitude, and negate it if x is negative."""
    mask = sign_mask(float_bits(x))
    return negated_by(pack(mask, mask), _truncated_magnitude(x))


def _declare_to_narrow(width: int) -> None:
    @rule(f2u[width], 32)
    @rule(f2i[width], 32)
    def convert_and_wrap(x: Float, /) -> Int:
        """Convert to a signed word, which holds every result, and keep its low bits."""
        return resized(f2i32(x), width)


def _clamped_on_bits(x: Float, width: int, is_signed: bool, language: str) -> Int:
    """Saturate a half or a single. Its bits are clamped, as float steps may mishandle a NaN."""
    is_half, convert = x.width == 16, f2i if is_signed else f2u
    bits = float_bits(roughly_widened(x) if is_half else x)
    infinity = SINGLE.encode(BEYOND if is_half else math.inf)
    low, high = shared_range(x.width, width, is_signed)
    low_bits, high_bits = SINGLE.encode(float(low)), SINGLE.encode(float(high))
    if is_signed:
        # As integers, positive floats are in signed order and negative ones in unsigned order.
        number = select(ult(infinity, bits & (SINGLE.sign - 1)), 0, bits)
        safe = umin(imin(number, high_bits), low_bits)
    else:
        number = select(ult(infinity, bits), 0, bits)
        safe = umin(number, high_bits)
    if is_half and width == 64:
        whole = resized(convert[32](as_float(safe)), width, is_signed)
    else:
        whole = convert[width](as_float(safe))

    lowest, highest = integer_range(width, is_signed) if language == "d3d" else (low, high)
    if highest != high:
        whole = select(ilt(high_bits, number), highest, whole)
    return select(ult(low_bits, number), lowest, whole) if lowest != low else whole


def _tested_on_high_word(x: Float, width: int, is_signed: bool, language: str) -> Int:
    """Saturate a double. The first magnitude out of range is a power of two, so one word tells."""
    fields = Fields(x)
    limit = DOUBLE.encode(2.0 ** (width - is_signed)) >> 32
    outside = uge(fields.magnitude if is_signed else fields.head, limit)
    # Without its high word a double is below 1.
    safe = fields.rebuilt(select(outside, 0, fields.head), fields.tail)
    whole: Int = (f2i if is_signed else f2u)[width](safe)

    d3d = language == "d3d"
    low, high = integer_range(width, is_signed) if d3d else shared_range(64, width, is_signed)
    extreme = select(ilt(fields.head, 0), low, type_of(Int, width).constant(high))
    return select(outside, select(ult(fields.infinity, fields.size), 0, extreme), whole)


def _declare_saturating(width: int, is_signed: bool, language: str) -> None:
    variant = VARIANTS[language][(f2i if is_signed else f2u)[width]]

    @rule(variant, (16, 32))
    def clamp_the_bits(x: Float, /) -> Int:
        """Replace a NaN by 0 and clamp the bits, so that the conversion is always in range."""
        return _clamped_on_bits(x, width, is_signed, language)

    @rule(variant, 64)
    def convert_only_in_range(x: Float, /) -> Int:
        """Convert a tiny value in place of one that is out of range, and select the extreme."""
        return _tested_on_high_word(x, width, is_signed, language)


for _width in NARROW:
    _declare_to_narrow(_width)
for _width in INTS:
    for _language in ("wgsl", "d3d"):
        _declare_saturating(_width, False, _language)
        _declare_saturating(_width, True, _language)
