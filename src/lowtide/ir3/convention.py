"""What a program and its host agree on: the workgroup, the buffers and where inputs arrive."""

from __future__ import annotations

from typing import NamedTuple

from lowtide.ir3.code import Register
from lowtide.ir3.flow import Input
from lowtide.ir3.generation import REGISTER_COUNT, Generation
from lowtide.ops.expr import I32, Int
from lowtide.ops.identities import up_to

WORD_BYTES = 4
LOCAL_ID = Register("r", 0)
WORKGROUP_COUNT = Register("c", 0)


class Buffer(NamedTuple):
    contents: str  # For the reader of the assembly.
    words: int
    address: Register | None  # Its size in words is in the next constant.


def read_input(register: Register, largest: int = I32.mask) -> Int:
    return Int(I32, Input(register), (), None, up_to(largest)) if largest else I32.constant(0)


class Convention:
    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.local_size = [1, 1, 1]
        self.first_free_constant = WORKGROUP_COUNT.number + 4
        shared = generation.has_shared_registers
        self.workgroup_id = Register("r", REGISTER_COUNT) if shared else self._four_constants()
        self.buffers: list[Buffer] = []
        self.private_words = 0

    def _four_constants(self) -> Register:
        self.first_free_constant += 4
        return Register("c", self.first_free_constant - 4)

    def add_buffer(self, contents: str, words: int) -> None:
        address = None if self.generation.has_buffer_instructions else self._four_constants()
        self.buffers.append(Buffer(contents, words, address))
