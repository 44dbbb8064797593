"""What was written against a release, or stored by one, still works."""

import importlib
import json
import shutil
from pathlib import Path

import pytest

import dgl_treelstm as dt
from dgl_treelstm.training.fitting import Job

from .releases import runs, surface

SAVED = [Path(__file__).parent / "saved_models" / name for name in runs.BY_FORMAT]
#: Each release, with the models that it saved.
RELEASES = {"85bba60": SAVED[0], "c702a7d": SAVED[1]}
RECORDS = {
    release: json.loads((Path(__file__).parent / "releases" / f"{release}.json").read_text())
    for release in RELEASES
}
each_format = pytest.mark.parametrize("saved", SAVED[:2], ids=lambda folder: folder.name)


def each_recorded(part):
    cases = [(release, key) for release, record in RECORDS.items() for key in record[part]]
    return pytest.mark.parametrize(("release", "key"), cases)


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


@pytest.mark.parametrize(("saved", "name"), [(SAVED[2], "features"), (SAVED[3], "named-features")])
def test_a_resumed_regression_keeps_its_scales(saved, name, tmp_path):
    folder, rows = shutil.copytree(saved / name, tmp_path / name), runs.ON_FEATURES[name]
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
    assert "resuming after 1 epochs and 4 steps" in caplog.text
    assert_predicts_as_it_did(model, folder)


@each_format
def test_a_stopped_run_keeps_the_defaults_that_its_pipeline_had(saved, tmp_path):
    folder = shutil.copytree(saved / "mid-run", tmp_path / "run")
    retuned = {"tuned": {"learning_rate": 0.123, "dropout": 0.01}}
    assert not retuned["tuned"].keys() & runs.MID_RUN.keys()
    job = Job("classify", runs.MID_RUN | {"device": "cpu"}, retuned)
    model = job.fit(runs.MID_RUN_ROWS, runs.ROWS["classify"], out=folder, resume=True)
    assert_predicts_as_it_did(model, folder)


def assert_takes_the_same_calls(was, now):
    positional = [parameter for parameter in was if parameter[1].startswith("POSITIONAL")]
    assert [p[0] for p in now[: len(positional)]] == [p[0] for p in positional]
    by_name = {parameter[0]: parameter for parameter in now}
    if was and was[-1][:2] == ["settings", "VAR_KEYWORD"] and "settings" not in by_name:
        spelt_out = RECORDS["c702a7d"]["settings"]
        was = was[:-1] + [[name, "KEYWORD_ONLY", None] for name in spelt_out]
    for name, kind, default in was:
        assert by_name[name][1] in (kind, "POSITIONAL_OR_KEYWORD"), name
        assert default in (None, by_name[name][2]), name
    added = by_name.keys() - {parameter[0] for parameter in was}
    assert all(by_name[name][2] or by_name[name][1].startswith("VAR") for name in added)


def assert_has_the_members(was, kind):
    for name, signature in was.items():
        member = getattr(kind, name)
        if signature is not None:
            assert_takes_the_same_calls(signature, surface.signature(member))


@each_recorded("names")
def test_a_released_name_is_where_it_was_and_takes_the_same_calls(release, key):
    (module, name), was = key.split(":"), RECORDS[release]["names"][key]
    value = getattr(importlib.import_module(module), name)
    if was is None:
        homes = [importlib.import_module(f"dgl_treelstm{part}") for part in surface.PACKAGES]
        assert any(getattr(home, name, None) is value for home in homes)
        return
    if was["signature"] is not None:
        assert_takes_the_same_calls(was["signature"], surface.signature(value))
    assert_has_the_members(was["members"], value)


@each_recorded("models")
def test_a_trained_model_keeps_its_methods_and_settings(release, key):
    model = dt.load(RELEASES[release] / key)
    assert_has_the_members(
        {name: was for name, was in RECORDS[release]["models"][key].items() if was}, type(model)
    )
    assert all(hasattr(model, name) for name in RECORDS[release]["models"][key])
    assert model.settings.keys() >= set(RECORDS[release]["settings"])


@each_recorded("flags")
def test_a_released_flag_is_still_taken(release, key):
    was, now = RECORDS[release]["flags"][key], surface.flags(key)
    for flag, before in was.items():
        assert not now[flag]["choices"] or set() < set(before["choices"]) <= set(
            now[flag]["choices"]
        ), flag
    required = [{flag for flag in each if each[flag]["required"]} for each in (now, was)]
    assert required[0] <= required[1]
