"""Seeded operands for any operation, as bit patterns: the edges of each type, and random ones."""

import functools
import itertools
import math
import random

import numpy as np

from lowtide.ops.expr import Float


def to_number(bits, width):
    return float(np.array(bits, f"u{width // 8}").view(f"f{width // 8}")[()])


def to_bits(number, width):
    """The nearest float's bits."""
    with np.errstate(over="ignore"):
        return int(np.array(number, f"f{width // 8}").view(f"u{width // 8}"))


@functools.cache
def corners(type):
    """The few values of which every pair is worth trying."""
    sign = 1 << type.width - 1
    if type.kind is not Float:
        numbers = 0, 1, 2, 7, type.width, sign - 1, sign, sign + 1, -2, -1
        return sorted({n & type.mask for n in numbers})
    infinity = to_bits(math.inf, type.width)
    sizes = 0, 1, infinity & -infinity, to_bits(1.0, type.width), infinity - 1, infinity, sign - 1
    return [size | negative for size in sizes for negative in (0, sign)]


@functools.cache
def edges(type):
    """Values on and beside the points where a rounding, a range or a word changes."""
    if type.kind is not Float:
        powers = [1 << n for n in range(type.width)]
        ties = [2049, 2051, 65504, 65520, 2**24 + 1, 2**24 + 3, 2**53 + 1, 2**63 + 2**39]
        centres = [n * sign for n in powers + ties for sign in (1, -1)]
    else:
        exponents = -150, -149, -126, -25, -24, -14, 7, 8, 10, 15, 16, 23, 31, 32, 52, 63, 64, 128
        numbers = [0.5, 1.5, 2.5, 1 + 2**-11, 1 + 2**-24, 2**-14 - 2**-25, 129.0, 65504.0, 65520.0]
        numbers += [2.0**n for n in exponents]
        centres = [to_bits(x * sign, type.width) for x in numbers for sign in (1, -1)]
    return sorted({n + step & type.mask for n in centres + corners(type) for step in (-1, 0, 1)})


def _random_bits(generator, type):
    bits = generator.getrandbits(type.width)
    if type.kind is Float:
        # Numbers of like size cancel and divide, and those with few digits make ties.
        digits = generator.choice((3, 12, 24, 53))
        number = generator.randint(-(2**digits), 2**digits) / 2**digits
        shaped = to_bits(math.ldexp(number, generator.randint(-8, 12)), type.width)
    else:
        short = bits >> generator.randrange(type.width)
        shaped = generator.choice((short, -short, bits % 9, bits % 70, -(bits % 160))) & type.mask
    return generator.choice((bits, shaped, shaped, generator.choice(edges(type))))


def drawn(op, width, count):
    """So many random tuples of operands."""
    generator, types = random.Random(f"{op}@{width}"), op.signature(width)[0]
    return [tuple(_random_bits(generator, type) for type in types) for _ in range(count)]


def on_boundaries(op, width, limit):
    """Every edge of a single operand, or tuples of corners, thinned to at most `limit`."""
    types = op.signature(width)[0]
    tuples = list(itertools.product(*map(corners if types[1:] else edges, types)))
    return random.Random(0).sample(tuples, min(limit, len(tuples)))
