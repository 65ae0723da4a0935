"""A batch on a terminal, and one that is cut short.

A named pipe stands for a slow input: whichever process takes it waits there for the test.
"""

import contextlib
import os
import pty
import signal
import termios
from pathlib import Path

import psutil
import pytest

import lowtide
from tests.support.command import LOWTIDE, contents, finish, started, wait_until

LOWER = (*LOWTIDE, "lower", "in", "-o", "out", "--target", "core32")


@pytest.fixture
def slow(put, module):
    """The second of three inputs."""
    put("in/a.spv", module)
    os.mkfifo("in/b.spv")
    put("in/c.spv", module)
    return Path("in/b.spv").resolve()


def reader_of(pipe, process):
    for child in psutil.Process(process.pid).children(recursive=True):
        if any(link.resolve() == pipe for link in Path(f"/proc/{child.pid}/fd").iterdir()):
            return child
    return None


def interruptible():
    """A shell starts a background job with Ctrl-C ignored, and the tests may be such a job."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize(("jobs", "stop"), [(1, "SIGINT"), (2, "SIGINT"), (2, "SIGTERM")])
def test_an_interrupted_batch_names_what_is_not_done(put, module, slow, jobs, stop):
    put("out/b.spv", b"earlier")
    with started(*LOWER, "-j", jobs, preexec_fn=interruptible) as process, slow.open("wb"):
        wait_until(Path("out/a.spv").exists)
        os.killpg(process.pid, signal.Signals[stop])
        result = finish(process)  # It returns once every worker has closed its streams.
    written = contents(Path("out"))
    assert written.pop("b.spv") == b"earlier"
    assert set(written.values()) == {lowtide.lower(module, "core32")}
    undone = sorted({"b.spv", "c.spv"} - written.keys())
    assert result.status == 128 + signal.Signals[stop]
    assert result.err.splitlines() == [
        "lowtide: interrupted",
        *(f"in/{name}: not done" for name in undone),
        f"{len(written)} lowered, 0 unchanged, 0 refused, {len(undone)} not done",
    ]


def test_a_killed_worker_costs_only_its_own_input(put, module, slow):
    for number in range(20):  # Enough for some to be queued behind the slow one.
        put(f"in/d{number}.spv", module)
    with started(*LOWER, "-j", 2) as process, slow.open("wb"):
        wait_until(lambda: reader_of(slow, process)).kill()
        result = finish(process)
    assert result.status == 1
    assert result.err.splitlines() == [
        "in/b.spv: not done: its worker was killed",
        "22 lowered, 0 unchanged, 1 refused",
    ]
    assert list(contents(Path("out")).values()) == [lowtide.lower(module, "core32")] * 22


def test_workers_end_when_the_batch_is_killed(slow):
    with started(*LOWER, "-j", 2) as process:
        with slow.open("wb"):
            process.kill()
        assert finish(process).err == ""


def test_a_terminal_gets_a_progress_bar_and_then_the_summary(slow):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = b""
    with started(*LOWER, "-j", 1, stderr=terminal) as process:
        os.close(terminal)
        slow.write_bytes(b"")
        with contextlib.suppress(OSError):  # Reading fails once the other side has closed.
            while data := os.read(screen, 4096):
                shown += data
        assert finish(process).status == 1
    os.close(screen)
    # What a carriage return goes back over is no longer on the screen.
    lines = [line.rpartition("\r")[2] for line in shown.decode().split("\r\n")]
    assert b" 1/3 [" in shown
    assert lines == [
        "in/b.spv: header: the input is empty",
        "2 lowered, 0 unchanged, 1 refused",
        "",
    ]
