"""fmod and frem in whole modules."""

import math

import numpy as np
import pytest

from devtools.devices import run_lavapipe
from devtools.kernels import dtype_of, kernel, run_kernel
from devtools.shaders import disassemble
from tests.support.modules import lowered, words_of

BOTH = ["OpFMod", "OpFRem"]
# The floor and trunc formulas get these wrong.
PAST_FAULTS = {"f32": [(1e9, 7), (41, 41), (1e30, 1e-10)], "f64": [(1e22, 7), (1e300, 1e-300)]}


def run(type, pairs, *args, **options):
    output = lowered(kernel(BOTH, [type, type], type), *args, **options)
    assert not words_of(output) & set(BOTH)
    operands = np.array(pairs, dtype_of(type)).T
    return operands.T.tolist(), run_kernel(run_lavapipe, output, operands, type, 2).tolist()


@pytest.mark.parametrize("target", [None, "core32", "webgpu", "adreno-a3xx"])
@pytest.mark.parametrize("type", PAST_FAULTS)
def test_past_faults(type, target):
    pairs, results = run(type, PAST_FAULTS[type], target, lower="fmod,frem")
    assert results == [[math.fmod(a, b) for a, b in pairs]] * 2


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_the_formulas_under_api_accuracy(type):
    _, results = run(type, [(7.5, 2), (-7.5, 2), (7.5, -2)], "core32", accuracy="api")
    assert results == [[1.5, 0.5, -0.5], [1.5, -1.5, 1.5]]


@pytest.mark.parametrize("name", ["fmod", "frem"])
@pytest.mark.parametrize("asked", [32, 64])
@pytest.mark.parametrize("width", [32, 64])
def test_each_operation_and_width_is_switched_alone(name, asked, width):
    module = kernel(BOTH, [f"f{width}"] * 2, f"f{width}")
    text = disassemble(lowered(module, lower=f"{name}@{asked}")).lower()
    gone = {other for other in ("fmod", "frem") if f"op{other} " not in text}
    assert gone == ({name} if asked == width else set())
