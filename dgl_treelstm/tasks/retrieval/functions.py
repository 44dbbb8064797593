"""Files of code, and the functions in them as examples of their own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from dgl_treelstm.data.parsing.variables import FUNCTIONS, with_numbered_variables
from dgl_treelstm.data.preparation import Preparation, Preparer, as_given
from dgl_treelstm.data.reading.examples import OF_PYTHON, Example, Item
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.spans import line_numbers
from dgl_treelstm.trees.tree import Tree, subtree, subtree_sizes, with_column


def is_whole_file(example: Example) -> bool:
    """Whether an example's text is all of a file, so that its lines are the file's."""
    is_record = ".json" in Path(example.file).name or example.file == OF_PYTHON
    return example.line == 1 and not is_record


def function_nodes(tree: Tree) -> list[int]:
    """The nodes that define functions. One with such a tag and a word is only a keyword."""
    words = tree.node_words
    return [n for n, tag in enumerate(tree.tags) if tag in FUNCTIONS and words[n] is None]


def _name_node(tree: Tree) -> int:
    """The name of the function at the root. C keeps it at the bottom of a chain of declarators."""
    children, node = tree.children, len(tree) - 1
    relations = tree.relations or [None] * len(tree)
    while below := [
        child
        for child in children[node]
        if relations[child] in ("name", "declarator") or tree.tags[child] == "function_declarator"
    ]:
        node = below[0]
    return node


def function_name(tree: Tree) -> str | None:
    """The name of the function at the root."""
    return tree.node_words[_name_node(tree)]


def cut_functions(tree: Tree, anonymize: bool = True) -> Iterator[Tree]:
    """Each function of a program, in the order in which they begin.

    With ``anonymize``, one within another has numbers for the variables of those around it, since
    it cannot tell by itself that they are variables.
    """
    sizes, around, numbered = subtree_sizes(tree), range(0), None
    for node in sorted(function_nodes(tree), key=lambda node: (node - sizes[node], -node)):
        part, first = subtree(tree, node, sizes[node]), node + 1 - sizes[node]
        if part.relations:  # Its role in the file is no part of it.
            part = with_column(part, "relations", (*part.relations[:-1], None))
        if node not in around:
            around, outermost, numbered = range(first, node), part, None
        elif anonymize:
            numbered = numbered or with_numbered_variables(outermost).node_words
            words = list(numbered[first - around.start :][: len(part)])
            words[_name_node(part)] = function_name(part)
            part = with_column(part, "node_words", words)
        yield part


def functions_in(
    items: Iterable[Item], side: Preparation, skip_invalid: bool, or_whole: bool = False
) -> Iterator[Item]:
    """Each function in the examples, as an example, in the order in which they begin.

    One within another is also a part of that. Those of a whole file have their own line, and their
    source as ``raw``. With ``or_whole``, an example without a function stands for itself.
    """
    if side.settings.uses_spacy:
        raise InputError("--unit function needs a parser of code, such as --parser python")
    as_written = replace(side, shape=Shape(), settings=replace(side.settings, anonymize=False))
    for item in Preparer([as_written], skip_invalid)(items):
        if not isinstance(item, Example):
            yield item
            continue
        tree, source = item.inputs[0], as_given(item, 0)
        if not isinstance(tree, Tree):
            raise InputError("--unit function needs trees of programs", item.file, item.line)
        if not (parts := list(cut_functions(tree, side.settings.anonymize))):
            yield from [item] * or_whole
            continue
        lines = [item.line] * len(parts)
        texts: list[str | None] = [None] * len(parts)
        if isinstance(source, str) and tree.spans is not None and is_whole_file(item):
            spans = [part.spans[-1].tolist() for part in parts if part.spans is not None]
            texts = [source[start:end] for start, end in spans]
            lines = line_numbers(source, [start for start, _ in spans]).tolist()
        for part, line, text in zip(parts, lines, texts, strict=True):
            yield Example((part,), item.label, item.file, line, (text,), item.relative_path)
