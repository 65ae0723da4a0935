"""What each integer and Boolean operation means. Results wrap."""

from __future__ import annotations

from collections.abc import Callable

from lowtide.ops import prim
from lowtide.ops.expr import Bool, Int, Word
from lowtide.ops.table import INTS, op

WORD = (32,)


@op(WORD, commutes=True)
def band(a: Bool, b: Bool, /) -> Bool:
    """Both conditions hold."""
    return prim.all_(a, b)


@op(WORD, commutes=True)
def bor(a: Bool, b: Bool, /) -> Bool:
    """Either condition holds."""
    return prim.any_(a, b)


@op(WORD, commutes=True)
def bxor(a: Bool, b: Bool, /) -> Bool:
    """The conditions differ."""
    return prim.not_(prim.eq(a, b))


@op(WORD)
def bnot(a: Bool, /) -> Bool:
    """The condition does not hold."""
    return prim.not_(a)


@op(WORD)
def bool_csel(condition: Bool, yes: Bool, no: Bool, /) -> Bool:
    """One of two conditions."""
    return prim.ite(condition, yes, no)


@op(INTS)
def bcsel(condition: Bool, yes: Int, no: Int, /) -> Int:
    """One of two integers."""
    return prim.ite(condition, yes, no)


@op(INTS, commutes=True)
def iadd(a: Int, b: Int, /) -> Int:
    """The sum."""
    return prim.add(a, b)


@op(INTS)
def isub(a: Int, b: Int, /) -> Int:
    """The difference."""
    return prim.sub(a, b)


@op(INTS)
def ineg(a: Int, /) -> Int:
    """The negation."""
    return prim.sub(0, a)


@op(INTS, commutes=True)
def imul(a: Int, b: Int, /) -> Int:
    """The low half of the product."""
    return prim.mul(a, b)


def _high_half(extend: Callable[[Int, int], Int], a: Int, b: Int) -> Int:
    product = prim.mul(extend(a, 2 * a.width), extend(b, 2 * a.width))
    return prim.zext(prim.lshr(product, a.width), a.width)


@op(INTS, commutes=True)
def umul_high(a: Int, b: Int, /) -> Int:
    """The high half of the unsigned product."""
    return _high_half(prim.zext, a, b)


@op(INTS, commutes=True)
def imul_high(a: Int, b: Int, /) -> Int:
    """The high half of the signed product."""
    return _high_half(prim.sext, a, b)


@op(WORD, commutes=True)
def umul_16x16(a: Word, b: Word, /) -> Word:
    """The product of two operands below 2^16."""
    return prim.defined_if(prim.ult(prim.or_(a, b), 1 << 16), prim.mul(a, b))


@op(INTS, commutes=True)
def uadd_carry(a: Int, b: Int, /) -> Int:
    """1 if the unsigned sum wraps, else 0."""
    return prim.ite(prim.ult(prim.add(a, b), a), 1, a.type.constant(0))


@op(INTS)
def usub_borrow(a: Int, b: Int, /) -> Int:
    """1 if the unsigned difference wraps, else 0."""
    return prim.ite(prim.ult(a, b), 1, a.type.constant(0))


def _negated_if(condition: Bool, a: Int) -> Int:
    return prim.ite(condition, prim.sub(0, a), a)


def _absolute(a: Int) -> Int:
    return _negated_if(prim.slt(a, 0), a)


def quotient_overflows(a: Int, b: Int) -> Bool:
    """The one signed quotient that does not fit: the smallest integer over -1."""
    return prim.all_(prim.eq(a, 1 << a.width - 1), prim.eq(b, -1))


def _signed_division(a: Int, b: Int, result: Int) -> Int:
    return prim.safe_if(prim.all_(prim.nonzero(b), prim.not_(quotient_overflows(a, b))), result)


def _signed_remainder(a: Int, b: Int) -> Int:
    return _negated_if(prim.slt(a, 0), prim.urem(_absolute(a), _absolute(b)))


@op(INTS)
def udiv(a: Int, b: Int, /) -> Int:
    """The quotient of two unsigned integers, rounded down."""
    return prim.safe_if(prim.nonzero(b), prim.udiv(a, b))


@op(INTS)
def umod(a: Int, b: Int, /) -> Int:
    """The remainder of two unsigned integers."""
    return prim.safe_if(prim.nonzero(b), prim.urem(a, b))


@op(INTS)
def idiv(a: Int, b: Int, /) -> Int:
    """The quotient of two signed integers, rounded toward zero."""
    unlike = prim.slt(prim.xor(a, b), 0)
    return _signed_division(a, b, _negated_if(unlike, prim.udiv(_absolute(a), _absolute(b))))


@op(INTS)
def irem(a: Int, b: Int, /) -> Int:
    """The signed remainder with the sign of the dividend."""
    return _signed_division(a, b, _signed_remainder(a, b))


@op(INTS)
def imod(a: Int, b: Int, /) -> Int:
    """The signed remainder with the sign of the divisor."""
    remainder = _signed_remainder(a, b)
    wrong_side = prim.all_(prim.nonzero(remainder), prim.slt(prim.xor(a, b), 0))
    return _signed_division(a, b, prim.ite(wrong_side, prim.add(remainder, b), remainder))


