"""Run the benchmarks, or those that are named, and print their tables."""

import argparse
import os

from benchmarks.markdown import replace_section
from devtools import programs

DOCS = programs.ROOT / "docs"


def sections(device):
    """For each name: its page in the docs, if any, and what measures it."""
    from benchmarks import costs, ir3, scaling, shaders, speed

    def every_operation():
        path = programs.ROOT / "build" / "operations.csv"
        path.parent.mkdir(exist_ok=True)
        return f"{costs.everything(path, device)} rows are in build/{path.name}"

    return {
        "costs": ("benchmarks.md", lambda: costs.beside_mesa(device)),
        "operations": ("", every_operation),
        "shaders": ("benchmarks.md", shaders.through_amd),
        "inverse": ("benchmarks.md", shaders.double_inverse),
        "ir3": ("ir3.md", ir3.report),
        "batch": ("benchmarks.md", speed.batch),
        "presets": ("benchmarks.md", speed.presets),
        "commands": ("benchmarks.md", speed.commands),
        "scaling": ("benchmarks.md", scaling.report),
    }


def main():
    parser = argparse.ArgumentParser("dev.py bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--write", action="store_true", help="put the results in the docs")
    parser.add_argument("--gpu", metavar="DEVICE", help="time kernels on this device, by its name")
    args = parser.parse_args()

    programs.activate()
    if args.gpu:
        for variable in programs.driver_variables(""):
            del os.environ[variable]
    from benchmarks.costs import draw_chart
    from lowtide.run.vulkan_device import open_device

    known = sections(open_device(args.gpu or "llvmpipe"))
    if not known.keys() >= set(args.names):
        parser.error(f"the benchmarks are {', '.join(known)}")
    for name in args.names or known:
        page, measure = known[name]
        text = measure()
        print(f"## {name}\n\n{text}\n", flush=True)
        if args.write and page:
            replace_section(DOCS / page, name, text)
        if args.write and name == "costs":
            draw_chart(DOCS / "costs.svg")


if __name__ == "__main__":
    main()
