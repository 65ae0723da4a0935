"""`lowtide prove` on the rules that take little time, among them each kind of integer lemma."""

import pytest

from lowtide import cli, evidence

QUICK = [
    "udiv@32 idiv@32 umod@32 umid3@32 f2f16_rtne@32",
    "udiv@64/quotient_by_four_digits udiv@64/quotient_by_short_product idiv@16 fmin3@16",
    "iadd imul umul_high ishl ushr ishr ult ilt ufind_msb bitfield_insert@32 udiv_d3d",
]


def rows(capsys):
    *lines, summary = capsys.readouterr().out.splitlines()
    assert summary.startswith(f"{len(lines)} rule")
    return {line.split()[0]: line.split()[1] for line in lines}


@pytest.mark.parametrize("names", QUICK)
def test_a_fresh_proof_earns_the_recorded_label(capsys, names):
    assert cli.main(["prove", "-j", "2", *names.split()]) == 0
    labels = rows(capsys)
    assert len(labels) >= len(names.split())
    assert labels == {name: evidence.records()[name].label for name in labels}


def test_a_target_selects_the_rules_that_it_can_use(capsys):
    assert cli.main(["prove", "-j", "1", "--target", "core32", "iadd@64", "imul@32"]) == 0
    assert rows(capsys) == {"iadd@64/add_by_halves": "smt"}


@pytest.mark.parametrize("words", ["udiv@32/nothing", "udvi", "udiv@33", "-j 0", "--timeout x"])
def test_wrong_usage_gets_one_line(capsys, words):
    assert cli.main(["prove", *words.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
