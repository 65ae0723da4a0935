"""Conversions between halves and integers, through singles that hold both exactly."""

from __future__ import annotations

from lowtide.ops.boundary import as_float, float_bits, half_word, hi, lo, select, word_to_half
from lowtide.ops.convert import ROUNDED, f2i, f2i32, f2u, f2u32, i2f, resized, u2f, u2f32
from lowtide.ops.expr import Float, Int, Word
from lowtide.ops.ieee import HALF, ROUNDING_MODES, SINGLE
from lowtide.ops.integer import iabs, ieq, ilt, ushr
from lowtide.ops.order import umin
from lowtide.ops.table import INTS
from lowtide.rules.half import (
    EXTRA_BITS,
    EXTRA_MASK,
    MAGNITUDE,
    as_if_normal,
    roughly_widened,
    to_nearest_even,
)
from lowtide.rules.registry import rule


def _below_2_to_16(magnitude: Int) -> Word:
    """65535 in place of anything larger: in every mode they round alike."""
    if magnitude.width == 64:
        return select(ieq(hi(magnitude), 0), umin(lo(magnitude), 0xFFFF), 0xFFFF)
    return umin(resized(magnitude, 32), 0xFFFF)


def _from_integer(n: Int, is_signed: bool, mode: str) -> Float:
    whole = n if n.width == 64 else resized(n, 32, is_signed)
    negative = ilt(whole if is_signed else whole.type.constant(0), 0)
    magnitude = iabs(whole) if is_signed else whole
    exact = u2f32(_below_2_to_16(magnitude) if n.width > 16 else magnitude)
    # This gives the exponent a half's bias, and unlike a subtraction on the bits it leaves 0 alone.
    bits = float_bits(exact * 2.0 ** (HALF.bias - SINGLE.bias))
    if n.width == 8 or mode == "rtz":
        raised = bits
    elif mode == "rtne":
        raised = to_nearest_even(bits)
    else:
        raised = bits + select(negative, *((EXTRA_MASK, 0) if mode == "rd" else (0, EXTRA_MASK)))
    # The mask is for the sign of a zero.
    return word_to_half(ushr(raised, EXTRA_BITS) & MAGNITUDE | select(negative, HALF.sign, 0))


def _declare_from_integers(is_signed: bool, mode: str | None) -> None:
    plain = (i2f if is_signed else u2f)[16]

    @rule(ROUNDED[plain, mode] if mode else plain)
    def through_an_exact_single(n: Int, /) -> Float:
        """Convert at most 16 bits to a single, which is exact, and round its bits."""
        return _from_integer(n, is_signed, mode or "rtne")


def _declare_to_integers(width: int) -> None:
    @rule(f2u[width], 16)
    def truncate_the_magnitude(x: Float, /) -> Int:
        """Widen as if the half were normal and positive: the others that fit give 0 anyway."""
        return resized(f2u32(as_float(as_if_normal(half_word(x) & MAGNITUDE))), width)

    @rule(f2i[width], 16)
    def truncate_as_single(x: Float, /) -> Int:
        """Widen as if the half were normal: a denormal gives 0 anyway."""
        return resized(f2i32(roughly_widened(x)), width, is_signed=True)


for _mode in (None, *ROUNDING_MODES):
    _declare_from_integers(False, _mode)
    _declare_from_integers(True, _mode)
for _width in INTS:
    _declare_to_integers(_width)
