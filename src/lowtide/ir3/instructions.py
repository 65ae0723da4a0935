"""Translates the instructions within a block, and the globals that they read."""

from __future__ import annotations

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import BuiltIn, Decoration, MemorySemantics, Op, StorageClass
from lowtide.ir.layout import Site
from lowtide.ir.module import Inst, name_in
from lowtide.ir3.flow import Graph
from lowtide.ir3.interface import Interface
from lowtide.ir3.memory import ATOMICS, Memory, Pointer, Variable, variables_under
from lowtide.ir3.scalars import Flattening, Scalars, compute
from lowtide.spirv.opmap import Codes

# The value of each id in one call of one function.
Locals = dict[int, Scalars | Pointer]

_WITHOUT_EFFECT = (Op.Nop, Op.Line, Op.NoLine, Op.SelectionMerge, Op.LoopMerge)
# These need a fence, which the back end does not write.
_ORDERINGS = (
    MemorySemantics.Acquire
    | MemorySemantics.Release
    | MemorySemantics.AcquireRelease
    | MemorySemantics.SequentiallyConsistent
)


class Instructions:
    def __init__(self, interface: Interface, graph: Graph) -> None:
        self.interface = interface
        self.module = interface.module
        self.graph = graph
        self.flattening = Flattening(interface.types)
        self.memory = Memory(interface, self.flattening, graph)
        self.locals: Locals = {}
        self._codes = Codes(self.module)
        self._globals: Locals = {}
        self.global_variables: list[Variable] = []

    def declare_globals(self) -> None:
        """Those of any other kind are refused only if they are used."""
        built_ins = self.interface.built_ins()
        for inst in self.module.globals:
            if inst.opcode != Op.Variable:
                continue
            shape = self.interface.pointee(inst)
            built_in = self.module.decoration(inst.result, Decoration.BuiltIn)
            if inst.result in self.interface.buffer_numbers:
                number = self.interface.buffer_numbers[inst.result]
                self._globals[inst.result] = Pointer(number, Site(shape))
            elif built_in and built_in[0] in built_ins:
                self._globals[inst.result] = self.memory.allocate(shape, built_ins[built_in[0]])
            elif inst.operands[0] == StorageClass.Private:
                self._globals[inst.result] = self._variable(inst)
        self.global_variables = variables_under(self._globals.values())

    def value(self, id: int) -> Scalars | Pointer:
        if id in self.locals:
            return self.locals[id]
        if id not in self._globals:
            inst = self.module.defs[id]
            if inst.opcode == Op.Variable:
                raise UnsupportedError("", self._why_not(inst))
            self._globals[id] = compute(
                self.flattening, inst, inst.opcode, inst.operands, self.read
            )
        return self._globals[id]

    def _why_not(self, variable: Inst) -> str:
        storage = variable.operands[0]
        if built_in := self.module.decoration(variable.result, Decoration.BuiltIn):
            return f"the ir3 back end does not have the input {name_in(BuiltIn, built_in[0])}"
        what = (
            f"{self.module.name_of(variable.result)} is in {name_in(StorageClass, storage)} memory"
        )
        if storage == StorageClass.StorageBuffer:
            return f"{what}, but is an array of buffers, which the ir3 back end does not have"
        if storage == StorageClass.PushConstant:
            return f"{what}; move it to a storage buffer with --push-constants SET,BINDING"
        return f"{what}, and the ir3 back end has only storage buffers"

    def read(self, id: int) -> Scalars:
        value = self.value(id)
        if isinstance(value, Pointer):
            raise UnsupportedError("", "the ir3 back end cannot compute with pointers")
        return value

    def _pointer(self, id: int) -> Pointer:
        value = self.value(id)
        assert isinstance(value, Pointer)
        return value

    def _variable(self, inst: Inst) -> Pointer:
        initial = self.read(inst.operands[1]) if len(inst.operands) > 1 else None
        return self.memory.allocate(self.interface.pointee(inst), initial)

    def translate(self, inst: Inst) -> None:
        if inst.opcode in _WITHOUT_EFFECT or self._codes.is_debug(inst):
            return
        result = self.locals[inst.result] = self._result(inst)
        if not isinstance(result, Pointer):
            self.graph.add(*result)

    def _result(self, inst: Inst) -> Scalars | Pointer:
        memory, (code, ids) = self.memory, self._codes.split(inst)
        if code in ATOMICS or code in (Op.AtomicLoad, Op.AtomicStore):
            return self._atomic(code, ids)
        match code:
            case Op.Variable:
                return self._variable(inst)
            case Op.CopyObject:
                return self.value(ids[0])
            case Op.AccessChain | Op.InBoundsAccessChain:
                pointer = self._pointer(ids[0])
                for id in ids[1:]:
                    pointer = memory.indexed(pointer, *self.read(id))
                return pointer
            case Op.Load:
                return memory.load(self._pointer(ids[0]))
            case Op.ArrayLength:
                return [memory.array_length(self._pointer(ids[0]), ids[1])]
            case Op.Store:
                memory.store(self._pointer(ids[0]), self.read(ids[1]))
                return ()
            case Op.CopyMemory:
                memory.store(self._pointer(ids[0]), memory.load(self._pointer(ids[1])))
                return ()
        return compute(self.flattening, inst, code, ids, self.read)

    def _atomic(self, opcode: int, ids: list[int]) -> Scalars:
        pointer = self._pointer(ids[0])
        if self.read(ids[2])[0].constant & _ORDERINGS:
            raise UnsupportedError("", "the ir3 back end has only relaxed atomics")
        first_operand = 4 if opcode == Op.AtomicCompareExchange else 3
        operands = [self.read(id)[0] for id in ids[first_operand:]]
        if opcode == Op.AtomicLoad:
            return self.memory.load(pointer)
        if opcode == Op.AtomicStore:
            self.memory.store(pointer, operands)
            return ()
        return [self.memory.atomic(opcode, pointer, operands)]
