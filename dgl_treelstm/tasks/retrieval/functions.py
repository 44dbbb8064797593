"""Files of code, and the functions in them as examples of their own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from dgl_treelstm.data.preparation import Preparation, Preparer, as_given
from dgl_treelstm.data.reading.examples import OF_PYTHON, Example, Item
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.spans import line_numbers
from dgl_treelstm.trees.tree import Tree, subtree, subtree_sizes, with_column

#: The tags of Python's ``ast``, then those of tree-sitter's grammars.
_FUNCTIONS = {
    *("FunctionDef", "AsyncFunctionDef", "function_definition", "function_declaration"),
    *("function_item", "function_expression", "generator_function_declaration", "arrow_function"),
    *("method_declaration", "method_definition", "constructor_declaration", "method"),
}


def is_whole_file(example: Example) -> bool:
    """Whether an example's text is all of a file, so that its lines are the file's."""
    is_record = ".json" in Path(example.file).name or example.file == OF_PYTHON
    return example.line == 1 and not is_record


def function_nodes(tree: Tree) -> list[int]:
    """The nodes that define functions. One with such a tag and a word is only a keyword."""
    words = tree.node_words
    return [n for n, tag in enumerate(tree.tags) if tag in _FUNCTIONS and words[n] is None]


def function_name(tree: Tree) -> str | None:
    """The name of the function at the root. C keeps it at the bottom of a chain of declarators."""
    children, node = tree.children, len(tree) - 1
    relations = tree.relations or [None] * len(tree)
    while below := [
        child
        for child in children[node]
        if relations[child] in ("name", "declarator") or tree.tags[child] == "function_declarator"
    ]:
        node = below[0]
    return tree.node_words[node]


def functions_in(
    items: Iterable[Item], side: Preparation, skip_invalid: bool, or_whole: bool = False
) -> Iterator[Item]:
    """Each function in the examples, as an example, in the order in which they begin.

    One within another is also a part of that. Those of a whole file have their own line, and their
    source as ``raw``. With ``or_whole``, an example without a function stands for itself.
    """
    if side.settings.uses_spacy:
        raise InputError("--unit function needs a parser of code, such as --parser python")
    for item in Preparer([replace(side, shape=Shape())], skip_invalid)(items):
        if not isinstance(item, Example):
            yield item
            continue
        tree, source = item.inputs[0], as_given(item, 0)
        if not (found := function_nodes(tree)):
            yield from [item] * or_whole
            continue
        sizes = subtree_sizes(tree)
        found.sort(key=lambda node: (node - sizes[node], -node))
        lines = [item.line] * len(found)
        texts: list[str | None] = [None] * len(found)
        if isinstance(source, str) and tree.spans is not None and is_whole_file(item):
            texts = [source[start:end] for start, end in tree.spans[found].tolist()]
            lines = line_numbers(source, tree.spans[found, 0]).tolist()
        for node, line, text in zip(found, lines, texts, strict=True):
            part = subtree(tree, node, sizes[node])
            if part.relations:  # Its role in the file is no part of it.
                part = with_column(part, "relations", (*part.relations[:-1], None))
            yield Example((part,), item.label, item.file, line, (text,), item.relative_path)
