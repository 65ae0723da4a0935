"""What each SPIR-V instruction must give, from Python's integers and MPFR, and inputs to try.

A reference takes Python numbers. It gives None where the API leaves the result open.
"""

import functools
import math
import operator
from collections import defaultdict
from typing import NamedTuple

import gmpy2
import numpy as np

from devtools.kernels import dtype_of, kernel, run_kernel, width_of
from tests.support.modules import widths_of, words_of

SMALLEST_SINGLE, SMALLEST_DOUBLE = 2.0**-126, 2.0**-1022


class Case(NamedTuple):
    instruction: str
    reference: object
    ulps: float = 0
    # Kept as it is, the instruction may be less exact, or be wrong on lavapipe.
    only_lowered: bool = False


def signed(n, width):
    return (n + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def median(*numbers):
    return sorted(numbers)[1]


def ieee(width, function, rounding=gmpy2.RoundToNearest):
    """A function of MPFR numbers, rounded once into an IEEE format."""

    def rounded(*numbers):
        exact = [gmpy2.mpfr(x, 64) for x in numbers]
        with gmpy2.context(gmpy2.ieee(width), round=rounding):
            return float(function(*exact))

    return rounded


def to_float(width, rounding=gmpy2.RoundToNearest):
    return ieee(width, lambda x: x * 1, rounding)


def _integer_cases(add, type):
    w = width_of(type)

    def as_unsigned(function):
        return lambda *numbers: function(*(n % (1 << w) for n in numbers))

    def as_signed(function):
        return lambda *numbers: function(*(signed(n, w) for n in numbers))

    def dividing(function):
        return as_signed(lambda a, b: function(a, b) if b and (a, b) != (-1 << w - 1, -1) else None)

    def shifting(read, function):
        return lambda a, n: read(lambda x: function(x, n))(a) if n < w else None

    def clamp(x, low, high):
        return median(x, low, high) if low <= high else None

    one, two, three = (type,), (type, type), (type, type, type)
    add(one, type, OpSNegate=operator.neg, OpNot=operator.invert, GLSL_SAbs=as_signed(abs))
    add(one, type, GLSL_SSign=as_signed(lambda a: (a > 0) - (a < 0)))
    add(two, type, OpIAdd=operator.add, OpISub=operator.sub, OpIMul=operator.mul)
    add(two, type, OpBitwiseAnd=operator.and_, OpBitwiseOr=operator.or_, OpBitwiseXor=operator.xor)
    add(two, type, OpSDiv=dividing(truncated))
    add(two, type, OpSRem=dividing(lambda a, b: a - b * truncated(a, b)), only_lowered=True)
    add(two, type, OpSMod=dividing(operator.mod), only_lowered=True)
    add(two, type, OpSMulExtended__1=as_signed(lambda a, b: a * b >> w))
    if type[0] == "u":
        add(two, type, OpUDiv=lambda a, b: a // b if b else None)
        add(two, type, OpUMod=lambda a, b: a % b if b else None)
        add(two, type, OpIAddCarry__0=operator.add, OpIAddCarry__1=lambda a, b: a + b >> w)
        add(two, type, OpISubBorrow__0=operator.sub, OpISubBorrow__1=operator.lt)
        add(two, type, OpUMulExtended__0=operator.mul, OpUMulExtended__1=lambda a, b: a * b >> w)
    add(two, "bool", OpIEqual=operator.eq, OpINotEqual=operator.ne)
    for letter, read in (("U", as_unsigned), ("S", as_signed)):
        add(two, type, **{f"GLSL_{letter}Min": read(min), f"GLSL_{letter}Max": read(max)})
        add(three, type, **{f"GLSL_{letter}Clamp": read(clamp)})
        for name, function in (("Min", min), ("Max", max), ("Mid", median)):
            add(three, type, **{f"AMD_{letter}{name}3AMD": read(function)})
        for name, compare in _ORDERINGS.items():
            add(two, "bool", **{f"Op{letter}{name}": read(compare)})
    for count in dict.fromkeys(("u32", f"u{w}")):
        add((type, count), type, OpShiftLeftLogical=shifting(as_unsigned, operator.lshift))
        add((type, count), type, OpShiftRightLogical=shifting(as_unsigned, operator.rshift))
        add((type, count), type, OpShiftRightArithmetic=shifting(as_signed, operator.rshift))
    if w == 32:
        add(one, "i32", GLSL_FindUMsb=as_unsigned(lambda a: a.bit_length() - 1))
        add(one, "i32", GLSL_FindSMsb=as_signed(lambda a: max(a, ~a).bit_length() - 1))
        add(one, "i32", GLSL_FindILsb=lambda a: (a & -a).bit_length() - 1)
        add(one, "i32", OpBitCount=as_unsigned(int.bit_count))
        add(one, type, OpBitReverse=as_unsigned(lambda a: int(f"{a:032b}"[::-1], 2)))
        add((type, "u32", "u32"), type, OpBitFieldUExtract=_field)
        add((type, "u32", "u32"), type, OpBitFieldSExtract=_signed_field)
        add((type, type, "u32", "u32"), type, OpBitFieldInsert=_inserted)
    for other in (8, 16, 32, 64):
        if other != w:
            add(one, f"u{other}", OpUConvert=as_unsigned(int), OpSConvert=as_signed(int))
        if other > 8:
            inexact = {"only_lowered": True, "ulps": int(w == other == 32)}
            add(one, f"f{other}", OpConvertUToF=as_unsigned(to_float(other)), **inexact)
            add(one, f"f{other}", OpConvertSToF=as_signed(to_float(other)), **inexact)


def _field(a, offset, count):
    return a >> offset & (1 << count) - 1 if offset + count <= 32 else None


def _signed_field(a, offset, count):
    return (field := _field(a, offset, count)) and signed(field, count)


def _inserted(base, insert, offset, count):
    old = _field(base, offset, count)
    return None if old is None else base + (_field(insert, 0, count) - old << offset)


_ORDERINGS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}


def _whole(function):
    return lambda x: math.copysign(function(x), x) if math.isfinite(x) else x


def _float_cases(add_case, type):
    w = width_of(type)
    one, two, three = (type,), (type, type), (type, type, type)

    def usual(*numbers):
        return all(math.isfinite(x) and abs(x) >= SMALLEST_SINGLE for x in numbers)

    def add(types, result, ulps=0, on_bits=False, **references):
        """Arithmetic on singles is the hardware's, which may flush and may lose special values."""

        def guarded(reference):
            def wrapper(*numbers):
                floats = [x for x in numbers if isinstance(x, float)]
                value = reference(*numbers) if usual(*floats) else None
                return None if isinstance(value, float) and not usual(value) else value

            return wrapper if w == 32 and not on_bits else reference

        references = {name: guarded(reference) for name, reference in references.items()}
        add_case(types, result, ulps=ulps, only_lowered=w != 32 or on_bits, **references)

    def of_numbers(function):
        return lambda *xs: None if any(map(math.isnan, xs)) or xs.count(0) > 1 else function(*xs)

    def remainder(a, b):
        return math.fmod(a, b) if b and math.isfinite(a) and math.isfinite(b) else None

    def modulus(a, b):
        if not (rest := remainder(a, b)):
            return None if rest is None else math.copysign(0, b)
        return rest if (a < 0) == (b < 0) else ieee(w, operator.add)(rest, b)

    def if_finite(function):
        return lambda x: function(x) if math.isfinite(x) else None

    def scaled(x, n):
        if w == 32 and not -126 <= n <= 127:
            return None
        return ieee(
            w, lambda y: (gmpy2.div_2exp if n < 0 else gmpy2.mul_2exp)(y, min(abs(n), 4096))
        )(x)

    add(two, type, OpFAdd=ieee(w, operator.add), OpFSub=ieee(w, operator.sub))
    add(two, type, OpFMul=ieee(w, operator.mul))
    add(one, type, OpFNegate=operator.neg, GLSL_FAbs=abs)
    add(one, type, GLSL_FSign=of_numbers(lambda x: x and math.copysign(1, x)))
    add(one, type, GLSL_Floor=_whole(math.floor), GLSL_Ceil=_whole(math.ceil))
    add(one, type, GLSL_Trunc=_whole(math.trunc), GLSL_RoundEven=_whole(round))
    add(one, type, GLSL_Fract=if_finite(lambda x: ieee(w, operator.sub)(x, _whole(math.floor)(x))))
    add(one, type, GLSL_ModfStruct__0=lambda x: math.modf(x)[0])
    add(one, type, GLSL_ModfStruct__1=lambda x: math.modf(x)[1])
    add(one, type, GLSL_FrexpStruct__0=if_finite(lambda x: math.frexp(x)[0]))
    add(one, "i32", GLSL_FrexpStruct__1=if_finite(lambda x: math.frexp(x)[1]))
    add((type, "i32"), type, GLSL_Ldexp=scaled)
    add(two, type, on_bits=True, OpFRem=remainder, OpFMod=modulus)
    add(two, type, GLSL_FMin=of_numbers(min), GLSL_FMax=of_numbers(max))
    add(two, type, GLSL_Step=of_numbers(lambda edge, x: float(x >= edge)))
    add(three, type, AMD_FMin3AMD=of_numbers(min), AMD_FMax3AMD=of_numbers(max))
    add(three, type, AMD_FMid3AMD=of_numbers(median))
    add(three, type, GLSL_FClamp=of_numbers(lambda x, a, b: median(x, a, b) if a <= b else None))
    add(one, "bool", on_bits=True, OpIsNan=math.isnan, OpIsInf=math.isinf)
    for name, compare in {**_ORDERINGS, "Equal": operator.eq, "NotEqual": operator.ne}.items():
        for kind, of_nan in (("Ord", False), ("Unord", True)):

            def compared(a, b, compare=compare, of_nan=of_nan):
                if math.isnan(a) or math.isnan(b):
                    return of_nan
                return compare(a, b) if w != 32 or usual(a, b) else None

            add_case(two, "bool", only_lowered=w != 32, **{f"OpF{kind}{name}": compared})

    # Vulkan's bounds for singles, with the 6 ULP of a product with a reciprocal.
    ulps = {16: 1, 32: 7, 64: 0}[w]
    divide, root = ieee(w, operator.truediv), ieee(w, gmpy2.sqrt)
    add(two, type, ulps, OpFDiv=lambda a, b: None if w == 32 and abs(b) > 2**126 else divide(a, b))
    add(one, type, ulps, GLSL_Sqrt=lambda x: root(x) if w == 64 or 0 < x < math.inf else None)
    inverse_root = ieee(w, gmpy2.rec_sqrt)
    add(one, type, 2, GLSL_InverseSqrt=lambda x: inverse_root(x) if 0 < x < math.inf else None)
    if w == 64:
        add(three, type, GLSL_Fma=ieee(w, gmpy2.fma))
    else:
        # lavapipe's own exp2 and log2 are good to about 2^-20, so these only check the formulas.
        ulps = {16: 1, 32: 256}[w]
        add(one, type, ulps, GLSL_Exp=lambda x: ieee(w, gmpy2.exp)(x) if abs(x) < 10 else None)
        add(one, type, ulps, GLSL_Log=lambda x: ieee(w, gmpy2.log)(x) if 2 < x < 1e30 else None)
        power = ieee(w, operator.pow)
        add(two, type, ulps, GLSL_Pow=lambda x, y: power(x, y) if 1 < x < 9 > abs(y) + 5 else None)

    def truncating(low, high):
        return if_finite(lambda x: int(x) if low <= int(x) < high else None)

    for other in (8, 16, 32, 64):
        add(one, f"u{other}", OpConvertFToU=truncating(0, 1 << other))
        add(one, f"u{other}", OpConvertFToS=truncating(-1 << other - 1, 1 << other - 1))
        if other not in (8, w):
            add(one, f"f{other}", on_bits=True, OpFConvert=to_float(other))
    if w == 32:

        def quantized(x):
            half = to_float(16)(x)
            return math.copysign(0, x) if abs(half) < 2.0**-14 else half

        add(one, type, on_bits=True, OpQuantizeToF16=quantized)


def _all_groups():
    groups = defaultdict(list)

    def add(types, result, ulps=0, only_lowered=False, **references):
        for name, reference in references.items():
            instruction = name.replace("__", ":").replace("_", ".")
            groups[types, result].append(Case(instruction, reference, ulps, only_lowered))

    for type in ("u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"):
        _integer_cases(add, type)
    for type in ("f16", "f32", "f64"):
        _float_cases(add, type)
    return dict(groups)


# The instructions for each signature, (operand types, result type), which share a kernel.
GROUPS = _all_groups()
SIGNATURES = {f"{','.join(types)}>{result}": (types, result) for types, result in GROUPS}


def samples(random, type, count):
    """Numbers of every size, with the type's edges and small values common."""
    width, dtype = width_of(type), dtype_of(type)
    bits = random.integers(0, 1 << width, count, np.uint64)
    shift = random.integers(0, width, count, np.uint64)
    near_power = (np.uint64(1) << shift) + bits % np.uint64(3) - np.uint64(1)
    kinds = [bits, bits >> shift, ~(bits >> shift), near_power, ~near_power, shift, shift >> 2]
    patterns = np.choose(random.integers(0, len(kinds), count), kinds).astype(f"u{width // 8}")
    if type[0] != "f":
        return patterns.view(dtype)
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, 2.5, 65504, 65520, 2.0**-25, 2.0**31]
    normal = random.standard_normal(count)
    with np.errstate(over="ignore"):
        kinds = [random.choice(edges, count), normal, np.round(normal * 20) / 2]
        kinds += [normal * 2.0 ** random.integers(-30, min(width + 2, 66), count)]
        kinds = [*(kind.astype(dtype) for kind in kinds), patterns.view(dtype)]
    kinds.append(bits.astype(f"u{width // 8}").view(dtype))
    chosen = np.choose(
        random.integers(0, len(kinds), count), [k.view(patterns.dtype) for k in kinds]
    )
    return chosen.view(dtype)


