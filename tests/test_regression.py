"""Scores: their scales, several at once, at nodes, with intervals, and their metrics."""

import itertools
import json
import math
import random

import numpy as np
import pytest
import scipy.stats

import dgl_treelstm as dt
from dgl_treelstm.models.features import has_heavy_tail
from dgl_treelstm.tasks.regression.metrics import conformal_quantile, q_errors
from dgl_treelstm.training.epochs.evaluation import Judge

from .helpers import TINY, T, examples, json_lines

QUICK = {"hidden_width": 8, "head_width": 16, "epochs": 1, "engine": "planned"}


def leaf(x, **columns):
    return dt.Tree([-1], ["A"], features=[[x]], **columns)


def star(*sizes, **columns):
    """A root without a size over leaves that have one."""
    count, features = len(sizes), [[x] for x in (*sizes, math.nan)]
    return dt.Tree([count] * count + [-1], ["B"] * count + ["A"], features=features, **columns)


def scores(model, trees):
    return [row["score"] for row in model.predict(trees)]


@pytest.mark.parametrize("make", [leaf, star])
def test_a_line_goes_on_beyond_the_training_scores(make):
    model = dt.fit("regress", [(make(x), x) for x in np.linspace(0, 1, 40)], **QUICK)
    assert model.metrics["signature"]["scale"] == "linear"
    assert scores(model, [make(x) for x in (-3, 2, 10)]) == pytest.approx([-3, 2, 10], abs=0.1)


@pytest.mark.parametrize("rule", [lambda x: x - 50, math.log], ids=["plain", "logarithm"])
def test_a_linear_scale_follows_a_heavy_tailed_feature(rule):
    rows = [(leaf(x), rule(x)) for x in np.geomspace(1, 1e4, 40)]
    model = dt.fit("regress", rows, scale="linear", **QUICK)
    assert scores(model, [leaf(1e6)]) == pytest.approx([rule(1e6)], rel=0.05)


def test_a_sum_goes_on_to_larger_trees():
    rng = random.Random(0)
    sizes = [[rng.uniform(1, 2) for _ in range(rng.randint(1, 4))] for _ in range(40)]
    model = dt.fit("regress", [(star(*own), sum(own)) for own in sizes], **QUICK)
    assert scores(model, [star(*[1.5] * 20)]) == pytest.approx([30], abs=0.5)


def test_five_levels_stay_within_the_training_scores():
    rows = [(leaf(x), x) for x in np.linspace(0, 1, 20)]
    model = dt.fit("regress", rows, scale="levels", **QUICK)
    assert model.metrics["signature"]["scale"] == "levels"
    assert all(0 < score < 1 for score in scores(model, [leaf(-10), leaf(10)]))


@pytest.mark.parametrize(
    ("draw", "is_heavy"),
    [
        (lambda rng: rng.lognormal(0, 2, 200), True),
        (lambda rng: rng.lognormal(0, 2, 200) * rng.choice([-1, 0, 1], 200), True),
        (lambda rng: 10 ** rng.uniform(-12, -9, 200), True),
        (lambda rng: rng.uniform(0, 1, 200), False),
        (lambda rng: rng.normal(0, 1, 200), False),
        (lambda rng: rng.normal(0, 1, 200).clip(0), False),
        (lambda rng: rng.integers(1, 6, 200), False),
        (lambda rng: np.zeros(200), False),
    ],
)
def test_heavy_tails_are_told_from_light_ones(draw, is_heavy):
    assert {has_heavy_tail(draw(np.random.default_rng(seed))) for seed in range(10)} == {is_heavy}


@pytest.fixture(scope="module")
def runtimes():
    """A power of the size, times noise."""
    rng = np.random.default_rng(0)
    sizes = 10 ** rng.uniform(0, 5, 900)
    rows = [(leaf(x), 0.01 * x**1.5 * rng.lognormal(0, 0.3)) for x in sizes]
    return dt.fit("regress", rows[:100], rows[100:500], interval=0.8, **QUICK), rows[500:]


def test_the_metrics_of_a_log_scale_follow_from_the_rows(runtimes):
    model, rows = runtimes
    found, true = model.predict([tree for tree, _ in rows]), np.array([y for _, y in rows])
    low, score, high = (np.array([row[key] for row in found]) for key in ("low", "score", "high"))
    errors = np.maximum(score / true, true / score)
    wanted = {
        "spearman": scipy.stats.spearmanr(score, true).statistic,
        "mean_absolute_error": abs(score - true).mean(),
        "q_error_median": np.median(errors),
        "q_error_mean": errors.mean(),
        "q_error_90": np.percentile(errors, 90),
        "coverage": np.mean((low <= true) & (true <= high)),
    }
    metrics = model.evaluate(rows)
    assert {key: metrics[key] for key in wanted} == pytest.approx(wanted)
    assert metrics["q_error_median"] < 1.4  # The noise alone gives 1.22.
    assert 0.73 < metrics["coverage"] < 0.87
    assert (low > 0).all()


