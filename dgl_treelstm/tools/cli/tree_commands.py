"""The commands that need no model, and no torch."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from dgl_treelstm.data.formats.json_files import Json
from dgl_treelstm.data.formats.parquet import Parquet
from dgl_treelstm.data.formats.workbooks import Workbook
from dgl_treelstm.data.parsing.named_parsers import find_parser
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.preparation import Preparation, Preparer
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.sample import TABULAR, suffix_of
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source, tree_items
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log, progress
from dgl_treelstm.support.outputs import Output, check_output
from dgl_treelstm.support.settings import Values
from dgl_treelstm.training.flat_settings import checked
from dgl_treelstm.trees import drawing
from dgl_treelstm.trees.dependencies import is_dependency_tree
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.phrases.transforms import strictly_binary
from dgl_treelstm.trees.tree import UNTAGGED, Tree
from dgl_treelstm.trees.writing import to_object

from .flags import add_command, add_file, given_settings

_TABLE_SUFFIXES = (*TABULAR, *Json.suffixes, *Parquet.suffixes, *Workbook.suffixes)


def _preparer(given: Values, shape: Any, add_tags: bool = False) -> Preparer:
    """What parses and shapes the rows of a file, by the given settings."""
    settings, workers = ParsingSettings.pick(given), given.get("workers", 0)
    own = find_parser(settings.parser)
    shape = Shape(shape, data_kind="sentences" if settings.uses_spacy else "auto")
    side = Preparation(settings, shape, add_tags, own_parser=own, workers=workers)
    return Preparer([side], given.get("skip_invalid", False))


def _trees(arguments: Namespace) -> Iterator[Graph | InputError]:
    """The file's trees. A skipped row leaves its error, once for each tree of the row before."""
    given = checked(given_settings(arguments))
    items = tree_items(arguments.file, ReadingSettings.pick(given), given.get("kind", "auto"))
    if getattr(arguments, "tag", False):
        items = _preparer(given, "any", add_tags=True)(items)
    count = 1
    for item in items:
        if isinstance(item, Example):
            count = len(item.inputs)
        yield from item.inputs if isinstance(item, Example) else [item] * count


def _lost_in_brackets(tree: Tree) -> str | None:
    """What writing this tree as brackets would lose, if anything."""
    if tree.relations and is_dependency_tree(tree):
        return "dependency trees are projected to phrases"
    has_more = tree.features is not None or tree.bags or tree.target_names
    if has_more or (tree.targets and set(tree.tags) != {UNTAGGED}):
        return "brackets have no place for features, bags, or targets beside tags"
    if tree.relations or tree.positions:
        return "brackets have no place for relations, or for words out of the tree's order"
    return None


def convert(arguments: Namespace) -> None:
    """Read trees or DAGs in any format, and print one on each line."""
    told: set[str] = set()
    as_brackets = arguments.to != "jsonl"
    for tree in _trees(arguments):
        if isinstance(tree, InputError):
            print("" if as_brackets else json.dumps({"error": str(tree)}, ensure_ascii=False))
            continue
        if not isinstance(tree, Tree):
            reshapes = arguments.binarize or arguments.unbinarize or arguments.constituents
            if reshapes or arguments.to == "brackets":
                raise InputError(
                    "a DAG can only be written as it is, with --to jsonl", arguments.file
                )
            print(json.dumps(to_object(tree), ensure_ascii=False))
            continue
        if as_brackets and (note := _lost_in_brackets(tree)) and note not in told:
            told.add(note)
            log.info("%s; --to jsonl keeps them", note)
        if arguments.constituents or as_brackets:
            tree = tree.to_constituents()
        if arguments.binarize:
            side: Any = getattr(arguments, "binarization", "head")
            tree = tree.binarize(side) if arguments.keep_unary else strictly_binary(tree, side)
        elif arguments.unbinarize:
            tree = tree.unbinarize()
        print(
            tree.to_brackets() if as_brackets else json.dumps(to_object(tree), ensure_ascii=False)
        )


def parse(arguments: Namespace) -> None:
    """Parse lines of text, a table's text or files of code, and print their trees in brackets."""
    given = checked(given_settings(arguments))
    needs = Needs(raw_text=not ParsingSettings.pick(given).uses_spacy)
    is_table = "text_column" in given or suffix_of(str(arguments.file)) in _TABLE_SUFFIXES
    has_lines = not (needs.raw_text or is_table)  # Lines of prose may look like any format.
    settings = ReadingSettings.pick({"format": "text" if has_lines else "auto"} | given)
    preparer = _preparer(given, "binary" if arguments.binarize else "any")
    for item in progress(preparer(open_source(arguments.file, needs, settings).read()), "parsing"):
        print(item.inputs[0].to_brackets() if isinstance(item, Example) else "")


def draw(arguments: Namespace) -> None:
    """Draw trees or DAGs as SVG."""
    check_output(arguments.out, Output.DRAWING, arguments.file)
    source = (tree for tree in _trees(arguments) if isinstance(tree, Graph))
    trees = list(islice(source, max(arguments.limit, 1)))
    if not trees:
        raise InputError("no tree is left to draw", arguments.file)
    drawing.draw(trees, arguments.out)
    more = "; the file has more, see --limit" if next(source, None) else ""
    log.info("%s: drew %d trees%s", arguments.out, len(trees), more)


def add_commands(commands: Any) -> None:
    """Add ``convert``, ``parse`` and ``draw``."""

    def command(run: Callable[[Namespace], None], *settings: str) -> ArgumentParser:
        own = add_command(commands, run, *settings)
        add_file(own)
        return own

    reading = ReadingSettings.specs.keys() - {"label_column", "text_column"} | {"kind"}
    own = command(convert, *reading, "binarization", "lang")
    own.add_argument(
        "--to",
        choices=("brackets", "jsonl"),
        help="the output format; jsonl loses nothing (default: brackets, or jsonl for DAGs)",
    )
    shape = own.add_mutually_exclusive_group()
    shape.add_argument(
        "--binarize",
        action="store_true",
        help="give every node two children or none, as the models do",
    )
    shape.add_argument(
        "--unbinarize", action="store_true", help="remove the nodes that binarisation added"
    )
    own.add_argument(
        "--keep-unary",
        action="store_true",
        help="with --binarize, keep nodes that have one child, so that --unbinarize can undo it",
    )
    own.add_argument(
        "--constituents",
        action="store_true",
        help="convert dependency trees to phrases, which output in brackets always does",
    )
    own.add_argument(
        "--add-tags",
        action="store_true",
        dest="tag",
        help="let spaCy add tags to bracketed sentences that have none",
    )

    own = command(
        parse,
        "parser",
        "arities",
        "lang",
        "tokenizer",
        "binarization",
        "format",
        "encoding",
        "text_column",
        "skip_invalid",
        "workers",
    )
    own.add_argument(
        "--no-binarize",
        action="store_false",
        dest="binarize",
        help="keep each node's children as they were parsed",
    )

    own = command(draw, *reading)
    own.add_argument("--out", required=True, metavar="X.svg")
    own.add_argument(
        "--limit", type=int, default=50, metavar="N", help="draw only the first N trees (50)"
    )
