"""Instructions that only move a value whose type is missing.

Most need nothing but the carrier for their result's type, because a carrier is indexed like the
type that it stands for. The rest are here.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Glsl, Op
from lowtide.ir.module import Inst, id_positions
from lowtide.ir.types import Shape
from lowtide.ops.convert import f2f
from lowtide.ops.expr import BOOL, F32, I32, Float
from lowtide.ops.floating import fcsel
from lowtide.ops.integer import bcsel, bool_csel, ieq, ior, ishl, ubitfield_extract, ushr
from lowtide.passes.builder import Builder, Scalar
from lowtide.spirv.opmap import GLSL

Handler = Callable[[Builder, Inst, list[int]], None]
_UNDEFINED_COMPONENT = 0xFFFFFFFF


def retype(b: Builder, inst: Inst, operands: Sequence[int] | None = None) -> None:
    words = inst.operands if operands is None else operands
    b.effect(inst.opcode, b.carriers.of(inst.type), words, inst.result)


def _only_retype(b: Builder, inst: Inst, operands: list[int]) -> None:
    retype(b, inst)


def choose(b: Builder, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar:
    op = bool_csel if yes.type is BOOL else fcsel if yes.type.kind is Float else bcsel
    return b.apply(op, condition, yes, no)


def pick(b: Builder, index: Scalar, numbers: Sequence[Scalar]) -> Scalar:
    """The number at an index that may not be known."""
    result = numbers[0]
    for position, number in enumerate(numbers[1:], 1):
        result = choose(b, b.apply(ieq, index, position), number, result)
    return result


def _select(b: Builder, inst: Inst, operands: list[int]) -> None:
    shape = b.types[inst.type]
    if not shape.is_leaf and shape.opcode != Op.TypePointer:
        return retype(b, inst)
    conditions, yes, no = map(b.read, operands)
    chosen = [choose(b, conditions[n % len(conditions)], yes[n], no[n]) for n in range(len(yes))]
    return b.define(inst, chosen)


def _construct(b: Builder, inst: Inst, operands: list[int]) -> None:
    if b.types[inst.type].opcode == Op.TypeVector:
        b.define(inst, [number for operand in operands for number in b.read(operand)])
    else:
        retype(b, inst)


def _extract(b: Builder, inst: Inst, operands: list[int]) -> None:
    if b.knows(operands[0]) and b.types.of(operands[0]).opcode == Op.TypeVector:
        b.define(inst, [b.read(operands[0])[operands[1]]])  # Keeps what is known of it.
    else:
        retype(b, inst)


def _shuffle(b: Builder, inst: Inst, operands: list[int]) -> None:
    both = b.read(operands[0]) + b.read(operands[1])
    b.define(inst, [both[0 if n == _UNDEFINED_COMPONENT else n] for n in operands[2:]])


def _extract_dynamic(b: Builder, inst: Inst, operands: list[int]) -> None:
    index = b.index(operands[1])
    if _is_array_now(b, operands[0]):
        b.define(inst, [pick(b, index, b.read(operands[0]))])
    else:
        retype(b, inst, [operands[0], b.id_of(index)])


def _insert_dynamic(b: Builder, inst: Inst, operands: list[int]) -> None:
    index = b.index(operands[2])
    if _is_array_now(b, operands[0]):
        (new,), old = b.read(operands[1]), b.read(operands[0])
        b.define(inst, [choose(b, b.apply(ieq, index, n), new, x) for n, x in enumerate(old)])
    else:
        retype(b, inst, [*operands[:2], b.id_of(index)])


def _is_array_now(b: Builder, vector: int) -> bool:
    return b.types[b.type_of(vector)].opcode == Op.TypeArray


def _transpose(b: Builder, inst: Inst, operands: list[int]) -> None:
    numbers, rows = b.read(operands[0]), b.types[inst.type].count
    b.define(inst, [number for row in range(rows) for number in numbers[row::rows]])


def _copy_logical(b: Builder, inst: Inst, operands: list[int]) -> None:
    if b.type_of(operands[0]) == b.carriers.of(inst.type):
        b.replace(inst, operands[0])
    else:
        retype(b, inst)


def _bitcast(b: Builder, inst: Inst, operands: list[int]) -> None:
    source, target = b.scalar_type(b.types.of(operands[0])), b.scalar_type(b.types[inst.type])
    numbers = b.read(operands[0])
    if source is target:
        return b.define(inst, numbers)
    pieces = [word for number in numbers for word in b.words(number, source)]
    have, want = min(source.width, 32), min(target.width, 32)
    if have > want:
        offsets = range(0, have, want)
        pieces = [b.apply(ubitfield_extract, x, at, want) for x in pieces for at in offsets]
    elif have < want:
        groups = [pieces[at : at + want // have] for at in range(0, len(pieces), want // have)]
        pieces = [_joined(b, group, have) for group in groups]
    size = target.width // want
    results = [b.from_words(target, pieces[at : at + size]) for at in range(0, len(pieces), size)]
    return b.define(inst, results)


def _joined(b: Builder, fields: Sequence[Scalar], width: int) -> Scalar:
    word = fields[0]
    for position, field in enumerate(fields[1:], 1):
        word = b.apply(ior, word, b.apply(ishl, field, position * width))
    return word


def _convert_address(b: Builder, inst: Inst, operands: list[int]) -> None:
    width = b.scalar_type(b.types[inst.type]).width
    b.module.require_extension("SPV_KHR_physical_storage_buffer")  # It allows casts from uvec2.
    b.define(inst, [b.resized(b.read(operands[0])[0], width)])


def _switch(b: Builder, inst: Inst, operands: list[int]) -> None:
    merge = b.out.pop() if b.out and b.out[-1].opcode == Op.SelectionMerge else None
    (selector,) = b.read(operands[0])
    cases = [
        (literal & selector.type.mask, label) for literal, label in b.module.switch_targets(inst)
    ]
    if selector.type.width == 64:
        # Case literals shrink with the selector, so switch on the number of the case instead.
        number = b.constant(I32, len(cases))
        for position, (literal, _) in enumerate(cases):
            number = b.apply(bcsel, b.apply(ieq, selector, literal), position, number)
        selector, cases = number, [(position, label) for position, (_, label) in enumerate(cases)]
    words = [b.id_of(selector), operands[1], *(word for case in cases for word in case)]
    b.out += [merge] if merge else []
    b.effect(Op.Switch, 0, words)


def _with_word_indices(b: Builder, inst: Inst, operands: list[int]) -> None:
    retype(b, inst, [operands[0], *(word_index(b, index) for index in operands[1:])])


def word_index(b: Builder, index: int) -> int:
    """An index or a count whose type is missing, as a word."""
    return b.id_of(b.index(index)) if b.types.of(index).id in b.carriers.affected else index


def _across_subgroup(position: int) -> Handler:
    """For an instruction that moves the value at `position`, or combines it bit by bit."""

    def handle(b: Builder, inst: Inst, operands: list[int]) -> None:
        before, value = operands[:position], operands[position]
        after = [word_index(b, operand) for operand in operands[position + 1 :]]
        if _is_array_now(b, value):
            shape = b.types.of(value)
            part = b.types[shape.children[0]]
            moved = [
                b.effect(
                    inst.opcode,
                    b.carriers.of(part.id),
                    [*before, b.extract(value, part, n), *after],
                )
                for n in range(shape.count)
            ]
            b.replace(inst, b.pure(Op.CompositeConstruct, b.carriers.of(inst.type), *moved))
        else:
            retype(b, inst, [*before, value, *after])

    return handle


def _wide_type(b: Builder, shape: Shape, is_signed: bool) -> Shape:
    scalar = b.scalar_type(shape)
    if scalar.width == 64:
        cause = f"{b.plan.name} has no {scalar} values, and this cannot be done on their words"
        raise UnsupportedError("", f"{cause}; move the values with shuffles and combine them there")
    if scalar.kind is Float:
        return b.types[b.types.leaf(F32, count=shape.count)]
    return b.types[b.types.leaf(I32, is_signed, shape.count)]


def widened(b: Builder, value: int, is_signed: bool = False) -> int:
    """A narrow value at 32 bits. A signed one goes to the top, where a scan's identity is right."""
    shape = b.types.of(value)
    if shape.id not in b.carriers.affected:
        return value
    wide, numbers = _wide_type(b, shape, is_signed), b.read(value)
    if wide.scalar is F32:
        return b.pack([x if x.type is F32 else b.apply(f2f[32], x) for x in numbers], wide)
    shift = is_signed * (32 - numbers[0].type.width)
    return b.pack([b.apply(ishl, b.resized(x, 32), shift) for x in numbers], wide)


