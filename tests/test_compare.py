"""``compare``: its baselines, its statistics, its resuming and what it writes."""

import csv
import json
import random

import numpy as np
import pytest
from scipy import stats

import dgl_treelstm as dt
from benchmarks import significance as simulation
from dgl_treelstm.training.experiments import trials
from dgl_treelstm.training.experiments.comparison import Comparison
from dgl_treelstm.training.experiments.significance import Scores, holm

from .helpers import json_lines, python

QUICK = {"epochs": 1, "hidden_width": 4, "engine": "planned", "folds": 2}
ONLY_TREE = QUICK | {"baselines": ()}
RNG = random.Random(0)


def brackets(depth):
    if not depth or RNG.random() < 0.25:
        return f"({RNG.choice('NV')} {RNG.choice('abcdef')})"
    tag = RNG.choice(["If", "While", "Seq", "Seq", "For"])
    return f"({tag} {brackets(depth - 1)} {brackets(depth - 1)})"


def dag():
    size = RNG.randint(3, 6)
    edges = [(RNG.randrange(node), node) for node in range(1, size) for _ in range(2)]
    return dt.Dag(
        edges, RNG.choices("abc", k=size), edge_relations=RNG.choices("xyyyyyyy", k=len(edges))
    )


TREES = [dt.Tree.from_brackets(f"(Top {brackets(3)} {brackets(1)})") for _ in range(60)]
MEASURED = [tree.replace(features=[[RNG.random()] for _ in tree.tags]) for tree in TREES]
DAGS = [dag() for _ in range(60)]
ROWS = [(tree, "While" in tree.tags) for tree in TREES]


@pytest.fixture
def done(monkeypatch):
    """The trials that are run."""
    found, run = [], trials.Trial.run
    monkeypatch.setattr(trials.Trial, "run", lambda trial: found.append(trial) or run(trial))
    return found


def by_model(rows):
    return {row["model"]: row for row in rows}


# The baselines. Each label can be told without the tree, so flat must get it.

FLAT_JOBS = {
    "a tag occurs": ("classify", ROWS, {}),
    "a word of a bag": (
        "classify",
        [
            (t.replace(bags=[["xy"[n % 2]], *[[]] * (len(t) - 1)]), n % 2)
            for n, t in enumerate(TREES)
        ],
        {},
    ),
    "several labels": (
        "classify",
        [(tree, ["Top", *{"While"} & {*tree.tags}]) for tree in TREES],
        {"multi_label": True},
    ),
    "the sides are equal": (
        "match",
        [(tree, TREES[n - n % 2], n % 2) for n, tree in enumerate(TREES)],
        {},
    ),
    "a node's tag": ("tag", [t.replace(targets=[x == "N" for x in t.tags]) for t in TREES], {}),
    "a count": (
        "regress",
        [(tree, tree.tags.count("Seq")) for tree in TREES],
        {"metric": "pearson"},
    ),
    "two scores": ("regress", [(t, [t.features.sum(), t.features.max()]) for t in MEASURED], {}),
    "numbers at nodes": (
        "regress",
        [each.replace(targets=[float(tag == "a") for tag in each.tags]) for each in DAGS],
        {"metric": "pearson"},
    ),
    "an edge's kind": ("classify", [(each, "x" in each.edge_relations) for each in DAGS], {}),
    "the edges' numbers": (
        "regress",
        [(dt.Dag([], ["a"]), 0.0)]
        + [
            (each.replace(edge_features=[[n % 5]] * len(each.edges)), n % 5)
            for n, each in enumerate(DAGS)
        ],
        {"metric": "pearson"},
    ),
    "groups": (
        "retrieve",
        [
            (t.replace(node_words=[w and f"w{n % 8}" for w in t.node_words]), n % 8)
            for n, t in enumerate(TREES)
        ],
        {"detectors": 8, "inputs": "words"},
    ),
}


