"""One operation's sequence as a whole program, for `explain` to show and `eval` to run.

The program has one buffer: a word for each part of each operand, and then those of the result.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lowtide.ir3 import sim
from lowtide.ir3.compiler import Compiled, compile_graph
from lowtide.ir3.convention import Convention
from lowtide.ir3.flow import Graph
from lowtide.ir3.generation import GENERATIONS
from lowtide.ir3.memory import Word, access
from lowtide.ir3.paths import Edge, LoopHeader, join
from lowtide.ops.boundary import select
from lowtide.ops.expr import BOOL, I32, Value
from lowtide.ops.loop import LOOP, Loop, LoopPart
from lowtide.plan.search import Plan
from lowtide.plan.template import Template

_STATES = "states"


def compile_sequence(
    template: Template, plan: Plan, generation: str, labels: Sequence[str]
) -> Compiled:
    """`labels` names the parts of the operands."""
    convention, graph = Convention(GENERATIONS[generation]), Graph(template.name)
    results = ["result.lo", "result.hi"] if template.results[1:] else ["result"]
    convention.add_buffer(", ".join([*labels, *results]), len(labels) + len(results))
    copy = _Copy(graph)
    for at, parameter in enumerate(template.parameters):
        if parameter.constant is None:
            copy.define(parameter, access(convention, "load", Word(0, at), parameter.type))
    copy.sequence(template.steps)
    for at, result in enumerate(copy.of(template.results), len(labels)):
        word = select(result, 1, I32.constant(0)) if result.type is BOOL else result
        graph.add(access(convention, "store", Word(0, at), I32, [word]))
    return compile_graph(graph.blocks, convention, plan)


class _Copy:
    """A template's steps, written into a graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._copies: dict[Value, Value] = {}

    def of(self, values: Iterable[Value]) -> list[Any]:
        return [self._copies.get(value, value) for value in values]

    def define(self, value: Value, copy: Value) -> None:
        self._copies[value] = copy
        self._graph.add(copy)

    def sequence(self, steps: Sequence[Value]) -> None:
        loops = {step: Loop(step) for step in steps if step.op is LOOP}
        repeated = {step for loop in loops.values() for step in (*loop.states, *loop.body)}
        for step in steps:
            if step in loops:
                self._loop(loops[step])
            elif step in repeated:
                continue
            elif isinstance(step.op, LoopPart):
                self._copies[step] = self.of(loops[step.args[0]].following)[step.op.index]
            else:
                self._step(step)

    def _step(self, step: Value) -> None:
        assert step.op
        self.define(step, step.op.build(step.type, self.of(step.args)))

    def _loop(self, loop: Loop) -> None:
        header = LoopHeader(self._graph, {_STATES: self.of(loop.initial)})
        self._copies.update(zip(loop.states, header.variables[_STATES], strict=True))
        for step in loop.body:
            self._step(step)
        (header.block.condition,) = self.of([loop.again])
        header.close(Edge(header.block, True, {_STATES: self.of(loop.following)}))
        join(self._graph, [Edge(header.block, False, {})])


class Outcome(NamedTuple):
    result: int
    written: dict[int, int | None]  # By line, from 1: the last bits written, if they are known.


def run_sequence(text: str, generation: str, parts: Sequence[int]) -> Outcome:
    """Simulate a compiled sequence on the parts of its operands."""
    program = sim.parse(text, generation)
    for hazard in sim.find_hazards(program):
        raise sim.SimulationError(f"line {hazard.line}", hazard.message)
    written: dict[int, int | None] = {}
    (words,) = sim.run(
        program,
        [[*parts, *[0] * (program.buffers[0].words - len(parts))]],
        approximation="nearest",
        observer=lambda instruction, bits: written.update({instruction.line: bits}),
    )
    return Outcome(sum(word << 32 * n for n, word in enumerate(words[len(parts) :])), written)
