"""Proofs of the rules for doubles that one query cannot settle.

No solver gets through IEEE 754's product, quotient or root at 53 bits. So those proofs start from
the standard's definition, which `definition.py` states: the exact result, rounded once.
"""

from lowtide.prove.lemmas.softfloat import add, divide, multiply, root, scale

__all__ = ["add", "divide", "multiply", "root", "scale"]
