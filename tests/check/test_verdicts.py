"""A wrong lowering is caught, and one that differs only as Vulkan allows is not blamed."""

import re

import pytest

from devtools.shaders import assemble, compile_glsl, disassemble
from tests.support.modules import compute, lowered


def kernel(type, body, declarations=""):
    """`body` sets r[i] from a and b. The last buffer holds a result that is always defined."""
    return f"""
        layout(local_size_x = 64) in;
        layout(binding = 0, std430) buffer A {{ {type} as[]; }};
        layout(binding = 1, std430) buffer B {{ {type} bs[]; }};
        layout(binding = 2, std430) buffer R {{ {type} r[]; }};
        layout(binding = 3, std430) buffer Sure {{ uint sure[]; }};
        {declarations}
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            {type} a = as[i], b = bs[i];
            {body};
            sure[i] = sure[i] / 7u;
        }}"""


def corrupted(spirv, pattern, replacement):
    text, count = re.subn(pattern, replacement, disassemble(spirv), count=1)
    assert count
    return assemble(text)


# Type, body, and a word of the reason that must be given. Lowtide's own output differs on each.
LOWERED_DIFFERENTLY = {
    "division by zero": ("uint", "r[i] = a / (b & 3u) + a % (b & 1u)", "divides by zero"),
    "wide division by zero": ("int64_t", "r[i] = a / (b & 3)", "divides by zero"),
    "branch on it": ("uint", "if (a / (b & 1u) > 0xffff0000u) r[i] = 1", "divides by zero"),
    "index from it": ("uint", "atomicAdd(r[a / (b & 1u) % 4093u], 1u)", "divides by zero"),
    "wide shift": ("uint64_t", "r[i] = a << (b & 127)", "shifts by the width"),
    "narrow shift": ("uint8_t", "r[i] = a >> (b & uint8_t(15))", "shifts by the width"),
    "conversion": ("int64_t", "r[i] = int64_t(double(a) * double(b))", "out of the integer's"),
    "fmod": ("float", "r[i] = mod(a, b)", ""),
    "fmod as an integer": ("uint", "r[i] = uint(mod(float(a), 7.0))", ""),
    "fmod of a tiny quotient": ("float", "r[i] = mod(a * 1e-25, b * 1e15)", "quotient is extreme"),
    "overflow within a formula": ("f16vec4", "r[i].x = dot(a * 20.0hf, b * 20.0hf)", "a step may"),
    "double fmod": ("double", "r[i] = mod(a, b)", ""),
    "subnormal doubles": ("double", "r[i] = a * 1e-160lf * (b * 1e-160lf) * 1e300lf", ""),
    "double through a float": ("double", "precise double x = double(float(a)); r[i] = x", ""),
    "NaN's bits": ("uint64_t", "r[i] = doubleBitsToUint64(uint64BitsToDouble(~a) * 3.0lf)", "NaN"),
    "half functions": ("float16_t", "r[i] = sin(a) + exp(b / 8.0hf) / a + atan(a, b)", ""),
    "racing bytes": ("uint8_t", "r[i / 8] = a", ""),
}


@pytest.mark.parametrize("case", LOWERED_DIFFERENTLY)
def test_lowtide_is_not_blamed_for_what_the_original_leaves_open(check, case):
    type, body, reason = LOWERED_DIFFERENTLY[case]
    status, out, err = check(kernel(type, body))
    assert (status, err) == (0, ""), out
    assert "as far as the original defines them" in out
    assert reason in out


# Type, the original's body, a body that Vulkan would let it become, and one that it would not.
REWRITTEN = {
    "negative remainder": (
        "int",
        "r[i] = a % (b | 1)",
        "r[i] = a - a / (b | 1) * (b | 1)",
        "r[i] = a % (b | 3)",
    ),
    "bit field": (
        "uint",
        "r[i] = bitfieldExtract(a, int(b & 31), 9)",
        "r[i] = (b & 31) > 23 ? 77 : a >> (b & 31) & 511",
        "r[i] = a >> (b & 31) & 255",
    ),
    "transcendentals": (
        "float",
        "r[i] = pow(abs(a) + 1, 1.7)",
        "r[i] = exp(1.7 * log(abs(a) + 1)) * 1.0000002",
        "r[i] = pow(abs(a) + 1, 1.7001)",
    ),
    "double functions": (
        "dvec2",
        "r[i] = normalize(a)",
        "r[i] = a * inversesqrt(dot(a, a)) * 1.0000000000000002lf",
        "r[i] = normalize(vec2(a))",
    ),
    "reciprocal": (
        "float",
        "r[i] = a / b",
        "precise float q = 1 / b; r[i] = a * q",
        "r[i] = a / b * 1.00001",
    ),
    "floor of a quotient": (
        "uint",
        "r[i] = uint(float(a & 255) * 7 / 7)",
        "r[i] = uint(float(a & 255) * 0.9999999)",
        "r[i] = (a & 255) + 4",
    ),
    "fused": (
        "double",
        "r[i] = fma(a, b, -(a * b))",
        "r[i] = a * b * 1e-16lf",
        "r[i] = a * b * 1e-12lf",
    ),
    "double sum": (
        "double",
        "r[i] = a + b - a",
        "r[i] = uint64BitsToDouble(doubleBitsToUint64(a + b) + i / 9999) - a",
        "r[i] = (a + b - a) * 1.0000000000000002lf",
    ),
    "one of two halves": (
        "uint",
        "r[i] = packHalf2x16(vec2(a >> 20, b >> 20) + 0.7)",
        "r[i] = packHalf2x16((vec2(a >> 20, b >> 20) + 0.7) * 1.0004)",
        "r[i] = packHalf2x16(vec2(a >> 20, b >> 20) + 0.7) + 9",
    ),
    "zero divisors among others": (
        "uint",
        "r[i] = a / (b & 3)",
        "r[i] = (b & 3) == 0 ? 12345 : a / (b & 3)",
        "r[i] = (b & 3) == 0 || i == 777 ? 12345 : a / (b & 3) + uint(i == 778)",
    ),
    "unset variable": (
        "uint",
        "uint x; if (a > b) x = a; r[i] = x",
        "r[i] = a > b ? a : 99",
        "r[i] = 99",
    ),
    "unset workgroup memory": (
        "uint",
        "tile[i % 64].x[1] = a; barrier(); r[i] = tile[i % 64 + (b & 64)].x[1]",
        "r[i] = (b & 64) == 0 ? a : 99",
        "r[i] = 99",
    ),
    "order of atomics": (
        "uint",
        "r[i] = atomicAdd(tile[0].x[0], 0u) * 0 + atomicAdd(r[2000], 1u)",
        "r[i] = 1023 - i; atomicAdd(r[2000], 1u)",
        "r[i] = 1023 - i; atomicAdd(r[2000], 2u)",
    ),
    "race within a workgroup": (
        "uint",
        "r[gl_WorkGroupID.x] = gl_LocalInvocationIndex",
        "r[gl_WorkGroupID.x] = 5",
        "r[gl_WorkGroupID.x + 1] = 5",
    ),
}
TILE = "struct Pair { uint x[2]; double y; }; shared Pair tile[128];"


