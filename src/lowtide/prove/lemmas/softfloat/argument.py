"""A chain of lemmas, in which a term is hidden once all that matters about it has been shown."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from lowtide.ops import prim
from lowtide.ops.boundary import int_hi, int_lo, pack
from lowtide.ops.expr import I32, I64, Bool, Value
from lowtide.prove.proof import Proof
from lowtide.prove.statement import Statement
from lowtide.prove.terms import conjunction, name_of, substitute


class Argument:
    """Facts about the terms of a statement. A solver sees a hidden term as an unknown.

    Hiding a term or dropping a fact only makes a claim harder, so neither can mislead.
    """

    def __init__(self, proof: Proof, statement: Statement | None = None) -> None:
        self.proof, self.statement = proof, statement or proof.statement
        self.facts: list[Bool] = []
        self.hidden: dict[Value, Value] = {}

    def term(self, value: Value | str) -> Any:
        return self.statement.term(value)

    def _words(self, pair: Value) -> list[Value]:
        """The words that a pair was packed from, or else those that are taken from it."""
        share = self.statement.terms.share
        if (name_of(pair), *map(name_of, pair.args)) == ("add", "zext", "shl"):
            packed = [pair.args[0].args[0], *pair.args[1].args[0].args[:1]]
            if [x.type for x in packed] == [I32, I32] and share(pack.meaning(*packed)) is pair:
                return packed
        return [share(half.meaning(pair)) for half in (int_lo, int_hi)]

    def hide(self, *terms: Value) -> None:
        for term in terms:
            if term in self.hidden or term.constant is not None:
                continue
            self.hidden[term] = term.type.parameter()
            if term.type is I64:
                # A rule may use the words of a pair without the pair.
                words = self._words(term)
                self.hide(*words)
                self.hidden[term] = pack.meaning(*(self.hidden.get(x, x) for x in words))

    def knowing(self, *facts: Bool) -> Argument:
        """The same terms hidden, and only these facts. Each is a case, or was shown before."""
        other = copy.copy(self)
        other.facts, other.hidden = list(facts), dict(self.hidden)
        return other

    def show(self, what: str, *claims: Bool, solver: str = "bitwuzla") -> Bool:
        """Prove claims, and keep them as facts."""
        claim = conjunction(claims)
        self.proof.show(what, claim, self.facts, replace=self.hidden, solver=solver)
        self.facts.append(claim)
        return claim

    def show_by_cases(self, what: str, claim: Bool, cases: Sequence[Mapping[Any, Value]]) -> None:
        """Prove a claim as `Proof.cases` does, and keep it as a fact."""
        terms = [claim, *self.facts, *(x for case in cases for pair in case.items() for x in pair)]
        seen = dict(zip(terms, substitute(terms, self.hidden), strict=True))
        cases = [{seen[old]: seen[new] for old, new in case.items()} for case in cases]
        self.proof.cases(what, seen[claim], [seen[fact] for fact in self.facts], cases)
        self.facts.append(claim)

    def either_way(self, condition: Bool) -> tuple[Argument, Argument]:
        return self.knowing(*self.facts, condition), self.knowing(*self.facts, prim.not_(condition))
