"""The command clones: its time beside jscpd's, and where it ranks renamed and disguised copies.

npm install --prefix /tmp/jscpd jscpd
python -m benchmarks.clones --jscpd /tmp/jscpd/node_modules/.bin/jscpd --data-dir DIR
"""

from __future__ import annotations

import argparse
import ast
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from statistics import mean

import networkx

import dgl_treelstm as dt
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.tools.clones.report import Clones

from .disguises import DISGUISES, disguised, own_answer

LINES = 50_000
SOURCES = [
    x for x in sorted(Path(networkx.__file__).parent.rglob("*.py")) if "tests" not in x.parts
]


def timed(*command: object) -> tuple[float, float]:
    """A command's seconds on the clock and of the processor, with its start-up."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def speed(folder: Path, rivals: list[str]) -> None:
    """On the first files of Python's own library."""
    folder.mkdir()
    lines = 0
    for file in sorted(Path(os.__file__).parent.glob("[a-z]*.py")):
        if lines < LINES:
            lines += Path(shutil.copy(file, folder)).read_bytes().count(b"\n")
    ours = sys.executable, "-m", "dgl_treelstm", "clones", folder
    runs: dict[str, tuple[object, ...]] = {
        "clones": ours,
        "clones again": ours,
        "again, with a page": (*ours, "--out", f"{folder}.html"),
    }
    for rival in rivals:
        version = subprocess.run([rival, "--version"], capture_output=True, text=True).stdout
        # By default, its version 4 passes over files of more than 1,000 lines.
        runs[f"jscpd {version.split()[-1]}"] = (
            rival,
            folder,
            "--max-lines",
            LINES,
            "--max-size",
            "1mb",
        )
    print(f"{lines:,} lines of Python: seconds, and those of the processor")
    for name, command in runs.items():
        print("  {:20}{:7.2f}{:7.2f}".format(name, *timed(*command)))


def renamed(source: str, rng: random.Random) -> str:
    """The function with other names for its parameters and variables."""
    nodes = list(ast.walk(tree := ast.parse(source)))
    own = [node.arg for node in nodes if isinstance(node, ast.arg)]
    own += [x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    new = {name: f"v{rng.randrange(10**9)}" for name in own}
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = new.get(node.id, node.id)
        elif isinstance(node, ast.arg):
            node.arg = new[node.arg]
    return ast.unparse(tree)


def renamed_copies(folder: Path, rng: random.Random) -> None:
    """Each file is a function of networkx, without its decorators."""
    functions = []
    for node in (node for file in SOURCES for node in ast.parse(file.read_bytes()).body):
        if isinstance(node, ast.FunctionDef) and len(list(ast.walk(node))) > 50:
            node.decorator_list = []
            functions.append(ast.unparse(node))
    for count, copies in ((11, 3), (45, 5), (1000, 100)):
        (own := folder / str(count)).mkdir(parents=True)
        for number, source in enumerate(rng.sample(functions, count - copies)):
            (own / f"{number}.py").write_text(source, "utf-8")
            if number < copies:
                (own / f"{number}.copy.py").write_text(renamed(source, rng), "utf-8")
        first = list(takewhile(lambda pair: pair.score == 1, Clones(own, threshold=-1).pairs()))
        names = [{a.program.name, b.program.name} for _, a, b in first]
        found = sum({f"{n}.py", f"{n}.copy.py"} in names for n in range(copies))
        others = f"{len(first) - found} other pairs tie with them"
        print(f"{count:,} files: {found} of {copies} renamed copies have the top score; {others}")


def disguised_copies(folder: Path, data_dir: Path, is_small: bool, rng: random.Random) -> None:
    """Each folder has 16 answers to a training problem of POJ-104, and a copy of the first.

    With ``is_small``, the answers are variations of one, as they are to a very small task.
    """
    problems, beaten = defaultdict[object, list[str]](list), defaultdict[str, list[bool]](list)
    for example in dt.datasets.poj104(data_dir, by_problem=True)["train"].read():
        assert isinstance(example, Example)
        problems[example.label].append(example.inputs[0])
    folder.mkdir(exist_ok=True)
    for programs in list(problems.values())[::2]:
        answers = rng.sample(programs, 16)
        if is_small:
            answers = [own_answer(answers[0], rng) for _ in answers]
        for depth, disguise in enumerate(DISGUISES, 1):
            for number, text in enumerate([*answers, disguised(answers[0], depth, rng)]):
                (folder / f"{number}.cpp").write_text(text, "utf-8")
            pairs = Clones(folder, "file", -1).pairs()
            scores = {b.program.name: score for score, a, b in pairs if a.program.name == "0.cpp"}
            of_copy = scores.pop("16.cpp", -1)
            beaten[disguise] += [of_copy > score for score in scores.values()]
    print(f"AUC among {'varied' if is_small else 'real'} answers, as the disguises add up:")
    print("\n".join(f"  {name:24}{mean(own):.3f}" for name, own in beaten.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jscpd", action="append", default=[], help="its program, if it is timed")
    parser.add_argument("--data-dir", type=Path, help="has POJ-104, for the disguised copies")
    parser.add_argument("--seed", type=int, default=201)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DGL_TREELSTM_CACHE"] = f"{scratch}/cache"
        speed(Path(scratch, "speed"), arguments.jscpd)
        renamed_copies(Path(scratch, "renamed"), random.Random(arguments.seed))
        for is_small in (False, True) if arguments.data_dir else ():
            rng = random.Random(arguments.seed)
            disguised_copies(Path(scratch, "poj"), arguments.data_dir, is_small, rng)
