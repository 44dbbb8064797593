"""Examples and trees from files, folders and Python objects."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set, Sized
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from dgl_treelstm.data.formats.format import Format
from dgl_treelstm.data.formats.json_files import is_whole_tree
from dgl_treelstm.data.formats.markup import is_markup
from dgl_treelstm.data.formats.node_rows import gathered, links_in
from dgl_treelstm.data.formats.objects import from_object
from dgl_treelstm.data.formats.table import FORMATS
from dgl_treelstm.data.formats.workbooks import arrow_rows
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.pipes import is_pipe
from dgl_treelstm.trees.tree import SharedNames, Tree, with_names

from .aligned import aligned_items
from .columns import Needs, choose_columns, keys_for
from .data_file import DataFile
from .examples import OF_PYTHON, CellReader, Example, Item
from .folders import files_under, is_folder
from .keys import UNREAD, Keys, unread_names
from .labels import MULTI_HOT
from .prose import IS_MARKUP, checked_prose
from .recognition import format_of
from .rows import NoConsensus, examples_of
from .settings import ReadingSettings
from .tables import column_key
from .unread import with_content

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
    #: What the latest reading has left out so far, by kind.
    removed: Counter[str] = field(default_factory=Counter, compare=False)

    @property
    def unread_keys(self) -> list[str]:
        """The keys, attributes and columns of nodes that the latest reading has left out so far."""
        return unread_names(self.removed)


def open_source(
    data: Any, needs: Needs, settings: ReadingSettings, files: list[PathLike] | None = None
) -> Source:
    """``data`` is a path, two paths of aligned files, a Source, columns, or examples.

    With ``files``, only these of a folder's files are read.
    """
    if isinstance(data, Source):
        return data

    def source(
        name: str,
        read: _Read,
        files: tuple[PathLike, ...] = (),
        variant: str = "",
        may_refuse: bool = False,
    ) -> Source:
        is_text = settings.format in ("text", "document") or set(needs.holds) == {"text"}
        refuse = may_refuse and not is_text

        def checked(removed: Counter[str]) -> Iterable[Item]:
            items = read(removed)
            if "trees" not in needs.holds:  # Otherwise a model has learned from what is read.
                items = with_content(items, removed, settings, needs.is_live)
            if needs.raw_text:
                return items
            return checked_prose(items, needs, refuse and not settings.text_column, refuse)

        removed = Counter[str]()
        return Source(name, partial(_items, checked, settings, removed), files, variant, removed)

    if isinstance(data, str | os.PathLike):
        if isinstance(data, str) and " " in data and not os.path.exists(data):
            raise InputError("No such file; if this is a sentence, put it in a list", data[:200])
        files = files_under(data) if files is None else files
        from_files = partial(_file_items, data, files, needs, settings)
        return source(display_name(data), from_files, tuple(files), may_refuse=True)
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
        keys = keys_for(needs, settings)

        def keyed(line: int, row: Any) -> Any:
            if not isinstance(row, Mapping):
                return row
            if "ast" in row or not is_whole_tree(row, False, keys, needs, settings):
                return {column_key(str(key)): cell for key, cell in row.items()}
            try:
                return from_object(row, removed, keys)
            except InputError as error:
                return error.at(OF_PYTHON, line)

        records = gathered(enumerate(rows, 1), keys, settings, OF_PYTHON, removed)
        reader = CellReader(needs, settings, removed, keys=keys)
        yield from examples_of(((n, keyed(n, row)) for n, row in records), reader, None)
        keys.warn_of_absent(OF_PYTHON, needs.lenient)

    return source(OF_PYTHON, read)


def _python_rows(data: Any, needs: Needs, settings: ReadingSettings) -> Iterable[Any]:
    """A data frame, an Arrow table and a dict of columns become rows."""
    if hasattr(data, "column_names") and hasattr(data, "to_pylist"):
        names = data.column_names
        columns = [*map(column_key, names)]
        is_linked = links_in(columns, keys_for(needs, settings))
        used = {*columns} if is_linked else choose_columns(columns, needs, settings).used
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


def _items(read: _Read, settings: ReadingSettings, removed: Counter[str]) -> Iterator[Item]:
    removed.clear()
    skipped: list[InputError] = []
    count = 0
    label_lists: set[tuple[Any, ...]] = set()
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
    if counts := [f"{n:,} {kind}" for kind, n in removed.items() if kind[0] != UNREAD]:
        log.info("left out %s", ", ".join(counts))
    if unread := ", ".join(map(repr, unread_names(removed))):
        log.info("left out the attributes %s (see --keys)", unread[:1000])


def _file_items(
    given: PathLike,
    files: list[PathLike],
    needs: Needs | None,
    settings: ReadingSettings,
    removed: Counter[str],
) -> Iterator[Item]:
    """``needs`` is None where only trees will do."""
    in_folder, reported = is_folder(given), set[str]()
    keys = keys_for(needs or Needs(), settings)

    def opened(path: PathLike) -> DataFile:
        relative = Path(path).relative_to(given).as_posix() if in_folder else ""
        return DataFile(path, settings, needs, relative, keys)

    @cache
    def holds_text() -> bool:
        if needs and needs.holds:
            return needs.holds[0] == "text"
        sample = files[:: len(files) // 20 + 1] if in_folder else []
        return 2 * sum(_is_document(opened(path)) for path in sample) > len(sample)

    for path in files:
        file = opened(path)
        file.removed, relative = removed, file.relative_path
        try:
            format = format_of(file)
            if _may_be_text(file, format) and holds_text():
                format = FORMATS["document" if file.is_whole else "text"]
            format = format.open(file)
        except InputError as error:
            if not in_folder:
                raise
            yield error  # Here a file is an example, and can be skipped as a row can.
            continue
        if format.name not in reported:
            log.info("%s: reading %s", file.name, format.description)
            reported.add(format.name)
        records, reader = format.read(file), CellReader(file.needs, settings, removed, keys=keys)
        item = None
        for item in examples_of(records, reader, file.name, file.columns, relative):
            yield item
        if item is None:
            raise InputError("the file holds no examples", file.name, 1)
    keys.warn_of_absent(display_name(given), bool(needs and needs.lenient))


def _is_document(file: DataFile) -> bool:
    with suppress(InputError):
        return format_of(file).name == "document"
    return False


def _may_be_text(file: DataFile, format: Format) -> bool:
    """Whether only its looks make markup or JSON of a file. Lines of JSON may be a table's rows."""
    names = ("xml", "json") if file.is_whole else ("xml",)
    is_guess = file.settings.format == "auto" and file.suffix in ("", ".txt")
    return format.name in names and is_guess and file.keys.version > 1


