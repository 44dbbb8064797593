"""EPFL's benchmark circuits as DAGs, with each gate's probability of being 1."""

from __future__ import annotations

from dgl_treelstm.support.files import PathLike
from dgl_treelstm.trees.dag import Dag

from .aiger import Circuit, read_aiger
from .downloads import Distribution

#: ``hyp``, which has as many gates as the test set, is in neither.
SPLITS = {
    "train": ("ctrl", "int2float", "cavlc", "dec", "adder", "max", "sin", "arbiter", "voter"),
    "test": (
        *("bar", "div", "i2c", "log2", "mem_ctrl"),
        *("multiplier", "priority", "router", "sqrt", "square"),
    ),
}
EPFL = Distribution.from_page(
    "epfl",
    "https://github.com/lsils/benchmarks",
    *(f"{name}.aig" for names in SPLITS.values() for name in names),
)


def epfl_circuits(data_dir: PathLike | None, split: str) -> dict[str, Circuit]:
    """One split's circuits by name."""
    folder = EPFL.folder(data_dir)
    return {name: read_aiger(EPFL.find(folder, f"{name}.aig")) for name in SPLITS[split]}


def circuit_dag(circuit: Circuit) -> Dag:
    """A circuit's DAG. A gate's target is its probability of being 1, by simulation."""
    sources, gates, inverted = circuit.edges()
    return Dag(
        list(zip(sources, gates, strict=True)),
        ["zero", *["input"] * circuit.input_count, *["and"] * len(circuit.gates)],
        targets=[None] * circuit.first_gate + circuit.simulate()[circuit.first_gate :].tolist(),
        edge_relations=["not" if each else "wire" for each in inverted],
    )


def epfl(data_dir: PathLike | None = None) -> dict[str, list[Dag]]:
    """EPFL's circuits (Amarú et al. 2015): nine as ``train``, and ten others as ``test``.

    Each gate's target is the share of 65,536 random input patterns under which it is 1. The files
    are not downloaded: get the ``.aig`` files of ``arithmetic`` and ``random_control`` from
    https://github.com/lsils/benchmarks.

    Args:
        data_dir: The folder that has the files, or a subfolder ``epfl`` with them. By default
            the current folder is searched.
    """
    return {
        split: list(map(circuit_dag, epfl_circuits(data_dir, split).values())) for split in SPLITS
    }
