"""The records of proofs, and the assumptions that bind the planner."""

import copy
import re
import subprocess
import sys

import pytest

from lowtide import cli, evidence
from lowtide.ops.expr import walk
from lowtide.ops.floating import frcp
from lowtide.ops.integer import iadd, udiv, uge
from lowtide.ops.table import Operation
from lowtide.rules import all_rules
from lowtide.rules.registry import Rule
from lowtide.target.profile import profile_text

RULES = {rule.name: rule for rule in all_rules()}


def test_every_rule_has_a_current_record():
    stale = [name for name, rule in RULES.items() if evidence.label_of(rule) == "unproved"]
    assert not stale, f"run: lowtide prove --record {' '.join(stale)}"
    assert evidence.records().keys() == RULES.keys()
    assert len(RULES) == len(all_rules())


def is_approximate(rule):
    """It states an error bound, and is inexact by request or through an approximate operation."""
    ops = [rule.op, *(step.op for step in walk([rule.body(*rule.parameters())]))]
    approximates = any(isinstance(op, Operation) and op.native == "approximates" for op in ops)
    return bool(rule.error) and (approximates or rule.accuracy == "api")


def test_only_approximate_rules_are_merely_tested():
    tested = [rule for rule in RULES.values() if evidence.label_of(rule) == "tested"]
    assert [rule.name for rule in tested if not is_approximate(rule)] == []


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("body", RULES["udiv@32/quotient_by_mul_high"].body),
        ("when", lambda n, d: uge(n, d)),
        ("assumes", {frcp: 3}),
        ("accepts", lambda result, n, d: uge(n, result)),
    ],
)
def test_a_changed_rule_loses_its_label(field, value):
    rule = copy.copy(RULES["udiv@32/quotient_by_floats"])
    recorded = evidence.records()[rule.name].fingerprint
    assert evidence.fingerprint(rule) == recorded
    setattr(rule, field, value)
    assert evidence.fingerprint(rule) != recorded


def test_a_changed_meaning_changes_the_fingerprint_of_its_users():
    other = copy.copy(iadd)
    other.meaning = udiv.meaning
    first, second = (Rule(iadd, 32, lambda a, b, op=op: op(a, b)) for op in (iadd, other))
    assert evidence.fingerprint(first) != evidence.fingerprint(second)


def test_a_sequence_is_as_strong_as_its_weakest_rule():
    rules = [RULES["idiv@32/quotient_of_magnitudes"], RULES["udiv@32/quotient_by_floats"]]
    assert evidence.weakest(rules[:1]) == "smt"
    assert evidence.weakest(rules) == "lemma+sweep"
    assert evidence.weakest([*rules, Rule(iadd, 32, lambda a, b: b + a)]) == "unproved"


def test_an_update_keeps_the_other_records(tmp_path):
    (path := tmp_path / "evidence.tsv").write_text("a\t1\tsmt\nb\t2\ttested\t9 inputs\n")
    evidence.update({"a": None, "c": evidence.Record("3", "smt")}, str(path))
    assert evidence.records(str(path)) == {"b": ("2", "tested", "9 inputs"), "c": ("3", "smt", "")}


@pytest.fixture
def poor_reciprocal(tmp_path):
    text, count = re.subn(
        r"(?m)^frcp = .*", "frcp = { cost = 1, ulp = 64 }", profile_text("core32")
    )
    assert count == 1
    (path := tmp_path / "poor.toml").write_text(text)
    return str(path)


@pytest.mark.parametrize("width", [8, 16, 32, 64])
@pytest.mark.parametrize("name", ["udiv", "umod", "idiv", "irem", "imod"])
def test_a_poor_reciprocal_refuses_division(poor_reciprocal, capsys, name, width):
    assert cli.main(["explain", f"{name}@{width}", "--target", poor_reciprocal]) == 1
    assert "within 2.5 ULP, and the profile says 64" in capsys.readouterr().err


def test_a_poor_reciprocal_still_divides_by_constants(poor_reciprocal, capsys):
    assert cli.main(["explain", "udiv@64", "_", "10", "--target", poor_reciprocal]) == 0
    assert "frcp" not in capsys.readouterr().out


def without_the_extra(*words):
    hidden = "sys.modules.update(dict.fromkeys(['z3', 'bitwuzla', 'llvmlite', 'numpy']))"
    program = f"import sys; {hidden}; from lowtide.cli import main; sys.exit(main())"
    return subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)


def test_explain_needs_no_solver():
    assert "evidence: lemma+sweep" in without_the_extra("explain", "udiv@32").stdout


def test_prove_says_how_to_install_the_solvers():
    result = without_the_extra("prove", "udiv@32")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.endswith("run: pip install 'lowtide[prove]'\n")
    assert result.stderr.count("\n") == 1
