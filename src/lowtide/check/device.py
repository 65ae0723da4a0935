"""A Vulkan device in a child process, so that a shader cannot hang or crash the command."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection
from typing import Any

from lowtide.errors import HostError, LowtideError
from lowtide.run import vulkan

_SECONDS_TO_START = 60.0
_HINT = " (raise --timeout, or bound the loops with --set or --buffer)"


class RunError(HostError):
    """A shader was refused by the driver, crashed it, or did not finish."""


class RemoteDevice:
    """The child starts when it is needed, and again after a failure."""

    def __init__(self, choice: str | None, seconds: float) -> None:
        self._choice = choice
        self._seconds = seconds
        self._child: Any = None
        self.name = "Vulkan"
        self.extensions: list[str] = []

    def __enter__(self) -> RemoteDevice:
        self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def run(self, job: vulkan.Job, what: str) -> list[bytes]:
        """The final contents of the job's buffers. The time limit covers the driver's compiler."""
        if self._child is None:
            self._start()
        buffers: list[bytes] = self._ask(job, what, self._seconds)
        return buffers

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # A driver's threads do not survive a fork.
        self._pipe, theirs = context.Pipe()
        self._child = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._child.start()
        theirs.close()
        self.name, self.extensions = self._ask(self._choice, "", _SECONDS_TO_START)

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()
            child.join()
            self._pipe.close()

    def _ask(self, request: object, what: str, seconds: float) -> Any:
        try:
            self._pipe.send(request)
            late = f"{self.name} did not finish in {seconds:g} s{_HINT if what else ''}"
            reply = self._pipe.recv() if self._pipe.poll(seconds) else HostError("", late)
        except (EOFError, OSError):
            self._child.join(1)
            status = self._child.exitcode or 0
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            reply = HostError("", f"the driver of {self.name} crashed ({how})")
        if isinstance(reply, LowtideError):
            self._stop()
            raise RunError(what, str(reply))
        return reply


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    for descriptor in (1, 2):  # A dying driver prints a great deal.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    try:
        device = vulkan.open_device(pipe.recv())
        pipe.send((device.name, device.extensions))
        compiled: dict[bytes, vulkan.Pipeline] = {}
        while True:
            job = pipe.recv()
            if job.spirv not in compiled:
                compiled[job.spirv] = vulkan.Pipeline(device, job)
            pipe.send(vulkan.dispatch(compiled[job.spirv], job, float("inf")))
    except LowtideError as error:
        pipe.send(error)


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
