"""The rules that are only tested: which they are, and that each keeps to its stated bound."""

import math

import pytest

from lowtide import evidence
from lowtide.ops.floating import fexp, fexp2, ffloor, flog, flog2, fmod
from lowtide.prove import runner
from lowtide.prove.lemmas import formulas
from lowtide.rules import all_rules
from lowtide.rules.registry import Rule

APPROXIMATE = [rule for rule in all_rules() if rule.error and rule.width < 64]


@pytest.fixture(autouse=True)
def _fewer_inputs(monkeypatch):
    monkeypatch.setattr(formulas, "MEASURED_INPUTS", 1 << 16)


@pytest.mark.parametrize("rule", APPROXIMATE, ids=str)
def test_the_error_is_within_the_bound(rule):
    outcome = runner.prove(rule)
    assert outcome.label == evidence.label_of(rule) == "tested", outcome.detail


def test_every_other_rule_for_halves_and_singles_is_proved():
    weak = [rule for rule in all_rules() if evidence.label_of(rule) == "tested" and rule.width < 64]
    assert weak == APPROXIMATE


@pytest.mark.parametrize(
    ("op", "body", "strategy"),
    [
        (fexp, lambda x: fexp2(x * 1.4426953), formulas.within_its_bound),
        (flog, lambda x: flog2(x) * (math.log(2) + 2**-22), formulas.within_its_bound),
        (fmod, lambda x, y: x - y * ffloor(x / y - 2.0), formulas.within_a_divisor),
    ],
    ids=["exp", "log", "mod"],
)
def test_a_slightly_wrong_formula_is_refuted(op, body, strategy):
    outcome = runner.prove(Rule(op, 32, body), strategy=strategy)
    assert outcome.label == runner.FALSE
    assert "outside the rule's bound" in outcome.detail
