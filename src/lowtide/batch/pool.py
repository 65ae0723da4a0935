"""Runs a batch in several processes.

Each worker has a pipe of its own. The standard library's pools share one, so a worker that is
killed takes the whole batch with it, or hangs it if it was halfway through a result.
"""

from __future__ import annotations

import collections
import contextlib
import multiprocessing
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from multiprocessing.connection import Connection, wait

from lowtide.batch.tasks import Task
from lowtide.batch.work import Outcomes, Work
from lowtide.errors import HostError
from lowtide.files import shown

_QUEUED = 3  # For each worker, so that it goes on while the parent writes a file.
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Worker:
    def __init__(self, work: Work, earlier_pipes: Iterable[Connection]) -> None:
        self.tasks = collections.deque[Task]()  # It is working on the first.
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = work, theirs, [self.pipe, *earlier_pipes]
        self.process = multiprocessing.Process(target=_serve, args=arguments, daemon=True)
        with theirs, _stop_signals_held():
            self.process.start()

    def take(self, task: Task) -> None:
        self.tasks.append(task)
        with contextlib.suppress(OSError):  # If it is dead, reading will say so.
            self.pipe.send(task.input)

    def stop(self) -> None:
        self.process.terminate()
        self.pipe.close()


def run_in_processes(tasks: Sequence[Task], work: Work, jobs: int) -> Outcomes:
    waiting = collections.deque(tasks)
    workers: dict[object, _Worker] = {}
    try:
        while waiting or any(worker.tasks for worker in workers.values()):
            while waiting and len(workers) < jobs:
                try:
                    worker = _Worker(work, [worker.pipe for worker in workers.values()])
                except OSError as error:
                    raise HostError("-j", f"cannot start a worker: {error.strerror}") from None
                workers[worker.pipe] = worker
            # The last few go only to idle workers, so that none waits behind a slow one.
            for depth in range(_QUEUED if len(waiting) > _QUEUED * jobs else 1):
                for worker in workers.values():
                    if waiting and len(worker.tasks) == depth:
                        worker.take(waiting.popleft())
            for pipe in wait([worker.pipe for worker in workers.values() if worker.tasks]):
                worker = workers[pipe]
                task = worker.tasks.popleft()
                try:
                    outcome = worker.pipe.recv()
                except (EOFError, OSError):
                    outcome = HostError("", "not done: its worker was killed", shown(task.input))
                    waiting.extendleft(worker.tasks)
                    workers.pop(pipe).stop()
                yield task, outcome
    finally:
        for worker in workers.values():
            worker.stop()
        for worker in workers.values():
            worker.process.join()


@contextlib.contextmanager
def _stop_signals_held() -> Iterator[None]:
    """A new worker inherits this, and so cannot be interrupted before it has its own handlers."""
    _mask_stop_signals(blocked=True)
    try:
        yield
    finally:
        _mask_stop_signals(blocked=False)


def _mask_stop_signals(blocked: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _serve(work: Work, pipe: Connection, parents_pipes: list[Connection]) -> None:
    # With no copy of the parent's ends left here, the pipe closes however the parent ends.
    for end in parents_pipes:
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, _leave)
    _mask_stop_signals(blocked=False)
    with contextlib.suppress(EOFError, OSError):
        while True:
            pipe.send(work.do(pipe.recv()))


def _leave(*_: object) -> None:
    """Unwind, which stops a running glslang and removes its scratch folder."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(1)
