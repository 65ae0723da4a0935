"""Mutate the rules, and check that each mutant is false or is listed in `survivors.tsv`.

python -m devtools.mutate [--record] [PATTERN...]
"""

import argparse
import collections
import fnmatch
import sys
import time
from pathlib import Path

from devtools.judge import Judge, Verdict
from devtools.mutants import mutants_of
from lowtide.prove.runner import FALSE
from lowtide.rules import all_rules
from lowtide.rules.registry import Rule

SURVIVORS = Path(__file__).with_name("survivors.tsv")
_HEADER = "# Written by `python -m devtools.mutate --record`: rule, mutant, verdict, reason.\n"
Survivors = dict[str, dict[str, Verdict]]  # By rule, and then by change.


def listed() -> Survivors:
    survivors: Survivors = collections.defaultdict(dict)
    for line in SURVIVORS.read_text(encoding="utf-8").splitlines()[1:]:
        name, change, *verdict = line.split("\t")
        survivors[name][change] = Verdict(*verdict)
    return survivors


def _record(survivors: Survivors) -> None:
    rows = (
        "\t".join((name, change, *verdict)) + "\n"
        for name in sorted(survivors.keys() & {rule.name for rule in all_rules()})
        for change, verdict in survivors[name].items()
    )
    SURVIVORS.write_text(_HEADER + "".join(rows), encoding="utf-8")


def _judged(rule: Rule, seconds: float) -> dict[str, Verdict]:
    judge = Judge(rule, seconds)
    return {mutant.change: judge.verdict(mutant) for mutant in mutants_of(rule)}


def _summary(tally: collections.Counter[str]) -> str:
    return ", ".join([f"{tally.total()} mutants", *(f"{n} {x}" for x, n in tally.most_common())])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'udiv@32/*'")
    parser.add_argument("--record", action="store_true", help="rewrite the list of survivors")
    parser.add_argument("--timeout", type=float, default=5, help="CPU seconds to prove a mutant")
    args = parser.parse_args()
    rules = [r for r in all_rules() if any(fnmatch.fnmatchcase(r.name, p) for p in args.patterns)]
    if not rules:
        parser.error("no rule matches")
    total, mismatches = collections.Counter[str](), 0
    for rule in rules:
        start, verdicts = time.process_time(), _judged(rule, args.timeout)
        total += (tally := collections.Counter(verdict.label for verdict in verdicts.values()))
        print(f"{rule.name}: {_summary(tally)} ({time.process_time() - start:.1f} s)", flush=True)
        survivors = {change: v for change, v in verdicts.items() if v.label != FALSE}
        known = listed()
        if args.record:
            _record(known | {rule.name: survivors})
            continue
        for change in sorted(survivors.keys() ^ known[rule.name].keys()):
            mismatches += 1
            print(f"  {change}: {'not listed' if change in survivors else 'listed, but gone'}")
    print(_summary(total))
    return 1 if mismatches else 0


if __name__ == "__main__":
    sys.exit(main())
