"""What each float operation means: IEEE 754's result, rounded to nearest even."""

from __future__ import annotations

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Float, Int, Word
from lowtide.ops.ieee import FORMATS
from lowtide.ops.order import FLOATING
from lowtide.ops.table import FLOATS, op

# GLSL.std.450 has no exponentials or logarithms of doubles.
TRANSCENDENTAL = (16, 32)


@op(FLOATS)
def fcsel(condition: Bool, yes: Float, no: Float, /) -> Float:
    """One of two floats."""
    return prim.ite(condition, yes, no)


@op(FLOATS, native="flushes")
def fneg(x: Float, /) -> Float:
    """The sign flipped."""
    return prim.with_sign(x, prim.not_(prim.is_negative(x)))


@op(FLOATS, native="flushes")
def fabs(x: Float, /) -> Float:
    """The sign cleared."""
    return prim.from_bits(prim.magnitude(x))


@op(FLOATS, native="flushes")
def fsign(x: Float, /) -> Float:
    """-1 or 1. A zero stays as it is."""
    unit = prim.with_sign(x.type.literal(1.0), prim.is_negative(x))
    return prim.defined_if(prim.not_(prim.is_nan(x)), prim.ite(prim.feq(x, 0.0), x, unit))


@op(FLOATS)
def fflush(x: Float, /) -> Float:
    """A denormal replaced by the zero of its sign."""
    denormal = prim.ult(prim.magnitude(x), FORMATS[x.width].hidden_bit)
    return prim.ite(denormal, prim.with_sign(x.type.literal(0.0), prim.is_negative(x)), x)


@op(FLOATS, commutes=True, native="rounds")
def fadd(a: Float, b: Float, /) -> Float:
    """The sum."""
    return prim.fadd(a, b)


@op(FLOATS, native="rounds")
def fsub(a: Float, b: Float, /) -> Float:
    """The difference."""
    return prim.fadd(a, fneg.meaning(b))


@op(FLOATS, commutes=True, native="rounds")
def fmul(a: Float, b: Float, /) -> Float:
    """The product."""
    return prim.fmul(a, b)


@op(FLOATS, native="rounds")
def ffma(a: Float, b: Float, c: Float, /) -> Float:
    """a * b + c, rounded once. Hardware may round the product too."""
    return prim.ffma(a, b, c)


@op(FLOATS, native="approximates")
def fdiv(a: Float, b: Float, /) -> Float:
    """The quotient."""
    return prim.fdiv(a, b)


@op(FLOATS, native="approximates")
def frcp(x: Float, /) -> Float:
    """The reciprocal."""
    return prim.fdiv(1.0, x)


@op(FLOATS, native="approximates")
def fsqrt(x: Float, /) -> Float:
    """The square root."""
    return prim.fsqrt(x)


@op(FLOATS, native="approximates")
def frsq(x: Float, /) -> Float:
    """The reciprocal of the square root, each rounded to a double first."""
    root = prim.fsqrt(prim.fconvert["rtne"](x, 64))
    return prim.fconvert["rtne"](prim.fdiv(1.0, root), x.width)


@op(TRANSCENDENTAL, native="approximates")
def fexp(x: Float, /) -> Float:
    """e to the power x."""
    return prim.fexp(x)


@op(TRANSCENDENTAL, native="approximates")
def fexp2(x: Float, /) -> Float:
    """2 to the power x."""
    return prim.fexp2(x)


@op(TRANSCENDENTAL, native="approximates")
def flog(x: Float, /) -> Float:
    """The natural logarithm."""
    return prim.flog(x)


@op(TRANSCENDENTAL, native="approximates")
def flog2(x: Float, /) -> Float:
    """The logarithm to base 2."""
    return prim.flog2(x)


@op(TRANSCENDENTAL, native="approximates")
def fpow(x: Float, y: Float, /) -> Float:
    """x to the power y, for a positive x, or for x = 0 and a positive y."""
    base, exponent = (prim.fconvert["rtne"](operand, 64) for operand in (x, y))
    power = prim.fconvert["rtne"](prim.fexp2(prim.fmul(exponent, prim.flog2(base))), x.width)
    zero = prim.all_(prim.feq(x, 0.0), prim.flt(0.0, y))
    return prim.defined_if(prim.any_(prim.flt(0.0, x), zero), power)


@op(FLOATS, native="approximates")
def frem(a: Float, b: Float, /) -> Float:
    """The exact remainder with the sign of the dividend."""
    return prim.fremainder(a, b)


@op(FLOATS, native="approximates")
def fmod(a: Float, b: Float, /) -> Float:
    """The remainder with the sign of the divisor. It is rounded only when the signs differ."""
    remainder = prim.fremainder(a, b)
    unlike = prim.xor(prim.is_negative(a), prim.is_negative(b))
    wrong_side = prim.all_(unlike, prim.not_(prim.feq(remainder, 0.0)))
    result = prim.ite(wrong_side, prim.fadd(remainder, b), remainder)
    return prim.with_sign(result, prim.is_negative(b))


@op(FLOATS, native="flushes")
def ftrunc(x: Float, /) -> Float:
    """The nearest whole number toward zero."""
    return prim.fintegral["rtz"](x)


@op(FLOATS, native="flushes")
def ffloor(x: Float, /) -> Float:
    """The nearest whole number below."""
    return prim.fintegral["rd"](x)


