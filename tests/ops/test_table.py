"""Every operation's meaning, at every width, against Python's integers and MPFR."""

import math

import pytest

from lowtide.ops.expr import OPERATIONS, Float
from lowtide.run.interpret import UndefinedBehaviourError, apply_meaning
from tests.ops import float_reference
from tests.ops.integer_reference import POISON, SIGNED, UNDEFINED, UNSIGNED, signed
from tests.support import operands
from tests.support.operands import to_bits, to_number

NAN = "a NaN"
# The meaning of these rounds twice, so it may be the float beside the nearest one.
ROUNDED_TWICE = {("frsq", 64), ("fpow", 16), ("fpow", 32)}


def reference(op, width, inputs):
    types, result = op.signature(width)
    if op.name in UNSIGNED:
        value = UNSIGNED[op.name](width, *inputs)
    elif op.name in SIGNED:
        value = SIGNED[op.name](
            width, *(signed(n, t.width) for t, n in zip(types, inputs, strict=True))
        )
    else:
        numbers = [
            float_reference.exactly(to_number(n, type.width)) if type.kind is Float else n
            for type, n in zip(types, inputs, strict=True)
        ]
        with float_reference.in_format(result.width if result.kind is Float else 64):
            value = float_reference.function_for(op.name, width)(*numbers)
        if result.kind is Float and not isinstance(value, str):
            number = float(float_reference.rounded(value, result.width))
            return NAN if math.isnan(number) else to_bits(number, result.width)
    return value if isinstance(value, str) else int(value) % 2**result.width


def meaning(op, width, inputs):
    try:
        bits = apply_meaning(op, width, inputs)
    except UndefinedBehaviourError:
        return UNDEFINED
    return POISON if bits is None else bits


def agrees(op, width, actual, expected):
    if isinstance(actual, int) and expected == NAN:
        return math.isnan(to_number(actual, op.signature(width)[1].width))
    if (op.name, width) in ROUNDED_TWICE and isinstance(actual, int) and isinstance(expected, int):
        return abs(actual - expected) <= 1
    return actual == expected


@pytest.mark.parametrize("op", OPERATIONS.values(), ids=str)
def test_the_meaning_is_the_references(op):
    for width in op.widths:
        defined = 0
        for inputs in operands.on_boundaries(op, width, 400) + operands.drawn(op, width, 300):
            actual, expected = meaning(op, width, inputs), reference(op, width, inputs)
            assert agrees(op, width, actual, expected), (width, *map(hex, inputs), actual, expected)
            defined += isinstance(actual, int)
        assert defined >= 15, f"too few operands were in the domain at {width} bits"


@pytest.mark.parametrize("op", OPERATIONS.values(), ids=str)
def test_constants_fold_to_the_reference(op):
    for width in op.widths:
        types = op.signature(width)[0]
        for inputs in operands.drawn(op, width, 20):
            if (expected := reference(op, width, inputs)) not in (POISON, UNDEFINED):
                folded = op(*(type.constant(n) for type, n in zip(types, inputs, strict=True)))
                assert agrees(op, width, folded.constant, expected), (width, *map(hex, inputs))
