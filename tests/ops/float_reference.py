"""Float operations and conversions in MPFR, from the SPIR-V, GLSL.std.450 and IEEE 754 texts.

A function runs in the context of its result's format, so each MPFR step rounds as that format does.
"""

import math
import operator
import re

import gmpy2
from gmpy2 import is_finite, is_infinite, is_nan, is_signed, mpfr

from tests.ops.integer_reference import POISON, UNDEFINED, signed
from tests.support.operands import to_bits, to_number

_MODES = {
    "rtz": gmpy2.RoundToZero,
    "ru": gmpy2.RoundUp,
    "rd": gmpy2.RoundDown,
}
_UNBOUNDED = gmpy2.context(precision=256)


def exactly(number):
    with _UNBOUNDED:
        return mpfr(number)


def in_format(width, mode=None):
    context = gmpy2.ieee(width)
    context.round = _MODES.get(mode, gmpy2.RoundToNearest)
    return context


def rounded(number, width, mode=None):
    with in_format(width, mode):
        return exactly(number) * 1


def _rank(x):
    return x, not is_signed(x)


def _of_numbers(function):
    return lambda *operands: POISON if any(map(is_nan, operands)) else function(*operands)


def _nth(position):
    return _of_numbers(lambda *operands: sorted(operands, key=_rank)[position])


def _clamp(x, low, high):
    return POISON if _rank(high) < _rank(low) else _nth(1)(x, low, high)


def _nclamp(x, low, high):
    return POISON if high < low else gmpy2.minnum(gmpy2.maxnum(x, low), high)


def _floored_remainder(a, b):
    remainder = gmpy2.fmod(a, b)
    if remainder != 0 and is_signed(a) != is_signed(b):
        remainder += b
    return gmpy2.copy_sign(remainder, b)


def _flushed(x):
    context = gmpy2.get_context()
    smallest_normal = math.ldexp(1, 2 - context.emax)
    return gmpy2.copy_sign(mpfr(0), x) if abs(x) < smallest_normal else x


def _smoothstep(low, high, x):
    place = (x - low) / (high - low)
    if is_nan(place):
        return POISON
    t = _clamp(place, mpfr(0), mpfr(1))
    return t * t * (3 - 2 * t)


def _quantized(x):
    half = rounded(x, 16)
    with in_format(16):
        return _flushed(half)


def _power(x, y):
    if not (x > 0 or (x == 0 and y > 0)):
        return POISON
    # Vulkan defines it as exp2(y * log2(x)), so unlike C's it has no value where that has none.
    return mpfr("nan") if is_nan(y * gmpy2.log2(x)) else abs(x) ** y


def _scaled(x, exponent):
    with _UNBOUNDED:
        return x * gmpy2.exp2(max(-5000, min(signed(exponent, 32), 5000)))


def _unordered_or(compare):
    return lambda a, b: gmpy2.is_unordered(a, b) or compare(a, b)


ARITHMETIC = {
    "fneg": operator.neg,
    "fabs": abs,
    "fsign": _of_numbers(lambda x: gmpy2.copy_sign(mpfr(int(x != 0)), x)),
    "fflush": _flushed,
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "ffma": gmpy2.fma,
    "fdiv": operator.truediv,
    "frcp": lambda x: 1 / x,
    "fsqrt": gmpy2.sqrt,
    # MPFR gives +infinity for -0, and IEEE 754 gives -infinity.
    "frsq": lambda x: gmpy2.rec_sqrt(x) if x != 0 else 1 / x,
    "fexp": gmpy2.exp,
    "fexp2": gmpy2.exp2,
    "flog": gmpy2.log,
    "flog2": gmpy2.log2,
    "fpow": _power,
    "frem": gmpy2.fmod,
    "fmod": _floored_remainder,
    "ftrunc": gmpy2.rint_trunc,
    "ffloor": gmpy2.rint_floor,
    "fceil": gmpy2.rint_ceil,
    "fround_even": gmpy2.rint,
    "fround": gmpy2.rint,
    "ffract": lambda x: x - gmpy2.rint_floor(x),
    "fmodf": lambda x: mpfr(math.modf(x)[0]),
    "ldexp": _scaled,
    "frexp_exp": lambda x: math.frexp(x)[1] if is_finite(x) else POISON,
    "frexp_sig": lambda x: mpfr(math.frexp(x)[0]),
    "fstep": lambda edge, x: mpfr(0 if x < edge else 1),
    "flrp": lambda a, b, t: a * (1 - t) + b * t,
    "fsmoothstep": _smoothstep,
    "fisnan": is_nan,
    "fisinf": is_infinite,
    "feq": operator.eq,
    "flt": operator.lt,
    "fge": operator.ge,
    "fneo": gmpy2.is_lessgreater,
    "fequ": _unordered_or(operator.eq),
    "fneu": _unordered_or(operator.ne),
    "fltu": _unordered_or(operator.lt),
    "fgeu": _unordered_or(operator.ge),
    "fmin": _nth(0),
    "fmin3": _nth(0),
    "fmid3": _nth(1),
    "fmax": _nth(1),
    "fmax3": _nth(2),
    "fclamp": _of_numbers(_clamp),
    "fsat": lambda x: _nth(1)(x, mpfr(0), mpfr(1)),
    "nmin": gmpy2.minnum,
    "nmax": gmpy2.maxnum,
    "nclamp": _nclamp,
    "fquantize2f16": _quantized,
    "unpack_half_2x16": lambda word: exactly(to_number(word % 2**16, 16)),
    "pack_half_2x16": lambda low, high: _half_bits(low) + _half_bits(high) * 2**16,
}


def _half_bits(x):
    return 0x7E00 if is_nan(x) else to_bits(float(rounded(x, 16)), 16)


def _to_integer(x, source_width, width, is_signed, language):
    low, high = (-(2 ** (width - 1)), 2 ** (width - 1) - 1) if is_signed else (0, 2**width - 1)
    if is_finite(x) and low <= math.trunc(float(x)) <= high:
        return math.trunc(float(x))
    if language is None:
        return UNDEFINED
    if is_nan(x):
        return 0
    nearest = low if x < 0 else high
    return nearest if language == "d3d" else int(rounded(nearest, source_width, "rtz"))


def function_for(name, width):
    """The reference for an operation. A conversion's name says what it does."""
    if not (conversion := re.fullmatch(r"([fiu])2([fiu])(\d+)(?:_(\w+))?", name)):
        return ARITHMETIC[name]
    source, result, digits, suffix = conversion.groups()
    if result != "f":
        return lambda x: _to_integer(x, width, int(digits), result == "i", suffix)
    return lambda x: rounded(signed(x, width) if source == "i" else x, int(digits), suffix)
