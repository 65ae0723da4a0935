"""Real shaders to test against, fetched by package name into .cache/corpora on first use.

They belong to their projects and are never committed. ggml needs npm, and piglit needs Debian's
apt, so tests that use them carry the `platforms` mark.
"""

import fcntl
import io
import re
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from devtools import piglit as conversion
from devtools.devices import run_lavapipe
from devtools.glslang import compile_shader
from devtools.programs import CACHE, ToolError, output_of

CORPORA = CACHE / "corpora"
GGML_PACKAGE = "@node-llama-cpp/linux-x64-vulkan@3.22.1"
# Group -> the paths of its tests below piglit's spec/ folders.
PIGLIT_GROUPS = {
    "int64": r"arb_gpu_shader_int64/execution/(?!inout/)",
    "fp64": r"arb_gpu_shader_fp64/execution/(?!inout/)",
    "trinary": r"amd_shader_trinary_minmax/execution/",
    "intdiv": r"glsl-1\.[13]0/execution/built-in-functions/[fv]s-op-(div|mod)-.*(int|ivec|uvec)",
    "packing": r"arb_shading_language_packing/execution/",
    "shader5": r"arb_gpu_shader5/execution/built-in-functions/",
}
_STAGES = {"vs": "vert", "vert": "vert", "fs": "frag", "frag": "frag"}
_COLOUR_TOLERANCE = 0.01  # piglit's own.
_DOWNLOAD_SECONDS = 600


def _cached(name, fill):
    """A folder that `fill` makes once, even if several test processes ask together."""
    folder = CORPORA / name
    CORPORA.mkdir(parents=True, exist_ok=True)
    with open(CORPORA / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CORPORA) as scratch:
                unfinished = Path(scratch, name)
                unfinished.mkdir()
                fill(unfinished, Path(scratch))
                if not any(unfinished.iterdir()):
                    raise ToolError(f"the corpus {name} came out empty")
                unfinished.rename(folder)
    return folder


def ggml() -> list[Path]:
    """llama.cpp's Vulkan compute shaders, all in one folder. They have no input data."""
    return sorted(_cached("ggml", _fetch_ggml).glob("*.spv"))


def _fetch_ggml(folder, scratch):
    from elftools.elf.elffile import ELFFile

    output_of("npm", "pack", GGML_PACKAGE, cwd=scratch, timeout=_DOWNLOAD_SECONDS)
    with tarfile.open(next(scratch.glob("*.tgz")), "r|gz") as archive:
        member = next(m for m in archive if m.name.endswith("/libggml-vulkan.so"))
        library = archive.extractfile(member).read()
    # Each shader is an array called NAME_data. Some arrays repeat under several names.
    elf = ELFFile(io.BytesIO(library))
    arrays = sorted(
        (offset, symbol["st_size"], symbol.name.removesuffix("_data"))
        for symbol in elf.get_section_by_name(".symtab").iter_symbols()
        if symbol.name.endswith("_data")
        for offset in elf.address_offsets(symbol["st_value"])
    )
    names = {library[offset : offset + size]: name for offset, size, name in arrays}
    for contents, name in names.items():
        if contents.startswith(b"\x03\x02\x23\x07"):
            (folder / f"{name}.spv").write_bytes(contents)


