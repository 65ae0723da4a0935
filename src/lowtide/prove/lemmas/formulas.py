"""Float rules that are formulas over the hardware's own inexact instructions.

Where the formula is the API's definition of the operation, that identity is proved. The others
have no exact result to prove, so their error is measured against the bound that the rule states.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from lowtide.ops import prim
from lowtide.ops.expr import Value
from lowtide.ops.floating import fdiv, fexp, fexp2, flog, flog2, fpow, frcp, frsq
from lowtide.ops.ieee import FORMATS
from lowtide.ops.table import AnyOperation
from lowtide.prove.compiled import Array
from lowtide.prove.expand import Expansion
from lowtide.prove.hardware import Hardware
from lowtide.prove.proof import Proof, RefutedError, strategy
from lowtide.prove.solvers import NotProvedError
from lowtide.prove.statement import is_acceptable
from lowtide.prove.terms import value_at

MEASURED_INPUTS = 1 << 20
# Vulkan's bounds in ULP. Those of the exponentials grow with the operand, from these.
ERRORS: dict[AnyOperation, float] = {
    frcp: 2.5,
    fdiv: 2.5,
    frsq: 2,
    fexp: 3,
    fexp2: 3,
    flog: 3,
    flog2: 3,
    fpow: 3,
}


@strategy(
    "fsub@*/add_the_negation",
    "ffma@*/multiply_then_add",
    "frcp@*/divide_one",
    "frsq@64/invert_the_root",
    "ffract@*/subtract_floor",
    "flrp@*/weigh_both_ends",
    "fsmoothstep@*/hermite_polynomial",
)
def by_definition(proof: Proof) -> None:
    """With exact steps the rule gives the meaning. The API bounds its error by those steps'."""
    trace, exact = proof.trace, Expansion()
    meaning = proof.rule.op.meaning(*trace.operands)
    verdict = is_acceptable(proof.rule, trace.root, meaning, trace.operands)
    goal = prim.all_(exact.term(verdict), exact.defined(trace.root), exact.safe())
    proof.show("the formula", goal, [exact.defined(meaning)])
    proof.earn("smt", "the API's own formula, so each step errs as its instruction does")


_EXACT: dict[str, Callable[..., Array]] = {
    "fdiv": np.divide,
    "fsqrt": np.sqrt,
    "frsq": lambda x: 1 / np.sqrt(x),
    "fexp": np.exp,
    "fexp2": np.exp2,
    "flog": np.log,
    "flog2": np.log2,
    "fpow": lambda x, y: np.where(x > 0, np.power(x, y), np.nan),
}
# The error that each rule for singles states, in last places of the exact result.
_SINGLE_BOUNDS: dict[str, Callable[..., Any]] = {
    "fdiv": lambda a, b: 2 * ERRORS[frcp] + 2,
    "fsqrt": lambda x: 2 * (ERRORS[frsq] + ERRORS[frcp]),
    "fexp": lambda x: 2 * ERRORS[fexp2] + 2.3 * np.abs(x),
    "flog": lambda x: 1.4 * ERRORS[flog2] + 2.1,
    "fpow": lambda x, y: 2 * ERRORS[fexp2] + 1.4 * (ERRORS[flog2] + 1) * np.abs(y * np.log2(x)),
}
# Half a last place, and a single's error, whose last place is 2^-13 of a half's.
_HALF_BOUND = 0.5 + max(ERRORS.values()) * 2.0**-13
# The exact results are doubles, whose own last place is 2^-29 of a single's.
_SLACK = 2.0**-26


def _numbers(bits: Array, width: int) -> Array:
    return bits.astype(f"u{width // 8}").view(f"f{width // 8}").astype(np.float64)


def _last_place(x: Array, width: int) -> Array:
    form = FORMATS[width]
    binade = np.maximum(np.frexp(x)[1] - 1, 1 - form.bias)
    result: Array = np.ldexp(1.0, np.where(x == 0, 1 - form.bias, binade) - form.fraction_bits)
    return result


def _is_ordinary(x: Array, width: int) -> Array:
    """Not zero, and so far inside the format that no step flushes or overflows."""
    smallest, largest = (2.0**-125, 2.0**125) if width == 32 else (5e-324, _largest(width))
    result: Array = (smallest <= np.abs(x)) & (np.abs(x) <= largest)
    return result


