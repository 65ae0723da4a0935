"""The platforms' translators, compilers and corpora are reached, and can say no."""

import numpy as np
import pytest

from devtools import corpora
from devtools.amd import amd_cost
from devtools.browser import chromium
from devtools.programs import ToolError
from devtools.shaders import compile_glsl, validate
from devtools.translate import to_essl, to_hlsl, to_msl, to_wgsl

pytestmark = pytest.mark.platforms


def kernel(expression, element="uint"):
    return compile_glsl(f"""#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) readonly buffer In {{ {element} inputs[]; }};
        layout(binding = 1) buffer Out {{ {element} outputs[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            {element} a = inputs[i], b = outputs[i];
            outputs[i] = {expression};
        }}""")


def test_spirv_cross_writes_each_language_or_refuses():
    spirv = kernel("a * b")
    assert "kernel void" in to_msl(spirv)
    assert "[numthreads(4, 1, 1)]" in to_hlsl(spirv)
    assert to_essl(spirv).startswith("#version 310 es")
    with pytest.raises(ToolError, match="FP64"):
        to_essl(kernel("a * b", "double"))


def test_naga_goes_on_after_a_refusal():
    with pytest.raises(ToolError, match="naga"):
        to_wgsl(kernel("uaddCarry(a, b, a)"))
    assert "@workgroup_size(4" in to_wgsl(kernel("a * b"))


def test_the_browser_computes_or_refuses():
    a, b = np.arange(8, dtype=np.uint32), np.full(8, 2**31 + 5, np.uint32)
    wgsl = to_wgsl(kernel("a * b"))
    with chromium() as run:
        with pytest.raises(ToolError, match="line 1"):
            run("fn main( {", [a])
        with pytest.raises(ToolError, match=r"(?i)binding"):
            run(wgsl, [a])
        assert np.array_equal(run(wgsl, [a, b], 2)[1], a * b)


def test_amd_has_no_integer_division():
    addition = kernel("a + b")
    assert amd_cost(kernel("a ^ b"), 2, addition).instructions == 0
    division = amd_cost(kernel("a / b"), 2, addition)
    assert division.instructions > 10
    assert division.latency > 0
    with pytest.raises(ToolError, match="SPIR-V"):
        amd_cost(b"text", 2)


@pytest.mark.parametrize(
    ("group", "name"),
    [("intdiv", "fs-op-div-ivec3-int"), ("fp64", "fs-op-mult-dmat2x3-dmat3x2")],
)
def test_piglit_tests_pass_and_can_fail(group, name):
    (test,) = [test for test in corpora.piglit(group) if test.name == name]
    validate(test.spirv)
    assert test.passes()
    records, _ = test.cases()
    records["expected"][-1] += 1
    assert not test.passes(records=records)
    assert not test.passes(compile_glsl("#version 450\nvoid main() {}"))


def test_ggml_is_complete():
    modules = corpora.ggml()
    assert len(modules) == 1494
    validate(modules[-1].read_bytes())
