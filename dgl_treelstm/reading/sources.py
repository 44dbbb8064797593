"""Examples and trees from files, folders and Python objects."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set, Sized
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..support.errors import InputError
from ..support.files import PathLike
from ..support.lines import display_name
from ..support.logs import log
from ..trees.tree import Tree
from .aligned import aligned_items
from .columns import Needs, choose_columns
from .data_file import DataFile
from .examples import CellReader, Example, Item
from .folders import files_under, is_folder
from .formats.workbooks import arrow_rows
from .labels import MULTI_HOT
from .prose import checked_prose
from .recognition import format_of
from .rows import NoConsensus, examples_of
from .settings import ReadingSettings
from .tables import column_key

#: It gives the items, and counts what it leaves out.
_Read = Callable[[Counter[str]], Iterable[Item]]


@dataclass(frozen=True)
class Source:
    """Examples that can be read on demand, such as one split of a dataset."""

    name: str
    read: Callable[[], Iterable[Item]]
    #: The files that the examples come from. If there are any, their content keys a cache.
    files: tuple[PathLike, ...] = ()
    #: Tells apart different readings of the same files.
    variant: str = ""


def open_source(data: Any, needs: Needs, settings: ReadingSettings) -> Source:
    """``data`` is a path, two paths of aligned files, a Source, columns, or examples."""
    if isinstance(data, Source):
        return data

    def source(name: str, read: _Read, *rest: Any, refuse: bool = False) -> Source:
        def checked(removed: Counter[str]) -> Iterable[Item]:
            return read(removed) if needs.raw_text else checked_prose(read(removed), needs, refuse)

        return Source(name, partial(_items, checked, settings), *rest)

    if isinstance(data, str | os.PathLike):
        if isinstance(data, str) and " " in data and not os.path.exists(data):
            raise InputError("No such file; if this is a sentence, put it in a list", data[:200])
        files = files_under(data)
        is_told = bool(settings.text_column) or settings.format in ("text", "document")
        from_files = partial(_file_items, data, files, needs, settings)
        return source(display_name(data), from_files, tuple(files), refuse=not is_told)
    if (
        needs.inputs == "translation"
        and isinstance(data, list | tuple)
        and len(data) == 2
        and all(isinstance(path, str | os.PathLike) for path in data)
    ):
        paths = (data[0], data[1])
        from_both = partial(aligned_items, paths, needs, settings)
        return source(display_name(data[0]), from_both, paths, "aligned")
    rows = _python_rows(data, needs, settings)

    def read(removed: Counter[str]) -> Iterator[Item]:
        keyed = (
            {column_key(str(key)): cell for key, cell in row.items()}
            if isinstance(row, Mapping)
            else row
            for row in rows
        )
        return examples_of(enumerate(keyed, 1), CellReader(needs, settings, removed), None)

    return source("<examples>", read)


def _python_rows(data: Any, needs: Needs, settings: ReadingSettings) -> Iterable[Any]:
    """A data frame, an Arrow table and a dict of columns become rows."""
    if hasattr(data, "column_names") and hasattr(data, "to_pylist"):
        names = data.column_names
        used = choose_columns([*map(column_key, names)], needs, settings).used
        return list(arrow_rows(data, names, used))
    for method in ("to_dicts", "to_pylist"):
        if hasattr(data, method):
            return list(getattr(data, method)())
    if hasattr(data, "columns") and hasattr(data, "to_dict"):
        return list(data.to_dict("records"))
    if isinstance(data, Tree | Set | bytes) or not isinstance(data, Iterable):
        raise InputError(f"expected a file or a list of examples, not a {type(data).__name__}")
    if not isinstance(data, Mapping):
        return data
    for name, column in data.items():
        if not isinstance(column, Sized) or isinstance(column, str | bytes | Tree | Mapping | Set):
            raise InputError(f"the column {name!r} is no list; put a single example in a list")
    if len({len(column) for column in data.values()}) > 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in data.items())
        raise InputError(f"the columns differ in length: {sizes}")
    return [dict(zip(data, cells, strict=True)) for cells in zip(*data.values(), strict=True)]


def _items(read: _Read, settings: ReadingSettings) -> Iterator[Item]:
    removed: Counter[str] = Counter()
    skipped: list[InputError] = []
    count = 0
    label_lists: set[tuple[str, ...]] = set()
    for item in read(removed):
        if isinstance(item, InputError):
            if not settings.skip_invalid and not isinstance(item, NoConsensus):
                raise InputError(
                    f"{item.cause} (--skip-invalid skips such rows)",
                    item.file,
                    item.line,
                    item.column,
                )
            skipped, count = skipped or [item], count + 1
        elif isinstance(item.label, tuple) and len(label_lists) < 3:
            label_lists.add(item.label)
        yield item
    if label_lists == {("0", "1"), ("1", "0")}:
        raise InputError(MULTI_HOT)
    if count:
        log.warning("skipped %d row%s; the first is %s", count, "s" * (count > 1), skipped[0])
    if removed:
        log.info("left out %s", ", ".join(f"{n:,} {kind}" for kind, n in removed.items()))


def _file_items(
    given: PathLike,
    files: list[PathLike],
    needs: Needs | None,
    settings: ReadingSettings,
    removed: Counter[str],
) -> Iterator[Item]:
    """``needs`` is None where only trees will do."""
    in_folder, reported = is_folder(given), set[str]()
    for path in files:
        relative = Path(path).relative_to(given).as_posix() if in_folder else ""
        file = DataFile(path, settings, needs, relative)
        try:
            format = format_of(file).open(file)
        except InputError as error:
            if not in_folder:
                raise
            yield error  # Here a file is an example, and can be skipped as a row can.
            continue
        if format.name not in reported:
            log.info("%s: reading %s", file.name, format.description)
            reported.add(format.name)
        records, reader = format.read(file), CellReader(file.needs, settings, removed)
        item = None
        for item in examples_of(records, reader, file.name, file.columns, relative):
            yield item
        if item is None:
            raise InputError("the file holds no examples", file.name, 1)
        removed += file.removed


def tree_items(path: PathLike, settings: ReadingSettings) -> Iterator[Item]:
    """Examples that hold nothing but trees: one each, or two for a table of pairs."""

    def checked(item: Item) -> Item:
        if isinstance(item, InputError) or all(isinstance(tree, Tree) for tree in item.inputs):
            return item
        cause = (
            "this row has text but no tree: 'parse' makes trees from text, "
            "and --tree-column names a column of trees"
        )
        return InputError(cause, item.file, item.line)

    read = partial(_file_items, path, files_under(path), None, settings)
    return _items(lambda removed: map(checked, read(removed)), settings)


def read_trees(
    path: PathLike,
    *,
    format: str = "auto",
    encoding: str = "",
    tree_column: str = "",
    keep_annotations: bool = False,
    skip_invalid: bool = False,
) -> Iterator[Tree]:
    """Stream the trees of a file or a folder, as the command ``convert`` reads them.

    Args:
        path: A file, which may be gzipped, a folder of files, or ``-`` for standard input.
        format: The format, by the name that ``--format`` has for it. ``auto`` recognises it.
        encoding: The encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        tree_column: In a table, the column of trees, by name or by number from 1.
        keep_annotations: Keep Penn function tags, co-indices and ``-NONE-`` elements.
        skip_invalid: Leave broken trees out, and count them in a warning.

    Raises:
        InputError: The file or one of its trees cannot be read. The message has its line.
    """
    settings = ReadingSettings(
        format=format,
        encoding=encoding,
        tree_column=tree_column,
        keep_annotations=keep_annotations,
        skip_invalid=skip_invalid,
    )
    for item in tree_items(path, settings):
        if isinstance(item, Example):
            yield from item.inputs
