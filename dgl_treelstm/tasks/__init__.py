"""What a model is trained to do.

Every task, built in or a user's, is an ``nn.Module`` that follows :class:`protocol.Task`. A
:class:`reader.Reader` reads its examples, and a :class:`runner.TaskRunner` runs it on them.
"""

TASKS = {
    "classify": "dgl_treelstm.tasks.labels.classify:Classify",
    "match": "dgl_treelstm.tasks.labels.classify:Match",
    "regress": "dgl_treelstm.tasks.regression.regress:Regress",
    "tag": "dgl_treelstm.tasks.labels.tag:Tag",
    "retrieve": "dgl_treelstm.tasks.retrieval.retrieve:Retrieve",
    "reconstruct": "dgl_treelstm.tasks.generation.reconstruct:Reconstruct",
    "translate": "dgl_treelstm.tasks.generation.translate:Translate",
}
#: The tasks that take their place under the setting ``multi_label``.
MULTI_LABEL_TASKS = {
    "classify": "dgl_treelstm.tasks.labels.multi_label:MultiLabel",
    "match": "dgl_treelstm.tasks.labels.multi_label:MultiLabelPairs",
}
