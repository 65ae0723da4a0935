"""Minima, maxima and clamps of floats.

A solver normalises a float before it compares it, which hides that comparisons are transitive. So
each comparison is first shown to be one of integers.
"""

from __future__ import annotations

from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Float, Int, Value, type_of
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.terms import name_of, rewrite


def _rank(x: Float) -> Int:
    """A signed integer that orders numbers as they are ordered, with -0 just below +0."""
    bits = prim.to_bits(x)
    return prim.ite(prim.is_negative(x), prim.xor(bits, x.type.mask >> 1), bits)


def _compared(name: str, a: Float, b: Float) -> Bool:
    numbers = prim.not_(prim.any_(prim.is_nan(a), prim.is_nan(b)))
    zeros = prim.all_(prim.eq(prim.magnitude(a), 0), prim.eq(prim.magnitude(b), 0))
    if name == "feq":
        return prim.all_(numbers, prim.any_(zeros, prim.eq(a, b)))
    return prim.all_(numbers, prim.not_(zeros), prim.slt(_rank(a), _rank(b)))


def _on_integers(term: Value, args: list[Any]) -> Value | None:
    return _compared(name, *args) if (name := name_of(term)) in ("flt", "feq") else None


@strategy("fm??3@*", "[fn]clamp@*")
def compared_as_integers(proof: Proof) -> None:
    a, b = (type_of(Float, proof.rule.width).parameter() for _ in range(2))
    for name, compare in (("flt", prim.flt), ("feq", prim.feq)):
        proof.show("the order of floats", prim.eq(compare(a, b), _compared(name, a, b)))
    goal, given = rewrite([proof.statement.goal, proof.statement.given], _on_integers)
    proof.show("the rule", goal, [given])
