"""The data of one run: what it is trained on, and what it is tested on."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.splits import Parts, folds, parts
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.facts import Facts
from dgl_treelstm.tasks.splitting import Splitter, log_overlap
from dgl_treelstm.training.reading import TrainingData

USUAL_FOLDS = 5


class Fold(NamedTuple):
    """The data of one run. A dataset with a single test set is one fold without a name."""

    name: str
    train: TrainingData
    #: The test examples, parsed. A pipeline with a tester of its own has none.
    test: Corpus | None
    #: The same as they were given, where they are scored in that form.
    written: Any = None
    #: Where the test examples stand among those of all folds, if they were drawn at random.
    places: list[int] | None = None


def scored_corpus(train: TrainingData, data: Any, kind: str = "test") -> Corpus:
    """Read examples as a model of these training data would, and say how many are not new."""
    arity = len(train.reader.inputs_of(train.corpus[0]))
    facts = Facts(arity=arity, text_inputs=train.corpus.info.text_inputs)
    parsing = replace(train.reader.parsing, kind=train.summary.kind)
    corpus = replace(train.reader, facts=facts, parsing=parsing).corpus(data)
    log_overlap(train.corpus, corpus, train.reader, kind)
    return corpus


def random_parts(whole: TrainingData, count: int | None, seed: int, by_row: bool) -> list[Parts]:
    """The rows of each fold of a cross-validation. Equal inputs are tested in the same one."""
    splitter = Splitter(whole.corpus, whole.reader, by_row)
    groups = splitter.groups()
    distinct, target = len(set(groups)), whole.reader.task.hold_out_together
    count = max(min(USUAL_FOLDS, distinct // 2), 2) if count is None else count
    if not 2 <= count <= distinct // 2:
        what = f"groups with the same {target}" if target else "distinct examples"
        raise InputError(
            f"{distinct} {what} cannot be cut into {count} folds: give fewer --folds, or a --test",
            whole.corpus.info.name,
        )
    if target and not any(whole.corpus.labels):
        raise InputError("without labels nothing can be scored: give a labelled --test")

    labels, found, untested = _labels(whole, splitter), [], set[int]()
    for tested in folds(splitter.strata(), groups, count, seed):
        known = set().union(*(labels[row] for row in parts(len(groups), tested)[0]))
        kept = {groups[row] for row in tested if not labels[row] <= known}
        untested.update(row for row in tested if groups[row] in kept)
        found.append(parts(len(groups), set(tested) - untested))
    if not all(tested for _, tested in found):
        raise InputError(
            "too few examples share a label to be cut into folds", whole.corpus.info.name
        )
    if untested:
        first = whole.corpus[min(untested)]
        note = (
            "%d examples are only trained on, as no other fold has their label; the first is %s:%s"
        )
        log.warning(note, len(untested), first.file, first.line)
    return found


def _labels(whole: TrainingData, splitter: Splitter) -> list[set[Any]]:
    """Each example's classes. A model cannot be scored on one that it has never seen."""
    found: list[set[Any]] = [{stratum} for stratum in splitter.strata()]
    for name, kind in whole.reader.task.targets.items():
        if kind == "labels":
            for own, labels in zip(found, whole.reader.columns(whole.corpus)[name], strict=True):
                own.update(map(str, labels or ()))
    return found
