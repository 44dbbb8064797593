"""What a release stored still opens, and gives the same answers."""

import json
import shutil
from pathlib import Path

import pytest

import dgl_treelstm as dt
from dgl_treelstm.training.fitting import train_model
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.saving.run_folder import RunFolder

from .releases import runs

SAVED = [Path(__file__).parent / "saved_models" / name for name in runs.BY_FORMAT]
WITH_RUNS = [folder for folder in SAVED if "classify" in runs.BY_FORMAT[folder.name]]
each_format = pytest.mark.parametrize("saved", WITH_RUNS, ids=lambda folder: folder.name)


def assert_predicts_as_it_did(model, folder, tolerance=1e-5):
    expected, found = (
        json.loads((folder / "expected.json").read_text()),
        runs.outputs(model, folder.name),
    )
    assert found["choices"] == expected["choices"]
    assert found["numbers"] == pytest.approx(expected["numbers"], abs=tolerance)


@pytest.mark.parametrize(
    ("saved", "name"),
    [
        pytest.param(saved, name, id=f"{name}-{saved.name}")
        for saved in SAVED
        for name in runs.BY_FORMAT[saved.name]
    ],
)
def test_a_saved_model_predicts_as_it_did(saved, name, tmp_path, monkeypatch):
    encoded = name.startswith("hf")
    if encoded:
        pytest.importorskip("transformers")
        monkeypatch.chdir(tmp_path)
        runs.write_encoder()
    # An encoder runs in bfloat16 on some processors.
    tolerance = 0.01 if encoded else 1e-5
    model = dt.load(saved / name, device="cpu")
    assert_predicts_as_it_did(model, saved / name, tolerance)
    model.save(tmp_path / "again")
    assert_predicts_as_it_did(dt.load(tmp_path / "again", device="cpu"), saved / name, tolerance)


@pytest.mark.parametrize(
    ("saved", "name"), [(SAVED[2], "features"), *((x, "named-features") for x in SAVED[3:])]
)
def test_a_resumed_regression_keeps_its_scales(saved, name, tmp_path):
    folder, rows = shutil.copytree(saved / name, tmp_path / name), runs.OWN_ROWS[name]
    settings = runs.SIZES | {"head_width": 2} | runs.BY_FORMAT[saved.name][name][1]
    model = dt.fit("regress", rows, rows, out=folder, resume=True, device="cpu", **settings)
    assert_predicts_as_it_did(model, folder)


@each_format
def test_a_finished_run_goes_on(saved, tmp_path):
    folder, rows = shutil.copytree(saved / "classify", tmp_path / "run"), runs.ROWS["classify"]
    before = dt.load(folder)
    after = dt.fit(
        "classify", rows, rows, out=folder, resume=True, **before.settings | {"epochs": 2}
    )
    assert [row["epoch"] for row in after.metrics["history"]] == [1, 2]
    assert after.metrics["history"][0] == before.metrics["history"][0]


@each_format
def test_a_run_stopped_within_an_epoch_ends_as_it_would_have(saved, tmp_path, caplog):
    caplog.set_level("INFO", "dgl_treelstm")
    folder = shutil.copytree(saved / "mid-run", tmp_path / "run")
    model = runs.fit_mid_run(out=folder, resume=True, device="cpu")
    steps = {"v1": 4, "v2": 4, "v4": 3}[saved.name]
    assert f"resuming after 1 epochs and {steps} steps" in caplog.text
    assert_predicts_as_it_did(model, folder)


@each_format
def test_a_stopped_run_keeps_the_defaults_that_its_pipeline_had(saved, tmp_path):
    folder = shutil.copytree(saved / "mid-run", tmp_path / "run")
    retuned = {"tuned": {"learning_rate": 0.123, "dropout": 0.01}}
    assert not retuned["tuned"].keys() & runs.MID_RUN.keys()
    request = Request.of("classify", runs.MID_RUN | {"device": "cpu"}, retuned)
    model = train_model(
        request,
        runs.MID_RUN_ROWS,
        runs.ROWS["classify"],
        RunFolder(folder, resume=True, overwrite=False),
    )
    assert_predicts_as_it_did(model, folder)
