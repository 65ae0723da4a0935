"""Rewrites the arithmetic a GPU lacks into arithmetic it has: SPIR-V in, SPIR-V out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from lowtide.errors import LowtideError, LowtideWarning

__version__ = "0.1.0"
__all__ = ["LowtideError", "LowtideWarning", "lower"]


def lower(
    spirv: bytes | bytearray | memoryview,
    target: str | os.PathLike[str] | None = None,
    *,
    lower: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    semantics: str | None = None,
    accuracy: str = "exact",
    half_rounding: str | None = None,
    spec: str | Iterable[str] | Mapping[int, object] = (),
    push_constants: str | Sequence[int] | None = None,
) -> bytes:
    """Rewrite a SPIR-V module for a target: a preset's name, or the path of a profile.

    The keywords are the options of `lowtide lower`, in its spelling or as Python values:
    `lower=["udiv", "fmod@64"]`, `spec={0: 64}`, `push_constants=(1, 0)`. A refusal raises
    `LowtideError`. What still keeps the result off the platform is a `LowtideWarning`.
    """
    import warnings

    from lowtide.driver import lower_bytes
    from lowtide.target.options import make_options

    if isinstance(spec, Mapping):
        spec = [f"{number}={value}" for number, value in spec.items()]
    if not isinstance(push_constants, str | None):
        push_constants = ",".join(map(str, push_constants))
    name = None if target is None else os.fspath(target)
    options = make_options(
        name, lower, keep, semantics, accuracy, half_rounding, spec, push_constants
    )
    lowered = lower_bytes(bytes(memoryview(spirv)), options)
    for note in lowered.notes:
        warnings.warn(note, LowtideWarning, stacklevel=2)
    return lowered.spirv