@pytest.mark.parametrize("case", REWRITTEN)
def test_the_line_between_allowed_and_wrong(check, case):
    type, *bodies = REWRITTEN[case]
    original, allowed, wrong = (kernel(type, body, TILE) for body in bodies)
    status, out, _ = check(original, against=allowed)
    assert status == 0, out
    assert "as far as the original defines them" in out
    status, out, _ = check(original, against=wrong)
    assert status == 1, out
    assert "The first is in buffer R (set 0, binding 2), r[" in out


# Type, body, and a change to one instruction of lowtide's output.
CORRUPTIONS = {
    "signed compare in a division": (
        "uint",
        "r[i] = a / b",
        "OpUGreaterThanEqual",
        "OpSGreaterThanEqual",
    ),
    "borrow for a carry": ("uint64_t", "r[i] = a + b", "OpIAddCarry", "OpISubBorrow"),
    "byte store that does not clear": ("uint8_t", "r[i] = a", "OpAtomicAnd", "OpAtomicOr"),
    "double product": ("double", "r[i] = a * b", "OpIAddCarry", "OpISubBorrow"),
    "half sign": ("float16_t", "r[i] = a * b", "OpFMul", "OpFAdd"),
}


@pytest.mark.parametrize("case", CORRUPTIONS)
def test_a_corrupted_lowering_is_caught(check, case):
    type, body, *change = CORRUPTIONS[case]
    original = compute(kernel(type, body))
    status, out, _ = check(original, against=corrupted(lowered(original, "core32"), *change))
    assert status == 1, out
    assert "buffer R (set 0, binding 2)" in out


def test_a_wrong_value_is_found_behind_any_number_of_undefined_ones(check):
    source = kernel("uint", "r[i] = a / (b & 1u); as[i] = a << b; bs[a % 2u + 2000u] = i")
    wrong = lowered(compute(source.replace("/ 7u", "/ 7u + uint(i == 900)")), "core32")
    status, out, _ = check(source, against=wrong)
    assert status == 1
    assert "1 value differs. The first is in buffer Sure (set 0, binding 3), sure[900]:" in out


def test_an_index_out_of_range_leaves_nothing_to_judge(check):
    source = kernel("uint", "uint t[4] = uint[](a, a, a, a); r[i] = t[b % 5u]")
    status, out, _ = check(source, against=kernel("uint", "r[i] = b % 5u < 4 ? a : 77"))
    assert status == 0
    assert "an index is out of range, so no difference can be judged" in out


def test_chaos_in_native_floats_is_not_blamed(check):
    body = "float x = fract(a) / 2 + 0.2; for (int n = 0; n < 60; n++) x = {}; r[i] = floor(x * 4)"
    original, other = (
        kernel("float", body.format(step)) for step in ("3.9 * x * (1 - x)", "3.9 * (x - x * x)")
    )
    status, out, _ = check(original, against=other)
    assert status == 0, out
    assert "as far as the original defines them" in out


def test_exact_excuses_nothing(check):
    status, out, _ = check(kernel("uint", "r[i] = a / (b & 1u)"), "--exact")
    assert status == 1
    assert "the original gives 4294967295" in out


@pytest.mark.parametrize("environment", ["vulkan1.0", "vulkan1.3"])
def test_probes_of_old_and_new_spirv(check, environment):
    source = "#version 450\n" + kernel("uint", "r[i] = a / (b & 1u)")
    status, out, _ = check(compile_glsl(source, "comp", environment))
    assert status == 0
    assert "divides by zero" in out


@pytest.mark.parametrize(
    "option", [["--accuracy", "api"], ["--half-rounding", "ru"], ["--semantics", "d3d"]]
)
def test_options_that_change_inexact_results(check, option):
    body = "r[i] = float16_t(float(a) * 1.1) * b + a / b + float16_t(uint(float(a)) / uint(b))"
    status, out, _ = check(kernel("float16_t", body), *option)
    assert status == 0, out
    assert "as far as the original defines them" in out


def test_three_operand_instructions_on_a_device_without_them(check):
    body = "r[i] = mid3(a, b, r[i]) + min3(a, b, ivec2(5)) - max3(a, b, ivec2(-5))"
    assert "the results agree\n" in check(kernel("ivec2", body)).out
    assert check(kernel("ivec2", body), against=kernel("ivec2", "r[i] = a")).status == 1
