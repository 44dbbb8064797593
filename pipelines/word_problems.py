"""Arithmetic word problems to equations, scored by the answer: SVAMP, MAWPS or ASDiv-A."""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import partial
from typing import Any

from dgl_treelstm.models.search.forbidding import Choice
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline
from dgl_treelstm.training.inference.trained import TrainedModel

from .equations import OPERATORS, PLACEHOLDER, in_order, is_whole
from .variations import tagged_words, variations
from .word_problem_files import FOLDERS, Problem, read_folds
from .word_problem_inputs import source
from .word_problem_scores import Row, judged, scores

FLAGS: Flags = {
    "dataset": {"choices": tuple(FOLDERS), "default": "svamp", "help": "by default, svamp"},
    "variations": {
        "type": int,
        "default": 0,
        "metavar": "N",
        "help": "add up to N problems, each a variation of a training problem",
    },
    "held_out": {
        "action": "store_true",
        "help": "for tuning: test on a quarter of each train.csv, and not on dev.csv",
    },
}
SETTINGS = {"parser": "brackets", "targets": "prefix"}
#: What replaces the defaults on an hf: encoder.
ON_ENCODER = {
    "source_tree": False,
    "mark_repeats": False,
    "hidden_width": 128,
    "epochs": 15,
    "learning_rate": 0.005,
    "weight_decay": 0.5,
    "dropout": 0.2,
    "input_dropout": 0.4,
    "word_dropout": 0.1,
}
#: GTS and Graph2Tree, from scratch and on RoBERTa.
PUBLISHED = {
    "svamp": ((29.1, 35.0), (41.0, 43.8)),
    "mawps": ((84.1, 85.6), (88.5, 88.7)),
    "asdiv-a": ((69.9, 75.3), (81.2, 82.2)),
}


def held_out(problems: Sequence[Problem]) -> tuple[list[Problem], list[Problem]]:
    """Three quarters of the questions, and the rest. The repeats of a question stay together."""
    keys = [source(problem._replace(numbers=[]), stems=True) for problem in problems]
    distinct = sorted(set(keys))
    if len(distinct) < 4:
        raise InputError("--held-out needs at least four different training questions")
    held = set(random.Random(0).sample(distinct, len(distinct) // 4))
    parts: tuple[list[Problem], list[Problem]] = [], []
    for key, problem in zip(keys, problems, strict=True):
        parts[key in held].append(problem)
    return parts


def training_pairs(problems: Sequence[Problem], varied: int, stems: bool) -> list[tuple[str, str]]:
    """Each distinct pair once."""
    if varied:
        distinct = list({(p.question.lower(), p.equation): p for p in problems}.values())
        tagged = tagged_words([problem.question.lower() for problem in distinct])
        problems = [*problems, *variations(distinct, tagged)[:varied]]
    return list(dict.fromkeys((source(p, stems=stems), in_order(p.equation)) for p in problems))


def is_foreign(choice: Choice) -> bool:
    """A word that could be copied but is no operand, or a number that the question lacks."""
    if PLACEHOLDER.fullmatch(choice.label):
        return choice.label not in choice.source.words
    return choice.label not in OPERATORS and not is_whole(choice.label)


def tested(
    model: TrainedModel, problems: Sequence[Problem], stems: bool
) -> tuple[dict[str, Any], list[Row]]:
    sources = [source(problem, stems=stems) for problem in problems]
    rows = model.predict(sources, n_best=model.settings["beam"], batch_size=128, forbid=is_foreign)
    rows = list(map(judged, problems, rows))
    return scores(rows), rows


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        if job.variations < 0:
            raise InputError("--variations is a number of problems, so it cannot be negative")
        if job.variations and any(map(job.given, ("dev_share", "patience", "select"))):
            raise InputError(
                "variations of the development problems would be trained on; tune with --held-out"
            )
        vectors = job.given("vectors") or "none"
        stems, on_encoder = vectors == "none", vectors.startswith("hf:")
        folds = read_folds(job.dataset, job.data_dir)
        if job.held_out:
            folds = [held_out(train) for train, _ in folds]
        parts = [(training_pairs(train, job.variations, stems), test) for train, test in folds]
        tested_on = "a held-out quarter of train.csv" if job.held_out else "official test set"
        gts, graph2tree = PUBLISHED[job.dataset][on_encoder]
        published = (
            f"GTS {gts}, Graph2Tree {graph2tree}, {'on RoBERTa' if on_encoder else 'from scratch'}"
        )
        job.run(
            "translate",
            {"folds": parts} if len(parts) > 1 else {"train": parts[0][0], "test": parts[0][1]},
            split=f"{job.dataset}, {tested_on}, up to {job.variations} variations in training",
            published={} if job.held_out else {"accuracy": published},
            settings=SETTINGS,
            tester=partial(tested, stems=stems),
            tuned=ON_ENCODER if on_encoder else {},
        )
