"""What categories 1 to 3 compute, as functions from bits to bits. None is an unknown result."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache

from lowtide.ir3.sim.floats import FORMATS
from lowtide.ir3.sim.program import Instruction

Function = Callable[..., int | None]

CONDITIONS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
ROUNDINGS = frozenset({"even", "pos_infinity", "neg_infinity"})


def signed(bits: int, width: int) -> int:
    """The low `width` bits, in two's complement."""
    sign = 1 << (width - 1)
    return (bits & (sign - 1)) - (bits & sign)


def _range(kind: str, width: int) -> range:
    return range(-(1 << (width - 1)), 1 << (width - 1)) if kind == "s" else range(1 << width)


def _reader(kind: str, width: int) -> Callable[[int], float]:
    if kind == "f":
        return FORMATS[width].value
    return (lambda bits: signed(bits, width)) if kind == "s" else int


@cache
def _integer_functions(width: int) -> dict[str, Function]:
    mask, shift = (1 << width) - 1, width - 1
    sign = 1 << shift

    def leading_zeros(a: int) -> int:
        return width - a.bit_length() if a else mask

    return {
        "add.u": lambda a, b: (a + b) & mask,
        "add.s": lambda a, b: (a + b) & mask,
        "sub.u": lambda a, b: (a - b) & mask,
        "sub.s": lambda a, b: (a - b) & mask,
        "min.u": min,
        "max.u": max,
        "min.s": lambda a, b: a if a ^ sign < b ^ sign else b,
        "max.s": lambda a, b: a if a ^ sign > b ^ sign else b,
        "absneg.s": int,
        "and.b": operator.and_,
        "or.b": operator.or_,
        "xor.b": operator.xor,
        "not.b": lambda a: a ^ mask,
        "bfrev.b": lambda a: int(f"{a:0{width}b}"[::-1], 2),
        "cbits.b": int.bit_count,
        "clz.b": leading_zeros,
        "clz.s": lambda a: leading_zeros(a ^ mask if a & sign else a),
        "shl.b": lambda a, b: (a << (b & shift)) & mask,
        "shr.b": lambda a, b: a >> (b & shift),
        "ashr.b": lambda a, b: (signed(a, width) >> (b & shift)) & mask,
        "mull.u": lambda a, b: (a & 0xFFFF) * (b & 0xFFFF) & mask,
        "mul.u24": lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF) & mask,
        "mul.s24": lambda a, b: signed(a, 24) * signed(b, 24) & mask,
        "mad.u24": lambda a, b, c: ((a & 0xFFFFFF) * (b & 0xFFFFFF) + c) & mask,
        "mad.s24": lambda a, b, c: (signed(a, 24) * signed(b, 24) + c) & mask,
        "madsh.m16": lambda a, b, c: (((a & 0xFFFF) * (b >> 16) << 16) + c) & mask,
        "shrm": lambda a, b, c: (b >> (a & shift)) & c,
        "shlm": lambda a, b, c: (b << (a & shift)) & c,
        "shrg": lambda a, b, c: (b >> (a & shift)) | c,
        "shlg": lambda a, b, c: (b << (a & shift)) & mask | c,
        "andg": lambda a, b, c: (b & a) | c,
    }


@cache
def _float_functions(width: int) -> dict[str, Function]:
    form = FORMATS[width]
    value, bits = form.value, form.bits

    # A double has over twice a single's digits, so rounding through one changes no sum or product.
    def add(a: int, b: int) -> int:
        return bits(value(a) + value(b))

    def multiply(a: int, b: int) -> int:
        return bits(value(a) * value(b))

    def extreme(choose: Callable[..., float]) -> Function:
        def compute(a: int, b: int) -> int:
            numbers = [x for x in (value(a), value(b)) if not math.isnan(x)]
            return bits(choose(numbers, key=lambda x: (x, math.copysign(1, x)), default=math.nan))

        return compute

    def whole(rounding: Callable[[float], int]) -> Function:
        def compute(a: int) -> int:
            x = value(a)
            return bits(math.copysign(rounding(x), x) if math.isfinite(x) else x)

        return compute

    def sign(a: int) -> int | None:
        x = value(a)
        return None if math.isnan(x) else bits(math.copysign(x != 0, x))

    return {
        "add.f": add,
        "mul.f": multiply,
        f"mad.f{width}": lambda a, b, c: add(multiply(a, b), c),
        "min.f": extreme(min),
        "max.f": extreme(max),
        "absneg.f": form.flush,
        "sign.f": sign,
        "floor.f": whole(math.floor),
        "ceil.f": whole(math.ceil),
        "trunc.f": whole(math.trunc),
        "rndne.f": whole(round),
    }


def _conversion(types: str, rounding: str) -> Function:
    source, result = types[:3], types[3:]
    if source == result:
        return int
    read, width = _reader(source[0], int(source[1:])), int(result[1:])
    if result[0] == "f":
        return lambda a: FORMATS[width].bits(float(read(a)), rounding)
    mask, valid = (1 << width) - 1, _range(result[0], width)
    if source[0] != "f":
        return lambda a: int(read(a)) & mask

    def truncate(a: int) -> int | None:
        x = read(a)
        known = rounding == "zero" and math.isfinite(x) and int(x) in valid
        return int(x) & mask if known else None

    return truncate


def _wide_sum(name: str, kind: str, width: int, halve: bool) -> Function:
    """An add or subtract that sees the carry: halved under (ei), clamped under (sat)."""
    read, valid, mask = _reader(kind, width), _range(kind, width), (1 << width) - 1
    combine = operator.add if name == "add" else operator.sub
    if halve:
        return lambda a, b: (combine(read(a), read(b)) >> 1) & mask
    return lambda a, b: min(max(combine(read(a), read(b)), valid[0]), valid[-1]) & mask


def _saturated(function: Function, width: int) -> Function:
    form = FORMATS[width]

    def compute(*sources: int) -> int | None:
        result = function(*sources)
        if result is None:
            return None
        x = form.value(result)
        return form.bits(min(x, 1.0)) if x > 0 else 0  # NaN gives 0, as NIR's fsat does

    return compute


def modifier(opcode: str, width: int, negate: bool, absolute: bool) -> Callable[[int], int]:
    """What (neg) and (abs) do to a source's bits."""
    if opcode == "absneg.s":
        factor, mask = -1 if negate else 1, (1 << width) - 1
        return lambda a: factor * (abs(signed(a, width)) if absolute else a) & mask
    sign = FORMATS[width].sign
    keep, flip = ~sign if absolute else -1, sign if negate else 0
    return lambda a: a & keep ^ flip


def meaning(instruction: Instruction) -> Function:
    """The function of any instruction in categories 1 to 3 but `sel`."""
    opcode, width, flags = instruction.opcode, instruction.width, instruction.flags
    name, *suffixes = opcode.split(".")
    if instruction.category == 1:
        return _conversion(suffixes[0], next(iter(flags & ROUNDINGS), "zero"))
    if name == "cmps":
        read, holds = _reader(suffixes[0], width), CONDITIONS[suffixes[1]]
        return lambda a, b: 1 if holds(read(a), read(b)) else 0
    if opcode in _float_functions(width):
        function = _float_functions(width)[opcode]
        return _saturated(function, width) if "sat" in flags else function
    if flags & {"sat", "ei"}:
        return _wide_sum(name, suffixes[0], width, halve="ei" in flags)
    return _integer_functions(width)[opcode]
