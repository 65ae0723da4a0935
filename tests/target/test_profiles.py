"""Presets and users' profiles, through `lowtide targets`."""

import codecs
import tomllib
from pathlib import Path

import pytest

from lowtide.ops.expr import OPERATIONS
from lowtide.target.profile import load_profile
from tests.support.command import refusal, succeed
from tests.support.modules import compute, lowered, widths_of, words_of

PRESETS = (
    *("adreno-a3xx", "adreno-a6xx", "android", "core32", "d3d12"),
    *("gles3", "i965", "metal", "nv50", "webgpu"),
)
EVERY_KEY = Path(__file__).with_name("every_key.toml")
SHADER = "layout(binding = 0) buffer B { uint64_t w; uint a, b; }; void main() { a /= b; w += w; }"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mine.toml"


def test_the_list_describes_each_preset():
    rows = [line.split(maxsplit=1) for line in succeed("targets").out.splitlines()]
    assert tuple(name for name, _ in rows) == PRESETS


@pytest.mark.parametrize("name", PRESETS)
def test_a_printed_preset_is_the_preset(name, path):
    path.write_bytes(succeed("targets", name).data)
    assert succeed("targets", path).data == path.read_bytes()
    assert load_profile(str(path))._replace(name=name) == load_profile(name)
    assert lowered(compute(SHADER), path) == lowered(compute(SHADER), name)


def test_an_edit_counts_at_once(path):
    text = succeed("targets", "core32").out
    for added, stays in ("", False), ("udiv = 4\n", True), ("", False):
        path.write_text(text.replace("[native]\n", f"[native]\n{added}"))
        assert ("OpUDiv" in words_of(lowered(compute(SHADER), path))) == stays


def test_a_profile_saved_on_windows_is_the_same(path):
    path.write_bytes(codecs.BOM_UTF8 + EVERY_KEY.read_bytes().replace(b"\n", b"\r\n"))
    assert load_profile(str(path))[1:] == load_profile(str(EVERY_KEY))[1:]


def test_every_key_of_format_1_is_read():
    profile = load_profile(str(EVERY_KEY))
    assert profile.description == "Every key of format 1"
    assert (profile.semantics, profile.spirv, profile.ir3) == ("d3d", 0x10300, "a6xx")
    assert set(map(str, profile.types)) == {"bool", "i16", "i32", "f32", "f64"}
    assert profile.storage_widths == {8, 16, 32, 64}
    assert (profile.uniform_widths, profile.varying_widths) == ({16, 32}, {32})
    assert profile.lacks == set(tomllib.loads(EVERY_KEY.read_text())["consumer"]["lacks"])
    imul, umul_high, frcp, iabs, fsqrt = map(
        OPERATIONS.get, ("imul", "umul_high", "frcp", "iabs", "fsqrt")
    )
    costs = {key: entry.cost for key, entry in profile.native.items()}
    assert (costs[imul, 32], costs[imul, 16], costs[umul_high, 32]) == (2, 0.5, 4)
    assert profile.native[frcp, 32] == (3, 1)
    assert (iabs, 32) not in costs and (umul_high, 16) not in costs
    assert (imul, 32) not in profile.ir3_native and profile.ir3_native[fsqrt, 32].cost == 8
    assert "Int 64" not in widths_of(lowered(compute(SHADER), EVERY_KEY))


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("", "format: this is missing, and this lowtide reads `format = 1`"),
        ("format = 2\nfuture = 1", "format: this is 2, and this lowtide reads `format = 1`"),
        ("format = true", "format: this is True"),
        ('format = "1"', "format: this is '1'"),
    ],
)
def test_another_format_is_refused_first(path, text, start):
    path.write_text(text)
    assert refusal("targets", path).startswith(f"{path}: {start}")


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("[native", "this is not valid TOML"),
        ("a = " + "[" * 5000, "this is not valid TOML"),
        ("nativ = 1", "nativ: a profile has no such key"),
        ("description = 5", "description: this must be a string"),
        ("semantics = 'metal'", "semantics: 'metal' is not one of"),
        ("spirv = 1.3", "spirv: 1.3 is not one of ['1.0'"),
        ("types = 32", "types: this must be a table"),
        ("types.ints = [32]", "types.ints: a profile has no such key"),
        ("types.int = [24, 32]", "types.int: this must be a list"),
        ("types.float = [16]", "types.float: every target must have the width 32"),
        ("memory.widths = 32", "memory.widths: this must be a list"),
        ("consumer.lacks = ['luck']", "consumer.lacks: this must be a list"),
        ("ir3.generation = 'a9xx'", "ir3.generation: 'a9xx' is not one of"),
        ("native.divide = 1", "native.divide: "),
        ("native.'udiv@24' = 1", "native.udiv@24: "),
        ("native.udiv = -1", "native.udiv.cost: -1 is not a number"),
        ("native.udiv = nan", "native.udiv.cost: nan is not a number"),
        ("native.udiv = true", "native.udiv.cost: True is not a number"),
        ("native.frcp = { ulps = 1 }", "native.frcp.ulps: a profile has no such key"),
        ("native = { udiv = 1, UDIV = false }", "native.UDIV: this operation is listed twice"),
    ],
)
def test_a_bad_profile_is_refused_with_its_key(path, text, start):
    path.write_text(f"format = 1\n{text}\n")
    assert refusal("targets", path).startswith(f"{path}: {start}")


def test_a_profile_that_cannot_be_read_is_refused(path):
    assert "cannot read the profile" in refusal("targets", path.parent)
    assert "the presets are" in refusal("targets", path, status=2)
    path.write_text("format = 1", encoding="utf-16")
    assert "must be UTF-8" in refusal("targets", path)


def test_a_target_too_poor_for_an_operation_is_refused(path):
    path.write_text("format = 1\n[native]\niadd = false\n")
    message = refusal("lower", "-", "-o", "-", "--target", path, stdin=compute(SHADER))
    assert message.startswith("standard input: function main") and "udiv@32" in message
