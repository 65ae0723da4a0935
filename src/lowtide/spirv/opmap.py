"""The one table between SPIR-V instructions and operations, used in both directions.

An instruction is known by its *code*: its opcode, or for an extended instruction its number plus
its set's base.
"""

from __future__ import annotations

from typing import NamedTuple

from lowtide.ir.grammar import Amd, Glsl, Op
from lowtide.ir.module import Inst, Module
from lowtide.ops.expr import OPERATIONS
from lowtide.ops.languages import VARIANTS
from lowtide.ops.table import AnyOperation

GLSL, AMD, MACHINE, OTHER_SET = (n << 32 for n in range(1, 5))
AMD_EXTENSION = "SPV_AMD_shader_trinary_minmax"
# `lowtide ir3` lowers to machine instructions that SPIR-V lacks, and passes them to its back end
# in a set of its own. No module that lowtide writes has that set.
SET_NAMES = {GLSL: "GLSL.std.450", AMD: AMD_EXTENSION, MACHINE: "lowtide.machine"}


class Spelling(NamedTuple):
    name: str  # Ends in `*` for a conversion, whose name has the result's width.
    signed: bool = False  # Whether it reads and gives signed integers.
    swapped: bool = False  # Whether the instruction has the operands the other way round.


def _rows(base: int, enumeration: type, text: str) -> dict[int, Spelling]:
    """Read `Instruction=operation` pairs. `-` marks signed, and `~` swapped operands."""
    pairs = (pair.split("=") for pair in text.split())
    return {
        base + getattr(enumeration, instruction): Spelling(
            name.strip("-~"), "-" in name, "~" in name
        )
        for instruction, name in pairs
    }


SPELLINGS = {
    **_rows(
        0,
        Op,
        """
        LogicalAnd=band LogicalOr=bor LogicalNotEqual=bxor LogicalNot=bnot
        IAdd=iadd ISub=isub IMul=imul SNegate=-ineg
        UDiv=udiv UMod=umod SDiv=-idiv SRem=-irem SMod=-imod
        BitwiseAnd=iand BitwiseOr=ior BitwiseXor=ixor Not=inot
        ShiftLeftLogical=ishl ShiftRightLogical=ushr ShiftRightArithmetic=-ishr
        IEqual=ieq INotEqual=ine
        ULessThan=ult UGreaterThanEqual=uge UGreaterThan=~ult ULessThanEqual=~uge
        SLessThan=-ilt SGreaterThanEqual=-ige SGreaterThan=-~ilt SLessThanEqual=-~ige
        BitCount=bit_count BitReverse=bitfield_reverse BitFieldInsert=bitfield_insert
        BitFieldUExtract=ubitfield_extract BitFieldSExtract=-ibitfield_extract
        FNegate=fneg FAdd=fadd FSub=fsub FMul=fmul FDiv=fdiv FRem=frem FMod=fmod
        IsNan=fisnan IsInf=fisinf
        FOrdEqual=feq FUnordEqual=fequ FOrdNotEqual=fneo FUnordNotEqual=fneu
        FOrdLessThan=flt FOrdGreaterThanEqual=fge FOrdGreaterThan=~flt FOrdLessThanEqual=~fge
        FUnordLessThan=fltu FUnordGreaterThanEqual=fgeu
        FUnordGreaterThan=~fltu FUnordLessThanEqual=~fgeu
        UConvert=u2u* SConvert=-i2i* FConvert=f2f* QuantizeToF16=fquantize2f16
        ConvertUToF=u2f* ConvertSToF=-i2f* ConvertFToU=f2u* ConvertFToS=-f2i*
        """,
    ),
    **_rows(
        GLSL,
        Glsl,
        """
        UMin=umin UMax=umax UClamp=uclamp SMin=-imin SMax=-imax SClamp=-iclamp
        SAbs=-iabs SSign=-isign FindUMsb=ufind_msb FindSMsb=-ifind_msb FindILsb=find_lsb
        FMin=fmin FMax=fmax FClamp=fclamp NMin=nmin NMax=nmax NClamp=nclamp FAbs=fabs FSign=fsign
        Round=fround RoundEven=fround_even Trunc=ftrunc Floor=ffloor Ceil=fceil Fract=ffract
        Fma=ffma Sqrt=fsqrt InverseSqrt=frsq Pow=fpow Exp=fexp Log=flog Exp2=fexp2 Log2=flog2
        FMix=flrp Step=fstep SmoothStep=fsmoothstep Ldexp=-ldexp
        """,
    ),
    **_rows(
        AMD,
        Amd,
        """
        FMin3AMD=fmin3 FMax3AMD=fmax3 FMid3AMD=fmid3 UMin3AMD=umin3 UMax3AMD=umax3 UMid3AMD=umid3
        SMin3AMD=-imin3 SMax3AMD=-imax3 SMid3AMD=-imid3
        """,
    ),
    **{MACHINE + n: Spelling(op.name) for n, op in enumerate(OPERATIONS.values()) if op.ir3_only},
}

