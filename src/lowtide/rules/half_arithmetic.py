"""Arithmetic on halves, done on singles.

The exact rules widen magnitudes only. Signs, infinities and NaNs are settled on the bits, so no
float step sees one, and each step is exact or too close to exact for its rounding to show.
"""

from __future__ import annotations

from lowtide.ops.boundary import as_float, float_bits, half_word, select, word_to_half
from lowtide.ops.convert import f2f
from lowtide.ops.expr import Float, Single, Word
from lowtide.ops.floating import (
    fadd,
    fdiv,
    fexp,
    fexp2,
    ffma,
    ffract,
    flog,
    flog2,
    fmodf,
    fmul,
    fpow,
    frcp,
    frsq,
    fsqrt,
    ldexp,
)
from lowtide.ops.ieee import HALF, SINGLE
from lowtide.ops.integer import ieq, uge, ult, ushr
from lowtide.ops.order import imax, imin, umax, umin
from lowtide.ops.table import AnyOperation
from lowtide.rules.float_bits import Fields
from lowtide.rules.half import (
    ALIGNED_OFFSET,
    EXTRA_BITS,
    MAGNITUDE,
    aligned,
    f2f16,
    nearest_magnitude,
    to_nearest_even,
    widened_magnitude,
)
from lowtide.rules.registry import rule

# Halves span 2^-24 to 2^16, so scaling further than this overflows or vanishes all the same.
WIDEST_SCALING = 42


def _without_sign(x: Single) -> Single:
    """Unlike `fabs`, this is sure to clear the sign of a zero."""
    return as_float(Fields(x).magnitude)


def _nearest_on_grid(x: Single) -> Word:
    """The bits of the half nearest to |x|, for a multiple of 2^-24: denormals need no rounding."""
    return ushr(to_nearest_even(aligned(_without_sign(x)), -ALIGNED_OFFSET), EXTRA_BITS)


@rule(fadd, 16)
def add_magnitudes_as_singles(x: Float, y: Float, /) -> Float:
    """Add or subtract the magnitudes as singles, round, and take the larger operand's sign.

    The single is exact unless the exponents differ by 14 or more, and then it is far from a tie.
    """
    a, b = Fields(x), Fields(y)
    difference = a.head ^ b.head
    direction = as_float(select(uge(difference, HALF.sign), SINGLE.encode(-1.0), SINGLE.one))
    total = ffma(widened_magnitude(b.magnitude), direction, widened_magnitude(a.magnitude))
    # Of equal magnitudes a negative a gives way to b, so that x - x is +0.
    larger = select(ult(a.magnitude, b.magnitude + ushr(a.head, 15)), b.head, a.head)
    finite = umin(_nearest_on_grid(total), HALF.infinity) | (larger & HALF.sign)
    special = select(ieq(difference, HALF.sign), HALF.nan, larger)
    return word_to_half(select(uge(larger & MAGNITUDE, HALF.infinity), special, finite))


@rule(fmul, 16)
def multiply_magnitudes_as_singles(x: Float, y: Float, /) -> Float:
    """Multiply the magnitudes as singles, which is exact, and round."""
    a, b = Fields(x), Fields(y)
    finite = nearest_magnitude(widened_magnitude(a.magnitude) * widened_magnitude(b.magnitude))
    larger = umax(a.magnitude, b.magnitude)
    special = select(ieq(umin(a.magnitude, b.magnitude), 0), HALF.nan, larger)
    magnitude = select(uge(larger, HALF.infinity), special, finite)
    return word_to_half(magnitude | ((a.head ^ b.head) & HALF.sign))


@rule(ldexp, 16)
def scale_as_single(x: Float, exponent: Word, /) -> Float:
    """Multiply the magnitude by a power of two as a single, which is exact, and round."""
    a = Fields(x)
    field = imin(imax(exponent, -WIDEST_SCALING), WIDEST_SCALING) + SINGLE.bias
    scaled = widened_magnitude(a.magnitude) * as_float(field << SINGLE.fraction_bits)
    finite = nearest_magnitude(scaled) | a.sign
    return word_to_half(select(uge(a.magnitude, HALF.infinity), a.head, finite))


@rule(ffract, 16)
def fraction_as_single(x: Float, /) -> Float:
    """Take the fraction as a single, whose 24 bits hold it exactly, and round."""
    a = Fields(x)
    value = as_float(float_bits(widened_magnitude(a.magnitude)) | a.sign << 16)
    finite = _nearest_on_grid(ffract(value))
    return word_to_half(select(uge(a.magnitude, HALF.infinity), HALF.nan, finite))


@rule(fmodf, 16)
def fraction_of_magnitude(x: Float, /) -> Float:
    """Take the magnitude's fraction as a single. It is a half already, so nothing rounds."""
    a = Fields(x)
    fraction = _without_sign(ffract(widened_magnitude(a.magnitude)))
    finite = ushr(aligned(fraction) - ALIGNED_OFFSET, EXTRA_BITS) | a.sign
    return word_to_half(select(ult(HALF.infinity, a.magnitude), half_word(x), finite))


def _declare_through_singles(operation: AnyOperation) -> None:
    @rule(operation, 16, error="one rounding to a half, plus that of the 32-bit operation")
    def through_singles(*operands: Float) -> Float:
        """Widen, work on singles, and round. A single's error is a small part of a half's ULP."""
        return f2f16(operation(*map(f2f[32], operands)))


for _operation in (fdiv, frcp, fsqrt, frsq, fexp, fexp2, flog, flog2, fpow):
    _declare_through_singles(_operation)
