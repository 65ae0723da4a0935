"""Finds the constants in a value, through arithmetic, variables and calls.

glslang keeps locals in variables and passes arguments by pointer, which hides constant divisors
and bounds. A variable that is stored once holds that value wherever its contents are defined at
all. Specialization constants are unknown: the application may change them.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from lowtide.ir.grammar import ExecutionMode, Op, StorageClass
from lowtide.ir.module import Inst, Module
from lowtide.ir.types import Types
from lowtide.ops.convert import resized
from lowtide.ops.expr import BOOL, F16, Int, Value
from lowtide.spirv.opmap import SPELLINGS, Codes, operation_for

Components = Sequence[int | None]
# Longer chains than this are not followed, which keeps the search shallow.
MAX_DEPTH = 40
CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
FLOAT_MODES = (ExecutionMode.RoundingModeRTZ, ExecutionMode.DenormFlushToZero)
_LISTS = (Op.ConstantComposite, Op.CompositeConstruct)
_OWN_STORAGE = (StorageClass.Function, StorageClass.Private)
_ESCAPING = {Op.Variable, Op.FunctionParameter, Op.Function}


class PointerUses:
    """Who writes each variable and pointer parameter, and what each parameter is given."""

    def __init__(self, module: Module, codes: Codes) -> None:
        self.stores: dict[int, list[tuple[int, int]]] = {}  # The value, and its block.
        self.arguments: dict[int, list[int]] = {}
        self.escaped: set[int] = set()  # May be written in some other way.
        parameters = {function.id: function.parameters for function in module.functions}
        # Writing through a chain, or through a parameter, writes what it was made from.
        sources: dict[int, list[int]] = {}
        others: list[Inst] = []
        for function in module.functions:
            for block in function.blocks:
                for inst in block.instructions:
                    opcode, operands = inst.opcode, inst.operands
                    if opcode == Op.Store:
                        self.stores.setdefault(operands[0], []).append((operands[1], block.label))
                        self.escaped.add(operands[1])
                    elif opcode in CHAINS:
                        sources[inst.result] = operands[:1]
                    elif opcode == Op.FunctionCall:
                        for parameter, argument in zip(
                            parameters[operands[0]], operands[1:], strict=True
                        ):
                            self.arguments.setdefault(parameter.result, []).append(argument)
                    elif opcode != Op.Load:
                        others.append(inst)
        # Only a pointer or a function can escape. Few instructions have one, even as a literal.
        variables = (inst.result for inst in module.defs.values() if inst.opcode in _ESCAPING)
        candidates = {*variables, *sources}
        for inst in others:
            if not candidates.isdisjoint(inst.operands) and not codes.is_debug(inst):
                self.escaped.update(inst.ids())
        # Another module, or an instruction that takes a function, may call these with anything.
        self.open_parameters = {
            parameter.result
            for function in module.functions
            if function.id in self.escaped or module.decorations(function.id)
            for parameter in function.parameters
        }
        self.escaped |= self.open_parameters
        sources |= self.arguments
        work = [pointer for pointer in sources if pointer in self.stores or pointer in self.escaped]
        while work:
            for source in sources.get(work.pop(), ()):
                if source not in self.escaped:
                    self.escaped.add(source)
                    work.append(source)

    def only_store(self, variable: Inst) -> tuple[int, int] | None:
        """The one value that a variable is ever given, and the block (0 for an initializer)."""
        if variable.operands[0] not in _OWN_STORAGE or variable.result in self.escaped:
            return None
        given = self.stores.get(variable.result, []) + [(v, 0) for v in variable.operands[1:]]
        return given[0] if len(given) == 1 else None


class Constants:
    def __init__(self, module: Module, types: Types, codes: Codes) -> None:
        self.module = module
        self.types = types
        self.codes = codes
        self._has_modes = any(mode.operands[1] in FLOAT_MODES for mode in module.modes)
        self._found: dict[int, Components] = {}

    @cached_property
    def pointers(self) -> PointerUses:
        return PointerUses(self.module, self.codes)

    def of(self, value: int, depth: int = 0) -> Components:
        """The bits of each component of a scalar or vector, or None where they are unknown."""
        found = self._found.get(value)
        if found is None:
            inst = self.module.defs[value]
            shape = self.types[inst.type]
            found = self._found[value] = [None] * shape.count  # Also ends a cycle.
            if shape.is_leaf and shape.scalar and depth < MAX_DEPTH:
                worked_out = self._work_out(inst, shape.count, depth + 1)
                if worked_out and len(worked_out) == shape.count:
                    found = self._found[value] = worked_out
        return found

    def _work_out(self, inst: Inst, count: int, depth: int) -> Components | None:
        opcode, operands = inst.opcode, inst.operands
        if opcode == Op.ConstantNull:
            return [0] * count
        if opcode in (Op.Constant, Op.ConstantTrue, Op.ConstantFalse):
            return [self.types.literal(inst.result)]
        if opcode == Op.Load:
            return self._contents(operands[0], depth)
        if opcode == Op.FunctionParameter:
            return self._agreed([self.of(given, depth) for given in self._given(inst)])
        return self.fold(*self.codes.split(inst), inst.type, depth)

    def fold(
        self, code: int, operands: list[int], type_id: int, depth: int = 0
    ) -> Components | None:
        """What an instruction gives, as far as its operands are known."""
        if code in (Op.ConstantComposite, Op.CompositeConstruct, Op.CopyObject):
            return [bits for operand in operands for bits in self.of(operand, depth)]
        if code == Op.CompositeExtract:
            return self._extract(operands[0], operands[1:], depth)
        if code == Op.CompositeInsert and len(operands) == 3:
            whole = list(self.of(operands[1], depth))
            whole[operands[2]] = self.of(operands[0], depth)[0]
            return whole
        if code == Op.VectorShuffle:
            both = [*self.of(operands[0], depth), *self.of(operands[1], depth)]
            return [both[index] if index < len(both) else None for index in operands[2:]]
        if code == Op.Bitcast and self.types.of(operands[0]).count == self.types[type_id].count:
            return self.of(operands[0], depth)
        if code not in SPELLINGS and code not in (Op.Select, Op.LogicalEqual):
            return None
        columns = []
        for operand in reversed(operands):  # The last is most often a constant or not at all.
            columns.append(self.of(operand, depth))
            if None in columns[-1]:
                return None
        columns.reverse()
        return [
            self._compute(code, operands, [c[n % len(c)] or 0 for c in columns], type_id)
            for n in range(self.types[type_id].count)
        ]

    def _compute(self, code: int, operands: list[int], bits: list[int], type_id: int) -> int | None:
        if code == Op.Select:
            return bits[1] if bits[0] else bits[2]
        if code == Op.LogicalEqual:
            return int(bits[0] == bits[1])
        result = self.types[type_id].scalar
        scalars = [self.types.of(operand).scalar or BOOL for operand in operands]
        args: list[Value] = [scalar.constant(n) for scalar, n in zip(scalars, bits, strict=True)]
        op = result and operation_for(code, result.width)
        if not result or not op:
            return None
        # An option or an execution mode may name another rounding than the meaning's.
        if (
            op.native == "approximates"
            or result is F16
            or (op.native != "exact" and self._has_modes)
        ):
            return None
        if SPELLINGS[code].swapped:
            args.reverse()
        if (width := op.width_of(args)) not in op.widths:
            return None
        expected = op.signature(width)[0]
        folded = op(
            *(
                resized(arg, type.width) if isinstance(arg, Int) else arg
                for arg, type in zip(args, expected, strict=True)
            )
        )
        return None if folded.constant is None else folded.constant & result.mask

    def _extract(self, whole: int, path: Sequence[int], depth: int) -> Components | None:
        for index in path:
            inst = self.module.defs[whole]
            if self.types[inst.type].opcode == Op.TypeVector:
                return self.of(whole, depth)[index : index + 1]
            if inst.opcode not in _LISTS or index >= len(inst.operands):
                return None
            whole = inst.operands[index]
        return self.of(whole, depth)

    def _contents(self, pointer: int, depth: int) -> Components | None:
        inst = self.module.defs[pointer]
        if self.types[inst.type].storage not in _OWN_STORAGE or depth >= MAX_DEPTH:
            return None
        if inst.opcode == Op.Variable:
            store = self.pointers.only_store(inst)
            return store and self.of(store[0], depth)
        if inst.opcode in CHAINS:
            base = self.module.defs[inst.operands[0]]
            path = [self.types.literal(index) for index in inst.operands[1:]]
            if base.opcode == Op.Variable and None not in path:
                store = self.pointers.only_store(base)
                return store and self._extract(store[0], [n or 0 for n in path], depth)
        elif inst.opcode == Op.FunctionParameter:
            return self._agreed([self._contents(p, depth + 1) for p in self._given(inst)])
        return None

    def _given(self, parameter: Inst) -> list[int]:
        if parameter.result in self.pointers.open_parameters:
            return []
        return self.pointers.arguments.get(parameter.result, [])

    @staticmethod
    def _agreed(candidates: Sequence[Components | None]) -> Components | None:
        return candidates[0] if candidates and all(c == candidates[0] for c in candidates) else None
