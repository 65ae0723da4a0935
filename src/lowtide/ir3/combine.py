"""Deletes dead instructions, and makes one three-source instruction of two where ir3 has it."""

from __future__ import annotations

from collections import Counter

from lowtide.ir3.code import Block, Instruction, Location, Register, Temporary
from lowtide.ir3.generation import Generation
from lowtide.ir3.operands import fits_bitwise_triple

# By the outer instruction and the inner. mad.f32 rounds its product, so no result changes.
_MULTIPLY_ADDS = {("add.f", "mul.f"): "mad.f32", ("add.u", "mul.s24"): "mad.s24"}
_BITWISE = {
    ("and.b", "shr.b"): "shrm",
    ("and.b", "shl.b"): "shlm",
    ("or.b", "shr.b"): "shrg",
    ("or.b", "shl.b"): "shlg",
    ("or.b", "and.b"): "andg",
}


def combine(blocks: list[Block], generation: Generation) -> None:
    uses = _delete_dead_code(blocks)
    for block in blocks:
        # The instructions whose result has just one reader.
        private: dict[Location | int, Instruction] = {}
        for outer in block.code:
            for position, source in enumerate(outer.sources):
                inner = private.get(source.value)
                if inner and _absorb(outer, position, inner, generation):
                    break
            private.update({r: outer for r in outer.results if uses[r] == 1})
    _delete_dead_code(blocks)


def _absorb(outer: Instruction, position: int, inner: Instruction, generation: Generation) -> bool:
    pair = outer.opcode, inner.opcode
    if pair not in _MULTIPLY_ADDS and not (pair in _BITWISE and generation.has_bitwise_triples):
        return False
    (a, b), through, c = inner.sources, outer.sources[position], outer.sources[1 - position]
    if pair in _BITWISE:
        # The count, or the mask, comes first.
        fits = all(map(fits_bitwise_triple, (b, a, c), range(3)))
        opcode, sources = _BITWISE[pair], [b, a, c]
    else:
        fits = not any(source.absolute for source in (a, b, c, through))
        opcode, sources = _MULTIPLY_ADDS[pair], [a.negated() if through.negate else a, b, c]
    if fits:
        outer.opcode, outer.sources = opcode, sources
    return fits


def _has_effect(instruction: Instruction) -> bool:
    return instruction.writes_memory or isinstance(instruction.results[0], Register)


def _delete_dead_code(blocks: list[Block]) -> Counter[Location]:
    """Returns the number of readers of each temporary."""
    needs: dict[Location, list[Temporary]] = {}
    work: list[Temporary] = []
    for block in blocks:
        for phi, inputs in block.phis.items():
            needs[phi] = [value for value in inputs.values() if isinstance(value, Temporary)]
        for instruction in block.code:
            if _has_effect(instruction):
                work += instruction.temporaries()
            else:
                needs[instruction.results[0]] = instruction.temporaries()
    uses = Counter[Location]()
    while work:
        temporary = work.pop()
        uses[temporary] += 1
        work += needs.pop(temporary, ())
    for block in blocks:
        block.phis = {phi: inputs for phi, inputs in block.phis.items() if uses[phi]}
        block.code = [i for i in block.code if _has_effect(i) or uses[i.results[0]]]
    return uses
