"""The built-in architectures, by the names that ``--model`` takes.

An entry is an :class:`Architecture`, or just a class that follows the :class:`Encoder` protocol.
"""

ENCODERS = {
    "tag-hyper": "dgl_treelstm.models.encoders.tag_hyper:TagHyperArchitecture",
    "lstm": "dgl_treelstm.models.encoders.sequence_lstm:SequenceArchitecture",
    "linear": "dgl_treelstm.models.encoders.mean_of_words:LinearArchitecture",
    "bilstm": "dgl_treelstm.models.encoders.token_models:TokenBiLSTM",
    "transformer": "dgl_treelstm.models.encoders.token_models:TokenTransformer",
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
