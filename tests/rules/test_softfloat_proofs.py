"""The lemmas for doubles reject faults by themselves, with no random input to help them."""

import inspect

import pytest

from lowtide.ops.floating import fadd, fdiv, ffma, fmul, frcp, frsq, fsqrt
from lowtide.prove import runner
from lowtide.prove.proof import Proof
from lowtide.rules import registry, rules_for

# The operation, a piece of its module's source, a faulty piece, and the lemma that must fail.
FAULTS = [
    (fadd, "umin(gap, 63)", "umin(gap, 52)", "the alignment"),
    (fmul, " + pack(hi(low), 0)", "", "the product"),
    (ffma, "FACTOR_LEAD = 62", "FACTOR_LEAD = 61", "the factors"),
    (fdiv, "PUSH = 16", "PUSH = 2", "the estimate"),
    (fdiv, "(TOP_BIT - 2)", "(TOP_BIT - 1)", "_reciprocal.error"),
    (fdiv, "fine + 15", "fine + 0", "_quotient.second"),
    (fdiv, "lo(remainder) | hi(remainder)", "lo(remainder)", "the quotient"),
    (fsqrt, "(2**30 - 3)", "(2**30 - 1)", "_inverse_root.error"),
    (fsqrt, "nudged_left(rest, 27)", "nudged_left(rest, 26)", "the rest's top"),
]


@pytest.fixture(autouse=True)
def no_random_inputs(monkeypatch):
    monkeypatch.setattr(Proof, "search", lambda *_: 0)
    monkeypatch.setattr("lowtide.prove.statement.Statement.replay", lambda *_: None)


def rewritten(op, old, new, monkeypatch):
    (rule,) = rules_for(op, 64)
    source = inspect.getsource(inspect.getmodule(rule.body))
    assert source.count(old) == 1
    with monkeypatch.context() as patch:
        patch.setattr(registry, "RULES", {})
        exec(source.replace(old, new), {"__name__": "faulty"})
        return registry.RULES[op, 64][0]


@pytest.mark.parametrize(("op", "old", "new", "lemma"), FAULTS)
def test_a_fault_fails_its_lemma(op, old, new, lemma, monkeypatch):
    outcome = runner.prove(rewritten(op, old, new, monkeypatch))
    assert not outcome.holds
    assert outcome.detail.startswith(lemma)


@pytest.mark.parametrize(("op", "estimate"), [(fdiv, frcp), (fsqrt, frsq)])
def test_a_proof_holds_only_for_the_error_that_the_rule_assumes(op, estimate):
    (rule,) = rules_for(op, 64)
    assert runner.prove(rule).label == "lemma+sweep"
    lax = registry.Rule(op, 64, rule.body, assumes={estimate: 17})
    assert runner.prove(lax).detail == "the estimate does not hold"
