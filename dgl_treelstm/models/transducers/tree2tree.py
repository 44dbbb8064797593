"""Tree2Tree: a memory encoder and a split-gated decoder, as printed and as improved."""

from __future__ import annotations

from typing import Any

import torch

from dgl_treelstm.cells import SplitGatedCell, TreeMemoryCell
from dgl_treelstm.models.settings import OwnModelSettings, Tree2TreeSettings
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import construct

from .architecture import TransducerArchitecture

#: The bias of a gate that starts nearly open.
_OPEN = 2.0


@torch.no_grad()
def _start_as_inverse(up: TreeMemoryCell, down: SplitGatedCell) -> None:
    """Start the decoder as the encoder's inverse, with the memory's gates nearly open.

    Half-open gates leave a node of depth d only 4 ** -d of its signal, up to the root and back.
    """
    up.from_input.bias[up.from_input.in_features :] = _OPEN
    down.split_gates.bias[:] = _OPEN
    for there, back in zip(up.memory_maps, down.memory_maps, strict=True):
        back.get_parameter("weight").copy_(there.get_parameter("weight").T)


class _Tree2Tree(Tree2TreeSettings, TransducerArchitecture):
    """The cells of the paper: a memory cell up the source, and a split-gated one down the
    target.
    """

    embed_memory: bool = True

    @property
    def reads_tree(self) -> bool:
        return self.source_tree

    def idle(self) -> dict[str, str]:
        names = () if self.source_tree else ("cell", "cell_options", "inverse_start")
        idle = super().idle() | dict.fromkeys(names, "a model that reads no source tree")
        if self.attention or self.cell or self.decoder_cell or not self.source_tree:
            idle["embed_memory"] = "a model with attention, or with other cells than the paper's"
        return idle

    def cells(self, children: int) -> tuple[Any, Any]:
        width, maps = self.hidden_width, self.memory_maps
        up = TreeMemoryCell(
            input_width=width, hidden_width=width, max_children=children, memory_maps=maps
        )
        label_width = width * self.label_feeding
        down = self.make_down(SplitGatedCell, children, memory_maps=maps, label_width=label_width)
        if self.inverse_start:
            _start_as_inverse(up, down)
        return up if self.source_tree else None, down


class PrintedTree2Tree(_Tree2Tree):
    """``tree2tree``: the model as the paper has it."""

    paper_init: bool = True

    @property
    def defaults(self) -> Values:
        return {"relabel": 0.0}


class ImprovedTree2Tree(_Tree2Tree):
    """``tree2tree-plus``: each node also sees its parent's label, and all nodes before it."""

    memory_maps: bool = True
    label_feeding: bool = True
    left_context: bool = True


class OwnSource(ImprovedTree2Tree, OwnModelSettings):
    """The improved decoder behind a user's encoder."""

    @property
    def reads_tree(self) -> bool:
        return True

    @property
    def defaults(self) -> Values:
        return dict(getattr(self.code.model, "defaults", {}))

    @property
    def chosen_encoder(self) -> Any:
        return self.code.model

    def own_encoder(self, tags: int, engine: str) -> Any:
        width = self.hidden_width
        return construct(
            self.code.model,
            {"input_width": width, "hidden_width": width},
            {"tags": tags, "tag_width": width, "engine": engine},
            self.model_options,
        )

    def idle(self) -> dict[str, str]:
        return super().idle() | dict.fromkeys(
            ("cell", "cell_options", "source_tree", "embed_memory"), "a model of your own"
        )
