"""Reading a nested target, piece by piece, as labels that stand over their children.

Gathering rules, checking a target and masking the search all read it in this one way.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dgl_treelstm.data.parsing.forms import is_name
from dgl_treelstm.trees.nesting import END, LEAF, OPEN, OWN_WORD, Piece, pieces_of, tag_of
from dgl_treelstm.trees.tree import UNTAGGED, Tree

#: The label above a whole target.
TOP = ""


class Use(NamedTuple):
    """One fact about a label: it has this leaf, it has this node, or it ends after so many
    children.
    """

    kind: Literal["leaves", "nodes", "counts"]
    label: str
    value: str | int


class Place(NamedTuple):
    """Where a piece stands: after ``count`` children of ``parent``."""

    parent: str = TOP
    count: int = 0  # type: ignore[assignment]
    #: A bracket has opened under ``parent``, and its label comes next.
    opened: bool = False
    #: The latest name, which labels a node if a bracket follows, and is else a leaf.
    name: str | None = None
    after_comma: bool = False


#: What a piece shows, and the places of its children in the nested tree.
Reading = tuple[list[Use], tuple[Place, ...]]


@dataclass(frozen=True)
class Syntax:
    """How a kind of target writes a node.

    Attributes:
        labels: Where its label stands: in the ``tags`` of a tree's pieces, ``first`` within
            brackets as in ``(f a b)``, or ``before`` them as in ``f(a, b)``.
        commas: One comma stands between children, and nowhere else. Otherwise commas are free.
        implied: The outermost brackets may be left out, as in ``f a (g b)``.
    """

    labels: str
    commas: bool = False
    implied: bool = False

    @property
    def start(self) -> Place:
        """The place of a target's first piece."""
        return Place(opened=self.implied)

    def label(self, piece: Piece) -> str | None:
        """The label that a piece writes, or None if it is only punctuation."""
        text, is_word = piece
        if self.labels != "tags":
            return text.strip() if is_word and text.strip() not in ("", ",") else None
        return text if is_word else tag_of(text) if text[0] in (OPEN, LEAF) else None

    def read(self, place: Place, piece: Piece) -> Reading | None:
        """Read one piece at a place. The result is None if it breaks the rule of commas."""
        (parent, count, opened, name, after_comma), (text, is_word) = place, piece
        label, mark, uses = self.label(piece), "" if is_word else text[0], list[Use]()
        is_comma = self.commas and is_word and text.strip() == ","
        if label is None and mark in ("", OWN_WORD) and not is_comma:
            return uses, (place,)
        if opened and label is not None:
            return [Use("nodes", parent, label)], (Place(label),)
        if opened and count:  # Brackets without a label. Those of the top are not written.
            uses, parent, count = [Use("nodes", parent, UNTAGGED)], UNTAGGED, 0
        if name is not None:
            uses.append(Use("nodes" if mark == OPEN else "leaves", parent, name))
            if mark == OPEN:
                return uses, (Place(name), Place(parent, count))
        if is_comma:
            fits = count and not after_comma
            return (uses, (Place(parent, count, after_comma=True),)) if fits else None
        if mark == END:
            return None if after_comma else ([*uses, Use("counts", parent, count)], ())
        if self.commas and count and not after_comma:
            return None
        following = Place(parent, count + 1)
        if mark == OPEN and self.labels == "first":
            return uses, (following._replace(opened=True), following)
        if mark == OPEN:
            label = UNTAGGED if label is None else label
            return [*uses, Use("nodes", parent, label)], (Place(label), following)
        assert label is not None
        if self.labels == "before" and is_name(label):
            return uses, (following._replace(name=label),)
        return [*uses, Use("leaves", parent, label)], (following,)

    def uses(self, nested: Tree) -> Iterator[Use | None]:
        """The facts about all labels of a target. None ends them if it breaks the rule of
        commas.
        """
        places = [self.start]
        for piece in pieces_of(nested):
            if (reading := self.read(places.pop(), piece)) is None:
                yield None
                return
            yield from reading[0]
            places += reading[1][::-1]
