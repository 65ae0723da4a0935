"""Modules newer than the target takes."""

import numpy as np
import pytest

import lowtide
from devtools.devices import run_lavapipe
from devtools.shaders import compile_glsl, validate
from lowtide.target.profile import profile_text
from tests.support.modules import compute, lowered, words_of

NEWER_FEATURES = """#extension GL_EXT_control_flow_attributes2 : require
    #extension GL_EXT_control_flow_attributes : require
    layout(local_size_x_id = 0) in;
    struct Pair { uint a, b[2]; };
    layout(binding = 0) buffer B { Pair pairs[2]; uint count; };
    const uint table[3] = {5, 6, 7};
    shared uint scratch;
    void main() {
        Pair first = pairs[0], second = pairs[1];
        barrier();
        atomicAdd(count, 1u);
        [[min_iterations(1)]] for (uint n = 0; n < first.a; n++) second.a += table[n];
        scratch = 0;
        pairs[0] = first.a > 1 ? second : first;
    }"""


@pytest.mark.parametrize("newer", [4, 5, 6])
@pytest.mark.parametrize("older", [0, 3])
def test_a_module_is_converted_down(newer, older, tmp_path):
    profile = tmp_path / "old.toml"
    profile.write_text(profile_text("android").replace('spirv = "1.3"', f'spirv = "1.{older}"'))
    output = lowered(compute(NEWER_FEATURES, f"spirv1.{newer}"), profile)
    assert output[4:8] == bytes([0, older, 1, 0])
    (result,) = run_lavapipe(output, [np.array([2, 0, 0, 10, 3, 4, 0], "u4")], spec={0: 2})
    assert result.tolist() == [21, 3, 4, 10, 3, 4, 2]


def test_discard_has_an_older_form():
    source = "#version 450\nvoid main() { if (gl_FragCoord.x > 1) discard; }"
    module = compile_glsl(source, "frag", "vulkan1.3")
    assert "OpTerminateInvocation" in words_of(module) or "OpDemoteToHelperInvocation" in words_of(
        module
    )
    validate(lowered(module, "android"), env="vulkan1.1")


@pytest.mark.parametrize(
    ("source", "stage", "named"),
    [
        ("#extension GL_EXT_ray_tracing : require\nvoid main() {}", "rgen", "SPV_KHR_ray_tracing"),
        (
            """#extension GL_KHR_shader_subgroup_ballot : require
            layout(binding = 0) buffer B { uint u, lane; };
            void main() { u = subgroupBroadcast(u, lane); }""",
            "comp",
            "OpGroupNonUniformBroadcast",
        ),
    ],
)
def test_what_has_no_older_form_is_named(source, stage, named):
    module = compile_glsl(f"#version 460\n{source}", stage, "vulkan1.2")
    with pytest.raises(lowtide.LowtideError, match=rf"{named}.*android takes at most 1\.3"):
        lowtide.lower(module, "android")
