"""Exact float remainders: the loop by induction, and the code on either side of it.

No solver gets through IEEE 754's remainder at these widths, so the proofs start from its
definition in integers. With |x| = A 2^m and |y| = B 2^n in units of the smallest denormal, the
remainder's magnitude is |x| if m < n, and else R 2^n, where R = A 2^(m - n) mod B. Where `fmod`
adds the divisor, that is the exact sum rounded once. Random inputs then compare the whole rule
with the C library's `fmod` and the processor's sum, as a check on that definition.
"""

from __future__ import annotations

from typing import Any, cast

from lowtide.ops import prim
from lowtide.ops.expr import I32, Bool, Float, Int, Value, Word, walk
from lowtide.ops.ieee import FORMATS, SINGLE
from lowtide.ops.loop import LOOP, Loop
from lowtide.prove.emulate import round_digits
from lowtide.prove.expand import Expansion
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.statement import Statement
from lowtide.prove.terms import conjunction, implies, name_of

CHECKED_INPUTS = 1 << 17


class _Parts:
    """The significand and the scale of a finite float, by IEEE 754's encoding."""

    def __init__(self, x: Float) -> None:
        form = FORMATS[x.width]
        size = prim.zext(prim.magnitude(x), max(x.width, 32))
        field = prim.zext(prim.lshr(size, form.fraction_bits), 32)
        normal = prim.or_(prim.and_(size, form.hidden_bit - 1), form.hidden_bit)
        self.significand: Int = prim.ite(prim.nonzero(field), normal, size)
        self.scale: Word = prim.ite(prim.nonzero(field), prim.sub(field, 1), 0)


def _is_valid(x: Float, y: Float) -> Bool:
    return prim.all_(prim.is_finite(x), prim.not_(prim.is_nan(y)), prim.nonzero(prim.magnitude(y)))


def _nearest(sign: Float, digits: Int, scale: Word) -> Float:
    """The float nearest to digits * 2^scale of the smallest denormal, with another's sign."""
    form = FORMATS[sign.width]
    exponent = prim.sext(prim.add(scale, 1 - form.bias - form.fraction_bits), digits.width)
    return round_digits(form, prim.is_negative(sign), digits, exponent, "rtne")


def _complement(proof: Proof, a: _Parts, b: _Parts) -> Int:
    """The digits of |y| - |x| for m < n, in eighths of y's last place.

    An inexact number of eighths is rounded to odd. That rounds on like the exact number, if the
    float's last place is four eighths or more.
    """
    distance = prim.zext(prim.sub(b.scale, a.scale), a.significand.width)
    eighths = prim.shl(a.significand, 3)
    kept = prim.lshr(eighths, distance)
    inexact = prim.not_(prim.eq(prim.shl(kept, distance), eighths))
    difference = prim.sub(prim.shl(b.significand, 3), kept)
    digits: Int = prim.ite(inexact, prim.or_(prim.sub(difference, 1), 1), difference)
    is_fine = prim.ule(4 * FORMATS[proof.rule.width].hidden_bit, digits)
    proof.show("the sum's precision", is_fine, [inexact, prim.slt(a.scale, b.scale)])
    return digits


def _show_the_result(proof: Proof, statement: Statement, reduced: Int, *given: Bool) -> None:
    """Prove the statement, with R = `reduced` in the definition of the meaning's float steps."""
    x, y = proof.trace.operands
    a, b, nan = _Parts(x), _Parts(y), x.type.constant(FORMATS[x.width].nan)
    coarse = {
        "fremainder": _nearest(x, reduced, b.scale),
        "fadd": _nearest(y, prim.sub(b.significand, reduced), b.scale),
    }
    moved = _nearest(y, _complement(proof, a, b), prim.sub(b.scale, 3))
    finer = {"fremainder": x, "fadd": prim.ite(prim.is_finite(y), moved, y)}
    is_finer, unlike = prim.slt(a.scale, b.scale), prim.xor(*map(prim.is_negative, (x, y)))
    for case, defined in ((is_finer, finer), (prim.not_(is_finer), coarse)):
        replace = {
            term: prim.ite(_is_valid(x, y), defined[name_of(term)], nan)
            for term in walk([statement.expected])
            if name_of(term) in defined
        }
        for signs in (unlike, prim.not_(unlike)):
            facts = [statement.given, *given, case, signs]
            proof.show("the result", statement.goal, facts, replace=replace)
    proof.search(CHECKED_INPUTS)
    proof.earn("smt", "trusts the remainder's definition on significands")


