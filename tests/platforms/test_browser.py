"""From GLSL through lowtide and naga to WGSL, and into headless Chromium's WebGPU."""

import math

import numpy as np
import pytest

from devtools.browser import chromium
from devtools.programs import ToolError
from devtools.translate import to_wgsl
from tests.support.modules import compute, lowered

pytestmark = pytest.mark.platforms

SHADER = """
layout(local_size_x = 64) in;
struct Record { uint8_t tag; uint64_t id; int8_t deltas[3]; double value; uint8_t flag; };
layout(std430, binding = 0) buffer Records {
    uint8_t step;
    layout(offset = 24) Record records[];  // WGSL by itself would put these at 8.
};
layout(std430, binding = 1) buffer Digits { uint8_t digits[]; };
layout(std140, binding = 2) uniform Constants {
    uint64_t modulus;
    layout(offset = 32) double scale;
};

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= records.length()) return;
    Record r = records[i];
    r.id = (r.id * 0x9e3779b97f4a7c15ul + r.tag) % modulus;
    r.value = sqrt(abs(r.value)) * scale + double(r.id) / double(r.deltas[i % 3] | int8_t(1));
    r.deltas[(i + 1) % 3] >>= 2;
    r.tag += step;
    r.flag = uint8_t(r.value < 0);
    records[i] = r;
    digits[i] = uint8_t(r.id % 251);  // Four invocations write to each word.
}
"""
RECORD = np.dtype(
    [("tag", "u1"), ("id", "<u8"), ("deltas", "i1", 3), ("value", "<f8"), ("flag", "u1")],
    align=True,
)
COUNT, FIRST_RECORD = 150, 24
MODULUS, SCALE = 2**61 - 1, 1 / 3


def expected_from(block, digits):
    """The buffers afterwards, by Python's integers and doubles. Padding keeps its bytes."""
    block, digits = block.copy(), digits.copy()
    for i, r in enumerate(block[FIRST_RECORD:].view(RECORD)):
        number = (int(r["id"]) * 0x9E3779B97F4A7C15 + int(r["tag"])) % 2**64 % MODULUS
        divisor = int(r["deltas"][i % 3]) | 1
        r["id"] = number
        r["value"] = math.sqrt(abs(r["value"])) * SCALE + float(number) / divisor
        r["deltas"][(i + 1) % 3] >>= 2
        r["tag"] = (int(r["tag"]) + int(block[0])) % 256
        r["flag"] = r["value"] < 0
        digits[i] = number % 251
    return block, digits


def test_wide_and_narrow_members_of_a_padded_struct_in_chromium():
    random = np.random.default_rng(6)
    block = random.integers(0, 256, FIRST_RECORD + COUNT * RECORD.itemsize, np.uint8)
    digits = random.integers(0, 256, COUNT + 2, np.uint8)
    values = np.ldexp(random.normal(size=COUNT), random.integers(60, 160, COUNT))
    block[FIRST_RECORD:].view(RECORD)["value"] = [5e-324, -0.0, 1.7e308, *values[3:]]
    constants = np.zeros(6, np.uint64)
    constants[0], constants.view(np.float64)[4] = MODULUS, SCALE

    wgsl = to_wgsl(lowered(compute(SHADER), "webgpu"))
    with chromium() as run_browser:
        results = run_browser(wgsl, [block, digits, constants], 3, uniform=[2])

    for result, expected in zip(results[:2], expected_from(block, digits), strict=True):
        np.testing.assert_array_equal(result, expected)


def test_the_same_shader_does_not_get_there_unlowered():
    with pytest.raises(ToolError):
        to_wgsl(compute(SHADER))
