"""The encoder's side of a task: what it reads of the trees, and their batches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch

from ..corpus.arrays import Corpus
from ..corpus.preparation import Preparation
from ..corpus.shapes import Shape, has_bare_leaves
from ..corpus.vocabulary import Vocabulary
from ..embeddings.collation import ids_tensor
from ..graphs.batching import Batch
from ..models.backbone import Backbone
from ..models.catalog import ENCODERS
from ..models.encoders.architecture import EncoderArchitecture, OwnEncoder
from ..models.encoders.cell_encoder import CellArchitecture
from ..models.inputs import FeatureInput, JoinedInputs, NodeInput, SymbolInput, input_kinds
from ..reading.examples import Example
from ..support.errors import InputError
from ..support.logs import log
from ..trees.tree import Tree
from .driver import Driver
from .encoded import GIVEN_NODES

#: In ``facts`` before the survey: the first of features, words and tags that the trees have.
ONE_INPUT = "one"


class EncodingDriver(Driver):
    architectures = ENCODERS
    own_architecture = OwnEncoder
    cell_architecture = CellArchitecture
    choices = ("inputs",)
    #: The task gets its trees as they were given, with the row of each of their nodes.
    per_node = False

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

    def survey(self, train: Corpus, whole: Corpus) -> None:
        seen: dict[str, dict[Any, None]] = {"words": {}, "tags": {}, "relations": {}}
        sentences = True
        for example in train:
            for tree in self.sources(example):
                seen["words"].update(dict.fromkeys(tree.node_words))
                seen["tags"].update(dict.fromkeys(tree.tags))
                seen["relations"].update(dict.fromkeys(tree.relations or ()))
                if sentences and None in tree.node_words:
                    sentences = tree.relations is None and not has_bare_leaves(tree)
        found = {kind: [item for item in seen[kind] if item is not None] for kind in seen}
        features = train.about["feature_width"]
        present = [kind for kind in found if found[kind]] + ["features"] * bool(features)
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
        if kinds != ["words"]:
            log.info("each node's input: %s", "+".join(kinds))
        self.extend_vocabulary(
            "words", found["words"] * ("words" in kinds and words.has_vocabulary)
        )
        self.extend_vocabulary("tags", found["tags"])
        if "relations" in kinds:
            self.extend_vocabulary("relations", found["relations"])
        self.facts |= {
            "arity": train.arity,
            "inputs": "+".join(kinds),
            "feature_width": features,
            "word_width": words.width if "words" in kinds else 0,
            "reads_tags": self.architecture.reads_tags or "tags" in kinds,
        }

    def _choose_inputs(self, present: list[str], sentences: bool) -> list[str]:
        architecture = self.architecture
        for inputs in (architecture.inputs, architecture.usual_inputs, self.facts.get("inputs")):
            if inputs == ONE_INPUT:
                return [next(kind for kind in ("features", "words", "tags") if kind in present)]
            if inputs not in ("auto", None):
                return input_kinds(inputs)
        if self.per_node:  # An inner node has no word, so its tag matters in sentences too.
            return present
        if "features" in present:
            return ["features"]
        # Words say all in a sentence, but not in a program, where ``+`` may be a mere tag.
        return ["words"] if sentences else present

    def idle(self) -> dict[str, str]:
        kinds, idle = self._kinds, {}
        if not self.architecture.has_tag_width and not {"tags", "relations"} & set(kinds):
            idle["tag_width"] = "a model that reads no tags"
        if "words" not in kinds:
            names = ("word_width", "input_dropout", "word_dropout", "train_vectors")
            idle |= dict.fromkeys(names, "a model that reads no words")
        return idle

    @cached_property
    def _kinds(self) -> list[str]:
        return input_kinds(self.facts["inputs"])

    @cached_property
    def _relations(self) -> Vocabulary:
        return Vocabulary(self.vocabularies["relations"])

    def _input(self, kind: str) -> NodeInput:
        if kind == "words":
            return self.word_input()
        if kind == "features":
            return FeatureInput(self.facts["feature_width"])
        key = "tag_ids" if kind == "tags" else "relation_ids"
        return SymbolInput(key, len(self.vocabularies[kind]) + 1, self.architecture.tag_width)

    def build_encoder(self) -> Backbone:
        parts = {kind: self._input(kind) for kind in self._kinds}
        inputs = JoinedInputs(parts) if len(parts) > 1 else parts[self._kinds[0]]
        encoder = self.architecture.build(inputs, len(self.collator.tags), self.setup.engine)
        self.facts["width"] = encoder.width
        return encoder

    def batch(self, examples: Sequence[Example]) -> Batch:
        width, trees = self.facts["feature_width"], []
        for example in examples:
            for tree in self.sources(example):
                if "features" in self._kinds and (
                    tree.features is None
                    or tree.features.shape[1] != width
                    or np.isnan(tree.features).any()
                ):
                    cause = f"the model reads {width} features at each node, with none missing"
                    raise InputError(cause, example.file, example.line)
                trees.append(self.architecture.edit(tree))
        batch = self.numbered(trees)
        if self.per_node:
            batch.data[GIVEN_NODES] = torch.tensor(self._given_nodes(examples))
        return batch

    def numbered(self, trees: Sequence[Tree]) -> Batch:
        """Of trees that have their final shape."""
        batch = self.collator(trees)
        if "relations" in self._kinds:
            relations: Any = chain.from_iterable(
                tree.relations or [None] * len(tree) for tree in trees
            )
            batch.data["relation_ids"] = ids_tensor(self._relations.ids(relations))
        return batch

    def _given_nodes(self, examples: Sequence[Example]) -> list[tuple[int, int, int]]:
        start, rows = 0, list[tuple[int, int, int]]()
        for example in examples:
            trace = self._shape.trace(example.inputs[0])
            places = [0] * len(trace.nodes)
            for children in example.inputs[0].children:
                for place, child in enumerate(children, 1):
                    places[child] = place
            rows += zip((start + node for node in trace.nodes), places, trace.merged, strict=True)
            start += len(trace.tree)
        return rows
