"""Signs, classes, comparisons and extremes of floats of every width, read from their bits.

A float's *head* is the word that holds its sign and exponent: all of a half or a single, and the
high word of a double. Its *tail* is the low word of a double, and zero for the others.
"""

from __future__ import annotations

from collections.abc import Callable

from lowtide.ops.boundary import as_float, float_bits, from_words, hi, lo, select, words
from lowtide.ops.expr import I32, Bool, Float, Int, Type, Word, type_of
from lowtide.ops.floating import (
    fabs,
    fcsel,
    feq,
    fequ,
    fflush,
    fge,
    fgeu,
    fisinf,
    fisnan,
    flt,
    fltu,
    fneg,
    fneo,
    fneu,
    fsign,
    fstep,
)
from lowtide.ops.ieee import FORMATS
from lowtide.ops.integer import ieq, uge, ult
from lowtide.ops.order import FLOATING, nmax, nmin, umax, umin
from lowtide.ops.table import AnyOperation
from lowtide.rules.allowances import flushing
from lowtide.rules.registry import rule

BOXED = (16, 64)  # The widths that are not one plain word.


class Fields:
    """A float's head and tail, and the landmarks of its format as they lie in the head."""

    def __init__(self, x: Float) -> None:
        form, wide = FORMATS[x.width], x.width == 64
        self.type: Type[Float] = x.type
        self.head = hi(x) if wide else float_bits(x) if x.width == 32 else lo(x)
        self.tail = lo(x) if wide else I32.constant(0)
        self.sign_bit, self.infinity, self.one = (
            bits >> 32 * wide for bits in (form.sign, form.infinity, form.one)
        )
        self.sign = self.head & self.sign_bit
        self.magnitude = self.head & (self.sign_bit - 1)
        # The magnitude in one word. It compares with zero and infinity as the whole value does.
        self.size = self.magnitude | umin(self.tail, 1)

    def rebuilt(self, head: Word, tail: Word | int) -> Float:
        """A float of the same type."""
        if self.type.width == 32:
            return as_float(head)
        return from_words(self.type, *((tail, head) if self.type.width == 64 else (head,)))


@rule(float_bits, BOXED)
def same_words_as_integer(x: Float, /) -> Int:
    """Keep the words."""
    return from_words(type_of(Int, x.width), *words(x))


@rule(as_float, BOXED)
def same_words_as_float(bits: Int, /) -> Float:
    """Keep the words."""
    return from_words(type_of(Float, bits.width), *words(bits))


@rule(fcsel, BOXED)
def select_the_words(condition: Bool, yes: Float, no: Float, /) -> Float:
    """Select each word."""
    pairs = zip(words(yes), words(no), strict=True)
    return from_words(yes.type, *(select(condition, *pair) for pair in pairs))


@rule(fneg)
def flip_sign_bit(x: Float, /) -> Float:
    """Flip the sign bit."""
    f = Fields(x)
    return f.rebuilt(f.head ^ f.sign_bit, f.tail)


@rule(fabs)
def clear_sign_bit(x: Float, /) -> Float:
    """Clear the sign bit."""
    f = Fields(x)
    return f.rebuilt(f.magnitude, f.tail)


@rule(fsign)
def one_with_sign_bit(x: Float, /) -> Float:
    """Put the sign bit on 1, or on 0 for a zero."""
    f = Fields(x)
    return f.rebuilt(f.sign | select(ieq(f.magnitude | f.tail, 0), 0, f.one), 0)


@rule(fflush)
def keep_sign_of_denormal(x: Float, /) -> Float:
    """Keep only the sign where the exponent field is zero."""
    f = Fields(x)
    tiny = ieq(f.head & f.infinity, 0)
    return f.rebuilt(select(tiny, f.sign, f.head), select(tiny, 0, f.tail))


@rule(fisnan)
def bits_above_infinity(x: Float, /) -> Bool:
    """A NaN's magnitude is above infinity's."""
    f = Fields(x)
    return ult(f.infinity, f.size)


@rule(fisinf)
def bits_of_infinity(x: Float, /) -> Bool:
    """Compare the magnitude with infinity's."""
    f = Fields(x)
    return ieq(f.size, f.infinity)


@rule(fstep, accepts=flushing(fstep))
def compare_with_edge(edge: Float, x: Float, /) -> Float:
    """Compare and select."""
    return select(flt(x, edge), x.type.literal(0.0), 1.0)


