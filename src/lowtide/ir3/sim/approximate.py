"""Category 4. Its bits are not known, so it may give anything that Vulkan's precision allows."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from typing import Literal

from lowtide.ir3.sim.floats import FORMATS

# The nearest float, the least or the greatest within the bound, or a seed.
Approximation = Literal["nearest", "low", "high"] | int


def _rcp(x: float) -> float:
    return 1 / x if x else math.copysign(math.inf, x)


def _sqrt(x: float) -> float:
    return math.nan if x < 0 else math.sqrt(x)


def _log2(x: float) -> float:
    if x == 0:
        return -math.inf
    return math.nan if x < 0 else math.log2(x)


FUNCTIONS: dict[str, Callable[[float], float]] = {
    "rcp": _rcp,
    "rsq": lambda x: _rcp(_sqrt(x)),
    "sqrt": _sqrt,
    "log2": _log2,
    "exp2": lambda x: math.inf if x >= 1024 else math.exp2(x),
    "sin": math.sin,
    "cos": math.cos,
}

# Vulkan defines sqrt as 1 / rsq, so it gets the sum of their bounds.
_ULPS = {"rcp": 2.5, "rsq": 2.0, "sqrt": 4.5, "log2": 3.0}


def _bound(name: str, width: int, x: float, exact: float) -> float:
    """The absolute error allowed by Vulkan's table of the precision of SPIR-V instructions."""
    single = width == 32
    if name in ("sin", "cos"):
        return 2.0**-11 if single else 2.0**-7
    if name == "log2" and 0.5 <= x <= 2:
        return math.nextafter(2.0**-21 if single else 2.0**-7, 0)  # a strict bound
    if exact == 0:
        return 0.0
    ulps = (3 if single else 1) + 2 * abs(x) if name == "exp2" else _ULPS[name]
    return ulps * FORMATS[width].ulp(exact)


def approximate(name: str, width: int, choice: Approximation) -> Callable[[int], int | None]:
    """The instruction as a function of bits. Like the hardware, it gives one result per input."""
    form, function = FORMATS[width], FUNCTIONS[name]

    def compute(bits: int) -> int | None:
        x = form.value(bits)
        if name in ("sin", "cos") and not abs(x) <= math.pi:
            return None
        exact = function(x)
        nearest = form.bits(exact)
        if choice == "nearest" or not math.isfinite(form.value(nearest)):
            return nearest
        bound = _bound(name, width, x, exact)
        if bound == 0:
            return nearest
        low = form.bits(exact - bound, "pos_infinity")
        high = form.bits(exact + bound, "neg_infinity")
        if isinstance(choice, str):
            return {"low": low, "high": high}[choice]
        # Faults show at the ends, so a quarter of the draws fall past each and are clamped.
        draw = zlib.crc32(f"{choice} {name} {bits}".encode()) / 2**32
        drawn = exact + (4 * draw - 2) * bound
        return form.bits(min(max(drawn, form.value(low)), form.value(high)))

    return compute
