"""From SPIR-V to ir3 assembly: the stages, in order."""

from __future__ import annotations

from typing import NamedTuple

from lowtide.driver import run_alone
from lowtide.errors import ILL_TYPED, MalformedError, UsageError
from lowtide.ir.types import Types
from lowtide.ir3 import assembly, flow
from lowtide.ir3.allocate import Allocation, OutOfRegistersError, allocate
from lowtide.ir3.branches import mark_rejoining, write_branches
from lowtide.ir3.code import Block
from lowtide.ir3.combine import combine
from lowtide.ir3.convention import Convention
from lowtide.ir3.copies import leave_ssa
from lowtide.ir3.generation import GENERATIONS, Generation
from lowtide.ir3.interface import Interface
from lowtide.ir3.operands import ConstantPool, legalise_operands
from lowtide.ir3.places import Places
from lowtide.ir3.schedule import schedule
from lowtide.ir3.select import select_instructions
from lowtide.ir3.simplify import simplify
from lowtide.ir3.statistics import Statistics, measure
from lowtide.ir3.translate import translate
from lowtide.ir3.waits import insert_waits
from lowtide.passes.pipeline import lower_module
from lowtide.plan.search import Plan, plan_for
from lowtide.spirv.read import read_module
from lowtide.spirv.write import write_module
from lowtide.target.options import Options, effective_profile

# How far the scheduler may run ahead: less each time that the registers run out. 96 spans the four
# divisions of a vector, which is as many as three delay slots can use.
_WINDOWS = (96, 24, 1)


class Compiled(NamedTuple):
    text: str
    statistics: Statistics
    notes: list[str]


def generation_for(options: Options) -> Generation:
    profile = effective_profile(options)
    if not profile.ir3:
        cause = "ir3 needs adreno-a3xx, adreno-a6xx, or a profile with an [ir3] table"
        raise UsageError("--target", cause)
    if options.keep:
        raise UsageError("--keep", "no driver comes after ir3, so what it lacks cannot be kept")
    return GENERATIONS[profile.ir3]


def compile_ir3(spirv: bytes, options: Options) -> Compiled:
    return run_alone(_compile, spirv, options)


def _compile(spirv: bytes, options: Options) -> Compiled:
    generation = generation_for(options)
    module = read_module(spirv)
    places = Places(module)
    # Assembly cannot be specialized, so the constants that `--spec` leaves keep their defaults.
    job = lower_module(module, options._replace(spec_defaults=True), ir3=True)
    try:
        # A lowered module's `defs` describe the input. Reading it afresh gives the new types.
        interface = Interface(Types(read_module(write_module(module))), generation)
        graph = translate(interface, places)
        compiled = compile_graph(graph, interface, plan_for(options, ir3=True))
    except ILL_TYPED as error:
        raise MalformedError.ill_typed("the entry point") from error
    return compiled._replace(notes=job.notes)


def compile_graph(graph: list[flow.Block], convention: Convention, plan: Plan) -> Compiled:
    generation, pool = convention.generation, ConstantPool(convention)
    simplify(graph, plan)
    blocks = select_instructions(graph)
    combine(blocks, generation)
    legalise_operands(blocks, pool)
    blocks = write_branches(leave_ssa(blocks, _schedule_and_allocate(blocks)))
    branch_stack = mark_rejoining(blocks)
    insert_waits(blocks, generation)
    lines = [
        *assembly.directives(convention, pool, branch_stack),
        *assembly.body(blocks, generation),
    ]
    return Compiled("\n".join(lines) + "\n", measure(blocks), [])


def _schedule_and_allocate(blocks: list[Block]) -> Allocation:
    unscheduled = [block.code for block in blocks]

    def attempt(window: int) -> Allocation:
        for block, code in zip(blocks, unscheduled, strict=True):
            block.code = schedule(code, window)
        return allocate(blocks)

    for window in _WINDOWS[:-1]:
        try:
            return attempt(window)
        except OutOfRegistersError:
            continue
    return attempt(_WINDOWS[-1])
