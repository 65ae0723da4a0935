"""Target profiles: the presets and users' TOML files. `docs/profiles.md` gives the format."""

from __future__ import annotations

import math
import os
import tomllib
from typing import Any, NamedTuple

from lowtide.errors import LowtideError, ProfileError, UsageError
from lowtide.limits import MAX_PROFILE_BYTES
from lowtide.ops.expr import BOOL, OPERATIONS, Float, Int, Type, type_of
from lowtide.ops.languages import SEMANTICS
from lowtide.ops.table import FLOATS, INTS, AnyOperation, parse_name

FORMAT = 1
PRESET_FOLDER = os.path.join(os.path.dirname(__file__), "presets")
SPIRV_VERSIONS = {f"1.{minor}": 0x10000 | minor << 8 for minor in range(7)}

# What every target has at cost 1, for the types it has, unless its profile says otherwise.
BASIC = """
    band bor bxor bnot bool_csel bcsel fcsel iadd isub ineg iand ior ixor inot ishl ushr ishr
    ieq ine ult uge ilt ige umin umax imin imax iabs fadd fmul fneg fabs fmin fmax
    feq fneo fneu fequ flt fltu fge fgeu fisnan fisinf
    u2u8 u2u16 u2u32 u2u64 i2i8 i2i16 i2i32 i2i64 f2u8 f2u16 f2u32 f2u64 f2i8 f2i16 f2i32 f2i64
    u2f16 u2f32 u2f64 i2f16 i2f32 i2f64 f2f16 f2f32 f2f64
""".split()  # noqa: SIM905

# Vulkan's bounds, which hold where a profile gives none.
DEFAULT_ULP = {"frcp": 2.5, "fdiv": 2.5, "frsq": 2.0}

# What the program that reads the module may be unable to take. `docs/profiles.md` explains each.
CONSUMER_GAPS = """
    opcode_signedness full_precision_builtins infinite_constants composite_moves vector_logic
    explicit_offsets custom_offsets std430_push_constants shared_bindings write_only_buffers
    struct_varyings untyped_atomics memory_operands push_constants buffer_addresses
    spec_constant_ops spec_array_lengths spec_workgroup_size float_controls no_contraction
    global_lines non_semantic_sets integer_dot int64_atomics compare_exchange
""".split()  # noqa: SIM905

Key = tuple[AnyOperation, int]


class Native(NamedTuple):
    cost: float = 1
    ulp: float = math.inf  # The error bound of an approximate operation.


class Profile(NamedTuple):
    name: str
    description: str
    semantics: str
    spirv: int  # The highest version, as a header word.
    types: frozenset[Type[Any]]  # What registers hold.
    storage_widths: frozenset[int]
    uniform_widths: frozenset[int]  # Push constants too.
    varying_widths: frozenset[int]
    lacks: frozenset[str]  # Of CONSUMER_GAPS.
    native: dict[Key, Native]
    ir3: str  # The Adreno generation, if the ir3 back end serves this target.
    ir3_native: dict[Key, Native]  # What takes the place of `native` when compiling to ir3.


def preset_names() -> list[str]:
    return sorted(name.removesuffix(".toml") for name in os.listdir(PRESET_FOLDER))


def profile_text(target: str) -> str:
    """The TOML of a preset, or of the file that `target` names."""
    is_preset = target.lower() in preset_names()
    path = os.path.join(PRESET_FOLDER, f"{target.lower()}.toml") if is_preset else target
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_PROFILE_BYTES + 1)
    except FileNotFoundError:
        cause = f"there is no such preset or file; the presets are {', '.join(preset_names())}"
        raise UsageError(f"target {target!r}", cause) from None
    except OSError as error:
        raise ProfileError("", f"cannot read the profile: {error.strerror}", target) from None
    except ValueError as error:
        raise ProfileError("", f"a profile must be UTF-8 text: {error}", target) from None
    if len(text) > MAX_PROFILE_BYTES:
        raise ProfileError("", f"a profile may have at most {MAX_PROFILE_BYTES} bytes", target)
    return text


def load_profile(target: str) -> Profile:
    return parse_profile(profile_text(target), target)


def parse_profile(text: str, name: str) -> Profile:
    try:
        return _from_document(_Table(tomllib.loads(text), ""), name)
    except (ValueError, RecursionError) as error:
        raise ProfileError("", f"this is not valid TOML: {error}", name) from None
    except ProfileError as error:
        error.file = name
        raise


def unrestricted_profile() -> Profile:
    """A target that has everything SPIR-V can say: what `--lower` starts from without a target."""
    every_width = frozenset(INTS)
    types = _types(INTS, FLOATS)
    variants = ("_wgsl", "_d3d", "_masked")
    native = {
        (op, width): Native(ulp=DEFAULT_ULP.get(name, math.inf))
        for name, op in OPERATIONS.items()
        for width in op.widths
        if not name.endswith(variants) and not op.ir3_only
    }
    highest = max(SPIRV_VERSIONS.values())
    widths = every_width, every_width, every_width
    return Profile("the target", "", "vulkan", highest, types, *widths, frozenset(), native, "", {})


