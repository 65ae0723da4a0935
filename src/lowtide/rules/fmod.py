"""Float remainders: exact ones, and the formulas that the APIs settle for.

A finite magnitude is `significand * 2^scale` of the smallest denormal. The remainder of a by b is
then (a's significand * 2^gap) mod b's significand, at b's scale, where the gap is the difference
of the scales. A loop closes the gap by as many bits at a time as the integer type has to spare:
21 for halves, 8 for singles and 11 for doubles.
"""

from __future__ import annotations

from lowtide.ops.boundary import as_float, float_bits, hi, lo, pack, select
from lowtide.ops.convert import resized
from lowtide.ops.expr import I32, Bool, Float, Int, Word
from lowtide.ops.floating import ffloor, ffma, ffract, fmod, frem, fround_even, ftrunc
from lowtide.ops.ieee import FORMATS, SINGLE
from lowtide.ops.integer import ieq, ilt, ine, ufind_msb, uge, ult, umod, ushr
from lowtide.ops.loop import repeat
from lowtide.ops.order import umax, umin
from lowtide.rules.float_bits import Fields
from lowtide.rules.registry import rule

# A difference of floats rounds correctly from a guard bit, a round bit and a sticky bit.
GUARD_BITS = 3


class _Operand(Fields):
    """A float's scale, and its significand in a word or in a 64-bit integer."""

    def __init__(self, x: Float) -> None:
        super().__init__(x)
        self.is_wide = x.width == 64
        self.fraction_bits = FORMATS[x.width].fraction_bits
        self.point = self.fraction_bits % 32  # Where the hidden bit lies in the head.
        self.scale = umax(ushr(self.magnitude, self.point), 1) - 1
        self.significand = self.joined(self.magnitude - (self.scale << self.point), self.tail)

    def joined(self, head: Word, tail: Word | int = 0) -> Int:
        return pack(tail, head) if self.is_wide else head

    def split(self, n: Int) -> tuple[Word, Word]:
        return (hi(n), lo(n)) if self.is_wide else (n, I32.constant(0))


def _reduced(a: _Operand, b: _Operand) -> Int:
    """The remainder at b's scale. If a's scale is below that, it is some number below b's."""
    spare_bits = a.significand.width - a.fraction_bits - 1
    head, tail = b.split(b.significand)
    divisor = pack(select(ieq(b.size, 0), 1, tail), head) if b.is_wide else umax(head, 1)

    def state_of(gap: Word, n: Int) -> list[Word]:
        return [gap, *a.split(n)[: 1 + a.is_wide]]

    def step(gap: Word, *rest: Word) -> tuple[Bool, list[Word]]:
        count = umin(gap, spare_bits)
        return ilt(spare_bits, gap), state_of(gap - count, umod(a.joined(*rest) << count, divisor))

    _, *remainder = repeat(state_of(a.scale - b.scale, a.significand), step)
    return a.joined(*remainder)


def _normalized(significand: Int, b: _Operand, guard_bits: int) -> tuple[Int, Word]:
    """A significand at b's scale, shifted up as far as that allows, and its new scale."""
    shift = umin(b.fraction_bits + guard_bits - ufind_msb(significand), b.scale)
    return significand << shift, b.scale - shift


def _finished(magnitude: Int, sign: Word, a: _Operand, b: _Operand) -> Float:
    """The signed result, or a NaN if b is zero or a NaN, or if a is not finite."""
    head, tail = a.split(magnitude)
    invalid = uge(umax(a.magnitude, b.size - 1), a.infinity)
    return a.rebuilt(select(invalid, a.infinity | 1 << a.point - 1, head | sign), tail)


@rule(frem)
def reduce_significands(x: Float, y: Float, /) -> Float:
    """Reduce the dividend's significand by the divisor's, in one pass if the quotient is small."""
    a, b = _Operand(x), _Operand(y)
    significand, scale = _normalized(_reduced(a, b), b, 0)
    head, tail = a.split(significand)
    # Multiplying by the hidden bit shifts the scale into place, and leaves a zero as it is.
    exact = a.joined(head + scale * (head & 1 << a.point), tail)
    magnitude = select(ilt(a.scale, b.scale), a.joined(a.magnitude, a.tail), exact)
    return _finished(magnitude, a.sign, a, b)


def _shifted_with_sticky(x: Int, count: Word) -> Int:
    shifted = ushr(x, count)
    return shifted | resized(select(ine(shifted << count, x), 1, 0), x.width)


