import ast
import csv
import inspect
import json

import pytest
import torch

import dgl_treelstm as dt
from benchmarks import baselines, defaults, topological, trees_or_tokens
from benchmarks.contestants import contestants, make_encoder
from benchmarks.own_cells import CELLS
from pipelines.word_problem_files import Problem

from .helpers import DATA, ROOT, needs_data, parses, python


@pytest.mark.parametrize("family", ["tag-hyper", "child-sum", *CELLS])
def test_baselines_give_our_outputs_from_our_weights(family):
    trees = parses()
    collator = dt.Collator.from_trees(trees)
    encoder = make_encoder(family, collator).eval()
    expected, everyone = encoder(collator(trees)), contestants(family, encoder, collator)
    assert len(everyone) >= 3
    for name, contestant in everyone.items():
        torch.testing.assert_close(contestant.eval()(contestant.prepare(trees)), expected, msg=name)


@pytest.mark.parametrize("family", ["tag-hyper", "child-sum"])
def test_the_tutorial_gives_the_same_with_its_graph_on_the_host(family, monkeypatch):
    monkeypatch.setattr(baselines, "prop_nodes_topo", topological.from_the_host)
    trees = parses()
    collator = dt.Collator.from_trees(trees)
    encoder = make_encoder(family, collator)
    tutorial = contestants(family, encoder, collator)["DGL tutorial"]
    torch.testing.assert_close(tutorial(tutorial.prepare(trees)), encoder(collator(trees)))


@pytest.mark.slow
def test_the_speed_benchmark_reports(tmp_path):
    options = [
        "--batch-sizes",
        "2",
        "--trees",
        "2",
        "--rounds",
        "1",
        "--models",
        "child-sum",
        "--json",
    ]
    done = python(
        "-m", "benchmarks.speed", *options, "--data-dir", tmp_path, "--plot", tmp_path / "a.png"
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["trees"] == "generated trees"
    assert all(row["ratio"] > 0 and row["peak_megabytes"] > 0 for row in report["results"])
    assert (tmp_path / "a.png").stat().st_size


def test_the_timed_cell_is_the_manuals():
    def functions(source):
        found = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
        return {node.name: list(map(ast.unparse, node.body)) for node in found}

    page = (ROOT / "docs" / "cells.md").read_text(encoding="utf-8")
    shown = page.partition("title=my_cells.py")[2].partition("```")[0]
    assert functions(shown) == functions(inspect.getsource(CELLS["mean"]))


@pytest.mark.slow
def test_the_table_of_cells(tmp_path):
    options = "--only", "cells", "--trees=32", "--rounds=1", "--data-dir", tmp_path
    done = python("-m", "benchmarks.tables", *options)
    assert done.returncode == 0, done.stderr
    assert [line.count("×") for line in done.stdout.splitlines()[-4:]] == [6] * len(CELLS)


def test_the_figures_show_each_models_own_score_time_and_sizes(tmp_path):
    sizes = {"by": "depth", "sizes": [1, 2, 3], "examples": [90, 30, 2], "accuracy": [1, 0.5, 0]}
    for place, metrics in {
        "listops/tree": {"accuracy": 0.75, "seconds": 120, "breakdown": sizes},
        "geo/tree": {"exact_match": 0.5, "seconds": 60},
        "geo/lstm": {"exact_match": 0.25, "seconds": 30},
    }.items():
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "metrics.json").write_text(json.dumps(metrics))
    runs = trees_or_tokens.read_runs(tmp_path)
    scores, times = trees_or_tokens.overview(runs).axes
    points = [[(x, round(y)) for x, y in each.get_offsets()] for each in scores.collections]
    assert points == [[(75, 0), (50, 1)], [(25, 1)], []]
    assert [bar.get_width() for bar in times.patches] == [2, 1, 0.5]
    (panel,) = trees_or_tokens.by_size(runs).axes
    assert panel.lines[0].get_xydata().tolist() == [[1, 100], [2, 50]]


def test_the_benchmark_of_defaults_scores_equations_by_their_answers():
    class Model:
        def predict(self, questions):
            return [{"text": text} for text in ("+ number1 number0", "- number0 number1", "+")]

    problems = [Problem("?", [2.0, 3.0], "+ number0 number1", 5.0)] * 3
    assert defaults._answered(problems, Model()) == {"accuracy": pytest.approx(1 / 3)}


def test_the_benchmark_of_defaults_goes_on_where_it_stopped(monkeypatch, tmp_path, capsys):
    def two_folds(data_dir, seed, folder):
        return iter("ab")

    def run(*results):
        """Each job takes the next result. With none left, the benchmark is stopped."""
        left = [{"accuracy": share, "seconds": seconds} for share, seconds in results]
        monkeypatch.setattr(defaults, "run_job", lambda job, seed: left.pop(0))
        defaults.main(["--out", str(tmp_path), "--only", "default"])
        return capsys.readouterr().out.splitlines()[2:]

    rows = {"quick": defaults.Row("A", two_folds), "slow": defaults.Row("B", two_folds, "geo")}
    monkeypatch.setattr(defaults, "ROWS", rows)
    with pytest.raises(IndexError):
        run((0.5, 9), (0.7, 11), (0.7, 12))
    assert run((0.7, 12), (0.8, 14), (0.8, 14), (0.2, 151), (0.4, 151)) == [
        "| A | accuracy | 70.0 ± 10.0 |  | 10, 12, 14 |  |  |",
        "| B | accuracy | 30.0 |  | 151 | not run |  |",
    ]


@pytest.mark.slow
def test_the_benchmark_of_defaults_reads_a_pipelines_scores(tmp_path):
    command = "reconstruction --count 40 --epochs 1 --hidden-width 8 --max-nodes 9"
    (scores,) = defaults.measure(f"{command} --engine prop_nodes", tmp_path, 7, tmp_path)
    model = dt.load(tmp_path / "run")
    assert (model.settings["seed"], scores["seconds"]) == (7, model.metrics["seconds"])
    assert 0 <= scores["label_accuracy"] <= 1


@needs_data
def test_the_benchmark_of_defaults_never_trains_on_its_test_rows(tmp_path):
    (job,) = defaults.mr(DATA, 0, tmp_path)
    with job.train.open(encoding="utf-8") as file:
        train = [row["text"] for row in csv.DictReader(file)]
    test = [text for text, _ in job.test.args[0]]
    assert (len(train), len(test)) == (1000, 2000)
    assert set(train).isdisjoint(test)
