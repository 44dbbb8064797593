"""PostgreSQL's query plans."""

import csv
import io
import json

import pytest

import dgl_treelstm as dt
from dgl_treelstm.reading.formats.predicates import read_predicate
from dgl_treelstm.trees.writing import to_object

from .test_attributes import column, examples


def plan(analysed=True):
    def step(kind, cost, ran, *below, **more):
        own = {key.replace("_", " "): value for key, value in more.items()}
        own |= {"Node Type": kind, "Total Cost": cost} | ({"Plans": [*below]} if below else {})
        if analysed:
            own |= dict(zip(("Actual Total Time", "Actual Rows", "Actual Loops"), ran, strict=True))
            own |= {"Rows Removed by Filter": 5, "Sort Method": "quicksort", "name": "later"}
            own |= {"Workers Launched": 1} if kind == "Gather" else {}
        return own

    index = step("Bitmap Index Scan", 1, (0, 0, 0), Index_Cond="(size < 3)")
    inner = step("Bitmap Heap Scan", 2, (0.5, 3, 8), index, Relation_Name="pot", Alias="p")
    outer = step("Seq Scan", 4, (6, 4, 2), Relation_Name="tea", Alias="t", Filter="(year > 1990)")
    join = step("Nested Loop", 8, (9, 12, 2), outer, inner, Join_Filter="(t.id = p.tea)")
    root = step("Gather", 9, (10, 24, 1), join, Workers_Planned=2)
    return [{"Plan": root} | ({"Planning Time": 0.1, "Execution Time": 10.5} if analysed else {})]


def tree_of(value):
    return examples([value], "")[0].inputs[0]


def test_a_plan_has_operators_tables_estimates_and_predicates():
    tree = tree_of(plan())
    assert tree.parents.tolist() == [3, 2, 3, 4, -1]
    assert (tree.tags[0], tree.words) == ("Seq Scan", ["tea", "pot"])
    assert column(tree, "Total Cost") == [4, 1, 2, 8, 9]
    assert column(tree, "tea.year >") == [1990, None, None, None, None]
    assert column(tree, "pot.size <") == [None, 3, None, None, None]
    assert {"Join Filter", "pot.tea = tea.id", "tea.id", "="} < set(tree.bags[3])


def test_costs_and_rows_are_also_counted_over_the_expected_loops():
    def step(kind, side, cost, rows, *below):
        own = {"Node Type": kind, "Parent Relationship": side, "Plans": [*below]}
        return own | {"Startup Cost": 1, "Total Cost": cost, "Plan Rows": rows}

    kept = step("Materialize", "Inner", 3, 2, step("Seq Scan", "Outer", 20, 2))
    tree = tree_of(step("Nested Loop", None, 90, 7, step("Seq Scan", "Outer", 5, 10), kept))
    assert column(tree, "Expected Loops") == [1, 1, 10, 1]
    assert column(tree, "Rows of All Loops") == [10, 2, 20, 7]
    assert column(tree, "Own Cost") == [5, 20, 10, 55]
    assert column(tree, "Run Cost") == [4, 19, 2, 89]


def test_the_penalty_of_a_disabled_method_is_pointed_out(said):
    tree_of({"Node Type": "Seq Scan", "Total Cost": 10_000_000_018.5})
    assert any("enable_*" in line for line in said())


def test_running_a_query_adds_only_targets():
    ran = tree_of(plan())
    assert ran.replace(targets=None, target_values=None) == tree_of(plan(analysed=False))
    assert ran.target_names == ("time", "time_per_loop", "rows", "rows_per_loop")
    assert to_object(ran)["target_values"] == [
        [6, 6, 8, 4],
        [None] * 4,
        [2, 0.5, 24, 3],
        [9, 9, 24, 12],
        [10, 10, 24, 24],
    ]
    with pytest.raises(dt.InputError, match="'Actual Rows' is not among them"):
        examples(plan(), keys={"features": ["Total Cost", "Actual Rows"]})
    (example,) = examples(plan(), "score", keys={"features": "Total Cost", "target": "Actual Rows"})
    assert (example.inputs[0].feature_names, example.label) == (("Total Cost",), 24)


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


PRETTY = json.dumps(plan(), indent=2)
WRAPPED = " " + PRETTY.replace("\n", "   +\n ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", PRETTY + "\n" + PRETTY),
        ("a.json", json.dumps([plan(), plan()])),
        ("a.json", json.dumps(plan() * 2)),
        ("a.jsonl", f"{json.dumps(plan())}\n" * 2),
        ("a.jsonl", f"{json.dumps({'sql': 'SELECT', 'plan': plan()})}\n" * 2),
        ("a.json", f"SET\n   QUERY PLAN\n-------\n{WRAPPED}\n(1 row)\n\nTime: 3 ms\n" * 2),
        ("a.txt", f"{WRAPPED}\n\n" * 2),
        ("a.txt", f"QUERY PLAN\n{PRETTY}\n(1 row)\n" * 2),
        ("a.csv", table(["id", "json"], *[[1, json.dumps(plan()[0])]] * 2)),
        ("a.csv", table(["QUERY PLAN"], [PRETTY], [PRETTY])),
    ],
    ids=range(10),
)
def test_plans_as_they_are_saved(write, name, content):
    found = examples(write(name, content), "score")
    assert [(each.inputs, each.label) for each in found] == [((tree_of(plan()),), 10.5)] * 2


def test_plans_from_python():
    given = [plan(), plan()[0], (plan(),), PRETTY, {"plan": plan()}, (plan(False), 10.5)]
    assert [each.label for each in examples(given, "score")] == [10.5] * 6
    with pytest.raises(dt.InputError, match="only under EXPLAIN"):
        examples(plan(analysed=False), "score")


def test_a_plan_as_text_is_refused_by_name(write):
    path = write("a", " QUERY PLAN\n-----\n Seq Scan on tea  (cost=0.00..1.50 rows=5 width=4)\n")
    with pytest.raises(dt.InputError, match="FORMAT JSON"):
        examples(path, "")


@pytest.mark.parametrize(
    ("text", "words", "numbers"),
    [
        (
            "((5 <= x.n) AND (m <> 2.5))",
            {"AND", "u.n >", "t.m <> 2.5"},
            {"u.n >": 5, "t.m <>": 2.5},
        ),
        ("(n < '-3'::integer)", {"t.n", "<"}, {"t.n <": -3}),
        ("((s)::text ~~ '%a > 1%'::text)", {"t.s ~~ %a > 1%"}, {}),
        ("(d >= '1970-01-03 12:00:00'::timestamp without time zone)", {"t.d"}, {"t.d >": 2.5}),
        ("""(s = ANY ('{a,"b c"}'::character varying[]))""", {"t.s = b c"}, {"t.s = list": 2}),
        ('(lower("Big") IS NOT NULL)', {"lower", "t.Big", "IS NOT NULL"}, {}),
        ("((n > $0) AND (NOT (hashed SubPlan 1)))", {"t.n", "NOT"}, {}),
        (["x.n DESC", "m"], {"u.n", "DESC", "t.m"}, {}),
    ],
)
def test_predicates(text, words, numbers):
    found, constants = read_predicate(text, "t", {"x": "u"})
    assert words <= set(found)
    assert constants == numbers
    assert not {"t.text", "t.integer", "t.zone", "t.varying", "t.hashed"} & set(found)
