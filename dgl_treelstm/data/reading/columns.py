"""Which of a table's columns hold the inputs and the label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from dgl_treelstm.support.errors import InputError

from .options import Options
from .tables import column_key

#: For each kind of target, the usual names of its column.
TARGET_COLUMNS: dict[str, tuple[str, ...]] = {
    "label": ("label", "gold_label", "entailment_judgment", "labels"),
    "labels": ("labels", "label"),
    "score": ("score", "relatedness_score", "label"),
}
TARGET_COLUMNS["scores"] = TARGET_COLUMNS["score"]
#: Where a table has no other input, these hold query plans or DAGs. ``QUERY PLAN`` is psql's name.
PLAN_COLUMNS = ("query_plan", "plan", "json", "graph", "dag")
#: The column that names a row. ``predict`` repeats it.
ID_COLUMN = "id"
_TREES = ("tree", "tagged_parse", "parse", "ast")
_TEXTS = ("text", "sentence")
Names = Sequence[str]

#: For each side of an example: the names of its tree column, then of its text column.
_SIDES: dict[str, list[tuple[Names, Names]]] = {
    "one": [(_TREES, _TEXTS)],
    "pair": [
        (
            [*(f"{name}_{side}" for name in _TREES), f"sentence{n}_parse"],
            [*(f"{name}_{side}" for name in _TEXTS), f"sentence{n}", other],
        )
        for side, n, other in (("a", 1, "premise"), ("b", 2, "hypothesis"))
    ],
    "source": [(("source_tree", *_TREES), ("source", *_TEXTS))],
    "translation": [(("source_tree",), ("source",)), (("target_tree",), ("target",))],
}
USUAL_COLUMNS = {
    *(name for names in TARGET_COLUMNS.values() for name in names),
    *(name for sides in _SIDES.values() for side in sides for names in side for name in names),
}


@dataclass(frozen=True)
class Needs:
    """What is wanted of each example."""

    #: ``one``, ``pair``, ``either`` of those, ``several`` (see ``input_names``), ``translation``,
    #: or only a translation's ``source``.
    inputs: str = "one"
    #: ``label``, ``labels`` (a tuple of any number), ``score``, ``scores`` (a number, or a tuple
    #: of several), ``values`` (a JSON list, with a value for each of ``target_names``), or empty.
    target: str = ""
    #: A tree may lack a label if some of its nodes have one.
    node_labels: bool = False
    #: The named columns are those of a model's training file, and give way if this file lacks them.
    lenient: bool = False
    #: Text is for a parser of the user's choice. It is handed over as it stands: never taken for
    #: a tree, and never refused for not being prose. A translation's target is read as always.
    raw_text: bool = False
    #: A task's own names for its inputs. With one or two, the usual names stand in for them.
    input_names: tuple[str, ...] = ()
    #: Its targets' names, each with its kind: ``label``, ``labels``, ``score`` or any ``value``.
    target_names: tuple[tuple[str, str], ...] = ()
    #: What a trained model had for each input: ``text``, the trees of ``sentences``, or other
    #: ``trees``. It decides whether a string that looks like markup or JSON is a tree.
    holds: tuple[str, ...] = ()
    #: The input is a pipe whose writer may wait for each answer, so nothing waits for more of it.
    is_live: bool = False

    @property
    def counts(self) -> tuple[int, ...]:
        """How many inputs an example may have."""
        if self.input_names:
            return (1,) * (self.inputs == "either") + (len(self.input_names),)
        return {"one": (1,), "source": (1,), "either": (1, 2)}.get(self.inputs, (2,))

    def settled(self, count: int) -> Needs:
        """These needs, with ``either`` replaced by what an example with so many inputs has."""
        inputs = {1: "one", 2: "pair"}.get(count, "several")
        return replace(self, inputs=inputs, input_names=self.input_names if count > 1 else ())

    @property
    def translates(self) -> bool:
        """Whether the first input is a translation's source."""
        return self.inputs in ("translation", "source")


class Side(NamedTuple):
    """The columns of one input. One may be missing, and they are the same if it holds either."""

    tree: str | None
    text: str | None


@dataclass(frozen=True)
class Columns:
    """The columns of a table that are read."""

    sides: list[Side]
    targets: list[str]
    #: If the labels have no column, each tree must have its own. This is said of one that has not.
    no_label: str = ""
    #: The cells have no types, as in CSV.
    are_text: bool = False

    @property
    def used(self) -> set[str | None]:
        return set(chain(self.targets, *self.sides))


