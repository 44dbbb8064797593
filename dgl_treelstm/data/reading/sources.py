"""Examples and trees from files, folders and Python objects."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from dgl_treelstm.data.formats.markup import is_markup
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import advise, log
from dgl_treelstm.support.pipes import is_pipe
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import SharedNames, with_names

from .aligned import aligned_items
from .bare_leaves import refuse_bare_leaves
from .columns import Needs
from .context import Reading
from .examples import OF_PYTHON, Example, Item
from .files import file_items
from .folders import files_under
from .keys import Keys
from .labels import MULTI_HOT
from .prose import IS_MARKUP, checked_prose
from .python_data import python_items, python_rows
from .rows import NoConsensus
from .settings import ReadingSettings


@dataclass(frozen=True)
class Source:
    """Examples that can be read on demand, such as one split of a dataset."""

    name: str
    read: Callable[[], Iterable[Item]]
    #: The files that the examples come from. If there are any, their content keys a cache.
    files: tuple[PathLike, ...] = ()
    #: Tells apart different readings of the same files.
    variant: str = ""
    #: The keys, attributes and columns of nodes that reading has left out so far.
    unread_keys: set[str] = field(default_factory=set, compare=False)


def open_source(
    data: Any, needs: Needs, settings: ReadingSettings, files: list[PathLike] | None = None
) -> Source:
    """The examples that a user gives, in any form. No file is read until the source is.

    Args:
        data: A path, two paths of aligned files, a Source, a table, or a list of examples.
        needs: What is wanted of each example.
        settings: How the data are read.
        files: Of a folder, only these files are read.
    """
    if isinstance(data, Source):
        return data
    name, paths, variant, unread = OF_PYTHON, list[PathLike](), "", set[str]()
    if is_path := isinstance(data, str | os.PathLike):
        if isinstance(data, str) and " " in data and not os.path.exists(data):
            raise InputError("No such file; if this is a sentence, put it in a list", data[:200])
        name, paths = display_name(data), files_under(data) if files is None else files
        items_of = partial(file_items, data, paths)
    elif needs.inputs == "translation" and _are_two_paths(data):
        name, paths, variant = display_name(data[0]), data, "aligned"
        items_of = partial(aligned_items, paths)
    else:
        items_of = partial(python_items, python_rows(data, Reading(settings, needs)))

    def read() -> Iterator[Item]:
        reading = Reading(settings, needs, unread=unread)
        items = refuse_bare_leaves(items_of(reading), reading, needs.is_live)
        if not needs.raw_text:
            items = checked_prose(items, reading, may_refuse=is_path)
        yield from _reported(items, reading)

    return Source(name, read, tuple(paths), variant, unread)


def _are_two_paths(data: Any) -> bool:
    is_pair = isinstance(data, list | tuple) and len(data) == 2
    return is_pair and all(isinstance(path, str | os.PathLike) for path in data)


def _reported(items: Iterable[Item], reading: Reading) -> Iterator[Item]:
    """Raise at a bad row, unless such rows are skipped. At the end, log what was left out."""
    first_skipped, skipped = None, 0
    label_lists: set[tuple[Any, ...]] = set()
    for item in items:
        if isinstance(item, InputError):
            if not reading.settings.skip_invalid and not isinstance(item, NoConsensus):
                cause = f"{item.cause} (--skip-invalid skips such rows)"
                raise InputError(cause, item.file, item.line, item.column)
            first_skipped, skipped = first_skipped or item, skipped + 1
        elif isinstance(item.label, tuple) and len(label_lists) < 3:
            label_lists.add(item.label)
        yield item
    if label_lists == {("0", "1"), ("1", "0")}:
        raise InputError(MULTI_HOT)
    if skipped:
        plural = "s" * (skipped > 1)
        log.warning("skipped %d row%s; the first is %s", skipped, plural, first_skipped)
    if counts := [f"{count:,} {kind}" for kind, count in reading.removed.items()]:
        log.info("left out %s", ", ".join(counts))
    if reading.keys.unread_of_graphs or (reading.unread and "dags" in reading.linked_as):
        advise("left out %s (see --keys)", reading.keys.listed_unread)
    elif reading.unread:
        log.info("left out the attributes %s (see --keys)", reading.keys.listed_unread)


def tree_items(path: PathLike, settings: ReadingSettings, kind: str = "auto") -> Iterator[Item]:
    """Examples that hold nothing but trees or DAGs: one each, or two for a table of pairs."""
    needs = Needs("either", holds=("dags",) * (kind == "dags"))
    reading = Reading(settings, needs, trees_only=True)
    items: Iterator[Item] = map(_only_trees, file_items(path, files_under(path), reading))
    items = refuse_bare_leaves(items, reading, is_pipe(path))
    return _with_same_names(_reported(items, reading))


def _only_trees(item: Item) -> Item:
    """The item, or an error in place of an example that has text."""
    if isinstance(item, InputError) or all(isinstance(tree, Graph) for tree in item.inputs):
        return item
    cause = (
        "this row has text but no tree: 'parse' makes trees from text, "
        "and --tree-column names a column of trees"
    )
    if any(isinstance(text, str) and is_markup(text) for text in item.inputs):
        cause = f"the text {IS_MARKUP}"
    return InputError(cause, item.file, item.line)


def _with_same_names(items: Iterator[Item]) -> Iterator[Item]:
    """From the first tree with named numbers on, all are read first, to get the same columns."""
    held: list[Item] = []
    shared = SharedNames()
    for item in items:
        trees = item.inputs if isinstance(item, Example) else ()
        if held or any(getattr(tree, names) for tree in trees for names in shared.found):
            held.append(item)
            for tree in trees:
                shared.add(tree, item.file or "", item.line or 1)
        else:
            yield item
    names = list(map(tuple, shared.found.values()))
    for item in held:
        if isinstance(item, Example):
            item = replace(item, inputs=tuple(with_names(tree, *names) for tree in item.inputs))
        yield item


def read_trees(
    path: PathLike,
    *,
    format: str = "auto",
    encoding: str = "",
    tree_column: str = "",
    keys: Mapping[str, str | Sequence[str]] | None = None,
    keep_annotations: bool = False,
    skip_invalid: bool = False,
    kind: str = "auto",
) -> Iterator[Any]:
    """Stream the trees or the DAGs of a file or a folder, as the command ``convert`` reads them.

    Without ``keys``, a JSON node's tag is its ``tag``, ``type``, ``label``, ``kind`` or ``name``.
    Its word is its ``word``, ``token``, ``value``, ``name`` or ``operator``. Any key that holds
    nodes gives children, and ``target``, ``relation`` and ``features`` mean what they say. A
    feature that is absent, empty, ``null``, ``NaN`` or ``NA`` is missing. The words of a ``text``,
    ``body`` or ``content`` become leaves, unless they mostly repeat those of the node's children.

    In CoNLL-U, a word's tag is its XPOS, or else its UPOS. In XML and HTML, comments and the text
    of HTML's scripts and styles are left out. Nothing that a document links to is fetched, and XML
    that declares an entity is refused.

    If the trees have named features or targets, the whole file is read before the first one is
    returned, so that all trees get the same columns.

    Args:
        path: A file, which may be gzipped, a folder of files, or ``-`` for standard input.
        format: The format, by the name that ``--format`` has for it. ``auto`` recognises it.
        encoding: The encoding, which is otherwise recognised.
        tree_column: In a table, the column of trees, by name or by number from 1.
        keys: Which key of a JSON object, column of a table of nodes or attribute of an element
            plays which role, as in ``{"tag": "kind", "features": ["rows", "cost"]}``. The roles are
            ``tag``, ``word``, ``text``, ``relation``, ``features``, ``edge_features``, ``bag``,
            ``target``, ``children``, ``id``, ``parent`` and ``tree``. Those left out keep their
            defaults. With a list of names, ``features``, ``text``, ``bag`` and ``children`` take
            them all, and ``target`` gives named numbers. ``tag``, ``word`` and ``relation`` take
            the first that a node has.
        keep_annotations: Keep Penn function tags, co-indices and ``-NONE-`` elements.
        skip_invalid: Leave broken trees out, and count them in a warning.
        kind: With ``dags``, an edge list or a table of nodes gives DAGs even if no node is shared.

    Raises:
        InputError: The file or one of its trees cannot be read. The message has its line.
    """
    settings = ReadingSettings(
        format=format,
        encoding=encoding,
        tree_column=tree_column,
        keys=dict(Keys({} if keys is None else keys).roles),
        keep_annotations=keep_annotations,
        skip_invalid=skip_invalid,
    )
    for item in tree_items(path, settings, kind):
        if isinstance(item, Example):
            yield from item.inputs
