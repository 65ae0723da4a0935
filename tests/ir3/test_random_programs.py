"""The simulator against lavapipe, which runs the module as it was before lowering."""

import numpy as np
import pytest

from devtools.devices import run_lavapipe
from devtools.shaders import optimise, validate
from tests.ir3.random_programs import INEXACT, INPUTS, INVOCATIONS, OUTPUTS, random_program
from tests.ir3.simulated import simulator
from tests.support.instructions import samples
from tests.support.modules import compute

GROUPS = 2


@pytest.mark.parametrize("seed", range(16))
def test_agrees_with_lavapipe(seed):
    spirv = compute(random_program(seed), "vulkan1.2")
    if seed % 2:
        spirv = optimise(spirv, "--ssa-rewrite", "--merge-blocks")  # Phis, which glslang avoids.
    validate(spirv)
    random, count = np.random.default_rng(seed), GROUPS * INVOCATIONS
    buffers = [
        samples(random, "u32", count * INPUTS),
        np.zeros(count * OUTPUTS, np.uint32),
        samples(random, "u8", count * 3),
        np.zeros((count, len(INEXACT)), np.float32),
    ]
    *exact, inexact = run_lavapipe(spirv, buffers, GROUPS)
    assert exact[1].any()
    # Both sides may be off by the bound, and an ULP is at most 2^-23 of a number.
    allowed = 2 * np.array(list(INEXACT.values())) * 2.0**-23 * abs(inexact)
    for generation in ("a3xx", "a6xx"):
        *results, rough = simulator(generation, approximation=seed)(spirv, buffers, GROUPS)
        assert [array.tolist() for array in results] == [array.tolist() for array in exact]
        assert (abs(rough - inexact) <= allowed).all()
