"""Collects the assembly of a compute shader."""

import contextlib
import itertools

from devtools.layouts.shapes import U32


class Writer:
    def __init__(self):
        self.annotations = []
        self.globals = []
        self.functions = []
        self.variables = {}  # The storage class of each global one.
        self.pointees = {}  # The shape of every variable.
        self.label = ""
        self._locals = []
        self._body = []
        self._declared = {}
        self._ids = itertools.count(1)

    def new_id(self):
        return f"%v{next(self._ids)}"

    def decorate(self, target, *decorations):
        self.annotations += [f"OpDecorate {target} {decoration}" for decoration in decorations]

    def declare(self, text, key=None):
        """A global, shared with any earlier one that has the same text or key."""
        key = key or text
        if key not in self._declared:
            self._declared[key] = self.new_id()
            self.globals.append(f"{self._declared[key]} = {text}")
        return self._declared[key]

    def type(self, shape):
        """The id of a shape. An id stands for itself."""
        if isinstance(shape, str):
            return shape
        if shape not in self._declared:
            self._lay_out(self.declare(self._type_text(shape), shape), shape)
        return self._declared[shape]

    def _type_text(self, shape):
        parts = [self.type(part) for part in shape.parts]
        if shape.kind == "struct":
            return "OpTypeStruct " + " ".join(parts)
        if shape.is_runtime:
            return f"OpTypeRuntimeArray {parts[0]}"
        if shape.kind == "array":
            return f"OpTypeArray {parts[0]} {self.word(shape.count)}"
        if parts:
            return f"OpType{shape.kind.title()} {parts[0]} {shape.count}"
        if shape.kind in "ui":
            return f"OpTypeInt {shape.width} {int(shape.kind == 'i')}"
        return f"OpTypeFloat {shape.width}" if shape.kind == "f" else "OpTypeBool"

    def _lay_out(self, id, shape):
        self.decorate(
            id, *filter(None, [shape.block, shape.stride and f"ArrayStride {shape.stride}"])
        )
        for index, (offset, matrix_stride, row_major) in enumerate(shape.members):
            said = [f"Offset {offset}"]
            if matrix_stride:
                said += [f"MatrixStride {matrix_stride}", "RowMajor" if row_major else "ColMajor"]
            self.annotations += [f"OpMemberDecorate {id} {index} {text}" for text in said]

    def pointer(self, storage, shape):
        return self.declare(f"OpTypePointer {storage} {self.type(shape)}")

    def constant(self, shape, value):
        return self.declare(f"OpConstant {self.type(shape)} {value}")

    def word(self, value):
        return self.constant(U32, value)

    def variable(self, storage, shape, *decorations, initializer=""):
        id = self.new_id()
        line = f"{id} = OpVariable {self.pointer(storage, shape)} {storage} {initializer}"
        if storage == "Function":
            self._locals.append(line)
        else:
            self.globals.append(line)
            self.variables[id] = storage
        self.pointees[id] = shape
        self.decorate(id, *decorations)
        return id

    def do(self, opcode, *operands):
        self._body.append(" ".join([f"Op{opcode}", *map(str, operands)]))

    def value(self, opcode, shape, *operands, id=None):
        id = id or self.new_id()
        self._body.append(" ".join([f"{id} = Op{opcode}", self.type(shape), *map(str, operands)]))
        return id

    def begin(self, label):
        self._body.append(f"{label} = OpLabel")
        self.label = label

    @contextlib.contextmanager
    def function(self, id, result, parameters=()):
        """Write a function, even in the middle of another. Yields its parameters' ids."""
        outer = self._locals, self._body, self.label
        self._locals, self._body, self.label = [], [], self.new_id()
        types = [self.type(shape) for shape in (result, *parameters)]
        ids = [self.new_id() for _ in parameters]
        signature = self.declare("OpTypeFunction " + " ".join(types))
        header = [
            f"{id} = OpFunction {types[0]} None {signature}",
            *(f"{n} = OpFunctionParameter {t}" for n, t in zip(ids, types[1:], strict=True)),
            f"{self.label} = OpLabel",
        ]
        yield ids
        self.functions += [*header, *self._locals, *self._body, "OpFunctionEnd"]
        self._locals, self._body, self.label = outer
