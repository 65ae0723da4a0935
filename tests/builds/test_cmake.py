"""The CMake example rebuilds when an included file changes, and only then."""

import shutil
import sys
from pathlib import Path

import pytest

from devtools.programs import ROOT, output_of
from devtools.shaders import disassemble
from tests.support.command import wait_until


@pytest.mark.parametrize("folder", ["plain", "größe und mehr"])
def test_it_follows_an_included_file(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    source, build = tmp_path / folder / "source", tmp_path / folder / "build"
    shutil.copytree(ROOT / "examples/cmake", source)
    output_of("cmake", "-S", source, "-B", build, "-G", "Ninja")
    module, header = build / "tiles.spv", source / "include/tile.glsl"

    def edit_header():
        header.write_text("const uint TILE_SIZE = 3u;\n")
        return header.stat().st_mtime_ns > module.stat().st_mtime_ns  # File times are coarse.

    # The multipliers are 2^35 / 10 and 2^33 / 3, rounded up.
    output_of("cmake", "--build", build)
    assert str(2**35 // 10 + 1) in disassemble(module.read_bytes())
    assert b"no work to do" in output_of("cmake", "--build", build)
    wait_until(edit_header)
    output_of("cmake", "--build", build)
    assert str(2**33 // 3 + 1) in disassemble(module.read_bytes())
