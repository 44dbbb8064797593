"""The built-in architectures, by the names that ``--model`` takes.

An entry is an :class:`Architecture`, or just a class that follows the :class:`Encoder` protocol.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

ENCODERS = {
    "tag-hyper": "dgl_treelstm.models.encoders.tag_hyper:TagHyperArchitecture",
    "lstm": "dgl_treelstm.models.encoders.sequence_lstm:SequenceArchitecture",
    "linear": "dgl_treelstm.models.encoders.mean_of_words:LinearArchitecture",
    "bilstm": "dgl_treelstm.models.encoders.token_models:BiLSTMArchitecture",
    "transformer": "dgl_treelstm.models.encoders.token_models:TransformerArchitecture",
    "gumbel": "dgl_treelstm.models.encoders.gumbel:GumbelTreeLSTM",
}
TREE_TRANSDUCERS = {
    "tree2tree-plus": "dgl_treelstm.models.transducers.tree2tree:ImprovedTree2Tree",
    "tree2tree": "dgl_treelstm.models.transducers.tree2tree:PrintedTree2Tree",
    "rae": "dgl_treelstm.models.transducers.autoencoder:Autoencoder",
}
SEQUENCE_TRANSDUCERS = {
    "lstm": "dgl_treelstm.models.transducers.seq2seq:Seq2Seq",
    "lstm-attention": "dgl_treelstm.models.transducers.seq2seq:AttentiveSeq2Seq",
}


class ModelFamily(NamedTuple):
    """The architectures that a task can run on. Each is named as ``MODULE:CLASS``."""

    #: By the names that ``--model`` takes, the default first.
    named: dict[str, str]
    #: The architecture around an encoder of the user's.
    own: str
    #: The one that takes the default's place when ``--cell`` is given, if another does.
    with_cell: str = ""
    #: For some of ``named``, the settings that they need for this task.
    defaults: Mapping[str, Mapping[str, Any]] = {}

    @property
    def default(self) -> str:
        """The name of the default model."""
        return next(iter(self.named))


ENCODER_FAMILY = ModelFamily(
    ENCODERS,
    "dgl_treelstm.models.encoders.architecture:OwnEncoder",
    "dgl_treelstm.models.encoders.cell_encoder:CellArchitecture",
)
OWN_SOURCE = "dgl_treelstm.models.transducers.tree2tree:OwnSource"
