"""What the tasks that generate a tree share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.search.hypotheses import Generated, Search
from dgl_treelstm.models.transducers.architecture import TransducerArchitecture
from dgl_treelstm.models.transducers.transducer import Transducer
from dgl_treelstm.models.transducers.tree2tree import OwnSource
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.driver import Driver, Inputs, Row
from dgl_treelstm.tasks.objectives import mean_loss
from dgl_treelstm.trees.tree import Tree

from .constraints import Constraints

GENERATING: Values = {"batch_size": 64, "schedule": "linear", "clip": 5.0, "learning_rate": 2e-3}


class GeneratingDriver(Driver):
    own_architecture = OwnSource

    network: Transducer

    @property
    def architecture(self) -> TransducerArchitecture:
        architecture: TransducerArchitecture = self.setup.architecture
        return architecture

    def sources(self, example: Example) -> Sequence[Tree]:
        return example.inputs[:1]

    @property
    def is_nested(self) -> bool:
        """Whether targets were prepared by :mod:`dgl_treelstm.trees.nesting`."""
        return False

    def can_copy(self) -> Callable[[str], bool] | None:
        """Tells the source words that the decoder may copy, if it copies."""
        return None

    def constraints(self) -> Constraints | None:
        """The grammar that outputs keep to, if there is one."""
        return None

    def target(self, example: Example) -> Tree:
        """In the form that the decoder grows."""
        target: Tree = example.inputs[-1]
        return target if self.is_nested else self.architecture.to_decoded(target)

    def survey(self, train: Corpus, whole: Corpus) -> None:
        seen: dict[str, dict[Any, None]] = {
            name: {} for name in ("words", "tags", "target_words", "target_tags")
        }
        shapes: set[tuple[int, bool]] = set()
        sources_with = Counter[str]()
        for example in train:
            source, target = example.inputs[0], self.target(example)
            sources_with.update(dict.fromkeys(filter(None, source.node_words), 1))
            seen["tags"].update(dict.fromkeys(source.tags))
            counts = target.child_counts.tolist()
            for tag, word, count in zip(target.tags, target.node_words, counts, strict=True):
                seen["target_words" if word else "target_tags"][word or tag] = None
                shapes.add((count, word is not None))
        words, has_words = self.setup.words, bool(sources_with)
        if not has_words and not self.architecture.reads_tree:
            raise InputError(
                "a sequence model needs words, and these trees have none", train.about["name"]
            )
        if words.has_vocabulary:
            # The commonest word always stays, so that a few examples still give a vocabulary.
            least = min(self.architecture.min_count, max(sources_with.values(), default=0))
            seen["words"] = dict.fromkeys(word for word, n in sources_with.items() if n >= least)
        for name, items in seen.items():
            self.extend_vocabulary(name, items)
        self.facts |= {
            "shapes": [list(shape) for shape in sorted(shapes)],
            "word_width": words.width if has_words else 0,
            "width": self.architecture.hidden_width,
            "reads_tags": self.architecture.reads_tree,
        }

    def idle(self) -> dict[str, str]:
        names = ("vectors", "word_width", "input_dropout", "word_dropout", "train_vectors")
        if not self.facts["word_width"]:
            return dict.fromkeys((*names, "min_count", "mark_repeats"), "trees without words")
        return {} if self.setup.words.has_vocabulary else {"min_count": "an hf: encoder"}

    @cached_property
    def node_labels(self) -> NodeLabels:
        return NodeLabels(
            Vocabulary(self.vocabularies["target_tags"]),
            Vocabulary(self.vocabularies["target_words"]),
            self.facts["shapes"],
            self.is_nested,
            self.can_copy(),
        )

    def row_names(self) -> dict[str, list[Hashable]]:
        labels = self.node_labels
        names: list[Hashable] = [("tag", tag) for tag in (None, *labels.tags)]
        names += [("word", word) for word in (None, *labels.words)]
        shapes: list[Hashable] = [labels.describe(shape) for shape in range(labels.shape_count)]
        return {
            "decoder.embedding": names,
            "decoder.shape_head.weight": shapes,
            "decoder.shape_head.bias": shapes,
            "decoder.shapes.weight": [None, *shapes],
        }

    def build(self) -> Transducer:
        return self.architecture.build(
            self.node_labels,
            self.word_input() if self.facts["word_width"] else None,
            len(self.collator.tags),
            self.setup.settings.dropout,
            self.setup.engine,
        )

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        source = self.batch(examples)
        same = len(examples[0].inputs) == 1
        return source, self.node_labels.annotate(
            source if same else Batch(map(self.target, examples))
        )

    def _own_losses(self, logits: Tensor, right: Tensor) -> Tensor:
        return mean_loss(self.setup.code.loss, logits, right).float().expand(len(right))

    def loss(self, *inputs: Any) -> Tensor:
        settings = self.setup.settings
        structure, content = self.network(
            *inputs,
            settings.label_smoothing if self.network.training else 0.0,
            None if self.setup.code.loss is None else self._own_losses,
        )
        loss: Tensor = structure.sum() + settings.content_weight * content.sum()
        return loss / len(inputs[0])

    def for_development(self, select: str) -> Self:
        """Greedy, as a beam would take longer than the epoch."""
        return self.with_setup(
            replace(self.setup, settings=replace(self.setup.settings, beam=1, n_best=0))
        )

    def generate(
        self, examples: Sequence[Example], sampler: torch.Generator | None = None
    ) -> list[list[Generated]]:
        """For each example, the best trees first."""
        settings = self.setup.settings
        if sampler is not None and settings.n_best:
            raise InputError("a sample is one tree, so n_best does not apply to it")
        constraints = self.constraints()
        results = self._search(examples, constraints, sampler)
        overruled = [at for at, ranked in enumerate(results) if ranked[0].overruled]
        if overruled and constraints and constraints.gathered.yields and sampler is None:
            again = self._search([examples[at] for at in overruled], constraints.without_counts())
            for at, ranked in zip(overruled, again, strict=True):
                results[at] = ranked
        return results

    def _search(
        self,
        examples: Sequence[Example],
        constraints: Constraints | None,
        sampler: torch.Generator | None = None,
    ) -> list[list[Generated]]:
        """One search that keeps to the constraints, as far as the limits leave it a tree."""
        settings, forbid = self.setup.settings, self.setup.code.forbid
        search = Search(
            labels=self.node_labels,
            depth_first=self.architecture.left_context,
            width=max(settings.beam, settings.n_best) if sampler is None else 1,
            max_nodes=settings.max_nodes,
            max_depth=settings.max_depth,
            length_penalty=settings.length_penalty,
            results=max(settings.n_best, 1),
            engine=self.network.engine,
            forbid=forbid,
            syntax=constraints.in_force.syntax if constraints and forbid else None,
        )
        results: list[list[Generated]] = [[] for _ in examples]
        left = list(range(len(examples)))
        for tries, grammar in enumerate(constraints.automata() if constraints else [None]):
            source = self.batch([examples[at] for at in left]).to(self.setup.device)
            found = self.network.generate(source, replace(search, grammar=grammar), sampler)
            for at, ranked in zip(left, found, strict=True):
                results[at] = [x._replace(truncated=x.truncated or tries > 0) for x in ranked]
            if not (left := [at for at in left if not results[at]]) or forbid:
                break
        if left:
            cause = "forbid left no tree that is whole" if forbid else "no tree has any chance"
            first = examples[left[0]]
            raise InputError(f"{cause}; a wider beam may find one", first.file, first.line)
        if self.is_nested:
            return results
        return [
            [each._replace(tree=self.architecture.from_decoded(each.tree)) for each in ranked]
            for ranked in results
        ]

    def written(self, grown: Tree) -> Row:
        return {"tree": grown.to_brackets(), "text": " ".join(grown.words)}

    def predict(
        self, examples: Sequence[Example], sampler: torch.Generator | None = None
    ) -> list[Row]:
        return list(map(self.row, self.generate(examples, sampler)))

    def row(self, ranked: list[Generated]) -> Row:
        rows = [
            self.written(each.tree) | {"score": each.score, "truncated": each.truncated}
            for each in ranked
        ]
        best = rows[0] | ({"overruled": True} if ranked[0].overruled else {})
        if not self.setup.settings.n_best:
            return best
        return best | {"n_best": [row | {"probability": math.exp(row["score"])} for row in rows]}

    def log_probabilities(self, examples: Sequence[Example]) -> list[float]:
        """Of each example's target."""
        batches = (batch.to(self.setup.device) for batch in self.collate(examples))
        return self.network.score(*batches).tolist()

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        encoded = self.network.encoder(batch, self.network.engine)
        return encoded.h, encoded.nodes
