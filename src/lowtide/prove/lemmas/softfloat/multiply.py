"""Products of doubles, alone and fused with a sum. The multiplier is proved over the integers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import F64, FALSE, TRUE, Float, Int, Word
from lowtide.ops.ieee import DOUBLE
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.lemmas.softfloat.definition import (
    LEAST_EXPONENT,
    Number,
    Scaled,
    Sum,
    check_the_definition,
    conclude,
    is_ordinary,
    nearest,
)
from lowtide.prove.proof import Proof, strategy
from lowtide.prove.terms import conjunction, implies
from lowtide.rules.softfloat.multiply import FACTOR_LEAD, PRODUCT_LEAD

FACTOR_SHIFT = FACTOR_LEAD - DOUBLE.fraction_bits
# A base of 0 puts a subnormal's last place 52 bits below the product's lead.
BASE_TO_EXPONENT = LEAST_EXPONENT + DOUBLE.fraction_bits - PRODUCT_LEAD
MOST_BASE = 3 * DOUBLE.bias  # Above that of the largest double's square.


def _joined(words: Sequence[Word]) -> Int:
    return functools.reduce(
        prim.add, (prim.shl(prim.zext(word, 128), 32 * n) for n, word in enumerate(words))
    )


class _Product:
    """Shows that the rule's product is `digits * 2^exponent`, and hides how it was made.

    For finite factors that is exact, unless both are below 2^-1022.
    """

    def __init__(self, argument: Argument) -> None:
        a, b = argument.proof.trace.operands[:2]
        traced, term = argument.proof.trace.named("_Product.self"), argument.term
        sizes = prim.magnitude(a), prim.magnitude(b)
        swap = prim.ult(*sizes)
        larger, smaller = prim.ite(swap, *sizes[::-1]), prim.ite(swap, *sizes)
        x, y, is_zero = Number(larger), Number(smaller), prim.eq(smaller, 0)
        self.is_tiny, self.negative = (
            prim.not_(x.is_normal),
            prim.xor(*map(prim.is_negative, (a, b))),
        )
        self.words, base = list(map(term, traced.words)), term(traced.base)
        self.base, self.zero = base, prim.with_sign(F64.literal(0.0), self.negative)
        self.digits, self.exponent = _joined(self.words), prim.add(base, BASE_TO_EXPONENT)

        first, second = term("_Product.first"), term("_Product.second")
        exponent = prim.sub(prim.add(x.scale, y.exponent), 2 * FACTOR_SHIFT)
        argument.knowing().show(
            "the factors",
            prim.eq(first, prim.shl(x.as_normal, FACTOR_SHIFT)),
            prim.eq(second, prim.shl(y.normalized, FACTOR_SHIFT)),
            implies(prim.all_(x.is_normal, prim.not_(is_zero)), prim.eq(self.exponent, exponent)),
        )
        multiplier = argument.knowing()
        multiplier.show(
            "the factors' range",
            *(prim.ult(factor, 2 << FACTOR_LEAD) for factor in (first, second)),
            prim.ule(1 << FACTOR_LEAD, first),
            prim.ite(is_zero, prim.eq(second, 0), prim.ule(1 << FACTOR_LEAD, second)),
        )
        multiplier.hide(first, second, is_zero)
        exact = prim.mul(prim.zext(first, 128), prim.zext(second, 128))
        multiplier.show("the product", prim.eq(self.digits, exact), solver="integers")
        in_range = prim.all_(prim.ule(1 << PRODUCT_LEAD, exact), prim.ult(exact, 4 << PRODUCT_LEAD))
        multiplier.show(
            "its range", prim.ite(is_zero, prim.eq(exact, 0), in_range), solver="integers"
        )
        multiplier.hide(exact)
        argument.facts += multiplier.facts[1:]
        low_bits = prim.and_(self.words[0], (1 << 2 * FACTOR_SHIFT) - 1)
        argument.facts += [argument.knowing().show("its low bits", prim.eq(low_bits, 0))]
        argument.hide(exact, *self.words)


@strategy("fmul@64/multiply_and_round")
def product_cut_out(proof: Proof) -> None:
    """Zeros, infinities and NaNs are compared with the solver's product, the rest as defined."""
    argument = Argument(proof)
    product = _Product(argument)
    ordinary, special = argument.either_way(conjunction(map(is_ordinary, proof.trace.operands)))
    special.show("zeros, infinities and NaNs", proof.statement.goal)
    tiny, other = ordinary.either_way(product.is_tiny)
    conclude(tiny, "two subnormals", product.zero)
    conclude(other, "the rounding", nearest(product.negative, product.digits, product.exponent))
    check_the_definition(proof)


