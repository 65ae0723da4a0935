"""Rewrite SPIR-V, GLSL or SPIR-V assembly for a target."""

from __future__ import annotations

import argparse
import collections
import os
import signal
import sys
from typing import Any

from lowtide.batch.local import default_jobs, run_locally
from lowtide.batch.tasks import Task, Tasks, plan_tasks
from lowtide.batch.work import Outcome, Outcomes, Work
from lowtide.cli import INTERRUPTED, REFUSED, WRONG_USAGE, options
from lowtide.errors import LowtideError, UsageError
from lowtide.files import STANDARD_STREAM, shown, write_whole
from lowtide.target.profile import preset_names

_TERMINATED = 128 + signal.SIGTERM  # As a shell reports it.


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="IN", help="a module, a source, a folder of them, or -")
    add("-o", "--output", required=True, metavar="OUT", help="a file or -; a folder for several")
    add("--stats", action="store_true", help="print the before and after report")
    add("--depfile", metavar="FILE", help="write the files that each output was made from")
    add(
        "-j",
        dest="jobs",
        type=options.positive,
        metavar="N",
        help="use N processes (default: one a core, or fewer for a small batch)",
    )
    add("--scheduler", metavar="ADDRESS", help="use a Dask cluster")
    options.add_lowering_options(parser)
    options.add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    work = Work(options.options_from(args), options.source_settings(args), args.stats)
    tasks = plan_tasks(args.inputs, args.output)
    if args.depfile is not None:
        _check_depfile(args.depfile, tasks.accepted)
    jobs = args.jobs or default_jobs(tasks.accepted)
    if args.scheduler:
        from lowtide.batch.cluster import run_on_cluster

        outcomes = run_on_cluster(tasks.accepted, work, args.scheduler, jobs)
    else:
        outcomes = run_locally(tasks.accepted, work, jobs)
    batch = _Batch(tasks)
    batch.collect(outcomes)

    if args.depfile and batch.dependencies:
        from lowtide.batch.depfile import depfile

        is_file = args.target and args.target.lower() not in preset_names()
        profile = [args.target] if is_file else []
        write_whole(args.depfile, depfile({o: i + profile for o, i in batch.dependencies.items()}))
    if batch.figures:
        from lowtide.stats import report

        stream = sys.stderr if STANDARD_STREAM in (args.output, args.depfile) else sys.stdout
        counts = ", ".join(f"{count} {name}" for name, count in sorted(batch.lowered.items()))
        print(f"operations lowered: {counts or 'none'}\n\n{report(batch.figures)}", file=stream)
    if tasks.into_folder:
        print(batch.summary(), file=sys.stderr)
    return batch.status


def _check_depfile(path: str, tasks: list[Task]) -> None:
    if not path:
        raise UsageError("--depfile", "its name is empty")
    if any(task.output == STANDARD_STREAM for task in tasks):
        raise UsageError("--depfile", "a rule needs a file for its target, and -o - names none")
    taken = {os.path.abspath(name) for task in tasks for name in task if name != STANDARD_STREAM}
    if os.path.abspath(path) in taken:
        raise UsageError("--depfile", f"{shown(path)} is also an input or an output")


def _interrupt(number: int, _: object) -> None:
    raise KeyboardInterrupt(number)


class _Batch:
    """Writes each result as it arrives, and keeps the account."""

    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.status = 0
        self.undone = dict.fromkeys(tasks.accepted)
        self.counts = dict.fromkeys(("lowered", "unchanged", "refused"), 0)
        self.lowered = collections.Counter[str]()
        self.dependencies: dict[str, list[str]] = {}
        self.figures: dict[str, Any] = {}
        self._bar: Any = None

    def collect(self, outcomes: Outcomes) -> None:
        for refusal in self.tasks.refusals:
            self._refuse(refusal)
        if len(self.undone) > 1 and sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            tqdm.monitor_interval = 0  # Its thread would be running when the workers are forked.
            self._bar = tqdm(total=len(self.undone), unit="file", leave=False)
        previous = signal.signal(signal.SIGTERM, _interrupt)
        try:
            for task, outcome in outcomes:
                self._finish(task, outcome)
        except KeyboardInterrupt as stop:
            self._abandon("interrupted", _TERMINATED if stop.args else INTERRUPTED)
        except LowtideError as error:
            if not any(self.counts.values()):
                raise  # Nothing was started, so there is no account to give.
            self._abandon(str(error), REFUSED)
        finally:
            outcomes.close()
            signal.signal(signal.SIGTERM, previous)
            if self._bar:
                self._bar.close()

    def _say(self, line: str) -> None:
        (self._bar.write if self._bar else print)(line, file=sys.stderr)

    def _refuse(self, error: LowtideError) -> None:
        self._say(str(error))
        self.counts["refused"] += 1
        self.status = max(self.status, WRONG_USAGE if isinstance(error, UsageError) else REFUSED)

    def _abandon(self, cause: str, status: int) -> None:
        self.status = status
        self._say(f"lowtide: {cause}")
        for task in self.undone:
            self._say(f"{shown(task.input)}: not done")

    def _finish(self, task: Task, outcome: Outcome) -> None:
        try:
            if isinstance(outcome, LowtideError):
                raise outcome
            write_whole(task.output, outcome.lowered.spirv, self.tasks.into_folder)
        except LowtideError as error:
            self._refuse(error)
        else:
            self.counts["lowered" if outcome.is_changed else "unchanged"] += 1
            self.dependencies[task.output] = outcome.dependencies
            for note in outcome.lowered.notes:
                self._say(f"{shown(task.input)}: note: {note}")
            if outcome.figures:
                self.figures[task.input] = outcome.figures
                self.lowered.update(outcome.lowered.operations)
        del self.undone[task]
        if self._bar:
            self._bar.update()

    def summary(self) -> str:
        counts = self.counts | ({"not done": len(self.undone)} if self.undone else {})
        return ", ".join(f"{count} {what}" for what, count in counts.items())
