"""The primitives that meanings are written in, each with its exact evaluation.

They follow SMT-LIB: integer primitives are total and work at any width, and float primitives
round to nearest even unless they name a mode. What is undefined is said with `defined_if` and
`safe_if`. A back end of the prover has to encode these and nothing else.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from lowtide.ops.expr import BOOL, Bool, Float, Int, Operator, Type, Value, signed, type_of
from lowtide.ops.ieee import FORMATS, ROUNDING_MODES, Format

T = TypeVar("T", bound=Value)
Operand = Value | int | float
PRIMITIVES: dict[str, Prim] = {}


class Prim(Operator):
    """`evaluate(result width, first operand's width, *bits)` gives bits, or None if undefined."""

    def __init__(self, name: str, evaluate: Callable[..., int | None]) -> None:
        self.name = name
        self.evaluate = evaluate
        PRIMITIVES[name] = self

    def build(self, result: Type[Any], args: Sequence[Value]) -> Any:
        constants = [arg.constant for arg in args]
        if None not in constants:
            bits = self.evaluate(result.width, args[0].type.width, *constants)
            if bits is not None:
                return result.constant(bits)
        return super().build(result, args)


def _alike(operands: Sequence[Operand]) -> list[Value]:
    """Python numbers take the type of the traced operands, which must agree."""
    (common,) = {operand.type for operand in operands if isinstance(operand, Value)}
    return [x if isinstance(x, Value) else common.literal(x) for x in operands]


def _closed(name: str, evaluate: Callable[..., int]) -> Callable[..., Any]:
    """A primitive whose operands and result have one type. `evaluate` takes the width first."""
    prim = Prim(name, lambda _, width, *bits: evaluate(width, *bits))

    def apply(*operands: Operand) -> Any:
        args = _alike(operands)
        return prim.build(args[0].type, args)

    return apply


def _predicate(name: str, evaluate: Callable[[int, int, int], bool]) -> Callable[..., Bool]:
    prim = Prim(name, lambda _, width, a, b: int(evaluate(width, a, b)))
    return lambda *operands: prim.build(BOOL, _alike(operands))


def _conversion(
    name: str, kind: type[T], evaluate: Callable[[int, int, int], int]
) -> Callable[[Value, int], T]:
    """A primitive from one operand to the given width."""
    prim = Prim(name, evaluate)
    return lambda x, width: prim.build(type_of(kind, width), [x])


IntPrim = Callable[..., Int]
FloatPrim = Callable[..., Float]

# Bit vectors. The three logical primitives take Booleans too.
add: IntPrim = _closed("add", lambda w, a, b: a + b)
sub: IntPrim = _closed("sub", lambda w, a, b: a - b)
mul: IntPrim = _closed("mul", lambda w, a, b: a * b)
udiv: IntPrim = _closed("udiv", lambda w, a, b: a // b if b else -1)
urem: IntPrim = _closed("urem", lambda w, a, b: a % b if b else a)
and_ = _closed("and", lambda w, a, b: a & b)
or_ = _closed("or", lambda w, a, b: a | b)
xor = _closed("xor", lambda w, a, b: a ^ b)
shl: IntPrim = _closed("shl", lambda w, a, n: a << min(n, w))
lshr: IntPrim = _closed("lshr", lambda w, a, n: a >> n)
ashr: IntPrim = _closed("ashr", lambda w, a, n: signed(a, w) >> n)
msb: IntPrim = _closed("msb", lambda w, a: a.bit_length() - 1)
popcount: IntPrim = _closed("popcount", lambda w, a: a.bit_count())
reverse: IntPrim = _closed("reverse", lambda w, a: int(f"{a:0{w}b}"[::-1], 2))
eq = _predicate("eq", lambda w, a, b: a == b)
ult = _predicate("ult", lambda w, a, b: a < b)
slt = _predicate("slt", lambda w, a, b: signed(a, w) < signed(b, w))
# Both truncate when the new width is smaller.
zext = _conversion("zext", Int, lambda new, old, a: a)
sext = _conversion("sext", Int, lambda new, old, a: signed(a, old))

_ITE = Prim("ite", lambda _, __, condition, yes, no: yes if condition else no)
_DEFINED_IF = Prim("defined_if", lambda _, __, condition, bits: bits if condition else None)
_SAFE_IF = Prim("safe_if", _DEFINED_IF.evaluate)
_TO_BITS = _conversion("to_bits", Int, lambda new, old, a: a)
_FROM_BITS = _conversion("from_bits", Float, lambda new, old, a: a)


def ite(condition: Bool, yes: T | int | float, no: T | int | float) -> T:
    """Only the chosen arm has to be defined, but both have to be safe."""
    arms = _alike([yes, no])
    result: T = _ITE.build(arms[0].type, [condition, *arms])
    return result


def defined_if(condition: Bool, value: T) -> T:
    """`value`, or poison: an arbitrary value that a select may still discard."""
    result: T = _DEFINED_IF.build(value.type, [condition, value])
    return result


def safe_if(condition: Bool, value: T) -> T:
    """`value`, or undefined behaviour of the whole shader, even if it is discarded."""
    result: T = _SAFE_IF.build(value.type, [condition, value])
    return result


def to_bits(x: Float) -> Int:
    return _TO_BITS(x, x.width)


def from_bits(x: Int) -> Float:
    return _FROM_BITS(x, x.width)


def not_(condition: Bool) -> Bool:
    result: Bool = xor(condition, 1)
    return result


def all_(first: Bool, *others: Bool) -> Bool:
    for condition in others:
        first = and_(first, condition)
    return first


def any_(first: Bool, *others: Bool) -> Bool:
    for condition in others:
        first = or_(first, condition)
    return first


def nonzero(a: Int) -> Bool:
    return not_(eq(a, 0))


def ule(a: Int | int, b: Int | int) -> Bool:
    return not_(ult(b, a))


# Floats. Python's own arithmetic settles infinities, NaNs and zeros; integers do the rounding.
def _float(name: str, evaluate: Callable[..., int]) -> FloatPrim:
    def on_bits(width: int, *bits: int) -> int:
        return evaluate(FORMATS[width], *map(FORMATS[width].decode, bits))

    return _closed(name, on_bits)


def _ordinary(*numbers: float) -> bool:
    return all(x and math.isfinite(x) for x in numbers)


def _fused(form: Format, a: float, b: float, c: float) -> int:
    if not _ordinary(a, b):
        return form.encode(a * b + c)
    if not math.isfinite(c):
        return form.encode(c)
    (an, ad), (bn, bd), (cn, cd) = (x.as_integer_ratio() for x in (a, b, c))
    return form.round(an * bn * cd + cn * ad * bd, ad * bd * cd)


def _quotient(form: Format, a: float, b: float) -> int:
    if not _ordinary(a, b):
        return form.encode(a / b if b else a * math.copysign(math.inf, b))
    (an, ad), (bn, bd) = a.as_integer_ratio(), b.as_integer_ratio()
    return form.round(an * bd, ad * bn)


def _root(form: Format, a: float) -> int:
    if a < 0 or not _ordinary(a):
        return form.nan if a < 0 else form.encode(a)
    top, bottom = a.as_integer_ratio()
    square = top * bottom << 4 * form.width  # Leaves the root far more bits than the format has.
    root = math.isqrt(square)
    return form.round(2 * root + (root * root != square), bottom << 2 * form.width + 1)


def _remainder(form: Format, a: float, b: float) -> int:
    return form.nan if math.isinf(a) or not b else form.encode(math.fmod(a, b))  # fmod is exact.


def _to_integral(whole: Callable[[float], int]) -> Callable[[Format, float], int]:
    return lambda form, a: form.encode(math.copysign(whole(a), a) if math.isfinite(a) else a)


def _transcendental(function: Callable[[float], float], at_zero: float) -> Callable[..., int]:
    """Computed in double precision, so within half an ULP and a little for narrower formats."""

    def evaluate(form: Format, a: float) -> int:
        try:
            return form.encode(function(a) if a else at_zero)
        except OverflowError:
            return form.infinity
        except ValueError:
            return form.nan

    return evaluate


def _scale(_: int, width: int, bits: int, exponent: int) -> int:
    form = FORMATS[width]
    if not _ordinary(value := form.decode(bits)):
        return form.encode(value)
    # Beyond four times the bias, every finite operand overflows or underflows alike.
    steps = max(-4 * form.bias, min(signed(exponent, 32), 4 * form.bias))
    top, bottom = value.as_integer_ratio()
    return form.round(top << max(steps, 0), bottom << max(-steps, 0))


def _compare(test: Callable[[float, float], bool]) -> Callable[[int, int, int], bool]:
    return lambda width, a, b: test(FORMATS[width].decode(a), FORMATS[width].decode(b))


def _truncated(new: int, old: int, bits: int) -> int:
    value = FORMATS[old].decode(bits)
    return int(value) if math.isfinite(value) else 0


def _by_mode(name: str, evaluate: Callable[[str, int, int, int], int]) -> dict[str, Any]:
    def bound(mode: str) -> Callable[[int, int, int], int]:
        return lambda new, old, a: evaluate(mode, new, old, a)

    return {mode: _conversion(f"{name}_{mode}", Float, bound(mode)) for mode in ROUNDING_MODES}


fadd = _float("fadd", lambda form, a, b: _fused(form, a, 1.0, b))
fmul = _float("fmul", lambda form, a, b: _fused(form, a, b, -0.0))
ffma = _float("ffma", _fused)
fdiv = _float("fdiv", _quotient)
fsqrt = _float("fsqrt", _root)
fremainder = _float("fremainder", _remainder)  # C's fmod: the quotient is truncated.
_WHOLE: dict[str, Any] = {"rtne": round, "rtz": math.trunc, "ru": math.ceil, "rd": math.floor}
fintegral = {mode: _float(f"fintegral_{mode}", _to_integral(_WHOLE[mode])) for mode in _WHOLE}
fexp = _float("fexp", _transcendental(math.exp, 1.0))
fexp2 = _float("fexp2", _transcendental(math.exp2, 1.0))
flog = _float("flog", _transcendental(math.log, -math.inf))
flog2 = _float("flog2", _transcendental(math.log2, -math.inf))
flt = _predicate("flt", _compare(operator.lt))
feq = _predicate("feq", _compare(operator.eq))

Converter = Callable[[Value, int], Float]
fconvert: dict[str, Converter] = _by_mode(
    "fconvert", lambda mode, new, old, a: FORMATS[new].encode(FORMATS[old].decode(a), mode)
)
from_unsigned: dict[str, Converter] = _by_mode(
    "from_unsigned", lambda mode, new, old, a: FORMATS[new].round(a, 1, mode)
)
from_signed: dict[str, Converter] = _by_mode(
    "from_signed", lambda mode, new, old, a: FORMATS[new].round(signed(a, old), 1, mode)
)
# Both truncate. Meanings use them only in range; outside it their values are unspecified.
to_unsigned = _conversion("to_unsigned", Int, _truncated)
to_signed = _conversion("to_signed", Int, _truncated)

_FSCALE = Prim("fscale", _scale)


def fscale(x: Float, exponent: Int) -> Float:
    """x * 2^exponent, rounded once. The exponent is a signed 32-bit integer."""
    result: Float = _FSCALE.build(x.type, [x, exponent])
    return result


def magnitude(x: Float) -> Int:
    """The bits without the sign."""
    result: Int = and_(to_bits(x), FORMATS[x.width].sign - 1)
    return result


def is_nan(x: Float) -> Bool:
    return ult(FORMATS[x.width].infinity, magnitude(x))


def is_finite(x: Float) -> Bool:
    return ult(magnitude(x), FORMATS[x.width].infinity)


def is_negative(x: Float) -> Bool:
    """The sign bit, also of a zero or a NaN."""
    return slt(to_bits(x), 0)


def with_sign(x: Float, negative: Bool) -> Float:
    bits = magnitude(x)
    return from_bits(ite(negative, or_(bits, FORMATS[x.width].sign), bits))
