"""Inputs that other lowerings get wrong, on every preset that has a sequence for them."""

import math
from fractions import Fraction

import numpy as np
import pytest

from lowtide.ops.table import parse_name
from lowtide.plan.search import plan_for
from lowtide.run.interpret import run_lowered
from lowtide.target.options import make_options
from lowtide.target.profile import preset_names
from tests.support.operands import to_bits


def remainder(name, width, x, y):
    """A row for positive operands, whose result comes from exact fractions."""
    a, b = (np.array(number, f"f{width // 8}").item() for number in (x, y))
    exact = float(Fraction(a) % Fraction(b))
    return f"{name}@{width}", (to_bits(a, width), to_bits(b, width)), to_bits(exact, width)


FAULTS = [
    # Rounding twice, through a single. In the second a finite result became infinity.
    ("f2f16_rtne@64", (0x3FF0020000400000,), 0x3C01),
    ("f2f16_rtne@64", (0x40EFFDFFFFFFFFFF,), 0x7BFF),
    # The step to a single ignored the mode.
    ("f2f16_rtz@64", (0x3FEFFFFFFFFFFFFF,), 0x3BFF),
    ("f2f16_rtz@64", (to_bits(2.0**128, 64),), 0x7BFF),
    # The floor formula: a rounded quotient, one just below 1, and one that overflows.
    *(
        remainder(name, *row)
        for name in ("fmod", "frem")
        for row in [(32, 1e9, 7), (32, 41, 41), (32, 1e30, 1e-10), (64, 1e22, 7)]
    ),
]


def lowering(name, target=None):
    return plan_for(make_options(target, lower=name)), *parse_name(name)


def pushed(steps):
    """Hardware whose reciprocals and inverse roots are off by so many floats."""
    return lambda step, _, exact: exact + steps * (step.op.name in ("frcp", "frsq"))


@pytest.mark.parametrize("target", preset_names())
def test_past_faults(target):
    for name, operands, expected in FAULTS:
        for steps in (-2, 0, 2):
            result = run_lowered(*lowering(name, target), operands, pushed(steps))
            assert result == expected, (name, *map(hex, operands))


@pytest.mark.parametrize(("asked", "other"), [(32, 64), (64, 32)])
@pytest.mark.parametrize("name", ["fmod", "frem"])
def test_a_remainder_is_lowered_at_the_width_asked_and_no_other(name, asked, other):
    plan, op, _ = lowering(f"{name}@{asked}")
    assert not plan.is_native(op, asked)
    assert plan.is_native(op, other)


@pytest.mark.parametrize("steps", [-2, 2])
def test_half_quotients_and_roots_round_right_beside_a_tie(steps):
    # 3 / 2 and 5 / 2 of the smallest denormal are ties. The root of 4 - 2^-9 is 2^-24 below one.
    rows = [("fdiv@16", (3, 0x4000), 2), ("fdiv@16", (5, 0x4000), 2)]
    rows += [("fsqrt@16", (0x43FF,), to_bits(math.sqrt(4 - 2**-9), 16))]
    for name, operands, expected in rows:
        assert run_lowered(*lowering(name, "core32"), operands, pushed(steps)) == expected
