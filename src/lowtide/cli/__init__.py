"""The `lowtide` command. Each subcommand is a module, imported when it is chosen.

A command's module has a docstring, `configure(parser)` and `run(args)`, which gives the status.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

import lowtide
from lowtide.errors import LowtideError, UsageError

COMMANDS = {
    "lower": "rewrite modules for a target",
    "eval": "run a target's sequence for one operation",
    "explain": "show a sequence with its cost, assumptions and evidence",
    "targets": "list the presets, or print one as TOML",
    "stats": "compare two modules or folders",
    "check": "run a shader before and after lowering, and compare the results",
    "prove": "prove the rules",
    "ir3": "compile a compute shader to Adreno assembly",
}
REFUSED, WRONG_USAGE, INTERRUPTED = 1, 2, 130
_NEGATIVE_NUMBER = r"(?i)-(\d|\.\d|inf|nan)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError("", f"{message}; see `{self.prog} --help`")


def _overview() -> str:
    rows = "\n".join(f"  {name:9}{text}" for name, text in COMMANDS.items())
    usage = "usage: lowtide COMMAND [--help] ...\n       lowtide --version"
    return f"{usage}\n\n{lowtide.__doc__}\n\ncommands:\n{rows}"


def _dispatch(words: Sequence[str]) -> int:
    if not words:
        print(_overview(), file=sys.stderr)
        return WRONG_USAGE
    name, *arguments = words
    if name in ("-h", "--help", "--version"):
        print(f"lowtide {lowtide.__version__}" if name == "--version" else _overview())
        return 0
    if name not in COMMANDS:
        raise UsageError(repr(name), f"the commands are {', '.join(COMMANDS)}")
    command = importlib.import_module(f"{__name__}.{name}")
    # A fixed width saves importing shutil to measure the terminal.
    formatter = functools.partial(argparse.HelpFormatter, width=100, max_help_position=32)
    parser = _Parser(
        f"lowtide {name}",
        description=command.__doc__,
        formatter_class=formatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    if name in ("eval", "explain"):
        # A leading space keeps argparse from taking -1e22 for an option.
        arguments = [f" {word}" if re.match(_NEGATIVE_NUMBER, word) else word for word in arguments]
    args, rest = parser.parse_known_args(arguments)
    status: int = command.run(parser.parse_intermixed_args(arguments) if rest else args)
    return status


def main(words: Sequence[str] | None = None) -> int:
    try:
        status = _dispatch(sys.argv[1:] if words is None else words)
        print(end="", flush=True)
        return status
    except UsageError as error:
        print(f"lowtide: {error}", file=sys.stderr)
        return WRONG_USAGE
    except LowtideError as error:
        print(error if error.file else f"lowtide: {error}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"lowtide: {error}", file=sys.stderr)
        return REFUSED
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """If standard output is full or closed, Python would try it again as it exits."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