def test_scales_and_calibration_are_saved(runtimes, tmp_path):
    model, rows = runtimes
    model.save(tmp_path)
    trees = [tree for tree, _ in rows[:5]]
    assert dt.load(tmp_path, engine="planned").predict(trees) == model.predict(trees)


@pytest.mark.parametrize(
    ("score", "message"), [(-1, "the score -1 is negative"), ([1, 2], r"predicts 1 score\(s\)")]
)
def test_a_score_that_the_model_cannot_give_is_refused(runtimes, score, message):
    with pytest.raises(dt.InputError, match=f"<examples>:1: .*{message}"):
        runtimes[0].evaluate([(leaf(1), score)])


def test_the_conformal_quantile_covers_its_share_of_new_values():
    draws = np.random.default_rng(0).exponential(size=(4000, 25))
    covered = [row[0] <= conformal_quantile(row[1:], 0.9) for row in draws]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


def test_a_log_scale_takes_zeros():
    rows = [(leaf(n), 10**n // 10) for n in range(7)] * 3
    model = dt.fit("regress", rows, **QUICK)
    assert model.metrics["signature"]["scale"] == "log"
    assert scores(model, [leaf(-9)]) == [0]
    assert q_errors(np.array([0, 0, 0.1, 5]), np.array([0, 3, 0.2, 0]), 1).tolist() == [1, 3, 2, 5]


def test_several_scores_each_get_their_own_scale(write, cli, tmp_path):
    trees = [{"tag": "A", "features": {"x": x}} for x in range(20)]
    rows = [{"tree": tree, "up": 2.0**x, "down": -x} for x, tree in enumerate(trees)]
    data = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    flags = [
        "--label-column",
        "up,down",
        "--epochs",
        "1",
        "--engine",
        "planned",
        "--interval",
        "0.5",
        "--plot",
    ]
    cli("train", "regress", "--train", data, "--out", tmp_path / "run", *flags)
    model = dt.load(tmp_path / "run", engine="planned")
    row = model.predict(data)[10]
    assert row["score"] == pytest.approx([1024, -10], rel=0.3)
    assert np.all(np.less(row["low"], row["score"]) & np.less(row["score"], row["high"]))
    assert model.metrics["signature"]["scale"] == "log,linear"
    metrics = model.evaluate(data)
    assert metrics["spearman"] == metrics["spearman_1"] == pytest.approx(1)
    assert {"q_error_mean_1"} == {key for key in metrics if key.startswith("q_error_mean")}
    assert (tmp_path / "run" / "predicted.png").exists()


@pytest.mark.parametrize("has_root", [True, False])
def test_targets_at_nodes_are_learned_by_their_tags(has_root):
    def tree(tags):
        values = [{"B": 2.5, "C": -1.0}[tag] for tag in tags]
        root = sum(values) if has_root else None
        return dt.Tree([2, 2, -1], [*tags, "A"], targets=[*values, root])

    trees = [tree(tags) for tags in ("BB", "BC", "CB", "CC")]
    settings = QUICK | {"epochs": 40, "learning_rate": 0.03, "dropout": 0.0}
    model = dt.fit("regress", trees, trees, node_loss=1, **settings)
    rows = model.predict_nodes(trees)
    for row, given in zip(rows, trees, strict=True):
        found = [node["score"] for node in row["nodes"]]
        assert found[: 2 + has_root] == pytest.approx(given.targets[: 2 + has_root], abs=0.6)
        assert found[-1] == pytest.approx(row["score"], abs=1e-5)
        assert tuple(node["tag"] for node in row["nodes"]) == given.tags
    errors = [
        abs(node["score"] - target)
        for row, given in zip(rows, trees, strict=True)
        for node, target in zip(row["nodes"], given.targets, strict=True)
        if target is not None
    ]
    assert model.evaluate(trees)["node_mean_absolute_error"] == pytest.approx(
        np.mean(errors), abs=0.1
    )


def plan(rows, analysed=True):
    def node(kind, cost, **more):
        ran = {"Actual Total Time": cost / 50, "Actual Rows": rows, "Actual Loops": 1}
        return {"Node Type": kind, "Total Cost": cost, **(ran if analysed else {}), **more}

    scan = node("Seq Scan", rows, **{"Relation Name": "t", "Filter": f"(a > {rows % 7})"})
    whole = {"Plan": node("Sort", 3 * rows, Plans=[scan])}
    return [whole | ({"Execution Time": rows / 10} if analysed else {})]


def test_plans_need_no_flag_and_what_ran_is_no_input(write, cli, tmp_path):
    data = write("a.jsonl", "\n".join(json.dumps(plan(2**n)) for n in range(4, 24)))
    run, quick = tmp_path / "run", ["--engine", "planned"]
    cli("train", "regress", "--train", data, "--out", run, "--epochs", 1, *quick)
    files = [write(f"{ran}.json", json.dumps(plan(5000, ran), indent=2)) for ran in (False, True)]
    before, after = (json_lines(cli("predict", run, f, "--nodes", *quick).out) for f in files)
    assert before == after
    assert before[0]["score"] == pytest.approx(500, rel=0.4)
    assert [node["tag"] for node in before[0]["nodes"]] == ["Seq Scan", "Sort"]
    assert before[0]["nodes"][0]["values"].keys() >= {"time", "rows"}


def test_the_regressor_takes_plans_as_a_driver_gives_them():
    sizes = np.array([2**n for n in range(4, 16)])
    plans = [plan(int(size), analysed=False) for size in sizes]
    regressor = dt.sklearn.TreeRegressor(**QUICK).fit(plans, np.c_[sizes, sizes / 10])
    assert regressor.predict(plans[5:6]) == pytest.approx(np.array([[512, 51.2]]), rel=0.4)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([(leaf(1), 1), (leaf(2), -1)], {"scale": "log"}, "can be -1, so it has no logarithm"),
        ([(leaf(1), [1, 2]), (leaf(2), [2, 1])], {"scale": "levels"}, "takes one score"),
        ([(leaf(1), 1), (leaf(2), 2)], {"scale": "levels", "interval": 0.9}, "does not apply"),
        ([(leaf(1), 1), (leaf(2), 2)], {"interval": 0.9}, "calibrated on development examples"),
        ([(leaf(1), 1), (leaf(2), 2)], {"node_loss": 1}, "no node below a root has a target"),
        ([(leaf(1), 1e200), (leaf(2), -1e200)], {}, "too large"),
        ([(leaf(1), 1), (leaf(2), 1)], {}, "nothing to learn"),
        ([star(1, targets=[1, 2]), star(1, targets=["a", 3])], {"node_loss": 1}, ":2: a node's"),
    ],
)
def test_what_cannot_be_learned_is_refused(rows, settings, message):
    with pytest.raises(dt.InputError, match=message):
        dt.fit("regress", rows, dev_share=0, **QUICK | settings)


