"""The commands that find examples like a given one."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.outputs import Output, check_output
from dgl_treelstm.tasks.retrieval.settings import UNITS
from dgl_treelstm.training.flat_settings import SPECS

from .flags import add_command, add_file
from .model_commands import add_model_command, open_model, page_kind, save_page, settings_of


def index(arguments: Namespace) -> None:
    """Build or update a search index, which holds each example's embedding."""
    from dgl_treelstm.tools.indexing.index import Index

    model, options = open_model(arguments)
    options |= {"unit": arguments.each, "overwrite": arguments.overwrite}
    Index.build(model, arguments.file, arguments.out, batch_size=arguments.rows, **options)


def search(arguments: Namespace) -> None:
    """Print one JSON line for each query, with the indexed examples that are most like it."""
    if arguments.duplicates == bool(arguments.file):
        raise InputError("give either a file of queries or --duplicates")
    if arguments.min_nodes and not arguments.duplicates:
        raise InputError("--min-nodes applies to --duplicates only")
    from dgl_treelstm.tools.indexing.index import Index

    found, page, options = Index(arguments.index), arguments.explain, dict[str, Any]()
    if page or not arguments.duplicates:
        arguments.folder = arguments.folder or found.model_folder
        if page:
            check_output(page, page_kind(page), arguments.file, found.source)
        model, options = open_model(arguments)
        found = Index(arguments.index, model)
    top = {} if arguments.top is None else {"top": arguments.top}
    rows: Iterable[Any] = (
        found.duplicates(**top, min_nodes=arguments.min_nodes)
        if arguments.duplicates
        else found.search(arguments.file, **top, batch_size=arguments.rows, **options)
    )
    rows = list(rows) if page else rows
    for row in rows:
        print(json.dumps(row, ensure_ascii=False), flush=True)
    if page:
        from dgl_treelstm.tools.inspection.matches import explain_matches

        save_page(explain_matches(found, rows, arguments.file, **options), page)


def clones(arguments: Namespace) -> None:
    """Find copied code in a folder, and report it in groups."""
    from dgl_treelstm.tools.clones.report import Clones

    if arguments.out:
        check_output(arguments.out, Output.PAGE)
    found = Clones(arguments.folder, arguments.each, arguments.threshold, arguments.starter)
    programs = found.programs
    log.info("files read: %d, of which %d had to be encoded", len(programs), programs.parsed_count)
    if programs.passed_over:
        log.info("passed over: %s", programs.passed_over)
    for fault in programs.faults[:5]:
        log.warning("not compared: %r", fault)
    if arguments.pairs:
        for score, *pair in found.pairs():
            row = {"score": score, "pair": [place.row() for place in pair]}
            print(json.dumps(row, ensure_ascii=False))
    else:
        print(found.summary())
    if arguments.out:
        found.save(arguments.out)
        log.info("wrote %s", arguments.out)


def _add_clones(commands: Any) -> None:
    own = add_command(commands, clones)
    own.add_argument("folder", type=Path, metavar="FOLDER", help="programs, in any subfolders")
    own.add_argument(
        "--unit",
        choices=("function", "file"),
        dest="each",
        help="compare only functions or only files; by default both",
    )
    own.add_argument(
        "--threshold",
        type=float,
        metavar="T",
        help="the lowest score that counts as alike, up to 1; by default it suits the folder, "
        "and -1 lets all through",
    )
    own.add_argument(
        "--starter",
        type=Path,
        metavar="FOLDER",
        help="code that was handed out, and does not count",
    )
    own.add_argument(
        "--out", type=Path, metavar="REPORT.html", help="also write a page that shows the matches"
    )
    own.add_argument(
        "--pairs", action="store_true", help="print a JSON line for each pair, and no summary"
    )


def add_commands(commands: Any) -> None:
    """Add ``clones``, ``index`` and ``search``, which always skip what they cannot read."""
    _add_clones(commands)
    settings = settings_of("embed") - {"skip_invalid"}

    own = add_model_command(commands, index, settings)
    own.add_argument("folder", type=Path, metavar="DIR", help="a saved model")
    add_file(own)
    own.add_argument("--out", type=Path, required=True, metavar="INDEX", help="the index's file")
    own.add_argument(
        "--unit",
        choices=UNITS,
        dest="each",
        help=f"{SPECS['unit'].help}; by default as in training",
    )
    own.add_argument(
        "--overwrite", action="store_true", help="replace an index of another model or other data"
    )

    own = add_model_command(
        commands, search, settings, usage="%(prog)s INDEX (FILE | --duplicates) [flags]"
    )
    own.add_argument(
        "index", type=Path, metavar="INDEX", help="the file that the command index wrote"
    )
    # With nargs="?", older versions of Python would not take it after a flag.
    own.add_argument(
        "file", metavar="FILE", help="queries: a file, a folder, or - for standard input"
    ).required = False
    own.add_argument(
        "--top",
        type=int,
        metavar="K",
        help="how many matches to list for each query (10), or how many pairs (20)",
    )
    own.add_argument(
        "--duplicates", action="store_true", help="list the most alike pairs within the index"
    )
    own.add_argument(
        "--min-nodes",
        type=int,
        default=0,
        metavar="N",
        help="with --duplicates, ignore trees with fewer nodes",
    )
    own.add_argument(
        "--explain",
        type=Path,
        metavar="X.html",
        help="also show why the first 100 results are alike, as a page or as .json",
    )
    own.add_argument(
        "--model-dir",
        type=Path,
        dest="folder",
        metavar="DIR",
        help="the index's model, if it has moved",
    )
