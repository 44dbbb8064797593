"""Random DAGs for tests."""

import numpy as np

import dgl_treelstm as dt


def renumbered(dag, seed):
    """The same DAG with its nodes and edges shuffled, and for each new node its old number."""
    rng = np.random.default_rng(seed)
    nodes, edges = rng.permutation(len(dag)), rng.permutation(len(dag.edges))
    columns = {"edges": np.argsort(nodes)[dag.edges[edges]]}
    for name in dag.FIELDS[1:]:
        if (column := getattr(dag, name)) is not None and not name.endswith(("_names", "label")):
            columns[name] = [column[n] for n in (edges if name.startswith("edge_") else nodes)]
    return dag.replace(**columns), nodes


def random_dag(seed, most=12):
    """A DAG in no particular order, which may have parallel edges, lone nodes or no edge."""
    rng = np.random.default_rng(seed)
    size = rng.integers(2, most + 1)
    edges = [sorted(rng.choice(size, 2, replace=False)) for _ in range(rng.integers(2 * size))]
    dag = dt.Dag(
        edges,
        rng.choice(["a", "b", "c"], size).tolist(),
        features=rng.normal(size=(size, 2)),
        edge_relations=rng.choice(["plain", "inverted"], len(edges)).tolist(),
        edge_features=rng.uniform(100, 200, (len(edges), 1)),
        node_ids=[f"n{node}" for node in range(size)],
    )
    return renumbered(dag, seed)[0]
