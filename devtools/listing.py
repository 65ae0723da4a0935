"""A module as SPIRV-Tools disassembles it, for tools that must not rely on lowtide's reader."""

import re
from typing import NamedTuple

from devtools.shaders import assemble, disassemble

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\S+', re.DOTALL)
_OPCODE = re.compile(r"Op[A-Z]\w*")


class Instruction(NamedTuple):
    """`operands` starts with the result's type, if the instruction has one."""

    result: str
    opcode: str
    operands: list[str]

    def __str__(self):
        return " ".join([*([self.result, "="] if self.result else []), self.opcode, *self.operands])


def parse(text):
    """The instructions in assembly that has no comments."""
    instructions = []
    result = ""
    for token in _TOKEN.findall(text):
        if token == "=":
            result = instructions[-1].operands.pop()
        elif _OPCODE.fullmatch(token):
            instructions.append(Instruction(result, token, []))
            result = ""
        else:
            instructions[-1].operands.append(token)
    return instructions


class Listing:
    """A module's instructions, and each id's definition."""

    def __init__(self, spirv):
        self.version = f"spv1.{spirv[5] if spirv[0] == 3 else spirv[6]}"
        self.instructions = parse(disassemble(spirv, "--raw-id", "--no-header"))
        self.definitions = {i.result: i for i in self.instructions if i.result}

    def assemble(self, instructions):
        """A module of this version from `instructions`, or from lines of assembly."""
        return assemble("\n".join(map(str, instructions)), self.version)

    def type_of(self, value):
        return self.definitions[value].operands[0]

    def shape(self, type_id):
        """(columns, rows) of a matrix, (1, n) of a vector and (1, 1) of anything else."""
        _, opcode, operands = self.definitions[type_id]
        if opcode == "OpTypeMatrix":
            return int(operands[1]), self.shape(operands[0])[1]
        return 1, int(operands[1]) if opcode == "OpTypeVector" else 1

    def scalar(self, type_id):
        """The definition of a scalar or vector type's component."""
        definition = self.definitions[type_id]
        is_vector = definition.opcode == "OpTypeVector"
        return self.definitions[definition.operands[0]] if is_vector else definition

    def ones(self, value):
        """For each component of a float value, whether it is the constant 1."""
        _, opcode, operands = self.definitions[value]
        if opcode in ("OpConstantComposite", "OpCompositeConstruct"):
            return [one for part in operands[1:] for one in self.ones(part)]
        is_one = opcode == "OpConstant" and operands[1] in ("1", "0x1p+0")  # Halves print in hex.
        return [is_one] * self.shape(operands[0])[1]
