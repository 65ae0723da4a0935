"""From the inputs on a command line to the file that each becomes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowtide.errors import HostError, LowtideError, UnsupportedError, UsageError
from lowtide.files import STANDARD_STREAM, shown
from lowtide.spirv.sources import is_source, kind_of


class Task(NamedTuple):
    input: str
    output: str


class Tasks(NamedTuple):
    accepted: list[Task]
    refusals: list[LowtideError]
    into_folder: bool


def output_name(name: str) -> str:
    return f"{name}.spv" if is_source(name) else name


def shaders_in(folder: str, skipped: str = "") -> Iterator[str]:
    """The relative path of each shader below a folder, in order, but for one subfolder."""

    def refuse(error: OSError) -> None:
        raise HostError("", f"cannot read it: {error.strerror}", shown(error.filename))

    skipped = skipped and os.path.realpath(skipped)
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(
            name for name in folders if os.path.realpath(os.path.join(parent, name)) != skipped
        )
        below = parent.removeprefix(folder).lstrip(os.sep)
        yield from (os.path.join(below, name) for name in sorted(names) if kind_of(name))


def plan_tasks(inputs: Sequence[str], output: str) -> Tasks:
    is_one_file = len(inputs) == 1 and not _is_folder(inputs[0])
    if is_one_file and not _is_folder(output) and not output.endswith(os.sep):
        return Tasks([Task(inputs[0], output)], [], False)
    if STANDARD_STREAM in (*inputs, output):
        raise UsageError("-", "standard input or output takes one module and no folder")
    if os.path.exists(output) and not os.path.isdir(output):
        raise HostError("", "this must be a folder, to hold several outputs", shown(output))

    refusals: list[LowtideError] = []
    claims: dict[str, list[str]] = {}
    for path in dict.fromkeys(inputs):
        try:
            for source, name in _members(path, output):
                claims.setdefault(os.path.join(output, output_name(name)), []).append(source)
        except LowtideError as error:
            refusals.append(error)
    accepted = []
    for target, sources in claims.items():
        if len(sources) > 1:
            sources = list({os.path.realpath(source): source for source in sources}.values())
        if len(sources) == 1:
            accepted.append(Task(sources[0], target))
            continue
        for n, source in enumerate(sources):
            cause = f"it and {shown(sources[n - 1])} would both be written to {shown(target)}"
            refusals.append(UnsupportedError("", cause, shown(source)))
    return Tasks(accepted, refusals, True)


def _is_folder(path: str) -> bool:
    return path != STANDARD_STREAM and os.path.isdir(path)


def _members(path: str, output: str) -> list[tuple[str, str]]:
    """Each file that an input stands for, and its name in the output folder."""
    if not _is_folder(path):
        return [(path, os.path.basename(path))]
    if names := list(shaders_in(path, skipped=output)):
        return [(os.path.join(path, name), name) for name in names]
    raise UnsupportedError("", "the folder has no .spv, .spvasm or GLSL stage files", shown(path))
