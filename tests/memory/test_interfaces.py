"""Missing types in addresses, subgroups, debug information and stage interfaces."""

import re

import numpy as np
import pytest

from devtools.shaders import compile_glsl
from lowtide.errors import UnsupportedError
from lowtide.run import vulkan
from tests.support.memory import random_array, rewritten, run
from tests.support.modules import PRELUDE, compute, words_of


@pytest.mark.parametrize("target", ["core32", "android", "storage-16", "storage-only"])
@pytest.mark.parametrize(("value", "dtype"), [("uint", "u4"), ("uint8_t", "u1"), ("int64_t", "i8")])
def test_a_linked_list_is_followed_by_address(value, dtype, target):
    spirv = compute(
        f"""#extension GL_EXT_buffer_reference2 : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference, buffer_reference_align = 8) buffer Node {{
            Node next; {value} x[2];
        }};
        layout(push_constant) uniform P {{ uint64_t first; }};
        void visit(Node node, uint i) {{ node.x[i & 1] += {value}(i + 1); }}
        void main() {{
            Node node = Node(first + 8);
            uint i = 0;
            do {{ visit(node, i++); node = node.next; }} while (uint64_t(node) != first);
        }}""",
        "vulkan1.2",
    )
    node = np.dtype([("next", "u8"), ("x", dtype, 2)], align=True)
    nodes = [np.array([(0, [100, 50])], node).tobytes() for _ in range(3)]
    job = vulkan.Job(
        rewritten(spirv, target),
        [vulkan.Buffer(data, None) for data in (bytes(8) + nodes[0], *nodes[1:])],
        push_constants=bytes(8),
        addresses=[vulkan.Address(*link) for link in ((0, None), (1, 0, 8), (2, 1), (0, 2))],
    )
    results = vulkan.run(job, vulkan.open_device("llvmpipe"))
    found = [np.frombuffer(data[-node.itemsize :], node)["x"][0].tolist() for data in results]
    assert found == [[101, 50], [100, 52], [103, 50]]


_MOVES = {  # Each with the invocation, of four, that gives invocation i its value.
    "subgroupBroadcast(x, 2)": lambda i: 2,
    "subgroupBroadcastFirst(x)": lambda i: 0,
    "subgroupShuffle(x, 3 - i)": lambda i: 3 - i,
    "subgroupShuffleXor(x, 1)": lambda i: i ^ 1,
    "subgroupShuffleUp(x, 1); if (i == 0) y = x": lambda i: max(i - 1, 0),
    "subgroupShuffleDown(x, 1); if (i == 3) y = x": lambda i: min(i + 1, 3),
    "subgroupQuadBroadcast(x, 1)": lambda i: 1,
    "subgroupQuadSwapVertical(x)": lambda i: i ^ 2,
}
_SUBGROUPS = "".join(
    f"#extension GL_{name} : require\n"
    for name in (
        *(f"KHR_shader_subgroup_{x}" for x in ("ballot", "shuffle", "shuffle_relative", "quad")),
        *(f"KHR_shader_subgroup_{x}" for x in ("arithmetic", "vote")),
        *(f"EXT_shader_subgroup_extended_types_{x}" for x in ("int8", "int64", "float16")),
    )
)


def _in_subgroup(name, expressions):
    steps = [f"{{ {name} y = {text}; b[{4 * n} + i] = y; }}" for n, text in enumerate(expressions)]
    return compute(f"""{_SUBGROUPS} layout(local_size_x = 4) in;
        layout(binding = 0) buffer A {{ {name} a[]; }};
        layout(binding = 1) buffer B {{ {name} b[]; }};
        void main() {{ uint i = gl_LocalInvocationIndex; {name} x = a[i]; {" ".join(steps)} }}""")


@pytest.mark.parametrize(
    ("name", "size"), [("uint64_t", 8), ("dvec4", 32), ("i8vec2", 2), ("float16_t", 2)]
)
def test_subgroups_move_every_bit(name, size):
    values = random_array(np.uint8, 4, size)
    expected = values[[source(i) for source in _MOVES.values() for i in range(4)]]
    output = rewritten(_in_subgroup(name, _MOVES), "core32")
    assert (run(output, "core32", [values, np.zeros_like(expected)])[1] == expected).all()