def named_columns(setting: str) -> list[str]:
    """The columns that a setting lists, with commas between them."""
    return list(map(column_key, setting.split(","))) if setting else []


def choose_columns(present: Sequence[str], needs: Needs, settings: Options) -> Columns:
    """The columns that the settings name, or else those with the usual names.

    It raises if one that is needed is not ``present``, or is there twice.
    """
    # A file to translate need not have the targets' column.
    most = 1 if needs.inputs == "source" else None
    trees = _resolved(named_columns(settings.tree_column)[:most], present, needs)
    texts = _resolved(named_columns(settings.text_column)[:most], present, needs)
    labels = _resolved(named_columns(settings.label_column) if needs.target else [], present, needs)
    sides = _choose_sides(present, needs, trees, texts)
    if needs.target == "values":
        wanted: list[Names] = [[column_key(name)] for name, _ in needs.target_names]
    else:
        wanted = [TARGET_COLUMNS[needs.target]] if needs.target else []
    if labels:
        if needs.target != "scores" and len(labels) != len(wanted):
            raise InputError(f"this task takes {len(wanted)} target column(s), not {len(labels)}")
        wanted = [[name] for name in labels]
    targets = []
    for names in wanted:
        if (target := _first(names, present)) is None:
            cause = f"no column {names[0]!r}; {_listed(present)}. Name yours with --label-column"
            if len(sides) == len(wanted) == 1 and sides[0].tree:
                return Columns(sides, [], no_label=cause)
            raise InputError(cause)
        targets.append(target)
    return Columns(sides, targets)


def _resolved(names: list[str], present: Sequence[str], needs: Needs) -> list[str]:
    """A setting's columns, by their names even where it gives their numbers."""
    if needs.lenient and not set(names) <= set(present):
        return []
    known = {str(number): name for number, name in enumerate(present, 1)}
    known.update(zip(present, present, strict=True))
    for name in names:
        if name not in known:
            raise InputError(f"there is no column {name!r}; {_listed(present)}")
    return [known[name] for name in names]


def _choose_sides(present: Sequence[str], needs: Needs, trees: Names, texts: Names) -> list[Side]:
    """The columns of each input. ``trees`` and ``texts`` are those that the settings name."""

    def sides_of(kind: str) -> list[Side]:
        names = _side_names(kind, needs)
        if trees or texts:
            names = [(trees[n : n + 1], texts[n : n + 1]) for n in range(len(names))]
        return [Side(_first(tree, present), _first(text, present)) for tree, text in names]

    kind = needs.inputs
    if kind == "either":
        kind = "several" if len(needs.input_names) > 2 else "pair"
        kind = kind if all(map(any, sides_of(kind))) else "one"
    sides = sides_of(kind)
    if sides == [(None, None)]:
        sides = [Side(_first(PLAN_COLUMNS, present), None)]
    if not needs.translates and max(len(trees), len(texts)) > len(sides):
        raise InputError(f"this task takes {len(sides)} input column(s), but more are named")
    for side, (tree_names, text_names) in zip(sides, _side_names(kind, needs), strict=True):
        if side == (None, None):
            missing = " or ".join(map(repr, dict.fromkeys([text_names[0], tree_names[0]])))
            raise InputError(
                f"no column {missing}; {_listed(present)}. "
                "Name yours with --text-column or --tree-column. "
                "If each row is itself a tree, say what its keys mean with --keys"
            )
    return sides


def _first(names: Names, present: Sequence[str]) -> str | None:
    """The first of these names that a column has."""
    for name in names:
        if present.count(name) > 1:
            raise InputError(f"two columns are called {name!r}")
        if name in present:
            return name
    return None


def _listed(present: Sequence[str]) -> str:
    return "the columns are " + ", ".join(filter(None, present))


def _side_names(kind: str, needs: Needs) -> list[tuple[Names, Names]]:
    """For each input, the names that its columns of trees and of text may have.

    A task's own name comes first. If it is a usual one, it keeps its usual meaning.
    """
    if not needs.input_names or (kind == "one" and needs.inputs == "either"):
        return _SIDES[kind]
    usual = _SIDES.get(kind, [((), ())] * len(needs.input_names))
    return [
        (trees if key in texts else [key, *trees], texts if key in trees else [key, *texts])
        for key, (trees, texts) in zip(map(column_key, needs.input_names), usual, strict=True)
    ]
