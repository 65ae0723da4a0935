"""What the example programs share: building a shader with lowtide, and running it on wgpu."""

import subprocess
import sys
from pathlib import Path

import numpy as np


def lower(shader, target, *options):
    """The SPIR-V that `lowtide lower` makes of a GLSL file in this folder."""
    source = Path(__file__).with_name(shader)
    command = [sys.executable, "-m", "lowtide", "lower", source, "-o", "-", "--target", target]
    result = subprocess.run([*command, *options], stdout=subprocess.PIPE)
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout


def run_on_wgpu(spirv, inputs, output_type, output_count, groups):
    """Run with no optional feature. The inputs take the first bindings and the output the next."""
    import wgpu
    from wgpu.utils.compute import compute_with_buffers

    wgpu.logger.setLevel("ERROR")  # It warns of each decoration that it ignores.
    # WebGPU binds whole words.
    padded = [array.tobytes() + bytes(-array.nbytes % 4) for array in inputs]
    output = {len(inputs): (output_count * np.dtype(output_type).itemsize, "B")}
    results = compute_with_buffers(dict(enumerate(padded)), output, spirv, n=groups)
    return np.frombuffer(results[len(inputs)], output_type)