class _Pair:
    """Two floats to compare."""

    def __init__(self, a: Float, b: Float) -> None:
        self.a, self.b = Fields(a), Fields(b)
        self.size = umax(self.a.size, self.b.size)
        self.ordered = ult(self.size, self.a.infinity + 1)
        self.unordered = ult(self.a.infinity, self.size)

    def by_bits(self, compare: Callable[[Word, Word], Bool]) -> Bool:
        """Compare as sign and magnitude, so -0 is below +0. A sign bit reverses the order."""
        a, b = self.a, self.b
        first, second = a.head, b.head
        if a.type.width == 64:
            tied = ieq(a.head, b.head)
            first, second = select(tied, a.tail, a.head), select(tied, b.tail, b.head)
        positive = ult(a.head | b.head, a.sign_bit)
        return select(positive, compare(first, second), compare(second, first))


@rule(feq)
def same_bits_or_zeros(a: Float, b: Float, /) -> Bool:
    """Equal bits are equal unless they are a NaN. Of unequal bits, only the two zeros are."""
    x, y = Fields(a), Fields(b)
    zeros = ieq(x.magnitude | y.size, 0)
    return select(ieq(x.head, y.head), ult(y.size, y.infinity + 1), zeros) & ieq(x.tail, y.tail)


@rule(flt)
def less_by_bits(a: Float, b: Float, /) -> Bool:
    """Order the bits. One test of the larger magnitude rules out NaNs and a pair of zeros."""
    pair = _Pair(a, b)
    return pair.by_bits(ult) & ult(pair.size - 1, pair.a.infinity)


@rule(fge)
def at_least_by_bits(a: Float, b: Float, /) -> Bool:
    """Order the bits, let in a pair of zeros, and rule out NaNs."""
    pair = _Pair(a, b)
    return select(pair.by_bits(uge), pair.ordered, ieq(pair.size, 0))


# A compiler that assumes there are no NaNs may turn `not a >= b` into `a < b`. So no rule negates
# a native ordering: NaNs are found on the bits.
@rule(fgeu)
def not_less_by_bits(a: Float, b: Float, /) -> Bool:
    """Order the bits, and let in NaNs and a pair of zeros."""
    pair = _Pair(a, b)
    return pair.by_bits(uge) | uge(pair.size - 1, pair.a.infinity)


@rule(fltu)
def not_at_least_by_bits(a: Float, b: Float, /) -> Bool:
    """Order the bits, rule out a pair of zeros, and let in NaNs."""
    pair = _Pair(a, b)
    return select(pair.by_bits(ult), ult(0, pair.size), pair.unordered)


def _declare_unordered(unordered: AnyOperation, ordered: AnyOperation) -> None:
    @rule(unordered, accepts=flushing(unordered))
    def ordered_or_nan(a: Float, b: Float, /) -> Bool:
        """Compare as numbers, and look for a NaN in the bits."""
        holds: Bool = ordered(a, b)
        return _Pair(a, b).unordered | holds


for _unordered, _ordered in ((fequ, feq), (fltu, flt), (fgeu, fge)):
    _declare_unordered(_unordered, _ordered)


@rule(fneu, accepts=flushing(fneu))
def not_equal(a: Float, b: Float, /) -> Bool:
    """Negate the test for equality."""
    return ~feq(a, b)


@rule(fneo, accepts=flushing(fneo))
def not_equal_nor_nan(a: Float, b: Float, /) -> Bool:
    """Negate the test for equality, and look for a NaN in the bits."""
    return _Pair(a, b).ordered & ~feq(a, b)


def _declare_extreme(of_numbers: AnyOperation, plain: AnyOperation, smaller: bool) -> None:
    @rule(of_numbers)
    def extreme_by_bits(a: Float, b: Float, /) -> Float:
        """Order the bits, with -0 below +0, and pass over a NaN."""
        second_wins = (_Pair(b, a) if smaller else _Pair(a, b)).by_bits(ult)
        b_is_number = ult(Fields(b).size, Fields(b).infinity + 1)
        return select(bits_above_infinity(a) | (second_wins & b_is_number), b, a)

    @rule(of_numbers, accepts=flushing(of_numbers))
    def extreme_unless_nan(a: Float, b: Float, /) -> Float:
        """Find NaNs in the bits, and leave two numbers to the plain instruction."""
        both: Float = plain(a, b)
        return select(bits_above_infinity(a), b, select(bits_above_infinity(b), a, both))

    @rule(plain, accepts=flushing(plain))
    def extreme_of_numbers(a: Float, b: Float, /) -> Float:
        """Let a NaN lose, as IEEE 754's minimumNumber and maximumNumber do."""
        result: Float = of_numbers(a, b)
        return result


_declare_extreme(nmin, FLOATING.min, smaller=True)
_declare_extreme(nmax, FLOATING.max, smaller=False)
