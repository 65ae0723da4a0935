"""Counts a module's scalar ALU instructions, from its disassembly.

Vectors count per component, both sides of a branch count, a loop's body counts once, and a call
counts as its callee. Moves, bitcasts, extracts, phis, control flow and memory accesses are free.
Add with carry, subtract with borrow and the wide multiplies count once. A clamp counts twice, and
so does a float division that is not a reciprocal. The strict count differs in one way: an
instruction with a pair of results counts twice where both are used.
"""

import functools
import math
from collections import Counter, defaultdict
from typing import NamedTuple

from devtools.listing import Listing

# Instructions that have no result are free too. Anything else counts, known or not.
_FREE = {
    "OpAccessChain",
    "OpArrayLength",
    "OpBitcast",
    "OpCompositeConstruct",
    "OpCompositeExtract",
    "OpCompositeInsert",
    "OpCopyLogical",
    "OpCopyObject",
    "OpFunctionParameter",
    "OpInBoundsAccessChain",
    "OpLabel",
    "OpLoad",
    "OpPhi",
    "OpPtrAccessChain",
    "OpTranspose",
    "OpUndef",
    "OpVariable",
    "OpVectorExtractDynamic",
    "OpVectorInsertDynamic",
    "OpVectorShuffle",
    "PackDouble2x32",
    "UnpackDouble2x32",
}
_FREE_PREFIXES = ("OpAtomic", "OpImage", "OpSampledImage")
_PAIRED = {"OpIAddCarry", "OpISubBorrow", "OpUMulExtended", "OpSMulExtended"}
_CLAMPS = {"FClamp", "NClamp", "SClamp", "UClamp"}
_PRODUCTS = {"OpDot", "OpMatrixTimesVector", "OpVectorTimesMatrix", "OpMatrixTimesMatrix"}


class Cost(NamedTuple):
    alu: int
    strict: int


def cost(spirv, baseline=None, entry=None):
    """The cost of an entry point (by default the first), net of `baseline`'s if one is given."""
    ours = _Counter(spirv).entry_point(entry)
    base = cost(baseline, entry=entry) if baseline else Cost(0, 0)
    second_results = ours.pop(_SECOND_RESULT, 0)
    return Cost(ours.total() - base.alu, ours.total() + second_results - base.strict)


def breakdown(spirv, entry=None):
    """Instruction name -> its part of the ALU count."""
    counts = _Counter(spirv).entry_point(entry)
    counts.pop(_SECOND_RESULT, None)
    return counts


_SECOND_RESULT = "second result"


class _Counter:
    def __init__(self, spirv):
        self.listing = Listing(spirv)
        self.bodies = {}
        self.users = defaultdict(list)
        self.function = functools.cache(self._function)
        body = None
        for instruction in self.listing.instructions:
            if instruction.opcode == "OpFunction":
                body = self.bodies[instruction.result] = []
            elif body is not None and not self._is_debug(instruction):
                body.append(instruction)
                for operand in instruction.operands:
                    self.users[operand].append(instruction)

    def _is_debug(self, instruction):
        if not instruction.opcode.startswith("OpExtInst"):
            return False
        (instruction_set,) = self.listing.definitions[instruction.operands[1]].operands
        return instruction_set.startswith('"NonSemantic.')

    def entry_point(self, name):
        for _, opcode, operands in self.listing.instructions:
            if opcode == "OpEntryPoint" and name in (None, operands[2].strip('"')):
                return self.function(operands[1])
        raise LookupError(f"no entry point {name}")

    def _function(self, function):
        counts = Counter()
        for instruction in self.bodies[function]:
            result, opcode, operands = instruction
            name = operands[2] if opcode == "OpExtInst" else opcode
            if opcode == "OpFunctionCall":
                counts += self.function(operands[1])
            elif result and name not in _FREE and not name.startswith(_FREE_PREFIXES):
                counts[name] += self._weight(name, operands)
                if name in _PAIRED:
                    counts[_SECOND_RESULT] += self._pairs_used(instruction)
        return counts

    def _components(self, type_id):
        _, opcode, operands = self.listing.definitions[type_id]
        # A structure here is a pair of results, and its first member gives their length.
        return math.prod(self.listing.shape(operands[0] if opcode == "OpTypeStruct" else type_id))

    def _weight(self, name, operands):
        listing = self.listing
        if name == "OpSelect":
            return self._leaves(operands[0])
        components = self._components(operands[0])
        if name in _CLAMPS:
            return 2 * components
        if name == "OpFDiv":
            return 2 * components - sum(listing.ones(operands[1]))
        if name in _PRODUCTS:  # One multiply-add for each term.
            columns, rows = listing.shape(listing.type_of(operands[1]))
            return components * (columns if name.startswith("OpMatrix") else rows)
        if name in ("OpAny", "OpAll"):
            return self._components(listing.type_of(operands[1])) - 1
        if name.startswith("Pack") or name in ("Length", "Distance"):
            return self._components(listing.type_of(operands[3]))
        return components

    def _leaves(self, type_id):
        """The number of scalars in a value of any type."""
        _, opcode, operands = self.listing.definitions[type_id]
        if opcode == "OpTypeStruct":
            return sum(map(self._leaves, operands))
        if opcode == "OpTypeArray":
            length = self.listing.definitions[operands[1]].operands[1]
            return int(length) * self._leaves(operands[0])
        return math.prod(self.listing.shape(type_id))

    def _pairs_used(self, instruction):
        """The number of components whose low and high results are both used."""
        everything = set(range(self._components(instruction.operands[0])))
        used = {"0": set(), "1": set()}
        for user in self.users[instruction.result]:
            if user.opcode != "OpCompositeExtract":
                return len(everything)
            if self.users[user.result]:
                member, *component = user.operands[2:]
                used[member] |= {int(component[0])} if component else everything
        return len(used["0"] & used["1"])
