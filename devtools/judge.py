"""Decides whether a mutant is false, by the cheapest means that will do.

1. The evaluator runs it on the rule's samples, which gain each counterexample found later.
2. A solver tries to show that the change dies out: some later step has the value it had before.
3. Compiled code runs it on many more inputs, and on hardware that takes every liberty.
4. The prover runs the rule's own strategy on it.
"""

import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple
from unittest import mock

import numpy as np

from devtools.mutants import Mutant
from lowtide.ops import prim
from lowtide.ops.expr import Value, walk
from lowtide.ops.loop import LOOP
from lowtide.prove import smt
from lowtide.prove.expand import Expansion
from lowtide.prove.lemmas import formulas
from lowtide.prove.proof import Proof, RefutedError, strategy_for
from lowtide.prove.runner import FALSE, NOT_PROVED
from lowtide.prove.samples import edge_heavy
from lowtide.prove.solvers import NotProvedError, OutOfTimeError
from lowtide.prove.statement import is_acceptable
from lowtide.prove.terms import Model, Terms, implies
from lowtide.rules.registry import Rule
from lowtide.run import interpret

EQUIVALENT = "equivalent"
SAMPLES, DRAWS, SEARCHED_INPUTS = 48, 1500, 1 << 16
# No rule's loop comes near this, and a mutant that never ends is slow to evaluate.
MAX_ITERATIONS = 400
CUT_SECONDS, MAX_CUTS = 0.5, 4
Sample = tuple[int, ...]  # The bits of each of a rule's parameters.


class Verdict(NamedTuple):
    label: str  # FALSE, NOT_PROVED or EQUIVALENT.
    reason: str = ""


class Attempt(Proof):
    """A proof with a limit on its whole time, which keeps the inputs that refute it."""

    def __init__(self, rule: Rule, seconds: float) -> None:
        super().__init__(rule, seconds)
        self.deadline = time.process_time() + seconds
        self.inputs: Sample = ()

    def show(self, *args, **options) -> None:
        if (left := self.deadline - time.process_time()) <= 0:
            raise OutOfTimeError(self.seconds)
        super().show(*args, **options | {"seconds": left})

    def run(self, outputs, count, draw=None):
        return super().run(outputs, min(count, 16 * SEARCHED_INPUTS), draw)

    def fail(self, what: str, model: Model) -> None:
        self.inputs = tuple(model.get(x, 0) for x in self.trace.parameters)
        super().fail(what, model)

    def by_strategy(self) -> Verdict:
        try:
            strategy_for(self.rule)(self)
        except RefutedError:
            return Verdict(FALSE, "the prover")
        except OutOfTimeError:
            return Verdict(NOT_PROVED, "the prover ran out of time")
        except NotProvedError as error:
            return Verdict(NOT_PROVED, str(error))
        except (LookupError, ValueError, AssertionError):
            return Verdict(NOT_PROVED, "it lacks the shape that the rule's lemmas expect")
        if self.label == "tested":
            return Verdict(EQUIVALENT, "it stays within the rule's error bound when tested")
        return Verdict(EQUIVALENT, f"the rule has slack: the mutant is proved too ({self.label})")


