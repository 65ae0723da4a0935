"""What a module costs, and the before and after report in shader-db's style.

The ALU count is of scalar instructions. Vectors count per component, both sides of a branch
count, a loop's body counts once, and a call counts as its callee. Moves, bitcasts, extracts, phis,
control flow and memory accesses are free. Add with carry, subtract with borrow and the wide
multiplies count once. A clamp counts twice, and so does a float division that is no reciprocal.
"""

from __future__ import annotations

import graphlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from lowtide.errors import ILL_TYPED, MalformedError
from lowtide.ir.grammar import Glsl, Op
from lowtide.ir.module import Function, Inst, Module, ids_in
from lowtide.ir.types import Shape, Types
from lowtide.ops.ieee import FORMATS
from lowtide.opt.constants import Constants
from lowtide.spirv.opmap import GLSL, Codes
from lowtide.spirv.read import read_module

# An instruction without a result is free too. Any other counts, known or not.
_FREE = {
    *(GLSL + Glsl.PackDouble2x32, GLSL + Glsl.UnpackDouble2x32),
    *(Op.AccessChain, Op.InBoundsAccessChain, Op.PtrAccessChain, Op.ArrayLength, Op.Variable),
    *(Op.Load, Op.Phi, Op.Undef, Op.Bitcast, Op.CopyObject, Op.CopyLogical, Op.Transpose),
    *(Op.CompositeConstruct, Op.CompositeExtract, Op.CompositeInsert, Op.FunctionCall),
    *(Op.VectorShuffle, Op.VectorExtractDynamic, Op.VectorInsertDynamic, Op.SampledImage),
    *(code for name, code in vars(Op).items() if name.startswith(("Atomic", "Image"))),
}
_PAIRED = {Op.IAddCarry, Op.ISubBorrow, Op.UMulExtended, Op.SMulExtended}
_CLAMPS = {GLSL + code for code in (Glsl.FClamp, Glsl.NClamp, Glsl.SClamp, Glsl.UClamp)}
_PRODUCTS = {Op.Dot, Op.MatrixTimesVector, Op.VectorTimesMatrix, Op.MatrixTimesMatrix}
# These do one step for each component of their operand.
_REDUCTIONS = {
    GLSL + code
    for name, code in vars(Glsl).items()
    if name.startswith(("Pack", "Length", "Distance"))
}


class Figures(NamedTuple):
    instructions: int  # In function bodies, as written.
    alu: int  # Summed over the entry points.
    strict_alu: int  # The same, but a pair of results counts twice where both are used.
    bytes: int


def measure(spirv: bytes) -> Figures:
    module = read_module(spirv)
    try:
        return Figures(*_Counter(module).totals(), len(spirv))
    except ILL_TYPED as error:
        raise MalformedError.ill_typed("functions") from error


class _Counter:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.types = Types(module)
        self.codes = Codes(module)
        self.constants = Constants(module, self.types, self.codes)
        self._counts: dict[int, int] = {}

    def totals(self) -> tuple[int, int, int]:
        bodies = {function.id: self._body(function) for function in self.module.functions}
        calls = {function.id: function.callees() for function in self.module.functions}
        alu, seconds = dict[int, int](), dict[int, int]()
        for id in graphlib.TopologicalSorter(calls).static_order():
            alu[id] = sum(map(self._weight, bodies[id])) + sum(alu[n] for n in calls[id])
            seconds[id] = self._second_results(bodies[id]) + sum(seconds[n] for n in calls[id])
        entries = [entry.operands[1] for entry in self.module.entry_points] or list(bodies)
        total = sum(alu[id] for id in entries)
        return sum(map(len, bodies.values())), total, total + sum(seconds[id] for id in entries)

    def _body(self, function: Function) -> list[Inst]:
        lines = Op.Line, Op.NoLine
        instructions = function.instructions()
        return [i for i in instructions if i.opcode not in lines and not self.codes.is_debug(i)]

    def _scalars(self, shape: Shape) -> int:
        if shape.id not in self._counts:  # Structs that share parts would take exponential time.
            inner = sum(self._scalars(self.types[n]) for n in shape.children if shape.storage < 0)
            is_struct = shape.opcode == Op.TypeStruct
            count = inner if is_struct else (inner or 1) * (self.types.length(shape) or 1)
            self._counts[shape.id] = count
        return self._counts[shape.id]

    def _weight(self, inst: Inst) -> int:
        code, operands = self.codes.split(inst)
        if not inst.type or code in _FREE:
            return 0
        types, shape = self.types, self.types[inst.type]
        if shape.opcode == Op.TypeStruct and code != Op.Select:
            shape = types[shape.children[0]]  # A pair of results.
        count = self._scalars(shape)
        if code == Op.FDiv and shape.scalar:
            one = FORMATS[shape.scalar.width].one
            return 2 * count - list(self.constants.of(operands[0])).count(one)
        if code in _PRODUCTS:  # One multiply-add for each term.
            return count * types.of(operands[0]).count
        if code in _REDUCTIONS or code in (Op.Any, Op.All):
            return types.of(operands[0]).count - (code < GLSL)
        return 2 * count if code in _CLAMPS else count

    def _second_results(self, body: list[Inst]) -> int:
        pairs = {inst.result: set[int]() for inst in body if inst.opcode in _PAIRED}
        if not pairs:
            return 0
        used = ids_in(body)
        for inst in body:
            for id in pairs.keys() & inst.ids():
                if inst.opcode != Op.CompositeExtract:
                    pairs[id] |= {0, 1}
                elif inst.result in used:
                    pairs[id].add(inst.operands[1])
        defs = self.module.defs
        return sum(self._weight(defs[id]) for id, members in pairs.items() if len(members) == 2)


Pairs = Mapping[str, tuple[Figures, Figures]]  # For each program: before, and after.
_TITLES = {"instructions": "instructions", "alu": "scalar ALU operations", "bytes": "bytes"}


def summary(pairs: Pairs) -> dict[str, Any]:
    """The report's figures, as plain data."""
    result: dict[str, Any] = {}
    for field in _TITLES:
        rows = [(getattr(old, field), getattr(new, field)) for old, new in pairs.values()]
        changed = [row for row in rows if row[0] != row[1]]
        result[field] = {
            "total": [sum(row[n] for row in rows) for n in (0, 1)],
            "affected": [sum(row[n] for row in changed) for n in (0, 1)],
            "helped": sum(new < old for old, new in changed),
            "hurt": sum(new > old for old, new in changed),
        }
    result["programs"] = {
        name: {"before": old._asdict(), "after": new._asdict()}
        for name, (old, new) in pairs.items()
    }
    return result


def report(pairs: Pairs) -> str:
    def change(old: int, new: int) -> str:
        percent = f"{100 * (new - old) / old:.2f}%" if old else "new" if new else "0.00%"
        return f"{old} -> {new} ({percent})"

    figures = summary(pairs)
    return "\n\n".join(
        f"total {title} in shared programs: {change(*figures[field]['total'])}\n"
        f"{title} in affected programs: {change(*figures[field]['affected'])}\n"
        f"helped: {figures[field]['helped']}\nHURT: {figures[field]['hurt']}"
        for field, title in _TITLES.items()
    )
