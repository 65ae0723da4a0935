"""The options that several commands share."""

from __future__ import annotations

import argparse

from lowtide.ops.ieee import ROUNDING_MODES
from lowtide.ops.languages import SEMANTICS
from lowtide.spirv.sources import ENVIRONMENTS, SourceSettings
from lowtide.target.options import ACCURACIES, Options, make_options


def positive(text: str) -> int:
    if not text.isdecimal() or len(text) > 10 or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _define(text: str) -> str:
    if not text.partition("=")[0].partition("(")[0].isidentifier() or "\n" in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=VALUE")
    return text


def add_target_options(parser: argparse.ArgumentParser, target: str | None = None) -> None:
    """What decides the sequence for an operation."""
    add = parser.add_argument_group("target").add_argument
    default = f" (default: {target})" if target else ""
    add("--target", default=target, metavar="T", help=f"a preset, or a TOML profile{default}")
    for name, verb in (("--lower", "also lower"), ("--keep", "do not lower")):
        text = f"{verb} these operations, such as udiv or fmod@64"
        add(name, action="append", default=[], metavar="OP,...", help=text)
    add("--semantics", choices=SEMANTICS, help="whose answers to give where the languages differ")
    add(
        "--accuracy",
        choices=ACCURACIES,
        default="exact",
        help="api allows the cheaper, inexact forms that the API permits (default: exact)",
    )
    add(
        "--half-rounding",
        choices=ROUNDING_MODES,
        help="the rounding of each conversion to half that names no mode of its own",
    )
    parser.set_defaults(spec=[], push_constants=None)


def add_lowering_options(parser: argparse.ArgumentParser, target: str | None = None) -> None:
    """Everything that decides a lowered module."""
    add_target_options(parser, target)
    add = parser.add_argument_group("interface").add_argument
    add(
        "--spec",
        action="append",
        metavar="ID=VALUE|defaults",
        help="freeze a specialization constant, or all the others at their defaults",
    )
    add(
        "--push-constants",
        metavar="SET,BINDING",
        help="move the push constants into a read-only storage buffer",
    )


def options_from(args: argparse.Namespace) -> Options:
    return make_options(
        args.target,
        args.lower,
        args.keep,
        args.semantics,
        args.accuracy,
        args.half_rounding,
        args.spec,
        args.push_constants,
    )


def add_source_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("GLSL and assembly inputs").add_argument
    repeated = {"action": "append", "default": []}
    add("-I", dest="include", metavar="DIR", help="search DIR for includes", **repeated)  # type: ignore[arg-type]
    add("-D", dest="define", type=_define, metavar="NAME[=VALUE]", help="a macro", **repeated)  # type: ignore[arg-type]
    add(
        "--target-env",
        choices=ENVIRONMENTS,
        default=SourceSettings().environment,
        metavar="ENV",
        help="vulkan1.0 to vulkan1.4, spirv1.0 to spirv1.6, or opengl (default: %(default)s)",
    )


def source_settings(args: argparse.Namespace) -> SourceSettings:
    return SourceSettings(args.include, args.define, args.target_env)
