"""GLSL's changes of scale, by their defining formulas. Elsewhere they are left to a driver."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lowtide.ir.grammar import Glsl
from lowtide.ops.convert import f2i, i2f
from lowtide.ops.expr import Float, Int
from lowtide.ops.floating import fround_even
from lowtide.ops.integer import ibitfield_extract, ubitfield_extract
from lowtide.ops.order import FLOATING, fsat
from lowtide.spirv.opmap import GLSL


def _pack(bits: int, is_signed: bool, vector: Sequence[Float]) -> list[Int]:
    largest = float((1 << bits - is_signed) - 1)
    clamped = (FLOATING.clamp(x, -1.0, 1.0) if is_signed else fsat(x) for x in vector)
    fields = (f2i[32](fround_even(x * largest)) & (1 << bits) - 1 for x in clamped)
    return [functools.reduce(operator.or_, (field << n * bits for n, field in enumerate(fields)))]


def _unpack(bits: int, is_signed: bool, word: Sequence[Int]) -> list[Float]:
    # For each of the four sizes, the largest field times this rounds to exactly 1.
    step = 1 / ((1 << bits - is_signed) - 1)
    extract = ibitfield_extract if is_signed else ubitfield_extract
    scaled = [i2f[32](extract(word[0], at, bits)) * step for at in range(0, 32, bits)]
    return [FLOATING.max(x, -1.0) for x in scaled] if is_signed else scaled


SCALINGS: dict[int, Callable[[Sequence[Any]], Sequence[Any]]] = {
    GLSL + Glsl.Radians: lambda vector: [x * (math.pi / 180) for x in vector],
    GLSL + Glsl.Degrees: lambda vector: [x * (180 / math.pi) for x in vector],
    GLSL + Glsl.PackUnorm4x8: functools.partial(_pack, 8, False),
    GLSL + Glsl.PackSnorm4x8: functools.partial(_pack, 8, True),
    GLSL + Glsl.PackUnorm2x16: functools.partial(_pack, 16, False),
    GLSL + Glsl.PackSnorm2x16: functools.partial(_pack, 16, True),
    GLSL + Glsl.UnpackUnorm4x8: functools.partial(_unpack, 8, False),
    GLSL + Glsl.UnpackSnorm4x8: functools.partial(_unpack, 8, True),
    GLSL + Glsl.UnpackUnorm2x16: functools.partial(_unpack, 16, False),
    GLSL + Glsl.UnpackSnorm2x16: functools.partial(_unpack, 16, True),
}
