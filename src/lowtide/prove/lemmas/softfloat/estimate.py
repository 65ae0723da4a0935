"""The first estimate of a quotient or a root, bounded by a sweep over all singles it may meet."""

from __future__ import annotations

from collections.abc import Callable

from lowtide.ops import prim
from lowtide.ops.expr import F32, Bool, Float, Int, Word, type_of
from lowtide.ops.ieee import DOUBLE, SINGLE
from lowtide.prove.expand import Expansion
from lowtide.prove.lemmas.softfloat.algebra import Algebra
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.proof import Proof
from lowtide.prove.solvers import NotProvedError
from lowtide.prove.statement import Statement
from lowtide.prove.whole import Whole

LAST_PLACE = 256  # Of a single below 2^32.
# An estimate's weight, times the top word, falls short of its ideal by this much.
LEAST_SHORTFALL, MOST_SHORTFALL = 2**34, 2**45


def _allowed(exact: Float, ulp: float) -> list[Word]:
    """The bits of two singles, between which lie all that are within `ulp` of a positive double."""
    binade = prim.from_bits(prim.and_(prim.to_bits(exact), DOUBLE.infinity))
    errors = (prim.fmul(binade, side * ulp / SINGLE.hidden_bit) for side in (-1, 1))
    return [prim.to_bits(prim.fconvert["rtne"](prim.fadd(exact, x), 32)) for x in errors]


def _neighbours(single: Float) -> tuple[Word, Word]:
    """Bounds on a word that was rounded to this single, which is from 2^30 to 2^32."""
    bits = prim.to_bits(single)
    significand = prim.or_(prim.and_(bits, SINGLE.hidden_bit - 1), SINGLE.hidden_bit)
    scale = prim.sub(prim.lshr(bits, SINGLE.fraction_bits), SINGLE.bias + SINGLE.fraction_bits)
    word = prim.shl(significand, scale)
    above = prim.ite(prim.nonzero(word), prim.add(word, LAST_PLACE - 1), -1)
    return prim.sub(word, LAST_PLACE - 1), above


class Estimate:
    """Arguments about a rule in which the estimate is any single that the rule's assumption allows.

    `rough` is the word made of it, and `top` the word that it is for, which is at least `least`.
    """

    def __init__(self, proof: Proof, top: str, least: int) -> None:
        self.proof, self.least = proof, least
        self._step = proof.trace.named("_low_estimate.estimate")
        self._rough = proof.trace.named("_low_estimate.return")
        if self._step.op not in proof.rule.assumes:
            raise NotProvedError(f"the rule assumes no bound for {self._step.op}")
        self._free = F32.parameter()
        self.argument = Argument(proof, Statement(proof.trace, {self._step: self._free}))
        self.top, self.rough = self.argument.term(top), self.argument.term(self._rough)

    def _is_close(
        self, rough: Word, bounds: tuple[Word, Word], weigh: Callable[[Int], Int], ideal: int
    ) -> Bool:
        weight, (low, high) = weigh(prim.zext(rough, 64)), (prim.zext(x, 64) for x in bounds)
        return prim.all_(
            prim.ule(ideal - MOST_SHORTFALL, prim.mul(weight, low)),
            prim.ule(prim.mul(prim.add(weight, 1), high), ideal - LEAST_SHORTFALL),
        )

    def _exactly(self, estimate: Float) -> tuple[Word, Bool]:
        """The word that exact hardware makes of an estimate, and that nothing there is amiss."""
        exact = Expansion(cuts={self._step: estimate})
        rough = exact.term(self._rough)
        return rough, prim.all_(exact.defined(self._rough), exact.safe(), prim.nonzero(rough))

    def bound(self, weigh: Callable[[Int], Int], ideal: int) -> Argument:
        """Know that weigh(rough) * top is a little below `ideal`. Both words are then hidden."""
        argument, ulp = self.argument, self.proof.rule.assumes[self._step.op]
        first, last = SINGLE.encode(float(self.least)), SINGLE.encode(2.0**32)

        def sweep(single: Float) -> None:
            low, high = _allowed(self._step.op.meaning(prim.fconvert["rtne"](single, 64)), ulp)
            # The range is up to 3 * ulp singles long: below a power of two, an ULP spans two.
            steps = prim.zext(type_of(Int, int(3 * ulp + 1).bit_length()).parameter(), 32)
            bits = prim.add(low, steps)
            rough, is_sound = self._exactly(
                prim.from_bits(prim.ite(prim.ult(bits, high), bits, high))
            )
            is_covered = prim.ule(prim.sub(high, low), steps.args[0].type.mask)
            is_close = self._is_close(rough, _neighbours(single), weigh, ideal)
            self.proof.sweep("the estimate", prim.all_(is_covered, is_sound, is_close))

        offset = type_of(Int, (last - first).bit_length() - 1).parameter()
        sweep(prim.from_bits(prim.add(prim.zext(offset, 32), first)))
        sweep(F32.constant(first + offset.type.mask + 1))
        self.proof.earn("lemma+sweep")

        single, conversion = argument.term(self._step.args[0]), argument.knowing()
        bounds = _neighbours(single)
        in_range = conversion.show("the top word", prim.ule(self.least, self.top))
        conversion.hide(self.top)
        conversion.show(
            "its conversion",
            argument.statement.expansion.defined(self._step.args[0]),
            prim.ule(prim.sub(prim.to_bits(single), first), offset.type.mask + 1),
        )
        between = conversion.show(
            "its bounds", prim.ule(bounds[0], self.top), prim.ule(self.top, bounds[1])
        )

        rough, is_sound = self._exactly(self._free)
        argument.knowing(is_sound).show("no flush", prim.eq(self.rough, rough))
        argument.facts.append(is_sound)
        numbers = argument.knowing(
            in_range, between, self._is_close(self.rough, bounds, weigh, ideal)
        )
        numbers.hide(self.top, self.rough, *bounds)
        weight, top = Whole(weigh(prim.zext(self.rough, 64))), Whole(self.top)
        close = Algebra(numbers).holds(
            "the estimate's error",
            weight * top >= ideal - MOST_SHORTFALL,
            (weight + 1) * top <= ideal - LEAST_SHORTFALL,
            because=[weight * (top - Whole(bounds[0])), (weight + 1) * (Whole(bounds[1]) - top)],
        )
        return numbers.knowing(in_range, close)
