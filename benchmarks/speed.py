"""How fast lowtide itself runs, beside `spirv-opt -O` and a bare Python in the same run."""

import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import lowtide
from benchmarks.markdown import table
from devtools import corpora
from devtools.programs import ROOT
from devtools.shaders import compile_glsl, environment_of
from devtools.survey import DIVISIONS
from lowtide.target.profile import preset_names

LOWTIDE = Path(sys.executable).with_name("lowtide")


def _seconds(*command):
    start = time.perf_counter()
    status = subprocess.run(command, capture_output=True).returncode
    assert status in (0, 1), command  # A batch with a refused module ends in 1.
    return time.perf_counter() - start


def _peer_seconds(path, output):
    environment = f"--target-env={environment_of(path.read_bytes())}"
    return _seconds("spirv-opt", path, "-O", environment, "--scalar-block-layout", "-o", output)


def batch():
    """A machine's speed drifts, so lowtide has a turn after each part of the peer's work."""
    paths, turns = corpora.ggml(), 3
    runs = {
        "`--lower` the five divisions, `-j 1`": ["--lower", DIVISIONS, "-j", "1"],
        "`--lower` the five divisions, `-j 2`": ["--lower", DIVISIONS, "-j", "2"],
        "`--target core32 -j 1`": ["--target", "core32", "-j", "1"],
        "`--target core32 -j 2`": ["--target", "core32", "-j", "2"],
    }
    peer, ours = 0, dict.fromkeys(runs, 0)
    for turn in range(turns):
        with tempfile.TemporaryDirectory() as scratch:
            peer += sum(_peer_seconds(path, Path(scratch, "peer")) for path in paths[turn::turns])
            for shown, options in runs.items():
                output = ["-o", tempfile.mkdtemp(dir=scratch)]
                ours[shown] += (
                    _seconds(LOWTIDE, "lower", paths[0].parent, *output, *options) / turns
                )
    times = {"`spirv-opt -O`, a process for each file": peer, **ours}
    rows = [[shown, f"{taken:.1f} s", f"{peer / taken:.1f}"] for shown, taken in times.items()]
    return table([f"{len(paths)} ggml modules", "time", "times as fast"], rows)


def _api_milliseconds(modules, target):
    start = time.perf_counter()
    for module in modules:
        lowtide.lower(module, target)
    return f"{(time.perf_counter() - start) * 1000 / len(modules):.1f}"


def presets():
    small = [test.spirv for test in corpora.piglit()[::8]]
    large = [path.read_bytes() for path in corpora.ggml()[5::10]]
    large = [m for m in large if b"cooperative" not in m and b"bfloat16" not in m]
    with warnings.catch_warnings(action="ignore", category=lowtide.LowtideWarning):
        rows = [
            [f"`{name}`", _api_milliseconds(small, name), _api_milliseconds(large, name)]
            for name in preset_names()
        ]
    return table(["`lowtide.lower`, ms per module", "piglit", "ggml"], rows)


def commands():
    with tempfile.TemporaryDirectory() as scratch:
        small, output = Path(scratch, "small.spv"), Path(scratch, "out.spv")
        small.write_bytes(compile_glsl((ROOT / "examples" / "divide.comp").read_text()))
        arguments = {
            "lower": [small, "-o", output, "--target", "core32"],
            "stats": [small, output],
            "eval": ["udiv", "100", "7"],
            "explain": ["fdiv@64"],
            "targets": [],
            "ir3": [small, "-o", output.with_suffix(".asm"), "--target", "adreno-a6xx"],
        }
        runs = {"python -c pass": [sys.executable, "-c", "pass"]}
        runs |= {f"lowtide {name}": [LOWTIDE, name, *words] for name, words in arguments.items()}
        rounds = [[_seconds(*command) for command in runs.values()] for _ in range(31)]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    rows = [
        [f"`{shown}`", f"{taken * 1000:.0f} ms", f"{taken / times[0]:.1f}"]
        for shown, taken in zip(runs, times, strict=True)
    ]
    return table(["one small input", "time", "times a bare Python"], rows)
