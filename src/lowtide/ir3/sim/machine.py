"""Runs a dispatch. Each instruction is decoded once, into a closure over its slots."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from operator import call

from lowtide.errors import UsageError
from lowtide.ir3.sim import alu
from lowtide.ir3.sim.approximate import Approximation, approximate
from lowtide.ir3.sim.memory import Memory
from lowtide.ir3.sim.program import Instruction, Operand, Program
from lowtide.ir3.sim.registers import Layout, Slots, Step, fault, unknown_from

_END = -1
# Told of an instruction that has run, and of the bits that it wrote, if they are known.
Observer = Callable[[Instruction, int | None], None]


def run(
    program: Program,
    buffers: Sequence[Sequence[int]] | None = None,
    *,
    workgroups: Sequence[int] = (1, 1, 1),
    approximation: Approximation = 0,
    step_limit: int = 1_000_000,
    observer: Observer | None = None,
) -> list[list[int]]:
    """Run every invocation, one after another, and return the buffers' final words.

    `buffers` holds 32-bit words for each `@buf`, and replaces its size and initial values.
    `approximation` places the results of category 4 within their bounds.
    `step_limit` is the most instructions that one invocation may run.
    """
    if len(workgroups) != 3 or min(workgroups) < 0:
        raise UsageError("workgroups", "expected three counts")
    if not isinstance(approximation, int) and approximation not in ("nearest", "low", "high"):
        raise UsageError("approximation", "expected nearest, low, high or a seed")
    layout = Layout()
    memory = Memory(program, _initial_buffers(program, buffers), layout)
    decoder = _Decoder(program, layout, memory, approximation)
    steps = [decoder.decode(instruction) for instruction in program.instructions]
    if observer:
        pairs = zip(program.instructions, steps, strict=True)
        steps = [_observed(instruction, step, layout, observer) for instruction, step in pairs]
    for group, local in product(_grid(workgroups), _grid(program.local_size)):
        inputs = {"numwg": workgroups, "wgid": group, "invocationid": local}
        for name, first in program.inputs.items():
            layout.preset(first, *inputs[name])
        slots = layout.initial.copy()
        for overlay in decoder.input_overlays:
            overlay(slots)
        memory.private.clear()
        _invoke(program, steps, slots, step_limit)
    return memory.buffers


def _initial_buffers(program: Program, given: Sequence[Sequence[int]] | None) -> list[list[int]]:
    if given is None:
        return [[*b.initial, *[0] * (b.words - len(b.initial))] for b in program.buffers]
    if len(given) != len(program.buffers):
        raise UsageError("buffers", f"{len(given)} given for {len(program.buffers)} declared")
    buffers = [[int(word) for word in words] for words in given]
    if any(word >> 32 for words in buffers for word in words):
        raise UsageError("buffers", "a word must be from 0 to 0xffffffff")
    return buffers


def _grid(size: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Every position, with x varying fastest."""
    return (position[::-1] for position in product(*map(range, reversed(size))))


def _invoke(program: Program, steps: list[Step], slots: Slots, step_limit: int) -> None:
    index = 0
    for _ in range(step_limit):
        target = steps[index](slots)
        if target is None:
            index += 1
        elif target == _END:
            return
        else:
            index = target
    raise fault(program.instructions[index], f"still running after {step_limit} instructions")


def _observed(instruction: Instruction, step: Step, layout: Layout, observer: Observer) -> Step:
    if not instruction.results:
        return step
    result = layout.slot(instruction.results[0])

    def observed(slots: Slots) -> None:
        step(slots)
        observer(instruction, slots[result] if slots[result] >= 0 else None)

    return observed


def _in_sequence(steps: list[Step]) -> Step:
    def step(slots: Slots) -> None:
        for part in steps:
            part(slots)

    return steps[0] if len(steps) == 1 else step


