"""PostgreSQL's query plans."""

import csv
import io
import json
import shutil
import subprocess

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.formats.predicates import read_predicate
from dgl_treelstm.trees.writing import to_object

from .helpers import ROOT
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


def tree_of(value, **settings):
    return examples([value], "", **settings)[0].inputs[0]


def test_a_plan_has_operators_tables_estimates_and_predicates():
    tree = tree_of(plan())
    assert tree.parents.tolist() == [3, 2, 3, 4, -1]
    assert (tree.tags[0], tree.words) == ("Seq Scan", ["tea", "pot"])
    assert column(tree, "Total Cost") == [4, 1, 2, 8, 9]
    assert column(tree, "tea.year >") == [1990, None, None, None, None]
    assert column(tree, "pot.size <") == [None, 3, None, None, None]
    assert {"Join Filter", "pot.tea = tea.id", "tea.id", "="} < set(tree.bags[3])


def step(kind, side, cost, rows, *below, **more):
    own = {"Node Type": kind, "Parent Relationship": side, "Plans": [*below]}
    own |= {key.replace("_", " "): value for key, value in more.items()}
    return own | {"Startup Cost": 1, "Total Cost": cost, "Plan Rows": rows}


def test_costs_and_rows_are_also_counted_over_the_expected_loops():
    kept = step("Materialize", "Inner", 3, 2, step("Seq Scan", "Outer", 20, 2))
    tree = tree_of(step("Nested Loop", None, 90, 7, step("Seq Scan", "Outer", 5, 10), kept))
    assert column(tree, "Expected Loops") == [1, 1, 10, 1]
    assert column(tree, "Rows of All Loops") == [10, 2, 20, 7]
    assert column(tree, "Own Cost") == [5, 20, 10, 55]
    assert column(tree, "Run Cost") == [4, 19, 2, 89]


def with_subplan(side, own_filter, inner_filter):
    """A subplan that costs 10, under a scan that costs 405, gives 3 rows and runs 50 times."""
    subplan = step("Seq Scan", side, 10, 1, Alias="s", Subplan_Name=f"{side} 1", Filter=own_filter)
    inner = step("Seq Scan", "Inner", 405, 3, subplan, Alias="i", Filter=inner_filter)
    return step(
        "Nested Loop", None, 30_000, 150, step("Seq Scan", "Outer", 5, 50, Alias="o"), inner
    )


SUBPLANS = [
    (with_subplan("InitPlan", "(s.x = 'o.x'::text)", "(y > (InitPlan 1).col1)"), 1),
    (with_subplan("InitPlan", "(x = o.x)", "(y > $0)"), 50),
    (with_subplan("InitPlan", "(x = $0)", "(y > $1)"), 50),
    (with_subplan("SubPlan", "(x > 1)", "(NOT (ANY (y = (hashed SubPlan 1).col1)))"), 1),
    (with_subplan("SubPlan", "(x = i.x)", "(y > 1)"), 50 * 3),
    (with_subplan("SubPlan", "(x = i.x)", "(y > (SubPlan 1))"), 50 * 40),
]


@pytest.mark.parametrize(("given", "loops"), SUBPLANS)
def test_a_subplan_runs_once_or_for_each_row_that_needs_it(given, loops):
    assert column(tree_of(given), "Expected Loops") == [1, loops, 50, 1]
    assert column(tree_of(given, reading_version=1), "Expected Loops") == [1, 50, 50, 1]


def with_series(condition):
    series = step(
        "Function Scan", "Inner", 1, 3, Function_Name="series", Alias="g", Filter=condition
    )
    return step("Hash Join", None, 9, 3, step("Seq Scan", "Outer", 5, 9, Relation_Name="t"), series)


def test_a_bare_column_belongs_to_what_its_node_scans():
    assert tree_of(with_series("(g > 5)")) == tree_of(with_series("(g.g > 5)"))
    assert column(tree_of(with_series("(g > 5)")), "series.g >") == [None, 5, None]
    assert column(tree_of(with_series("(g > 5)"), reading_version=1), "t.g >") == [None, 5, None]


