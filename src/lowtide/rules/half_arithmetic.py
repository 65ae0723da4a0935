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
from lowtide.ops.integer import ieq, isign, uge, ult, ushr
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
# The fine grid is the singles with 12 significant bits. It holds every half and every tie of two.
FINE_STEP = 1 << EXTRA_BITS - 1
# In ULP of a single. With the product's rounding, it is well within half a step of the fine grid.
WORST_ESTIMATE = 256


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


def _on_fine_grid(estimate: Single) -> Single:
    bits = (float_bits(estimate) + (FINE_STEP >> 1)) & -FINE_STEP
    return as_float(bits)


def _nudged(near: Single, wanted: Single, reached: Single) -> Word:
    """The half nearest to a value that is less than one step of the fine grid from `near`.

    `reached` is the operand that would give just `near`, so it tells on which side the value is.
    """
    return nearest_magnitude(
        as_float(float_bits(near) + isign(float_bits(wanted) - float_bits(reached)))
    )


def _widened_if_ordinary(magnitude: Word) -> Single:
    """A zero, whose result comes from elsewhere, becomes the smallest denormal."""
    return widened_magnitude(umax(magnitude, 1))


@rule(fdiv, 16, assumes={frcp: WORST_ESTIMATE})
def correct_an_estimated_quotient(x: Float, y: Float, /) -> Float:
    """Estimate the quotient to 12 bits, multiply back to see which side it is on, and round."""
    a, b = Fields(x), Fields(y)
    dividend, divisor = _widened_if_ordinary(a.magnitude), _widened_if_ordinary(b.magnitude)
    near = _on_fine_grid(dividend * frcp(divisor))
    finite = _nudged(near, dividend, near * divisor)
    # Zeros and infinities give what their order says, and a pair of either is invalid.
    is_special = uge(umax(a.magnitude - 1, b.magnitude - 1), HALF.infinity - 1)
    extreme = select(ult(a.magnitude, b.magnitude), 0, HALF.infinity)
    invalid = ieq(a.magnitude, b.magnitude) | ult(HALF.infinity, umax(a.magnitude, b.magnitude))
    magnitude = select(is_special, select(invalid, HALF.nan, extreme), finite)
    return word_to_half(magnitude | ((a.head ^ b.head) & HALF.sign))


@rule(fsqrt, 16, assumes={frsq: WORST_ESTIMATE})
def correct_an_estimated_root(x: Float, /) -> Float:
    """Estimate the root to 12 bits, square it to see which side it is on, and round."""
    a = Fields(x)
    square = _widened_if_ordinary(a.magnitude)
    near = _on_fine_grid(square * frsq(square))
    special = select(ult(HALF.sign, a.head), HALF.nan, a.head)
    is_special = uge(a.head - 1, HALF.infinity - 1)
    return word_to_half(select(is_special, special, _nudged(near, square, near * near)))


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


for _operation in (frsq, fexp, fexp2, flog, flog2, fpow):
    _declare_through_singles(_operation)
