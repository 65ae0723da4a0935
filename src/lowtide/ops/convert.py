"""What each conversion means. The name gives the result's width, and `@` the operand's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Float, Int, Single, Word
from lowtide.ops.floating import fflush
from lowtide.ops.ieee import FORMATS, ROUNDING_MODES
from lowtide.ops.table import FLOATS, INTS, AnyOperation, op

_DIRECTIONS = {"rtne": "to nearest even", "rtz": "toward zero", "ru": "up", "rd": "down"}


def conversion(
    name: str,
    widths: Sequence[int],
    result_width: int,
    text: str,
    body: Callable[[Any, int], Any],
    native: str = "exact",
) -> AnyOperation:
    """Declare a conversion. The letters around the `2` in its name give the kinds."""

    def meaning(x: Any) -> Any:
        return body(x, result_width)

    source, result = ("Float" if letter == "f" else "Int" for letter in (name[0], name[2]))
    meaning.__annotations__ = {"x": source, "return": result}
    meaning.__doc__ = text
    return op(widths, name=name, result_width=result_width, native=native)(meaning)


def _others(widths: Sequence[int], width: int) -> list[int]:
    return [other for other in widths if other != width]


def fits_integer(x: Float, width: int, is_signed: bool) -> Bool:
    """x, truncated, is in the range of an integer type."""
    whole = prim.fintegral["rtz"](x)
    form = FORMATS[x.width]
    # Where the format is too small for a bound, infinity bounds the top and -MAX the bottom.
    above = x.type.constant(form.round(1 << width - is_signed, 1))
    lowest = x.type.constant(form.round(-(is_signed << width - 1), 1, "rtz"))
    return prim.all_(prim.flt(whole, above), prim.not_(prim.flt(whole, lowest)))


def _to_integer(is_signed: bool) -> Callable[[Float, int], Int]:
    truncate = prim.to_signed if is_signed else prim.to_unsigned
    return lambda x, width: prim.safe_if(fits_integer(x, width, is_signed), truncate(x, width))


u2u = {
    w: conversion(f"u2u{w}", _others(INTS, w), w, "Truncated, or extended with zeros.", prim.zext)
    for w in INTS
}
i2i = {
    w: conversion(f"i2i{w}", _others(INTS, w), w, "Truncated, or extended by sign.", prim.sext)
    for w in INTS
}
f2u = {
    w: conversion(f"f2u{w}", FLOATS, w, "A float truncated to unsigned.", _to_integer(False))
    for w in INTS
}
f2i = {
    w: conversion(f"f2i{w}", FLOATS, w, "A float truncated to signed.", _to_integer(True))
    for w in INTS
}

# A conversion to float, in each rounding mode that a module or an option can name for it.
ROUNDED: dict[tuple[AnyOperation, str], AnyOperation] = {}


def _to_float(letter: str, noun: str, by_mode: dict[str, prim.Converter]) -> dict[int, Any]:
    family = {}
    for width in FLOATS:
        name = f"{letter}2f{width}"
        sources = _others(FLOATS, width) if letter == "f" else list(INTS)
        text = f"{noun} rounded to a {width}-bit float"
        plain = conversion(name, sources, width, f"{text}.", by_mode["rtne"], "rounds")
        # Only conversions from these widths can be inexact.
        inexact = [w for w in sources if w > width or (w == width and letter != "f")]
        for mode in (ROUNDING_MODES if width == 16 else ("rtz",)) if inexact else ():
            rounded = f"{text}, {_DIRECTIONS[mode]}."
            ROUNDED[plain, mode] = conversion(
                f"{name}_{mode}", inexact, width, rounded, by_mode[mode], "flushes"
            )
        family[width] = plain
    return family


u2f: dict[int, AnyOperation] = _to_float("u", "An unsigned integer", prim.from_unsigned)
i2f: dict[int, AnyOperation] = _to_float("i", "A signed integer", prim.from_signed)
f2f: dict[int, AnyOperation] = _to_float("f", "A float", prim.fconvert)

u2f32: Callable[[Int], Single] = u2f[32]
i2f32: Callable[[Int], Single] = i2f[32]
f2u32: Callable[[Float], Word] = f2u[32]
f2i32: Callable[[Float], Word] = f2i[32]


def resized(x: Int, width: int, is_signed: bool = False) -> Int:
    """An integer at any width, its own included."""
    return x if x.width == width else (i2i if is_signed else u2u)[width](x)


@op((32,), native="rounds")
def pack_half_2x16(low: Single, high: Single, /) -> Word:
    """Two floats rounded to halves, in one word."""
    first, second = (prim.zext(prim.to_bits(f2f[16].meaning(x)), 32) for x in (low, high))
    return prim.or_(first, prim.shl(second, 16))  # type: ignore[no-any-return]


@op((32,), native="flushes")
def unpack_half_2x16(word: Word, /) -> Single:
    """The half in the low 16 bits of a word."""
    return prim.fconvert["rtne"](prim.from_bits(prim.zext(word, 16)), 32)


@op((32,), native="rounds")
def fquantize2f16(x: Single, /) -> Single:
    """A float rounded to a half's precision and range. A half denormal becomes zero."""
    return prim.fconvert["rtne"](fflush.meaning(f2f[16].meaning(x)), 32)
