"""How operations are computed from others, one family a module.

A family is imported when one of its operations is first asked for, which keeps start-up short.
"""

from __future__ import annotations

import importlib

from lowtide.ops.expr import F64, Float
from lowtide.ops.table import AnyOperation
from lowtide.rules.registry import RULES, Rule

# The families for operations on integers alone, and for those with a float in their signature.
INTEGER_FAMILIES = (
    "divide",
    "divide64",
    "divide_const",
    "multiply",
    "bits",
    "minmax",
    "int64",
    "narrow",
    "languages",
    "machine",
)
FLOAT_FAMILIES = (
    "float_bits",
    "float_parts",
    "float32",
    "minmax",
    "half",
    "half_arithmetic",
    "half_integers",
    "convert",
    "fmod",
)
# Only for those with a double in their signature.
DOUBLE_FAMILIES = tuple(
    f"softfloat.{name}" for name in ("add", "multiply", "divide", "whole", "convert", "formulas")
)


def _load(families: tuple[str, ...]) -> None:
    for family in families:
        importlib.import_module(f"{__name__}.{family}")


def rules_for(op: AnyOperation, width: int) -> list[Rule]:
    operands, result = op.signature(width)
    _load(INTEGER_FAMILIES)
    if any(type.kind is Float for type in (*operands, result)):
        _load(FLOAT_FAMILIES)
    if F64 in (*operands, result):
        _load(DOUBLE_FAMILIES)
    return RULES.get((op, width), [])


def all_rules() -> list[Rule]:
    _load(INTEGER_FAMILIES + FLOAT_FAMILIES + DOUBLE_FAMILIES)
    return [rule for rules in RULES.values() for rule in rules]
