"""Valid modules that no compiler writes, and that mutation found faults with."""

import pytest

from devtools.shaders import assemble, disassemble
from lowtide import LowtideError
from tests.support.modules import lowered, widths_of


def vertex_shader(annotations, declarations, body):
    return assemble(
        f"""OpCapability Shader
        OpCapability Int64
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %main "main" %output
        {annotations}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %long = OpTypeInt 64 0
        %five = OpConstant %long 5
        {declarations}
        %pointer = OpTypePointer Output %type
        %output = OpVariable %pointer Output
        %main = OpFunction %void None %signature
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"""
    )


def test_a_block_keeps_its_built_ins_when_only_a_length_is_wide():
    spirv = vertex_shader(
        "OpDecorate %type Block\nOpMemberDecorate %type 0 BuiltIn ClipDistance",
        """%float = OpTypeFloat 32
        %array = OpTypeArray %float %five
        %type = OpTypeStruct %array
        %null = OpConstantNull %type""",
        "OpStore %output %null",
    )
    output = lowered(spirv, "core32")
    assert "Int 64" not in widths_of(output) and "BuiltIn ClipDistance" in disassemble(output)


def test_a_constant_index_past_a_varyings_end_leaves_the_module_valid():
    spirv = vertex_shader(
        "OpDecorate %output Location 0",
        "%type = OpTypeVector %long 3\n%to_long = OpTypePointer Output %long",
        "%part = OpAccessChain %to_long %output %five\nOpStore %part %five",
    )
    assert "Int 64" not in widths_of(lowered(spirv, "core32"))


@pytest.mark.parametrize("length", [-1, 0, 3])
def test_a_frozen_length_must_suit_its_array(length):
    spirv = vertex_shader(
        "OpDecorate %output Location 0\nOpDecorate %length SpecId 0",
        """%int = OpTypeInt 32 1
        %length = OpSpecConstant %int 2
        %type = OpTypeArray %long %length""",
        "%pair = OpCompositeConstruct %type %five %five\nOpStore %output %pair",
    )
    lowered(spirv, "core32", spec="defaults")
    with pytest.raises(LowtideError, match=f"impossible length {length}"):
        lowered(spirv, "core32", spec={0: length})
