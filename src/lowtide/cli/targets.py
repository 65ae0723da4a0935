"""List the presets, or print one profile as TOML to copy and edit."""

from __future__ import annotations

import argparse

from lowtide.target.profile import load_profile, parse_profile, preset_names, profile_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", metavar="T", help="a preset, or a profile to check")


def run(args: argparse.Namespace) -> int:
    if args.target is None:
        for name in preset_names():
            print(f"{name:13}{load_profile(name).description}")
    else:
        text = profile_text(args.target)
        parse_profile(text, args.target)
        print(text, end="")
    return 0