def _show_the_sum(argument: Argument, product: _Product, c: Float) -> None:
    """The rule's total is the exact sum rounded to odd, on a grid so fine that this is harmless."""

    def named(name: str) -> Any:
        value = argument.proof.trace.named(f"add_to_full_product.{name}")
        return list(map(argument.term, value)) if isinstance(value, list) else argument.term(value)

    addend = Scaled.of(c, 128, PRODUCT_LEAD - DOUBLE.fraction_bits)
    factors = Scaled(product.negative, product.digits, product.exponent)
    addend_leads = prim.slt(factors.exponent, addend.exponent)
    leading = factors.unless(addend_leads, addend)
    exact = Sum(leading, addend.unless(addend_leads, factors))
    fixed, aligned, difference, total = (
        _joined(named(name)) for name in ("fixed", "aligned", "difference", "total")
    )
    is_negative = prim.slt(named("finite_sign"), 0)

    argument.show("the base", prim.slt(-MOST_BASE, product.base), prim.slt(product.base, MOST_BASE))
    argument.hide(product.base)
    rounding = argument.knowing(*argument.facts)
    argument.show("the grid", exact.is_faithful)
    terms = prim.all_(
        prim.eq(named("addend_leads"), addend_leads),
        prim.eq(fixed, leading.digits),
        prim.eq(aligned, exact.aligned),
        prim.eq(prim.and_(fixed, 1), 0),
        *(prim.ult(x, 4 << PRODUCT_LEAD) for x in (fixed, exact.moved)),
    )
    leads = [dict.fromkeys((addend_leads, named("addend_leads")), x) for x in (FALSE, TRUE)]
    argument.show_by_cases("the alignment", terms, leads)

    argument.hide(*named("fixed"), *named("aligned"), addend_leads)
    argument.hide(leading.digits, exact.moved, exact.inexact)
    for adder, combine in zip(
        argument.knowing(terms).either_way(exact.unlike), (prim.sub, prim.add), strict=True
    ):
        adder.show("the adder", prim.eq(difference, combine(fixed, aligned)))
        adder.hide(*named("difference"))
        size = prim.ite(prim.slt(difference, 0), prim.sub(0, difference), difference)
        adder.show("the magnitude", prim.eq(total, size))
        adder.hide(*named("total"))
        adder.show("the sum", prim.eq(total, exact.digits))
        adder.show("the sign", prim.eq(is_negative, exact.negative))

    top_base, unit = named("top_base"), leading.exponent
    rounding.show(
        "the unit",
        prim.eq(unit, prim.add(top_base, BASE_TO_EXPONENT - (127 - PRODUCT_LEAD))),
        prim.ult(top_base, MOST_BASE + 127 - PRODUCT_LEAD),
    )
    rounding.hide(*named("total"), named("finite_sign"), top_base, unit)
    rounding.show("the leading bit", prim.eq(named("msb"), prim.zext(prim.msb(total), 32)))
    conclude(rounding, "the rounding", nearest(is_negative, total, unit))


@strategy("ffma@64/add_to_full_product")
def product_and_sum_cut_out(proof: Proof) -> None:
    argument, (a, b, c) = Argument(proof), proof.trace.operands
    product = _Product(argument)
    ordinary, special = argument.either_way(
        prim.all_(is_ordinary(a), is_ordinary(b), prim.is_finite(c))
    )
    special.show("zeros, infinities and NaNs", proof.statement.goal)
    tiny, other = ordinary.either_way(product.is_tiny)
    conclude(tiny, "two subnormals", prim.ite(is_ordinary(c), c, product.zero))
    _show_the_sum(other, product, c)
    check_the_definition(proof)