def _at_32_bits(b: Builder, inst: Inst, operands: list[int]) -> None:
    """Widen the operands, run the instruction as it is, and narrow its result."""
    is_signed = inst.opcode in (Op.GroupNonUniformSMin, Op.GroupNonUniformSMax)
    words = list(inst.operands)
    for at in id_positions(inst.opcode, words):
        words[at] = widened(b, words[at], is_signed)
    shape = b.types[inst.type]
    if inst.type not in b.carriers.affected:
        return retype(b, inst, words)
    scalar = b.scalar_type(shape)
    wide = _wide_type(b, shape, is_signed)
    numbers = b.unpack(b.effect(inst.opcode, wide.id, words), wide)
    if scalar.kind is not Float:
        shift = is_signed * (32 - scalar.width)
        numbers = [b.resized(b.apply(ushr, x, shift), scalar.width) for x in numbers]
    elif not b.carriers.halves_as_floats:
        numbers = [b.apply(f2f[16], x) for x in numbers]
    return b.define(inst, numbers)


def _bitwise_across_subgroup(b: Builder, inst: Inst, operands: list[int]) -> None:
    is_wide = b.scalar_type(b.types[inst.type]).width == 64
    (_across_subgroup(2) if is_wide else _at_32_bits)(b, inst, operands)


