"""What is valid SPIR-V but trips wgpu, apart from single arithmetic instructions."""

import warnings

import numpy as np
import pytest

import lowtide
from devtools.devices import load_wgpu, run_wgpu
from devtools.kernels import kernel, run_kernel
from devtools.programs import ToolError
from devtools.shaders import assemble, compile_glsl, disassemble
from devtools.translate import to_wgsl
from tests.support.modules import PRELUDE, compute, lowered, words_of

WORDS = "layout(binding = 0) buffer B { uint u[]; };"


def through_wgsl(spirv, *rest):
    return run_wgpu(to_wgsl(spirv), *rest)


each_route = pytest.mark.parametrize(
    "run", [run_wgpu, pytest.param(through_wgsl, marks=pytest.mark.platforms)]
)


def results(run, module, *numbers, **options):
    return run(lowered(module, "webgpu", **options), [np.array(numbers, "u4")])[0].tolist()


@each_route
def test_infinite_constants(run):
    module = compute(f"""{WORDS}
        const vec2 limits = vec2(-1.0 / 0.0, 2.0);
        void main() {{
            float best = limits[u[0]];
            for (int n = 1; n < 3; n++) best = max(best, -float(u[n]));
            u[0] = uint(-best);
        }}""")
    with pytest.raises(ToolError):
        load_wgpu(module)
    assert results(run, module, 0, 9, 4)[0] == 4


@each_route
def test_lines_outside_functions(run):
    source = f"""{PRELUDE}{WORDS}
        uint twice(uint x) {{ return 2 * x; }}
        void main() {{ u[0] = twice(u[0]); }}"""
    assert results(run, compile_glsl(source, "comp", "vulkan1.1", "-g"), 21) == [42]


@each_route
def test_write_only_buffers(run):
    module = compute("layout(binding = 0) writeonly buffer B { uint u; }; void main() { u = 5; }")
    assert results(run, module, 0) == [5]


@each_route
@pytest.mark.parametrize("mode", ["RoundingModeRTE 32", "DenormPreserve 32"])
def test_float_controls_go_with_a_note(mode, run):
    with pytest.warns(lowtide.LowtideWarning, match=mode):
        output = lowered(kernel(["OpFAdd"], ["f32", "f32"], "f32", modes=[mode]), "webgpu")
    assert run_kernel(run, output, np.array([[1.5], [2]], "f4"), "f32").tolist() == [[3.5]]


def test_rounding_toward_zero_cannot_be_said():
    module = kernel(["OpFAdd"], ["f32", "f32"], "f32", modes=["RoundingModeRTZ 32"])
    with pytest.raises(lowtide.LowtideError, match=r"RoundingModeRTZ 32.*remove that mode"):
        lowtide.lower(module, "webgpu")


@each_route
def test_whole_values_are_selected_and_copied(run):
    module = compute(
        """struct Pair { uvec2 v; uint a[2]; };
        layout(binding = 0) buffer B { Pair pairs[2]; };
        void main() {
            Pair first = pairs[0], second = pairs[1];
            pairs[0] = first.v.x > 0 ? second : first;
        }""",
        "spirv1.4",
    )
    assert "OpCopyLogical" in words_of(module)
    assert results(run, module, *range(1, 9)) == [5, 6, 7, 8] * 2


@each_route
def test_the_workgroup_size_follows_its_constant(run):
    source = (
        f"layout(local_size_x_id = 3) in; {WORDS} void main() {{ u[gl_LocalInvocationID.x] = 1; }}"
    )
    for env in ("vulkan1.1", "vulkan1.3"):
        assert results(run, compute(source, env), 0, 0, 0, 0, spec={3: 3}) == [1, 1, 1, 0]


@each_route
@pytest.mark.parametrize(
    ("name", "expected"),
    [("OpUDot", 255 * 2 + 3 * 128), ("OpSDot", -2 - 3 * 128), ("OpSUDot", -2 + 3 * 128)],
)
def test_packed_dot_products(name, expected, run):
    text = disassemble(compute(f"{WORDS} void main() {{ u[0] *= u[1]; }}", "spirv1.6"))
    text = text.replace(
        "OpCapability Shader",
        "OpCapability Shader OpCapability DotProduct OpCapability DotProductInput4x8BitPacked",
    )
    (line,) = [line for line in text.splitlines() if "OpIMul" in line]
    packed = f"{line.replace('OpIMul', name)} PackedVectorFormat4x8Bit"
    module = assemble(text.replace(line, packed), "spv1.6")
    assert results(run, module, 0x030000FF, 0x80000002)[0] == expected % 2**32


@pytest.mark.parametrize(
    ("source", "way_out", "options"),
    [
        (
            "layout(push_constant) uniform P { uint p; }; void main() { u[0] = p; }",
            "--push-constants",
            {"push_constants": (0, 1)},
        ),
        (
            "layout(constant_id = 0) const uint N = 4; shared uint s[N];"
            "void main() { u[0] = s[0]; }",
            "--spec",
            {"spec": "defaults"},
        ),
    ],
)
def test_what_remains_is_named_with_the_option_that_helps(source, way_out, options):
    module = compute(WORDS + source)
    with pytest.warns(lowtide.LowtideWarning, match=way_out) as notes:
        lowered(module, "webgpu")
    assert len(notes) == 1
    with warnings.catch_warnings(action="error"):
        assert load_wgpu(lowered(module, "webgpu", **options))
