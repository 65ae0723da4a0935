"""The sum of doubles."""

from __future__ import annotations

from typing import Any

from lowtide.ops import prim
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.lemmas.softfloat.definition import (
    LEAST_EXPONENT,
    Scaled,
    Sum,
    check_the_definition,
    conclude,
    is_ordinary,
    nearest,
)
from lowtide.prove.proof import Proof, strategy
from lowtide.rules.softfloat.parts import SPARE_BITS


@strategy("fadd@64/align_add_and_round")
def total_cut_out(proof: Proof) -> None:
    """The rule's total is the exact sum rounded to odd, on a grid so fine that this is harmless."""
    argument, (a, b) = Argument(proof), proof.trace.operands

    def named(name: str) -> Any:
        return argument.term(f"align_add_and_round.{name}")

    are_ordinary = prim.all_(is_ordinary(a), is_ordinary(b))
    ordinary, special = argument.either_way(are_ordinary)
    special.show("zeros, infinities and NaNs", proof.statement.goal)

    swap = prim.ult(prim.magnitude(a), prim.magnitude(b))
    larger, smaller = (
        Scaled.of(x, 64, SPARE_BITS - 1) for x in (prim.ite(swap, b, a), prim.ite(swap, a, b))
    )
    exact, total = Sum(larger, smaller), named("total")
    ordinary.show("the alignment", prim.eq(named("aligned"), exact.aligned))
    ordinary.show("the grid", exact.is_faithful, prim.ule(exact.aligned, larger.digits))
    ordinary.hide(named("aligned"), exact.moved, exact.inexact)
    ordinary.show("the sum", prim.eq(total, exact.digits))
    is_negative = prim.slt(named("sign"), 0)
    ordinary.show("the sign", prim.eq(is_negative, exact.negative))

    rounding = argument.knowing(are_ordinary)
    exponent = argument.term(proof.trace.named("align_add_and_round.x").exponent)
    rounding.show(
        "the unit", prim.eq(larger.exponent, prim.add(exponent, LEAST_EXPONENT - SPARE_BITS))
    )
    rounding.hide(total, named("sign"), larger.exponent)
    conclude(rounding, "the rounding", nearest(is_negative, total, larger.exponent))
    check_the_definition(proof)
