"""From a graph of operations to terms, with poison and undefined behaviour made explicit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import BOOL, I32, TRUE, Bool, Float, Type, Value, walk
from lowtide.ops.loop import LOOP, Loop, LoopPart
from lowtide.ops.table import AnyOperation, Operation
from lowtide.prove.hardware import Choose, Hardware, any_nan, is_hardware, products_of
from lowtide.prove.terms import Terms, conjunction, name_of
from lowtide.run.interpret import MAX_ITERATIONS


def keeps_nan_bits(op: AnyOperation) -> bool:
    """Whether even a NaN result is fixed bit for bit. This binds rules and serves their users."""
    return op.native in ("exact", "free")


def step_result(
    step: Value, operands_of: Callable[[Value], Sequence[Value]], gpu: Hardware, choose: Choose
) -> Value:
    """Any result that one step of a rule may give: as hardware, or else by its contract."""
    assert isinstance(step.op, Operation)
    if is_hardware(step.op, step.op.width_of(step.args)):
        return gpu.step(step, operands_of, choose)
    result: Value = step.op.meaning(*operands_of(step))
    if isinstance(result, Float) and not keeps_nan_bits(step.op):
        return any_nan(result, choose)
    return result


class Expansion:
    """Gives each value of a graph a term, and a condition under which it is not poison.

    Without `hardware`, operations have exactly their meanings. `cuts` gives terms for chosen
    values, whose operands are then not looked at.
    """

    def __init__(
        self,
        hardware: Hardware | None = None,
        cuts: Mapping[Any, Value] | None = None,
        terms: Terms | None = None,
    ) -> None:
        self.hardware = hardware
        self.terms = terms or Terms()
        self.choices: dict[Value, list[Value]] = {}  # The unknowns that each step brought in.
        self._safe: list[Bool] = []
        self._known: dict[Value, tuple[Any, Bool]] = {
            value: (self.terms.share(term), TRUE) for value, term in (cuts or {}).items()
        }

    def term(self, value: Value) -> Any:
        return self._expand(value, self._known)[0]

    def defined(self, value: Value) -> Bool:
        return self._expand(value, self._known)[1]

    def safe(self) -> Bool:
        """No value expanded so far has undefined behaviour."""
        return self._all(*self._safe)

    def _all(self, *conditions: Bool) -> Bool:
        return self.terms.share(conjunction(conditions))  # type: ignore[no-any-return]

    def _expand(self, root: Value, known: dict[Value, tuple[Any, Bool]]) -> tuple[Any, Bool]:
        stack = [root]
        while stack:
            if (value := stack[-1]) in known:
                stack.pop()
            elif waiting := [arg for arg in value.args if arg not in known]:
                stack += reversed(waiting)
            elif value.op is None:
                known[value] = self.terms.share(value), TRUE
            elif isinstance(value.op, Operation):
                known[value] = self._operation(value, value.op)
            elif isinstance(value.op, LoopPart):
                known[value] = self._loop_part(value, value.op), TRUE
            else:
                known[value] = self._primitive(value, [known[arg] for arg in value.args])
        return known[root]

    def _primitive(self, value: Value, args: list[tuple[Any, Bool]]) -> tuple[Any, Bool]:
        assert value.op
        terms, defined = zip(*args, strict=True)
        if value.op.name == "safe_if":
            self._safe.append(self._all(defined[0], terms[0]))
            return args[1]
        if value.op.name == "defined_if":
            return terms[1], self._all(*defined, terms[0])
        if value.op.name == "ite":
            defined = defined[0], prim.ite(terms[0], defined[1], defined[2])
        return self.terms.make(value.op, value.type, terms), self._all(*defined)

    def _operation(self, step: Value, op: AnyOperation) -> tuple[Any, Bool]:
        def choose(type: Type[Any]) -> Value:
            self.choices.setdefault(step, []).append(type.parameter())
            return self.choices[step][-1]

        reads = [*step.args, *(arg for _, product in products_of(step) for arg in product.args)]
        formal = {arg: arg.type.parameter() for arg in reads}
        known = {formal[arg]: self._expand(arg, self._known) for arg in reads}

        def operands_of(value: Value) -> list[Value]:
            return [formal[arg] for arg in value.args]

        if self.hardware is None:
            return self._expand(op.meaning(*operands_of(step)), known)
        return self._expand(step_result(step, operands_of, self.hardware, choose), known)

    def _loop_part(self, value: Value, part: LoopPart) -> Value:
        """A loop stays a loop, which only compiled code can run.

        It gains two words of state: a count of iterations, and whether all of them were safe.
        Poison in the state or in the condition counts as undefined behaviour.
        """
        terms, defined = zip(*(self._known[arg] for arg in value.args), strict=True)
        if part.name == "loop_result":
            return part.build(I32, terms)
        self._safe += defined
        if part is not LOOP:
            return part.build(I32, terms)
        size = len(Loop(value).states)
        again, states, following = terms[0], terms[1 : 1 + size], terms[1 + size :]
        inner: dict[bool, list[Bool]] = {True: [], False: []}
        for condition in self._safe:
            inner[any(name_of(term) == "loop_state" for term in walk([condition]))].append(
                condition
            )
        initial = [*states[0].args, I32.constant(1), I32.constant(1)]
        count, verdict = (LoopPart("loop_state", size + n).build(I32, initial) for n in (0, 1))
        sound = conjunction([*inner[True], prim.ule(count, MAX_ITERATIONS)])  # type: ignore[arg-type]
        more = prim.add(count, 1), prim.ite(sound, 1, I32.constant(0))
        parts = [prim.all_(again, sound), *states, count, verdict, *following, *more]
        loop = LOOP.build(BOOL, parts)
        ended_well = LoopPart("loop_result", size + 1).build(I32, [loop])
        self._safe = [*inner[False], prim.eq(ended_well, 1)]
        return loop