def _largest(width: int) -> float:
    return FORMATS[width].decode(FORMATS[width].infinity - 1)


# From the result and the operands as doubles: the error, and the error allowed. NaN is no claim.
Judge = Callable[..., tuple[Array, Any]]


def _measure(proof: Proof, judge: Judge, unit: str) -> None:
    """Run seeded inputs on hardware that errs at random, and as often at its bounds."""
    width, operands = proof.rule.width, proof.trace.operands
    expansion = Expansion(Hardware(ERRORS, specials=True))
    result = expansion.term(proof.trace.root)
    sound = prim.all_(expansion.defined(proof.trace.root), expansion.safe())

    count, worst, share = 0, 0.0, 0.0
    for inputs, (bits, is_sound) in proof.run([result, sound], MEASURED_INPUTS):
        with np.errstate(all="ignore"):
            numbers = [_numbers(inputs[x], width) for x in operands]
            error, allowed = judge(_numbers(bits, width), *numbers)
        claimed = ~np.isnan(allowed)
        for wrong in np.flatnonzero(claimed & ~((error <= allowed + _SLACK) & (is_sound == 1)))[:1]:
            _refute(result, {x: int(array[wrong]) for x, array in inputs.items()}, proof)
        count += int(np.count_nonzero(claimed))
        worst = max(worst, error[claimed].max(initial=0))
        share = max(share, (error[claimed] / allowed[claimed]).max(initial=0))
    if not count:
        raise NotProvedError("no test input was in the operation's domain")
    steps = {step.op for step in expansion.choices if step.width == 32}
    errors = "".join(f"; {op} within {ERRORS[op]:g} ULP" for op in ERRORS if op in steps)
    proof.earn(
        "tested", f"worst of {count} inputs: {worst:.4g} {unit}, {share:.0%} of its bound{errors}"
    )


def _refute(result: Value, model: dict[Value, int], proof: Proof) -> None:
    form = FORMATS[proof.rule.width]
    operands = ", ".join(repr(form.decode(model[x])) for x in proof.trace.operands)
    outcome = form.decode(value_at(result, model))
    call = f"{proof.rule.op}@{form.width}({operands})"
    raise RefutedError(f"{call} may give {outcome!r}, which is outside the rule's bound")


@strategy(
    "fdiv@32/multiply_by_reciprocal",
    "fsqrt@32/reciprocal_of_inverse_root",
    "fexp@32/exponential_to_base_2",
    "flog@32/logarithm_to_base_2",
    "fpow@32/power_by_logarithm",
    "*@16/through_singles",
)
def within_its_bound(proof: Proof) -> None:
    name, width = proof.rule.op.name, proof.rule.width

    def judge(result: Array, *operands: Array) -> tuple[Array, Any]:
        exact = _EXACT[name](*operands)
        claimed = np.all([_is_ordinary(x, width) for x in (exact, *operands)], axis=0)
        allowed = _SINGLE_BOUNDS[name](*operands) if width == 32 else _HALF_BOUND
        return np.abs(result - exact) / _last_place(exact, width), np.where(
            claimed, allowed, np.nan
        )

    _measure(proof, judge, "ULP")


@strategy("fmod@*/floor_formula", "frem@*/trunc_formula")
def within_a_divisor(proof: Proof) -> None:
    """An inexact quotient may land beyond a whole number, so the error is counted modulo y."""
    width = proof.rule.width
    remainder = np.mod if proof.rule.op.name == "fmod" else np.fmod

    def judge(result: Array, x: Array, y: Array) -> tuple[Array, Any]:
        steps = (x, y, x / y, 2 * (np.abs(x) + np.abs(y)))
        claimed = np.all([_is_ordinary(step, width) for step in steps], axis=0)
        distance = np.abs(result - remainder(x, y))
        place = _last_place(np.maximum(np.abs(x), np.abs(y)), width)
        if width == 32:
            place = np.maximum(place, 2.0**-126)  # A smaller result may be flushed.
        error = np.minimum(distance, np.abs(distance - np.abs(y))) / place
        return error, np.where(claimed, 8.0, np.nan)

    _measure(proof, judge, "ULP of the larger operand, apart from one divisor")
