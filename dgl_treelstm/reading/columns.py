"""Which of a table's columns hold the inputs and the label."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..support.errors import InputError
from .options import Options
from .tables import column_key

_TARGETS = {
    "label": ("label", "gold_label", "entailment_judgment", "labels"),
    "labels": ("labels", "label"),
    "score": ("score", "relatedness_score", "label"),
}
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

    #: ``one``, ``pair``, ``either`` of those, ``translation``, or only a translation's ``source``.
    inputs: str = "one"
    #: ``label``, ``labels`` (a tuple of any number), ``score``, or empty for none.
    target: str = ""
    #: A tree may lack a label if some of its nodes have one.
    node_labels: bool = False
    #: The named columns are those of a model's training file, and give way if this file lacks them.
    lenient: bool = False
    #: Text is for a parser of the user's choice. It is handed over as it stands: never taken for
    #: a tree, and never refused for not being prose. A translation's target is read as always.
    raw_text: bool = False

    @property
    def counts(self) -> tuple[int, ...]:
        """How many inputs an example may have."""
        return {"one": (1,), "source": (1,), "either": (1, 2)}.get(self.inputs, (2,))

    @property
    def translates(self) -> bool:
        return self.inputs in ("translation", "source")


@dataclass(frozen=True)
class Columns:
    #: For each side, its tree column and its text column; one of them may be missing.
    sides: list[tuple[str | None, str | None]]
    target: str | None

    @property
    def used(self) -> set[str | None]:
        return {self.target, *(name for side in self.sides for name in side)}


def named_columns(setting: str) -> list[str]:
    return [column_key(name) for name in setting.split(",")] if setting else []


def all_named(settings: Options) -> list[str]:
    names = (settings.text_column, settings.tree_column, settings.label_column)
    return [name for setting in names for name in named_columns(setting)]


def count_known(columns: Names, settings: Options) -> int:
    """A number is a column's name only among numbers, as pandas writes them: 0, 1, 2."""
    named = all_named(settings)
    if [column for column in columns if column] != list(map(str, range(sum(map(bool, columns))))):
        named = [name for name in named if not name.isdecimal() or len(name) > 2]
    return len({column for column in columns if column in _KNOWN or column in named})


def choose_columns(present: Collection[str], needs: Needs, settings: Options) -> Columns:
    found = ", ".join(name for name in present if name)
    trees, texts, labels = map(
        named_columns, (settings.tree_column, settings.text_column, settings.label_column)
    )
    if needs.lenient:
        trees, texts, labels = (
            names if set(names) <= set(present) else [] for names in (trees, texts, labels)
        )
    by_number = {str(number): name for number, name in enumerate(present, 1)}
    trees, texts, labels = (
        [name if name in present else by_number.get(name, name) for name in names]
        for names in (trees, texts, labels)
    )
    for name in trees + texts + labels[: bool(needs.target)]:
        if name not in present:
            raise InputError(f"there is no column {name!r}; the columns are {found}")

    def first(names: Names) -> str | None:
        name = next((name for name in names if name in present), None)
        if name is not None and list(present).count(name) > 1:
            raise InputError(f"two columns are called {name!r}")
        return name

    def sides_of(kind: str) -> list[tuple[str | None, str | None]]:
        if trees or texts:
            return [
                (first(trees[n : n + 1]), first(texts[n : n + 1])) for n in range(len(_SIDES[kind]))
            ]
        return [(first(tree), first(text)) for tree, text in _SIDES[kind]]

    kind = needs.inputs
    if kind == "either":
        kind = "pair" if all(map(any, sides_of("pair"))) else "one"
    if kind in ("one", "pair") and max(len(trees), len(texts)) > len(_SIDES[kind]):
        raise InputError(f"this task takes {len(_SIDES[kind])} input column(s), but more are named")
    sides = sides_of(kind)
    for side, (tree_names, text_names) in zip(sides, _SIDES[kind], strict=True):
        if side == (None, None):
            raise InputError(
                f"no column {text_names[0]!r} or {tree_names[0]!r}; the columns are {found}. "
                "Name yours with --text-column or --tree-column"
            )
    target = first(labels or _TARGETS[needs.target]) if needs.target else None
    if needs.target and target is None:
        raise InputError(
            f"no column {needs.target!r}; the columns are {found}. Name yours with --label-column"
        )
    return Columns(sides, target)
