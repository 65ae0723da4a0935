"""What a GPU may do with 32-bit floats, as terms with an unknown for each of its choices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from lowtide.ops import prim
from lowtide.ops.convert import fquantize2f16, pack_half_2x16, unpack_half_2x16
from lowtide.ops.expr import BOOL, F32, F64, I8, TRUE, Bool, Float, Type, Value
from lowtide.ops.floating import fadd, fdiv, ffma, fmul, fneg, frcp, fsub, ldexp
from lowtide.ops.ieee import DOUBLE, SINGLE
from lowtide.ops.table import AnyOperation
from lowtide.prove.terms import conjunction, name_of, rewrite

Choose = Callable[[Type[Any]], Any]
_HALF_CONVERSIONS = (pack_half_2x16, unpack_half_2x16, fquantize2f16)
# An error is a choice of so many parts of its bound. Half of all bytes are at the two extremes.
ERROR_PARTS = 64


def _directed(name: str, fused: Callable[..., tuple[float, float, float]]) -> prim.Prim:
    """A primitive on singles that rounds up if its first operand holds, and else down."""

    def evaluate(_: int, __: int, up: int, *bits: int) -> int:
        a, b, c = fused(*map(SINGLE.decode, bits))
        # The product of two singles is exact in a double, so this is 0 only if the sum is.
        if (estimate := a * b + c) == 0 or estimate - estimate != 0:
            return SINGLE.encode(estimate if up or estimate else -(-a * b - c))
        (pn, pd), (cn, cd) = (a * b).as_integer_ratio(), c.as_integer_ratio()
        return SINGLE.round(pn * cd + cn * pd, pd * cd, "ru" if up else "rd")

    return prim.Prim(name, evaluate)


DIRECTED = {
    "fadd": _directed("directed_fadd", lambda a, b: (a, 1.0, b)),
    # Adding a zero of the product's own sign changes nothing in either direction.
    "fmul": _directed("directed_fmul", lambda a, b: (a, b, a * b if a * b == 0 else 0.0)),
    "ffma": _directed("directed_ffma", lambda a, b, c: (a, b, c)),
}
_CONVERSIONS = {
    "fconvert_rtne": prim.fconvert,
    "from_unsigned_rtne": prim.from_unsigned,
    "from_signed_rtne": prim.from_signed,
}


def is_hardware(op: AnyOperation, width: int) -> bool:
    """The operation is one on 32-bit floats, in which a GPU has liberties."""
    operands, result = op.signature(width)
    return (
        op.native not in ("exact", "free")
        and op not in _HALF_CONVERSIONS
        and all(type.width in (1, 32) for type in (*operands, result))
    )


def products_of(step: Value) -> list[tuple[int, Value]]:
    """The multiplies that may fuse with a sum, each with its position."""
    if step.op is not fadd and step.op is not fsub:
        return []
    return [(position, arg) for position, arg in enumerate(step.args) if arg.op is fmul]


class Hardware(NamedTuple):
    """The liberties of one rule's hardware."""

    assumes: Mapping[AnyOperation, float]
    # Infinities and NaNs behave as in IEEE 754. Otherwise a step that meets one gives poison.
    specials: bool

    def step(
        self, step: Value, operands_of: Callable[[Value], Sequence[Value]], choose: Choose
    ) -> Value:
        """The result of a traced step, as a term that may hold `defined_if`."""
        op: Any = step.op
        operands = operands_of(step)
        result = self._alone(op, operands, choose)
        if op is ffma:
            product = self._alone(fmul, operands[:2], choose)
            result = prim.ite(
                choose(BOOL), result, self._alone(fadd, [product, operands[2]], choose)
            )
        for position, product in products_of(step):
            factors = [*operands_of(product), operands[1 - position]]
            if op is fsub:
                negated = 0 if position else 2
                factors[negated] = fneg.meaning(factors[negated])
            result = prim.ite(choose(BOOL), result, self._alone(ffma, factors, choose))
        return result  # type: ignore[no-any-return]

    def _alone(self, op: AnyOperation, operands: Sequence[Any], choose: Choose) -> Any:
        flushed = [_flushed(x, choose) for x in operands]
        if op.native == "approximates":
            result = self._approximate(op, flushed, choose)
        elif op is ldexp:
            result = _scaled(flushed[0], flushed[1], choose(BOOL))
        elif op.native == "rounds":
            result = _rounded(op, flushed, choose(BOOL))
        else:
            result = op.meaning(*flushed)
        floats = [x for x in (*operands, result) if isinstance(x, Float)]
        ordinary = TRUE if self.specials else conjunction(map(prim.is_finite, floats))
        result = _flushed(result, choose)
        if self.specials and isinstance(result, Float):
            result = any_nan(result, choose)
        return prim.defined_if(ordinary, result)

    def _approximate(self, op: AnyOperation, operands: Sequence[Any], choose: Choose) -> Any:
        """Any float within the assumed error, found by moving the exact result as a double."""
        if op not in self.assumes:
            return choose(F32)
        exact = op.meaning(*(prim.fconvert["rtne"](x, 64) for x in operands))
        size = prim.from_bits(prim.magnitude(exact))
        binade = prim.from_bits(prim.and_(prim.to_bits(exact), DOUBLE.infinity))
        binade = prim.ite(prim.flt(binade, 2.0**-126), 2.0**-126, binade)
        parts = choose(I8)
        parts = prim.ite(prim.slt(parts, -ERROR_PARTS), -ERROR_PARTS, parts)
        parts = prim.ite(prim.slt(ERROR_PARTS, parts), ERROR_PARTS, parts)
        part = prim.fmul(binade, self.assumes[op] * 2.0**-23 / ERROR_PARTS)
        moved = prim.fadd(size, prim.fmul(prim.from_signed["rtne"](parts, 64), part))
        moved = prim.ite(prim.is_finite(exact), moved, size)
        inward = [prim.fconvert[mode](moved, 32) for mode in ("ru", "rd")]
        result = prim.with_sign(prim.ite(prim.slt(parts, 0), *inward), prim.is_negative(exact))
        if op is frcp or op is fdiv:
            # Vulkan bounds the error only for a divisor of 0, or from 2^-126 to 2^126.
            divisor = prim.magnitude(operands[-1])
            span = SINGLE.encode(2.0**126) - SINGLE.hidden_bit
            bounded = prim.ule(prim.sub(divisor, SINGLE.hidden_bit), span)
            result = prim.ite(prim.any_(bounded, prim.eq(divisor, 0)), result, choose(F32))
        return result


