"""How well each rule is established, from the records that `lowtide prove --record` writes.

A record holds for one fingerprint of its rule. Change the rule, its condition, its assumptions or
a meaning that it uses, and it is `unproved` until the prover has seen it again.
"""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from lowtide.ops.expr import Value, walk
from lowtide.ops.table import AnyOperation, Operation
from lowtide.rules.registry import Rule

LABELS = ("smt", "exhaustive", "lemma+sweep", "tested", "unproved")  # Strongest first.
RECORDS = os.path.join(os.path.dirname(__file__), "evidence.tsv")
_HEADER = "# Written by `lowtide prove --record`: rule, fingerprint, label, note.\n"


class Record(NamedTuple):
    fingerprint: str
    label: str
    note: str = ""  # What else the proof rests on, or what a test measured.


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _graph_digest(root: Value, parameters: Sequence[Value]) -> str:
    numbers = {value: number for number, value in enumerate(parameters)}
    lines = []
    for value in walk([root]):
        op: object = value.op, getattr(value.op, "index", None)
        if isinstance(value.op, Operation):
            op = _meaning_digest(value.op, value.op.width_of(value.args))
        number = numbers.setdefault(value, len(numbers))
        lines.append((number, op, value.type, value.constant, [numbers[arg] for arg in value.args]))
    return _digest(repr(lines))


@functools.cache
def _meaning_digest(op: AnyOperation, width: int) -> str:
    operands = [type.parameter() for type in op.signature(width)[0]]
    return f"{op} {op.native} {_graph_digest(op.meaning(*operands), operands)}"


def fingerprint(rule: Rule) -> str:
    parameters = rule.parameters()
    operands, result_type = rule.op.signature(rule.width)
    result = result_type.parameter()
    graphs = [
        rule.body(*parameters),
        rule.when(*parameters) if rule.when else None,
        rule.accepts(result, *parameters[: len(operands)]) if rule.accepts else None,
    ]
    digests = [None if g is None else _graph_digest(g, [*parameters, result]) for g in graphs]
    assumes = sorted((op.name, float(bound)) for op, bound in rule.assumes.items())
    meaning = _meaning_digest(rule.op, rule.width)
    return _digest(repr([meaning, digests, assumes, rule.accuracy, rule.error]))


def _parsed(lines: Iterable[str]) -> dict[str, Record]:
    rows = (line.rstrip("\n").split("\t") for line in lines if not line.startswith("#"))
    return {name: Record(*fields) for name, *fields in rows}


@functools.cache
def records(path: str = RECORDS) -> dict[str, Record]:
    with open(path, encoding="utf-8") as file:
        return _parsed(file)


def record_of(rule: Rule, path: str = RECORDS) -> Record:
    record = records(path).get(rule.name)
    return record if record and record.fingerprint == fingerprint(rule) else Record("", LABELS[-1])


def label_of(rule: Rule) -> str:
    return record_of(rule).label


def weakest(rules: Iterable[Rule]) -> str:
    """The label of a sequence made from these rules."""
    return max(map(label_of, rules), key=LABELS.index, default=LABELS[0])


def update(changes: Mapping[str, Record | None], path: str = RECORDS) -> None:
    """Replace or remove some records. Other processes may be changing others."""
    import fcntl

    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        records.cache_clear()
        merged = {**records(path), **changes}
        with open(f"{path}.new", "w", encoding="utf-8") as file:
            file.write(_HEADER)
            for name, record in sorted(merged.items()):
                if record:
                    file.write("\t".join((name, *record)).rstrip() + "\n")
        os.replace(file.name, path)
    finally:
        os.close(folder)
        records.cache_clear()
