"""Plain text, with an example on each line or in each file."""

from __future__ import annotations

from collections.abc import Iterator

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.programs import PROGRAM_ENDINGS
from dgl_treelstm.data.reading.sample import TABULAR
from dgl_treelstm.data.reading.tables import grid
from dgl_treelstm.support.errors import InputError

from .brackets import Brackets
from .format import Format


class Text(Format):
    """One text a line. It takes any file that no other format recognises."""

    name, description = "text", "each line as one text"

    def recognises(self, file: DataFile) -> bool:
        return True

    def open(self, file: DataFile) -> Format:
        """Plain text has no trees, no second input, and no label but its folder's name."""
        needs, first = file.needs, file.sample.filled[0]
        if file.reading.trees_only:
            cause = (
                "these are not trees in a known format: 'parse' makes trees from text, "
                "and --format names a format, as in --format edges"
            )
        elif 1 in needs.counts and (not needs.target or "/" in file.relative_path):
            return self
        elif 1 in needs.counts and file.relative_path:
            cause = "the file has no label: put it in a subfolder that is named after its label"
        elif first.startswith("__label__"):
            cause = "this is fastText's format: write label, a tab and the text on each line"
        else:
            cause = (
                "found no header: a table's first row names its columns, such as label and text; "
                "name others with --label-column and --text-column, or pass --format table"
            )
        raise InputError(cause, file.name, 1)

    def read(self, file: DataFile) -> Iterator[Record]:
        """A blank line is an empty text, except at the end of a file."""
        expected = 1
        for number, line in file.sample.whole():
            if (text := line.strip()) or file.sample.is_waiting:
                yield from ((blank, "") for blank in range(expected, number))
                yield number, line if file.needs.raw_text else text
                expected = number + 1


class Document(Text):
    """One text in a whole file, as in a folder of reviews or of programs."""

    name, description = "document", "each file as one text"

    def claims(self, file: DataFile) -> bool:
        """A program for a parser of code may look like anything."""
        is_code = file.is_whole or file.suffix in PROGRAM_ENDINGS
        return file.needs.raw_text and is_code and file.suffix not in (*TABULAR, *Brackets.hints)

    def recognises(self, file: DataFile) -> bool:
        return file.is_whole and not (
            file.sample.is_tabular
            or (file.header and file.reading.count_known(file.header.columns) > 1)
            or (file.needs.translates and grid(file.sample, "\t")[1])
        )

    def read(self, file: DataFile) -> Iterator[Record]:
        text = "\n".join(line for _, line in file.sample.whole())
        yield 1, text if file.needs.raw_text else text.strip()
