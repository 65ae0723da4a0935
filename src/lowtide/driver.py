"""Bytes to bytes."""

from __future__ import annotations

import _thread
import gc
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from lowtide.passes.pipeline import lower_module
from lowtide.spirv.read import read_module
from lowtide.spirv.write import write_module
from lowtide.target.options import Options

# Plans and rules are built on first use and then shared, so threads take turns.
_ONE_AT_A_TIME = _thread.allocate_lock()

T = TypeVar("T")


class Lowered(NamedTuple):
    spirv: bytes
    notes: list[str]  # What still keeps the module off the platform, a line each.
    operations: dict[str, int]  # How many instructions were replaced, for each operation.


def lower_bytes(spirv: bytes, options: Options) -> Lowered:
    return run_alone(_lower_bytes, spirv, options)


def _lower_bytes(spirv: bytes, options: Options) -> Lowered:
    module = read_module(spirv)
    job = lower_module(module, options)
    return Lowered(write_module(module) if module.changed else spirv, job.notes, job.lowered)


def run_alone(work: Callable[[bytes, Options], T], spirv: bytes, options: Options) -> T:
    """Compile a module, while neither another compilation nor the garbage collector runs."""
    with _ONE_AT_A_TIME:
        # A module is millions of objects that all stay alive, so collecting only rescans them.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return work(spirv, options)
        finally:
            if was_collecting:
                gc.enable()
