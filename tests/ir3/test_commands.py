"""`explain` and `eval` on the Adreno presets, which show and run the native sequence."""

import json
import re

import pytest

from lowtide.cli import main
from lowtide.ir3 import compiler, sim
from tests.ir3.simulated import on_both_generations


@pytest.fixture
def output(capsys, generation):
    def run(command):
        assert main([*command.split(), f"--target=adreno-{generation}"]) == 0
        return capsys.readouterr().out

    return run


@on_both_generations
@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ("umod 4294967295 32513", str(4294967295 % 32513)),
        ("idiv -100 7", "-14"),
        ("imul@8 200 3", str(600 % 256)),
        ("udiv@64 18446744073709551615 1000003", str((2**64 - 1) // 1000003)),
        ("ult@64 4294967296 5", "false"),
        ("bcsel true 3 4", "3"),
        ("f2f16_rtz 65535", "65504.0"),
        ("udiv 5 0 --semantics wgsl", "5"),
        (f"fmod {2.0**100} 7", f"{2**100 % 7}.0"),  # These two go round a loop.
        (f"frem@64 {2.0**1000} 11", f"{2**1000 % 11}.0"),
    ],
)
def test_eval_runs_the_assembly(output, arguments, result):
    text = output(f"eval {arguments}")
    assert re.search(r"ld(g|ib).* ; 0x[0-9a-f]{8}\n", text)
    assert text.splitlines()[-1].split()[:2] == ["=", result]


@on_both_generations
def test_explain_shows_a_program_that_runs(output, generation):
    facts = json.loads(output("explain umod --json"))
    program = sim.parse("\n".join(facts["assembly"]), generation)
    assert sim.run(program, [[100, 7, 0]]) == [[100, 7, 2]]
    assert "mull.u madsh.m16 madsh.m16" in " ".join(
        i.opcode for i in program.instructions if i.opcode != "nop"
    )
    text = output("explain umod")
    assert all(line in text for line in facts["assembly"] + facts["statistics"])


@on_both_generations
def test_explain_takes_constants(output, generation):
    text = "\n".join(json.loads(output("explain udiv _ 10 --json"))["assembly"])
    assert "rcp" not in text
    assert sim.run(sim.parse(text, generation), [[1239, 0, 0]]) == [[1239, 0, 123]]


def test_eval_fails_on_a_hazard(monkeypatch, capsys):
    monkeypatch.setattr(compiler, "insert_waits", lambda blocks, generation: None)
    assert main(["eval", "umod", "100", "7", "--target=adreno-a6xx"]) == 1
    assert re.search(r"line \d+: ", capsys.readouterr().err)
