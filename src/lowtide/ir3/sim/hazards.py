"""Finds where a program uses a register that the hardware may still be working on.

This is a forward data-flow analysis. Sets of registers are bit masks with one bit for each 16-bit
half, so that overlap on a6xx is a plain AND and paths join by OR.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from operator import or_

from lowtide.ir3.sim.divergence import divergence_hazards
from lowtide.ir3.sim.program import REGISTER_COUNT, Hazard, Instruction, Operand, Program

# Cycles that must pass between an ALU result and its reader.
_TO_ALU = 3
_TO_ADDEND = 1  # mad and madsh read their third source two cycles late
_TO_OTHER_UNIT = 6
_WIDTH_PENALTY = 3  # for a half read as part of a full register, or the reverse

_PREDICATE_BITS = 2 * REGISTER_COUNT
_SEPARATE_HALF_BITS = _PREDICATE_BITS + 4


@dataclass
class _Pending:
    """What may be unfinished before an instruction."""

    # ALU results by the width they were written with; item n is those written n cycles ago.
    full: tuple[int, ...] = (0,) * _TO_OTHER_UNIT
    half: tuple[int, ...] = (0,) * _TO_OTHER_UNIT
    ss_results: int = 0
    sy_results: int = 0
    # Registers that a slow instruction may not have read yet. (ss) waits for both kinds.
    sources: int = 0
    load_sources: int = 0  # (sy) does too: a load that has finished has read its sources

    def joined(self, other: _Pending) -> _Pending:
        return _Pending(
            tuple(map(or_, self.full, other.full)),
            tuple(map(or_, self.half, other.half)),
            self.ss_results | other.ss_results,
            self.sy_results | other.sy_results,
            self.sources | other.sources,
            self.load_sources | other.load_sources,
        )

    def tick(self, full: int = 0, half: int = 0) -> None:
        """Let one cycle pass, in which the ALU writes `full` or `half`."""
        self.full = (full, *self.full[:-1])
        self.half = (half, *self.half[:-1])


def find_hazards(program: Program) -> list[Hazard]:
    """Every hazard on any path through the program, in the order of the text."""
    before = {0: _Pending()}
    found: dict[int, list[Hazard]] = {}
    work = [0]
    while work:
        index = heappop(work)
        pending = replace(before[index])
        # States only grow, so the last visit finds all that the earlier ones did.
        found[index] = list(_issue(program.instructions[index], pending, program.is_a6xx))
        for successor in program.successors(index):
            known = before.get(successor)
            before[successor] = known.joined(pending) if known else pending
            if before[successor] != known:
                heappush(work, successor)
    timing = {hazard for hazards in found.values() for hazard in hazards}
    return sorted(timing.union(divergence_hazards(program)))


def _bits(merged: bool, *operands: Operand) -> int:
    mask = 0
    for operand in operands:
        if operand.file in ("full", "shared"):
            mask |= 0b11 << 2 * operand.number
        elif operand.file == "half":
            mask |= 1 << operand.number + (0 if merged else _SEPARATE_HALF_BITS)
        elif operand.file == "predicate":
            mask |= 1 << operand.number + _PREDICATE_BITS
    return mask


def _issue(instruction: Instruction, pending: _Pending, merged: bool) -> Iterator[Hazard]:
    """Report the instruction's hazards, and move `pending` past it."""
    if "ss" in instruction.flags:
        pending.ss_results = pending.sources = pending.load_sources = 0
    if "sy" in instruction.flags:
        pending.sy_results = pending.load_sources = 0
    for single in instruction.unrolled():
        yield from _delay_hazards(single, pending, merged)
        yield from _flag_hazards(single, pending, merged)
        _record(single, pending, merged)
    for _ in range(instruction.nops):
        pending.tick()


def _delay_hazards(instruction: Instruction, pending: _Pending, merged: bool) -> Iterator[Hazard]:
    for position, source in enumerate(instruction.sources):
        if instruction.category in (1, 2, 3):
            late = position == 2 and instruction.opcode.startswith("mad")
            delay, penalty = _TO_ADDEND if late else _TO_ALU, _WIDTH_PENALTY
        else:
            delay, penalty = _TO_OTHER_UNIT, 0
        same, other = pending.full, pending.half
        if source.file == "half":
            same, other = other, same
        bits = _bits(merged, source)
        shortfalls = [
            needed - age
            for recent, needed in ((same, delay), (other, delay + penalty))
            for age in range(needed)
            if recent[age] & bits
        ]
        if shortfalls:
            message = f"{source} is read early: cycles missing: {max(shortfalls)}"
            yield Hazard(instruction.line, "delay", message)


def _flag_hazards(instruction: Instruction, pending: _Pending, merged: bool) -> Iterator[Hazard]:
    line = instruction.line
    for operand in instruction.sources + instruction.results:
        bits = _bits(merged, operand)
        if bits & pending.ss_results:
            yield Hazard(line, "ss", f"{operand} is still being written, which needs (ss)")
        if bits & pending.sy_results:
            yield Hazard(line, "sy", f"{operand} is still being loaded, which needs (sy)")
    for result in instruction.results:
        if _bits(merged, result) & (pending.sources | pending.load_sources):
            yield Hazard(line, "war", f"{result} is still being read, which needs (ss)")


def _record(instruction: Instruction, pending: _Pending, merged: bool) -> None:
    results, sources = _bits(merged, *instruction.results), _bits(merged, *instruction.sources)
    if instruction.category in (1, 2, 3):
        is_half = instruction.results[0].file == "half"
        pending.tick(full=0 if is_half else results, half=results if is_half else 0)
    elif instruction.opcode == "nop":
        pending.tick()
    elif instruction.access and instruction.access.action not in ("store", "size"):
        pending.sy_results |= results
        pending.load_sources |= sources
    elif instruction.category != 0:
        pending.ss_results |= results
        pending.sources |= sources
