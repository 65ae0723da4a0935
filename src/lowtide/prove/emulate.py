"""Float primitives that a back end lacks, written in those that it has."""

from __future__ import annotations

from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import F32, F64, FALSE, Bool, Float, Int, Value, type_of
from lowtide.ops.ieee import FORMATS, HALF, SINGLE, Format
from lowtide.prove.terms import name_of

_DIRECTED_OPERANDS = {
    "directed_fadd": lambda a, b: (a, b),
    "directed_fmul": lambda a, b: (prim.fmul(a, b), None),
    "directed_ffma": lambda a, b, c: (prim.fmul(a, b), c),
}


def _held(x: Int, low: int, high: int) -> Int:
    return prim.ite(prim.slt(x, low), low, prim.ite(prim.slt(high, x), high, x))


def round_digits(form: Format, negative: Bool, digits: Int, exponent: Any, mode: str) -> Float:
    """The float for `digits * 2^exponent`. The integers are at least as wide as the format."""
    width = digits.width
    # The digits move left or right and never both, which a solver finds far easier.
    room = prim.add(exponent, digits.type.constant(width + form.bias - 2))
    zeros = prim.sub(width - 1, prim.msb(digits))
    left = prim.ite(prim.slt(room, zeros), _held(room, 0, width), zeros)
    aligned = prim.shl(digits, left)
    field = _held(prim.add(prim.sub(room, zeros), 1), 1, 2 * form.bias + 1)
    lost = prim.add(_held(prim.sub(0, room), 0, width), width - 1 - form.fraction_bits)
    kept = prim.lshr(aligned, lost)
    rest = prim.ite(prim.ult(width, lost), 1, prim.shl(aligned, prim.sub(width, lost)))
    away = {"ru": prim.not_(negative), "rd": negative}.get(mode, FALSE)
    up = prim.all_(away, prim.nonzero(rest))
    largest = prim.ite(away, form.infinity, digits.type.constant(form.infinity - 1))
    if mode == "rtne":
        up = prim.ult(1 << width - 1, prim.or_(rest, prim.and_(kept, 1)))
        largest = digits.type.constant(form.infinity)
    size = prim.add(prim.shl(prim.sub(field, 1), form.fraction_bits), kept)
    size = prim.ite(up, prim.add(size, 1), size)
    size = prim.ite(prim.nonzero(digits), prim.ite(prim.ult(size, largest), size, largest), 0)
    return prim.with_sign(prim.from_bits(prim.zext(size, form.width)), negative)


def _rescaled(x: Float, width: int, mode: str, steps: Any = 0) -> Float:
    """x * 2^steps in the format of the given width."""
    old, new = FORMATS[x.width], FORMATS[width]
    size = prim.zext(prim.magnitude(x), max(x.width, width, 32))
    below = prim.sub(_held(prim.lshr(size, old.fraction_bits), 1, 2 * old.bias), 1)
    digits = prim.sub(size, prim.shl(below, old.fraction_bits))
    exponent = prim.add(prim.add(below, 1 - old.bias - old.fraction_bits), steps)
    negative, type = prim.is_negative(x), type_of(Float, width)
    infinity = prim.with_sign(type.constant(new.infinity), negative)
    special = prim.ite(prim.is_nan(x), type.constant(new.nan), infinity)
    return prim.ite(prim.is_finite(x), round_digits(new, negative, digits, exponent, mode), special)


def without_scaling(term: Value, args: list[Any]) -> Value | None:
    """A `terms.rewrite` step that removes `fscale`, which neither SMT-LIB nor a processor has."""
    if name_of(term) != "fscale":
        return None
    steps = prim.sext(_held(args[1], -4096, 4096), max(term.width, 32))
    return _rescaled(args[0], term.width, "rtne", steps)


