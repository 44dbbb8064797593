"""The list of formats. A new one is a file in this folder, and an entry here."""

from __future__ import annotations

from .conllu import Conll
from .delimited import Table
from .edges import EdgeList
from .genealogy import Genealogy
from .json_files import Json
from .markup import Html, Xml
from .newick import Newick
from .node_table import NodeTable
from .notation import Notation
from .notebooks import Notebook
from .parquet import Parquet
from .penn import Penn
from .penn_variants import Discontinuous, Sentiment, Square, Unlabelled, Wrapped
from .plan_files import Psql
from .sexpressions import SExpressions, TreeSitter
from .swc import Swc
from .text import Document, Text
from .workbooks import Workbook

#: In the order in which they are asked whether they recognise a file or a cell. A notation of its
#: own kind goes first: those further down take whatever is left.
_ENTRIES = (
    Psql(),
    Newick(),
    Square(),
    TreeSitter(),
    Unlabelled(),
    Sentiment(),
    SExpressions(),
    Discontinuous(),
    Wrapped(),
    Penn(),
    Xml(),
    Html(),
    Parquet(),
    Workbook(),
    Notebook(),
    Json(),
    Swc(),
    Conll(),
    Document(),
    NodeTable(),
    Genealogy(),
    EdgeList(),
    Table(),
    Text(),
)

FORMATS = {entry.name: entry for entry in _ENTRIES}
#: The formats whose trees can also stand in a table's cell.
NOTATIONS = {entry.name: entry for entry in _ENTRIES if isinstance(entry, Notation)}
FORMAT_HELP = (
    "the files' format, which is otherwise recognised; for a table, one of "
    f"{', '.join(NOTATIONS)} names the notation in its cells"
)
