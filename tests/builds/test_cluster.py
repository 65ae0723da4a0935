"""`--scheduler`, on a scheduler and workers that these tests start on the loopback address."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import pytest

import lowtide
from devtools.programs import ROOT
from lowtide.batch import cluster
from tests.support.command import (
    LOWTIDE,
    contents,
    finish,
    run,
    started,
    wait_until,
)
from tests.support.modules import compute

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
LOWER = ("lower", "in", "--target", "gpu.toml", "--stats")
# Run inside a worker: at its first real job it tells the test, and then never finishes.
STALL = """
import pathlib, time
from lowtide.batch.work import Work
def stall(*_):
    pathlib.Path("stalled").touch()
    time.sleep(1000)
Work.lower = stall
"""


class Cluster:
    """Its processes have a folder of their own and no programs, like another machine's."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self._start("scheduler", "--port", 0, "--scheduler-file", "scheduler.json")
        self.address = wait_until(self._announced)
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))

    def _announced(self):
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self.folder / "scheduler.json").read_text())["address"]

    def _start(self, *words):
        options = {"cwd": self.folder, "env": {"PATH": ""}, "stderr": subprocess.DEVNULL}
        command = sys.executable, "-m", "dask", *words, *LOCAL
        return self.stack.enter_context(started(*command, **options))

    def add_worker(self):
        """The worker's process and its address."""
        before = set(self.client.nthreads())
        options = "--nthreads", 1, "--no-nanny", "--local-directory", self.folder
        process = self._start("worker", self.address, *options)
        return process, wait_until(lambda: set(self.client.nthreads()) - before).pop()

    def run_in(self, worker, code):
        self.client.run(exec, code, {}, workers=[worker])


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        dask = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        _, dask.worker = dask.add_worker()
        yield dask


@pytest.fixture
def local(tmp_path, monkeypatch):
    """The result of a batch with sources, a user's profile and a bad input, run without Dask."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples/cmake", "in")
    shutil.move("in/include/tile.glsl", "in")
    for divisor in range(3, 40):
        body = f"void main() {{ a = a / {divisor}ul + a % (a >> 9); }}"
        spirv = compute(f"layout(binding = 0) buffer B {{ uint64_t a; }}; {body}")
        Path(f"in/by {divisor}.spv").write_bytes(spirv)
    Path("in/bad.spv").write_bytes(spirv[:-8])
    Path("gpu.toml").write_bytes(run("targets", "core32").data)
    result = run(*LOWER, "-o", "local", "-j", 1)
    assert result.err.endswith("38 lowered, 0 unchanged, 1 refused\n")
    return result


def test_a_cluster_gives_the_same_bytes_and_messages(dask, local):
    assert run(*LOWER, "-o", "remote", "--scheduler", dask.address) == local
    assert contents(Path("remote")) == contents(Path("local"))


def test_a_batch_survives_a_workers_death(dask, local):
    doomed, address = dask.add_worker()
    dask.run_in(address, STALL)
    with started(*LOWTIDE, *LOWER, "-o", "remote", "--scheduler", dask.address) as process:
        wait_until((dask.folder / "stalled").exists)
        doomed.kill()
        assert finish(process) == local
    assert contents(Path("remote")) == contents(Path("local"))


def test_a_worker_with_another_version_is_refused(dask, local):
    dask.run_in(dask.worker, "import lowtide; lowtide.__version__ = '0.0.9'")
    try:
        result = run(*LOWER, "-o", "remote", "--scheduler", dask.address)
    finally:
        dask.run_in(dask.worker, f"import lowtide; lowtide.__version__ = {lowtide.__version__!r}")
    assert result.status == 1
    assert f"worker {dask.worker} has lowtide 0.0.9, and this is version" in result.err
    assert not Path("remote").exists()


def test_a_scheduler_that_does_not_answer_is_named(local, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = run(*LOWER, "-o", "remote", "--scheduler", address)
    assert result.status == 1
    assert result.err.startswith(f"lowtide: scheduler {address}: no Dask scheduler answered")
