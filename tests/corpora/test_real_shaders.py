"""A sample of ggml's and piglit's shaders. `python -m devtools.survey` takes all of them."""

import pytest

from devtools import corpora, survey
from tests.support.modules import lowered

pytestmark = pytest.mark.platforms

BEYOND_REPAIR = ("cooperative matri", "bfloat16", "ordinary numbers")


def verdicts(judge, subjects):
    assert subjects
    return {subject.name: judge(subject) for subject in subjects}


def unexpected(found, *expected):
    return {name: line for name, line in found.items() if not any(e in line for e in expected)}


def test_ggml_loses_its_divisions_and_keeps_its_interface():
    assert set(verdicts(survey.without_division, corpora.ggml()[::30]).values()) == {"valid"}


@pytest.mark.parametrize("judge", [survey.for_core32, survey.for_android])
def test_ggml_is_lowered_or_beyond_repair(judge):
    found = verdicts(judge, corpora.ggml()[7::30])
    assert not [line for line in found.values() if line.startswith("WRONG")]
    assert not unexpected(found, "valid", *BEYOND_REPAIR, "needs SPIR-V 1.6")
    assert list(found.values()).count("valid") > 0.75 * len(found)


def test_ggml_loads_on_wgpu():
    found = verdicts(survey.for_wgpu, corpora.ggml()[3::60])
    assert "loads" in found.values()
    assert not unexpected(found, "loads", "left out", *BEYOND_REPAIR)


@pytest.mark.parametrize("group", corpora.PIGLIT_GROUPS)
def test_piglit_passes_on_core32(group):
    tests = corpora.piglit(group)
    found = verdicts(survey.passes_on_core32, tests[:: len(tests) // 20 + 1])
    assert not unexpected(found, "passes")


def test_piglit_passes_on_wgpu():
    assert not unexpected(verdicts(survey.passes_on_wgpu, corpora.piglit()[5::25]), "passes")


@pytest.mark.parametrize("group", ["int64", "fp64"])
def test_a_lowered_piglit_shader_can_fail(group):
    (test,) = [t for t in corpora.piglit(group) if t.name.startswith("fs-op-add-")][:1]
    records, _ = test.cases()
    spoiled = records.copy()
    spoiled["expected"] = 12345
    assert not test.passes(lowered(test.spirv, "core32"), records=spoiled)
