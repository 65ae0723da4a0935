"""What a host has to know to run a compute shader: its size, its buffers and their members."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lowtide.errors import UnsupportedError, UsageError
from lowtide.ir.cfg import postorder
from lowtide.ir.grammar import BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass
from lowtide.ir.layout import Layouts, Site
from lowtide.ir.module import Function, Inst, Module, decode_string, ids_in
from lowtide.ir.types import ARRAYS, Shape, Types
from lowtide.ops.expr import Float

Numbers = NDArray[Any]
Triple = tuple[int, int, int]
_BUFFERS = (StorageClass.StorageBuffer, StorageClass.Uniform, StorageClass.PushConstant)


class Field(NamedTuple):
    """One scalar member, in every element of the arrays, matrices and vectors around it."""

    name: str  # With `{}` for each index, as in `cells[{}].weight`.
    dtype: np.dtype[Any]
    offset: int
    counts: tuple[int, ...] = ()  # 0 for a runtime array.
    strides: tuple[int, ...] = ()

    def end(self, elements: int) -> int:
        """The byte after its last, if a runtime array has this many elements."""
        reach = zip(self.counts, self.strides, strict=True)
        last = sum(((count or elements) - 1) * stride for count, stride in reach)
        return self.offset + last + self.dtype.itemsize

    def view(self, data: bytes | bytearray) -> Numbers:
        """Its values in a buffer, as far as they fit."""
        room = len(data) - self.end(1)
        if room < 0:
            return np.empty([0] * len(self.counts) or 0, self.dtype)
        pairs = zip(self.counts, self.strides, strict=True)
        shape = [count or room // stride + 1 for count, stride in pairs]
        return np.ndarray(shape, self.dtype, data, self.offset, self.strides)


class Resource(NamedTuple):
    """A buffer. The push constants are the one with no binding."""

    names: tuple[str, ...]  # Of the block and of its variable, where the module has them.
    set: int
    binding: int | None
    is_uniform: bool
    fields: list[Field]
    variables: list[int]  # Several may share a binding. The first gives the fields.
    element: int | None = None  # In an array of descriptors.

    @property
    def key(self) -> str:
        return "push" if self.binding is None else f"{self.set},{self.binding}"

    def __str__(self) -> str:
        if self.binding is None:
            return "the push constants"
        place = f"set {self.set}, binding {self.binding}"
        place += "" if self.element is None else f", descriptor {self.element}"
        return f"buffer {self.names[0]} ({place})" if self.names else f"buffer at {place}"


class Interface:
    """One entry point of a module whose specialization constants are frozen."""

    def __init__(self, module: Module, entry_name: str | None) -> None:
        self.module = module
        self.types = Types(module)
        self._layouts = Layouts(self.types)
        self.entry = _entry_point(module, entry_name)
        self.entry_name = decode_string(self.entry.operands, 2)
        self.functions = _reached(module, self.entry.operands[1])
        used = ids_in(inst for function in self.functions for inst in function.instructions())
        self.variables = [i for i in module.globals if i.opcode == Op.Variable and i.result in used]
        self.built_ins = {
            variable.result: said[0]
            for variable in self.variables
            if (said := module.decoration(variable.result, Decoration.BuiltIn))
        }
        self.workgroup_size = self._workgroup_size()
        self._member_names = {
            (inst.operands[0], inst.operands[1]): decode_string(inst.operands, 2)
            for inst in module.names
            if inst.opcode == Op.MemberName
        }
        self._refuse_what_cannot_run()
        self.resources = list(self._resources())

    def _workgroup_size(self) -> Triple:
        module, sizes = self.module, list[int | None]()
        for mode in module.modes:
            entry, kind, *operands = mode.operands
            if entry == self.entry.operands[1] and kind == ExecutionMode.LocalSize:
                sizes = [*operands]
            elif entry == self.entry.operands[1] and kind == ExecutionMode.LocalSizeId:
                sizes = [self.types.literal(id) for id in operands]
        for inst in module.annotations:
            if inst.operands[1:] == [Decoration.BuiltIn, BuiltIn.WorkgroupSize]:
                sizes = [self.types.literal(id) for id in module.defs[inst.operands[0]].operands]
        if len(sizes) != 3 or not all(sizes):
            cause = "its workgroup size is zero or cannot be worked out; see --spec"
            raise UnsupportedError(f"entry point {self.entry_name}", cause)
        x, y, z = (size or 0 for size in sizes)
        return x, y, z

    def _refuse_what_cannot_run(self) -> None:
        for variable in self.variables:
            if variable.operands[0] == StorageClass.UniformConstant:
                cause = "check binds buffers and push constants only, not images or samplers"
                raise UnsupportedError(self.module.place(variable), cause)
        for function in self.functions:
            for inst in function.instructions():
                if self.types[inst.type].storage == StorageClass.PhysicalStorageBuffer:
                    cause = "check cannot know what memory a buffer address should point to"
                    raise UnsupportedError(self.module.place(inst, function), cause)

    def _resources(self) -> Iterator[Resource]:
        module = self.module
        places: dict[tuple[int, int], list[Inst]] = {}
        for variable in self.variables:
            if variable.operands[0] in _BUFFERS:
                number, binding = (
                    (module.decoration(variable.result, kind) or [-1])[0]
                    for kind in (Decoration.DescriptorSet, Decoration.Binding)
                )
                places.setdefault((max(number, 0), binding), []).append(variable)
        for (number, binding), variables in sorted(places.items()):
            first = variables[0]
            block = self.types[self.types[first.type].children[0]]
            elements: list[int | None] = [None]
            if block.opcode in ARRAYS:
                elements = [*range(self._length(block) or 1)]
                block = self.types[block.children[0]]
            names = tuple(
                n for id in (block.id, first.result) if (n := module.name_of(id))[0] != "%"
            )
            is_uniform = (
                first.operands[0] == StorageClass.Uniform
                and module.decoration(block.id, Decoration.BufferBlock) is None
            )
            place = None if first.operands[0] == StorageClass.PushConstant else binding
            fields = list(self._fields(Site(block), Field("", np.dtype("u1"), 0)))
            ids = [variable.result for variable in variables]
            for element in elements:
                yield Resource(names, number, place, is_uniform, fields, ids, element)

    def _length(self, shape: Shape) -> int:
        length = self.types.length(shape)
        if not length and shape.opcode != Op.TypeRuntimeArray:
            raise UnsupportedError(f"type %{shape.id}", "its length cannot be worked out")
        return length or 0

    def _fields(self, site: Site, outer: Field) -> Iterator[Field]:
        shape = site.shape
        if shape.opcode == Op.TypeStruct:
            for index, (offset, member) in enumerate(self._layouts.members(shape)):
                name = self._member_names.get((shape.id, index), "")
                name = name if name.isidentifier() else f"member{index}"
                name = f"{outer.name}.{name}".lstrip(".")
                yield from self._fields(
                    member, outer._replace(name=name, offset=outer.offset + offset)
                )
        elif shape.children and shape.opcode != Op.TypePointer:
            stride, inner = self._layouts.element(site)
            counts, strides = (*outer.counts, self._length(shape)), (*outer.strides, stride)
            around = outer._replace(name=outer.name + "[{}]", counts=counts, strides=strides)
            yield from self._fields(inner, around)
        else:
            is_float = shape.scalar is not None and shape.scalar.kind is Float
            kind = "f" if is_float else "i" if shape.signed else "u"
            yield outer._replace(dtype=np.dtype(f"<{kind}{self._layouts.scalar_bytes(shape)}"))


def _entry_point(module: Module, name: str | None) -> Inst:
    compute = {
        decode_string(inst.operands, 2): inst
        for inst in module.entry_points
        if inst.operands[0] == ExecutionModel.GLCompute
    }
    if not compute:
        raise UnsupportedError("entry points", "check runs compute shaders, and there is none")
    if name is None and len(compute) == 1:
        return next(iter(compute.values()))
    if name not in compute:
        raise UsageError("--entry", f"name one of the compute entry points: {', '.join(compute)}")
    return compute[name]


def _reached(module: Module, entry: int) -> list[Function]:
    calls = {function.id: function.callees() for function in module.functions}
    reached = set(postorder(entry, calls))
    return [function for function in module.functions if function.id in reached]
