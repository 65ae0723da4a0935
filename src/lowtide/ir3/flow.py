"""The whole shader as one graph of blocks, in which every value is a traced scalar.

- The form is SSA. Blocks are listed in the order of the output, where every edge but a loop's
  back edge goes forward. Each block has at most one edge to another.
- A step applies an operation, or reads an `Input`, or makes an `Access`. Its operands are
  constants, phis, or steps that dominate it.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from lowtide.errors import LimitError
from lowtide.ir3.code import Register
from lowtide.ir3.places import Place
from lowtide.ops.expr import Bool, Operator, Value

# Inlining can multiply a module's size. This is about a minute's work.
MAX_WORK = 500_000

Space = Literal["buffer", "global", "private"]


class Input(Operator):
    """A register or a constant that is set before the shader starts."""

    name = "input"

    def __init__(self, register: Register) -> None:
        self.register = register


class Access(Operator):
    """One access to one word. Its operands are the address, and then any values.

    The action is `load`, `store`, `size` (which has no address) or ir3's name for an atomic.
    Accesses never share an `Access`, so that two loads are never taken for the same value.
    """

    def __init__(
        self, action: str, space: Space, buffer: int = 0, offset: int = 0, signed: bool = False
    ) -> None:
        self.name = action
        self.space = space
        self.buffer = buffer
        self.offset = offset  # In bytes, added to the address by the instruction itself.
        self.signed = signed


class Step(NamedTuple):
    value: Value
    place: Place


class Block:
    def __init__(self, place: Place) -> None:
        self.place = place  # Of its last instruction.
        self.predecessors: list[Block] = []
        self.phis: dict[Value, list[Value]] = {}  # An input for each predecessor.
        self.steps: list[Step] = []
        self.condition: Bool | None = None
        self.successors: dict[bool, Block] = {}  # By the condition. Without one, under True.


class Graph:
    """Grows at its last block."""

    def __init__(self, place: Place) -> None:
        self.place = place  # Of the instruction being translated.
        self.blocks = [Block(place)]
        self._placed: set[Value] = set()
        self._work = 0

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise LimitError("", f"with its calls inlined, the shader has over {MAX_WORK} steps")

    def add(self, *values: Value) -> None:
        """Compute these values here, with any of their operands that have no block yet."""
        steps, stack = self.blocks[-1].steps, [(value, False) for value in reversed(values)]
        while stack:
            value, has_operands = stack.pop()
            if has_operands:
                steps.append(Step(value, self.place))
                self.spend(1)
            elif value.op and value not in self._placed:
                self._placed.add(value)
                stack.append((value, True))
                stack.extend((arg, False) for arg in reversed(value.args))


def identity(value: Value) -> object:
    """Equal for values that are sure to be equal."""
    return id(value) if value.constant is None else (value.constant, value.type)
