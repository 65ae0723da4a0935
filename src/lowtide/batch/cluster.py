"""Runs a batch on a Dask cluster.

Sources are compiled here, so workers need no disk or glslang. Jobs and results travel as plain
bytes, so the scheduler needs no lowtide, and a worker checks its version before it unpacks any.
"""

from __future__ import annotations

import contextlib
import itertools
import logging
import pickle
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from typing import Any

import lowtide
from lowtide.batch.tasks import Task
from lowtide.batch.work import Outcome, Outcomes, Work
from lowtide.errors import HostError, UsageError
from lowtide.files import shown

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 30  # For a busy scheduler to answer, and for a first or a replacement worker.
_POLL_SECONDS = 0.2
_QUEUED_PER_THREAD = 8  # Enough to hide the network, without loading the whole batch at once.


def run_on_cluster(tasks: Sequence[Task], work: Work, address: str, jobs: int) -> Outcomes:
    """`jobs` is the number of sources to compile at a time."""
    try:
        import distributed
    except ImportError:
        cause = "this needs Dask; run: pip install 'lowtide[dask]'"
        raise HostError("--scheduler", cause) from None
    # Dask's own reports are tracebacks. Each failure that matters reaches us as an exception.
    for name in ("distributed", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="distributed")
    dask: Any = distributed  # It is only partly annotated.
    place = f"scheduler {address}"
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise UsageError(place, f"this is no address such as tcp://HOST:8786: {error}") from None
    except (OSError, RuntimeError):
        cause = f"no Dask scheduler answered there within {CONNECT_SECONDS} s; is it running?"
        raise HostError(place, cause) from None
    loaders = ThreadPoolExecutor(jobs)
    try:
        with client.as_current():
            yield from _Run(dask, client, work, place).run(tasks, loaders)
    except (OSError, CancelledError, dask.client.ClosedClientError):
        raise HostError(place, "it stopped answering") from None
    finally:
        loaders.shutdown(cancel_futures=True)
        with contextlib.suppress(OSError):  # The scheduler may be gone.
            client.close(timeout=CONNECT_SECONDS)


def _remote_function() -> Callable[[bytes], bytes | str]:
    """What a worker runs: the result of a job, or its version of lowtide if that is not ours."""
    expected = lowtide.__version__

    # A nested function travels as code, so it runs even on a worker that has no lowtide.
    def lowtide_lower(job: bytes) -> bytes | str:
        import importlib.util

        has_it = importlib.util.find_spec("lowtide")
        found = getattr(has_it and importlib.import_module("lowtide"), "__version__", "none")
        if found != expected:
            return str(found)
        if not job:
            return job
        work, path, loaded = pickle.loads(job)
        return pickle.dumps(work.lower(path, loaded))

    return lowtide_lower


def _wrong_version(place: str, whose: str, found: str) -> HostError:
    has = "no lowtide" if found == "none" else f"lowtide {found}"
    cause = f"{whose} has {has}, and this is version {lowtide.__version__}"
    return HostError(place, f"{cause}; install the same version on every worker")


class _Run:
    def __init__(self, dask: Any, client: Any, work: Work, place: str) -> None:
        self.dask = dask
        self.client = client
        self.work = work
        self.place = place
        self.remote = _remote_function()

    def run(self, tasks: Sequence[Task], loaders: Executor) -> Outcomes:
        unsent, sent = iter(tasks), dict[Any, Task]()
        window = self._window()
        self._check_versions()
        while True:
            # Submitting has a fixed cost, so the window is refilled only once it is half empty.
            room = window - len(sent) if len(sent) <= window // 2 else 0
            if group := list(itertools.islice(unsent, room)):
                jobs = list(loaders.map(self._job, group))
                sent.update(zip(self.client.map(self.remote, jobs, pure=False), group, strict=True))
            if not sent:
                return
            try:
                finished = self.dask.wait(list(sent), 1, "FIRST_COMPLETED").done
            except TimeoutError:
                window = self._window()
                continue
            for future in finished:
                try:
                    outcome = self._outcome(future, sent[future])
                except TimeoutError:
                    continue  # Its worker died with the result. The scheduler will run it again.
                yield sent.pop(future), outcome

    def _job(self, task: Task) -> bytes:
        return pickle.dumps((self.work, task.input, self.work.load(task.input)))

    def _window(self) -> int:
        """How many jobs to have out, once the cluster has a worker."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.client.status == "running":
            if threads := sum(self.client.nthreads(callback_timeout=PATIENCE_SECONDS).values()):
                return _QUEUED_PER_THREAD * int(threads)
            if time.monotonic() > deadline:
                raise HostError(self.place, f"it has had no worker for {PATIENCE_SECONDS} s")
            time.sleep(_POLL_SECONDS)
        raise ConnectionError

    def _check_versions(self) -> None:
        """Refuse before anything is written. A worker that joins later is caught by its result."""
        for worker, reply in self.client.run(self.remote, b"", on_error="ignore").items():
            if isinstance(reply, str):
                raise _wrong_version(self.place, f"worker {worker}", reply)

    def _outcome(self, future: Any, task: Task) -> Outcome:
        if future.status == "error":
            error = future.exception()
            died = isinstance(error, self.dask.KilledWorker)
            cause = "each worker that took it died" if died else f"its worker raised {error!r}"
            return HostError("", f"not done: {cause}", shown(task.input))
        reply = future.result(CONNECT_SECONDS)
        if isinstance(reply, str):
            raise _wrong_version(self.place, "a new worker", reply)
        outcome: Outcome = pickle.loads(reply)
        return outcome
