"""The encoder's side of a task: what it reads of the trees, and their batches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch

from dgl_treelstm.data.collator import ids_tensor
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.kinds import trees_among
from dgl_treelstm.data.preparation import Preparation
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.shapes import Shape, given_nodes
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.catalog import ENCODERS
from dgl_treelstm.models.encoders.architecture import EncoderArchitecture, OwnEncoder
from dgl_treelstm.models.encoders.cell_encoder import CellArchitecture
from dgl_treelstm.models.features import ScaledFeatures, narrowed, survey_features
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
from dgl_treelstm.trees.tree import Tree

from . import suiting
from .driver import Driver, Setup
from .encoded import GIVEN_NODES
from .novelties import Novelties, listed

#: In ``facts`` before the survey: the first of features, words and tags that the trees have.
ONE_INPUT = "one"


class EncodingDriver(Driver):
    architectures = ENCODERS
    own_architecture = OwnEncoder
    cell_architecture = CellArchitecture
    choices = ("data_kind", "inputs", "feature_scales")
    #: The task gets its trees as they were given, with the row of each of their nodes.
    per_node = False

    def __init__(self, setup: Setup, vocabularies: dict[str, list[str]], facts: Values) -> None:
        super().__init__(setup, vocabularies, facts)
        self._novelties = Novelties()

    @property
    def architecture(self) -> EncoderArchitecture:
        architecture: EncoderArchitecture = self.setup.architecture
        return architecture

    def sides(self) -> list[Preparation]:
        architecture = self.architecture
        wants_tags = architecture.reads_tags or "tags" in architecture.inputs.lower()
        return [
            self.preparation(architecture.shape, wants_tags=wants_tags, keeps_given=self.per_node)
        ]

    @cached_property
    def _shape(self) -> Shape:
        return self.sides()[0].shape

    def sources(self, example: Example) -> Sequence[Tree]:
        return [self._shape.apply(example.inputs[0])] if self.per_node else example.inputs

    def suited_model(self, examples: Sequence[Example]) -> Values:
        if self.facts["data_kind"] == "sentences":
            return {}
        given = [each for example in examples for each in example.inputs]
        return suiting.model_for(trees_among(given, self.preparation(Shape())))

    def suited_settings(self, corpus: Corpus) -> Values:
        return suiting.settings_for(corpus)

    def survey(self, train: Corpus, whole: Corpus) -> None:
        seen: dict[str, dict[Any, None]] = {"words": {}, "tags": {}, "relations": {}, "bags": {}}
        for example in train:
            for tree in self.sources(example):
                seen["words"].update(dict.fromkeys(tree.node_words))
                seen["tags"].update(dict.fromkeys(tree.tags))
                seen["relations"].update(dict.fromkeys(tree.relations or ()))
                seen["bags"].update(dict.fromkeys(chain.from_iterable(tree.bags or ())))
        found = {kind: [item for item in seen[kind] if item is not None] for kind in seen}
        features = train.about["feature_width"]
        present = [kind for kind in found if found[kind]] + ["features"] * bool(features)
        present = input_kinds("+".join(present))
        only_words = present == ["words", "tags"] and len(found["tags"]) == 1
        sentences = self.facts["data_kind"] == "sentences" or only_words
        sentences = sentences and not {"features", "bags"} & set(present)
        kinds = self._choose_inputs(present, sentences)
        if missing := [kind for kind in kinds if kind not in present]:
            raise InputError(
                f"the trees have no {missing[0]}; they have {', '.join(present)}. "
                "See --inputs, or a model such as --cell child-sum",
                train.about["name"],
            )
        words = self.setup.words
        if "words" not in kinds and words.signature is not None:
            raise InputError(
                f"the model reads the trees' {' and '.join(kinds)}, so vectors do not apply; "
                "see --inputs"
            )
        reads_tags = self.architecture.reads_tags or "tags" in kinds
        if kinds != ["words"]:
            log.info("each node's input: %s", "+".join(kinds))
        read = {*kinds, *["tags"] * (reads_tags or len(found["tags"]) == 1)}
        if unread := [kind for kind in present if kind not in read]:
            is_meant = sentences or self.architecture.inputs != "auto"
            flags = "--inputs, or " * ("inputs" not in self.architecture.idle())
            (log.info if is_meant else log.warning)(
                "the model does not read the trees' %s%s",
                " and ".join(unread),
                f"; see {flags}--cell child-sum" * (not is_meant),
            )
        self.extend_vocabulary(
            "words", found["words"] * ("words" in kinds and words.has_vocabulary)
        )
        self.extend_vocabulary("tags", found["tags"])
        for kind in ("relations", "bags"):
            if kind in kinds:
                self.extend_vocabulary(kind, found[kind])
        if "feature_scales" not in self.facts:
            self.facts["feature_scales"] = self._scales(train) if "features" in kinds else None
        self.facts |= {
            "arity": train.arity,
            "inputs": "+".join(kinds),
            "feature_width": features,
            "word_width": words.width if "words" in kinds else 0,
            "reads_tags": reads_tags,
        }

    def _scales(self, train: Corpus) -> list[Values]:
        names = train.about["feature_names"] or [None] * train.about["feature_width"]
        examples = map(train.__getitem__, np.random.RandomState(0).permutation(len(train)))
        trees: Any = (tree for example in examples for tree in self.sources(example))
        scales = survey_features((tree.features for tree in trees), names)
        shown = [scale["name"] or f"column {n}" for n, scale in enumerate(scales, 1)]
        if logs := [name for name, scale in zip(shown, scales, strict=True) if scale["unit"]]:
            log.info("features on a log scale: %s", listed(logs))
        return scales

    def _choose_inputs(self, present: list[str], sentences: bool) -> list[str]:
        architecture = self.architecture
        for inputs in (architecture.inputs, architecture.usual_inputs, self.facts.get("inputs")):
            if inputs == ONE_INPUT:
                return [next(kind for kind in ("features", "words", "tags") if kind in present)]
            if inputs not in ("auto", None):
                return input_kinds(inputs)
        # Words say all of a sentence, but not of one of its inner nodes.
        return ["words"] if sentences and not self.per_node else present

    def idle(self) -> dict[str, str]:
        kinds, idle = self._kinds, {}
        if not self.architecture.has_tag_width and not {"tags", "relations", "bags"} & set(kinds):
            idle["tag_width"] = "a model that reads no tags"
        if "bags" not in kinds:
            idle["bag_dropout"] = "a model that reads no bags"
        if "words" not in kinds:
            names = ("word_width", "input_dropout", "word_dropout", "train_vectors")
            idle |= dict.fromkeys(names, "a model that reads no words")
        return idle

    @cached_property
    def _kinds(self) -> list[str]:
        return input_kinds(self.facts["inputs"])

    @cached_property
    def _symbols(self) -> dict[str, Vocabulary]:
        kinds = {"relations", "bags"} & set(self._kinds)
        return {kind: Vocabulary(self.vocabularies[kind]) for kind in kinds}

    def _input(self, kind: str) -> NodeInput:
        if kind == "words":
            return self.word_input()
        if kind == "features":
            scales = self.facts["feature_scales"]
            return ScaledFeatures(scales) if scales else FeatureInput(self.facts["feature_width"])
        sizes = len(self.vocabularies[kind]) + 1, self.architecture.tag_width
        if kind == "bags":
            return BagInput(*sizes, self.architecture.bag_dropout)
        return SymbolInput("tag_ids" if kind == "tags" else "relation_ids", *sizes)

    def build_encoder(self) -> Backbone:
        self._shape  # noqa: B018  It needs the user's code, which a worker does not get.
        parts = {kind: self._input(kind) for kind in self._kinds}
        inputs = JoinedInputs(parts) if len(parts) > 1 else parts[self._kinds[0]]
        encoder = self.architecture.build(inputs, len(self.collator.tags), self.setup.engine)
        self.facts["width"] = encoder.width
        return encoder

    def batch(self, examples: Sequence[Example]) -> Batch:
        trees = [tree for example in examples for tree in self._trees_to_read(example)]
        batch = self.numbered(trees)
        if self.facts["reads_tags"] and not batch.data["tag_ids"].all():
            self._novelties.of_tags(trees, self.collator.tags)
        if self.per_node:
            batch.data[GIVEN_NODES] = torch.tensor(
                given_nodes(self._shape, (each.inputs[0] for each in examples))
            )
        return batch

    def _trees_to_read(self, example: Example) -> list[Tree]:
        edit, matched = self.architecture.edit, self._novelties.matched
        try:
            return [edit(matched(tree, self.facts)) for tree in self.sources(example)]
        except InputError as error:
            raise InputError(error.cause, example.file, example.line) from None

    def numbered(self, trees: Sequence[Tree]) -> Batch:
        """Of trees that have their final shape."""
        batch = self.collator(trees)
        if (scales := self.facts["feature_scales"]) and any("origin" in each for each in scales):
            features = np.concatenate([np.asarray(tree.features) for tree in trees])
            batch.data["features"] = narrowed(features, scales)
        if "relations" in self._kinds:
            relations: Any = chain.from_iterable(
                tree.relations or [None] * len(tree) for tree in trees
            )
            batch.data["relation_ids"] = ids_tensor(self._symbols["relations"].ids(relations))
        if "bags" in self._kinds:
            bags = [bag for tree in trees for bag in tree.bags or [()] * len(tree)]
            batch.data["bag_ids"] = ids_tensor(self._symbols["bags"].ids(chain.from_iterable(bags)))
            batch.data["bag_nodes"] = ids_tensor(n for n, bag in enumerate(bags) for _ in bag)
        return batch
