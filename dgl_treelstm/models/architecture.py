"""What a task asks of an architecture."""

from __future__ import annotations

from dataclasses import field

from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode

from .settings import ModelSettings


class Architecture(ModelSettings):
    """Settings, with the methods that build its network from them."""

    code: UserCode = field(default_factory=UserCode)

    @property
    def defaults(self) -> Values:
        """Where it needs other values than its task's recipe has."""
        return {}

    @property
    def labels_nodes(self) -> bool:
        """Whether a node's state stands for that node, so that it can be given a label."""
        return True