def _joined(words: list[Any]) -> Int:
    """The integer in a loop's state, whose high word comes first."""
    if len(words) == 1:
        return words[0]  # type: ignore[no-any-return]
    return prim.add(prim.zext(words[1], 64), prim.shl(prim.zext(words[0], 64), 32))


def _show_the_loop(proof: Proof, loop: Loop) -> None:
    """For any operands the loop is safe and ends. For valid ones with m >= n it gives R.

    It starts at (gap, r) = (m - n, A), and a pass makes that (gap - k, r 2^k mod B) with
    0 <= k <= gap, which keeps r 2^gap the same modulo B. It ends exactly when the gap is 0.
    """
    x, y = proof.trace.operands
    a, b = _Parts(x), _Parts(y)
    too_long = 2 * FORMATS[x.width].hidden_bit
    state = [I32.parameter() for _ in loop.states]
    body = Expansion(cuts=dict(zip(loop.states, state, strict=True)))

    def terms_of(values: tuple[Value, ...]) -> tuple[Word, Int, Bool]:
        gap, *words = map(body.term, values)
        return gap, _joined(words), conjunction(map(body.defined, values))

    gap, rest, defined = terms_of(loop.initial)
    starts = prim.eq(gap, prim.sub(a.scale, b.scale)), prim.eq(rest, a.significand)
    proof.show("the start", prim.all_(defined, *starts, prim.ult(rest, too_long)))

    gap, rest = state[0], _joined(state[1:])
    next_gap, next_rest, defined = terms_of(loop.following)
    again = body.term(loop.again)
    (division,) = (term for term in walk([next_rest]) if name_of(term) == "urem")
    dividend, divisor = cast("tuple[Int, Int]", division.args)
    count, invariant = prim.zext(prim.sub(gap, next_gap), rest.width), prim.ult(rest, too_long)
    always = prim.all_(
        defined,
        body.defined(loop.again),
        body.safe(),
        prim.eq(next_rest, division),
        prim.all_(prim.ult(next_rest, divisor), prim.ule(divisor, too_long - 1)),
        implies(again, prim.all_(prim.slt(0, next_gap), prim.slt(next_gap, gap))),
    )
    # All that matters of the division here is that it leaves less than the divisor.
    left = rest.type.parameter()
    is_less = implies(prim.nonzero(divisor), prim.ult(left, divisor))
    proof.show("a pass is safe", always, [invariant, is_less], replace={division: left})
    reduces = prim.all_(
        prim.ule(next_gap, gap),
        prim.eq(again, prim.nonzero(next_gap)),
        prim.eq(dividend, prim.shl(rest, count)),
        prim.eq(prim.lshr(dividend, count), rest),
    )
    proof.show("a pass reduces", reduces, [invariant, prim.not_(prim.slt(gap, 0))])
    proof.show("the divisor", prim.eq(divisor, _at_least_one(b.significand)))


def _at_least_one(n: Int) -> Int:
    return prim.ite(prim.nonzero(n), n, 1)


@strategy("frem@*/reduce_significands", "fmod@*/reduce_and_complement")
def loop_and_both_ends(proof: Proof) -> None:
    """After the loop's own proof, the rest is proved for whatever it may leave below B."""
    steps = walk([proof.trace.root])
    (loop,) = (Loop(step) for step in steps if step.op is LOOP)
    _show_the_loop(proof, loop)
    results = sorted(
        (step for step in steps if name_of(step) == "loop_result"),
        key=lambda step: step.op.index,  # type: ignore[union-attr]
    )
    cuts = {result: I32.parameter() for result in results}
    reduced = _joined(list(cuts.values()))
    below = prim.ult(reduced, _at_least_one(_Parts(proof.trace.operands[1]).significand))
    _show_the_result(proof, Statement(proof.trace, cuts), reduced, below)


@strategy("frem@32/fraction_of_quotient", "fmod@32/fraction_or_its_complement")
def by_the_low_bits(proof: Proof) -> None:
    """B is 2^23, so R is the low bits of A 2^(m - n)."""
    a, b = map(_Parts, proof.trace.operands)
    reduced = prim.and_(prim.shl(a.significand, prim.sub(a.scale, b.scale)), SINGLE.hidden_bit - 1)
    _show_the_result(proof, Statement(proof.trace, specials=False), reduced)
