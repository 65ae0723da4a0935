"""Any input to SPIR-V: GLSL goes through glslang, and assembly through spirv-as."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from lowtide.errors import HostError, LimitError, MalformedError
from lowtide.files import STANDARD_STREAM, read_limited, shown
from lowtide.limits import MAX_COMPILE_SECONDS, MAX_MODULE_BYTES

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
# These gather loose uniforms into a block, and number what has no binding or location.
_OPENGL_STYLE = ("-R", "--auto-map-bindings", "--auto-map-locations")


class SourceSettings(NamedTuple):
    include_folders: Sequence[str] = ()
    defines: Sequence[str] = ()
    environment: str = "vulkan1.1"


class Loaded(NamedTuple):
    spirv: bytes
    dependencies: list[str]  # The files that were read.


def kind_of(path: str) -> str:
    """A stage, `spvasm` or `spv`, by the suffix. Empty for any other name."""
    _, dot, suffix = os.path.basename(path).lower().removesuffix(".glsl").rpartition(".")
    return suffix if dot and suffix in (*STAGES, "spvasm", "spv") else ""


def is_source(path: str) -> bool:
    return kind_of(path) not in ("", "spv")


def load(path: str, settings: SourceSettings) -> Loaded:
    data = read_limited(path)
    if not is_source(path):
        return Loaded(data, [] if path == STANDARD_STREAM else [path])
    if len(data) > MAX_MODULE_BYTES:
        raise LimitError("", f"a source may have at most {MAX_MODULE_BYTES} bytes", shown(path))
    try:
        text = data.decode("utf-8-sig", "surrogateescape")
        if "\0" in text:
            raise MalformedError("", "a source must be UTF-8 text, and this has zero bytes")
        if kind_of(path) == "spvasm":
            return Loaded(_assemble(text, settings), [path])
        return _compile(path, settings)
    except (HostError, LimitError, MalformedError) as error:
        error.file = shown(path)
        raise


def _assemble(text: str, settings: SourceSettings) -> bytes:
    options = ["--target-env", ENVIRONMENTS[settings.environment], "--preserve-numeric-ids"]
    source = text.encode(errors="surrogateescape")
    status, output, log = _run(["spirv-as"], [*options, "-o", "-", "-"], source)
    if status:
        found = re.search(r"error: (\d+): \d+: (.*)", log)
        raise MalformedError(*((f"line {found[1]}", found[2]) if found else ("spirv-as", log)))
    return output


def _compile(path: str, settings: SourceSettings) -> Loaded:
    import tempfile

    operand = os.path.join(os.curdir, path) if path.startswith("-") else path
    with tempfile.TemporaryDirectory() as scratch:
        module, depfile = os.path.join(scratch, "module"), os.path.join(scratch, "depfile")
        options = [
            *("-G" if settings.environment == "opengl" else "-V", "--quiet"),
            *("--target-env", settings.environment, "-S", kind_of(path)),
            *(f"-I{folder or os.curdir}" for folder in settings.include_folders),
            *(f"-D{define}" for define in settings.defines),
            *("-o", module, "--depfile", depfile, operand),
        ]
        # A shader that is valid for Vulkan gets exactly the module that glslang gives by default.
        for style in ((), _OPENGL_STYLE[settings.environment == "opengl" :]):
            status, output, log = _run(["glslang", "glslangValidator"], [*style, *options])
            if not status:
                return Loaded(read_limited(module), _dependencies(read_limited(depfile)))
    raise _first_error(os.fsdecode(output) + log, operand)


def _first_error(log: str, path: str) -> MalformedError:
    errors = re.findall(r"^ERROR: (.*)", log, re.MULTILINE) or [" ".join(log.split())]
    if found := re.fullmatch(r"(.*?):(\d+): (?:'' : )?\s*(.*)", errors[0]):
        place = f"line {found[2]}" + ("" if found[1] == path else f" of {shown(found[1])}")
        return MalformedError(place, found[3].strip())
    return MalformedError("glslang", errors[0].strip() or "it failed without a message")


def _dependencies(depfile: bytes) -> list[str]:
    """The prerequisites of the one rule that glslang writes."""
    _, *names = re.findall(r"(?:\\.|[^\\ \n])+", os.fsdecode(depfile))
    return [re.sub(r"\\(.)|\$(\$)", lambda found: found[1] or found[2], name) for name in names]


def _run(names: list[str], arguments: list[str], source: bytes = b"") -> tuple[int, bytes, str]:
    """Run the first of these programs that is installed."""
    import shutil
    import subprocess

    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        raise HostError("", f"this source needs {names[0]}, which is not on PATH")
    try:
        done = subprocess.run(
            [program, *arguments], input=source, capture_output=True, timeout=MAX_COMPILE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise LimitError(names[0], f"it did not finish in {MAX_COMPILE_SECONDS} s") from None
    except OSError as error:
        raise HostError(names[0], f"cannot run it: {error.strerror}") from None
    return done.returncode, done.stdout, done.stderr.decode(errors="replace")