@op(INTS, commutes=True)
def iand(a: Int, b: Int, /) -> Int:
    """The bits set in both."""
    return prim.and_(a, b)  # type: ignore[no-any-return]


@op(INTS, commutes=True)
def ior(a: Int, b: Int, /) -> Int:
    """The bits set in either."""
    return prim.or_(a, b)  # type: ignore[no-any-return]


@op(INTS, commutes=True)
def ixor(a: Int, b: Int, /) -> Int:
    """The bits set in just one."""
    return prim.xor(a, b)  # type: ignore[no-any-return]


@op(INTS)
def inot(a: Int, /) -> Int:
    """Every bit flipped."""
    return prim.xor(a, -1)  # type: ignore[no-any-return]


def _shift(shift: prim.IntPrim, a: Int, count: Word) -> Int:
    return prim.defined_if(prim.ult(count, a.width), shift(a, prim.zext(count, a.width)))


@op(INTS)
def ishl(a: Int, count: Word, /) -> Int:
    """A left shift by less than the width."""
    return _shift(prim.shl, a, count)


@op(INTS)
def ushr(a: Int, count: Word, /) -> Int:
    """A right shift by less than the width, filled with zeros."""
    return _shift(prim.lshr, a, count)


@op(INTS)
def ishr(a: Int, count: Word, /) -> Int:
    """A right shift by less than the width, filled with the sign."""
    return _shift(prim.ashr, a, count)


@op(INTS, commutes=True)
def ieq(a: Int, b: Int, /) -> Bool:
    """a = b."""
    return prim.eq(a, b)


@op(INTS, commutes=True)
def ine(a: Int, b: Int, /) -> Bool:
    """a != b."""
    return prim.not_(prim.eq(a, b))


@op(INTS)
def ult(a: Int, b: Int, /) -> Bool:
    """a < b, unsigned."""
    return prim.ult(a, b)


@op(INTS)
def uge(a: Int, b: Int, /) -> Bool:
    """a >= b, unsigned."""
    return prim.ule(b, a)


@op(INTS)
def ilt(a: Int, b: Int, /) -> Bool:
    """a < b, signed."""
    return prim.slt(a, b)


@op(INTS)
def ige(a: Int, b: Int, /) -> Bool:
    """a >= b, signed."""
    return prim.not_(prim.slt(a, b))


@op(INTS)
def iabs(a: Int, /) -> Int:
    """The magnitude. The smallest integer stays as it is, which is right read as unsigned."""
    return _absolute(a)


@op(INTS)
def isign(a: Int, /) -> Int:
    """-1, 0 or 1."""
    return prim.ite(prim.slt(a, 0), -1, prim.ite(prim.nonzero(a), 1, a))


@op(INTS, result_width=32)
def ufind_msb(a: Int, /) -> Word:
    """The position of the highest 1, or -1."""
    return prim.sext(prim.msb(a), 32)


@op(INTS, result_width=32)
def ifind_msb(a: Int, /) -> Word:
    """The position of the highest bit that differs from the sign, or -1."""
    return ufind_msb.meaning(prim.xor(a, prim.ashr(a, a.width - 1)))


@op(INTS, result_width=32)
def find_lsb(a: Int, /) -> Word:
    """The position of the lowest 1, or -1."""
    return ufind_msb.meaning(prim.and_(a, prim.sub(0, a)))


@op(INTS, result_width=32)
def bit_count(a: Int, /) -> Word:
    """The number of 1 bits."""
    return prim.zext(prim.popcount(a), 32)


@op(INTS)
def bitfield_reverse(a: Int, /) -> Int:
    """The bits in reverse order."""
    return prim.reverse(a)


def _field(a: Int, offset: Word, count: Word) -> tuple[Bool, Int, Int]:
    """Whether a field lies within `a`, and its offset and size at the width of `a`."""
    fits = prim.all_(prim.ule(offset, a.width), prim.ule(count, prim.sub(a.width, offset)))
    return fits, prim.zext(offset, a.width), prim.zext(count, a.width)


@op(INTS)
def bitfield_insert(base: Int, insert: Int, offset: Word, count: Word, /) -> Int:
    """`base`, with `count` bits at `offset` replaced by the low bits of `insert`."""
    fits, start, size = _field(base, offset, count)
    mask = prim.shl(prim.sub(prim.shl(1, size), 1), start)
    merged = prim.or_(prim.and_(base, prim.xor(mask, -1)), prim.and_(prim.shl(insert, start), mask))
    return prim.defined_if(fits, merged)  # type: ignore[no-any-return]


def _extract(shift: prim.IntPrim, a: Int, offset: Word, count: Word) -> Int:
    fits, start, size = _field(a, offset, count)
    spare = prim.sub(a.width, size)
    field = shift(prim.shl(a, prim.sub(spare, start)), spare)
    return prim.defined_if(fits, prim.ite(prim.nonzero(count), field, 0))


@op(INTS)
def ubitfield_extract(a: Int, offset: Word, count: Word, /) -> Int:
    """`count` bits from `offset`, extended with zeros."""
    return _extract(prim.lshr, a, offset, count)


@op(INTS)
def ibitfield_extract(a: Int, offset: Word, count: Word, /) -> Int:
    """`count` bits from `offset`, extended with their sign."""
    return _extract(prim.ashr, a, offset, count)
