"""Each option that changes the output does what it says, from the command and from Python."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import lowtide
from devtools.shaders import disassemble, validate
from lowtide.cli import COMMANDS
from tests.support.command import LOWTIDE, refusal, run, run_process, succeed
from tests.support.modules import compute, count_of, words_of

MIXED = """
layout(binding = 0) buffer Data { uint a, b; int i; float x, y; double d, e; };
void main() { a /= b; i /= int(b); x = mod(x, y); d = mod(d, e); }"""
SPECIALIZED = """
layout(constant_id = 3) const uint first = 11u;
layout(constant_id = 4) const uint second = 22u;
layout(push_constant) uniform Push { uint pushed; };
layout(binding = 0) buffer Data { uint a; float x; };
void main() { a = packHalf2x16(vec2(x)) + pushed * first + a * second; }"""


def both_ways(spirv, **keywords):
    """Lower through the command and through the function, which must agree."""
    words = [word for key, value in keywords.items() for word in (_option(key), value)]
    output = succeed("lower", "-", "-o", "-", *words, stdin=spirv).data
    assert lowtide.lower(spirv, **keywords) == output
    validate(output)
    return output


def _option(keyword):
    return f"--{keyword.replace('_', '-')}"


@pytest.mark.parametrize(
    ("keywords", "left"),
    [
        ({"target": "core32"}, (0, 0, 0)),
        ({"target": "core32", "keep": "udiv"}, (1, 0, 0)),
        ({"lower": "udiv"}, (0, 1, 2)),
        ({"lower": "udiv@64"}, (1, 1, 2)),
        ({"lower": "idiv@32,fmod@64"}, (1, 0, 1)),
        ({"lower": "fmod"}, (1, 1, 0)),
        ({"lower": "fmod", "keep": "fmod@64"}, (1, 1, 1)),
    ],
)
def test_only_the_chosen_operations_go(keywords, left):
    output = both_ways(compute(MIXED), **keywords)
    # Other sequences may be built on an unsigned division that stays, so it is not counted.
    assert (
        "OpUDiv" in words_of(output),
        *(count_of(n, output) for n in ("OpSDiv", "OpFMod")),
    ) == left


def test_api_accuracy_takes_the_floor_formula():
    assert "Floor" in words_of(both_ways(compute(MIXED), lower="fmod@32", accuracy="api"))
    assert "Floor" not in words_of(both_ways(compute(MIXED), lower="fmod@32", accuracy="exact"))


def test_semantics_binds_a_native_division(module):
    assert both_ways(module, target="i965", semantics="vulkan") == module
    guarded = {both_ways(module, target="i965", semantics=name) for name in ("wgsl", "d3d")}
    assert len(guarded | {module}) == 3


def test_each_half_rounding_gives_other_code():
    modes = ("rtne", "rtz", "ru", "rd")
    outputs = [both_ways(compute(SPECIALIZED), target="core32", half_rounding=m) for m in modes]
    assert len(set(outputs)) == 4
    assert outputs[0] == both_ways(compute(SPECIALIZED), target="core32")


def test_spec_freezes_one_constant_or_all():
    one = disassemble(both_ways(compute(SPECIALIZED), spec="3=77"))
    assert "OpConstant %uint 77" in one and "SpecId 3" not in one and "SpecId 4" in one
    every = disassemble(both_ways(compute(SPECIALIZED), spec="3=77,defaults"))
    assert "OpConstant %uint 77" in every and "OpConstant %uint 22" in every
    assert "Spec" not in every


def test_push_constants_move_to_the_binding():
    text = disassemble(both_ways(compute(SPECIALIZED), push_constants="2,5"))
    assert "PushConstant" not in text
    assert all(part in text for part in ("DescriptorSet 2", "Binding 5", "NonWritable"))


def test_keywords_take_python_values(put):
    spirv, profile = compute(SPECIALIZED), put("my gpu.toml", succeed("targets", "core32").data)
    spelled = both_ways(spirv, target="core32", keep="udiv,imod", spec="3=7", push_constants="1,0")
    values = {"keep": ["udiv", "imod"], "spec": {3: 7}, "push_constants": (1, 0)}
    for data in (bytearray(spirv), memoryview(spirv)):
        assert lowtide.lower(data, profile, **values) == spelled


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({}, "name a target"),
        ({"target": "voodoo2"}, "the presets are adreno-a3xx"),
        ({"lower": "udivv"}, "udivv"),
        ({"lower": "udiv@33"}, "udiv@33"),
        ({"lower": "udiv", "keep": "udiv"}, "both --lower and --keep"),
        ({"target": "core32", "keep": "fadd@64"}, "core32 has no"),
        ({"semantics": "glsl"}, "glsl"),
        ({"target": "core32", "accuracy": "fast"}, "fast"),
        ({"half_rounding": "up"}, "up"),
        ({"spec": "3"}, "ID=VALUE"),
        ({"spec": "x=1"}, "not a number"),
        ({"push_constants": "1"}, "SET,BINDING"),
        ({"push_constants": "1,4294967296"}, "not a number"),
    ],
)
def test_a_wrong_option_is_wrong_usage(module, keywords, cause):
    words = [word for key, value in keywords.items() for word in (_option(key), value)]
    assert cause in refusal("lower", "-", "-o", "out.spv", *words, stdin=module, status=2)
    assert not Path("out.spv").exists()
    with pytest.raises(lowtide.LowtideError, match=cause):
        lowtide.lower(module, **keywords)


@pytest.mark.parametrize(
    "line",
    [
        "lowr",
        "lower",
        "lower a.spv --target core32",
        "lower a.spv -o b.spv --target core32 --fast",
        "lower a.spv -o b.spv --target core32 -j 0",
        "lower a.spv -o b.spv --target core32 -D 1x",
        "lower a.spv -o b.spv --target core32 --target-env dx9",
        "lower a.spv b.spv -o - --target core32",
        "lower a.spv - -o out --target core32",
        "lower a.spv -o - --depfile a.d --target core32",
        "lower a.spv -o b.spv --depfile b.spv --target core32",
        "lower a.comp -o a.comp --target core32",
        "stats a.spv",
    ],
)
def test_wrong_usage_exits_with_2(line):
    assert refusal(*line.split(), status=2).startswith("lowtide: ")


def test_help_names_every_command():
    assert run().status == 2
    assert all(name in succeed("--help").out for name in COMMANDS)
    for name in COMMANDS:
        assert succeed(name, "--help").out.startswith(f"usage: lowtide {name}")
    assert succeed("--version").out == f"lowtide {lowtide.__version__}\n"


@pytest.mark.parametrize("arguments", [("a.spv", "core32"), (None, "core32"), (b"", 32)])
def test_a_wrong_python_type_is_a_type_error(arguments):
    with pytest.raises(TypeError):
        lowtide.lower(*arguments)


def test_what_keeps_a_module_off_its_platform_is_a_warning(put):
    spirv = put("a.spv", compute(SPECIALIZED)).read_bytes()
    with pytest.warns(lowtide.LowtideWarning, match="--push-constants"):
        lowtide.lower(spirv, "webgpu")
    result = succeed("lower", "a.spv", "-o", "b.spv", "--target", "webgpu")
    assert result.err.startswith("a.spv: note: ")


def test_threads_and_hash_seeds_do_not_change_the_bytes(put, monkeypatch):
    spirv = put("a.spv", compute(MIXED)).read_bytes()
    with ThreadPoolExecutor(4) as pool:
        outputs = set(pool.map(lowtide.lower, [spirv] * 4, ["webgpu"] * 4))
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        outputs.add(run_process(*LOWTIDE, "lower", "a.spv", "-o", "-", "--target", "webgpu").data)
    assert len(outputs) == 1


def test_lowering_spirv_needs_no_program_and_no_extra(put, module):
    put("a.spv", module)
    script = "import sys; from lowtide.cli import main; print(main(), *sys.modules)"
    words = ["lower", "a.spv", "-o", "b.spv", "--target", "core32"]
    printed = subprocess.check_output([sys.executable, "-c", script, *words], env={"PATH": ""})
    status, *loaded = printed.decode().split()
    assert status == "0"
    assert not {"numpy", "z3", "distributed", "tqdm", "subprocess", "multiprocessing"} & {*loaded}
