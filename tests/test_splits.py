"""Equal inputs stay on one side of every split."""

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm import Tree
from dgl_treelstm.data.splits import hold_out, hold_out_labels, input_digest, joined
from dgl_treelstm.tasks import splitting
from dgl_treelstm.tasks.regression.metrics import conformal_quantile
from dgl_treelstm.tasks.regression.regress import Regress
from dgl_treelstm.training.epochs import evaluation
from dgl_treelstm.training.epochs.trainer import Trainer
from dgl_treelstm.training.experiments.experiment import Experiment

from .own_tasks import Ranked

QUICK = {"hidden_width": 8, "word_width": 6, "epochs": 1, "engine": "planned"}


def test_a_digest_follows_the_inputs_and_not_the_targets():
    tree = Tree(
        [1, -1], ["A", "B"], ["a", None], features=[[1, 2], [3, 4]], feature_names=["x", "y"]
    )
    same = [
        tree.replace(targets=[1, 2]),
        tree.replace(target_values=[[1], [2]], target_names=["time"]),
        tree.replace(features=[[2, 1], [4, 3]], feature_names=["y", "x"]),
    ]
    others = [
        tree.replace(tags=["A", "C"]),
        tree.replace(node_words=["b", None]),
        tree.replace(relations=["of", None]),
        tree.replace(bags=[["w"], []]),
        tree.replace(features=[[1, 2], [3, 5]]),
        tree.replace(feature_names=["x", "z"]),
    ]
    assert {input_digest([each]) for each in same} == {input_digest([tree])}
    assert len({input_digest([each]) for each in [tree, *others]}) == 7
    assert input_digest([tree, others[0]]) != input_digest([others[0], tree])


@pytest.fixture
def runs(monkeypatch):
    """For each run, the first tree of each training row, and of each development row."""
    found, start = [], Trainer.__init__

    def spy(self, run, *rest):
        found.append([[each.inputs[0] for each in part] for part in (run.train, run.dev)])
        start(self, run, *rest)

    monkeypatch.setattr(Trainer, "__init__", spy)
    return found


def sentences(trees):
    return {tuple(tree.words) for tree in trees}


def word(n):
    return Tree.from_brackets(f"(S (NP w{n}) (VP w{n % 3}))")


#: Each input comes four times, with targets that differ.
ROWS = {
    "classify": lambda n, k: (word(n), "ab"[(n + k) % 2]),
    "match": lambda n, k: (word(n), word(n + 1), "ab"[(n + k) % 2]),
    "regress": lambda n, k: (word(n), n + k / 10),
    "tag": lambda n, k: word(n).replace(targets=["ab"[(n + k) % 2], "a", "b"]),
    "reconstruct": lambda n, k: word(n),
    "translate": lambda n, k: (word(n), word(n + k)),
    "retrieve": lambda n, k: (word(n), f"group {n // 2} {k % 2}"),
    Ranked: lambda n, k: (word(n), word(n + 1), word(n + 2), 1.0 + k),
}


@pytest.mark.parametrize("task", ROWS)
def test_equal_inputs_are_held_out_together(task, runs):
    rows = [ROWS[task](n, k) for k in range(4) for n in range(20)]
    dt.fit(task, rows, **QUICK, dev_share=0.2)
    ((train, dev),) = runs
    assert (len(train), len(dev)) == (64, 16)
    assert not sentences(train) & sentences(dev)


def test_a_class_that_shares_its_only_input_stays_in_training():
    classes, groups = ["a", "a", "a", "a", "rare"], [0, 1, 2, 3, 3]
    held = [hold_out(classes, groups, 0.5, seed)[1] for seed in range(20)]
    assert set().union(*held) == {0, 1, 2}


def test_one_of_very_few_repeated_inputs_is_not_spared():
    assert hold_out([0] * 30, "abc" * 10, 0.1, 0) == (list(range(30)), [])


