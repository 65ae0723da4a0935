"""Buffers, push constants, shared memory and varyings whose types the target lacks.

`variables` gives each such variable a *root*: a new declaration, and a way to load and store a
number in it. `access` follows pointers from the roots without writing any instruction, and splits
each load and store into numbers. The roots are:

- `typed`: the same structs and arrays with other numbers in them, where that keeps every offset;
- `words`: a flat array of 32-bit words, which can stand for any layout;
- `stage`: a varying.
"""

from lowtide.passes.memory.access import Memory
from lowtide.passes.memory.variables import Roots

__all__ = ["Memory", "Roots"]
