"""The check itself: run both modules, and probe the original where they differ."""

from __future__ import annotations

import contextlib
import math
import random
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lowtide.check.device import RemoteDevice, RunError
from lowtide.check.dice import Event, Seeds
from lowtide.check.differences import Suspects, differing
from lowtide.check.inputs import Assignments, fill_buffers
from lowtide.check.interface import Interface, Triple
from lowtide.check.probe import Probe
from lowtide.check.trinary import expand_trinary
from lowtide.errors import ILL_TYPED, MalformedError
from lowtide.ir.grammar import BuiltIn
from lowtide.ops.expr import F16, I32
from lowtide.passes import declare, specialize
from lowtide.passes.job import Job
from lowtide.run import vulkan
from lowtide.spirv.read import read_module
from lowtide.spirv.write import write_module
from lowtide.target.options import Options

# A result that one probe in 16 accounts for is missed by this many with a chance of 1 in 10^7.
ROUNDS = 256
_FEWEST_ROUNDS = 16  # These are run however long they take.
DEFAULT_INVOCATIONS = 1024
_ELEMENTS_PER_INVOCATION = 4


class Settings(NamedTuple):
    """How to run the shader. None asks for a value that suits it."""

    entry: str | None = None
    groups: Triple | None = None
    elements: int | None = None
    files: Assignments = ()
    values: Assignments = ()
    seed: int = 0
    device: str | None = None
    seconds: float = 30.0
    is_exact: bool = False


class Verdict(NamedTuple):
    device: str
    groups: Triple
    written: int  # The values that the original changed.
    wrong: int = 0  # Those that differ, with nothing to account for it.
    excused: int = 0  # Those that differ where the original is undefined or approximate.
    first: str = ""  # The first that is wrong, or else the first that is excused.
    events: Sequence[Event] = ()
    is_hurried: bool = False  # Time ran out before the last round of probes.


def check(original: bytes, lowered: bytes, options: Options, settings: Settings) -> Verdict:
    try:
        trial = _Trial(original, options, settings)
        with RemoteDevice(settings.device, settings.seconds) as device, np.errstate(all="ignore"):
            return trial.compare(lowered, device)
    except ILL_TYPED as error:
        raise MalformedError.ill_typed("") from error


