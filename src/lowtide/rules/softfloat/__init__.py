"""IEEE 754 doubles in 32-bit integers: nearest even, subnormals, infinities and signed zeros.

No rule has a branch. Only division and square root take a float step, for a first estimate. A NaN
result is some NaN, and not always a quiet one.
"""
