"""Bytes to bytes."""

from __future__ import annotations

import _thread
import gc
from typing import NamedTuple

from lowtide.passes.pipeline import lower_module
from lowtide.spirv.read import read_module
from lowtide.spirv.write import write_module
from lowtide.target.options import Options

# Plans and rules are built on first use and then shared, so threads take turns.
_ONE_AT_A_TIME = _thread.allocate_lock()


class Lowered(NamedTuple):
    spirv: bytes
    notes: list[str]  # What still keeps the module off the platform, a line each.
    operations: dict[str, int]  # How many instructions were replaced, for each operation.


def lower_bytes(spirv: bytes, options: Options) -> Lowered:
    with _ONE_AT_A_TIME:
        return _lower_bytes(spirv, options)


def _lower_bytes(spirv: bytes, options: Options) -> Lowered:
    # A module is millions of objects that all stay alive, so collecting would only rescan them.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        module = read_module(spirv)
        job = lower_module(module, options)
        return Lowered(write_module(module) if module.changed else spirv, job.notes, job.lowered)
    finally:
        if was_collecting:
            gc.enable()
