"""Instructions that apply one operation to each component."""

from __future__ import annotations

from functools import cache, cached_property, lru_cache
from typing import Any

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Capability, Decoration, ExecutionMode, Glsl, Op
from lowtide.ir.module import Inst
from lowtide.ir.types import Shape
from lowtide.ops.boundary import half_word, word_to_half
from lowtide.ops.convert import ROUNDED, f2f, pack_half_2x16, unpack_half_2x16
from lowtide.ops.expr import F16, F32, OPERATIONS, Float, Int, Type
from lowtide.ops.floating import fdiv, fflush, ffma, fmul, frcp, ldexp
from lowtide.ops.ieee import FORMATS
from lowtide.ops.integer import iand, ior, ishl, ushr
from lowtide.ops.languages import VARIANTS
from lowtide.ops.order import FLOATING, SIGNED, fsat
from lowtide.ops.table import AnyOperation
from lowtide.passes.builder import Builder, Scalar
from lowtide.passes.job import Job
from lowtide.passes.memory import Memory
from lowtide.passes.outline import is_outlined
from lowtide.rules.divide import FROM_QUOTIENT
from lowtide.spirv.opmap import GLSL, SPELLINGS, TWO_RESULTS, operation_for
from lowtide.target.options import Options, effective_profile

PACK_HALF, UNPACK_HALF = GLSL + Glsl.PackHalf2x16, GLSL + Glsl.UnpackHalf2x16
_THROUGH_POINTER = (GLSL + Glsl.Modf, GLSL + Glsl.Frexp)
_OTHER_SPELLINGS: dict[int, AnyOperation] = {
    Op.VectorTimesScalar: fmul,
    Op.MatrixTimesScalar: fmul,
    Op.FmaKHR: ffma,
    PACK_HALF: pack_half_2x16,
    UNPACK_HALF: unpack_half_2x16,
}
CODES = frozenset({*SPELLINGS, *TWO_RESULTS, *_OTHER_SPELLINGS})
# The operations that an instruction may stand for besides its own, given constants or a mode.
_SPECIAL_CASES = {fdiv: frcp, FLOATING.clamp: fsat}
# Lowered, these round to nearest even whatever the module asks for.
_NEAREST_ONLY = {"fadd", "fsub", "fmul", "ffma", "ffract", "ldexp"}
_QUOTIENT_CODES = (Op.UDiv, Op.SDiv)
_ROUNDING_CAPABILITIES = {Capability.RoundingModeRTE, Capability.RoundingModeRTZ}
_WITH_COUNTS = {
    *(Op.ShiftLeftLogical, Op.ShiftRightLogical, Op.ShiftRightArithmetic),
    *(Op.BitFieldInsert, Op.BitFieldUExtract, Op.BitFieldSExtract),
}
_SIGNLESS = {
    *(Op.IAdd, Op.ISub, Op.IMul, Op.IEqual, Op.INotEqual, Op.ShiftLeftLogical, Op.BitFieldInsert),
    *(Op.BitwiseAnd, Op.BitwiseOr, Op.BitwiseXor, Op.Not, Op.BitCount, Op.BitReverse),
    GLSL + Glsl.FindILsb,
}


@cache
def operations_of(code: int, result_width: int) -> list[AnyOperation]:
    if code in TWO_RESULTS:
        return [OPERATIONS[name] for name in TWO_RESULTS[code]]
    op = _OTHER_SPELLINGS.get(code) or operation_for(code, result_width)
    return [op] if op else []


def _is_bound_by_mode(job: Job, code: int) -> bool:
    """It is a pack or an unpack of halves, and must do more than the instruction promises."""
    if code == PACK_HALF and job.modes.half_rounding:
        return True
    return code in (PACK_HALF, UNPACK_HALF) and job.modes.loses_half_denormals


def suspect_codes(job: Job) -> set[int]:
    """The codes that may need lowering even where the target has all their types."""
    if job.lacks("opcode_signedness"):
        return set(CODES)
    registers = job.carriers.registers
    suspect = {code for code in (PACK_HALF, UNPACK_HALF) if _is_bound_by_mode(job, code)}
    if F16 in registers or job.module.declared_capabilities() & _ROUNDING_CAPABILITIES:
        suspect |= {Op.FConvert, Op.ConvertUToF, Op.ConvertSToF}
    return suspect | _not_all_native(job.options, frozenset(t.width for t in registers) - {1})


@lru_cache(maxsize=64)
def _not_all_native(options: Options, widths: frozenset[int]) -> set[int]:
    profile = effective_profile(options)
    variants = VARIANTS[profile.semantics]
    return {
        code
        for code in CODES
        for op in {op for width in widths for op in operations_of(code, width)}
        for meant in (variants.get(op, op), _SPECIAL_CASES.get(op, op))
        if any((meant, w) not in profile.native for w in widths.intersection(meant.widths))
    }


