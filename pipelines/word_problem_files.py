"""Word problems as Patel, Bhattamishra and Goyal (2021) distribute them. None is downloaded."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

from dgl_treelstm.data.reading.sample import Sample
from dgl_treelstm.data.reading.tables import find_header, read_delimited
from dgl_treelstm.datasets.downloads import Distribution
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import read_lines

from .equations import PLACEHOLDER, is_whole

#: For each dataset, its folders. Each has a train.csv, and a dev.csv that is the test set.
FOLDERS = {
    "svamp": ["mawps-asdiv-a_svamp"],
    "mawps": [f"cv_mawps/fold{number}" for number in range(5)],
    "asdiv-a": [f"cv_asdiv-a/fold{number}" for number in range(5)],
}
_PAGE = "the folder data of https://github.com/arkilpatel/SVAMP"
_COLUMNS = ("question", "numbers", "equation", "answer")


class Problem(NamedTuple):
    #: It has ``number0``, ``number1``… in place of its numbers.
    question: str
    numbers: list[float]
    equation: str
    answer: float


def _number(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InputError(f"{text[:40]!r} is not a number")


def _problem(question: str, numbers: str, equation: str, answer: str) -> Problem:
    if not question:
        raise InputError("the question is empty")
    if not is_whole(equation):
        raise InputError(f"{equation[:40]!r} is not a whole equation in prefix notation")
    given = list(map(_number, numbers.split()))
    if (last := max(map(int, PLACEHOLDER.findall(equation)), default=-1)) >= len(given):
        raise InputError(f"the equation has number{last}, but only {len(given)} numbers are given")
    return Problem(question, given, equation, _number(answer))


def read_problems(path: Path) -> list[Problem]:
    sample, problems = Sample(read_lines(path), str(path)), []
    header = find_header(sample, lambda columns: set(_COLUMNS) <= set(columns))
    if header is None:
        raise InputError("expected the columns Question, Numbers, Equation and Answer", path, 1)
    for line, row in read_delimited(sample, header):
        if isinstance(row, InputError):
            raise row
        try:
            problems.append(_problem(*(row.get(column, "") for column in _COLUMNS)))
        except InputError as error:
            raise InputError(error.cause, path, line) from None
    if not problems:
        raise InputError("there are no problems under the header", path, header.line)
    return problems


def read_folds(dataset: str, data_dir: Path | None) -> list[tuple[list[Problem], list[Problem]]]:
    """The training and the test problems of each fold."""
    folds = []
    for folder in FOLDERS[dataset]:
        names = f"{folder}/train.csv", f"{folder}/dev.csv"
        files = Distribution.from_page("word_problems", _PAGE, *names)
        train, test = map(read_problems, files.splits(data_dir, "train", "test").values())
        folds.append((train, test))
    return folds