def _all_equal(b: Builder, inst: Inst, operands: list[int]) -> None:
    shape = b.types.of(operands[-1])
    scalar = b.scalar_type(shape)
    if scalar.width < 64 or scalar.kind is Float:
        return _at_32_bits(b, inst, operands)
    part = b.types[shape.children[0]] if shape.children else shape
    votes = [
        b.opaque(BOOL, b.effect(inst.opcode, inst.type, [*operands[:-1], b.pack([x], part)]))
        for x in b.read(operands[-1])
    ]
    return b.define(inst, b.evaluate(lambda each: [functools.reduce(operator.and_, each)], votes))


def _named(enumeration: type, text: str, base: int = 0, prefix: str = "") -> list[int]:
    return [base + getattr(enumeration, prefix + name) for name in text.split()]


_COMBINING = _named(
    Op, "IAdd FAdd IMul FMul SMin UMin FMin SMax UMax FMax", prefix="GroupNonUniform"
)
_BITWISE = _named(Op, "BitwiseAnd BitwiseOr BitwiseXor", prefix="GroupNonUniform")
_MOVING = "Broadcast BroadcastFirst Shuffle ShuffleXor ShuffleUp ShuffleDown QuadBroadcast QuadSwap"
_RETYPED = "Variable Load Store CopyMemory Phi Undef CopyObject FunctionCall ReturnValue"
_DERIVATIVES = "DPdx DPdy Fwidth DPdxFine DPdyFine FwidthFine DPdxCoarse DPdyCoarse FwidthCoarse"
_TRIGONOMETRY = "Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2"

HANDLERS: dict[int, Handler] = {
    **dict.fromkeys(_named(Op, _RETYPED), _only_retype),
    **dict.fromkeys(_named(Op, "CompositeInsert CompositeConstructReplicateEXT"), _only_retype),
    **dict.fromkeys(
        _named(Op, "AccessChain InBoundsAccessChain PtrAccessChain"), _with_word_indices
    ),
    Op.Select: _select,
    Op.CompositeConstruct: _construct,
    Op.CompositeExtract: _extract,
    Op.VectorShuffle: _shuffle,
    Op.VectorExtractDynamic: _extract_dynamic,
    Op.VectorInsertDynamic: _insert_dynamic,
    Op.Transpose: _transpose,
    Op.CopyLogical: _copy_logical,
    Op.Bitcast: _bitcast,
    **dict.fromkeys(_named(Glsl, "PackDouble2x32 UnpackDouble2x32", GLSL), _bitcast),
    **dict.fromkeys((Op.ConvertUToPtr, Op.ConvertPtrToU), _convert_address),
    Op.Switch: _switch,
    # These take a uvec2 as readily as a 64-bit integer.
    **dict.fromkeys((Op.ReadClockKHR, Op.ConvertUToAccelerationStructureKHR), _only_retype),
    **dict.fromkeys(
        _named(Op, f"{_MOVING} RotateKHR", prefix="GroupNonUniform"), _across_subgroup(1)
    ),
    **dict.fromkeys(
        (Op.SubgroupFirstInvocationKHR, Op.SubgroupReadInvocationKHR), _across_subgroup(0)
    ),
    **dict.fromkeys(_BITWISE, _bitwise_across_subgroup),
    Op.GroupNonUniformAllEqual: _all_equal,
    **dict.fromkeys([*_COMBINING, *_named(Op, _DERIVATIVES)], _at_32_bits),
    **dict.fromkeys(_named(Glsl, _TRIGONOMETRY, GLSL), _at_32_bits),
}
