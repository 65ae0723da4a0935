"""The list of passes. Each runs once."""

from __future__ import annotations

from collections.abc import Callable

from lowtide.errors import ILL_TYPED, MalformedError, UnsupportedError
from lowtide.ir.grammar import Capability
from lowtide.ir.module import Module
from lowtide.passes import capabilities, declare, specialize
from lowtide.passes.consumer import (
    composites,
    float_controls,
    gaps,
    non_semantic,
    version,
    workgroup_size,
)
from lowtide.passes.job import Job
from lowtide.passes.memory import hints
from lowtide.passes.rewrite import rewrite_functions
from lowtide.target.options import Options

PASSES: list[Callable[[Job], None]] = [
    declare.expand_decoration_groups,
    non_semantic.drop_non_semantic_sets,
    specialize.freeze,
    declare.refuse_opaque_types,
    workgroup_size.settle_workgroup_size,
    specialize.move_unfit_arithmetic,
    rewrite_functions,  # After this, no function has a missing operation or type.
    declare.retype_globals,
    composites.split_composite_moves,
    gaps.hide_infinite_constants,
    gaps.select_for_vector_logic,
    gaps.drop_rejected_words,
    float_controls.drop_float_controls,
    capabilities.drop_unfit_capabilities,
    declare.order_globals,
    version.convert_down,
    declare.drop_stale_annotations,
    hints.drop_unused_layouts,
    hints.drop_memory_operands,
    gaps.note_what_remains,
]


def lower_module(module: Module, options: Options, ir3: bool = False) -> Job:
    """Rewrite a module in place. The finished job has the notes for the user."""
    if Capability.Kernel in module.declared_capabilities():
        raise UnsupportedError("OpCapability Kernel", "lowtide takes shaders, not OpenCL kernels")
    try:
        job = Job(module, options, ir3)
        for run_pass in PASSES:
            run_pass(job)
    except ILL_TYPED as error:
        raise MalformedError.ill_typed("declarations") from error
    return job