@functools.cache
def inputs_and_answers(signature, count=768):
    random = np.random.default_rng(list(signature.encode()))
    operands = [samples(random, type, count) for type in SIGNATURES[signature][0]]
    rows = list(zip(*(array.tolist() for array in operands), strict=True))
    cases = GROUPS[SIGNATURES[signature]]
    return operands, {case: [case.reference(*row) for row in rows] for case in cases}


def is_right(got, expected, type, ulps=0):
    if type[0] != "f":
        return (got - expected) % (1 << width_of(type)) == 0
    if math.isnan(expected) or math.isnan(got):
        return math.isnan(expected) and math.isnan(got)
    bits = np.array([got, expected], dtype_of(type)).view(f"u{width_of(type) // 8}").tolist()
    return abs(bits[0] - bits[1]) <= ulps


@functools.cache
def module_for(signature, lanes=1):
    types, result = SIGNATURES[signature]
    return kernel([case.instruction for case in GROUPS[types, result]], types, result, lanes=lanes)


def faults(run, module, signature, lanes=1):
    """The first wrong result of each instruction in a lowered kernel."""
    types, result = SIGNATURES[signature]
    names = {f"{'Float' if t[0] == 'f' else 'Int'} {width_of(t)}" for t in (*types, result)}
    kept = words_of(module) if names <= widths_of(module) else ()
    operands, answers = inputs_and_answers(signature)
    rows = run_kernel(run, module, operands, result, len(answers), lanes)
    if "f64" in types and "Float 64" in widths_of(module):  # Its own doubles may flush.
        tiny = np.any([(x != 0) & (abs(x) < SMALLEST_DOUBLE) for x in operands], axis=0)
        answers = {case: np.where(tiny, None, np.array(a, object)) for case, a in answers.items()}
    found = []
    for (case, expected), row in zip(answers.items(), rows.tolist(), strict=True):
        assert any(answer is not None for answer in expected), f"no input suits {case.instruction}"
        if case.only_lowered and case.instruction.split(":")[0].split(".")[-1] in kept:
            continue
        for n, (got, answer) in enumerate(zip(row, expected, strict=True)):
            if answer is not None and not is_right(got, answer, result, case.ulps):
                inputs = [array[n].item() for array in operands]
                found.append(f"{case.instruction}{inputs} is {answer}, not {got}")
                break
    return found
