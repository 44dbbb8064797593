"""The flags and the report that the scripts in ``pipelines/`` share."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dgl_treelstm.training.experiments.names import BASELINES

from .compare_command import add_repeat_flags, given_seeds
from .console import console
from .flags import add_run_flags, given_settings

if TYPE_CHECKING:
    from dgl_treelstm.training.experiments.comparison import Comparison
    from dgl_treelstm.training.experiments.experiment import Experiment

Flags = dict[str, dict[str, Any]]
BASELINE: dict[str, Any] = {
    "choices": BASELINES,
    "help": "measure this baseline in place of the tree model",
}


class Pipeline:
    """One run of a script in ``pipelines/``, with its flags and settings as attributes."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._given = arguments, given_settings(arguments)
        #: The model of ``compare`` to measure in place of the tree model, if any.
        self.baseline: str | None = arguments.baseline

    def __getattr__(self, name: str) -> Any:
        return self._given[name] if name in self._given else getattr(self._arguments, name)

    def given(self, name: str) -> Any:
        """A setting as a flag or ``--config`` gave it; otherwise None."""
        return self._given.get(name)

    def _experiment(
        self,
        task: str,
        splits: Mapping[str, Any],
        *,
        split: str = "official test set",
        settings: Mapping[str, Any] | None = None,
        size: int = 0,
        breakdown: Any = None,
        tester: Any = None,
        **recipes: dict[str, Any],
    ) -> Experiment:
        """``settings`` and the chosen one of ``recipes`` give way to the flags."""
        from dgl_treelstm.training.experiments.comparing import seed_list
        from dgl_treelstm.training.experiments.experiment import Experiment

        given, seeds = self._given, given_seeds(self._arguments)
        folds = getattr(self._arguments, "folds", 10)
        return Experiment(
            task=task,
            splits=splits,
            settings={**(settings or {}), **given},
            recipes={} if self._arguments.defaults else recipes,
            split=f"{folds}-fold cross-validation" if "all" in splits else split,
            seeds=seed_list(1 if seeds is None else seeds, given.get("seed", 0)),
            folds=folds,
            size=size,
            breakdown=breakdown,
            tester=tester,
            jobs=self.jobs or 1,
            resume=self.resume,
            overwrite=self.overwrite,
        )

    def measure(
        self,
        task: str,
        splits: Mapping[str, Any],
        *,
        published: Mapping[str, str] | None = None,
        subfolder: str = "",
        **options: Any,
    ) -> dict[str, Any]:
        """Train and test the tree model, or the one that ``--baseline`` names.

        ``options`` are the keywords of :meth:`_experiment`.
        """
        experiment = self._experiment(task, splits, **options)
        return experiment.run(self.out / subfolder, published, self.baseline or "")

    def compare(
        self,
        task: str,
        splits: Mapping[str, Any],
        candidates: Mapping[str, Mapping[str, Any]],
        subfolder: str = "",
        **options: Any,
    ) -> Comparison:
        """Test variants of the tree model against it, and also any ``--baseline``."""
        from dgl_treelstm.training.experiments.comparing import compare_models

        experiment = replace(self._experiment(task, splits, **options), resume=not self.overwrite)
        baselines = [self.baseline] if self.baseline else []
        return compare_models(experiment, candidates, baselines, "", self.out / subfolder, False)

    def run(self, task: str, splits: Mapping[str, Any], **options: Any) -> None:
        """:meth:`measure`, then print our figures beside the published ones."""
        from dgl_treelstm.training.experiments.reports import report

        if metrics := self.measure(task, splits, **options):
            print(report(metrics))


@contextmanager
def pipeline(description: str | None, **flags: dict[str, Any]) -> Iterator[Pipeline]:
    """Parse ``train``'s flags, and the script's own as ``add_argument`` options."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="a folder with a subfolder for each dataset; without it, the data is downloaded",
    )
    add_repeat_flags(parser, "1", "1")
    for name, options in ({"baseline": BASELINE} | flags).items():
        parser.add_argument("--" + name.replace("_", "-"), **options)
    parser.add_argument(
        "--defaults",
        action="store_true",
        help="leave out any settings that were tuned for this dataset",
    )
    add_run_flags(parser)
    with console():
        yield Pipeline(parser.parse_args())
