"""How a file is read."""

from __future__ import annotations

from dgl_treelstm.data.formats.registry import FORMAT_HELP, FORMATS
from dgl_treelstm.support.settings import READING, USING, Settings, Values, setting

from .keys import READING_VERSION

#: These describe a training file, and a saved model remembers them. The rest are of one file.
REMEMBERED = (
    *("label_column", "text_column", "tree_column"),
    *("keys", "keep_annotations", "reading_version"),
)


class ReadingSettings(Settings):
    """The settings that say how a user's files are read."""

    group = READING

    format: str = setting("auto", FORMAT_HELP, choices=("auto", *FORMATS), commands=USING)
    encoding: str = setting(
        "", "the files' character encoding; by default it is detected", commands=USING
    )
    label_column: str = setting(
        "", "the table's column of labels or scores, by name or number", commands=("evaluate",)
    )
    text_column: str = setting(
        "",
        "the table's column of text, by name or number; for a pair, two columns with a comma "
        "between them",
        commands=USING,
    )
    tree_column: str = setting(
        "",
        "the table's column of trees, by name or number; for a pair, two columns with a comma "
        "between them",
        commands=USING,
    )
    keys: Values = setting(
        {},
        'what your nodes\' keys, columns or attributes mean, as in {"tag": "kind"}; the roles are '
        "tag, word, text, relation, features, edge_features, bag, target, children, id, parent "
        "and tree",
        commands=USING,
    )
    skip_invalid: bool = setting(False, "skip and count rows that cannot be used", commands=USING)
    keep_annotations: bool = setting(
        False, "keep Penn function tags, co-indices and -NONE- elements"
    )
    reading_version: int = setting(
        READING_VERSION,
        "the version of the rules that make trees from files; a saved model keeps its own",
        least=1,
        below=READING_VERSION + 1,
    )
