"""Random bit patterns, drawn so that the edges of each type are common."""

from __future__ import annotations

from typing import Any

import numpy as np

from lowtide.ops.expr import Float, Type
from lowtide.ops.ieee import FORMATS
from lowtide.prove.compiled import Array


def uniform(random: np.random.Generator, width: int, count: int) -> Array:
    return random.integers(0, 1 << width, count, np.dtype(f"u{max(width // 8, 1)}"))


def _patterns(random: np.random.Generator, width: int, count: int) -> Array:
    """Uniform bits, short numbers, runs of zeros, near powers of two, and their complements."""
    bits = random.integers(0, 1 << width, count, np.uint64)
    shift = random.integers(0, width, count, np.uint64)
    near_power = (np.uint64(1) << shift) + (bits & np.uint64(3)) - np.uint64(2)
    kinds = [bits, bits >> shift, bits >> shift, bits << shift, near_power, bits % np.uint64(67)]
    chosen = np.choose(random.integers(0, len(kinds), count), kinds)
    result: Array = np.where(random.integers(0, 4, count), chosen, ~chosen)
    return result & np.uint64((1 << width) - 1)


def edge_heavy(random: np.random.Generator, type: Type[Any], count: int) -> Array:
    """Bit patterns of one type, as 64-bit unsigned integers."""
    if type.kind is not Float:
        return _patterns(random, type.width, count)
    form = FORMATS[type.width]
    top = 2 * form.bias + 1
    near = random.integers(0, min(form.fraction_bits + 12, form.bias), count)
    fields = [random.integers(0, top + 1, count), form.bias + near, form.bias - near]
    fields += [near, top - near, near & 1, top - (near & 1)]
    field = np.choose(random.integers(0, len(fields), count), fields).astype(np.uint64)
    sign = random.integers(0, 2, count, np.uint64) << np.uint64(type.width - 1)
    fraction = _patterns(random, form.fraction_bits, count)
    bits: Array = sign | field << np.uint64(form.fraction_bits) | fraction
    return bits
