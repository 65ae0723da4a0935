"""Every operation on doubles, as each preset plans it, against MPFR on the laxest hardware."""

import functools
import itertools
import math
import operator
import random

import gmpy2
import numpy as np
import pytest

from lowtide.ops import prim
from lowtide.ops.expr import F64, OPERATIONS, Float, walk
from lowtide.ops.floating import fadd, fdiv, ffma, fmul, frcp, frsq, fsub
from lowtide.ops.languages import DIVISIONS
from lowtide.ops.table import parse_name
from lowtide.plan.search import plan_for
from lowtide.plan.template import facts_for, part_types
from lowtide.prove import samples
from lowtide.prove.compiled import Kernel
from lowtide.prove.expand import Expansion
from lowtide.prove.hardware import Hardware
from lowtide.prove.terms import unknowns
from lowtide.target.options import make_options
from lowtide.target.profile import preset_names
from tests.support import hard_doubles

RANDOM_CASES, HARD_CASES = 2000, 4000
MODES = {
    "rtne": gmpy2.RoundToNearest,
    "rtz": gmpy2.RoundToZero,
    "ru": gmpy2.RoundUp,
    "rd": gmpy2.RoundDown,
}
MPFR = gmpy2.ieee(64)
EDGES = [0.0, 5e-324, 2.0**-1022 - 5e-324, 2.0**-1022, 0.5, 1.0, 1.5, 2.0**53 - 1]
EDGES += [math.nextafter(math.inf, 0), math.inf, math.nan]
HARD = {
    "fadd": hard_doubles.sum_,
    "fsub": hard_doubles.sum_,
    "fmul": hard_doubles.product,
    "ffma": hard_doubles.fused,
    "fdiv": hard_doubles.quotient,
    "fsqrt": hard_doubles.root,
}


def in_order(*numbers):
    """The numbers that are not NaNs, sorted with -0 below +0."""
    kept = (x for x in numbers if not math.isnan(x))
    return sorted(kept, key=lambda x: (x, math.copysign(1, x))) or [math.nan]


def ranked(position):
    return lambda *xs: None if any(map(math.isnan, xs)) else in_order(*xs)[position]


def clamp(x, low, high):
    return ranked(1)(x, low, high) if repr(in_order(low, high)[0]) == repr(low) else None


def modulus(a, b):
    rest = float(MPFR.fmod(a, b))
    if rest and math.copysign(1, a) != math.copysign(1, b):
        rest = float(MPFR.add(rest, b))
    return math.copysign(rest, b)


def smoothstep(low, high, x):
    if (t := clamp(float(MPFR.div(MPFR.sub(x, low), MPFR.sub(high, low))), 0.0, 1.0)) is None:
        return None
    return MPFR.mul(MPFR.mul(t, t), MPFR.sub(3.0, MPFR.mul(t, 2.0)))


def scaled(x, exponent):
    # MPFR's own exponents end near 2^30, and no double survives a step of 5000.
    steps = max(-5000, min((exponent ^ 2**31) - 2**31, 5000))
    return MPFR.mul_2exp(x, steps) if steps >= 0 else MPFR.div_2exp(x, -steps)


