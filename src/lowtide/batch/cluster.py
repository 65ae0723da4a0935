"""Runs a batch on a Dask cluster. Sources are compiled here, so workers need no disk or glslang."""

from __future__ import annotations

import itertools
import logging
import time
import warnings
from collections.abc import Sequence
from typing import Any

import lowtide
from lowtide.batch.local import Outcomes
from lowtide.batch.tasks import Task
from lowtide.batch.work import Work
from lowtide.errors import HostError
from lowtide.files import shown

PATIENCE_SECONDS = 30  # For the scheduler to answer, and for a first or a replacement worker.
_POLL_SECONDS = 0.02
_QUEUED_PER_THREAD = 8  # Enough to hide the network, without loading the whole batch at once.


def run_on_cluster(tasks: Sequence[Task], work: Work, address: str) -> Outcomes:
    try:
        import distributed
    except ImportError:
        raise HostError(
            "--scheduler", "this needs Dask; run: pip install 'lowtide[dask]'"
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="distributed")
    try:
        with distributed.Client(address, timeout=PATIENCE_SECONDS) as client:  # type: ignore[no-untyped-call]
            yield from _Session(client, work, address).run(tasks)
    except (OSError, ValueError, distributed.CancelledError) as error:
        raise HostError(f"scheduler {address}", " ".join(str(error).split())) from None


class _Session:
    def __init__(self, client: Any, work: Work, address: str) -> None:
        self.client = client
        self.work = work
        self.place = f"scheduler {address}"
        expected = lowtide.__version__

        # A nested function travels as code, so it runs even on a worker that has no lowtide.
        def check_version() -> None:
            import importlib.util

            has_it = importlib.util.find_spec("lowtide")
            found = importlib.import_module("lowtide").__version__ if has_it else "none"
            if found != expected:
                raise ImportError(f"a worker's lowtide is {found}, and this one is {expected}")

        def lower(path: str, loaded: Any) -> Any:
            check_version()  # It may have joined since the start.
            return work.lower(path, loaded)

        self._check_version, self._lower = check_version, lower

    def _threads(self) -> int:
        """The cluster's size, once it has a worker."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (threads := sum(self.client.nthreads().values())):
            if time.monotonic() > deadline:
                raise HostError(self.place, f"it has had no worker for {PATIENCE_SECONDS} s")
            time.sleep(_POLL_SECONDS)
        return int(threads)

    def run(self, tasks: Sequence[Task]) -> Outcomes:
        import distributed

        unsent, sent = iter(tasks), dict[Any, Task]()
        window = _QUEUED_PER_THREAD * self._threads()
        for worker, problem in self.client.run(self._check_version, on_error="return").items():
            if isinstance(problem, ImportError):
                raise HostError(f"worker {worker}", str(problem))
        while True:
            for task in itertools.islice(unsent, max(window - len(sent), 0)):
                loaded = self.work.load(task.input)
                sent[self.client.submit(self._lower, task.input, loaded, pure=False)] = task
            if not sent:
                return
            try:
                finished = distributed.wait(list(sent), 1, "FIRST_COMPLETED").done  # type: ignore[no-untyped-call]
            except TimeoutError:
                window = _QUEUED_PER_THREAD * self._threads()
                continue
            for future in finished:
                task = sent.pop(future)
                try:
                    yield task, future.result(PATIENCE_SECONDS)
                except distributed.KilledWorker:
                    yield task, HostError("", "each worker that took it died", shown(task.input))
                except ImportError as error:
                    raise HostError(self.place, str(error)) from None
