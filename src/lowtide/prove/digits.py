"""Bounds on digits: integers truncated from a float estimate of a quotient.

The traced float steps are multiplied out into a sum of products. A product of k inexact factors
in a sum of n passes through at most (k - 1) + (n - 1) roundings, **however the steps are
regrouped, distributed or fused**, and through one more if it can be factored out whole, as r can
from a r + r. Each rounding errs by at most u = 2^-23 in either direction.

No partial product can overflow or be denormal, so flushing changes nothing.
"""

from __future__ import annotations

import functools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from lowtide.ops import prim
from lowtide.ops.boundary import as_float, float_bits
from lowtide.ops.convert import f2i, f2u, i2f, u2f
from lowtide.ops.expr import F32, I32, Bool, Value, signed, walk
from lowtide.ops.floating import fadd, ffma, fmul, frcp
from lowtide.ops.ieee import SINGLE
from lowtide.ops.integer import iadd
from lowtide.ops.order import FLOATING
from lowtide.prove.proof import Proof
from lowtide.prove.solvers import UnsupportedTermError
from lowtide.prove.statement import Statement
from lowtide.prove.terms import conjunction, implies
from lowtide.prove.whole import Whole

U = Fraction(1, SINGLE.hidden_bit)
ONE = Fraction(1)
SCALE = 1 << 48  # Bounds are rounded outward to this many parts of 1.
# Magnitudes stay within 2^-100 and 2^100, which leaves errors and sums far from a single's limits.
MAX_BINADES = 100


class _Product(NamedTuple):
    """Some multiple, from `low` to `high`, of numerator / denominator. A missing one is 1."""

    low: Fraction = ONE
    high: Fraction = ONE
    numerator: Whole | None = None
    denominator: Whole | None = None
    inexact: tuple[object, ...] = ()  # Its factors that are not powers of two.
    is_signed: bool = False
    binades: tuple[float, float] = 0, 0  # How far below and above 1 some of the factors may reach.

    def __mul__(self, other: Any) -> _Product:
        _require(not (self.numerator and other.numerator), "a product of two integers")
        _require(not (self.denominator and other.denominator), "a product of two reciprocals")
        below, above = (x + y for x, y in zip(self.binades, other.binades, strict=True))
        _require(max(below, above) <= MAX_BINADES, "a product that may overflow or underflow")
        return _Product(
            self.low * other.low,
            self.high * other.high,
            self.numerator or other.numerator,
            self.denominator or other.denominator,
            self.inexact + other.inexact,
            self.is_signed or other.is_signed,
            (below, above),
        )


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedTermError(f"the bounds on digits do not cover {otherwise}")


def _constant(value: float) -> _Product:
    _require(0 < value < math.inf, f"the constant {value}")
    binades = max(-math.log2(value), 0), max(math.log2(value), 0)
    inexact = () if math.frexp(value)[0] == 0.5 else (value,)
    return _Product(Fraction(value), Fraction(value), inexact=inexact, binades=binades)


def _rounded(products: list[_Product]) -> list[_Product]:
    """The products of a finished sum, with every rounding that they may have met."""
    result = []
    for product in products:
        factors = set(product.inexact)
        is_common = sum(factors <= set(other.inexact) for other in products) > 1
        count = max(len(product.inexact) - 1 + is_common, 0) + len(products) - 1
        error = _Product((1 - U) ** count, (1 + U) ** count)
        result.append(product * error)
    return result


@functools.cache
def _step_ratios(steps: int) -> _Product:
    """What moving a normal single by so many floats multiplies it by, swept over one binade."""
    low, high = math.inf, 0.0
    for start in range(SINGLE.one, SINGLE.one + SINGLE.hidden_bit, 1 << 16):
        bits = np.arange(start, start + (1 << 16), dtype=np.int32)
        ratios = (bits + steps).view(np.float32).astype(np.float64) / bits.view(np.float32)
        low, high = min(low, float(ratios.min())), max(high, float(ratios.max()))
    # Each ratio was itself rounded to a double.
    low, high = math.nextafter(low, 0), math.nextafter(high, math.inf)
    return _Product(Fraction(low), Fraction(high))


class Digit(NamedTuple):
    """lower <= SCALE * size * estimate <= upper, where `size` is the divisor's magnitude."""

    value: Whole
    size: Whole
    lower: Whole
    upper: Whole
    is_safe: Bool  # The steps have defined operands, and the estimate fits the digit's type.

    def is_truncated(self) -> Bool:
        value, unit = self.value, self.size * SCALE
        return prim.all_(
            implies(value > 0, value * unit <= self.upper),
            implies(value >= 0, (value + 1) * unit > self.lower),
            implies(value < 0, value * unit >= self.lower),
            implies(value <= 0, (value - 1) * unit < self.upper),
        )


