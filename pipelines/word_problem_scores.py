"""Scoring a model of word problems by the answers that its equations give."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from .equations import is_plausible, is_whole, value
from .word_problem_files import Problem

#: How far a right answer may be from the file's, which is often rounded.
TOLERANCE = 1e-3
Row = dict[str, Any]


def is_right(answer: float | None, right_answer: float) -> bool:
    return answer is not None and abs(answer - right_answer) <= TOLERANCE


def judged(problem: Problem, row: Row) -> Row:
    """A prediction with its answer, and with the first plausible answer of its ``n_best``."""
    answers = [value(each["text"], problem.numbers) for each in row["n_best"]]
    checked = next((x for x in answers if is_plausible(x, problem.numbers)), answers[0])
    return row | {
        "question": problem.question,
        "numbers": problem.numbers,
        "answer": answers[0],
        "reranked_answer": checked,
        "right_answer": problem.answer,
    }


def scores(rows: Sequence[Row]) -> dict[str, Any]:
    """Of rows from :func:`judged`. An equation without a value is a wrong answer."""

    def share(key: str) -> float:
        return fmean(is_right(row[key], row["right_answer"]) for row in rows)

    return {
        "examples": len(rows),
        "accuracy": share("answer"),
        "reranked_accuracy": share("reranked_answer"),
        "ill_formed": fmean(not is_whole(row["text"]) for row in rows),
        "without_value": fmean(row["answer"] is None for row in rows),
    }