def _widened(x: Float, width: int = 64) -> Float:
    if x.width == 16:
        size = prim.zext(prim.magnitude(x), 32)
        shifted = prim.shl(size, SINGLE.fraction_bits - HALF.fraction_bits)
        special = prim.ite(prim.is_nan(x), SINGLE.nan, size.type.constant(SINGLE.infinity))
        normal = prim.add(shifted, SINGLE.bias - HALF.bias << SINGLE.fraction_bits)
        tiny = prim.fmul(prim.from_signed["rtne"](size, 32), 2.0**-24)
        large = prim.from_bits(prim.ite(prim.is_finite(x), normal, special))
        single = prim.ite(prim.ult(size, HALF.hidden_bit), tiny, large)
        single = prim.with_sign(single, prim.is_negative(x))
        x = prim.ite(prim.is_nan(x), F32.constant(SINGLE.nan), single)
    return x if x.width == width else prim.fconvert["rtne"](x, width)


def _negated(x: Float) -> Float:
    return prim.from_bits(prim.xor(prim.to_bits(x), FORMATS[x.width].sign))


def _directed_sum(up: Bool, a: Float, b: Float | None) -> Float:
    """The sum of two doubles as a single. Rounding down is rounding the negation up."""

    def upward(x: Float) -> Float:
        return prim.ite(up, x, _negated(x))

    def minus(x: Float, y: Float) -> Float:
        return prim.fadd(x, _negated(y))

    total, error = upward(a), F64.literal(0.0)
    if b is not None:
        # Knuth's two-sum gives the error of the double's own rounding exactly.
        a, b = total, upward(b)
        total = prim.fadd(a, b)
        b_part = minus(total, a)
        error = prim.fadd(minus(a, minus(total, b_part)), minus(b, b_part))
    near = prim.fconvert["rtne"](total, 32)
    back = _widened(near)
    low = prim.any_(prim.flt(back, total), prim.all_(prim.feq(back, total), prim.flt(0.0, error)))
    bits = prim.to_bits(near)
    above = prim.ite(prim.is_negative(near), prim.sub(bits, 1), prim.add(bits, 1))
    return prim.ite(prim.is_nan(near), near, upward(prim.from_bits(prim.ite(low, above, bits))))


def for_processor(term: Value, args: list[Any]) -> Value | None:
    """A `terms.rewrite` step that leaves only singles and doubles, rounded to nearest."""
    name = name_of(term)
    family, _, mode = name.rpartition("_")
    if name in _DIRECTED_OPERANDS:
        return _directed_sum(args[0], *_DIRECTED_OPERANDS[name](*map(_widened, args[1:])))  # type: ignore[operator]
    if family == "fconvert" and term.width == args[0].width:
        return prim.ite(prim.is_nan(args[0]), term.type.constant(FORMATS[term.width].nan), args[0])
    if family == "fconvert" and term.width > args[0].width:
        return _widened(args[0], term.width)
    if family in ("fconvert", "from_unsigned", "from_signed"):
        if mode == "rtne" and term.width != 16:
            return None
        if family == "fconvert":
            return _rescaled(args[0], term.width, mode)
        negative = prim.slt(args[0], 0) if family == "from_signed" else FALSE
        size = prim.ite(negative, prim.sub(0, args[0]), args[0])
        digits = prim.zext(size, max(size.width, term.width, 32))
        return round_digits(FORMATS[term.width], negative, digits, 0, mode)
    if name == "fscale":
        return without_scaling(term, args)
    if not args or args[0].type is not type_of(Float, 16) or name in ("to_bits", "eq"):
        return None
    # Rounding twice is harmless where the first format has over twice the digits of the second.
    assert term.op
    wide = 32 if name in ("fadd", "fmul", "flt", "feq") else 64
    args = [_widened(arg, wide) for arg in args]
    if not isinstance(term, Float):
        return term.op.build(term.type, args)
    return _rescaled(term.op.build(args[0].type, args), 16, "rtne")  # type: ignore[arg-type]
