"""The values in which two runs differ, and whether the probes' results account for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lowtide.check.interface import Field, Numbers, Resource
from lowtide.ops.expr import Float, Int, type_of
from lowtide.ops.literals import format_literal

_OTHER_BYTES = Field("byte {}, in no member", np.dtype("u1"), 0, (0,), (1,))
_LANE = np.dtype("<u2")


class Difference(NamedTuple):
    buffer: int
    offset: int
    text: str


def unequal(first: Numbers, second: Numbers) -> Numbers:
    """Any NaN is as good as another."""
    bits = f"<u{first.dtype.itemsize}"
    differs: Numbers = first.view(bits) != second.view(bits)
    return differs & ~(np.isnan(first) & np.isnan(second))


class Suspects:
    """The elements of one field that differ, each with the range that the probes gave it."""

    def __init__(
        self, buffer: int, field: Field, where: Numbers, original: bytes, lowered: bytes
    ) -> None:
        self.buffer = buffer
        self._field = field
        self._indices = np.flatnonzero(where)
        self._shape = where.shape
        self._original, self._lowered = self._values(original), self._values(lowered)
        self.open = np.ones(len(self._indices), bool)  # Not yet accounted for.

    def _values(self, data: bytes) -> Numbers:
        values: Numbers = self._field.view(data).flat[self._indices]
        return values

    def see_strict(self, buffers: Sequence[bytes]) -> None:
        """The probe that takes no liberty. It differs from the original where a driver fused."""
        self._strict = self._values(buffers[self.buffer])
        self._ranges = [(view, view) for view in _readings(self._strict)]
        self.open &= unequal(self._strict, self._lowered)

    def see_undefined(self, buffers: Sequence[bytes]) -> None:
        """A value that changes with what is undefined may be anything."""
        self.open &= ~unequal(self._strict, self._values(buffers[self.buffer]))

    def see_approximate(self, buffers: Sequence[bytes]) -> None:
        """A value may lie in the probes' range, or as far again outside: they only sample it."""
        values = self._values(buffers[self.buffer])
        self._ranges = [
            (np.minimum(low, view), np.maximum(high, view))
            for (low, high), view in zip(self._ranges, _readings(values), strict=True)
        ]
        is_near = np.ones_like(self.open)
        for (low, high), view in zip(self._ranges, _readings(self._lowered), strict=True):
            is_near &= _within(view, low, high)
        if values.dtype.kind == "f":
            is_near |= unequal(values, self._strict) & ~np.isfinite(values + self._strict)
        self.open &= ~is_near

    def first(self, resource: Resource, only_open: bool) -> Difference:
        n = int(np.argmax(self.open)) if only_open else 0
        place = [int(index) for index in np.unravel_index(self._indices[n], self._shape)]
        field, size = self._field, self._field.dtype.itemsize
        offset = field.offset + sum(i * s for i, s in zip(place, field.strides, strict=True))
        scalar = type_of(Float if field.dtype.kind == "f" else Int, 8 * size)
        was, now = (
            format_literal(int(values.view(f"<u{size}")[n]), scalar, field.dtype.kind == "i")
            for values in (self._original, self._lowered)
        )
        text = f"{resource}, {field.name.format(*place)}: the original gives {was}"
        return Difference(self.buffer, offset, f"{text}, and the lowered module {now}")


def _readings(values: Numbers) -> list[Numbers]:
    """Each must be in range. A word may hold two halves, and one must not hide the other."""
    if values.dtype.kind != "f" and values.dtype.itemsize == 4:
        return [values, values.view(_LANE)[::2]]
    return [values]


def _within(values: Numbers, low: Numbers, high: Numbers) -> Numbers:
    # Integers subtract as unsigned, which is exact for any pair that is in order.
    exact = np.dtype(float if values.dtype.kind == "f" else f"<u{values.dtype.itemsize}")
    is_above, is_below = values > high, values < low
    values, low, high = (x.astype(exact) for x in (values, low, high))
    outside = np.where(is_above, values - high, np.where(is_below, low - values, 0))
    is_near: Numbers = (outside <= high - low) & ~np.isnan(values)
    return is_near


def differing(resource: Resource, first: bytes, second: bytes) -> Iterator[tuple[Field, Numbers]]:
    """Each field that differs between two states of a buffer, with a mask of where."""
    if first == second:
        return
    covered = bytearray(len(first))
    for field in resource.fields:
        field._replace(dtype=np.dtype(f"<i{field.dtype.itemsize}")).view(covered)[...] = -1
        if (where := unequal(field.view(first), field.view(second))).any():
            yield field, where
    view = _OTHER_BYTES.view
    if (where := (view(first) != view(second)) & (view(covered) == 0)).any():
        yield _OTHER_BYTES, where
