"""What the proofs trust: each back end's reading of the primitives, against the evaluator's."""

import random

import numpy as np
import pytest

from lowtide.ops import prim
from lowtide.ops.convert import f2i, f2u, fits_integer
from lowtide.ops.expr import BOOL, F32, F64, I8, I32, OPERATIONS, Float, walk
from lowtide.prove import compiled, integers, smt
from lowtide.prove.digits import Digits
from lowtide.prove.hardware import DIRECTED
from lowtide.prove.proof import Proof
from lowtide.prove.samples import edge_heavy
from lowtide.prove.solvers import NotProvedError
from lowtide.prove.terms import conjunction, value_at
from lowtide.rules import all_rules

# These two become conditions before a back end sees them.
CONDITIONS = {"defined_if", "safe_if"}
# To a solver these are unknown functions.
TRANSCENDENTALS = {"fexp", "fexp2", "flog", "flog2"}
EXACT_ON_INTEGERS = "add sub mul udiv urem shl lshr ashr eq ult slt zext sext ite".split()  # noqa: SIM905


def _signatures():
    """The types at which each primitive occurs in a meaning or in the model of hardware."""
    found = {name: {} for name in prim.PRIMITIVES.keys() - CONDITIONS}
    for op in OPERATIONS.values():
        for width in op.widths:
            for term in walk([op.meaning(*(x.parameter() for x in op.signature(width)[0]))]):
                if term.op and term.op.name in found:
                    found[term.op.name][term.type, *(x.type for x in term.args)] = None
    for name, directed in DIRECTED.items():
        found[directed.name][F32, BOOL, *[F32] * (3 if name == "ffma" else 2)] = None
    for mode in ("ru", "rd"):
        found[f"fconvert_{mode}"][F32, F64] = None
        for name in ("from_signed", "from_unsigned"):
            found[f"{name}_{mode}"][F32, I32] = None
    return dict(sorted(found.items()))


SIGNATURES = _signatures()


def cases(name, signature, count):
    """Constant operands, and the evaluator's result for each."""
    generator, (result, *types) = np.random.default_rng(1), signature
    columns = [
        edge_heavy(generator, x if x.width <= 64 else I32, 4 * count).tolist() for x in types
    ]
    found = []
    for row in zip(*columns, strict=True):
        operands = [type.constant(bits) for type, bits in zip(types, row, strict=True)]
        truncates = name in ("to_signed", "to_unsigned")
        if truncates and not fits_integer(operands[0], result.width, name == "to_signed").constant:
            continue
        found.append((operands, prim.PRIMITIVES[name].build(result, operands)))
    return found[:count]


def pinned(name, signature, count):
    """Facts that fix the operands of many applications, and the claim that all are right."""
    facts, claims = [], []
    for operands, result in cases(name, signature, count):
        unknowns = [x.type.parameter() for x in operands]
        facts += map(prim.eq, unknowns, operands)
        claims.append(prim.eq(prim.PRIMITIVES[name].build(result.type, unknowns), result))
    return facts, conjunction(claims)


@pytest.mark.parametrize("solver", ["bitwuzla", "z3"])
@pytest.mark.parametrize("name", sorted(SIGNATURES.keys() - TRANSCENDENTALS))
def test_the_bit_solvers_compute_each_primitive(name, solver):
    assert SIGNATURES[name]
    parts = [pinned(name, types, 4 + 32 // len(SIGNATURES[name])) for types in SIGNATURES[name]]
    facts, right = [x for part, _ in parts for x in part], conjunction(x for _, x in parts)
    assert smt.satisfy([*facts, right], solver, 30) is not None
    assert smt.satisfy([*facts, prim.not_(right)], solver, 30) is None


@pytest.mark.parametrize("name", SIGNATURES)
def test_compiled_code_computes_each_primitive(name):
    for result, *types in SIGNATURES[name]:
        if all(type.width in (1, 8, 16, 32, 64) for type in (result, *types)):
            unknowns = [type.parameter() for type in types]
            kernel = compiled.Kernel(unknowns, [prim.PRIMITIVES[name].build(result, unknowns)])
            operands, expected = zip(*cases(name, (result, *types), 200), strict=True)
            (got,) = kernel(*np.array([[x.constant for x in row] for row in operands], "u8").T)
            assert got.tolist() == [x.constant for x in expected], (result, types)


@pytest.mark.parametrize("name", EXACT_ON_INTEGERS)
def test_the_integer_solver_computes_each_primitive(name):
    for signature in SIGNATURES[name]:
        if all(type.kind is not Float and type.width in (1, 8, 32) for type in signature):
            facts, right = pinned(name, signature, 2)
            assert integers.satisfy([*facts, right], 30) is not None
            assert integers.satisfy([*facts, prim.not_(right)], 30) is None


def random_term(draw, leaves, depth):
    if not depth:
        return draw.choice([*leaves, *leaves, I8.constant(draw.choice([1, 3, 7, 15, 128, -2, -1]))])
    a, b = (random_term(draw, leaves, draw.randrange(depth)) for _ in range(2))
    plain = (prim.add, prim.sub, prim.mul, prim.udiv, prim.urem, prim.and_, prim.or_, prim.xor)
    return draw.choice(
        [
            *(step(a, b) for step in plain),
            *(step(a, prim.and_(b, 7)) for step in (prim.shl, prim.lshr, prim.ashr)),
            prim.ite(draw.choice([prim.ult, prim.slt, prim.eq])(a, b), a, leaves[0]),
            prim.zext(prim.lshr(prim.mul(prim.sext(a, 16), prim.zext(b, 16)), 8), 8),
        ]
    )


def test_the_integer_solver_never_rules_out_what_happens():
    """It simplifies by bounds and by earlier facts, so give it ranges and compound terms."""
    draw, solved = random.Random(0), 0
    for _ in range(50):
        point = {
            I8.parameter(): draw.choice([0, 1, 127, 128, 255, *draw.randbytes(6)]) for _ in "xy"
        }
        facts = [prim.ule(x, draw.randint(bits, 255)) for x, bits in point.items()]
        facts += [prim.ule(draw.randint(0, bits), x) for x, bits in point.items()]
        term = random_term(draw, list(point), 3)
        facts += [prim.eq(term, value_at(term, point)), *map(prim.eq, point, point.values())]
        try:
            assert integers.satisfy(facts, 5) is not None
            solved += 1
        except NotProvedError:
            pass
    assert solved > 25


@pytest.mark.parametrize("name", ["udiv@32/quotient_by_floats", "udiv@64/quotient_by_four_digits"])
def test_the_bounds_on_digits_hold_on_modelled_hardware(name):
    (proof,) = (Proof(rule) for rule in all_rules() if rule.name == name)
    digits, statement = Digits(proof), proof.statement
    steps = [step for step in walk([proof.trace.root]) if step.op in (f2u[32], f2i[32])]
    bounds = conjunction(digit.is_truncated() for digit in digits.digits)
    ((inputs, (given, *values)),) = proof.run([statement.given, *map(statement.term, steps)], 200)
    columns = inputs | dict(zip(map(digits.statement.term, steps), values, strict=True))
    for row in np.flatnonzero(given):
        assert value_at(bounds, {x: int(column[row]) for x, column in columns.items()})
