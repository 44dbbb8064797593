"""SST, MR, SUBJ and TREC. Their text is already tokenised, and keeps its tokens."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..reading.data_file import DataFile
from ..reading.examples import Example
from ..reading.formats.table import FORMATS
from ..reading.settings import ReadingSettings
from ..reading.sources import Source
from ..support.errors import InputError
from ..support.files import PathLike
from ..support.lines import read_lines
from .downloads import Distribution

_CORNELL = "https://www.cs.cornell.edu/people/pabo/movie-review-data"
_UPENN = "https://cogcomp.seas.upenn.edu/Data/QA/QC"

SST = Distribution(
    "sst",
    {
        "https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip": {
            "train.txt": 8544,
            "dev.txt": 1101,
            "test.txt": 2210,
        }
    },
)
MR = Distribution(
    "mr", {f"{_CORNELL}/rt-polaritydata.tar.gz": {"rt-polarity.pos": 5331, "rt-polarity.neg": 5331}}
)
SUBJ = Distribution(
    "subj",
    {f"{_CORNELL}/rotten_imdb.tar.gz": {"quote.tok.gt9.5000": 5000, "plot.tok.gt9.5000": 5000}},
)
TREC = Distribution(
    "trec",
    {
        f"{_UPENN}/train_5500.label": {"train_5500.label": 5452},
        f"{_UPENN}/TREC_10.label": {"TREC_10.label": 500},
    },
)

_SENTIMENTS: dict[int, list[str | None]] = {
    2: ["negative", "negative", None, "positive", "positive"],
    5: ["very negative", "negative", "neutral", "positive", "very positive"],
}


def _tokens(text: str) -> list[str]:
    return [token for token in text.split(" ") if token.strip()]


def sst(data_dir: PathLike | None = None, *, classes: int = 2) -> dict[str, Source]:
    """The Stanford Sentiment Treebank (Socher et al. 2013): ``train``, ``dev`` and ``test``.

    Every node keeps its sentiment as a target. With two classes, neutral sentences are left out and
    neutral phrases have none.
    """
    if classes not in _SENTIMENTS:
        raise InputError(f"SST has 2 or 5 classes, not {classes}")
    folder, names = SST.folder(data_dir), _SENTIMENTS[classes]

    def read(path: Path) -> Iterator[Example]:
        for line, tree in FORMATS["sentiment"].read(DataFile(path, ReadingSettings(), None)):
            if isinstance(tree, InputError):
                raise tree
            if not set(tree.targets or ()) <= set(range(5)):
                raise InputError("a sentiment is a number from 0 to 4", path, line)
            targets = [names[int(target or 0)] for target in tree.targets or ()]
            if targets[-1] is not None:
                yield Example((tree.replace(targets=targets),), targets[-1], str(path), line)

    paths = {split: SST.find(folder, f"{split}.txt") for split in ("train", "dev", "test")}
    return {
        split: Source(str(path), partial(read, path), (path,), f"sst{classes}")
        for split, path in paths.items()
    }


def _one_file_a_class(
    distribution: Distribution, data_dir: PathLike | None, labels: tuple[str, str]
) -> dict[str, Source]:
    folder = distribution.folder(data_dir)
    paths = tuple(distribution.find(folder, name) for name in distribution.files)

    def read() -> Iterator[Example]:
        for path, label in zip(paths, labels, strict=True):
            yield from (
                Example((_tokens(line),), label, str(path), number)
                for number, line in read_lines(path)
                if line.strip()
            )

    return {"all": Source(str(folder), read, paths, distribution.name)}


def mr(data_dir: PathLike | None = None) -> dict[str, Source]:
    """Movie review polarity (Pang and Lee 2005). It has no official split: ``all``."""
    return _one_file_a_class(MR, data_dir, ("positive", "negative"))


def subj(data_dir: PathLike | None = None) -> dict[str, Source]:
    """Subjectivity (Pang and Lee 2004). It has no official split: ``all``."""
    return _one_file_a_class(SUBJ, data_dir, ("subjective", "objective"))


def trec(data_dir: PathLike | None = None) -> dict[str, Source]:
    """TREC questions in six coarse classes (Li and Roth 2002): ``train`` and ``test``."""

    def read(path: Path) -> Iterator[Example]:
        for number, line in read_lines(path):
            if tokens := _tokens(line):
                if ":" not in tokens[0] or len(tokens) < 2:
                    raise InputError("expected 'COARSE:fine question'", path, number)
                yield Example((tokens[1:],), tokens[0].partition(":")[0], str(path), number)

    folder = TREC.folder(data_dir)
    paths = {
        split: TREC.find(folder, name)
        for split, name in zip(("train", "test"), TREC.files, strict=True)
    }
    return {
        split: Source(str(path), partial(read, path), (path,), "trec")
        for split, path in paths.items()
    }
