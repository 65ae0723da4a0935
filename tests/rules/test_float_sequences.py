"""What the planner makes of the float rules on each preset, run on the evaluator."""

import math

import pytest

from lowtide.ops.expr import OPERATIONS, Float, walk
from lowtide.ops.floating import fadd, ffma, fmul, fsub
from lowtide.ops.integer import umod
from lowtide.plan.search import plan_for
from lowtide.run.interpret import UndefinedBehaviourError, apply_meaning, evaluate, run_lowered
from lowtide.target.options import make_options
from lowtide.target.profile import preset_names
from tests.support import operands
from tests.support.operands import to_number

FLOAT_KEYS = [
    (op, width)
    for op in OPERATIONS.values()
    for width in op.widths
    if op.native != "free"
    and any(type.kind is Float for type in (*op.signature(width)[0], op.signature(width)[1]))
]


def plan_of(preset):
    return plan_for(make_options(preset))


def distinct_plans(op, width, presets):
    """One plan for each different sequence that these presets have for an operation."""
    found = {}
    for plan in map(plan_of, presets):
        if not plan.is_native(op, width):
            template = plan.template(op, width)
            found.setdefault((template.rules, *(step.op for step in template.steps)), plan)
    return found.values()


def expected_of(op, width, inputs):
    try:
        return apply_meaning(op, width, inputs)
    except UndefinedBehaviourError:
        return None


def is_close(actual, expected, width, inputs):
    """The prover measures the bounds. This only tells a formula from a wrong one."""
    numbers = [abs(to_number(bits, width)) for bits in (expected, *inputs)]
    if width == 32 and not all(2**-100 < x < 2**100 for x in numbers if 0 < x < math.inf):
        return True
    return abs(actual - expected) <= (1 if width == 16 else 256)


def is_right(template, inputs, actual, expected):
    if actual == expected or actual is None:
        return actual == expected
    op, width, type = template.op, template.width, template.type
    if type.kind is Float and all(math.isnan(to_number(n, type.width)) for n in (actual, expected)):
        return True
    if any(rule.error for rule in template.rules):
        return is_close(actual, expected, width, inputs)
    if not template.rules or not (accepts := template.rules[0].accepts):
        return False
    constants = (t.constant(n) for t, n in zip(op.signature(width)[0], inputs, strict=True))
    return evaluate([accepts(type.constant(actual), *constants)], {}) == [1]


@pytest.mark.parametrize("op", dict(FLOAT_KEYS), ids=str)
def test_every_planned_sequence_gives_the_meaning(op):
    for width in (width for other, width in FLOAT_KEYS if other is op):
        cases = operands.on_boundaries(op, width, 16) + operands.drawn(op, width, 16)
        meanings = [(inputs, expected_of(op, width, inputs)) for inputs in cases]
        for plan in distinct_plans(op, width, preset_names()):
            template = plan.template(op, width)
            for inputs, expected in meanings:
                if expected is not None:
                    actual = run_lowered(plan, op, width, inputs)
                    place = plan.name, width, *map(hex, inputs)
                    assert is_right(template, inputs, actual, expected), (place, actual, expected)


@pytest.mark.parametrize(
    "op", [op for op in dict(FLOAT_KEYS) if op.signature(op.widths[0])[0][1:]], ids=str
)
def test_a_constant_operand_changes_no_result(op):
    plan = plan_of("core32")
    for width in (width for other, width in FLOAT_KEYS if other is op):
        if plan.is_native(op, width):
            continue
        for number, inputs in enumerate(operands.drawn(op, width, 6)):
            if (expected := expected_of(op, width, inputs)) is not None:
                actual = run_lowered(plan, op, width, inputs, constant=[number % len(inputs)])
                assert is_right(plan.template(op, width), inputs, actual, expected), (width, inputs)


def regroupable(template):
    """Pairs of steps that a compiler could reassociate or distribute. Fusing is in every proof."""
    arithmetic = (fadd, fsub, fmul, ffma)
    return [
        (step.op, arg.op)
        for step in walk(template.results)
        if step.op in arithmetic
        for arg in step.args
        if arg.op in arithmetic and not (step.op in (fadd, fsub) and arg.op is fmul)
    ]


@pytest.mark.parametrize("preset", ["webgpu", "gles3"])
def test_no_exact_sequence_can_be_regrouped_where_no_contraction_is_lost(preset):
    plan = plan_of(preset)
    templates = [plan.template(op, width) for op, width in FLOAT_KEYS]
    # The proof of long division allows for every grouping of its steps.
    division = set(regroupable(plan.template(umod, 64)))
    assert [t.name for t in templates if t.has_loop and set(regroupable(t)) - division] == []
    assert [t.name for t in templates if not t.has_loop and regroupable(t)] == []


def test_a_formula_can_be_regrouped():
    assert regroupable(plan_of("nv50").template(OPERATIONS["fsmoothstep"], 32))
