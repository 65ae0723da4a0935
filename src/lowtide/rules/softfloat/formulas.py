"""Functions of doubles that are defined as a few other operations, each rounded."""

from __future__ import annotations

from lowtide.ops.expr import Float
from lowtide.ops.floating import ffract, flrp, frcp, fround, frsq, fsmoothstep, fsqrt, fsub
from lowtide.rules import float32
from lowtide.rules.registry import add_rule, rule

add_rule(fsub, 64, float32.add_the_negation)
add_rule(ffract, 64, float32.subtract_floor)
add_rule(fround, 64, float32.round_ties_to_even)
add_rule(flrp, 64, float32.weigh_both_ends)
add_rule(fsmoothstep, 64, float32.hermite_polynomial)


@rule(frcp, 64)
def divide_one(x: Float, /) -> Float:
    """Divide 1 by it."""
    return x.type.literal(1.0) / x


@rule(frsq, 64)
def invert_the_root(x: Float, /) -> Float:
    """Take the root, and then its reciprocal."""
    return frcp(fsqrt(x))
