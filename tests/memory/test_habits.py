"""Modules written as compilers other than glslang write them.

Each file's comments give the words of binding 0 before and after one invocation.
"""

import re
from pathlib import Path

import numpy as np
import pytest

from devtools.shaders import assemble, validate
from tests.support.memory import WAYS, rewritten, run

HABITS = sorted(Path(__file__).with_name("habits").glob("*.spvasm"))


@pytest.mark.parametrize("way", [*WAYS, "storage-only"])
@pytest.mark.parametrize("path", HABITS, ids=lambda path: path.stem)
def test_the_result_is_the_stated_one(path, way):
    text = path.read_text()
    before, after = (
        [int(word, 0) for word in re.search(f"; {when}: (.*)", text)[1].split()]
        for when in ("before", "after")
    )
    spirv = assemble(text)
    validate(spirv)
    assert run(rewritten(spirv, way), way, [np.uint32(before)])[0].tolist() == after
