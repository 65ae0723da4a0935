"""Run a compute shader on a Vulkan device before and after lowering, and compare its buffers."""

from __future__ import annotations

import argparse
import importlib.util
import sys
from typing import TYPE_CHECKING

from lowtide.cli import REFUSED, options
from lowtide.driver import lower_bytes
from lowtide.errors import HostError, LowtideError
from lowtide.files import shown
from lowtide.spirv.read import read_module
from lowtide.spirv.sources import load
from lowtide.spirv.write import write_module

if TYPE_CHECKING:
    from lowtide.check.compare import Verdict

_MOST_EVENTS = 5
_LONGEST_WAIT = 86_400


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} needs a name, `=` and a value")
    return name, value


def _groups(text: str) -> tuple[int, ...]:
    counts = [options.positive(count) for count in text.split(",")]
    if len(counts) > 3:
        raise argparse.ArgumentTypeError(f"{text!r} has more than three counts")
    return (*counts, 1, 1)[:3]


def _seed(text: str) -> int:
    return 0 if text == "0" else options.positive(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) <= _LONGEST_WAIT:
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0 and at most {_LONGEST_WAIT}")
    return float(text)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="a compute module, its source, or -")
    add("--lowered", metavar="FILE", help="check this output of the same options, not a new one")
    add("--exact", action="store_true", help="fail even where the original is undefined or inexact")

    add = parser.add_argument_group("buffers").add_argument
    add(
        "--buffer",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=FILE",
        help="a .npy or raw file; NAME is a block, a variable, [SET,]BINDING or push",
    )
    add(
        "--set",
        action="append",
        default=[],
        type=_assignment,
        metavar="MEMBER=VALUE",
        help="set one member of a buffer or of the push constants",
    )
    add("--seed", type=_seed, default=0, metavar="N", help="of the other values (default: 0)")
    add(
        "--elements",
        type=options.positive,
        metavar="N",
        help="in a seeded runtime array (default: 4 an invocation, and at least 4096)",
    )

    add = parser.add_argument_group("dispatch").add_argument
    add("--device", metavar="D", help="an index or part of a name (default: a GPU, if any)")
    add("--entry", metavar="NAME", help="the entry point, if there are several")
    add(
        "--groups", type=_groups, metavar="X[,Y[,Z]]", help="workgroups (default: 1024 invocations)"
    )
    add(
        "--timeout",
        type=_seconds,
        default=30.0,
        metavar="SECONDS",
        help="for one run of a module, and for the rounds of probes (default: 30)",
    )
    options.add_lowering_options(parser)
    options.add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    chosen, sources = options.options_from(args), options.source_settings(args)
    if not all(map(importlib.util.find_spec, ("numpy", "vulkan"))):
        raise HostError("check", "it needs numpy and vulkan: pip install 'lowtide[check]'")
    from lowtide.check.compare import Settings, check

    settings = Settings(
        entry=args.entry,
        groups=args.groups,
        elements=args.elements,
        files=args.buffer,
        values=args.set,
        seed=args.seed,
        device=args.device,
        seconds=args.timeout,
        is_exact=args.exact,
    )
    name = at_fault = shown(args.input)
    try:
        original = load(args.input, sources).spirv
        if args.lowered is None:
            output, notes, _ = lower_bytes(original, chosen)
        else:
            at_fault = shown(args.lowered)
            output, notes = load(args.lowered, sources).spirv, []
        lowered, at_fault = write_module(read_module(output)), name  # Little-endian, for a driver.
        verdict = check(original, lowered, chosen, settings)
    except LowtideError as error:
        error.file = error.file or at_fault
        raise
    if output == original:
        notes.append("there is nothing to lower, so the two modules are the same")
    for note in notes:
        print(f"{name}: note: {note}", file=sys.stderr)
    print(f"{name}: {_report(verdict)}")
    return REFUSED if verdict.wrong else 0


def _values(count: int) -> str:
    return f"{count} value differs" if count == 1 else f"{count} values differ"


def _report(verdict: Verdict) -> str:
    outcome = "the results agree"
    if verdict.wrong:
        outcome = f"{_values(verdict.wrong)}. The first is in {verdict.first}"
    elif verdict.excused:
        outcome += " as far as the original defines them"
    elif not verdict.written:
        outcome = "neither module changed a buffer, so this shows nothing; see --set and --buffer"
    groups = " x ".join(map(str, verdict.groups))
    lines = [
        outcome,
        f"{groups} workgroups on {verdict.device}; values written: {verdict.written}",
    ]
    if verdict.excused:
        lines.append(
            f"{_values(verdict.excused)} where the original is undefined, approximate or races"
        )
        if not verdict.wrong:
            lines.append(f"the first is in {verdict.first}")
    if verdict.is_hurried:
        lines.append("time ran out while probing the original: a longer --timeout may excuse more")
    for event in verdict.events[:_MOST_EVENTS]:
        reach = "" if event.is_contained else ", so no difference can be judged"
        lines.append(f"undefined at {event.place}: {event.cause}{reach}")
    if len(verdict.events) > _MOST_EVENTS:
        lines.append(f"and at {len(verdict.events) - _MOST_EVENTS} more places")
    return "\n  ".join(lines)
