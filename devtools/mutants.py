"""The mutants of a rule: one step's constant moved by 1, or its operation changed to a neighbour.

A mutant runs the rule's own function and alters one call as it is made. So the variables by which
a lemma finds its terms hold the mutant's values, as they would if the source had been edited.
"""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lowtide.ops.boundary import as_float, float_bits
from lowtide.ops.expr import OPERATIONS, Bool, Float, Value
from lowtide.ops.table import AnyOperation, Operation
from lowtide.prove.terms import Terms
from lowtide.rules.registry import Rule

# In each chain, an operation's neighbour is the next one.
_CHAINS = """
    iadd isub iadd, imul umul_high imul_high umul_high, umul_16x16 iadd, umul_low imul24 umul_low,
    imad24 imadsh_mix16 imad24, uadd_carry usub_borrow uadd_carry, ineg inot ineg, isign iabs ineg,
    udiv idiv udiv, umod irem imod irem, udiv_wgsl udiv, umod_wgsl umod, idiv_wgsl idiv,
    irem_wgsl irem, imod_wgsl imod, ixor ior iand ior, bxor bor band bor, ishl ushr ishr ushr,
    ieq ine ieq, ult ilt ult, uge ige uge, umin imin umin, umax imax umax, uclamp iclamp uclamp,
    bit_count find_lsb ufind_msb ifind_msb ufind_msb, ufind_msb_rev ifind_msb_rev ufind_msb_rev,
    ubitfield_extract ibitfield_extract ubitfield_extract, int_lo int_hi int_lo,
    double_lo double_hi double_lo, fadd fsub fadd, fdiv fmul fadd, fmin fmax fmin, nmin nmax nmin,
    fneg fabs fneg, frcp frsq fsqrt frsq, fexp2 flog2 fexp2, ftrunc ffloor fceil ffloor,
    fround_even ftrunc, frem fmod frem, feq fequ feq, fneu fneo fneu, flt fltu flt, fge fgeu fge,
    u2f32 i2f32 u2f32, f2u32 f2i32 f2u32
"""
NEIGHBOURS = {
    OPERATIONS[name]: OPERATIONS[other]
    for chain in _CHAINS.split(",")
    for name, other in itertools.pairwise(chain.split())
}
FLIPPED = "the result: one bit flipped"
_CALL = Operation.__call__


class Call(NamedTuple):
    op: AnyOperation
    operands: Sequence[Value]

    def result(self) -> Value:
        return _CALL(self.op, *self.operands)


class Run(NamedTuple):
    root: Value
    calls: list[Call]
    results: list[Value]  # Of each call.


Alteration = Callable[[Call], Call]


class Mutant(NamedTuple):
    original: Rule
    change: str = ""  # Such as `step 7, iadd: becomes isub`. Without one, this is the rule itself.
    step: int | None = None  # The altered call, counted from 0, or None for the result.
    alter: Alteration | None = None

    def run(self, parameters: Sequence[Value], fixed: Mapping[int, Value] | None = None) -> Run:
        """Trace the mutant. `fixed` overrides the results of some steps."""
        calls: list[Call] = []
        results: list[Value] = []

        def intercept(op, *operands):
            pairs = zip(operands, op.signature(op.width_of(operands))[0], strict=True)
            call = Call(op, [x if isinstance(x, Value) else t.literal(x) for x, t in pairs])
            result = (self.alter(call) if len(calls) == self.step else call).result()
            results.append((fixed or {}).get(len(calls), result))
            calls.append(call)
            return results[-1]

        Operation.__call__ = intercept
        try:
            root = self.original.body(*parameters)
        finally:
            Operation.__call__ = _CALL
        return Run(_flipped(root) if self.change == FLIPPED else root, calls, results)

    def as_rule(self) -> Rule:
        rule = copy.copy(self.original)
        rule.body = functools.wraps(rule.body)(lambda *parameters: self.run(parameters).root)
        return rule


def _alterations(call: Call) -> Iterator[tuple[str, Alteration]]:
    op, operands = call
    if op in NEIGHBOURS and op.width_of(operands) in NEIGHBOURS[op].widths:
        yield f"becomes {NEIGHBOURS[op]}", lambda old: old._replace(op=NEIGHBOURS[op])
    elif not op.commutes and len(operands) > 1 and operands[-1].type is operands[-2].type:
        yield "last operands swapped", _swapped
    for position, operand in enumerate(operands):
        if operand.constant is not None:
            for offset in (1, -1):
                text = f"operand {position} is {operand.constant:#x} {'+-'[offset < 0]} 1"
                yield text, functools.partial(_moved, position, offset)


def _swapped(call: Call) -> Call:
    *others, a, b = call.operands
    return Call(call.op, [*others, b, a])


def _moved(position: int, offset: int, call: Call) -> Call:
    operands = list(call.operands)
    operands[position] = operands[position].type.constant(operands[position].constant + offset)
    return Call(call.op, operands)


def _flipped(x: Value) -> Value:
    if isinstance(x, Float):
        return as_float(float_bits(x) ^ 1 << x.width - 1)
    return ~x if isinstance(x, Bool) else x ^ 1


def mutants_of(rule: Rule) -> list[Mutant]:
    """Every mutant that differs from the rule, and from the others, once constants are folded."""
    parameters, terms = rule.parameters(), Terms()
    original = Mutant(rule).run(parameters)
    found = [
        Mutant(rule, f"step {step}, {call.op}: {text}", step, alter)
        for step, call in enumerate(original.calls)
        for text, alter in _alterations(call)
    ]
    distinct: dict[Value, Mutant | None] = {terms.share(original.root): None}
    for mutant in [*found, Mutant(rule, FLIPPED)]:
        distinct.setdefault(terms.share(mutant.run(parameters).root), mutant)
    return [mutant for mutant in distinct.values() if mutant]