@rule(fmod)
def reduce_and_complement(x: Float, y: Float, /) -> Float:
    """Reduce the significands, and subtract from the divisor if the signs differ.

    That difference is exact unless the dividend's scale is below the divisor's.
    """
    a, b = _Operand(x), _Operand(y)
    is_finer, unlike = ilt(a.scale, b.scale), ine(a.sign, b.sign)
    # An infinite divisor is further from every dividend than its exponent says.
    widest = a.significand.width - 1
    distance = select(ieq(b.magnitude, b.infinity), widest, umin(b.scale - a.scale, widest))
    finer = _shifted_with_sticky(a.significand << GUARD_BITS, distance)
    remainder = select(is_finer, finer, _reduced(a, b) << GUARD_BITS)

    unrounded = select(unlike, (b.significand << GUARD_BITS) - remainder, remainder)
    guarded, scale = _normalized(unrounded, b, GUARD_BITS)
    odd = ushr(resized(guarded, 32), GUARD_BITS) & 1
    increment = odd + ((1 << GUARD_BITS - 1) - 1)
    head, tail = a.split(ushr(guarded + resized(increment, guarded.width), GUARD_BITS))
    rounded = select(ieq(remainder, 0), 0, a.joined(head + (scale << a.point), tail))
    plain = select(is_finer, a.joined(a.magnitude, a.tail), rounded)
    return _finished(select(unlike, rounded, plain), b.sign, a, b)


# Within 2^-100 to 2^100, the divisor times 2^24 and over 2^24 are normal singles.
_WIDEST_POWER = 100


def _by_power_of_two(x: Float, y: Float) -> Bool:
    size, lowest = Fields(y).magnitude, SINGLE.encode(2.0**-_WIDEST_POWER)
    in_range = ult(size - lowest, SINGLE.encode(2.0**_WIDEST_POWER) - lowest + 1)
    return ieq(size & SINGLE.hidden_bit - 1, 0) & in_range


def _low_bits(a: Fields, b: Fields) -> Word:
    """The magnitude of the remainder by a power of two. Every float step is exact."""
    # From 2^23 divisors on, every single is a multiple.
    bounded = umin(a.magnitude, b.magnitude + (SINGLE.fraction_bits << SINGLE.fraction_bits))
    quotient = as_float(bounded + (SINGLE.one - b.magnitude))
    remainder = Fields(ffract(quotient) * as_float(b.magnitude)).magnitude
    return select(ult(a.magnitude, b.magnitude), a.magnitude, remainder)


def _unless_special(a: Fields, bits: Word) -> Float:
    return as_float(select(uge(a.magnitude, a.infinity), SINGLE.nan, bits))


@rule(frem, 32, when=_by_power_of_two)
def fraction_of_quotient(x: Float, y: Float, /) -> Float:
    """Take the quotient's fraction, which is exact for a power of two, and scale it back."""
    a = Fields(x)
    return _unless_special(a, _low_bits(a, Fields(y)) | a.sign)


@rule(fmod, 32, when=_by_power_of_two)
def fraction_or_its_complement(x: Float, y: Float, /) -> Float:
    """Take the exact quotient's fraction, and subtract it from the divisor if the signs differ.

    The floats below the divisor are 2^-24 of it apart, so rounding the remainder to that unit
    first makes the subtraction exact.
    """
    a, b = Fields(x), Fields(y)
    remainder = _low_bits(a, b)
    unit = b.magnitude - (SINGLE.fraction_bits + 1 << SINGLE.fraction_bits)
    units = fround_even(as_float(remainder) * as_float(2 * SINGLE.one - unit))
    complement = ffma(units, as_float(unit | SINGLE.sign), as_float(b.magnitude))
    wrong_side = ult(SINGLE.sign, remainder | (a.sign ^ b.sign))
    return _unless_special(a, select(wrong_side, float_bits(complement), remainder) | b.sign)


_BY_FORMULA = "|y| plus 8 ULP of the larger operand, unless a step overflows, as Vulkan allows"


@rule(fmod, accuracy="api", error=_BY_FORMULA)
def floor_formula(x: Float, y: Float, /) -> Float:
    """x - y * floor(x / y)."""
    return x - y * ffloor(x / y)


@rule(frem, accuracy="api", error=_BY_FORMULA)
def trunc_formula(x: Float, y: Float, /) -> Float:
    """x - y * trunc(x / y)."""
    return x - y * ftrunc(x / y)
