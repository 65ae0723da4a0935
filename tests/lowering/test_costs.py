"""The emitted code stays as cheap as promised."""

import pytest

from benchmarks.hardware import amd
from benchmarks.yardstick import ROWS
from devtools.kernels import kernel
from lowtide.stats import measure
from tests.support.modules import compute, count_of, lowered


def on_core32(body):
    source = f"""layout(binding = 0) buffer B {{ uvec4 u; vec4 f; u64vec2 w; i64vec2 s; dvec4 d; }};
        void main() {{ {body} }}"""
    return lowered(compute(source), "core32")


def cost(body):
    return measure(on_core32(body)).alu


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_no_dearer_than_the_ceiling(row):
    assert 0 < row.cost()[0] <= (row.ceiling or row.mesa)


def test_packing_one_half_costs_one_conversion():
    assert cost("u.x = packHalf2x16(vec2(f.x, 0));") <= 16


@pytest.mark.parametrize(
    ("body", "ceiling"),
    [
        ("w.x = uint64_t(u.x) * uint64_t(u.y);", 1),
        ("s.x = int64_t(int(u.x)) * int64_t(int(u.y));", 1),
        ("w.x = uint64_t(u.x) / uint64_t(u.y);", 15),
        ("uint ten = 10u; u.x /= ten;", 2),
        ("u.xy /= uvec2(10, 16);", 3),
        ("u.zw = uvec2(u.x / u.y, u.x % u.y);", 21),
    ],
)
def test_what_is_known_of_operands_is_used(body, ceiling):
    assert cost(body) <= ceiling


@pytest.mark.parametrize("type", ["u32", "i32", "u64", "i64"])
def test_every_constant_divisor_is_cheaper_than_an_unknown_one(type):
    for instruction in ("OpUDiv", "OpUMod") if type[0] == "u" else ("OpSDiv", "OpSRem", "OpSMod"):

        def cost_with(constants, instruction=instruction):
            module = kernel([instruction], [type, type], type, constants=constants)
            return measure(lowered(module, "core32")).alu

        general, top = cost_with({}), 1 << int(type[1:]) - 1
        for divisor in (
            1,
            6,
            7,
            641,
            2**31 - 1,
            top // 3,
            top - 1,
            -7 if type[0] == "i" else top + 5,
        ):
            assert cost_with({1: divisor}) < general, (instruction, divisor)


def test_a_long_sequence_is_written_once():
    body = "w.x = w.x / w.y / uint64_t(s.x) / uint64_t(s.y); d.x = d.x * d.y * d.z * d.w;"
    output = on_core32(body)
    assert (count_of("OpFunction", output), count_of("OpFunctionCall", output)) == (3, 6)


@pytest.mark.platforms
def test_long_division_is_ten_times_shorter_through_the_amd_compiler():
    (row,) = [row for row in ROWS if row.name == "udiv@64"]
    theirs, ours = (amd(m, tuple(row.types), row.result) for m in (row.module(), row.lowered()))
    assert theirs.instructions >= 10 * ours.instructions > 0
