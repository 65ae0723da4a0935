"""Compile a compute shader to Adreno ir3 assembly. No Adreno has run this output."""

from __future__ import annotations

import argparse
import sys

from lowtide.cli import options
from lowtide.errors import LowtideError, UsageError
from lowtide.files import STANDARD_STREAM, shown, write_whole
from lowtide.ir3.compiler import compile_ir3, generation_for
from lowtide.spirv.sources import load


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="a module, a source, or -")
    add("-o", "--output", required=True, metavar="OUT", help="a file, or -")
    add("--stats", action="store_true", help="print the instructions, nops and registers")
    options.add_lowering_options(parser)
    options.add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.target:
        raise UsageError("--target", "name adreno-a3xx or adreno-a6xx")
    chosen = options.options_from(args)
    generation_for(chosen)  # Wrong usage is reported before the input is read.
    if not args.output:
        raise UsageError("-o", "the output's name is empty")
    try:
        compiled = compile_ir3(load(args.input, options.source_settings(args)).spirv, chosen)
    except LowtideError as error:
        error.file = error.file or shown(args.input)
        raise
    write_whole(args.output, compiled.text.encode())
    for note in compiled.notes:
        print(f"{shown(args.input)}: note: {note}", file=sys.stderr)
    if args.stats:
        print(
            compiled.statistics, file=sys.stderr if args.output == STANDARD_STREAM else sys.stdout
        )
    return 0
