"""What the release of format 3 stored gives that release's answers, on raw input."""

import json
import shutil
from pathlib import Path

import pytest

import dgl_treelstm as dt

from .releases import raw_runs

SAVED = Path(__file__).parent / "saved_models" / "more-of-v3"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_holds(found, expected, where=""):
    """Numbers may differ by rounding, and a dict may have gained keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for place, value in enumerate(expected):
            assert_holds(found[place], value, f"{where}/{place}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5), where
    else:
        assert found == expected, where


def assert_as_stored(found, path):
    assert_holds(found, json.loads(path.read_text()))


def load(folder, run):
    return dt.load(folder, device="cpu", **{} if isinstance(run.task, str) else {"task": run.task})


@pytest.mark.parametrize("name", raw_runs.RUNS)
def test_a_model_reads_and_answers_as_it_did(name):
    run = raw_runs.RUNS[name]
    model = load(SAVED / name, run)
    assert_as_stored(run.answers(model), SAVED / name / "expected.json")
    model.save("again")
    assert_as_stored(run.answers(load("again", run)), SAVED / name / "expected.json")


@pytest.mark.parametrize("name", raw_runs.EXPORTED)
def test_an_exported_file_reads_and_answers_as_it_did(name):
    pytest.importorskip("onnx")
    answers = raw_runs.RUNS[name].answers(dt.load(SAVED / name / "exported.onnx"))
    assert_as_stored(answers, SAVED / name / "expected-of-export.json")


@pytest.mark.parametrize("name", raw_runs.EXPORTED)
def test_a_model_that_is_exported_now_keeps_its_reading(name):
    pytest.importorskip("onnx")
    run = raw_runs.RUNS[name]
    load(SAVED / name, run).export("now.onnx")
    assert_as_stored(run.answers(dt.load("now.onnx")), SAVED / name / "expected-of-export.json")


@pytest.mark.parametrize("name", raw_runs.STOPPED)
def test_a_stopped_run_ends_as_it_would_have(name, caplog):
    caplog.set_level("INFO", "dgl_treelstm")
    run, folder = raw_runs.RUNS[name], shutil.copytree(SAVED / f"stopped-{name}", Path("run"))
    model = run.fit(out=folder, resume=True, **raw_runs.STOPPED_SETTINGS)
    assert "resuming after 1 epochs and 1 steps" in caplog.text
    assert_as_stored(run.answers(model), folder / "expected.json")


def test_an_index_finds_what_it_found():
    folder = SAVED / "retrieve"
    index = dt.Index(folder / "brackets.index", folder)
    assert_as_stored(raw_runs.searched(index), folder / "expected-of-index.json")


def test_a_collator_makes_the_batch_that_it_made():
    collator = dt.Collator.load(SAVED / "collator" / "collator.json")
    assert_as_stored(raw_runs.collated(collator), SAVED / "collator" / "expected.json")
