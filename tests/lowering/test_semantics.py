"""`--semantics`: the answers that WGSL and Direct3D define where Vulkan leaves them open."""

import math

import gmpy2
import numpy as np
import pytest

from devtools.devices import run_lavapipe
from devtools.kernels import dtype_of, kernel, run_kernel, width_of
from tests.support.instructions import is_right, samples, signed, to_float, truncated
from tests.support.modules import lowered

each_language = pytest.mark.parametrize("language", ["wgsl", "d3d"])
each_target = pytest.mark.parametrize("target", [None, "core32"])
each_width = pytest.mark.parametrize("width", [8, 16, 32, 64])


def check(references, types, result, operands, target, language):
    output = lowered(kernel(references, types, result), target, semantics=language)
    arrays = [
        np.array(column, dtype_of(type)) for column, type in zip(operands, types, strict=True)
    ]
    rows = run_kernel(run_lavapipe, output, arrays, result, len(references))
    for (name, reference), row in zip(references.items(), rows.tolist(), strict=True):
        for got, *inputs in zip(row, *(array.tolist() for array in arrays), strict=True):
            expected = reference(*inputs)
            assert expected is None or is_right(got, expected, result), (name, inputs)


@each_language
@each_target
@each_width
@pytest.mark.parametrize("letter", "ui")
def test_division(letter, width, target, language):
    def quotient(a, b):
        return truncated(a, b) if b else a if language == "wgsl" else -1

    def remainder(a, b):
        return a - b * truncated(a, b) if b else 0 if language == "wgsl" else -1

    type = f"{letter}{width}"
    limits = np.iinfo(dtype_of(type))
    values = [0, 1, 7, 100, limits.max, *([limits.min, -1, -7] if limits.min else [])]
    references = {"OpUDiv": quotient, "OpUMod": remainder}
    if letter == "i":
        references = {"OpSDiv": quotient, "OpSRem": remainder}
        references["OpSMod"] = lambda a, b: a % b if b else remainder(a, b)
    operands = zip(*((a, b) for a in values for b in values), strict=True)
    check(references, [type, type], type, operands, target, language)


@each_language
@each_target
@each_width
def test_shift_counts_wrap(width, target, language):
    references = {
        "OpShiftLeftLogical": lambda a, n: a << n % width,
        "OpShiftRightLogical": lambda a, n: a >> n % width,
        "OpShiftRightArithmetic": lambda a, n: signed(a, width) >> n % width,
    }
    type, random = f"u{width}", np.random.default_rng(width)
    operands = samples(random, type, 300), samples(random, "u32", 300)
    check(references, [type, "u32"], type, operands, target, language)


@each_language
@each_target
@each_width
@pytest.mark.parametrize("source", ["f16", "f32", "f64"])
def test_float_to_integer_saturates(source, width, target, language):
    def saturating(low, high):
        if language == "wgsl":  # Its ends are integers that the float type holds too.
            low, high = (int(to_float(width_of(source), gmpy2.RoundToZero)(n)) for n in (low, high))

        def convert(x):
            if math.isnan(x):
                return None if language == "wgsl" else 0
            return int(max(low, min(high, x)))

        return convert

    references = {
        "OpConvertFToU": saturating(0, 2**width - 1),
        "OpConvertFToS": saturating(-(2 ** (width - 1)), 2 ** (width - 1) - 1),
    }
    numbers = samples(np.random.default_rng(width), source, 400)
    check(references, [source], f"u{width}", [numbers], target, language)


@each_target
def test_direct3d_converts_to_half_toward_zero(target):
    numbers = samples(np.random.default_rng(0), "f32", 400)
    references = {"OpFConvert": to_float(16, gmpy2.RoundToZero)}
    check(references, ["f32"], "f16", [numbers], target, "d3d")


@each_language
def test_a_harmless_constant_needs_no_guard(language):
    module = kernel(["OpUDiv", "OpShiftLeftLogical"], ["u32", "u32"], "u32", constants={1: 7})
    assert lowered(module, semantics=language) == module
