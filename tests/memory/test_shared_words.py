"""Narrow values that share a word, variables that share a binding, and atomics among them."""

import numpy as np
import pytest

from lowtide.errors import UnsupportedError
from tests.support.memory import WAYS, random_array, rewritten, run
from tests.support.modules import compute, count_of, widths_of, words_of

ATOMIC_STORE = {"OpAtomicAnd", "OpAtomicOr"}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("name", "dtype"), [("uint8_t", np.uint8), ("int16_t", np.int16)])
def test_neighbours_store_into_one_word_at_once(name, dtype, way):
    # The first 64 are neighbouring invocations, and the rest neighbouring workgroups.
    spirv = compute(f"""layout(local_size_x = 64) in;
        layout(binding = 0) buffer B {{ {name} x[]; }};
        void main() {{
            uint i = gl_LocalInvocationIndex, group = gl_WorkGroupID.x;
            if (group == 0) x[i] = {name}(i * 7);
            if (i % 5 != 0) x[64 + i * 32 + group] += {name}(i + group);
        }}""")
    before = random_array(dtype, 64 + 64 * 32)
    i, group = np.arange(64)[:, None], np.arange(32)
    expected = before + np.r_[[0] * 64, ((i + group) * (i % 5 != 0)).ravel()].astype(dtype)
    expected[:64] = (np.arange(64) * 7).astype(dtype)
    assert (run(rewritten(spirv, way), way, [before], groups=32)[0] == expected).all()


@pytest.mark.parametrize("way", WAYS)
def test_many_invocations_may_set_the_same_flag(way):
    spirv = compute("""layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint8_t flags[4]; };
        void main() { flags[1 + gl_LocalInvocationIndex % 2] = uint8_t(0x5A); }""")
    (flags,) = run(rewritten(spirv, way), way, [np.uint8([1, 0xF0, 0x0F, 4])], groups=4)
    assert flags.tolist() == [1, 0x5A, 0x5A, 4]


@pytest.mark.parametrize(
    ("element", "is_shared"),
    [
        *((name, False) for name in ("u8vec4", "f16vec2", "i16vec2", "Mixed")),
        *((name, True) for name in ("u8vec2", "u8vec3", "float16_t")),
    ],
)
def test_only_a_store_of_less_than_a_word_is_atomic(element, is_shared):
    output = rewritten(
        compute(f"""struct Mixed {{ uint8_t a, b; float16_t c; }};
            layout(binding = 0) buffer A {{ {element} a[]; }};
            layout(binding = 1) buffer B {{ {element} b[]; }};
            void main() {{ b[gl_GlobalInvocationID.x] = a[gl_GlobalInvocationID.x]; }}"""),
        "core32",
    )
    assert {w for w in words_of(output) if "Atomic" in w} == (ATOMIC_STORE if is_shared else set())
    assert count_of("OpStore", output) == (not is_shared)


@pytest.mark.parametrize("way", WAYS)
def test_variables_on_one_binding_see_each_other(way):
    spirv = compute("""
        layout(binding = 0) buffer Bytes { uint8_t bytes[]; };
        layout(binding = 0) buffer Longs { uint64_t longs[]; };
        layout(binding = 0) readonly buffer Floats { vec4 floats[]; };
        layout(binding = 0) writeonly buffer Words { uint words[]; };
        void main() {
            bytes[1] = uint8_t(longs[1] >> 40);
            words[1] = uint(floats[1].y) + bytes[9];
            longs[3] = longs[1] + 0xFFFFFFFFul;
        }""")
    before = random_array(np.uint8, 32)
    before.view(np.float32)[5] = 1000
    expected = before.copy()
    expected[1] = before[13]
    expected.view(np.uint32)[1] = 1000 + int(before[9])
    expected.view(np.uint64)[3] = before.view(np.uint64)[1] + np.uint64(0xFFFFFFFF)
    output = rewritten(spirv, way)
    assert count_of("Binding", output) == (1 if way in ("webgpu", "wgsl") else 4)
    assert (run(output, way, [before])[0] == expected).all()


