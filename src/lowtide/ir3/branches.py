"""Writes the branches, and finds where diverged invocations rejoin.

A wave always runs its invocations at the lowest address. The others wait, in an entry of the branch
stack, at a block that starts with (jp). Every condition is taken to diverge.
"""

from __future__ import annotations

from itertools import accumulate

from lowtide.errors import UnsupportedError
from lowtide.ir3.code import PREDICATE, Block, Instruction, Source
from lowtide.ir3.generation import MAX_BRANCH_STACK


def write_branches(blocks: list[Block]) -> list[Block]:
    """The blocks that are still needed. Each has code, and at most one branch, at its end."""
    blocks = _without_empty_blocks(blocks)
    result: list[Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        result.append(block)
        if not block.successors:
            block.code.append(Instruction("end", [], [], block.place))
            continue
        if len(block.successors) == 2:
            inverted = block.successors[0] is following
            taken, other = block.successors[:: -1 if inverted else 1]
            form = "!{0}" if inverted else "{0}"
            block.code.append(
                Instruction("br", [], [Source(PREDICATE)], block.place, form, target=taken)
            )
            if other is following:
                continue
            result.append(Block(block.place, successors=[other]))
            block.successors = [taken, result[-1]]
        last = result[-1]
        if last.successors[0] is not following:
            last.code.append(Instruction("jump", [], [], last.place, target=last.successors[0]))
    return result


def _without_empty_blocks(blocks: list[Block]) -> list[Block]:
    """Branch past a block that only goes forward."""
    beyond: dict[Block, Block] = {}  # For the blocks after the current one: where they lead.
    for block in reversed(blocks):
        is_idle = not block.code and block.successors and block.successors[0] in beyond
        targets = (beyond.get(successor, successor) for successor in block.successors)
        block.successors = list(dict.fromkeys(targets))
        beyond[block] = block.successors[0] if is_idle else block
    for block in blocks:
        block.successors = list(dict.fromkeys(beyond[target] for target in block.successors))
    return [block for block in blocks if beyond[block] is block]


def mark_rejoining(blocks: list[Block]) -> int:
    """Set `rejoins`, and return how many entries the branch stack needs."""
    rank = {block: n for n, block in enumerate(blocks)}
    # For each block that invocations wait at, the first that may run while they do.
    since: dict[int, int] = {}
    ahead: dict[int, int] = {}  # The same, until the block is reached.
    for n, block in enumerate(blocks):
        if n in ahead:
            since[n] = ahead.pop(n)
        branch = block.code[-1]
        if branch.target is None:
            continue
        target = rank[branch.target]
        if target > n:
            ahead.setdefault(target, n + 1)
            continue
        if branch.sources:
            ahead.setdefault(n + 1, n + 1)
        ahead = {point: min(first, target) for point, first in ahead.items()}
    changes = [0] * len(blocks)
    for point, first in since.items():
        blocks[point].rejoins = True
        changes[first] += 1
        changes[point] -= 1
    depths = list(accumulate(changes))
    for block, depth in zip(blocks, depths, strict=True):
        if depth > MAX_BRANCH_STACK:
            cause = f"branches nest deeper here than ir3's stack of {MAX_BRANCH_STACK} allows"
            raise UnsupportedError(str(block.place), cause)
    return max(depths)
