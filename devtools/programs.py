"""The outside programs that the tests need: where they come from and how a process finds them.

dev.py imports this file before anything is installed, so it imports only the standard library.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache"
PREFIX = CACHE / "programs"
NODE_PREFIX = CACHE / "node"

RATTLER = "py-rattler>=0.30,<0.31"
NAGA = "naga-wasm@30.1.0"
# From conda-forge, which needs no root. Debian 12's SPIRV-Tools rejects current modules.
COMPILER = ("glslang 16.6.*", "spirv-tools 2026.2.*", "spirv-headers 1.4.350.*")
PACKAGES = (*COMPILER, "mesa-lavapipe 26.2.*", "libvulkan-loader 1.4.*")

_STAMP = PREFIX / "requested.txt"
# Holds the Vulkan loader and the C++ runtime that lavapipe needs, and nothing else: the whole of
# PREFIX/lib on the library path would replace the system's libraries in every child process.
_LIBRARY_LINKS = PREFIX / "preload"
_LIBRARIES = ("libgcc_s.so.1", "libstdc++.so.6", "libvulkan.so.1")


class ToolError(Exception):
    """An outside program is missing, or refused its input."""


def installed(packages):
    """Whether the last installation included all of these packages."""
    return _STAMP.exists() and {str(PREFIX), *packages} <= set(_STAMP.read_text().splitlines())


def install(packages):
    """Make PREFIX hold exactly these conda-forge packages and their dependencies."""
    import asyncio

    import rattler

    async def solve_and_link():
        gateway = rattler.Gateway(cache_dir=CACHE / "conda" / "index")
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            ["conda-forge"], packages, gateway=gateway, virtual_packages=system
        )
        downloads = CACHE / "conda" / "packages"
        await rattler.install(records, PREFIX, cache_dir=downloads, show_progress=False)

    _STAMP.unlink(missing_ok=True)
    asyncio.run(solve_and_link())
    _LIBRARY_LINKS.mkdir(exist_ok=True)
    for name in _LIBRARIES:
        (_LIBRARY_LINKS / name).unlink(missing_ok=True)
        (_LIBRARY_LINKS / name).symlink_to(PREFIX / "lib" / name)
    _STAMP.write_text("\n".join([str(PREFIX), *packages]))


def prepend(variable, folder):
    """Put a folder first in a search path of this process's environment."""
    os.environ[variable] = os.pathsep.join([str(folder), *_entries(variable, without=folder)])


def _entries(variable, without):
    return [
        e for e in os.environ.get(variable, "").split(os.pathsep) if e not in ("", str(without))
    ]


def activate():
    """Put the programs on PATH and make lavapipe the only Vulkan driver, here and in children."""
    if not installed(PACKAGES):
        raise ToolError("the test programs are missing; `python3 dev.py test` installs them")
    prepend("PATH", PREFIX / "bin")
    prepend("LD_LIBRARY_PATH", _LIBRARY_LINKS)
    (manifest,) = (PREFIX / "share" / "vulkan" / "icd.d").glob("lvp_icd*.json")
    os.environ.update(driver_variables(manifest))
    # The library path is read once, at start-up. In this process, loading the libraries by path
    # makes a later request by name, such as `import vulkan` or wgpu's, get the same copies.
    for name in _LIBRARIES:
        ctypes.CDLL(str(PREFIX / "lib" / name))


def driver_variables(manifest):
    """The environment variables that limit the Vulkan loader to one driver, with no layers."""
    return {
        "VK_DRIVER_FILES": str(manifest),
        "VK_ICD_FILENAMES": str(manifest),  # The name that loaders before 1.3.207 read.
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }


def system_environment():
    """The environment without `activate`'s libraries and driver, for the system's own programs."""
    ours = {"LD_LIBRARY_PATH", *driver_variables("")}
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    if folders := _entries("LD_LIBRARY_PATH", without=_LIBRARY_LINKS):
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(folders)
    return environment


def radv_manifest():
    """The manifest of the system's copy of Mesa's AMD driver, or None."""
    folder = Path("/usr/share/vulkan/icd.d")
    candidates = (folder / f"radeon_icd.{os.uname().machine}.json", folder / "radeon_icd.json")
    return next((path for path in candidates if path.exists()), None)


def output_of(*command, stdin=b"", timeout=120, **options):
    """Run a program and return its standard output. Any failure is a ToolError."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, input=stdin, capture_output=True, timeout=timeout, **options)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ToolError(f"{words[0]}: {error}") from error
    if done.returncode:
        message = (done.stderr + done.stdout).decode(errors="replace").strip()
        raise ToolError(f"{words[0]} failed with status {done.returncode}: {message[:4000]}")
    return done.stdout


if __name__ == "__main__":
    install(sys.argv[1:])
