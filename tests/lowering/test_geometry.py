"""GLSL's vector and matrix functions on doubles and halves, against numpy's extended floats."""

import numpy as np
import pytest

from devtools.devices import run_lavapipe
from tests.support.modules import compute, lowered, widths_of


def norm(x):
    return np.sqrt(x @ x)


def refract(incident, normal, eta):
    k = 1 - eta**2 * (1 - (normal @ incident) ** 2)
    return eta * incident - (eta * (normal @ incident) + np.sqrt(k)) * normal


def smoothstep(x):
    t = np.clip((x + 1) / 2, 0, 1)
    return t * t * (3 - 2 * t)


# GLSL for a vector of four, and the same from vectors a and b and matrices m and n.
FUNCTIONS = {
    "V(dot(a, b), length(a), distance(a, b), length(a.x))": lambda a, b, m, n: [
        *(a @ b, norm(a), norm(a - b), abs(a[0]))
    ],
    "normalize(a)": lambda a, b, m, n: a / norm(a),
    "V(cross(a.xyz, b.xyz), 0)": lambda a, b, m, n: [*np.cross(a[:3], b[:3]), 0],
    "reflect(a, b)": lambda a, b, m, n: a - 2 * (a @ b) * b,
    "refract(a, b, S(0.5))": lambda a, b, m, n: refract(a, b, 0.5),
    "faceforward(a, b, a)": lambda a, b, m, n: a if a @ b < 0 else -a,
    "mix(a, b, S(0.25))": lambda a, b, m, n: 0.75 * a + 0.25 * b,
    "smoothstep(S(-1), S(1), a)": lambda a, b, m, n: smoothstep(a),
    "inversesqrt(abs(a))": lambda a, b, m, n: 1 / np.sqrt(abs(a)),
    "m * a": lambda a, b, m, n: m @ a,
    "a * m": lambda a, b, m, n: a @ m,
    "(m * n)[1]": lambda a, b, m, n: (m @ n)[:, 1],
    "(transpose(m) * S(2) - matrixCompMult(m, n))[2]": lambda a, b, m, n: (2 * m.T - m * n)[:, 2],
    "outerProduct(a, b)[3]": lambda a, b, m, n: a * b[3],
    "V(M3x2(m) * M2x3(n) * a.xy, 0, 0)": lambda a, b, m, n: [*m[:2, :3] @ n[:3, :2] @ a[:2], 0, 0],
    "V(determinant(m), determinant(M3(m)), determinant(M2(m)), 0) / S(16)": lambda a, b, m, n: [
        *(np.linalg.det(m[:k, :k].astype("f8")) / 16 for k in (4, 3, 2)),
        0,
    ],
    "V(inverse(M3(m)) * a.xyz, (inverse(M2(m)) * a.xy).y)": lambda a, b, m, n: [
        *np.linalg.solve(m[:3, :3].astype("f8"), a[:3].astype("f8")),
        np.linalg.solve(m[:2, :2].astype("f8"), a[:2].astype("f8"))[1],
    ],
    "inverse(m) * a": lambda a, b, m, n: np.linalg.solve(m.astype("f8"), a.astype("f8")),
}
TYPES = {"f8": ("float64_t", "f64", 1e-14), "f2": ("float16_t", "f16", 2e-2)}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("expression", FUNCTIONS)
def test_function(expression, dtype):
    scalar, prefix, tolerance = TYPES[dtype]
    source = f"""#define S {scalar}
        #define V {prefix}vec4
        {"".join(f"#define M{n} {prefix}mat{n}{chr(10)}" for n in ("2", "3", "4", "2x3", "3x2"))}
        layout(binding = 0) buffer B {{ V a, b; M4 m; layout(row_major) M4 n; V result; }};
        void main() {{ result = {expression}; }}"""
    output = lowered(compute(source), "core32")
    assert widths_of(output) <= {"Int 32", "Float 32"}
    data = np.random.default_rng(4).uniform(-1, 1, (11, 4))
    data[2:6] += 2 * np.eye(4)  # Well conditioned.
    data = data.astype(dtype)
    wide = data.astype(np.longdouble)
    expected = FUNCTIONS[expression](wide[0], wide[1], wide[2:6].T, wide[6:10])
    assert abs(run_lavapipe(output, [data])[0][10] - expected).max() < tolerance
