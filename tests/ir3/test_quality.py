"""The size of the output, and that its waits are the ones that it needs."""

import re
import sys

import pytest

from benchmarks.ir3 import ROWS, statistics
from lowtide.ir3 import flow, sim
from tests.ir3.random_programs import random_program
from tests.ir3.simulated import compiled, on_both_generations
from tests.support.modules import compute

AT_MOST = {"udiv@32": 22, "umod@32": 21, "idiv@32": 28, "imul@32": 3, "udiv@64": 100}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_arithmetic_instructions(row):
    counted = statistics(row)
    assert 0 < counted.arithmetic <= AT_MOST.get(row.name, row.mesa - 1)
    assert counted.flow == 1  # Only the end.


@pytest.mark.parametrize(
    "statement",
    ["for (uint k = 0u; k < 2u; k++) x++;", "x = next(x) + 1u;"],
    ids=["loops", "calls"],
)
def test_work_grows_with_the_shader_and_no_faster(statement, monkeypatch):
    """glslang declares a variable for each of these statements, at the top of the function."""
    count = 300
    monkeypatch.setattr(flow, "MAX_WORK", 100 * count)
    source = f"""
        layout(binding = 0) buffer Data {{ uint a; }};
        uint next(uint x) {{ for (uint k = 0u; k < 1u; k++) x++; return x; }}
        void main() {{ uint x = a; {statement * count} a = x; }}"""
    program = sim.parse(compiled(compute(source), "a6xx").text, "a6xx")
    assert sim.run(program, [[7]]) == [[7 + 2 * count]]


def test_calls_nest_deeper_than_pythons():
    depth = sys.getrecursionlimit()
    calls = "".join(f"void f{n + 1}() {{ f{n}(); }}" for n in range(depth))
    source = "layout(binding = 0) buffer Data { uint a; }; void f0() { a++; }"
    spirv = compute(f"{source} {calls} void main() {{ f{depth}(); }}")
    assert sim.run(sim.parse(compiled(spirv, "a6xx").text, "a6xx"), [[7]]) == [[8]]


def division(type):
    data = f"layout(binding = 0) buffer Data {{ {type} a, b; }};"
    return compute(data + "void main() { a /= b; }")


@on_both_generations
def test_independent_work_fills_the_delay_slots(generation):
    one, four = (compiled(division(type), generation).statistics for type in ("uint", "uvec4"))
    assert four.arithmetic >= 4 * one.arithmetic
    assert four.nops < one.nops


@on_both_generations
def test_statistics_count_what_the_text_has(generation):
    text, counted, _ = compiled(compute(random_program(0)), generation)
    code = sim.parse(text, generation).instructions
    assert counted.instructions == sum(1 + i.repeat + i.nops for i in code)
    assert counted.nops == sum((i.opcode == "nop") + i.repeat + i.nops for i in code)
    assert counted.arithmetic == sum(0 < i.category < 5 and i.opcode[:3] != "mov" for i in code)
    assert counted.registers == 1 + max(
        r.number for i in code for r in i.results if r.file == "full"
    )
    assert (counted.ss, counted.sy) == (text.count("(ss)"), text.count("(sy)"))


@on_both_generations
def test_each_wait_in_a_loop_is_needed(generation):
    source = """
        layout(binding = 0) buffer Data { uint a, b; };
        void main() { uint x = a; while (x > 9u) x /= b; a = x; }"""
    text = compiled(compute(source), generation).text
    kinds = set()
    for wait in re.finditer(r"\((ss|sy|jp|nop\d|rpt\d)\)|@branchstack \d+", text):
        weakened = sim.parse(text[: wait.start()] + text[wait.end() :], generation)
        hazards = sim.find_hazards(weakened)
        assert hazards, f"{wait[0]} at {wait.start()} in\n{text}"
        kinds |= {hazard.kind for hazard in hazards}
    assert kinds >= {"delay", "ss", "sy", "jp", "branchstack"}
