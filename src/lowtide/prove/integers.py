"""Terms as polynomials over the integers, for the products and quotients that defeat bit solvers.

A term of w bits is any polynomial that equals it modulo 2^w. It is wrapped into range only where
its true value matters, and not even there if the facts before it rule a wrap out. So **the order
of the given facts matters**: put bounds first.

Sums, products, quotients, shifts, comparisons, selects and constant masks are exact. Of two
unknowns, a bitwise operation is only bounded. Anything else, such as a float, is a new unknown.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from lowtide.ops.expr import Bool, Value, signed, walk
from lowtide.prove.linear import Problem
from lowtide.prove.polynomial import Polynomial
from lowtide.prove.solvers import NotProvedError, OutOfTimeError, UnsupportedTermError
from lowtide.prove.terms import Model, conjuncts, name_of, unknowns, value_at

_LOGICAL = {"and": "and", "or": "or", "xor": "xor", "eq": "=", "ite": "ite"}


class _Encoding:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._known: dict[Value, Any] = {}  # A condition for a Boolean, or else a polynomial.
        self._made: dict[Any, Polynomial] = {}

    def of(self, root: Value) -> Any:
        if root not in self._known:
            for term in walk([root]):
                if name_of(term).startswith("loop"):
                    raise UnsupportedTermError("a loop needs a strategy that cuts it")
                if term not in self._known:
                    encode = self._condition if isinstance(term, Bool) else self._number
                    self._known[term] = encode(term)
        return self._known[root]

    def name_of(self, unknown: Value) -> str:
        known = self.of(unknown)
        return str(known if isinstance(unknown, Bool) else min(known.names))

    def _modulo(self, p: Polynomial, unit: int) -> Polynomial:
        return (p - self.problem.floor(p, unit) * unit).within(0, unit - 1)

    def unsigned(self, term: Value) -> Polynomial:
        if isinstance(term, Bool):
            return self.problem.bit(self.of(term))
        return self._modulo(self.of(term), 1 << term.width)

    def _signed(self, term: Value) -> Polynomial:
        if isinstance(term, Bool):
            return self.unsigned(term) * -1
        half = 1 << term.width - 1
        return self._modulo(self.of(term) + half, 2 * half) - half

    def _condition(self, term: Value) -> str:
        name, problem = name_of(term), self.problem
        if term.constant is not None:
            return "true" if term.constant else "false"
        if name in _LOGICAL and isinstance(term.args[-1], Bool):
            return problem.condition(f"({_LOGICAL[name]} {' '.join(map(self.of, term.args))})")
        if name == "ult" and term.args[1].constant == 0:
            return "false"
        if name in ("ult", "slt"):
            a, b = map(self.unsigned if name == "ult" else self._signed, term.args)
            return problem.is_natural(b - a - 1)
        if name == "eq":
            difference, unit = (
                self.of(term.args[0]) - self.of(term.args[1]),
                1 << term.args[0].width,
            )
            if not -unit < difference.low <= difference.high < unit:
                difference = self._modulo(difference, unit)
            return problem.condition(problem.is_between(0, difference, 0))
        return problem.condition()

    def _number(self, term: Value) -> Polynomial:
        name, args, problem = name_of(term), term.args, self.problem
        if term.constant is not None:
            return Polynomial.of(signed(term.constant, term.width))
        known: list[Any] = [self._known[arg] for arg in args]
        if name in ("add", "sub"):
            return known[0] + known[1] * (1 if name == "add" else -1)  # type: ignore[no-any-return]
        if name in ("mul", "ite"):
            return problem.product(*known) if name == "mul" else problem.select(*known)
        if name in ("zext", "sext", "to_bits", "from_bits"):
            if term.width <= args[0].width:
                return known[0]  # type: ignore[no-any-return]
            return (self.unsigned if name == "zext" else self._signed)(args[0])
        if name in ("udiv", "urem"):
            n, d = map(self.unsigned, args)
            quotient = problem.quotient(n, d)
            if name == "urem":
                return (n - quotient * d).within(0, min(n.high, d.high - 1) if d.low else n.high)
            return problem.select(
                problem.is_natural(d - 1), quotient, Polynomial.of(term.type.mask)
            )
        if name in ("shl", "lshr", "ashr"):
            return self._shift(name, *args)
        if name in ("and", "or", "xor"):
            return self._bitwise(name, *args)
        return problem.variable(0, term.type.mask)

    def _shift(self, name: str, x: Value, count: Value) -> Polynomial:
        problem, power = self.problem, self._power(self.unsigned(count), x.width)
        if name == "shl":
            return problem.product(self.of(x), power)
        if name == "lshr":
            return problem.quotient(self.unsigned(x), power)
        value = self._signed(x)
        if power.constant:
            return problem.floor(value, power.constant)
        natural = problem.is_natural(value)
        flipped = problem.select(natural, value, -1 - value).within(0, x.type.mask)
        quotient = problem.quotient(flipped, power)
        return problem.select(natural, quotient, -1 - quotient)

    def _power(self, count: Polynomial, width: int) -> Polynomial:
        """2^count, or 2^width if that is less."""
        low, high = min(count.low, width), min(count.high, width)
        if low == high:
            return Polynomial.of(1 << low)
        if (key := (count.key, width)) not in self._made:
            self._made[key] = power = self.problem.variable(1 << low, 1 << high)
            for n in range(low + 1, high + 1):
                reached, natural = self.problem.is_natural(count - n), self.problem.is_natural
                larger, smaller = natural(power - (1 << n)), natural((1 << n - 1) - power)
                self.problem.assume(f"(ite {reached} {larger} {smaller})")
        return self._made[key]

    def _bitwise(self, name: str, a: Value, b: Value) -> Polynomial:
        """a + b is the `and` plus the `or`, and also twice the `and` plus the `xor`."""
        shares = {"and": 0, "or": 1, "xor": 2}[name]
        for x, mask in ((self.of(a), self.of(b)), (self.of(b), self.of(a))):
            if mask.low >= -1 and mask.high <= 0:
                arms = {"and": (x * 0, x), "or": (x, x * 0 - 1), "xor": (x, -1 - x)}[name]
                return self.problem.select(self.problem.is_natural(mask), *arms)
            if mask.constant is not None and not shares:
                return self._masked(x, mask.constant % (1 << a.width), a.width)
        x, y = self.unsigned(a), self.unsigned(b)
        top = (1 << max(x.high, y.high).bit_length()) - 1
        if x.constant is None and y.constant is None:
            both = self._common_bits(x, y, top)
        else:
            x, y = (x, y) if x.constant is None else (y, x)
            both = self._masked(x, y.low, a.width)
        return (x + y - both * shares).within(0, top) if shares else both

    def _masked(self, x: Polynomial, mask: int, width: int) -> Polynomial:
        total = Polynomial.of(0)
        for run in re.finditer("1+", f"{mask:0{width}b}"[::-1]):
            total += self._modulo(x, 1 << run.end()) - self._modulo(x, 1 << run.start())
        return total.within(0, mask)

    def _common_bits(self, x: Polynomial, y: Polynomial, top: int) -> Polynomial:
        for high, low in ((x, y), (y, x)):
            if not any(factor % (1 << low.high.bit_length()) for factor in high.terms.values()):
                return Polynomial.of(0)
        if (key := frozenset([x.key, y.key])) not in self._made:
            self._made[key] = both = self.problem.variable(0, min(x.high, y.high))
            natural, half = self.problem.is_natural, top // 2 + 1
            for bound in (x - both, y - both, both + top - x - y):
                self.problem.assume(natural(bound))
            in_x, in_y, in_both = (natural(p - half) for p in (x, y, both))
            self.problem.assume(f"(= {in_both} (and {in_x} {in_y}))")
            self.problem.assume(f"(= {natural(x + y - both * 2 - half)} (xor {in_x} {in_y}))")
            self.problem.assume(f"(= {natural(x + y - both - half)} (or {in_x} {in_y}))")
        return self._made[key]


def _is_division(term: Value) -> bool:
    return name_of(term) in ("udiv", "urem")


def _has_product(root: Value) -> bool:
    return any(name_of(term) == "mul" or _is_division(term) for term in walk([root]))


def satisfy(facts: Sequence[Value], seconds: float) -> Model | None:
    """Values for which all facts hold, or None if there are none."""
    problem = Problem(seconds)
    encoding = _Encoding(problem)
    names = {x: encoding.name_of(x) for x in unknowns(facts)}
    divisors = [x.args[1] for x in walk(facts) if _is_division(x) and not _has_product(x.args[1])]
    for part in (part for fact in facts for part in conjuncts(fact)):
        # Divisors wait for the leading facts, which may settle their signs.
        while divisors and _has_product(part):
            problem.add_divisor(encoding.unsigned(divisors.pop()))
        problem.assume(encoding.of(part))
    for exact in (False, True):
        try:
            values = problem.solution(exact)
        except OutOfTimeError:
            if exact:
                raise
            continue
        if values is None:
            return None
        model = {x: values[name] for x, name in names.items()}
        if all(value_at(fact, model) for fact in facts):
            return model
    raise NotProvedError("it depends on bits that integer arithmetic does not follow")
