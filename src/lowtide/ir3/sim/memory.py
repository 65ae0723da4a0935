"""The buffers and private memory of a dispatch, and the steps that reach them."""

from __future__ import annotations

from collections.abc import Callable

from lowtide.errors import LimitError
from lowtide.ir3.sim.alu import signed
from lowtide.ir3.sim.program import Access, Instruction, Program
from lowtide.ir3.sim.registers import UNWRITTEN, Layout, Slots, Step, fault, unknown_from

_WORD = (1 << 32) - 1
_ATOMICS: dict[str, Callable[..., int]] = {
    "add": lambda old, value: old + value,
    "and": lambda old, value: old & value,
    "or": lambda old, value: old | value,
    "xor": lambda old, value: old ^ value,
    "xchg": lambda old, value: value,
    "cmpxchg": lambda old, expected, value: value if old == expected else old,
    "min": min,
    "max": max,
}


class Memory:
    def __init__(self, program: Program, buffers: list[list[int]], layout: Layout) -> None:
        self.buffers = buffers
        self.private: dict[int, int] = {}
        self._private_words = program.private_bytes // 4
        self._layout = layout
        # Buffer n is at (n + 1) * spacing, so that neither null nor an overrun is in a buffer.
        # On a6xx both words of an address matter, and the low one carries after 16 bytes.
        self._spacing = (1 << 40) - 16 if program.is_a6xx else (1 << 32) // (len(buffers) + 1) & ~3
        for number, (declared, words) in enumerate(zip(program.buffers, buffers, strict=True)):
            if 8 * len(words) > self._spacing:
                raise LimitError(f"buffer {number}", "too large for the simulator's address space")
            if declared.address:
                high, low = divmod((number + 1) * self._spacing, 1 << 32)
                layout.preset(declared.address, low, high if program.is_a6xx else len(words))

    def step(self, instruction: Instruction, access: Access) -> Step:
        results = [self._layout.slot(result) for result in instruction.results]
        if access.action == "size":
            unknown = unknown_from(instruction.line)
            size = (len(self.buffers[access.buffer]), unknown, unknown)

            def query(slots: Slots) -> None:
                for slot, value in zip(results, size, strict=True):
                    slots[slot] = value

            return query

        count = len(access.values) if access.action == "store" else len(results)
        locate = self._locator(instruction, access, count)
        values = [self._layout.known(instruction, value) for value in access.values]

        def load(slots: Slots) -> None:
            words, first = locate(slots)
            for index, slot in enumerate(results, first):
                slots[slot] = words[index]

        def load_private(slots: Slots) -> None:
            for index, slot in enumerate(results, locate(slots)[1]):
                slots[slot] = self.private.get(index, UNWRITTEN)
                if slots[slot] == UNWRITTEN:
                    raise fault(instruction, f"private word {index} is read before it is written")

        def store(slots: Slots) -> None:
            words, first = locate(slots)
            for index, read in enumerate(values, first):
                words[index] = read(slots)

        def atomic(slots: Slots) -> None:
            words, index = locate(slots)
            operands = [words[index], *(read(slots) for read in values)]
            slots[results[0]] = operands[0]
            if access.signed:
                operands = [signed(operand, 32) for operand in operands]
            words[index] = _ATOMICS[access.action](*operands) & _WORD

        if access.action == "load":
            return load_private if access.space == "private" else load
        return store if access.action == "store" else atomic

    def _locator(
        self, instruction: Instruction, access: Access, count: int
    ) -> Callable[[Slots], tuple[list[int] | dict[int, int], int]]:
        """A function that finds the memory, and the first of `count` words in it."""
        parts = [self._layout.known(instruction, part) for part in access.address]

        def within(index: int, size: int, name: str) -> int:
            if not 0 <= index <= size - count:
                reached = index if index < 0 else index + count - 1
                raise fault(instruction, f"word {reached} is outside {name}, of {size} words")
            return index

        def byte_address(slots: Slots) -> int:
            address = access.offset + sum(read(slots) << 32 * n for n, read in enumerate(parts))
            if address % 4:
                raise fault(instruction, f"address {address:#x} is not a multiple of 4")
            return address

        def in_buffer(slots: Slots) -> tuple[list[int], int]:
            words = self.buffers[access.buffer]
            return words, within(parts[0](slots), len(words), f"buffer {access.buffer}")

        def in_global(slots: Slots) -> tuple[list[int], int]:
            address = byte_address(slots)
            region, offset = divmod(address, self._spacing)
            if not 1 <= region <= len(self.buffers):
                raise fault(instruction, f"address {address:#x} is outside every buffer")
            words = self.buffers[region - 1]
            return words, within(offset // 4, len(words), f"buffer {region - 1}")

        def in_private(slots: Slots) -> tuple[dict[int, int], int]:
            return self.private, within(byte_address(slots) // 4, self._private_words, "@pvtmem")

        if access.space == "private":
            return in_private
        return in_buffer if access.space == "buffer" else in_global
