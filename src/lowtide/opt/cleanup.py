"""Deletes what lowering wrote and nothing reads. The user's own instructions stay."""

from __future__ import annotations

from collections.abc import Container

from lowtide.ir.grammar import Op
from lowtide.ir.module import Function


def delete_unused(function: Function, removable: Container[int]) -> list[int]:
    """Returns the deleted ids. A literal may be taken for a use, which only keeps more."""
    # Blocks follow their dominators, so only a phi uses a value that is defined later.
    used = {
        operand
        for block in function.blocks
        for inst in block.instructions
        if inst.opcode == Op.Phi
        for operand in inst.operands
    }
    deleted = []
    for block in reversed(function.blocks):
        kept = []
        for inst in reversed(block.instructions):
            if inst.result in removable and inst.result not in used:
                deleted.append(inst.result)
            else:
                used.update(inst.operands)
                kept.append(inst)
        kept.reverse()
        block.instructions = kept
    return deleted
