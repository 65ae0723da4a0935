"""A kernel's figures from Mesa's AMD compiler, and its run time on a device."""

import functools

import numpy as np

from devtools.amd import amd_cost
from devtools.kernels import WORKGROUP, dtype_of, kernel, width_of, word_or_wider
from devtools.programs import ToolError
from lowtide.run import vulkan

ELEMENTS = 1 << 18


@functools.cache
def _moves_only(result):
    """A kernel that copies one value of the result's size."""
    stored = word_or_wider(result)
    return kernel(["OpCopyObject"], [stored], stored)


@functools.cache
def amd(spirv, types, result):
    """Instructions and latency, net of a kernel that copies a value. None if it is refused."""
    try:
        return amd_cost(spirv, len(types) + 1, _moves_only(result))
    except ToolError:
        return None


@functools.cache
def _operand(type, position):
    """Ordinary inputs: integers of every size and never 0, and floats near 1."""
    random, width = np.random.default_rng(position), width_of(type)
    if type[0] == "f":
        numbers = abs(random.standard_normal(ELEMENTS)).astype(dtype_of(type))
        bits = numbers.view(f"u{width // 8}")
    else:
        shifts = random.integers(0, width, ELEMENTS, np.uint64)
        bits = random.integers(0, 1 << width, ELEMENTS, np.uint64) >> shifts | np.uint64(1)
    return bits.astype(f"u{width_of(word_or_wider(type)) // 8}").tobytes()


@functools.cache
def nanoseconds(spirv, types, result, device):
    """The time for each element, loads and store included."""
    data = [_operand(type, n) for n, type in enumerate(types)]
    data.append(bytes(ELEMENTS * dtype_of(word_or_wider(result)).itemsize))
    buffers = [vulkan.Buffer(contents, n) for n, contents in enumerate(data)]
    job = vulkan.Job(spirv, buffers, (ELEMENTS // WORKGROUP, 1, 1))
    return vulkan.time_dispatch(job, device, repeats=12) * 1e9 / ELEMENTS