class _Decoder:
    def __init__(
        self,
        program: Program,
        layout: Layout,
        memory: Memory,
        approximation: Approximation,
    ) -> None:
        self._layout, self._memory = layout, memory
        self._approximation = approximation
        for number, value in program.constants.items():
            layout.preset(Operand("constant", number), value)
        # Keeping halves and whole registers equal costs a step, so only programs with halves pay.
        self._overlaid = program.is_a6xx and any(
            operand.file == "half"
            for i in program.instructions
            for operand in i.results + i.sources
        )
        ids = program.inputs.get("invocationid")
        self.input_overlays = self._overlays([ids.after(n) for n in range(3)] if ids else [])

    def decode(self, instruction: Instruction) -> Step:
        if instruction.category == 0:
            return self._flow(instruction)
        steps = []
        for single in instruction.unrolled():
            if single.access:
                steps.append(self._memory.step(single, single.access))
            elif single.opcode.startswith("sel"):
                steps.append(self._select(single))
            else:
                steps.append(self._arithmetic(single))
            steps += self._overlays(single.results)
        return _in_sequence(steps)

    def _overlays(self, written: Sequence[Operand]) -> list[Step]:
        if not self._overlaid:
            return []
        return [self._layout.overlay(r) for r in written if r.file in ("full", "half")]

    def _flow(self, instruction: Instruction) -> Step:
        target = _END if instruction.opcode == "end" else instruction.target
        if not instruction.sources:
            return lambda slots: target
        tests = [(self._layout.known(instruction, p), p.negate) for p in instruction.sources]
        needed = 2 if instruction.opcode == "braa" else 1

        def branch(slots: Slots) -> int | None:
            holding = sum((read(slots) != 0) != negate for read, negate in tests)
            return target if holding >= needed else None

        return branch

    def _select(self, instruction: Instruction) -> Step:
        layout, result = self._layout, self._layout.slot(instruction.results[0])
        i, j, k = map(layout.slot, instruction.sources)

        def select(slots: Slots) -> None:
            a, condition, c = slots[i], slots[j], slots[k]
            if a | condition | c < 0:
                for source in instruction.sources:
                    layout.written(instruction, source, slots)
            slots[result] = condition if condition < 0 else a if condition else c

        return select

    def _function(self, instruction: Instruction) -> alu.Function:
        opcode, width, sources = instruction.opcode, instruction.width, instruction.sources
        function: alu.Function
        if instruction.category == 4:
            function = approximate(opcode, width, self._approximation)
        else:
            function = alu.meaning(instruction)
        if not any(source.negate or source.absolute for source in sources):
            return function
        modifiers = [alu.modifier(opcode, width, s.negate, s.absolute) for s in sources]
        return lambda *values: function(*map(call, modifiers, values))

    def _arithmetic(self, instruction: Instruction) -> Step:
        layout, function = self._layout, self._function(instruction)
        result, unknown = layout.slot(instruction.results[0]), unknown_from(instruction.line)
        count = len(instruction.sources)
        i, j, k = (layout.slot(instruction.sources[n % count]) for n in range(3))

        def inherited_mark(slots: Slots) -> int:
            return min(layout.written(instruction, source, slots) for source in instruction.sources)

        # One closure for each arity: this is the inner loop, and argument lists are slow.
        def unary(slots: Slots) -> None:
            a = slots[i]
            value = function(a) if a >= 0 else inherited_mark(slots)
            slots[result] = unknown if value is None else value

        def binary(slots: Slots) -> None:
            a, b = slots[i], slots[j]
            value = function(a, b) if a | b >= 0 else inherited_mark(slots)
            slots[result] = unknown if value is None else value

        def ternary(slots: Slots) -> None:
            a, b, c = slots[i], slots[j], slots[k]
            value = function(a, b, c) if a | b | c >= 0 else inherited_mark(slots)
            slots[result] = unknown if value is None else value

        return (unary, binary, ternary)[count - 1]
