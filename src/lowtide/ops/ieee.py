"""IEEE 754 binary formats, and exact rounding of rational numbers into them."""

from __future__ import annotations

import math
import struct

ROUNDING_MODES = ("rtne", "rtz", "ru", "rd")


class Format:
    """The layout of one float width. Methods take and return bit patterns."""

    def __init__(self, width: int, fraction_bits: int, struct_code: str) -> None:
        self.width = width
        self.fraction_bits = fraction_bits
        self.bias = (1 << (width - fraction_bits - 2)) - 1
        self.sign = 1 << (width - 1)
        self.hidden_bit = 1 << fraction_bits
        self.infinity = self.sign - self.hidden_bit
        self.nan = self.infinity | self.hidden_bit >> 1
        self.one = self.bias << fraction_bits
        self._struct = struct.Struct("<" + struct_code)

    def decode(self, bits: int) -> float:
        """The value itself: a Python float holds every format exactly."""
        value: float = self._struct.unpack(bits.to_bytes(self.width // 8, "little"))[0]
        return value

    def encode(self, value: float, mode: str = "rtne") -> int:
        if math.isnan(value):
            return self.nan
        sign = self.sign if math.copysign(1.0, value) < 0 else 0
        if math.isinf(value):
            return sign | self.infinity
        return sign | self.round(*value.as_integer_ratio(), mode)

    def is_nan(self, bits: int) -> bool:
        return bits & ~self.sign > self.infinity

    def round(self, numerator: int, denominator: int, mode: str = "rtne") -> int:
        """The float for `numerator / denominator`, rounded once. An exact zero is +0."""
        negative = (numerator < 0) != (denominator < 0)
        top, bottom = abs(numerator), abs(denominator)
        if not top:
            return 0
        exponent = top.bit_length() - bottom.bit_length()
        if top << max(-exponent, 0) < bottom << max(exponent, 0):
            exponent -= 1
        field = max(exponent + self.bias, 1)
        last_place = field - self.bias - self.fraction_bits
        unit = bottom << max(last_place, 0)
        significand, rest = divmod(top << max(-last_place, 0), unit)

        away = mode == ("rd" if negative else "ru")
        if mode == "rtne":
            significand += 2 * rest + (significand & 1) > unit
        else:
            significand += away and rest > 0
        # The hidden bit, and a carry out of the significand, add into the exponent field.
        magnitude = ((field - 1) << self.fraction_bits) + significand
        largest = self.infinity if mode == "rtne" or away else self.infinity - 1
        return min(magnitude, largest) | (self.sign if negative else 0)


HALF = Format(16, 10, "e")
SINGLE = Format(32, 23, "f")
DOUBLE = Format(64, 52, "d")
FORMATS = {16: HALF, 32: SINGLE, 64: DOUBLE}
