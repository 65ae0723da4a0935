"""What Vulkan leaves open in each instruction: where it is undefined, and how far it may err.

An error is given as a move of the operands and a move of the result, in units in the last place
(ULP). The first covers cancellation: an unfused `fma` or a sum in another order gives the exact
answer for operands that are slightly off.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lowtide.check.code import Bits, Term, any_of
from lowtide.ir.grammar import Glsl, Op
from lowtide.ops.ieee import FORMATS
from lowtide.spirv.opmap import GLSL

_HALF = FORMATS[16]
_LEAST_NORMAL_HALF, _GREATEST_HALF = 2.0**-14, 65504.0
_HALF_ULP = 1 << FORMATS[32].fraction_bits - _HALF.fraction_bits  # In a single's ULP.


class Undefined(NamedTuple):
    cause: str
    test: Callable[..., Term]  # Of one component of the result, and of each operand.


class Latitude(NamedTuple):
    result_ulps: int = 0
    operand_ulps: int = 0
    undefined: Undefined | None = None
    is_componentwise: bool = True
    is_trigonometric: bool = False  # It has an absolute error too.
    is_exact: bool = False  # It rounds as IEEE 754 does, so only a subnormal is in doubt.
    divides: bool = False  # It is not safe to run where it is undefined.


def _size(x: Term) -> Term:
    return x.code.glsl(Glsl.FAbs, x)


def _is_zero(result: Term, _: Term, divisor: Term) -> Term:
    return divisor.test(Op.IEqual, 0)


def _quotient_overflows(result: Term, a: Term, b: Term) -> Term:
    lowest = 1 << a.scalar.width - 1
    return _is_zero(result, a, b) | a.test(Op.IEqual, lowest) & b.test(Op.IEqual, b.scalar.mask)


def _is_not_positive(result: Term, a: Term, b: Term) -> Term:
    return a.test(Op.SLessThan, 0) | b.test(Op.SLessThanEqual, 0)


def _shifts_too_far(result: Term, x: Term, count: Term) -> Term:
    return count.test(Op.UGreaterThanEqual, x.scalar.width)


def _field_sticks_out(result: Term, *operands: Term) -> Term:
    offset, count = (x.code.words(x)[0] for x in operands[-2:])
    past = result.scalar.width + 1
    return (offset >= past) | (count >= past) | (offset + count >= past)


def _misfits_unsigned(result: Term, x: Term) -> Term:
    return ~(x.test(Op.FOrdGreaterThan, -1) & x.test(Op.FOrdLessThan, 2.0**result.scalar.width))


def _misfits_signed(result: Term, x: Term) -> Term:
    bound = 2.0 ** (result.scalar.width - 1)
    return ~(x.test(Op.FOrdGreaterThanEqual, -bound) & x.test(Op.FOrdLessThan, bound))


def _divisor_is_huge(result: Term, _: Term, divisor: Term) -> Term:
    """Its reciprocal is subnormal."""
    return _size(divisor).test(Op.FOrdGreaterThan, 2.0 ** (FORMATS[divisor.scalar.width].bias - 1))


def _quotient_is_extreme(result: Term, a: Term, b: Term) -> Term:
    """In `a - b * floor(a / b)`, the quotient underflows, or its error of a few ULP reaches 1."""
    form = FORMATS[a.scalar.width]
    least, most = (
        _size(b.apply(Op.FMul, b.like(2.0**exponent)))
        for exponent in (2 - form.bias, form.fraction_bits - 4)
    )
    underflows = Bits(a).is_nonzero() & _size(a).test(Op.FOrdLessThanEqual, least)
    is_coarse = _size(a).test(Op.FOrdGreaterThanEqual, most)
    return underflows | is_coarse | _divisor_is_huge(result, a, b)


def _product_overflows(result: Term, a: Term, b: Term, _: Term) -> Term:
    top = 2.0 ** FORMATS[a.scalar.width].bias
    return _size(a.apply(Op.FMul, b)).test(Op.FOrdGreaterThanEqual, top)


def _formula(degree: int) -> Latitude:
    """Several steps in an order that the driver picks, with products of so many operands."""

    def leaves_range(result: Term, *operands: Term) -> Term:
        reach = 2.0 ** ((FORMATS[result.scalar.width].bias - 1) / degree)
        return any_of(_is_outside(x, 1 / reach, reach) for x in operands)

    undefined = Undefined("a step may overflow or underflow", leaves_range)
    return Latitude(6, 4, undefined, is_componentwise=False)


def _is_outside(x: Term, least: float, most: float) -> Term:
    size = _size(x)
    is_small = size.test(Op.FOrdLessThan, least) & Bits(x).is_nonzero()
    return is_small | size.test(Op.FOrdGreaterThan, most)


def _is_tie(result: Term, x: Term) -> Term:
    return _size(x.apply(Op.FSub, result)).test(Op.FOrdEqual, 0.5)


def _exponent_is_extreme(result: Term, x: Term, exponent: Term) -> Term:
    bias, word = FORMATS[x.scalar.width].bias, x.code.word_type
    wide = exponent if exponent.scalar.width == 32 else x.code.emit(Op.SConvert, word, exponent.id)
    return x.code.cast(wide, word) + (bias - 1) >= 2 * bias + 1


def _misfits_half(result: Term, *operands: Term) -> Term:
    return any_of(_is_outside(x, _LEAST_NORMAL_HALF, _GREATEST_HALF) for x in operands)


def _holds_subnormal_half(result: Term, packed: Term) -> Term:
    word = packed.code.words(packed)[0]
    low, high = ((half & _HALF.sign - 1) - 1 < _HALF.hidden_bit - 1 for half in (word, word >> 16))
    return low | high


def _reversed_bounds(opcode: int) -> Latitude:
    cause = "its bounds are the wrong way round"
    return Latitude(undefined=Undefined(cause, lambda _, x, low, high: low.test(opcode, high)))


def _rows(names: str, latitude: Latitude) -> dict[int, Latitude]:
    return {
        GLSL + getattr(Glsl, name) if hasattr(Glsl, name) else getattr(Op, name): latitude
        for name in names.split()
    }


def _integer(cause: str, test: Callable[..., Term], divides: bool = False) -> Latitude:
    return Latitude(undefined=Undefined(cause, test), divides=divides)


_OUT_OF_RANGE = "the float is out of the integer's range"
_NO_HALF = Undefined("the half is subnormal or overflows", _misfits_half)
_COMPARISONS = " ".join(name for name in vars(Op) if name.startswith(("FOrd", "FUnord")))
# Devices round these to nearest even, so they are exact where lowtide does them in integers.
IEEE = (Op.FAdd, Op.FSub, Op.FMul, Op.VectorTimesScalar)
# Each figure is Vulkan's bound, rounded up. A move of the operands is doubled, as a ULP is a
# smaller part of a number at the top of a binade than at the bottom.
LATITUDES = {
    **_rows("UDiv UMod", _integer("it divides by zero", _is_zero, True)),
    **_rows("SDiv", _integer("it divides by zero, or MIN by -1", _quotient_overflows, True)),
    **_rows(
        "SRem SMod",
        _integer("an operand is negative, or it divides by zero", _is_not_positive, True),
    ),
    **_rows(
        "ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic",
        _integer("it shifts by the width or more", _shifts_too_far),
    ),
    **_rows(
        "BitFieldInsert BitFieldUExtract BitFieldSExtract",
        _integer("the field does not lie within the integer", _field_sticks_out),
    ),
    **_rows("ConvertFToU", _integer(_OUT_OF_RANGE, _misfits_unsigned)),
    **_rows("ConvertFToS", _integer(_OUT_OF_RANGE, _misfits_signed)),
    **_rows("UClamp", _reversed_bounds(Op.UGreaterThan)),
    **_rows("SClamp", _reversed_bounds(Op.SGreaterThan)),
    **_rows("FClamp NClamp", _reversed_bounds(Op.FOrdGreaterThan)),
    # These are exact, but for subnormals, NaNs and the sign of a zero.
    **_rows(f"{_COMPARISONS} IsNan IsInf FNegate FAbs FSign Step FMin FMax NMin NMax", Latitude()),
    **_rows("Floor Ceil Trunc RoundEven", Latitude()),
    **_rows("Round", Latitude(undefined=Undefined("it may round a tie either way", _is_tie))),
    **_rows("Modf ModfStruct Frexp FrexpStruct", Latitude(is_componentwise=False)),
    **_rows("FConvert ConvertUToF ConvertSToF Fract MatrixTimesScalar", Latitude(1)),
    **dict.fromkeys(IEEE, Latitude(1)),
    **_rows("Ldexp", Latitude(1, 0, Undefined("the exponent is extreme", _exponent_is_extreme))),
    **_rows("FDiv", Latitude(3, 0, Undefined("the divisor is huge", _divisor_is_huge))),
    **_rows("Sqrt InverseSqrt Radians Degrees", Latitude(5)),
    **_rows("Fma FmaKHR", Latitude(2, 2, Undefined("the product overflows", _product_overflows))),
    **_rows("FMix", Latitude(2, 2)),
    **_rows(
        "FMod FRem", Latitude(1, 8, Undefined("the quotient is extreme", _quotient_is_extreme))
    ),
    **_rows("Exp Exp2", Latitude(3, 4)),
    **_rows("Log Log2", Latitude(3, 8)),
    **_rows(
        "Pow",
        Latitude(
            3,
            12,
            Undefined("the base is not positive", lambda _, x, y: x.test(Op.FOrdLessThanEqual, 0)),
        ),
    ),
    **_rows(
        "SmoothStep",
        Latitude(
            12,
            2,
            Undefined(
                "its edges are not in order", lambda _, a, b, x: a.test(Op.FOrdGreaterThanEqual, b)
            ),
        ),
    ),
    **_rows(
        "Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh",
        Latitude(8, 4, is_trigonometric=True),
    ),
    **_rows("QuantizeToF16", Latitude(0, _HALF_ULP, _NO_HALF)),
    **_rows("PackHalf2x16", Latitude(0, _HALF_ULP, _NO_HALF, False)),
    **_rows(
        "UnpackHalf2x16",
        Latitude(0, 0, Undefined("a half is subnormal", _holds_subnormal_half), False),
    ),
    **_rows("Dot OuterProduct VectorTimesMatrix MatrixTimesVector MatrixTimesMatrix", _formula(2)),
    **_rows("Length Distance Cross Normalize FaceForward", _formula(2)),
    **_rows("Determinant MatrixInverse Reflect Refract", _formula(4)),
    **_rows(
        """
        PackSnorm4x8 PackUnorm4x8 PackSnorm2x16 PackUnorm2x16
        UnpackSnorm4x8 UnpackUnorm4x8 UnpackSnorm2x16 UnpackUnorm2x16
        GroupNonUniformFAdd GroupNonUniformFMul AtomicFAddEXT
        """,
        Latitude(6, 4, is_componentwise=False),
    ),
}
# Vulkan's absolute bound on a sine, by width.
TRIGONOMETRIC_ERROR = {16: 2.0**-7, 32: 2.0**-11}
