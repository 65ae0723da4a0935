"""Calls to Z3 and Bitwuzla. Limits are in CPU time, so a busy machine gives the same verdicts."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import bitwuzla
import z3

from lowtide.ops.expr import Bool, Value


class NotProvedError(Exception):
    """A proof did not go through. The rule may still be right."""


class UnsupportedTermError(NotProvedError):
    """A back end cannot express a term."""


class OutOfTimeError(NotProvedError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer in {seconds:g} s")


def check(solver: Any, seconds: float) -> bool:
    """Whether a Z3 solver's assertions can be satisfied."""
    deadline, finished = time.process_time() + seconds, threading.Event()

    def watch() -> None:
        while not finished.wait(0.05):
            if time.process_time() > deadline:
                solver.interrupt()

    solver.set(ctrl_c=False)  # Z3 would report an interruption as a lack of an answer.
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        answer = solver.check()
    finally:
        finished.set()
        watcher.join()
    if answer == z3.unknown:
        raise OutOfTimeError(seconds)
    return bool(answer == z3.sat)


def _z3(text: str, unknowns: Mapping[str, Value], seconds: float) -> dict[str, int] | None:
    solver = z3.Solver()
    solver.from_string(text)
    if not check(solver, seconds):
        return None
    model = solver.model()
    return {
        name: int(z3.is_true(model.eval(z3.Bool(name), True)))
        if isinstance(unknown, Bool)
        else model.eval(z3.BitVec(name, unknown.width), True).as_long()
        for name, unknown in unknowns.items()
    }


def _bitwuzla(text: str, unknowns: Mapping[str, Value], seconds: float) -> dict[str, int] | None:
    options = bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    parser.parse(f"(set-logic QF_UFBVFP)\n{text}", True, False)
    solver = parser.bitwuzla()
    deadline = time.process_time() + seconds
    solver.configure_terminator(lambda: time.process_time() > deadline)
    # On the main thread, Ctrl-C would be raised inside the terminator, and lost.
    with ThreadPoolExecutor(1) as thread:
        try:
            answer = thread.submit(solver.check_sat).result()
        finally:
            deadline = 0
    if answer == bitwuzla.Result.UNKNOWN:
        raise OutOfTimeError(seconds)
    if answer == bitwuzla.Result.UNSAT:
        return None
    return {name: int(solver.get_value(parser.parse_term(name)).value(10)) for name in unknowns}


def solve_bits(
    text: str, unknowns: Mapping[str, Value], solver: str, seconds: float
) -> dict[str, int] | None:
    """A model of an SMT-LIB script, or None if it has none."""
    return {"z3": _z3, "bitwuzla": _bitwuzla}[solver](text, unknowns, seconds)
