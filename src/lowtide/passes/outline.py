"""Long sequences as functions, one for each module, so that the output stays small.

Only these functions may branch, so the user's control flow never changes.
"""

from __future__ import annotations

from lowtide.ir.grammar import Op
from lowtide.ir.module import Block, Function, Inst
from lowtide.ops.expr import I32, Float, Value
from lowtide.ops.loop import LOOP, Loop, LoopPart
from lowtide.passes.emit import Emitter, Step, steps_of
from lowtide.passes.job import Job
from lowtide.plan.search import Plan
from lowtide.plan.template import SIGN, Facts, Template

# Above every division of words and every half conversion, and below 64-bit division.
MAX_INLINE_STEPS = 40
# A float operation gets a second function for a constant operand only if that saves a third.
_WORTH_SPECIALISING = 1.5


def is_outlined(template: Template) -> bool:
    return template.has_loop or len(template.steps) > MAX_INLINE_STEPS


def template_to_call(plan: Plan, template: Template, facts: Facts) -> Template:
    """The least specialised template that is about as cheap, so that calls share functions."""
    op, width = template.op, template.width
    general = plan.general_facts(op, width)
    extensions = tuple(f if f in (0, SIGN) else g for f, g in zip(facts, general, strict=True))
    has_floats = any(type.kind is Float for type in op.signature(width)[0])
    limit = template.cost * (_WORTH_SPECIALISING if has_floats else 1)
    for fewer in (general, extensions):
        if (candidate := plan.try_template(op, width, fewer)) and candidate.cost <= limit:
            return candidate
    return template


class Outlines:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.functions: list[Function] = []
        self._made: dict[Template, tuple[int, int]] = {}

    def function_for(self, template: Template) -> tuple[int, int]:
        """The function and its result type. It takes the parameters that are not constants."""
        if template not in self._made:
            function = _Writer(self.job, template).function
            self.functions.append(function)
            self._made[template] = function.id, function.header[0].type
        return self._made[template]


class _Writer:
    def __init__(self, job: Job, template: Template) -> None:
        self.module, types = job.module, job.types
        # Each block that gets shared steps dominates all the later ones.
        self.emitter = emitter = Emitter(job, lambda first, second: True)
        emitter.precise = True
        parameters = [p for p in template.parameters if p.constant is None]
        parameter_types = [types.leaf(p.type) for p in parameters]
        result_type = types.leaf(template.results[0].type, count=len(template.results))
        signature = types.intern(Op.TypeFunction, result_type, *parameter_types)

        self.function = Function(emitter.out)
        emitter.effect(Op.Function, result_type, [0, signature])
        self.module.set_name(self.function.id, f"lowtide_{template.op}_{template.width}")
        self.ids: dict[Value, int] = {
            parameter: emitter.effect(Op.FunctionParameter, type_id, [])
            for parameter, type_id in zip(parameters, parameter_types, strict=True)
        }
        self._begin(self.module.new_id())
        steps = steps_of(template)
        emitter.write(self._through_loop(steps) if template.has_loop else steps, self.ids)
        results = [self._id(result) for result in template.results]
        if len(results) > 1:
            results = [emitter.pure(Op.CompositeConstruct, result_type, *results)]
        emitter.effect(Op.ReturnValue, 0, results)

    def _id(self, value: Value) -> int:
        return self.emitter.operand(value, self.ids)

    def _begin(self, label: int) -> None:
        self.emitter.out, self.emitter.label = [], label
        self.function.blocks.append(Block(label, self.emitter.out))

    def _through_loop(self, steps: list[Step]) -> list[Step]:
        """Write all that comes before the loop's end. Returns the steps after it."""
        emitter, ids = self.emitter, self.ids
        (loop,) = [Loop(step.value) for step in steps if step.value.op is LOOP]
        inside = set(loop.body)
        later: set[Value] = set()
        for step in steps:
            if step.value.op is LOOP or not later.isdisjoint(step.value.args):
                later.add(step.value)
        ordinary = [step for step in steps if not isinstance(step.value.op, LoopPart)]
        emitter.write([s for s in ordinary if s.value not in inside and s.value not in later], ids)

        entry, initial = emitter.label, [self._id(value) for value in loop.initial]
        header, body, back, merge = (self.module.new_id() for _ in range(4))
        emitter.effect(Op.Branch, 0, [header])
        self._begin(header)
        phis: list[Inst] = []
        for state, start in zip(loop.states, initial, strict=True):
            ids[state] = emitter.effect(Op.Phi, emitter.types.leaf(I32), [start, entry])
            phis.append(emitter.out[-1])
        emitter.effect(Op.LoopMerge, 0, [merge, back, 0])
        emitter.effect(Op.Branch, 0, [body])

        self._begin(body)
        emitter.write([step for step in ordinary if step.value in inside], ids)
        following = [self._id(value) for value in loop.following]
        for phi, value in zip(phis, following, strict=True):
            phi.operands += [value, back]
        again = self._id(loop.again)
        emitter.effect(Op.BranchConditional, 0, [again, back, merge])
        self._begin(back)
        emitter.effect(Op.Branch, 0, [header])

        self._begin(merge)
        for step in steps:
            if isinstance(step.value.op, LoopPart) and step.value.op.name == "loop_result":
                last = [following[step.value.op.index], body]
                ids[step.value] = emitter.effect(Op.Phi, emitter.types.leaf(I32), last)
        return [step for step in ordinary if step.value in later]
