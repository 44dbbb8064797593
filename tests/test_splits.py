"""Equal inputs stay on one side of every split."""

from dgl_treelstm import Tree
from dgl_treelstm.corpus.splits import input_digest


def test_a_digest_follows_the_inputs_and_not_the_targets():
    tree = Tree(
        [1, -1], ["A", "B"], ["a", None], features=[[1, 2], [3, 4]], feature_names=["x", "y"]
    )
    same = [
        tree.replace(targets=[1, 2]),
        tree.replace(target_values=[[1], [2]], target_names=["time"]),
        tree.replace(features=[[2, 1], [4, 3]], feature_names=["y", "x"]),
    ]
    others = [
        tree.replace(tags=["A", "C"]),
        tree.replace(node_words=["b", None]),
        tree.replace(relations=["of", None]),
        tree.replace(bags=[["w"], []]),
        tree.replace(features=[[1, 2], [3, 5]]),
        tree.replace(feature_names=["x", "z"]),
    ]
    assert {input_digest([each]) for each in same} == {input_digest([tree])}
    assert len({input_digest([each]) for each in [tree, *others]}) == 7
    assert input_digest([tree, others[0]]) != input_digest([others[0], tree])
