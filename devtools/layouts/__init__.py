"""Seeded programs that test the rewriting of types and memory, which no proof reaches.

Each is written as assembly, so it has what GLSL cannot say: any strides, indices and selectors of
any width, OpCopyMemory. `python -m devtools.layouts FIRST COUNT` runs a range of seeds.
"""
