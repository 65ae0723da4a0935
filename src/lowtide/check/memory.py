"""What is undefined in memory: a variable that was never set, and an index out of range."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from lowtide.check.code import Term
from lowtide.check.dice import Dice, Event
from lowtide.ir.grammar import Decoration, Op, StorageClass
from lowtide.ir.module import Block, Function, Inst
from lowtide.ir.types import Shape

_MOST_STORED_AT_ONCE = 32  # A larger variable is filled in a loop.
_WRAPPING_BYTES = 1 << 31  # From here on a byte offset may wrap back into the buffer.
_BUFFERS = (StorageClass.StorageBuffer, StorageClass.Uniform)


def arbitrary(dice: Dice, shape: Shape, key: Term) -> Term | None:
    """An undefined value of a small type that is made of numbers."""
    scalars = dice.code.scalar_shapes(shape, _MOST_STORED_AT_ONCE)
    if scalars is None:
        return None
    return dice.code.assemble(shape, (dice.anything(scalar, key) for scalar in scalars))


def scramble(dice: Dice, variable: Inst) -> None:
    """Fill a variable with undefined values."""
    code, types = dice.code, dice.code.types
    pointer = types[variable.type]
    if value := arbitrary(dice, types[pointer.children[0]], code.word(0)):
        code.effect(Op.Store, variable.result, value.id)
    else:
        void = types.intern(Op.TypeVoid)
        code.emit(Op.FunctionCall, void, _filler(dice, pointer, void), variable.result)


def _filler(dice: Dice, pointer: Shape, void: int) -> int:
    """A function with one loop, whose nth turn fills the nth element of every array."""
    code, module = dice.code, dice.code.module
    caller, code.out = code.out, []
    code.emit(Op.Function, void, 0, code.types.intern(Op.TypeFunction, void, pointer.id))
    variable = code.emit(Op.FunctionParameter, pointer.id)
    function = Function(code.out)
    function.blocks = start, head, body, end = [Block(module.new_id(), []) for _ in range(4)]
    start.instructions.append(Inst(Op.Branch, 0, 0, [head.label]))
    end.instructions.append(Inst(Op.Return, 0, 0, []))

    code.out = head.instructions
    turn = code.emit(Op.Phi, code.word_type, code.word(0).id, start.label)
    code.effect(Op.LoopMerge, end.label, body.label, 0)
    code.effect(Op.Branch, body.label)

    def fill(shape: Shape, path: list[int], elements: int) -> Iterator[int]:
        if value := arbitrary(dice, shape, turn):
            part = code.types.pointer(pointer.storage, shape.id)
            code.effect(Op.Store, code.emit(Op.AccessChain, part, variable.id, *path).id, value.id)
            yield elements
        elif shape.opcode == Op.TypeStruct:
            for n, member in enumerate(shape.children):
                yield from fill(code.types[member], [*path, code.word(n).id], elements)
        elif shape.opcode == Op.TypeArray and (length := code.types.length(shape)):
            index = turn // elements % length
            yield from fill(code.types.part(shape, 0), [*path, index.id], elements * length)

    code.out = body.instructions
    turns = max(fill(code.types[pointer.children[0]], [], 1), default=0)
    following = turn + 1
    module.defs[turn.id].operands += following.id, body.label
    code.effect(Op.BranchConditional, (following < turns).id, head.label, end.label)
    module.functions.append(function)
    code.out = caller
    return function.id


def guard_indices(dice: Dice, inst: Inst, place: str, sizes: Mapping[int, int]) -> None:
    """Write an access chain or a dynamic extract or insert that reports an index out of range.

    `sizes` has the bytes of each buffer that is not safe to read past.
    """
    code, types = dice.code, dice.code.types
    operands = list(inst.operands)
    shape = types.of(operands[0])
    is_buffer = shape.storage in _BUFFERS
    first = len(operands) - 1
    if shape.opcode == Op.TypePointer:
        first, shape = 1, types[shape.children[0]]
    for at in range(first, len(operands)):
        literal, length = types.literal(operands[at]), types.length(shape)
        # In a buffer, an index past a declared length still names bytes, the same in both modules.
        stride = code.module.decoration(shape.id, Decoration.ArrayStride) if is_buffer else None
        if stride:
            length = sizes.get(operands[0], _WRAPPING_BYTES) // stride[0]
        if (
            length
            and (literal is None or literal >= length)
            and shape.opcode != Op.TypeCooperativeMatrixKHR
        ):
            index = code.term(operands[at])
            low, *high = code.words(index)
            is_outside = (low >= length) | high[0].differs(0) if high else low >= length
            dice.report(Event(place, "an index is out of range", inst.result, False), is_outside)
            if not stride:
                operands[at] = is_outside.choose(index.like(0), index).id
        shape = types.part(shape, literal or 0)
    code.out.append(Inst(inst.opcode, inst.type, inst.result, operands))