@pytest.mark.parametrize(
    ("rows", "loops", "total"),
    [(0, 2000, None), (0, 2, None), (0, 1, 0), (0.0, 100, 0), (0.0, 2000, None), (0.14, 2000, 280)],
)
def test_rows_that_may_have_been_rounded_to_0_are_unknown(rows, loops, total):
    ran = {"Actual Total Time": 1, "Actual Rows": rows, "Actual Loops": loops}
    (values,) = to_object(tree_of({"Node Type": "Index Scan"} | ran))["target_values"]
    assert values == pytest.approx([loops, 1, total, None if total is None else rows])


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
EXPANDED = "-[ RECORD 1 ]---\nQUERY PLAN | " + PRETTY.replace("\n", "  +\n           | ")
LOGGED = "duration: 10.5 ms  plan:\n" + json.dumps(
    {"Query Text": 'select "a|b"', "Plan": plan()[0]["Plan"]}, indent=2
)
LOG = "[41] LOG:  " + LOGGED.replace("\n", "\n\t") + "\n"
CHATTER = "[7] LOG:  duration: 3.1 ms  statement: select '\n\t{\n\t\"a\": 1\n\t}'\n" * 20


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
        ("a.txt", f"{EXPANDED}\n\n" * 2),
        ("a.json", table([PRETTY], [PRETTY])),
        ("a.log", (CHATTER + LOG) * 2),
        ("a.csv", table(*[["12:00", "LOG", LOGGED, "", "psql"], ["12:01", "LOG", "ready"]] * 2)),
        ("a.json", f'{{"message": "ready"}}\n{json.dumps({"message": LOGGED, "a": "b"})}\n' * 2),
    ],
    ids=range(15),
)
def test_plans_as_they_are_saved(write, name, content):
    found = examples(write(name, content), "score")
    assert [(each.inputs, each.label) for each in found] == [((tree_of(plan()),), 10.5)] * 2


def test_plans_from_python():
    given = [plan(), plan()[0], (plan(),), PRETTY, {"plan": plan()}, (plan(False), 10.5)]
    assert [each.label for each in examples(given, "score")] == [10.5] * 6
    with pytest.raises(dt.InputError, match="only under EXPLAIN"):
        examples(plan(analysed=False), "score")


@pytest.mark.parametrize("whole", [LOG, f"QUERY PLAN\n{WRAPPED}\n"], ids=["log", "psql"])
def test_a_plan_that_is_cut_short_is_an_error_and_spoils_no_other(write, whole):
    cut = "".join(whole.splitlines(keepends=True)[:12])
    found = examples(write("a", cut + whole + cut), "score", skip_invalid=True)
    assert [getattr(each, "label", None) for each in found] == [None, 10.5, None]
    with pytest.raises(dt.InputError, match=r"a:\d: this plan is cut short"):
        examples(write("a", cut + whole), "score")


TEXT = "Seq Scan on tea  (cost=0.00..1.50 rows=5 width=4) (actual time=0.1..0.2 rows=5 loops=1)"
XML = "<explain>\n<Query><Plan><Node-Type>Seq Scan</Node-Type></Plan></Query></explain>"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT, "as text.*Seq Scan on tea.*FORMAT JSON"),
        (f" QUERY PLAN\n-----\n {TEXT}\n", "as text.*Seq Scan on tea"),
        ("Result (actual rows=1 loops=1)\nExecution Time: 0.1 ms", "as text"),
        (XML, "in XML.*FORMAT JSON"),
        ('- Plan: \n    Node Type: "Seq Scan"\n  Execution Time: 2', "in YAML.*FORMAT JSON"),
        (str(plan()), "Python's notation.*json.dumps"),
        (str([(plan(),)]), "Python's notation"),
        (f"duration: 1.5 ms  plan:\nQuery Text: select\n{TEXT}", "auto_explain.log_format"),
    ],
    ids=range(8),
)
def test_plans_in_other_notations_are_refused_by_name(write, text, cause):
    for given in (
        write("a.txt", text),
        write("a.xml", text),
        write("a.csv", table(["plan", "score"], [text, 1], [text, 2])),
        write("b.csv", table(["text", "score"], [text, 1], [text, 2])),
        write("c.csv", table(["QUERY PLAN"], *zip(text.splitlines()))),
        [(text, 1)],
    ):
        with pytest.raises(dt.InputError, match=cause):
            examples(given, "score")


