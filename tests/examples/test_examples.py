"""The example programs, run as a user runs them. Each also checks itself against the CPU."""

import re
import subprocess
import sys

import numpy as np
from PIL import Image

from devtools.programs import ROOT


def run(folder, program, *arguments):
    command = [sys.executable, ROOT / "examples" / program, *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_hashes_are_the_published_ones(tmp_path):
    published = {"": 0xCBF29CE484222325, "a": 0xAF63DC4C8601EC8C, "foobar": 0x85944171F73967E8}
    others = [f"é{'x' * n}{n}" for n in range(97)]
    lines = run(tmp_path, "hash64.py", *published, *others).splitlines()
    for line, value in zip(lines, published.values(), strict=False):
        assert line.split()[:2] == [f"{value:016x}", str(value % 10_000_000_019)]
    assert lines[-1] == "all 100 hashes and buckets equal Python's"


def test_the_mandelbrot_is_exact_in_lowered_doubles_and_not_in_floats(tmp_path):
    output = run(tmp_path, "mandelbrot.py", "--size", "60", "36")
    doubles, floats = map(int, re.findall(r"(\d+) of 2160 pixels", output))
    assert doubles == 2160
    assert floats < 2160 // 2
    picture = np.asarray(Image.open(tmp_path / "mandelbrot.png"))
    distinct = [np.unique(half, axis=1).shape[1] for half in (picture[:, :60], picture[:, -60:])]
    assert distinct[0] == 60
    assert distinct[1] <= 35  # The floats that lie across the view.


def test_the_quantised_layer_is_exact_and_near_the_float_one(tmp_path):
    output = run(tmp_path, "matvec.py")
    assert "250 of 250 outputs equal" in output
    assert float(re.search(r"([\d.]+) steps", output)[1]) < 4
