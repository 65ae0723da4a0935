"""Compute modules that apply instructions to arrays, for tests and benchmarks.

A type is a string such as `u32`, `i64`, `f16` or `bool`. An instruction is `OpUDiv`, `GLSL.UMin` or
`AMD.UMid3AMD`; `OpIAddCarry:1` is the second member of a result. Operand n comes from binding n.
The next binding gets the results: for each element, one for each instruction.
"""

import numpy as np

from devtools.shaders import assemble

WORKGROUP = 64
_CAPABILITIES = {
    ("i", 8): "Int8 StorageBuffer8BitAccess",
    ("i", 16): "Int16 StorageBuffer16BitAccess",
    ("i", 64): "Int64",
    ("f", 16): "Float16 StorageBuffer16BitAccess",
    ("f", 64): "Float64",
}
_SETS = {"GLSL": "GLSL.std.450", "AMD": "SPV_AMD_shader_trinary_minmax"}


def width_of(type):
    return 32 if type == "bool" else int(type[1:])


def word_or_wider(type):
    """What a buffer holds for a type when each number has at least a word to itself."""
    return "u32" if type == "bool" or width_of(type) < 32 else type


def dtype_of(type):
    """How a type lies in a buffer. A Boolean is a word."""
    return np.dtype("u4" if type == "bool" else f"{type[0]}{width_of(type) // 8}")


class _Kernel:
    def __init__(self, lanes, in_words):
        self.lanes = lanes
        self.in_words = in_words
        self.declared = {}
        self.capabilities = {"Shader": None}
        self.decorations = []
        self.body = []

    def declare(self, text):
        return self.declared.setdefault(text, f"%d{len(self.declared)}")

    def type(self, name, lanes=1):
        if lanes > 1:
            return self.declare(f"OpTypeVector {self.type(name)} {lanes}")
        if name == "bool":
            return self.declare("OpTypeBool")
        kind, width = "f" if name[0] == "f" else "i", width_of(name)
        self.capabilities |= dict.fromkeys(_CAPABILITIES.get((kind, width), "").split())
        if kind == "f":
            return self.declare(f"OpTypeFloat {width}")
        return self.declare(f"OpTypeInt {width} {int(name[0] == 'i')}")

    def constant(self, name, value, lanes=1):
        scalar = self.declare(f"OpConstant {self.type(name)} {value}")
        if lanes == 1:
            return scalar
        return self.declare(f"OpConstantComposite {self.type(name, lanes)} {f'{scalar} ' * lanes}")

    def emit(self, opcode, type_id, *operands):
        self.body.append(f"%v{len(self.body)} = {opcode} {type_id} {' '.join(operands)}")
        return f"%v{len(self.body) - 1}"

    def element(self, binding, name, index):
        """A pointer into the array at a binding."""
        element = self.type(name, self.lanes)
        stride = self.lanes * width_of(name) // 8
        array = self.declare(f"OpTypeRuntimeArray {element}")
        block = self.declare(f"OpTypeStruct {array}")
        pointer = self.declare(f"OpTypePointer StorageBuffer {block}")
        variable = self.declare(f"OpVariable {pointer} StorageBuffer ; {binding}")
        self.decorations += [
            f"OpDecorate {array} ArrayStride {stride}",
            f"OpDecorate {block} Block",
            f"OpMemberDecorate {block} 0 Offset 0",
            f"OpDecorate {variable} DescriptorSet 0",
            f"OpDecorate {variable} Binding {binding}",
        ]
        inner = self.declare(f"OpTypePointer StorageBuffer {element}")
        return self.emit("OpAccessChain", inner, variable, self.constant("u32", 0), index)

    def resized(self, value, old, new):
        """The bits of a value as another type, where one of the two is a word."""
        if width_of(old) != width_of(new):
            bits = self.emit("OpBitcast", self.type(f"u{width_of(old)}", self.lanes), value)
            value = self.emit("OpUConvert", self.type(f"u{width_of(new)}", self.lanes), bits)
            value = self.emit("OpBitcast", self.type(new, self.lanes), value)
        return value

    def load(self, binding, name, index):
        stored = self.stored(name)
        pointer = self.element(binding, stored, index)
        return self.resized(
            self.emit("OpLoad", self.type(stored, self.lanes), pointer), stored, name
        )

    def stored(self, name):
        return word_or_wider(name) if self.in_words or name == "bool" else name

    def apply(self, instruction, operands, types, result):
        name, _, member = instruction.partition(":")
        family, _, extended = name.rpartition(".")
        opcode, operands = (
            ("OpExtInst", [f"%{family}", extended, *operands]) if family else (name, operands)
        )
        type_id = self.type(result, self.lanes)
        if member:
            second = "i32" if "Frexp" in name else types[0]
            members = " ".join(self.type(type, self.lanes) for type in (types[0], second))
            pair = self.emit(opcode, self.declare(f"OpTypeStruct {members}"), *operands)
            return self.emit("OpCompositeExtract", type_id, pair, member)
        return self.emit(opcode, type_id, *operands)


