"""Makes a module's reciprocals and inverse square roots wrong on purpose.

Vulkan allows 2.5 ULP of error in a division and 2 in an inverse square root, and lavapipe uses
little of that. A sequence must still be right with those results at either end of the allowance.
"""

import itertools

from devtools.listing import Listing

_INFINITY = 0x7F800000
_MAGNITUDE = 0x7FFFFFFF
_SMALLEST_NORMAL = 0x00800000


def nudge(spirv, ulps):
    """Move each 32-bit `OpFDiv 1.0, x` and InverseSqrt result `ulps` floats away from zero.

    A negative count moves it toward zero. Zeros, denormals, infinities and NaNs stay as they are,
    and so does a result that would become one. The device's own error comes on top: up to half
    a ULP for lavapipe's division, so 2 stays within the allowance and 3 covers it.
    """
    listing = Listing(spirv)
    rewriter = _Rewriter(listing, ulps)
    lines = [line for i in listing.instructions for line in rewriter.rewrite(i)]
    start = next(i for i, line in enumerate(listing.instructions) if line.opcode == "OpFunction")
    return listing.assemble([*lines[:start], *rewriter.declarations, *lines[start:]])


def count_estimates(spirv):
    """The number of instructions that `nudge` moves, so that a test can see that it bites."""
    listing = Listing(spirv)
    return sum(any(_estimated(listing, instruction)) for instruction in listing.instructions)


def _estimated(listing, instruction):
    """For each component of an instruction's result, whether it is to be moved."""
    _, opcode, operands = instruction
    is_root = opcode == "OpExtInst" and operands[2] == "InverseSqrt"
    if not (is_root or opcode == "OpFDiv") or listing.scalar(operands[0]).operands != ["32"]:
        return []
    return [True] * listing.shape(operands[0])[1] if is_root else listing.ones(operands[1])


class _Rewriter:
    def __init__(self, listing, ulps):
        self.listing = listing
        self.ulps = ulps
        self.declarations = []
        self.names = (f"%nudge{number}" for number in itertools.count())
        # SPIR-V forbids declaring a scalar or vector type twice.
        self.declared = {" ".join([i.opcode, *i.operands]): i.result for i in listing.instructions}

    def declare(self, text):
        if text not in self.declared:
            self.declared[text] = next(self.names)
            self.declarations.append(f"{self.declared[text]} = {text}")
        return self.declared[text]

    def type(self, scalar, count):
        component = self.declare(scalar)
        return component if count == 1 else self.declare(f"OpTypeVector {component} {count}")

    def constant(self, values):
        uint = self.type("OpTypeInt 32 0", 1)
        parts = [self.declare(f"OpConstant {uint} {value % 2**32}") for value in values]
        if len(parts) == 1:
            return parts[0]
        vector = self.type("OpTypeInt 32 0", len(parts))
        return self.declare(f"OpConstantComposite {vector} {' '.join(parts)}")

    def rewrite(self, instruction):
        chosen = _estimated(self.listing, instruction)
        if not any(chosen):
            return [instruction]
        count, ulps = len(chosen), self.ulps
        words, flags = self.type("OpTypeInt 32 0", count), self.type("OpTypeBool", count)
        # The magnitudes that are normal before and after: one unsigned comparison tests both ends.
        lowest = _SMALLEST_NORMAL + max(0, -ulps)
        span = _INFINITY - max(0, ulps) - lowest
        step = self.constant([ulps if moved else 0 for moved in chosen])
        raw, bits, size, above, normal, moved, picked = itertools.islice(self.names, 7)
        return [
            instruction._replace(result=raw),
            f"{bits} = OpBitcast {words} {raw}",
            f"{size} = OpBitwiseAnd {words} {bits} {self.constant([_MAGNITUDE] * count)}",
            f"{above} = OpISub {words} {size} {self.constant([lowest] * count)}",
            f"{normal} = OpULessThan {flags} {above} {self.constant([span] * count)}",
            f"{moved} = OpIAdd {words} {bits} {step}",
            f"{picked} = OpSelect {words} {normal} {moved} {bits}",
            f"{instruction.result} = OpBitcast {instruction.operands[0]} {picked}",
        ]
