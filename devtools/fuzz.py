"""Feeds damaged input to the reader, the whole pipeline or the profile loader.

    python3 dev.py run python -m devtools.fuzz pipeline --runs 100000 [--seed N] [--atheris]

Nothing may raise anything but a one-line LowtideError, or hang. A module that spirv-val accepts
must give a valid module or a refusal that does not call it malformed. One input for each kind of
fault is kept in build/fuzz/. `--atheris`, after `pip install atheris`, lets coverage choose inputs.
"""

import argparse
import collections
import contextlib
import ctypes
import functools
import hashlib
import itertools
import os
import re
import resource
import signal
import sys
import traceback
from pathlib import Path
from random import Random

from devtools import fuzz_mutations, programs, shaders
from lowtide import stats
from lowtide.driver import lower_bytes
from lowtide.errors import LowtideError, MalformedError
from lowtide.spirv.read import read_module
from lowtide.spirv.write import write_module
from lowtide.target.options import Options, make_options
from lowtide.target.profile import PRESET_FOLDER, parse_profile

SEEDS = programs.ROOT / "tests" / "robustness" / "seeds"
EVERY_KEY = programs.ROOT / "tests" / "target" / "every_key.toml"
HANG_SECONDS = 10  # Of CPU time. A seed takes milliseconds.
MEMORY_BYTES = 3 << 30
SETTINGS = (
    *({"target": name} for name in ("core32", "webgpu", "android", "gles3", "nv50", "metal")),
    {"target": "webgpu", "spec": "defaults", "push_constants": "3,0"},
    {"target": "d3d12", "semantics": "d3d", "accuracy": "api"},
    {"lower": "udiv,idiv,imod,fmod,f2f16_rtz", "half_rounding": "rtz"},
)
# spv_target_env for the oldest Vulkan that takes each minor version, as in `shaders.validate`.
_ENVIRONMENTS = (1, 18, 18, 18, 21, 23, 25)
# Faults of an input that spirv-val sees only once its version is lower, or its sizes are literal.
_OVERLOOKED = re.compile("Capability .* not allowed|Local Size .* of zero|.* when Kernel capab")


class Fault(Exception):
    """lowtide broke one of the promises above."""


class Hang(BaseException):
    pass


class _Diagnostic(ctypes.Structure):
    _fields_ = (("position", ctypes.c_size_t * 3), ("message", ctypes.c_char_p))


@functools.cache
def _validator(minor):
    library = ctypes.CDLL(str(programs.PREFIX / "lib" / "libSPIRV-Tools-shared.so"))
    library.spvContextCreate.restype = ctypes.c_void_p
    return library, ctypes.c_void_p(library.spvContextCreate(_ENVIRONMENTS[minor]))


