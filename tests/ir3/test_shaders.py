"""What a compute shader can use besides arithmetic. The reference is lavapipe, or NumPy."""

import numpy as np
import pytest

from devtools.devices import run_lavapipe
from devtools.shaders import optimise
from tests.ir3.simulated import compiled, on_both_generations, simulator
from tests.support.modules import compute

HEADER = """
layout(local_size_x = 4) in;
layout(binding = 0) buffer Words { uint w[]; };
layout(binding = 1) buffer Floats { float f[]; };
#define i gl_GlobalInvocationID.x
"""
# Floats are small whole numbers, so that every order of the arithmetic gives the same bits.
SHADERS = {
    "struct copies": """
        struct S { uvec3 v; bool odd; float x[2]; };
        S make(uint n) { return S(uvec3(n, w[n + 8], 3), (n & 1u) != 0u, float[](f[n], 2.0)); }
        void main() {
            S both[2] = S[](make(i), make(i + 16u));
            both[w[i] & 1u].v.zy = uvec2(5, 6);
            S s = both[w[i] >> 1 & 1u];
            w[i] = s.odd ? s.v.y : s.v.z;
            f[i] = s.x[w[i] & 1u];
        }""",
    "explicit layouts": """
        layout(binding = 0, row_major) buffer View {
            uint first; uvec2 pair; mat3x2 m[2]; uvec3 v[];
        };
        void main() {
            if (i > 0u) return;
            m[1] = mat3x2(f[0], f[1], f[2], f[3], f[4], f[5]);
            m[0][first % 3u] = m[1][pair.y % 3u];
            v[first & 3u].xz = uvec2(v.length(), w.length());
        }""",
    "matrices": """
        void main() {
            mat2x3 a = mat2x3(f[8], f[9], f[10], f[11], f[12], f[i]);
            mat3 b = a * transpose(a) * 2.0 + outerProduct(a[0], a[1]);
            vec3 c = cross(b[i % 3u], a[0]) - a * vec2(1, -2);
            f[i] = dot(c, a[1]) + (c * a).y + determinant(mat2(a)) + clamp(c.x, 0.0, 1.0);
        }""",
    "vectors of conditions": """
        void main() {
            uvec4 v = uvec4(w[i], w[i + 8u], w[i + 16u], w[i + 24u]);
            bvec4 low = lessThan(v, uvec4(1u << 31)), odd = equal(v & 1u, uvec4(1));
            uvec4 picked = mix(v, v.wzyx, not(low));
            w[i] = picked.x - picked.w + uint(all(equal(low, odd).xy)) + (low.z ? ~0u : 0u);
        }""",
    "a large array": """
        void main() {
            uint table[80];
            for (uint n = 0u; n < 80u; n++) table[n] = n * w[i];
            table[w[i] % 80u] = table[79];
            w[i] = table[w[i + 8u] % 80u] + table[w[i] % 80u];
        }""",
    "a rotation in a loop": """
        void main() {
            uint a = w[i], b = w[i + 8u], c = w[i + 16u], d = 4u, e = 5u;
            for (uint n = 0u; n < i; n++) {
                uint t = a; a = b; b = c; c = t;
                t = d; d = e; e = t;
            }
            w[i] = a; w[i + 8u] = b; w[i + 16u] = c; w[i + 24u] = d * 8u + e;
        }""",
    "variables that are written late": """
        uint total;
        void halves(uint n, out uvec2 parts) { parts.x = n & 0xffffu; parts.y = n >> 16; total++; }
        void main() {
            uint earlier, unused;
            uvec2 parts;
            total = 0u;
            for (uint n = 0u; n < 4u; n++) {
                for (uint k = 0u; k < n; k++) total += earlier + parts.y;
                if (n == 0u || w[n + 8u] > w[i]) halves(w[n + 16u], parts);
                if (n % 3u == 0u) earlier = unused = parts.x;
            }
            w[i] = total;
        }""",
    "a switch of a hundred cases": "void main() { switch (w[i] % 101u) {"
    + "".join(f"case {n}u: w[i] += {n * n}u; {'break;' * (n % 3 > 0)}" for n in range(100))
    + "} }",
    "more numbers than constants": "void main() { uint x = w[i];"
    + "".join(f"x += x ^ {0x12345 * n}u;" for n in range(1100))
    + "w[i] = x; }",
    "atomics": """
        layout(binding = 0) buffer Signed { int s[]; };
        void main() {
            uint x = w[i + 8u];
            atomicAdd(w[0], x); atomicAnd(w[1], x); atomicOr(w[2], x); atomicXor(w[3], x);
            atomicMin(w[4], x); atomicMax(w[5], x);
            atomicMin(s[6], int(x)); atomicMax(s[7], int(x));
            w[i + 16u] = atomicExchange(w[i + 24u], x) + atomicAdd(w[i + 32u], 1u);
        }""",
}


def buffers():
    random = np.random.default_rng(0)
    words = random.integers(0, 1 << 32, 64, np.uint32)
    return [words, random.integers(-9, 10, 64).astype(np.float32)]


def assert_agrees(spirv, generation, arrays, groups=2):
    expected = run_lavapipe(spirv, arrays, groups)
    assert any((new != old).any() for new, old in zip(expected, arrays, strict=True))
    results = simulator(generation)(spirv, arrays, groups)
    assert [array.tolist() for array in results] == [array.tolist() for array in expected]


