"""Lowering as the tests need it: always validated, and easy to look into."""

import re

import lowtide
from devtools.shaders import compile_glsl, disassemble, validate

PRELUDE = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_AMD_shader_trinary_minmax : enable
"""


def lowered(spirv, target=None, **options):
    output = lowtide.lower(spirv, target, **options)
    validate(output)
    return output


def compute(source, env="vulkan1.1"):
    """A compute module from GLSL without its first lines. One invocation unless it says more."""
    return compile_glsl(PRELUDE + source, "comp", env)


def words_of(spirv):
    """Every opcode, extended instruction and enumerant in a module."""
    return set(re.findall(r"(?<![%\w])[A-Z]\w+", disassemble(spirv, "--raw-id", "--no-header")))


def count_of(name, spirv):
    return len(re.findall(rf"(?<![%\w]){name}\b", disassemble(spirv, "--raw-id")))


def widths_of(spirv):
    """The scalar types that a module declares, such as `Int 64`."""
    return set(re.findall(r"OpType((?:Int|Float) \d+)", disassemble(spirv, "--raw-id")))
