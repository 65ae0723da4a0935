"""Whole shaders that nobody tuned for, through Mesa's AMD compiler and lavapipe."""

import contextlib
import time

import numpy as np

import lowtide
from benchmarks.markdown import table
from devtools import corpora
from devtools.amd import amd_cost
from devtools.devices import run_lavapipe
from devtools.programs import ToolError
from devtools.shaders import compile_glsl
from devtools.survey import DIVISIONS
from lowtide.errors import UnsupportedError

# The driver's harness binds storage buffers only, so both sides get these.
_GGML_BUFFERS = 16
_FOR_THE_HARNESS = {"spec": "defaults", "push_constants": (0, _GGML_BUFFERS - 1)}
_INVERSE = """#version 450
    layout(binding = 0) buffer B { dmat4 m[]; };
    void main() { m[gl_GlobalInvocationID.x] = inverse(m[gl_GlobalInvocationID.x]); }"""


def _compared(title, pairs, buffer_count):
    costs = []
    for original, lowered in pairs:
        try:
            before = amd_cost(original, buffer_count)
        except ToolError:
            continue  # It uses a feature that is newer than the driver.
        costs.append((*before, *amd_cost(lowered, buffer_count)))
    old_count, old_latency, new_count, new_latency = np.array(costs).T
    changes = [
        f"{old.sum()} → {new.sum()} ({new.sum() / old.sum() - 1:+.1%})"
        for old, new in ((old_count, new_count), (old_latency, new_latency))
    ]
    return [title, len(costs), *changes, sum(new_count < old_count), sum(new_count > old_count)]


def through_amd():
    ggml = []
    for module in (path.read_bytes() for path in corpora.ggml()[::10]):
        # Some default specializations make an empty array.
        with contextlib.suppress(UnsupportedError):
            ggml += [] if b"cooperative" in module else [lowtide.lower(module, **_FOR_THE_HARNESS)]
    rows = [
        _compared(title, [(m, lowtide.lower(m, **options)) for m in ggml], _GGML_BUFFERS)
        for title, options in (
            ("ggml, divisions lowered", {"lower": DIVISIONS}),
            ("ggml, `core32`", {"target": "core32", "accuracy": "api"}),
        )
    ]
    for group in ("intdiv", "int64", "fp64"):
        modules = [test.spirv for test in corpora.piglit(group)]
        pairs = [(module, lowtide.lower(module, "core32")) for module in modules]
        rows.append(_compared(f"piglit {group}, `core32`", pairs, 2))
    return table(["shaders", "count", "instructions", "latency", "shorter", "longer"], rows)


def _seconds(action, *args):
    start = time.perf_counter()
    action(*args)
    return f"{time.perf_counter() - start:.2f} s"


def double_inverse():
    """Drivers inline every call, so this is the worst that one GLSL function does to them."""
    original = compile_glsl(_INVERSE)
    rows = [
        [
            title,
            f"{len(spirv) / 1024:.0f} KiB",
            _seconds(run_lavapipe, spirv, [np.eye(4)]),
            _seconds(amd_cost, spirv, 1),
        ]
        for title, spirv in (
            ("to start the drivers", compile_glsl("#version 450\nvoid main() {}")),
            ("original", original),
            ("`core32`", lowtide.lower(original, "core32")),
        )
    ]
    return table(["`inverse(dmat4)`", "module", "lavapipe", "AMD compiler"], rows[1:])
