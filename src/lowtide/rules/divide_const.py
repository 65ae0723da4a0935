"""Division by a constant, as a multiplication by a scaled reciprocal.

Take m near 2^p / d, and e = m d - 2^p. Then n m / 2^p = n / d + n e / (d 2^p). The fraction of
n / d is at most (d - 1) / d, so with 0 <= n e < 2^p the floor is unchanged (Granlund and
Montgomery, "Division by invariant integers using multiplication", 1994). Each rule states such a
condition on its constants, and the planner checks it for every divisor.
"""

from __future__ import annotations

from collections.abc import Sequence

from lowtide.ops import prim
from lowtide.ops.boundary import hi, lo, pack, select
from lowtide.ops.expr import Bool, Int, Word, signed
from lowtide.ops.integer import (
    find_lsb,
    iabs,
    idiv,
    ilt,
    imod,
    imul_high,
    ishr,
    udiv,
    uge,
    umod,
    umul_high,
    ushr,
)
from lowtide.ops.order import umin
from lowtide.rules.divide import sign_mask
from lowtide.rules.multiply import is_power_of_two
from lowtide.rules.registry import constant_rule, rule

WIDTHS = (32, 64)
Constants = Sequence[int] | None


def _power_of_two_divisor(n: Int, d: Int) -> Bool:
    return is_power_of_two(d)


@rule(udiv, WIDTHS, when=_power_of_two_divisor)
def quotient_by_shift(n: Int, d: Int, /) -> Int:
    """Shift right, as the divisor is a power of two."""
    return ushr(n, find_lsb(d))


@rule(umod, WIDTHS, when=_power_of_two_divisor)
def remainder_by_mask(n: Int, d: Int, /) -> Int:
    """Mask, as the divisor is a power of two."""
    return n & (d - 1)


@rule(imod, WIDTHS, when=lambda n, d: is_power_of_two(d) & ilt(0, d))
def modulus_by_mask(n: Int, d: Int, /) -> Int:
    """Mask, as the divisor is a positive power of two."""
    return n & (d - 1)


@rule(idiv, WIDTHS, when=lambda n, d: is_power_of_two(iabs(d)))
def signed_quotient_by_shift(n: Int, d: Int, /) -> Int:
    """Shift right, after adding |d| - 1 to a negative dividend so that it rounds toward zero."""
    quotient = ishr(n + (sign_mask(n) & (iabs(d) - 1)), find_lsb(d))
    return select(ilt(d, 0), -quotient, quotient)


@rule(udiv, WIDTHS, when=lambda n, d: ilt(d, 0))
def quotient_by_comparison(n: Int, d: Int, /) -> Int:
    """Compare: the divisor's top bit is set, so the quotient is 0 or 1."""
    return select(uge(n, d), n.type.constant(1), 0)


def _twos(largest: int, d: int, width: int) -> Constants:
    twos = (d & -d).bit_length() - 1
    return (d >> twos, twos) if twos else None


def _is_factored(n: Int, d: Int, odd: Int, twos: Word) -> Bool:
    return prim.all_(prim.ult(twos, n.width), prim.eq(_exact(d), _scaled(_exact(odd), twos)))


@constant_rule(udiv, WIDTHS, _twos, _is_factored)
def quotient_of_odd_part(n: Int, d: Int, odd: Int, twos: Word, /) -> Int:
    """Shift the divisor's factors of two out of both operands, which leaves spare bits."""
    return udiv(ushr(n, twos), odd)


# Conditions are worked out at this width, where no product of three operands wraps.
EXACT = 256


def _exact(x: Int) -> Int:
    return prim.zext(x, EXACT)


def _scaled(x: Int | int, shift: Word) -> Int:
    return prim.shl(x, _exact(shift))