@pytest.mark.parametrize("job", FLAT_JOBS)
def test_flat_learns_what_needs_no_tree(job):
    task, examples, settings = FLAT_JOBS[job]
    rows = by_model(dt.compare(task, examples[:45], examples[45:], seeds=1, **QUICK, **settings))
    assert list(rows) == ["constant", "flat", "sequence", "tree"]
    assert rows["flat"]["mean"] > 0.93 > rows["constant"]["mean"]
    assert all(row["low"] <= row["mean"] <= row["high"] for row in rows.values())


def test_constant_retrieves_as_well_as_chance():
    _, examples, settings = FLAT_JOBS["groups"]
    options = QUICK | settings | {"baselines": ["constant"], "seeds": 1, "metric": "recall_at_1"}
    halves = [(tree, label % 2) for tree, label in examples]
    rows = by_model(dt.compare("retrieve", examples[:20], halves[20:], **options))
    assert 0.25 < rows["constant"]["mean"] < 0.75


def test_flat_does_not_see_the_shape():
    shapes = "(X (X (X a) (X b)) (X c))", "(X (X a) (X (X b) (X c)))"
    rows = [(shape.replace("c", f"c{n}"), shape) for n in range(10) for shape in shapes]
    rows = [(dt.Tree.from_brackets(text), str(shapes.index(shape))) for text, shape in rows]
    found = dt.compare("classify", rows[:12], rows[12:], inputs="tags", seeds=1, **QUICK)
    assert by_model(found)["flat"]["mean"] == 0.5


def test_flat_gets_the_pretrained_vectors(write):
    vectors = write("vectors.txt", "".join(f"w{n} {n % 2} {RNG.random()}\n" for n in range(40)))
    rows = [(dt.Tree.from_brackets(f"(S (N w{n}) (V w{n}))"), n % 2) for n in range(40)]
    found = dt.compare("classify", rows, vectors=vectors, **ONLY_TREE | {"baselines": ["flat"]})
    assert found[0]["mean"] == 1


def test_constant_is_the_commonest_label_or_the_mean():
    options = QUICK | {"baselines": ["constant"], "seeds": 1}
    train, test = (
        list(zip(TREES, "aaab", strict=False)),
        list(zip(TREES[4:], "abbbb", strict=False)),
    )
    assert dt.compare("classify", train, test, **options)[0]["mean"] == 0.2
    train, test = (
        list(zip(TREES, [1, 2, 6], strict=False)),
        list(zip(TREES[4:], [1, 7], strict=False)),
    )
    assert dt.compare("regress", train, test, **options)[0]["mean"] == pytest.approx((4 + 16) / 2)


@pytest.mark.parametrize("task", ["reconstruct", "translate"])
def test_to_generate_flat_answers_as_the_nearest_example_does(task):
    pairs = [(tree, f"( f {' '.join(tree.words[:3])} )") for tree in TREES[:12]]
    examples = pairs if task == "translate" else TREES[:12]
    rows = dt.compare(task, examples, examples[:6], seeds=1, max_nodes=9, beam=1, **QUICK)
    assert len(rows) == 4
    assert rows[0]["mean"] < rows[1]["mean"] == 1


def test_a_task_of_your_own_has_the_models_that_apply():
    import torch

    class Size(torch.nn.Module):
        inputs, targets, select, lower_is_better = ("tree",), ("size",), "gap", ("gap",)

        def __init__(self, *, width):
            super().__init__()
            self.w = torch.nn.Linear(width, 1)

        def loss(self, tree, size):
            return (self.w(tree.vectors).flatten() - torch.tensor(size)).abs().mean()

        def predict(self, tree):
            return [{"size": x} for x in self.w(tree.vectors).flatten().tolist()]

        def metrics(self, rows, size):
            return {"gap": np.abs(np.subtract([row["size"] for row in rows], size)).mean()}

    rows = dt.compare(Size, [(tree, len(tree)) for tree in TREES[:12]], **QUICK)
    assert (list(by_model(rows)), rows.lower_is_better) == (["constant", "sequence", "tree"], True)


# The folds.


