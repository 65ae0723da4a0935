"""The `lowtide` command as a user sees it: a status and two streams."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import time
from typing import NamedTuple
from unittest import mock

from lowtide import cli

LOWTIDE = (sys.executable, "-m", "lowtide")
PATIENCE_SECONDS = 120  # Only so that a hang fails the test.


class Result(NamedTuple):
    status: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()


def run(*words, stdin=b""):
    """Run the command in this process, which saves starting Python."""
    streams = {
        name: io.TextIOWrapper(io.BytesIO(data), "utf-8", "backslashreplace", write_through=True)
        for name, data in (("stdin", stdin), ("stdout", b""), ("stderr", b""))
    }
    with mock.patch.multiple(sys, **streams):
        try:
            status = cli.main([str(word) for word in words])
        except SystemExit as stop:  # From --help.
            status = stop.code
    out, err = (streams[name].buffer.getvalue() for name in ("stdout", "stderr"))
    return Result(status, out, err.decode())


def succeed(*words, stdin=b""):
    result = run(*words, stdin=stdin)
    assert result.status == 0, result.err
    return result


def refusal(*words, status=1, stdin=b""):
    """The one line with which the command fails."""
    return only_message(run(*words, stdin=stdin), status)


def only_message(result, status=1):
    assert (result.status, result.data) == (status, b""), result.err
    (message,) = result.err.splitlines()
    return message


@contextlib.contextmanager
def started(*command, **options):
    """A program in its own process group, like a shell's job. None of it outlives the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(list(map(str, command)), process_group=0, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process):
    out, err = process.communicate(timeout=PATIENCE_SECONDS)
    return Result(process.returncode, out or b"", (err or b"").decode())


def run_process(*command, **options):
    with started(*command, **options) as process:
        return finish(process)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def contents(folder):
    """Each file below a folder, hidden ones too, with its bytes."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
