"""A query's time from its PostgreSQL plan: five folds of the synthetic workload, then JOB-light."""

from typing import Any

from dgl_treelstm.datasets.downloads import Distribution
from dgl_treelstm.support.files import write_json
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline
from dgl_treelstm.training.experiments.reports import report

PLANS = Distribution.from_page(
    "plans", "https://github.com/zhaoyue-ntu/QueryFormer", "synthetic.csv", "job-light.csv"
)
FLAGS: Flags = {"folds": {"type": int, "default": 5, "help": "how many folds"}}
KEYS = ("q_error_median", "q_error_mean", "q_error_90")


def published(*figures: float) -> dict[str, str]:
    return {k: f"QueryFormer on 90,000 plans: {x}" for k, x in zip(KEYS, figures, strict=True)}


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        files = PLANS.splits(job.data_dir, "train", "test")
        options: dict[str, Any] = {"settings": {"interval": 0.9}}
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
            write_json(job.out / "metrics.json", synthetic | {"job_light": job_light})
            print(f"synthetic\n{report(synthetic)}\n\nJOB-light\n{report(job_light)}")
