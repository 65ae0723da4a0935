"""Integer division in whole modules: past faults, constant divisors and sharing."""

import operator
import random

import numpy as np
import pytest

from devtools.devices import run_lavapipe
from devtools.kernels import dtype_of, kernel, run_kernel, width_of
from devtools.nudge import nudge
from devtools.shaders import disassemble
from devtools.survey import DIVISIONS
from lowtide.target.profile import preset_names
from tests.support.instructions import samples, truncated
from tests.support.modules import compute, count_of, lowered, words_of

REFERENCES = {
    "u": {"OpUDiv": operator.floordiv, "OpUMod": operator.mod},
    "i": {
        "OpSDiv": truncated,
        "OpSRem": lambda a, b: a - b * truncated(a, b),
        "OpSMod": operator.mod,
    },
}
# Inputs that Mesa's divisions get wrong: by a signed comparison, too small a bias, or a Newton step
# that wraps when the reciprocal is high.
PAST_FAULTS = {
    "u32": [
        (1, 0x80000001),
        (5, 0xFFFFFFFF),
        (2254970761, 33),
        (3732435016, 28),
        (2**32 - 1, 32513),
    ],
    "i32": [(1, -(2**31)), (555584163, 33)],
}


@pytest.mark.parametrize("target", preset_names())
@pytest.mark.parametrize("type", PAST_FAULTS)
def test_past_faults(type, target):
    references, pairs = REFERENCES[type[0]], PAST_FAULTS[type]
    output = lowered(kernel(references, [type, type], type), target, lower=DIVISIONS)
    operands = np.array(pairs, dtype_of(type)).T
    for ulps in (-2, 0, 2):
        rows = run_kernel(run_lavapipe, nudge(output, ulps), operands, type, len(references))
        assert rows.tolist() == [[f(a, b) for a, b in pairs] for f in references.values()]


@pytest.mark.parametrize("target", ["core32", "adreno-a6xx", "webgpu"])
@pytest.mark.parametrize("type", ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"])
def test_constant_divisors(type, target):
    limits, chance = np.iinfo(dtype_of(type)), random.Random(f"{type} {target}")
    divisors = [7, 8, 14, limits.max, limits.min or limits.max // 2 + 2]
    divisors += [chance.getrandbits(chance.randrange(2, width_of(type))) | 2 for _ in range(3)]
    divisors += [-divisors[-1], -4] if limits.min else [1]
    references = REFERENCES[type[0]]
    for divisor in divisors:
        edges = [limits.max - limits.max % abs(divisor) + step for step in (-1, 0)]
        numbers = samples(np.random.default_rng(0), type, 200).tolist()
        numbers += [limits.min, limits.max, *edges]
        module = kernel(references, [type, type], type, constants={1: divisor})
        array = np.array(numbers, dtype_of(type))
        output = lowered(module, target, lower="udiv,umod,idiv,irem,imod")
        rows = run_kernel(run_lavapipe, output, [array, array], type, len(references))
        assert rows.tolist() == [[f(a, divisor) for a in numbers] for f in references.values()]


def run(body, numbers, declarations=""):
    source = f"{declarations} layout(binding = 0) buffer B {{ uvec4 u; }}; void main() {{ {body} }}"
    output = lowered(compute(source), "core32")
    return output, run_lavapipe(output, [np.array(numbers, np.uint32)])[0].tolist()


def test_each_component_has_its_own_divisor():
    output, result = run("u /= uvec4(3, 7, 16, 4000000000u);", [100, 100, 100, 4000000001])
    assert result == [33, 14, 6, 1]
    assert "OpFDiv" not in words_of(output)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("uint d = 10u; if (u.y > 0) d = 7u; u.x /= d;", 14),
        ("uint d = 10u; seven(d); u.x /= d;", 14),
        ("uint d = 10u; for (uint n = 0; n < 2; n++) { u.x /= d; d = 2u; }", 5),
        ("uvec2 d = uvec2(10u); d[u.y] = 7u; u.x /= d.y;", 14),
        ("u.x = over(u.x, 10u) + over(u.x, 7u);", 24),
        ("uint q = u.x / u.z; u.z = 7u; u.x = q + u.x % u.z;", 35),
        ("uint q = u.x / u.z; u[u.y + 1] = 7u; u.x = q + u.x % u.z;", 35),
    ],
)
def test_a_divisor_that_changes_is_read_again(body, expected):
    functions = "void seven(out uint d) { d = 7u; } uint over(uint a, uint b) { return a / b; }"
    assert run(body, [100, 1, 3, 0], functions)[1][0] == expected


def test_quotient_and_remainder_share_one_division():
    output, result = run("u.zw = uvec2(u.x / u.y, u.x % u.y);", [100, 7, 0, 0])
    assert (result[2:], count_of("OpFDiv", output)) == ([14, 2], 1)


def test_a_division_in_one_branch_is_not_shared_with_the_other():
    body = "uint a = u.x, b = u.y; if (u.z > 0) u.w = a / b; else u.w = a % b;"
    assert [run(body, [100, 7, n, 0])[1][3] for n in (0, 1)] == [2, 14]


def test_specialization_constants_stay_for_the_driver():
    declarations = "layout(constant_id = 4) const uint N = 50; const uint PART = N / 3;"
    output, _ = run("u.x = u.x / N + PART;", [0] * 4, declarations)
    assert "OpSpecConstantOp %uint UDiv" in disassemble(output)
    (result,) = run_lavapipe(output, [np.array([100, 0, 0, 0], np.uint32)], spec={4: 9})
    assert result[0] == 11 + 3
