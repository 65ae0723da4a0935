"""Compiles a module and runs it on the simulator, with the signature of `devtools.devices`."""

import numpy as np
import pytest

from devtools.devices import arrays_like, dispatch_size, padded_bytes
from lowtide.ir3 import sim
from lowtide.ir3.compiler import compile_ir3
from lowtide.target.options import make_options

on_both_generations = pytest.mark.parametrize("generation", ["a3xx", "a6xx"])


def compiled(spirv, generation, **options):
    return compile_ir3(spirv, make_options(f"adreno-{generation}", **options))


def simulator(generation, approximation=0, **options):
    """A runner that also demands that the program has no hazard."""

    def run(spirv, buffers, groups=1):
        program = sim.parse(compiled(spirv, generation, **options).text, generation)
        assert sim.find_hazards(program) == []
        words = [np.frombuffer(padded_bytes(array), np.uint32) for array in buffers]
        workgroups = dispatch_size(groups)
        results = sim.run(program, words, workgroups=workgroups, approximation=approximation)
        return arrays_like(buffers, [np.array(words, np.uint32).tobytes() for words in results])

    return run