@op(FLOATS, native="flushes")
def fceil(x: Float, /) -> Float:
    """The nearest whole number above."""
    return prim.fintegral["ru"](x)


@op(FLOATS, native="flushes")
def fround_even(x: Float, /) -> Float:
    """The nearest whole number, or the even one of two."""
    return prim.fintegral["rtne"](x)


@op(FLOATS, native="approximates")
def fround(x: Float, /) -> Float:
    """The nearest whole number. Of two, hardware may pick either and lowtide picks the even."""
    return prim.fintegral["rtne"](x)


@op(FLOATS, native="rounds")
def ffract(x: Float, /) -> Float:
    """x - floor(x)."""
    return fsub.meaning(x, ffloor.meaning(x))


@op(FLOATS, native="flushes")
def fmodf(x: Float, /) -> Float:
    """What `ftrunc` cuts off, with the sign of x. An infinity has a fraction of zero."""
    infinite = prim.eq(prim.magnitude(x), FORMATS[x.width].infinity)
    fraction = prim.ite(infinite, 0.0, fsub.meaning(x, ftrunc.meaning(x)))
    return prim.with_sign(fraction, prim.is_negative(x))


@op(FLOATS, native="rounds")
def ldexp(x: Float, exponent: Word, /) -> Float:
    """x * 2^exponent."""
    return prim.fscale(x, exponent)


def _binade(x: Float) -> Word:
    """The e with 2^(e - 1) <= |x| < 2^e, or 0 for a zero."""
    form, bits = FORMATS[x.width], prim.magnitude(x)
    field = prim.zext(prim.lshr(bits, form.fraction_bits), 32)
    denormal_field = prim.sub(prim.sext(prim.msb(bits), 32), form.fraction_bits - 1)
    biased: Int = prim.ite(prim.nonzero(field), field, denormal_field)
    return prim.ite(prim.nonzero(bits), prim.sub(biased, form.bias - 1), 0)


@op(FLOATS, native="flushes")
def frexp_exp(x: Float, /) -> Word:
    """The exponent that leaves a finite x with a significand in [0.5, 1). A zero gives 0."""
    return prim.defined_if(prim.is_finite(x), _binade(x))


@op(FLOATS, native="flushes")
def frexp_sig(x: Float, /) -> Float:
    """x scaled by a power of two into [0.5, 1). Zeros, infinities and NaNs stay as they are."""
    return prim.fscale(x, prim.sub(0, _binade(x)))


@op(FLOATS, native="flushes")
def fstep(edge: Float, x: Float, /) -> Float:
    """0 if x is below the edge, else 1."""
    return prim.ite(prim.flt(x, edge), 0.0, x.type.literal(1.0))


@op(FLOATS, native="approximates")
def flrp(a: Float, b: Float, t: Float, /) -> Float:
    """a * (1 - t) + b * t, rounded at each step."""
    return prim.fadd(prim.fmul(a, fsub.meaning(t.type.literal(1.0), t)), prim.fmul(b, t))


@op(FLOATS, native="approximates")
def fsmoothstep(low: Float, high: Float, x: Float, /) -> Float:
    """t * t * (3 - 2 * t), for x's place t between the edges, rounded at each step."""
    place = prim.fdiv(fsub.meaning(x, low), fsub.meaning(high, low))
    t = FLOATING.clamp.meaning(place, x.type.literal(0.0), x.type.literal(1.0))
    return prim.fmul(prim.fmul(t, t), fsub.meaning(x.type.literal(3.0), prim.fmul(t, 2.0)))


@op(FLOATS)
def fisnan(x: Float, /) -> Bool:
    """x is a NaN."""
    return prim.is_nan(x)


@op(FLOATS)
def fisinf(x: Float, /) -> Bool:
    """x is an infinity."""
    return prim.eq(prim.magnitude(x), FORMATS[x.width].infinity)


@op(FLOATS, commutes=True, native="flushes")
def feq(a: Float, b: Float, /) -> Bool:
    """a = b."""
    return prim.feq(a, b)


@op(FLOATS, native="flushes")
def flt(a: Float, b: Float, /) -> Bool:
    """a < b."""
    return prim.flt(a, b)


@op(FLOATS, native="flushes")
def fge(a: Float, b: Float, /) -> Bool:
    """a >= b."""
    return prim.any_(prim.flt(b, a), prim.feq(a, b))


@op(FLOATS, commutes=True, native="flushes")
def fneo(a: Float, b: Float, /) -> Bool:
    """a != b, and neither is a NaN."""
    return prim.any_(prim.flt(a, b), prim.flt(b, a))


@op(FLOATS, commutes=True, native="flushes")
def fneu(a: Float, b: Float, /) -> Bool:
    """a != b, or either is a NaN."""
    return prim.not_(prim.feq(a, b))


@op(FLOATS, commutes=True, native="flushes")
def fequ(a: Float, b: Float, /) -> Bool:
    """a = b, or either is a NaN."""
    return prim.not_(fneo.meaning(a, b))


@op(FLOATS, native="flushes")
def fltu(a: Float, b: Float, /) -> Bool:
    """a < b, or either is a NaN."""
    return prim.not_(fge.meaning(a, b))


@op(FLOATS, native="flushes")
def fgeu(a: Float, b: Float, /) -> Bool:
    """a >= b, or either is a NaN."""
    return prim.not_(prim.flt(a, b))
