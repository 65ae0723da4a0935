"""What it means for a rule to be right, as terms, and the replay of a counterexample."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import TRUE, Bool, Float, Value
from lowtide.ops.ieee import FORMATS
from lowtide.prove.expand import Expansion, keeps_nan_bits, step_result
from lowtide.prove.hardware import Hardware, is_hardware
from lowtide.prove.terms import Model, Terms, conjunction
from lowtide.rules.registry import Rule
from lowtide.run import interpret
from lowtide.run.interpret import UndefinedBehaviourError


class Trace:
    """A rule run on unknowns: the graph of operations that the planner expands."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.parameters: list[Any] = rule.parameters()
        self.operands: list[Any] = self.parameters[: len(rule.op.signature(rule.width)[0])]
        self._locals: dict[str, list[Any]] = {}
        previous = sys.getprofile()
        sys.setprofile(self._note_locals)
        try:
            self.root = rule.body(*self.parameters)
        finally:
            sys.setprofile(previous)

    def _note_locals(self, frame: FrameType, event: str, returned: object) -> None:
        if event == "return" and not frame.f_globals["__name__"].startswith("lowtide.ops."):
            function = frame.f_code.co_qualname.removesuffix(".__init__").rpartition(".")[2]
            for name, value in [*frame.f_locals.items(), ("return", returned)]:
                self._locals.setdefault(f"{function}.{name}", []).append(value)

    def named(self, name: str, call: int = 0) -> Any:
        """What `function.variable`, `Class.variable` or `function.return` held as it returned."""
        return self._locals[name][call]


def is_acceptable(rule: Rule, result: Any, expected: Any, operands: Sequence[Value]) -> Bool:
    if rule.accepts:
        return rule.accepts(result, *operands)
    if not isinstance(result, Float):
        return prim.eq(result, expected)
    same = prim.eq(prim.to_bits(result), prim.to_bits(expected))
    if keeps_nan_bits(rule.op):
        return same
    return prim.any_(same, prim.all_(prim.is_nan(result), prim.is_nan(expected)))


class Statement:
    """A rule is right if `given` implies `goal`, whatever the parameters and the choices are.

    `given`: the rule's `when` holds, and the operation is defined for the operands.
    `goal`: the rule is `sound` (no undefined behaviour, no poison in `result`), and `result` is
    `acceptable` beside the meaning's, `expected`.
    """

    def __init__(
        self, trace: Trace, cuts: Mapping[Any, Value] | None = None, specials: bool | None = None
    ) -> None:
        rule = trace.rule
        if specials is None:
            # Here the user's own instruction might lose infinities and NaNs just as well.
            specials = is_hardware(rule.op, rule.width) or rule.accuracy == "api"
        self.trace = trace
        self.hardware = Hardware(rule.assumes, specials)
        self.terms = Terms()

        source = Expansion(terms=self.terms)
        meaning = rule.op.meaning(*trace.operands)
        when = rule.when(*trace.parameters) if rule.when else TRUE
        self.expected = source.term(meaning)
        holds = [source.term(when), source.defined(when), source.defined(meaning)]
        self.given: Bool = self.terms.share(conjunction([*holds, source.safe()]))

        self.expansion = Expansion(self.hardware, cuts, self.terms)
        self.result = self.term(trace.root)
        self.sound: Bool = self.terms.share(
            prim.all_(self.expansion.safe(), self.expansion.defined(trace.root))
        )
        judge = Expansion(terms=self.terms)
        verdict = is_acceptable(rule, self.result, self.expected, trace.operands)
        holds = [judge.term(verdict), judge.defined(verdict)] if rule.accepts else [verdict]
        self.acceptable: Bool = self.terms.share(conjunction(holds))
        self.goal: Bool = self.terms.share(prim.all_(self.sound, self.acceptable))

    def term(self, value: Value | str) -> Any:
        """The term of a traced value, or of the variable that `Trace.named` finds."""
        return self.expansion.term(self.trace.named(value) if isinstance(value, str) else value)

    def replay(self, model: Model) -> str | None:
        """Run the rule on the evaluator. Describe what goes wrong, or give None if nothing does."""
        rule, trace = self.trace.rule, self.trace
        constants = [x.type.constant(model.get(x, 0)) for x in trace.parameters]
        operands = constants[: len(trace.operands)]
        if rule.when and rule.when(*constants).constant != 1:
            return None
        try:
            expected = interpret.apply_meaning(rule.op, rule.width, [x.constant for x in operands])
        except UndefinedBehaviourError:
            return None
        if expected is None:
            return None
        inputs = {
            id(x): known.constant for x, known in zip(trace.parameters, constants, strict=True)
        }
        type, liberties = trace.root.type, dict[str, None]()
        try:
            (bits,) = interpret.evaluate([trace.root], inputs, self._as_chosen(model, liberties))
        except UndefinedBehaviourError:
            outcome = "has undefined behaviour"
        else:
            outcome = "gives poison"
            if bits is not None:
                result = type.constant(bits)
                verdict = is_acceptable(rule, result, type.constant(expected), operands)
                if interpret.evaluate([verdict], {}) == [1]:
                    return None
                outcome = f"gives {_shown(result)}"
        call = f"{rule.op}@{rule.width}({', '.join(map(_shown, operands))})"
        if derived := constants[len(operands) :]:
            call += f" with the constants {', '.join(map(_shown, derived))}"
        where = f", on hardware where {' and '.join(liberties)}" if liberties else ""
        return f"{call} is {_shown(type.constant(expected))}, but the rule {outcome}{where}"

    def _as_chosen(self, model: Model, liberties: dict[str, None]) -> Any:
        """The hardware that makes the model's choices. It notes each result that it changes."""
        read: dict[Value, list[Value]] = {}

        def hardware(step: Value, operands: Sequence[int], exact: int) -> int | None:
            read[step] = [arg.type.constant(n) for arg, n in zip(step.args, operands, strict=True)]
            if step not in self.expansion.choices:
                return exact
            picks = iter(self.expansion.choices[step])

            def choose(type: Any) -> Any:
                return type.constant(model.get(next(picks), 0))

            result = step_result(step, read.__getitem__, self.hardware, choose)
            (bits,) = interpret.evaluate([result], {})
            if bits != exact:
                shown = "poison" if bits is None else _shown(step.type.constant(bits))
                liberties[f"{step.op}({', '.join(map(_shown, read[step]))}) = {shown}"] = None
            return bits

        return hardware


def _shown(value: Value) -> str:
    assert value.constant is not None
    if isinstance(value, Float):
        return f"{FORMATS[value.width].decode(value.constant)!r} ({value.constant:#x})"
    return str(value.constant) if value.constant < 1 << 16 else f"{value.constant:#x}"
