"""A baseline that reads the words in order, and ignores the tree."""

from __future__ import annotations

from torch import Tensor

from dgl_treelstm.cells import LeafLSTMCell
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.chains import run_lstm
from dgl_treelstm.models.inputs import NodeInput
from dgl_treelstm.models.settings import TwoWaySettings

from .architecture import EncoderArchitecture


class SequenceLSTM(Backbone):
    """An LSTM over the leaves. A node's state is the LSTM's at the node's last word.

    If ``bidirectional``, a second LSTM reads backwards and its state is added; at the root, that
    is its final state.
    """

    min_children = max_children = 2

    def __init__(
        self, *, words: NodeInput, hidden_width: int, bidirectional: bool, readout: str, engine: str
    ) -> None:
        super().__init__(hidden_width, readout, engine)
        self.words = words
        self.lstm = LeafLSTMCell(input_width=words.width, hidden_width=hidden_width)
        self.backwards = (
            LeafLSTMCell(input_width=words.width, hidden_width=hidden_width)
            if bidirectional
            else None
        )

    def node_states(self, batch: Batch) -> Tensor:
        chain, words = batch.chain(), self.words.lookup(batch)
        latest = chain.rows.cummax(0).values  # In post-order, the latest leaf.
        h = run_lstm(self.lstm, chain, words, self.engine)["h"].index_select(0, latest)
        if self.backwards is None:
            return h
        turned = batch.chain("reversed leaves")
        rows = turned.rows[chain.nodes[latest]].index_copy(0, batch.roots, turned.ends)
        return h + run_lstm(self.backwards, turned, words, self.engine)["h"].index_select(0, rows)


class SequenceArchitecture(TwoWaySettings, EncoderArchitecture):
    """``lstm``: the architecture of :class:`SequenceLSTM`."""

    builds = SequenceLSTM

    @property
    def labels_nodes(self) -> bool:
        return False
