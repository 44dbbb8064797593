"""ListOps and propositional logic. Their trees are unlabelled binary brackets."""

from __future__ import annotations

import random
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.sources import Source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import read_lines
from dgl_treelstm.trees.tree import Tree

from .downloads import Distribution

_GITHUB = "https://raw.githubusercontent.com"
_LISTOPS_TEST = "test_d20s.tsv"
LISTOPS = Distribution(
    "listops",
    {
        f"{_GITHUB}/nyu-mll/spinn/listops-release/python/spinn/data/listops/{_LISTOPS_TEST}": {
            _LISTOPS_TEST: 10000
        }
    },
)
#: By the number of operators. Files of up to 6 are for training.
_LOGIC_ROWS = (30, 2319, 12451, 23252, 30373, 34152, 32952, 4707, 3347, 2230, 1444, 864, 853)
_LOGIC_FILES = {f"{'train' if n < 7 else 'test'}{n}": rows for n, rows in enumerate(_LOGIC_ROWS)}
LOGIC = Distribution(
    "logic",
    {
        f"{_GITHUB}/sleepinyourhat/vector-entailment/master/propositionallogic/{name}": {name: rows}
        for name, rows in _LOGIC_FILES.items()
    },
)
_OPERATORS: dict[str, Callable[[list[int]], int]] = {
    "[MIN": min,
    "[MAX": max,
    "[MED": lambda values: int(statistics.median(values)),
    "[SM": lambda values: sum(values) % 10,
}


def _rows(path: Path, trees: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and its cells: a label and so many trees."""
    for number, line in read_lines(path):
        if line.strip():
            cells = [" ".join(cell.split()) for cell in line.strip().split("\t")]
            if len(cells) != 1 + trees:
                raise InputError(f"expected a label and {trees} trees, with tabs", path, number)
            yield number, cells


def _example(cells: list[str], name: str, line: int) -> Example:
    try:
        trees = tuple(Tree.from_brackets(cell, format="unlabelled") for cell in cells[1:])
    except InputError as error:
        raise error.at(name, line) from None
    return Example(trees, cells[0], name, line)


def _source(name: str, paths: list[Path], trees: int) -> Source:
    def read() -> Iterator[Example]:
        for path in paths:
            yield from (_example(cells, str(path), line) for line, cells in _rows(path, trees))

    return Source(name, read, tuple(paths))


def _expression(rng: random.Random, depth: int) -> tuple[str, int]:
    """A random ListOps expression in brackets that are folded from the left, and its value."""
    if depth <= 1 or rng.random() >= 0.25:
        digit = rng.randrange(10)
        return str(digit), digit
    operator = rng.choice(list(_OPERATORS))
    arguments = [_expression(rng, depth - 1) for _ in range(rng.randint(2, 5))]
    tail = "".join(f" {text} )" for text, _ in arguments)
    value = _OPERATORS[operator]([value for _, value in arguments])
    return f"{'( ' * (len(arguments) + 1)}{operator}{tail} ] )", value


def _generated(test: Path, first: int, count: int) -> Iterator[Example]:
    """``count`` rows from row ``first`` of one fixed random sequence, which has no test row."""
    rng, seen, number = random.Random(0), {cells[1] for _, cells in _rows(test, 1)}, 0
    while number < first + count:
        text, value = _expression(rng, 20)
        if text not in seen:
            seen.add(text)
            if (number := number + 1) > first:
                yield _example([str(value), text], "generated ListOps", number)


def listops(data_dir: PathLike | None = None, *, count: int = 90_000) -> dict[str, Source]:
    """ListOps (Nangia and Bowman 2018): its ``test`` set, with a generated ``train`` and ``dev``.

    They follow the paper's rules. No row occurs twice, and none is a test row.

    Args:
        data_dir: The folder that has the files, or a subfolder ``listops`` with them. Without it,
            they are downloaded.
        count: How many rows ``train`` has. ``dev`` has a thirtieth as many.
    """
    test = LISTOPS.splits(data_dir, "test")["test"]
    parts = {"train": (0, count), "dev": (count, count // 30 + 1)}
    return {
        split: Source(f"ListOps {split}", partial(_generated, test, *part), (test,), str(part))
        for split, part in parts.items()
    } | {"test": _source("ListOps test", [test], 1)}


def logic(data_dir: PathLike | None = None) -> dict[str, Source]:
    """The relations between two formulas (Bowman, Manning and Potts 2015).

    ``train`` has up to 6 operators in a formula, and ``test`` 7 to 12.

    Args:
        data_dir: The folder that has the files, or a subfolder ``logic`` with them. Without it,
            they are downloaded.
    """
    folder = LOGIC.folder(data_dir)
    return {
        split: _source(
            f"logic {split}",
            [LOGIC.find(folder, name) for name in LOGIC.files if name.startswith(split)],
            2,
        )
        for split in ("train", "test")
    }
