"""`eval`, `explain` and `stats`."""

import json

import pytest

from tests.support.command import refusal, run, succeed
from tests.support.modules import compute

JUST_OVER_ONE = "1.00001"  # Between the halves 0x3c00 and 0x3c01, and nearer the first.
# Half a half's step above 1, and 2^-40 more, which rounding to a single first would lose.
JUST_OVER_A_TIE = repr(1 + 2**-11 + 2**-40)


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("udiv 100 7", "14"),
        ("udiv 0xffffffff 0xfffffffe", "1"),
        ("udiv@64 18446744073709551615 10", "1844674407370955161"),
        ("umod 4294967295 65537 --target adreno-a3xx", "0"),
        ("--target nv50 umul_high 0xffffffff 0xffffffff", "4294967294"),
        ("idiv -7 2", "-3"),
        ("idiv -7 --target i965 2", "-3"),
        ("irem -7 2", "-1"),
        ("imod -7 2", "1"),
        ("imul -7 2", "-14"),
        ("imid3 -1 5 -9", "-1"),
        ("udiv 5 0 --semantics d3d", "4294967295"),
        ("udiv 5 0 --target webgpu", "5"),
        ("idiv -2147483648 -1 --semantics d3d", "-2147483648"),
        ("fmod@64 -1e22 3", "2.0 (0x4000000000000000)"),
        ("frem -7.5 2", "-1.5 (0xbfc00000)"),
        ("fadd@64 0.1 0.2", "0.30000000000000004 (0x3fd3333333333334)"),
        ("f2f16_rtne 0x3f802000", "1.0009765625 (0x3c01)"),
        ("f2f16_rtne -inf", "-inf (0xfc00)"),
        ("f2f16_rtz 1e9", "65504.0 (0x7bff)"),
        (f"f2f16_ru {JUST_OVER_ONE}", "1.0009765625 (0x3c01)"),
        (f"f2f16_rd -{JUST_OVER_ONE}", "-1.0009765625 (0xbc01)"),
        (f"f2f16 {JUST_OVER_ONE} --half-rounding ru", "1.0009765625 (0x3c01)"),
        (f"f2f16_rtne@64 {JUST_OVER_A_TIE}", "1.0009765625 (0x3c01)"),
        (f"f2f16_rtz@64 {JUST_OVER_A_TIE}", "1.0 (0x3c00)"),
        (f"f2f16_ru@64 -{JUST_OVER_A_TIE}", "-1.0 (0xbc00)"),
        (f"f2f16_rd@64 {JUST_OVER_A_TIE}", "1.0 (0x3c00)"),
    ],
)
def test_eval_ends_with_the_result(line, result):
    assert succeed("eval", *line.split()).out.splitlines()[-1] == f"= {result}"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("eval udiv 1 0", 1, "undefined"),
        ("eval udiv 1", 2, "its operands are"),
        ("eval udiv 1 x", 2, "'x'"),
        ("eval udiv 1 1.5", 2, "'1.5'"),
        ("eval udiv 4294967296 1", 2, "4294967296"),
        ("eval fadd 0x100000000 1", 2, "0x100000000"),
        ("eval divide 1 2", 2, "divide"),
        ("explain udiv@128", 2, "udiv@128"),
        ("explain udiv --target voodoo2", 2, "voodoo2"),
    ],
)
def test_a_bad_request_is_named(line, status, cause):
    assert cause in refusal(*line.split(), status=status)


def explained(line):
    return json.loads(succeed("explain", *line.split(), "--json").out)


def test_explain_gives_sequence_cost_assumptions_and_evidence():
    facts, text = explained("udiv"), succeed("explain", "udiv").out
    assert (facts["operation"], facts["target"], facts["native"]) == ("udiv@32", "core32", False)
    assert facts["cost"] <= 15
    assert facts["assumes"] == ["frcp@32 errs by at most 2.5 ULP"]
    assert facts["evidence"] in ("smt", "exhaustive", "lemma+sweep")
    lines = [f"cost: {facts['cost']:g}", f"evidence: {facts['evidence']}", *facts["assumes"]]
    assert all(line in text for line in lines + facts["steps"])


def test_explain_follows_the_target_and_the_constants():
    assert explained("udiv --target i965")["native"]
    assert not explained("udiv --target i965 --lower udiv")["native"]
    assert explained("udiv _ 10")["cost"] == 2
    assert explained("fdiv --lower fdiv")["error"]


def test_explain_alone_lists_the_operations_of_the_interface():
    names = """udiv idiv umod irem imod imul umul_high uadd_carry usub_borrow fmod frem fmid3 imid3
        umid3 f2f16_rtne f2f16_rtz f2f16_ru f2f16_rd fadd fmul ffma fsub fdiv fsqrt fsat fexp flog
        fpow fstep ldexp bitfield_insert ubitfield_extract ibitfield_extract"""
    listed = {line.split()[0] for line in succeed("explain").out.splitlines()}
    assert set(names.split()) <= listed == explained("").keys()
    for name in names.split():
        assert explained(name)["steps"]


def shader(statement):
    return compute(f"layout(binding = 0) buffer B {{ uvec4 v; }}; void main() {{ {statement}; }}")


def test_stats_compares_namesakes(put):
    four, eight = shader("v += v"), shader("v += v * v")
    for name, before, after in ("a", four, eight), ("sub/b", eight, four), ("c", four, four):
        put(f"old/{name}.spv", before)
        put(f"new/{name}.spv", after)
    put("old/d.spv", four)
    put("new/d.spv", eight)
    put("old/lost.spv", four)
    assert (
        "total scalar ALU operations in shared programs: 20 -> 24 (20.00%)\n"
        "scalar ALU operations in affected programs: 16 -> 20 (25.00%)\nhelped: 1\nHURT: 2\n"
    ) in succeed("stats", "old", "new").out
    figures = json.loads(succeed("stats", "old", "new", "--json").out)
    assert figures["alu"] == {"total": [20, 24], "affected": [16, 20], "helped": 1, "hurt": 2}
    assert (figures["lost"], figures["gained"]) == (["lost.spv"], [])
    assert figures["programs"]["sub/b.spv"]["before"]["bytes"] == len(eight)


def test_lower_prints_the_same_report_as_stats(put, source):
    put("in/a.comp", source)
    printed = succeed("lower", "in", "-o", "out", "--target", "core32", "--stats").out
    heading, report = printed.split("\n\n", 1)
    assert heading == "operations lowered: 1 udiv@32"
    assert succeed("stats", "in", "out").out.startswith(report)
    assert succeed("stats", "in/a.comp", "out/a.comp.spv").out.startswith(report)


def test_stats_names_what_it_cannot_compare(put, module):
    for name, data in ("old/a", module), ("new/a", module), ("old/b", module), ("new/b", b""):
        put(f"{name}.spv", data)
    result = run("stats", "old", "new")
    assert (result.status, result.err) == (1, "new/b.spv: header: the input is empty\n")
    assert "shared programs" in result.out
    assert "two files or two folders" in refusal("stats", "old", "new/a.spv", status=2)
    assert refusal("stats", "old", "gone").startswith("gone: cannot read it")
    assert refusal("stats", "old/a.spv", "gone.spv").startswith("gone.spv: cannot read it")