@on_both_generations
@pytest.mark.parametrize("name", SHADERS)
def test_shader(name, generation):
    assert_agrees(compute(HEADER + SHADERS[name]), generation, buffers())


@pytest.mark.parametrize("env", ["vulkan1.0", "vulkan1.3"])
@pytest.mark.parametrize("name", ["struct copies", "explicit layouts", "a rotation in a loop"])
def test_optimised_modules_of_other_versions(name, env):
    spirv = optimise(compute(HEADER + SHADERS[name], env), "-O", "--preserve-bindings")
    assert_agrees(spirv, "a6xx", buffers())


def test_compare_and_exchange():
    source = "void main() { w[i + 8u] = atomicCompSwap(w[i], w[i] + (i & 1u), 77u); }"
    assert_agrees(compute(HEADER + source), "a6xx", buffers())


def test_a_large_array_goes_to_private_memory():
    text, counted, _ = compiled(compute(HEADER + SHADERS["a large array"]), "a6xx")
    assert "@pvtmem 320" in text
    assert counted.registers < 20


@on_both_generations
def test_invocation_ids(generation):
    source = """
        layout(local_size_x = 3, local_size_y = 2, local_size_z = 2) in;
        layout(binding = 0) buffer Ids { uvec4 ids[]; };
        void main() {
            uvec3 size = gl_NumWorkGroups * gl_WorkGroupSize, id = gl_GlobalInvocationID;
            uint at = 2u * ((id.z * size.y + id.y) * size.x + id.x);
            ids[at] = uvec4(gl_LocalInvocationID, gl_LocalInvocationIndex);
            ids[at + 1u] = uvec4(gl_WorkGroupID, gl_NumWorkGroups.y);
        }"""
    assert_agrees(compute(source), generation, [np.zeros(12 * 12 * 8, np.uint32)], (2, 3, 2))


@on_both_generations
def test_normalize_is_within_its_bound(generation):
    source = """void main() {
        vec2 v = normalize(vec2(f[i], f[i + 8u] + 10.0));
        f[i] = v.x; f[i + 8u] = v.y;
    }"""
    words, floats = buffers()
    _, result = simulator(generation, "high")(compute(HEADER + source), [words, floats], 2)
    exact = np.array([floats[:8], floats[8:16] + 10], np.float64)
    # 4.5 ULP for the root, 2.5 for the reciprocal, and the product's rounding.
    np.testing.assert_allclose(result[:16], (exact / np.hypot(*exact)).ravel(), 8 * 2.0**-23)


@on_both_generations
@pytest.mark.parametrize("form", ["Unorm4x8", "Snorm4x8", "Unorm2x16", "Snorm2x16"])
def test_normalized_integers(form, generation):
    kind, count = form[0].replace("S", "i").lower(), int(form[5])
    field = np.iinfo(f"{kind}{4 // count}")
    source = f"""
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Words {{ uint w[]; }};
        layout(binding = 1) buffer Vectors {{ vec{count} v[]; }};
        void main() {{
            uint i = gl_LocalInvocationIndex, word = w[i];
            w[i] = pack{form}(v[i]);
            v[i] = unpack{form}(word);
        }}"""
    random = np.random.default_rng(0)
    fields = random.integers(field.min, field.max + 1, 64 * count).astype(field.dtype)
    fields[:4] = field.max, field.min, -field.max if field.min else 0, 0
    floats = random.uniform(-1.5, 1.5, 64 * count).astype(np.float32)
    packed, unpacked = simulator(generation)(compute(source), [fields, floats])
    clamped = np.clip(floats, -1 if field.min else 0, 1)
    assert packed.tolist() == np.rint(clamped * np.float32(field.max)).tolist()
    exact = np.maximum(fields / field.max, -1)
    assert unpacked[:4].tolist() == exact[:4].tolist()
    np.testing.assert_allclose(unpacked, exact, 2.0**-23)  # Two roundings.


@on_both_generations
def test_radians_and_degrees(generation):
    source = "void main() { f[i] = radians(f[i]); f[i + 8u] = degrees(f[i + 8u]); }"
    words, floats = buffers()
    _, result = simulator(generation)(compute(HEADER + source), [words, floats], 2)
    wide = floats.astype(np.float64)
    exact = [*np.radians(wide[:8]), *np.degrees(wide[8:16])]
    np.testing.assert_allclose(result[:16], exact, 2.0**-23)


@on_both_generations
def test_options_of_lowering(generation):
    source = """
        layout(local_size_x_id = 0) in;
        layout(constant_id = 1) const uint SHIFT = 33;
        layout(push_constant) uniform Push { uint divisor; };
        layout(binding = 0) buffer Words { uint w[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            w[i] = (w[i] << w[i] + (SHIFT + 1u)) / divisor + (w[i] >> SHIFT);
        }"""
    run = simulator(generation, spec="0=3", push_constants="0,1", semantics="wgsl")
    words = [1, 9, 40, 7]
    result, _ = run(compute(source), [np.array(words, np.uint32), np.zeros(1, np.uint32)])
    assert result.tolist() == [(n << (n + 34) % 32) + (n >> 1) for n in words[:3]] + [7]
