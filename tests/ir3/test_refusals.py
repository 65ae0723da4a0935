"""What the back end refuses, and the `lowtide ir3` command."""

import re

import pytest

from devtools.shaders import assemble, compile_glsl, disassemble
from lowtide.cli import main
from lowtide.errors import LimitError, LowtideError, UnsupportedError
from lowtide.ir3 import flow, sim
from lowtide.ir3.generation import GENERATIONS
from tests.ir3.simulated import compiled, on_both_generations
from tests.support.modules import PRELUDE, compute

DATA = "layout(binding = 0) buffer Data { float f; uint w[]; };"
IN_MAIN = r"function main, (%\d+ \()?Op"


def shader(body, declarations=""):
    return compute(f"{declarations} {DATA} void main() {{ {body} }}")


@on_both_generations
@pytest.mark.parametrize(
    ("declarations", "body", "message"),
    [
        ("", "barrier();", "ControlBarrier: .* does not have this instruction"),
        ("", "f = sin(f);", r"ExtInst\): .* GLSL's Sin"),
        ("shared uint s;", "s = w[0]; w[1] = s;", "Store: s is in Workgroup memory"),
        ("layout(binding = 1) uniform U { uint u; } block;", "w[0] = block.u;", ".* in Uniform"),
        ("layout(push_constant) uniform P { uint p; };", "w[0] = p;", ".* --push-constants"),
        ("layout(binding = 1) uniform sampler2D t;", "f = texture(t, vec2(0)).x;", ".*: t is in"),
        ("layout(binding = 1) buffer B { uint b; } many[2];", "many[1].b = 1u;", ".* of buffers"),
        (
            "#extension GL_KHR_shader_subgroup_basic : require\n",
            "w[0] = gl_SubgroupSize;",
            r"Load\): .* the input SubgroupSize",
        ),
        (
            "#extension GL_KHR_memory_scope_semantics : require\n",
            "atomicAdd(w[0], 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsRelease);",
            r"AtomicIAdd\): .* only relaxed atomics",
        ),
    ],
)
def test_what_is_missing_is_refused_with_its_place(declarations, body, message, generation):
    with pytest.raises(UnsupportedError, match=IN_MAIN + message):
        compiled(shader(body, declarations), generation)


def test_only_compute_shaders():
    with pytest.raises(UnsupportedError, match="takes one compute shader, and the module has 0"):
        compiled(compile_glsl("#version 450\nvoid main() {}", "frag"), "a6xx")


def test_limits_of_one_generation():
    extra = "".join(f"layout(binding = {n}) buffer B{n} {{ uint x; }} b{n};" for n in range(1, 5))
    five = shader("w[0] = b1.x + b2.x + b3.x + b4.x;", extra)
    assert compiled(five, "a3xx").text.count("@buf") == 5
    with pytest.raises(UnsupportedError, match=r"b4, .* at most 4 buffers"):
        compiled(five, "a6xx")
    with pytest.raises(UnsupportedError, match=IN_MAIN + "AtomicCompareExchange"):
        compiled(shader("atomicCompSwap(w[0], 1u, 2u);"), "a3xx")


def test_a_branch_has_a_reach(monkeypatch):
    monkeypatch.setitem(GENERATIONS, "a3xx", GENERATIONS["a3xx"]._replace(branch_reach=32))
    assert "br " in compiled(shader("if (w[0] > 0u) w[1] += w[0];"), "a3xx").text
    with pytest.raises(UnsupportedError, match=IN_MAIN + "BranchConditional: a3xx branches reach"):
        compiled(shader("if (w[0] > 0u) w[1] /= w[0];"), "a3xx")


def live_at_once(count):
    """Every load comes before the first store, which might change what it reads."""
    loads = "".join(f"uint x{n} = w[{n}];" for n in range(count))
    return shader(loads + "".join(f"w[{n}] = x{count - 1 - n};" for n in range(count)))


@on_both_generations
def test_running_out_of_registers(generation):
    text, counted, _ = compiled(live_at_once(191), generation)
    assert counted.registers == 192  # One more holds an address.
    assert sim.run(sim.parse(text, generation), [range(192)]) == [[0, *range(191, 0, -1)]]
    with pytest.raises(UnsupportedError, match=IN_MAIN + "Store: .* 192 registers"):
        compiled(live_at_once(192), generation)


def test_the_branch_stack_has_a_limit():
    def nested(depth):
        return shader("if (w[0] > 1u) { w[0] >>= 1;" * depth + "} w[1]++;" * depth)

    assert "@branchstack 64" in compiled(nested(64), "a6xx").text
    with pytest.raises(UnsupportedError, match=IN_MAIN + ".* stack of 64"):
        compiled(nested(65), "a6xx")


def test_inlining_has_a_limit(monkeypatch):
    monkeypatch.setattr(flow, "MAX_WORK", 5000)
    calls = "".join(f"void f{n + 1}() {{ f{n}(); f{n}(); }}" for n in range(40))
    with pytest.raises(LimitError, match=r"function f\d.* over 5000 steps"):
        compiled(shader("f40();", "void f0() {}" + calls), "a6xx")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"(OpFunctionCall %void) \S+", r"\1 %main", "recursive"),
        ("OpIAdd", "OpFAdd", r"OpFAdd\): the types or operands"),
        ("LocalSize 1 1 1", "LocalSize 64 64 1", "1 to 1024 invocations"),
        ("LocalSize 1 1 1", r"\g<0>\nOpExecutionMode %main DenormPreserve 32", "DenormPreserve"),
    ],
)
def test_modules_that_glslang_does_not_write(old, new, message):
    text = disassemble(shader("nothing(); w[0] += w[1];", "void nothing() {}"))
    with pytest.raises(LowtideError, match=message):
        compiled(assemble(re.sub(old, new, text)), "a6xx")


@pytest.fixture
def command(tmp_path, capsys):
    """Runs `lowtide ir3` on a shader. Gives the status, both streams and the output file."""

    def run(body, *options):
        source, output = tmp_path / "shader.comp", tmp_path / "shader.asm"
        source.write_text(f"{PRELUDE}{DATA} void main() {{ {body} }}")
        output.write_text("earlier")
        status = main(["ir3", str(source), "-o", str(output), *options])
        return status, *capsys.readouterr(), output.read_text()

    return run


@on_both_generations
def test_the_command_writes_a_program(command, generation):
    status, out, err, text = command("w[0] %= w[1];", f"--target=adreno-{generation}", "--stats")
    assert (status, err) == (0, "")
    assert re.match(r"instructions: \d+ \(.* \d+ nops.*\nregisters: \d+ of 192\n", out)
    assert sim.run(sim.parse(text, generation), [[0, 100, 7]]) == [[0, 2, 7]]


@pytest.mark.parametrize(
    ("options", "expected", "message"),
    [
        (["--target=adreno-a6xx"], 1, "shader.comp: function main, OpControlBarrier: "),
        (["--target=core32"], 2, "--target: ir3 needs adreno-a3xx"),
        ([], 2, "--target: name adreno-a3xx"),
        (["--target=adreno-a6xx", "--keep=udiv"], 2, "--keep"),
    ],
)
def test_a_refusal_leaves_the_earlier_output(command, options, expected, message):
    status, out, err, text = command("barrier();", *options)
    assert (status, out, text) == (expected, "", "earlier")
    assert message in err
    assert err.count("\n") == 1
