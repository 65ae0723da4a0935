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
    lower: str | Iterable[str] | None = None,
    keep: str | Iterable[str] | None = None,
    semantics: str | None = None,
    accuracy: str = "exact",
    half_rounding: str | None = None,
    spec: str | Iterable[str] | Mapping[int, object] | None = None,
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

    if isinstance(spirv, str | os.PathLike):
        raise TypeError("spirv must be the module's bytes, not text or a path")
    if not isinstance(target, str | os.PathLike | None):
        raise TypeError(f"target must be a name or a path, not {type(target).__name__}")
    if isinstance(spec, Mapping):
        spec = [f"{number}={value}" for number, value in spec.items()]
    if not isinstance(push_constants, str | None):
        numbers = push_constants if isinstance(push_constants, Iterable) else [push_constants]
        push_constants = ",".join(map(str, numbers))
    options = make_options(
        None if target is None else os.fsdecode(target),
        _strings("lower", lower),
        _strings("keep", keep),
        semantics,
        accuracy,
        half_rounding,
        _strings("spec", spec),
        push_constants,
    )
    lowered = lower_bytes(bytes(memoryview(spirv)), options)
    for note in lowered.notes:
        warnings.warn(note, LowtideWarning, stacklevel=2)
    return lowered.spirv


def _strings(keyword: str, value: str | Iterable[str] | None) -> list[str]:
    if value is None:
        return []
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"{keyword} must be a string or several, not {value!r}")
    return items