@pytest.mark.parametrize("text", [PRETTY, WRAPPED, LOGGED, json.dumps(PRETTY)], ids=range(4))
def test_a_plan_s_json_is_never_parsed_as_a_sentence(write, text):
    with pytest.raises(dt.InputError, match="in JSON, but as text"):
        examples(write("a.csv", table(["text", "score"], [text, 1])), "score", text_column="text")


@pytest.mark.parametrize("parser", ["python", "brackets"])
def test_training_stops_if_a_parser_keeps_the_measured_times(parser):
    with pytest.raises(dt.InputError, match=r":1: this is a query plan in Python's notation"):
        dt.fit("regress", [(str(plan()), n) for n in range(3)], parser=parser, vectors="none")


def test_text_may_quote_a_plan_and_an_old_model_keeps_its_xml(write):
    question = f"Why is this slow?\n{TEXT}"
    (found,) = examples(
        write("a.csv", table(["text", "label"], [question, "db"])), text_column="text"
    )
    assert found.inputs == (question,)
    assert examples(write("a.xml", XML), "", reading_version=1)[0].inputs[0].words == [
        "Seq",
        "Scan",
    ]


PREDICATES = [
    "(a AND (b OR c))",
    "(a OR (b AND c))",
    "((a > 1) AND ((b > 2) OR (c > 3)))",
    "((a > 1) OR ((b > 2) AND (c > 3)))",
    "((a OR b) AND (c OR d))",
    "((a OR c) AND (b OR d))",
    "((NOT a) AND b)",
    "(a AND (NOT b))",
    "((a IS NULL) AND (b IS NOT NULL))",
    "((b IS NULL) AND (a IS NOT NULL))",
    "(a < b)",
    "(b < a)",
    "((a - 1) > b)",
    "((1 - a) > b)",
    "((a > 1) OR (a > 2))",
    "((a > 1) OR (a > 3))",
    "(lower(a) = 'x'::text)",
    "(lower(a) = 'y'::text)",
]


def filtered(predicate):
    return step("Seq Scan", None, 5, 5, Relation_Name="t", Filter=predicate)


def test_different_predicates_give_different_trees():
    assert len({tree_of(filtered(each)) for each in PREDICATES}) == len(PREDICATES)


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
        ("(EXTRACT(year FROM placed) > '2021'::numeric)", {"t.placed"}, {}),
        ("((total - (cid)::numeric) > '900'::numeric)", {"t.total - t.cid"}, {}),
        ("(sum(total) > 12000)", {"(sum(t.total) > 12000)"}, {}),
        ("((5 < (n + 1)) AND ((- n) < 2) AND (COALESCE(m, n) > 3) AND (4 < n[1]))", {"t.n"}, {}),
        ("((n > (2 * m)) AND (((m)::integer)::numeric(10,2) > 3))", {"t.n >"}, {"t.m >": 3}),
        (["x.n DESC", "m"], {"u.n", "DESC", "t.m"}, {}),
    ],
)
def test_predicates(text, words, numbers):
    found, constants = read_predicate(text, "t", {"x": "u"})
    assert words <= set(found)
    assert constants == numbers
    assert not {"t.text", "t.integer", "t.zone", "t.varying", "t.hashed"} & set(found)


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.parametrize("version", [1, 2])
def test_javascript_follows_each_version_of_the_rules(version):
    calls = [
        "(EXTRACT(year FROM d) > 2021)",
        "(sum(n) > now())",
        "((n = ANY ('{1,2}')) OR (n < $1))",
    ]
    given = [*map(filtered, PREDICATES + calls), *(each for each, _ in SUBPLANS)]
    given.append(with_series("(g > 5)"))
    script = (
        "JSON.stringify(JSON.parse(fs.readFileSync(0))"
        f".map((Plan) => require('./plan.js').nodesOf({{Plan}}, {version})))"
    )
    folder = ROOT / "examples" / "javascript"
    done = subprocess.check_output(
        ["node", "-p", script], input=json.dumps(given).encode(), cwd=folder
    )
    for nodes, each in zip(json.loads(done), given, strict=True):
        tree = tree_of(each, reading_version=version)
        assert [tuple(sorted(node["bag"])) for node in nodes] == [*tree.bags]
        for node, row in zip(nodes, to_object(tree)["features"], strict=True):
            named = zip(tree.feature_names, row, strict=True)
            assert node["features"] == pytest.approx({n: x for n, x in named if x is not None})
