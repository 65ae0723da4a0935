"""Proofs of the rules for doubles that one query cannot settle.

No solver gets through its own product, quotient or root at 53 bits, and its sum takes minutes. So
these proofs start from IEEE 754's definition, which `definition.py` states: the exact result,
rounded once. Only zeros, infinities and NaNs are compared with the solver's arithmetic.
"""

from lowtide.prove.lemmas.softfloat import add, divide, multiply, root, scale

__all__ = ["add", "divide", "multiply", "root", "scale"]
