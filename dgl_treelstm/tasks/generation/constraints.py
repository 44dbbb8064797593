"""The grammar of a model's targets, as its settings ask for it."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from dgl_treelstm.data.parsing.prefix import Arities
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.automaton import Automaton
from dgl_treelstm.models.grammar.gathering import Gathered
from dgl_treelstm.models.grammar.rules import LEVELS, Grammar, Rules, overlaid
from dgl_treelstm.models.grammar.syntax import TOP, Syntax
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.tree import UNTAGGED


@lru_cache(maxsize=8)
def _automaton(described: str, labels: NodeLabels) -> Automaton:
    """The automaton of a grammar in JSON. It is cached, as its states are made on demand."""
    syntax, rules, closed = json.loads(described)
    return Automaton(Grammar(Syntax(**syntax), rules, closed), labels.pieces)


@dataclass(frozen=True)
class Constraints:
    """The rules that generated trees keep to: those gathered in training, and the user's."""

    gathered: Gathered
    level: str
    #: The arities and the user's rules, which hold at every level.
    given: Rules
    labels: NodeLabels

    @staticmethod
    def of(
        fact: Values, level: str, rules: Rules, arities: Arities, labels: NodeLabels
    ) -> Constraints:
        """The constraints of a stored grammar under the settings ``grammar`` and ``rules``."""
        gathered = Gathered(**fact)
        if rules:
            syntax = Syntax(gathered.labels)
            _check_labels(rules, {syntax.label(x) for x in labels.pieces if x} | arities.keys())
        fixed = {label: {"counts": [count]} for label, count in arities.items()}
        fixed |= {TOP: {"counts": [1]}} if arities else {}
        if level == "auto":
            return Constraints(gathered, gathered.level, overlaid(fixed, rules), labels)
        return Constraints(replace(gathered, yields=False), level, overlaid(fixed, rules), labels)

    def without_counts(self) -> Constraints:
        """What is left where the gathered counts give way: commas, and the given rules."""
        return replace(self, gathered=replace(self.gathered, rules={}, closed=False))

    @property
    def in_force(self) -> Grammar:
        """The grammar that masks the search."""
        return self.gathered.grammar(self.level, self.given)

    @property
    def of_well_formed(self) -> Grammar:
        """The grammar by which an output counts as well formed, whatever masked the search."""
        level = "none" if self.gathered.level == "none" else "counts"
        return self.gathered.grammar(level, self.given)

    def automata(self) -> Iterator[Automaton | None]:
        """The automaton in force, then ever looser ones, for when the limits leave no tree."""
        levels = list(LEVELS)
        for level in levels[levels.index(self.level) :]:
            if level == "none" and not self.given:
                break
            grammar = self.gathered.grammar(level, self.given)
            described = json.dumps([vars(grammar.syntax), grammar.rules, grammar.closed])
            if (automaton := _automaton(described, self.labels)).is_empty:
                raise InputError("the rules allow no target of any size")
            yield automaton
        yield None


def _check_labels(rules: Rules, known: Collection[str | None]) -> None:
    """Raise if the rules name a label that the model cannot write."""
    for label, rule in rules.items():
        for name in (label, *(rule.get("nodes") or ()), *(rule.get("leaves") or ())):
            if name not in known and name not in (TOP, UNTAGGED):
                raise InputError(f"the rules name {name!r}, which no training target has")