def _types(ints: Any, floats: Any) -> frozenset[Type[Any]]:
    return frozenset([BOOL, *(type_of(Int, w) for w in ints), *(type_of(Float, w) for w in floats)])


class _Table:
    """A TOML table whose keys are checked as they are taken."""

    def __init__(self, entries: Any, path: str) -> None:
        if not isinstance(entries, dict):
            raise ProfileError(path, "this must be a table")
        self.entries = dict(entries)
        self.path = path

    def place(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def table(self, key: str) -> _Table:
        return _Table(self.entries.pop(key, {}), self.place(key))

    def text(self, key: str) -> str:
        if not isinstance(value := self.entries.pop(key, ""), str):
            raise ProfileError(self.place(key), "this must be a string")
        return value

    def choice(self, key: str, choices: Any, default: Any) -> Any:
        value = self.entries.pop(key, default)
        if not _is_among(value, [*choices, default]):
            raise ProfileError(self.place(key), f"{value!r} is not one of {list(choices)}")
        return value

    def subset(self, key: str, choices: Any, default: Any) -> frozenset[Any]:
        values = self.entries.pop(key, list(default))
        if not isinstance(values, list) or not all(_is_among(v, choices) for v in values):
            raise ProfileError(self.place(key), f"this must be a list drawn from {list(choices)}")
        return frozenset(values)

    def widths(self, key: str, choices: Any, default: Any = (32,)) -> frozenset[int]:
        widths = self.subset(key, choices, default)
        if 32 not in widths:
            raise ProfileError(self.place(key), "every target must have the width 32")
        return widths

    def number(self, key: str, default: float) -> float:
        if key not in self.entries:
            return default
        value = self.entries.pop(key)
        if type(value) not in (int, float) or not 0 <= value <= 1e9:
            raise ProfileError(self.place(key), f"{value!r} is not a number from 0 to 10^9")
        return value  # type: ignore[no-any-return]

    def close(self) -> None:
        for key in self.entries:
            raise ProfileError(self.place(key), "a profile has no such key")


def _is_among(value: Any, choices: Any) -> bool:
    """Unlike `in`, this tells `true` from 1 and 32.0 from 32."""
    return any(type(value) is type(choice) and value == choice for choice in choices)


def _from_document(document: _Table, name: str) -> Profile:
    version = document.entries.pop("format", None)
    if not _is_among(version, [FORMAT]):
        found = "is missing" if version is None else f"is {version!r}"
        raise ProfileError("format", f"this {found}, and this lowtide reads `format = {FORMAT}`")
    types, memory, consumer, ir3 = map(document.table, ("types", "memory", "consumer", "ir3"))
    storage = memory.widths("widths", INTS)
    basic = {
        (OPERATIONS[basic], width): Native()
        for basic in BASIC
        for width in OPERATIONS[basic].widths
    }
    native = _natives(document.table("native"), basic)
    profile = Profile(
        name=name,
        description=document.text("description"),
        semantics=document.choice("semantics", SEMANTICS, "vulkan"),
        spirv=SPIRV_VERSIONS[document.choice("spirv", SPIRV_VERSIONS, "1.6")],
        types=_types(types.widths("int", INTS), types.widths("float", FLOATS)),
        storage_widths=storage,
        uniform_widths=memory.widths("uniform_widths", INTS, storage),
        varying_widths=memory.widths("varying_widths", INTS, storage),
        lacks=consumer.subset("lacks", CONSUMER_GAPS, ()),
        native=native,
        ir3=ir3.choice("generation", ("a3xx", "a6xx"), ""),
        ir3_native=_natives(ir3.table("native"), dict(native)),
    )
    for table in (document, types, memory, consumer, ir3):
        table.close()
    return profile


def _natives(table: _Table, native: dict[Key, Native]) -> dict[Key, Native]:
    listed = set[tuple[AnyOperation, int | None]]()
    # Bare names come first, so that a name with a width overrides them.
    for text, entry in sorted(table.entries.items(), key=lambda item: "@" in item[0]):
        try:
            op, width = parse_name(text)
        except LowtideError as error:
            raise ProfileError(table.place(text), error.cause) from None
        if (op, width) in listed:  # TOML allows it, if the two differ in case or spaces.
            raise ProfileError(table.place(text), "this operation is listed twice")
        listed.add((op, width))
        keys = [(op, w) for w in ([width] if width else op.widths)]
        if entry is False:
            for key in keys:
                native.pop(key, None)
            continue
        terms = _Table(entry if isinstance(entry, dict) else {"cost": entry}, table.place(text))
        cost, ulp = terms.number("cost", 1), terms.number("ulp", DEFAULT_ULP.get(op.name, math.inf))
        terms.close()
        native.update(dict.fromkeys(keys, Native(cost, ulp)))
    for width in FLOATS:
        # SPIR-V writes a reciprocal as a division, so a divider is a reciprocal unit too.
        if division := native.get((OPERATIONS["fdiv"], width)):
            native.setdefault((OPERATIONS["frcp"], width), division)
    return native
