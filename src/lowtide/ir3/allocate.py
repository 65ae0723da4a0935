"""Gives each temporary a register. Nothing is spilled.

In SSA form, taking any free register at each definition, dominators first, never needs more
registers than there are live values. The choice is left to make phis free: a phi and its inputs
try to share a register.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from lowtide.errors import UnsupportedError
from lowtide.ir3.code import Block, Location, Register, Temporary
from lowtide.ir3.generation import REGISTER_COUNT
from lowtide.ir3.places import Place

Allocation = dict[Temporary, Register]


class OutOfRegistersError(UnsupportedError):
    def __init__(self, place: Place) -> None:
        cause = f"more values are live here than fit ir3's {REGISTER_COUNT} registers"
        super().__init__(str(place), f"{cause}; keep fewer at once, or keep them in a buffer")


def _temporaries(values: Iterable[Location | int]) -> list[Temporary]:
    return [value for value in values if isinstance(value, Temporary)]


def _live_at_ends(blocks: list[Block]) -> dict[Block, set[Temporary]]:
    """A phi's inputs are live at the ends of its predecessors."""
    defined, at_start = {}, {}
    at_end: dict[Block, set[Temporary]] = {block: set() for block in blocks}
    for block in blocks:
        results = _temporaries(result for i in block.code for result in i.results)
        defined[block] = {*block.phis, *results}
        at_start[block] = {t for i in block.code for t in i.temporaries()} - defined[block]
        for inputs in block.phis.values():
            for predecessor, value in inputs.items():
                at_end[predecessor].update(_temporaries([value]))
    has_grown = True
    while has_grown:
        has_grown = False
        for block in reversed(blocks):
            at_end[block].update(*(at_start[successor] for successor in block.successors))
            if passing := at_end[block] - defined[block] - at_start[block]:
                at_start[block] |= passing
                has_grown = True
    return at_end


def _phi_groups(blocks: list[Block]) -> dict[Temporary, list[list[Temporary]]]:
    """For each temporary, those that it would best share a register with."""
    groups: dict[Temporary, list[list[Temporary]]] = {}
    for block in blocks:
        for phi, inputs in block.phis.items():
            members = [phi, *_temporaries(inputs.values())]
            for member in dict.fromkeys(members):
                groups.setdefault(member, []).append(members)
    return groups


def allocate(blocks: list[Block]) -> Allocation:
    at_end, groups = _live_at_ends(blocks), _phi_groups(blocks)
    named = {r for b in blocks for i in b.code for r in i.results if isinstance(r, Register)}
    available = {n for n in range(REGISTER_COUNT) if Register("r", n) not in named}
    allocation: Allocation = {}

    def assign(temporary: Temporary, free: set[int], place: Place) -> None:
        if not free:
            raise OutOfRegistersError(place)
        partners = chain.from_iterable(groups.get(temporary, ()))
        wanted = (allocation[t].number for t in partners if t in allocation)
        number = next((n for n in wanted if n in free), min(free))
        free.remove(number)
        allocation[temporary] = Register("r", number)

    for block in blocks:
        live, last_reads = set(at_end[block]), []
        for instruction in reversed(block.code):
            unread = [t for t in _temporaries(instruction.results) if t not in live]
            live.difference_update(instruction.results)
            last_reads.append((set(instruction.temporaries()) - live, unread))
            live.update(instruction.temporaries())
        allocation.update({t: t.register for t in live if t.register})

        free = available - {allocation[t].number for t in live if t not in block.phis}
        for phi in block.phis:
            assign(phi, free, block.place)
        for instruction, (dying, unread) in zip(block.code, reversed(last_reads), strict=True):
            free.update(allocation[t].number for t in dying)
            for result in _temporaries(instruction.results):
                assign(result, free, instruction.place)
            free.update(allocation[t].number for t in unread)
    return allocation
