"""Each program is clean, and has exactly one kind of hazard once its guard is weakened."""

import re

import pytest

from lowtide.ir3.sim import find_hazards, parse

WRITE = "add.u r1.x, r0.x, 1"
READ = "not.b r2.x, r1.x"
COMPARE = "cmps.u.eq p0.x, r0.x, 0 / (rpt5)nop"
LOAD = "ldib.b.untyped.1d.u32.2.imm r0.w, r0.x, 0"  # fills r0.w and r1.x
STORE = "stib.b.untyped.1d.u32.1.imm r1.x, r0.x, 0"
IF_ELSE = f"{COMPARE} / br p0.x, #Else / nop / jump #Join / Else: {{}}nop / Join: {{}}nop"

# Lines are separated by " / ". In `<right|wrong>`, the second is one flag or one cycle short.
CASES = {
    "delay": [
        f"{WRITE} / <(rpt2)|(rpt1)>nop / {READ}",
        f"<(nop3)|(nop2)>{WRITE} / {READ}",
        f"{WRITE} / <(rpt2)|(rpt1)>mov.u32u32 r5.x, 0 / {READ}",
        f"{WRITE} / <nop|> / mad.s24 r2.x, r0.x, r0.x, r1.x",
        f"{WRITE} / <nop|> / madsh.m16 r2.x, r0.x, r0.x, r1.x",
        f"{WRITE} / <(rpt2)|(rpt1)>nop / mad.s24 r2.x, r0.x, r1.x, r0.x",
        f"{WRITE} / <(rpt2)|(rpt1)>nop / sel.b32 r2.x, r0.x, r0.x, r1.x",
        f"{WRITE} / <(rpt5)|(rpt4)>nop / rcp r2.x, r1.x",
        f"{WRITE} / <(rpt5)|(rpt4)>nop / {STORE}",
        f"{WRITE} / <(rpt5)|(rpt4)>nop / cov.u16u32 r2.x, hr2.y",
        f"mov.u16u16 hr2.y, 1 / <(rpt5)|(rpt4)>nop / {READ}",
        "cmps.u.eq p0.x, r0.x, 0 / <(rpt5)|(rpt4)>nop / br p0.x, #1 / (jp)nop",
        f"(rpt1)mov.u32u32 r0.w, 0 / <(rpt2)|(rpt1)>nop / {READ}",
        f"{WRITE} / <(rpt1)|>nop / (rpt1)not.b r2.x, (r)r0.w",
        # Neither category 4, memory nor a jump counts as a cycle.
        f"(nop2){WRITE} / <nop|rcp r5.x, r6.x> / {READ}",
        f"(nop2){WRITE} / <nop|ldg.u32 r5.x, g[r6.x], 1> / {READ}",
        f"(nop2){WRITE} / <nop|jump #1> / {READ}",
        # The shorter of two paths, and the way back round a loop.
        f"{COMPARE} / <(nop3)|(nop2)>{WRITE} / br p0.x, #Join / (rpt5)nop / Join: (jp){READ}",
        f"{COMPARE} / Top: {READ} / <(nop3)|(nop2)>{WRITE} / br p0.x, #Top / (jp)nop",
    ],
    "ss": [
        f"rcp r1.x, r3.x / (rpt5)nop / <(ss)|>{READ}",
        f"rcp r1.x, r3.x / <(ss)|(sy)>{WRITE}",
        f"rcp r1.x, r3.x / <(ss)|>nop / {STORE}",
        f"resinfo.b.untyped.1d.u32.1.imm r0.z, 0 / <(ss)|(sy)>{WRITE}",
        f"{COMPARE} / rcp r1.x, r3.x / br p0.x, #Join / (ss)nop / Join: (jp)<(ss)|>{READ}",
    ],
    "sy": [
        f"{LOAD} / <(sy)|(ss)>{READ}",
        f"{LOAD} / <(sy)|>{WRITE}",
        f"{LOAD} / <(sy)|>{STORE}",
        f"{LOAD} / <(sy)|>cov.u16u32 r2.x, hr2.y",
        f"ldp.u32 r1.x, p[r0.x], 1 / <(sy)|>{READ}",
        f"atomic.b.or.untyped.1d.u32.1.imm r1.x, r0.x, 0 / <(sy)|>{READ}",
        f"{COMPARE} / Top: <(sy)|>{READ} / {LOAD} / br p0.x, #Top / (jp)nop",
    ],
    "war": [
        f"rcp r2.x, r1.x / <(ss)|(sy)>{WRITE}",
        f"{STORE} / <(ss)|(sy)>{WRITE}",
        f"{STORE} / <(ss)|>nop / {LOAD}",
        f"{LOAD} / <(ss)|>mov.u32u32 r0.x, 0",
        f"{LOAD} / <(sy)|>mov.u32u32 r0.x, 0",
        "ldg.u32 r2.x, g[r0.w], 1 / <(sy)|>mov.u32u32 r1.x, 0",
        f"{COMPARE} / Top: <(ss)|>{WRITE} / (rpt5)nop / {STORE} / br p0.x, #Top / (jp)nop",
    ],
    "jp": [
        IF_ELSE.format("<(jp)|>", "(jp)"),
        IF_ELSE.format("(jp)", "<(jp)|>"),
        f"{COMPARE} / Top: nop / br p0.x, #Top / <(jp)|>nop",
        f"{COMPARE} / Top: br p0.x, #Out / jump #Top / Out: <(jp)|>nop",
    ],
    "branchstack": [
        "@branchstack <1|0> / " + IF_ELSE.format("(jp)", "(jp)"),
        f"@branchstack <2|1> / {COMPARE} / br p0.x, #B / br p0.x, #A / nop"
        " / A: (jp)nop / B: (jp)nop",
        # Those that left in an earlier iteration are still waiting during the `if`.
        f"@branchstack <2|1> / {COMPARE} / Top: br p0.x, #A / nop / A: (jp)br p0.x, #Out"
        " / jump #Top / Out: (jp)nop",
    ],
}


def hazards(lines, generation="a6xx"):
    text = f"@buf 1 / @branchstack 1 / {lines} / end".replace(" / ", "\n")
    return find_hazards(parse(text, generation))


@pytest.mark.parametrize(("kind", "lines"), [(k, case) for k in CASES for case in CASES[k]])
def test_weakening_the_guard_is_caught(kind, lines):
    right, wrong = (re.sub(r"<(.*)\|(.*)>", side, lines) for side in (r"\1", r"\2"))
    assert hazards(right) == []
    assert {hazard.kind for hazard in hazards(wrong)} == {kind}


def test_a_hazard_names_its_line_and_register():
    assert hazards(f"{WRITE} / nop / {READ}") == [
        (5, "delay", "r1.x is read early: cycles missing: 2")
    ]


def test_halves_overlap_full_registers_only_on_a6xx():
    lines = f"{WRITE} / cov.u16u32 r2.x, hr2.y"
    assert hazards(lines, "a3xx") == []
    assert len(hazards(lines, "a6xx")) == 1


def test_one_flag_clears_everything_of_its_kind():
    assert hazards(f"rcp r1.x, r3.x / rsq r4.x, r3.x / (ss){READ} / not.b r3.x, r4.x") == []
