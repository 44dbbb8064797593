"""One example, from a table's row or from Python values."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from dgl_treelstm.data.formats.brackets import looks_like_brackets
from dgl_treelstm.data.formats.json_values import decode
from dgl_treelstm.data.formats.markup import is_markup
from dgl_treelstm.data.formats.objects import from_object, is_tree_object
from dgl_treelstm.data.formats.plan_notations import refuse_plan
from dgl_treelstm.data.formats.plans import plan_in
from dgl_treelstm.data.formats.table import NOTATIONS
from dgl_treelstm.data.parsing.spacy_dependencies import Sentence, check_sentence
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise
from dgl_treelstm.trees.phrases.sentences import are_sentences
from dgl_treelstm.trees.tree import UNTAGGED, Tree, unread_digest

from .columns import Columns, Needs
from .keys import Keys
from .labels import NO_VALUE, Label, as_number, as_scores, as_target, as_values, plain
from .recognition import notation_of, parse_tree
from .settings import ReadingSettings

#: Stands for the file of examples that were given in Python.
OF_PYTHON = "<examples>"
ARITHMETIC = re.compile(r"[-\s(]*([\d.]++|[a-z])[\s)]*([-+*/^][\s(]*([\d.]++|[a-z])[\s)]*)+")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_LEAF = re.compile(rf"(?!({NO_VALUE.pattern}|N/?A|nan|None|null|NULL)$)[^\s()]+")
_JSON = re.compile(r'\s*(\{|\[\s*["{])')


@dataclass(frozen=True, slots=True)
class Example:
    """Inputs are text until they are prepared, and trees afterwards."""

    inputs: tuple[Any, ...]
    label: Label = None
    file: str = ""
    line: int = 0
    #: For each input, its cell or line as the file has it, even where that was read as a tree.
    #: None for an input that was no string; empty for a file of trees.
    raw: tuple[str | None, ...] = ()
    #: The file's path below the folder that was given, with ``/``; empty if no folder was.
    relative_path: str = ""

    @property
    def is_whole_file(self) -> bool:
        """Its text is no cell of a table, so that its lines are the file's."""
        return self.line == 1 and self.file != OF_PYTHON and ".json" not in Path(self.file).name

    @property
    def digest(self) -> int:
        """Tells apart, within one process, examples whose inputs differ in what the user gave.

        It is for an example as it was read. It covers the values that reading left out of a tree,
        but no label, target or id.
        """
        return hash(tuple(map(_content, self.inputs)))


def _content(given: Tree | Sentence) -> Hashable:
    if not isinstance(given, Tree):
        return tuple(given)
    bare = given.replace(targets=None, target_values=None, target_names=None)
    return bare, unread_digest(given)


#: A row that was skipped keeps its place, so that output stays aligned with input.
Item = Example | InputError
#: An example's inputs, label and raw text.
Parts = tuple[tuple[Any, ...], Label, tuple[str | None, ...]]


class NoLabel(InputError):
    """A table has no column of labels, and this row's tree has no label of its own."""


