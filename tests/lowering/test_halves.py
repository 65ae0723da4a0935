"""Conversions to and from half floats in whole modules, against MPFR."""

import gmpy2
import numpy as np
import pytest

import lowtide
from devtools.devices import run_lavapipe
from devtools.kernels import dtype_of, kernel, run_kernel
from devtools.shaders import assemble, disassemble
from tests.support.instructions import ieee, is_right, samples, to_float
from tests.support.modules import compute, lowered, widths_of, words_of

MODES = {
    "rtne": gmpy2.RoundToNearest,
    "rtz": gmpy2.RoundToZero,
    "ru": gmpy2.RoundUp,
    "rd": gmpy2.RoundDown,
}
# Rounding through a single gets each of these wrong in some mode.
ROUNDED_TWICE = [0x3FF0020000400000, 0x40EFFDFFFFFFFFFF, 0x3FEFFFFFFFFFFFFF, 0x47F0000000000000]


def hard_numbers(type):
    """Halves, the midpoints between them, the neighbours of both, and numbers of every size."""
    random, dtype = np.random.default_rng(16), dtype_of(type)
    bits = np.append(random.integers(0, 0x7BFF, 150), [0, 1, 0x3FF, 0x7BFE]).astype("u2")
    below, above = (half.view("f2").astype(dtype) for half in (bits, bits + 1))
    points = np.concatenate([below, (below + above) / 2])
    near = [np.nextafter(points, dtype.type(end)) for end in (-np.inf, np.inf)]
    extra = np.array(ROUNDED_TWICE * (type == "f64"), "u8").view("f8").astype(dtype)
    numbers = np.concatenate([points, *near, extra, samples(random, type, 200)])
    return np.concatenate([numbers, -numbers])


def assert_rounded(halves, numbers, mode):
    reference = to_float(16, MODES[mode])
    for number, half in zip(numbers.tolist(), halves.tolist(), strict=True):
        assert is_right(half, reference(number), "f16"), number


def check_conversion(output, type, mode):
    numbers = hard_numbers(type)
    assert_rounded(run_kernel(run_lavapipe, output, [numbers], "f16")[0], numbers, mode)


@pytest.mark.parametrize("target", ["core32", "metal", "android"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("type", ["f32", "f64"])
def test_the_option_sets_the_mode(type, mode, target):
    output = lowered(kernel(["OpFConvert"], [type], "f16"), target, half_rounding=mode)
    check_conversion(output, type, mode)


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_one_conversion_is_lowered_and_the_types_stay(type):
    module = kernel(["OpFConvert"], [type], "f16")
    output = lowered(module, lower="f2f16_rtz", half_rounding="rtz")
    assert widths_of(output) >= widths_of(module)
    assert "OpFConvert" not in words_of(output)
    check_conversion(output, type, "rtz")


@pytest.mark.parametrize(("word", "mode"), [("RTZ", "rtz"), ("RTE", "rtne")])
def test_the_module_outranks_the_option(word, mode):
    by_mode = kernel(["OpFConvert"], ["f32"], "f16", modes=[f"RoundingMode{word} 16"])
    text = disassemble(kernel(["OpFConvert"], ["f32"], "f16"), "--raw-id")
    (converted,) = [line.split()[0] for line in text.splitlines() if "OpFConvert" in line]
    decoration = f"OpDecorate {converted} FPRoundingMode {word}\nOpDecorate"
    for module in (by_mode, assemble(text.replace("OpDecorate", decoration, 1))):
        output = lowered(module, "core32", half_rounding="ru")
        assert not any("Rounding" in name for name in words_of(output))
        check_conversion(output, "f32", mode)


def test_flushing_is_honoured():
    module = kernel(["OpFConvert"], ["f32"], "f16", modes=["DenormFlushToZero 16"])
    numbers = np.array([2.0**-15, -(2.0**-20), 2.0**-14], "f4")
    (halves,) = run_kernel(run_lavapipe, lowered(module, "core32"), [numbers], "f16")
    assert halves.view("u2").tolist() == [0, 0x8000, 0x400]


def test_arithmetic_toward_zero_is_refused():
    module = kernel(["OpFAdd"], ["f16", "f16"], "f16", modes=["RoundingModeRTZ 16"])
    with pytest.raises(lowtide.LowtideError, match=r"OpFAdd.*RoundingModeRTZ"):
        lowtide.lower(module, "core32")


@pytest.mark.parametrize("target", ["core32", "webgpu"])
@pytest.mark.parametrize("mode", MODES)
def test_packing(mode, target):
    source = """layout(binding = 0) buffer In { vec2 f[]; };
        layout(binding = 1) buffer Out { uint u[]; };
        void main() { u[gl_WorkGroupID.x] = packHalf2x16(f[gl_WorkGroupID.x]); }"""
    output, numbers = lowered(compute(source), target, half_rounding=mode), hard_numbers("f32")
    _, halves = run_lavapipe(output, [numbers, np.zeros(len(numbers), "f2")], len(numbers) // 2)
    assert_rounded(halves, numbers, mode)


def test_unpacking_every_half():
    source = """layout(binding = 0) buffer In { uint u[]; };
        layout(binding = 1) buffer Out { vec2 f[]; };
        void main() { f[gl_WorkGroupID.x] = unpackHalf2x16(u[gl_WorkGroupID.x]); }"""
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    output = lowered(compute(source), "core32")
    _, singles = run_lavapipe(output, [halves, np.zeros(1 << 16, "f4")], 1 << 15)
    assert np.array_equal(singles, halves.astype("f4"), equal_nan=True)
    assert np.array_equal(np.signbit(singles[singles == 0]), [False, True])


def test_api_accuracy_keeps_half_arithmetic_in_singles():
    source = """layout(binding = 0) buffer B { f16vec4 h; };
        void main() { h.w = h.x + h.y + h.z; }"""
    halves, add = np.array([2048, 1, 1, 0], "f2"), ieee(16, lambda a, b: a + b)
    results = [
        run_lavapipe(lowered(compute(source), "core32", accuracy=accuracy), [halves])[0][3]
        for accuracy in ("exact", "api")
    ]
    assert results == [add(add(2048, 1), 1), 2050]
