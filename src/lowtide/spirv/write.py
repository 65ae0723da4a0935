"""A module to little-endian bytes."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterable

from lowtide.errors import LimitError
from lowtide.ir.grammar import Op
from lowtide.ir.module import Inst, Module
from lowtide.limits import MAX_INSTRUCTION_WORDS
from lowtide.spirv.read import MAGIC


def write_module(module: Module) -> bytes:
    words = [MAGIC, module.version, module.generator, module.bound, 0]
    for number, section in enumerate(module.sections()):
        _encode(section, words)
        _encode(module.unknown.get(number, ()), words)
    for function in module.functions:
        _encode(function.header, words)
        for block in function.blocks:
            words += (2 << 16 | Op.Label, block.label)
            _encode(block.instructions, words)
        words.append(1 << 16 | Op.FunctionEnd)
        _encode(function.trailer, words)
    try:
        encoded = array("I", words)
    except OverflowError:
        cause = f"an instruction would need more than {MAX_INSTRUCTION_WORDS} words"
        raise LimitError("output", cause) from None
    if sys.byteorder == "big":
        encoded.byteswap()
    return encoded.tobytes()


def _encode(instructions: Iterable[Inst], words: list[int]) -> None:
    for inst in instructions:
        operands = inst.operands
        if inst.type:
            words += (len(operands) + 3 << 16 | inst.opcode, inst.type, inst.result)
        elif inst.result:
            words += (len(operands) + 2 << 16 | inst.opcode, inst.result)
        else:
            words.append(len(operands) + 1 << 16 | inst.opcode)
        words += operands
