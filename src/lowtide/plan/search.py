"""The planner: for each operation that a target lacks, the cheapest sequence that it can run.

Every rule for the operation is expanded in full, because folding and sharing make a sequence
cheaper than the sum of its parts. A rule is not entered again while it is being expanded, so
cycles among rules end.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from lowtide.errors import UnsupportedError
from lowtide.ops.boundary import BOUNDARIES, from_words
from lowtide.ops.expr import OPERATIONS, Operator, Type, Value, walk
from lowtide.ops.table import AnyOperation, Operation
from lowtide.plan.template import (
    Facts,
    Template,
    facts_of,
    key_of,
    operand_from_facts,
    operand_keys,
    parts_of,
    unknown_facts,
)
from lowtide.rules import rules_for
from lowtide.rules.registry import Rule
from lowtide.spirv.opmap import is_writable
from lowtide.target.options import Options, effective_profile
from lowtide.target.profile import Key, Native

# Templates are kept for each set of constants met. Past this many the cache starts afresh.
MAX_CACHED = 50_000
# ESSL declares these lowp or mediump, and a sequence's next step would inherit that.
_LOW_PRECISION = ("ufind_msb", "ifind_msb", "find_lsb", "bit_count", "unpack_half_2x16")
_CLOSERS = {closer for _, closer in BOUNDARIES.values()}


class _Outcome:
    """A template or the reasons that there is none, and the rules that were tried for it."""

    def __init__(self) -> None:
        self.template: Template | None = None
        self.reasons: list[str] = []
        self.tried: set[Rule] = set()


class _NoSequenceError(Exception):
    pass


class Plan:
    """The templates of one target. They depend on nothing but the operation and its facts."""

    def __init__(
        self,
        name: str,
        native: Mapping[Key, Native],
        registers: frozenset[Type[Any]],
        accuracy: str,
    ) -> None:
        self.name = name
        self.registers = registers
        self.accuracy = accuracy
        self.native = dict(native)
        for op in OPERATIONS.values():
            if op.native == "free":
                self.native.update({(op, width): Native(0) for width in op.widths})
        self._outcomes: dict[tuple[AnyOperation, int, Facts], _Outcome] = {}

    def is_native(self, op: AnyOperation, width: int) -> bool:
        operands, result = op.signature(width)
        return (op, width) in self.native and self.registers.issuperset((*operands, result))

    def general_facts(self, op: AnyOperation, width: int) -> Facts:
        """The facts of operands about which nothing is known."""
        return sum((unknown_facts(type, self.registers) for type in op.signature(width)[0]), ())

    def template(self, op: AnyOperation, width: int, facts: Facts | None = None) -> Template:
        facts = self.general_facts(op, width) if facts is None else facts
        outcome = self._outcomes.get((op, width, facts)) or self.search(op, width, facts, ())
        if outcome.template is None:
            reasons = "; ".join(dict.fromkeys(outcome.reasons)) or "lowtide has no rule for it"
            cause = f"{self.name} lacks {op}@{width}, and it cannot be built: {reasons}"
            raise UnsupportedError("", cause)
        return outcome.template

    def try_template(self, op: AnyOperation, width: int, facts: Facts) -> Template | None:
        return self.search(op, width, facts, ()).template

    def search(
        self, op: AnyOperation, width: int, facts: Facts, active: tuple[Rule, ...]
    ) -> _Outcome:
        """Plan without the `active` rules. Only outcomes that they did not affect are shared."""
        cached = self._outcomes.get((op, width, facts))
        if cached and cached.tried.isdisjoint(active):
            return cached
        outcome, stream = _Outcome(), iter(facts)
        made = [operand_from_facts(t, stream, self.registers) for t in op.signature(width)[0]]
        parameters = [part for _, parts in made for part in parts]
        node = op(*(operand for operand, _ in made))

        folded = node.op is not op or op in _CLOSERS
        candidates = [None] if folded or self.is_native(op, width) else rules_for(op, width)
        for rule in candidates:
            expansion = _Expansion(self, outcome, active, parameters)
            try:
                if (value := expansion.of(node, rule)) is None:
                    continue
            except _NoSequenceError as reason:
                outcome.reasons.append(str(reason))
                continue
            results = parts_of(value, self.registers)
            template = Template((op, width), parameters, results, expansion.rules, self.native)
            if outcome.template is None or template.cost < outcome.template.cost:
                outcome.template = template

        if outcome.tried.isdisjoint(active):
            if len(self._outcomes) >= MAX_CACHED:
                self._outcomes.clear()
            self._outcomes[op, width, facts] = outcome
        return outcome

    def unmet_assumption(self, rule: Rule) -> str:
        """Why the target is not accurate enough for a rule. Empty if it is."""
        for op, bound in rule.assumes.items():
            if (op, 32) not in self.native:
                return f"{op}@32 is missing"
            if (error := self.native[op, 32].ulp) > bound:
                needed = f"its rules need {op}@32 within {bound:g} ULP"
                return f"{needed}, and the profile says {error:g}"
        return ""


class _Expansion:
    """One rule, traced and rebuilt from native steps. Equal steps become one."""

    def __init__(
        self, plan: Plan, outcome: _Outcome, active: tuple[Rule, ...], parameters: Sequence[Value]
    ) -> None:
        self.plan = plan
        self.outcome = outcome
        self.active = active
        self.rules: list[Rule] = []
        self._made: dict[tuple[Any, ...], Value] = {}
        for parameter in parameters:
            self._shared(parameter)

    def of(self, node: Value, rule: Rule | None) -> Value | None:
        """The node computed by the rule, or None if the rule does not apply to it."""
        if rule is None:
            return node
        if rule.accuracy not in ("exact", self.plan.accuracy):
            return None
        if (traced := rule.trace(node.args)) is None:
            return None
        self.outcome.tried.add(rule)
        if rule in self.active:
            return None
        if reason := self.plan.unmet_assumption(rule):
            raise _NoSequenceError(reason)
        self.active += (rule,)
        self.rules.append(rule)
        return self._rebuilt(walk([traced]), [traced], {})[0]

    def _rebuilt(
        self, steps: Sequence[Value], roots: Sequence[Value], done: dict[int, Value]
    ) -> list[Value]:
        for step in steps:
            if step.op:
                args = [done.get(id(arg), arg) for arg in step.args]
                done[id(step)] = self._native(step.op, step.type, args)
        return [done.get(id(root), root) for root in roots]

    def _shared(self, value: Value) -> Value:
        if value.op is None:
            return value
        return self._made.setdefault((value.op, *operand_keys(value)), value)

    def _native(self, operator: Operator, type: Type[Any], args: Sequence[Value]) -> Value:
        node = self._shared(operator.build(type, args))
        if not isinstance(node.op, Operation) or node.op in _CLOSERS:
            return node
        plan, (op, width) = self.plan, key_of(node)
        if plan.is_native(op, width):
            return node
        operands = [(arg.type, parts_of(arg, plan.registers)) for arg in node.args]
        facts = tuple(fact for operand in operands for fact in facts_of(*operand))
        inner = plan.search(op, width, facts, self.active)
        self.outcome.tried |= inner.tried
        if inner.template is None:
            raise _NoSequenceError(
                inner.reasons[0] if inner.reasons else f"{op}@{width} is missing"
            )
        self.rules += inner.template.rules
        parts = [part for _, parts in operands for part in parts]
        bound = dict(zip(map(id, inner.template.parameters), parts, strict=True))
        results: list[Any] = self._rebuilt(inner.template.steps, inner.template.results, bound)
        return results[0] if type in plan.registers else self._shared(from_words(type, *results))


def plan_for(
    options: Options, registers: frozenset[Type[Any]] | None = None, ir3: bool = False
) -> Plan:
    """The plan for a target, using only the given types of those that it has."""
    target = options._replace(spec=(), spec_defaults=False, push_constants=None)
    return _cached_plan(target, registers or effective_profile(target).types, ir3)


@functools.lru_cache(maxsize=64)
def _cached_plan(options: Options, registers: frozenset[Type[Any]], ir3: bool) -> Plan:
    profile = effective_profile(options)
    # Some instructions can be left as they are but not written: a conversion in a named mode, say.
    native = {
        key: terms
        for key, terms in (profile.ir3_native if ir3 else profile.native).items()
        if is_writable(*key) or (ir3 and key[0].ir3_only)
    }
    if "full_precision_builtins" in profile.lacks:
        native = {key: terms for key, terms in native.items() if key[0].name not in _LOW_PRECISION}
    return Plan(profile.name, native, registers, options.accuracy)
