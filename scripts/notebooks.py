"""Run the course's notebooks with their solutions, and store the outputs: all, or those named."""

import os
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted((ROOT / "examples").glob("*.ipynb"))


def solutions_of(path):
    return path.parent / "solutions" / path.name


def run(path, afterwards=()):
    """Run a lesson and then its solutions in one kernel, and return both with their outputs.

    Each piece of code in ``afterwards`` is then run there too, and an error in it is raised.
    """
    lesson, solutions = (nbformat.read(each, 4) for each in (path, solutions_of(path)))
    own = [cell for cell in solutions.cells if "%run" not in cell.source]
    both = nbformat.v4.new_notebook(cells=[], metadata=lesson.metadata)
    both.cells += [*lesson.cells, *own, *map(nbformat.v4.new_code_cell, afterwards)]
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    client = nbclient.NotebookClient(both, timeout=300, coalesce_streams=True, record_timing=False)
    with tempfile.TemporaryDirectory() as folder:
        client.execute(cwd=folder, env=os.environ | {"PYTHONPATH": paths})
    for cell in both.cells:
        if cell.cell_type == "code":  # A progress bar that has gone leaves blanks.
            kept = [each for each in cell.outputs if each.get("text", ".").strip()]
            cell.outputs = sorted(kept, key=lambda each: each.get("name") != "stderr")
    lesson.metadata.language_info = {"name": "python"}
    return lesson, solutions


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        for notebook, target in zip(run(path), (path, solutions_of(path)), strict=True):
            nbformat.write(notebook, target)
