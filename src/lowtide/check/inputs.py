"""The first contents of each buffer: the user's file, or seeded values of the members' types."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lowtide.check.interface import Field, Numbers, Resource
from lowtide.errors import HostError, LimitError, UsageError
from lowtide.files import shown
from lowtide.ir.layout import round_up
from lowtide.ops.expr import Float, Int, type_of
from lowtide.ops.literals import parse_literal

MAX_BUFFER_BYTES = 1 << 27  # The largest storage buffer that every Vulkan device takes.
# A lone 32-bit integer is usually a count or a stride. These keep loops short and indices in range.
_PARAMETERS = range(8, 65)
Assignments = Sequence[tuple[str, str]]


def fill_buffers(
    resources: Sequence[Resource], files: Assignments, values: Assignments, seed: int, elements: int
) -> list[bytes]:
    paths: dict[int, str] = {}
    for name, path in files:
        named = [n for n, resource in enumerate(resources) if _answers_to(resource, name)]
        if not named:
            known = "; ".join(f"{' or '.join((*r.names, r.key))}" for r in resources)
            raise UsageError(f"--buffer {name}", f"the shader's buffers are: {known or 'none'}")
        free = [n for n in named if n not in paths]  # An array of descriptors fills in order.
        if not free:
            raise UsageError(f"--buffer {name}", "that buffer is given twice")
        paths[free[0]] = path
    buffers = [
        _read(paths[n], resource)
        if n in paths
        else _seeded(resource, np.random.default_rng([seed, n]), elements)
        for n, resource in enumerate(resources)
    ]
    for member, text in values:
        _assign(resources, buffers, member, text)
    return [bytes(data) + bytes(-len(data) % 4) for data in buffers]


def _answers_to(resource: Resource, name: str) -> bool:
    return name in (*resource.names, resource.key) or f"0,{name}" == resource.key


def _read(path: str, resource: Resource) -> bytearray:
    try:
        if path.lower().endswith(".npy"):
            array = np.lib.format.open_memmap(path, "r")  # A header's claim allocates nothing.
            _limit(array.nbytes, resource)
            data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        else:
            _limit(os.path.getsize(path), resource)
            with open(path, "rb") as file:
                data = file.read(MAX_BUFFER_BYTES + 1)
            _limit(len(data), resource)
    except OSError as error:
        raise HostError("", f"cannot read it: {error.strerror}", shown(path)) from None
    except (ValueError, EOFError) as error:
        raise HostError("", f"it is not a .npy file of numbers ({error})", shown(path)) from None
    needed = max((field.end(1) for field in resource.fields if all(field.counts)), default=1)
    if len(data) < needed:
        cause = f"the block needs at least {needed} bytes, and the file has {len(data)}"
        raise HostError(str(resource), cause, shown(path))
    return bytearray(data)


def _limit(size: int, resource: Resource) -> None:
    if size > MAX_BUFFER_BYTES:
        raise LimitError(str(resource), f"a buffer may have at most {MAX_BUFFER_BYTES} bytes")


def _seeded(resource: Resource, random: np.random.Generator, elements: int) -> bytearray:
    size = max((field.end(elements) for field in resource.fields), default=4)
    for field in resource.fields:
        if 0 in field.counts:  # The last element's padding counts toward the array's length.
            start = min(other.offset for other in resource.fields if 0 in other.counts)
            size = max(size, start + elements * field.strides[field.counts.index(0)])
    _limit(size, resource)
    data = bytearray(random.bytes(round_up(size, 4)))  # So that a write to padding shows.
    for field in resource.fields:
        view = field.view(data)
        view[...] = _values(field, view.size, random).reshape(view.shape)
    return data


def _values(field: Field, count: int, random: np.random.Generator) -> Numbers:
    if field.dtype.kind == "f":
        return _floats(field.dtype, count, random)
    if field.dtype.itemsize == 4 and not field.counts:
        return random.integers(_PARAMETERS.start, _PARAMETERS.stop, count)
    return _integers(field.dtype, count, random)


def _integers(dtype: np.dtype[Any], count: int, random: np.random.Generator) -> Numbers:
    """Full-width numbers, shorter ones, and powers of two with their neighbours."""
    width = 8 * dtype.itemsize
    full = random.integers(0, 1 << width, count, np.uint64)
    shifts = random.integers(0, width, count, np.uint64)
    edges = (np.uint64(1) << shifts) + random.integers(0, 3, count, np.uint64) - np.uint64(1)
    numbers = np.choose(random.choice(3, count, p=[0.3, 0.5, 0.2]), [full, full >> shifts, edges])
    negated = random.random(count) < (0.3 if dtype.kind == "i" else 0.05)
    return np.where(negated, -numbers, numbers).astype(dtype)


def _floats(dtype: np.dtype[Any], count: int, random: np.random.Generator) -> Numbers:
    """Finite numbers. Most are of a size whose sums and products stay normal."""
    reach = np.finfo(dtype).maxexp
    significands = random.uniform(1, 2, count) * random.choice([-1, 1], count, p=[0.3, 0.7])
    moderate = np.ldexp(significands, random.integers(-4, min(reach // 4, 12), count))
    wide = np.ldexp(significands, random.integers(-reach // 2, reach // 2, count))
    halves = random.integers(-8, 17, count) / 2
    kinds = random.choice(3, count, p=[0.8, 0.05, 0.15])
    return np.asarray(np.choose(kinds, [moderate, wide, halves]), dtype)


def _assign(
    resources: Sequence[Resource], buffers: list[bytearray], member: str, text: str
) -> None:
    """Carry out one `--set`. A member without its last indices stands for all their elements."""
    option = f"--set {member}"
    wanted = re.sub(r"\[\d+\]", "[{}]", member)
    indices = tuple(int(index) for index in re.findall(r"\[(\d+)\]", member))
    found = [
        (resource, field.view(data))
        for resource, data in zip(resources, buffers, strict=True)
        for field in resource.fields
        for prefix in ("", *(f"{name}." for name in (*resource.names, resource.key)))
        if re.fullmatch(re.escape(wanted) + r"(\[\{\}\])*", prefix + field.name)
    ]
    if not found:
        raise UsageError(option, "no buffer that the shader uses has a number of that name")
    if len(keys := sorted({resource.key for resource, _ in found})) > 1:
        raise UsageError(option, f"several buffers have it; name one, as in {keys[0]}.{member}")
    for _, view in found:
        size = view.dtype.itemsize
        try:
            bits = parse_literal(text, type_of(Float if view.dtype.kind == "f" else Int, 8 * size))
            view.view(f"<u{size}")[indices] = bits
        except (ValueError, IndexError, OverflowError) as error:
            raise UsageError(option, str(error)) from None
