"""Integer and Boolean operations in Python's integers, from the SPIR-V, WGSL and Direct3D texts.

A function takes the width and then the operands, and its result wraps. Those in `UNSIGNED` get
their operands as unsigned numbers, and those in `SIGNED` as signed ones.
"""

import operator
import statistics
from fractions import Fraction

POISON, UNDEFINED = "poison", "undefined behaviour"


def signed(bits, width):
    return (bits + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def _any_width(function):
    return lambda width, *operands: function(*operands)


def _digits(n, width):
    """The lowest first."""
    return f"{n % 2**width:0{width}b}"[::-1]


def _number(digits):
    return int(digits[::-1] or "0", 2)


def _shift(function):
    return lambda width, a, count: function(a, count) if 0 <= count < width else POISON


def _masked(function):
    return lambda width, a, count: function(a, count % width)


def _insert(width, base, insert, offset, count):
    if offset + count > width:
        return POISON
    old = _digits(base, width)
    return _number(old[:offset] + _digits(insert, width)[:count] + old[offset + count :])


def _extract(width, a, offset, count, extend=False):
    if offset + count > width:
        return POISON
    field = _number(_digits(a, width)[offset : offset + count])
    return signed(field, count) if extend and count else field


def _highest_unlike_sign(width, a):
    return _digits(a, width).rfind("0" if a < 0 else "1")


def _divisions(name, function, is_quotient):
    def overflows(width, a, b):
        return (a, b) == (-(2 ** (width - 1)), -1)

    def vulkan(width, a, b):
        return UNDEFINED if b == 0 or overflows(width, a, b) else function(a, b)

    def wgsl(width, a, b):
        if b == 0 or overflows(width, a, b):
            return a if is_quotient else 0
        return function(a, b)

    def d3d(width, a, b):
        return wgsl(width, a, b) if b else -1

    return {name: vulkan, f"{name}_wgsl": wgsl, f"{name}_d3d": d3d}


def _ordering(prefix):
    functions = {
        "min": min,
        "max": max,
        "min3": min,
        "max3": max,
        "mid3": lambda *three: statistics.median_low(three),
        "clamp": lambda x, low, high: sorted((x, low, high))[1] if low <= high else POISON,
        "lt": operator.lt,
        "ge": operator.ge,
    }
    return {prefix + name: _any_width(function) for name, function in functions.items()}


def _resizing(letter):
    return {f"{letter}2{letter}{width}": lambda _, a: a for width in (8, 16, 32, 64)}


_PLAIN = {
    "band": operator.and_,
    "bor": operator.or_,
    "bxor": operator.ne,
    "bnot": operator.not_,
    "iadd": operator.add,
    "isub": operator.sub,
    "ineg": operator.neg,
    "imul": operator.mul,
    "iand": operator.and_,
    "ior": operator.or_,
    "ixor": operator.xor,
    "inot": operator.invert,
    "ieq": operator.eq,
    "ine": operator.ne,
    "usub_borrow": operator.lt,
    "umul_16x16": lambda a, b: a * b if max(a, b) < 2**16 else POISON,
    "umul_low": lambda a, b: (a % 2**16) * (b % 2**16),
    "imadsh_mix16": lambda a, b, c: (a % 2**16) * (b // 2**16) * 2**16 + c,
    "imul24": lambda a, b: signed(a, 24) * signed(b, 24),
    "imad24": lambda a, b, c: signed(a, 24) * signed(b, 24) + c,
    "word_to_i8": lambda word: word if word < 2**8 else POISON,
    # These only move bits, whatever their types are.
    **dict.fromkeys(("bcsel", "bool_csel", "fcsel"), lambda test, yes, no: yes if test else no),
    **dict.fromkeys(("float_bits", "as_float", "int_word", "half_word"), lambda bits: bits),
    **dict.fromkeys(("int_lo", "double_lo"), lambda bits: bits % 2**32),
    **dict.fromkeys(("int_hi", "double_hi"), lambda bits: bits // 2**32),
    **dict.fromkeys(("pack", "pack_double"), lambda low, high: low + high * 2**32),
    **dict.fromkeys(("word_to_i16", "word_to_half"), lambda n: n if n < 2**16 else POISON),
}
UNSIGNED = {
    **{name: _any_width(function) for name, function in _PLAIN.items()},
    **_divisions("udiv", operator.floordiv, True),
    **_divisions("umod", operator.mod, False),
    **_ordering("u"),
    **_resizing("u"),
    "umul_high": lambda width, a, b: a * b // 2**width,
    "uadd_carry": lambda width, a, b: a + b >= 2**width,
    "ishl": _shift(operator.lshift),
    "ushr": _shift(operator.rshift),
    "ishl_masked": _masked(operator.lshift),
    "ushr_masked": _masked(operator.rshift),
    "ufind_msb": lambda width, a: _digits(a, width).rfind("1"),
    "ufind_msb_rev": lambda width, a: _digits(a, width)[::-1].find("1"),
    "find_lsb": lambda width, a: _digits(a, width).find("1"),
    "bit_count": lambda width, a: _digits(a, width).count("1"),
    "bitfield_reverse": lambda width, a: int(_digits(a, width), 2),
    "bitfield_insert": _insert,
    "ubitfield_extract": _extract,
    "ibitfield_extract": lambda *arguments: _extract(*arguments, extend=True),
}
SIGNED = {
    **_divisions("idiv", lambda a, b: int(Fraction(a, b)), True),
    **_divisions("irem", lambda a, b: a - b * int(Fraction(a, b)), False),
    **_divisions("imod", operator.mod, False),
    **_ordering("i"),
    **_resizing("i"),
    "imul_high": lambda width, a, b: a * b // 2**width,
    "ishr": _shift(operator.rshift),
    "ishr_masked": _masked(operator.rshift),
    "iabs": _any_width(abs),
    "isign": lambda _, a: (a > 0) - (a < 0),
    "ifind_msb": _highest_unlike_sign,
    "ifind_msb_rev": lambda width, a: _digits(a, width)[::-1].find("0" if a < 0 else "1"),
}
