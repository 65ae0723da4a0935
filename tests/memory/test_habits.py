"""Modules written as compilers other than glslang write them.

Each file's comments give the words of binding 0 before and after one invocation.
"""

import re
from pathlib import Path

import numpy as np
import pytest

from devtools.shaders import assemble, validate
from tests.support.memory import rewritten, run

CASES = [
    pytest.param(
        text, way, id=f"{path.stem}-{way}", marks=[pytest.mark.platforms] * (way == "wgsl")
    )
    for path in sorted(Path(__file__).with_name("habits").glob("*.spvasm"))
    for text in [path.read_text()]
    for way in ("core32", "android", "storage-only", "webgpu", "wgsl")
    if not re.search(f"; not for: .*{way}", text)
]


@pytest.mark.parametrize(("text", "way"), CASES)
def test_the_result_is_the_stated_one(text, way):
    before, after = (
        [int(word, 0) for word in re.search(f"; {when}: (.*)", text)[1].split()]
        for when in ("before", "after")
    )
    spirv = assemble(text)
    validate(spirv)
    assert run(rewritten(spirv, way), way, [np.uint32(before)])[0].tolist() == after
