"""Arguments over the integers, in which each value is defined and then hidden.

An inequality is kept as a number that is not negative. A new one follows from a few products of
earlier ones, which the proof lists so that the solver needs only linear arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence

from lowtide.ops import prim
from lowtide.ops.expr import Bool
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.whole import Whole


def squares(a: Whole, b: Whole) -> Whole:
    """The product by which two natural numbers compare as their squares do."""
    return (a - b) * (a + b)


class Algebra:
    def __init__(self, argument: Argument) -> None:
        self.argument = argument

    def value(self, name: str, is_signed: bool = False) -> Whole:
        return Whole(self.argument.term(name), is_signed)

    def holds(self, what: str, *claims: Bool, because: Sequence[Whole] = ()) -> Bool:
        # These conditions always hold. They only bring the products before the solver.
        hints = [prim.ule(0, product.term) for product in because]
        step = self.argument.knowing(*self.argument.facts, *hints)
        self.argument.facts.append(step.show(what, *claims, solver="integers"))
        return self.argument.facts[-1]

    def natural(self, what: str, slack: Whole, *because: Whole) -> Whole:
        self.holds(what, slack >= 0, because=because)
        return slack

    def floor(self, name: str, exact: Whole, unit: int) -> tuple[Whole, Whole, Whole]:
        """The variable that is floor(exact / unit), and the two inequalities that say so."""
        value = self.value(name)
        below, above = exact - value * unit, (value + 1) * unit - exact - 1
        self.holds(name, below >= 0, above >= 0)
        self.argument.hide(self.argument.term(name))
        return value, below, above

    def equal(self, name: str, exact: Whole, is_signed: bool = False) -> Whole:
        """The variable that equals `exact`, which shows that it has not wrapped."""
        value = self.value(name, is_signed)
        self.holds(name, value.equals(exact))
        self.argument.hide(self.argument.term(name))
        return value
