"""SPIR-V to other platforms' languages, through their usual translators.

Each function raises ToolError on a refusal. Success proves little: SPIRV-Cross also prints code
that the language lacks, so a test must look at the text.
"""

import functools
from pathlib import Path

from devtools.programs import NODE_PREFIX, ToolError, output_of, system_environment
from devtools.worker import Worker


def to_msl(spirv: bytes, *args: str) -> str:
    """Metal Shading Language 2.3."""
    return _cross(spirv, "--msl", "--msl-version", "20300", *args)


def to_hlsl(spirv: bytes, *args: str) -> str:
    """HLSL for shader model 6.0."""
    return _cross(spirv, "--hlsl", "--shader-model", "60", *args)


def to_essl(spirv: bytes, *args: str) -> str:
    """OpenGL ES Shading Language 3.1."""
    return _cross(spirv, "--es", "--version", "310", *args)


def to_wgsl(spirv: bytes) -> str:
    """WGSL, as naga writes it."""
    return _naga().ask(spirv.hex())


def _cross(spirv, *options):
    return output_of("spirv-cross", "-", *options, stdin=spirv, env=system_environment()).decode()


@functools.cache
def _naga():
    library = NODE_PREFIX / "node_modules" / "naga-wasm" / "dist" / "node.js"
    if not library.exists():
        raise ToolError("naga-wasm is missing; `python3 dev.py test-platforms` installs it")
    command = ["node", Path(__file__).with_name("naga.mjs"), library]
    return Worker("naga", command, system_environment())
