"""Machine code: ir3 instructions in blocks, on temporaries until registers are allocated."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from lowtide.ir3.places import Place

MOVE = "mov.u32u32"


class Register(NamedTuple):
    file: Literal["r", "c", "p"]
    number: int  # In scalars, so r1.y is 5.

    def after(self, count: int) -> Register:
        return Register(self.file, self.number + count)

    def __str__(self) -> str:
        return f"{self.file}{self.number // 4}.{'xyzw'[self.number % 4]}"


PREDICATE = Register("p", 0)


class Temporary:
    """A value that is written once. An input arrives with its register."""

    __slots__ = ("register",)

    def __init__(self, register: Register | None = None) -> None:
        self.register = register


Location = Temporary | Register


class Source(NamedTuple):
    value: Location | int  # An integer is the bits of a constant.
    negate: bool = False
    absolute: bool = False

    def negated(self) -> Source:
        return self._replace(negate=not self.negate)


class Category(IntEnum):
    FLOW = 0
    MOVE = 1
    TWO_SOURCES = 2
    THREE_SOURCES = 3
    SPECIAL = 4
    MEMORY = 6


BITWISE_TRIPLES = ("shrm", "shlm", "shrg", "shlg", "andg")
_CATEGORIES = {
    name: category
    for category, names in {
        Category.FLOW: ("nop", "br", "jump", "end"),
        Category.MOVE: ("mov", "cov"),
        Category.THREE_SOURCES: ("mad", "madsh", "sel", *BITWISE_TRIPLES),
        Category.SPECIAL: ("rcp", "rsq", "sqrt", "log2", "exp2"),
        Category.MEMORY: ("ldib", "stib", "ldg", "stg", "ldp", "stp", "atomic", "resinfo"),
    }.items()
    for name in names
}
# Cycles from an ALU instruction to a reader of its result.
ALU_DELAY, ADDEND_DELAY, LONGEST_DELAY = 3, 1, 6


@dataclass(eq=False, slots=True)
class Instruction:
    opcode: str
    results: list[Location]
    sources: list[Source]
    place: Place
    # The operands' text, where {0} is the first of the results and sources. By default, a list.
    form: str = ""
    flags: tuple[str, ...] = ()
    idle: int = 0  # Further cycles in which nothing runs: (rptN) on a nop, else (nopN).
    target: Block | None = None

    @property
    def family(self) -> str:
        return self.opcode.partition(".")[0]

    @property
    def category(self) -> Category:
        return _CATEGORIES.get(self.family, Category.TWO_SOURCES)

    @property
    def is_alu(self) -> bool:
        """It takes one cycle to issue, and its result a fixed number more."""
        return Category.MOVE <= self.category <= Category.THREE_SOURCES

    @property
    def is_load(self) -> bool:
        return self.opcode.startswith("ld")

    @property
    def writes_memory(self) -> bool:
        return self.opcode.startswith(("st", "atomic"))

    def delay(self, position: int) -> int:
        """The cycles that must pass after an ALU instruction writes this source."""
        if not self.is_alu:
            return LONGEST_DELAY
        return ADDEND_DELAY if position == 2 and self.opcode.startswith("mad") else ALU_DELAY

    def temporaries(self) -> list[Temporary]:
        """Those that it reads."""
        return [source.value for source in self.sources if isinstance(source.value, Temporary)]


def move(result: Location, value: Location | int, place: Place) -> Instruction:
    return Instruction(MOVE, [result], [Source(value)], place)


@dataclass(eq=False)
class Block:
    place: Place
    code: list[Instruction] = field(default_factory=list)
    # For each phi, its input from each predecessor.
    phis: dict[Temporary, dict[Block, Location | int]] = field(default_factory=dict)
    # Of two, the first is taken when the predicate is set.
    successors: list[Block] = field(default_factory=list)
    rejoins: bool = False  # Diverged invocations may wait at its start.
