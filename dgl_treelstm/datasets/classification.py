"""SST, MR, SUBJ and TREC. Their text is already tokenised, and keeps its tokens."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import Source, tree_items
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import read_lines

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


def _sources(
    paths: dict[str, Path], read: Callable[[Path], Iterator[Example]], variant: str
) -> dict[str, Source]:
    """A source for each split, which ``read`` reads from that split's file."""
    return {
        s: Source(str(path), partial(read, path), (path,), variant) for s, path in paths.items()
    }


def sst(data_dir: PathLike | None = None, *, classes: int = 2) -> dict[str, Source]:
    """The Stanford Sentiment Treebank (Socher et al. 2013): ``train``, ``dev`` and ``test``.

    Every node keeps its sentiment as a target.

    Args:
        data_dir: The folder that has the files, or a subfolder ``sst`` with them. Without it,
            they are downloaded.
        classes: 2 or 5. With 2, neutral sentences are left out and neutral phrases have no target.
    """
    if classes not in _SENTIMENTS:
        raise InputError(f"SST has 2 or 5 classes, not {classes}")
    names = _SENTIMENTS[classes]

    def read(path: Path) -> Iterator[Example]:
        for item in tree_items(path, ReadingSettings(format="sentiment")):
            assert isinstance(item, Example)  # A broken tree has raised.
            (tree,), line = item.inputs, item.line
            if not set(tree.targets or ()) <= set(range(5)):
                raise InputError("a sentiment is a number from 0 to 4", path, line)
            targets = [names[int(target or 0)] for target in tree.targets or ()]
            if targets[-1] is not None:
                yield Example((tree.replace(targets=targets),), targets[-1], str(path), line)

    return _sources(SST.splits(data_dir, "train", "dev", "test"), read, f"sst{classes}")


def _one_file_a_class(
    distribution: Distribution, data_dir: PathLike | None, labels: tuple[str, str]
) -> dict[str, Source]:
    """The split ``all`` of a dataset that has a file of sentences for each label."""
    paths = distribution.splits(data_dir, *labels)

    def read() -> Iterator[Example]:
        for label, path in paths.items():
            for number, line in read_lines(path):
                if tokens := _tokens(line):
                    yield Example((tokens,), label, str(path), number)

    files = tuple(paths.values())
    return {"all": Source(str(files[0].parent), read, files, distribution.name)}


def mr(data_dir: PathLike | None = None) -> dict[str, Source]:
    """Movie review polarity (Pang and Lee 2005), as ``all``: it has no official split.

    Args:
        data_dir: The folder that has the files, or a subfolder ``mr`` with them. Without it,
            they are downloaded.
    """
    return _one_file_a_class(MR, data_dir, ("positive", "negative"))


def subj(data_dir: PathLike | None = None) -> dict[str, Source]:
    """Subjectivity (Pang and Lee 2004), as ``all``: it has no official split.

    Args:
        data_dir: The folder that has the files, or a subfolder ``subj`` with them. Without it,
            they are downloaded.
    """
    return _one_file_a_class(SUBJ, data_dir, ("subjective", "objective"))


def trec(data_dir: PathLike | None = None) -> dict[str, Source]:
    """TREC questions in six coarse classes (Li and Roth 2002): ``train`` and ``test``.

    Args:
        data_dir: The folder that has the files, or a subfolder ``trec`` with them. Without it,
            they are downloaded.
    """

    def read(path: Path) -> Iterator[Example]:
        for number, line in read_lines(path):
            if tokens := _tokens(line):
                if ":" not in tokens[0] or len(tokens) < 2:
                    raise InputError("expected 'COARSE:fine question'", path, number)
                yield Example((tokens[1:],), tokens[0].partition(":")[0], str(path), number)

    return _sources(TREC.splits(data_dir, "train", "test"), read, "trec")
