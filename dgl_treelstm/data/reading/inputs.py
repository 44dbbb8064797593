"""From one cell of a table, or one Python value, to a tree or a text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

from dgl_treelstm.data.formats.brackets import looks_like_brackets
from dgl_treelstm.data.formats.json_values import decode
from dgl_treelstm.data.formats.markup import is_markup
from dgl_treelstm.data.formats.notation import Notation
from dgl_treelstm.data.formats.objects import from_graph, from_object, is_tree_object
from dgl_treelstm.data.formats.plan_notations import refuse_plan
from dgl_treelstm.data.formats.registry import NOTATIONS
from dgl_treelstm.data.parsing.spacy_dependencies import Sentence, check_sentence
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.foreign import is_foreign, targets_are_at_nodes
from dgl_treelstm.trees.graph import UNTAGGED, Graph
from dgl_treelstm.trees.phrases.sentences import are_sentences

from .context import Reading
from .labels import NO_VALUE, plain
from .prose import ARITHMETIC
from .recognition import notation_of, parse_string

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_LEAF = re.compile(rf"(?!({NO_VALUE.pattern}|N/?A|nan|None|null|NULL)$)[^\s()]+")
_JSON = re.compile(r'\s*(\{|\[\s*["{])')


class InputReader:
    """Makes the inputs of one file or one list. It has a method for each kind of place:

    - `tree` for a column of trees;
    - `in_text_column` for a column of text, or a line of an aligned file;
    - `in_own_column` for a column that a user's task names, which may hold either;
    - `from_python` for a value in a list or a tuple.

    ``side`` is an input's place in its example, from 0.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading, self._needs, self._keys = reading, reading.needs, reading.keys
        #: The notation that ``--format`` names, if it names one.
        self._notation = NOTATIONS.get(reading.settings.format)
        #: For each side ``text``, ``sentences``, ``trees``, or empty if that is not known.
        self._holds = reading.needs.holds
        #: A word alone is a tree of one leaf. Among Penn trees, it is a mistake.
        self.takes_leaves = False
        #: The ``y`` of PyG's graphs is their nodes' targets.
        self._targets_at_nodes = False

    def learn_from(self, rows: Sequence[Sequence[Any]]) -> None:
        """Without a trained model to go by, the first rows' values say what each side holds."""
        if not self._holds and self._keys.version > 1:
            sides = islice(zip_longest(*rows), max(self._needs.counts))
            self._holds = tuple(map(self._held_by_most, sides))

    def learn_from_graphs(self, values: Iterable[Any]) -> None:
        """The first graphs say where all have their targets."""
        wants_nodes = self._needs.node_labels or not self._needs.target
        self._targets_at_nodes = targets_are_at_nodes(values, self._keys.roles, wants_nodes)

    def tree(self, value: Any, notation: Notation | None = None) -> Graph:
        """The tree that a string writes in any notation, or that a JSON value describes."""
        if isinstance(value, Graph):
            return value
        if is_foreign(value):
            return self._dag(value)
        if type(value) in (int, float):
            value = str(value)
        if isinstance(value, str):
            refuse_plan(value, self._keys.version, is_tree=True)
            notation = notation or self._notation
            if notation or not _JSON.match(value):
                if self._is_leaf(value.strip(), notation):
                    value, notation = value.strip(), NOTATIONS["unlabelled"]
                return parse_string(value, notation, self._reading)
            if isinstance(value := decode(value, "<string>", 1), InputError):
                raise value
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            raise InputError(f"a list of words is no tree: {value!s:.40}")
        return from_object(value, self._keys)

    def _dag(self, graph: Any) -> Dag:
        """Another library's graph. Training must not learn the targets that a mask holds out."""
        dag = from_graph(graph, self._keys, self._targets_at_nodes)
        has_mask = any(name.endswith("'train_mask'") for name in self._keys.unread_of_graphs)
        if has_mask and (dag.targets or dag.target_names) and not self._needs.lenient:
            raise InputError(
                "train_mask is not read, so every node's target would be learned: set the other "
                "targets to NaN and delete the mask"
            )
        return dag

    def text(self, value: Any, side: int = 0) -> Sentence:
        """A string or a list of words, checked for the parser that it will go to."""
        is_for_spacy = not self._is_raw(side)
        if isinstance(value, str):
            if NO_VALUE.fullmatch(value):
                note = "the text %s is read as it stands, but may mark a cell without a value"
                advise(note, value)
            if is_for_spacy:
                refuse_plan(value, self._keys.version, is_tree=False)
        elif (value := plain(value)) is None:
            raise InputError("the text is empty")
        elif type(value) in (int, float):
            value = str(value)
        elif isinstance(value, list | tuple) and all(isinstance(w, str) and w for w in value):
            value = list(value)
        else:
            hint = "; to predict, leave out the labels" * (
                isinstance(value, tuple) and self._needs.lenient and not self._needs.target
            )
            raise InputError(f"expected a tree, text or a list of words, not {value!s:.40}{hint}")
        check_sentence(value, for_spacy=is_for_spacy)
        return value

    def in_text_column(self, value: Any, side: int) -> Sentence | Graph:
        """Text, unless it reads as a whole tree that says more than brackets in prose would."""
        if isinstance(value, Graph):
            return value
        if is_foreign(value):
            return self.tree(value)
        if isinstance(value, str) and not self._is_raw(side):
            if self._notation and self._notation.is_never_prose:
                return self.tree(value)
            if looks_like_brackets(value) and not ARITHMETIC.fullmatch(value[:500]):
                with suppress(InputError):
                    tree = self.tree(value)
                    has_tags = tree.targets or set(tree.tags) != {UNTAGGED}
                    if (tree.words and has_tags) or tree.relations or tree.features is not None:
                        return tree
        return self.text(value, side)

    def in_own_column(self, value: Any, side: int, mostly_trees: bool) -> Sentence | Graph:
        """As `from_python`, but ``--format`` or the column's other cells can make it a tree."""
        if isinstance(value, str) and not self._is_raw(side):
            is_json = _JSON.match(value) and self._held_at(side) != "text"
            if mostly_trees or is_json or self._notation:
                return self.tree(value.strip())
        return self.from_python(value, side)

    def from_python(self, value: Any, side: int) -> Sentence | Graph:
        """A tree if the value is one or looks like one, and else text."""
        if self.is_tree(value, side):
            return self.tree(value)
        if isinstance(value, str) and not self._is_raw(side) and looks_like_brackets(value):
            try:
                return self.tree(value)
            except InputError:
                if not self._is_target(side):  # A target may be in any notation.
                    raise
        return self.text(value, side)

    def is_tree(self, value: Any, side: int) -> bool:
        """Whether a value from Python is a tree, leaving aside Penn brackets among text."""
        if not isinstance(value, str):
            return isinstance(value, Graph) or is_tree_object(value, self._keys)
        if self._is_raw(side) or self._is_target(side):
            return False
        holds = self._held_at(side)
        if holds == "trees":
            return bool(_JSON.match(value) or _LEAF.fullmatch(value.strip()) or notation_of(value))
        if holds == "sentences" and is_markup(value):
            with suppress(InputError):
                return are_sentences([parse_string(value, self._notation, self._reading)])
            return False
        return holds != "text" and self._is_json_or_markup(value)

    def _is_target(self, side: int) -> bool:
        return side > 0 and self._needs.translates

    def _is_raw(self, side: int) -> bool:
        """Whether this side's text goes, as it stands, to a parser of the user's choice."""
        return self._needs.raw_text and not self._is_target(side)

    def _is_json_or_markup(self, text: str) -> bool:
        if _JSON.match(text):
            return is_tree_object(decode(text, "<string>", 1), self._keys)
        return is_markup(text)

    def _is_leaf(self, text: str, named: Notation | None) -> bool:
        """Whether it is a word alone, and not a tree in a notation that needs no spaces."""
        takes_leaves = self.takes_leaves or "trees" in self._holds
        if not (_LEAF if takes_leaves else _NUMBER).fullmatch(text):
            return False
        if named:
            return not named.matches(text)
        return not ((found := notation_of(text)) and found.is_evident(text))

    def _held_by_most(self, values: Sequence[Any]) -> str:
        strings = [value for value in values if isinstance(value, str)]
        trees = sum(map(self._is_json_or_markup, strings))
        if 2 * trees > len(values):
            return "trees"
        return "text" if 2 * (len(strings) - trees) > len(values) else ""

    def _held_at(self, side: int) -> str:
        """What a side holds, or empty if each string is judged alone, as version 1 did."""
        holds = self._holds
        return holds[min(side, len(holds) - 1)] if holds and self._keys.version > 1 else ""