def test_all_models_get_the_same_folds_which_keep_equal_inputs_together(done):
    dt.compare("classify", ROWS[:12] * 2, seeds=2, vary={"cell": ["gru"]}, **QUICK)
    assert len(done) == 5 * 2 * 2
    assert len({tuple(trial.fold.places) for trial in done}) == 4
    for fold in (trial.fold for trial in done):
        assert not {each.inputs for each in fold.train.corpus} & {each.inputs for each in fold.test}


@pytest.mark.parametrize("multi_label", [False, True])
def test_an_example_whose_label_stands_alone_is_only_trained_on(multi_label, caplog):
    rows = [(tree, str(label)) for tree, label in ROWS[:12]] + [(TREES[12], "rare")]
    found = dt.compare("classify", rows, multi_label=multi_label, **ONLY_TREE)
    assert found.design == "2 folds of 12 examples"
    assert "1 examples are only trained on" in caplog.text


def test_a_candidate_with_another_parser_reads_the_data_itself(done):
    rows = [(f"f({n}, x)", n % 2) for n in range(8)]
    dt.compare("classify", rows, parser="brackets", vary={"parser": ["python"]}, **ONLY_TREE)
    assert ["Call" in trial.fold.test[0].inputs[0].tags for trial in done] == [0, 0, 1, 1]


def test_a_test_set_is_read_as_dags_if_the_training_data_were(write, done):
    def edge_list(name, edges):
        rows = (f"g{n},{edge},{n % 2}\n" for n in range(4) for edge in [*edges, f"c,x{n}"])
        return write(name, "graph,source,target,label\n" + "".join(rows))

    train, test = edge_list("a.csv", ["a,b", "a,c", "b,c"]), edge_list("b.csv", ["a,c"])
    dt.compare("classify", train, test, seeds=1, **ONLY_TREE)
    (graph,) = done[0].fold.test[0].inputs
    assert [graph.tags[node] for node in graph.sinks] == ["x0"]


# The statistics.


def test_the_corrected_t_test_is_nadeau_and_bengios():
    a, b = np.random.default_rng(0).normal([[0.85], [0.8]], 0.05, (2, 20))
    # For four rounds of five folds, s² / 20 becomes s² (1/20 + 1/4).
    t = stats.ttest_rel(a, b).statistic * (0.05 / 0.3) ** 0.5
    assert Scores(a, 20, 80).p_value(Scores(b, 20, 80)) == pytest.approx(2 * stats.t.sf(t, 19))


def test_on_a_test_set_it_is_the_paired_t_test_of_the_examples():
    train, test = ROWS[:40], ROWS[40:]
    rows = by_model(dt.compare("classify", train, test, seeds=1, **QUICK))
    right = [label for _, label in test]
    assert rows["constant"]["mean"] == pytest.approx(np.mean(right))
    low = stats.ttest_1samp(np.array(right, float), 0).confidence_interval().low
    assert rows["constant"]["low"] == pytest.approx(low)


def test_runs_that_all_agree_decide_only_by_many_examples():
    def p(first, second):
        return Scores(np.full(5, first), 20, 80).p_value(Scores(np.full(5, second), 20, 80))

    assert Scores(np.zeros(5), 20, 80).interval() == (0, 0, 0.03)
    assert p(1.0, 1.0) == p(0.0, 0.0) == 1
    assert p(1.0, 0.5) < 0.001 < 0.05 < p(1.0, 0.95)


def test_one_example_a_fold_is_no_difference():
    better, worse = (Scores(np.divide(right, [36, 37]), 36.5, 36.5) for right in ([9, 10], [8, 9]))
    assert better.p_value(worse) > 0.3


def test_holms_adjustment():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize("design", [simulation.on_folds, simulation.on_a_test_set])
def test_equal_learners_differ_about_one_time_in_twenty(design):
    def found(trials, advantage):
        pairs = [design(simulation.least_squares, n, 1, advantage) for n in range(trials)]
        return simulation.share_found(pairs)

    assert 0.02 < found(400, 0) < 0.08
    assert found(30, 0.5) > 0.7


