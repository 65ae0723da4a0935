"""Half arithmetic, for all operands.

A solver compares a half operation with a single one quickly only if it sees that their operands
are the same numbers. So the rule's own widening, and the flushes that cannot happen, are proved
away first.
"""

from __future__ import annotations

from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import FALSE, I32, Bool, Float, Value, Word
from lowtide.ops.floating import fmul
from lowtide.ops.ieee import SINGLE
from lowtide.prove.expand import Expansion
from lowtide.prove.lemmas.softfloat.definition import is_ordinary
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.solvers import NotProvedError
from lowtide.prove.statement import Statement, is_acceptable
from lowtide.prove.terms import conjunction
from lowtide.rules.half_arithmetic import FINE_STEP


def _widened(x: Float) -> Float:
    return prim.fconvert["rtne"](prim.from_bits(prim.magnitude(x)), 32)


class _Case:
    """A part of the inputs, and what some terms have been shown to equal there."""

    def __init__(self, proof: Proof, *given: Bool, statement: Statement | None = None) -> None:
        self.proof, self.given, self.statement = proof, given, statement or proof.statement
        self.known: dict[Any, Value] = {}

    def learn(self, what: str, term: Value, simpler: Value) -> None:
        self.proof.show(what, prim.eq(term, simpler), self.given, replace=self.known)
        self.known[term] = simpler

    def learn_no_flush(self, single: Float) -> None:
        is_tiny = prim.ult(prim.magnitude(single), SINGLE.hidden_bit)
        self.learn("a flush", self.statement.terms.share(is_tiny), FALSE)

    def learn_widening(self, *operands: Float) -> None:
        """The operands are in the order in which the rule widens them."""
        for call, x in enumerate(operands):
            single = self.statement.term(self.proof.trace.named("widened_magnitude.return", call))
            self.learn("a widening", single, _widened(x))
            self.learn_no_flush(single)

    def conclude(self, what: str) -> None:
        self.proof.show(what, self.statement.goal, self.given, replace=self.known)


def _settle_the_specials(proof: Proof) -> Bool:
    """Prove the rule where an operand is a zero, an infinity or a NaN. Give what is left."""
    x, y = proof.trace.operands
    for operand in (x, y):
        _Case(proof, prim.not_(prim.is_finite(operand))).conclude("infinities and NaNs")
        _Case(proof, prim.eq(prim.magnitude(operand), 0)).conclude("zeros")
    return prim.all_(is_ordinary(x), is_ordinary(y))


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


def _within(bits: Word, low: Word | int, high: Word | int) -> Bool:
    return prim.all_(prim.ule(low, bits), prim.ule(bits, high))


def _is_moderate(bits: Word) -> Bool:
    """The bits are those of a single that is far from being flushed or overflowing."""
    return _within(bits, SINGLE.encode(2.0**-42), SINGLE.encode(2.0**42))


def _extreme_estimate(proof: Proof, estimate: Any, direction: int) -> tuple[Word, Bool]:
    """A bound on a product with an approximate factor, and that all its floats are moderate."""
    factor, approximation = estimate.args if estimate.op is fmul else (estimate, estimate)
    if approximation.op not in proof.rule.assumes:
        raise NotProvedError("the estimate is not a product with an approximate factor")
    exact = Expansion()
    # Below a power of two, a last place of the exact value is two floats wide.
    reach = int(2 * proof.rule.assumes[approximation.op]) + 2
    pushed = prim.add(prim.to_bits(exact.term(approximation)), direction * reach)
    product = prim.fmul(exact.term(factor), prim.from_bits(pushed))
    bound = prim.add(prim.to_bits(product), direction)
    floats = [prim.to_bits(exact.term(x)) for x in (factor, *approximation.args)]
    return bound, conjunction(map(_is_moderate, [*floats, pushed, bound]))


@strategy("fdiv@16/correct_an_estimated_quotient", "fsqrt@16/correct_an_estimated_root")
def at_both_extremes_of_the_estimate(proof: Proof) -> None:
    """The estimate is the one step in which the hardware's liberties show.

    It lies between two bounds, and gives the same point of the fine grid as one of them does. So
    a sweep of the rule at both bounds, with exact steps, covers all hardware.
    """
    trace = proof.trace
    estimate, near = (trace.named(f"_on_fine_grid.{name}") for name in ("estimate", "bits"))

    def on_grid(bits: Word) -> Any:
        return Expansion(cuts={estimate: prim.from_bits(bits)}).term(near)

    def are_close(low: Word, high: Word) -> Bool:
        return _within(on_grid(high), on_grid(low), prim.add(on_grid(low), FINE_STEP))

    low, actual, high = (I32.parameter() for _ in range(3))
    is_either = prim.any_(*(prim.eq(on_grid(actual), on_grid(bound)) for bound in (low, high)))
    between = [_is_moderate(low), _is_moderate(high), _within(actual, low, high)]
    proof.show("the grid", is_either, [*between, are_close(low, high)])

    cuts = {near: on_grid(actual)}
    lax = Statement(trace, cuts)
    exact = Expansion(cuts=cuts, terms=lax.terms)
    case = _Case(proof, _is_moderate(actual), statement=lax)
    case.learn_no_flush(lax.term("_on_fine_grid.return"))
    widened = [estimate.args[0], *estimate.args[1].args]
    for value in dict.fromkeys([*widened, trace.named("_nudged.reached"), trace.root]):
        case.learn("an exact step", lax.term(value), exact.term(value))
        if value is not trace.root:
            case.learn_no_flush(lax.term(value))
    proof.show("safety", lax.sound, case.given, replace=case.known)

    (low, low_fits), (high, high_fits) = (_extreme_estimate(proof, estimate, n) for n in (-1, 1))
    results = [Expansion(cuts={near: on_grid(bound)}).term(trace.root) for bound in (low, high)]
    right = [is_acceptable(proof.rule, result, lax.expected, trace.operands) for result in results]
    proof.sweep("both extremes", prim.all_(low_fits, high_fits, are_close(low, high), *right))
    proof.earn("lemma+sweep")
