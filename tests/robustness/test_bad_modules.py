"""Damaged modules are refused with a place, and unusual ones are not."""

import struct
from array import array

import pytest

import lowtide
from devtools.shaders import assemble, compile_glsl, disassemble
from lowtide.errors import MalformedError
from lowtide.ir.grammar import Op
from tests.support.command import refusal
from tests.support.modules import lowered, words_of

SOURCE = "#version 450\nlayout(binding = 0) buffer B { uint a, b; }; void main() { a /= b; }"
UNKNOWN = 0xFFF0  # No opcode is near this.


@pytest.fixture(scope="module")
def module():
    return compile_glsl(SOURCE)


def instructions(spirv):
    words, at = array("I", spirv), 5
    while at < len(words):
        yield at, words[at] & 0xFFFF
        at += words[at] >> 16


def place_of(opcode, spirv):
    return next(at for at, found in instructions(spirv) if found == opcode)


def with_word(spirv, at, word):
    return spirv[: 4 * at] + struct.pack("<I", word) + spirv[4 * at + 4 :]


def test_every_truncation_is_refused(module):
    for length in range(len(module)):
        with pytest.raises(MalformedError, match=r"truncated|empty|not SPIR-V"):
            lowtide.lower(module[:length], "core32")


@pytest.mark.parametrize(
    ("opcode", "offset", "word", "cause"),
    [
        (None, 0, 0x464C457F, "header: this is not SPIR-V"),
        (None, 1, 0x20000, "header: the version is 2.0"),
        (None, 3, 0xFFFFFFFF, "header: the id bound is 4294967295"),
        (None, 3, 0, "header: the id bound is 0"),
        (None, 3, 5, "is outside the bound 5"),
        (Op.UDiv, 0, Op.UDiv, "OpUDiv: its length is wrong: its word count is 0"),
        (Op.UDiv, 0, 0xFFFF0000 | Op.UDiv, "OpUDiv: the module is truncated"),
        (Op.UDiv, 1, 9999, "(OpUDiv): its type is not declared"),
        (Op.UDiv, 2, 1, "%1 (OpUDiv): its id is defined twice"),
        (Op.UDiv, 3, 9999, "(OpUDiv): it uses %9999, which is never defined"),
        (Op.UDiv, 3, 1, "(OpUDiv): the types or operands here are not valid"),
        (Op.Label, 0, 3 << 16 | Op.Label, "OpLabel: its length is wrong"),
        (Op.Return, 0, 1 << 16 | Op.Nop, "the block does not end in a branch or a return"),
    ],
)
def test_a_corrupt_word_is_named(module, tmp_path, opcode, offset, word, cause):
    bad, earlier = tmp_path / "bad.spv", tmp_path / "out.spv"
    bad.write_bytes(with_word(module, (place_of(opcode, module) if opcode else 0) + offset, word))
    earlier.write_bytes(b"earlier")
    message = refusal("lower", bad, "-o", earlier, "--target", "core32")
    assert message.startswith(f"{bad}: ") and cause in message
    assert earlier.read_bytes() == b"earlier"


@pytest.mark.parametrize(
    "cycle", ["%a = OpTypeRuntimeArray %a", "%a = OpTypeStruct %b", "%a = OpTypePointer Private %a"]
)
def test_a_type_that_contains_itself_is_refused(module, cycle):
    declarations = f"{cycle}\n%b = OpTypeRuntimeArray %a\n%void = OpTypeVoid"
    damaged = assemble(disassemble(module).replace("%void = OpTypeVoid", declarations))
    with pytest.raises(MalformedError, match="before its declaration"):
        lowtide.lower(damaged, "core32")


def test_a_name_ends_at_its_first_zero_byte():
    module = compile_glsl(SOURCE, "comp", "vulkan1.2")
    padded_oddly = module.replace(b"main\0\0\0\0", b"main\0\0\0x", 1)
    assert lowered(padded_oddly, "android").replace(b"\0\0\0x", bytes(4)) == lowered(
        module, "android"
    )


def test_a_big_endian_module_gives_the_same_output(module):
    words = array("I", module)
    words.byteswap()
    assert lowered(words.tobytes(), "core32") == lowered(module, "core32")
    assert lowtide.lower(words.tobytes(), lower="fmod") == words.tobytes()


@pytest.mark.parametrize(
    "before",
    [Op.MemoryModel, Op.ExecutionMode, Op.Decorate, Op.TypeVoid, Op.TypeInt, Op.UDiv, Op.Return],
)
@pytest.mark.parametrize("operands", [(), (0xDEADBEEF, 0, 1)])
def test_an_unknown_instruction_passes_through(module, before, operands):
    unknown = array("I", [len(operands) + 1 << 16 | UNKNOWN, *operands]).tobytes()
    at = 4 * place_of(before, module)
    output = lowtide.lower(module[:at] + unknown + module[at:], "core32")
    at = 4 * place_of(UNKNOWN, output)
    assert output[at:].startswith(unknown)
    assert "OpUDiv" not in words_of(
        lowered(output[:at] + output[at + len(unknown) :], lower="imod")
    )


def test_an_unknown_instruction_keeps_its_operands_and_its_result():
    spirv = assemble(
        """OpCapability Shader
        OpExtension "SPV_VENDOR_not_yet_written"
        %set = OpExtInstImport "NonSemantic.NotYetWritten"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %x
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %pointer = OpTypePointer Private %uint
        %x = OpVariable %pointer Private
        %main = OpFunction %void None %signature
        %entry = OpLabel
        %a = OpLoad %uint %x
        %quotient = OpUDiv %uint %a %a
        %new = OpBitReverse %uint %quotient
        %remainder = OpUMod %uint %new %a
        %note = OpExtInst %void %set 7 %remainder
        OpReturn
        OpFunctionEnd""",
        "spv1.6",
    )
    disguised = with_word(spirv, place_of(Op.BitReverse, spirv), 4 << 16 | UNKNOWN)
    output = lowtide.lower(disguised, lower="udiv,umod")
    assert b"SPV_VENDOR_not_yet_written" in output
    restored = with_word(output, place_of(UNKNOWN, output), 4 << 16 | Op.BitReverse)
    assert restored == lowered(spirv, lower="udiv,umod")
    assert {"OpUDiv", "OpUMod", "OpExtInst"} & words_of(restored) == {"OpExtInst"}
