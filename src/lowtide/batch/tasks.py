"""From the inputs on a command line to the file that each becomes."""

from __future__ import annotations

import functools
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


def shaders_in(folder: str, skipped: str, refusals: list[LowtideError]) -> Iterator[str]:
    """The relative path of each shader below a folder, in order, but for one subfolder."""

    def refuse(error: OSError) -> None:
        refusals.append(HostError("", f"cannot read it: {error.strerror}", shown(error.filename)))

    # For each folder to visit, those that it must not enter: a link back up would never end.
    barred = {folder: {os.path.realpath(skipped), os.path.realpath(folder)}}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        outer = barred.pop(parent)
        for path in (os.path.join(parent, name) for name in folders):
            if (real := os.path.realpath(path)) not in outer:
                barred[path] = outer | {real}
        folders[:] = sorted(name for name in folders if os.path.join(parent, name) in barred)
        below = parent.removeprefix(folder).lstrip(os.sep)
        yield from (os.path.join(below, name) for name in sorted(names) if kind_of(name))


def plan_tasks(inputs: Sequence[str], output: str) -> Tasks:
    if not output:
        raise UsageError("-o", "the output's name is empty")
    is_one_file = len(inputs) == 1 and not _is_folder(inputs[0])
    if is_one_file and not _is_folder(output) and not output.endswith(os.sep):
        if is_source(inputs[0]) and os.path.realpath(inputs[0]) == os.path.realpath(output):
            raise UsageError("-o", f"the module would replace its source, {shown(output)}")
        return Tasks([Task(inputs[0], output)], [], False)
    if STANDARD_STREAM in (*inputs, output):
        raise UsageError("-", "standard input or output takes one module and no folder")
    if os.path.exists(output) and not os.path.isdir(output):
        raise HostError("", "this must be a folder, to hold several outputs", shown(output))

    refusals: list[LowtideError] = []
    wanted = [
        Task(source, os.path.join(output, output_name(name)))
        for path in dict.fromkeys(inputs)
        for source, name in _members(path, output, refusals)
    ]
    return Tasks(list(_without_clashes(wanted, refusals)), refusals, True)


def _without_clashes(tasks: list[Task], refusals: list[LowtideError]) -> Iterator[Task]:
    """Refuse each task whose result would depend on which of two ran first."""
    real_folder = functools.cache(os.path.realpath)

    def identity(path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(real_folder(folder), name)

    claims: dict[str, dict[str, str]] = {}
    for task in tasks:
        claims.setdefault(task.output, {}).setdefault(identity(task.input), task.input)
    read = {source for sources in claims.values() for source in sources}
    for output, sources in claims.items():
        paths, written = list(sources.values()), identity(output)
        if len(paths) > 1:
            for n, path in enumerate(paths):
                cause = f"it and {shown(paths[n - 1])} would both be written to {shown(output)}"
                refusals.append(UnsupportedError("", cause, shown(path)))
        elif written in read and written not in sources:
            cause = f"its output would replace another input, {shown(output)}"
            refusals.append(UnsupportedError("", cause, shown(paths[0])))
        else:
            yield Task(paths[0], output)


def _is_folder(path: str) -> bool:
    return path != STANDARD_STREAM and os.path.isdir(path)


def _members(path: str, output: str, refusals: list[LowtideError]) -> list[tuple[str, str]]:
    """Each file that an input stands for, and its name in the output folder."""
    if not _is_folder(path):
        return [(path, os.path.basename(path))]
    earlier = len(refusals)
    names = list(shaders_in(path, output, refusals))
    if not names and len(refusals) == earlier:
        cause = "the folder has no .spv, .spvasm or GLSL stage files"
        refusals.append(UnsupportedError("", cause, shown(path)))
    return [(os.path.join(path, name), name) for name in names]
