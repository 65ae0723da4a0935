"""A whole random program: its variables, their first contents, and its module."""

import random
from typing import NamedTuple

from devtools import shaders
from devtools.layouts.code import INVOCATIONS, Code, Place
from devtools.layouts.shapes import (
    BOOL,
    FLOATS,
    INTEGERS,
    RULES,
    U32,
    Layout,
    Shape,
    array,
    random_shapes,
    round_up,
    struct,
    vector,
)
from devtools.layouts.writer import Writer

INPUT, OUTPUT, UNIFORM, ADDRESSES, FREE_BINDING = range(5)
_PUSH_BYTES = 128  # The least that Vulkan guarantees.
_WORKGROUP_WORDS = 4096  # Likewise. An array this long makes lowtide pack the other variables.
# With these as its top byte, a half, a float or a double is a normal number.
_TAME_BYTES = [byte for byte in range(256) if 0 < byte >> 2 & 31 < 31]


class Program(NamedTuple):
    text: str
    spirv: bytes
    buffers: list[bytes]  # By binding.
    push_constants: bytes
    layout_flags: list[str]  # What spirv-val must allow.
    has_addresses: bool  # Binding ADDRESSES is to hold the addresses of INPUT and OUTPUT.


def generate(seed, is_tame=False, addresses=True):
    """A program without races. In a tame one every float is normal or zero."""
    return _Generator(seed, is_tame, addresses).program()


