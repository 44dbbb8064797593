"""Trees as targets: reading them, and numbering them for a decoder."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.kinds import kind_of_targets
from dgl_treelstm.data.parsing.prefix import are_prefix
from dgl_treelstm.data.preparation import Preparation, as_given
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.reader import Column, Reader
from dgl_treelstm.trees.tree import Tree

from .name_dropout import hide_words, names_to_hide
from .notations import Sentences, Trees, notation

_BARE_WORDS = re.compile(r"[a-z0-9_'/ -]+")
#: Fewer sources may lack capitals and punctuation by chance.
_LEAST_BARE = 100


class Target(NamedTuple):
    """The tree that a model should generate."""

    tree: Tree
    #: The target as the user wrote it, if that was text and is still known.
    text: str | None


class Targets(NamedTuple):
    """The targets of a batch of examples."""

    #: In the form that the decoder grows, with the numbers that teacher forcing needs.
    batch: Batch
    given: Sequence[Target]

    def to(self, device: Any) -> Targets:
        """With the batch on the device."""
        return self._replace(batch=self.batch.to(device))


def _target_of(example: Example) -> Target:
    given = as_given(example, -1)
    return Target(example.inputs[-1], given if isinstance(given, str) else None)


class TargetReader(Reader):
    """Reads examples whose first tree is the source, and whose last is the target."""

    encoded_count = 1

    def targets_of(self, example: Example) -> list[Any]:
        return [_target_of(example)]

    def target_columns(self, corpus: Corpus) -> list[Sequence[Any]]:
        return [Column(corpus, _target_of)]


class ReconstructionReader(TargetReader):
    """Reads single trees, which are binarised if they are wider than the decoder."""

    def columns_wanted(self, labelled: bool) -> Needs:
        return Needs("one")

    def for_model(self, architecture: Any, learned: Values) -> Reader:
        most = self.settings.max_children
        if learned:
            most = max(2, *(children for children, _ in learned["shapes"]))
        most = min(most, getattr(architecture.chosen_encoder, "max_children", None) or most)
        return replace(self, shape=Shape("phrases", most, data_kind=self.parsing.kind))


class TranslationReader(TargetReader):
    """Reads pairs of a source and a target, whose notation the first pairs decide."""

    @property
    def notation(self) -> Sentences | Trees:
        """How the targets are written."""
        return notation(self.settings, self.parsing.operators)

    def columns_wanted(self, labelled: bool) -> Needs:
        return Needs("translation" if labelled else "source")

    def choices(self, examples: Sequence[Example]) -> Values:
        values, sources = {}, [example.inputs[0] for example in examples]
        if self.settings.targets == "auto":
            values["targets"] = kind_of_targets(examples, self.parsing.operators)
        is_text = 2 * sum(isinstance(source, Tree) for source in sources) <= len(sources)
        if is_text and self.parsing.uses_spacy and are_prefix(sources, self.parsing.operators):
            values["parser"] = "prefix"
        elif values.get("targets", self.settings.targets) != "sentences" and self._are_bare(
            sources
        ):
            values["parser"] = "brackets"
        return values

    def _are_bare(self, sources: Sequence[Any]) -> bool:
        """Whether English's parser would get no capital and no punctuation, as in stemmed text."""
        parsing = self.parsing
        return (
            (parsing.parser, parsing.lang, parsing.tokenizer) == ("spacy", "en", "auto")
            and len(sources) >= _LEAST_BARE
            and all(isinstance(text, str) and _BARE_WORDS.fullmatch(text) for text in sources)
        )

    def for_model(self, architecture: Any, learned: Values) -> Reader:
        """A sentence loses nothing but tags with its unary chains. Any other tree keeps them."""
        kind = self.parsing.kind
        if kind == "trees" and getattr(architecture.chosen_encoder, "min_children", 1) <= 1:
            return replace(self, shape=Shape("phrases", 2, data_kind=kind))
        always_merges = self.reading.reading_version == 1
        return replace(
            self, shape=Shape("binary", data_kind="sentences" if always_merges else kind)
        )

    def preparations(self) -> list[Preparation]:
        (source,) = super().preparations()
        return [source, self.notation.preparation(source)]

    @property
    def fewest_to_split(self) -> int:
        """Of a handful of forms, none can be spared."""
        return 0 if self.settings.targets == "sentences" else 10


@dataclass(frozen=True)
class TargetCollator:
    """A generating task's ``prepare_batch``. It marks what may be copied, and batches targets."""

    labels: NodeLabels
    #: Brings a target into the form that the decoder grows, unless it has that already.
    to_decoded: Callable[[Tree], Tree] | None
    #: For each word, how like a name it is; see :mod:`name_dropout`.
    name_shares: dict[str, float]

    def __call__(
        self, source: Batch, targets: Sequence[Target] = (), *, seed: int | None
    ) -> tuple[Any, ...]:
        labels, copies = self.labels, []
        if labels.can_copy is not None:
            hidden: list[set[str]] = [set()] * len(source)
            if seed is not None:
                hidden = names_to_hide(source.trees, self.name_shares, seed)
                hide_words(source, hidden)
            copies = list(map(labels.copies, source.trees, hidden))
            source = labels.annotate_source(source, copies)
        if not targets:
            return (source,)
        trees = [self.to_decoded(tree) if self.to_decoded else tree for tree, _ in targets]
        is_source = all(map(operator.is_, trees, source.trees))
        batch = labels.annotate(source if is_source else Batch(trees), copies)
        return source, Targets(batch, targets)
