"""Terms with Python's operators, for lemmas that are inequalities over the integers."""

from __future__ import annotations

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Int, type_of

WIDTH = 512  # No lemma comes near wrapping at this width. One that did would fail, not mislead.


class Whole:
    """A signed number."""

    def __init__(self, value: Int | int, is_signed: bool = False) -> None:
        if isinstance(value, int):
            value = type_of(Int, WIDTH).constant(value)
        extend = prim.sext if is_signed else prim.zext
        self.term: Int = value if value.width == WIDTH else extend(value, WIDTH)

    def __add__(self, other: Whole | int) -> Whole:
        return Whole(prim.add(self.term, _term(other)))

    def __sub__(self, other: Whole | int) -> Whole:
        return Whole(prim.sub(self.term, _term(other)))

    def __rsub__(self, other: int) -> Whole:
        return Whole(other) - self

    def __mul__(self, other: Whole | int) -> Whole:
        return Whole(prim.mul(self.term, _term(other)))

    def __lt__(self, other: Whole | int) -> Bool:
        return prim.slt(self.term, _term(other))

    def __gt__(self, other: Whole | int) -> Bool:
        return prim.slt(_term(other), self.term)

    def __le__(self, other: Whole | int) -> Bool:
        return prim.not_(self > other)

    def __ge__(self, other: Whole | int) -> Bool:
        return prim.not_(self < other)

    def equals(self, other: Whole | int) -> Bool:
        return prim.all_(self <= other, self >= other)

    def magnitude(self) -> Whole:
        return self.unless(self < 0, 0 - self)

    def unless(self, condition: Bool, other: Whole | int) -> Whole:
        return Whole(prim.ite(condition, _term(other), self.term))


def _term(value: Whole | int) -> Int:
    return (Whole(value) if isinstance(value, int) else value).term


def hint(a: Whole, b: Whole) -> Bool:
    """A condition that always holds. Given it, the integer back end knows the sign of a * b."""
    return prim.ule(0, (a * b).term)


def scaled_by(d: Whole) -> Bool:
    """Another such condition. The back end multiplies comparisons by d, as by any divisor."""
    return prim.ule(0, prim.udiv(1, d.term))