# Each gives None where the operation is undefined.
REFERENCES = {
    "fadd": MPFR.add,
    "fsub": MPFR.sub,
    "fmul": MPFR.mul,
    "ffma": MPFR.fma,
    "fdiv": MPFR.div,
    "fsqrt": MPFR.sqrt,
    "frcp": lambda x: MPFR.div(1.0, x),
    "frsq": lambda x: MPFR.div(1.0, MPFR.sqrt(x)),
    "frem": MPFR.fmod,
    "fmod": modulus,
    "ftrunc": MPFR.rint_trunc,
    "ffloor": MPFR.rint_floor,
    "fceil": MPFR.rint_ceil,
    "fround": MPFR.rint,
    "fround_even": MPFR.rint,
    "ffract": lambda x: MPFR.sub(x, MPFR.rint_floor(x)),
    "fmodf": lambda x: MPFR.modf(x)[1],
    "ldexp": scaled,
    "frexp_sig": lambda x: MPFR.frexp(x)[1],
    "frexp_exp": lambda x: MPFR.frexp(x)[0] if math.isfinite(x) else None,
    "flrp": lambda a, b, t: MPFR.add(MPFR.mul(a, MPFR.sub(1.0, t)), MPFR.mul(b, t)),
    "fsmoothstep": smoothstep,
    "fneg": operator.neg,
    "fabs": abs,
    "fsign": lambda x: None if math.isnan(x) else math.copysign(x != 0, x),
    "fflush": lambda x: x * 0 if abs(x) < 2.0**-1022 else x,
    "fstep": lambda edge, x: float(not x < edge),
    "fcsel": lambda condition, yes, no: yes if condition else no,
    "fisnan": math.isnan,
    "fisinf": math.isinf,
    "feq": operator.eq,
    "flt": operator.lt,
    "fge": operator.ge,
    "fneu": operator.ne,
    "fneo": lambda a, b: a < b or a > b,
    "fequ": lambda a, b: not (a < b or a > b),
    "fltu": lambda a, b: not a >= b,
    "fgeu": lambda a, b: not a < b,
    "fmin": ranked(0),
    "fmax": ranked(-1),
    "fmin3": ranked(0),
    "fmid3": ranked(1),
    "fmax3": ranked(-1),
    "fclamp": clamp,
    "fsat": lambda x: clamp(x, 0.0, 1.0),
    "nmin": lambda a, b: in_order(a, b)[0],
    "nmax": lambda a, b: in_order(a, b)[-1],
    "nclamp": lambda x, low, high: None if high < low else in_order(in_order(x, low)[-1], high)[0],
}


def conversion(op, width):
    """The reference for a name such as `i2f64_rtz` or `f2u8_wgsl`."""
    source, kind, variant = op.name[0], op.name[2], op.name.partition("_")[2]
    new = op.signature(width)[1].width
    if kind == "f":
        context, sign = gmpy2.ieee(new), (source == "i") << width - 1
        context.round = MODES[variant or "rtne"]
        return lambda x: gmpy2.mpfr(x if source == "f" else (x ^ sign) - sign, 0, context=context)
    low, high = (0, 2**new - 1) if kind == "u" else (-(2 ** (new - 1)), 2 ** (new - 1) - 1)
    if variant == "wgsl" and float(high) > high:
        high = int(math.nextafter(high, 0))

    def truncated(x):
        if math.isfinite(x) and low <= int(x) <= high:
            return int(x)
        return (0 if math.isnan(x) else low if x < 0 else high) if variant else None

    return truncated


def bits_of(numbers, type):
    if type.kind is Float:
        size = type.width // 8
        return np.array([*map(float, numbers)], f"f{size}").view(f"u{size}").astype(np.uint64)
    return np.array([int(n) & type.mask for n in numbers], np.uint64)


def numbers_of(bits, type):
    size = type.width // 8
    return (bits.astype(f"u{size}").view(f"f{size}") if type.kind is Float else bits).tolist()


def operands_for(op, width):
    """A column of bits for each operand: edge-heavy ones, hard ones, and all mixes of edges."""
    types, generator = op.signature(width)[0], np.random.default_rng(5)
    columns = [samples.edge_heavy(generator, type, RANDOM_CASES) for type in types]
    rows = []
    if set(types) == {F64}:
        rows += itertools.product([*EDGES, *(-x for x in EDGES)], repeat=len(types))
    if hard := HARD.get(op.name, hard_doubles.narrowing if types == (F64,) else None):
        rows += map(hard, [random.Random(5)] * HARD_CASES)
    if op.name == "ldexp":
        steps = range(-2100, 2101)
        rows += ((x, n) for x in (5e-324, -1.5, 1 + 2.0**-52, 2.0**1023) for n in steps)
    return [
        np.concatenate([columns[n], bits_of([row[n] for row in rows], type)])
        for n, type in enumerate(types)
    ]


def with_answers(op, width, columns):
    """The operands for which the operation is defined, and the bits of its results."""
    types, result = op.signature(width)
    reference = REFERENCES.get(op.name) or conversion(op, width)
    answers = list(map(reference, *map(numbers_of, columns, types)))
    defined = np.array([answer is not None for answer in answers])
    assert defined.sum() > len(answers) // 10
    return [x[defined] for x in columns], bits_of(itertools.compress(answers, defined), result)


@functools.cache
def cases_for(op, width):
    return with_answers(op, width, operands_for(op, width))


