"""The free operations between a value and the 32-bit words that hold it.

Rules reach a type that the target lacks only through these. `lo(pack(a, b))` folds to `a`, so
none is left in a sequence unless the target has the type.
"""

from __future__ import annotations

from typing import Any, TypeVar, overload

from lowtide.ops import prim
from lowtide.ops.expr import F16, F64, I8, I16, I64, Bool, Float, Int, Type, Value, Word
from lowtide.ops.floating import fcsel
from lowtide.ops.integer import bcsel, bool_csel
from lowtide.ops.table import FLOATS, op

T = TypeVar("T", bound=Value)


@op(FLOATS, native="free")
def float_bits(x: Float, /) -> Int:
    """The bit pattern of a float."""
    return prim.to_bits(x)


@op(FLOATS, native="free")
def as_float(bits: Int, /) -> Float:
    """The float with a bit pattern."""
    return prim.from_bits(bits)


@op((64,), native="free")
def int_lo(x: Int, /) -> Word:
    """The low word of an integer."""
    return prim.zext(x, 32)


@op((64,), native="free")
def int_hi(x: Int, /) -> Word:
    """The high word of an integer."""
    return prim.zext(prim.lshr(x, 32), 32)


@op((32,), result_width=64, native="free")
def pack(low: Word, high: Word, /) -> Int:
    """The 64-bit integer with these words."""
    return prim.add(prim.zext(low, 64), prim.shl(prim.zext(high, 64), 32))


@op((64,), native="free")
def double_lo(x: Float, /) -> Word:
    """The low word of a double."""
    return int_lo.meaning(prim.to_bits(x))


@op((64,), native="free")
def double_hi(x: Float, /) -> Word:
    """The high word of a double."""
    return int_hi.meaning(prim.to_bits(x))


@op((32,), result_width=64, native="free")
def pack_double(low: Word, high: Word, /) -> Float:
    """The double with these words."""
    return prim.from_bits(pack.meaning(low, high))


@op((8, 16), native="free")
def int_word(x: Int, /) -> Word:
    """A narrow integer, extended with zeros."""
    return prim.zext(x, 32)


@op((16,), native="free")
def half_word(x: Float, /) -> Word:
    """The bits of a half, extended with zeros."""
    return prim.zext(prim.to_bits(x), 32)


def _narrowed(word: Word, width: int) -> Int:
    return prim.defined_if(prim.ult(word, 1 << width), prim.zext(word, width))


@op((32,), result_width=8, native="free")
def word_to_i8(word: Word, /) -> Int:
    """The byte in a word whose other bits are zero."""
    return _narrowed(word, 8)


@op((32,), result_width=16, native="free")
def word_to_i16(word: Word, /) -> Int:
    """The 16-bit integer in a word whose other bits are zero."""
    return _narrowed(word, 16)


@op((32,), result_width=16, native="free")
def word_to_half(word: Word, /) -> Float:
    """The half in a word whose other bits are zero."""
    return prim.from_bits(_narrowed(word, 16))


# For each type that a target may lack: what opens it into words, and what closes it again.
BOUNDARIES: dict[Type[Any], tuple[tuple[Any, ...], Any]] = {
    I8: ((int_word,), word_to_i8),
    I16: ((int_word,), word_to_i16),
    F16: ((half_word,), word_to_half),
    I64: ((int_lo, int_hi), pack),
    F64: ((double_lo, double_hi), pack_double),
}


def words(x: Value) -> list[Word]:
    """The words of a narrow or wide value, low first."""
    return [opener(x) for opener in BOUNDARIES[x.type][0]]


def from_words(type: Type[T], *parts: Word | int) -> T:
    """The narrow or wide value held by these words."""
    result: T = BOUNDARIES[type][1](*parts)
    return result


def lo(x: Int | Float) -> Word:
    """The low word of a wide value, or a narrow value extended with zeros."""
    result: Word = BOUNDARIES[x.type][0][0](x)
    return result


def hi(x: Int | Float) -> Word:
    result: Word = BOUNDARIES[x.type][0][1](x)
    return result


@overload
def select(condition: Bool, yes: Bool, no: Bool) -> Bool: ...
@overload
def select(condition: Bool, yes: Int | int, no: Int | int) -> Int: ...
@overload
def select(condition: Bool, yes: Float | float, no: Float | float) -> Float: ...
def select(condition: Bool, yes: Any, no: Any) -> Value:
    """One of two values of any kind. Both are evaluated."""
    if isinstance(yes, Bool):
        return bool_csel(condition, yes, no)
    return (bcsel if isinstance(yes, Int | int) else fcsel)(condition, yes, no)
