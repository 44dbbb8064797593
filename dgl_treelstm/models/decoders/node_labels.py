"""What a decoder chooses at each node, as numbers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray

from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.trees.nesting import Piece, child_count
from dgl_treelstm.trees.tree import UNTAGGED, Tree, trusted_tree
from dgl_treelstm.trees.validation import check_size

#: The label of each word that may be copied from one source.
Copies = dict[str, int]


def _copy_labels(batch: Batch, copies: Sequence[Copies]) -> NDArray[np.int64]:
    """For each node of a batch, the label of its word among its tree's copies, or -1."""
    pairs = zip(batch.trees, copies, strict=True)
    return np.array([own.get(word or "", -1) for tree, own in pairs for word in tree.node_words])


class NodeLabels:
    """The numbering of all that a decoder can choose at a node.

    A node's *shape* is its number of children and whether it has a word. Its *label* is that word,
    or else its tag; words are numbered after the tags.

    Args:
        shapes: The ``(children, has a word)`` pairs that may be generated.
        nested: The trees are those of :mod:`dgl_treelstm.trees.nesting`: a tag has a fixed number
            of children, and depth is counted in open brackets.
        can_copy: Which source words may be copied, if any. A source's unknown words are numbered
            after the known ones.
    """

    def __init__(
        self,
        tags: Vocabulary,
        words: Vocabulary,
        shapes: Iterable[Sequence[int]],
        nested: bool = False,
        can_copy: Callable[[str], bool] | None = None,
    ) -> None:
        self.tags, self.words, self.nested = tags, words, nested
        self.can_copy = can_copy if words.items else None
        pairs = sorted((children, bool(worded)) for children, worded in shapes)
        self.max_children = max(2, *(children for children, _ in pairs))
        #: The numbers of the shapes that may be generated.
        self.allowed = [children + (self.max_children + 1) * worded for children, worded in pairs]
        self.shape_count = (self.max_children + 1) * (2 if words.items else 1)

    def __len__(self) -> int:
        return len(self.tags) + len(self.words)

    def describe(self, shape: int) -> tuple[int, bool]:
        """A shape's number of children, and whether its label is a word."""
        return shape % (self.max_children + 1), shape > self.max_children

    @cached_property
    def fitting_tags(self) -> list[list[int]]:
        """In a nested tree, the tags that a node with 0, 1 or 2 children may have."""
        counts = list(enumerate(map(child_count, self.tags), 1))
        return [[tag for tag, own in counts if own == count] for count in range(3)]

    @cached_property
    def _marks(self) -> Copies:
        """The label that pointing at each punctuation mark of a source gives.

        A form's marks carry their spaces, so this is the mark's first known spelling.
        """
        labels = reversed(list(enumerate(self.words, len(self.tags) + 1)))
        can_copy = self.can_copy or bool
        return {word.strip(): label for label, word in labels if not can_copy(word)}

    def copies(self, source: Tree, hidden: Collection[str] = ()) -> Copies:
        """The label of each word that may be copied from a source. ``hidden`` words count as
        unknown.
        """
        if self.can_copy is None:
            return {}
        distinct = dict.fromkeys(filter(None, source.node_words))
        words = list(filter(self.can_copy, distinct))
        known = {
            word: len(self.tags) + number
            for word, number in zip(words, self.words.ids(words), strict=True)
            if number and word not in hidden
        }
        unknown = (word for word in words if word not in known)
        known |= {word: self._marks[word] for word in distinct if word in self._marks}
        return known | {word: label for label, word in enumerate(unknown, len(self))}

    def unknown_words(self, source: Tree) -> list[str]:
        """The words of a source that can only be copied, in the order of their labels."""
        return [word for word, label in self.copies(source).items() if label >= len(self)]

    def piece(self, label: int, unknown: Sequence[str] = ()) -> Piece:
        """What a label writes. ``unknown`` are the source's words that have no label."""
        if label >= len(self):
            return Piece(unknown[label - len(self)], True)
        if label < len(self.tags):
            return Piece(self.tags.items[label - 1])
        return Piece(self.words.items[label - len(self.tags) - 1], True)

    @cached_property
    def pieces(self) -> list[Piece | None]:
        """What each label writes; None for the unknown tag and the unknown word."""
        unknown = (0, len(self.tags))
        return [None if label in unknown else self.piece(label) for label in range(len(self))]

    def tree(self, nodes: Iterable[tuple[int, int, int]], unknown: Sequence[str]) -> Tree:
        """The tree of some nodes, each given as its number, its parent's and its label.

        Later siblings come first, and the root's parent is 0.
        """
        below: dict[int, list[tuple[int, int]]] = {}
        for number, parent, label in nodes:
            below.setdefault(parent, []).append((number, label))
        # Taking the last child first gives the reverse of post-order.
        parents, pieces, stack = list[int](), [], [(-1, *below[0][0])]
        while stack:
            parent, number, label = stack.pop()
            stack += [(len(parents), *child) for child in below.get(number, [])[::-1]]
            parents.append(parent)
            pieces.append(self.piece(label, unknown))
        check_size(size := len(parents))
        return trusted_tree(
            np.array([size - 1 - parent for parent in parents[:0:-1]] + [-1], np.int32),
            tuple(UNTAGGED if is_word else text for text, is_word in pieces[::-1]),
            tuple(text if is_word else None for text, is_word in pieces[::-1]),
        )

    def annotate_source(self, batch: Batch, copies: Sequence[Copies]) -> Batch:
        """Add to ``batch.data`` the label that copying each node of the sources gives."""
        labels = batch.data["copy_labels"] = torch.from_numpy(_copy_labels(batch, copies))
        batch.data["unknown_numbers"] = labels - len(self)
        return batch

    def annotate(self, batch: Batch, copies: Sequence[Copies] = ()) -> Batch:
        """Add what teacher forcing needs to ``batch.data``."""
        words = list(chain.from_iterable(tree.node_words for tree in batch.trees))
        worded = np.array([word is not None for word in words]) & bool(self.words.items)
        tags = np.array(self.tags.ids(chain.from_iterable(tree.tags for tree in batch.trees)))
        labels = np.where(
            worded, np.array(self.words.ids(word or "" for word in words)) + len(self.tags), tags
        )
        if copies:
            labels = np.maximum(labels, _copy_labels(batch, copies))
        degrees = np.concatenate([tree.child_counts for tree in batch.trees])
        shapes = degrees + (self.max_children + 1) * worded

        # What came just before each node in pre-order, and the latest word. At a root, 0.
        sizes = np.array([len(tree) for tree in batch.trees])
        starts = np.repeat(sizes.cumsum() - sizes, sizes)
        order = np.argsort(batch.chain("pre-order").rows.numpy())
        places = np.arange(len(order))
        latest = np.roll(np.maximum.accumulate(np.where(worded[order], places, -1)), 1)
        before = np.zeros((len(order), 3), np.int64)
        before[order, 0] = np.roll(labels[order], 1)
        before[order, 1] = np.roll(shapes[order], 1) + 1
        before[order, 2] = labels[order][latest] * (latest >= starts)
        before[order[starts]] = 0
        columns = {
            "labels": labels,
            "shapes": shapes,
            "before": before,
            "word_nodes": np.flatnonzero(worded),
            "tag_nodes": np.flatnonzero(~worded),
        }
        batch.data.update({name: torch.from_numpy(column) for name, column in columns.items()})
        return batch
