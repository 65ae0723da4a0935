"""Prove the named rules, the rules of the named operations, or all rules."""

from __future__ import annotations

import argparse
import collections
import fnmatch
import importlib.util
import os
import sys
from collections.abc import Sequence

from lowtide import evidence
from lowtide.cli.options import positive
from lowtide.errors import HostError, UsageError
from lowtide.ops.expr import walk
from lowtide.ops.table import AnyOperation, Operation, parse_name
from lowtide.plan.search import plan_for
from lowtide.rules import all_rules
from lowtide.rules.registry import Rule
from lowtide.target.options import make_options

PACKAGES = ("z3", "bitwuzla", "llvmlite", "numpy")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="an operation (udiv@32), a rule (udiv@32/short_quotient) or a pattern ('*@64/*')",
    )
    add("--target", metavar="T", help="only the rules that this target's sequences can use")
    add("-j", dest="jobs", type=positive, metavar="N", help="use N processes (default: all cores)")
    add(
        "--timeout",
        type=positive,
        default=240,
        metavar="S",
        help="CPU seconds for each solver query (default: %(default)s)",
    )
    add("--record", action="store_true", help="store the labels, which `explain` shows")


def _named(name: str, rules: Sequence[Rule]) -> list[Rule]:
    if "/" in name or "*" in name:
        found = [rule for rule in rules if fnmatch.fnmatchcase(rule.name, name)]
    elif not (found := [rule for rule in rules if rule.body.__name__ == name]):
        op, width = parse_name(name)
        found = [rule for rule in rules if rule.op is op and width in (None, rule.width)]
    if not found:
        raise UsageError(repr(name), "lowtide has no such rule")
    return found


def _usable(target: str, rules: Sequence[Rule]) -> list[Rule]:
    """The rules that the target's planner can choose, for some operands and some options."""
    plan = plan_for(make_options(target, accuracy="api"))

    def can_run(op: AnyOperation, width: int) -> bool:
        return plan.try_template(op, width, plan.general_facts(op, width)) is not None

    def can_use(rule: Rule) -> bool:
        if plan.is_native(rule.op, rule.width) or plan.unmet_assumption(rule):
            return False
        steps = walk([rule.body(*rule.parameters())])
        return all(
            can_run(step.op, step.op.width_of(step.args))
            for step in steps
            if isinstance(step.op, Operation) and step.op.native != "free"
        )

    return [rule for rule in rules if can_use(rule)]


def _assumptions(rule: Rule) -> list[str]:
    return [f"{op} within {ulp:g} ULP" for op, ulp in rule.assumes.items()]


def run(args: argparse.Namespace) -> int:
    known = all_rules()
    rules = (
        list(dict.fromkeys(rule for name in args.names for rule in _named(name, known))) or known
    )
    if args.target is not None:
        rules = _usable(args.target, rules)
    if missing := [name for name in PACKAGES if importlib.util.find_spec(name) is None]:
        cause = f"this needs {', '.join(missing)}; run: pip install 'lowtide[prove]'"
        raise HostError("prove", cause)

    from tqdm import tqdm

    from lowtide.prove.runner import prove_all

    by_name = {rule.name: rule for rule in rules}
    column = max(map(len, by_name), default=0)
    tally, failures = collections.Counter[str](), 0
    outcomes = prove_all(rules, args.jobs or os.cpu_count() or 1, args.timeout)
    for outcome in tqdm(outcomes, total=len(rules), unit="rule", leave=False, disable=None):
        rule = by_name[outcome.name]
        remarks = "; ".join(filter(None, [*_assumptions(rule), outcome.detail]))
        row = f"{rule.name:{column}}  {outcome.label:11}  {outcome.seconds:6.2f} s  {remarks}"
        tqdm.write(row.rstrip())
        sys.stdout.flush()
        tally[outcome.label] += 1
        failures += not outcome.holds
        if args.record:
            record = evidence.Record(evidence.fingerprint(rule), outcome.label, outcome.detail)
            evidence.update({rule.name: record if outcome.holds else None})
    if args.record:
        evidence.update(dict.fromkeys(evidence.records().keys() - {rule.name for rule in known}))
    counts = ", ".join(f"{count} {label}" for label, count in tally.most_common())
    print(f"{len(rules)} rule{'s' * (len(rules) != 1)}{counts and ': '}{counts}")
    return 1 if failures else 0
