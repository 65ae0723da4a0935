"""AMD's three-operand minimum, maximum and median."""

import itertools

import numpy as np
import pytest

from devtools.devices import run_lavapipe
from devtools.shaders import disassemble, validate
from lowtide.cli import main
from lowtide.stats import measure
from tests.support.modules import compute, lowered

LOOSE_UNIFORMS = """#version 450
#extension GL_AMD_shader_trinary_minmax : require
uniform float low, high, between;
out vec4 colour;
void main() {
    colour = vec4(mid3(0.0, 1.0, 0.5), mid3(0.5, high, 0.0), mid3(high, low, 0.5),
                  mid3(between, high, low));
}
"""


@pytest.mark.parametrize(("vector", "dtype"), [("vec2", "f4"), ("ivec2", "i4"), ("uvec2", "u4")])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_two_constants_become_a_clamp_for_each_component(order, vector, dtype):
    first, second = np.array([[2, 9], [7, -3]]).astype(dtype).tolist()
    texts = ["v[gl_WorkGroupID.x]", *(f"{vector}({x:.0f}l, {y:.0f}l)" for x, y in (first, second))]
    arguments = ", ".join(texts[n] for n in order)
    source = f"""layout(binding = 0) buffer B {{ {vector} v[]; }};
        void main() {{ v[gl_WorkGroupID.x] = mid3({arguments}); }}"""
    output = lowered(compute(source), "core32")
    values = np.repeat(np.arange(-5, 12), 2).reshape(-1, 2).astype(dtype)
    (result,) = run_lavapipe(output, [values], len(values))
    expected = [[sorted(three)[1] for three in zip(v, first, second, strict=True)] for v in values]
    assert result.tolist() == expected
    assert measure(output).alu == 2 * 2
    assert "AMD" not in disassemble(output).replace("GL_AMD", "")


def test_an_opengl_shader_lowers_from_source(tmp_path):
    source, output = tmp_path / "median.frag", tmp_path / "median.spv"
    source.write_text(LOOSE_UNIFORMS)
    assert main(["lower", str(source), "-o", str(output), "--target", "i965"]) == 0
    validate(output.read_bytes())
    assert measure(output.read_bytes()).alu == 0 + 2 + 4 + 4
    assert "SPV_AMD" not in disassemble(output.read_bytes())
