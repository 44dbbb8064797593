"""The flags and the report that the scripts in ``pipelines/`` share."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import InputError

from .console import console
from .flags import add_run_flags, given_settings

VECTORS = "spacy:en_core_web_lg"
Flags = dict[str, dict[str, Any]]


class Pipeline:
    """One run of a script in ``pipelines/``, with its flags and settings as attributes."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._given = arguments, given_settings(arguments)

    def __getattr__(self, name: str) -> Any:
        return self._given[name] if name in self._given else getattr(self._arguments, name)

    def given(self, name: str) -> Any:
        """A setting as a flag or ``--config`` gave it; otherwise None."""
        return self._given.get(name)

    def _seeds(self) -> list[int]:
        """The seeds that ``--seeds`` lists, or as many as it says, from ``--seed`` on."""
        first = self._given.get("seed", 0)
        try:
            numbers = [int(number) for number in ",".join(self._arguments.seeds).split(",")]
        except ValueError:
            numbers = [0]
        if numbers == [0] or len(set(numbers)) < len(numbers):
            raise InputError(
                "--seeds is how many seeds to run, or a list of different ones such as 0,1,2"
            )
        return numbers if len(numbers) > 1 else list(range(first, first + numbers[0]))

    def measure(
        self,
        task: str,
        splits: Mapping[str, Any],
        *,
        split: str = "official test set",
        published: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
        subfolder: str = "",
        size: int = 0,
        breakdown: Any = None,
        tester: Any = None,
        **recipes: dict[str, Any],
    ) -> dict[str, Any]:
        """Train and test. ``settings`` and the chosen one of ``recipes`` give way to the flags."""
        from dgl_treelstm.training.experiments.experiment import Experiment

        given = self._given
        recipe = given.get(
            "recipe", "contextual" if given.get("vectors", "").startswith("hf:") else "tuned"
        )
        inputs = given.get("inputs", "auto").lower()
        is_prose = task != "reconstruct" and given.get("parser", "spacy") == "spacy"
        has_words = is_prose and ("words" in inputs or inputs == "auto")
        vectors = {"vectors": VECTORS} if has_words and recipe != "contextual" else {}
        folds = getattr(self._arguments, "folds", 10)
        experiment = Experiment(
            task=task,
            splits=splits,
            settings={**vectors, **(settings or {}), **given},
            recipes=recipes,
            split=f"{folds}-fold cross-validation" if "all" in splits else split,
            seeds=self._seeds(),
            folds=folds,
            size=size,
            breakdown=breakdown,
            tester=tester,
            resume=self.resume,
            overwrite=self.overwrite,
        )
        return experiment.run(self.out / subfolder, published)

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
        help="has a folder for each dataset; without it, the data is downloaded",
    )
    parser.add_argument(
        "--seeds",
        nargs="+",
        default=["1"],
        metavar="N",
        help="how many seeds to run, or a list of them; reports mean and deviation",
    )
    for name, options in flags.items():
        parser.add_argument("--" + name.replace("_", "-"), **options)
    add_run_flags(parser)
    with console():
        yield Pipeline(parser.parse_args())
