"""Numbers as users write and read them."""

from __future__ import annotations

import math
from decimal import Decimal, InvalidOperation
from typing import Any

from lowtide.ops.expr import BOOL, Float, Type, signed
from lowtide.ops.ieee import FORMATS

_TRUTHS = {"true": 1, "1": 1, "false": 0, "0": 0}
# Every float overflows or underflows well inside 10^400.
_MAX_DECIMAL_EXPONENT = 400


def parse_literal(text: str, type: Type[Any]) -> int:
    """The bits of a number, rounded once. `0x...` is a bit pattern. Raises ValueError."""
    lowered = text.strip().lower()
    if type is BOOL:
        if lowered not in _TRUTHS:
            raise ValueError(f"{text!r} is neither true nor false")
        return _TRUTHS[lowered]
    if type.kind is Float and not lowered.startswith("0x"):
        return _parse_float(lowered, type.width)
    try:
        number = int(lowered, 16 if "0x" in lowered else 10)
    except ValueError:
        raise ValueError(f"{text!r} is not an integer") from None
    if not -(1 << type.width - 1) <= number <= type.mask:
        raise ValueError(f"{text} does not fit in {type.width} bits")
    return number & type.mask


def _parse_float(text: str, width: int) -> int:
    form = FORMATS[width]
    try:
        number = Decimal(text)
        if not number.is_finite() or not number or abs(number.adjusted()) > _MAX_DECIMAL_EXPONENT:
            return form.encode(float(number))
    except (InvalidOperation, ValueError):
        raise ValueError(f"{text!r} is not a number") from None
    return form.round(*number.as_integer_ratio())


def format_literal(bits: int, type: Type[Any], is_signed: bool = False) -> str:
    """A float is followed by its bits: `1.0009765625 (0x3c01)`."""
    if type is BOOL:
        return "true" if bits else "false"
    if type.kind is not Float:
        return str(signed(bits, type.width) if is_signed else bits)
    value = FORMATS[type.width].decode(bits)
    return f"{'nan' if math.isnan(value) else repr(value)} ({bits:#0{2 + type.width // 4}x})"
