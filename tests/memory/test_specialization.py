"""--spec, --push-constants, and specialization constants that the target cannot have."""

import numpy as np
import pytest

from devtools import devices
from devtools.layouts.compare import options_for
from lowtide.driver import lower_bytes
from lowtide.errors import UnsupportedError, UsageError
from tests.support.memory import WAYS, rewritten, run
from tests.support.modules import compute, count_of, lowered, words_of

WIDE = """
    layout(constant_id = 3) const int64_t big = -5000000000l;
    layout(constant_id = 4) const double scale = 0.1lf;
    layout(constant_id = 5) const int8_t small = int8_t(-3);
    layout(constant_id = 6) const bool flag = true;
    layout(constant_id = 7) const uint word = 9;
    const int64_t derived = big * 3 + small;
    layout(binding = 0) buffer B { int64_t x; double y; int64_t z; };
    void main() { x = derived; y = scale; z = flag ? word : 1; }"""
LENGTHS = """layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const uint n = 3;
    shared uint16_t table[n * 2 + 1];
    layout(binding = 0) buffer B { uint x[]; };
    void main() {
        uint i = gl_LocalInvocationIndex;
        table[i] = uint16_t(65535 - i);
        barrier();
        x[i] = table[gl_WorkGroupSize.x - 1 - i] + table.length();
    }"""


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (["defaults"], (-15000000003, 0.1, 9)),
        (["3=0x100000001", "defaults", "4=-2.5e-320", "6=false"], (0x300000000, -2.5e-320, 1)),
        (["3=1", "4=1", "5=-128"], (-125, 1.0, 9)),
    ],
)
def test_frozen_constants_have_their_values(spec, expected, way):
    output = rewritten(compute(WIDE), way, spec=spec)
    assert count_of("SpecId", output) == (0 if "defaults" in spec else 2)
    assert run(output, way, [np.zeros(1, "i8,f8,i8")])[0].item() == expected


def test_a_constant_of_a_missing_width_is_refused_with_the_way_out():
    with pytest.raises(UnsupportedError) as refusal:
        rewritten(compute(WIDE), "core32", spec=["3=1", "5=1"])
    assert refusal.value.place.startswith("scale, %")
    assert "--spec 4=VALUE" in refusal.value.cause


@pytest.mark.parametrize("setting", ["5=256", "7=1.5", "6=2", "4=fast"])
def test_a_value_must_fit_its_constant(setting):
    with pytest.raises(UsageError, match=f"--spec {setting[0]}"):
        rewritten(compute(WIDE), "core32", spec=[setting, "defaults"])


def test_an_unknown_id_gets_a_note():
    notes = lower_bytes(compute(WIDE), options_for("core32", spec=["defaults", "99=1"])).notes
    assert notes == ["--spec 99: the module has no specialization constant 99"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("env", ["vulkan1.1", "vulkan1.3"])
def test_lengths_and_workgroup_sizes_are_frozen(env, way):
    output = rewritten(compute(LENGTHS, env), way, spec=["0=3", "1=4"])
    assert not [word for word in words_of(output) if "Spec" in word]
    assert run(output, way, [np.zeros(4, np.uint32)])[0].tolist() == [65542, 65543, 65544, 0]


def test_the_host_can_still_set_a_length():
    output = rewritten(compute(LENGTHS), "core32")
    (x,) = devices.run_lavapipe(output, [np.zeros(4, np.uint32)], spec={0: 2, 1: 5})
    assert x.tolist() == [65545, 65546, 0, 0]


def test_webgpu_says_that_a_length_needs_spec():
    notes = lower_bytes(compute(LENGTHS), options_for("webgpu")).notes
    assert any("length" in note and "--spec" in note for note in notes)


@pytest.mark.parametrize("way", WAYS)
def test_arithmetic_on_constants_follows_the_host(way):
    spirv = compute("""
        layout(constant_id = 0) const int n = -7;
        const int half_n = n / 2;
        const ivec2 pair = ivec2(half_n, n >> 1).yx;
        const int64_t wide = int64_t(n) << 33;
        int kept = half_n + 1;
        layout(binding = 0) buffer B { ivec2 x; int y, z; };
        int helper() { return n < 0 ? half_n : pair.x; }
        void main() { x = pair; y = helper() * kept; z = int(wide >> 32); }""")
    output, zeros = rewritten(spirv, way), [np.zeros(4, np.int32)]
    assert ("OpSpecConstantOp" in words_of(output)) == (way in ("core32", "android"))
    assert run(output, way, zeros)[0].tolist() == [-4, -3, 6, -14]
    assert devices.run_lavapipe(output, zeros, spec={0: 9})[0].tolist() == [4, 4, 20, 18]


PUSHED = """
    layout(push_constant) uniform P { layout(offset = 8) uint64_t big; uint8_t b[3]; mat2 m; };
    layout(binding = 0) buffer B { uint64_t x; float y; uint i; };
    void main() { x = big + b[i]; y = m[1][0]; }"""


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("env", ["vulkan1.0", "vulkan1.3"])
def test_push_constants_move_to_a_buffer_at_the_same_offsets(env, way):
    output = rewritten(compute(PUSHED, env), way, push_constants="0,1")
    assert "PushConstant" not in words_of(output)
    pushed = np.array([(0, 2**40 - 1, [1, 2, 3, 4], 0, [5, 6, 7, 8])], "u8,u8,4u1,u4,4f4")
    result = run(output, way, [np.array([(0, 0, 2)], "u8,f4,u4"), pushed])[0]
    assert result.item() == (2**40 + 2, 7, 2)


def test_push_constants_cannot_take_a_used_binding():
    with pytest.raises(UnsupportedError, match="set 0, binding 0"):
        rewritten(compute(PUSHED), "webgpu", push_constants="0,0")


def test_webgpu_says_that_push_constants_need_their_option():
    (note,) = lower_bytes(compute(PUSHED), options_for("webgpu")).notes
    assert "--push-constants" in note


def test_a_frozen_length_must_hold_the_elements_that_are_taken():
    module = compute("""layout(constant_id = 0) const uint N = 4;
        layout(binding = 0) buffer B { uint u; };
        uint[N] made() { uint all[N]; all[u] = 1; return all; }
        void main() { u = made()[3]; }""")
    assert lowered(module, "core32", spec={0: 4})
    with pytest.raises(UnsupportedError, match=r"OpCompositeExtract.*element 3.*only 3"):
        lowered(module, "core32", spec={0: 3})
