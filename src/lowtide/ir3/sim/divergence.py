"""Checks (jp) and @branchstack.

When a wave diverges, the invocations bound for the later address wait there, in an entry of the
branch stack, until the rest arrive at an instruction marked (jp). The text does not say which
branches are uniform, so every conditional branch is taken to diverge.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from lowtide.ir3.sim.program import Hazard, Program


def _waiting_points(program: Program) -> dict[int, int]:
    """Each index where invocations may wait, with the first index that others run meanwhile."""
    points: dict[int, int] = {}
    ahead: set[int] = set()
    for index, instruction in enumerate(program.instructions):
        ahead.discard(index)
        target, conditional = instruction.target, bool(instruction.sources)
        if target is None:
            continue
        if target > index:
            # A jump leaves its invocations waiting only if it passes others that already are.
            if conditional or any(point < target for point in ahead):
                points.setdefault(target, index + 1)
                ahead.add(target)
            continue
        if conditional:
            points.setdefault(index + 1, target)
            ahead.add(index + 1)
        # Those that have left the loop wait through the whole of its later iterations.
        for point in ahead:
            points[point] = min(points[point], target)
    return points


def divergence_hazards(program: Program) -> Iterator[Hazard]:
    changes = [0] * len(program.instructions)
    for point, since in _waiting_points(program).items():
        changes[since] += 1
        changes[point] -= 1
        instruction = program.instructions[point]
        if "jp" not in instruction.flags:
            yield Hazard(instruction.line, "jp", "invocations rejoin here, which needs (jp)")
    depths = list(accumulate(changes))
    deepest = max(depths)
    if deepest > program.branch_stack:
        line = program.instructions[depths.index(deepest)].line
        message = f"needs @branchstack {deepest}, not {program.branch_stack}"
        yield Hazard(line, "branchstack", message)
