"""What the architectures for one vector a tree, or a node, have in common."""

from __future__ import annotations

import inspect
from dataclasses import fields
from typing import Any, ClassVar

from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.models.architecture import Architecture
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.edges import EdgeInput
from dgl_treelstm.models.inputs import NodeInput, input_kinds
from dgl_treelstm.models.settings import EncoderSettings, OwnModelSettings
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import construct

from .protocol import EncoderBackbone


class EncoderArchitecture(EncoderSettings, Architecture):
    """Builds an encoder from a class, which gets the settings that its constructor names."""

    #: The class, which follows the protocol of an encoder or is a :class:`Backbone`.
    builds: ClassVar[Any] = None
    #: What ``auto`` stands for among ``inputs``, unless that depends on the trees.
    usual_inputs: ClassVar[str] = "words"
    #: The head has a hidden layer.
    deep_head: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.inputs != "auto":
            input_kinds(self.inputs)

    @property
    def encoder_type(self) -> Any:
        """The class to construct."""
        return type(self).builds

    @property
    def shape(self) -> Shape:
        """The shape of tree that the encoder takes."""
        return Shape.taken_by(self.encoder_type)

    @property
    def takes_dags(self) -> bool:
        return self.shape.kind != "binary"

    @property
    def reads_edges(self) -> bool:
        return "edge_width" in inspect.signature(self.encoder_type).parameters

    @property
    def reads_tags(self) -> bool:
        return "tags" in inspect.signature(self.encoder_type).parameters

    @property
    def has_tag_width(self) -> bool:
        return "tag_width" in inspect.signature(self.encoder_type).parameters

    @property
    def wants_tags(self) -> bool:
        return self.reads_tags or "tags" in self.inputs.lower()

    def choose_inputs(self, present: list[str], usual: list[str]) -> list[str]:
        named = self.usual_inputs if self.inputs == "auto" else self.inputs
        return usual if named == "auto" else input_kinds(named)

    def options(self) -> Values:
        """Keywords that the constructor must take."""
        return {}

    def build(
        self, inputs: NodeInput, tags: int, engine: str, edges: EdgeInput | None = None
    ) -> Backbone:
        """The encoder with its inputs and its read-out.

        ``tags`` is the size of their vocabulary. Only an encoder of DAGs gets ``edges``.
        """
        kind = self.encoder_type
        offered = {own.name: getattr(self, own.name) for own in fields(self)}
        offered |= {"tags": tags, "engine": engine}
        if issubclass(kind, Backbone):
            backbone: Backbone = construct(kind, {"words": inputs}, offered, self.options())
            return backbone
        widths = {"input_width": inputs.width, "hidden_width": self.hidden_width}
        offered = {name: offered[name] for name in ("tags", "tag_width", "engine")}
        offered["edge_width"] = 0 if edges is None else edges.width
        encoder = construct(kind, widths, offered, self.options())
        return EncoderBackbone(encoder, inputs, self.readout, engine, edges)


class OwnEncoder(OwnModelSettings, EncoderArchitecture):
    """The architecture of a class that follows :class:`Encoder`, with its ``model_options``."""

    usual_inputs = "auto"

    @property
    def encoder_type(self) -> Any:
        return self.code.model

    @property
    def defaults(self) -> Values:
        return dict(getattr(self.code.model, "defaults", {}))

    @property
    def labels_nodes(self) -> bool:
        return bool(getattr(self.code.model, "labels_nodes", True))

    def options(self) -> Values:
        return self.model_options
