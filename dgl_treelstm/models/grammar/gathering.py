"""Learning a grammar from training targets: what makes them well formed, and no more."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from dgl_treelstm.data.parsing.forms import is_name
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.nesting import pieces_of
from dgl_treelstm.trees.tree import Tree

from .rules import BARE, KINDS, LEVELS, Grammar, Rules, overlaid
from .syntax import TOP, Syntax

#: A list of children is left open if a new child has more than this chance.
_RISK = 0.02
#: In a language of fixed arities, at most this share of the functions vary, as ``and`` does.
_VARYING_SHARE = 0.25
#: If more functions vary than ``and`` and ``or``, a model may rightly learn to vary others too.
_CONNECTIVES = 2


@dataclass(frozen=True)
class Gathered:
    """The grammar that training found, as a model stores it. Its first fields are a syntax."""

    labels: str
    commas: bool
    implied: bool
    rules: Rules
    closed: bool
    #: The level that ``auto`` stands for.
    level: str = "none"
    #: Under ``auto``, its counts give way where they would overrule the model.
    yields: bool = False

    def grammar(self, level: str, given: Rules) -> Grammar:
        """The gathered rules of a level, overlaid with the ``given`` ones."""
        kinds = LEVELS[level]
        rules = {label: {kind: rule[kind] for kind in kinds} for label, rule in self.rules.items()}
        syntax = Syntax(self.labels, self.commas and bool(kinds), self.implied)
        return Grammar(syntax, overlaid(rules, given), self.closed and bool(kinds))


def _is_growing(seen: Counter[Any]) -> bool:
    """Whether new values are still likely to turn up.

    The share of values that were seen once is the chance of a new one (Good 1953).
    """
    once = sum(times == 1 for times in seen.values())
    return once > max(1, _RISK * seen.total())


def _counts(seen: Collection[int]) -> list[int | str]:
    """The allowed numbers of children. A label that had several may have any from two on."""
    return list(seen) if len(seen) == 1 else [f"{min(*seen, 2)}+"]


def _gathered(syntax: Syntax, targets: Mapping[Tree, set[str]]) -> Gathered:
    """The grammar of some targets, each given with its words that can be copied from a source."""
    seen = {kind: defaultdict[str, Counter[Any]](Counter) for kind in KINDS}
    copied_under = {kind: set[str]() for kind in KINDS}
    for target, copied in targets.items():
        for kind, label, value in filter(None, set(syntax.uses(target))):
            seen[kind][label][value] += 1
            if value in copied:
                copied_under[kind].add(label)
    nodes, leaves = (set[str]().union(*seen[kind].values()) for kind in ("nodes", "leaves"))
    is_form = syntax.labels != "tags"
    # Where marks stand among a form's words, as in f(role = name), its words are not arguments.
    words = (word.strip() for target in targets for word in target.words)
    has_marks = not all(map(is_name, leaves)) or (not syntax.commas and "," in words)
    functions = [counts for label, counts in seen["counts"].items() if label != TOP and any(counts)]
    varying = sum(len(counts) > 1 for counts in functions)
    has_counts = varying <= max(1, _VARYING_SHARE * len(functions)) and not (is_form and has_marks)
    # Unless the names of functions and of leaves never mix, any name may be either.
    # Without its outermost brackets, a target that is one name is a function of nothing.
    has_lone_name = syntax.implied and any(0 in counts for counts in seen["counts"].values())
    names_mix = not has_counts or has_lone_name or (is_form and bool(nodes & leaves))
    bare = [BARE] if is_form and (names_mix or copied_under["leaves"]) else []

    rules: Rules = {}
    for label in sorted({TOP, *nodes}):
        counts = seen["counts"].get(label)
        rules[label] = {"counts": _counts(counts) + bare if has_counts and counts else None}
        for kind in ("nodes", "leaves"):
            children = seen[kind][label]
            is_open = _is_growing(children) or label in copied_under[kind]
            rules[label][kind] = None if is_open else sorted(children)
    closed = not names_mix and not copied_under["nodes"]
    level = "counts" if has_counts or syntax.commas else "none"
    yields = has_counts and varying > _CONNECTIVES
    return Gathered(syntax.labels, syntax.commas, syntax.implied, rules, closed, level, yields)


def _joined(earlier: Gathered, later: Gathered) -> Gathered:
    """A grammar that allows what either of these does."""
    rules = earlier.rules | later.rules
    for label in earlier.rules.keys() & later.rules.keys():
        lists = {kind: (earlier.rules[label][kind], later.rules[label][kind]) for kind in KINDS}
        rules[label] = {
            kind: None if a is None or b is None else list(dict.fromkeys(a + b))
            for kind, (a, b) in lists.items()
        }
    return replace(
        later,
        rules=rules,
        commas=earlier.commas and later.commas,
        closed=earlier.closed and later.closed,
        yields=earlier.yields or later.yields,
        level=max(earlier.level, later.level, key=list(LEVELS).index),
    )


def gather(
    labels: str,
    pairs: Callable[[], Iterable[tuple[Tree, Collection[str]]]],
    earlier: Values | None = None,
) -> Values:
    """Learn a grammar, and return the fields of its :class:`Gathered`.

    Args:
        labels: As in :class:`Syntax`.
        pairs: Gives each nested target with the words that may be copied into it.
        earlier: What was gathered for a model that this one starts from.
    """
    starts = (pieces_of(target) for target, _ in pairs() if labels == "first")
    implied = earlier["implied"] if earlier else any(x[0].is_word and len(x) > 2 for x in starts)
    syntax = Syntax(labels, labels != "tags", implied)
    if syntax.commas and any(None in syntax.uses(target) for target, _ in pairs()):
        syntax = replace(syntax, commas=False)
    # A target that many sources share is one piece of evidence.
    targets = defaultdict[Tree, set[str]](set)
    for target, words in pairs():
        targets[target] |= set(words).intersection(target.words)
    gathered = _gathered(syntax, targets)
    if earlier:
        gathered = _joined(Gathered(**earlier), gathered)
    return asdict(gathered)
