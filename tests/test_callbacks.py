"""Callbacks after steps, and the numbers that they get."""

import re

import pytest

import dgl_treelstm as dt
from dgl_treelstm.tasks import TASKS

from .helpers import ROOT, TINY, examples

ROWS = examples("classify", 20)
FOUR_STEPS = TINY | {"batch_size": 5}


def watcher(seen, every_steps, stop_at=None):
    def watch(end):
        seen.append(end)
        if end.step == stop_at:
            end.stop()

    watch.every_steps = every_steps
    return watch


def test_a_callback_runs_every_few_steps_and_after_each_epoch():
    third, each, plain = [], [], []
    callbacks = [watcher(third, 3), watcher(each, 1), plain.append]
    model = dt.fit("classify", ROWS, ROWS, callbacks=callbacks, **FOUR_STEPS)
    calls = [(end.epoch, end.step, end.ends_epoch) for end in third]
    assert calls == [(1, 3, False), (1, 4, True), (2, 6, False), (2, 8, True)]
    assert [end.step for end in plain] == [4, 8]
    mean = sum(end.metrics["step_loss"] for end in each[:4]) / 4
    assert mean == pytest.approx(model.history[0]["train_loss"])


def test_stopping_within_an_epoch_scores_and_saves_it(tmp_path):
    seen = []
    dt.fit("classify", ROWS, ROWS, out=tmp_path, callbacks=watcher(seen, 1, 2), **FOUR_STEPS)
    assert [(end.step, end.ends_epoch) for end in seen] == [(1, False), (2, False), (2, True)]
    assert dt.load(tmp_path).evaluate(ROWS)["accuracy"] == seen[-1].metrics["accuracy"]


def test_a_callback_that_evaluates_leaves_training_as_it_was():
    def evaluate(end):
        end.network.eval()

    evaluate.every_steps = 1
    plain, watched = (dt.fit("classify", ROWS, callbacks=c, **FOUR_STEPS) for c in ([], [evaluate]))
    assert plain.history[-1]["train_loss"] == watched.history[-1]["train_loss"]


@pytest.mark.parametrize("task", TASKS)
def test_all_metrics_are_numbers(task):
    seen, rows = [], examples(task, 12)
    settings = {"hidden_width": 8, "epochs": 1}
    model = dt.fit(task, rows, rows, callbacks=watcher(seen, 1), **settings)
    assert all(isinstance(x, int | float) for end in seen for x in end.metrics.values())
    assert {*seen[-1].metrics, *seen[-1].details} >= model.metrics["dev"].keys()


def test_every_steps_must_be_a_count():
    with pytest.raises(dt.InputError, match=r"every_steps .* not 0\.5"):
        dt.fit("classify", ROWS, callbacks=watcher([], 0.5))


def test_the_manuals_five_lines_log_to_tensorboard(tmp_path, monkeypatch):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    page = (ROOT / "docs" / "extending.md").read_text()
    code = re.search(r"```python\n(from torch.utils.tensorboard.*?)```", page, re.DOTALL)[1]
    assert len(list(filter(None, code.splitlines()))) == 5
    monkeypatch.chdir(tmp_path)
    exec(code, {"dt": dt, "questions": examples("classify", 60)})
    logged = events.EventAccumulator("runs/board").Reload()
    for name in ("step_loss", "train_loss", "accuracy"):
        assert [event.step for event in logged.Scalars(name)] == [2, 4]
