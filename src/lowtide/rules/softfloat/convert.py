"""Conversions between doubles and every other type. That to a half is among the halves' rules."""

from __future__ import annotations

from lowtide.ops.boundary import as_float, float_bits, hi, lo, pack, pack_double, select
from lowtide.ops.convert import ROUNDED, f2f, f2i, f2u, i2f, resized, u2f, u2f32
from lowtide.ops.expr import Float, Int, Word
from lowtide.ops.ieee import FORMATS, SINGLE
from lowtide.ops.integer import iabs, ieq, ilt, ufind_msb, ult, ushr
from lowtide.ops.order import imax, imin, umax, umin
from lowtide.ops.table import INTS, AnyOperation
from lowtide.rules.divide import negated_by, sign_mask
from lowtide.rules.float_bits import Fields
from lowtide.rules.registry import rule
from lowtide.rules.softfloat.parts import (
    BIAS,
    FIELD_SHIFT,
    FRACTION_BITS,
    HIDDEN_BIT,
    INFINITY,
    SIGN,
    SPARE_BITS,
    Magnitude,
    magnitude,
    packed,
    round_top,
    rounds_up,
    signed,
)
from lowtide.rules.softfloat.shifts import (
    TOP_BIT,
    nudged_left,
    nudged_right,
    shifted_left,
    spill_left,
    spill_right,
)

# The exponent field that a double has at the smallest normal single.
LOWEST_SINGLE = BIAS - SINGLE.bias + 1
SINGLE_LEAD = 30


def _placed(word: Word, lead: int) -> Int:
    """A word shifted left until bit `lead` is a double's hidden bit."""
    count = FRACTION_BITS - lead
    return spill_left(word, count) if count < 32 else pack(0, word << count - 32)


@rule(f2f[64], (16, 32))
def normalize_and_rebias(x: Float, /) -> Float:
    """Shift a subnormal up to the hidden bit, move the fields, and change the exponent's bias."""
    form, fields = FORMATS[x.width], Fields(x)
    shift = form.fraction_bits - imin(ufind_msb(fields.magnitude), form.fraction_bits)
    moved = _placed(fields.magnitude << shift, form.fraction_bits)
    # The highest field is twice the bias, plus 1, in both formats.
    rebias = BIAS - form.bias
    added = select(ult(fields.magnitude, form.infinity), rebias - shift, 2 * rebias)
    high = select(ieq(fields.magnitude, 0), 0, hi(packed(moved, added, 0)))
    return pack_double(lo(moved), high | fields.sign << 32 - x.width)


class _Narrowing:
    """A double's magnitude cut at a single's last place, and the bits that follow."""

    def __init__(self, x: Float) -> None:
        size = magnitude(x)
        # A subnormal double is read as normal, and is shifted out all the same.
        top = nudged_left(pack(size.low, size.with_hidden_bit), SINGLE_LEAD - FIELD_SHIFT)
        least = SINGLE_LEAD - SINGLE.fraction_bits - 1
        count = imin(imax(LOWEST_SINGLE + least - size.field, least), 31)
        cut = spill_right(hi(top), count)
        base = umin(umax(size.field, LOWEST_SINGLE) - LOWEST_SINGLE, 2 * SINGLE.bias)
        self.bits = hi(cut) + (base << SINGLE.fraction_bits)
        self.fraction, self.sticky = lo(cut), lo(top)
        self.size, self.sign = size, hi(x) & SIGN

    def single(self, bits: Word, limit: Word | int) -> Float:
        is_nan = ult(INFINITY, self.size.size)
        return as_float(select(is_nan, SINGLE.nan, umin(bits, limit)) | self.sign)


@rule(f2f[32], 64)
def cut_and_round(x: Float, /) -> Float:
    """Shift the significand to a single's last place, and round by the bits that leave."""
    cut = _Narrowing(x)
    return cut.single(cut.bits + rounds_up(cut.bits, cut.fraction, cut.sticky), SINGLE.infinity)


