"""What the minimum, maximum, clamp and median mean, for every kind of number."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Float, Int
from lowtide.ops.table import FLOATS, INTS, AnyOperation, op


def _float_less(a: Float, b: Float) -> Bool:
    """The order of numbers, with -0 below +0."""
    zeros = prim.all_(prim.feq(a, b), prim.is_negative(a), prim.not_(prim.is_negative(b)))
    return prim.any_(prim.flt(a, b), zeros)


class Order:
    """The six operations of one ordering: `umin`, `umax`, `uclamp`, `umin3`, `umax3`, `umid3`."""

    def __init__(self, prefix: str, noun: str, less: Callable[[Any, Any], Bool]) -> None:
        kind = "Float" if prefix == "f" else "Int"
        self.widths = FLOATS if prefix == "f" else INTS

        def smaller(a: Any, b: Any) -> Any:
            return prim.ite(less(b, a), b, a)

        def larger(a: Any, b: Any) -> Any:
            return prim.ite(less(a, b), b, a)

        def clamp(x: Any, low: Any, high: Any) -> Any:
            return prim.defined_if(prim.not_(less(high, low)), smaller(larger(x, low), high))

        def median(a: Any, b: Any, c: Any) -> Any:
            return larger(smaller(a, b), larger(smaller(a, c), smaller(b, c)))

        def declare(name: str, arity: int, text: str, body: Callable[..., Any]) -> AnyOperation:
            def meaning(*args: Any) -> Any:
                if kind == "Int":
                    return body(*args)
                return prim.defined_if(prim.not_(prim.any_(*map(prim.is_nan, args))), body(*args))

            meaning.__annotations__ = dict.fromkeys([*"abc"[:arity], "return"], kind)
            meaning.__doc__ = f"{text} {noun}."
            native = "flushes" if kind == "Float" else "exact"
            commutes = name != "clamp"
            return op(self.widths, name=prefix + name, commutes=commutes, native=native)(meaning)

        self.min = declare("min", 2, "The smaller of two", smaller)
        self.max = declare("max", 2, "The larger of two", larger)
        self.clamp = declare("clamp", 3, "A value held between two ordered", clamp)
        self.min3 = declare(
            "min3", 3, "The smallest of three", lambda a, b, c: smaller(smaller(a, b), c)
        )
        self.max3 = declare(
            "max3", 3, "The largest of three", lambda a, b, c: larger(larger(a, b), c)
        )
        self.mid3 = declare("mid3", 3, "The median of three", median)


UNSIGNED = Order("u", "unsigned integers", prim.ult)
SIGNED = Order("i", "signed integers", prim.slt)
FLOATING = Order("f", "floats, none of them a NaN", _float_less)

umin: Callable[[Int | int, Int | int], Int] = UNSIGNED.min
umax: Callable[[Int | int, Int | int], Int] = UNSIGNED.max
imin: Callable[[Int | int, Int | int], Int] = SIGNED.min
imax: Callable[[Int | int, Int | int], Int] = SIGNED.max
fmin: Callable[[Float | float, Float | float], Float] = FLOATING.min
fmax: Callable[[Float | float, Float | float], Float] = FLOATING.max


@op(FLOATS, commutes=True, native="flushes")
def nmin(a: Float, b: Float, /) -> Float:
    """The smaller of two floats. A NaN loses to a number."""
    return prim.ite(prim.any_(prim.is_nan(a), _float_less(b, a)), b, a)


@op(FLOATS, commutes=True, native="flushes")
def nmax(a: Float, b: Float, /) -> Float:
    """The larger of two floats. A NaN loses to a number."""
    return prim.ite(prim.any_(prim.is_nan(a), _float_less(a, b)), b, a)


@op(FLOATS, native="flushes")
def nclamp(x: Float, low: Float, high: Float, /) -> Float:
    """A float held between two others. A NaN loses to a number."""
    clamped = nmin.meaning(nmax.meaning(x, low), high)
    return prim.defined_if(prim.not_(prim.flt(high, low)), clamped)


@op(FLOATS, native="flushes")
def fsat(x: Float, /) -> Float:
    """A float held between 0 and 1."""
    return FLOATING.clamp.meaning(x, x.type.literal(0.0), x.type.literal(1.0))  # type: ignore[no-any-return]
