"""Polynomials over the integers, each with bounds on its value."""

from __future__ import annotations

import collections
from collections.abc import Mapping

Monomial = tuple[str, ...]  # Names of variables, sorted.
BIT = "b"  # The names of variables that are 0 or 1 start with this, and sort first.


def _times(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted([*a, *(name for name in b if name[0] != BIT or name not in a)]))


class Polynomial:
    """The bounds may be tighter than the terms alone would show."""

    def __init__(self, terms: Mapping[Monomial, int], low: int, high: int) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor}
        self.constant = None if any(self.terms) else self.terms.get((), 0)
        self.low, self.high = (low, high) if self.constant is None else (self.constant,) * 2

    @staticmethod
    def of(value: Polynomial | int) -> Polynomial:
        return Polynomial({(): value}, value, value) if isinstance(value, int) else value

    @property
    def key(self) -> frozenset[tuple[Monomial, int]]:
        return frozenset(self.terms.items())

    @property
    def names(self) -> set[str]:
        """The variables, other than bits."""
        return {name for monomial in self.terms for name in monomial if name[0] != BIT}

    def within(self, low: int, high: int) -> Polynomial:
        return Polynomial(self.terms, max(low, self.low), min(high, self.high))

    def __add__(self, other: Polynomial | int) -> Polynomial:
        other, terms = Polynomial.of(other), collections.Counter(self.terms)
        terms.update(other.terms)
        return Polynomial(terms, self.low + other.low, self.high + other.high)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + other * -1

    def __rsub__(self, other: int) -> Polynomial:
        return self * -1 + other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        other, terms = Polynomial.of(other), collections.Counter[Monomial]()
        for a, x in self.terms.items():
            for b, y in other.terms.items():
                terms[_times(a, b)] += x * y
        corners = [x * y for x in (self.low, self.high) for y in (other.low, other.high)]
        return Polynomial(terms, min(corners), max(corners))
