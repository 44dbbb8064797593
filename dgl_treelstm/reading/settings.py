"""How a file is read."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..support.settings import Settings, setting
from .formats.dialects import DIALECTS

#: Each format, as a note names it.
DESCRIPTIONS = DIALECTS | {
    "conllu": "CoNLL (its words, tags, heads and relations)",
    "json": "JSON",
    "edges": "an edge list",
    "genealogy": "an advisor, student list",
    "table": "a table",
    "parquet": "Parquet",
    "xlsx": "a workbook",
    "text": "one sentence a line",
    "document": "one text a file",
}
FORMATS = ("auto", *DESCRIPTIONS)

#: These describe a training file, and a saved model remembers them. The rest are of one file.
REMEMBERED = ("label_column", "text_column", "tree_column", "keep_annotations")


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(Settings):
    format: str = setting("auto", "the files' format", choices=FORMATS)
    encoding: str = setting("", "the files' encoding, if it is not UTF-8, UTF-16 or Windows-1252")
    label_column: str = setting("", "the table's column of labels or scores, by name or number")
    text_column: str = setting("", "the table's column of text; two, with a comma, for pairs")
    tree_column: str = setting("", "the table's column of trees; two, with a comma, for pairs")
    skip_invalid: bool = setting(False, "skip and count rows that cannot be used")
    keep_annotations: bool = setting(
        False, "keep Penn function tags, co-indices and -NONE- elements"
    )
    #: No setting: the names that a user's task gives its columns, by which a header is known too.
    task_columns: tuple[str, ...] = field(default=(), compare=False)
