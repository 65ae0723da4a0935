"""Runs a range of seeds, prints each fault, and exits with 1 if there was any."""

import argparse
import sys

from devtools import programs

programs.activate()

from devtools.layouts.compare import CONSUMERS, TARGETS, check_seed  # noqa: E402
from lowtide.errors import LowtideError  # noqa: E402


def main():
    parser = argparse.ArgumentParser(prog="python -m devtools.layouts", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--target", action="append", choices=TARGETS, help="by default, in turn")
    parser.add_argument("--consumers", action="store_true", help="use wgpu, naga and SPIRV-Cross")
    args = parser.parse_args()
    targets = CONSUMERS if args.consumers else TARGETS
    faults = 0
    for seed in range(args.first, args.first + args.count):
        for target in args.target or [targets[seed % len(targets)]]:
            try:
                check_seed(seed, target, args.consumers)
            except (AssertionError, programs.ToolError, LowtideError) as fault:
                faults += 1
                print(f"seed {seed}, {target}: {fault}", flush=True)
    print(f"{faults} faults in {args.count} seeds")
    return bool(faults)


sys.exit(main())
