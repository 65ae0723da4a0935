"""The tools that judge lowtide can fail, and count what they say they count."""

import numpy as np
import pytest

from devtools.devices import run_lavapipe, run_wgpu
from devtools.nudge import count_estimates, nudge
from devtools.programs import ToolError, output_of
from devtools.shaders import assemble, compile_glsl, disassemble, optimise, validate
from lowtide.stats import measure


def kernel(body, functions="", env="vulkan1.1"):
    source = f"""#version 450
        layout(binding = 0) buffer B {{ uvec4 u; uvec4 v; vec4 f; vec4 g; }};
        {functions}
        void main() {{ {body} }}"""
    return compile_glsl(source, "comp", env)


def cost(spirv):
    figures = measure(spirv)
    return figures.alu, figures.strict_alu


def test_refusals_are_errors():
    with pytest.raises(ToolError, match="undeclared"):
        kernel("u = w;")
    with pytest.raises(ToolError, match="no-such-program"):
        output_of("no-such-program")
    text = disassemble(kernel("u += v;"))
    validate(assemble(text))
    with pytest.raises(ToolError, match="FAdd"):
        validate(assemble(text.replace("OpIAdd", "OpFAdd")))


def test_validation_follows_the_module_and_its_layout():
    validate(kernel("u += v;", env="vulkan1.3"))
    packed = compile_glsl("""#version 450
        #extension GL_EXT_scalar_block_layout : require
        layout(scalar, binding = 0) buffer B { vec3 points[]; };
        void main() { points[1] = points[0]; }""")
    validate(packed, scalar_block_layout=True)
    with pytest.raises(ToolError, match="stride"):
        validate(packed)


@pytest.mark.parametrize(
    ("body", "alu"),
    [
        ("u = floatBitsToUint(f.wzyx);", 0),
        ("u.xyz += v.xyz;", 3),
        ("if (u.x < v.x) u.y *= v.y; else u.zw ^= v.zw;", 4),
        ("f.xy = clamp(f.xy, g.xy, g.zw);", 4),
        ("f.x = 1.0 / g.x;", 1),
        ("f.x = 2.0 / g.x;", 2),
        ("f.xy = vec2(1.0, 3.0) / g.xy;", 3),
        ("f.x = dot(f, g);", 4),
        ("u.x = twice(u.y) + twice(u.z);", 5),
    ],
)
def test_cost(body, alu):
    assert cost(kernel(body, "uint twice(uint x) { return x * x + x; }")) == (alu, alu)


def test_the_strict_cost_counts_both_results_where_both_are_used():
    wide = "uvec2 high, low; umulExtended(u.xy, v.xy, high, low);"
    assert cost(optimise(kernel(wide + "u = uvec4(high, low);"))) == (2, 4)
    assert cost(optimise(kernel(wide + "u.xy = high;"))) == (2, 2)


@pytest.mark.parametrize("ulps", [-3, 2])
def test_nudge_moves_only_finite_estimates(ulps):
    spirv = kernel("f = vec4(1, 1, 1, 2) / f; g.x = inversesqrt(g.x); g.y = g.z / g.y;")
    assert count_estimates(spirv) == 2
    nudged = nudge(spirv, ulps)
    validate(nudged)
    data = np.array([0] * 8 + [3, -7, 0, 3, 5, 3, 1, 0], np.float32)
    (before,), (after,) = run_lavapipe(spirv, [data]), run_lavapipe(nudged, [data])
    assert before[8] == np.float32(1 / 3)
    moved = after.view(np.int32) - before.view(np.int32)
    assert moved[8:].tolist() == [ulps, ulps, 0, 0, ulps, 0, 0, 0]


SCALE_GLSL = """#version 450
    layout(binding = 0) uniform U { uint factor; };
    layout(binding = 2) buffer B { uint values[]; };
    void main() { values[gl_WorkGroupID.y * 3 + gl_WorkGroupID.x] *= factor; }"""
SCALE_WGSL = """
    @group(0) @binding(0) var<uniform> factor: u32;
    @group(0) @binding(2) var<storage, read_write> values: array<u32>;
    @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3<u32>) {
        values[id.y * 3 + id.x] *= factor;
    }"""


@pytest.mark.parametrize(
    ("run", "wgsl"), [(run_lavapipe, False), (run_wgpu, False), (run_wgpu, True)]
)
def test_runners_agree_with_numpy(run, wgsl):
    values = np.arange(6, dtype=np.uint32).reshape(2, 3)
    unused = np.array([1, 2, 3], np.uint8)
    buffers = [np.array([7, 0, 0, 0], np.uint32), unused, values]
    results = run(SCALE_WGSL if wgsl else compile_glsl(SCALE_GLSL), buffers, (3, 2), uniform=[0])
    assert np.array_equal(results[1], unused)
    assert np.array_equal(results[2], values * 7)


def test_wgpu_has_no_optional_feature():
    spirv = kernel("f.x = float(double(f.x) / double(g.x));")
    with pytest.raises(ToolError, match=r"(?i)float64|f64"):
        run_wgpu(spirv, [np.zeros(16, np.float32)])


def test_the_glslang_library_agrees_with_the_program():
    through_program = compile_glsl(SCALE_GLSL, "comp", "vulkan1.2", "--quiet")
    assert compile_glsl(SCALE_GLSL, "comp", "vulkan1.2") == through_program
