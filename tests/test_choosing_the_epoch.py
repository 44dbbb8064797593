"""Which way a metric is better, and how its value is logged."""

import pytest
import torch
from sklearn.metrics import mean_squared_error, r2_score

import dgl_treelstm as dt
from dgl_treelstm.support.logs import figure

ROWS = [(dt.Tree.from_brackets(f"(S (NP w{n % 4}) (VP v{n}))"), 1.0 + n % 4) for n in range(40)]
QUICK = {"hidden_width": 8, "word_width": 6, "epochs": 4, "batch_size": 8, "engine": "planned"}


def task_with(name, **members):
    class Scored(torch.nn.Module):
        inputs, targets, select = ("tree",), ("score",), name

        def __init__(self, *, width):
            super().__init__()
            self.line = torch.nn.Linear(width, 1)
            vars(self).update(members)

        def loss(self, tree, score):
            return (self.line(tree.vectors).flatten() - torch.tensor(score)).square().mean()

        def predict(self, tree):
            return [{"score": x} for x in self.line(tree.vectors).flatten().tolist()]

        def metrics(self, rows, score):
            return {name: mean_squared_error(score, [row["score"] for row in rows])}

    return Scored


def kept_and_all(model, name):
    scores = [row[f"dev_{name}"] for row in model.metrics["history"]]
    assert min(scores) < max(scores)
    return model.metrics["dev"][name], scores


@pytest.mark.parametrize("name", ["mean_squared_error", "MSE", "dev_rmse", "log_loss"])
def test_a_task_is_asked_for_the_direction_of_what_sounds_like_a_cost(name):
    with pytest.raises(dt.InputError, match=rf"lower_is_better = \('{name}',\)"):
        dt.fit(task_with(name), ROWS, **QUICK)


@pytest.mark.parametrize(("costs", "best"), [(("mse",), min), ((), max)])
def test_a_task_s_own_direction_is_followed(costs, best):
    model = dt.fit(task_with("mse", lower_is_better=costs), ROWS, **QUICK)
    kept, scores = kept_and_all(model, "mse")
    assert kept == best(scores)


def test_a_direction_must_name_metrics():
    with pytest.raises(dt.InputError, match="lower_is_better must name metrics, not True"):
        dt.fit(task_with("mse", lower_is_better=True), ROWS, **QUICK)


def test_a_supposed_gain_that_only_falls_is_pointed_out(caplog):
    dt.fit(task_with("gap"), ROWS, **QUICK)
    assert "gap fell in training" in caplog.text


@pytest.mark.parametrize(("metric", "best"), [(mean_squared_error, min), (r2_score, max)])
def test_the_right_answers_show_a_function_s_direction(metric, best):
    model = dt.fit("regress", ROWS, metrics={"mine": metric}, select="mine", **QUICK)
    kept, scores = kept_and_all(model, "mine")
    assert kept == best(scores)


def test_a_small_error_is_logged_with_its_digits(caplog):
    caplog.set_level("INFO", "dgl_treelstm")
    model = dt.fit("regress", [(tree, x / 1000) for tree, x in ROWS], **QUICK)
    logged = float(caplog.text.split("dev mean squared error ")[1].split()[0])
    assert logged == pytest.approx(model.metrics["history"][0]["dev_mean_squared_error"], rel=1e-3)
    assert list(map(figure, (3e-5, 0.0, 0.5, -0.012345, 3e20))) == [
        *("3.000e-05", "0.0000", "0.5000", "-0.01235", "3.000e+20")
    ]
