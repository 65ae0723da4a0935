"""Draws a deep zoom of the Mandelbrot set on wgpu, which has no doubles.

On the left are lowered doubles, and on the right the same shader in 32-bit floats.
"""

import argparse
import sys

import numpy as np
from PIL import Image
from toolchain import lower, run_on_wgpu

CENTRE = -0.7436447860, 0.1318252536
SPAN = 2e-6  # Across the picture. Floats are 6e-8 apart here, so it has 34 columns of them.
LIMIT = 2000
GAP = 6  # Pixels between the two pictures.


def view_of(width, height, real):
    """The shader's `View` block."""
    members = [(name, "<u4") for name in ("width", "height", "limit")]
    members += [(name, real) for name in ("left", "top", "pixel")]
    pixel = SPAN / width
    corner = CENTRE[0] - pixel * width / 2, CENTRE[1] + pixel * height / 2
    return np.array((width, height, LIMIT, *corner, pixel), np.dtype(members, align=True))


def on_gpu(width, height, real, glsl_type):
    spirv = lower("mandelbrot.comp", "webgpu", "-D", f"REAL={glsl_type}")
    groups = -(-width // 8), -(-height // 8), 1
    times = run_on_wgpu(spirv, [view_of(width, height, real)], "<u4", width * height, groups)
    return times.reshape(height, width)


def on_cpu(width, height):
    """The shader's steps in the CPU's doubles."""
    view = view_of(width, height, "<f8")
    rows, columns = np.indices((height, width)).reshape(2, -1)
    cx, cy = view["left"] + columns * view["pixel"], view["top"] - rows * view["pixel"]
    x, y = np.zeros_like(cx), np.zeros_like(cy)
    times, inside = np.zeros(cx.size, np.uint32), np.arange(cx.size)
    for _ in range(LIMIT):
        stays = x * x + y * y <= 4
        x, y, inside = x[stays], y[stays], inside[stays]
        x, y = x * x - y * y + cx[inside], (x + x) * y + cy[inside]
        times[inside] += 1
    return times.reshape(height, width)


def coloured(times):
    """From deep water through foam to sand, twice over as the escape takes longer."""
    stops = [(6, 24, 58), (18, 104, 160), (226, 244, 245), (232, 170, 70), (6, 24, 58)]
    phase = 2 * np.log2(times / LIMIT + 1e-9) / 3 % 1
    channels = [
        np.interp(phase, np.linspace(0, 1, len(stops)), c) for c in zip(*stops, strict=True)
    ]
    return np.stack(channels, axis=-1).astype(np.uint8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default="mandelbrot.png")
    parser.add_argument("--size", type=int, nargs=2, default=(360, 240), metavar=("W", "H"))
    args = parser.parse_args()
    width, height = args.size

    doubles = on_gpu(width, height, "<f8", "double")
    floats = on_gpu(width, height, "<f4", "float")
    gap = np.full((height, GAP, 3), 255, np.uint8)
    picture = Image.fromarray(np.hstack([coloured(doubles), gap, coloured(floats)]))
    picture.quantize(64).save(args.output, optimize=True)

    expected = on_cpu(width, height)
    for name, times in (("lowered doubles", doubles), ("32-bit floats", floats)):
        print(f"{name}: {np.sum(times == expected)} of {expected.size} pixels equal numpy's")
    sys.exit(not np.array_equal(doubles, expected))


if __name__ == "__main__":
    main()
