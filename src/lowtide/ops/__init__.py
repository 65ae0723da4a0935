"""What operations mean. Importing the package declares all of them."""

from lowtide.ops import boundary, convert, floating, identities, integer, languages, machine, order

__all__ = [
    "boundary",
    "convert",
    "floating",
    "identities",
    "integer",
    "languages",
    "machine",
    "order",
]
