"""Formats that have a name and no reader. Read as another, they would give wrong trees."""

from __future__ import annotations

import re

from dgl_treelstm.support.errors import InputError

_OF_FILES = {
    "TIGER XML": r"\A\s*<(?s:.*)<(terminals|nonterminals)\b",
    "GraphML": r"\A\s*(<(?s:.*))?<graphml\b",
    "NEXUS (save its trees as Newick)": r"\A\s*#NEXUS",
    "NeGra's export format": r"^#BOS \d",
    "tree-sitter's --cst output (leave that flag out)": r"\A\s*\d+:\d+ +- \d+:\d+ +\w",
    "CoNLL-2012": r"\A#begin document",
    "CoNLL-2003": r"\A-DOCSTART-",
    "a Graphviz graph (save its edges as parent,child)": r"\A\s*(strict )?(di)?graph\s*\S*\s*\{",
    "a list of Stanford dependencies": r"\A\s*[\w:]+\(\S+-\d+'*, \S+-\d+'*\)\s*$",
}
_OF_BRACKETS = {
    "an RST discourse tree": re.compile(r"\s*\(\s*(Root|Nucleus|Satellite)\s+\((span|leaf) \d"),
    "an AMR graph in PENMAN notation": re.compile(r"\s*\([a-z]\w*\s+/\s+[\w-]+\s+:"),
    "a CCGbank derivation": re.compile(r"\s*\(<[TL] "),
}


def _refusal(kind: str, forced: str) -> InputError:
    return InputError(
        f"this is {kind}, which is not read: write its trees as Penn brackets, CoNLL-U or JSON "
        f"(--format {forced} takes it as it stands)"
    )


def refuse_file(start: str) -> None:
    """Raise if a file starts as one of these formats does."""
    for kind, pattern in _OF_FILES.items():
        if re.search(pattern, start, re.MULTILINE):
            raise _refusal(kind, "text")


def refuse_brackets(text: str) -> None:
    """Raise if a string's brackets are in one of these notations."""
    for kind, pattern in _OF_BRACKETS.items():
        if pattern.match(text):
            raise _refusal(kind, "penn")
