"""Hashes strings with 64-bit FNV-1a on wgpu, which has neither bytes nor 64-bit integers."""

import argparse
import os
import sys

import numpy as np
from toolchain import lower, run_on_wgpu

BUCKETS = 10_000_000_019  # A prime that does not fit in 32 bits.
ENTRY = np.dtype([("hash", "<u8"), ("bucket", "<u8")])


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=["a", "foobar", "low tide"])
    words = parser.parse_args().words
    strings = [os.fsencode(word) for word in words]

    text = np.frombuffer(b"".join(strings) + b"\0", np.uint8)  # A buffer may not be empty.
    starts = np.cumsum([0, *map(len, strings)], dtype=np.uint32)
    inputs = [text, starts, np.uint64([BUCKETS])]
    groups = -(-len(strings) // 64)
    entries = run_on_wgpu(lower("hash64.comp", "webgpu"), inputs, ENTRY, len(strings), groups)

    for word, (value, bucket) in zip(words, entries.tolist(), strict=True):
        print(f"{value:016x} {bucket:11} {word}")
    if entries.tolist() != [(value, value % BUCKETS) for value in map(fnv1a, strings)]:
        sys.exit("the hashes differ from Python's")
    print(f"all {len(words)} hashes and buckets equal Python's")


if __name__ == "__main__":
    main()
