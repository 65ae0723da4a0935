"""Seeded GLSL with branches, loops and calls, in which every result is defined."""

import random
import re

INVOCATIONS = 8
INPUTS, OUTPUTS = 8, 16  # Words for each invocation.
# Inexact results go to a buffer of their own and decide nothing. Each has Vulkan's bound in ULP.
INEXACT = {
    "F / (abs(F) + 1.0)": 2.5,
    "inversesqrt(abs(F) + 1.0)": 2,
    "sqrt(abs(F) + 1.0)": 4.5,
    "log2(abs(F) + 3.0)": 3,
    "exp2(F * 0.0009765625)": 5,
}

_HEADER = f"""
layout(local_size_x = {INVOCATIONS}) in;
layout(binding = 0) buffer Inputs {{ uint inputs[]; }};
layout(binding = 1) buffer Outputs {{ uint outputs[]; }};
layout(binding = 2) buffer Bytes {{ uint8_t bytes[]; }};
layout(binding = 3) buffer Inexact {{ float inexact[]; }};
uint g = 5u;
"""
# Each function has these. A float stays a multiple of 1/4 below 2^10, so its arithmetic is exact.
_LOCALS = """
uint id = gl_GlobalInvocationID.x, c = a ^ 0x9e3779b9u, d = inputs[id * 8u + 2u];
uint64_t w = pack64(uvec2(inputs[id * 8u + 3u], b));
float f = float(d & 255u);
uvec3 v = uvec3(a, b, d);
uint t[4] = uint[](b, 7u, d, a);
"""
_WORDS = ["a", "b", "c", "d", "g", "v.x", "v.z"]
# In a form, U is a uint, B a bool, W a uint64_t and F a float.
_FORMS = {
    "U": [
        *(f"(U {operator} U)" for operator in "+-*^&|"),
        *("(U / max(U, 1u))", "(U % max(U, 1u))", "(U / 10u)", "(U % 7u)", "(U * 1000u)"),
        *("uint(int(U) / int((U >> 9) + 1u))", "uint(int(U) / -7)", "uint(abs(int(U)))"),
        *("(U << (U & 31u))", "(U >> 7 & 255u)", "(U << 5 | U)", "uint(int(U) >> 3)", "(~U)"),
        *("(B ? U : U)", "uint(B)", "min(U, U)", "uint(findMSB(U))", "uint(bitCount(U))"),
        *("t[U & 3u]", "v[U % 3u]", "inputs[id * 8u + (U & 7u)]", "uint(bytes[id * 3u + 1u])"),
        *("uint(W)", "uint(W >> 32)", "uint(int(F))", "uint(uint16_t(U) * uint16_t(U))"),
        *("bitfieldInsert(U, U, int(U & 15u), 9)", "((U & 4095u) * (U & 255u) + U)"),
    ],
    "B": [
        *("(U < U)", "(int(U) >= int(U))", "((U & 1u) == 0u)", "((U & 6u) != 0u)", "(F < F)"),
        *("(B && B)", "(B || B)", "(!B)", "(W > W)", "any(lessThan(v, uvec3(U)))"),
    ],
    "W": ["(W + W)", "(W * W)", "(W / (W | 1ul))", "(W >> (U & 63u))", "uint64_t(U)"],
    "F": ["float(U & 255u)", "(fract(F) * 3.0 - floor(F * 0.25))", "(-abs(F))", "max(F, F)"],
}
_INEXACT_STORES = [f"inexact[id * {len(INEXACT)}u + {n}u] = {x};" for n, x in enumerate(INEXACT)]


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = []
        self.counters = 0

    def leaf(self, kind):
        if kind == "U" and self.random.random() < 0.2:
            return f"{self.random.getrandbits(self.random.choice([2, 9, 16, 32]))}u"
        return self.random.choice({"U": _WORDS, "B": ["(a < d)"], "W": ["w"], "F": ["f"]}[kind])

    def fill(self, form, depth=2):
        def expression(kind):
            if not depth or (kind != "B" and self.random.random() < 0.25):
                return self.leaf(kind)
            return self.fill(self.random.choice(_FORMS[kind]), depth - 1)

        return re.sub(r"\b[UBWF]\b", lambda found: expression(found[0]), form)

    def block(self, depth, exits):
        statements = [self.statement(depth, exits) for _ in range(self.random.randint(1, 3))]
        if self.random.random() < 0.4:
            statements.append(f"if ({self.fill('B')}) {self.random.choice(exits)};")
        return "{ " + "\n".join(statements) + " }"

    def statement(self, depth, exits):
        if depth and self.random.random() < 0.6:
            return self.control(depth - 1, exits)
        x, y = self.random.sample(_WORDS[:4], 2)
        forms = [
            *(f"{x} += U;", f"{x} ^= U;", "g += U;", "w += W;", "f = F;", "t[d & 3u] = U;"),
            *("v = v.yzx;", "v[c % 3u] = U;", f"{{ uint s = {x}; {x} = {y}; {y} = s; }}"),
            *("bytes[id * 3u + a % 3u] = uint8_t(U);", "outputs[id * 16u + 15u] += U;"),
            *(f"{{ uint r = {name}({x}, U); {y} += r; }}" for name in self.functions * 2),
        ]
        return self.fill(self.random.choice([*forms, *self.random.sample(_INEXACT_STORES, 2)]))

    def control(self, depth, exits):
        self.counters += 1
        n, test, kind = f"n{self.counters}", self.fill("B"), self.random.randrange(6)
        if kind < 2:
            return f"if ({test}) " + " else ".join(
                self.block(depth, exits) for _ in range(kind + 1)
            )
        if kind == 2:
            labels = ["default:", "case 0u:", "case 1u: case 4u:", "case 3u:"]
            inner = [*exits, "break"]
            cases = (
                f"{label} {self.block(depth, inner)} {self.random.choice(['break;', ''])}"
                for label in self.random.sample(labels, 3)
            )
            return f"switch ({self.fill('U')} % 6u) {{ {' '.join(cases)} }}"
        body = self.block(depth, [*exits, "break", "continue"])
        return [
            f"for (uint {n} = 0u; {n} < (b & 3u); {n}++) {body}",
            f"{{ uint {n} = 0u; do {body} while (++{n} < 3u && {test}); }}",
            f"{{ uint {n} = 0u; while (true) {{ if ({n}++ > (c & 2u)) break; {body} }} }}",
        ][kind - 3]


def random_program(seed):
    writer, lines = _Writer(seed), [_HEADER]
    for name, depth in (("inner", 1), ("outer", 2)):
        body = writer.block(depth, ["return a + c"])
        result = "a ^ b ^ c ^ d ^ uint(w) ^ t[b & 3u] ^ v.y"
        lines.append(f"uint {name}(inout uint a, uint b) {{ {_LOCALS} {body} return {result}; }}")
        writer.functions.append(name)
    results = [*_WORDS, "v.y", "uint(w)", "uint(w >> 32)", "uint(int(f * 4.0))"]
    results += [f"t[{n}]" for n in range(4)]
    lines += [
        "void main() {",
        "uint first = gl_GlobalInvocationID.x * 8u, a = inputs[first], b = inputs[first + 1u];",
        _LOCALS,
        *map(writer.fill, _INEXACT_STORES),
        *(writer.control(2, ["d += 1u"]) for _ in range(2)),
        *(f"outputs[id * 16u + {n}u] = {result};" for n, result in enumerate(results)),
        "}",
    ]
    return "\n".join(lines)
