"""Adreno's own integer instructions, under NIR's names. SPIR-V cannot say them.

Only a profile's `[ir3.native]` table offers them, so only `lowtide ir3` writes them.
"""

from __future__ import annotations

from lowtide.ops import prim
from lowtide.ops.expr import Value, Word
from lowtide.ops.identities import up_to
from lowtide.ops.integer import WORD, ifind_msb, ufind_msb
from lowtide.ops.table import AnyOperation, op

LOW_HALF = 0xFFFF


def _low_half(a: Word) -> Word:
    return prim.zext(prim.zext(a, 16), 32)


def _low_24_signed(a: Word) -> Word:
    return prim.sext(prim.zext(a, 24), 32)


def _from_the_top(position: Word) -> Word:
    return prim.ite(prim.slt(position, 0), position, prim.sub(31, position))


@op(WORD, commutes=True)
def umul_low(a: Word, b: Word, /) -> Word:
    """`mull.u`: the product of the low halves."""
    return prim.mul(_low_half(a), _low_half(b))


@op(WORD)
def imadsh_mix16(a: Word, b: Word, c: Word, /) -> Word:
    """`madsh.m16`: the low half of a times the high half of b, shifted up 16 bits, plus c."""
    # Mesa 24.1's nir_opcodes.py has the halves the other way round. But its nir_opt_algebraic.py
    # drops the instruction when a's low half or b's high half is zero, and devices run that.
    return prim.add(prim.shl(prim.mul(_low_half(a), prim.lshr(b, 16)), 16), c)


@op(WORD, commutes=True)
def imul24(a: Word, b: Word, /) -> Word:
    """`mul.s24`: the product of the low 24 bits, read as signed."""
    return prim.mul(_low_24_signed(a), _low_24_signed(b))


@op(WORD)
def imad24(a: Word, b: Word, c: Word, /) -> Word:
    """`mad.s24`: the product of the low 24 bits, read as signed, plus c."""
    return prim.add(imul24.meaning(a, b), c)


@op(WORD)
def ufind_msb_rev(a: Word, /) -> Word:
    """`clz.b`: the number of leading zeros, or -1 for 0."""
    return _from_the_top(ufind_msb.meaning(a))


@op(WORD)
def ifind_msb_rev(a: Word, /) -> Word:
    """`clz.s`: the number of leading bits that equal the sign, or -1 if all do."""
    return _from_the_top(ifind_msb.meaning(a))


def _largest_product(a: Value, b: Value) -> int:
    """Of the 24-bit multiplies. A negative product may have any bits."""
    return a.ones * b.ones if (a.ones | b.ones) < 1 << 23 or not a.ones * b.ones else a.type.mask


def _largest_mixed_product(a: Value, b: Value) -> int:
    return (a.ones & LOW_HALF) * (b.ones >> 16) << 16


umul_low.bound = lambda a, b: up_to((a.ones & LOW_HALF) * (b.ones & LOW_HALF))
imadsh_mix16.bound = lambda a, b, c: up_to(_largest_mixed_product(a, b) + c.ones)
imadsh_mix16.simplify = lambda a, b, c: None if _largest_mixed_product(a, b) else c
imul24.bound = lambda a, b: up_to(_largest_product(a, b))
imad24.bound = lambda a, b, c: up_to(_largest_product(a, b) + c.ones)
imad24.simplify = lambda a, b, c: None if _largest_product(a, b) else c

_operation: AnyOperation
for _operation in (umul_low, imadsh_mix16, imul24, imad24, ufind_msb_rev, ifind_msb_rev):
    _operation.ir3_only = True
