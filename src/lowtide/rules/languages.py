"""WGSL's and Direct3D's answers for integer division and shifts.

A select cannot guard undefined behaviour, so each rule makes the operand safe first.
"""

from __future__ import annotations

from lowtide.ops.boundary import select
from lowtide.ops.expr import Int, Word
from lowtide.ops.integer import ieq
from lowtide.ops.languages import DIVISIONS, SHIFTS, VARIANTS
from lowtide.ops.order import umax
from lowtide.ops.table import AnyOperation
from lowtide.rules.registry import rule


def _safe_divisor(base: AnyOperation, n: Int, d: Int) -> Int:
    """1 in place of a divisor that would make the division undefined."""
    if base.name[0] == "u":
        # Setting the lowest bit of zero alone is cheaper than a maximum of two words.
        return umax(d, 1) if d.width <= 32 else d | select(ieq(d, 0), d.type.constant(1), 0)
    overflows = ieq(n, 1 << n.width - 1) & ieq(d, -1)
    return select(ieq(d, 0) | overflows, 1, d)


def _declare_division(base: AnyOperation) -> None:
    wgsl, d3d = VARIANTS["wgsl"][base], VARIANTS["d3d"][base]

    @rule(wgsl)
    def divide_by_safe_divisor(n: Int, d: Int, /) -> Int:
        """Divide by 1 where the division would be undefined."""
        result: Int = base(n, _safe_divisor(base, n, d))
        return result

    @rule(d3d)
    def all_ones_for_zero(n: Int, d: Int, /) -> Int:
        """Divide safely, and give all ones for a zero divisor."""
        result: Int = wgsl(n, d)
        return select(ieq(d, 0), -1, result)


def _declare_shift(base: AnyOperation) -> None:
    @rule(VARIANTS["wgsl"][base])
    def mask_the_count(a: Int, count: Word, /) -> Int:
        """Mask the count."""
        result: Int = base(a, count & (a.width - 1))
        return result


for _base in DIVISIONS:
    _declare_division(_base)
for _base in SHIFTS:
    _declare_shift(_base)
