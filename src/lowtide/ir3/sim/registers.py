"""One flat list holds every operand of an invocation, so that a step is a few list look-ups.

A slot holds bits, or a negative mark: `UNWRITTEN`, or the line that gave an unknown value. The OR
of several slots is negative if any is marked, so one test guards a whole instruction.
"""

from __future__ import annotations

from collections.abc import Callable

from lowtide.ir3.sim.program import Instruction, Operand, SimulationError

Slots = list[int]
# Carries out one instruction. A branch that is taken returns its target.
Step = Callable[[Slots], int | None]

UNWRITTEN = -1


def unknown_from(line: int) -> int:
    return UNWRITTEN - line


def fault(instruction: Instruction, cause: str) -> SimulationError:
    return SimulationError(f"line {instruction.line}", cause)


class Layout:
    """Gives each operand a slot, and keeps the slots' values at the start of an invocation."""

    def __init__(self) -> None:
        self.initial: Slots = []
        self._slots: dict[tuple[str, int], int] = {}

    def slot(self, operand: Operand) -> int:
        key = operand.file, operand.number
        if key not in self._slots:
            self._slots[key] = len(self.initial)
            self.initial.append(operand.number if operand.file == "immediate" else UNWRITTEN)
        return self._slots[key]

    def preset(self, first: Operand, *values: int) -> None:
        for index, value in enumerate(values):
            self.initial[self.slot(first.after(index))] = value

    def written(self, instruction: Instruction, operand: Operand, slots: Slots) -> int:
        """The operand's bits, or its unknown mark."""
        value = slots[self.slot(operand)]
        if value == UNWRITTEN:
            raise fault(instruction, f"{operand} is read before it is written")
        return value

    def known(self, instruction: Instruction, operand: Operand) -> Callable[[Slots], int]:
        """A reader for an operand whose value can be seen from outside the invocation."""
        slot = self.slot(operand)

        def read(slots: Slots) -> int:
            if slots[slot] < 0:
                line = UNWRITTEN - self.written(instruction, operand, slots)
                raise fault(instruction, f"{operand} depends on an unknown result of line {line}")
            return slots[slot]

        return read

    def overlay(self, written: Operand) -> Step:
        """The step that keeps an a6xx register and its two halves equal after a write to one."""
        number = written.number // 2 if written.file == "half" else written.number
        full = self.slot(Operand("full", number))
        low, high = (self.slot(Operand("half", 2 * number + part)) for part in (0, 1))

        def join(slots: Slots) -> None:
            a, b = slots[low], slots[high]
            slots[full] = a | b << 16 if a | b >= 0 else min(a, b)

        def divide(slots: Slots) -> None:
            value = slots[full]
            slots[high], slots[low] = divmod(value, 1 << 16) if value >= 0 else (value, value)

        return join if written.file == "half" else divide
