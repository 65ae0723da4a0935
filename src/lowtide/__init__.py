"""Rewrites the arithmetic a GPU lacks into arithmetic it has: SPIR-V in, SPIR-V out."""

from lowtide.errors import LowtideError

__version__ = "0.1.0"
__all__ = ["LowtideError"]
