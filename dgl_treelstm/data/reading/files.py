"""The examples of a file, or of all the files of a folder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from dgl_treelstm.data.formats.format import Format
from dgl_treelstm.data.formats.graph_tables import GraphTables, tables_together
from dgl_treelstm.data.formats.registry import FORMATS
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log

from .context import Reading
from .data_file import DataFile
from .examples import Item
from .folders import is_folder
from .recognition import format_of
from .rows import examples_of


def file_items(given: PathLike, paths: Sequence[PathLike], reading: Reading) -> Iterator[Item]:
    """The examples of ``paths``, which are the file that was ``given`` or files below it.

    If some edge lists of a folder give DAGs, all must. So from the first on, examples wait until
    all files have been read.
    """
    items = _file_items(given, paths, reading)
    for done, item in enumerate(items):
        if reading.linked_as and len(paths) > 1:
            held: Iterable[Item] = [item, *items]
            if len(reading.linked_as) > 1:
                as_dags = replace(reading, needs=replace(reading.needs, holds=("dags",)))
                held = islice(_file_items(given, paths, as_dags), done, None)
            yield from held
            return
        yield item


def _file_items(given: PathLike, paths: Sequence[PathLike], reading: Reading) -> Iterator[Item]:
    in_folder, reported = is_folder(given), set[str]()

    def opened(path: PathLike) -> DataFile:
        relative = Path(path).relative_to(given).as_posix() if in_folder else ""
        return DataFile(path, reading, relative)

    @cache
    def holds_text() -> bool:
        """Whether a trained model read text, or else whether most files of the folder are text."""
        if reading.needs.holds:
            return reading.needs.holds[0] == "text"
        sample = paths[:: len(paths) // 20 + 1] if in_folder else []
        return 2 * sum(_is_document(opened(path)) for path in sample) > len(sample)

    together = tables_together(paths if reading.settings.reading_version > 1 else ())
    joined = {path for own in together.values() for path in own.values()} - together.keys()
    for file in (opened(path) for path in paths if path not in joined):
        try:
            format = GraphTables(together[file.path]) if file.path in together else format_of(file)
            if _may_be_text(file, format) and holds_text():
                format = FORMATS["document" if file.is_whole else "text"]
            format = format.open(file)
        except InputError as error:
            if not in_folder:
                raise
            yield error  # Here a file is an example, and can be skipped as a row can.
            continue
        if format.description not in reported:
            log.info("%s: reading %s", file.name, format.description)
            reported.add(format.description)
        records, item = format.read(file), None
        for item in examples_of(records, reading, file.name, file.columns, file.relative_path):
            yield item
        if item is None:
            raise InputError("the file holds no examples", file.name, 1)
    reading.keys.warn_of_absent(display_name(given), reading.needs.lenient)


def _is_document(file: DataFile) -> bool:
    with suppress(InputError):
        return format_of(file).name == "document"
    return False


def _may_be_text(file: DataFile, format: Format) -> bool:
    """Whether only its looks make markup or JSON of a file. Lines of JSON may be a table's rows."""
    names = ("xml", "json") if file.is_whole else ("xml",)
    is_guess = file.settings.format == "auto" and file.suffix in ("", ".txt")
    return format.name in names and is_guess and file.settings.reading_version > 1