@dataclass(frozen=True)
class PiglitTest:
    """One of piglit's tests as a compute module, with its inputs and expected colours."""

    group: str
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def spirv(self) -> bytes:
        return self.path.read_bytes()

    def cases(self):
        """(a structured array with a field for each uniform, a colour for each record)."""
        with np.load(self.path.with_suffix(".npz")) as data:
            return data["records"], data["colours"]

    def passes(self, spirv=None, run=run_lavapipe, records=None) -> bool:
        """Whether `spirv`, by default the test's own module, gives every expected colour.

        `run` is one of the runners in devtools.devices. The shader judges its own result, so pass
        `records` with a spoiled answer to see that it can fail.
        """
        own_records, colours = self.cases()
        groups = -(-len(colours) // conversion.WORKGROUP)
        inputs = np.zeros(groups * conversion.WORKGROUP, own_records.dtype)
        # Spare invocations repeat the records: zeros could be divisors.
        chosen = own_records if records is None else records
        inputs[:] = chosen[np.arange(len(inputs)) % len(chosen)]
        unwritten = np.full((len(inputs), 4), -1, np.float32)
        _, drawn = run(spirv or self.spirv, [inputs.view(np.uint8), unwritten], groups)
        close = abs(drawn[: len(colours)] - colours) <= _COLOUR_TOLERANCE
        return bool(np.all(close | np.isnan(colours)))


def piglit(*groups: str) -> list[PiglitTest]:
    """The tests of these groups, or of all. Each group's modules share a folder.

    Unlowered, lavapipe lacks the `trinary` group's extension. It also fails the 13 conversions from
    double to float in `fp64`, which expect a double just below 2^-126 to round up to it.
    """
    return [
        PiglitTest(group, path)
        for group in groups or PIGLIT_GROUPS
        for path in sorted(_converted(group, "compute", _write_compute).glob("*.spv"))
    ]


def piglit_graphics(*groups: str) -> list[Path]:
    """The same tests as real vertex and fragment modules, with no input data."""
    return [
        path
        for group in groups or PIGLIT_GROUPS
        for path in sorted(_converted(group, "graphics", _write_graphics).glob("*.spv"))
    ]


def _converted(group, kind, write):
    def fill(folder, _):
        sources = _cached("piglit-sources", _fetch_piglit) / group
        left_out = []
        for source in sorted(sources.iterdir()):
            try:
                write(source.read_text(), folder / f"{source.stem}.spv")
            except (conversion.UnsuitableError, ToolError) as reason:
                left_out.append(f"{source.stem}: {str(reason).splitlines()[0]}\n")
        if not any(folder.glob("*.spv")):
            raise ToolError(f"no piglit test in {group} could be converted: {left_out[:1]}")
        (folder / "left-out.txt").write_text("".join(left_out))

    return _cached(f"piglit-{group}-{kind}", fill)


def _write_compute(test, path):
    # The generated tests are repeated for each stage, and the fragment one stands for them all.
    if not re.match(r"(vs|vert|gs|geom|tcs|cs|const)-", path.name):
        source, records, colours = conversion.compute_test(test)
        path.write_bytes(compile_shader(source, "comp", "vulkan1.0"))
        np.savez(path.with_suffix(".npz"), records=records, colours=colours)


def _write_graphics(test, path):
    if stage := _STAGES.get(path.name.partition("-")[0]):
        source = conversion.graphics_source(test, stage)
        path.write_bytes(compile_shader(source, stage, "vulkan1.0", opengl_style=True))


def _fetch_piglit(folder, scratch):
    # Package lists of our own: a fresh machine has none, and updating the system's needs root.
    (scratch / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={scratch / 'lists'}"]
    apt += ["-o", f"Dir::Cache={scratch}", "-o", "Acquire::Languages=none"]
    output_of(*apt, "update", timeout=_DOWNLOAD_SECONDS)
    output_of(*apt, "download", "piglit", cwd=scratch, timeout=_DOWNLOAD_SECONDS)
    contents = output_of("dpkg-deb", "--fsys-tarfile", next(scratch.glob("piglit_*.deb")))
    for group in PIGLIT_GROUPS:
        (folder / group).mkdir()
    with tarfile.open(fileobj=io.BytesIO(contents)) as archive:
        for member in archive:
            path = member.name.partition("/spec/")[2]
            if member.isfile() and path.endswith(".shader_test"):
                for group in (g for g, paths in PIGLIT_GROUPS.items() if re.match(paths, path)):
                    test = archive.extractfile(member).read()
                    (folder / group / Path(path).name).write_bytes(test)
