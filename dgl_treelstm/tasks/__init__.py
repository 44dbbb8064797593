"""What a model is trained to do. One file a task.

A task that encodes follows :class:`protocol.Task`, as a user's does. One that generates trees is a
:class:`driver.Driver` by itself.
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
#: What stands in for a task under ``multi_label``.
MULTI_LABEL_TASKS = {
    "classify": "dgl_treelstm.tasks.labels.multi_label:MultiLabel",
    "match": "dgl_treelstm.tasks.labels.multi_label:MultiLabelPairs",
}
