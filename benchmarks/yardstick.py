"""The operations for which Mesa's cost is known, and lowtide's cost for the same work."""

from typing import NamedTuple

import lowtide
from devtools.kernels import kernel, width_of
from lowtide.stats import measure


class Row(NamedTuple):
    name: str
    instructions: str
    signature: str  # Operand types, `>`, and the result type.
    mesa: int  # Mesa 26.3's NIR on a machine like core32. Quoted, not measured here.
    ceiling: int | None = None  # What the tests hold lowtide to, if not Mesa's figure.
    constants: tuple = ()  # Pairs of an operand's position and its value.
    options: tuple = ()

    @property
    def types(self):
        return self.signature.partition(">")[0].split(",")

    @property
    def result(self):
        return self.signature.partition(">")[2]

    def module(self):
        instructions, constants = self.instructions.split(), dict(self.constants)
        return kernel(instructions, self.types, self.result, constants=constants, in_words=True)

    def lowered(self, target="core32"):
        return lowtide.lower(self.module(), target, **dict(self.options))

    def cost(self):
        """The count and the strict count on core32, net of loading and storing."""
        figures = measure(self.lowered())
        loads = sum(_load_cost(type) for type in self.types)
        stores = 2 * len(self.instructions.split()) - 1 if " " in self.instructions else 0
        overhead = loads + stores + (self.result == "bool")
        return figures.alu - overhead, figures.strict_alu - overhead


def _load_cost(type):
    if width_of(type) >= 32:
        return 0
    return measure(
        lowtide.lower(kernel(["OpCopyObject"], [type], type, in_words=True), "core32")
    ).alu


def _binary(name, instruction, type, mesa, ceiling=None, by=None, **options):
    name = f"{name}@{width_of(type)}" + (f" by {by}" if by else "") + " (api)" * bool(options)
    constants = ((1, by),) if by else ()
    signature = f"{type},{type}>{type}"
    return Row(name, instruction, signature, mesa, ceiling, constants, tuple(options.items()))


def _to_half(mode, width, mesa, ceiling):
    options = (("half_rounding", mode),)
    return Row(f"f2f16_{mode}@{width}", "OpFConvert", f"f{width}>f16", mesa, ceiling, (), options)


def _median(count, mesa):
    constants = ((0, 3), (2, 9))[:count]
    return Row(
        f"umid3@32, {count} of 3 constant", "AMD.UMid3AMD", "u32,u32,u32>u32", mesa, None, constants
    )


ROWS = [
    _binary("udiv", "OpUDiv", "u32", 19, 15),
    _binary("umod", "OpUMod", "u32", 17, 13),
    _binary("idiv", "OpSDiv", "i32", 25, 20),
    _binary("irem", "OpSRem", "i32", 22),
    _binary("imod", "OpSMod", "i32", 28),
    _binary("udiv and umod", "OpUDiv OpUMod", "u32", 21),
    *(_binary("udiv", "OpUDiv", "u32", mesa, by=n) for n, mesa in ((3, 2), (7, 5), (10, 2))),
    _binary("udiv", "OpUDiv", "u32", 5, by=1000000007),
    _binary("udiv", "OpUDiv", "u64", 883, 45),
    _binary("umod", "OpUMod", "u64", 763, 45),
    _binary("idiv", "OpSDiv", "i64", 907, 60),
    _binary("irem", "OpSRem", "i64", 786, 393),
    _binary("imod", "OpSMod", "i64", 798, 399),
    _binary("udiv and umod", "OpUDiv OpUMod", "u64", 1454, 727),
    _binary("udiv", "OpUDiv", "u64", 29, 12, by=10),
    *(_binary("udiv", "OpUDiv", "u64", mesa, by=n) for n, mesa in ((7, 36), (1000000007, 29))),
    *(_binary("umod", "OpUMod", "u64", mesa, by=n) for n, mesa in ((10, 38), (1000000007, 38))),
    _binary("idiv", "OpSDiv", "i64", 41, by=10),
    _binary("iadd", "OpIAdd", "u64", 5),
    _binary("imul", "OpIMul", "u64", 6),
    _binary("umul_high", "OpUMulExtended:1", "u64", 27),
    Row("ishl@64", "OpShiftLeftLogical", "u64,u32>u64", 14),
    Row("ishr@64", "OpShiftRightArithmetic", "i64,u32>i64", 15),
    Row("ult@64", "OpULessThan", "u64,u64>bool", 5),
    Row("u2f32@64", "OpConvertUToF", "u64>f32", 55, 20),
    Row("i2f32@64", "OpConvertSToF", "i64>f32", 65, 32),
    # Mesa's 16-bit figures leave out extending the operands and masking the result.
    _binary("udiv", "OpUDiv", "u16", 6),
    _binary("umod", "OpUMod", "u16", 8),
    _binary("idiv", "OpSDiv", "i16", 6, 6 + 5),
    _binary("irem", "OpSRem", "i16", 8, 8 + 5),
    _binary("imod", "OpSMod", "i16", 15, 15 + 5),
    _to_half("rtne", 32, 40, 16),
    _to_half("rtz", 32, 23, 12),
    _to_half("ru", 32, 51, 18),
    _to_half("rd", 32, 49, 18),
    _to_half("rtne", 64, 112, 21),
    _binary("fadd", "OpFAdd", "f64", 481, 90),
    _binary("fmul", "OpFMul", "f64", 195, 90),
    _binary("fdiv", "OpFDiv", "f64", 2976, 140),
    Row("fsqrt@64", "GLSL.Sqrt", "f64>f64", 3786, 85),
    Row("ffma@64", "GLSL.Fma", "f64,f64,f64>f64", 676, 338),
    Row("ffloor@64", "GLSL.Floor", "f64>f64", 501, 250),
    Row("flt@64", "OpFOrdLessThan", "f64,f64>bool", 32),
    Row("f2f32@64", "OpFConvert", "f64>f32", 63),
    Row("f2f64@32", "OpFConvert", "f32>f64", 36),
    _binary("fmod", "OpFMod", "f32", 5, accuracy="api"),
    _binary("fmod", "OpFMod", "f32", 5, 71),  # Ours is exact, and Mesa's is the formula.
    Row("ldexp@32", "GLSL.Ldexp", "f32,i32>f32", 10),
    *(_median(count, mesa) for count, mesa in enumerate((4, 4, 2))),
    Row("ubitfield_extract@32", "OpBitFieldUExtract", "u32,u32,u32>u32", 6),
    Row("bitfield_insert@32", "OpBitFieldInsert", "u32,u32,u32,u32>u32", 10),
]
