"""The table of formats. A new one is a file in this folder, and a line here."""

from __future__ import annotations

from pkgutil import resolve_name

from .format import Format
from .notation import Notation

#: In the order in which they are asked whether they recognise a file or a cell. A notation of its
#: own kind goes first: those further down take whatever is left.
_ENTRIES = (
    ".plan_files:Psql",
    ".newick:Newick",
    ".penn_variants:Square",
    ".sexpressions:TreeSitter",
    ".penn_variants:Unlabelled",
    ".penn_variants:Sentiment",
    ".sexpressions:SExpressions",
    ".penn_variants:Discontinuous",
    ".penn_variants:Wrapped",
    ".penn:Penn",
    ".markup:Xml",
    ".markup:Html",
    ".workbooks:Parquet",
    ".workbooks:Workbook",
    ".notebooks:Notebook",
    ".json_files:Json",
    ".swc:Swc",
    ".conllu:Conll",
    ".text:Document",
    ".node_table:NodeTable",
    ".genealogy:Genealogy",
    ".edges:EdgeList",
    ".text:Table",
    ".text:Text",
)

FORMATS: dict[str, Format] = {
    kind.name: kind() for kind in (resolve_name(f"{__package__}{entry}") for entry in _ENTRIES)
}
NOTATIONS = {name: entry for name, entry in FORMATS.items() if isinstance(entry, Notation)}
FORMAT_HELP = (
    "the files' format, which is otherwise recognised; for a table, one of "
    f"{', '.join(NOTATIONS)} names the notation in its cells"
)
