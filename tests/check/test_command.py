"""`lowtide check`: its inputs, its report, and shaders that misbehave."""

import multiprocessing
import subprocess
import sys

import numpy as np
import pytest

from devtools.shaders import compile_glsl
from tests.support.modules import compute

NESTED = """
layout(local_size_x = 2, local_size_y = 2) in;
struct Cell { uint8_t tag; dvec2 at; int16_t deltas[3]; };
layout(std430, set = 1, binding = 4) buffer Grid { int64_t total; Cell cells[]; } grid;
layout(std140, binding = 0) uniform Scale { layout(row_major) mat2 turn; };
layout(push_constant) uniform Push { uint64_t step; };
void main() {
    uint i = gl_GlobalInvocationID.y * 2 * gl_NumWorkGroups.x + gl_GlobalInvocationID.x;
    grid.cells[i].at.y = double(turn[1][0]);
    grid.cells[i].deltas[2] += int16_t(step >> 32);
}
"""
COPY = """
layout(binding = 0) buffer In { uint64_t x[]; };
layout(binding = 1) buffer Out { uint64_t y; };
void main() { y = x[x.length() - 1] / 3; }
"""
SPINS = """
layout(binding = 0) coherent volatile buffer B { uint64_t x; };
void main() { while (true) { while (true) { while (true) { x += 1; if (x == 1) return; } } } }
"""


@pytest.mark.parametrize(
    ("target", "options"),
    [("core32", []), ("android", []), ("webgpu", ["--push-constants", "0,7"])],
)
def test_a_right_lowering_agrees(check, target, options):
    status, out, err = check(NESTED, "--groups", "3,5", *options, target=target)
    assert (status, err) == (0, "")
    assert out.startswith("in.spv: the results agree\n  3 x 5 x 1 workgroups on llvmpipe")
    assert out.endswith("values written: 120\n")


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        (
            "grid.cells[5].at.y = 2;",
            "cells[5].at[1]: the original gives 0.75 (0x3fe8000000000000),"
            " and the lowered module 2.0 (0x4000000000000000)",
        ),
        (
            "grid.cells[5].deltas[2] = -9s;",
            "cells[5].deltas[2]: the original gives 8, and the lowered module -9",
        ),
    ],
)
def test_the_first_difference_is_named_by_buffer_and_member(check, fault, report):
    wrong = NESTED.replace(
        ">> 32);", f">> 32); if (i == 5) {fault} if (i == 6) grid.cells[6].tag++;"
    )
    given = "turn[1][0]=0.75", "grid.cells[5].deltas=3", "step=0x500000000"
    status, out, _ = check(
        NESTED, *(f"--set={text}" for text in given), "--groups=2", against=wrong
    )
    assert status == 1
    assert f"2 values differ. The first is in buffer Grid (set 1, binding 4), {report}\n" in out


def test_a_write_to_padding_is_a_difference(check):
    source = "layout(binding = 0) buffer B {{ {} a; uint b; }}; void main() {{ a = {}(1); b = 2; }}"
    status, out, _ = check(
        source.format("uint8_t", "uint8_t"), against=source.format("uint", "uint")
    )
    assert status == 1
    assert "byte 1, in no member" in out


@pytest.mark.parametrize("name", ["In", "0", "0,0"])
def test_buffers_from_files(check, tmp_path, name):
    np.save(tmp_path / "x.npy", np.array([1, 2, 3 << 40], ">u8"))
    (tmp_path / "x.bin").write_bytes(np.uint64([1, 2, 3 << 40]).tobytes())
    file = "x.bin" if name == "0" else "x.npy"
    out = check(COPY, "--buffer", f"{name}={file}", against=COPY.replace("/ 3", "/ 6")).out
    assert f"y: the original gives {1 << 40}, and the lowered module {1 << 39}" in out


def test_push_constants_and_arrays_of_descriptors_from_files(check, tmp_path):
    source = """layout(binding = 0) buffer B { uint x; } b[2];
        layout(push_constant) uniform P { uint p; }; void main() { b[1].x += b[0].x / p; }"""
    for name, number in {"first": 91, "second": 1000, "push": 7}.items():
        np.uint32(number).tofile(tmp_path / name)
    files = (f"--buffer={text}" for text in ("b=first", "b=second", "push=push"))
    out = check(source, *files, against=source.replace("/", "*")).out
    assert "descriptor 1), x: the original gives 1013, and the lowered module 1637" in out


