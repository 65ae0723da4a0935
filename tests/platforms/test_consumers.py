"""Every arithmetic instruction through the programs that each platform's shaders go through."""

import re

import pytest

from devtools.devices import run_lavapipe, run_wgpu
from devtools.shaders import compile_glsl
from devtools.translate import to_essl, to_hlsl, to_msl, to_wgsl
from tests.support.instructions import SIGNATURES, faults, module_for
from tests.support.modules import lowered

each_signature = pytest.mark.parametrize("signature", SIGNATURES)

# Every function and type that the output may name, from each language's specification.
MSL_FUNCTIONS = """
    abs fabs sign min max clamp fmin fmax floor ceil trunc rint round fract modf frexp ldexp fma
    sqrt rsqrt exp exp2 log log2 pow powr step isnan isinf isunordered select mulhi clz ctz popcount
    reverse_bits insert_bits extract_bits as_type fmod copysign any all
"""
MSL_TYPES = r"(bool|u?char|u?short|u?int|u?long|half|float)[234]?"
HLSL_FUNCTIONS = """
    abs sign min max clamp floor ceil trunc round frac modf mad sqrt rsqrt exp exp2 log log2 pow
    step isnan isinf fmod firstbithigh firstbitlow countbits reversebits asuint asint asfloat
    f32tof16 f16tof32 Load Load2 Store Store2 InterlockedAnd InterlockedOr InterlockedAdd
    register numthreads
"""
HLSL_TYPES = r"(bool|u?int|float)[234]?"


def undefined_calls(source, functions, types):
    """The names that are called, but neither defined in the source nor part of the language."""
    defined = set(re.findall(r"^(?:\w[\w<>:]* )+(\w+)\(", source, re.MULTILINE))
    # The bodies of SPIRV-Cross's own templates are left out.
    source = re.sub(r"(?ms)^template.*?(^}|;$(?=\n\n|\ntemplate))|\bspv\w+(?=\()", "", source)
    source = re.sub(r"\[\[.*?\]\]|//.*|#.*", "", source)
    called = set(re.findall(r"(\w+)(?:<\w+>)?\(", source))
    known = {*functions.split(), "if", "for", "while", "return", "__attribute__"}
    return {name for name in called - defined - known if not re.fullmatch(types, name)}


@each_signature
def test_wgpu_takes_the_spirv(signature):
    output = lowered(module_for(signature), "webgpu")
    assert not faults(run_wgpu, output, signature)


@pytest.mark.platforms
@each_signature
def test_wgpu_takes_the_wgsl(signature):
    output = lowered(module_for(signature), "webgpu")
    assert not faults(lambda spirv, *rest: run_wgpu(to_wgsl(spirv), *rest), output, signature)


@pytest.mark.platforms
@each_signature
def test_essl_needs_no_extension_and_computes_the_same(signature):
    output = lowered(module_for(signature), "gles3")
    source = to_essl(output)
    assert "#extension" not in source
    recompiled = compile_glsl(source)
    assert not faults(lambda _, *rest: run_lavapipe(recompiled, *rest), output, signature)


@pytest.mark.platforms
@each_signature
def test_hlsl_has_only_what_the_language_has_and_compiles(signature):
    source = to_hlsl(lowered(module_for(signature), "d3d12"))
    assert not undefined_calls(source, HLSL_FUNCTIONS, HLSL_TYPES)
    assert not re.search(r"\?\?\?|min16|64_t|16_t|double|half\b", source)
    assert compile_glsl(source, "comp", "vulkan1.1", "-D", "-e", "main")


@pytest.mark.platforms
@each_signature
def test_msl_has_only_what_the_language_has(signature):
    source = to_msl(lowered(module_for(signature), "metal"))
    assert not undefined_calls(source, MSL_FUNCTIONS, MSL_TYPES)
    assert not re.search(r"\?\?\?|\bdouble", source)


@pytest.mark.platforms
def test_the_scan_sees_what_is_wrong_before_lowering():
    source = to_hlsl(module_for("u32,u32>u32"))
    assert {"uaddCarry", "umulExtended"} <= undefined_calls(source, HLSL_FUNCTIONS, HLSL_TYPES)
