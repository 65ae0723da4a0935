"""Half arithmetic, for all operands.

A solver compares a half operation with a single one quickly only if it sees that their operands
are the same numbers. So the rule's own widening, and the flushes that cannot happen, are proved
away first.
"""

from __future__ import annotations

from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import FALSE, Bool, Float, Value
from lowtide.ops.ieee import HALF, SINGLE
from lowtide.prove.proof import Proof, strategy


def _is_ordinary(x: Float) -> Bool:
    return prim.ult(prim.sub(prim.magnitude(x), 1), HALF.infinity - 1)


def _widened(x: Float) -> Float:
    return prim.fconvert["rtne"](prim.from_bits(prim.magnitude(x)), 32)


class _Case:
    """A part of the inputs, and what some terms have been shown to equal there."""

    def __init__(self, proof: Proof, *given: Bool) -> None:
        self.proof, self.given = proof, given
        self.known: dict[Any, Value] = {}

    def learn(self, what: str, term: Value, simpler: Value) -> None:
        self.proof.show(what, prim.eq(term, simpler), self.given, replace=self.known)
        self.known[self.proof.statement.terms.share(term)] = simpler

    def learn_widening(self, *operands: Float) -> None:
        """The operands are in the order in which the rule widens them."""
        for call, x in enumerate(operands):
            single = self.proof.statement.term(
                self.proof.trace.named("widened_magnitude.return", call)
            )
            self.learn("a widening", single, _widened(x))
            self.learn("a flush", prim.ult(prim.magnitude(single), SINGLE.hidden_bit), FALSE)

    def conclude(self, what: str) -> None:
        self.proof.show(what, self.proof.statement.goal, self.given, replace=self.known)


def _settle_the_specials(proof: Proof) -> Bool:
    """Prove the rule where an operand is a zero, an infinity or a NaN. Give what is left."""
    x, y = proof.trace.operands
    for operand in (x, y):
        _Case(proof, prim.not_(prim.is_finite(operand))).conclude("infinities and NaNs")
        _Case(proof, prim.eq(prim.magnitude(operand), 0)).conclude("zeros")
    return prim.all_(_is_ordinary(x), _is_ordinary(y))


@strategy("fmul@16/multiply_magnitudes_as_singles")
def product_of_ordinary_halves(proof: Proof) -> None:
    case = _Case(proof, _settle_the_specials(proof))
    case.learn_widening(*proof.trace.operands)
    case.conclude("the product")


@strategy("fadd@16/add_magnitudes_as_singles")
def sum_for_each_direction(proof: Proof) -> None:
    x, y = proof.trace.operands
    ordinary = _settle_the_specials(proof)
    direction = proof.statement.term("add_magnitudes_as_singles.direction")
    unlike = prim.xor(prim.is_negative(x), prim.is_negative(y))
    for signs, factor in ((unlike, -1.0), (prim.not_(unlike), 1.0)):
        case = _Case(proof, ordinary, signs)
        case.learn_widening(y, x)
        case.learn("the direction", direction, direction.type.literal(factor))
        case.conclude("the sum")
