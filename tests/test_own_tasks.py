"""A task of a user's own, in Python and from the command line."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import dgl_treelstm as dt
from dgl_treelstm.trees.dependencies import dependency_tree

from . import own_parts, own_tasks
from .helpers import TINY, T, examples, flags, json_lines, needs_english, python, triples
from .own_tasks import Contrastive, Grouped, Ranked
from .test_training import LEARN, weights_of

ROWS = triples()
INPUTS = [row[:3] for row in ROWS]
NAME = "tests.own_tasks:Ranked"


def table(rows, header=("anchor", "near", "far", "weight")):
    cells = [[x.to_brackets() if isinstance(x, dt.Tree) else x for x in row] for row in rows]
    csv.writer(text := io.StringIO()).writerows([header, *cells])
    return text.getvalue()


def gaps(rows):
    return [float(row["gap"]) for row in rows]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranked")
    dt.fit(Ranked, triples(120), out=folder, task_options={"margin": 0.5}, **LEARN)
    return folder


def test_it_learns_saves_loads_and_predicts(saved, tmp_path):
    model, test = dt.load(saved, task=Ranked), triples(30, seed=3)
    assert (model.task, model.network.margin, model.metrics["select"]) == (NAME, 0.5, "ordered")
    rows = model.predict([row[:3] for row in test], batch_size=7)
    share = np.average([row["ordered"] for row in rows], weights=[row[3] for row in test])
    assert model.evaluate(test) == {"examples": 30, "ordered": pytest.approx(share)}
    assert share > 0.9
    model.save(tmp_path)
    assert gaps(dt.load(tmp_path, task=NAME).predict(test)) == pytest.approx(gaps(rows), abs=1e-4)


def test_each_input_has_what_the_encoder_gives_its_trees_alone():
    seen = []

    class Watching(Ranked):
        def predict(self, *inputs):
            seen[:] = inputs
            return super().predict(*inputs)

    model = dt.fit(Watching, ROWS, **TINY)
    model.predict(INPUTS[:5])
    assert model.embed(INPUTS[:5]).shape == (5, 3, 8)
    for encoded, trees in zip(seen, zip(*INPUTS[:5], strict=True), strict=True):
        shaped, states = zip(*model.node_states(trees), strict=True)
        assert isinstance(encoded, dt.Encoded)
        assert encoded.batch.trees == shaped
        np.testing.assert_allclose(encoded.vectors.cpu(), model.embed(trees), atol=1e-6)
        np.testing.assert_allclose(encoded.states.cpu(), np.concatenate(states), atol=1e-6)
        torch.testing.assert_close(model.network.encoder(encoded.batch), encoded.vectors)


def test_from_the_command_line_with_a_file_outside_the_package(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(own_tasks.__file__, "ranking.py")
    data, own = write("a.csv", table(ROWS)), "--task=ranking:Ranked"
    train = [
        "train",
        "ranking:Ranked",
        "--train",
        data,
        "--out=run",
        '--task-options={"margin": 2}',
    ]
    cli(*train, *flags(**TINY | {"epochs": 1}))
    assert "of 2, development ordered" in cli(*train, *flags(**TINY), "--resume", "--plot").out
    assert "task_options was" in cli(*train, '--task-options={"margin": 3}', "--resume", code=2).err
    model = dt.load("run", task="ranking:Ranked")
    rows = json_lines(cli("predict", "run", write("b.csv", table(INPUTS)), own).out)
    assert gaps(rows) == pytest.approx(gaps(model.predict(INPUTS)), abs=1e-5)
    scores = json.loads(cli("evaluate", "run", data, "--allow-code", "--json").out)
    assert scores == model.evaluate(ROWS)
    for file, shape in ((data, (40, 3, 8)), (write("c.txt", "(S (A a) (B b))\n"), (1, 8))):
        cli("embed", "run", file, own, "--out=x.npy")
        assert np.load("x.npy").shape == shape
    cli("explain", "run", data, own, "--out=x.json", "--limit=1")
    assert len(json.loads(Path("x.json").read_text())["examples"][0]["trees"]) == 3
    text = cli("train", "ranking:Grouped", "--help").out
    assert "--task-options" in text and "default: child-sum" in text and "--beam" not in text


def test_loading_imports_no_task_unasked(saved):
    code = (
        "import sys, dgl_treelstm as dt\n"
        "try: dt.load(sys.argv[1])\n"
        "except dt.InputError as error: print(error, 'tests.own_tasks' in sys.modules)"
    )
    said = python("-c", code, saved).stdout
    assert f"needs the code of {NAME}" in said and "--task" in said and said.endswith("False\n")


def test_a_model_and_the_task_that_is_named_must_agree(saved, tmp_path):
    old = Path(__file__).parent / "saved_models" / "v1" / "classify"
    with pytest.raises(dt.InputError, match="trained for the task classify, not your own"):
        dt.load(old, task=Ranked)
    with pytest.raises(dt.InputError, match="the code that is named do not belong together"):
        dt.load(saved, task=type("Other", (Ranked,), {"__init__": Bare.__init__}))
    config = shutil.copytree(old, tmp_path / "later") / "config.json"
    config.write_text(config.read_text().replace('"task": "classify"', '"task": "cluster"'))
    with pytest.raises(dt.InputError, match=r"has no task cluster: upgrade.*--task") as error:
        dt.load(config.parent)
    assert "damaged" not in str(error.value)


@pytest.mark.parametrize(("task", "rows"), [(Ranked, ROWS), (Grouped, examples("classify"))])
def test_a_stopped_run_ends_as_a_whole_one_with_workers_too(task, rows, tmp_path):
    settings = TINY | {"epochs": 3, "device": "cpu", "batch_size": 8}
    dt.fit(task, rows, out=tmp_path, callbacks=[own_parts.stop_at_two], workers=1, **settings)
    resumed = dt.fit(task, rows, out=tmp_path, resume=True, **settings)
    assert len(resumed.history) == 3
    whole = dt.fit(task, rows, **settings)
    torch.testing.assert_close(weights_of(resumed), weights_of(whole), rtol=0, atol=0)


def test_a_resumed_run_keeps_the_facts_that_it_began_with(tmp_path):
    orders = [["no", "yes"], ["yes", "no"]]

    class Fickle(Grouped):
        @staticmethod
        def survey():
            return {"groups": orders.pop()}

    rows = examples("classify")
    dt.fit(Fickle, rows, out=tmp_path, **TINY | {"epochs": 1})
    assert dt.fit(Fickle, rows, out=tmp_path, resume=True, **TINY).network.groups == ["yes", "no"]


@pytest.mark.parametrize(
    "own",
    [
        *({"model": name} for name in ("lstm", "linear", "bilstm", "transformer", "gumbel")),
        {"model": own_parts.SumEncoder},
        {"cell": "tag-gated", "inputs": "words+tags", "engine": "prop_nodes"},
        {"recipe": "paper", "autocast": True, "dev_share": 0},
    ],
    ids=str,
)
def test_it_gets_every_encoder(own, tmp_path):
    model = dt.fit(Contrastive, [row[:2] for row in ROWS[:12]], out=tmp_path, **TINY | own)
    pairs = [row[:2] for row in ROWS[:3]]
    found = dt.load(tmp_path, allow_code=True).evaluate(pairs)
    assert found == pytest.approx(model.evaluate(pairs), abs=1e-4)


def test_a_cost_and_a_metric_of_ones_own_pick_the_epoch():
    pairs = [row[:2] for row in ROWS]
    model = dt.fit(Contrastive, pairs, pairs, **LEARN | {"epochs": 4})
    assert model.metrics["dev"]["distance"] == min(row["dev_distance"] for row in model.history)

    def widest(weights, rows):
        return max(weight * row["gap"] for weight, row in zip(weights, rows, strict=True))

    model = dt.fit(Ranked, ROWS, ROWS, metrics=widest, select="widest", **TINY)
    wanted = widest([row[3] for row in ROWS], model.predict(INPUTS))
    assert model.metrics["dev"]["widest"] == pytest.approx(float(wanted), abs=1e-5)


def test_facts_batches_strata_and_defaults(tmp_path, write):
    rows = [(T(f"(S (A w{n % 4}) (B b) (C{n // 4} c))"), n % 4) for n in range(40)]
    model = dt.fit(Grouped, rows, out=tmp_path / "run", inputs="words", **LEARN)
    assert model.network.seen == [list("0123")] * 9 * 12
    assert (model.settings["cell"], model.metrics["dev"]) == (
        "child-sum",
        {"examples": 4, "right": 1},
    )
    again = dt.load(tmp_path / "run", task=Grouped)
    assert again.predict([tree for tree, _ in rows[:4]]) == [{"group": name} for name in "0123"]
    with pytest.raises(dt.InputError, match=r"a\.csv:3: there is no group 7"):
        again.evaluate(write("a.csv", "program,group\n(A a),1\n(A a),7\n"))


def test_node_by_node_it_gets_the_trees_as_given():
    class Words(nn.Module):
        inputs, select, per_node = ("tree",), "none", True

        def __init__(self, *, width):
            super().__init__()

        def loss(self, tree):
            return tree.states.square().mean()

        def predict(self, tree):
            words = [word for each in tree.batch.trees for word in each.node_words]
            found = iter(words[row] for row in tree.node_rows.tolist())
            return [{"words": [next(found) for _ in each.tags]} for each in tree.trees]

        def metrics(self, rows):
            return {"none": 0}

    tree = dependency_tree(
        list("abcd"), list("NVNN"), [1, -1, 1, 1], ["subj", "root", "obj", "obl"]
    )
    rows = dt.fit(Words, [tree] * 4, **TINY).predict([tree] * 2)
    assert rows == [{"words": list(tree.node_words)}] * 2


@needs_english
def test_text_is_parsed(write):
    rows = [("The cat sat.", "A cat is sitting.", "(S (A yes) (B no))", 1)] * 4
    model = dt.fit(Ranked, write("a.csv", table(rows)), **TINY)
    assert {"sitting", "yes"} <= set(model.vocabularies["words"])
    assert len(model.predict(rows)) == 4


def test_its_encoder_starts_a_built_in_task_and_itself(saved):
    earlier, trees = dt.load(saved, task=Ranked), [row[0] for row in ROWS]
    still = {"init_from": saved, "epochs": 1, "learning_rate": 0.0}
    later = dt.fit("classify", examples("classify"), **still)
    np.testing.assert_allclose(later.embed(trees), earlier.embed(trees), atol=1e-6)
    again = dt.fit(Ranked, ROWS, **still)
    assert gaps(again.predict(INPUTS)) == pytest.approx(gaps(earlier.predict(INPUTS)), abs=1e-4)


class Bare(nn.Module):
    def __init__(self, **_):
        nn.Module.__init__(self)


def with_encoder(self, *, width):
    Ranked.__init__(self, width=width)
    self.encoder = nn.Identity()


LOSS = r"Broken\.loss\(anchor, near, far, weight\) must return .* of the shape \(\)"
PREDICT = r"Broken\.predict\(anchor, near, far\) must return a list with a dict for each example"
METRICS = r"Broken\.metrics\(rows, weight\) must return a dict from names to numbers"


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"loss": lambda _, a, *rest: a.vectors}, LOSS + r", not the shape \(32, 8\)"),
        ({"loss": lambda _, a, *rest: 0.5}, LOSS + ", not a float"),
        ({"loss": lambda _, a, *rest: a.vectors.sum().detach()}, LOSS + ".*detached"),
        ({"loss": lambda _, a, b, c: 0}, LOSS + ", but raised TypeError"),
        ({"loss": lambda _, a, *rest: a.vector}, LOSS + r".*AttributeError at .*test_own_tasks"),
        ({"loss": None}, "lacks a method: " + LOSS),
        ({"predict": lambda _, a, *rest: a.vectors}, PREDICT + r", here 4, not the shape \(4, 8\)"),
        ({"predict": lambda *_: [{}]}, PREDICT + ", here 4, not 1"),
        ({"predict": lambda *_: [1, 2, 3, 4]}, PREDICT + ", but one of them is a int"),
        ({"metrics": lambda *_: 0.5}, METRICS + ", not a float"),
        ({"metrics": lambda *_: {"ordered": torch.ones(2)}}, METRICS + r".*not the shape \(2,\)"),
        ({"select": "sorted"}, METRICS + ", with 'sorted', which select names"),
        ({"select": None}, "Broken needs select"),
        ({"inputs": "anchor"}, r"Broken\.inputs must be .*\('a',\), not 'anchor'"),
        ({"inputs": ()}, r"Broken\.inputs must be"),
        ({"targets": ("far",)}, "name a column twice"),
        ({"targets": {"weight": int}}, "is str, float, list or None"),
        ({"targets": ()}, "<examples>:1: expected a tuple of 3 values"),
        ({"__init__": lambda _: None}, r"Broken\.__init__ must take the keywords width"),
        ({"__init__": with_encoder}, "has an attribute encoder"),
        ({"survey": staticmethod(lambda: {"scale": 1})}, r"survey.*names as keywords, not \['sc"),
        ({"survey": staticmethod(lambda: {"margin": print})}, "survey.* JSON values"),
        ({"survey": staticmethod(lambda label: {})}, "survey.*TypeError.*'label'"),
        (
            {"compose_batches": lambda _, order: [order, []]},
            r"Broken\.compose_batches.*at least one number",
        ),
        ({"compose_batches": lambda _: [[999]]}, r"Broken\.compose_batches.*not \[\[999\]\]"),
        ({"stratify": "anchor"}, "must name one of its targets"),
        ({"per_node": True}, "takes one input, not 3"),
        ({"defaults": {"epoch": 3}}, "did you mean 'epochs'"),
        ({"defaults": {"beam": 3}}, "has a default for beam, which does not apply"),
    ],
)
def test_a_broken_task_is_named_before_any_step(members, message, tmp_path):
    with pytest.raises(dt.InputError, match=message):
        dt.fit(type("Broken", (Ranked,), members), ROWS, out=tmp_path, **TINY)
    assert not list(tmp_path.glob("*.safetensors"))


@pytest.mark.parametrize(
    ("task", "own", "message"),
    [
        (Ranked(width=2), {}, "given as its class.*task_options"),
        (dict, {}, "must be a torch.nn.Module"),
        ("ranked", {}, "the task is one of classify.* or MODULE:CLASS"),
        ("nowhere:Ranked", {}, "cannot load the task nowhere:Ranked"),
        (Ranked, {"task_options": {"gap": 1}}, "unexpected keyword argument 'gap'"),
        (Ranked, {"label_smoothing": 0.2}, f"does not apply to the task {NAME}"),
        ("classify", {"task_options": {"margin": 1}}, "task_options does not apply"),
    ],
)
def test_a_wrong_call_is_refused(task, own, message):
    with pytest.raises(dt.InputError, match=message):
        dt.fit(task, ROWS, **TINY | own)