# Instructions with two results, as a struct or through a pointer.
TWO_RESULTS = {
    Op.IAddCarry: ("iadd", "uadd_carry"),
    Op.ISubBorrow: ("isub", "usub_borrow"),
    Op.UMulExtended: ("imul", "umul_high"),
    Op.SMulExtended: ("imul", "imul_high"),
    GLSL + Glsl.ModfStruct: ("fmodf", "ftrunc"),
    GLSL + Glsl.FrexpStruct: ("frexp_sig", "frexp_exp"),
    GLSL + Glsl.Modf: ("fmodf", "ftrunc"),
    GLSL + Glsl.Frexp: ("frexp_sig", "frexp_exp"),
}

# Operations that are written as another's instruction, or as no more than a select or a cast.
_WRITTEN_AS = {
    "umul_16x16": Op.IMul,
    "bcsel": Op.Select,
    "fcsel": Op.Select,
    "bool_csel": Op.Select,
    "float_bits": Op.Bitcast,
    "as_float": Op.Bitcast,
    "int_word": Op.UConvert,
    "word_to_i8": Op.UConvert,
    "word_to_i16": Op.UConvert,
}
# Operations that `passes.emit` composes from an instruction and constants or free moves.
_COMPOSED = ("frcp", "fsat", "pack_half_2x16", "unpack_half_2x16")
# Vulkan has these at 32 bits only.
_WORDS_ONLY = (
    *("ufind_msb", "ifind_msb", "find_lsb", "bit_count", "bitfield_reverse"),
    *("bitfield_insert", "ubitfield_extract", "ibitfield_extract"),
)
_CODES = {s.name: (code, s.signed) for code, s in SPELLINGS.items() if not s.swapped}
_CODES |= {name: (code, False) for name, code in _WRITTEN_AS.items()}
# A target that has a language's variant natively has it as the plain instruction.
_PLAIN = {variant: base for table in VARIANTS.values() for base, variant in table.items()}


def operation_for(code: int, result_width: int) -> AnyOperation | None:
    spelling = SPELLINGS.get(code)
    return spelling and OPERATIONS.get(spelling.name.replace("*", str(result_width)))


def code_for(op: AnyOperation) -> tuple[int, bool] | None:
    """The single instruction for an operation, and whether its integers are signed."""
    name = _PLAIN.get(op, op).name
    return _CODES.get(name) or _CODES.get(name.rstrip("0123456789") + "*")


def two_result_code_for(op: AnyOperation) -> tuple[int, int] | None:
    """For an operation that is one member of an instruction's result: the code, and which."""
    rows = TWO_RESULTS.items()
    return next(((code, names.index(op.name)) for code, names in rows if op.name in names), None)


def is_writable(op: AnyOperation, width: int) -> bool:
    """Lowtide can write the operation in plain Vulkan SPIR-V, given its types."""
    if code := code_for(op):
        if code[0] in (Op.SRem, Op.SMod):
            return False  # Vulkan leaves both undefined for negative operands.
        is_core = code[0] < AMD
        return is_core and (width == 32 or op.name not in _WORDS_ONLY)
    return op.name in _COMPOSED or two_result_code_for(op) is not None


class Codes:
    """Tells the code and the operands of a module's instructions."""

    def __init__(self, module: Module) -> None:
        names = module.instruction_sets()
        bases = {name: base for base, name in SET_NAMES.items()}
        self._bases = {id: bases[name] for id, name in names.items() if name in bases}
        self.debug_sets = {
            id
            for id, name in names.items()
            if "DebugInfo" in name or (name.startswith("NonSemantic.") and "Printf" not in name)
        }

    def split(self, inst: Inst) -> tuple[int, list[int]]:
        if inst.opcode != Op.ExtInst:
            return inst.opcode, inst.operands
        return self._bases.get(inst.operands[0], OTHER_SET) + inst.operands[1], inst.operands[2:]

    def is_debug(self, inst: Inst) -> bool:
        """It describes the program, and has no effect on it."""
        is_extended = inst.opcode in (Op.ExtInst, Op.ExtInstWithForwardRefsKHR)
        return is_extended and inst.operands[0] in self.debug_sets
