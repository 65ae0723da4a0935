"""Operands whose exact result is a tie, or as near to one as their width allows.

Random operands come within 2^-n of a tie once in 2^n tries, so these are found by solving for the
low bits. Each function takes a `random.Random` and gives one tuple of operands.
"""

import math

DIGITS = 53


def _odd(random, bits=DIGITS):
    return random.getrandbits(bits) | 1 << bits - 1 | 1


def _scaled(random, significand, exponent):
    return math.ldexp(random.choice((1, -1)) * significand, exponent)


def _exponent(random):
    """That of a result's leading bit: an ordinary one, a subnormal one, or at the overflow."""
    kinds = random.randint(-900, 900), random.randint(-1077, -1020), random.randint(1021, 1024)
    return random.choice(kinds)


def _near_a_tie(random):
    """Significands whose product is within 3 of a tie, whichever its leading bit is."""
    a, unit = _odd(random), 1 << random.choice((DIGITS - 1, DIGITS))
    b = (unit // 2 + random.randint(-3, 3)) * pow(a, -1, unit) % unit
    return a, b | 1 << DIGITS - 1


def sum_(random):
    """Half a last place and a little more or less, or a neighbour that cancels."""
    a = random.choice((_odd(random) + random.getrandbits(1), 2**52, 2**53 - 1))
    exponent = min(_exponent(random), 1022) - 52
    nudge = random.choice((-1, 0, 1)) * 2.0 ** -random.randint(1, 54)
    half = random.choice((0.25, 0.5, 1.0, 1.5)) + nudge
    neighbour = a - random.getrandbits(random.randint(0, 52))
    return _scaled(random, a, exponent), _scaled(random, random.choice((half, neighbour)), exponent)


def product(random):
    a, b = _near_a_tie(random)
    if random.getrandbits(1):
        # A short product is a tie at whichever place a subnormal result ends.
        a, b = (_odd(random, n) << DIGITS - n for n in (random.randint(1, 28) for _ in "ab"))
    exponent = _exponent(random)
    return _scaled(random, a, exponent // 2 - 52), _scaled(random, b, -(-exponent // 2) - 52)


def fused(random):
    """An addend that cancels the rounded product, or that is only just enough to break a tie."""
    a, b = product(random)
    rounded = a * b
    tiny = _scaled(random, rounded, -random.randint(50, 180))
    return a, b, random.choice((-rounded, math.nextafter(-rounded, 0), tiny, tiny))


def quotient(random):
    """a / b is within 3 / b of an odd or an even multiple of half a last place."""
    b, unit = _odd(random), 1 << random.choice((DIGITS, DIGITS + 1))
    a = random.randint(-3, 3) * pow(unit, -1, b) % b
    a = a + b if a + b < 2**DIGITS else a
    if not random.getrandbits(2):
        b = _odd(random, random.randint(1, 26))
        a = b * _odd(random, random.randint(1, 26))
    exponent = _exponent(random)
    a, b = (math.frexp(n)[0] for n in (a, b))
    return _scaled(random, a, exponent // 2), _scaled(random, b, -exponent // 2)


def root(random):
    """The radicand differs by very little from the square of a tie or of a double."""
    bits, excess = random.choice((DIGITS + 1, DIGITS + 2)), 8 * random.randint(-4000, 4000) + 1
    # Hensel's lemma: a root of `excess` modulo 2^n is one modulo 2^(n + 1), or 2^(n - 1) off.
    odd = 1
    for n in range(3, bits):
        odd += ((odd * odd - excess) >> n & 1) << n - 1
    tie = 2 ** (DIGITS + 1) - odd % 2**DIGITS
    square = random.choice((tie * tie - excess, _odd(random, 26) ** 2 << 54))
    return (math.ldexp(square, 2 * random.randint(-590, 450)),)


def narrowing(random):
    """Halfway between two singles, halves or integers, or a last place to either side."""
    bits = random.choice((25, 12, random.randint(1, DIGITS)))
    exponent = random.choice((random.randint(-152, 128), random.randint(-27, 16), bits - 2))
    tie = _scaled(random, _odd(random, bits), exponent - bits + 1)
    return (math.nextafter(tie, random.choice((0, tie, 2 * tie))),)
