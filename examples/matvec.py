"""Runs an 8-bit network layer, lowered for Android: no bytes in buffers, and no 64-bit integers.

Any Vulkan device stands in for the phone.
"""

import argparse
import sys

import numpy as np
from toolchain import lower

from lowtide.run import vulkan

ROW = np.dtype([("bias", "<i4"), ("multiplier", "<i4"), ("shift", "u1")], align=True)


def quantised(values):
    """Bytes, and for each row the scale that brings them back."""
    scales = np.abs(values).max(axis=-1, keepdims=True) / 127
    return np.rint(values / scales).astype(np.int8), scales[..., 0]


def rows_for(bias, sum_scales, output_scale):
    """Each row's bias in the units of its sum, and its scale as a 31-bit fraction and a shift."""
    fractions, exponents = np.frexp(sum_scales / output_scale)
    rows = np.zeros(len(bias), ROW)
    rows["bias"] = np.rint(bias / sum_scales)
    rows["multiplier"] = np.floor(fractions * 2**31)
    rows["shift"] = 31 - exponents
    return rows


def on_gpu(weights, rows, x):
    arrays = weights, rows, x, np.zeros(len(rows), np.int8)
    job = vulkan.Job(
        lower("matvec.comp", "android"),
        [vulkan.Buffer(array.tobytes(), binding) for binding, array in enumerate(arrays)],
        groups=(-(-len(rows) // 64), 1, 1),
        push_constants=np.uint32(weights.shape).tobytes(),
    )
    return np.frombuffer(vulkan.run(job)[-1], np.int8)


def on_cpu(weights, rows, x):
    sums = weights.astype(np.int64) @ x + rows["bias"]
    unit = 2 ** rows["shift"].astype(np.int64)
    return np.clip((sums * rows["multiplier"] + unit // 2) // unit, -128, 127)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--size", type=int, nargs=2, default=(250, 999), metavar=("ROWS", "COLUMNS")
    )
    height, width = parser.parse_args().size
    normal = np.random.default_rng(1).normal
    matrix, bias, vector = normal(size=(height, width)), normal(size=height), normal(size=width)
    unquantised = matrix @ vector + bias

    (weights, weight_scales), (x, x_scale) = quantised(matrix), quantised(vector)
    output_scale = quantised(unquantised)[1]
    rows = rows_for(bias, weight_scales * x_scale, output_scale)
    y = on_gpu(weights, rows, x)

    equal = np.sum(y == on_cpu(weights, rows, x))
    print(f"{equal} of {height} outputs equal numpy's integers")
    error = np.abs(y - unquantised / output_scale).max()
    print(f"largest distance from the float layer: {error:.2f} steps")
    sys.exit(bool(equal != height))


if __name__ == "__main__":
    main()
