"""Dependency files in the format that Make, Ninja and CMake read."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from lowtide.errors import UnsupportedError
from lowtide.files import shown


def depfile(rules: Mapping[str, Sequence[str]]) -> bytes:
    """One rule for each output, which lists the files that it was made from."""
    lines = (
        " ".join([f"{_escaped(output)}:", *map(_escaped, dict.fromkeys(inputs))]) + "\n"
        for output, inputs in sorted(rules.items())
    )
    return os.fsencode("".join(lines))


def _escaped(path: str) -> str:
    if re.search(r"[\n\r\t;|]|\\$", path):
        cause = "a depfile cannot name a path with a line break, a tab, `;`, `|` or a final `\\`"
        raise UnsupportedError("", cause, shown(path))
    # Backslashes are doubled only where they come before an escape.
    return re.sub(r"(\\*)([ #:])", r"\1\1\\\2", path).replace("$", "$$")
