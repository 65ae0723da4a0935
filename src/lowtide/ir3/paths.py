"""Joins the paths of a graph as it grows, with phis for the variables that differ between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lowtide.ir3.flow import Block, Graph, identity
from lowtide.ir3.memory import Variables
from lowtide.ops.expr import Value


class Edge(NamedTuple):
    """A way out of a block that does not lead anywhere yet."""

    source: Block
    when: bool  # The value of the source's condition.
    variables: Variables


def _link(edge: Edge, target: Block) -> None:
    edge.source.successors[edge.when] = target
    target.predecessors.append(edge.source)


def _phi(block: Block, inputs: list[Value]) -> Value:
    phi: Value = inputs[0].type.parameter()
    block.phis[phi] = inputs
    return phi


def _new_block(graph: Graph, edges: Sequence[Edge]) -> Block:
    graph.blocks.append(block := Block(graph.place))
    for edge in edges:
        _link(edge, block)
    return block


def join(graph: Graph, edges: Sequence[Edge]) -> Variables:
    """Go on where the edges meet. Returns what the variables hold there."""
    first = edges[0]
    if len(edges) == 1 and first.source is graph.blocks[-1] and first.source.condition is None:
        return first.variables
    block, variables = _new_block(graph, edges), dict(first.variables)
    for name, scalars in first.variables.items():
        versions = [edge.variables[name] for edge in edges]
        if any(version is not scalars for version in versions):
            graph.spend(len(scalars))
            variables[name] = [
                inputs[0] if len(set(map(identity, inputs))) == 1 else _phi(block, list(inputs))
                for inputs in zip(*versions, strict=True)
            ]
    return variables


class LoopHeader:
    """Every variable gets phis, as the body is still unread. `simplify` removes the idle ones."""

    def __init__(self, graph: Graph, variables: Variables) -> None:
        self.block = _new_block(graph, [Edge(graph.blocks[-1], True, variables)])
        self.variables: Variables = {
            name: [_phi(self.block, [scalar]) for scalar in scalars]
            for name, scalars in variables.items()
        }
        graph.spend(len(self.block.phis))

    def close(self, back_edge: Edge) -> None:
        _link(back_edge, self.block)
        for name, phis in self.variables.items():
            for phi, scalar in zip(phis, back_edge.variables[name], strict=True):
                self.block.phis[phi].append(scalar)
