"""The ir3 parser and simulator, against Python's and numpy's arithmetic."""

import itertools
import math
import operator
import random

import gmpy2
import numpy as np
import pytest

from lowtide.errors import MalformedError, UnsupportedError, UsageError
from lowtide.ir3.sim import SimulationError, find_hazards, parse, run

LOAD = "ldib.b.untyped.1d.u32.1.imm"
STORE = "stib.b.untyped.1d.u32.1.imm"
WORD = 2**32


def bits(x):
    return int(np.float32(x).view(np.uint32))


def single(word):
    return np.uint32(word).view(np.float32)


def flushed(x):
    # Multiplying by 1 quiets a signalling NaN, which C's fmin would not ignore.
    return x * (0 if abs(x) < np.finfo(x.dtype).tiny else 1)


def signed(a, width=32):
    return (a + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def evaluate(body, rows, **options):
    """r2.x after `body`, for each row of values in r1.x, r1.y and r1.z."""
    text = f"""@buf 1\n@buf 1\n@wgid(r48.x)
        mov.u32u32 r0.x, r48.x
        shl.b r0.y, r0.x, 2
        ldib.b.untyped.1d.u32.4.imm r1.x, r0.y, 0
        {body}
        {STORE} r2.x, r0.x, 1
        end"""
    buffers = [[word for row in rows for word in (*row, 0, 0, 0, 0)[:4]], [0] * len(rows)]
    return run(parse(text, "a6xx"), buffers, workgroups=(len(rows), 1, 1), **options)[1]


def cases(opcode, function, edges):
    count = function.__code__.co_argcount
    generator = random.Random(opcode)
    rows = list(itertools.product(edges[:: 2 if count == 3 else 1], repeat=count))
    rows += [[generator.getrandbits(32) for _ in range(count)] for _ in range(40)]
    return f"{opcode} r2.x, " + ", ".join(["r1.x", "r1.y", "r1.z"][:count]), rows


INTEGERS = [0, 1, 31, 33, 0xFFFF, 0x800000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
INTEGER_MEANINGS = {
    "mov.u32u32": lambda a: a,
    "mov.f32f32": lambda a: a,
    "add.u": lambda a, b: a + b,
    "add.s": lambda a, b: a + b,
    "sub.u": lambda a, b: a - b,
    "sub.s": lambda a, b: a - b,
    "(sat)add.u": lambda a, b: min(a + b, WORD - 1),
    "(sat)sub.u": lambda a, b: max(a - b, 0),
    "(sat)add.s": lambda a, b: sorted([-(2**31), signed(a) + signed(b), 2**31 - 1])[1],
    "(sat)sub.s": lambda a, b: sorted([-(2**31), signed(a) - signed(b), 2**31 - 1])[1],
    "add.u (ei)": lambda a, b: (a + b) // 2,
    "add.s (ei)": lambda a, b: (signed(a) + signed(b)) // 2,
    "min.u": lambda a, b: min(a, b),
    "max.u": lambda a, b: max(a, b),
    "min.s": lambda a, b: min(signed(a), signed(b)),
    "max.s": lambda a, b: max(signed(a), signed(b)),
    "and.b": lambda a, b: a & b,
    "or.b": lambda a, b: a | b,
    "xor.b": lambda a, b: a ^ b,
    "not.b": lambda a: -1 - a,
    "bfrev.b": lambda a: sum(2 ** (31 - n) for n in range(32) if a >> n & 1),
    "clz.b": lambda a: f"{a:032b}".find("1"),
    "clz.s": lambda a: f"{a:032b}".find("0" if a >= 2**31 else "1"),
    "shl.b": lambda a, b: a * 2 ** (b % 32),
    "shr.b": lambda a, b: a // 2 ** (b % 32),
    "ashr.b": lambda a, b: signed(a) // 2 ** (b % 32),
    "mull.u": lambda a, b: (a % 2**16) * (b % 2**16),
    "mul.u24": lambda a, b: (a % 2**24) * (b % 2**24),
    "mul.s24": lambda a, b: signed(a, 24) * signed(b, 24),
    "mad.u24": lambda a, b, c: (a % 2**24) * (b % 2**24) + c,
    "mad.s24": lambda a, b, c: signed(a, 24) * signed(b, 24) + c,
    "madsh.m16": lambda a, b, c: a * (b - b % 2**16) + c,
    "sel.b32": lambda a, b, c: a if b else c,
    "shrm": lambda a, b, c: b // 2 ** (a % 32) & c,
    "shlm": lambda a, b, c: b * 2 ** (a % 32) & c,
    "shrg": lambda a, b, c: b // 2 ** (a % 32) | c,
    "shlg": lambda a, b, c: b * 2 ** (a % 32) | c,
    "andg": lambda a, b, c: b & a | c,
}


@pytest.mark.parametrize("opcode", INTEGER_MEANINGS)
def test_integer_instruction(opcode):
    meaning = INTEGER_MEANINGS[opcode]
    body, rows = cases(opcode, meaning, INTEGERS)
    assert evaluate(body, rows) == [meaning(*row) % WORD for row in rows]


FLOATS = [bits(x) for x in (0, 1e-40, 2**-126, 0.5, -0.25, 2.5, -3.5, 3e38, math.inf, math.nan)]
FLOAT_MEANINGS = {
    "add.f": lambda a, b: a + b,
    "mul.f": lambda a, b: a * b,
    "mad.f32": lambda a, b, c: flushed(a * b) + c,
    "(sat)add.f": lambda a, b: np.fmin(np.fmax(a + b, 0), 1) + 0,
    "min.f": lambda a, b: np.fmin(a, b),
    "max.f": lambda a, b: np.fmax(a, b),
    "floor.f": lambda a: np.floor(a),
    "ceil.f": lambda a: np.ceil(a),
    "trunc.f": lambda a: np.trunc(a),
    "rndne.f": lambda a: np.rint(a),
}


@pytest.mark.parametrize("opcode", FLOAT_MEANINGS)
def test_float_instruction(opcode):
    meaning = FLOAT_MEANINGS[opcode]
    body, rows = cases(opcode, meaning, FLOATS)
    with np.errstate(all="ignore"):
        expected = [flushed(meaning(*(flushed(single(a)) for a in row))) for row in rows]
    assert [str(single(word)) for word in evaluate(body, rows)] == [str(x) for x in expected]


@pytest.mark.parametrize("condition", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_comparisons(condition):
    holds = getattr(operator, condition)
    kinds = {
        "u": (INTEGERS, int),
        "s": (INTEGERS, signed),
        "f": (FLOATS, lambda a: flushed(single(a))),
    }
    for kind, (values, read) in kinds.items():
        rows = list(itertools.product(values, repeat=2))
        results = evaluate(f"cmps.{kind}.{condition} r2.x, r1.x, r1.y", rows)
        assert results == [int(holds(read(a), read(b))) for a, b in rows]


TO_HALF = "cov.f32f16 {}hr9.x, r1.x\ncov.u16u32 r2.x, hr9.x"


@pytest.mark.parametrize(
    ("body", "row", "expected"),
    [
        ("absneg.s r2.x, (neg)r1.x", [5], WORD - 5),
        ("absneg.s r2.x, (abs)r1.x", [WORD - 5], 5),
        ("absneg.s r2.x, (absneg)r1.x", [2**31], 2**31),
        ("absneg.f r2.x, (absneg)r1.x", [bits(-2)], bits(-2)),
        ("add.f r2.x, (abs)r1.x, (neg)(0.5)", [bits(-2)], bits(1.5)),
        ("mul.f r2.x, r1.x, (1/log2(e))", [bits(1)], 0x3F317218),
        ("sign.f r2.x, r1.x", [bits(-7)], bits(-1)),
        ("sign.f r2.x, r1.x", [1], 0),
        ("min.f r2.x, r1.x, r1.y", [0, 2**31], 2**31),
        # Fused, (1 + 2^-12)^2 - 1 would keep its 2^-24.
        ("mad.f32 r2.x, r1.x, r1.x, (neg)r1.y", [bits(1 + 2**-12), bits(1)], bits(2**-11)),
        ("add.u r2.x, r1.x, -511", [11], WORD - 500),
        ("shrm r2.x, 4, r1.x, 4095", [0xABCDEF], 0xCDE),
        ("mov.f32f32 r2.x, (-1.5)", [], bits(-1.5)),
        ("cov.f32s32 r2.x, r1.x", [bits(-2.9)], WORD - 2),
        ("cov.f32u32 r2.x, r1.x", [bits(2**32 - 256)], WORD - 256),
        (TO_HALF.format(""), [bits(1e9)], 0x7BFF),
        (TO_HALF.format("(even)"), [bits(65520)], 0x7C00),
        (TO_HALF.format("(even)"), [bits(-1e-6)], 0x8000),
        ("cov.u32u16 hr9.x, r1.x\ncov.s16s32 r2.x, hr9.x", [0x1FFFE], WORD - 2),
        ("(rpt2)add.u r3.x, (r)r1.x, r1.x\nmov.u32u32 r2.x, r3.z", [1, 20, 300], 301),
        # hr2.x and hr2.y are the halves of r1.x, and hr4.x and hr4.y those of r2.x.
        ("cbits.b hr4.x, hr2.y\nadd.u hr4.y, hr2.x, h(2)", [0x0007FFFF], 0x00010003),
        ("mad.f16 hr9.x, hr2.x, hr2.y, hr2.x\ncov.f16f32 r2.x, hr9.x", [0x42004000], bits(8)),
        ("rcp r2.x, r1.x", [1], bits(math.inf)),
        ("rsq r2.x, r1.x", [bits(math.inf)], 0),
        ("log2 r2.x, r1.x", [0], bits(-math.inf)),
        ("exp2 r2.x, r1.x", [bits(-math.inf)], 0),
        ("exp2 r2.x, r1.x", [bits(2000)], bits(math.inf)),
        ("cov.f32u32 r3.x, r1.x\nsel.b32 r2.x, r3.x, r1.y, r1.z", [bits(math.inf), 0, 9], 9),
    ],
)
def test_example(body, row, expected):
    assert evaluate(body, [row]) == [expected]


@pytest.mark.parametrize(
    ("flag", "mode"),
    [
        ("", gmpy2.RoundToZero),
        ("(even)", gmpy2.RoundToNearest),
        ("(pos_infinity)", gmpy2.RoundUp),
        ("(neg_infinity)", gmpy2.RoundDown),
    ],
)
def test_integer_to_float_rounds_as_asked(flag, mode):
    generator = random.Random(1)
    rows = [[a] for a in [*INTEGERS, 2**24 + 1, *(generator.getrandbits(32) for _ in range(50))]]
    for kind, read in (("u", int), ("s", signed)):
        with gmpy2.context(precision=24, round=mode):
            expected = [bits(float(gmpy2.mpfr(read(a), 24))) for (a,) in rows]
        assert evaluate(f"cov.{kind}32f32 {flag}r2.x, r1.x", rows) == expected


def test_madsh_takes_the_high_half_of_its_second_source():
    first = "mull.u r2.x, r1.x, r1.y\nmadsh.m16 r2.x, r1.x, r1.y, r2.x\n"
    both = first + "madsh.m16 r2.x, r1.y, r1.x, r2.x"
    a, b = row = [0x12345678, 0x9ABCDEF1]
    assert evaluate(both, [row]) == [a * b % WORD]
    assert evaluate(first, [row]) == [(a & 0xFFFF) * b % WORD]


@pytest.mark.parametrize(
    ("opcode", "function", "ulps"),
    [
        ("rcp", lambda x: 1 / x, lambda x: 2.5),
        ("rsq", lambda x: x**-0.5, lambda x: 2),
        ("sqrt", math.sqrt, lambda x: 4.5),
        ("log2", math.log2, lambda x: 3),
        ("exp2", lambda x: 2**x, lambda x: 3 + 2 * x),
    ],
)
def test_approximations_fill_their_bound_and_stay_inside(opcode, function, ulps):
    generator = random.Random(2)
    inputs = [float(np.float32(generator.uniform(2.1, 60))) for _ in range(60)]
    low, nearest, high, first, again, second = (
        evaluate(f"{opcode} r2.x, r1.x", [[bits(x)] for x in inputs], approximation=choice)
        for choice in ("low", "nearest", "high", 1, 1, 2)
    )
    assert nearest == [bits(function(x)) for x in inputs]
    assert first == again != second
    for x, least, drawn, most in zip(inputs, low, first, high, strict=True):
        exact = function(x)
        bound = ulps(x) * 2.0 ** (math.floor(math.log2(exact)) - 23)
        assert float(single(least - 1)) < exact - bound <= float(single(least))
        assert float(single(most)) <= exact + bound < float(single(most + 1))
        assert least <= drawn <= most


@pytest.mark.parametrize(
    ("opcode", "x", "exact", "bound"),
    [("log2", 1, 0, 2**-21), ("sin", 1, math.sin(1), 2**-11), ("cos", 1, math.cos(1), 2**-11)],
)
def test_absolute_bounds(opcode, x, exact, bound):
    for choice, side in (("low", -1), ("high", 1)):
        (word,) = evaluate(f"{opcode} r2.x, r1.x", [[bits(x)]], approximation=choice)
        assert 0.99 * bound < side * (float(single(word)) - exact) <= bound


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("add.untyped.1d.u32", 4),
        ("and.untyped.1d.u32", 6),
        ("or.untyped.1d.u32", WORD - 2),
        ("xor.untyped.1d.u32", WORD - 8),
        ("xchg.untyped.1d.u32", WORD - 2),
        ("min.untyped.1d.u32", 6),
        ("min.untyped.1d.s32", WORD - 2),
        ("max.untyped.1d.s32", 6),
    ],
)
def test_atomics(action, expected):
    a6xx = f"""@buf 2
        mov.u32u32 r0.x, 0\nmov.u32u32 r0.y, 1\nmov.u32u32 r1.y, -2
        atomic.b.{action}.1.imm r1.x, r0.x, 0\n{STORE} r1.x, r0.y, 0\nend"""
    a3xx = f"""@buf 2 (c0.x)
        mov.u32u32 r0.x, c0.x\nmov.u32u32 r1.y, -2
        atomic.g.{action}.1.g r1.x, r0.x, r1.y\nstg.u32 g[r0.x+4], r1.x, 1\nend"""
    for program in (parse(a6xx, "a6xx"), parse(a3xx, "a3xx")):
        assert run(program, [[6, 0]]) == [[expected, 6]]


def test_compare_exchange():
    body = f"atomic.b.cmpxchg.untyped.1d.u32.1.imm r1.x, r0.y, 0\n{LOAD} r2.x, r0.y, 0"
    assert evaluate(body, [[5, 5, 9], [5, 4, 9]]) == [9, 5]


def test_size_query_gives_the_length_of_the_buffer_passed():
    assert evaluate("resinfo.b.untyped.1d.u32.1.imm r2.x, 0", [[], []]) == [8, 8]


def test_private_and_global_memory():
    text = """@buf 3 (c1.x) 7, 8\n@pvtmem 16
        (rpt1)mov.u32u32 r0.x, (r)c1.x
        ldg.u32 r1.x, g[r0.x], 2
        mov.u32u32 r2.x, 8
        stp.u32 p[r2.x-4], r1.x, 2
        ldp.u32 r3.x, p[r2.x], 1
        stg.u32 g[r0.x+8], r3.x, 1
        end"""
    assert run(parse(text, "a6xx")) == [[7, 8, 8]]
    with pytest.raises(SimulationError, match="private word 0 is read before"):
        run(parse(text.replace("p[r2.x],", "p[r2.x-8],"), "a6xx"))
    with pytest.raises(SimulationError, match="outside @pvtmem"):
        run(parse(text.replace("pvtmem 16", "pvtmem 8"), "a6xx"))


GCD = """@localsize 2, 1, 1
    @buf 8 (c0.x)
    @invocationid(r0.x)
    @wgid(c1.x)
    @branchstack 2
    mov.u32u32 r0.y, c1.x
    (rpt2)nop
    shl.b r0.y, r0.y, 4
    shl.b r0.x, r0.x, 3
    (rpt2)nop
    add.u r0.x, r0.x, r0.y
    (rpt2)nop
    add.u r0.x, r0.x, c0.x
    (rpt5)nop
    ldg.u32 r1.x, g[r0.x], 2
loop:
    (sy)cmps.u.eq p0.x, r1.x, r1.y
    (rpt5)nop
    br p0.x, #done
    cmps.u.gt p0.x, r1.x, r1.y
    (rpt5)nop
    br !p0.x, #other
    sub.u r1.x, r1.x, r1.y
    jump #next
other:
    (jp)sub.u r1.y, r1.y, r1.x
next:
    (jp)(rpt5)nop
    jump #loop
done:
    (jp)stg.u32 g[r0.x], r1.x, 1
    end"""


def test_branches_and_loops_on_a3xx():
    program = parse(GCD, "a3xx")
    pairs = [(12, 18), (35, 14), (9, 9), (17, 5)]
    (words,) = run(program, [[n for pair in pairs for n in pair]], workgroups=(2, 1, 1))
    assert words[::2] == [math.gcd(*pair) for pair in pairs]
    assert find_hazards(program) == []
    with pytest.raises(SimulationError, match="still running after 500"):
        run(program, [[0, 1, 0, 1]], step_limit=500)
    with pytest.raises(SimulationError, match="word 3 is outside buffer 0"):
        run(program, [[1, 1, 1]])


@pytest.mark.parametrize(("opcode", "taken"), [("braa", [0, 0, 1, 0]), ("brao", [1, 0, 1, 1])])
def test_branches_on_two_predicates(opcode, taken):
    body = f"""cmps.u.ne p0.x, r1.x, 0\nand.b p0.w, r1.y, 1\nmov.u32u32 r2.x, 1
        {opcode} p0.x, !p0.w, #2\nmov.u32u32 r2.x, 0"""
    assert evaluate(body, [[0, 0], [0, 1], [1, 0], [1, 1]]) == taken


def test_ids_and_constants():
    text = f"""@localsize 1, 2, 1\n@buf 6\n@const(c2.x) 2, 0x10, -1, 0.5
        @invocationid(r0.x)\n@wgid(r48.x)\n@numwg(c3.x)
        mov.u32u32 r1.x, r48.z
        mad.u24 r1.x, c2.x, r1.x, r0.y
        mad.u24 r1.y, c2.y, r1.x, c3.z
        {STORE} r1.y, r1.x, 0\nend"""
    assert run(parse(text, "a6xx"), workgroups=(1, 1, 3)) == [[16 * n + 3 for n in range(6)]]


def test_half_registers_are_separate_on_a3xx():
    text = """@buf 1 (c0.x)\nmov.u32u32 r1.x, c0.x\nmov.u32u32 r0.x, c0.y\nmov.u16u16 hr0.x, 9
        cbits.b r0.x, r0.x\nstg.u32 g[r1.x], r0.x, 1\nend"""
    assert run(parse(text, "a3xx"), [[0] * 7])[0][0] == 3


@pytest.mark.parametrize(
    ("body", "value", "cause"),
    [
        ("mov.u32u32 r2.x, r9.x", 0, "r9.x is read before it is written"),
        ("sel.b32 r2.x, r1.x, r1.x, r9.x", 1, "r9.x is read before"),
        ("mov.u16u16 hr4.x, 1", 0, "r2.x is read before"),
        ("br p0.x, #1", 0, "p0.x is read before"),
        ("mov.u32u32 r2.x, c0.x", 0, "c0.x is read before"),
        (f"{LOAD} r2.x, r1.x, 0", 4, "word 4 is outside buffer 0"),
        ("ldg.u32 r2.x, g[r1.x], 1", 0, "outside every buffer"),
        ("ldg.u32 r2.x, g[r1.x], 1", 2, "not a multiple of 4"),
        ("cov.f32u32 r2.x, r1.x\nand.b r2.x, r2.x, 1", bits(2**32), "unknown result of line 7"),
        ("cov.f32u32 r2.x, r1.x", bits(-1), "unknown"),
        ("cov.f32s32 r3.x, r1.x\nsel.b32 r2.x, r1.x, r3.x, r1.x", bits(math.nan), "unknown"),
        ("sin r2.x, r1.x", bits(4), "unknown"),
        ("resinfo.b.untyped.1d.u32.1.imm r1.w, 0", 0, "unknown"),
    ],
)
def test_fault(body, value, cause):
    with pytest.raises(SimulationError, match=cause):
        evaluate(body, [[value]])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("add.u r0.x, r0.x, 512", "outside -511 to 511"),
        ("add.u r0.x, 1, 2", "two immediate"),
        ("add.u r0.x, c0.x, r48.x", "two constant or shared"),
        ("add.u r0.x, (neg)r0.x, 1", "no modifier"),
        ("add.u r0.x, hr0.x, r0.x", "not allowed"),
        ("add.u r0.x, r0.x, 010", "expected an integer"),
        ("add.u r0.x, r0.x", "expected 3 operands"),
        ("add.u p0.x, r0.x, 1", "not allowed"),
        ("add.u r0.x, (r)r0.x, 1", "needs .rptN"),
        ("add.f r0.x, r0.x, (3.0)", "table"),
        ("add.f r0.x, r0.x, 1", "table"),
        ("add.f (even)r0.x, r0.x, r0.x", "rounding"),
        ("mov.f32f32 r0.x, (1.0)", "write its bits"),
        ("mov.u32u32 r0.x, 0x100000000", "outside"),
        ("mov.u32u32 r0.x, c256.x", "no constant"),
        ("cov.f32f16 r0.x, r0.x", "not allowed"),
        ("mad.u24 r0.x, r0.x, r0.x, 1", "cannot be an immediate"),
        ("sel.b32 r0.x, r0.x, c0.x, r0.x", "not allowed"),
        ("mad.f32 r0.x, (abs)r0.x, r0.x, r0.x", "no .abs"),
        ("shrm r0.x, c0.x, r0.x, 1", "not allowed"),
        ("shrm r0.x, 1, r0.x, 4096", "outside"),
        ("rcp r0.x, c0.x", "not allowed"),
        ("(sat)rcp r0.x, r0.x", "cannot take .sat"),
        ("cbits.b r0.x, r0.x", "16 at a time"),
        ("(nop1)mov.u32u32 r0.x, 1", "category 2 or 3"),
        ("(nop4)not.b r0.x, r0.x", "at most 3"),
        ("(nop1)(rpt1)not.b r0.x, r0.x", "excludes"),
        ("(rpt1)not.b r47.w, r0.x", "no full r48.x"),
        ("(rpt6)nop", "repeats"),
        (f"(ss){LOAD} r0.x, r0.x, 0", "no .ss"),
        (f"{LOAD} r0.x, r48.x, 0", "not allowed"),
        (f"{LOAD} r0.x, r0.x, 4", "no @buf"),
        ("jump #nowhere", "unknown label"),
        ("jump #2", "outside the program"),
        ("low:", "keyword"),
        ("@buf 1", "at most 4"),
        ("@const(c0.y) 1, 2, 3, 4", "group of four"),
        ("@wgid(r0.x)", "not allowed"),
    ],
)
def test_malformed_line(line, cause):
    with pytest.raises(MalformedError, match=f"line 5: .*{cause}"):
        parse("@buf 1\n" * 4 + line + "\nend", "a6xx")


