"""Folding decides conditions and trims sequences after they are proved, so it is trusted."""

import random

import pytest

from lowtide.ops.expr import OPERATIONS
from lowtide.run.interpret import UndefinedBehaviourError, apply_meaning, evaluate

FOLDING = [name for name, op in OPERATIONS.items() if op.bound or op.simplify]


def some_bits(draw, type):
    power = 1 << draw.randrange(type.width)
    plain = [0, 1, -1, power, power - 1, -power, draw.randrange(67), draw.getrandbits(type.width)]
    return draw.choice(plain) & type.mask


def partly_known(draw, types):
    """Constants, unknowns of which only some bits may be set, and repeats of earlier operands."""
    operands = []
    for type in types:
        repeats = [x for x in operands if x.type is type]
        fresh = [type.constant(some_bits(draw, type)), type.parameter(some_bits(draw, type))]
        operands.append(draw.choice([*fresh, *fresh, type.parameter(), *repeats]))
    return operands


@pytest.mark.parametrize("name", FOLDING)
def test_folding_keeps_the_meaning_and_bounds_the_bits(name):
    op, draw, checked = OPERATIONS[name], random.Random(0), 0
    for _ in range(600):
        width = draw.choice(op.widths)
        operands = partly_known(draw, op.signature(width)[0])
        inputs = {
            id(x): x.ones & draw.choice([-1, some_bits(draw, x.type)])
            for x in operands
            if x.constant is None
        }
        try:
            meant = apply_meaning(op, width, evaluate(operands, inputs))
        except UndefinedBehaviourError:
            continue
        if meant is not None:
            folded, checked = op(*operands), checked + 1
            assert evaluate([folded], inputs) == [meant], (operands, inputs)
            assert meant & ~folded.ones == 0, (operands, inputs)
    assert checked > 50
