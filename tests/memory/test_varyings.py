"""Varyings of missing types, passed from a lowered vertex shader to a lowered fragment shader."""

import re

import numpy as np
import pytest

from devtools import devices, translate
from devtools.shaders import assemble, compile_glsl, disassemble, validate
from tests.support.memory import random_array, rewritten
from tests.support.modules import PRELUDE

# A type, its size and that of its numbers, the locations that it takes, and its last number.
VARYINGS = [
    ("uint64_t", 8, 8, 1, ""),
    ("i64vec2", 16, 8, 1, "[1]"),
    ("dvec3", 24, 8, 2, "[2]"),
    ("u64vec4", 32, 8, 2, "[3]"),
    ("i16vec2", 4, 2, 1, "[1]"),
    ("f16vec4", 8, 2, 1, "[3]"),
]


@pytest.mark.parametrize("as_wgsl", [False, pytest.param(True, marks=pytest.mark.platforms)])
@pytest.mark.parametrize(("name", "size", "part", "locations", "last"), VARYINGS)
def test_a_flat_varying_arrives_whole(name, size, part, locations, last, as_wgsl):
    def stage(kind, direction, rest):
        source = f"""{PRELUDE}
            layout(location = 1) flat {direction} {name} v;
            layout(location = {1 + locations}) flat {direction} uint index;
            {rest}"""
        output = rewritten(compile_glsl(source, kind), "webgpu")
        return translate.to_wgsl(output) if as_wgsl else output

    vertex = stage(
        "vert",
        "out",
        f"""layout(binding = 0) readonly buffer A {{ {name} a; }};
        void main() {{
            v = a; index = {last.strip("[]") or 0}; gl_Position = vec4(0, 0, 0, 1);
        }}""",
    )
    fragment = stage(
        "frag",
        "in",
        f"""layout(binding = 1) buffer B {{ {name} whole; layout(offset = 32) {name} again; }};
        layout(location = 0) out vec4 colour;
        void main() {{ whole = v; again = {name}(v{last and "[index]"}); colour = vec4(1); }}""",
    )
    sent = random_array(np.uint8, 32) & 0xBF | 0x10  # Every float is a normal number.
    _, found = devices.draw_point_wgpu(vertex, fragment, [sent, np.zeros(64, np.uint8)])
    assert found[:size].tolist() == sent[:size].tolist()
    assert found[32 : 32 + size].tolist() == sent[size - part : size].tolist() * (size // part)


def _as_compute(lowered):
    """Validation shows no values, so make the varyings private and run the code in between."""
    text = disassemble(lowered, "--raw-id")
    entry = r'OpEntryPoint GLCompute \1 "main" OpExecutionMode \1 LocalSize 1 1 1'
    text = re.sub(r"OpEntryPoint \w+ (%\d+).*", entry, text)
    text = re.sub(r".*Decorate .* (Location|Component|Flat)\b.*", "", text)
    return assemble(text.replace(" Output", " Private"))


@pytest.mark.parametrize("target", ["core32", "android", "registers-only"])
def test_structs_arrays_and_matrices_of_varyings_keep_their_values(target):
    source = """
        struct S { dvec3 d; int16_t n[2]; };
        layout(location = 0) flat out S s[2];
        layout(location = 8) flat out dmat2x4 m;
        layout(location = 12, component = 2) flat out int64_t last;
        layout(binding = 0) buffer B { dvec4 x; int64_t y; int i; };
        void main() {
            s[0] = S(x.xyz, int16_t[2](-1s, -2s));
            s[i] = s[0];
            s[i].d[i + 1] = x.w;
            m = dmat2x4(x, x.wzyx);
            m[i][i + 2] = s[1].d.z;
            last = y + s[i].n[i];
            x = m[1];
            y = last;
        }"""
    output = _as_compute(rewritten(compile_glsl(PRELUDE + source, "vert"), target))
    validate(output)
    before = np.array([([0.1, 0.2, 0.3, 0.4], 2**32, 1, 0)], "4f8,i8,i4,i4")
    expected = np.array([([0.4, 0.3, 0.2, 0.4], 2**32 - 2, 1, 0)], before.dtype)
    assert devices.run_lavapipe(output, [before])[0].tobytes() == expected.tobytes()
