"""The options that change the output, and the target that they add up to."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lowtide.errors import UsageError
from lowtide.ops.ieee import ROUNDING_MODES
from lowtide.ops.languages import SEMANTICS, VARIANTS
from lowtide.ops.table import parse_name
from lowtide.target.profile import (
    DEFAULT_ULP,
    Key,
    Native,
    Profile,
    parse_profile,
    profile_text,
    unrestricted_profile,
)

ACCURACIES = ("exact", "api")

# A name in `--lower` or `--keep` also stands for the instructions that do the same job.
ALSO_NAMES = {
    ("f2f16", 32): ("pack_half_2x16@32", "f2f16_rtne@32"),
    ("f2f16", 64): ("f2f16_rtne@64",),
    ("f2f16_rtne", 32): ("pack_half_2x16@32", "f2f16@32"),
    ("f2f16_rtne", 64): ("f2f16@64",),
    ("f2f32", 16): ("unpack_half_2x16@32",),
}


class Options(NamedTuple):
    """Everything that decides the output but the module. It holds no path, so it can travel."""

    target: str = ""  # The name to use in messages.
    profile: str | None = None  # The TOML text, or None for a target that has everything.
    lower: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    semantics: str | None = None
    accuracy: str = "exact"
    half_rounding: str | None = None
    spec: tuple[tuple[int, str], ...] = ()
    spec_defaults: bool = False
    push_constants: tuple[int, int] | None = None


Names = str | Iterable[str]


def _listed(names: Names) -> tuple[str, ...]:
    groups = [names] if isinstance(names, str) else names
    return tuple(name.strip() for group in groups for name in group.split(",") if name.strip())


def _check_choice(option: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise UsageError(option, f"{value!r} is not one of {', '.join(choices)}")


def _natural(option: str, text: object) -> int:
    digits = str(text).strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) < 11 and int(digits) < 1 << 32):
        raise UsageError(option, f"{text!r} is not a number from 0 to 2^32 - 1")
    return int(digits)


def make_options(
    target: str | None = None,
    lower: Names = (),
    keep: Names = (),
    semantics: str | None = None,
    accuracy: str = "exact",
    half_rounding: str | None = None,
    spec: Names = (),
    push_constants: str | None = None,
) -> Options:
    """Read and check options in the command line's spelling."""
    _check_choice("--semantics", semantics, SEMANTICS)
    _check_choice("--accuracy", accuracy, ACCURACIES)
    _check_choice("--half-rounding", half_rounding, ROUNDING_MODES)
    frozen = {}
    for setting in _listed(spec):
        if setting != "defaults":
            number, equals, value = setting.partition("=")
            if not equals:
                raise UsageError("--spec", f"{setting!r} is neither ID=VALUE nor `defaults`")
            frozen[_natural("--spec", number)] = value.strip()
    binding = None
    if push_constants is not None:
        numbers = [_natural("--push-constants", part) for part in push_constants.split(",")]
        if len(numbers) != 2:
            raise UsageError("--push-constants", f"{push_constants!r} is not SET,BINDING")
        binding = numbers[0], numbers[1]
    options = Options(
        target=target or "",
        profile=None if target is None else profile_text(target),
        lower=_listed(lower),
        keep=_listed(keep),
        semantics=semantics,
        accuracy=accuracy,
        half_rounding=half_rounding,
        spec=tuple(sorted(frozen.items())),
        spec_defaults="defaults" in _listed(spec),
        push_constants=binding,
    )
    if options == Options():
        raise UsageError("", "there is nothing to do: name a target, or operations to lower")
    profile = effective_profile(options)
    for op, width in map(parse_name, options.keep):
        for type in (*op.signature(width)[0], op.signature(width)[1]) if width else ():
            if type not in profile.types and type.width not in profile.storage_widths:
                raise UsageError(f"--keep {op}@{width}", f"{profile.name} has no {type} values")
    return options


def half_rounding_of(options: Options) -> str:
    """The mode of each conversion to half that names none. Empty leaves it to the target."""
    return options.half_rounding or ("rtz" if effective_profile(options).semantics == "d3d" else "")


def named_keys(names: Iterable[str]) -> Iterator[Key]:
    for name in names:
        op, only = parse_name(name)
        for width in [only] if only else op.widths:
            yield op, width
            for other, other_width in map(parse_name, ALSO_NAMES.get((op.name, width), ())):
                yield other, other_width or width


@functools.lru_cache(maxsize=64)
def effective_profile(options: Options) -> Profile:
    """The profile, changed by `--lower`, `--keep` and `--semantics`."""
    if options.profile is None:
        profile = unrestricted_profile()
    else:
        profile = parse_profile(options.profile, options.target)
    semantics = options.semantics or profile.semantics
    lowered, kept = list(named_keys(options.lower)), list(named_keys(options.keep))
    for op, width in (key for key in kept if key in lowered):
        # A width is the more specific request: `--lower fmod --keep fmod@64` makes sense.
        asked = [
            f"{op}@{width}" in map(str.lower, names) for names in (options.lower, options.keep)
        ]
        if asked[0] == asked[1]:
            raise UsageError(f"{op}@{width}", "it is named by both --lower and --keep")
    specific = set(named_keys(name for name in options.lower if "@" in name))

    native, ir3_native = dict(profile.native), dict(profile.ir3_native)
    if semantics == "d3d":
        # Direct3D keeps half denormals, which a native conversion may flush.
        lowered += named_keys(["f2f32@16"])
    for op, width in lowered:
        for table in (native, ir3_native):
            table.pop((op, width), None)
            table.pop((VARIANTS[semantics].get(op, op), width), None)
    for op, width in kept:
        if (op, width) not in specific:
            default = Native(ulp=DEFAULT_ULP.get(op.name, Native().ulp))
            native[op, width] = profile.native.get((op, width), default)
    return profile._replace(semantics=semantics, native=native, ir3_native=ir3_native)