def any_nan(x: Float, choose: Choose) -> Float:
    """x, but a NaN may have any sign and payload."""
    other = choose(x.type)
    return prim.ite(prim.all_(prim.is_nan(x), prim.is_nan(other)), other, x)


def _flushed(x: Value, choose: Choose) -> Any:
    """x, but a denormal or a zero may become either zero."""
    if x.type is not F32:
        return x
    assert isinstance(x, Float)
    tiny = prim.ult(prim.magnitude(x), SINGLE.hidden_bit)
    zero = prim.with_sign(F32.literal(0.0), choose(BOOL))
    return prim.ite(prim.all_(tiny, choose(BOOL)), zero, x)


def _either(up: Bool, by_mode: Mapping[str, prim.Converter], x: Value, width: int) -> Float:
    return prim.ite(up, by_mode["ru"](x, width), by_mode["rd"](x, width))


def _rounded(op: AnyOperation, operands: Sequence[Value], up: Bool) -> Value:
    """The meaning, with its rounding in the chosen direction."""
    parameters = [operand.type.parameter() for operand in operands]
    actual = dict(zip(parameters, operands, strict=True))

    def direct(term: Value, args: list[Value]) -> Value | None:
        if (name := name_of(term)) in DIRECTED:
            return DIRECTED[name].build(term.type, [up, *args])  # type: ignore[no-any-return]
        if name in _CONVERSIONS:
            return _either(up, _CONVERSIONS[name], args[0], term.width)
        return None

    (meaning,) = rewrite([op.meaning(*parameters)], direct)
    return _instance(meaning, actual)


def _instance(term: Value, actual: dict[Value, Value]) -> Value:
    """A small term on other operands, which stay the objects that they are."""
    if term not in actual and term.op:
        actual[term] = term.op.build(term.type, [_instance(arg, actual) for arg in term.args])
    return actual.get(term, term)


def _scaled(x: Float, exponent: Any, up: Bool) -> Float:
    """GLSL.std.450 promises `Ldexp` only for exponents from -126 to 128, without overflow."""
    exact = prim.fscale(prim.fconvert["rtne"](x, F64.width), exponent)
    result = _either(up, prim.fconvert, exact, 32)
    fits = prim.flt(prim.from_bits(prim.magnitude(exact)), 2.0**128)
    return prim.defined_if(prim.all_(prim.ule(prim.add(exponent, 126), 254), fits), result)
