"""IEEE 754's definition of a result: the exact one, rounded once."""

from __future__ import annotations

from typing import NamedTuple

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Float, Int, Word
from lowtide.ops.ieee import DOUBLE, FORMATS
from lowtide.prove.emulate import round_digits
from lowtide.prove.lemmas.softfloat.argument import Argument
from lowtide.prove.proof import Proof
from lowtide.prove.terms import implies

CHECKED_INPUTS = 1 << 20
LEAST_EXPONENT = 1 - DOUBLE.bias - DOUBLE.fraction_bits  # That of a subnormal's last place.


def is_ordinary(x: Float) -> Bool:
    """x is finite and not a zero."""
    return prim.ult(prim.sub(prim.magnitude(x), 1), FORMATS[x.width].infinity - 1)


class Number:
    """A finite magnitude as stored * 2^scale, and as normalized * 2^exponent with bit 52 set."""

    def __init__(self, magnitude: Int) -> None:
        field = prim.zext(prim.lshr(magnitude, DOUBLE.fraction_bits), 32)
        self.is_normal = prim.nonzero(field)
        self.as_normal = prim.or_(prim.and_(magnitude, DOUBLE.hidden_bit - 1), DOUBLE.hidden_bit)
        self.stored: Int = prim.ite(self.is_normal, self.as_normal, magnitude)
        self.scale = prim.add(prim.ite(self.is_normal, field, 1), LEAST_EXPONENT - 1)
        shift = prim.sub(DOUBLE.fraction_bits, prim.msb(self.stored))
        self.normalized = prim.shl(self.stored, shift)
        self.exponent = prim.sub(self.scale, prim.zext(shift, 32))


def nearest(negative: Bool, digits: Int, exponent: Word) -> Float:
    """The double nearest to digits * 2^exponent."""
    return round_digits(DOUBLE, negative, digits, prim.sext(exponent, digits.width), "rtne")


def to_odd(floor: Int, inexact: Bool) -> Int:
    """An inexact number as the odd one of its neighbours. If `is_fine`, the two round alike."""
    return prim.ite(inexact, prim.or_(floor, 1), floor)


def is_fine(floor: Int, exponent: Word) -> Bool:
    """The double's last place is 4 units or more, so that doubles and ties are even numbers."""
    return prim.any_(prim.ule(4 * DOUBLE.hidden_bit, floor), prim.slt(exponent, LEAST_EXPONENT - 1))


class Scaled(NamedTuple):
    """±digits * 2^exponent."""

    negative: Bool
    digits: Int
    exponent: Word

    @staticmethod
    def of(x: Float, width: int, zeros: int) -> Scaled:
        """A finite double, with so many zeros after its digits."""
        number = Number(prim.magnitude(x))
        digits = prim.shl(prim.zext(number.stored, width), zeros)
        return Scaled(prim.is_negative(x), digits, prim.sub(number.scale, zeros))

    def unless(self, condition: Bool, other: Scaled) -> Scaled:
        return Scaled._make(prim.ite(condition, *pair) for pair in zip(other, self, strict=True))


class Sum:
    """The exact sum, in units of the first term's exponent and rounded to odd.

    If `is_faithful`, then ±digits rounds to the same double as the sum itself.
    """

    def __init__(self, first: Scaled, second: Scaled) -> None:
        fixed, width = first.digits, first.digits.width
        count = prim.zext(prim.sub(first.exponent, second.exponent), width)
        self.moved = moved = prim.lshr(second.digits, count)
        self.inexact = inexact = prim.not_(prim.eq(prim.shl(moved, count), second.digits))
        self.aligned = to_odd(moved, inexact)
        self.unlike = prim.xor(first.negative, second.negative)

        overtakes = prim.any_(prim.ult(fixed, moved), prim.all_(prim.eq(fixed, moved), inexact))
        left = prim.sub(prim.sub(fixed, moved), prim.zext(inexact, width))
        difference = prim.ite(overtakes, prim.sub(moved, fixed), left)
        floor = prim.ite(self.unlike, difference, prim.add(fixed, moved))
        self.digits = to_odd(floor, inexact)
        leading = prim.ite(overtakes, second.negative, first.negative)
        both = prim.all_(first.negative, second.negative)
        self.negative = prim.ite(prim.nonzero(self.digits), leading, both)
        self.is_faithful = prim.all_(
            prim.not_(prim.slt(first.exponent, second.exponent)),
            prim.not_(prim.slt(prim.or_(fixed, moved), 0)),  # So their sum does not wrap.
            implies(inexact, is_fine(floor, first.exponent)),
        )


def conclude(argument: Argument, what: str, result: Float, *conditions: Bool) -> None:
    """Prove the rule in a case where the definition gives `result` if the conditions hold."""
    statement = argument.statement
    argument.show(what, statement.sound, prim.eq(statement.result, result), *conditions)


def check_the_definition(proof: Proof) -> None:
    """The rule equals the definition, so to compare it with the processor tests that."""
    proof.search(CHECKED_INPUTS)
    proof.earn("smt", "trusts IEEE 754's definition: the exact result, rounded once")