class Judge:
    """Judges the mutants of one rule."""

    def __init__(self, rule: Rule, seconds: float) -> None:
        self.rule, self.seconds = rule, seconds
        self.parameters = rule.parameters()
        types, result_type = rule.op.signature(rule.width)
        self._arity = len(types)
        self._outcome = [result_type.parameter(), result_type.parameter()]
        self._accepts = is_acceptable(rule, *self._outcome, self.parameters[: self._arity])
        self._when = rule.when and rule.when(*self.parameters)
        self.samples: list[tuple[Sample, int]] = []  # Each with the meaning's result.
        for sample in self._draws():
            self._learn(sample)
            if len(self.samples) == SAMPLES:
                break
        # A formula is held to an error bound and not to the meaning. Only its strategy knows which.
        self._is_formula = strategy_for(rule).__module__ == formulas.__name__
        assert self._is_formula or not self.is_false_on_samples(Mutant(rule)), f"{rule} is false"

    def _draws(self) -> Iterator[Sample]:
        random, rule = np.random.default_rng(0), self.rule
        operands = self.parameters[: self._arity]
        columns = [edge_heavy(random, x.type, DRAWS).tolist() for x in operands]
        extremes = itertools.product(*((0, x.type.mask, 1 << x.width - 1) for x in operands))
        drawn = [*itertools.islice(extremes, 9), *zip(*columns, strict=True)]
        for sample in dict.fromkeys(drawn):
            if not rule.derive:
                yield sample
            elif sample[1] and (more := rule.derive(operands[0].ones, sample[1], rule.width)):
                yield (*sample, *more)

    def _inputs(self, sample: Sample) -> dict[int, int]:
        return dict(zip(map(id, self.parameters), sample, strict=True))

    def _learn(self, sample: Sample) -> None:
        """Keep a sample if it is in the rule's domain."""
        with contextlib.suppress(interpret.UndefinedBehaviourError):
            if self._when is None or interpret.evaluate([self._when], self._inputs(sample)) == [1]:
                operands = sample[: self._arity]
                meant = interpret.apply_meaning(self.rule.op, self.rule.width, operands)
                if meant is not None:
                    self.samples.insert(0, (sample, meant))

    def is_false_on_samples(self, mutant: Mutant) -> bool:
        root = mutant.run(self.parameters).root
        for position, (sample, meant) in enumerate(self.samples):
            if not self._is_right(root, self._inputs(sample), meant):
                # What refutes one mutant is likely to refute its neighbour.
                self.samples.insert(0, self.samples.pop(position))
                return True
        return False

    def _is_right(self, root: Value, inputs: dict[int, int], meant: int) -> bool:
        try:
            with mock.patch.object(interpret, "MAX_ITERATIONS", MAX_ITERATIONS):
                (bits,) = interpret.evaluate([root], inputs)
        except interpret.UndefinedBehaviourError:
            return False
        outcome = dict(zip(map(id, self._outcome), (bits, meant), strict=True))
        return bits == meant or interpret.evaluate([self._accepts], inputs | outcome) == [1]

    def verdict(self, mutant: Mutant) -> Verdict:
        if self._is_formula:
            return Attempt(mutant.as_rule(), self.seconds).by_strategy()
        if self.is_false_on_samples(mutant):
            return Verdict(FALSE, "the evaluator")
        attempt, means = Attempt(mutant.as_rule(), self.seconds), "a solver"
        try:
            if reason := self._dies_out(mutant, attempt):
                return Verdict(EQUIVALENT, reason)
            means = "compiled code"
            attempt.search(SEARCHED_INPUTS)
        except RefutedError:
            verdict = Verdict(FALSE, means)
        except NotProvedError as error:
            verdict = Verdict(NOT_PROVED, str(error))
        else:
            attempt = Attempt(attempt.rule, self.seconds)
            verdict = attempt.by_strategy()
        if verdict.label == FALSE:
            self._learn(attempt.inputs)
        return verdict

    def _cuts(self, mutant: Mutant, parameters: list[Value]) -> Iterator[tuple[int, Value, Value]]:
        """The steps through which all of the change flows, each with its old and its new value."""
        old, new, terms = Mutant(self.rule).run(parameters), mutant.run(parameters), Terms()
        if mutant.step is None or any(step.op is LOOP for step in walk([old.root])):
            return
        for step in range(mutant.step, min(len(old.results), len(new.results))):
            before, after = terms.share(old.results[step]), terms.share(new.results[step])
            if before is not after:
                mended = mutant.run(parameters, {step: before}).root
                if terms.share(mended) is terms.share(old.root):
                    yield step, before, after

    def _dies_out(self, mutant: Mutant, attempt: Attempt) -> str:
        """Why the mutant is right if the rule is, or nothing. It may raise `RefutedError`."""
        parameters, statement, tries = attempt.trace.parameters, attempt.statement, 0
        samples = [sample for sample, _ in self.samples[:SAMPLES]]

        def differ(sample: Sample, before: Value, after: Value) -> bool:
            inputs = dict(zip(map(id, parameters), sample, strict=True))
            try:
                old, new = interpret.evaluate([before, after], inputs)
            except interpret.UndefinedBehaviourError:
                return True
            return old not in (None, new)

        for step, before, after in self._cuts(mutant, parameters):
            if telling := next((s for s in samples if differ(s, before, after)), None):
                samples.insert(0, telling)
                continue
            if (tries := tries + 1) > MAX_CUTS:
                break
            expansion = Expansion(statement.hardware, terms=statement.terms)
            old, was_safe = expansion.term(before), expansion.safe()
            same = prim.all_(prim.eq(old, expansion.term(after)), expansion.defined(after))
            goal = prim.all_(expansion.safe(), implies(expansion.defined(before), same))
            facts = [statement.given, was_safe, prim.not_(goal)]
            try:
                model = smt.satisfy(facts, "bitwuzla", CUT_SECONDS)
            except NotProvedError:
                break
            if model is None:
                if step == mutant.step:
                    return "the step has the same value for all operands that reach it"
                return f"step {step}, {before.op or 'a constant'}, discards the difference"
            with contextlib.suppress(NotProvedError):
                attempt.fail("the mutant", model)
            samples.insert(0, attempt.inputs)
        return ""
