"""What differs between the Adreno generations, from Mesa's ir3_compiler.c and computerator."""

from __future__ import annotations

from typing import NamedTuple

REGISTER_COUNT = 192  # r0.x to r47.w. The shared registers follow.
MAX_BRANCH_STACK = 64
MAX_INVOCATIONS = 1024


class Generation(NamedTuple):
    name: str
    constant_count: int
    max_buffers: int
    branch_reach: int  # In instructions.
    has_buffer_instructions: bool = False  # Without them, buffers are reached by address.
    has_private_memory: bool = False
    has_shared_registers: bool = False
    has_bitwise_triples: bool = False  # shrm, shlm, shrg, shlg and andg.
    has_nop_field: bool = False


GENERATIONS = {
    # Each buffer takes four constants for its address and size. 64 leave most of them free.
    "a3xx": Generation("a3xx", constant_count=4 * 512, max_buffers=64, branch_reach=1 << 15),
    "a6xx": Generation(
        "a6xx",
        constant_count=4 * 256,
        max_buffers=4,
        branch_reach=1 << 31,
        has_buffer_instructions=True,
        has_private_memory=True,
        has_shared_registers=True,
        has_bitwise_triples=True,
        has_nop_field=True,
    ),
}
