"""Operations on singles from other float operations. The formulas that hold for halves say so.

In the bounds u = 2^-23, the largest relative size of one ULP; the smallest is u/2. Like the
instructions they replace, these keep infinities, NaNs, denormals and the sign of a zero only as far
as the hardware does.
"""

from __future__ import annotations

import math

from lowtide.ops import prim
from lowtide.ops.boundary import as_float, float_bits, select
from lowtide.ops.expr import Bool, Float, Single, Word
from lowtide.ops.floating import (
    fabs,
    fceil,
    fdiv,
    fexp,
    fexp2,
    ffloor,
    fflush,
    ffma,
    ffract,
    flog,
    flog2,
    flrp,
    fmodf,
    fpow,
    frcp,
    fround,
    fround_even,
    frsq,
    fsmoothstep,
    fsqrt,
    fsub,
    ftrunc,
    ldexp,
)
from lowtide.ops.ieee import SINGLE
from lowtide.ops.integer import ult, ushr
from lowtide.ops.order import fsat, imax, imin, umin
from lowtide.rules.allowances import flushing, same_number
from lowtide.rules.float_bits import Fields
from lowtide.rules.float_parts import ONE_WORD
from lowtide.rules.registry import rule


@rule(fsub, ONE_WORD)
def add_the_negation(a: Float, b: Float, /) -> Float:
    """Add the negation."""
    return a + -b


def _rounded_twice(result: Float, a: Float, b: Float, c: Float) -> Bool:
    return same_number(result, prim.fadd(prim.fmul(a, b), c))


@rule(ffma, ONE_WORD, accepts=_rounded_twice)
def multiply_then_add(a: Float, b: Float, c: Float, /) -> Float:
    """Multiply and add, with the two roundings that Vulkan allows."""
    return a * b + c


# The reciprocal's ULP can be two of the quotient's. So can the rounding's, past a power of two.
# Near 2^126 the reciprocal may err into the denormals, and be flushed.
@rule(
    fdiv,
    32,
    error="2 E + 2 ULP for a reciprocal good to E ULP and a divisor up to 2^125: 7 at E = 2.5, "
    "where Vulkan asks for 2.5",
)
def multiply_by_reciprocal(a: Float, b: Float, /) -> Float:
    """Multiply by the reciprocal."""
    return a * frcp(b)


@rule(frcp, ONE_WORD)
def divide_one(x: Float, /) -> Float:
    """Divide 1 by the operand."""
    return fdiv(1.0, x)


# The constant is 0.12u low and the product errs by u. An error of e * x in the exponent is a
# relative one of e * x in the result, so at most 2.3 |x| ULP. That can carry the result past a
# power of two, where exp2's ULP is twice as large.
#
# No formula with exp2 in it can promise Vulkan's bound: exp2 alone may err by 3 + 2.88 |x| here.
@rule(
    fexp,
    32,
    error="2 E + 2.3 |x| ULP for an exp2 good to E ULP, which can exceed Vulkan's 3 + 2 |x|",
)
def exponential_to_base_2(x: Float, /) -> Float:
    """exp2(x * log2(e))."""
    return fexp2(x * math.log2(math.e))


# Multiplying by ln 2 makes an ULP count at most 2 ln 2 times. The constant is 0.03u high, and the
# rounding counts twice past a power of two.
@rule(flog, 32, error="1.4 E + 2.1 ULP for a log2 good to E ULP, which can exceed Vulkan's 3")
def logarithm_to_base_2(x: Float, /) -> Float:
    """log2(x) * ln(2)."""
    return flog2(x) * math.log(2)


_BY_DEFINITION = "Vulkan's bound is that of this formula"


# The exponent errs by (L + 1) u of itself, each unit of it is ln 2 of the result, and a ULP is at
# least u/2 of the result.
@rule(
    fpow,
    32,
    error="2 E + 1.4 (L + 1) |y log2(x)| ULP for an exp2 good to E ULP and a log2 good to L; "
    + _BY_DEFINITION,
)
def power_by_logarithm(x: Float, y: Float, /) -> Float:
    """exp2(y * log2(x))."""
    return fexp2(y * flog2(x))


