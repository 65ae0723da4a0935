"""Problems in polynomials, put to Z3 as linear ones in which each monomial is a variable.

Z3's own search through products is erratic. So the facts about products that proofs need are
added here: bounds, signs, and each comparison multiplied by each divisor. All of them are true of
the integers, so if even the real numbers cannot satisfy the problem, nothing does.
"""

from __future__ import annotations

import math
import time
from typing import Any

import z3

from lowtide.prove.polynomial import BIT, Monomial, Polynomial
from lowtide.prove.solvers import OutOfTimeError, check

# A select doubles the terms. Past this many, a polynomial becomes a variable.
MAX_TERMS = 48
_SORT = "<sort>"


def _number(n: int) -> str:
    return str(n) if n >= 0 else f"(- {-n})"


class Problem:
    """A growing set of facts. A condition is SMT-LIB text."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.process_time() + seconds
        self._lines: list[str] = []
        self._definitions: list[str] = []  # Of the monomials, which the linear problem omits.
        self._variables: dict[str, Polynomial] = {}
        self._monomials: dict[Monomial, str] = {}
        self._made: dict[tuple[Any, ...], Any] = {}
        self._comparisons: list[tuple[str, Polynomial]] = []
        self._divisors: dict[Any, Polynomial] = {}
        self._quotients: list[Polynomial] = []
        self._reals, self._lines_read = z3.SimpleSolver(z3.Context()), 0

    def assume(self, condition: str) -> None:
        self._lines.append(f"(assert {condition})")

    def variable(self, low: int, high: int) -> Polynomial:
        name = f"x{len(self._variables)}"
        self._lines.append(f"(declare-const {name} {_SORT})")
        self.assume(f"(<= {_number(low)} {name} {_number(high)})")
        return self._variables.setdefault(name, Polynomial({(name,): 1}, low, high))

    def condition(self, text: str | None = None) -> str:
        """A name for a condition, or for an unknown one."""
        if text is not None and text[0] != "(":
            return text
        name = f"{BIT}{len(self._variables)}"
        if text is not None and self._made.setdefault((text,), name) != name:
            return str(self._made[text,])
        self._variables[name] = Polynomial({(name,): 1}, 0, 1)
        self._lines.append(f"(declare-const {name} Bool)")
        if text is not None:
            self.assume(f"(= {name} {text})")
        return name

    def bit(self, condition: str) -> Polynomial:
        """1 if the condition holds, else 0."""
        if (condition := self._decided(condition)) in ("false", "true"):
            return Polynomial.of(int(condition == "true"))
        return self._variables[self.condition(condition)]

    def select(self, condition: str, yes: Polynomial, no: Polynomial) -> Polynomial:
        result = no + self.bit(condition) * (yes - no)
        result = result.within(min(yes.low, no.low), max(yes.high, no.high))
        if len(result.terms) <= MAX_TERMS:
            return result
        named = self.variable(result.low, result.high)
        self.assume(f"(= {self._text(named - result)} 0)")
        return named

    def _text(self, p: Polynomial) -> str:
        parts = (
            f"(* {_number(factor)} {self._monomial(monomial)})" if monomial else _number(factor)
            for monomial, factor in p.terms.items()
        )
        return f"(+ 0 0 {' '.join(parts)})"

    def _monomial(self, monomial: Monomial) -> str:
        if not monomial:
            return "1"
        if monomial[0][0] == BIT:
            return f"(ite {monomial[0]} {self._monomial(monomial[1:])} 0)"
        if len(monomial) == 1:
            return monomial[0]
        if monomial not in self._monomials:
            self._monomials[monomial] = name = "_".join(monomial)
            self._lines.append(f"(declare-const {name} {_SORT})")
            self._definitions.append(f"(assert (= {name} (* {' '.join(monomial)})))")
            for position, factor in enumerate(monomial):
                rest = self._bounded(monomial[:position] + monomial[position + 1 :])
                self._bound_product(self._variables[factor], rest)
        return self._monomials[monomial]

    def _bounded(self, monomial: Monomial) -> Polynomial:
        return math.prod((self._variables[name] for name in monomial), start=Polynomial.of(1))

    def _bound_product(self, a: Polynomial, b: Polynomial) -> None:
        """McCormick's envelope: distances from the bounds have products that are not negative."""
        if (key := (frozenset([a.key, b.key]), a.low + b.low, a.high + b.high)) not in self._made:
            self._made[key] = True
            for x in (a - a.low, a.high - a):
                for y in (b - b.low, b.high - b):
                    self.assume(f"(>= {self._text(x * y)} 0)")

    def product(self, a: Polynomial, b: Polynomial) -> Polynomial:
        """The product, of which the solver learns the bounds and the sign."""
        if a.names and b.names:
            self._bound_product(a, b)
            x, y, product = self._text(a), self._text(b), self._text(a * b)
            for left, right, sign in (
                (">", ">", ">"),
                ("<", "<", ">"),
                ("<", ">", "<"),
                (">", "<", "<"),
            ):
                self.assume(f"(=> (and ({left}= {x} 0) ({right}= {y} 0)) ({sign}= {product} 0))")
        return a * b

    def is_natural(self, p: Polynomial) -> str:
        """The condition p >= 0. Its negation says p <= -1, for the reals too."""
        if p.low >= 0 or p.high < 0:
            return "true" if p.low >= 0 else "false"
        common = math.gcd(*(factor for monomial, factor in p.terms.items() if monomial))
        terms = {monomial: factor // common for monomial, factor in p.terms.items()}
        p = Polynomial(terms, p.low // common, p.high // common)
        if (p.key,) not in self._made:
            text = self._text(p)
            self._made[p.key,] = name = self.condition(f"(>= {text} 0)")
            self.assume(f"(or {name} (<= {text} (- 1)))")
            self._comparisons.append((name, p))
            for divisor in self._divisors.values():
                self._scale(name, p, divisor)
        return str(self._made[p.key,])

    def is_between(self, low: int, p: Polynomial, high: Polynomial | int) -> str:
        return f"(and {self.is_natural(p - low)} {self.is_natural(p * -1 + high)})"

    def _scale(self, comparison: str, p: Polynomial, divisor: Polynomial) -> None:
        if p.names.isdisjoint(divisor.names):
            yes, no = self._text(p * divisor), self._text((p + 1) * divisor)
            self.assume(f"(ite {comparison} (>= {yes} 0) (<= {no} 0))")

    def add_divisor(self, d: Polynomial) -> None:
        """Multiply every comparison, earlier or later, by a polynomial that is not negative."""
        if d.names and d.key not in self._divisors:
            self._divisors[d.key] = d
            for comparison, p in self._comparisons:
                self._scale(comparison, p, d)

    def quotient(self, n: Polynomial, d: Polynomial) -> Polynomial:
        """floor(n / d) where d > 0, for n and d that are not negative."""
        if d.constant:
            return self.floor(n, d.constant)
        if (key := (n.key, d.key)) not in self._made:
            self.add_divisor(d)
            self._made[key] = q = self.variable(0, n.high // max(d.low, 1))
            fits = self.is_between(0, n - self.product(q, d), d - 1)
            self.assume(f"(=> {self.is_natural(d - 1)} {fits})")
            # Two quotients may be one in disguise, which shows once they are compared.
            for other in self._quotients:
                self.is_between(0, q - other, 0)
            self._quotients.append(q)
        return self._made[key]  # type: ignore[no-any-return]

    def floor(self, p: Polynomial, unit: int) -> Polynomial:
        """floor(p / unit). Polynomials that differ by multiples of the unit share a variable."""
        low, high = p.low // unit, p.high // unit
        if low == high:
            return Polynomial.of(low)
        whole = rest = Polynomial.of(0)
        for monomial, factor in p.terms.items():
            units, bounded = (2 * factor + unit - 1) // (2 * unit), self._bounded(monomial)
            whole, rest = whole + bounded * units, rest + bounded * (factor - units * unit)
        if (key := (rest.key, unit)) not in self._made:
            if rest.low // unit == rest.high // unit:
                return (whole + rest.low // unit).within(low, high)
            if self._implies(self.is_between(0, rest, unit - 1)):
                self._made[key] = Polynomial.of(0)
            elif whole.terms and self._implies(self.is_between(0, p, unit - 1)):
                self._made[key] = whole * -1
            elif high <= low + 2:
                steps = (self.is_natural(p - n * unit) for n in range(low + 1, high + 1))
                self._made[key] = sum(map(self.bit, steps), low - whole)
            else:
                q = self.variable(rest.low // unit, rest.high // unit)
                self.assume(self.is_between(0, rest - q * unit, unit - 1))
                self._made[key] = q
                # Wraps are mostly by a unit or none, so tell the reals that those are whole.
                for step in (-1, 0, 1, 2):
                    self.is_natural(whole + q - step)
        return (whole + self._made[key]).within(low, high)  # type: ignore[no-any-return]

    def _check(self, solver: Any, share: float = 1) -> bool:
        try:
            return check(solver, (self._deadline - time.process_time()) * share)
        except OutOfTimeError:
            raise OutOfTimeError(self._seconds) from None

    def _implies(self, condition: str) -> bool:
        """The facts so far imply the condition, even of real numbers."""
        unread, self._lines_read = self._lines[self._lines_read :], len(self._lines)
        self._reals.from_string("\n".join(unread).replace(_SORT, "Real"))
        self._reals.push()
        self._reals.from_string(f"(assert (not {condition}))")
        possible = self._check(self._reals)
        self._reals.pop()
        return not possible

    def _decided(self, condition: str) -> str:
        """The condition, or `true` or `false` if the facts so far settle it."""
        if condition not in ("true", "false") and (key := ("decided", condition)) not in self._made:
            holds = self._implies(condition)
            fails = not holds and self._implies(f"(not {condition})")
            self._made[key] = "true" if holds else "false" if fails else condition
        return str(self._made.get(("decided", condition), condition))

    def solution(self, exact: bool) -> dict[str, int] | None:
        """Whole values for the variables, or None. Only if `exact` are the products right."""
        if self._implies("false"):
            return None
        solver = z3.SimpleSolver(context := z3.Context())
        text = "\n".join(self._lines + self._definitions * exact)
        solver.from_string(text.replace(_SORT, "Int"))
        if not self._check(solver, 1 if exact else 0.25):
            return None
        model = solver.model()
        return {
            name: int(z3.is_true(model.eval(z3.Bool(name, context), True)))
            if name[0] == BIT
            else model.eval(z3.Int(name, context), True).as_long()
            for name in self._variables
        }
