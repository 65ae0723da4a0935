"""What the tests of types and memory share."""

import numpy as np
import pytest

from devtools import devices, translate
from devtools.layouts.compare import check_declarations, options_for
from lowtide.driver import lower_bytes

# For a test's `way` parameter: a target, or webgpu by way of naga's WGSL.
WAYS = ["core32", "android", "webgpu", pytest.param("wgsl", marks=pytest.mark.platforms)]


def rewritten(spirv, target, *flags, **options):
    """Lowered for one of the layout generator's targets, with its declarations checked."""
    options = options_for("webgpu" if target == "wgsl" else target, **options)
    output = lower_bytes(spirv, options).spirv
    check_declarations(spirv, output, options, *flags)
    return output


def run(spirv, way, buffers, **more):
    """Run an output on its target's consumer."""
    if way == "wgsl":
        return devices.run_wgpu(translate.to_wgsl(spirv), buffers, **more)
    return (devices.run_wgpu if way == "webgpu" else devices.run_lavapipe)(spirv, buffers, **more)


def random_array(dtype, *shape):
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(count).bytes(count), dtype).reshape(shape).copy()
