"""Telling a file's format from its first lines."""

from __future__ import annotations

import re

from ..support.errors import InputError
from .columns import Needs, count_known
from .edge_lists import named_edges, unnamed_edges
from .examples import looks_like_brackets
from .formats.brackets import COMMENT
from .formats.conllu import looks_like_conllu
from .formats.dialects import RANGE, detect_dialect, foreign
from .formats.groups import balance, is_one_bracket
from .headers import grid, is_bracketed, known_header
from .sample import Sample
from .settings import ReadingSettings

_BY_SUFFIX = {
    **dict.fromkeys((".nwk", ".newick", ".nhx"), "newick"),
    **dict.fromkeys((".conllu", ".conllup", ".conll"), "conllu"),
    ".jsonl": "json",
}
_OF_BRACKETS = (".ptb", ".mrg", ".tree", ".psd", ".sexp", ".bracket", ".discbracket")
_OF_CODE = re.compile(r"\.(py|c|cc|cpp|h|hpp|cs|java|js|ts|go|rs|rb|php)")
_JSON = re.compile(r'\{\s*("|$)|\[\s*(\{|$|\[\s*[{"]|"[^"]*"\s*,\s*\[)')
_SQUARE = re.compile(r"\[\.?[A-Z][\w'-]*\s*(\[|$|[^\[\]]*\[)")
_FOREIGN = {
    "TIGER XML": r"\A\s*<(?s:.*)<(terminals|nonterminals)\b",
    "XML, such as phyloXML or GraphML": r"\A\s*<(\?xml|!DOCTYPE|corpus|treebank|phyloxml|graphml)",
    "NEXUS (save its trees as Newick)": r"\A\s*#NEXUS",
    "NeGra's export format": r"^#BOS \d",
    "tree-sitter's --cst output (leave that flag out)": r"\A\s*\d+:\d+ +- \d+:\d+ +\w",
    "CoNLL-2012": r"\A#begin document",
    "CoNLL-2003": r"\A-DOCSTART-",
    "a Graphviz graph (save its edges as parent,child)": r"\A\s*(strict )?(di)?graph\s*\S*\s*\{",
    "a list of Stanford dependencies": r"\A\s*[\w:]+\(\S+-\d+'*, \S+-\d+'*\)\s*$",
}


def detect(sample: Sample, settings: ReadingSettings, needs: Needs | None, in_folder: bool) -> str:
    """``needs`` is None where only trees will do."""
    if sample.suffix in _BY_SUFFIX:
        return _BY_SUFFIX[sample.suffix]
    raw = needs is not None and needs.raw_text
    whole = needs is not None and 1 in needs.counts and in_folder
    has_trees = not raw or sample.suffix in _OF_BRACKETS
    if not sample.is_tabular:
        if (
            raw
            and sample.suffix not in _OF_BRACKETS
            and (whole or _OF_CODE.fullmatch(sample.suffix))
        ):
            return "document"
        try:
            if has_trees and (format := _of_trees(sample, needs)):
                return format
        except InputError as error:
            raise error.at(sample.name, sample.first_number) from None
    first = sample.filled[0].lstrip()
    if sample.suffix == ".json" or (_JSON.match(first) and (has_trees or first[0] == "{")):
        return "json"
    if looks_like_conllu(sample.filled):
        return "conllu"
    header = known_header(sample, settings)
    if (
        whole
        and not sample.is_tabular
        and not (header and count_known(header.columns, settings) > 1)
    ):
        return "table" if needs and needs.translates and grid(sample, "\t") else "document"
    if format := _of_edges(sample, settings, needs, header.columns if header else []):
        return format
    if header or sample.is_tabular or _is_tabbed(sample, needs):
        return "table"
    if (
        needs is None
        and all(line.startswith("(") or " " not in line for line in sample.filled)
        and any(line.startswith("( ") for line in sample.filled)
    ):
        return "unlabelled"
    return "text"


def _of_trees(sample: Sample, needs: Needs | None) -> str | None:
    """A notation with brackets. Raises for a format that has a name and no reader."""
    start = "\n".join(sample.filled[:50])[:20_000]
    for kind, pattern in _FOREIGN.items():
        if re.search(pattern, start, re.MULTILINE):
            raise foreign(kind, "text")
    lines = [line for line in sample.filled if not COMMENT.match(line)]
    first = lines[0].strip() if lines else ""
    if "\t" in first and _is_tabbed(sample, needs) and not balance(first.partition("\t")[0]):
        return None
    if _SQUARE.match(first) and (first.count("[") > first.count("]") or first[-1] == "]"):
        return "square"
    if not re.match(r"(\[&\w\]\s*)?\(", first):
        return None
    text = "\n".join(lines)
    dialect = detect_dialect(text)
    is_sure = (
        needs is None
        or sample.suffix in _OF_BRACKETS
        or looks_like_brackets(first)
        or (dialect == "newick" and re.search(r";$|\(\s*\(|,\s*\(|:\d|,$", first))
        or re.search(RANGE, first)
        # Prose may open with a bracket, but does not stay inside it line after line.
        or (balance(first) > 0 and len(lines) > 1 and re.match(r"\s+(\w+: )?\(", lines[1]))
        or (
            start.count("(") > len(lines[:50])
            and all(is_one_bracket(x.strip()) for x in lines[:20])
        )
    )
    return dialect if is_sure else None


def _is_tabbed(sample: Sample, needs: Needs | None) -> bool:
    if needs is not None and needs.translates:
        return all("\t" in line for line in sample.filled)
    if (found := grid(sample, "\t")) is None or not all(row[0] for row in found[1][:5]):
        return False
    return len(sample.filled) > 1 or any(map(is_bracketed, found[1][0]))


def _of_edges(
    sample: Sample, settings: ReadingSettings, needs: Needs | None, columns: list[str]
) -> str | None:
    if needs is not None and needs.translates:
        return None
    if columns and count_known(
        [name for name in columns if name not in ("source", "target", "label")], settings
    ):
        edges = named_edges(sample, "edges")
        # A column called tree holds trees, unless it only tells the edges' trees apart.
        if not edges or edges.tree != "tree" or any("(" in line for line in sample.filled):
            return None
    for format in ("edges", "genealogy"):
        if named_edges(sample, format):
            return format
    is_table = sample.is_tabular or any("\t" in line for line in sample.filled[:5])
    if needs is None or (is_table and not needs.target and needs.counts == (1,)):
        return "edges" if not columns and unnamed_edges(sample, trees_only=needs is None) else None
    return None
