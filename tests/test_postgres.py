"""The example in examples/postgres, on a real server."""

import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

import dgl_treelstm as dt

from .helpers import ROOT, json_lines

psycopg = pytest.importorskip("psycopg")
pytest.importorskip("pwd")

from examples.postgres import report, server  # noqa: E402
from examples.postgres.__main__ import choose, main  # noqa: E402
from examples.postgres.collecting import HINTS, Explainer  # noqa: E402

needs_server = pytest.mark.skipif(not server.programs(), reason="PostgreSQL is not installed")
SETTINGS = ["--settings", '{"epochs": 2, "hidden_width": 8}']


def servers():
    return [child for child in psutil.Process().children(True) if child.name() == "postgres"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("postgres") / "run"
    main(["--out", str(out), "--orders=600", "--queries=30", "--unseen=6", *SETTINGS])
    assert servers() == []
    return out


@pytest.mark.slow
@needs_server
def test_the_report_has_the_runtimes_of_the_saved_models_choices(run):
    queries = json_lines((run / "plans" / "choices.jsonl").read_text())
    model = dt.load(run / "model-1")
    chosen = []
    for query in queries:
        assert sorted(hint for plan in query["plans"] for hint in plan["hints"]) == sorted(HINTS)
        scores = [row["score"] for row in model.predict([plan["plan"] for plan in query["plans"]])]
        chosen.append(query["plans"][scores.index(min(scores))])
    total = sum(sum(plan["runs"]) / 2 for plan in chosen) / 1000
    assert f"| the model, seed 1 | {total:.3f} |" in (run / "report.md").read_text()


@pytest.mark.slow
@needs_server
def test_a_plan_has_the_same_inputs_before_and_after_it_ran(run):
    queries = json_lines((run / "plans" / "choices.jsonl").read_text())
    plain = [plan["plan"] for query in queries for plan in query["plans"]]
    assert "Actual" not in json.dumps(plain)
    model = dt.load(run / "model-1")
    before, after = (model.predict(plans) for plans in (plain, run / "plans" / "test"))
    assert len({row["score"] for row in before}) > len(queries)
    assert [row["score"] for row in before] == pytest.approx([row["score"] for row in after])


@pytest.mark.slow
@needs_server
def test_kept_plans_need_no_server_and_a_run_is_not_overwritten(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(server, "programs", lambda: None)
    with pytest.raises(SystemExit, match="install the package postgresql"):
        main(["--out", str(tmp_path / "again")])
    main(["--out", str(tmp_path / "again"), "--plans", str(run / "plans"), *SETTINGS])
    assert capsys.readouterr().out.endswith((run / "report.md").read_text())
    with pytest.raises(SystemExit):
        main(["--out", str(run)])
    assert "name a new folder" in capsys.readouterr().err


def check_timeouts_and_disabled_methods(connection):
    explainer = Explainer(connection, timeout=20)
    (plan,) = json.loads(explainer.run("SELECT pg_sleep(5)", "hashjoin"))
    assert (plan["Execution Time"], plan["Timed Out"]) == (20, True)
    assert connection.execute("SHOW enable_hashjoin").fetchone() == ("on",)
    connection.execute("CREATE TABLE bare (x int)")  # Only a sequential scan can read it.
    assert list(explainer.candidates("SELECT * FROM bare").values()) == [list(HINTS)]
    with pytest.raises(psycopg.errors.DivisionByZero):
        Explainer(connection, timeout=60_000).run("SELECT 1 / (random() * 0)", "")


def check_the_manuals_function(connection, model):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "plans.md").read_text(), re.S)
    exec(code, names := {})
    assert names["milliseconds"](model, connection, "SELECT count(*) FROM pg_class") > 0


@pytest.mark.slow
@needs_server
def test_the_server_is_private_and_ends_with_a_signal_in_a_query(run, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c work_mem=64kB")
    with pytest.raises(KeyboardInterrupt), server.scratch_server() as connection:
        folder, processes = Path(connection.info.host), servers()
        assert folder.stat().st_mode & 0o077 == 0
        assert connection.execute("SHOW listen_addresses").fetchone() == ("",)
        assert connection.execute("SHOW work_mem").fetchone() == ("64MB",)
        check_the_manuals_function(connection, dt.load(run / "model-1"))
        check_timeouts_and_disabled_methods(connection)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGTERM]).start()
        connection.execute("SELECT pg_sleep(60)")
    assert processes and not any(process.is_running() for process in processes)
    assert not folder.exists()
    assert (os.environ["PGOPTIONS"], signal.getsignal(signal.SIGTERM)) == (
        "-c work_mem=64kB",
        signal.SIG_DFL,
    )


