"""GLSL and assembly inputs, and the depfiles that say what they read."""

import codecs
from pathlib import Path

import pytest

import lowtide
from devtools.programs import output_of
from devtools.shaders import disassemble, validate
from tests.support.command import refusal, run, succeed
from tests.support.modules import words_of

LOWER = ("lower", "--target", "core32")
INCLUDING = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "{}"
layout(binding = 0) buffer Data {{ uint a; }};
void main() {{ a = VALUE; }}
"""


def lowered(*words):
    output = succeed(*LOWER, "-o", "-", *words).data
    validate(output)
    return output


@pytest.mark.parametrize(
    ("name", "model"), [("a.vert", "Vertex"), ("a.frag.glsl", "Fragment"), ("A.COMP", "GLCompute")]
)
def test_the_suffix_gives_the_stage(put, source, name, model):
    assert model in words_of(lowered(put(name, source)))


def test_include_folders_and_macros(put):
    put("my lib/value.glsl", "#ifdef WANTED\n#define VALUE (BASE + 1u)\n#endif\n")
    text = INCLUDING.format("value.glsl")
    for variant in (text, text.replace("#extension", "// glslc needs no")):
        output = lowered(put("a.comp", variant), "-I", "my lib", "-DWANTED", "-D", "BASE=76u")
        assert "OpConstant %uint 77" in disassemble(output)


@pytest.mark.parametrize(
    ("words", "minor"),
    [([], 3), (["--target-env", "vulkan1.0"], 0), (["--target-env=spirv1.5"], 5)],
)
def test_the_environment_sets_the_version(put, source, words, minor):
    output = lowered(put("a.comp", source), *words)
    assert output[4:8] == bytes([0, minor, 1, 0])
    assert lowered(put("a.spvasm", disassemble(output)), *words)[4:8] == output[4:8]


def test_an_opengl_shader_with_loose_uniforms_lowers(put):
    put(
        "a.frag",
        """#version 450
        #extension GL_AMD_shader_trinary_minmax : require
        uniform vec4 tint;
        out vec4 colour;
        void main() { colour = mid3(vec4(0), tint, vec4(1)); }""",
    )
    result = succeed(*LOWER, "a.frag", "-o", "-")
    validate(result.data)
    assert b"trinary" not in result.data.replace(b"GL_AMD_shader_trinary", b"")
    assert result.err.startswith("a.frag: note: compiled in OpenGL's style")


def test_sources_saved_on_windows_give_the_same_module(put, source, module):
    for name, text in ("a.comp", source), ("a.spvasm", disassemble(module)):
        plain = lowered(put(name, text))
        assert lowered(put(name, codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())) == plain
    assert lowered("a.comp") == lowtide.lower(module, "core32")


def test_a_carriage_return_ends_a_comment_in_assembly(put, module):
    text = disassemble(module)
    plain = lowered(put("a.spvasm", text))
    assert lowered(put("a.spvasm", text.replace("\n", "\r").encode())) == plain


@pytest.mark.parametrize(
    ("name", "content", "start"),
    [
        ("a.comp", "#version 450\nvoid main() {\n  x = 1;\n}", "a.comp: line 3: 'x' : undeclared"),
        ("a.comp", INCLUDING.format("bad.glsl"), "a.comp: line 2 of ./bad.glsl: "),
        ("a.comp", INCLUDING.format("gone.glsl"), "a.comp: line 3: '#include'"),
        ("a.comp", "#version 450\n".encode("utf-16"), "a.comp: a source must be UTF-8"),
        ("a.comp", "", "a.comp: the input is empty"),
        ("a.spvasm", "OpCapability Shader\nOpNonsense\n", "a.spvasm: line 2: "),
        ("a.glsl", "#version 450\n", "a.glsl: header: this is not SPIR-V but source text"),
    ],
)
def test_a_bad_source_is_refused_with_its_place(put, name, content, start):
    put("bad.glsl", "\nnonsense here;\n")
    assert refusal(*LOWER, put(name, content), "-o", "a.spv").startswith(start)


def test_a_missing_compiler_is_named(put, source, monkeypatch):
    monkeypatch.setenv("PATH", "")
    message = refusal(*LOWER, put("a.comp", source), "-o", "a.spv")
    assert message == "a.comp: this source needs glslang, which is not on PATH"


def test_a_depfile_has_a_rule_for_each_output_written(put, module):
    put("in/a.comp", INCLUDING.format("outer.glsl"))
    put("lib/outer.glsl", '#include "inner.glsl"\n')
    put("lib/inner.glsl", "#define VALUE 1u\n")
    put("in/b.spv", module)
    put("in/bad.spv", b"")
    put("gpu.toml", succeed("targets", "core32").data)
    run("lower", "in", "-o", "out", "-Ilib", "--target", "gpu.toml", "--depfile", "all.d")
    rules = (line.split(": ") for line in Path("all.d").read_text().splitlines())
    assert {output: set(inputs.split()) for output, inputs in rules} == {
        "out/a.comp.spv": {"in/a.comp", "lib/outer.glsl", "lib/inner.glsl", "gpu.toml"},
        "out/b.spv": {"in/b.spv", "gpu.toml"},
    }


@pytest.mark.parametrize("stem", ["two words", "-dash", "größe 影", "#1 $x", "a:b", "(50%)=[c]"])
def test_ninja_reads_odd_names_from_a_depfile(put, stem):
    names = f"{stem}.comp", f"{stem}/{stem}.glsl"
    put(names[0], INCLUDING.format(names[1]))
    put(names[1], "#define VALUE 1u\n")
    succeed(*LOWER, f"--output={stem}.spv", "--depfile", "made.d", "--", names[0])
    target = f"{stem}.spv".replace("$", "$$").replace(" ", "$ ").replace(":", "$:")
    rule = "rule r\n command = cp made.d out.d\n depfile = out.d\n deps = gcc\n"
    put("build.ninja", f"{rule}build {target}: r\n")
    output_of("ninja")
    _, *read = output_of("ninja", "-t", "deps").decode().strip().split("\n    ")
    assert sorted(read) == sorted(names)


def test_a_name_that_no_depfile_can_hold_is_refused(put, module):
    message = refusal(*LOWER, put("a;b.spv", module), "-o", "b.spv", "--depfile", "b.d")
    assert message.startswith("a;b.spv: a depfile cannot name")
