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

    hidden_width: int = setting(
        100, "the size of the encoder's hidden states", least=1, below=2**31
    )


class OwnModelSettings(ModelSettings):
    """The settings of a model that is a user's class."""

    model_options: Values = setting(
        {},
        "keyword arguments for the model's constructor, such as the transformer's layers and heads",
    )


class CellSettings(ModelSettings):
    """The settings of a model whose cell can be chosen."""

    cell: str = setting("", f"encode with this cell: {', '.join(CELLS)} or MODULE:CLASS")
    cell_options: Values = setting({}, "keyword arguments for the cell's constructor")


class EncoderSettings(ModelSettings):
    """The settings of a model that makes one vector of a tree."""

    inputs: str = setting(
        "auto",
        f"what is read at each node: any of {', '.join(INPUT_KINDS)}, joined by +; with auto, "
        "tag-hyper, lstm and linear read words, and other models choose by the data",
    )
    tag_width: int = setting(
        50,
        "the size of the embeddings of tags, relations and bags, and of the hypernetwork's states",
        least=1,
        below=2**31,
    )
    bag_dropout: float = setting(
        0.0,
        "the share of the words in nodes' bags that are dropped in training",
        below=1,
        group=TRAINING,
    )
    readout: str = setting(
        "root",
        "how the nodes' states are pooled into one vector: the root's state, their mean, their "
        "maximum, their maximum plus their sum, or attention",
        choices=READOUTS,
    )


class TwoWaySettings(EncoderSettings):
    """The settings of an encoder that can also run in the other direction."""

    bidirectional: bool = setting(
        False,
        "with a cell, add a pass from the root to the leaves; with an LSTM over the words, also "
        "read them backwards",
    )


class TagHyperSettings(TwoWaySettings):
    """The settings of TagHyperTreeLSTM."""

    hyper_input: str = setting(
        "tags",
        "the input of TagHyperTreeLSTM's hypernetwork; shuffled permutes each sentence's tags, "
        "and none removes the hypernetwork",
        choices=("tags", "words", "both", "shuffled", "none"),
    )
    leaf_lstm: bool = setting(True, "run an LSTM over the words, and use its states at the leaves")
    candidate: str = setting(
        "tanh",
        "the activation function of TagHyperTreeLSTM's candidate state",
        choices=("tanh", "sigmoid"),
    )
    unit_scale: bool = setting(
        True,
        "initialise the bias of the hypernetwork's scaling vector to 1, so that training starts "
        "from a plain TreeLSTM",
    )


class TokenSettings(ModelSettings):
    """The settings of a model that reads a tree as a sequence."""

    inner_nodes: bool = setting(
        False, "let a sequence model read a tree's inner nodes as well as its leaves"
    )


class TransducerSettings(CellSettings):
    """The settings of a model that generates a tree from a tree."""

    group = GENERATION

    hidden_width: int = 256
    decoder_cell: str = setting("", "a custom cell for the decoder, as MODULE:CLASS")
    decoder_cell_options: Values = setting(
        {}, "keyword arguments for the decoder cell's constructor"
    )
    left_context: bool = setting(
        False, "condition each generated node on all the nodes before it, not only on its ancestors"
    )
    attention: bool = setting(False, "attend to the source tree's nodes (translation only)")
    source_context: bool = setting(False, "run a bidirectional LSTM over the source's words first")
    mark_repeats: bool = setting(
        False,
        "add an embedding to each source word that says whether it also occurs earlier, later, or "
        "near the end of the source",
    )
    min_count: int = setting(
        1,
        "treat a word as unknown if it occurs in fewer training sources than this and has no "
        "pretrained vector",
        least=1,
    )
    paper_init: bool = setting(
        False, "initialise all weights uniformly in [-0.01, 0.01], as the Tree2Tree paper does"
    )
    inverse_start: bool = setting(
        False, "initialise the decoder as the inverse of the encoder, with its gates open"
    )


class Tree2TreeSettings(TransducerSettings):
    """The settings of Tree2Tree, beside those of all generating models."""

    memory_maps: bool = setting(
        False, "pass the memory cell through a learned linear map for each child position"
    )
    source_tree: bool = setting(
        True, "encode the source's tree; without it, a bidirectional LSTM reads only its words"
    )
    embed_memory: bool = setting(
        False,
        "use the root's memory c as a tree's embedding, not its hidden state h; the method decode "
        "needs this",
    )
    label_feeding: bool = setting(
        False,
        "give the decoder each node's label as an input when it generates that node's children",
    )