def tree_items(path: PathLike, settings: ReadingSettings) -> Iterator[Item]:
    """Examples that hold nothing but trees: one each, or two for a table of pairs."""

    def checked(item: Item) -> Item:
        if isinstance(item, InputError) or all(isinstance(tree, Tree) for tree in item.inputs):
            return item
        cause = (
            "this row has text but no tree: 'parse' makes trees from text, "
            "and --tree-column names a column of trees"
        )
        if any(isinstance(text, str) and is_markup(text) for text in item.inputs):
            cause = f"the text {IS_MARKUP}"
        return InputError(cause, item.file, item.line)

    def read(removed: Counter[str]) -> Iterator[Item]:
        items = map(checked, _file_items(path, files, None, settings, removed))
        return with_content(items, removed, settings, is_pipe(path))

    files = files_under(path)
    return _with_same_names(_items(read, settings, Counter()))


def _with_same_names(items: Iterator[Item]) -> Iterator[Item]:
    """From the first tree with named numbers on, all are read first, to get the same columns."""
    for item in items:
        if isinstance(item, InputError) or not any(
            tree.feature_names or tree.target_names for tree in item.inputs
        ):
            yield item
            continue
        rest, shared = [item, *items], SharedNames()
        for each in rest:
            for tree in each.inputs if isinstance(each, Example) else ():
                shared.add(tree, each.file or "", each.line or 1)
        names = [tuple(found) for found in shared.found.values()]
        for each in rest:
            if isinstance(each, Example):
                each = replace(each, inputs=tuple(with_names(tree, *names) for tree in each.inputs))
            yield each


def read_trees(
    path: PathLike,
    *,
    format: str = "auto",
    encoding: str = "",
    tree_column: str = "",
    keys: Mapping[str, str | Sequence[str]] | None = None,
    keep_annotations: bool = False,
    skip_invalid: bool = False,
) -> Iterator[Tree]:
    """Stream the trees of a file or a folder, as the command ``convert`` reads them.

    Args:
        path: A file, which may be gzipped, a folder of files, or ``-`` for standard input.
        format: The format, by the name that ``--format`` has for it. ``auto`` recognises it.
        encoding: The encoding, which is otherwise recognised.
        tree_column: In a table, the column of trees, by name or by number from 1.
        keys: Which key of a JSON object, column of a table of nodes or attribute of an element
            plays which role, as in ``{"tag": "kind", "features": ["rows", "cost"]}``. The roles are
            ``tag``, ``word``, ``text``, ``relation``, ``features``, ``bag``, ``target``,
            ``children``, ``id``, ``parent`` and ``tree``. Those left out keep their defaults.
        keep_annotations: Keep Penn function tags, co-indices and ``-NONE-`` elements.
        skip_invalid: Leave broken trees out, and count them in a warning.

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
    for item in tree_items(path, settings):
        if isinstance(item, Example):
            yield from item.inputs
