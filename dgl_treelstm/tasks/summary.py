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
from dgl_treelstm.support.errors import SetupError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.phrases.sentences import are_sentences, has_attributes

from .reader import Reader

#: So many examples are looked at.
SAMPLE = 1000
#: The kinds of data, as the log calls them.
KINDS = {"sentences": "sentences", "trees": "trees that are not sentences", "dags": "DAGs"}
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
#: A DAG may have many sinks, so the read-out looks at every node. Its sum lets a model count.
FOR_DAGS: Values = {"cell": "dagnn", "bidirectional": True, "readout": "max-sum"}
#: Each word is read with its context on both sides, and any phrase may decide the class.
_SENTENCES: Values = {"bidirectional": True, "readout": "max"}
#: Few sentences are soon learned by heart, and too few are held out to tell the best epoch. One
#: temperature calibrates them better if their labels were not smoothed.
_FEW_SENTENCES: Values = {"input_dropout": 0.45, "word_dropout": 0.2, "averaging": 3.0}
_FEW_SENTENCES |= {"epochs": 16, "learning_rate": 6e-3, "label_smoothing": 0.0, "least_dev": 300}
#: One head labels every phrase by its own state, so it does that at the root too.
_LABELLED_PHRASES: Values = {"node_loss": 0.3, "readout": "root"}
_LABELLED_PHRASES |= {"input_dropout": 0.4, "weight_decay": 0.03}
#: The rows for sentences start at the first number, and up to the second they are few.
_LEAST_SENTENCES, _MOST_FEW_SENTENCES = 200, 2000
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
#: So many programs need little dropout, and narrow inputs and few epochs save most of the time.
_MANY_PROGRAMS: Values = {"word_width": 64, "tag_width": 32, "hidden_width": 96, "head_width": 256}
_MANY_PROGRAMS |= {"dropout": 0.1, "input_dropout": 0.1, "epochs": 5}
#: From so many examples on, formulas and programs are many.
_MANY = 30_000
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 700, 12, 150
#: A binary cell would make wider nodes into long chains, which are slow to learn.
_MOST_ORDERED = 8
#: From this size and width on, a root's state misses what one line of a program says. Formulas are
#: narrower, and there the root's state is the answer, which a maximum over all nodes would bury.
_LARGE, _WIDE = 40, 7
#: The share of the running words that must have a vector. All others would look alike.
_LEAST_COVERED = 0.9
#: Parsed sentences with fewer distinct words are a toy or a closed domain, and do without spaCy.
_OPEN_VOCABULARY = 1000
#: As the ``unless`` of a row, it keeps the row to the tuned recipe.
_TUNED_ONLY = ("recipe",)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What the defaults may depend on."""

    #: The training examples, parsed but not yet shaped for any model.
    corpus: Corpus
    #: One of ``KINDS``.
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
    #: Whether nodes below the roots have targets, all of which are classes of whole examples.
    has_node_classes: bool
    #: The table of pretrained vectors that was named, or else the parser's if it fits; or empty.
    vectors: str = ""


def _is_text(corpus: Corpus, reader: Reader) -> bool:
    """Whether spaCy has parsed all that the encoder reads."""
    return reader.parsing.uses_spacy and all(corpus.info.text_inputs[: reader.encoded_count])


def parser_vectors(summary: Summary, reader: Reader) -> str:
    """The vectors of spaCy's pipeline, if they cover enough of these sentences; or empty."""
    corpus = summary.corpus
    is_prose = summary.kind == "sentences" and summary.symbols >= _OPEN_VOCABULARY
    if not (_is_text(corpus, reader) or (is_prose and reader.parsing.uses_spacy)):
        return ""
    try:
        name = anchored(model_name(reader.parsing.lang))
    except SetupError:  # The sentences came parsed, and no pipeline is installed.
        return ""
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
    labelled = trees if reader.task.stratify else ()
    at_nodes = {str(x) for tree in labelled for x in (tree.targets or ())[:-1] if x is not None}
    return Summary(
        corpus=corpus,
        kind=kind,
        has_attributes=any(tree.relations or has_attributes(tree) for tree in trees),
        widest=max(tree.child_counts.max() for tree in trees),
        size=median(map(len, trees)),
        symbols=len({symbol for tree in trees for symbol in (*tree.words, *tree.tags)}),
        has_classes=bool(reader.task.stratify),
        has_node_classes=bool(at_nodes) and at_nodes <= set(map(str, corpus.labels)),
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
    return Default(
        bool(summary.vectors), "words with pretrained vectors", {"vectors": summary.vectors}
    )


def usual_defaults(summary: Summary, settings: Any) -> list[Default]:
    """The table of a task without ``defaults_for``. Its values were chosen on development data."""
    table = [pretrained_vectors(summary)]
    if summary.kind == "sentences" and summary.has_classes and summary.vectors:
        table += _for_sentences(summary, settings)
    if summary.kind == "trees":
        table += _for_trees(summary)
    are_dags, has_features = summary.kind == "dags", summary.corpus.info.feature_width > 0
    epochs = round(_STEPS / math.ceil(len(summary.corpus) / 32))
    return [
        *table,
        Default(
            has_features or are_dags,
            "DAGs" if are_dags else "nodes with numeric features",
            _WITH_FEATURES | {"epochs": min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS)},
        ),
        Default(are_dags, "DAGs", FOR_DAGS),
    ]


def _for_sentences(summary: Summary, settings: Any) -> list[Default]:
    """The rows for sentences, or pairs of them, that have classes and pretrained vectors."""
    count, are_single = len(summary.corpus), summary.corpus.info.arity == 1
    if count < _LEAST_SENTENCES:
        return []
    # Only these models have an LSTM over the words. To a cell, bidirectional is a downward pass.
    has_word_lstm = settings.model in ("tag-hyper", "lstm")
    are_few = are_single and count <= _MOST_FEW_SENTENCES
    has_phrases = are_single and summary.has_node_classes and hasattr(settings, "node_loss")
    return [
        Default(has_word_lstm, "sentences", _SENTENCES, (*_TUNED_ONLY, "cell")),
        Default(are_few, "few sentences", _FEW_SENTENCES, _TUNED_ONLY),
        Default(has_phrases, "labelled phrases", _LABELLED_PHRASES, _TUNED_ONLY),
    ]


def _for_trees(summary: Summary) -> list[Default]:
    """The rows for trees that are not sentences, such as formulas and programs."""
    count = len(summary.corpus)
    are_many = summary.has_classes and count >= _MANY
    # Where no relation says what a child is to its parent, its place does, as in (SUB a b).
    if not summary.has_attributes and summary.widest <= _MOST_ORDERED:
        has_few_symbols = summary.symbols <= _MOST_SYMBOLS
        are_formulas = has_few_symbols and summary.has_classes and count >= _LEAST_FORMULAS
        return [
            Default(True, "nodes with a few ordered children", {"cell": "binary"}),
            Default(are_formulas, "formulas", _FORMULAS, _TUNED_ONLY),
            Default(are_formulas and are_many, "many formulas", _MANY_FORMULAS, _TUNED_ONLY),
        ]
    is_large = summary.size >= _LARGE and summary.widest >= _WIDE
    are_programs = is_large and not summary.corpus.info.feature_width
    return [
        Default(True, "nodes with many or named children", {"cell": "child-sum"}),
        Default(are_programs, "large, wide trees", {"readout": "max"}, _TUNED_ONLY),
        Default(are_programs and are_many, "many large trees", _MANY_PROGRAMS, _TUNED_ONLY),
    ]
