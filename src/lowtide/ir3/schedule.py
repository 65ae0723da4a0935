"""Orders a block's instructions so that independent work fills the delay slots.

It is a list scheduler: of the instructions that would stall least, it takes the one with the
longest chain still behind it. It looks only `window` instructions past the oldest that is left,
which bounds both its own time and the registers that running ahead can cost.
"""

from __future__ import annotations

from lowtide.ir3.code import LONGEST_DELAY, PREDICATE, Category, Instruction, Location, Register

# Guesses at how long (ss) and (sy) would wait. They guide the order and nothing else.
_SPECIAL_LATENCY, _MEMORY_LATENCY = 10, 20

# For each instruction, those that must follow it, with the cycles that should lie between.
_Followers = list[list[tuple[int, int]]]


def _latency(producer: Instruction, consumer: Instruction, position: int) -> int:
    if producer.is_alu:
        return consumer.delay(position)
    return _SPECIAL_LATENCY if producer.category == Category.SPECIAL else _MEMORY_LATENCY


def _dependencies(code: list[Instruction]) -> _Followers:
    followers: _Followers = [[] for _ in code]
    # Memory counts as one more location, None, since any two buffers may be the same.
    writers: dict[Location | int | None, int] = {}
    readers: dict[Location | int | None, list[int]] = {}
    for index, instruction in enumerate(code):
        for position, (value, _, _) in enumerate(instruction.sources):
            if value in writers:
                latency = _latency(code[writers[value]], instruction, position)
                followers[writers[value]].append((index, latency))
            if isinstance(value, Register):
                readers.setdefault(value, []).append(index)
        if instruction.is_load:
            if None in writers:
                followers[writers[None]].append((index, 0))
            readers.setdefault(None, []).append(index)
        for written in (*instruction.results, *[None] * instruction.writes_memory):
            earlier = readers.pop(written, []) + ([writers[written]] if written in writers else [])
            for other in earlier:
                if other != index:
                    followers[other].append((index, 0))
            writers[written] = index
    return followers


def schedule(code: list[Instruction], window: int) -> list[Instruction]:
    followers = _dependencies(code)
    waiting = [0] * len(code)
    chain = [LONGEST_DELAY if PREDICATE in i.results else 0 for i in code]
    for index in reversed(range(len(code))):
        for follower, latency in followers[index]:
            waiting[follower] += 1
            chain[index] = max(chain[index], 1 + latency + chain[follower])

    earliest = [0] * len(code)
    pending = list(range(min(window, len(code))))
    admitted, cycle = len(pending), 0
    order: list[Instruction] = []
    while pending:
        cycle, _, index = min(
            (max(earliest[n], cycle), -chain[n], n) for n in pending if not waiting[n]
        )
        order.append(code[index])
        cycle += code[index].is_alu
        for follower, latency in followers[index]:
            waiting[follower] -= 1
            earliest[follower] = max(earliest[follower], cycle + latency)
        pending.remove(index)
        limit = min(len(code), (pending[0] if pending else admitted) + window)
        pending += range(admitted, limit)
        admitted = max(admitted, limit)
    return order
