"""Proves rules, one to a process, and says how each attempt ended."""

from __future__ import annotations

import concurrent.futures
import importlib
import multiprocessing
import pkgutil
import signal
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowtide.errors import HostError
from lowtide.ops.expr import walk
from lowtide.prove import lemmas
from lowtide.prove.proof import SECONDS, Proof, RefutedError, Strategy, strategy_for
from lowtide.prove.solvers import NotProvedError
from lowtide.rules import all_rules
from lowtide.rules.registry import Rule

FALSE, NOT_PROVED = "FALSE", "not proved"
SEARCHED_INPUTS = 1 << 21

for _module in pkgutil.iter_modules(lemmas.__path__):
    importlib.import_module(f"{lemmas.__name__}.{_module.name}")


class Outcome(NamedTuple):
    name: str
    label: str  # One of `evidence.LABELS`, or FALSE or NOT_PROVED.
    detail: str  # The proof's notes, the counterexample, or the step that failed.
    seconds: float  # Of CPU time.

    @property
    def holds(self) -> bool:
        return self.label not in (FALSE, NOT_PROVED)


def prove(rule: Rule, seconds: float = SECONDS, strategy: Strategy | None = None) -> Outcome:
    """Prove one rule, which need not be registered. `seconds` limits each query."""
    start, proof = time.process_time(), Proof(rule, seconds)
    try:
        try:
            (strategy or strategy_for(rule))(proof)
            label, detail = proof.label, "; ".join(dict.fromkeys(proof.notes))
        except NotProvedError:
            # A lemma is cautious and seldom points at a real failure, but random inputs may.
            proof.search(SEARCHED_INPUTS)
            raise
    except RefutedError as error:
        label, detail = FALSE, str(error)
    except NotProvedError as error:
        label, detail = NOT_PROVED, str(error)
    return Outcome(rule.name, label, detail, time.process_time() - start)


def _prove_named(name: str, seconds: float) -> Outcome:
    (rule,) = (rule for rule in all_rules() if rule.name == name)
    return prove(rule, seconds)


def prove_all(rules: Sequence[Rule], jobs: int, seconds: float = SECONDS) -> Iterator[Outcome]:
    """Prove registered rules, and give each outcome as it is known."""
    if min(jobs, len(rules)) <= 1:
        yield from (prove(rule, seconds) for rule in rules)
        return
    context = multiprocessing.get_context("spawn")
    # Ctrl-C ends a worker at once, even in the middle of a query.
    pool = concurrent.futures.ProcessPoolExecutor(
        min(jobs, len(rules)), context, signal.signal, (signal.SIGINT, signal.SIG_DFL)
    )
    # Long rules tend to have long proofs, which should not be left to run alone at the end.
    longest_first = sorted(rules, key=lambda rule: -len(walk([rule.body(*rule.parameters())])))
    try:
        futures = [pool.submit(_prove_named, rule.name, seconds) for rule in longest_first]
        yield from (future.result() for future in concurrent.futures.as_completed(futures))
    except concurrent.futures.BrokenExecutor:
        raise HostError("prove", "a solver's process died; if memory ran out, try -j 1") from None
    finally:
        pool.shutdown(cancel_futures=True)
