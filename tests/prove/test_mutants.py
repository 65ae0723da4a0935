"""A seeded sample of what `python -m devtools.mutate` does for every rule."""

import random

import pytest

from devtools.judge import EQUIVALENT, Attempt, Judge
from devtools.mutants import mutants_of
from devtools.mutate import listed
from lowtide.prove.runner import FALSE
from lowtide.rules import INTEGER_FAMILIES, all_rules

RULES = {rule.name: rule for rule in all_rules()}
INTEGER_RULES = [x for x in RULES if RULES[x].body.__module__.split(".")[2] in INTEGER_FAMILIES]
# One rule for each strategy that integer division has, and for the single query.
STRATEGIES = [
    "udiv@32/quotient_by_floats",
    "udiv@32/quotient_by_mul_high",
    "umod@32/remainder_by_floats",
    "udiv@32/quotient_by_low_multiplier",
    "udiv@32/quotient_of_odd_part",
    "idiv@32/signed_quotient_by_multiplier",
    "idiv@32/signed_quotient_by_shift",
    "udiv@64/quotient_by_short_product",
    "umul_high@32/high_product_of_halves",
    "ishl@64/shift_left_by_halves",
    "fmid3@16/median_as_clamp",
]


def sample(items, count):
    return random.Random(0).sample(items, min(count, len(items)))


@pytest.mark.parametrize("name", sample(sorted(INTEGER_RULES), 30))
def test_a_mutant_is_false_or_listed(name):
    judge, survivors, mutants = Judge(RULES[name], 30), listed()[name], mutants_of(RULES[name])
    assert survivors.keys() <= {mutant.change for mutant in mutants}
    for mutant in sample([x for x in mutants if x.change not in survivors], 10):
        assert judge.verdict(mutant).label == FALSE, mutant.change


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_prover_passes_no_mutant_that_the_evaluator_refutes(name):
    judge = Judge(RULES[name], 1)
    false = list(filter(judge.is_false_on_samples, mutants_of(RULES[name])))
    assert false
    for mutant in sample(false, 2):
        assert Attempt(mutant.as_rule(), 1).by_strategy().label != EQUIVALENT, mutant.change


def test_a_harmless_change_is_found_equivalent():
    """The count is below 64, so it does not matter whether it is compared as signed."""
    rule = RULES["ishl@64/shift_left_by_halves"]
    (mutant,) = (x for x in mutants_of(rule) if x.change.endswith("ult: becomes ilt"))
    assert Judge(rule, 30).verdict(mutant).label == EQUIVALENT
