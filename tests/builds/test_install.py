"""The package installs from a wheel and from a git URL, and runs far from the checkout."""

import os
import shutil
import sys
import venv

import pytest

import lowtide
from devtools.programs import ROOT, output_of
from devtools.shaders import compile_glsl
from tests.support.command import only_message, run_process, succeed

# The build uses the installed hatchling, so that nothing is fetched.
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir")
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's package, as a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src")
    for path in (*ROOT.glob("LICENSE*"), *ROOT.glob("*.md"), *ROOT.glob("*.toml")):
        shutil.copy(path, folder)
    shutil.copy(ROOT / ".gitignore", folder)
    environment = {"PATH": os.environ["PATH"]}
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in ("init",), ("add", "."), ("commit", "-m", "Test"):
        output_of(*git, *words, env=environment)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_works_alone(repository, tmp_path, origin):
    package = f"git+{repository.as_uri()}"
    if origin == "wheel":
        output_of(sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, repository)
        (package,) = tmp_path.glob("*.whl")  # It was built from the source distribution.
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    options = ("--prefix", home, "--ignore-installed", "--no-compile")
    output_of(*PIP, "install", *OFFLINE, *options, package)

    def installed(*words):
        # The script's first line names the Python that ran pip, which has the checkout too.
        command = home / "bin/python", home / "bin/lowtide", *words
        return run_process(*command, cwd=tmp_path, env={"PATH": ""})

    spirv = compile_glsl((ROOT / "examples/divide.comp").read_text())
    (tmp_path / "a.spv").write_bytes(spirv)
    lower = ("lower", "a.spv", "-o", "-", "--target", "webgpu")
    assert installed(*lower) == (0, lowtide.lower(spirv, "webgpu"), "")
    assert installed("explain", "udiv") == succeed("explain", "udiv")
    assert "lowtide[prove]" in only_message(installed("prove", "udiv@32"))
    assert "lowtide[dask]" in only_message(installed(*lower, "--scheduler", "tcp://127.0.0.1:0"))
