"""A summary of the training data, and the defaults that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.parsing.spacy_models import anchored, load_spacy, model_name
from dgl_treelstm.data.vectors.vectors import SpacyVectors
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.phrases.sentences import are_sentences, has_attributes

from .reader import Reader

#: So many examples are looked at.
SAMPLE = 1000
#: Numbers are learned in more steps than words are, and dropout only blurs them.
_WITH_FEATURES: Values = {
    "hidden_width": 64,
    "tag_width": 16,
    "word_width": 16,
    "dropout": 0.2,
    "bag_dropout": 0.3,
    "input_dropout": 0.0,
    "clip": 1.0,
    "least_dev": 100,
}
#: What a DAG says may reach any of its sinks, so the read-out looks at every node.
FOR_DAGS: Values = {"cell": "dagnn", "bidirectional": True, "readout": "max"}
#: Few sentences are soon learned by heart, and too few are held out to tell the best epoch.
_WITH_FEW_SENTENCES: Values = {"input_dropout": 0.5, "word_dropout": 0.15, "least_dev": 300}
_FEW_SENTENCES = range(200, 2001)
#: A formula's value follows exactly from its few symbols. There is no noise to resist, and the
#: operators are learned first on the small formulas.
_FORMULAS: Values = {"cell": "gated-recursive", "word_width": 32, "hidden_width": 64}
_FORMULAS |= {"head_width": 256, "learning_rate": 5e-3, "clip": 1.0, "averaging": 0.1}
_FORMULAS |= {"input_dropout": 0.0, "word_dropout": 0.0, "label_smoothing": 0.0}
_FORMULAS |= {"epochs": 24, "curriculum": 0.5, "weight_decay": 0.3, "dropout": 0.1}
_MANY_FORMULAS: Values = {"epochs": 20, "curriculum": 0.7, "weight_decay": 0.15, "dropout": 0.0}
_MANY_FORMULAS |= {"batch_size": 128, "dev_share": 0.03}
#: Trees are formulas if there are so many, and they have at most so many distinct words and tags.
_LEAST_FORMULAS, _MOST_SYMBOLS = 1000, 64
#: From so many examples on, a run takes larger steps or fewer passes.
_MANY = 30_000
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 700, 12, 150
#: A binary cell would make wider nodes into long chains, which are slow to learn.
_MOST_ORDERED = 8
#: From this size and width on, a root's state misses what one line of a program says. Formulas are
#: narrower, and there the root's state is the answer, which a maximum over all nodes would bury.
_LARGE, _WIDE = 40, 7
#: The share of the running words that must have a vector. All others would look alike.
_LEAST_COVERED = 0.9


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What the defaults may depend on."""

    #: The training examples, parsed but not yet shaped for any model.
    corpus: Corpus
    #: ``sentences``, ``trees`` or ``dags``.
    kind: str
    #: Whether a tree has relations, features or bags, beside its words and tags.
    has_attributes: bool
    #: The most children that a node has.
    widest: int
    #: The median number of nodes in a tree.
    size: float
    #: The number of distinct words and tags.
    symbols: int
    #: Whether each example has a class.
    has_classes: bool
    #: The table of pretrained vectors that was named, or else the parser's if it fits; or empty.
    vectors: str = ""


def _is_text(corpus: Corpus, reader: Reader) -> bool:
    """Whether spaCy has parsed all that the encoder reads."""
    return reader.parsing.uses_spacy and all(corpus.info.text_inputs[: reader.encoded_count])


def parser_vectors(corpus: Corpus, reader: Reader) -> str:
    """The vectors of the pipeline that parsed this text, if they cover enough of it; or empty."""
    if not _is_text(corpus, reader):
        return ""
    name = anchored(model_name(reader.parsing.lang))
    if not load_spacy(name).vocab.vectors.size:
        return ""
    trees = (tree for each in islice(corpus, SAMPLE) for tree in reader.inputs_of(each))
    vectors, words = SpacyVectors(name), [word for tree in trees for word in tree.words]
    covered = vectors.lookup(words)
    is_enough = sum(word in covered for word in words) >= _LEAST_COVERED * len(words)
    return vectors.place if is_enough else ""


def summarise(corpus: Corpus, reader: Reader) -> Summary:
    """Text for spaCy is sentences. Anything else is judged by its trees, unless ``kind`` is set."""
    trees = [tree for each in islice(corpus, SAMPLE) for tree in reader.inputs_of(each)]
    kind = reader.parsing.kind
    if kind == "auto" and corpus.info.has_dags:
        kind = "dags"
    elif kind == "auto":
        kind = "sentences" if _is_text(corpus, reader) or are_sentences(trees) else "trees"
    return Summary(
        corpus=corpus,
        kind=kind,
        has_attributes=any(tree.relations or has_attributes(tree) for tree in trees),
        widest=max(tree.child_counts.max() for tree in trees),
        size=median(map(len, trees)),
        symbols=len({symbol for tree in trees for symbol in (*tree.words, *tree.tags)}),
        has_classes=bool(reader.task.stratify),
    )


class Default(NamedTuple):
    """A row of a table of defaults. Of the rows that apply, a later one wins."""

    applies: bool
    #: What the data are, in a few words. The log gives it as the reason for the values.
    reason: str
    values: Values
    #: Settings that need other values. If the caller gave one, the row does not apply. The
    #: recipe counts only if it is not the tuned one.
    unless: tuple[str, ...] = ()


def pretrained_vectors(summary: Summary) -> Default:
    """The row that gives text the vectors of its parser."""
    return Default(bool(summary.vectors), "words that they cover", {"vectors": summary.vectors})


def usual_defaults(summary: Summary, settings: Any) -> list[Default]:
    """The table of a task without ``defaults_for``. Its values were chosen on development data."""
    are_trees, are_dags = summary.kind == "trees", summary.kind == "dags"
    # Where no relation says what a child is to its parent, its place does, as in (SUB a b).
    is_ordered = not summary.has_attributes and summary.widest <= _MOST_ORDERED
    is_large = summary.size >= _LARGE and summary.widest >= _WIDE
    has_features = summary.corpus.info.feature_width > 0
    count, are_single = len(summary.corpus), summary.corpus.info.arity == 1
    are_few = summary.kind == "sentences" and summary.has_classes and are_single
    are_few = are_few and count in _FEW_SENTENCES
    are_formulas = are_trees and is_ordered and summary.has_classes
    are_formulas = are_formulas and summary.symbols <= _MOST_SYMBOLS and count >= _LEAST_FORMULAS
    epochs = round(_STEPS / math.ceil(count / 32))
    return [
        pretrained_vectors(summary),
        Default(
            are_few and bool(summary.vectors),
            "few sentences",
            _WITH_FEW_SENTENCES,
            unless=("recipe",),
        ),
        Default(are_trees and is_ordered, "children in order", {"cell": "binary"}),
        Default(are_formulas, "formulas", _FORMULAS, unless=("recipe",)),
        Default(
            are_formulas and count >= _MANY, "many formulas", _MANY_FORMULAS, unless=("recipe",)
        ),
        Default(are_trees and not is_ordered, "many or named children", {"cell": "child-sum"}),
        Default(
            are_trees and is_large and not (is_ordered or has_features),
            "large, wide trees",
            {"readout": "max"},
            unless=("recipe",),
        ),
        Default(
            has_features or are_dags,
            "DAGs" if are_dags else "nodes with features",
            _WITH_FEATURES | {"epochs": min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS)},
        ),
        Default(are_dags, "DAGs", FOR_DAGS),
    ]
