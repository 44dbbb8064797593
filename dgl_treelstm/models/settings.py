"""What shapes a network. An :class:`Architecture` inherits the settings that it reads."""

from __future__ import annotations

from dgl_treelstm.support.settings import GENERATION, MODEL, TRAINING, Settings, Values, setting

CELLS = {
    "binary": "dgl_treelstm.cells:NaryTreeLSTMCell",
    "child-sum": "dgl_treelstm.cells:ChildSumTreeLSTMCell",
    "recursive": "dgl_treelstm.cells:RecursiveCell",
    "gated-recursive": "dgl_treelstm.cells:GatedRecursiveCell",
    "gru": "dgl_treelstm.cells:TreeGRUCell",
    "dagnn": "dgl_treelstm.cells:DAGNNCell",
    "tag-gated": "dgl_treelstm.cells:TagGatedTreeLSTMCell",
    "tree-memory": "dgl_treelstm.cells:TreeMemoryCell",
}
INPUT_KINDS = ("words", "tags", "relations", "features", "bags")
READOUTS = ("root", "mean", "max", "max-sum", "attention")


class ModelSettings(Settings):
    """The settings of every model."""

    group = MODEL

    hidden_width: int = setting(100, "the width of the encoder's states", least=1, below=2**31)


class OwnModelSettings(ModelSettings):
    """The settings of a model that is a user's class."""

    model_options: Values = setting({}, "keywords for the model's constructor")


class CellSettings(ModelSettings):
    """The settings of a model whose cell can be chosen."""

    cell: str = setting("", f"encode with this cell: {', '.join(CELLS)} or MODULE:CLASS")
    cell_options: Values = setting({}, "keywords for the cell's constructor")


class EncoderSettings(ModelSettings):
    """The settings of a model that makes one vector of a tree."""

    inputs: str = setting(
        "auto", f"what is read at each node: any of {', '.join(INPUT_KINDS)}, joined by +; or auto"
    )
    tag_width: int = setting(
        50, "the width of tags, relations, bags and the hypernetwork", least=1, below=2**31
    )
    bag_dropout: float = setting(
        0.0, "the share of the bags' words that are left out in training", below=1, group=TRAINING
    )
    readout: str = setting("root", "how node states become one vector", choices=READOUTS)


class TwoWaySettings(EncoderSettings):
    """The settings of an encoder that can also run in the other direction."""

    bidirectional: bool = setting(False, "also run a cell downwards, or the words' LSTM backwards")


class TagHyperSettings(TwoWaySettings):
    """The settings of TagHyperTreeLSTM."""

    hyper_input: str = setting(
        "tags", "what the hypernetwork reads", choices=("tags", "words", "both", "shuffled", "none")
    )
    leaf_lstm: bool = setting(True, "run an LSTM over the words before the tree")
    candidate: str = setting(
        "tanh", "the function of TagHyperTreeLSTM's candidate state", choices=("tanh", "sigmoid")
    )
    unit_scale: bool = setting(True, "start the scaling vector's bias at 1")


class TokenSettings(ModelSettings):
    """The settings of a model that reads a tree as a sequence."""

    inner_nodes: bool = setting(False, "a sequence model reads inner nodes, and not only leaves")


class TransducerSettings(CellSettings):
    """The settings of a model that generates a tree from a tree."""

    group = GENERATION

    hidden_width: int = 256
    decoder_cell: str = setting("", "decode with a cell of your own: MODULE:CLASS")
    decoder_cell_options: Values = setting({}, "keywords for the decoder cell's constructor")
    left_context: bool = setting(False, "each node sees all that was generated before it")
    attention: bool = setting(False, "attend to the source tree's nodes (translation only)")
    source_context: bool = setting(False, "run a bidirectional LSTM over the source's words first")
    mark_repeats: bool = setting(
        False, "tell the encoder which source words stand again earlier, later or near the end"
    )
    min_count: int = setting(
        1, "a word in fewer training sources counts as unknown, unless it has a vector", least=1
    )
    paper_init: bool = setting(False, "start all weights from U[-0.01, 0.01]")
    inverse_start: bool = setting(
        False, "start the decoder as the encoder's inverse, with open gates"
    )


class Tree2TreeSettings(TransducerSettings):
    """The settings of Tree2Tree, beside those of all generating models."""

    memory_maps: bool = setting(False, "a linear map of the memory for each child position")
    source_tree: bool = setting(
        True, "encode the source's tree; without it, a bidirectional LSTM reads only its words"
    )
    embed_memory: bool = setting(
        False, "a tree's embedding is its root's memory c, which decode needs, and not its h"
    )
    label_feeding: bool = setting(False, "children see their parent's chosen label")
