"""The answers that WGSL and Direct3D define where Vulkan leaves an operation undefined.

`--semantics` replaces an operation by its variant, so each is lowered and proved on its own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lowtide.ops import prim
from lowtide.ops.convert import conversion, f2i, f2u, fits_integer
from lowtide.ops.expr import Float, Int, Word, type_of
from lowtide.ops.ieee import FORMATS
from lowtide.ops.integer import idiv, imod, irem, ishl, ishr, quotient_overflows, udiv, umod, ushr
from lowtide.ops.table import FLOATS, INTS, AnyOperation, op

SEMANTICS = ("vulkan", "wgsl", "d3d")
VARIANTS: dict[str, dict[AnyOperation, AnyOperation]] = {name: {} for name in SEMANTICS}


def _declare_division(base: AnyOperation) -> None:
    def wgsl(a: Int, b: Int, /) -> Int:
        # Dividing by 1 gives every answer that WGSL asks for: x and 0, MIN and 0.
        undefined = prim.eq(b, 0)
        if base.name[0] == "i":
            undefined = prim.any_(undefined, quotient_overflows(a, b))
        return base.meaning(a, prim.ite(undefined, 1, b))  # type: ignore[no-any-return]

    def d3d(a: Int, b: Int, /) -> Int:
        return prim.ite(prim.eq(b, 0), -1, wgsl(a, b))

    wgsl.__doc__ = f"`{base}`, dividing by 1 where that is undefined."
    d3d.__doc__ = f"`{base}_wgsl`, but all ones for a zero divisor."
    VARIANTS["wgsl"][base] = op(INTS, name=f"{base}_wgsl")(wgsl)
    VARIANTS["d3d"][base] = op(INTS, name=f"{base}_d3d")(d3d)


def _declare_shift(base: AnyOperation) -> None:
    def masked(a: Int, count: Word, /) -> Int:
        return base.meaning(a, prim.and_(count, a.width - 1))  # type: ignore[no-any-return]

    masked.__doc__ = f"`{base}` by the count modulo the width."
    VARIANTS["wgsl"][base] = VARIANTS["d3d"][base] = op(INTS, name=f"{base}_masked")(masked)


def integer_range(width: int, is_signed: bool) -> tuple[int, int]:
    return -(is_signed << width - 1), (1 << width - is_signed) - 1


def shared_range(float_width: int, width: int, is_signed: bool) -> tuple[int, int]:
    """The extremes of an integer type that a float type holds too."""
    form = FORMATS[float_width]
    low, high = (int(form.decode(form.round(n, 1, "rtz"))) for n in integer_range(width, is_signed))
    return low, high


def _saturating(is_signed: bool, language: str) -> Callable[[Float, int], Any]:
    def meaning(x: Float, width: int) -> Int:
        if language == "wgsl":
            low, high = shared_range(x.width, width, is_signed)
        else:
            low, high = integer_range(width, is_signed)
        extreme = prim.ite(prim.is_negative(x), low, type_of(Int, width).constant(high))
        whole = (prim.to_signed if is_signed else prim.to_unsigned)(x, width)
        return prim.ite(
            prim.is_nan(x), 0, prim.ite(fits_integer(x, width, is_signed), whole, extreme)
        )

    return meaning


def _declare_conversion(base: AnyOperation, width: int) -> None:
    for language, nearest in (("wgsl", "that both types hold"), ("d3d", "in range")):
        text = f"`{base}`, held to the nearest integer {nearest}. A NaN gives 0."
        body = _saturating(base.name[2] == "i", language)
        VARIANTS[language][base] = conversion(f"{base}_{language}", FLOATS, width, text, body)


DIVISIONS: tuple[AnyOperation, ...] = (udiv, umod, idiv, irem, imod)
SHIFTS: tuple[AnyOperation, ...] = (ishl, ushr, ishr)
for _base in DIVISIONS:
    _declare_division(_base)
for _base in SHIFTS:
    _declare_shift(_base)
for _width in INTS:
    _declare_conversion(f2u[_width], _width)
    _declare_conversion(f2i[_width], _width)
