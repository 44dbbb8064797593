"""A query's time from its PostgreSQL plan: five folds of the synthetic workload, then JOB-light."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import dgl_treelstm as dt
from dgl_treelstm.data.splits import folds, input_digest
from dgl_treelstm.datasets.downloads import Distribution
from dgl_treelstm.support.files import write_json
from dgl_treelstm.tasks.regression.metrics import score_metrics
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline
from dgl_treelstm.training.experiments.reports import report

from .plan_baselines import predictions, times_of

PLANS = Distribution.from_page(
    "plans", "https://github.com/zhaoyue-ntu/QueryFormer", "synthetic.csv", "job-light.csv"
)
FLAGS: Flags = {"folds": {"type": int, "default": 5, "help": "how many folds"}}
KEYS = ("q_error_median", "q_error_mean", "q_error_90")
Plans = Sequence[dt.Tree]


def published(*figures: float) -> dict[str, str]:
    return {k: f"QueryFormer on 90,000 plans: {x}" for k, x in zip(KEYS, figures, strict=True)}


def cross_validation(plans: Plans, count: int, seed: int) -> Iterator[tuple[Plans, Plans, int]]:
    """The folds that the TreeLSTM gets."""
    for fold in folds([0] * len(plans), [input_digest([x]) for x in plans], count, seed):
        yield [x for n, x in enumerate(plans) if n not in fold], [plans[n] for n in fold], seed


def baselines(parts: Sequence[tuple[Plans, Plans, int]]) -> dict[str, Any]:
    """For each baseline, its mean over the parts, and each part's figures as ``runs``."""
    runs: dict[str, list[dict[str, float]]] = {}
    for train, test, seed in parts:
        for name, times in predictions(train, test, seed).items():
            scores = score_metrics(times_of(test), times, times_of(train).min())
            runs.setdefault(name, []).append({key: float(scores[key]) for key in KEYS})
    return {
        name: {key: float(np.mean([run[key] for run in own])) for key in KEYS} | {"runs": own}
        for name, own in runs.items()
    }


def show(title: str, metrics: dict[str, Any]) -> None:
    print(f"{title}\n{report(metrics)}")
    for name, scores in metrics["baselines"].items():
        print(f"{name}:", ", ".join(f"{key.replace('_', ' ')} {scores[key]:.2f}" for key in KEYS))


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        files = PLANS.splits(job.data_dir, "train", "test")
        options: dict[str, Any] = {
            "settings": {"vectors": "none"},
            "tuned": {"cell": "child-sum", "interval": 0.9},
        }
        synthetic = job.measure(
            "regress", {"all": files["train"]}, published=published(1.08, 1.48, 1.92), **options
        )
        job_light = job.measure(
            "regress",
            files,
            split="JOB-light",
            published=published(1.5, 10.4, 15.5),
            subfolder="job-light",
            **options,
        )
        if synthetic:
            train, test = (list(dt.read_trees(path)) for path in files.values())
            seeds = synthetic["signature"]["seed"]
            parts = [part for seed in seeds for part in cross_validation(train, job.folds, seed)]
            synthetic["baselines"] = baselines(parts)
            job_light["baselines"] = baselines([(train, test, seed) for seed in seeds])
            write_json(job.out / "metrics.json", synthetic | {"job_light": job_light})
            show("synthetic", synthetic)
            show("\nJOB-light", job_light)
