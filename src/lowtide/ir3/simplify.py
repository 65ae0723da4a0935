"""Removes idle phis, then builds every step again: folded, native, and shared where it can be.

Lowering has already replaced nearly all that ir3 lacks. What is left is the arithmetic of
addresses and of instructions such as `normalize`, and it takes the same plan's templates.
"""

from __future__ import annotations

from typing import Any

from lowtide.errors import LowtideError
from lowtide.ir.cfg import Dominance
from lowtide.ir3.flow import Access, Block, Input, Step, identity
from lowtide.ir3.places import Place
from lowtide.ops.expr import BOOL, Value
from lowtide.ops.table import Operation
from lowtide.plan.search import Plan
from lowtide.plan.template import facts_of, key_of


def simplify(blocks: list[Block], plan: Plan) -> None:
    builder = _Builder(blocks, plan, _remove_idle_phis(blocks))
    for block in blocks:
        builder.rebuild(block)
    for block in blocks:
        block.phis = {phi: list(map(builder.new, inputs)) for phi, inputs in block.phis.items()}


def _resolved(value: Value, aliases: dict[Value, Value]) -> Value:
    passed = []
    while value in aliases:
        passed.append(value)
        value = aliases[value]
    aliases.update(dict.fromkeys(passed, value))  # So that no chain is walked twice.
    return value


def _remove_idle_phis(blocks: list[Block]) -> dict[Value, Value]:
    """A phi whose inputs are itself and one other value is that value."""
    aliases: dict[Value, Value] = {}
    before = -1
    while before < len(aliases):
        before = len(aliases)
        for block in reversed(blocks):
            for phi, inputs in list(block.phis.items()):
                values = (_resolved(value, aliases) for value in inputs)
                others = {identity(value): value for value in values if value is not phi}
                if len(others) == 1:
                    (aliases[phi],) = others.values()
                    del block.phis[phi]
    return aliases


class _Builder:
    def __init__(self, blocks: list[Block], plan: Plan, aliases: dict[Value, Value]) -> None:
        self._plan = plan
        self._aliases = aliases
        edges = {id(block): list(map(id, block.successors.values())) for block in blocks}
        self._dominance = Dominance(id(blocks[0]), edges)
        self._block = blocks[0]
        self._rebuilt: dict[Value, Value] = {}
        self._placed: set[Value] = set()
        self._shared: dict[tuple[object, ...], tuple[Value, Block]] = {}

    def new(self, value: Value) -> Any:
        value = _resolved(value, self._aliases)
        return self._rebuilt.get(value, value)

    def rebuild(self, block: Block) -> None:
        self._block, steps, block.steps = block, block.steps, []
        for value, place in steps:
            assert value.op
            args = list(map(self.new, value.args))
            is_input = isinstance(value.op, Input)
            node = value if is_input else value.op.build(value.type, args)
            try:
                self._rebuilt[value] = self._native(node, place)
            except LowtideError as error:
                error.place = str(place)
                raise
        if block.condition is not None:
            block.condition = self.new(block.condition)

    def _native(self, node: Value, place: Place) -> Value:
        if node.op is None or node in self._placed:
            return node
        if not isinstance(node.op, Operation) or self._plan.is_native(*key_of(node)):
            return self._place(node, place)
        facts = tuple(fact for arg in node.args for fact in facts_of(arg.type, [arg]))
        template = self._plan.template(*key_of(node), facts)
        known = dict(zip(template.parameters, node.args, strict=True))
        for step in template.steps:
            assert step.op
            args = [known.get(arg, arg) for arg in step.args]
            known[step] = self._native(step.op.build(step.type, args), place)
        return known.get(template.results[0], template.results[0])

    def _place(self, node: Value, place: Place) -> Value:
        if _is_worth_sharing(node):
            what = node.op.register if isinstance(node.op, Input) else node.op
            key = (what, *map(identity, node.args))
            earlier = self._shared.get(key)
            if earlier and self._dominance.dominates(id(earlier[1]), id(self._block)):
                return earlier[0]
            self._shared[key] = node, self._block
        self._placed.add(node)
        self._block.steps.append(Step(node, place))
        return node


def _is_worth_sharing(node: Value) -> bool:
    """A comparison with a constant is not: indexing an array makes one for every element."""
    if isinstance(node.op, Access):
        return False
    return node.type is not BOOL or all(arg.constant is None for arg in node.args)
