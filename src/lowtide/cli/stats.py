"""Compare two modules, or the modules of two folders, in shader-db's report style."""

from __future__ import annotations

import argparse
import json
import os
import sys

from lowtide import stats
from lowtide.batch.tasks import output_name, shaders_in
from lowtide.cli import REFUSED, options
from lowtide.errors import LowtideError, UnsupportedError, UsageError
from lowtide.files import read_limited, shown
from lowtide.spirv.sources import SourceSettings, load


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE")
    parser.add_argument("after", metavar="AFTER")
    parser.add_argument("--json", action="store_true", help="print JSON, with each program")
    options.add_source_options(parser)


def _programs(folder: str, other: str) -> dict[str, str]:
    refusals: list[LowtideError] = []
    names = list(shaders_in(folder, other, refusals))
    if refusals:
        raise refusals[0]
    return {output_name(name): os.path.join(folder, name) for name in names}


def _measure(path: str, settings: SourceSettings) -> stats.Figures:
    try:
        return stats.measure(load(path, settings).spirv)
    except LowtideError as error:
        error.file = error.file or shown(path)
        raise


def run(args: argparse.Namespace) -> int:
    paths = args.before, args.after
    if all(map(os.path.isdir, paths)):
        before, after = _programs(*paths), _programs(*paths[::-1])
    elif any(map(os.path.isdir, paths)):
        read_limited(next(path for path in paths if not os.path.isdir(path)))  # It may be missing.
        raise UsageError("", "BEFORE and AFTER must be two files or two folders")
    else:
        before, after = ({args.before: path} for path in paths)
    shared = [name for name in before if name in after]
    if not shared:
        raise UnsupportedError(
            "", f"no shader has a namesake in {shown(paths[1])}", shown(paths[0])
        )

    pairs, settings = {}, options.source_settings(args)
    for name in shared:
        try:
            pairs[name] = _measure(before[name], settings), _measure(after[name], settings)
        except LowtideError as error:
            print(error, file=sys.stderr)
    lost, gained = sorted(before.keys() - after), sorted(after.keys() - before)
    if pairs and args.json:
        print(json.dumps(stats.summary(pairs) | {"lost": lost, "gained": gained}, indent=2))
    elif pairs:
        print(f"{stats.report(pairs)}\n\nLOST:   {len(lost)}\nGAINED: {len(gained)}")
    return 0 if len(pairs) == len(shared) else REFUSED
