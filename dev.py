#!/usr/bin/env python3
"""Set up and run lowtide's development tasks. Everything lands in .venv/ and .cache/.

demo                    lower an example and print the report
test [PYTEST ARGS]      the tests that need nothing but Python
test-platforms [ARGS]   the tests that need Debian's packages and Node
lint                    ruff and mypy
bench [ARGS]            the benchmarks
run COMMAND...          any command, with lowtide and the test programs on PATH
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from devtools import programs

VENV = programs.ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
PIP_INSTALL = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]


def call(*command, cwd=programs.ROOT):
    """Run a command, and exit with its status if it fails."""
    words = [str(word) for word in command]
    try:
        status = subprocess.call(words, cwd=cwd)
    except OSError as error:
        sys.exit(f"dev.py: cannot run {words[0]}: {error.strerror}")
    if status:
        print(f"dev.py: status {status} from {shlex.join(words)}", file=sys.stderr)
        sys.exit(status if status > 0 else 128 - status)


def install_package(extra=""):
    """Install lowtide into .venv, unless this pyproject.toml is installed there already."""
    recipe = (programs.ROOT / "pyproject.toml").read_bytes() + bytes(programs.ROOT)
    fingerprint = hashlib.sha256(recipe).hexdigest()[:16]
    stamp = VENV / f"installed-{extra or 'base'}-{fingerprint}"
    if not (stamp.exists() and PYTHON.exists()):
        print("dev.py: installing Python packages into .venv", file=sys.stderr)
        if not (PYTHON.exists() and (VENV / "bin" / "pip").exists()):
            call(sys.executable, "-m", "venv", "--clear", VENV)
        for outdated in VENV.glob("installed-*"):
            if not outdated.name.endswith(fingerprint):
                outdated.unlink()
        call(*PIP_INSTALL, "--editable", f".[{extra}]" if extra else ".")
        stamp.touch()
    # pip compiles what it installs, but not an editable package, and Python may be told not to.
    call(PYTHON, "-m", "compileall", "-q", "src")
    programs.prepend("PATH", VENV / "bin")


def install_programs():
    """Install the Python packages and conda-forge's programs, and activate them."""
    install_package("dev")
    if not programs.installed(programs.PACKAGES):
        print("dev.py: installing the test programs into .cache", file=sys.stderr)
        call(PYTHON, "-m", "devtools.programs", *programs.PACKAGES)
    programs.activate()


def install_platforms():
    """Install the shader consumers that come from Debian and npm."""
    present = {
        "spirv-cross": shutil.which("spirv-cross"),
        "chromium": shutil.which("chromium"),
        "mesa-vulkan-drivers": programs.radv_manifest(),
        "nodejs": shutil.which("node"),
        "npm": shutil.which("npm"),
    }
    if missing := [package for package, found in present.items() if not found]:
        if not shutil.which("apt-get"):
            sys.exit(f"dev.py: install your system's equivalent of {', '.join(missing)}")
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        call(*apt, "update")
        call(*apt, "install", "--yes", "--no-install-recommends", *missing)
    stamp = programs.NODE_PREFIX / programs.NAGA
    if not stamp.exists():
        quiet = ["--no-audit", "--no-fund", "--loglevel=error", "--ignore-scripts"]
        call("npm", "install", *quiet, "--prefix", programs.NODE_PREFIX, programs.NAGA)
        stamp.touch()


def demo():
    install_package()
    if not programs.installed(programs.COMPILER):  # The example is GLSL.
        call(*PIP_INSTALL, programs.RATTLER)
        call(PYTHON, "-m", "devtools.programs", *programs.COMPILER)
    programs.prepend("PATH", programs.PREFIX / "bin")
    (programs.ROOT / "build").mkdir(exist_ok=True)
    options = ["-o", "build/divide.spv", "--target", "core32", "--stats"]
    call("lowtide", "lower", "examples/divide.comp", *options)


def test(*args):
    install_programs()
    call(PYTHON, "-m", "pytest", "-n", "2", "-m", "not platforms", *args)


def test_platforms(*args):
    install_programs()
    install_platforms()
    call(PYTHON, "-m", "pytest", "-n", "2", "-m", "platforms", *args)


def lint():
    install_package("dev")
    call("ruff", "check")
    call("ruff", "format", "--check")
    call("mypy")


def bench(*args):
    install_package("bench")
    install_programs()
    install_platforms()
    call(PYTHON, "-m", "benchmarks", *args)


def run(*command):
    install_programs()
    call(*command, cwd=Path.cwd())


def main():
    if sys.version_info < (3, 11):  # noqa: UP036 - the first thing that a new user runs
        sys.exit("dev.py: needs Python 3.11 or later")
    match sys.argv[1:]:
        case ["demo"]:
            demo()
        case ["test", *args]:
            test(*args)
        case ["test-platforms", *args]:
            test_platforms(*args)
        case ["lint"]:
            lint()
        case ["bench", *args]:
            bench(*args)
        case ["run", program, *args]:
            run(program, *args)
        case ["-h" | "--help"]:
            print(__doc__)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
