"""What all calls of a function share: its blocks' order, their phis, and the variables they need.

Only the variables that a block needs travel to it. Taking all of them along every edge would cost
the square of a long function's length, since glslang declares each at the top.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from operator import or_

from lowtide.ir.cfg import postorder, successors
from lowtide.ir.grammar import Op
from lowtide.ir.module import Block, Function, Inst, Module

_MERGE_OPERANDS = {Op.SelectionMerge: 1, Op.LoopMerge: 2}
_DERIVES_POINTER = (Op.AccessChain, Op.InBoundsAccessChain, Op.CopyObject)


def _structured_order(module: Module, function: Function) -> list[Block]:
    """The blocks with each construct in one piece. What is visited first comes last."""
    edges: dict[int, list[int]] = {}
    for block in function.blocks:
        merges = [
            label
            for inst in block.instructions
            for label in inst.operands[: _MERGE_OPERANDS.get(inst.opcode, 0)]
        ]
        edges[block.label] = merges + successors(module, block)[::-1]
    blocks = {block.label: block for block in function.blocks}
    return [blocks[label] for label in reversed(postorder(function.blocks[0].label, edges))]


class Outline:
    def __init__(self, module: Module, function: Function) -> None:
        self.order = _structured_order(module, function)
        self.position = {block.label: n for n, block in enumerate(self.order)}
        # For each phi of each block, its input by the predecessor's label.
        self.phis: dict[int, dict[Inst, dict[int, int]]] = {
            block.label: {
                inst: dict(zip(inst.operands[1::2], inst.operands[::2], strict=True))
                for inst in block.instructions
                if inst.opcode == Op.Phi
            }
            for block in self.order
        }
        self._variables: list[int] = []  # A set of them is a mask, with bit n for the nth.
        self._roots: dict[int, int] = {}  # For each pointer into one, its number.
        following = [[self.position[to] for to in successors(module, b)] for b in self.order]
        reads, stores = zip(*map(self._effects, self.order), strict=True)
        live = _live_at_starts(following, reads, stores)
        touched = list(accumulate(map(or_, reads, stores), or_))
        self._needed = [
            mask & touched[n] for mask, n in zip(live, _horizons(following), strict=True)
        ]

    def _effects(self, block: Block) -> tuple[int, int]:
        """The variables whose earlier value the block may use, and those that it sets whole."""
        reads = stores = 0
        for inst in block.instructions:
            if inst.opcode == Op.Variable:
                self._roots[inst.result] = len(self._variables)
                self._variables.append(inst.result)
                stores |= bool(inst.operands[1:]) << self._roots[inst.result]
                continue
            # A literal that equals an id is taken for it, which only keeps a variable for longer.
            for position, id in enumerate(inst.operands):
                if (number := self._roots.get(id)) is None:
                    continue
                if position == 0 and inst.opcode in _DERIVES_POINTER:
                    self._roots[inst.result] = number
                elif position == 0 and inst.opcode == Op.Store and id == self._variables[number]:
                    stores |= 1 << number
                else:
                    reads |= 1 << number & ~stores
        return reads, stores

    def needed(self, label: int) -> Iterator[int]:
        """The function's variables that may have been written before a block, and read after."""
        mask = self._needed[self.position[label]]
        while mask:
            number = mask.bit_length() - 1
            yield self._variables[number]
            mask ^= 1 << number


def _live_at_starts(
    following: list[list[int]], reads: tuple[int, ...], stores: tuple[int, ...]
) -> list[int]:
    live, before = list(reads), None
    while live != before:
        before = live.copy()
        for n in reversed(range(len(live))):
            for successor in following[n]:
                live[n] |= live[successor] & ~stores[n]
    return live


def _horizons(following: list[list[int]]) -> list[int]:
    """For each block, the last that can run before it: the end of its outermost loop, if any."""
    last = list(range(len(following)))
    for source, targets in enumerate(following):
        for target in targets:
            last[target] = max(last[target], source)
    return list(accumulate(last, max))