class Digits:
    """A rule's statement with an unknown for each digit, and what is known of those."""

    def __init__(self, proof: Proof) -> None:
        self._proof = proof
        steps = [step for step in walk([proof.trace.root]) if step.op in (f2u[32], f2i[32])]
        self.statement = Statement(proof.trace, {step: I32.parameter() for step in steps})
        self._conditions: list[Bool] = []
        self._divisors: dict[Value, Whole] = {}  # Of each reciprocal.
        self.digits = [self._digit(step) for step in steps]

    def show_safe(self) -> list[Bool]:
        """Prove each digit safe from the earlier ones. Give the facts about them all."""
        facts = [self.statement.given]
        for number, digit in enumerate(self.digits, 1):
            self._proof.show(
                f"the range of digit {number}", digit.is_safe, facts, solver="integers"
            )
            facts.append(digit.is_truncated())
        self._proof.show("the operands", self.statement.expansion.safe(), facts, solver="integers")
        self._proof.earn("lemma+sweep")
        return facts

    def _digit(self, step: Value) -> Digit:
        (estimate,), is_signed = step.args, step.op is f2i[32]
        if clamped := estimate.op is FLOATING.max and estimate.args[1].constant == 0:
            estimate = estimate.args[0]
        self._conditions = []
        products = _rounded(self._products(estimate))
        divisors = {p.denominator for p in products if p.denominator}
        _require(len(divisors) == 1, "an estimate without exactly one reciprocal")
        (divisor,) = divisors
        size, lower, upper = divisor.magnitude(), Whole(0), Whole(0)
        for product in products:
            x = product.numerator or Whole(1)
            x = x.unless(divisor < 0, 0 - x) if product.denominator else x * size
            low, high = x * math.floor(product.low * SCALE), x * math.ceil(product.high * SCALE)
            lower, upper = lower + low.unless(x < 0, high), upper + high.unless(x < 0, low)
        if clamped:
            lower, upper = lower.unless(lower < 0, 0), upper.unless(upper < 0, 0)
        least, unit = -(is_signed << 31), size * SCALE
        fits = [size > 0, lower > unit * (least - 1), upper < unit * (least + (1 << 32))]
        value = Whole(self.statement.term(step), is_signed)
        return Digit(value, size, lower, upper, conjunction(self._conditions + fits))

    def _products(self, x: Value) -> list[_Product]:
        _require(x.type is F32, f"a value of type {x.type}")
        if x.constant is not None:
            return [_constant(SINGLE.decode(x.constant))]
        if x.op in (u2f[32], i2f[32]):
            self._conditions.append(self.statement.expansion.defined(x.args[0]))
            number = Whole(self.statement.term(x.args[0]), is_signed := x.op is i2f[32])
            return [
                _Product(1 - U, 1 + U, number, None, (x.args[0],), is_signed, (0, x.args[0].width))
            ]
        if x.op is frcp:
            return [self._reciprocal(x)]
        if x.op is as_float:
            return [self._nudged(x.args[0])]
        _require(x.op in (fadd, fmul, ffma), str(x.op))
        a, b, *addend = map(self._products, x.args)
        if x.op is fadd:
            return a + b
        for factor in (a, b):
            # A sum that cancels may be tiny. That is harmless only as the last step.
            _require(len(factor) == 1 or not any(p.is_signed for p in factor), "a signed sum")
        return [p * q for p in a for q in b] + (addend[0] if addend else [])

    def _reciprocal(self, x: Value) -> _Product:
        _require(frcp in self._proof.rule.assumes, "a reciprocal of unstated accuracy")
        error = Fraction(self._proof.rule.assumes[frcp]) * U
        products = self._products(x.args[0])
        is_signed = any(p.is_signed for p in products)
        _require(error < 0.5 and not (is_signed and products[1:]), "this reciprocal")
        weights = [round(p.high / (1 + U)) for p in products]
        _require(all(p.numerator and not p.denominator for p in products), "this divisor")
        _require(all(weights), "a divisor that is not whole")
        pairs = list(zip(_rounded(products), weights, strict=True))
        low = (1 - error) / max(p.high / weight for p, weight in pairs)
        high = (1 + error) / min(p.low / weight for p, weight in pairs)
        binades = max(p.binades[1] for p in products) + len(products), 0
        divisor = sum((p.numerator * weight for p, weight in pairs if p.numerator), Whole(0))
        return _Product(
            low, high, None, self._divisors.setdefault(x, divisor), (x,), is_signed, binades
        )

    def _nudged(self, bits: Value) -> _Product:
        """A reciprocal with a constant added to its bits: so many binades, and so many floats."""
        steps = bits.args[1].constant if bits.op is iadd else 0
        bits = bits.args[0] if bits.op is iadd else bits
        _require(bits.op is float_bits and bits.args[0].op is frcp, "this use of a float's bits")
        _require(steps is not None, "a variable bias")
        binades = round(signed(steps or 0, 32) / SINGLE.hidden_bit)
        ratios = _step_ratios(signed(steps or 0, 32) - binades * SINGLE.hidden_bit)
        return self._reciprocal(bits.args[0]) * _constant(2.0**binades) * ratios