def kernel(instructions, types, result, *, lanes=1, constants=None, modes=(), in_words=False):
    """A module. `constants` maps operands' positions to literals; their buffers stay unread.

    `modes` are execution modes such as `RoundingModeRTZ 16`. With `in_words`, a narrow number has
    a word of a buffer to itself.
    """
    k = _Kernel(lanes, in_words)
    uint = k.type("u32")
    ids = k.type("u32", 3)
    thread = k.declare(f"OpVariable {k.declare(f'OpTypePointer Input {ids}')} Input")
    k.decorations.append(f"OpDecorate {thread} BuiltIn GlobalInvocationId")
    index = k.emit("OpCompositeExtract", uint, k.emit("OpLoad", ids, thread), "0")
    operands = [
        k.constant(type, constants[n], lanes) if n in (constants or {}) else k.load(n, type, index)
        for n, type in enumerate(types)
    ]
    stored = k.stored(result)
    for n, instruction in enumerate(instructions):
        value, place = k.apply(instruction, operands, types, result), index
        if result == "bool":
            arms = (k.constant("u32", bit, lanes) for bit in (1, 0))
            value = k.emit("OpSelect", k.type("u32", lanes), value, *arms)
        if len(instructions) > 1:
            first = k.emit("OpIMul", uint, index, k.constant("u32", len(instructions)))
            place = k.emit("OpIAdd", uint, first, k.constant("u32", n))
        pointer = k.element(len(types), stored, place)
        k.body.append(f"OpStore {pointer} {k.resized(value, result, stored)}")

    void = k.declare("OpTypeVoid")
    signature = k.declare(f"OpTypeFunction {void}")
    sets = [name for name in _SETS if any(i.startswith(f"{name}.") for i in instructions)]
    extensions = [_SETS["AMD"]] * ("AMD" in sets) + ["SPV_KHR_float_controls"] * bool(modes)
    extensions += ["SPV_KHR_8bit_storage"] * ("Int8" in k.capabilities)
    lines = [
        *(f"OpCapability {name}" for name in [*k.capabilities, *(m.split()[0] for m in modes)]),
        *(f'OpExtension "{name}"' for name in extensions),
        *(f'%{name} = OpExtInstImport "{_SETS[name]}"' for name in sets),
        "OpMemoryModel Logical GLSL450",
        f'OpEntryPoint GLCompute %main "main" {thread}',
        *(f"OpExecutionMode %main {mode}" for mode in (f"LocalSize {WORKGROUP} 1 1", *modes)),
        *dict.fromkeys(k.decorations),
        *(f"{name} = {text}" for text, name in k.declared.items()),
        f"%main = OpFunction {void} None {signature}\n%entry = OpLabel",
        *k.body,
        "OpReturn\nOpFunctionEnd",
    ]
    return assemble("\n".join(lines))


def run_kernel(run, module, operands, result, instructions=1, lanes=1):
    """Run a kernel with a runner of `devices`. Gives a row of results for each instruction."""
    count = len(operands[0])
    groups = -(-count // (WORKGROUP * lanes))
    size = groups * WORKGROUP * lanes
    output = np.zeros(size * instructions, dtype_of(result))
    *_, filled = run(module, [*(np.resize(array, size) for array in operands), output], groups)
    rows = filled.reshape(-1, instructions, lanes).transpose(1, 0, 2).reshape(instructions, size)
    return rows[:, :count]