def run(plan, template, columns):
    """A sequence's results, with each liberty of the hardware taken at random."""
    errors = {op: plan.native[op, 32].ulp for op in (frcp, frsq) if (op, 32) in plan.native}
    expansion = Expansion(Hardware(errors, specials=False))
    results = [expansion.term(result) for result in template.results]
    sound = prim.all_(*map(expansion.defined, template.results), expansion.safe())
    parts = [
        column >> np.uint64(32 * n) & np.uint64(part.mask)
        for column, type in zip(columns, template.op.signature(template.width)[0], strict=True)
        for n, part in enumerate(part_types(type, plan.registers))
    ]
    inputs = dict(zip(template.parameters, parts, strict=True))
    generator = np.random.default_rng(6)
    inputs = {
        x: inputs[x] if x in inputs else samples.uniform(generator, x.width, len(parts[0]))
        for x in unknowns([sound, *results])
    }
    is_sound, *words = Kernel(list(inputs), [sound, *results])(*inputs.values())
    assert is_sound.all(), "poison or undefined behaviour"
    return sum(word.astype(np.uint64) << np.uint64(32 * n) for n, word in enumerate(words))


def assert_right(plan, template, columns, expected):
    got = run(plan, template, columns)
    right = got == expected
    if template.type.kind is Float:
        right |= np.isnan([numbers_of(x, template.type) for x in (got, expected)]).all(axis=0)
    wrong = [[hex(x[n]) for x in (*columns, got, expected)] for n in np.flatnonzero(~right)[:3]]
    assert not wrong, f"{plan.name}: each row has the operands, the result and MPFR's"


def plan_of(preset):
    return plan_for(make_options(preset))


DOUBLE_OPERATIONS = [
    f"{op}@{width}"
    for op in OPERATIONS.values()
    for width in op.widths
    if op.native != "free" and F64 in (*op.signature(width)[0], op.signature(width)[1])
]


@pytest.mark.parametrize("name", DOUBLE_OPERATIONS)
def test_each_sequence_agrees_with_mpfr(name):
    op, width = parse_name(name)
    distinct = {}
    for plan in map(plan_of, preset_names()):
        template = plan.template(op, width)
        steps = tuple(step.op.name for step in template.steps)
        errors = tuple(plan.native[x, 32].ulp for x in (frcp, frsq) if x.name in steps)
        if template.rules:
            distinct[steps, errors] = plan, template
    assert distinct
    for plan, template in distinct.values():
        assert_right(plan, template, *cases_for(op, width))


@pytest.mark.parametrize("name", ["fadd", "fmul", "fdiv", "ffma"])
@pytest.mark.parametrize("constant", [-0.0, 5e-324, 2.0, -0.1, math.inf])
def test_a_constant_operand_folds_rightly(name, constant):
    op, plan = OPERATIONS[name], plan_of("core32")
    columns = operands_for(op, 64)
    columns[1] = np.resize(bits_of([constant], F64), len(columns[0]))
    known = [None, int(columns[1][0]), None][: len(columns)]
    template = plan.template(op, 64, facts_for(op.signature(64)[0], known, plan.registers))
    assert_right(plan, template, *with_answers(op, 64, columns))


def is_arithmetic(step):
    return step.op in (fadd, fsub, fmul, fdiv, ffma) and step.width == 32


@pytest.mark.parametrize("preset", ["webgpu", "gles3"])
def test_no_sequence_needs_no_contraction(preset):
    """No sum or product of singles feeds another, so there is nothing to fuse or to regroup.

    The remainders divide integers, and the proofs of those rules allow any regrouping.
    """
    templates = (plan_of(preset).template(*parse_name(name)) for name in DOUBLE_OPERATIONS)
    for rule in {rule for x in templates for rule in x.rules if rule.op not in DIVISIONS}:
        for step in filter(is_arithmetic, walk([rule.body(*rule.parameters())])):
            assert step.op is not ffma and not any(map(is_arithmetic, step.args)), rule


# The first four are lowtide's own limits. The others are the lengths of Mesa 26.3's sequences.
LIMITS = {"fadd@64": 90, "fmul@64": 90, "fdiv@64": 140, "fsqrt@64": 85}
LIMITS |= {"ffma@64": 213, "ffloor@64": 501, "flt@64": 32, "f2f32@64": 63, "f2f64@32": 36}


@pytest.mark.parametrize("name", LIMITS)
def test_cost_on_core32(name):
    assert plan_of("core32").template(*parse_name(name)).cost <= LIMITS[name]
