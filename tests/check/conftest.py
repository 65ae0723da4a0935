import functools
from typing import NamedTuple

import pytest

from devtools.shaders import validate
from lowtide.check.device import RemoteDevice
from lowtide.cli import main
from tests.support.modules import compute


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def check(tmp_path, capfd, monkeypatch):
    """Runs `lowtide check` on GLSL or SPIR-V. `against` stands in for the lowered module.

    Every module that reaches the device is validated, so the probes are too.
    """
    run, validate_once = RemoteDevice.run, functools.cache(validate)

    def validated_run(device, job, what):
        validate_once(job.spirv)
        return run(device, job, what)

    monkeypatch.setattr(RemoteDevice, "run", validated_run)
    monkeypatch.chdir(tmp_path)

    def saved(name, shader):
        (tmp_path / name).write_bytes(compute(shader) if isinstance(shader, str) else shader)
        return name

    def command(shader, *options, against=None, target="core32"):
        given = ["--lowered", saved("out.spv", against)] if against else []
        words = ["check", saved("in.spv", shader), "--target", target, "--device", "llvmpipe"]
        return Outcome(main([*words, *given, *options]), *capfd.readouterr())

    return command