@pytest.mark.parametrize(
    "line",
    [
        "(nop1)not.b r0.x, r0.x",
        "mov.u32u32 r0.x, r48.x",
        "andg r0.x, 1, r0.x, 1",
        "cmps.u.eq p0.y, r0.x, 0",
        "and.b p0.x, r0.x, 1",
        "braa p0.x, p0.x, #1",
        f"{LOAD} r0.x, r0.x, 0",
        "ldp.u32 r0.x, p[r0.x], 1",
    ],
)
def test_a6xx_only(line):
    text = f"@buf 1\n{line} ; a comment\nend"
    assert len(parse(text, "a6xx").instructions) == 2
    with pytest.raises(MalformedError, match="line 2"):
        parse(text, "a3xx")


@pytest.mark.parametrize("text", ["", "nop", "nop\n@buf 1\nend", "A:\nA:\nend"])
def test_malformed_program(text):
    with pytest.raises(MalformedError):
        parse(text, "a6xx")


@pytest.mark.parametrize("line", ["bar.g", "mov.u32u32 r0.x, r<a0.x + 1>", "not.b r48.x, r0.x"])
def test_what_is_not_modelled_is_refused(line):
    with pytest.raises(UnsupportedError, match="line 1"):
        parse(line + "\nend", "a6xx")


@pytest.mark.parametrize(
    "options", [{"buffers": []}, {"buffers": [[-1]]}, {"workgroups": [1]}, {"approximation": "up"}]
)
def test_bad_arguments(options):
    with pytest.raises(UsageError):
        run(parse("@buf 1\nend", "a6xx"), **options)
