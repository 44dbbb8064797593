"""SICK and SNLI. Both are tables that the general reader understands."""

from __future__ import annotations

from pathlib import Path

from dgl_treelstm.support.files import PathLike

from .downloads import Distribution

_SEMEVAL = "https://alt.qcri.org/semeval2014/task1/data/uploads"

SICK = Distribution(
    "sick",
    {
        f"{_SEMEVAL}/sick_{part}.zip": {f"SICK_{part}.txt": lines}
        for part, lines in (("train", 4501), ("trial", 501), ("test_annotated", 4928))
    },
)
SNLI = Distribution(
    "snli",
    {
        "https://nlp.stanford.edu/projects/snli/snli_1.0.zip": {
            "snli_1.0_train.jsonl": 550152,
            "snli_1.0_dev.jsonl": 10000,
            "snli_1.0_test.jsonl": 10000,
        }
    },
)


def sick(data_dir: PathLike | None = None) -> dict[str, Path]:
    """SICK (Marelli et al. 2014): ``train``, ``dev`` and ``test``.

    The task ``match`` reads its entailment labels, and ``regress`` its relatedness scores.

    Args:
        data_dir: The folder that has the files, or a subfolder ``sick`` with them. Without it,
            they are downloaded.
    """
    return SICK.splits(data_dir, "train", "dev", "test")


def snli(data_dir: PathLike | None = None) -> dict[str, Path]:
    """SNLI (Bowman et al. 2015) with its own parses: ``dev``, ``test`` and any ``train``.

    Args:
        data_dir: The folder that has the files, or a subfolder ``snli`` with them. Without it,
            they are downloaded.
    """
    folder = SNLI.folder(data_dir)
    has_train = any((folder / f"snli_1.0_train.jsonl{ending}").exists() for ending in ("", ".gz"))
    return {
        split: SNLI.find(folder, f"snli_1.0_{split}.jsonl")
        for split in ("train", "dev", "test")[not has_train :]
    }
