"""Makes an arithmetic instruction use its latitude."""

from __future__ import annotations

from lowtide.check.code import Bits, Term, any_of
from lowtide.check.dice import Dice, Event
from lowtide.check.latitude import TRIGONOMETRIC_ERROR, Latitude
from lowtide.ir.grammar import Op
from lowtide.ir.module import Inst, id_positions
from lowtide.ops.ieee import FORMATS

_MOST_SCALARS = 32  # More than any operand has.
_CONVERSIONS = (Op.FConvert, Op.ConvertUToF, Op.ConvertSToF)


def loosen(dice: Dice, inst: Inst, latitude: Latitude, place: str) -> bool:
    """Write the instruction with its errors and undefined results, if it is on plain numbers."""
    code = dice.code
    terms = {
        at: code.term(inst.operands[at])
        for at in id_positions(inst.opcode, inst.operands)
        if not (inst.opcode == Op.ExtInst and at == 0)
    }
    terms = {at: term for at, term in terms.items() if term.shape.scalar}
    shapes = code.scalar_shapes(code.types[inst.type], _MOST_SCALARS)
    if not terms or not shapes:
        return False
    given = {at: code.scalars(term) for at, term in terms.items()}
    moved = {
        at: [_stray(dice, x, latitude.operand_ulps) if x.is_float else x for x in scalars]
        for at, scalars in given.items()
    }

    def arguments(n: int) -> list[Term]:
        if latitude.is_componentwise:
            return [scalars[n % len(scalars)] for scalars in given.values()]
        return [x for scalars in given.values() for x in scalars]

    if latitude.divides and latitude.undefined:
        moved[1] = [
            latitude.undefined.test(a, a, b).choose(b.like(1), b)
            for a, b in map(arguments, range(len(shapes)))
        ]
    operands = list(inst.operands)
    for at, term in terms.items():
        operands[at] = code.assemble(term.shape, iter(moved[at])).id
    results = code.scalars(code.emit(inst.opcode, inst.type, *operands))

    doubts: dict[str, list[Term]] = {}
    for n, result in enumerate(results):
        inputs = arguments(n)
        found = _doubts(latitude, result, inputs)
        for cause, happened in found.items():
            doubts.setdefault(cause, []).append(happened)
        if result.is_float:
            results[n] = _err(dice, inst, latitude, result, inputs)
        if found:
            anything = dice.anything(result.shape, code.words(inputs[0])[-1])
            results[n] = any_of(found.values()).choose(anything, results[n])
    for cause, flags in doubts.items():
        dice.report(Event(place, cause, inst.result, is_contained=True), any_of(flags))
    code.replace(inst, code.assemble(code.types[inst.type], iter(results)))
    return True


def _doubts(latitude: Latitude, result: Term, inputs: list[Term]) -> dict[str, Term]:
    """When one component is undefined, by cause."""
    found = {}
    floats = [Bits(x) for x in (*inputs, result) if x.is_float]
    # An infinity is safe to compare or move. Arithmetic may be rearranged as if there were none.
    if floats and (latitude.result_ulps or not latitude.is_componentwise):
        found["it meets an infinity or a NaN"] = any_of(x.is_not_finite() for x in floats)
    elif floats:
        found["it meets a NaN"] = any_of(x.is_nan() for x in floats)
    if latitude.undefined:
        found[latitude.undefined.cause] = latitude.undefined.test(result, *inputs)
    return found


def _err(dice: Dice, inst: Inst, latitude: Latitude, result: Term, inputs: list[Term]) -> Term:
    code, width = dice.code, result.scalar.width
    if latitude.is_trigonometric:
        error, roll = TRIGONOMETRIC_ERROR[width], _roll(dice, code.words(result)[0])
        shift = (roll & 1).equals(0).choose(result.like(error), result.like(-error))
        result = dice.seed("error").differs(0).choose(result.apply(Op.FAdd, shift), result)
    if not latitude.result_ulps:
        return _stray(dice, result, 0)
    floats = [Bits(x) for x in inputs if x.is_float]
    # A zero may stand for a subnormal that was flushed, unless an operand explains it.
    may_be_flushed = ~any_of(~x.is_nonzero() for x in floats) if floats else None
    strayed = _stray(dice, result, 0 if latitude.is_exact else latitude.result_ulps, may_be_flushed)
    if inst.opcode not in _CONVERSIONS:
        return strayed
    if floats:
        return _stray(dice, result, 0) if inputs[0].scalar.width < width else strayed
    reach = 2.0 ** (FORMATS[width].fraction_bits + 1)  # Every integer below this is a float.
    is_exact = result.test(Op.FOrdLessThan, reach) & result.test(Op.FOrdGreaterThan, -reach)
    return is_exact.choose(result, strayed)


def _roll(dice: Dice, value: Term) -> Term:
    return dice.roll(dice.seed("error") + (value & dice.seed("value_mask")))


def _stray(dice: Dice, x: Term, ulps: int, may_be_flushed: Term | None = None) -> Term:
    """A float up to `ulps` away. The trip through integers also keeps a driver from fusing.

    A zero may change its sign. A subnormal becomes zero or the least normal number, which lie on
    either side of it: a device that flushes could not compute with anything in between.
    """
    bits = Bits(x)
    roll = _roll(dice, bits.words[0])
    is_down = (roll & 1).equals(0)
    words = list(bits.words)
    if ulps:
        distance = (roll & 2).equals(0).choose(ulps, (roll >> 8) % (ulps + 1))
        words[0] = is_down.choose(words[0] - distance, words[0] + distance)
        if len(words) == 2:
            borrow = (bits.words[0] < distance).choose(1, 0)
            carry = (words[0] < distance).choose(1, 0)
            words[1] = is_down.choose(words[1] - borrow, words[1] + carry)
    is_subnormal = bits.is_nonzero()
    if may_be_flushed:
        is_subnormal |= may_be_flushed
    sign = (bits.top ^ bits.is_nonzero().choose(0, roll >> 16)) & bits.sign
    edge = sign | (is_subnormal & is_down).choose(bits.smallest_normal, 0)
    edges = [*(dice.code.word(0) for _ in words[1:]), edge]
    is_tiny, stays = bits.is_tiny(), dice.seed("error").equals(0) | bits.is_not_finite()
    chosen = [
        stays.choose(old, is_tiny.choose(at_edge, new))
        for old, at_edge, new in zip(bits.words, edges, words, strict=True)
    ]
    return dice.code.from_words(x.shape, chosen)
