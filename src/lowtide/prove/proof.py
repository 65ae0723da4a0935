"""The steps that a proof is made of, and the registry of strategies that take them."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lowtide.evidence import LABELS
from lowtide.ops import prim
from lowtide.ops.expr import FALSE, Bool, Value
from lowtide.prove import compiled, integers, samples, smt
from lowtide.prove.compiled import Array
from lowtide.prove.solvers import NotProvedError
from lowtide.prove.statement import Statement, Trace
from lowtide.prove.terms import Model, conjunction, implies, substitute, unknowns, value_at
from lowtide.rules.registry import Rule

SECONDS = 240.0  # Of CPU time, for one query. The slowest rule takes 45 in all.
MAX_SWEEP_BITS = 36
BATCH = 1 << 18
Draw = Callable[[np.random.Generator, int], Sequence[Array]]


class RefutedError(Exception):
    """The rule is false. The message is a counterexample that the evaluator has confirmed."""


class Proof:
    """One attempt on one rule. Each step returns if it holds, and raises if not."""

    def __init__(self, rule: Rule, seconds: float = SECONDS) -> None:
        self.rule = rule
        self.seconds = seconds
        self.trace = Trace(rule)
        self.labels: list[str] = []  # The rule earns the weakest.
        self.notes: list[str] = []  # What else the result rests on, or the bound measured.

    @functools.cached_property
    def statement(self) -> Statement:
        return Statement(self.trace)

    @property
    def label(self) -> str:
        if not self.labels:
            raise NotProvedError("its strategy shows nothing")
        return max(self.labels, key=LABELS.index)

    def show(
        self,
        what: str,
        goal: Bool,
        given: Iterable[Bool] = (),
        *,
        replace: Mapping[Any, Value] | None = None,
        solver: str = "bitwuzla",
        seconds: float | None = None,
    ) -> None:
        """Prove that the given conditions imply a goal, once `replace` is substituted in all.

        `solver` is `bitwuzla` or `z3` for bit vectors and floats, or `integers`.
        """
        facts = substitute([*given, prim.not_(goal)], replace or {})
        try:
            if solver == "integers":
                model = integers.satisfy(facts, seconds or self.seconds)
            else:
                model = smt.satisfy(facts, solver, seconds or self.seconds)
        except NotProvedError as error:
            error.args = (f"{what}: {error}",)
            raise
        if model is not None:
            actual = {term: value_at(new, model) for term, new in (replace or {}).items()}
            self.fail(what, model | actual)
        self.labels.append("smt")

    def whole(self, **options: Any) -> None:
        """Prove the rule's statement in one query. The options are those of `show`."""
        self.show("the rule", self.statement.goal, [self.statement.given], **options)

    def cases(
        self,
        what: str,
        goal: Bool,
        given: Sequence[Bool],
        cases: Sequence[Mapping[Any, Value]],
        replace: Mapping[Any, Value] | None = None,
        **options: Any,
    ) -> None:
        """Prove a goal with each case substituted, and that the cases cover all that is given.

        A case maps terms to what they equal in it. It covers the inputs where they do.
        """
        covered = FALSE
        for number, case in enumerate(cases):
            equal = conjunction(prim.eq(term, new) for term, new in case.items())
            covered = prim.any_(covered, equal)
            *facts, claim = substitute([*given, goal], {**(replace or {}), **case})
            self.show(f"{what}, case {number}", claim, [equal, *facts], **options)
        self.show(f"the cases of {what}", covered, given)

    def sweep(self, what: str = "the rule", claim: Bool | None = None) -> None:
        """Run every value of a claim's unknowns, hardware choices included."""
        if claim is None:
            claim = implies(self.statement.given, self.statement.goal)
        if (bits := sum(unknown.width for unknown in unknowns([claim]))) > MAX_SWEEP_BITS:
            raise NotProvedError(f"{what}: 2^{bits} inputs are too many to sweep")
        if (model := compiled.sweep(claim)) is not None:
            self.fail(what, model)
        self.labels.append("exhaustive")

    def run(self, outputs: Sequence[Value], count: int, draw: Draw | None = None) -> Iterable[Any]:
        """Compute terms on seeded inputs and random hardware, in batches of (inputs, outputs).

        `draw(generator, size)` gives an array of bits for each parameter of the rule. `inputs`
        maps each unknown to its array.
        """
        parameters, random = self.trace.parameters, np.random.default_rng(0)
        choices = [x for x in unknowns(outputs) if x not in set(parameters)]
        kernel = compiled.Kernel([*parameters, *choices], outputs)
        for start in range(0, count, BATCH):
            size = min(BATCH, count - start)
            if draw:
                arrays = list(draw(random, size))
            else:
                arrays = [samples.edge_heavy(random, x.type, size) for x in parameters]
            arrays += [samples.uniform(random, x.width, len(arrays[0])) for x in choices]
            yield dict(zip(kernel.inputs, arrays, strict=True)), kernel(*arrays)

    def search(self, count: int, draw: Draw | None = None) -> int:
        """Look for a counterexample among random inputs. Give how many were in the domain."""
        tried, statement = 0, self.statement
        for inputs, (given, goal) in self.run([statement.given, statement.goal], count, draw):
            tried += int(np.count_nonzero(given))
            for wrong in np.flatnonzero(given > goal)[:1]:
                self.fail("a test", {x: int(array[wrong]) for x, array in inputs.items()})
        return tried

    def test(self, count: int, draw: Draw | None = None) -> None:
        """Settle for `tested`: the statement holds on random inputs and random hardware."""
        if not (tried := self.search(count, draw)):
            raise NotProvedError("no test input was in the operation's domain")
        self.earn("tested", f"{tried} inputs")

    def earn(self, label: str, note: str = "") -> None:
        """Weaken the label, or say what the result rests on."""
        self.labels.append(label)
        if note:
            self.notes.append(note)

    def fail(self, what: str, model: Model) -> None:
        """Raise: the rule is false if the evaluator confirms the model, and else not proved."""
        if (counterexample := self.statement.replay(model)) is not None:
            raise RefutedError(counterexample)
        raise NotProvedError(f"{what} does not hold")


Strategy = Callable[[Proof], None]
_STRATEGIES: list[tuple[str, Strategy]] = []


def strategy(*patterns: str) -> Callable[[Strategy], Strategy]:
    """Declare how to prove the rules whose names match, such as `fadd@64/*`."""

    def declare(function: Strategy) -> Strategy:
        _STRATEGIES.extend((pattern, function) for pattern in patterns)
        return function

    return declare


def strategy_for(rule: Rule) -> Strategy:
    """The strategy with the longest matching pattern. Without one, a single query decides."""
    matches = [entry for entry in _STRATEGIES if fnmatch.fnmatchcase(rule.name, entry[0])]
    return max(matches, key=lambda entry: len(entry[0]))[1] if matches else Proof.whole
