"""A plan's page has one prediction for each target, and tells causes from where the time goes."""

import random
from dataclasses import replace

import numpy as np
import pytest

import dgl_treelstm as dt

from . import browsers

browser, show = browsers.browser, browsers.show
pytestmark = pytest.mark.slow

QUICK = {"hidden_width": 8, "epochs": 1, "engine": "planned"}


def plan(size, measured=True):
    """Two scans of one table, which take 60 and 30% of the time, under a node that takes 10%."""

    def node(kind, part, **more):
        run = {"Actual Total Time": part * size, "Actual Rows": size, "Actual Loops": 1}
        return {"Node Type": kind, "Plan Rows": size, **more} | (run if measured else {})

    scans = [node("Seq Scan", part, **{"Relation Name": "t"}) for part in (0.3, 0.6, 0)]
    return {"Plan": node("Append", 1, Plans=scans)} | (
        {"Execution Time": size + 1} if measured else {}
    )


def plans():
    rng = random.Random(0)
    return [plan(round(10 ** rng.uniform(1, 4))) for _ in range(40)]


@pytest.fixture(scope="module")
def model():
    return dt.fit("regress", plans(), **QUICK)


def test_the_root_has_the_headings_prediction_with_its_name_and_unit(model, show):
    explanation = dt.explain(model, [plan(500)])
    predicted = f"{explanation.examples[0].prediction['score']:.4g} ms"
    page = show(explanation)
    assert page.inner_text("h2 .answer") == f"→ time {predicted}, true 501 ms"
    page.locator(".mark").first.click()
    names, values = (page.locator(f"#panel {part}").all_inner_texts() for part in ("dt", "dd"))
    facts = dict(zip(names, values, strict=True))
    assert facts["time"] == f"predicted {predicted}, true 501 ms"
    assert facts.keys().isdisjoint({"predicts", "target", "time_per_loop"})
    assert facts["rows"].endswith("true 500")


def test_a_label_of_the_users_own_gets_no_unit(show):
    in_seconds = [(each, each["Execution Time"] / 1000) for each in plans()]
    page = show(dt.explain(dt.fit("regress", in_seconds, **QUICK), [plan(500, measured=False)]))
    assert "ms" not in page.inner_text("h2")


def test_causes_are_listed_by_size_and_told_apart(model, show):
    explanation = dt.explain(model, [plan(500)])
    (example,) = explanation.examples
    assert example.trees[0].tags == ("Seq Scan",) * 3 + ("Append",)
    features = np.zeros_like(example.feature_attributions[0])
    features[:, example.trees[0].feature_names.index("Plan Rows")] = -20, -11, 2, 30
    planted = replace(example, attributions=[np.add(features.sum(1), [-12, -15, 1, -9])])
    page = show(replace(explanation, examples=[replace(planted, feature_attributions=[features])]))
    assert page.locator(".causes button").all_inner_texts() == [
        "Append: Plan Rows 500 +30%",
        "Seq Scan t (1 of 3): Plan Rows 500 −20%",
        "Seq Scan t (2 of 3) −15%",
        "Seq Scan t (1 of 3) −12%",
        "Seq Scan t (2 of 3): Plan Rows 500 −11%",
        "Append −9%",
    ]


def test_the_page_shows_where_the_time_goes(model, show):
    page = show(dt.explain(model, [plan(500), plan(500, measured=False)]))
    assert "It is not where the time goes" in page.inner_text("body")
    measured, predicted = page.locator(".times").all()
    assert measured.locator("button").all_inner_texts() == [
        "Seq Scan t (2 of 3): 300 ms, 60%",
        "Seq Scan t (1 of 3): 150 ms, 30%",
        "Append: 50 ms, 10%",
    ]
    assert "as measured" in measured.inner_text()
    assert "as predicted" in predicted.inner_text()
    measured.locator("button").first.click()
    assert "true 300 ms" in page.inner_text("#panel")
