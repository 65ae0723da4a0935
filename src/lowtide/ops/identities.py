"""What folds when only part of an operation's operands is known.

Two tables do it. A *bound* gives the bits that a result may set, from those its operands may;
when there are none, the result is the constant 0. An *identity* gives a simpler value. It never
makes a new operation, so a sequence that is native stays native.
"""

from __future__ import annotations

from collections.abc import Callable

from lowtide.ops.boundary import BOUNDARIES
from lowtide.ops.expr import FALSE, OPERATIONS, TRUE, Value

ANY = -1
Identity = Callable[..., Value | None]


def up_to(limit: int) -> int:
    """The bits that a number no larger than `limit` may set."""
    return (1 << limit.bit_length()) - 1


def same(a: Value, b: Value, depth: int = 2) -> bool:
    """The two are one value, or the same few operations on the same values."""
    if a is b or (a.constant is not None and a.constant == b.constant):
        return True
    if not depth or a.op is None or a.op is not b.op or a.type is not b.type:
        return False
    return all(same(x, y, depth - 1) for x, y in zip(a.args, b.args, strict=True))


def _least(a: Value) -> int:
    return a.constant or 0


def _natural(*values: Value) -> bool:
    """None of the values can have its sign bit set."""
    return not any(value.ones >> value.width - 1 for value in values)


def _shifted_left(a: Value, count: Value) -> int:
    if count.constant is not None:
        return a.ones << min(count.constant, a.width)
    return up_to(a.ones << min(count.ones, a.width))


def _shifted_right(a: Value, count: Value) -> int:
    return up_to(a.ones) if count.constant is None else a.ones >> count.constant


def _sum(a: Value, b: Value) -> int:
    return up_to(a.ones + b.ones) if a.ones & b.ones else a.ones | b.ones


BOUNDS: dict[str, Callable[..., int]] = {
    "iadd": _sum,
    "imul umul_16x16": lambda a, b: up_to(a.ones * b.ones),
    "umul_high": lambda a, b: up_to(a.ones * b.ones >> a.width),
    "uadd_carry": lambda a, b: (a.ones + b.ones) >> a.width,
    "usub_borrow": lambda a, b: int(b.ones > _least(a)),
    "udiv": lambda a, b: up_to(a.ones // max(_least(b), 1)),
    "umod": lambda a, b: up_to(min(a.ones, max(b.ones - 1, 0))),
    "iand band": lambda a, b: a.ones & b.ones,
    "ior ixor": lambda a, b: a.ones | b.ones,
    "ishl": _shifted_left,
    "ushr": _shifted_right,
    "ishr": lambda a, count: _shifted_right(a, count) if _natural(a) else ANY,
    "umin": lambda a, b: up_to(min(a.ones, b.ones)),
    "umax imin imax": lambda a, b: a.ones | b.ones,
    "bcsel fcsel": lambda condition, yes, no: yes.ones | no.ones,
    "bit_count": lambda a: up_to(a.width),
    "float_bits as_float int_lo double_lo int_word half_word": lambda a: a.ones,
    "word_to_i8 word_to_i16 word_to_half u2u8 u2u16 u2u32 u2u64": lambda a: a.ones,
    "int_hi double_hi": lambda a: a.ones >> 32,
    "pack pack_double": lambda low, high: low.ones | high.ones << 32,
}


def _neutral(element: int) -> Identity:
    return lambda a, b: a if b.constant == element else None


def _subtract(a: Value, b: Value) -> Value | None:
    return a.type.constant(0) if same(a, b) else _neutral(0)(a, b)


def _and(a: Value, b: Value) -> Value | None:
    return a if same(a, b) or not a.ones & ~_least(b) else None


def _or(a: Value, b: Value) -> Value | None:
    if same(a, b) or b.constant == 0:
        return a
    return b if not a.ones & ~_least(b) else None


def _select(condition: Value, yes: Value, no: Value) -> Value | None:
    if condition.constant is not None:
        return yes if condition.constant else no
    return yes if same(yes, no) else None


def _is_equal(a: Value, b: Value) -> bool | None:
    return True if same(a, b) else False if _least(b) & ~a.ones else None


def _is_below(a: Value, b: Value) -> bool | None:
    return True if a.ones < _least(b) else False if _least(a) >= b.ones or same(a, b) else None


def _is_less(a: Value, b: Value) -> bool | None:
    return _is_below(a, b) if _natural(a, b) else None


def _decided(test: Callable[[Value, Value], bool | None], wanted: bool) -> Identity:
    return lambda a, b: None if (known := test(a, b)) is None else (FALSE, TRUE)[known == wanted]


def _extreme(test: Callable[[Value, Value], bool | None], smaller: bool) -> Identity:
    def choose(a: Value, b: Value) -> Value | None:
        if test(b, a) is False:
            return a if smaller else b
        return (b if smaller else a) if test(a, b) is False else None

    return choose


def _undoes(name: str, position: int = 0) -> Identity:
    return lambda a: a.args[position] if a.op is OPERATIONS[name] else None


IDENTITIES: dict[str, Identity] = {
    "iadd ishl ushr ishr bxor": _neutral(0),
    "imul umul_16x16 udiv idiv": _neutral(1),
    "isub ixor": _subtract,
    "iand band": _and,
    "ior bor": _or,
    "bnot": _undoes("bnot"),
    "inot": _undoes("inot"),
    "bcsel fcsel bool_csel": _select,
    "ieq": _decided(_is_equal, True),
    "ine": _decided(_is_equal, False),
    "ult": _decided(_is_below, True),
    "uge": _decided(_is_below, False),
    "ilt": _decided(_is_less, True),
    "ige": _decided(_is_less, False),
    "umin": _extreme(_is_below, smaller=True),
    "umax": _extreme(_is_below, smaller=False),
    "imin": _extreme(_is_less, smaller=True),
    "imax": _extreme(_is_less, smaller=False),
    "iabs": lambda a: a if _natural(a) else None,
    "float_bits": _undoes("as_float"),
    "as_float": _undoes("float_bits"),
}


def _opens(position: int) -> Identity:
    return lambda a: a.args[position] if a.op is BOUNDARIES[a.type][1] else None


def _closes(result: object) -> Identity:
    def close(*parts: Value) -> Value | None:
        whole = parts[0].args[0] if parts[0].args else None
        if whole is None or whole.type is not result:
            return None
        openers = BOUNDARIES[whole.type][0]
        opened = (p.op is o and p.args[0] is whole for p, o in zip(parts, openers, strict=True))
        return whole if all(opened) else None

    return close


for _names, _bound in BOUNDS.items():
    for _name in _names.split():
        OPERATIONS[_name].bound = _bound
for _names, _identity in IDENTITIES.items():
    for _name in _names.split():
        OPERATIONS[_name].simplify = _identity
for _type, (_openers, _closer) in BOUNDARIES.items():
    _closer.simplify = _closes(_type)
    for _position, _opener in enumerate(_openers):
        _opener.simplify = _opens(_position)
