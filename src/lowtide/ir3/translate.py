"""From a lowered module to a flow graph: calls are inlined, and variables become SSA values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Generator, Sequence

from lowtide.errors import ILL_TYPED, LowtideError, MalformedError, UnsupportedError
from lowtide.ir.grammar import Op
from lowtide.ir.module import Block, Function, Inst
from lowtide.ir3 import flow
from lowtide.ir3.instructions import Instructions
from lowtide.ir3.interface import Interface
from lowtide.ir3.memory import Pointer, variables_under
from lowtide.ir3.outline import Outline
from lowtide.ir3.paths import Edge, LoopHeader, join
from lowtide.ir3.places import Place, Places
from lowtide.ir3.scalars import Scalars
from lowtide.ops.expr import TRUE, Bool
from lowtide.ops.integer import ieq, ine

_RESULT = "result"  # The name under which a return value travels with the variables.
Cases = list[tuple[int, Bool]]  # Labels, each with the condition for going there.
# Work that stops at each call, and goes on once the callee has been written.
Calling = Generator["_Call", None, None]


def translate(interface: Interface, places: Places) -> list[flow.Block]:
    shader = _Shader(interface, places)
    try:
        shader.instructions.declare_globals()
        # A stack of our own, since calls may nest deeper than Python's do.
        stack = [_Call(shader, interface.entry, [], None).run()]
        while stack:
            if callee := next(stack[-1], None):
                stack.append(callee.run())
            else:
                stack.pop()
    except LowtideError as error:
        error.place = error.place or str(shader.graph.place)
        raise
    except ILL_TYPED as error:
        raise MalformedError.ill_typed(str(shader.graph.place)) from error
    return shader.graph.blocks


class _Shader:
    """What all calls share."""

    def __init__(self, interface: Interface, places: Places) -> None:
        self.module = interface.module
        self.places = places
        self.functions = {function.id: function for function in self.module.functions}
        self.outline = functools.cache(lambda id: Outline(self.module, self.functions[id]))
        self.active: set[int] = set()
        self.graph = flow.Graph(places.of(interface.entry, interface.entry.header[:1], None)[0])
        self.instructions = Instructions(interface, self.graph)


class _Call:
    """One function, written into the graph at one of its calls."""

    def __init__(
        self,
        shader: _Shader,
        function: Function,
        arguments: Sequence[Scalars | Pointer],
        call: Place | None,
    ) -> None:
        if not function.blocks or function.id in shader.active:
            raise UnsupportedError("", "the function is recursive, or has no body")
        self.shader = shader
        self.function = function
        self.call = call
        self.graph = shader.graph
        self.instructions = shader.instructions
        self.memory = shader.instructions.memory
        self.outline = shader.outline(function.id)
        self.arguments = arguments
        self.result: Scalars | None = None  # It stays None if no path returns.
        self.arrivals: dict[int, list[Edge]] = {}
        self.loops: dict[int, LoopHeader] = {}
        # The rest of a switch, to be tested just before the first of its labels.
        self.switches: dict[int, tuple[Edge, int, Cases]] = {}
        self.returns: list[Edge] = []
        self.outer_variables = [*self.instructions.global_variables, *variables_under(arguments)]

    def run(self) -> Calling:
        outer_locals, outer_variables = self.instructions.locals, self.memory.variables
        parameters = (parameter.result for parameter in self.function.parameters)
        self.instructions.locals = dict(zip(parameters, self.arguments, strict=True))
        self.memory.variables = self.memory.held(self.outer_variables)
        self.shader.active.add(self.function.id)
        yield from self._block(self.outline.order[0])
        for block in self.outline.order[1:]:
            if block.label in self.switches:
                edge, header, cases = self.switches.pop(block.label)
                self.memory.variables = join(self.graph, [edge])
                self._branch(header, cases)
            if block.label in self.arrivals:
                self._enter(block)
                yield from self._block(block)
        if self.arrivals:
            raise MalformedError("", "a branch goes back to a block that does not head a loop")
        self.shader.active.remove(self.function.id)
        self.instructions.locals = outer_locals
        if self.returns:
            outer_variables.update(join(self.graph, self.returns))
            self.result = outer_variables.pop(_RESULT)
        self.memory.variables = outer_variables

    def _enter(self, block: Block) -> None:
        variables = join(self.graph, self.arrivals.pop(block.label))
        if any(inst.opcode == Op.LoopMerge for inst in block.instructions):
            self.loops[block.label] = LoopHeader(self.graph, variables)
            variables = dict(self.loops[block.label].variables)
        for phi in self.outline.phis[block.label]:
            self.instructions.locals[phi.result] = variables.pop(phi)
        self.memory.variables = variables

    def _block(self, block: Block) -> Calling:
        self.graph.spend(len(block.instructions))
        places = self.shader.places.of(self.function, block.instructions, self.call)
        for inst, place in zip(block.instructions, places, strict=True):
            self.graph.place = self.graph.blocks[-1].place = place
            if inst is block.instructions[-1]:
                self._leave(block.label, inst)
            elif inst.opcode == Op.FunctionCall:
                function, *ids = inst.operands
                arguments = list(map(self.instructions.value, ids))
                callee = _Call(self.shader, self.shader.functions[function], arguments, place)
                yield callee
                if callee.result is None:
                    return
                self.instructions.locals[inst.result] = callee.result
            elif inst.opcode != Op.Phi:
                self.instructions.translate(inst)

    def _leave(self, label: int, inst: Inst) -> None:
        read, operands = self.instructions.read, inst.operands
        match inst.opcode:
            case Op.Branch:
                self._branch(label, [(operands[0], TRUE)])
            case Op.BranchConditional:
                cases = {operands[1]: read(operands[0])[0], operands[2]: TRUE}
                self._branch(label, list(cases.items()))
            case Op.Switch:
                self._branch(label, self._cases(inst))
            case Op.Return:
                self._return(())
            case Op.ReturnValue:
                self._return(read(operands[0]))
            case Op.Unreachable:
                # Anything is right here. Returning gives the block somewhere to go.
                flattening = self.instructions.flattening
                result = flattening.types[self.function.header[0].type]
                self._return(() if result.opcode == Op.TypeVoid else flattening.zeros(result))
            case _:
                raise UnsupportedError("", "the ir3 back end does not have this instruction")

    def _cases(self, switch: Inst) -> Cases:
        (selector,), default = self.instructions.read(switch.operands[0]), switch.operands[1]
        literals: dict[int, list[int]] = {}
        for literal, label in self.shader.module.switch_targets(switch):
            if label != default:
                literals.setdefault(label, []).append(literal)
        conditions = {
            label: functools.reduce(operator.or_, (ieq(selector, n) for n in numbers))
            for label, numbers in literals.items()
        }
        others = (ine(selector, n) for numbers in literals.values() for n in numbers)
        conditions[default] = functools.reduce(operator.and_, others, TRUE)
        return sorted(conditions.items(), key=lambda case: self.outline.position[case[0]])

    def _branch(self, label: int, cases: Cases) -> None:
        """Go to the first case whose condition holds, or else to the last.

        Testing each case just before its body keeps the branch stack shallow.
        """
        first = next(
            n for n, case in enumerate(cases) if case[1].constant != 0 or case is cases[-1]
        )
        (target, condition), rest = cases[first], cases[first + 1 :]
        self._arrive(True, label, target)
        if rest and condition.constant is None:
            self.graph.add(condition)
            block = self.graph.blocks[-1]
            block.condition = condition
            if len(rest) == 1:
                self._arrive(False, label, rest[0][0])
            else:
                self.switches[rest[0][0]] = Edge(block, False, self.memory.variables), label, rest

    def _arrive(self, when: bool, source: int, target: int) -> None:
        """The inputs of the target's phis travel with the variables."""
        own = variables_under(map(self.instructions.value, self.outline.needed(target)))
        edge = Edge(self.graph.blocks[-1], when, self.memory.held([*self.outer_variables, *own]))
        for phi, inputs in self.outline.phis[target].items():
            edge.variables[phi] = self.instructions.read(inputs[source])
        if target in self.loops:
            self.loops[target].close(edge)
        else:
            self.arrivals.setdefault(target, []).append(edge)

    def _return(self, result: Scalars) -> None:
        variables = self.memory.held(self.outer_variables)
        self.returns.append(Edge(self.graph.blocks[-1], True, {**variables, _RESULT: result}))
