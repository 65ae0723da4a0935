"""Adreno's two float formats. Both flush subnormals to zero, going in and coming out."""

from __future__ import annotations

import math
from struct import Struct


class Format:
    def __init__(self, width: int, fraction_bits: int, codes: str) -> None:
        self.fraction_bits = fraction_bits
        self.sign = 1 << (width - 1)
        self.infinity = self.sign - (1 << fraction_bits)  # also the exponent's mask
        self.nan = self.infinity | 1 << (fraction_bits - 1)
        self._float, self._bits = (Struct("<" + code) for code in codes)

    def flush(self, bits: int) -> int:
        return bits if bits & self.infinity else bits & self.sign

    def value(self, bits: int) -> float:
        number: float = self._float.unpack(self._bits.pack(self.flush(bits)))[0]
        return number

    def bits(self, value: float, rounding: str = "even") -> int:
        """Round to nearest `even`, or toward `zero`, `pos_infinity` or `neg_infinity`."""
        if math.isnan(value):
            return self.nan
        try:
            packed = self._float.pack(value)
        except OverflowError:
            packed = self._float.pack(math.copysign(math.inf, value))
        bits: int = self._bits.unpack(packed)[0]
        if rounding != "even":
            # Neighbouring magnitudes have neighbouring bit patterns, up to infinity.
            excess = abs(self._float.unpack(packed)[0]) - abs(value)
            away = rounding == ("neg_infinity" if value < 0 else "pos_infinity")
            bits += (away and excess < 0) - (not away and excess > 0)
        return self.flush(bits)

    def ulp(self, value: float) -> float:
        """The gap between the floats around `value`: at a power of two, the smaller gap."""
        fraction, exponent = math.frexp(abs(value))
        return math.ldexp(1.0, exponent - 1 - self.fraction_bits - (fraction == 0.5))


FORMATS = {16: Format(16, 10, "eH"), 32: Format(32, 23, "fI")}
