"""The protocol of a cell that is trained by name."""

from __future__ import annotations

from typing import Any, Protocol

from torch import Tensor


class Cell(Protocol):
    """DGL's message and reduce functions, and the state that each node starts from.

    Its constructor takes the keywords ``input_width`` and ``hidden_width``, then ``cell_options``.
    To reconstruct or translate, the cell is the encoder. These members are optional:

    - ``apply_node_func(nodes)`` runs last at every node, leaves included. ``nodes.data`` has the
      results of ``reduce_func``, and only what ``apply_node_func`` returns is stored.
    - With ``min_children = 2``, every tree is made strictly binary.
    - With ``tag_width``, the cell gets the node field ``tag``, an embedding of that width.
    - With ``edge_width``, it gets the edge field ``edge`` on DAGs, which holds each edge's kind and
      features. The constructor is given either width if it has a keyword of that name.

    >>> import torch, dgl_treelstm as dt
    >>> class MaxCell(torch.nn.Module):
    ...     output_field, max_children = "h", None
    ...     def __init__(self, *, input_width, hidden_width, gain=1.0):
    ...         super().__init__()
    ...         self.w, self.gain = torch.nn.Linear(input_width, hidden_width), gain
    ...     def initial_state(self, x):
    ...         return {"h": self.w(x).tanh()}
    ...     def message_func(self, edges):
    ...         return {"m": edges.src["h"]}
    ...     def reduce_func(self, nodes):
    ...         return {"h": self.gain * nodes.mailbox["m"].amax(1)}
    >>> rows = dt.datasets.questions()[::9]
    >>> model = dt.fit("classify", rows, cell=MaxCell, cell_options={"gain": 0.5}, epochs=1)
    >>> model.network.encoder.cell.gain
    0.5

    The engine ``fused`` compiles a cell that is made of the following:

    - ``Linear``, ``LayerNorm``, ``RMSNorm``, ``LSTMCell``, ``GRUCell``, ``RNNCell`` with tanh,
      ``Dropout``, ``Embedding`` of a field, and modules made of these;
    - arithmetic, comparisons, ``where``, ``masked_fill``, ``clamp``, ``exp``, ``log``, small whole
      and half powers, the usual activations, ``rand_like`` and ``randn_like``, also in place;
    - ``sum``, ``mean``, ``max``, ``min``, ``amax``, ``softmax``, ``logsumexp`` and ``normalize``,
      over children or over features;
    - ``@``, ``bmm``, and ``einsum`` of two operands;
    - views, slices, ``cat``, ``stack``, ``pad``, assignment to slices, and ``gather`` by a field
      such as ``position``;
    - any function of the weights alone that is not random and changes nothing;
    - the number of nodes as a size, as in ``m.view(m.size(0), -1)``;
    - DGL's built-in functions, and any Python code around all these, such as branches and loops.

    In the following cases the cell runs on ``planned`` instead. A log line and ``check_cell`` give
    the reason, and ``engine="fused"`` raises it as an error.

    - It calls another torch function, such as ``cumsum`` or ``sort``, indexes with a tensor, or
      uses the indices of a ``max``.
    - It reads a node's values in Python, as ``h.item()`` and ``if h.sum() > 0`` do.
    - It mixes nodes, as ``BatchNorm1d``, ``x.mean(0)`` and ``x[:5]`` do, draws one random number
      for all nodes, or reads the ids of nodes or edges.
    - It uses the number of nodes other than as a size, as ``h / len(h)`` and ``squeeze()`` do.
    - It has a side effect, such as a hook, ``self.last = h``, a counter, a buffer changed in place
      or ``random.random()``, or it uses an ``autograd.Function`` or ``torch.no_grad()``.
    - It needs numbers that its float type would round: it writes a field of integers, compares
      integers of 2²⁴ or more, or mixes float64 with float32.
    - It tells children apart, as an LSTM over them does, and a node has more than 8.
    - It asks for the number of children, as ``mail.shape[1]`` does, and a node has over 1,000.
    - In training, a product of a given field is not finite, and only some outputs need it.
    - It is called under ``torch.func``, a ``TorchFunctionMode`` or forward-mode differentiation.
    - llvmlite is absent or older than 0.44, or torch lacks a private name that the compiler calls.

    Two habits keep a compiled cell fast. Write ``x.shape[0]`` for ``len(x)``, which makes the
    compiler record the cell for each number of nodes. Keep a number that changes at every step in
    a tensor, since each new Python number needs a new trace.
    """

    @property
    def output_field(self) -> str:
        """The field, of shape ``(nodes, hidden_width)``, that is the cell's result."""

    @property
    def max_children(self) -> int | None:
        """The most children that the cell takes, or None for any number.

        Trees with a wider node are binarised. With 2, sentences also lose their unary chains.
        """

    def initial_state(self, x: Tensor) -> dict[str, Tensor]:
        """From ``(nodes, input_width)`` to fields with a row for each node."""

    def message_func(self, edges: Any) -> dict[str, Tensor]:
        """What each child sends to its parent, as fields with a row for each edge.

        ``edges.src`` has the child's fields, ``edges.dst`` the parent's, and ``edges.data`` the
        edge's. Among the last is ``position``, the child's place among its siblings.
        """

    def reduce_func(self, nodes: Any) -> dict[str, Tensor]:
        """The new fields of some nodes that have equally many children. Leaves are skipped.

        ``nodes.data`` has their own fields. ``nodes.mailbox`` has each field of the messages, in
        the shape ``(nodes, children, …)``.
        """
