"""A sample of the random programs. `python -m devtools.layouts FIRST COUNT` runs any number."""

import pytest

from devtools.layouts.compare import TARGETS, check_seed


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("turn", range(3))
def test_lowering_changes_no_byte(turn, target):
    check_seed(turn * len(TARGETS) + TARGETS.index(target), target)


@pytest.mark.platforms
@pytest.mark.parametrize("seed", range(10, 26))
def test_wgpu_writes_the_same_bytes_from_spirv_and_from_wgsl(seed):
    check_seed(seed, "webgpu", consumers=True)


@pytest.mark.platforms
@pytest.mark.parametrize("target", ["gles3", "metal", "d3d12"])
@pytest.mark.parametrize("seed", [9, 21, 206, 215, 250, 295])
def test_spirv_cross_has_a_form_for_every_block(seed, target):
    check_seed(seed, target, consumers=True)
