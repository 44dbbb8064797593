"""Models saved by every format version still open, and still predict the same.

``python -m tests.test_saved_models`` writes the current version's folder.
"""

import json
import shutil
from pathlib import Path

import pytest

import dgl_treelstm as dt
from dgl_treelstm.settings import TASKS
from dgl_treelstm.training.model_files import FORMAT_VERSION

from .helpers import T

FOLDER = Path(__file__).parent / "saved_models"
A, B = T("(S (A yes) (B no))"), T("(S (B no) (S (A yes) (B no)))")
ROWS = {
    "classify": [(A, "a"), (B, "b")],
    "match": [(A, B, "a"), (B, B, "b")],
    "regress": [(A, 1), (B, 2)],
    "reconstruct": [A, B],
    "translate": [(A, B), (B, A)],
}
SETTINGS = {"hidden_width": 2, "tag_width": 2, "word_width": 2, "epochs": 1}


def outputs(model):
    inputs = [(A, B)] if model.task == "match" else [A, B]
    rows = model.predict(
        inputs, **{"max_nodes": 7} if model.task in ("reconstruct", "translate") else {}
    )
    numbers = [
        value for row in rows for value in row.get("probabilities", {"": row.get("score")}).values()
    ]
    return {
        "choices": [row.get("label", row.get("tree")) for row in rows],
        "numbers": numbers + model.embed(inputs).ravel().tolist(),
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("task", TASKS)
def test_a_saved_model_predicts_as_it_did(version, task):
    folder = FOLDER / f"v{version}" / task
    expected, found = json.loads((folder / "expected.json").read_text()), outputs(dt.load(folder))
    assert found["choices"] == expected["choices"]
    assert found["numbers"] == pytest.approx(expected["numbers"], abs=1e-5)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_checkpoint_resumes(version, tmp_path):
    folder = shutil.copytree(FOLDER / f"v{version}" / "classify", tmp_path / "run")
    before = dt.load(folder)
    after = dt.fit(
        "classify",
        ROWS["classify"],
        ROWS["classify"],
        out=folder,
        resume=True,
        **before.settings | {"epochs": 2},
    )
    assert [row["epoch"] for row in after.metrics["history"]] == [1, 2]
    assert after.metrics["history"][0] == before.metrics["history"][0]


if __name__ == "__main__":
    for name, rows in ROWS.items():
        out = FOLDER / f"v{FORMAT_VERSION}" / name
        sizes = SETTINGS | ({} if name in ("reconstruct", "translate") else {"head_width": 2})
        expected = outputs(dt.fit(name, rows, rows, out=out, **sizes))
        (out / "expected.json").write_text(json.dumps(expected) + "\n")
        for extra in (".lock", "log.csv", *["checkpoint.safetensors"] * (name != "classify")):
            (out / extra).unlink(missing_ok=True)
