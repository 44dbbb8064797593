"""An encoder around any cell."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from dgl_treelstm.cells import DAGNNCell, TopDownLSTMCell
from dgl_treelstm.cells.bidirectional import with_top_down
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.fields import Lookup
from dgl_treelstm.engines.initial_state import run_cell
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.edges import EdgeInput
from dgl_treelstm.models.inputs import FeatureInput, NodeInput
from dgl_treelstm.models.named_cells import WithCell
from dgl_treelstm.models.settings import TwoWaySettings
from dgl_treelstm.support.errors import CellError

from .architecture import EncoderArchitecture


class CellEncoder(Backbone):
    """Gives a cell each node's word, tag or features as ``x``, and reads out its ``output_field``.

    Args:
        cell: Has ``initial_state(x)`` and ``output_field`` beside DGL's functions.
        width: The width of the cell's output.
        inputs: A :class:`WordEmbedding` for words, an ``nn.Embedding`` for tags, or None for the
            trees' own features.
        tags: The size of the tag vocabulary, for a cell with a ``tag_width``: it gets the field
            ``tag``.
        bidirectional: Follow with a top-down LSTM, which doubles the width.
        down: A cell to run against the edges in its place, over the upward states. DAGs need one,
            since that LSTM takes one parent.
        edges: Gives both cells the edge field ``edge``, from DAGs' kinds and features of edges.
        readout: How node states become one vector; see :class:`Readout`.
        engine: What runs the cells; see :func:`propagate`. It may be changed at any time.
    """

    def __init__(
        self,
        cell: Any,
        *,
        width: int,
        inputs: NodeInput | nn.Embedding | None,
        tags: int = 0,
        bidirectional: bool = False,
        down: Any = None,
        edges: EdgeInput | None = None,
        readout: str = "root",
        engine: str = "auto",
    ) -> None:
        super().__init__(width * (1 + (bidirectional or down is not None)), readout, engine)
        self.cell, self.inputs, self._cell_width = cell, inputs, width
        self.tags = (
            nn.Embedding(tags, cell.tag_width) if tags and hasattr(cell, "tag_width") else None
        )
        if bidirectional and down is None:
            down = TopDownLSTMCell(input_width=width, hidden_width=width)
        self.down, self.edges = down, edges

    def _x(self, batch: Batch) -> Lookup:
        """The cell's input at each node."""
        inputs: Any = FeatureInput() if self.inputs is None else self.inputs
        if not hasattr(inputs, "lookup"):
            return Lookup(inputs.weight, batch.data["tag_ids"])
        x: Lookup = inputs.lookup(batch)
        return x

    def node_states(self, batch: Batch) -> Tensor:
        """The cell's output at each row of a collated batch, of the shape ``(nodes, width)``."""
        cell = self.cell
        more = {} if self.tags is None else {"tag": self.tags(batch.data["tag_ids"])}
        edata = None if self.edges is None else self.edges(batch)
        fields = run_cell(cell, batch, self._x(batch), self.engine, "up", edata=edata, **more)
        states = fields[cell.output_field]
        if states.shape[1:] != (self._cell_width,):
            raise CellError(
                f"the field {cell.output_field!r} of {type(cell).__name__} has the shape "
                f"{tuple(states.shape)}, not (nodes, {self._cell_width})"
            )
        if self.down is None:
            return states
        if isinstance(self.down, TopDownLSTMCell):
            return with_top_down(batch, self.down, states, self.engine)
        fields = run_cell(self.down, batch, states, self.engine, "down", edata=edata, **more)
        return torch.cat([states, fields[self.down.output_field]], dim=1)


class CellArchitecture(TwoWaySettings, WithCell, EncoderArchitecture):
    """The architecture that ``--cell`` chooses: a :class:`CellEncoder` around that cell."""

    usual_inputs = "auto"

    @property
    def shape(self) -> Shape:
        return Shape.taken_by(self.sample_cell)

    @property
    def reads_tags(self) -> bool:
        return hasattr(self.sample_cell, "tag_width")

    @property
    def has_tag_width(self) -> bool:
        return self.reads_tags

    @property
    def takes_dags(self) -> bool:
        return True

    @property
    def reads_edges(self) -> bool:
        return hasattr(self.sample_cell, "edge_width")

    def _reversed_cell(self, edge_width: int) -> Any:
        """The cell against a DAG's edges: another of the same kind, if that takes any node."""
        if self.shape.takes_any:
            return self.make_cell(self.hidden_width, self.tag_width, edge_width)
        width = self.hidden_width
        return DAGNNCell(input_width=width, hidden_width=width, edge_width=edge_width)

    def build(
        self, inputs: NodeInput, tags: int, engine: str, edges: EdgeInput | None = None
    ) -> Backbone:
        edge_width = 0 if edges is None else edges.width
        has_reversed = self.bidirectional and edges is not None
        return CellEncoder(
            self.make_cell(inputs.width, self.tag_width, edge_width),
            down=self._reversed_cell(edge_width) if has_reversed else None,
            edges=edges,
            width=self.hidden_width,
            inputs=inputs,
            tags=tags,
            bidirectional=self.bidirectional,
            readout=self.readout,
            engine=engine,
        )