class Arithmetic:
    def __init__(self, builder: Builder, memory: Memory) -> None:
        self.b = builder
        self.job = builder.job
        self.memory = memory

    def rewrite(self, inst: Inst, code: int, operands: list[int]) -> bool:
        """Lower the instruction if it needs that."""
        b, types, job = self.b, self.b.types, self.job
        result = types[inst.type]
        pointer = operands.pop() if code in _THROUGH_POINTER else 0
        shapes = [types.of(operand) for operand in operands]
        if not all(shape.id for shape in shapes):
            raise TypeError("an operand is not a value")
        if pointer:
            results = [result, types[types.of(pointer).children[0]]]
        else:
            results = [types[n] for n in result.children] if code in TWO_RESULTS else [result]
        forced = self.memory.follows(pointer) or any(
            shape.id in b.carriers.affected for shape in (*shapes, *results)
        )
        source, target = shapes[0].scalar, results[0].scalar
        if source is None or target is None:
            return self._leave_foreign(inst, code, forced, shapes[0], results[0])

        width = 32 if source.width == 1 else source.width
        plain = operations_of(code, target.width)
        if plain[0] in _SPECIAL_CASES and not forced:
            plain, operands = self._special_case(plain[0], operands, width)
        meant = [job.modes.variant(op, width, b.function, inst) for op in plain]
        # The first result of a carry or a wide product comes with the second.
        stays = meant[-1][1] and (meant[0][1] or source.kind is Int)
        if _is_bound_by_mode(job, code):
            stays = False
        decorated = job.module.decoration(inst.result, Decoration.FPRoundingMode)
        if decorated and self.memory.rewrites_any:
            stays = False  # The decoration is valid only while the result feeds a 16-bit store.
        # The rule for `ffma@32` is not fused, and OpFmaKHR must be.
        stays = stays or (code == Op.FmaKHR and width == 32)
        stays = stays or self._is_plain_here(meant[0][0], plain[0], width, operands)
        if stays and not forced and not self._mixes_signedness(code, shapes, results):
            return False

        job.lowered[f"{meant[-1][0]}@{width}"] += 1
        b.precise = job.module.decoration(inst.result, Decoration.NoContraction) is not None
        outputs = [
            self._compute(inst, code, op, operands, s)
            for (op, _), s in zip(meant, results, strict=True)
        ]
        b.precise = False
        if code not in TWO_RESULTS or pointer:
            b.define(inst, outputs[0])
        if code in TWO_RESULTS:
            members = [b.pack(*pair) for pair in zip(outputs, results, strict=True)]
            if pointer:
                self.memory.store_value(pointer, members[1])
            else:
                b.replace(inst, b.pure(Op.CompositeConstruct, b.carriers.of(inst.type), *members))
        return True

    def _leave_foreign(self, inst: Inst, code: int, forced: bool, *shapes: Shape) -> bool:
        """Arithmetic on cooperative matrices, bfloat16 and the like can only stay as it is."""
        inner = [
            s.scalar or self.b.types[s.children[0] if s.children else 0].scalar for s in shapes
        ]
        if not forced and inner[0] and inner[1]:
            op = operations_of(code, inner[1].width)[0]
            forced = not self.job.modes.variant(op, inner[0].width, self.b.function, inst)[1]
        if forced:
            self.b.scalar_type(next(shape for shape in shapes if shape.scalar is None))
        return False

    def _special_case(
        self, op: AnyOperation, operands: list[int], width: int
    ) -> tuple[list[AnyOperation], list[int]]:
        def is_all(operand: int, bits: int) -> bool:
            return set(self.job.constants.of(operand)) == {bits}

        if op is fdiv and is_all(operands[0], FORMATS[width].one):
            return [frcp], operands[1:]
        if op is not fdiv and is_all(operands[1], 0) and is_all(operands[2], FORMATS[width].one):
            return [fsat], operands[:1]
        return [op], operands

    def _is_plain_here(
        self, op: AnyOperation, plain: AnyOperation, width: int, operands: list[int]
    ) -> bool:
        """A language's variant of a native division or shift, by a constant that makes it moot."""
        if op is plain or (plain, width) not in self.job.profile.native or len(operands) != 2:
            return False
        is_shift = "sh" in plain.name
        all_ones = (1 << width) - 1
        return all(
            bits is not None and (bits < width if is_shift else 0 < bits < all_ones)
            for bits in self.job.constants.of(operands[1])
        )

    def _mixes_signedness(self, code: int, shapes: list[Shape], results: list[Shape]) -> bool:
        """The consumer would go by the types, and they disagree with the opcode or each other."""
        if not self.job.lacks("opcode_signedness"):
            return False
        signs = [s.signed for s in (*shapes, *results) if s.scalar and s.scalar.kind is Int]
        spelling = SPELLINGS.get(code)
        if spelling is None or not signs:
            return code == Op.SMulExtended and not all(signs)
        if code in _WITH_COUNTS:
            signs = [shapes[0].signed, results[0].signed]
        return len(set(signs)) > 1 or (code not in _SIGNLESS and signs[0] != spelling.signed)

    def _compute(
        self, inst: Inst, code: int, op: AnyOperation, operands: list[int], result: Shape
    ) -> list[Scalar]:
        b = self.b
        columns = [b.read(operand) for operand in operands]
        if code == PACK_HALF:
            return [self._pack_halves(*columns[0])]
        if code == UNPACK_HALF:
            (word,) = columns[0]
            return [self._unpack_half(word), self._unpack_half(b.apply(ushr, word, 16))]
        if code in SPELLINGS and SPELLINGS[code].swapped:
            columns.reverse()
        source, target = b.scalar_type(b.types.of(operands[0])), b.scalar_type(result)
        flush_in, flush_out = (self._flushes(type) for type in (source, target))
        if op.name in _NEAREST_ONLY and target is not F32:
            check_nearest(b, target)
        numbers = []
        for n in range(max(map(len, columns))):
            args = [column[n % len(column)] for column in columns]
            if flush_in:
                args = [b.apply(fflush, x) if x.type is source else x for x in args]
            number = self._one(inst, op, args, source, target)
            numbers.append(b.apply(fflush, number) if flush_out else number)
        return numbers

    def _one(
        self, inst: Inst, op: AnyOperation, args: list[Scalar], source: Type[Any], target: Type[Any]
    ) -> Scalar:
        b = self.b
        if op is f2f[32] and args[0].type is F32:
            return args[0]  # A half that is held as a float.
        if target is F16 and b.carriers.halves_as_floats and source.width == 8:
            op = OPERATIONS[op.name[:3] + "32"]  # Every byte is a half, so nothing is rounded.
        width = op.width_of(args)
        expected = op.signature(width)[0]
        args = [self._fitted(op, x, type) for x, type in zip(args, expected, strict=True)]
        if op in FROM_QUOTIENT and self._shares_call(inst, op, args):
            formula = FROM_QUOTIENT[op][1]
            return b.evaluate(lambda pair: [formula(*pair)], args)[0]
        number = b.apply(op, *args)
        if target.kind is Int:
            return b.resized(number, target.width, is_signed=True)
        return b.held(number)

    def _fitted(self, op: AnyOperation, x: Scalar, type: Type[Any]) -> Scalar:
        """SPIR-V lets counts and exponents have any width. Operations take them as words."""
        if x.type is type:
            return x
        if op is ldexp and x.type.width == 64:
            x = self.b.apply(SIGNED.clamp, x, -(1 << 31), (1 << 31) - 1)
        return self.b.resized(x, type.width, is_signed=op is ldexp)

    def _unpack_half(self, word: Scalar) -> Scalar:
        b = self.b
        if not _is_bound_by_mode(self.job, UNPACK_HALF):
            return b.apply(unpack_half_2x16, word)
        return b.apply(f2f[32], b.apply(word_to_half, b.apply(iand, word, F16.mask)))

    def _pack_halves(self, low: Scalar, high: Scalar) -> Scalar:
        b, mode = self.b, self.job.modes.half_rounding or "rtne"
        if not _is_bound_by_mode(self.job, PACK_HALF):
            return b.apply(pack_half_2x16, low, high)
        first, second = (
            b.apply(half_word, b.apply(ROUNDED[f2f[16], mode], x)) for x in (low, high)
        )
        return b.apply(ior, first, b.apply(ishl, second, 16))

    def _flushes(self, type: Type[Any]) -> bool:
        is_held = type.kind is Float and self.b.carriers.held_as(type) is type
        return is_held and self.job.modes.flushes(self.b.function, type.width)

    @cached_property
    def _quotients(self) -> dict[tuple[int, ...], list[int]]:
        """The blocks that divide each pair of operands."""
        found: dict[tuple[int, ...], list[int]] = {}
        for block in self.b.function.blocks:
            for inst in block.instructions:
                if inst.opcode in _QUOTIENT_CODES:
                    operands = (self.b.origins.of(operand, block) for operand in inst.operands)
                    found.setdefault((inst.opcode, *operands), []).append(block.label)
        return found

    def _shares_call(self, remainder: Inst, op: AnyOperation, args: list[Scalar]) -> bool:
        """A call for the same quotient is made anyway. Inline sequences share by themselves."""
        b = self.b
        if not is_outlined(b.plan.template(op, op.width_of(args), args[0].facts + args[1].facts)):
            return False
        opcode = Op.UDiv if remainder.opcode == Op.UMod else Op.SDiv
        operands = (b.origins.of(operand, b.block) for operand in remainder.operands)
        dominates = b.origins.dominance.dominates
        return any(
            dominates(label, b.label) or dominates(b.label, label)
            for label in self._quotients.get((opcode, *operands), ())[:8]
        )


def check_nearest(b: Builder, type: Type[Any]) -> None:
    """Refuse to lower float arithmetic that the module wants rounded toward zero."""
    if b.job.modes.binds(b.function, ExecutionMode.RoundingModeRTZ, type.width):
        cause = f"lowered {type} arithmetic rounds to nearest even, and the module asks for"
        raise UnsupportedError("", f"{cause} RoundingModeRTZ; remove that execution mode")
