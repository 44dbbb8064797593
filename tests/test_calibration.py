"""A classifier's probabilities are fitted to rows that it was not trained on."""

import random

import numpy as np
import pytest
import torch
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss

import dgl_treelstm as dt
from dgl_treelstm.tasks.labels.calibration import Choices

from .helpers import TINY, T

SETTINGS = TINY | {"cell": "child-sum", "engine": "planned", "device": "cpu"}


def noisy(task, count, seed=0):
    """One word decides the label of four rows in five. The others can only be learned by heart."""
    chance, rows = random.Random(seed), []
    for _ in range(count):
        sign, other = chance.choice("ab"), f"w{chance.randrange(150)}"
        label = sign if chance.random() < 0.8 else "ab".replace(sign, "")
        tree = T(f"(S (A {sign}) (B {other}) (B v{chance.randrange(150)}))")
        rows.append(
            {
                "classify": (tree, label),
                "match": (tree, T(f"(S (A {other}))"), label),
                "multi": (tree, [label]),
                "tag": tree.replace(targets=[label, None, None, label]),
            }[task]
        )
    return rows


def fit(task, *data, **settings):
    settings = SETTINGS | settings | ({"multi_label": True} if task == "multi" else {})
    return dt.fit(task.replace("multi", "classify"), *data, **settings)


def choices(task, model, rows):
    """From predict's rows: the probabilities of each choice, and its right class."""
    inputs = [row if task == "tag" else row[0] if len(row) == 2 else row[:2] for row in rows]
    found = []
    for row, answer in zip(rows, model.predict(inputs), strict=True):
        chances = answer["probabilities"]
        if task == "multi":
            found += [([1 - p, p], int(label in row[1])) for label, p in chances.items()]
            continue
        pairs = zip(chances, row.targets, strict=True) if task == "tag" else [(chances, row[-1])]
        found += [(list(own.values()), "ab".index(label)) for own, label in pairs if label]
    return map(np.array, zip(*found, strict=True))


@pytest.mark.parametrize("true", [0.5, 1.0, 3.0])
def test_the_temperature_that_made_the_labels_is_found(true):
    logits = 3 * torch.randn(20_000, 4)
    classes = (logits / true).softmax(1).multinomial(1).flatten()
    assert Choices(logits, classes).best_temperature() == pytest.approx(true, rel=0.04)


def test_classes_that_are_never_in_doubt_do_not_change_the_temperature():
    logits = 2 * torch.randn(30, 2)
    classes = logits.softmax(1).multinomial(1).flatten()
    with_more = torch.cat([logits, torch.full((30, 50), -40.0)], dim=1)
    found = [Choices(each, classes).best_temperature() for each in (logits, with_more)]
    assert found[1] == pytest.approx(found[0], rel=0.001)


@pytest.mark.parametrize("count", [1, 5, 100])
def test_rows_that_are_all_right_or_all_wrong_give_no_certainty(count):
    logits = torch.tensor([[2.0, 0.0]] * count)
    right, wrong = (Choices(logits, torch.full((count,), n)).best_temperature() for n in (0, 1))
    assert (logits / right).softmax(1).max() < max((count + 1) / (count + 2), 0.88)
    assert right < wrong <= 20


@pytest.mark.parametrize("task", ["classify", "match", "multi", "tag"])
def test_the_metrics_are_those_of_the_saved_models_probabilities(task, tmp_path):
    dev = noisy(task, 60, 1)
    trained = fit(task, noisy(task, 60), dev, out=tmp_path)
    model = dt.load(tmp_path)
    assert model.network.temperature != 1
    (chances, classes), scores = choices(task, model, dev), model.evaluate(dev)
    confidence, is_right = chances.max(1), chances.argmax(1) == classes
    accuracy, mean = calibration_curve(is_right, confidence, n_bins=10)
    sizes = np.histogram(confidence, 10, (0, 1))[0]
    error = np.average(abs(accuracy - mean), weights=sizes[sizes > 0])
    assert scores["calibration_error"] == pytest.approx(error, abs=1e-6)
    assert scores["loss"] == pytest.approx(log_loss(classes, chances) * (1 + (task == "multi")))
    for name in ("calibration_error", "loss"):
        assert trained.metrics["dev"][name] == pytest.approx(scores[name], abs=1e-6)


def test_an_overfitted_model_keeps_its_labels_and_loses_its_false_confidence():
    train, dev, test = (noisy("classify", n, n) for n in (100, 300, 600))
    hard = {"epochs": 30, "learning_rate": 0.05, "label_smoothing": 0.0, "least_dev": 1000}
    plain, fitted = (fit("classify", train, dev, calibrate=x, **hard) for x in (False, True))
    before, after = plain.evaluate(test), fitted.evaluate(test)
    assert before["confusion"] == after["confusion"]
    assert before["calibration_error"] > 0.15 and after["calibration_error"] < 0.08


def test_the_best_epoch_keeps_its_own_temperature():
    seen = []
    model = fit(
        *("classify", noisy("classify", 60), noisy("classify", 60, 1)),
        **{"epochs": 12, "learning_rate": 0.05, "select": "loss"},
        callbacks=[lambda end: seen.append(end.network.temperature.item())],
    )
    assert model.network.temperature.item() == seen[model.metrics["best_epoch"] - 1] != seen[-1]


def test_training_rows_never_calibrate_and_an_earlier_temperature_is_not_taken_over(tmp_path):
    rows, new = noisy("classify", 40), noisy("classify", 20, 1)
    earlier = fit("classify", rows, new, out=tmp_path, epochs=1)
    mixed = fit("classify", rows, new + rows, epochs=1)
    assert mixed.network.temperature == pytest.approx(earlier.network.temperature.item(), rel=1e-3)
    assert earlier.network.temperature != 1
    assert fit("classify", rows, rows).network.temperature == 1
    assert fit("classify", rows, dev_share=0, init_from=str(tmp_path)).network.temperature == 1
