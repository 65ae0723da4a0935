"""The list of passes. Each runs once."""

from __future__ import annotations

from collections.abc import Callable

from lowtide.errors import ILL_TYPED, MalformedError, UnsupportedError
from lowtide.ir.grammar import Capability
from lowtide.ir.module import Module
from lowtide.passes import capabilities, declare, specialize
from lowtide.passes.job import Job
from lowtide.passes.rewrite import rewrite_functions
from lowtide.target.options import Options

PASSES: list[Callable[[Job], None]] = [
    declare.expand_decoration_groups,
    specialize.freeze,
    declare.refuse_opaque_types,
    specialize.move_unfit_arithmetic,
    rewrite_functions,  # After this, no function has a missing operation or type.
    declare.retype_globals,
    capabilities.drop_stale_float_modes,
    capabilities.drop_unfit_capabilities,
    declare.order_globals,
    declare.drop_stale_annotations,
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