class _Generator:
    def __init__(self, seed, is_tame, addresses):
        self.rng = rng = random.Random(seed)
        self.w = Writer()
        self.minor = rng.randint(0, 6)
        scalars = rng.sample(INTEGERS + FLOATS, rng.randint(1, 4))
        stored_only = set()
        if rng.random() < 0.3:
            lacking = rng.sample(["Int8", "Int16", "Float16"], 2)
            stored_only = {x for x in scalars if _capability(x) in lacking}
        is_tame = is_tame or FLOATS[0] in stored_only or rng.random() < 0.2
        self.code = Code(rng, self.w, self.minor, scalars, stored_only, is_tame)
        self.pool = random_shapes(rng, scalars)
        self.is_old_style = self.minor < 3 and not stored_only and rng.random() < 0.7
        self.has_addresses = rng.random() < 0.12 and addresses and self.minor >= 3
        self.layout_flags = set()
        self.owned = []  # Places that one invocation may use, with its number.
        self.table = self._address_table() if self.has_addresses else None

    def _layout(self, is_uniform=False):
        rule = self.rng.choice((*RULES, "std140" if is_uniform else "std430"))
        if rule == "scalar" or (rule == "relaxed" and not self.minor):
            self.layout_flags.add("--scalar-block-layout")
        elif is_uniform and rule != "std140":
            self.layout_flags.add("--uniform-buffer-standard-layout")
        return Layout(self.rng, rule, self.code.chance(0.3))

    def _members(self, most):
        return self.rng.choices(self.pool, k=self.rng.randint(1, most))

    def _data(self, size):
        size = round_up(size, 16)
        is_tame = self.code.is_tame
        return bytes(self.rng.choices(_TAME_BYTES, k=size)) if is_tame else self.rng.randbytes(size)

    def _bound(self, storage, shape, binding, *decorations):
        at = "DescriptorSet 0", f"Binding {binding}"
        return Place(self.w.variable(storage, shape, *at, *decorations), storage, shape)

    def _address_table(self):
        self.address_shape = self.rng.choice((vector(U32, 2), Shape("u", 64)))
        if self.code.stored_only:  # spirv-val allows no bitcast to a pointer to such a type.
            self.address_shape = Shape("u", 64)
        table = Layout(self.rng, "std430", False).place(struct([self.address_shape] * 2))
        return self._bound("StorageBuffer", table.shape._replace(block="Block"), ADDRESSES)

    def _storage_buffer(self, binding, members, start, *decorations):
        """Returns the block and its size."""
        laid = self._layout().place_struct(struct(members), start)
        shape = laid.shape._replace(block="BufferBlock" if self.is_old_style else "Block")
        if self.has_addresses and self.code.chance(0.7):
            opcode = "Bitcast" if self.address_shape.parts else "ConvertUToPtr"
            address, storage = self.code.load(self.table.part(binding)), "PhysicalStorageBuffer"
            pointer = self.w.value(opcode, self.w.pointer(storage, shape), address)
            self.w.pointees[pointer] = shape
            return Place(pointer, storage, shape), laid.size
        storage = "Uniform" if self.is_old_style else "StorageBuffer"
        block = self._bound(storage, shape, binding, *decorations)
        self.code.runtime_arrays += [block] * members[-1].is_runtime
        return block, laid.size

    def _input(self):
        """One or two views of the same bytes."""
        size = 0
        for _ in range(self.rng.choice((1, 1, 2))):
            tail = array(self.rng.choice(self.pool), self.rng.randint(1, 5), is_runtime=True)
            members = self._members(5) + [tail] * self.code.chance(0.6)
            block, end = self._storage_buffer(INPUT, members, 0, "NonWritable")
            self.code.readable += [block] * 2
            size = max(size, end)
        return self._data(size) + self._data(16)[: 4 * self.rng.randrange(4)]

    def _output(self):
        """One or two variables, end to end, in which neighbours belong to different invocations."""
        end = 0
        for _ in range(self.rng.choice((1, 1, 2))):
            members = self._members(4)
            is_shared = [n == 0 or self.code.chance(0.7) for n in range(len(members))]
            members = [
                array(m, INVOCATIONS) if shared and not self._is_quad(m) else m
                for m, shared in zip(members, is_shared, strict=True)
            ]
            if is_shared[-1] and members[-1].kind == "array" and self.code.chance(0.5):
                members[-1] = members[-1]._replace(is_runtime=True)
            block, end = self._storage_buffer(OUTPUT, members, end)
            for n, shared in enumerate(is_shared):
                if shared:
                    self.code.writable += [block.part(n).part(None)] * 2
                    self.code.readable.append(block.part(n).part(None))
                else:
                    self.owned.append((self.rng.randrange(INVOCATIONS), block.part(n)))
        return self._data(end)

    def _is_quad(self, shape):
        """Each invocation can have one column of it."""
        return shape.kind == "matrix" and shape.count == INVOCATIONS

    def _constants(self, storage):
        start = self.rng.choice((0, 0, 6, 16)) if storage == "PushConstant" else 0
        laid = self._layout(storage == "Uniform").place_struct(struct(self._members(4)), start)
        shape = laid.shape._replace(block="Block")
        if storage == "Uniform":
            place = self._bound(storage, shape, UNIFORM)
        elif laid.size <= _PUSH_BYTES:
            place = Place(self.w.variable(storage, shape), storage, shape)
        else:
            return b""
        self.code.readable += [place] * 2
        return self._data(laid.size)

    def _own_variable(self, storage, shape):
        code = self.code
        initializer = code.constant(shape) if code.chance(0.5) else ""
        place = Place(self.w.variable(storage, shape, initializer=initializer), storage, shape)
        if not initializer:
            code.assign(place, 1)
        code.readable.append(place)
        code.writable.append(place)

    def _workgroup_variable(self, shape):
        """Each invocation fills its element, and after a barrier reads any."""
        code, w, whole = self.code, self.w, array(shape, INVOCATIONS)
        place = Place(w.variable("Workgroup", whole), "Workgroup", whole)
        if code.chance(0.4):
            words = array(U32, _WORKGROUP_WORDS)
            filler = Place(w.variable("Workgroup", words), "Workgroup", words)
            code.assign(filler.part(None), 0)
        code.assign(place.part(None), 1)
        with code.also([place.part(None)] * 4):
            code.statement(1)
        workgroup, acquire_release_shared = w.word(2), w.word(0x108)
        w.do("ControlBarrier", workgroup, workgroup, acquire_release_shared)
        code.readable += [place] * 3

    def _main(self):
        code, w = self.code, self.w
        free = [shape for shape in self.pool if code.is_free(shape)]
        for storage in ("Function", "Private", "Workgroup"):
            if free and code.chance(0.5):
                shape = self.rng.choice(free)
                if storage == "Workgroup":
                    self._workgroup_variable(shape)
                else:
                    self._own_variable(storage, shape)
        for _ in range(self.rng.randint(3, 6)):
            code.statement()
        for owner, place in self.owned:
            is_owner = w.value("IEqual", BOOL, code.invocation(), w.word(owner))
            code.branch(is_owner, lambda place=place: code.assign(place, 1), lambda: None)
        w.do("Return")

    def program(self):
        with self.w.function("%main", self.w.declare("OpTypeVoid")):
            buffers = [self._input(), self._output(), self._constants("Uniform")]
            push_constants = self._constants("PushConstant") if self.code.chance(0.5) else b""
            self._main()
        w = self.w
        text = "\n".join([*self._header(), *w.annotations, *w.globals, *w.functions, ""])
        spirv = shaders.assemble(text, f"spv1.{self.minor}")
        buffers += [bytes(16)] * self.has_addresses
        flags = sorted(self.layout_flags)
        return Program(text, spirv, buffers, push_constants, flags, self.has_addresses)

    def _header(self):
        code = self.code
        computed = [x for x in code.scalars if x not in code.stored_only]
        computed += [self.address_shape.scalar] if self.has_addresses else []
        capabilities = ["Shader", *(_capability(x) for x in computed if x.width != 32)]
        extensions = ["storage_buffer_storage_class"] * (self.minor < 3 and not self.is_old_style)
        # Like Taichi, a program may leave out the storage capabilities of types it computes with.
        is_terse = not code.stored_only and code.chance(0.2)
        for width in () if is_terse else sorted({x.width for x in code.scalars} & {8, 16}):
            capabilities += [f"StorageBuffer{width}BitAccess"] * code.chance(0.5)
            capabilities += [f"UniformAndStorageBuffer{width}BitAccess"]
            capabilities += [f"StoragePushConstant{width}"]
            extensions.append(f"{width}bit_storage")
        capabilities += ["PhysicalStorageBufferAddresses"] * self.has_addresses
        extensions += ["physical_storage_buffer"] * self.has_addresses
        listed = [id for id, kind in self.w.variables.items() if kind == "Input" or self.minor >= 4]
        addressing = "PhysicalStorageBuffer64" if self.has_addresses else "Logical"
        return [
            *(f"OpCapability {name}" for name in dict.fromkeys(capabilities)),
            *(f'OpExtension "SPV_KHR_{name}"' for name in extensions),
            f"OpMemoryModel {addressing} GLSL450",
            f'OpEntryPoint GLCompute %main "main" {" ".join(listed)}',
            f"OpExecutionMode %main LocalSize {INVOCATIONS} 1 1",
        ]


def _capability(scalar):
    return f"{'Float' if scalar.kind == 'f' else 'Int'}{scalar.width}"
