"""Show the sequence chosen for an operation: its cost, its assumptions and its evidence."""

from __future__ import annotations

import argparse
import json
from typing import Any

from lowtide import evidence
from lowtide.cli import options
from lowtide.cli.sequence import Request
from lowtide.ops.expr import OPERATIONS
from lowtide.plan.template import Template, facts_for

UNKNOWN = "_"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("operation", nargs="?", metavar="OP", help="such as udiv or fmod@64; none lists them all")
    add("operands", nargs="*", metavar="ARG", help="constants, and _ for the others: udiv _ 10")
    add("--json", action="store_true", help="print JSON")
    options.add_target_options(parser, "core32")


def _assumptions(template: Template) -> list[str]:
    bounds: dict[str, float] = {}
    for rule in template.rules:
        for op, ulp in rule.assumes.items():
            bounds[op.name] = min(ulp, bounds.get(op.name, ulp))
    return [f"{name}@32 errs by at most {ulp:g} ULP" for name, ulp in bounds.items()]


def _described(request: Request, template: Template) -> dict[str, Any]:
    return {
        "operation": request.name,
        "meaning": request.op.summary,
        "target": request.profile.name,
        "native": not template.rules and request.plan.is_native(request.op, request.width),
        "cost": template.cost,
        "strict_cost": template.strict_cost,
        "assumes": _assumptions(template),
        "error": [rule.error for rule in template.rules if rule.error],
        "evidence": evidence.weakest(template.rules) if template.rules else None,
        "rules": [
            {
                "name": rule.name,
                "summary": rule.summary,
                "evidence": record.label,
                "note": record.note,
            }
            for rule in template.rules
            for record in [evidence.record_of(rule)]
        ],
        "steps": [line for _, line in request.listing(template)],
        **(_described_ir3(request, template) if request.profile.ir3 else {}),
    }


def _described_ir3(request: Request, template: Template) -> dict[str, Any]:
    text, statistics, _ = request.assembly(template)
    return {"assembly": text.splitlines(), "statistics": str(statistics).splitlines()}


def _print(facts: dict[str, Any]) -> None:
    print(f"{facts['operation']} on {facts['target']}: {facts['meaning']}\n")
    print(*(f"  {line}" for line in facts.get("assembly", facts["steps"])), sep="\n")
    if "statistics" in facts:
        print("", *facts["statistics"], sep="\n")
    is_stricter = facts["strict_cost"] != facts["cost"]
    strict = f" ({facts['strict_cost']:g} with paired results counted twice)" * is_stricter
    print(f"\ncost: {facts['cost']:g}{strict}")
    if not facts["rules"]:
        print("native: the target has it" if facts["native"] else "no rule is needed: it folds")
        return
    print(f"assumes: {'; '.join(facts['assumes']) or 'nothing beyond what Vulkan promises'}")
    for error in facts["error"]:
        print(f"error: {error}")
    print(f"evidence: {facts['evidence']}\nrules:")
    for rule in facts["rules"]:
        label = "; ".join(filter(None, (rule["evidence"], rule["note"])))
        print(f"  {rule['name']} [{label}]\n      {rule['summary']}")


def _list_operations(as_json: bool) -> None:
    if as_json:
        table = {n: {"widths": op.widths, "meaning": op.summary} for n, op in OPERATIONS.items()}
        print(json.dumps(table, indent=2, sort_keys=True))
        return
    for name, op in sorted(OPERATIONS.items()):
        print(f"{name:19}{' '.join(map(str, op.widths)):12}{op.summary}")


def run(args: argparse.Namespace) -> int:
    if args.operation is None:
        _list_operations(args.json)
        return 0
    request = Request(args)
    operands = request.parse(args.operands or [UNKNOWN] * len(request.types), UNKNOWN)
    known = facts_for(request.types, operands, request.plan.registers)
    facts = _described(request, request.plan.template(request.op, request.width, known))
    if args.json:
        print(json.dumps(facts, indent=2))
    else:
        _print(facts)
    return 0
