"""Instruction counts of `lowtide ir3` on a6xx, beside Mesa's."""

from typing import NamedTuple

from benchmarks.markdown import table
from devtools.shaders import compile_glsl
from lowtide.ir3.compiler import compile_ir3
from lowtide.target.options import make_options


class Row(NamedTuple):
    name: str
    type: str
    expression: str
    mesa: int  # Mesa 26.3 on an a630, without nops, loads and stores. Quoted, not measured here.


ROWS = [
    Row("imul@32", "uint", "a * b", 3),
    Row("udiv@32", "uint", "a / b", 54),
    Row("umod@32", "uint", "a % b", 51),
    Row("idiv@32", "int", "a / b", 60),
    Row("udiv@32 _ 10", "uint", "a / 10u", 15),
    Row("imul@64", "uint64_t", "a * b", 27),
    Row("udiv@64", "uint64_t", "a / b", 826),
]


def statistics(row):
    """Of a shader with only this operation. Its addresses are constant, so they cost only moves."""
    source = f"""#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(binding = 0) buffer Data {{ {row.type} a, b, result; }};
        void main() {{ result = {row.expression}; }}"""
    return compile_ir3(compile_glsl(source), make_options("adreno-a6xx")).statistics


def report():
    header = "a6xx", "ALU", "Mesa's ALU", "moves", "nops", "memory and end", "total", "registers"
    rows = []
    for row in ROWS:
        s = statistics(row)
        counts = s.arithmetic, row.mesa, s.moves, s.nops, s.memory + s.flow, s.instructions
        rows.append([f"`{row.name}`", *counts, s.registers])
    return table(header, rows)
