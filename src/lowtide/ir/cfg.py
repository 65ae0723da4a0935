"""Dominance among the blocks of a function."""

from __future__ import annotations

from lowtide.ir.grammar import Op
from lowtide.ir.module import Block, Function, Module


def successors(module: Module, block: Block) -> list[int]:
    last = block.instructions[-1]
    if last.opcode == Op.Branch:
        return last.operands[:1]
    if last.opcode == Op.BranchConditional:
        return last.operands[1:3]
    if last.opcode == Op.Switch:
        return [last.operands[1], *(label for _, label in module.switch_targets(last))]
    return []


def postorder(root: int, edges: dict[int, list[int]]) -> list[int]:
    order, seen = [], {root}
    stack = [(root, iter(edges.get(root, ())))]
    while stack:
        node, rest = stack[-1]
        for following in rest:
            if following not in seen:
                seen.add(following)
                stack.append((following, iter(edges.get(following, ()))))
                break
        else:
            order.append(node)
            stack.pop()
    return order


class Dominance:
    """Shaders have structured control flow, so one pass that ignores back edges is exact."""

    @classmethod
    def of(cls, module: Module, function: Function) -> Dominance:
        edges = {block.label: successors(module, block) for block in function.blocks}
        return cls(function.blocks[0].label, edges)

    def __init__(self, entry: int, edges: dict[int, list[int]]) -> None:
        order = postorder(entry, edges)[::-1]
        rank = {label: position for position, label in enumerate(order)}
        forward: dict[int, list[int]] = {label: [] for label in order}
        for label in order:
            for following in edges[label]:
                if rank[following] > rank[label]:
                    forward[following].append(label)

        parent: dict[int, int] = {}
        children: dict[int, list[int]] = {}
        for label in order[1:]:
            common, *others = forward[label]
            below = {common}  # Known to be under `common`: stopping at these keeps this linear.
            for other in others:
                while other not in below:
                    if rank[other] > rank[common]:
                        below.add(other)
                        other = parent[other]
                    else:
                        common = parent[common]
                        below.add(common)
            parent[label] = common
            children.setdefault(common, []).append(label)

        # In postorder a subtree is the run of numbers that ends at its root.
        self._span: dict[int, tuple[int, int]] = {}
        for number, label in enumerate(postorder(entry, children)):
            first = self._span[children[label][0]][0] if label in children else number
            self._span[label] = first, number

    def dominates(self, first: int, second: int) -> bool:
        """Every path to the second block passes the first. An unreachable block has only itself."""
        if first == second:
            return True
        outer, inner = self._span.get(first), self._span.get(second)
        return outer is not None and inner is not None and outer[0] <= inner[1] <= outer[1]