@dataclass
class CellReader:
    """Makes inputs and labels of values, for one file or one list."""

    needs: Needs
    settings: ReadingSettings
    #: What was left out, by kind.
    removed: Counter[str] = field(default_factory=Counter)
    #: A word alone is a tree of one leaf. Among Penn trees, it is a mistake.
    takes_leaves: bool = False
    #: Columns that might have held text, and turned out to hold trees.
    tree_columns: set[str] = field(default_factory=set)
    keys: Keys = field(default_factory=Keys)
    #: How many numbers the first label had.
    score_count: int = 0

    def settle(self, rows: Sequence[Sequence[Any]]) -> None:
        """Without a trained model to go by, the first rows' values say what each input holds."""
        if not self.needs.holds:
            holds = tuple(map(self._held_by, islice(zip_longest(*rows), max(self.needs.counts))))
            self.needs = replace(self.needs, holds=holds)

    def _held_by(self, values: Sequence[Any]) -> str:
        strings = [value for value in values if isinstance(value, str)]
        trees = sum(map(self._looks_like_tree, strings))
        if 2 * trees > len(values):
            return "trees"
        return "text" if 2 * (len(strings) - trees) > len(values) else ""

    def _holds(self, side: int) -> str:
        """One of `Needs.holds`, or empty if each string is judged alone, as version 1 did."""
        holds = self.needs.holds
        return holds[min(side, len(holds) - 1)] if holds and self.keys.version > 1 else ""

    def label(self, cells: Sequence[Any], from_text: bool = False) -> Label:
        needs = self.needs
        if needs.target == "scores":
            scores = as_scores(cells)
            count = len(scores) if isinstance(scores, tuple) else 1
            if count != (self.score_count or count):
                raise InputError(f"earlier examples have {self.score_count} scores, not {count}")
            self.score_count = count
            return scores
        if needs.target != "values":
            return as_target(cells[0], needs.target) if needs.target else None
        if len(cells) != len(needs.target_names):
            names = ", ".join(name for name, _ in needs.target_names)
            raise InputError(f"this task needs {names} for each example: give a table")
        return as_values(cells, needs.target_names, from_text)

    def tree(self, value: Any, notation: str | None = None) -> Tree:
        if isinstance(value, Tree):
            return value
        if type(value) in (int, float):
            value = str(value)
        if isinstance(value, str):
            refuse_plan(value, self.keys.version, is_tree=True)
            notation = notation or (
                self.settings.format if self.settings.format in NOTATIONS else None
            )
            if notation or not _JSON.match(value):
                if self._is_leaf(value.strip(), notation):
                    value, notation = value.strip(), "unlabelled"
                simplify = not self.settings.keep_annotations
                return parse_tree(
                    value, format=notation, simplify=simplify, removed=self.removed, keys=self.keys
                )
            if isinstance(value := decode(value, "<string>", 1), InputError):
                raise value
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            raise InputError(f"a list of words is no tree: {str(value)[:40]}")
        return from_object(value, self.removed, self.keys)

    def _is_leaf(self, text: str, named: str | None) -> bool:
        """A word alone, and not a tree in a notation that needs no spaces."""
        takes_leaves = self.takes_leaves or "trees" in self.needs.holds
        if not (_LEAF if takes_leaves else _NUMBER).fullmatch(text):
            return False
        if named:
            return not NOTATIONS[named].matches(text)
        return not ((found := notation_of(text)) and found.is_evident(text))

    def text(self, value: Any, side: int = 0) -> Sentence:
        if not isinstance(value, str):
            value = plain(value)
            if type(value) in (int, float):
                value = str(value)
            elif value is None:
                raise InputError("the text is empty")
            elif isinstance(value, list | tuple) and all(isinstance(t, str) and t for t in value):
                value = list(value)
            else:
                raise InputError(f"expected a tree, text or a list of words, not {str(value)[:40]}")
        elif NO_VALUE.fullmatch(value):
            advise("the text %s is read as it stands, but may mark a cell without a value", value)
        if isinstance(value, str) and not self._is_raw(side):
            refuse_plan(value, self.keys.version, is_tree=False)
        check_sentence(value, for_spacy=not self._is_raw(side))
        return value

    def _is_raw(self, side: int) -> bool:
        return self.needs.raw_text and not (side and self.needs.translates)

    def text_or_tree(self, value: Any, side: int) -> Sentence | Tree:
        """For a place that is meant for text: only what reads as a whole tree with words is one."""
        if not isinstance(value, str):
            return value if isinstance(value, Tree) else self.text(value, side)
        named = NOTATIONS.get(self.settings.format)
        if named and named.is_never_prose and not self._is_raw(side):
            return self.tree(value)
        if "(" in value and looks_like_brackets(value) and not self._is_raw(side):
            with suppress(InputError):
                tree = self.tree(value)
                if ARITHMETIC.fullmatch(value[:500]):
                    return self.text(value, side)
                if tree.words and (tree.targets or set(tree.tags) != {UNTAGGED}):
                    return tree
                if tree.relations or tree.features is not None:
                    return tree
        return self.text(value, side)

    def from_tree(self, tree: Tree, folder: str | None = None) -> Parts:
        """A tree's label is its root's target, or else the name of its ``folder``."""
        needs = self.needs
        if 1 not in needs.counts:
            count = "two" if 2 in needs.counts else needs.counts[0]
            raise InputError(f"this task needs {count} inputs an example: give a table")
        self._check_nodes(tree)
        target = tree.targets[-1] if tree.targets else None
        values = tree.target_values
        if target is None and needs.target == "scores" and values is not None:
            target = None if np.isnan(values[-1]).any() else values[-1].tolist()
        has_nodes = needs.node_labels and (tree.targets or values is not None)
        if not needs.target or (target is None and has_nodes):
            return (tree,), None, ()
        if target is None and folder is None:
            wanted = ", ".join(name for name, _ in needs.target_names) or needs.target
            wanted = "score" if wanted == "scores" else wanted
            raise InputError(
                f"the tree has no {wanted}: give a table with the columns {wanted} "
                "and tree, a sentiment treebank, or a folder with a subfolder for each label"
                + "; a query plan has its time only under EXPLAIN (ANALYZE, FORMAT JSON)"
                * ("Total Cost" in (tree.feature_names or ()))
            )
        return (tree,), self.label([folder if target is None else target], target is None), ()

    def _check_nodes(self, given: Any) -> None:
        if self.needs.node_labels and self.needs.target == "scores" and isinstance(given, Tree):
            for target in filter(None, (given.targets or ())[:-1]):
                as_number(str(target), "a node's target")

    def from_text(self, text: str, folder: str | None = None) -> Parts:
        return (self.text(text),), self.label([folder], from_text=True), (text,)

    def from_row(self, row: Mapping[str, Any], columns: Columns) -> Parts:
        inputs: list[Any] = []
        cells = []
        for side, (tree, text) in enumerate(columns.sides):
            is_settled = tree in self.tree_columns and not self._is_raw(side)
            if tree is not None and tree == text and not is_settled:
                inputs.append(self._of_either_kind(cell := row.get(tree), side))
            elif tree is not None and (cell := _filled(row.get(tree))) is not None:
                # SNLI writes a one-word sentence without brackets, so its column's name must tell.
                inputs.append(self.tree(cell, "unlabelled" if "_binary_parse" in tree else None))
            elif text is None:
                raise InputError("the tree is empty")
            else:
                inputs.append(self.text_or_tree(cell := row.get(text), side))
            cells.append(cell if isinstance(cell, str) else None)
        if columns.no_label:
            (own,) = inputs
            if not isinstance(own, Tree) or not (own.targets or own.target_names):
                raise NoLabel(columns.no_label)
            return (own,), self.from_tree(own)[1], tuple(cells)
        self._check_nodes(inputs[0])
        label = self.label([row.get(name) for name in columns.targets], columns.are_text)
        return tuple(inputs), label, tuple(cells)

    def _of_either_kind(self, cell: Any, side: int) -> Sentence | Tree:
        is_text = isinstance(cell, str)
        if is_text and not self._is_raw(side):
            is_json = bool(_JSON.match(cell)) and self._holds(side) != "text"
            is_tree = is_json or self.settings.format in NOTATIONS
        else:
            is_tree = not is_text and is_tree_object(cell, self.keys)
        return self.tree(cell) if is_tree else self._from_value(cell, side)

    def _is_tree(self, value: Any, side: int) -> bool:
        """Whether a value from Python is a tree. Penn brackets among text are told elsewhere."""
        if not isinstance(value, str):
            return isinstance(value, Tree) or is_tree_object(value, self.keys)
        if self._is_raw(side) or (side and self.needs.translates):
            return False
        holds = self._holds(side)
        if holds == "trees":
            return bool(_JSON.match(value) or _LEAF.fullmatch(value.strip()) or notation_of(value))
        if holds == "sentences" and is_markup(value):
            with suppress(InputError):
                return are_sentences([self.tree(value)])
            return False
        return holds != "text" and self._looks_like_tree(value)

    def _looks_like_tree(self, text: str) -> bool:
        if _JSON.match(text):
            return is_tree_object(decode(text, "<string>", 1), self.keys)
        return is_markup(text)

    def _from_value(self, value: Any, side: int) -> Sentence | Tree:
        if self._is_tree(value, side):
            return self.tree(value)
        if isinstance(value, str) and not self._is_raw(side) and looks_like_brackets(value):
            try:
                return self.tree(value)
            except InputError:
                if not (side and self.needs.translates):  # A target may be in any notation.
                    raise
        return self.text(value, side)

    def from_values(self, value: Any) -> Parts:
        """From ``input``, ``(input, label)``, ``(a, b)`` or ``(a, b, label)``, as is needed."""
        needs = self.needs
        may_be_tuple = isinstance(value, list | tuple) and not plan_in(value)
        if not may_be_tuple and 1 in needs.counts and self._is_tree(value, 0):
            value = self.tree(value)
        if isinstance(value, Tree):
            return self.from_tree(value)
        values: Sequence[Any] = [value]
        is_alone = needs.counts == (1,) or (1 in needs.counts and isinstance(value, str))
        targets = len(needs.target_names) if needs.input_names else bool(needs.target)
        if needs.target or not is_alone or (needs.input_names and isinstance(value, tuple)):
            # To predict, a task's own targets may be left out.
            spare = {targets} if needs.target else {0, targets}
            counts = needs.counts[-1:] if needs.input_names else needs.counts
            sizes = sorted(count + more for count in counts for more in spare)
            value = plain(value)
            if not isinstance(value, list | tuple) or len(value) not in sizes:
                either = " or ".join(map(str, sizes))
                raise InputError(f"expected a tuple of {either} values, not {str(value)[:60]}")
            values = value[: len(needs.input_names) or len(value) - targets]
        inputs = [self._from_value(v, side) for side, v in enumerate(values)]
        self._check_nodes(inputs[0])
        label = self.label(value[len(values) :]) if needs.target else None
        return tuple(inputs), label, tuple(v if isinstance(v, str) else None for v in values)


def _filled(cell: Any) -> Any:
    cell = cell.strip() if isinstance(cell, str) else plain(cell)
    return None if cell in ("", [], {}) else cell