@rule(fsqrt, 32, error=f"2 E ULP for two steps that are good to E together; {_BY_DEFINITION}")
def reciprocal_of_inverse_root(x: Float, /) -> Float:
    """1 / inversesqrt(x). Unlike x * inversesqrt(x), it gives 0 for 0."""
    return frcp(frsq(x))


def _scaled_as_glsl_asks(result: Float, x: Float, exponent: Word) -> Bool:
    """GLSL.std.450 leaves overflow and exponents above 128 open, and allows 0 below -126."""
    exact = prim.fscale(x, exponent)
    is_open = prim.any_(prim.slt(128, exponent), prim.not_(prim.is_finite(exact)))
    # A result below the smallest normal is inexact, and may be either neighbour or flush.
    is_tiny = prim.ule(prim.magnitude(exact), SINGLE.hidden_bit)
    distance = prim.add(prim.sub(prim.to_bits(result), prim.to_bits(exact)), 1)
    may_vanish = prim.any_(prim.slt(exponent, -126), prim.feq(fflush.meaning(x), 0.0), is_tiny)
    return prim.any_(
        is_open,
        prim.feq(result, exact),
        prim.all_(may_vanish, prim.feq(result, 0.0)),
        prim.all_(is_tiny, prim.ule(distance, 2)),
    )


@rule(ldexp, 32, accepts=_scaled_as_glsl_asks)
def multiply_by_two_powers(x: Float, exponent: Word, /) -> Float:
    """Multiply twice, by powers of two that share the exponent: one alone cannot reach 2^128.

    Below -252 a factor's exponent field is 0. That makes it zero, so even the largest x vanishes.
    """
    reach = 2 * SINGLE.bias
    fields = imin(imax(exponent, -reach), reach) + reach
    first = ushr(fields, 1)
    factors = [as_float(field << SINGLE.fraction_bits) for field in (first, fields - first)]
    # A compiler that regroups would multiply the factors first, and overflow. An integer step
    # that changes only a NaN's payload keeps the two products apart.
    halfway = umin(float_bits(x * factors[0]), SINGLE.sign | SINGLE.nan)
    return as_float(halfway) * factors[1]


def _with_sign_of(x: Fields, magnitude: Single) -> Word:
    return (float_bits(magnitude) & (SINGLE.sign - 1)) | x.sign


@rule(fmodf, 32)
def subtract_whole_part(x: Float, /) -> Float:
    """Subtract the whole part from the magnitude. Values below 1, and NaNs, stay as they are."""
    fields = Fields(x)
    # From 2^23 on there is no fraction, and infinity has none either.
    finite = as_float(umin(fields.magnitude, SINGLE.encode(2.0**SINGLE.fraction_bits)))
    stays = ult(SINGLE.infinity - SINGLE.one, fields.magnitude - SINGLE.one)
    return select(stays, x, as_float(_with_sign_of(fields, ffract(finite))))


@rule(ffract, 32)
def subtract_floor(x: Float, /) -> Float:
    """x - floor(x)."""
    return x - ffloor(x)


@rule(fround, ONE_WORD, accepts=flushing(fround))
def round_ties_to_even(x: Float, /) -> Float:
    """Round to nearest even, which is one of the choices that GLSL leaves."""
    return fround_even(x)


@rule(fceil, 32, accepts=flushing(fceil))
def floor_of_negation(x: Float, /) -> Float:
    """-floor(-x)."""
    return -ffloor(-x)


@rule(ftrunc, 32)
def floor_of_magnitude(x: Float, /) -> Float:
    """Take the floor of the magnitude, and put the sign back."""
    return as_float(_with_sign_of(Fields(x), ffloor(fabs(x))))


@rule(flrp, ONE_WORD)
def weigh_both_ends(a: Float, b: Float, t: Float, /) -> Float:
    """a * (1 - t) + b * t, which gives each end exactly."""
    return a * (1.0 - t) + b * t


@rule(fsmoothstep, ONE_WORD)
def hermite_polynomial(low: Float, high: Float, x: Float, /) -> Float:
    """t * t * (3 - 2 * t), for x's place t between the edges."""
    t = fsat((x - low) / (high - low))
    return t * t * (3.0 - t * 2.0)
