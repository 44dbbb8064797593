"""TagHyperTreeLSTM (Xu, Wang, Wu and Lin), section 3."""

from __future__ import annotations

import random
import zlib

import torch
from torch import Tensor, nn

from dgl_treelstm.cells import HypernetworkCell, LeafLSTMCell, RowScaledCell
from dgl_treelstm.data.vectors.presence import faded_if_explaining
from dgl_treelstm.data.vectors.words import SMALL
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.dispatch import propagate
from dgl_treelstm.engines.fields import Field, Lookup, dense
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.chains import run_lstm
from dgl_treelstm.models.inputs import NodeInput
from dgl_treelstm.models.settings import TagHyperSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.tree import Tree, retagged

from .architecture import EncoderArchitecture


class TagHyperTreeLSTM(Backbone):
    """Three sweeps: a hypernetwork over the tags, an LSTM over the words, and the encoder that
    composes the LSTM's states with weights that the hypernetwork scales.

    Args:
        words: The word vectors, such as a :class:`WordEmbedding`.
        tags: The size of the tag vocabulary.
        hidden_width: The width of the leaf LSTM and of the encoder.
        tag_width: The width of the tags' embeddings and of the hypernetwork.
        hyper_input: ``tags``; or table 6's ``words`` and ``both``; or ``none`` for no hypernetwork.
        leaf_lstm: If false, leaves get ``[h; c] = tanh(V v + a)`` from their word alone.
        bidirectional: Add the states of a second leaf LSTM, which reads the words backwards.
        candidate: ``tanh``, or ``sigmoid`` as equation 17 is printed.
        unit_scale: Start ``b_d`` at 1, so that the encoder begins as a plain TreeLSTM.
        readout: How node states become one vector; see :class:`Readout`.
        engine: What runs the cells; see :func:`propagate`. It may be changed at any time.

    Called on a batch of binary trees from a :class:`Collator`, it returns ``(trees,
    hidden_width)``.
    """

    min_children = max_children = 2

    def __init__(
        self,
        *,
        words: NodeInput,
        tags: int,
        hidden_width: int = 100,
        tag_width: int = 50,
        hyper_input: str = "tags",
        leaf_lstm: bool = True,
        bidirectional: bool = False,
        candidate: str = "tanh",
        unit_scale: bool = True,
        readout: str = "root",
        engine: str = "auto",
    ) -> None:
        super().__init__(hidden_width, readout, engine)
        widths = {
            "tags": tag_width,
            "words": words.width,
            "both": tag_width + words.width,
            "none": 0,
        }
        if hyper_input not in widths:
            raise InputError(f"hyper_input is one of {', '.join(widths)}, not {hyper_input!r}")
        self.words, self.hyper_input = words, hyper_input
        if hyper_input in ("tags", "both"):
            self.tags = nn.Parameter(torch.empty(tags, tag_width).uniform_(-SMALL, SMALL))
        if hyper_input != "none":
            self.hypernetwork = HypernetworkCell(
                input_width=widths[hyper_input], hidden_width=tag_width
            )
        self.leaves = (
            LeafLSTMCell(input_width=words.width, hidden_width=hidden_width)
            if leaf_lstm
            else nn.Linear(words.width, 2 * hidden_width)
        )
        self.composer = RowScaledCell(
            input_width=1 if hyper_input == "none" else tag_width,
            hidden_width=hidden_width,
            candidate=candidate,
        )
        if unit_scale:
            nn.init.ones_(self.composer.scaling.bias)
        self.backwards = (
            LeafLSTMCell(input_width=words.width, hidden_width=hidden_width)
            if bidirectional and leaf_lstm
            else None
        )

    def node_states(self, batch: Batch) -> Tensor:
        """The encoder's h at each row of a collated batch, ``(nodes, hidden_width)``."""
        words = self.words.lookup(batch)
        hyper = self._hyper_states(batch, words)  # First sweep, up the tags: (9), (10)
        leaves = self._leaf_states(batch, words)  # Second sweep, along the words: (11), (12)
        fields = {"x": hyper, **leaves}  # Third sweep, up the trees: (13)-(20)
        return propagate(batch, self.composer, fields, engine=self.engine)["h"]

    def _hyper_states(self, batch: Batch, words: Lookup) -> Tensor:
        """The hypernetwork's state ĥ at every node."""
        if self.hyper_input == "none":
            return words.table.new_zeros(batch.num_nodes, 1)
        x = self._hyper_inputs(batch, words)
        start = self.hypernetwork.initial_state(x.table)  # Once for each distinct input.
        fields = {key: Lookup(table, x.rows) for key, table in start.items()}
        return propagate(batch, self.hypernetwork, fields, engine=self.engine)["h"]

    def _hyper_inputs(self, batch: Batch, words: Lookup) -> Lookup:
        """What the hypernetwork reads at each node: its tag, its word, or both side by side."""
        if self.hyper_input == "words":
            return words
        tags = faded_if_explaining(Lookup(self.tags, batch.data["tag_ids"]), batch)
        if self.hyper_input == "tags":
            return tags
        both = torch.cat([dense(tags), dense(words)], dim=1)
        return Lookup(both, torch.arange(batch.num_nodes, device=batch.device))

    def _leaf_states(self, batch: Batch, words: Lookup) -> dict[str, Field]:
        """The ``h`` and ``c`` that the leaves start from: an LSTM's, run over each sentence."""
        if isinstance(self.leaves, nn.Linear):
            h, c = torch.tanh(self.leaves(words.table)).to(words.table.dtype).chunk(2, dim=1)
            return {"h": Lookup(h, words.rows), "c": Lookup(c, words.rows)}
        chain = batch.chain()
        states = run_lstm(self.leaves, chain, words, self.engine)
        if self.backwards is not None:
            turned = batch.chain("reversed leaves")
            more = run_lstm(self.backwards, turned, words, self.engine)
            places = turned.rows.index_select(0, chain.nodes)
            states = {key: states[key] + more[key].index_select(0, places) for key in "hc"}
        return {key: Lookup(states[key], chain.rows) for key in "hc"}

    def scaling_vectors(self, batch: Batch) -> Tensor:
        """Equation 13 at every node, ``(nodes, hidden_width)``.

        The encoder uses the inner nodes'.
        """
        vectors: Tensor = self.composer.scaling(self._hyper_states(batch, self.words.lookup(batch)))
        return vectors


class TagHyperArchitecture(TagHyperSettings, EncoderArchitecture):
    """How ``fit`` builds a :class:`TagHyperTreeLSTM` from its settings."""

    builds = TagHyperTreeLSTM

    @property
    def reads_tags(self) -> bool:
        return self.hyper_input in ("tags", "both", "shuffled")

    def idle(self) -> dict[str, str]:
        return {} if self.leaf_lstm else {"bidirectional": "a model without a leaf LSTM"}

    def options(self) -> Values:
        return {"hyper_input": "tags"} if self.hyper_input == "shuffled" else {}

    def edit(self, tree: Tree) -> Tree:
        """For the ``shuffled`` ablation, permute the tags, in one fixed way for a sentence."""
        if self.hyper_input != "shuffled":
            return tree
        tags = list(tree.tags)
        random.Random(zlib.crc32(" ".join(tree.words).encode())).shuffle(tags)
        return retagged(tree, tags)

    @property
    def has_tag_width(self) -> bool:
        return self.hyper_input != "none"
