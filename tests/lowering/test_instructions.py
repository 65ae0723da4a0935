"""Every arithmetic instruction at every width, lowered for each preset and run on lavapipe."""

import pytest

from devtools.devices import run_lavapipe
from devtools.nudge import count_estimates, nudge
from lowtide.target.profile import preset_names
from tests.support.instructions import GROUPS, SIGNATURES, faults, module_for
from tests.support.modules import lowered, widths_of, words_of

ABSENT_FROM_CORE32 = {
    *("OpUDiv", "OpSDiv", "OpUMod", "OpSRem", "OpSMod", "OpFMod", "OpFRem", "Ldexp"),
    *("OpBitFieldInsert", "OpBitFieldUExtract", "OpBitFieldSExtract", "OpQuantizeToF16"),
    *("PackHalf2x16", "UnpackHalf2x16", "SPV_AMD_shader_trinary_minmax", "Pow", "Exp", "Log"),
    *("Sqrt", "Step", "Int8", "Int16", "Int64", "Float16", "Float64", "StorageBuffer8BitAccess"),
}


def has_bit_fields(signature):
    """Their offsets and counts are scalars even beside vectors."""
    return any("BitField" in case.instruction for case in GROUPS[SIGNATURES[signature]])


@pytest.mark.parametrize("signature", SIGNATURES)
def test_core32_is_exact_with_any_allowed_reciprocal(signature):
    output = lowered(module_for(signature), "core32")
    assert widths_of(output) <= {"Int 32", "Float 32"}
    assert not words_of(output) & ABSENT_FROM_CORE32
    assert not faults(run_lavapipe, output, signature)
    if count_estimates(output) and not signature.endswith(("f32", "f16")):
        for ulps in (-2, 2):
            assert not faults(run_lavapipe, nudge(output, ulps), signature)


@pytest.mark.parametrize("signature", [s for s in SIGNATURES if not has_bit_fields(s)][::2])
def test_vectors(signature):
    output = lowered(module_for(signature, lanes=2), "core32")
    assert not faults(run_lavapipe, output, signature, lanes=2)


@pytest.mark.parametrize("signature", SIGNATURES)
def test_other_presets(signature):
    targets = [name for name in preset_names() if name != "core32"]
    outputs = {lowered(module_for(signature), target): target for target in targets}
    found = {target: faults(run_lavapipe, output, signature) for output, target in outputs.items()}
    assert not {target: lines for target, lines in found.items() if lines}
