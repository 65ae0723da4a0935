"""glslang and SPIRV-Tools as functions on bytes. Each raises ToolError if the program refuses."""

import tempfile
from pathlib import Path

from devtools import glslang
from devtools.programs import ToolError, output_of

__all__ = [
    "ToolError",
    "assemble",
    "compile_glsl",
    "disassemble",
    "environment_of",
    "optimise",
    "validate",
]

# The oldest Vulkan that takes each minor version of SPIR-V 1.
_ENVIRONMENTS = (
    "vulkan1.0",
    "vulkan1.1",
    "vulkan1.1",
    "vulkan1.1",
    "vulkan1.1spv1.4",
    "vulkan1.2",
    "vulkan1.3",
)


def environment_of(spirv: bytes) -> str:
    """SPIRV-Tools' name for the oldest Vulkan that takes this module's version."""
    minor = spirv[5:6] if spirv.startswith(b"\x03") else spirv[6:7]
    if not minor or minor[0] >= len(_ENVIRONMENTS):
        raise ToolError("not a SPIR-V 1.0 to 1.6 module")
    return _ENVIRONMENTS[minor[0]]


def compile_glsl(source: str, stage: str = "comp", env: str = "vulkan1.1", *args: str) -> bytes:
    """Compile GLSL. `env` is a --target-env, as in vulkan1.3 or spirv1.4; `args` go to glslang."""
    if not args and env in glslang.ENVIRONMENTS and stage in glslang.STAGES:
        return glslang.compile_shader(source, stage, env)  # The same bytes, far sooner.
    with tempfile.TemporaryDirectory() as scratch:
        module = Path(scratch, "shader.spv")
        options = ["-G" if env == "opengl" else "-V", "--target-env", env, *args]
        output_of("glslang", *options, "--stdin", "-S", stage, "-o", module, stdin=source.encode())
        return module.read_bytes()


def assemble(text: str, env: str = "vulkan1.1", *args: str) -> bytes:
    """Assemble a module; `env` sets its version, as in vulkan1.3 or spv1.4."""
    return output_of("spirv-as", "--target-env", env, *args, "-o", "-", "-", stdin=text.encode())


def disassemble(spirv: bytes, *args: str) -> str:
    """The module as text, with friendly names unless `args` has --raw-id."""
    return output_of("spirv-dis", "--no-color", *args, "-", stdin=spirv).decode(errors="replace")


def validate(spirv: bytes, *args: str, env: str = "", scalar_block_layout: bool = False) -> None:
    """Check a module under Vulkan's rules, by default in the environment of its own version."""
    layout = ["--scalar-block-layout"] if scalar_block_layout else []
    target = ["--target-env", env or environment_of(spirv)]
    output_of("spirv-val", *target, *layout, *args, "-", stdin=spirv)


def optimise(spirv: bytes, *passes: str) -> bytes:
    """Run spirv-opt: `-O`, or the given passes. The module keeps its version."""
    options = [f"--target-env={environment_of(spirv)}", "--scalar-block-layout"]
    return output_of("spirv-opt", *options, *(passes or ["-O"]), "-", "-o", "-", stdin=spirv)
