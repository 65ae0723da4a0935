"""A parsed program, and what can be wrong with one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from lowtide.errors import LowtideError

File = Literal["full", "half", "shared", "predicate", "constant", "immediate"]

FIRST_SHARED = 48 * 4  # r48.x
REGISTER_COUNT = 56 * 4  # up to r55.w


class SimulationError(LowtideError):
    """The program did something that has no known result on the hardware."""


class Hazard(NamedTuple):
    """A place where the hardware would not wait, or would lose track of a branch."""

    line: int
    kind: Literal["delay", "ss", "sy", "war", "jp", "branchstack"]
    message: str


class Operand(NamedTuple):
    """A register, numbered in scalars so that r1.y is 5, or the bits of an immediate."""

    file: File
    number: int
    negate: bool = False
    absolute: bool = False
    steps: bool = False  # (r): moves on by one with each repeat

    def after(self, count: int) -> Operand:
        return self._replace(number=self.number + count)

    def __str__(self) -> str:
        if self.file == "immediate":
            return hex(self.number)
        prefix = {"half": "hr", "predicate": "p", "constant": "c"}.get(self.file, "r")
        return f"{prefix}{self.number // 4}.{'xyzw'[self.number % 4]}"


class Access(NamedTuple):
    """Where a memory instruction goes, and what it carries there."""

    action: str  # load, store, size, or the name of an atomic operation
    space: Literal["buffer", "global", "private"]
    address: tuple[Operand, ...]  # low word first
    values: tuple[Operand, ...] = ()
    buffer: int = 0
    offset: int = 0
    signed: bool = False


@dataclass
class Instruction:
    line: int
    opcode: str
    category: int = 0
    flags: frozenset[str] = frozenset()  # sy, ss, jp, sat, ei and the rounding modes
    repeat: int = 0
    nops: int = 0
    width: int = 32  # of the sources
    results: tuple[Operand, ...] = ()
    sources: tuple[Operand, ...] = ()
    target: int | None = None  # a branch's, as an index into the instructions
    access: Access | None = None

    def unrolled(self) -> Iterator[Instruction]:
        """The single instructions that (rptN) stands for."""
        yield self
        for count in range(1, self.repeat + 1):
            yield replace(
                self,
                results=tuple(result.after(count) for result in self.results),
                sources=tuple(s.after(count) if s.steps else s for s in self.sources),
            )


class Buffer(NamedTuple):
    words: int
    address: Operand | None
    initial: tuple[int, ...]


@dataclass
class Program:
    generation: str
    local_size: tuple[int, ...] = (1, 1, 1)
    buffers: list[Buffer] = field(default_factory=list)
    constants: dict[int, int] = field(default_factory=dict)
    # The first of three registers for each of invocationid, wgid and numwg.
    inputs: dict[str, Operand] = field(default_factory=dict)
    branch_stack: int = 0
    private_bytes: int = 0
    instructions: list[Instruction] = field(default_factory=list)

    @property
    def is_a6xx(self) -> bool:
        return self.generation == "a6xx"

    def successors(self, index: int) -> list[int]:
        instruction = self.instructions[index]
        following = [] if instruction.opcode in ("jump", "end") else [index + 1]
        return following if instruction.target is None else [*following, instruction.target]
