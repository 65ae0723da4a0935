"""Runs glslang and spirv-as, within limits, and turns their logs into one-line refusals."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile

from lowtide import limits
from lowtide.errors import HostError, LimitError, MalformedError
from lowtide.files import read_limited, shown
from lowtide.spirv.sources import ENVIRONMENTS, Loaded, SourceSettings, kind_of

_ALLOW_INCLUDES = "-P#extension GL_GOOGLE_include_directive : enable"
_NUMBER_AUTOMATICALLY = ("--auto-map-bindings", "--auto-map-locations")
_GATHER_UNIFORMS = "-R"
_OPENGL_STYLE = (
    "compiled in OpenGL's style: glslang chose the missing bindings and locations,"
    " and Vulkan gets any loose uniforms in one block"
)


def assemble(source: bytes, settings: SourceSettings) -> bytes:
    options = ["--target-env", ENVIRONMENTS[settings.environment], "--preserve-numeric-ids"]
    status, output, log = _run(["spirv-as"], [*options, "-o", "-", "-"], source)
    if not status:
        return output
    if found := re.search(r"error: (\d+): \d+: (.*)", log):
        raise MalformedError(f"line {found[1]}", found[2].strip())
    raise MalformedError("spirv-as", " ".join(log.split()))


def compile_glsl(path: str, settings: SourceSettings) -> Loaded:
    """A shader that glslang takes by default gets exactly that module. Others get more leeway."""
    operand = os.path.join(os.curdir, path) if path.startswith("-") else path
    is_opengl = settings.environment == "opengl"
    notes: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        module, depfile = os.path.join(scratch, "module"), os.path.join(scratch, "depfile")
        options = [
            *("-G" if is_opengl else "-V", "--quiet"),
            *("--target-env", settings.environment, "-S", kind_of(path)),
            *(f"-I{folder or os.curdir}" for folder in settings.include_folders),
            *(f"-D{define}" for define in settings.defines),
            *("-o", module, "--depfile", depfile, operand),
        ]
        while True:
            status, output, log = _run(["glslang", "glslangValidator"], options)
            if not status:
                return Loaded(read_limited(module), _dependencies(read_limited(depfile)), notes)
            error = _first_error(os.fsdecode(output) + log, operand)
            if "'#include' : required extension" in error.cause and _ALLOW_INCLUDES not in options:
                options.append(_ALLOW_INCLUDES)  # Shaders written for glslc count on this.
            elif not notes:
                options += _NUMBER_AUTOMATICALLY + (() if is_opengl else (_GATHER_UNIFORMS,))
                notes.append(_OPENGL_STYLE)
            else:
                raise error


def _first_error(log: str, path: str) -> MalformedError:
    # A list of extensions, one a line, may follow the message.
    found = re.search(r"^ERROR: (.*(?:\nGL_\w+)*)", log, re.MULTILINE)
    message = (found[1] if found else log).replace("\n", " ")
    if located := re.fullmatch(r"(.*?):(\d+): (?:'' : )?\s*(.*)", message):
        place = f"line {located[2]}" + ("" if located[1] == path else f" of {shown(located[1])}")
        return MalformedError(place, " ".join(located[3].split()))
    return MalformedError("glslang", " ".join(message.split()) or "it failed without a message")


def _dependencies(depfile: bytes) -> list[str]:
    """The prerequisites of the one rule that glslang writes."""
    _, *names = re.findall(r"(?:\\.|[^\\ \n])+", os.fsdecode(depfile))
    return [re.sub(r"\\(.)|\$(\$)", lambda found: found[1] or found[2], name) for name in names]


def _run(names: list[str], arguments: list[str], source: bytes = b"") -> tuple[int, bytes, str]:
    """Run the first of these programs that is installed."""
    name, program = names[0], next(filter(None, map(shutil.which, names)), None)
    if program is None:
        raise HostError("", f"this source needs {name}, which is not on PATH")
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen([program, *arguments], stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise HostError(name, f"cannot run it: {error.strerror}") from None
    with child:
        try:
            _cap_memory(child.pid)
            output, log = child.communicate(source, limits.MAX_COMPILE_SECONDS)
        except subprocess.TimeoutExpired:
            raise LimitError(name, f"it did not finish in {limits.MAX_COMPILE_SECONDS} s") from None
        finally:
            child.kill()
    if child.returncode < 0:
        cause = f"it crashed, or needed over {limits.MAX_COMPILE_BYTES >> 20} MiB"
        raise LimitError(name, f"{cause}, as a file that includes itself does")
    return child.returncode, output, log.decode(errors="replace")


def _cap_memory(process: int) -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError, ValueError):  # It has ended, or has a lower cap already.
            resource.prlimit(process, resource.RLIMIT_AS, (limits.MAX_COMPILE_BYTES,) * 2)
