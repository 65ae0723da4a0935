"""Input past each limit of docs/limits.md is refused, by a process with little memory or time."""

import re
import resource

import pytest

from devtools.programs import ROOT
from devtools.shaders import assemble
from lowtide import limits, stats
from tests.support.command import LOWTIDE, only_message, refusal, run_process
from tests.support.modules import compute, lowered

MEMORY_BYTES = 400 << 20
CPU_SECONDS = 30  # The slowest case needs about a tenth of this.
DIVISION = "layout(binding = 0) buffer B { uint a, b; }; void main() { a /= b; }"


def _cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def refusal_under_caps(path, target="core32"):
    command = (*LOWTIDE, "lower", path, "-o", "-", "--target", target)
    return only_message(run_process(*command, preexec_fn=_cap))


@pytest.fixture
def refused(tmp_path):
    def attempt(data, target="core32", name="input.spv"):
        (tmp_path / name).write_bytes(data)
        return refusal_under_caps(tmp_path / name, target)

    return attempt


def module(declarations, body="", annotations="", env="vulkan1.1"):
    return assemble(
        f"""OpCapability Shader
        OpCapability Int8
        OpCapability Int64
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        {annotations}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %t0 = OpTypeInt 64 0
        {declarations}
        %main = OpFunction %void None %signature
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd""",
        env,
    )


def nested(depth):
    structs = "\n".join(f"%t{n} = OpTypeStruct %t{n - 1}" for n in range(1, depth))
    variable = f"%p = OpTypePointer Private %t{depth - 1}\n%v = OpVariable %p Private"
    return module(f"{structs}\n{variable}", f"%x = OpLoad %t{depth - 1} %v\nOpStore %v %x")


def with_bound(spirv, bound):
    return spirv[:12] + bound.to_bytes(4, "little") + spirv[16:]


@pytest.mark.parametrize("name", ["huge.spv", "huge.comp", "huge.toml"])
def test_a_huge_file_is_not_read_whole(tmp_path, name):
    path = tmp_path / name
    with path.open("wb") as file:
        file.truncate(10 * MEMORY_BYTES)  # It is all one hole, so it takes no disk.
    is_profile = path.suffix == ".toml"
    limit = limits.MAX_PROFILE_BYTES if is_profile else limits.MAX_MODULE_BYTES
    assert f"at most {limit} bytes" in refusal_under_caps(path, path if is_profile else "core32")


def test_ids(refused):
    spirv = compute(DIVISION)
    assert "the id bound is 4194304" in refused(with_bound(spirv, limits.MAX_ID_BOUND + 1))
    assert "more than SPIR-V's 4194303 ids" in refused(with_bound(spirv, limits.MAX_ID_BOUND))
    lowered(with_bound(spirv, limits.MAX_ID_BOUND - 100), "core32")


def test_nesting(refused):
    for target in ("core32", "webgpu"):
        lowered(nested(limits.MAX_TYPE_DEPTH), target)
    for depth in (limits.MAX_TYPE_DEPTH + 1, 10_000):
        assert "types may nest at most 100 deep" in refused(nested(depth))


def test_components(refused):
    assert "at most 1024 components" in refused(module("%v = OpTypeVector %t0 2000000000"))


@pytest.mark.parametrize(("lengths", "copies"), [([65_537], 1), ([1000] * 3, 1), ([100, 220], 200)])
def test_copying(refused, lengths, copies):
    lines, annotations, stride = ["%a0 = OpTypeInt 8 0"], [], 1
    for n, length in enumerate(lengths, 1):
        lines += f"%n{n} = OpConstant %t0 {length}", f"%a{n} = OpTypeArray %a{n - 1} %n{n}"
        annotations.append(f"OpDecorate %a{n} ArrayStride {stride}")
        stride *= length
    lines += f"%B = OpTypeStruct %a{n}", "%p = OpTypePointer StorageBuffer %B"
    lines.append("%v = OpVariable %p StorageBuffer")
    annotations += "OpDecorate %B Block", "OpMemberDecorate %B 0 Offset 0"
    body = "\n".join(f"%x{n} = OpLoad %B %v" for n in range(copies))
    spirv = module("\n".join(lines), body, "\n".join(annotations))
    assert "more than 65536 numbers" in refused(spirv)


def test_members(refused):
    members = "layout(offset = 4) uint16_t first; layout(offset = 2000000000) uint last;"
    spirv = compute(
        f"""layout(push_constant) uniform P {{ {members} }};
        layout(binding = 0) buffer B {{ uint sum; }};
        void main() {{ sum = first + last; }}"""
    )
    assert "more than SPIR-V's 16383 members" in refused(spirv, "d3d12")


def test_structs_that_double_at_each_level(refused):
    structs = "\n".join(f"%t{n + 1} = OpTypeStruct %t{n} %t{n}" for n in range(60))
    values = "%bool = OpTypeBool\n%true = OpConstantTrue %bool\n%null = OpConstantNull %t60"
    spirv = module(f"{structs}\n{values}", "%x = OpSelect %t60 %true %null %null", env="spv1.4")
    assert stats.measure(spirv).alu == 2**60
    assert "more than 65536 numbers" in refused(spirv, "webgpu")


def test_a_file_that_includes_itself(refused):
    source = b'#version 450\n#include "loop.comp"\n'
    assert "loop.comp: " in refused(source, name="loop.comp")


def test_a_compiler_that_never_ends(tmp_path, monkeypatch):
    (tmp_path / "glslang").write_text("#!/bin/sh\nexec sleep 1000\n")
    (tmp_path / "glslang").chmod(0o755)
    (tmp_path / "a.comp").write_text("#version 450\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(limits, "MAX_COMPILE_SECONDS", 0.2)
    message = refusal("lower", tmp_path / "a.comp", "-o", "-", "--target", "core32")
    assert message.endswith("glslang: it did not finish in 0.2 s")


def test_the_manual_gives_each_limit():
    figures = re.findall(r"\| `(MAX_\w+)` \| ([\d,]+) ", (ROOT / "docs/limits.md").read_text())
    stated = {name: int(figure.replace(",", "")) for name, figure in figures}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