def test_tag_points_to_regress_for_measured_numbers():
    trees = [T("(A (B))").replace(targets=[n + 0.5, n / 7]) for n in range(12)]
    with pytest.raises(dt.InputError, match="train regress with --node-loss 1"):
        dt.fit("tag", trees)


@pytest.mark.parametrize(("settings", "epoch"), [({}, 3), ({"select": "early"}, 1)])
def test_a_few_development_examples_pick_no_epoch_unasked(settings, epoch, monkeypatch):
    rows, falling = [(leaf(x), x % 3) for x in range(9)], itertools.count(0, -1)
    monkeypatch.setattr(Judge, "_merit", lambda _, value: value)
    monkeypatch.setattr(Judge, "evaluate", lambda judge: {judge.metric: float(next(falling))})
    more = {"epochs": 3, "metrics": {"early": lambda *_: 0.0}}
    assert dt.fit("regress", rows, rows, **QUICK | more | settings).metrics["best_epoch"] == epoch


def test_few_held_out_examples_all_calibrate_the_interval(caplog):
    rows = [(f"(S (N a{number}) (N b))", number % 7 + 0.5) for number in range(300)]
    caplog.set_level("INFO", "dgl_treelstm")
    dt.fit("regress", rows, interval=0.9, epochs=1, hidden_width=4, engine="planned")
    assert "calibrated on 30 examples" in caplog.text


def test_a_run_with_an_interval_resumes_to_the_same_model(tmp_path):
    rows, settings = examples("regress", 20), TINY | {"interval": 0.5, "engine": "planned"}
    whole = dt.fit("regress", rows, **settings)
    dt.fit("regress", rows, out=tmp_path, callbacks=[lambda end: end.stop()], **settings)
    resumed = dt.fit("regress", rows, out=tmp_path, resume=True, **settings)
    assert resumed.predict([rows[0][0]]) == whole.predict([rows[0][0]])
