"""Instructions that mix components: dot and matrix products, and GLSL's geometric functions.

Each is a formula over lists of traced values. A matrix is its columns, one after another.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lowtide.ir.grammar import Glsl, Op
from lowtide.ir.module import Inst
from lowtide.ops.boundary import select
from lowtide.ops.convert import f2f, resized
from lowtide.ops.expr import F32, Float, Int
from lowtide.ops.floating import fabs, fadd, fdiv, flt, fmul, frcp, fsqrt, fsub
from lowtide.ops.integer import ibitfield_extract, ilt, ubitfield_extract, ult
from lowtide.passes.arithmetic import check_nearest
from lowtide.passes.builder import Builder
from lowtide.passes.job import Job
from lowtide.rules.divide import sign_mask
from lowtide.spirv.opmap import GLSL

Vector = Sequence[Any]


def _sum(terms: Sequence[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def dot(a: Vector, b: Vector) -> Any:
    return _sum([x * y for x, y in zip(a, b, strict=True)])


def _columns(matrix: Vector, rows: int) -> list[Vector]:
    return [matrix[at : at + rows] for at in range(0, len(matrix), rows)]


def _product(left: Vector, right: Vector, inner: int) -> list[Float]:
    """The matrix product, where `left` has `inner` columns and `right` as many rows."""
    rows = len(left) // inner
    return [
        dot(left[row::rows], column) for column in _columns(right, inner) for row in range(rows)
    ]


def _length(x: Vector) -> Float:
    return fabs(x[0]) if len(x) == 1 else fsqrt(dot(x, x))


def _normalize(x: Vector) -> list[Float]:
    length = _length(x)
    return [component / length for component in x]


def _cross(a: Vector, b: Vector) -> list[Float]:
    return [a[i] * b[j] - b[i] * a[j] for i, j in ((1, 2), (2, 0), (0, 1))]


def _face_forward(normal: Vector, incident: Vector, reference: Vector) -> list[Float]:
    faces = flt(dot(reference, incident), 0.0)
    return [select(faces, n, -n) for n in normal]


def _reflect(incident: Vector, normal: Vector) -> list[Float]:
    twice = dot(normal, incident) * 2.0
    return [i - twice * n for i, n in zip(incident, normal, strict=True)]


def _refract(incident: Vector, normal: Vector, ratio: Vector) -> list[Float]:
    width = incident[0].width
    eta = ratio[0] if ratio[0].width == width else f2f[width](ratio[0])
    cosine = dot(normal, incident)
    k = 1.0 - eta * eta * (1.0 - cosine * cosine)
    bend, reflected = eta * cosine + fsqrt(k), flt(k, 0.0)
    return [
        select(reflected, 0.0, eta * i - bend * n) for i, n in zip(incident, normal, strict=True)
    ]


class _Minors:
    """Determinants of a square matrix's submatrices, each worked out once."""

    def __init__(self, matrix: Vector) -> None:
        self.size = math.isqrt(len(matrix))
        self.columns = _columns(matrix, self.size)
        self.all = tuple(range(self.size))
        self._known: dict[tuple[tuple[int, ...], tuple[int, ...]], Float] = {}

    def of(self, columns: tuple[int, ...], rows: tuple[int, ...]) -> Float:
        if len(columns) == 1:
            return self.columns[columns[0]][rows[0]]  # type: ignore[no-any-return]
        if (columns, rows) not in self._known:
            # Expanding along the column whose neighbour is gone leaves the 2 x 2 minors of
            # columns 0 and 1 or of 2 and 3, which all the cofactors of a 4 x 4 matrix share.
            at = next((n for n, c in enumerate(columns) if c ^ 1 not in columns), 0)
            rest = _without(columns, columns[at])
            terms = [self.columns[columns[at]][r] * self.of(rest, _without(rows, r)) for r in rows]
            total = terms[0]
            for n, term in enumerate(terms[1:], 1):
                total = total - term if n % 2 else total + term
            self._known[columns, rows] = total
        return self._known[columns, rows]


def _without(indices: tuple[int, ...], index: int) -> tuple[int, ...]:
    return tuple(other for other in indices if other != index)


def _determinant(matrix: Vector) -> list[Float]:
    minors = _Minors(matrix)
    return [minors.of(minors.all, minors.all)]


def _inverse(matrix: Vector) -> list[Float]:
    minors = _Minors(matrix)
    scale = frcp(minors.of(minors.all, minors.all))
    scales = scale, -scale
    return [
        minors.of(_without(minors.all, row), _without(minors.all, column))
        * scales[(row + column) % 2]
        for column in minors.all
        for row in minors.all
    ]


def _mixed_dot(a: Vector, b: Vector, total: Vector) -> list[Float]:
    width = total[0].width
    x, y = ([n if n.width == width else f2f[width](n) for n in side] for side in (a, b))
    return [dot(x, y) + total[0]]


