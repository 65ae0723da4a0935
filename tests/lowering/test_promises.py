"""What holds for the output of any module."""

import os
import re
import subprocess
import sys

import pytest

from devtools.programs import ROOT
from devtools.shaders import compile_glsl, disassemble
from lowtide.target.profile import preset_names
from tests.support.instructions import SIGNATURES, module_for
from tests.support.modules import PRELUDE, compute, lowered, widths_of, words_of

WORK = """layout(binding = 0) buffer B { uint64_t wide; double real; uint word; };
    void main() { word /= uint(wide % uint64_t(real * real)); }"""
STAGES = {
    "vert": "",
    "tesc": "layout(vertices = 3) out;",
    "tese": "layout(triangles) in;",
    "geom": "layout(points) in; layout(points, max_vertices = 1) out;",
    "frag": "",
    "comp": "",
    "task": "#extension GL_EXT_mesh_shader : require",
    "mesh": "#extension GL_EXT_mesh_shader : require\n"
    "layout(points, max_vertices = 1, max_primitives = 1) out;",
    **dict.fromkeys(
        ["rgen", "rint", "rahit", "rchit", "rmiss", "rcall"],
        "#extension GL_EXT_ray_tracing : require",
    ),
}


def capabilities(spirv):
    return set(re.findall(r"OpCapability (\w+)", disassemble(spirv)))


def assert_on_words(output):
    assert widths_of(output) <= {"Int 32", "Float 32"}
    assert not words_of(output) & {"OpUDiv", "OpUMod"}


@pytest.mark.parametrize("stage", STAGES)
def test_every_stage(stage):
    source = f"{PRELUDE.replace('450', '460')}{STAGES[stage]}\n{WORK}"
    assert_on_words(lowered(compile_glsl(source, stage, "vulkan1.2"), "core32"))


@pytest.mark.parametrize("minor", range(7))
def test_every_version_is_kept(minor):
    output = lowered(compute(WORK, f"spirv1.{minor}"), "core32")
    assert output[4:8] == bytes([0, minor, 1, 0])
    assert_on_words(output)


@pytest.mark.parametrize("target", preset_names())
def test_nothing_to_lower_means_the_same_bytes(target):
    module = compute("layout(binding = 0) buffer B { uint a, b; }; void main() { a += b; }")
    assert lowered(module, target) == module


def test_an_unused_capability_goes():
    module = compute("void main() { double unused; }")
    assert capabilities(lowered(module, "core32")) == {"Shader"}


@pytest.mark.parametrize("signature", list(SIGNATURES)[::4])
def test_no_capability_is_added(signature):
    module = module_for(signature)
    for target, names in (("android", ()), (None, "udiv,idiv,imod,fmod,frem,f2f16,f2f32,ldexp")):
        assert capabilities(lowered(module, target, lower=names)) <= capabilities(module)


@pytest.mark.parametrize("seed", ["doubles", "bytes", "control"])
def test_the_output_depends_on_nothing_but_the_input(seed):
    module = compile_glsl((ROOT / "tests/robustness/seeds" / f"{seed}.comp").read_text())
    command = [sys.executable, "-m", "lowtide", "lower", "-", "-o", "-", "--target", "webgpu"]
    outputs = {
        subprocess.check_output(command, input=module, env={**os.environ, "PYTHONHASHSEED": n})
        for n in "12"
    }
    assert outputs == {lowered(module, "webgpu")}
