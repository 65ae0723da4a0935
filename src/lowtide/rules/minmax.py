"""Minimum, maximum, clamp and median, for floats and for both kinds of integer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lowtide.ops.boundary import select
from lowtide.ops.expr import Bool, Float, Int
from lowtide.ops.integer import ilt, ult
from lowtide.ops.order import (
    FLOATING,
    SIGNED,
    UNSIGNED,
    Order,
    fmax,
    fmin,
    fsat,
    nclamp,
    nmax,
    nmin,
)
from lowtide.ops.table import AnyOperation
from lowtide.rules.allowances import flushing
from lowtide.rules.registry import rule


def _declare_three_operand_rules(order: Order) -> None:
    """Constant operands come last, so each rule lets them meet first and fold."""

    def rule_for(op: AnyOperation) -> Callable[[Callable[..., Any]], Any]:
        return rule(op, accepts=flushing(op) if order is FLOATING else None)

    @rule_for(order.min3)
    def two_minima(x: Any, a: Any, b: Any, /) -> Any:
        """Take the minimum twice."""
        return order.min(x, order.min(a, b))

    @rule_for(order.max3)
    def two_maxima(x: Any, a: Any, b: Any, /) -> Any:
        """Take the maximum twice."""
        return order.max(x, order.max(a, b))

    @rule_for(order.mid3)
    def median_as_clamp(x: Any, a: Any, b: Any, /) -> Any:
        """Clamp x between the other two. If those are constants, two of the four steps fold."""
        return order.min(order.max(x, order.min(a, b)), order.max(a, b))

    @rule_for(order.clamp)
    def maximum_then_minimum(x: Any, low: Any, high: Any, /) -> Any:
        """Raise to the lower bound, then cut to the upper."""
        return order.min(order.max(x, low), high)


def _declare_by_comparison(order: Order, less: Callable[[Int, Int], Bool]) -> None:
    @rule(order.min, (32, 64))
    def select_smaller(a: Int, b: Int, /) -> Int:
        """Compare and select."""
        return select(less(a, b), a, b)

    @rule(order.max, (32, 64))
    def select_larger(a: Int, b: Int, /) -> Int:
        """Compare and select."""
        return select(less(a, b), b, a)


for _order in (UNSIGNED, SIGNED, FLOATING):
    _declare_three_operand_rules(_order)
_declare_by_comparison(UNSIGNED, ult)
_declare_by_comparison(SIGNED, ilt)


@rule(nclamp, accepts=flushing(nclamp))
def maximum_then_minimum_of_numbers(x: Float, low: Float, high: Float, /) -> Float:
    """Raise to the lower bound, then cut to the upper."""
    return nmin(nmax(x, low), high)


@rule(fsat, accepts=flushing(fsat))
def clamp_to_unit_interval(x: Float, /) -> Float:
    """Raise to 0, then cut to 1."""
    return fmin(fmax(x, 0.0), 1.0)
