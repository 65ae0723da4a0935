"""8- and 16-bit integers, held in words with the upper bits zero."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from lowtide.ops import integer
from lowtide.ops.boundary import from_words, lo
from lowtide.ops.convert import i2i, u2u
from lowtide.ops.expr import Int, Type, Value, Word, type_of
from lowtide.ops.integer import ibitfield_extract, idiv, imod, irem, ishr, ushr
from lowtide.ops.order import SIGNED, UNSIGNED
from lowtide.ops.table import AnyOperation
from lowtide.rules.divide import VULKAN_RECIPROCAL, short_signed_quotient, with_divisor_sign
from lowtide.rules.registry import rule

NARROW = (8, 16)
Extend = Callable[[Int], Word]


def sign_extended(x: Int) -> Word:
    return ibitfield_extract(lo(x), 0, x.width)


def _at_top(x: Int) -> Word:
    """The value in a word's top bits: ordered as signed, for half the cost of extending it."""
    return lo(x) << (32 - x.width)


def wrapped(word: Word, type: Type[Int]) -> Int:
    return from_words(type, word & type.mask)


def _declare_in_words(operation: AnyOperation, extend: Extend) -> None:
    @rule(operation, NARROW)
    def in_words(*operands: Any) -> Value:
        """Extend the operands, work at 32 bits, and wrap the result."""
        types, result_type = operation.signature(operation.width_of(operands))
        extended = (
            extend(x) if type.width in NARROW else x
            for x, type in zip(operands, types, strict=True)
        )
        result: Any = operation(*extended)
        return wrapped(result, result_type) if result_type.width in NARROW else result


_BY_EXTENSION: dict[Extend, str] = {
    lo: "bcsel iadd isub ineg imul udiv umod iand ior ixor inot ishl ushr ieq ine ult uge "
    "ufind_msb find_lsb bit_count",
    sign_extended: "idiv irem imod ishr iabs ifind_msb",
    _at_top: "ilt ige isign",
}
for _extend, _names in _BY_EXTENSION.items():
    for _name in _names.split():
        _declare_in_words(getattr(integer, _name), _extend)
for _order, _extend in ((UNSIGNED, lo), (SIGNED, sign_extended)):
    _declare_in_words(_order.min, _extend)
    _declare_in_words(_order.max, _extend)


@rule(integer.umul_high, NARROW)
def top_of_word_product(a: Int, b: Int, /) -> Int:
    """Multiply at 32 bits, where the whole product fits."""
    return wrapped(ushr(lo(a) * lo(b), a.width), a.type)


@rule(integer.imul_high, NARROW)
def top_of_signed_word_product(a: Int, b: Int, /) -> Int:
    """Multiply at 32 bits, where the whole product fits."""
    return wrapped(ishr(sign_extended(a) * sign_extended(b), a.width), a.type)


@rule(integer.bitfield_reverse, NARROW)
def reverse_the_word(a: Int, /) -> Int:
    """Reverse at 32 bits, and shift back down."""
    return wrapped(ushr(integer.bitfield_reverse(lo(a)), 32 - a.width), a.type)


@rule(idiv, NARROW, assumes=VULKAN_RECIPROCAL)
def signed_short_quotient(n: Int, d: Int, /) -> Int:
    """Multiply once by a reciprocal biased away from zero."""
    return wrapped(short_signed_quotient(sign_extended(n), sign_extended(d)), n.type)


def _short_remainder(n: Int, d: Int) -> Word:
    dividend, divisor = sign_extended(n), sign_extended(d)
    return dividend - short_signed_quotient(dividend, divisor) * divisor


@rule(irem, NARROW, assumes=VULKAN_RECIPROCAL)
def signed_short_remainder(n: Int, d: Int, /) -> Int:
    """Divide by one float multiply, and subtract the quotient times the divisor."""
    return wrapped(_short_remainder(n, d), n.type)


@rule(imod, NARROW, assumes=VULKAN_RECIPROCAL)
def signed_short_modulus(n: Int, d: Int, /) -> Int:
    """Divide by one float multiply, and give the remainder the divisor's sign."""
    return wrapped(with_divisor_sign(_short_remainder(n, d), sign_extended(d)), n.type)


def _declare_conversions(family: dict[int, AnyOperation], extend: Extend, width: int) -> None:
    @rule(family[width], [source for source in (8, 16, 32) if source != width])
    def through_a_word(a: Int, /) -> Int:
        """Extend to a word, and wrap to the new width."""
        word = a if a.width == 32 else extend(a) if a.width < width else lo(a)
        return word if width == 32 else wrapped(word, type_of(Int, width))


for _width in (8, 16, 32):
    _declare_conversions(u2u, lo, _width)
    _declare_conversions(i2i, sign_extended, _width)