def test_the_seed_decides_the_values(check):
    wrong = COPY.replace("/ 3", "/ 3 + 1")
    first, again, other = (check(COPY, f"--seed={n}", "--exact", against=wrong) for n in (4, 4, 5))
    assert first == again != other


def test_specialization_reaches_both_modules(check):
    source = """layout(local_size_x_id = 0) in; layout(constant_id = 1) const uint64_t D = 3;
        layout(binding = 0) buffer B { uint64_t x[]; };
        void main() { x[gl_GlobalInvocationID.x] = D; }"""
    out = check(source, "--spec", "0=32,1=5").out
    assert "the results agree\n  32 x 1 x 1 workgroups" in out


def test_a_run_that_shows_nothing_says_so(check):
    status, out, err = check("void main() {}")
    assert status == 0
    assert "this shows nothing" in out
    assert "there is nothing to lower" in err


def test_a_hang_is_one_message(check):
    status, out, err = check(SPINS, "--set", "x=5", "--timeout", "1")
    assert (status, out) == (1, "")
    assert err.startswith("in.spv: the original: llvmpipe")
    assert " did not finish in 1 s" in err
    assert err.count("\n") == 1
    assert not multiprocessing.active_children()


def test_a_crash_is_one_message(check):
    stray = """#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Far { uint x; };
        layout(binding = 1) buffer Out { uint64_t y; };
        void main() { Far(y & 8).x = 1; }"""
    status, out, err = check(COPY, against=stray)
    assert (status, out) == (1, "")
    assert err.startswith("in.spv: the lowered module: the driver of llvmpipe")
    assert err.endswith(" crashed (Segmentation fault)\n")
    assert err.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--buffer Nope=short", 2, "buffers are: In or 0,0; Out or 0,1"),
        ("--buffer In=missing", 1, "missing: cannot read it"),
        ("--buffer In=short.npy", 1, "short.npy: it is not a .npy file"),
        ("--buffer In=objects.npy", 1, "objects.npy: it is not a .npy file"),
        ("--buffer Out=short", 1, "needs at least 8 bytes, and the file has 3"),
        ("--buffer In=short --buffer 0=short", 2, "given twice"),
        ("--buffer In", 2, "needs a name"),
        ("--set z=1", 2, "no buffer that the shader uses has"),
        ("--set y=1.5", 2, "not an integer"),
        ("--set x[9999]=1", 2, "out of bounds"),
        ("--elements 999999999", 1, "at most 134217728 bytes"),
        ("--groups 0", 2, "above 0"),
        ("--groups 1,1,1,1", 2, "more than three"),
        ("--groups 1,70000 --elements 1", 1, "workgroups along y"),
        ("--timeout nan", 2, "above 0"),
        ("--entry other", 2, "compute entry points: main"),
        ("--device abacus", 1, "no device matches 'abacus'"),
        ("--lowered short", 1, "short: "),
    ],
)
def test_bad_options(check, tmp_path, options, status, message):
    for name in ("short", "short.npy"):
        (tmp_path / name).write_bytes(b"abc")
    np.save(tmp_path / "objects.npy", np.array([{}]))
    outcome = check(COPY, *options.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert message in outcome.err


def test_what_cannot_be_run_is_refused(check):
    fragment = compile_glsl("#version 450\nvoid main() {}", "frag")
    assert "check runs compute shaders" in check(fragment).err
    image = """layout(binding = 0, r32ui) uniform uimage1D picture;
        void main() { imageStore(picture, 0, uvec4(1)); }"""
    assert "picture, %" in check(image).err
    empty = "layout(constant_id = 0) const int N = 1; shared uint s[N]; void main() { s[0] = 1; }"
    assert "--spec" in check(empty, "--spec", "0=0").err


def test_without_the_extra_it_says_how_to_install_it(tmp_path):
    (tmp_path / "in.spv").write_bytes(compute(COPY))
    program = "import sys; sys.modules['vulkan'] = None; from lowtide.cli import main; exit(main())"
    command = [sys.executable, "-c", program, "check", "in.spv", "--target", "core32"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.endswith("pip install 'lowtide[check]'\n")
