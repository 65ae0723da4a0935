"""Runs a batch on this machine."""

from __future__ import annotations

import os
import signal
from collections.abc import Generator, Sequence

from lowtide.batch.tasks import Task
from lowtide.batch.work import Outcome, Work
from lowtide.errors import HostError
from lowtide.spirv.sources import is_source

Outcomes = Generator[tuple[Task, Outcome], None, None]
# Starting a worker takes about as long as lowering this many ordinary modules.
_MODULES_PER_WORKER = 8
# Each message to a worker carries up to this many files, which keeps the messages' share small.
_CHUNK = 8


def default_jobs(tasks: Sequence[Task]) -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    weight = sum(_MODULES_PER_WORKER if is_source(task.input) else 1 for task in tasks)
    return max(1, min(cores, weight // _MODULES_PER_WORKER))


def run_locally(tasks: Sequence[Task], work: Work, jobs: int) -> Outcomes:
    jobs = min(jobs, len(tasks))
    if jobs > 1:
        yield from _in_processes(tasks, work, jobs)
    else:
        yield from ((task, work.each([task.input])[0]) for task in tasks)


def _prepare_worker() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    import multiprocessing
    import threading

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()


def _in_processes(tasks: Sequence[Task], work: Work, jobs: int) -> Outcomes:
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    size = max(1, min(_CHUNK, len(tasks) // (4 * jobs)))
    chunks = [tasks[at : at + size] for at in range(0, len(tasks), size)]
    pool = ProcessPoolExecutor(jobs, initializer=_prepare_worker)
    try:
        waiting = {pool.submit(work.each, [t.input for t in chunk]): chunk for chunk in chunks}
        for future in as_completed(waiting):
            yield from zip(waiting.pop(future), future.result(), strict=True)
    except BrokenExecutor:
        raise HostError("", "a worker process was killed") from None
    except BaseException:
        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
