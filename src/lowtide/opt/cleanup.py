"""Deletes what lowering wrote and nothing reads. The user's own instructions stay."""

from __future__ import annotations

from itertools import chain

from lowtide.ir.module import Function, Inst


def delete_unused(function: Function, removable: dict[int, Inst]) -> set[int]:
    """Returns the deleted ids. A literal may be taken for a use, which only keeps more.

    `removable` is in the order of writing, so each of its values comes before those that use it.
    """
    blocks = function.blocks
    staying = [i.operands for b in blocks for i in b.instructions if i.result not in removable]
    used, deleted = set(chain.from_iterable(staying)), set()
    for id, inst in reversed(removable.items()):
        if id in used:
            used.update(inst.operands)
        else:
            deleted.add(id)
    for block in blocks if deleted else ():
        block.instructions = [inst for inst in block.instructions if inst.result not in deleted]
    return deleted
