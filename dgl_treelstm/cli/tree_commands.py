"""The commands that need no model, and no torch."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ..data.columns import Needs
from ..data.examples import Example
from ..data.preparation import Preparer, source_preparation
from ..data.sources import open_source, tree_items
from ..reporting import log, progress
from ..settings import make_settings
from ..trees import drawing
from ..trees.formats.objects import to_object
from ..trees.tree import UNTAGGED, Tree
from .flags import given_settings


def _trees(arguments: Namespace) -> Iterator[Tree]:
    settings = make_settings(given_settings(arguments))
    items = tree_items(arguments.file, settings)
    if getattr(arguments, "tag", False):
        items = Preparer([source_preparation(settings, "any", add_tags=True)])(items)
    return (tree for item in items if isinstance(item, Example) for tree in item.inputs)


def convert(arguments: Namespace) -> None:
    """Read trees in any format, and print one a line."""
    told: set[str] = set()

    def tell(note: str) -> None:
        if note not in told:
            told.add(note)
            log.info("%s; --to jsonl keeps them", note)

    for tree in _trees(arguments):
        if arguments.to == "brackets" and tree.relations:
            tell("dependency trees are projected to phrases")
        if arguments.to == "brackets" and (
            tree.features is not None or (tree.targets and set(tree.tags) != {UNTAGGED})
        ):
            tell("brackets have no place for features, or for targets beside tags")
        if arguments.constituents or arguments.to == "brackets":
            tree = tree.to_constituents()
        if arguments.binarize:
            tree = tree.binarize(getattr(arguments, "binarization", "head"))
            tree = tree if arguments.keep_unary else tree.collapse_unary()
        elif arguments.unbinarize:
            tree = tree.unbinarize()
        print(
            tree.to_brackets()
            if arguments.to == "brackets"
            else json.dumps(to_object(tree), ensure_ascii=False)
        )


def parse(arguments: Namespace) -> None:
    """Parse one sentence a line, and print one bracketed tree a line."""
    settings = replace(make_settings(given_settings(arguments)), format="text")
    preparer = Preparer([source_preparation(settings, "binary" if arguments.binarize else "any")])
    for item in progress(
        preparer(open_source(arguments.file, Needs(), settings).read()), "parsing"
    ):
        print(item.inputs[0].to_brackets() if isinstance(item, Example) else "")


def draw(arguments: Namespace) -> None:
    """Draw trees as SVG."""
    source = _trees(arguments)
    trees = list(islice(source, max(arguments.limit, 1)))
    drawing.draw(trees, arguments.out)
    more = "; the file has more, see --limit" if next(source, None) else ""
    log.info("%s: drew %d trees%s", arguments.out, len(trees), more)
