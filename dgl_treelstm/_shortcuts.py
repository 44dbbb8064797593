"""The functions for which `Tree` has methods as shortcuts.

`Tree` is at the bottom of the package and knows none of them, so they are handed to it from here,
at the top. Each is imported when it is first called. Code in a layer below a function's own does
not use its shortcut.
"""

from .trees.tree import SHORTCUTS

FUNCTIONS = {
    "from_brackets": "dgl_treelstm.data.reading.recognition:parse_tree",
    "to_constituents": "dgl_treelstm.trees.phrases.projection:to_constituents",
    "binarize": "dgl_treelstm.trees.phrases.transforms:binarize",
    "unbinarize": "dgl_treelstm.trees.phrases.transforms:unbinarize",
    "collapse_unary": "dgl_treelstm.trees.phrases.transforms:collapse_unary",
    "to_brackets": "dgl_treelstm.trees.writing:write_brackets",
    "__str__": "dgl_treelstm.trees.drawing:to_text",
    "_repr_svg_": "dgl_treelstm.trees.drawing:draw",
}


def install() -> None:
    SHORTCUTS.update(FUNCTIONS)
