"""Rules that are false must be refuted, and a proof that fails must not pass."""

import re
import struct

import pytest

from lowtide import cli
from lowtide.ops import prim
from lowtide.ops.boundary import as_float, float_bits, hi, lo, pack, select
from lowtide.ops.convert import ROUNDED, f2f, f2u32, u2f32
from lowtide.ops.expr import OPERATIONS
from lowtide.ops.floating import fabs, ffma, frcp
from lowtide.ops.integer import ieq, ige, ishl, udiv, uge, ult, umul_high, ushr
from lowtide.ops.order import fmax
from lowtide.prove.runner import FALSE, NOT_PROVED, prove
from lowtide.rules import all_rules
from lowtide.rules.divide import VULKAN_RECIPROCAL, Estimate, nudged_reciprocal
from lowtide.rules.registry import RULES, Rule

COUNTEREXAMPLE = r"@\d+\((.*?)\) is (.*?), but the rule (gives .*?|has undefined behaviour)(, on|$)"
TO_HALF = ROUNDED[f2f[16], "rtne"]


def float_digits(n, d, bias):
    inverse = nudged_reciprocal(u2f32(d), -bias)
    return Estimate(n, d, lambda rest: f2u32(u2f32(rest) * inverse))


# A name that ends in `_by_floats` gets the lemma that the real rule has.
def signed_comparison_by_floats(n, d):
    estimate = float_digits(n, d, 12)
    return estimate.digits + select(ige(estimate.rest, d), 1, 0)


def bias_of_2_by_floats(n, d):
    return float_digits(n, d, 2).quotient()


def bias_of_10_by_floats(n, d):
    """No input is known to fail, but the bounds allow an overshoot."""
    return float_digits(n, d, 10).quotient()


def newton_step(n, d):
    """Mesa's method: an integer reciprocal, one Newton step and two corrections."""
    inverse = f2u32(frcp(u2f32(d)) * 4294966784.0)
    inverse += umul_high(inverse, inverse * -d)
    quotient = umul_high(n, inverse)
    for _ in range(2):
        quotient += select(uge(n - quotient * d, d), 1, 0)
    return quotient


def through_a_single(x):
    return TO_HALF(f2f[32](x))


@pytest.fixture
def prove_command(monkeypatch, capsys):
    """Registers one rule and runs `lowtide prove` on it. Gives the status and the rule's row."""
    all_rules()

    def run(rule):
        monkeypatch.setitem(RULES, (rule.op, rule.width), [rule])
        status = cli.main(["prove", "--timeout", "1", rule.name])
        return status, capsys.readouterr().out.splitlines()[0]

    return run


@pytest.mark.parametrize("body", [signed_comparison_by_floats, bias_of_2_by_floats, newton_step])
def test_a_faulty_division_is_refuted(prove_command, body):
    status, row = prove_command(Rule(udiv, 32, body, assumes=VULKAN_RECIPROCAL))
    assert (status, row.split()[1]) == (1, FALSE)
    operands, right, outcome, _ = re.search(COUNTEREXAMPLE, row).groups()
    n, d = (int(text, 0) for text in operands.split(", "))
    assert int(right, 0) == n // d
    assert outcome != f"gives {right}"
    if body is newton_step:
        assert "on hardware where" in row


def test_rounding_twice_to_half_is_refuted(prove_command):
    status, row = prove_command(Rule(TO_HALF, 64, through_a_single))
    assert (status, row.split()[1]) == (1, FALSE)
    double, right, wrong = (int(x, 16) for x in re.findall(r"\((0x\w+)\)", row)[:3])
    (value,) = struct.unpack("<d", struct.pack("<Q", double))
    assert struct.pack("<e", value) == struct.pack("<H", right) != struct.pack("<H", wrong)


def test_a_failed_lemma_is_not_proved(prove_command):
    status, row = prove_command(Rule(udiv, 32, bias_of_10_by_floats, assumes=VULKAN_RECIPROCAL))
    assert status == 1
    assert NOT_PROVED in row
    assert "does not hold" in row


def test_a_time_out_is_not_proved(prove_command):
    def right_but_without_a_lemma(n, d):
        return float_digits(n, d, 12).quotient()

    status, row = prove_command(
        Rule(udiv, 32, right_but_without_a_lemma, assumes=VULKAN_RECIPROCAL)
    )
    assert status == 1
    assert NOT_PROVED in row
    assert "no answer in 1 s" in row


def test_the_real_division_is_false_with_a_worse_reciprocal():
    (real,) = (rule for rule in all_rules() if rule.name == "udiv@32/quotient_by_floats")
    assert prove(Rule(udiv, 32, real.body, assumes={frcp: 64}), 2).label == FALSE


def _shift_by_32(a, count):
    """Right in SMT-LIB, where a shift by the width gives 0."""
    low, near = lo(a) << (count & 31), ult(count, 32)
    high = (hi(a) << (count & 31)) | ushr(lo(a), 32 - (count & 31))
    return pack(select(near, low, 0), select(near, high, low))


def _discarded_division(n, d):
    return select(ieq(d, 0), n, udiv(n, d))


def _absolute_by_maximum(x):
    return as_float(float_bits(fmax(x, -x)) & 0x7FFFFFFF)


def _by_halves(a):
    return u2f32(ushr(a, 16)) * 65536.0 + u2f32(a & 0xFFFF)


def _lowest_bit_of_square(a, b):
    """Right only if the multiply-add is fused, as 4097^2 needs 25 bits."""
    x = u2f32((a & 1) | 4096)
    return (a & b) + (f2u32(ffma(x, x, -(2.0**24))) & 1) - (a & 1)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (Rule(ishl, 64, _shift_by_32), "gives poison"),
        (Rule(OPERATIONS["udiv_wgsl"], 32, _discarded_division), "has undefined behaviour"),
        (Rule(fabs, 32, _absolute_by_maximum, when=prim.is_finite), "on hardware where"),
        (Rule(OPERATIONS["u2f32"], 32, _by_halves), "on hardware where fadd"),
        (Rule(OPERATIONS["iand"], 32, _lowest_bit_of_square), "on hardware where ffma"),
    ],
    ids=["over-wide shift", "discarded arm", "flushed denormal", "rounding direction", "unfused"],
)
def test_a_rule_that_needs_kind_hardware_is_refuted(rule, cause):
    outcome = prove(rule, 10)
    assert outcome.label == FALSE
    assert cause in outcome.detail


def test_cases_must_cover_every_input():
    def only_zero(proof):
        (x,) = proof.trace.operands
        proof.cases("the rule", proof.statement.goal, [], [{x: x.type.constant(0)}])

    rule = Rule(OPERATIONS["inot"], 32, lambda a: a ^ -1)
    assert prove(rule, strategy=only_zero).label == NOT_PROVED
    assert prove(rule, strategy=lambda proof: None).label == NOT_PROVED


def test_a_sweep_finds_one_wrong_input_among_2_to_the_32():
    def rare(a):
        return select(ieq(a, 0x1234ABCD), a, a ^ -1)

    outcome = prove(Rule(OPERATIONS["inot"], 32, rare), strategy=lambda proof: proof.sweep())
    assert outcome.label == FALSE
    assert "(0x1234abcd)" in outcome.detail
