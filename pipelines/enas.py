"""The standardised accuracy of ENAS's neural networks, from their DAGs."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction import DictVectorizer

import dgl_treelstm as dt
from dgl_treelstm.support.files import write_json
from dgl_treelstm.tools.cli.pipeline import pipeline
from dgl_treelstm.training.experiments.reports import report

Networks = list[tuple[dt.Dag, float]]


def rmse(networks: Networks, estimates: Any) -> float:
    return float(np.sqrt(np.mean((np.array([score for _, score in networks]) - estimates) ** 2)))


def tested(model: Any, test: Networks) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    rows = model.predict([dag for dag, _ in test], batch_size=128)
    return {"rmse": rmse(test, [row["score"] for row in rows]), "examples": len(rows)}, rows


def boosting(train: Networks, test: Networks) -> float:
    """The error of boosted trees on a column for each place's layer, and one for each edge."""

    def columns(networks: Networks) -> list[dict[str, int]]:
        parts = ((*enumerate(dag.tags), *dag.edges.tolist()) for dag, _ in networks)
        return [dict.fromkeys(map(str, own), 1) for own in parts]

    one_hot = DictVectorizer(sparse=False)
    trees = HistGradientBoostingRegressor(learning_rate=0.05, max_iter=1500, early_stopping=False)
    trees.fit(one_hot.fit_transform(columns(train)), [score for _, score in train])
    return rmse(test, trees.predict(one_hot.transform(columns(test))))


if __name__ == "__main__":
    with pipeline(__doc__) as job:
        given = dt.datasets.enas(job.data_dir)
        accuracies = np.array([accuracy for _, accuracy in given["train"]])
        center, spread = accuracies.mean(), accuracies.std()
        splits = {
            name: [(dag, (accuracy - center) / spread) for dag, accuracy in networks]
            for name, networks in given.items()
        }
        if metrics := job.measure("regress", splits, tester=tested):
            error = boosting(splits["train"], splits["test"])
            metrics["baselines"] = {"boosting on one-hot columns": {"rmse": error}}
            write_json(job.out / "metrics.json", metrics)
            print(report(metrics))