def test_folds_test_each_input_once(tmp_path, runs):
    rows = [ROWS["classify"](n, k) for k in range(4) for n in range(12)]
    options = {"task": "classify", "settings": QUICK, "recipes": {}, "split": ""}
    assert Experiment(splits={"all": rows}, folds=3, **options).run(tmp_path)["examples"] == 48
    assert [len(sentences(train + dev)) for train, dev in runs] == [8, 8, 8]
    with pytest.raises(dt.InputError, match="12 distinct examples cannot be cut into 7 folds"):
        Experiment(splits={"all": rows}, folds=7, **options).run(tmp_path / "more")


def test_the_log_counts_the_given_rows_that_training_has_seen(tmp_path, caplog):
    train, dev, test = ([ROWS["regress"](n, k) for n in range(k, k + 10)] for k in (0, 7, 6))
    splits = {"train": train, "dev": dev, "test": [{"tree": x, "score": y} for x, y in test]}
    Experiment(task="regress", splits=splits, settings=QUICK, recipes={}, split="").run(tmp_path)
    assert "3 of the 10 development examples have an input that is also" in caplog.text
    assert "4 of the 10 test examples have an input that is also" in caplog.text


def test_a_resumed_run_takes_its_split_from_the_checkpoint(tmp_path, runs, monkeypatch):
    rows = [ROWS["regress"](n, 0) for n in range(40)]
    settings = QUICK | {"interval": 0.8, "out": tmp_path, "schedule": "constant"}
    dt.fit("regress", rows, **settings)
    for module in (splitting, evaluation):
        monkeypatch.delattr(module, "hold_out")
    assert dt.fit("regress", rows, **settings | {"epochs": 2}, resume=True).metrics["epochs"] == 2
    assert runs[0] == runs[1]
    with pytest.raises(dt.InputError, match="the training data was"):
        dt.fit("regress", rows[:9], **settings | {"epochs": 3}, resume=True)


def test_rows_that_count_singly_are_split_as_formats_1_to_3_split_them():
    """A stopped run of those formats stored only its seed. The rows are from that release."""
    assert hold_out("abb" * 9, range(27), 0.25, 3)[1] == [1, 3, 7, 14, 15, 22]
    labels = [n // 2 if n < 16 else n for n in range(24)]
    assert hold_out_labels(labels, joined(range(24), labels), 0.25, 3)[1] == [6, 7, 8, 9, 18, 19]


@pytest.mark.parametrize(("least_dev", "picking", "calibrating"), [(0, 10, 10), (100, 20, 20)])
def test_rows_that_pick_the_epoch_do_not_calibrate(least_dev, picking, calibrating, monkeypatch):
    scores = {}

    def watch(name):
        method = getattr(Regress, name)

        def spy(self, rows, *rest):
            scores[name] = {int(row["compared"][0, 0, 0]) for row in rows}
            return method(self, rows, *rest)

        monkeypatch.setattr(Regress, name, spy)

    watch("calibrate"), watch("metrics")
    rows = [ROWS["regress"](n, k) for k in range(3) for n in range(40)]
    dt.fit("regress", rows, **QUICK, interval=0.8, dev_share=0.5, least_dev=least_dev)
    assert (len(scores["metrics"]), len(scores["calibrate"])) == (picking, calibrating)
    assert len(scores["metrics"] | scores["calibrate"]) == 20


def test_repeats_of_few_inputs_do_not_pass_for_many():
    draws = np.random.default_rng(0).exponential(size=(4000, 13))
    covered = [row[0] <= conformal_quantile(row[1:].repeat(5), 0.9, 5) for row in draws]
    assert 0.89 < np.mean(covered) < 0.94


def test_repeats_do_not_make_a_line_through_noise_look_good():
    rng = np.random.default_rng(0)
    rows = [(Tree([-1], ["A"], features=rng.normal(size=(1, 25))), rng.normal()) for _ in range(30)]
    assert dt.fit("regress", rows * 5, epochs=1, engine="planned").network.trend is None