@rule(ROUNDED[f2f[32], "rtz"], 64)
def cut_and_limit(x: Float, /) -> Float:
    """Shift the significand to a single's last place. Only an infinity gives one."""
    cut = _Narrowing(x)
    return cut.single(cut.bits, select(cut.size.is_special, SINGLE.infinity, SINGLE.infinity - 1))


@rule(u2f[64], (8, 16))
def widen_an_exact_single(n: Int, /) -> Float:
    """Convert to a single, which is exact, and move its fields into the high word."""
    word = resized(n, 32)
    moved = ushr(float_bits(u2f32(word)), SINGLE.fraction_bits - FIELD_SHIFT)
    return pack_double(0, select(ieq(word, 0), 0, moved + (BIAS - SINGLE.bias) * HIDDEN_BIT))


def _unless_zero(bits: Int, msb: Word) -> Float:
    """Of a zero, only the exponent is wrong."""
    return pack_double(lo(bits), select(ilt(msb, 0), 0, hi(bits)))


@rule(u2f[64], 32)
def normalize_the_word(n: Int, /) -> Float:
    """Shift the leading bit to the hidden bit. Nothing is lost."""
    msb = ufind_msb(n)
    return _unless_zero(packed(_placed(n << (~msb & 31), 31), msb + (BIAS - 1), 0), msb)


@rule(u2f[64], 64)
def normalize_and_round(n: Int, /) -> Float:
    """Shift the leading bit to the top, and round off the 11 lowest."""
    msb = ufind_msb(n)
    return _unless_zero(round_top(shifted_left(n, 63 - msb), 0, msb + (BIAS - 1)), msb)


@rule(ROUNDED[u2f[64], "rtz"], 64)
def normalize_and_truncate(n: Int, /) -> Float:
    """Shift the leading bit to the top, and drop the 11 lowest."""
    msb = ufind_msb(n)
    whole, _ = nudged_right(shifted_left(n, 63 - msb), SPARE_BITS - 1)
    return _unless_zero(packed(whole, msb + (BIAS - 1), 0), msb)


def _declare_signed(with_sign: AnyOperation, unsigned: AnyOperation) -> None:
    @rule(with_sign)
    def convert_the_magnitude(n: Int, /) -> Float:
        """Convert the magnitude, and copy the sign."""
        extended = n if n.width == 64 else resized(n, 32, is_signed=True)
        bits = float_bits(unsigned(resized(iabs(extended), n.width)))
        return signed(bits, hi(n) if n.width == 64 else extended)


_declare_signed(i2f[64], u2f[64])
_declare_signed(ROUNDED[i2f[64], "rtz"], ROUNDED[u2f[64], "rtz"])


def _truncated(size: Magnitude, width: int) -> Int:
    """The whole part of a magnitude that fits the width, in a word or in two."""
    top = nudged_left(pack(size.low, size.high), SPARE_BITS)
    # A narrow integer's bits all come from the high word.
    high = (hi(top) if width >= 32 else size.high << SPARE_BITS) | TOP_BIT
    value = pack(lo(top), high) if width == 64 else high
    count = (BIAS + value.width - 1) - size.field
    return select(ult(count, value.width), ushr(value, count), 0)


def _declare_to_integers(width: int) -> None:
    @rule(f2u[width], 64)
    def shift_out_the_fraction(x: Float, /) -> Int:
        """Put the hidden bit at the top, and shift right by what the exponent leaves."""
        return resized(_truncated(magnitude(x), width), width)

    @rule(f2i[width], 64)
    def truncate_and_negate(x: Float, /) -> Int:
        """Shift out the magnitude's fraction, and negate it if x is negative."""
        mask = sign_mask(hi(x))
        whole = _truncated(magnitude(x), width)
        return resized(negated_by(pack(mask, mask) if width == 64 else mask, whole), width)


for _width in INTS:
    _declare_to_integers(_width)