@pytest.fixture
def shop():
    with server.scratch_server() as connection:
        connection.execute("CREATE TABLE c AS SELECT id FROM generate_series(1, 50) id")
        connection.execute("CREATE TABLE o AS SELECT n % 50 AS cid FROM generate_series(1, 400) n")
        connection.execute("ANALYZE")
        yield connection


@pytest.mark.slow
@needs_server
def test_the_manuals_command_collects_plans_and_changes_nothing(shop, tmp_path):
    command = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / "plans.md").read_text(), re.S)[1]
    own = {"PGHOST": shop.info.host, "PGUSER": "plans", "PGDATABASE": "postgres"}
    own["PATH"] = f"{server.programs()}:{os.environ['PATH']}"

    def collect(queries):
        (tmp_path / "queries.sql").write_text(queries)
        return subprocess.run(command, shell=True, cwd=tmp_path, env=own).returncode

    assert collect("SELECT * FROM c;\n\nSELECT * FROM o -- all\n") == 0
    assert [tree.words for tree in dt.read_trees(tmp_path / "plans.json")] == [["c"], ["o"]]
    assert collect("UPDATE c SET id = 0;") and collect("SELECT 1; DELETE FROM c;")
    collect("CREATE TABLE d AS SELECT 1;")
    assert shop.execute("SELECT sum(id), to_regclass('d') FROM c").fetchone() == (1275, None)


@pytest.mark.slow
@needs_server
def test_the_expected_loops_are_those_that_the_server_runs(shop, write):
    for query in (
        "SELECT (SELECT count(*) FROM o WHERE cid = id) FROM c",
        "SELECT sum((SELECT count(*) FROM o WHERE cid = id)) FROM c",
        "SELECT * FROM c WHERE id > (SELECT count(*) FROM o WHERE cid = id)",
        "SELECT * FROM c WHERE id NOT IN (SELECT cid FROM o)",
        "SELECT * FROM c, LATERAL (SELECT * FROM o WHERE cid = id"
        " AND cid < (SELECT count(*) FROM o) OFFSET 0) x",
        "SELECT * FROM c, LATERAL (SELECT * FROM o WHERE cid"
        " < (SELECT count(*) FROM o p WHERE p.cid = id) OFFSET 0) x",
    ):
        (plan,) = shop.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}").fetchone()[0]
        (tree,) = dt.read_trees(write("plan.json", json.dumps(plan)))
        expected = tree.features[:, tree.feature_names.index("Expected Loops")]
        assert expected.tolist() == actual_loops(plan["Plan"]), query


def actual_loops(node):
    below = [loops for child in node.get("Plans", []) for loops in actual_loops(child)]
    return [*below, node["Actual Loops"]]


def test_the_planners_plan_is_kept_within_the_margin():
    assert [choose([10, 12, 9], margin) for margin in (1, 1.2)] == [2, 0]
    assert (choose([10, 8, 9], 1.2), choose([10, 10], 1)) == (1, 0)


def test_the_line_through_the_cost(write, tmp_path):
    for name, cost, time in [("train/a", 1, 2), ("train/b", 10, 200), ("test/c", 5, 150)]:
        write(name, json.dumps([{"Plan": {"Total Cost": cost}, "Execution Time": time}]))
    assert list(report.cost_line(tmp_path).values()) == pytest.approx([150 / (2 * 5**2)] * 3)


def test_the_totals_of_a_worked_example():
    def query(*runs):
        """The planner's plan, that without nested loops, and that of every other hint."""
        hints = [[""], ["nestloop"], [hint for hint in HINTS if hint not in ("", "nestloop")]]
        plans = [{"hints": h, "runs": r} for h, r in zip(hints, runs, strict=True)]
        return {"timeout": 9000, "plans": plans}

    queries = [
        query([4000, 4000], [1000, 3000], [2000, 2000]),
        query([1000, 1000], [2000, 2000], [9000, 9000]),
    ]
    lines = report.totals(queries, {"good": [2, 0], "bad": [0, 2]}).splitlines()[2:]
    assert lines == [
        "| the planner | 5.000 | 1.00 (1.00 to 1.00) | 0 | 0 | 0 |",
        "| the best single hint, no nestloop | 4.000 | 0.80 (0.50 to 2.00) | 1 | 1 | 0 |",
        "| chance | 6.667 | 1.33 (0.67 to 4.00) | 0 | 1 | 0 |",
        "| good | 3.000 | 0.60 (0.50 to 1.00) | 1 | 0 | 0 |",
        "| bad | at least 13.000 | 2.60 (1.00 to 9.00) | 0 | 1 | 1 |",
        "| the fastest plan of the other round | 3.500 | 0.70 (0.62 to 1.00) | 0 | 0 | 0 |",
        "| the fastest plan of the same round | 2.500 | 0.50 (0.38 to 1.00) | 1 | 0 | 0 |",
    ]
