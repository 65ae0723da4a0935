"""Leaves SSA form: temporaries become their registers, and phis become moves on the edges."""

from __future__ import annotations

from collections import Counter

from lowtide.ir3.allocate import Allocation
from lowtide.ir3.code import Block, Instruction, Location, Register, Source, Temporary, move
from lowtide.ir3.places import Place


def leave_ssa(blocks: list[Block], allocation: Allocation) -> list[Block]:
    """The blocks, with a new one after a branch for each of its edges that has moves."""

    def located(value: Location | int) -> Register | int:
        return allocation[value] if isinstance(value, Temporary) else value

    result: list[Block] = []
    for block in blocks:
        result.append(block)
        for i in block.code:
            i.results = [allocation[r] if isinstance(r, Temporary) else r for r in i.results]
            i.sources = [source._replace(value=located(source.value)) for source in i.sources]
        for position, target in enumerate(block.successors):
            wanted = {
                allocation[phi]: located(inputs[block]) for phi, inputs in target.phis.items()
            }
            moves = _at_once(wanted, block.place)
            if len(block.successors) == 1:
                block.code += moves
            elif moves:
                block.successors[position] = Block(block.place, moves, successors=[target])
                result.append(block.successors[position])
    return result


def _at_once(wanted: dict[Register, Register | int], place: Place) -> list[Instruction]:
    """Instructions that give each register the value that its source has now."""
    left = {result: value for result, value in wanted.items() if result != value}
    readers = Counter(left.values())
    code: list[Instruction] = []
    unread = [result for result in left if not readers[result]]
    for result in unread:
        value = left.pop(result)
        code.append(move(result, value, place))
        readers[value] -= 1
        if isinstance(value, Register) and value in left and not readers[value]:
            unread.append(value)
    # Only cycles are left. Swapping by exclusive or needs no spare register.
    while left:
        a, b = left.popitem()
        while isinstance(b, Register) and b in left:
            for result in (a, b, a):
                code.append(Instruction("xor.b", [result], [Source(a), Source(b)], place))
            a, b = b, left.pop(b)
    return code
