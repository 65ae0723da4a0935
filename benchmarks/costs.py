"""The cost of emitted code: beside Mesa's figures, and for every instruction on every preset."""

import csv

import lowtide
from benchmarks.hardware import amd, nanoseconds
from benchmarks.markdown import table
from benchmarks.yardstick import ROWS
from devtools.kernels import kernel
from lowtide.stats import measure
from lowtide.target.profile import preset_names
from tests.support.instructions import GROUPS

CHARTED = """
    udiv@32 idiv@32 udiv@64 idiv@64 u2f32@64 f2f16_rtne@32 f2f16_ru@32 f2f16_rtne@64
    fadd@64 fmul@64 fdiv@64 fsqrt@64
"""


def _on_hardware(spirv, types, result, device):
    """AMD instructions, AMD latency and nanoseconds. Neither driver has AMD's min3, max3, mid3."""
    if b"trinary_minmax" in spirv:
        return "-", "-", "-"
    types = tuple(types)
    return *(amd(spirv, types, result) or "--"), f"{nanoseconds(spirv, types, result, device):.1f}"


def beside_mesa(device):
    rows = []
    for row in ROWS:
        count, strict = row.cost()
        before, after = (
            _on_hardware(spirv, row.types, row.result, device)
            for spirv in (row.module(), row.lowered())
        )
        changes = [f"{old} → {new}" for old, new in zip(before, after, strict=True)]
        rows.append([f"`{row.name}`", f"**{count}**", strict, row.mesa, *changes])
    header = ["lowtide", "strict", "Mesa", "AMD instructions", "AMD latency", "ns per element"]
    return table(["operation", *header], rows)


def everything(path, device):
    """Write a CSV row for each instruction, signature and preset. Returns how many."""
    figures = ["amd_instructions", "amd_latency", "nanoseconds"]
    rows = []
    for (types, result), cases in GROUPS.items():
        for case in cases:
            module = kernel([case.instruction], types, result, in_words=True)
            original = _on_hardware(module, types, result, device)
            for target in preset_names():
                output = lowtide.lower(module, target)
                lowered = _on_hardware(output, types, result, device)
                name = case.instruction, " ".join(types), result, target
                rows.append([*name, measure(output).alu, *lowered, *original])
    with open(path, "w", newline="") as file:
        header = ["instruction", "operands", "result", "target", "alu", *figures]
        csv.writer(file).writerows([[*header, *(f"original_{f}" for f in figures)], *rows])
    return len(rows)


def draw_chart(path):
    import matplotlib
    from matplotlib.figure import Figure

    rows = [row for name in reversed(CHARTED.split()) for row in ROWS if row.name == name]
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    series = [
        ("Mesa 26.3", 0.2, "#9aa5b1", [row.mesa for row in rows]),
        ("lowtide", -0.2, "#0b7285", [row.cost()[0] for row in rows]),
    ]
    for label, shift, colour, counts in series:
        places = [n + shift for n in range(len(rows))]
        axes.bar_label(axes.barh(places, counts, 0.4, label=label, color=colour), padding=3)
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.set(xscale="log", xlim=(1, 9000), xlabel="scalar ALU instructions on core32 (log scale)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "lowtide", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
