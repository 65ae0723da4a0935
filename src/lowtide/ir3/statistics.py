"""The size of a finished program."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from lowtide.ir3.code import MOVE, Block, Category, Register
from lowtide.ir3.convention import LOCAL_ID
from lowtide.ir3.generation import REGISTER_COUNT


class Statistics(NamedTuple):
    arithmetic: int  # Categories 2 to 4, and conversions.
    moves: int
    nops: int  # In cycles, whether they are instructions or (nopN).
    memory: int
    flow: int  # Branches, and the end.
    registers: int  # Up to the highest that is written.
    ss: int
    sy: int

    @property
    def instructions(self) -> int:
        """As Mesa counts them: with every repeat and nop."""
        return self.arithmetic + self.moves + self.nops + self.memory + self.flow

    def __str__(self) -> str:
        return (
            f"instructions: {self.instructions} ({self.arithmetic} arithmetic, {self.moves} moves, "
            f"{self.nops} nops, {self.memory} memory, {self.flow} flow)\n"
            f"registers: {self.registers} of {REGISTER_COUNT}\n"
            f"waits: {self.ss} (ss), {self.sy} (sy)"
        )


def measure(blocks: list[Block]) -> Statistics:
    code = [instruction for block in blocks for instruction in block.code]
    opcodes = Counter(instruction.opcode for instruction in code)
    categories = Counter(instruction.category for instruction in code)
    flags = Counter(flag for instruction in code for flag in instruction.flags)
    written = [LOCAL_ID.after(2), *(result for i in code for result in i.results)]
    return Statistics(
        arithmetic=len(code)
        - categories[Category.FLOW]
        - categories[Category.MEMORY]
        - opcodes[MOVE],
        moves=opcodes[MOVE],
        nops=opcodes["nop"] + sum(instruction.idle for instruction in code),
        memory=categories[Category.MEMORY],
        flow=categories[Category.FLOW] - opcodes["nop"],
        registers=1 + max(r.number for r in written if isinstance(r, Register) and r.file == "r"),
        ss=flags["ss"],
        sy=flags["sy"],
    )
