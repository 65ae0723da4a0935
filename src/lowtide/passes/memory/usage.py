"""What the functions do with each global variable, where that decides its new form."""

from __future__ import annotations

from collections import defaultdict

from lowtide.ir.grammar import Op
from lowtide.ir.types import Shape
from lowtide.passes.job import Job

CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
ATOMICS = frozenset(code for name, code in vars(Op).items() if name.startswith("Atomic"))
# The atomics that compare, and whether they take their operands as signed.
ORDERED = {Op.AtomicSMin: True, Op.AtomicSMax: True, Op.AtomicUMin: False, Op.AtomicUMax: False}
_MOVED_POINTERS = {Op.Load: 1, Op.Store: 1, Op.CopyMemory: 2}
_PASSING = (Op.FunctionCall, Op.Select, Op.Phi, Op.PtrAccessChain, Op.ReturnValue)


class Usage:
    def __init__(self) -> None:
        self.orders: set[bool] = set()  # The values of ORDERED that its atomics have.
        self.has_wrong_sign = False  # Such an atomic disagrees with the type that it works on.
        self.around_atomics: set[Shape] = set()  # The composites that hold an atomic's number.
        self.moved: set[Shape] = set()  # The types that are loaded or stored.
        self.escapes = False  # A pointer into it goes where `access` cannot follow.

    @property
    def has_untyped_atomics(self) -> bool:
        """In WGSL an atomic is a type, which no vector holds and nothing copies."""
        return any(s.opcode == Op.TypeVector or s in self.moved for s in self.around_atomics)


def find_usage(job: Job) -> dict[int, Usage]:
    types = job.types
    usages: dict[int, Usage] = defaultdict(Usage)
    # For each pointer, its variable and the types on the way from there.
    trails = {
        inst.result: (inst.result, [job.carriers.pointee(inst)])
        for inst in job.module.globals
        if inst.opcode == Op.Variable
    }
    for function in job.module.functions:
        for inst in function.instructions():
            opcode, operands = inst.opcode, inst.operands
            if opcode in _MOVED_POINTERS:
                for trail in filter(None, map(trails.get, operands[: _MOVED_POINTERS[opcode]])):
                    usages[trail[0]].moved.add(trail[1][-1])
            elif opcode in _PASSING:
                for trail in filter(None, map(trails.get, operands)):
                    usages[trail[0]].escapes = True
            elif not operands or operands[0] not in trails:
                continue
            elif opcode in CHAINS or opcode == Op.CopyObject:
                variable, shapes = trails[operands[0]]
                for index in operands[1:]:
                    shapes = [*shapes, types.part(shapes[-1], types.literal(index) or 0)]
                trails[inst.result] = variable, shapes
            elif opcode in ATOMICS:
                variable, shapes = trails[operands[0]]
                usage = usages[variable]
                usage.around_atomics.update(shapes[:-1])
                if opcode in ORDERED:
                    usage.orders.add(ORDERED[opcode])
                    usage.has_wrong_sign |= ORDERED[opcode] != shapes[-1].signed
    return usages