@pytest.mark.parametrize("capability", ["", "float16_t unused = 1.0hf;"])
def test_halves_are_stored_as_integers_where_conversions_are_lowered(capability):
    spirv = compute(f"""layout(local_size_x = 4) in;
        layout(binding = 0) buffer A {{ float wide[4]; }};
        layout(binding = 1) buffer B {{ float16_t narrow[4]; }};
        void main() {{
            {capability}
            uint i = gl_LocalInvocationIndex;
            float earlier = float(narrow[i]);
            narrow[i] = float16_t(wide[i]);
            wide[i] = earlier;
        }}""")
    output = rewritten(spirv, "storage-only f2f16")
    assert widths_of(output) == {"Int 16", "Int 32", "Float 32"}
    assert not words_of(output) & {"OpFConvert", *ATOMIC_STORE}
    wide, narrow = np.float32([6e-8, -3e-5, 65519, 0.1]), np.float16([6e-8, -0.0, 5e-5, np.inf])
    found = run(output, "core32", [wide, narrow])
    assert found[0].tobytes() == narrow.astype(np.float32).tobytes()
    assert found[1].tobytes() == wide.astype(np.float16).tobytes()


def _atomics(declaration, body):
    return compute(f"""#extension GL_EXT_spirv_intrinsics : require
        layout(local_size_x = 8) in;
        spirv_instruction(id = 238) uint signedMax(spirv_by_reference uint, uint, uint, uint);
        spirv_instruction(id = 237) int unsignedMin(spirv_by_reference int, uint, uint, int);
        {declaration}
        void main() {{ int v = int(gl_LocalInvocationIndex) - 3; {body} }}""")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("members", "body", "expected"),
    [
        ("int x; int8_t y;", "atomicMax(x, v); y = int8_t(1);", [4, -255]),
        ("uint x; int8_t y;", "atomicMin(x, uint(v)); y = int8_t(1);", [0, -255]),
        ("uint x, y;", "signedMax(x, 1, 0, uint(v));", [4, -2]),
        ("int x, y;", "unsignedMin(x, 1, 0, v);", [0, -2]),
        ("int x; uint y;", "atomicMax(x, v); atomicMin(y, uint(v));", [4, 0]),
        ("ivec2 x;", "atomicAdd(x.y, v);", [-9, 2]),
    ],
)
def test_atomics_compare_as_their_opcode_says(members, body, expected, way):
    spirv = _atomics(f"layout(binding = 0) buffer B {{ {members} }};", body)
    assert run(rewritten(spirv, way), way, [np.int32([-9, -2])])[0].tolist() == expected


@pytest.mark.parametrize("way", WAYS)
def test_a_workgroup_struct_with_an_atomic_can_be_copied(way):
    spirv = _atomics(
        "struct S { uint x, y; }; shared S s; layout(binding = 0) buffer B { uint a, b; };",
        """if (v == 0) s = S(a, b);
        barrier(); signedMax(s.x, 2, 0, uint(v)); barrier();
        if (v == 0) { S t = s; a = t.y; b = t.x; }""",
    )
    assert run(rewritten(spirv, way), way, [np.int32([-9, -2])])[0].tolist() == [-2, 4]


def test_words_that_would_need_both_signs_are_refused():
    spirv = _atomics(
        "layout(binding = 0) buffer B { int x; uint y; int8_t z; };",
        "atomicMax(x, v); atomicMin(y, uint(v));",
    )
    with pytest.raises(UnsupportedError, match=r"main, %\d+ \(OpAtomicUMin\).*memory of its own"):
        rewritten(spirv, "webgpu")


@pytest.mark.parametrize("way", WAYS)
def test_memory_operands_do_not_stop_a_consumer(way):
    spirv = compute("""#pragma use_vulkan_memory_model
        #extension GL_KHR_memory_scope_semantics : require
        layout(binding = 0) workgroupcoherent buffer A { uint a[2]; };
        layout(binding = 1) workgroupcoherent buffer B { uint8_t b[4]; uint c; };
        void main() { a[0] = a[1] + b[2]; b[0] = uint8_t(c); c = 7; }""")
    assert "MakePointerAvailable" in words_of(spirv)
    output = rewritten(spirv, way)
    assert ("MakePointerAvailable" in words_of(output)) == (way in ("core32", "android"))
    a, b = run(output, way, [np.uint32([0, 5]), np.uint32([0x04030201, 0x1FF])])
    assert (a.tolist(), b.tolist()) == ([8, 5], [0x040302FF, 7])
