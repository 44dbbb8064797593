"""What the encoder reads at each node: finding it in the training data, and its input layers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.vectors.sources import WordSource
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.models.architecture import Architecture
from dgl_treelstm.models.edges import EdgeInput
from dgl_treelstm.models.features import ScaledFeatures, survey_features
from dgl_treelstm.models.inputs import (
    BagInput,
    FeatureInput,
    JoinedInputs,
    NodeInput,
    SymbolInput,
    input_kinds,
)
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import with_names

from .batcher import trees_to_encode
from .facts import FIRST_PRESENT, Facts, Vocabularies
from .input_checks import listed
from .reader import Reader


def extended(known: Iterable[str], found: Iterable[str]) -> list[str]:
    """A vocabulary in which what an earlier model knew keeps its numbers."""
    return list(dict.fromkeys(chain(known, found)))


def _count_symbols(trees: Iterable[Graph]) -> dict[str, Counter[Any]]:
    """For each word, tag, relation, word of a bag and kind of edge, how many trees have it."""
    kinds = "words", "tags", "relations", "bags", "edge_relations"
    counts = {kind: Counter[Any]() for kind in kinds}
    for tree in trees:
        columns = tree.node_words, tree.tags, tree.relations or (), chain(*tree.bags or ())
        for counter, column in zip(
            counts.values(), (*columns, tree.edge_relations or ()), strict=True
        ):
            counter.update(dict.fromkeys(column).keys())
    for counter in counts.values():
        del counter[None]
    return counts


def survey_inputs(
    train: Corpus,
    reader: Reader,
    architecture: Architecture,
    words: WordSource,
    earlier: Facts | None,
    known: Vocabularies,
) -> tuple[Facts, Vocabularies]:
    """Choose what the encoder reads, and gather its vocabularies and the features' scales.

    ``earlier`` has the facts of a run that is resumed or started from, whose inputs and scales are
    kept. ``known`` has vocabularies to be extended.
    """
    counts = _count_symbols(tree for each in train for tree in trees_to_encode(each, reader))
    edge_kinds = list(counts.pop("edge_relations"))
    present = [kind for kind in counts if counts[kind]]
    present = input_kinds("+".join(present + ["features"] * bool(train.info.feature_width)))
    is_untagged = len(counts["tags"]) == 1
    words_suffice = not {"features", "bags"} & set(present) and (
        reader.parsing.kind == "sentences" or (is_untagged and present == ["words", "tags"])
    )
    # Words say all of a sentence, but not of one of its inner nodes.
    usual = ["words"] if words_suffice and not reader.task.per_node else present
    if earlier and earlier.inputs == FIRST_PRESENT:
        usual = [next(kind for kind in ("features", "words", "tags") if kind in present)]
    elif earlier:
        usual = input_kinds(earlier.inputs)
    kinds = architecture.choose_inputs(present, usual)
    if missing := [kind for kind in kinds if kind not in present]:
        raise InputError(
            f"the trees have no {missing[0]}; they have {', '.join(present)}. "
            "See --inputs, or a model such as --cell child-sum",
            train.info.name,
        )
    if "words" not in kinds and words.signature is not None:
        raise InputError(
            f"the model reads the trees' {' and '.join(kinds)}, so vectors do not apply; "
            "see --inputs"
        )
    reads_tags = architecture.reads_tags or "tags" in kinds
    unread = [kind for kind in present if kind not in kinds]
    unread = [kind for kind in unread if kind != "tags" or not (reads_tags or is_untagged)]
    _log_inputs(architecture, kinds, unread, words_suffice)

    # The commonest word always stays, so that a few examples still give a vocabulary.
    least = min(getattr(architecture, "min_count", 1), max(counts["words"].values(), default=0))
    has_words = "words" in kinds and words.has_vocabulary
    found: Vocabularies = {
        "words": [word for word, count in counts["words"].items() if has_words and count >= least],
        "tags": list(counts["tags"]),
    }
    found |= {kind: list(counts[kind]) for kind in kinds if kind in ("relations", "bags")}
    scales = earlier.feature_scales if earlier else None
    if "features" in kinds and earlier is None:
        scales = _feature_scales(train, reader)
    edge_scales = earlier.edge_feature_scales if earlier else None
    if architecture.reads_edges:
        found |= {"edge_relations": edge_kinds} if edge_kinds else {}
        if train.info.edge_feature_width and earlier is None:
            edge_scales = _feature_scales(train, reader, of_edges=True)
    elif edge_kinds or train.info.edge_feature_width:
        log.warning("the model does not read the edges' kinds and features; see --cell dagnn")
    facts = Facts(
        arity=len(reader.inputs_of(train[0])),
        text_inputs=train.info.text_inputs,
        parser=train.info.parser,
        inputs="+".join(kinds),
        reads_tags=reads_tags,
        vectors=words.signature,
        word_width=words.width if "words" in kinds else 0,
        feature_width=train.info.feature_width,
        feature_scales=scales,
        reads_edges=architecture.reads_edges,
        edge_feature_scales=edge_scales,
    )
    return facts, known | {kind: extended(known.get(kind, ()), found[kind]) for kind in found}


def _log_inputs(
    architecture: Architecture, kinds: Sequence[str], unread: Sequence[str], words_suffice: bool
) -> None:
    """Say what the model reads, and warn if it leaves something out that nobody asked it to."""
    if kinds != ["words"]:
        log.info("each node's input: %s", "+".join(kinds))
    message = f"the model does not read the trees' {' and '.join(unread)}"
    if unread and (words_suffice or getattr(architecture, "inputs", "") != "auto"):
        log.info(message)
    elif unread:
        flags = "" if "inputs" in architecture.idle() else "--inputs, or "
        log.warning("%s; see %s--cell child-sum", message, flags)


def _feature_scales(train: Corpus, reader: Reader, of_edges: bool = False) -> list[Values]:
    info = train.info
    names: Any = info.feature_names or [None] * info.feature_width
    examples = map(train.__getitem__, np.random.RandomState(0).permutation(len(train)))
    trees: Any = (tree for example in examples for tree in trees_to_encode(example, reader))
    matrices = (tree.features for tree in trees)
    if of_edges:
        names = info.edge_feature_names or [None] * info.edge_feature_width
        named = (with_names(tree, edge_feature_names=info.edge_feature_names) for tree in trees)
        matrices = (dag.edge_features for dag in named if dag.edge_features is not None)
    scales = survey_features(matrices, names)
    shown = [scale["name"] or f"column {n}" for n, scale in enumerate(scales, 1)]
    if logs := [name for name, scale in zip(shown, scales, strict=True) if scale["unit"]]:
        log.info("features on a log scale: %s", listed(logs))
    return scales


def unread_settings(facts: Facts, architecture: Architecture, words: WordSource) -> dict[str, str]:
    """The settings that these inputs leave unread, each with what it does not apply to."""
    kinds, unread = set(input_kinds(facts.inputs)), {}
    if not architecture.has_tag_width and not {"tags", "relations", "bags"} & kinds:
        unread["tag_width"] = "a model that reads no tags"
    if "bags" not in kinds:
        unread["bag_dropout"] = "a model that reads no bags"
    if not words.has_vocabulary:
        unread["min_count"] = "an hf: encoder"
    if "words" not in kinds:
        names = "word_width input_dropout word_dropout train_vectors min_count mark_repeats"
        unread |= dict.fromkeys(names.split(), "a model that reads no words")
    return unread


def input_layers(
    facts: Facts, vocabularies: Vocabularies, architecture: Any, words: WordSource
) -> NodeInput:
    """The module that gives each node its input vector, with the kinds side by side."""

    def layer(kind: str) -> NodeInput:
        if kind == "words":
            return words.module(Vocabulary(vocabularies["words"]), facts.word_width)
        if kind == "features":
            scales = facts.feature_scales
            return ScaledFeatures(scales) if scales else FeatureInput(facts.feature_width)
        sizes = len(vocabularies[kind]) + 1, architecture.tag_width
        if kind == "bags":
            return BagInput(*sizes, architecture.bag_dropout)
        return SymbolInput("tag_ids" if kind == "tags" else "relation_ids", *sizes)

    layers = {kind: layer(kind) for kind in input_kinds(facts.inputs)}
    return JoinedInputs(layers) if len(layers) > 1 else layers[facts.inputs]


def edge_layer(facts: Facts, vocabularies: Vocabularies) -> EdgeInput:
    """The module that gives each edge of a DAG its input vector."""
    kinds = vocabularies.get("edge_relations")
    return EdgeInput(len(kinds) + 1 if kinds else 0, facts.edge_feature_scales or ())
