"""Each gate's probability of being 1 in ten of EPFL's circuits, learned from nine others."""

import random
from typing import Any

import numpy as np

import dgl_treelstm as dt
from dgl_treelstm.datasets.aiger import Circuit
from dgl_treelstm.datasets.circuits import circuit_dag, epfl_circuits
from dgl_treelstm.support.files import write_json
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline
from dgl_treelstm.training.experiments.reports import report

FLAGS: Flags = {"count": {"type": int, "default": 80, "help": "how many cones of each circuit"}}
TUNED = {
    "cell": "pipelines.circuit_cell:SamplingCell",
    "hidden_width": 4,
    "bidirectional": False,
    "scale": "linear",
    "batch_size": 8,
    "learning_rate": 0.02,
    "weight_decay": 0.0,
    "epochs": 15,
}
#: As many input patterns as the cell draws.
PATTERNS = 4 * 256


def random_cone(circuit: Circuit, generator: random.Random) -> Circuit:
    """A random gate and up to 150 of the nearest gates before it, as a circuit of their own."""
    first, size = circuit.first_gate, round(10 * 15 ** generator.random())
    order = [generator.randrange(first, len(circuit))]
    seen, gates = set(order), list[int]()
    for node in order:
        if node >= first and len(gates) < size:
            gates.append(node)
            order += sorted(new := {literal // 2 for literal in circuit.gates[node - first]} - seen)
            seen |= new
    leaves = sorted(seen - {0, *gates})
    numbers = {node: number for number, node in enumerate([0, *leaves, *sorted(gates)])}
    pairs = (circuit.gates[node - first] for node in sorted(gates))
    return Circuit(
        len(leaves), [(2 * numbers[a // 2] + a % 2, 2 * numbers[b // 2] + b % 2) for a, b in pairs]
    )


def error(dag: dt.Dag, estimates: Any) -> float:
    """The mean absolute error over a circuit's gates."""
    return float(np.nanmean(np.abs(np.array(dag.targets, float) - estimates)))


def mean_error(model: Any, test: list[dt.Dag]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Every circuit counts alike, whatever its size."""
    rows = []
    for dag in test:
        nodes = model.predict([dag])[0]["nodes"]
        rows.append(
            {"nodes": len(dag), "gate_error": error(dag, [node["score"] for node in nodes])}
        )
    return {
        "gate_error": float(np.mean([row["gate_error"] for row in rows])),
        "examples": len(rows),
    }, rows


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        trained, tested = (epfl_circuits(job.data_dir, part).values() for part in ("train", "test"))
        generator = random.Random(0)
        cones = [random_cone(each, generator) for each in trained for _ in range(job.count)]
        splits = {"train": list(dict.fromkeys(map(circuit_dag, cones)))}
        splits["test"] = list(map(circuit_dag, tested))
        if metrics := job.measure(
            "regress", splits, split="unseen circuits", tester=mean_error, tuned=TUNED
        ):
            rules = {
                "product rule": [each.product_rule() for each in tested],
                f"simulation of {PATTERNS} patterns": [x.simulate(PATTERNS, 1) for x in tested],
            }
            metrics["baselines"] = {
                name: {"gate_error": float(np.mean(list(map(error, splits["test"], estimates))))}
                for name, estimates in rules.items()
            }
            write_json(job.out / "metrics.json", metrics)
            print(report(metrics))