def table(lower_is_better=False, **models):
    rows = Comparison(
        {"model": name, "metric": "score", "mean": mean, "low": mean - 1, "high": mean + 1}
        | {
            "seconds": 1.0,
            "p": p,
            "p_adjusted": min(2 * p, 1),
            "picked": False,
            "optimistic": False,
        }
        for name, (mean, p) in models.items()
    )
    rows.lower_is_better = lower_is_better
    return rows


@pytest.mark.parametrize(
    ("is_cost", "flat", "sequence", "said"),
    [
        (False, (3, 0.01), (2, 0.04), "wins: it beats every baseline, of which the best is flat"),
        (True, (3, 0.01), (2, 0.04), "loses to flat"),
        (
            True,
            (7, 0.01),
            (6, 0.04),
            "wins: it beats every baseline, of which the best is sequence",
        ),
        (
            False,
            (3, 0.01),
            (2, 0.2),
            "no difference was found between the tree model (5.0000) and seq",
        ),
        (False, (7, 0.04), (2, 0.01), "and flat (7.0000), with adjusted p = 0.080"),
        (False, (5, 1.0), (2, 0.01), "no difference was found"),
    ],
)
def test_the_verdict(is_cost, flat, sequence, said):
    assert said in table(is_cost, flat=flat, sequence=sequence, tree=(5, 1)).verdict


def test_a_win_against_one_baseline_says_that_no_other_ran():
    assert "it beats the only baseline, flat" in table(False, flat=(3, 0.01), tree=(5, 1)).verdict


# Candidates.


def test_a_winner_is_marked_as_picked_on_the_folds_unless_a_test_set_scores_it(done):
    options = ONLY_TREE | {"learning_rate": 0.0, "epochs": 6, "batch_size": 8, "dev_share": 0.0}
    options |= {"candidates": {"learns": {"learning_rate": 0.05}}, "seeds": 1}
    rows = [(dt.Tree.from_brackets(f"(S (A a) ({'BC'[n % 2]} w{n}))"), n % 2) for n in range(40)]
    on_folds = dt.compare("classify", rows[:30], **options)
    assert [(row["picked"], row["optimistic"]) for row in on_folds] == [(0, 0), (1, 1)]
    assert "picked on these folds" in on_folds.verdict

    # With its labels turned round, the test set would pick the other.
    tested = dt.compare("classify", rows[:30], [(x, 1 - y) for x, y in rows[30:]], **options)
    assert [(row["picked"], row["optimistic"]) for row in tested] == [(0, 0), (1, 0)]
    assert tested[1]["mean"] < tested[0]["mean"]
    assert "picked on these folds" not in str(tested).lower()


def test_a_candidate_that_diverges_ends_no_search():
    rows = dt.compare(
        "regress",
        [(t, len(t)) for t in TREES],
        vary={"learning_rate": [1e30]},
        **ONLY_TREE | {"epochs": 3},
    )
    assert rows[1]["mean"] is None
    assert rows[0]["picked"]
    assert "diverged" in str(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": {"flat": {}}}, "a name of its own"),
        ({"candidates": {"a": {"cel": "gru"}}}, "did you mean 'cell'"),
        ({"candidates": {"a": {"cell": "gru", "hyper_input": "words"}}}, "does not apply"),
        ({"vary": {"cell": "gru"}}, "a list of values"),
        ({"baselines": ["svm"]}, "the baselines are"),
        ({"folds": 1}, "folds is a whole number from 2"),
        ({"folds": 50}, "cannot be cut into 50 folds"),
        ({"seeds": 0}, "how many seeds"),
    ],
)
def test_bad_requests_are_refused_before_any_run(options, message, done):
    with pytest.raises(dt.InputError, match=message):
        dt.compare("classify", ROWS, **QUICK | options)
    assert not done


