"""Makes each instruction wait for its operands, with nops, (ss) and (sy). The hardware does not."""

from __future__ import annotations

import heapq
from dataclasses import dataclass, field, replace

from lowtide.ir3.code import LONGEST_DELAY, Block, Category, Instruction, Location
from lowtide.ir3.generation import Generation

_MAX_NOP_FIELD = 3
_Registers = set[Location | int]


@dataclass
class _InFlight:
    """The work that may be unfinished at some point."""

    ages: dict[Location | int, int] = field(default_factory=dict)  # Cycles since an ALU write.
    slow_results: _Registers = field(default_factory=set)  # Need (ss).
    loaded: _Registers = field(default_factory=set)  # Need (sy).
    slow_sources: _Registers = field(default_factory=set)  # Need (ss) to be overwritten.
    load_sources: _Registers = field(default_factory=set)  # For those, (sy) does too.

    def __or__(self, other: _InFlight) -> _InFlight:
        both = self.ages.keys() & other.ages.keys()
        return _InFlight(
            self.ages | other.ages | {r: min(self.ages[r], other.ages[r]) for r in both},
            self.slow_results | other.slow_results,
            self.loaded | other.loaded,
            self.slow_sources | other.slow_sources,
            self.load_sources | other.load_sources,
        )

    def let_pass(self, cycles: int) -> None:
        older = ((register, age + cycles) for register, age in self.ages.items())
        self.ages = {register: age for register, age in older if age < LONGEST_DELAY}

    def cycles_before(self, instruction: Instruction) -> int:
        missing = (
            instruction.delay(position) - self.ages[source.value]
            for position, source in enumerate(instruction.sources)
            if source.value in self.ages
        )
        return max([0, *missing])

    def synchronise(self, instruction: Instruction) -> list[str]:
        """The flags that the instruction needs, which end all the work that they wait for."""
        written = instruction.results
        touched = [*written, *(source.value for source in instruction.sources)]
        flags = []
        if not self.loaded.isdisjoint(touched):
            flags.append("sy")
            self.loaded, self.load_sources = set(), set()
        overwrites = any(r in self.slow_sources or r in self.load_sources for r in written)
        if overwrites or not self.slow_results.isdisjoint(touched):
            flags.append("ss")
            self.slow_results, self.slow_sources, self.load_sources = set(), set(), set()
        return flags

    def start(self, instruction: Instruction) -> None:
        if instruction.is_alu:
            self.let_pass(1)
            self.ages[instruction.results[0]] = 0
        elif instruction.category != Category.FLOW:
            fetches = instruction.is_load or instruction.family == "atomic"
            (self.loaded if fetches else self.slow_results).update(instruction.results)
            reading = self.load_sources if instruction.is_load else self.slow_sources
            reading.update(source.value for source in instruction.sources)


def insert_waits(blocks: list[Block], generation: Generation) -> None:
    """What is in flight at a block's start only grows, so the search for it ends."""
    rank = {block: n for n, block in enumerate(blocks)}
    at_start = {blocks[0]: _InFlight()}
    finished: dict[Block, list[Instruction]] = {}
    work = [0]
    while work:
        block = blocks[heapq.heappop(work)]
        state = at_start[block] | _InFlight()
        finished[block] = _with_waits(block, state, generation)
        for successor in block.successors:
            known = at_start.get(successor)
            at_start[successor] = state | (known or _InFlight())
            if at_start[successor] != known and rank[successor] not in work:
                heapq.heappush(work, rank[successor])
    for block, code in finished.items():
        block.code = code


def _with_waits(block: Block, state: _InFlight, generation: Generation) -> list[Instruction]:
    code: list[Instruction] = []
    for instruction in block.code:
        flags, cycles = state.synchronise(instruction), state.cycles_before(instruction)
        # A memory instruction has no (ss) bit, so a nop must carry the flag.
        carried = ("ss",) if "ss" in flags and instruction.category == Category.MEMORY else ()
        cycles = max(cycles, len(carried))
        state.let_pass(cycles)
        if generation.has_nop_field and code and code[-1].is_alu:
            has_field = code[-1].category != Category.MOVE
            code[-1].idle = min(cycles - len(carried), _MAX_NOP_FIELD * has_field)
            cycles -= code[-1].idle
        if cycles:
            code.append(Instruction("nop", [], [], instruction.place, "", carried, cycles - 1))
        own = [flag for flag in flags if flag not in carried]
        code.append(replace(instruction, flags=(*own, *instruction.flags)))
        state.start(instruction)
    if block.rejoins:
        code[0].flags = ("jp", *code[0].flags)
    return code
