"""The one kind of control flow that a rule can have: a loop whose body runs at least once.

A loop is ordinary graph nodes, so it is folded, expanded and shared like anything else:

    state = LOOP_STATE[n](initial_1, ..., initial_k)    word n at the top of an iteration
    loop = LOOP(again, *states, *next_states)
    result = LOOP_RESULT[n](loop)                       next_states[n], once `again` is false

Loops do not nest, and one sequence holds at most one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lowtide.ops.expr import BOOL, I32, Bool, Operator, Value, Word, walk


class LoopPart(Operator):
    def __init__(self, name: str, index: int = 0) -> None:
        self.name = name
        self.index = index


MAX_STATE_WORDS = 6
LOOP = LoopPart("loop")
LOOP_STATE = [LoopPart("loop_state", index) for index in range(MAX_STATE_WORDS)]
LOOP_RESULT = [LoopPart("loop_result", index) for index in range(MAX_STATE_WORDS)]


def repeat(initial: Sequence[Word], step: Callable[..., tuple[Bool, Sequence[Word]]]) -> list[Word]:
    """Run `again, state = step(*state)` until `again` is false, and give the last state."""
    states = [LOOP_STATE[n].build(I32, initial) for n in range(len(initial))]
    again, following = step(*states)
    loop = LOOP.build(BOOL, [again, *states, *following])
    return [LOOP_RESULT[n].build(I32, [loop]) for n in range(len(initial))]  # type: ignore[misc]


class Loop:
    """A loop node taken apart."""

    def __init__(self, node: Value) -> None:
        size = (len(node.args) - 1) // 2
        self.again = node.args[0]
        self.states = node.args[1 : 1 + size]
        self.following = node.args[1 + size :]
        self.initial = self.states[0].args
        # The values that change from one iteration to the next, in order. The rest are hoisted.
        self.body: list[Value] = []
        varying = {id(state) for state in self.states}
        for value in walk(node.args):
            if any(id(arg) in varying for arg in value.args):
                varying.add(id(value))
                self.body.append(value)
