"""A parser, simulator and hazard checker for ir3 assembly, in the format of Mesa's `computerator`.

They judge the emitter, so they read only its text and share no logic with it.

    program = parse(text, "a6xx")    # or "a3xx"
    hazards = find_hazards(program)  # [Hazard(line, kind, message), ...]
    buffers = run(program, [[7, 9], [0, 0]], workgroups=(1, 1, 1), approximation="high")

`parse` raises `MalformedError` for text that breaks Mesa's grammar or an operand limit, and
`UnsupportedError` for what is not modelled: textures, barriers, workgroup memory, relative
addressing, multiple moves, writes to shared registers, and memory access narrower than a word.

`run` gives the values and ignores timing; `find_hazards` checks the timing on every path. A
program is right only if it passes both. `run` raises `SimulationError` when a program reads an
unwritten register, leaves its memory, or passes the step limit. Where the hardware's result is not
known, the register is marked unknown. The mark spreads to everything computed from it, except
through the side of a `sel` that is not chosen, and fails the run at a store, address or branch.

Mesa has no storage buffers on a3xx, so there the convention is lowtide's own: `@buf N (c2.x)` puts
the buffer's byte address in `c2.x` and its size in words in `c2.y`, and `ldg`, `stg` and `atomic.g`
take an address in one register.

The model follows Mesa's source. It has not been compared with an Adreno.
"""

from lowtide.ir3.sim.approximate import Approximation
from lowtide.ir3.sim.hazards import find_hazards
from lowtide.ir3.sim.machine import run
from lowtide.ir3.sim.parser import parse
from lowtide.ir3.sim.program import Hazard, Program, SimulationError

__all__ = ["Approximation", "Hazard", "Program", "SimulationError", "find_hazards", "parse", "run"]
