"""Terms: graphs of total primitives, the one language that every back end reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from lowtide.ops import prim
from lowtide.ops.expr import TRUE, Bool, Operator, Type, Value, walk

Model = dict[Value, int]  # The bits of each unknown.
TRANSCENDENTALS = ("fexp", "fexp2", "flog", "flog2")


def name_of(term: Value) -> str:
    return term.op.name if term.op else ""


def unknowns(terms: Iterable[Value]) -> list[Value]:
    return [term for term in walk(terms) if term.op is None and term.constant is None]


def conjunction(conditions: Iterable[Bool]) -> Bool:
    return prim.all_(TRUE, *conditions)


def conjuncts(condition: Value) -> list[Any]:
    if name_of(condition) != "and":
        return [condition]
    return [part for arg in condition.args for part in conjuncts(arg)]


def implies(condition: Bool, consequence: Bool) -> Bool:
    return prim.any_(prim.not_(condition), consequence)


def _simpler(name: str, type: Type[Any], args: Sequence[Value]) -> Value | None:
    """The few identities that keep conditions small and let a substituted case fold."""
    first, last = args[0], args[-1]
    if name == "ite" and (first.constant is not None or args[1] is last):
        return args[1] if first.constant else last
    if name in ("and", "or", "xor", "add"):
        for known, other in (args, args[::-1]):
            if known.constant == (type.mask if name == "and" else 0):
                return other
            if (name, known.constant) in (("and", 0), ("or", type.mask)):
                return known
        if first is last and name in ("and", "or"):
            return first
    if name == "xor" and name_of(first) == "xor" and first.args[1] is last:
        return first.args[0]
    if name in ("sub", "shl", "lshr", "ashr") and last.constant == 0:
        return first
    if name in ("zext", "sext") and first.type is type:
        return first
    if {name, name_of(first)} == {"to_bits", "from_bits"}:
        return first.args[0]
    return TRUE if name == "eq" and first is last else None


class Terms:
    """Builds terms so that equal ones are one object."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Value] = {}
        self._shared: dict[Value, Value] = {}

    def make(self, op: Operator, type: Type[Any], args: Sequence[Value]) -> Any:
        """`op` on operands that are shared already."""
        if (term := _simpler(op.name, type, args)) is None:
            term = op.build(type, args)
        return self._unique(term)

    def _unique(self, term: Value) -> Value:
        if term.op or term.constant is not None:
            key = term.op, term.type, term.constant, *map(id, term.args)
            term = self._made.setdefault(key, term)
        return self._shared.setdefault(term, term)

    def share(self, root: Value) -> Any:
        """The shared term that equals one built with `ops.prim`."""
        stack = [root]
        while stack:
            if (term := stack[-1]) in self._shared:
                stack.pop()
            elif waiting := [arg for arg in term.args if arg not in self._shared]:
                stack += waiting
            elif term.op:
                args = [self._shared[arg] for arg in term.args]
                self._shared[term] = self.make(term.op, term.type, args)
            else:
                self._shared[term] = self._unique(term)
        return self._shared[root]


def rewrite(
    roots: Sequence[Value], change: Callable[[Value, list[Any]], Value | None]
) -> list[Any]:
    """Rebuild terms. `change(term, new operands)` gives a replacement, or None to keep it."""
    terms, done = Terms(), dict[Value, Value]()
    for term in walk(roots):
        args = [done[arg] for arg in term.args]
        if (changed := change(term, args)) is not None:
            done[term] = terms.share(changed)
        else:
            done[term] = terms.make(term.op, term.type, args) if term.op else terms.share(term)
    return [done[root] for root in roots]


def substitute(roots: Sequence[Value], replace: Mapping[Any, Value]) -> list[Any]:
    """The terms with some unknowns or inner terms replaced, and folded again."""
    return rewrite(roots, lambda term, _: replace.get(term))


def value_at(term: Value, model: Model) -> int:
    """The bits of a loop-free term. An unknown that the model lacks is 0."""
    constants = {
        unknown: unknown.type.constant(model.get(unknown, 0)) for unknown in unknowns([term])
    }
    bits: int = substitute([term], constants)[0].constant
    return bits
