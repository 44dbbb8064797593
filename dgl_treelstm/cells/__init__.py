"""Cells: each model's equations as DGL message and reduce functions, one to a file."""

from .bidirectional import Bidirectional
from .child_sum import ChildSumTreeLSTMCell
from .dagnn import DAGNNCell
from .gated_recursive import GatedRecursiveCell
from .hypernetwork import HypernetworkCell
from .leaf_lstm import LeafLSTMCell
from .nary import NaryTreeLSTMCell
from .recursive import RecursiveCell
from .row_scaled import RowScaledCell
from .split_gated import SplitGatedCell
from .tag_gated import TagGatedTreeLSTMCell
from .top_down import TopDownLSTMCell
from .tree_gru import TreeGRUCell
from .tree_memory import TreeMemoryCell
from .unfolding import UnfoldingCell

__all__ = [
    "Bidirectional",
    "ChildSumTreeLSTMCell",
    "DAGNNCell",
    "GatedRecursiveCell",
    "HypernetworkCell",
    "LeafLSTMCell",
    "NaryTreeLSTMCell",
    "RecursiveCell",
    "RowScaledCell",
    "SplitGatedCell",
    "TagGatedTreeLSTMCell",
    "TopDownLSTMCell",
    "TreeGRUCell",
    "TreeMemoryCell",
    "UnfoldingCell",
]
