"""What a float rule may give beside its operation's meaning. Each is an `accepts` condition."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from lowtide.ops import prim
from lowtide.ops.expr import FALSE, TRUE, Bool, Float, Value
from lowtide.ops.floating import fflush
from lowtide.ops.table import AnyOperation

Allowance = Callable[..., Bool]


def same_number(a: Float, b: Float) -> Bool:
    """The two are equal, as zeros of either sign are, or both are NaNs."""
    return prim.any_(prim.feq(a, b), prim.all_(prim.is_nan(a), prim.is_nan(b)))


def either_zero(op: AnyOperation) -> Allowance:
    """The meaning, but a zero has passed through float hardware, which may lose its sign."""
    return lambda result, *operands: same_number(result, op.meaning(*operands))


def flushing(op: AnyOperation) -> Allowance:
    """The meaning, but singles may lose denormals and a zero's sign, as in the instruction."""

    def agrees(result: Value, operands: tuple[Float, ...]) -> Bool:
        expected = op.meaning(*operands)
        if not isinstance(result, Float):
            return prim.eq(result, expected)
        if result.width == 32:
            return same_number(fflush.meaning(result), fflush.meaning(expected))
        same_sign = prim.eq(prim.is_negative(result), prim.is_negative(expected))
        return prim.all_(same_number(result, expected), prim.any_(same_sign, prim.is_nan(result)))

    def accepts(result: Value, *operands: Float) -> Bool:
        readings = ((fflush.meaning(x), x) if x.width == 32 else (x,) for x in operands)
        verdict = FALSE
        # The operands as they are come last, so they decide first: a flush may leave the domain.
        for reading in itertools.product(*readings):
            verdict = prim.ite(agrees(result, reading), TRUE, verdict)
        return verdict

    return accepts