def _rounded_up(largest: int, d: int, width: int) -> Constants:
    """The smallest shift whose multiplier, rounded up, is exact as far as `largest`."""
    for shift in range(d.bit_length()):
        scale = 1 << width + shift
        multiplier = -(-scale // d)
        if multiplier >> width == 0 and (multiplier * d - scale) * largest < scale:
            return multiplier, shift, largest
    return None


def _is_exact_up_to(limit: Int, d: Int, multiplier: Int, shift: Word) -> Bool:
    """0 <= e and e * limit < 2^p, where `limit` has the exact width."""
    scale, product = _scaled(1 << d.width, shift), prim.mul(_exact(multiplier), _exact(d))
    small_error = prim.ult(prim.mul(prim.sub(product, scale), limit), scale)
    return prim.all_(prim.ult(shift, d.width), prim.ule(scale, product), small_error)


def _rounds_up_well(n: Int, d: Int, multiplier: Int, shift: Word, largest: Int) -> Bool:
    return uge(largest, n) & _is_exact_up_to(_exact(largest), d, multiplier, shift)


@constant_rule(udiv, WIDTHS, _rounded_up, _rounds_up_well)
def quotient_by_multiplier(n: Int, d: Int, multiplier: Int, shift: Word, largest: Int, /) -> Int:
    """Multiply by the reciprocal, scaled and rounded up."""
    return ushr(umul_high(n, multiplier), shift)


def _rounded_down(largest: int, d: int, width: int) -> Constants:
    shift = d.bit_length() - 1
    return ((1 << width + shift) // d, shift) if d & d - 1 else None


def _rounds_down_well(n: Int, d: Int, multiplier: Int, shift: Word) -> Bool:
    """0 < -e <= 2^shift, and the two largest dividends have one quotient."""
    scale, product = _scaled(1 << d.width, shift), prim.mul(_exact(multiplier), _exact(d))
    return prim.all_(
        prim.ult(shift, d.width),
        prim.ult(product, scale),
        prim.ule(prim.sub(scale, product), _scaled(1, shift)),
        prim.nonzero(prim.urem(-1, d)),
    )


@constant_rule(udiv, WIDTHS, _rounded_down, _rounds_down_well)
def quotient_by_low_multiplier(n: Int, d: Int, multiplier: Int, shift: Word, /) -> Int:
    """Multiply n + 1 by the reciprocal, scaled and rounded down.

    Where rounding up errs too much, rounding down does not (Robison, "N-bit unsigned division
    via N-bit multiply-add", 2005).
    """
    return ushr(umul_high(umin(n, -2) + 1, multiplier), shift)


def _for_magnitude(largest: int, d: int, width: int) -> Constants:
    found = _rounded_up(1 << width - 1, abs(signed(d, width)), width)
    return found and found[:2]


def _suits_magnitude(n: Int, d: Int, multiplier: Int, shift: Word) -> Bool:
    """As unsigned up to 2^(width - 1), but e > 0: a negative multiple must not land on a whole."""
    magnitude = iabs(d)
    product = prim.mul(_exact(multiplier), _exact(magnitude))
    limit = _exact(d.type.constant(1 << d.width - 1))
    exact = _is_exact_up_to(limit, magnitude, multiplier, shift)
    return prim.all_(exact, prim.ult(_scaled(1 << d.width, shift), product))


@constant_rule(idiv, WIDTHS, _for_magnitude, _suits_magnitude)
def signed_quotient_by_multiplier(n: Int, d: Int, multiplier: Int, shift: Word, /) -> Int:
    """Multiply by the scaled reciprocal of |d|, and add 1 to the floor of a negative product."""
    # A signed multiply reads a multiplier with its top bit set as 2^width too small.
    high = imul_high(n, multiplier) + (n & sign_mask(multiplier))
    floor = ishr(high, shift)
    return select(ilt(d, 0), sign_mask(n) - floor, floor - sign_mask(n))


def _for_small_divisor(largest: int, d: int, width: int) -> Constants:
    repair = _rounded_up(4 * d - 1, d, 32) if 1 < d < 1 << 30 else None
    return repair and ((1 << 64) // d, *repair[:2])


def _suits_small_divisor(n: Int, d: Int, inverse: Int, multiplier: Word, shift: Word) -> Bool:
    product = prim.mul(_exact(inverse), _exact(d))
    return prim.all_(
        prim.ult(d, 1 << 30),
        prim.ule(product, 1 << 64),
        prim.ult(1 << 64, prim.add(product, _exact(d))),
        # The two cross products and the repair add up within one word.
        prim.ult(prim.add(_exact(lo(inverse)), _exact(hi(inverse))), (1 << 32) - 3),
        _is_exact_up_to(prim.sub(prim.mul(_exact(d), 4), 1), lo(d), multiplier, shift),
    )


@constant_rule(udiv, 64, _for_small_divisor, _suits_small_divisor)
def quotient_by_short_product(
    n: Int, d: Int, inverse: Int, multiplier: Word, shift: Word, /
) -> Int:
    """Multiply roughly by floor(2^64 / d), then divide the one-word remainder.

    The inverse's floor, the missing low product and the two truncated cross products each lose
    less than 1, so the remainder is below 4 d.
    """
    top = pack(hi(n) * hi(inverse), umul_high(hi(n), hi(inverse)))
    cross = umul_high(hi(n), lo(inverse)) + umul_high(lo(n), hi(inverse))
    rest = lo(n) - (lo(top) + cross) * lo(d)
    repair = ushr(umul_high(rest, multiplier), shift)
    return top + pack(cross + repair, 0)
