"""IR-Plag: tell the copies of a Java program from honest answers to the same assignment.

Each assignment's folder goes to ``clones`` as it is distributed. Nothing is trained or random.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from statistics import mean

from sklearn.metrics import roc_auc_score

from dgl_treelstm.datasets.downloads import Distribution, members
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import write_json
from dgl_treelstm.support.outputs import Output
from dgl_treelstm.tools.cli.pipeline import pipeline
from dgl_treelstm.tools.clones.report import Clones
from dgl_treelstm.training.saving.ownership import METRICS

IRPLAG = Distribution.from_page(
    "irplag", "https://github.com/oscarkarnalim/sourcecodeplagiarismdataset", "IR-Plag-Dataset.zip"
)
#: From an assignment's folder and its original, to the score of each file against that.
Scorer = Callable[[Path, str], dict[str, float]]


def ours(folder: Path, original: str) -> dict[str, float]:
    """The best line of ``clones FOLDER --pairs --threshold -1`` for each file and the original."""
    scores: dict[str, float] = {}
    for score, *places in Clones(folder, threshold=-1).pairs():
        if original in (names := {place.program.name for place in places}):
            scores = dict.fromkeys(names, score) | scores
    return scores


def copydetect(folder: Path, original: str) -> dict[str, float]:
    """The larger of the two shares that copydetect reports with its default settings."""
    from copydetect import CodeFingerprint, compare_files

    found = {name: CodeFingerprint(str(folder / name), 25, 1) for name in programs(folder)}
    return {name: max(compare_files(found[original], own)[1]) for name, own in found.items()}


def programs(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.java"))


def assignments(folder: Path, scratch: Path) -> list[Path]:
    """Each assignment's folder. If there is only an archive, it is unpacked into ``scratch``."""
    if not any(folder.rglob("case-*/original")):
        archive = next(folder.glob("*.tar*"), None) or IRPLAG.find(folder, "*.zip")
        for name, file in members(archive, archive.name):
            if name.suffix == ".java" and ".." not in name.parts and not name.is_absolute():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(file.read())
        folder = scratch
    if not (found := sorted(path.parent for path in folder.rglob("case-*/original"))):
        raise InputError("IR-Plag has folders such as case-01/original, and there are none")
    return found


def judged(folder: Path, scorer: Scorer) -> list[tuple[str, float]]:
    """For each file but the original, its depth of disguise, or ``honest``, and its score."""
    files = {name: PurePosixPath(name).parts for name in programs(folder)}
    original = next(name for name, parts in files.items() if parts[0] == "original")
    scores = scorer(folder, original)
    return [
        (parts[1] if parts[0] == "plagiarized" else "honest", scores.get(name, -1))
        for name, parts in files.items()
        if parts[0] != "original"
    ]


def auc(rows: list[tuple[str, float]], depth: str | None = None) -> float:
    """The chance that a copy, of any depth or of this one, scores above an honest answer."""
    rows = [row for row in rows if depth is None or row[0] in (depth, "honest")]
    return float(roc_auc_score([kind != "honest" for kind, _ in rows], [x for _, x in rows]))


if __name__ == "__main__":
    baseline = {"choices": ("copydetect",), "help": "measure this in place of clones"}
    with pipeline(__doc__, baseline=baseline) as job, tempfile.TemporaryDirectory() as scratch:
        if (job.out / METRICS).exists() and not job.overwrite:
            raise InputError("this folder has results already: add --overwrite", job.out)
        folders = assignments(IRPLAG.folder(job.data_dir), Path(scratch))
        rows = {x.name: judged(x, copydetect if job.baseline else ours) for x in folders}
        pooled = [row for own in rows.values() for row in own]
        depths = sorted({kind for kind, _ in pooled} - {"honest"})
        parts = {
            "by_assignment": {name: auc(own) for name, own in rows.items()},
            "by_depth": {x: mean(auc(own, x) for own in rows.values()) for x in depths},
        }
        scores = {"auc": mean(parts["by_assignment"].values()), "pooled_auc": auc(pooled)}
        about = {"signature": {"model": job.baseline or "clones"}, "published": {}}
        write_json(job.out / METRICS, scores | parts | about, Output.METRICS)
        for own in (scores, *parts.values()):
            print(", ".join(f"{name}: {value:.3f}" for name, value in own.items()))