class _Trial:
    def __init__(self, original: bytes, options: Options, settings: Settings) -> None:
        self.options = options
        self.settings = settings
        module = read_module(original)
        # The lowered module runs with the defaults of the constants that it has left.
        job = Job(module, options._replace(spec_defaults=True))
        declare.expand_decoration_groups(job)
        specialize.freeze(job)
        declare.order_globals(job)
        self.emulated = job.carriers.missing - ({F16} if job.carriers.halves_as_floats else set())
        expand_trinary(module)
        self.original = write_module(module)
        self.interface = Interface(read_module(self.original), settings.entry)
        self.resources = self.interface.resources
        self.groups = settings.groups or self._default_groups()
        invocations = math.prod((*self.groups, *self.interface.workgroup_size))
        elements = _ELEMENTS_PER_INVOCATION * max(invocations, DEFAULT_INVOCATIONS)
        self.inputs = fill_buffers(
            self.resources,
            settings.files,
            settings.values,
            settings.seed,
            settings.elements or elements,
        )

    def _default_groups(self) -> Triple:
        """Workgroups that cannot tell themselves apart would only race."""
        if {BuiltIn.GlobalInvocationId, BuiltIn.WorkgroupId}.isdisjoint(
            self.interface.built_ins.values()
        ):
            return 1, 1, 1
        return max(DEFAULT_INVOCATIONS // math.prod(self.interface.workgroup_size), 1), 1, 1

    def _run(
        self, device: RemoteDevice, spirv: bytes, what: str, extra: vulkan.Buffer | None = None
    ) -> list[bytes]:
        """The final bytes of each resource, and last of the extra buffer."""
        pairs = list(zip(self.resources, self.inputs, strict=True))
        buffers = [vulkan.Buffer(data, r.binding, r.set, r.is_uniform) for r, data in pairs]
        job = vulkan.Job(
            spirv,
            [*buffers, extra] if extra else buffers,
            self.groups,
            self.interface.entry_name,
            self._push_constants(),
        )
        return device.run(job, what)

    def _push_constants(self) -> bytes:
        pairs = zip(self.resources, self.inputs, strict=True)
        return next((data for resource, data in pairs if resource.binding is None), b"")

    def compare(self, lowered: bytes, device: RemoteDevice) -> Verdict:
        before = self._run(device, self.original, "the original")
        after = self._run_lowered(device, lowered)
        written = 0
        suspects: list[Suspects] = []
        for n, resource in enumerate(self.resources):
            written += sum(int(w.sum()) for _, w in differing(resource, self.inputs[n], before[n]))
            for field, where in differing(resource, before[n], after[n]):
                suspects.append(Suspects(n, field, where, before[n], after[n]))
        verdict = Verdict(device.name, self.groups, written)
        if not suspects:
            return verdict
        if not self.settings.is_exact:
            events, is_hurried = self._account_for(suspects, device)
            verdict = verdict._replace(events=events, is_hurried=is_hurried)
        wrong = sum(int(group.open.sum()) for group in suspects)
        first = min(
            group.first(self.resources[group.buffer], bool(wrong))
            for group in suspects
            if group.open.any() or not wrong
        )
        excused = sum(len(group.open) for group in suspects) - wrong
        return verdict._replace(wrong=wrong, excused=excused, first=first.text)

    def _run_lowered(self, device: RemoteDevice, lowered: bytes) -> list[bytes]:
        moved = None
        if self.options.push_constants and (data := self._push_constants()):
            number, binding = self.options.push_constants
            moved = vulkan.Buffer(data, binding, number)
        try:
            return self._run(device, lowered, "the lowered module", moved)
        except RunError as error:
            with contextlib.suppress(RunError):  # The first failure is the one to report.
                for event in self._run_probe(device, self._probe(device), Seeds())[1][:1]:
                    error.cause += f"; the original is undefined at {event.place}: {event.cause}"
            raise

    def _probe(self, device: RemoteDevice) -> Probe:
        sizes = {
            variable: len(data)
            for resource, data in zip(self.resources, self.inputs, strict=True)
            for variable in resource.variables
            if "VK_EXT_robustness2" not in device.extensions
        }
        return Probe(self.interface, self.groups, self.emulated, sizes)

    def _run_probe(
        self, device: RemoteDevice, probe: Probe, seeds: Seeds
    ) -> tuple[list[bytes], list[Event]]:
        control = vulkan.Buffer(probe.dice.control_bytes(seeds), probe.dice.binding)
        what = "the original, with other undefined and approximate results"
        *buffers, flags = self._run(device, probe.spirv, what, control)
        return buffers, probe.dice.reported(flags)

    def _account_for(
        self, suspects: list[Suspects], device: RemoteDevice
    ) -> tuple[list[Event], bool]:
        """Close each suspect that is the original's doing.

        Returns what was undefined in the original, and whether time ran out.
        """
        probe = self._probe(device)
        strict, events = self._run_probe(device, probe, Seeds())
        scattered = set[int]().union(*(probe.flow.scattered_by(event.result) for event in events))
        for group in suspects:
            group.see_strict(strict)
            resource = self.resources[group.buffer]
            if scattered.intersection(resource.variables) or not all(
                e.is_contained for e in events
            ):
                group.open[:] = False
        draw = random.Random(self.settings.seed)
        events.sort(key=lambda event: event.is_contained)
        deadline = time.monotonic() + self.settings.seconds
        for turn in range(ROUNDS):
            if not any(group.open.any() for group in suspects):
                break
            if turn >= _FEWEST_ROUNDS and time.monotonic() > deadline:
                return events, True
            seed = draw.getrandbits(31) + 1
            undefined = self._run_probe(device, probe, Seeds(undefined=seed, order=seed))[0]
            errors = Seeds(error=seed, value_mask=I32.mask * (turn % 2))
            approximate = self._run_probe(device, probe, errors)[0]
            for group in suspects:
                group.see_undefined(undefined)
                group.see_approximate(approximate)
        return events, False
