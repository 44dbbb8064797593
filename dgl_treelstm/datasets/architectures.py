"""ENAS: neural networks of six layers as DAGs, with their accuracy on CIFAR-10."""

from __future__ import annotations

import json
import random
from contextlib import suppress

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import read_lines
from dgl_treelstm.trees.dag import Dag

from .downloads import Distribution

_FILE = "final_structures6.txt"
ENAS = Distribution(
    "enas",
    {f"https://raw.githubusercontent.com/muhanzhang/D-VAE/master/data/{_FILE}": {_FILE: 20_020}},
)
LAYERS = ("conv3", "sep3", "conv5", "sep5", "avg3", "max3")
#: The authors leave out the search's first architectures.
_SKIPPED = 1000


def read_architectures(path: PathLike) -> list[tuple[Dag, float]]:
    """Each line's network and accuracy, as in ``[[1], [4, 0], [5, 1, 0]], 0.73``.

    Node 0 is the input, the last node is the output, and each node feeds the next. A layer is its
    type and then a bit for each node before the previous one, which is set if that feeds it too.
    """
    networks = []
    for number, line in read_lines(path):
        if line.strip():
            if (network := _network(line)) is None:
                cause = "expected layers, each a type from 0 to 5 and its bits, and an accuracy"
                raise InputError(cause, path, number)
            networks.append(network)
    return networks


def _network(line: str) -> tuple[Dag, float] | None:
    """A line's network and accuracy, or None if it has another form."""
    with suppress(ValueError, TypeError, RecursionError):
        layers, accuracy = json.loads(f"[{line}]")
        tags, edges = ["input"], []
        for node, (kind, *bits) in enumerate(layers, 1):
            if kind not in range(len(LAYERS)) or len(bits) != node - 1 or {*bits} - {0, 1}:
                return None
            tags.append(LAYERS[kind])
            edges += [(source, node) for source, bit in enumerate([*bits, 1]) if bit]
        return Dag([*edges, (len(layers), len(tags))], [*tags, "output"]), float(accuracy)
    return None


def enas(data_dir: PathLike | None = None) -> dict[str, list[tuple[Dag, float]]]:
    """The architectures of Zhang et al. 2019 (D-VAE), as pairs of a DAG and its accuracy.

    ``test`` is the authors' random tenth. A tenth of the rest is ``dev``, and the others ``train``.

    Args:
        data_dir: The folder that has the file, or a subfolder ``enas`` with it. Without it,
            it is downloaded.
    """
    networks = read_architectures(ENAS.splits(data_dir, "all")["all"])
    networks = networks[_SKIPPED:] if len(networks) > 2 * _SKIPPED else networks
    random.Random(0).shuffle(networks)
    dev, test = int(0.81 * len(networks)), int(0.9 * len(networks))
    return {"train": networks[:dev], "dev": networks[dev:test], "test": networks[test:]}
