"""Float remainders: exact ones in integers, and the formulas that the APIs settle for.

A finite magnitude is `significand * 2^scale` of the smallest denormal. The remainder of a by b is
then (a's significand * 2^gap) mod b's significand, at b's scale, where the gap is the difference
of the scales. A loop closes the gap by as many bits at a time as the integer type has to spare.
"""

from __future__ import annotations

from lowtide.ops.boundary import as_float, float_bits, from_words, select, words
from lowtide.ops.convert import resized
from lowtide.ops.expr import Bool, Float, Int, Word
from lowtide.ops.floating import ffloor, fmod, frem, ftrunc
from lowtide.ops.ieee import FORMATS, Format
from lowtide.ops.integer import ieq, ilt, ine, ufind_msb, uge, ult, umod, ushr
from lowtide.ops.loop import repeat
from lowtide.ops.order import imax, umax, umin
from lowtide.rules.registry import rule

# A difference of floats rounds correctly from a guard bit, a round bit and a sticky bit.
GUARD_BITS = 3


class _Operand:
    """A float's fields, in a word or in a 64-bit integer."""

    def __init__(self, x: Float) -> None:
        self.form = FORMATS[x.width]
        bits = resized(float_bits(x), max(x.width, 32))
        self.sign = bits & self.form.sign
        self.magnitude = bits & (self.form.sign - 1)
        self.field = resized(ushr(self.magnitude, self.form.fraction_bits), 32)
        self.is_special = ieq(self.field, 2 * self.form.bias + 1)
        self.scale = umax(self.field, 1) - 1
        self.significand = self.magnitude - _in_exponent(self.scale, self.form)


def _in_exponent(scale: Word, form: Format) -> Int:
    return resized(scale, max(form.width, 32)) << form.fraction_bits


def _reduced(a: _Operand, b: _Operand) -> Int:
    """The remainder at b's scale, if a's scale is not below it.

    The loop ends for all bits, as the gap is at most the range of the exponent field.
    """
    type = a.significand.type
    spare_bits = type.width - a.form.fraction_bits - 1
    divisor = b.significand | resized(select(ieq(b.magnitude, 0), 1, 0), type.width)

    def opened(x: Int) -> list[Word]:
        return words(x) if type.width == 64 else [x]

    def closed(parts: tuple[Word, ...]) -> Int:
        return from_words(type, *parts) if type.width == 64 else parts[0]

    def step(gap: Word, *rest: Word) -> tuple[Bool, list[Word]]:
        count = umin(gap, spare_bits)
        return ult(spare_bits, gap), [gap - count, *opened(umod(closed(rest) << count, divisor))]

    _, *remainder = repeat([imax(a.scale - b.scale, 0), *opened(a.significand)], step)
    return closed(tuple(remainder))


def _normalized(significand: Int, scale: Word, form: Format, guard_bits: int) -> tuple[Int, Int]:
    """The significand shifted up as far as the scale allows, and the exponent bits to add to it."""
    shift = umin(form.fraction_bits + guard_bits - ufind_msb(significand), scale)
    return significand << shift, _in_exponent(scale - shift, form)


def _finished(magnitude: Int, sign: Int, a: _Operand, b: _Operand) -> Float:
    """The signed result, or a NaN if b is zero or a NaN, or if a is not finite."""
    invalid = a.is_special | uge(b.magnitude - 1, a.form.infinity)
    return as_float(resized(select(invalid, a.form.nan, magnitude | sign), a.form.width))


@rule(frem)
def reduce_significands(x: Float, y: Float, /) -> Float:
    """Reduce the dividend's significand by the divisor's, in a loop that usually runs once."""
    a, b = _Operand(x), _Operand(y)
    remainder = _reduced(a, b)
    significand, exponent = _normalized(remainder, b.scale, a.form, 0)
    exact = select(ieq(remainder, 0), 0, significand + exponent)
    return _finished(select(ilt(a.scale, b.scale), a.magnitude, exact), a.sign, a, b)


def _shifted_with_sticky(x: Int, count: Word) -> Int:
    shifted = ushr(x, count)
    return shifted | resized(select(ine(shifted << count, x), 1, 0), x.width)


@rule(fmod)
def reduce_and_complement(x: Float, y: Float, /) -> Float:
    """Reduce the significands in a loop, and subtract from the divisor if the signs differ.

    That difference is exact unless the dividend's scale is below the divisor's.
    """
    a, b = _Operand(x), _Operand(y)
    is_finer, unlike = ilt(a.scale, b.scale), ine(a.sign, b.sign)
    # An infinite divisor is further from every dividend than its exponent says.
    widest = a.significand.width - 1
    distance = select(b.is_special, widest, umin(b.scale - a.scale, widest))
    finer = _shifted_with_sticky(a.significand << GUARD_BITS, distance)
    remainder = select(is_finer, finer, _reduced(a, b) << GUARD_BITS)

    unrounded = select(unlike, (b.significand << GUARD_BITS) - remainder, remainder)
    guarded, exponent = _normalized(unrounded, b.scale, a.form, GUARD_BITS)
    below_half = (1 << GUARD_BITS - 1) - 1
    significand = ushr(guarded + ((ushr(guarded, GUARD_BITS) & 1) + below_half), GUARD_BITS)
    rounded = select(ieq(remainder, 0), 0, significand + exponent)
    return _finished(select(is_finer & ~unlike, a.magnitude, rounded), b.sign, a, b)


_BY_FORMULA = "that of its steps, as Vulkan allows: no digit is right once the quotient is inexact"


@rule(fmod, accuracy="api", error=_BY_FORMULA)
def floor_formula(x: Float, y: Float, /) -> Float:
    """x - y * floor(x / y)."""
    return x - y * ffloor(x / y)


@rule(frem, accuracy="api", error=_BY_FORMULA)
def trunc_formula(x: Float, y: Float, /) -> Float:
    """x - y * trunc(x / y)."""
    return x - y * ftrunc(x / y)
