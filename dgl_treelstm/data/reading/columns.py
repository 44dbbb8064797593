"""Which of a table's columns hold the inputs and the label."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from dgl_treelstm.support.errors import InputError

from .keys import Keys
from .options import Options
from .tables import column_key

_TARGETS = {
    "label": ("label", "gold_label", "entailment_judgment", "labels"),
    "labels": ("labels", "label"),
    "score": ("score", "relatedness_score", "label"),
}
_TARGETS["scores"] = _TARGETS["score"]
#: Where a table has no other input, these hold query plans. ``QUERY PLAN`` is psql's name.
PLAN_COLUMNS = ("query_plan", "plan", "json")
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
_KNOWN = {
    *(name for names in _TARGETS.values() for name in names),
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
        """What ``either`` turns out to be, once an example has so many inputs."""
        inputs = {1: "one", 2: "pair"}.get(count, "several")
        return replace(self, inputs=inputs, input_names=self.input_names if count > 1 else ())

    @property
    def translates(self) -> bool:
        return self.inputs in ("translation", "source")


@dataclass(frozen=True)
class Columns:
    #: For each side, its tree column and its text column. One of them may be missing, and they are
    #: the same where the column may hold either.
    sides: list[tuple[str | None, str | None]]
    targets: list[str]
    #: The cells have no types, as in CSV.
    are_text: bool = False
    #: If the labels have no column, each tree must have its own. This is said of one that has not.
    no_label: str = ""

    @property
    def used(self) -> set[str | None]:
        return {*self.targets, *(name for side in self.sides for name in side)}


def named_columns(setting: str) -> list[str]:
    return [column_key(name) for name in setting.split(",")] if setting else []


def all_named(settings: Options) -> list[str]:
    names = (settings.text_column, settings.tree_column, settings.label_column)
    return [name for setting in names for name in named_columns(setting)]


def keys_for(needs: Needs, settings: Options) -> Keys:
    """A root's label goes by the same names as a table's."""
    usual = _TARGETS.get(needs.target, ("label",))
    named = settings.label_column
    labels = (named, column_key(named)) if named else usual
    return Keys(settings.keys, labels, settings.reading_version)


def count_known(columns: Names, needs: Needs, settings: Options) -> int:
    """A number is a column's name only among numbers, as pandas writes them: 0, 1, 2."""
    own = (*needs.input_names, *(name for name, _ in needs.target_names))
    named = [*all_named(settings), *map(column_key, own)]
    if [column for column in columns if column] != list(map(str, range(sum(map(bool, columns))))):
        named = [name for name in named if not name.isdecimal() or len(name) > 2]
    return len({column for column in columns if column in _KNOWN or column in named})


def choose_columns(present: Collection[str], needs: Needs, settings: Options) -> Columns:
    found = ", ".join(name for name in present if name)
    trees, texts, labels = map(
        named_columns, (settings.tree_column, settings.text_column, settings.label_column)
    )
    if needs.inputs == "source":  # A file to translate need not have the targets' column.
        trees, texts = trees[:1], texts[:1]
    if needs.lenient:
        trees, texts, labels = (
            names if set(names) <= set(present) else [] for names in (trees, texts, labels)
        )
    wanted = _target_names(needs) * (max(len(labels), 1) if needs.target == "scores" else 1)
    by_number = {str(number): name for number, name in enumerate(present, 1)}
    trees, texts, labels = (
        [name if name in present else by_number.get(name, name) for name in names]
        for names in (trees, texts, labels)
    )
    for name in trees + texts + labels[: len(wanted)]:
        if name not in present:
            raise InputError(f"there is no column {name!r}; the columns are {found}")

    def first(names: Names) -> str | None:
        name = next((name for name in names if name in present), None)
        if name is not None and list(present).count(name) > 1:
            raise InputError(f"two columns are called {name!r}")
        return name

    def sides_of(kind: str) -> list[tuple[str | None, str | None]]:
        known = _side_names(kind, needs)
        if trees or texts:
            return [(first(trees[n : n + 1]), first(texts[n : n + 1])) for n in range(len(known))]
        return [(first(tree), first(text)) for tree, text in known]

    kind = needs.inputs
    if kind == "either":
        kind = "several" if len(needs.input_names) > 2 else "pair"
        kind = kind if all(map(any, sides_of(kind))) else "one"
    sides = sides_of(kind)
    if sides == [(None, None)] and not trees and not texts:
        sides = [(first(PLAN_COLUMNS), None)]
    if not needs.translates and max(len(trees), len(texts)) > len(sides):
        raise InputError(f"this task takes {len(sides)} input column(s), but more are named")
    for side, (tree_names, text_names) in zip(sides, _side_names(kind, needs), strict=True):
        if side == (None, None):
            missing = " or ".join(map(repr, dict.fromkeys([*text_names[:1], *tree_names[:1]])))
            raise InputError(
                f"no column {missing}; the columns are {found}. "
                "Name yours with --text-column or --tree-column"
            )
    if wanted and labels and len(labels) != len(wanted):
        raise InputError(f"this task takes {len(wanted)} target column(s), not {len(labels)}")
    targets = []
    for number, (shown, names) in enumerate(wanted):
        if (target := first(labels[number : number + 1] or names)) is None:
            cause = f"no column {shown!r}; the columns are {found}. Name yours with --label-column"
            if len(sides) == len(wanted) == 1 and sides[0][0]:
                return Columns(sides, [], no_label=cause)
            raise InputError(cause)
        targets.append(target)
    return Columns(sides, targets)


def _target_names(needs: Needs) -> list[tuple[str, Names]]:
    """For each target that is wanted, what a message calls it, and the names of its column."""
    if needs.target == "values":
        return [(name, [column_key(name)]) for name, _ in needs.target_names]
    return [(_TARGETS[needs.target][0], _TARGETS[needs.target])] if needs.target else []


def _side_names(kind: str, needs: Needs) -> list[tuple[Names, Names]]:
    """A task's own name comes first. If it is a usual one, it keeps its usual meaning."""
    if not needs.input_names or (kind == "one" and needs.inputs == "either"):
        return _SIDES[kind]
    usual = _SIDES.get(kind, [((), ())] * len(needs.input_names))
    return [
        (trees if key in texts else [key, *trees], texts if key in trees else [key, *texts])
        for key, (trees, texts) in zip(map(column_key, needs.input_names), usual, strict=True)
    ]