_SUMS = (fadd, fsub, fmul)
# Each formula, and the operations that it depends on.
FORMULAS: dict[int, tuple[Callable[..., Sequence[Float]], Sequence[Any]]] = {
    Op.Dot: (lambda a, b: [dot(a, b)], _SUMS),
    Op.OuterProduct: (lambda a, b: _product(a, b, 1), _SUMS),
    Op.MatrixTimesVector: (lambda m, v: _product(m, v, len(v)), _SUMS),
    Op.VectorTimesMatrix: (lambda v, m: _product(v, m, len(v)), _SUMS),
    Op.MatrixTimesMatrix: (_product, _SUMS),
    Op.FDot2MixAcc32VALVE: (_mixed_dot, ()),
    Op.FDot2MixAcc16VALVE: (_mixed_dot, ()),
    GLSL + Glsl.Length: (lambda x: [_length(x)], (*_SUMS, fsqrt)),
    GLSL + Glsl.Distance: (lambda a, b: [_length(list(map(fsub, a, b)))], (*_SUMS, fsqrt)),
    GLSL + Glsl.Normalize: (_normalize, (*_SUMS, fsqrt, fdiv)),
    GLSL + Glsl.Cross: (_cross, _SUMS),
    GLSL + Glsl.FaceForward: (_face_forward, _SUMS),
    GLSL + Glsl.Reflect: (_reflect, _SUMS),
    GLSL + Glsl.Refract: (_refract, (*_SUMS, fsqrt)),
    GLSL + Glsl.Determinant: (_determinant, _SUMS),
    GLSL + Glsl.MatrixInverse: (_inverse, (*_SUMS, fdiv)),
}
# Whether each side is signed.
INTEGER_DOTS = {
    Op.SDot: (True, True),
    Op.UDot: (False, False),
    Op.SUDot: (True, False),
    Op.SDotAccSat: (True, True),
    Op.UDotAccSat: (False, False),
    Op.SUDotAccSat: (True, False),
}
CODES = frozenset({*FORMULAS, *INTEGER_DOTS})


def suspect_codes(job: Job) -> set[int]:
    """The codes that may need lowering even where the target has all their types."""
    widths = [
        type.width for type in job.carriers.registers if type.kind is Float and type is not F32
    ]
    suspect = {code for code in FORMULAS if any(_lacks_parts(job, code, w) for w in widths)}
    return suspect | (INTEGER_DOTS.keys() if job.lacks("integer_dot") else set())


def _lacks_parts(job: Job, code: int, width: int) -> bool:
    """Every driver has these at 32 bits. At another width it needs the operations inside them."""
    return width != 32 and any((op, width) not in job.profile.native for op in FORMULAS[code][1])


def rewrite(b: Builder, inst: Inst, code: int, operands: list[int]) -> bool:
    if code in INTEGER_DOTS:
        return _rewrite_integer_dot(b, inst, code)
    shapes = [b.types[inst.type], *map(b.types.of, operands)]
    scalar = shapes[0].scalar
    forced = any(shape.id in b.carriers.affected for shape in shapes)
    if not forced and not (scalar and _lacks_parts(b.job, code, scalar.width)):
        return False
    check_nearest(b, b.scalar_type(shapes[1]))
    formula = FORMULAS[code][0]
    if code == Op.MatrixTimesMatrix:
        formula = functools.partial(_product, inner=shapes[1].count)
    b.define(inst, b.evaluate(formula, *map(b.read, operands)))
    return True


def _rewrite_integer_dot(b: Builder, inst: Inst, code: int) -> bool:
    operands, signs = inst.ids(), INTEGER_DOTS[code]
    types = [inst.type, *(b.types.of(operand).id for operand in operands)]
    if b.carriers.affected.isdisjoint(types) and not b.job.lacks("integer_dot"):
        return False
    width = b.scalar_type(b.types[inst.type]).width

    def extended(side: Vector, is_signed: bool) -> list[Int]:
        if len(side) == 1:  # Four bytes packed in a word.
            extract = ibitfield_extract if is_signed else ubitfield_extract
            side = [extract(side[0], at, 8) for at in range(0, 32, 8)]
        return [resized(x, width, is_signed) for x in side]

    def formula(left: Vector, right: Vector, accumulator: Vector = ()) -> list[Int]:
        total = dot(extended(left, signs[0]), extended(right, signs[1]))
        return [_saturating_sum(total, accumulator[0], signs[0]) if accumulator else total]

    b.define(inst, b.evaluate(formula, *map(b.read, operands)))
    return True


def _saturating_sum(a: Int, b: Int, is_signed: bool) -> Int:
    total = a + b
    if not is_signed:
        return select(ult(total, a), -1, total)
    # A signed sum overflows when its sign differs from both operands'.
    extreme = sign_mask(a) ^ (a.type.mask >> 1)
    return select(ilt((total ^ a) & (total ^ b), 0), extreme, total)
