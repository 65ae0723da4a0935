"""Runs a traced graph bit for bit, through the meanings of its operations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from lowtide.errors import UnsupportedError
from lowtide.ops.expr import Value, walk
from lowtide.ops.loop import LOOP, Loop, LoopPart
from lowtide.ops.prim import Prim
from lowtide.ops.table import Operation
from lowtide.plan.search import Plan
from lowtide.plan.template import facts_for

Bits = int | None  # None is poison.
# Given a step, its operands' bits and its exact result, what the hardware gives instead.
Hardware = Callable[[Value, Sequence[int], int], int]
MAX_ITERATIONS = 10_000


class UndefinedBehaviourError(UnsupportedError):
    """A step was run outside the domain in which it is safe."""


def exact_hardware(step: Value, operands: Sequence[int], result: int) -> int:
    return result


def evaluate(
    roots: Sequence[Value], inputs: Mapping[int, Bits], hardware: Hardware = exact_hardware
) -> list[Bits]:
    """The bits of each root. `inputs` holds the bits of each parameter, by its `id`."""
    known = dict(inputs)
    for value in walk(roots):
        if id(value) not in known:
            known[id(value)] = _step(value, known, hardware)
    return [known[id(root)] for root in roots]


def _step(value: Value, known: dict[int, Bits], hardware: Hardware) -> Bits:
    operands = [known[id(arg)] for arg in value.args]
    if isinstance(value.op, Prim):
        return _primitive(value.op, value, operands)
    if isinstance(value.op, Operation):
        result = apply_meaning(value.op, value.op.width_of(value.args), operands)
        if result is None or None in operands:
            return result
        return hardware(value, operands, result)  # type: ignore[arg-type]
    if value.op is LOOP:
        return _finish_loop(Loop(value), known, hardware)
    if isinstance(value.op, LoopPart):
        if value.op.name == "loop_state":
            return operands[value.op.index]
        return known[id(Loop(value.args[0]).following[value.op.index])]
    return value.constant


def _primitive(prim: Prim, value: Value, operands: list[Bits]) -> Bits:
    if prim.name == "safe_if" and not operands[0]:
        raise UndefinedBehaviourError("", "the behaviour is undefined for these operands")
    if prim.name == "ite" and operands[0] is not None:
        return operands[1] if operands[0] else operands[2]
    if None in operands:
        return None
    bits = prim.evaluate(value.width, value.args[0].width, *operands)
    return None if bits is None else bits & value.type.mask


def _finish_loop(loop: Loop, known: dict[int, Bits], hardware: Hardware) -> Bits:
    """The first iteration has run as ordinary steps. Run the others."""
    for _ in range(MAX_ITERATIONS):
        if known[id(loop.again)] is None:
            break
        if not known[id(loop.again)]:
            return 0
        following = [known[id(value)] for value in loop.following]
        known.update(zip(map(id, loop.states), following, strict=True))
        for value in loop.body:
            known[id(value)] = _step(value, known, hardware)
    raise UndefinedBehaviourError("", "a loop does not end")


_TRACES: dict[tuple[object, int], tuple[list[Value], list[Value]]] = {}


def apply_meaning(op: Operation[..., Value], width: int, operands: Sequence[Bits]) -> Bits:
    """What an operation gives by definition."""
    if (op, width) not in _TRACES:
        parameters = [type.parameter() for type in op.signature(width)[0]]
        _TRACES[op, width] = parameters, walk([op.meaning(*parameters)])
    parameters, steps = _TRACES[op, width]
    known = dict(zip(map(id, parameters), operands, strict=True))
    for step in steps:
        if id(step) not in known:
            known[id(step)] = _step(step, known, exact_hardware)
    return known[id(steps[-1])]


def run_lowered(
    plan: Plan,
    op: Operation[..., Value],
    width: int,
    operands: Sequence[int],
    hardware: Hardware = exact_hardware,
    constant: Sequence[int] = (),
) -> Bits:
    """Run the plan's sequence. It is told only the operands at the `constant` positions."""
    types, registers = op.signature(width)[0], plan.registers
    told = [bits if position in constant else None for position, bits in enumerate(operands)]
    template = plan.template(op, width, facts_for(types, told, registers))
    bits = facts_for(types, operands, registers)  # The fact of a constant is its bits.
    inputs = dict(zip(map(id, template.parameters), bits, strict=True))
    words = evaluate(template.results, inputs, hardware)
    if None in words:
        return None
    return sum(word << 32 * index for index, word in enumerate(words) if word)