def test_subgroups_combine_narrow_integers():
    calls = "Add(x)", "Min(x)", "ExclusiveMax(x)", "ExclusiveMin(x)", "ExclusiveAnd(x)"
    output = rewritten(_in_subgroup("int8_t", [f"subgroup{call}" for call in calls]), "core32")
    found = run(output, "core32", [np.int8([-100, -90, 7, -3]), np.zeros((5, 4), np.int8)])[1]
    assert found.tolist() == [
        [70] * 4,
        [-100] * 4,
        [-128, -100, -90, 7],
        [127, -100, -100, -100],
        [-1, -100, -100 & -90, -100 & -90 & 7],
    ]


def test_subgroups_compare_and_combine_both_words():
    calls = "subgroupXor(x)", "uint64_t(subgroupAllEqual(x))", "uint64_t(subgroupAllEqual(x << 32))"
    output = rewritten(_in_subgroup("uint64_t", calls), "core32")
    values = np.uint64([n << 32 | 5 for n in (1, 2, 4, 8)])
    found = run(output, "core32", [values, np.zeros((3, 4), np.uint64)])[1]
    assert found.tolist() == [[15 << 32] * 4, [0] * 4, [1] * 4]


@pytest.mark.parametrize("way", ["core32", "android", "webgpu"])
@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_debug_information_survives(flag, way):
    source = """
        struct Pair { int64_t big; uint8_t small[2]; };
        layout(binding = 0) buffer B { Pair pair; dvec2 d; };
        layout(binding = 0) buffer C { uint words[]; };
        shared f16vec2 halves;
        const double ratio = 1.5lf;
        int64_t sum(inout Pair p, int16_t k) { p.small[1]++; return p.big / k + p.small[0]; }
        void main() {
            Pair local = pair;
            halves = f16vec2(2);
            local.big = sum(local, int16_t(-3));
            pair = local;
            d = d.yx * ratio * halves.x;
            words[3] = 1;
        }"""
    output = rewritten(compile_glsl(PRELUDE + source, "comp", "vulkan1.1", flag), way)
    assert ("OpLine" if flag == "-g" else "DebugLine") in words_of(output) or way == "webgpu"
    before = np.array([(3 << 40, [5, 255, 9, 9], 0, 1, 2)], "i8,4u1,u4,f8,f8")
    expected = np.array([(5 - (1 << 40), [5, 0, 9, 9], 1, 6, 3)], before.dtype)
    assert run(output, way, [before])[0].tobytes() == expected.tobytes()


def _stage(stage, source):
    return compile_glsl(PRELUDE + source, stage, "vulkan1.1")


@pytest.mark.parametrize(
    ("stage", "source", "place", "way_out"),
    [
        ("vert", f"layout(location = 0) in {name} at; void main() {{ gl_Position.x = float(at); }}",
         r"at, %\d+ \(OpVariable\)", "pass it as 32-bit words")
        for name in ("double", "i64vec2", "float16_t")
    ]
    + [
        ("comp", f"""#extension GL_EXT_shader_atomic_int64 : require
            {declaration}; void main() {{ atomicAdd(n, 1ul); }}""",
         r"function main, %\d+ \(OpAtomicIAdd\)", "Use a 32-bit value")
        for declaration in ("layout(binding = 0) buffer B { uint64_t n; }", "shared uint64_t n")
    ]
    + [
        ("comp", f"{_SUBGROUPS} shared int64_t n; void main() {{ n = subgroupAdd(n); }}",
         r"function main, %\d+ \(OpGroupNonUniformIAdd\)", "move the values"),
    ],
)  # fmt: skip
def test_a_refusal_has_the_place_and_a_way_out(stage, source, place, way_out):
    with pytest.raises(UnsupportedError) as refusal:
        rewritten(_stage(stage, source), "core32")
    assert re.fullmatch(place, refusal.value.place)
    assert way_out in refusal.value.cause