def objection(spirv):
    """What spirv-val has against a module, or "". Starting the program would take far longer."""
    if len(spirv) % 4 or len(spirv) < 20 or spirv[0] != 3 or spirv[5] >= len(_ENVIRONMENTS):
        return "not a little-endian module"
    library, context = _validator(spirv[5])
    diagnostic, words = ctypes.POINTER(_Diagnostic)(), ctypes.c_size_t(len(spirv) // 4)
    failed = library.spvValidateBinary(context, spirv, words, ctypes.byref(diagnostic))
    message = diagnostic[0].message.decode(errors="replace") if diagnostic else "invalid"
    library.spvDiagnosticDestroy(diagnostic)
    return message if failed else ""


@functools.cache
def seed_modules():
    """Each seed as glslang leaves it for an old and a new SPIR-V, and in SSA form."""
    modules = []
    for path in sorted(SEEDS.iterdir()):
        if path.suffix == ".spvasm":
            modules.append(shaders.assemble(path.read_text()))
            continue
        for env in ("vulkan1.1" if "subgroup" in path.name else "vulkan1.0", "vulkan1.3"):
            modules.append(shaders.compile_glsl(path.read_text(), path.suffix[1:], env))
        modules[-1] = shaders.optimise(modules[-1], "--ssa-rewrite", "--strip-debug")
    return modules


@functools.cache
def _options(index):
    return make_options(**SETTINGS[index % len(SETTINGS)])


def _attempt(action, is_valid):
    """The action's result, or None after a proper refusal."""
    try:
        return action()
    except LowtideError as error:
        if not str(error).isprintable() or not error.cause or len(str(error)) > 5000:
            raise Fault("the message is not one short line") from error
        if isinstance(error, MalformedError) and is_valid():
            raise Fault(f"valid input was called malformed: {error.cause[:60]}") from error
    return None


def _has_bad_groups(spirv):
    """spirv-val does not check the decorations that a group applies, until they are spelled out."""
    try:
        return bool(objection(shaders.optimise(spirv, "--flatten-decorations")))
    except shaders.ToolError:
        return False


def check_reader(spirv):
    module = _attempt(lambda: read_module(spirv), lambda: not objection(spirv))
    if module and len(write_module(module)) != len(spirv):
        raise Fault("reading and writing changed the length")
    return "read" if module else "refused"


def check_lowering(spirv, options, is_valid):
    # spirv-val does not check the types of AMD's instructions.
    is_well_typed = is_valid and b"SPV_AMD" not in spirv
    lowered = _attempt(lambda: lower_bytes(spirv, options), lambda: is_well_typed)
    if is_valid and lowered and lowered.spirv != spirv and (problem := objection(lowered.spirv)):
        if _OVERLOOKED.match(problem) or _has_bad_groups(spirv):
            return "lowered"
        raise Fault(f"the output is invalid: {problem.splitlines()[0]}")
    return "lowered" if lowered else "refused"


def check_pipeline(spirv):
    is_valid = not objection(spirv)
    _attempt(lambda: stats.measure(spirv), lambda: is_valid)
    # The input chooses its options, so that a kept file is all that a replay needs.
    options = _options(hashlib.sha256(spirv).digest()[0])
    return f"{'valid' if is_valid else 'invalid'}, {check_lowering(spirv, options, is_valid)}"


def check_profile(data):
    text, digest = data.decode(errors="replace"), hashlib.sha256(data).digest()
    if not _attempt(lambda: parse_profile(text, "fuzzed.toml"), lambda: False):
        return "refused"
    if digest[0] >= 4:  # Planning for a new profile costs as much as loading a hundred.
        return "loaded"
    spirv = seed_modules()[digest[1] % len(seed_modules())]
    return f"loaded, module {check_lowering(spirv, Options('fuzzed.toml', text), True)}"


CHECKS = {"reader": check_reader, "pipeline": check_pipeline, "profile": check_profile}


def _seeds(target):
    if target != "profile":
        return seed_modules()
    small = b"format = 1\n[types]\nint = [32]\n[native]\nimul = 1\nfrcp = { ulp = 2.5 }\n"
    return [path.read_bytes() for path in (EVERY_KEY, Path(PRESET_FOLDER, "core32.toml"))] + [small]


class Campaign:
    def __init__(self, target):
        self.target = target
        is_profile = target == "profile"
        self.change = fuzz_mutations.mutate_profile if is_profile else fuzz_mutations.mutate_module
        self.outcomes = collections.Counter()
        self.faults = {}  # For each kind, the first input.

    def check(self, data):
        try:
            with _time_limit():
                outcome = CHECKS[self.target](data)
        except (Exception, Hang) as error:
            outcome = "fault"
            self.faults.setdefault(_kind_of(error), data)
        self.outcomes[outcome] += 1
        return outcome

    def mutate(self, runs, seed):
        """A valid mutant is mutated further, so the pool drifts away from what compilers write."""
        random, seeds = Random(seed), _seeds(self.target)
        pool, change = list(seeds), self.change
        damaged_share = 0.05 if self.target == "pipeline" else 0.5
        for _ in range(runs):
            at = random.randrange(len(pool))
            mutation = fuzz_mutations.damage_bytes if random.random() < damaged_share else change
            data = mutation(pool[at], random)
            outcome = self.check(data)
            if outcome == "valid, lowered" and mutation is change:
                pool[at] = data if random.random() < 0.97 else seeds[at]

    def follow_coverage(self, runs, seed, folder, finish):
        """This ends the process, after calling `finish`."""
        import atheris

        corpus = folder / f"{self.target}-corpus"
        corpus.mkdir(exist_ok=True)
        for number, data in enumerate(_seeds(self.target)):
            (corpus / f"seed-{number}").write_bytes(data)
            self.check(data)  # Imports the rules, so that they are instrumented too.
        self.outcomes.clear()
        for name, module in list(sys.modules.items()):
            if name.startswith(("lowtide.", "tomllib.")):
                for function in _functions_of(module):
                    atheris.instrument_func(function)
        counter = itertools.count(1)

        def one(data):
            self.check(data)
            if next(counter) == runs:
                finish()

        def mutate(data, size, seed):
            """Blind changes alone seldom get past the first checks."""
            random = Random(seed)
            if random.random() < 0.5:
                with contextlib.suppress(LookupError, ValueError, OverflowError):  # Too damaged.
                    return self.change(data, random)[:size]
            return atheris.Mutate(data, size)

        options = [f"-seed={seed + 1}", f"-artifact_prefix={folder}/", "-max_len=16384"]
        atheris.Setup([sys.argv[0], str(corpus), *options], one, custom_mutator=mutate)
        atheris.Fuzz()


def _functions_of(module):
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    for value in (value for owner in (module, *classes) for value in vars(owner).values()):
        if hasattr(value, "__code__") and value.__module__ == module.__name__:
            yield value


@contextlib.contextmanager
def _time_limit():
    def give_up(*_):
        raise Hang

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _kind_of(error):
    """The message without its numbers and names, and the line where the trouble began."""
    message = re.sub(r"'.*?'|\d+", "_", f"{type(error).__name__}: {error}")[:160]
    while error.__cause__:
        error = error.__cause__
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{message} [{type(error).__name__} in {Path(frame.filename).name}, {frame.name}]"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=CHECKS)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--atheris", action="store_true")
    parser.add_argument("--keep", type=Path, default=Path("build/fuzz"), metavar="FOLDER")
    args = parser.parse_args()
    args.keep.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    campaign = Campaign(args.target)

    def finish():
        for kind, data in campaign.faults.items():
            path = args.keep / f"{args.target}-{hashlib.sha256(kind.encode()).hexdigest()[:8]}"
            path.write_bytes(data)
            print(f"{path}: {kind}")
        print(f"{args.target}: {campaign.outcomes.total()} inputs: {dict(campaign.outcomes)}")
        sys.stdout.flush()
        os._exit(bool(campaign.faults))  # libFuzzer would take SystemExit for a crash.

    if args.atheris:
        campaign.follow_coverage(args.runs, args.seed, args.keep, finish)
    campaign.mutate(args.runs, args.seed)
    finish()


if __name__ == "__main__":
    main()
