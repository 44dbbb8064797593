"""What a task asks of an architecture."""

from __future__ import annotations

from dataclasses import field

from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode
from dgl_treelstm.trees.tree import Tree

from .settings import ModelSettings


class Architecture(ModelSettings):
    """A model's settings, with the methods that build its network from them."""

    code: UserCode = field(default_factory=UserCode)

    @property
    def defaults(self) -> Values:
        """The settings for which it needs other values than its task's recipe has."""
        return {}

    @property
    def labels_nodes(self) -> bool:
        """Whether a node's state stands for that node, so that it can be given a label."""
        return True

    @property
    def takes_dags(self) -> bool:
        """Whether it runs on graphs that are no trees."""
        return False

    @property
    def reads_edges(self) -> bool:
        """Whether it reads the kinds and the features of DAGs' edges."""
        return False

    @property
    def reads_tags(self) -> bool:
        """Whether it reads tags by itself, apart from its inputs."""
        raise NotImplementedError

    @property
    def wants_tags(self) -> bool:
        """Whether sentences without tags should be given some."""
        return False

    @property
    def has_tag_width(self) -> bool:
        """Whether the setting ``tag_width`` shapes the network itself, and not only its inputs."""
        return False

    def choose_inputs(self, present: list[str], usual: list[str]) -> list[str]:
        """What it reads at each node, given the kinds that the trees have and the usual choice."""
        raise NotImplementedError

    def edit(self, tree: Tree) -> Tree:
        """A last change to each tree before it is batched."""
        return tree