def test_an_unknown_metric_ends_the_comparison_at_its_first_run(done):
    with pytest.raises(dt.InputError, match="has no metric f1; it has accuracy, macro_f1"):
        dt.compare("classify", ROWS, metric="f1", **QUICK)
    assert len(done) == 1


# The folder.


def test_only_runs_with_the_same_data_and_settings_are_reused(tmp_path, done):
    def count(examples=ROWS[:12], **options):
        done.clear()
        rows = dt.compare("classify", examples, out=tmp_path, **ONLY_TREE | options)
        return len(done), rows[0]["scores"]

    first = count()
    assert (first[0], count()) == (2, (0, first[1]))
    next((tmp_path / "runs").iterdir()).write_text("{")
    assert count() == (1, first[1])
    assert count(vary={"cell": ["gru"]})[0] == count(epochs=2)[0] == count(resume=False)[0] == 2
    assert count([*ROWS[:11], ROWS[12]])[0] == 2
    metrics = {"own": lambda gold, predicted: 1.0}  # Nothing tells whether it has changed.
    assert count(metrics=metrics)[0] == count(metrics=metrics)[0] == 2


def test_the_command(cli, write, tmp_path):
    data = write("data.tsv", "".join(f"{y}\t{tree.to_brackets()}\n" for tree, y in ROWS[:16]))
    command = ["compare", "classify", "--train", data, "--out", tmp_path / "out", "--folds=2"]
    command += ["--epochs=1", "--engine=planned", "--baselines=constant"]
    command += ["--vary", "cell=gru,child-sum", "--vary", "hidden-width=4"]
    rows = json_lines(cli(*command, "--json").out)
    names = ["constant", "tree", "cell=gru hidden_width=4", "cell=child-sum hidden_width=4"]
    assert [row["model"] for row in rows] == names
    assert all(row.keys() >= {"metric", "mean", "low", "high", "seconds", "p"} for row in rows)
    written = csv.DictReader((tmp_path / "out/comparison.csv").read_text().splitlines())
    assert [float(row["mean"]) for row in written] == [row["mean"] for row in rows]
    assert (tmp_path / "out/comparison.png").read_bytes().startswith(b"\x89PNG")
    assert cli(*command).out.splitlines()[1].split()[:2] == [
        "constant",
        f"{100 * rows[0]['mean']:.1f}",
    ]


def test_no_file_of_the_users_is_replaced(write, tmp_path, done):
    mine = write("comparison.csv", "mine")
    with pytest.raises(dt.InputError, match="never replaced"):
        dt.compare("classify", ROWS, out=tmp_path, **QUICK)
    assert (mine.read_text(), done) == ("mine", [])


def test_a_name_stays_text_in_every_form():
    rows = table(**{"tree": (5, 1), r"=a_b & <i>$\x$": (3, 0.5)})
    assert r"=a\_b \& \textless{}i\textgreater{}\$\textbackslash{}x\$ &" in rows.to_latex()
    assert "\n'=a_b" in rows.to_csv()
    assert "<td>=a_b &amp; &lt;i&gt;" in rows._repr_html_()
    assert rows.plot()._repr_png_()


@pytest.mark.slow
def test_processes_take_classes_from_the_script_and_from_its_folder(write, tmp_path):
    cell = "import dgl_treelstm as dt\nclass Cell(dt.cells.ChildSumTreeLSTMCell): pass\n"
    write("mine.py", cell)
    script = f"""{cell}
import json
rows = [(tree, n % 2) for n, tree in enumerate(dt.random_trees(20))]
candidates = {{"script": {{"cell": Cell}}, "file": {{"cell": "mine:Cell"}}}}
for jobs in (1, 2):
    options = dict({ONLY_TREE}, metric="loss", jobs=jobs)
    found = dt.compare("classify", rows, candidates=candidates, **options)
    print(json.dumps([row["mean"] for row in found]))
"""
    result = python("-c", script, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    alone, together = map(json.loads, result.stdout.splitlines())
    assert together == pytest.approx(alone, rel=1e-4)
