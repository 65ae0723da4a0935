"""Runs a batch on this machine."""

from __future__ import annotations

import os
from collections.abc import Sequence

from lowtide.batch.tasks import Task
from lowtide.batch.work import Outcomes, Work
from lowtide.spirv.sources import is_source

# Starting a worker takes about as long as lowering this many modules, or compiling one source.
_MODULES_PER_WORKER = 8


def default_jobs(tasks: Sequence[Task]) -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    weight = sum(_MODULES_PER_WORKER if is_source(task.input) else 1 for task in tasks)
    return max(1, min(cores, weight // _MODULES_PER_WORKER))


def run_locally(tasks: Sequence[Task], work: Work, jobs: int) -> Outcomes:
    if (jobs := min(jobs, len(tasks))) <= 1:
        return ((task, work.do(task.input)) for task in tasks)
    from lowtide.batch.pool import run_in_processes

    return run_in_processes(tasks, work, jobs)
