"""Any input to SPIR-V: GLSL goes through glslang, and assembly through spirv-as."""

from __future__ import annotations

import codecs
import os
from collections.abc import Sequence
from typing import NamedTuple

from lowtide.errors import LimitError, LowtideError, MalformedError
from lowtide.files import STANDARD_STREAM, read_limited, shown
from lowtide.limits import MAX_MODULE_BYTES

STAGES = (
    *("vert", "tesc", "tese", "geom", "frag", "comp", "mesh", "task"),
    *("rgen", "rint", "rahit", "rchit", "rmiss", "rcall"),
)
# glslang's name for each environment, and spirv-as's.
ENVIRONMENTS = {
    **{f"vulkan1.{minor}": f"vulkan1.{minor}" for minor in range(5)},
    **{f"spirv1.{minor}": f"spv1.{minor}" for minor in range(7)},
    "opengl": "opengl4.5",
}


class SourceSettings(NamedTuple):
    include_folders: Sequence[str] = ()
    defines: Sequence[str] = ()
    environment: str = "vulkan1.1"


class Loaded(NamedTuple):
    spirv: bytes
    dependencies: list[str]  # The files that were read.
    notes: Sequence[str] = ()


def kind_of(path: str) -> str:
    """A stage, `spvasm` or `spv`, by the suffix. Empty for any other name."""
    _, dot, suffix = os.path.basename(path).lower().removesuffix(".glsl").rpartition(".")
    return suffix if dot and suffix in (*STAGES, "spvasm", "spv") else ""


def is_source(path: str) -> bool:
    return kind_of(path) not in ("", "spv")


def load(path: str, settings: SourceSettings) -> Loaded:
    data = read_limited(path)
    try:
        if is_source(path):
            return _from_source(path, data, settings)
        if not data.startswith((b"\x03", b"\x07")):  # SPIR-V's first byte, in either order.
            _refuse_misnamed_source(data)
        return Loaded(data, [] if path == STANDARD_STREAM else [path])
    except LowtideError as error:
        error.file = shown(path)
        raise


def _refuse_misnamed_source(data: bytes) -> None:
    if b"#version" in data or b"OpCapability" in data:
        cause = "this is not SPIR-V but source text, which must be a file whose name ends in"
        raise MalformedError("header", f"{cause} .spvasm or in its stage, such as .comp or .frag")


def _from_source(path: str, data: bytes, settings: SourceSettings) -> Loaded:
    from lowtide.spirv import compilers

    if len(data) > MAX_MODULE_BYTES:
        raise LimitError("", f"a source may have at most {MAX_MODULE_BYTES} bytes")
    if not data:
        raise MalformedError("", "the input is empty")
    if b"\0" in data:
        raise MalformedError("", "a source must be UTF-8 text, and this is binary or UTF-16")
    if kind_of(path) == "spvasm":
        lines = data.removeprefix(codecs.BOM_UTF8).splitlines()  # spirv-as knows only line feeds.
        return Loaded(compilers.assemble(b"\n".join(lines), settings), [path])
    return compilers.compile_glsl(path, settings)
