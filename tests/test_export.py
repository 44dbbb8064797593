"""Whole models as ONNX files."""

import csv
import gzip
import json
import random
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

import dgl_treelstm as dt
from dgl_treelstm.compiler.onnx import graph
from dgl_treelstm.models.settings import CELLS
from dgl_treelstm.training.export import checking, words

from .helpers import DATA, ROOT, T, examples, json_lines, parses, python, triples
from .own_cells import MeanCell
from .own_parts import SumEncoder, letters
from .own_tasks import Ranked
from .test_plans import plan

TREES = [*parses(5, seed=1, most=4, least=1), T("(NEW (NN-T1 never) (NN-T2 seen))")]
EXAMPLE = ROOT / "examples" / "javascript"


def fit(task, rows=None, **settings):
    """One step, long enough to move every weight from its start."""
    settings = {"hidden_width": 5, "word_width": 4, "learning_rate": 0.1} | settings
    settings = {name: value for name, value in settings.items() if value is not None}
    return dt.fit(task, rows or examples(task, 12), epochs=1, engine="planned", **settings)


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=1e-4, rel=1e-4)
    else:
        assert found == expected


def exported(model, folder, inputs=TREES, **options):
    model.export(folder / "model.onnx", **options)
    loaded = dt.load(folder / "model.onnx")
    assert_same(loaded.predict(inputs), model.predict(inputs))
    assert_same(loaded.embed(inputs, batch_size=1).tolist(), model.embed(inputs).tolist())
    return loaded


def plans(count):
    rng = random.Random(0)
    for _ in range(count):
        text, cost = json.dumps(plan()), 10 ** rng.uniform(0, 4)
        text = text.replace("1990", str(rng.randrange(1900, 2000))).replace("10.5", str(cost / 9))
        yield json.loads(text.replace('"Total Cost": 9', f'"Total Cost": {cost}'))


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plans")
    model = fit("regress", list(plans(30)), interval=0.5, out=folder / "run")
    exported(model, folder, list(plans(3)))
    return model, folder


@pytest.mark.slow
@pytest.mark.parametrize("number", range(len(CELLS)), ids=CELLS)
def test_each_cell_and_each_read_out(number, tmp_path):
    readout, cell = ("root", "mean", "max", "attention")[number % 4], list(CELLS)[number]
    inputs = ("words", "words+tags", "tags")[number % 3]
    width = {"word_width": 4 if "words" in inputs else None}
    exported(fit("classify", cell=cell, readout=readout, inputs=inputs, **width), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"model": "tag-hyper", "bidirectional": True, "hyper_input": "both"},
        {"model": "tag-hyper", "leaf_lstm": False, "hyper_input": "none"},
        {"model": "lstm", "bidirectional": True},
        {"model": "linear", "hidden_width": None},
    ],
    ids=["hyper", "plain", "lstm", "linear"],
)
def test_other_encoders(settings, tmp_path):
    exported(fit("classify", **settings), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["child-sum", "gru", "recursive"])
def test_a_built_in_cell_takes_a_node_of_any_width(cell, tmp_path):
    model, wide = fit("classify", cell=cell), [T("(S" + " (NN-T1 w1)" * 900 + ")")]
    found = exported(model, tmp_path).embed(wide)
    np.testing.assert_allclose(found, model.embed(wide), rtol=1e-3, atol=1e-3)


def test_pairs_and_the_vectors_of_single_trees(tmp_path):
    model = fit("match")
    loaded = exported(model, tmp_path, list(zip(TREES, TREES[::-1], strict=True)))
    np.testing.assert_allclose(loaded.embed(TREES[:3]), model.embed(TREES[:3]), atol=1e-4)


@pytest.mark.slow
def test_vectors_for_search(tmp_path):
    rows = examples("classify", 12)
    exported(fit("retrieve", rows, detectors=8, vector_width=4, dev_share=0.0), tmp_path)


@pytest.mark.slow
def test_several_labels(tmp_path):
    rows = [(tree, [label, "any"][: 1 + len(tree) % 3]) for tree, label in examples("classify", 12)]
    exported(fit("classify", rows, multi_label=True, cell=MeanCell), tmp_path)


@pytest.mark.parametrize("cell", ["child-sum", "binary"])
def test_each_node_of_the_tree_as_given_is_tagged(cell, tmp_path):
    exported(model := fit("tag", cell=cell), tmp_path)
    tree, session = T("(NP-P1 (NN-T1 yes) (NP-P2 (NN-T2 w1) (NN-T3 w2)))"), session_of(tmp_path)
    (found,) = session.run(["probabilities"], columns_of([tree], session))
    expected = [list(node.values()) for node in model.predict([tree])[0]["probabilities"]]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def session_of(folder):
    return onnxruntime.InferenceSession(folder / "model.onnx")


def columns_of(trees, session):
    """As the manual tells a caller in another language."""
    given = {"parents": [], "tags": [], "words": []}
    for tree in trees:
        start = len(given["parents"])
        given["parents"] += [p if p < 0 else p + start for p in tree.parents.tolist()]
        given["tags"] += tree.tags
        given["words"] += [word or "" for word in tree.node_words]
    return {each.name: np.array(given[each.name]) for each in session.get_inputs()}


def test_the_file_is_standard_and_takes_a_forest_s_columns(tmp_path):
    exported(model := fit("classify", model="tag-hyper"), tmp_path)
    onnx.checker.check_model(file := onnx.load(tmp_path / "model.onnx"), full_check=True)
    assert {each.domain for each in file.opset_import} == {"", "ai.onnx.ml"}
    session, trees = session_of(tmp_path), parses(4, seed=2)
    assert [each.name for each in session.get_inputs()] == ["parents", "tags", "words"]
    vectors, chances = session.run(["vectors", "probabilities"], columns_of(trees, session))
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    rows = [dict(zip(labels, row, strict=True)) for row in chances.tolist()]
    assert_same(rows, [row["probabilities"] for row in model.predict(trees)])
    np.testing.assert_allclose(vectors, model.embed(trees), atol=1e-4)
    for tree in ("(S (A a) (B b) (C c))", "(S (A a))"):
        with pytest.raises(Exception, match="takes nodes with 2 children, or none"):
            session.run(None, columns_of([T(tree)], session))


class Gaps(Ranked):
    def outputs(self, *inputs):
        return {"gap": self.gaps(*inputs)}

    def predict(self, anchor, near, far):
        return [{"gap": gap, "ordered": gap > 0} for gap in self.gaps(anchor, near, far).tolist()]


@pytest.mark.slow
def test_a_task_of_one_s_own_gives_its_outputs(tmp_path):
    model, rows = fit(Gaps, triples(12), cell="gru"), [row[:3] for row in triples(4, seed=1)]
    model.export(tmp_path / "model.onnx")
    expected = [{"gap": row["gap"]} for row in model.predict(rows)]
    assert_same(dt.load(tmp_path / "model.onnx").predict(rows), expected)


VECTORS = 'yes 1 0\nno 0 1\nw1 1 1\naye 2 0\nnay 0 2\nrare 3 3\nParis 4 1\nété 1 5\n" 2 7\n( 5 5\n'


def with_words(*words):
    return [dt.Tree([2, 2, -1], ["A", "B", "S"], [word, "w1", None]) for word in words]


@pytest.mark.slow
@pytest.mark.parametrize("train_vectors", [False, True])
def test_every_pretrained_word_is_found_as_the_model_finds_it(train_vectors, tmp_path, write):
    source = str(write("vectors.txt", VECTORS + "NAY 6 1\nyep 1 0\n"))
    model = fit("classify", vectors=source, word_width=None, train_vectors=train_vectors)
    usual = with_words("yes", "YES", "yep", "Nay", "NAY", "rare", "paris", "ÉTÉ", "-LRB-", "zzz")
    exported(model, tmp_path, usual + with_words("rAre", "pARIS", "éTÉ", "``"))
    session = session_of(tmp_path)  # The usual spellings need no help from the caller.
    (vectors,) = session.run(["vectors"], columns_of(usual, session))
    np.testing.assert_allclose(vectors, model.embed(usual), atol=1e-4)


@pytest.mark.parametrize(("digits", "size"), [(1, 1), (3, 2), (5, 3), (9, 4)])
def test_vectors_with_few_digits_take_few_bytes_and_lose_nothing(digits, size, monkeypatch):
    monkeypatch.setattr(graph, "_LARGE", 0)  # Tables are then stored in pieces, as real ones are.
    table = np.random.default_rng(0).uniform(-0.5, 0.5, (3000, 300)).round(digits).astype("f")
    rows = graph.parameter(np.int64, [None], name="rows")
    file = graph.model_of([rows], {"found": graph.Output(words._rows_of(table, rows))})
    assert file.ByteSize() // table.size == size
    session = onnxruntime.InferenceSession(file.SerializeToString())
    assert session.run(None, {"rows": np.arange(3000)})[0].tobytes() == table.tobytes()


@pytest.mark.parametrize(("count", "kept"), [(0, 0), (2, 2)])
def test_a_smaller_file_says_what_it_costs(count, kept, tmp_path, write, said):
    source = str(write("vectors.txt", VECTORS))
    model = fit("classify", vectors=source, word_width=None, cell="recursive")
    trees = with_words("YES", "absent", "aye", "Nay", "rare", "Paris", "été")
    loaded = exported(model, tmp_path, trees[: 2 + kept], extra_words=count, test=trees)
    assert loaded.embed(trees[4:5]).tolist() == loaded.embed(trees[1:2]).tolist()
    pairs = zip(loaded.predict(trees), model.predict(trees), strict=True)
    changed = sum(ours["label"] != its["label"] for ours, its in pairs)
    largest = np.abs(loaded.embed(trees) - model.embed(trees)).max()
    assert largest > 0.01
    for line in (
        f"no vector for {7 - kept} words",
        f"changes {changed} of 7 labels",
        f"vectors differ by at most {largest:.2g}",
        "wrote 0.0 MB",
    ):
        assert line in "\n".join(said())


@pytest.mark.slow
def test_floret_vectors_go_into_a_file_only_without_new_words(tmp_path):
    import spacy

    nlp, table = spacy.blank("en"), np.random.default_rng(0).normal(size=(50, 3)).astype("f4")
    options = {"mode": "floret", "minn": 2, "maxn": 3, "hash_count": 2}
    nlp.vocab.vectors = spacy.vectors.Vectors(strings=nlp.vocab.strings, data=table, **options)
    nlp.to_disk(tmp_path / "floret")
    model = fit("classify", vectors=f"spacy:{tmp_path / 'floret'}", word_width=None)
    with pytest.raises(dt.InputError, match=r"floret vectors.*--extra-words 0"):
        model.export(tmp_path / "model.onnx")
    exported(model, tmp_path, with_words("yes"), extra_words=0)


def test_a_file_that_would_be_too_large_names_the_flag(tmp_path, write, monkeypatch):
    monkeypatch.setattr(graph, "_MOST_BYTES", 100)
    model = fit("classify", vectors=str(write("vectors.txt", VECTORS)), word_width=None)
    with pytest.raises(dt.InputError, match=r"one ONNX file holds.*--extra-words"):
        model.export(tmp_path / "model.onnx")


@pytest.mark.slow
@pytest.mark.parametrize(("base", "step"), [(1e9, 0.01), (0, 1e-9)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_scores_are_as_exact_as_their_spread_needs(base, step, dtype, tmp_path):
    rows = [(tree, base + step * len(tree)) for tree in parses(30)]
    model = fit("regress", rows, interval=0.5, cell="gru", scale="linear")
    expected = model.predict(TREES)
    if dtype == torch.float64:
        model.network.double()
    model.export(tmp_path / "model.onnx")
    for found, right in zip(dt.load(tmp_path / "model.onnx").predict(TREES), expected, strict=True):
        assert found == pytest.approx(right, rel=0, abs=step / 1000)
        assert found["low"] < found["score"] < found["high"]


@pytest.mark.parametrize(("base", "step"), [(1e9, 0.01), (0, 1e-9)])
def test_the_check_sees_an_error_that_is_small_only_beside_the_scores(base, step):
    rows = [(tree, base + step * len(tree)) for tree in parses(30)]
    task = fit("regress", rows, cell="gru", scale="linear")._runner

    def run(examples, error=0.0):
        found = {name: x.numpy() for name, x in task.outputs(task.batch(examples)).items()}
        return found | {"score": found["score"] + error}

    with torch.no_grad():
        task.network.eval()
        checking.check(task, run, None, 4)
        with pytest.raises(graph.Unexportable, match="the file's score differ"):
            checking.check(task, lambda examples: run(examples, step / 10), None, 4)


@pytest.mark.slow
def test_a_parser_of_one_s_own_is_imported_only_if_named(tmp_path):
    model = fit("classify", [("abc", "a"), ("bca", "b")] * 6, parser=letters, cell="gru")
    model.export(path := tmp_path / "model.onnx")
    with pytest.raises(dt.InputError, match="name it again with --parser"):
        dt.load(path).predict(["cab"])
    assert_same(dt.load(path, parser=letters).predict(["cab"]), model.predict(["cab"]))


class Sorting(MeanCell):
    def reduce_func(self, nodes):
        return {"h": nodes.mailbox["m"].sort(1).values[:, 0]}


class Counting(nn.Module):
    """It computes with the number of nodes."""

    def __init__(self, *, input_width, hidden_width):
        super().__init__()
        self.w, self.output_width = nn.Linear(input_width, hidden_width), hidden_width

    def forward(self, batch, x):
        return self.w(x) * (1 + len(x) % 7)


class Drifting(Counting):
    """It changes from call to call, which no recording shows."""

    calls = 0

    def forward(self, batch, x):
        self.calls += not torch.compiler.is_exporting()
        return self.w(x) * self.calls


class Reading(Counting):
    def forward(self, batch, x):
        return self.w(x) * (2 if x.sum() > 0 else 1)


class Looping(Counting):
    def forward(self, batch, x):
        return self.w(torch.stack([x[n] for n in range(len(x))[:3]]).sum(0) + x)


class Branching(Counting):
    def forward(self, batch, x):
        return self.w(x) * (2 if batch.num_nodes > 50_000 else 1)


class BranchingOnTrees(Counting):
    def forward(self, batch, x):
        return self.w(x) if len(batch.roots) < 5000 else self.w(x).tanh()


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        ("reconstruct", {"word_width": None}, "the task reconstruct decodes trees"),
        ("classify", {"cell": Sorting}, "Sorting cannot be traced: it calls sort"),
        ("classify", {"model": "gumbel"}, "works with the batch's trees in Python"),
        ("classify", {"hyper_input": "shuffled"}, "shuffles"),
        ("classify", {"model": Drifting}, "vectors differ from the model's"),
        ("classify", {"model": Reading}, "the trees' values or sizes in Python"),
        ("classify", {"model": Looping}, "the trees' values or sizes in Python|another path"),
        ("classify", {"model": Branching}, "another path in Python for many nodes"),
        ("classify", {"model": BranchingOnTrees}, "another path in Python for many nodes"),
    ],
    ids=["decoder", "cell", "encoder", "shuffled", "check", "values", "loop", "nodes", "trees"],
)
def test_a_refusal_gives_its_reason_and_writes_nothing(task, settings, cause, tmp_path):
    with pytest.raises(dt.InputError, match=f"cannot be exported, because .*({cause})"):
        fit(task, **settings).export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_an_encoder_may_compute_with_the_number_of_nodes(tmp_path):
    fit("classify", model=Counting).export(tmp_path / "model.onnx")  # Its check would fail.
    assert dt.load(tmp_path / "model.onnx").embed(TREES).shape == (len(TREES), 5)


def test_sums_over_trees_use_no_operator_whose_threads_race(tmp_path):
    exported(fit("classify", model=SumEncoder), tmp_path)
    kinds = {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    assert "ScatterND" not in kinds


def test_an_old_torch_is_named(planner, monkeypatch, tmp_path):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.4.1+cu121"))
    with pytest.raises(dt.SetupError, match=r"export needs torch 2.9 or later, not 2.4.1"):
        planner[0].export(tmp_path / "model.onnx")


def test_contextual_vectors_are_refused(planner, monkeypatch, tmp_path):
    model = planner[0]
    monkeypatch.setattr(model, "_config", model._config.changed({"vectors": "hf:bert"}))
    with pytest.raises(dt.InputError, match="come from hf:bert, which needs transformers"):
        model.export(tmp_path / "model.onnx")


class ByPosition(MeanCell):
    """It has a limit of three children, which it does not declare."""

    def __init__(self, *, input_width, hidden_width):
        super().__init__(input_width=input_width, hidden_width=hidden_width)
        self.places = nn.Embedding(3, hidden_width)

    def message_func(self, edges):
        return {"m": edges.src["h"] * self.places(edges.data["position"])}


class FirstChild(MeanCell):
    def reduce_func(self, nodes):
        return {"h": self.u(nodes.mailbox["m"][:, 0]).tanh()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (ByPosition, "onnxruntime failed"),
        (FirstChild, "a node has 9 children, but the file takes 8"),
    ],
)
def test_a_tree_that_the_file_cannot_take_is_named(cell, cause, tmp_path, said):
    trees = parses(6, most=3)
    loaded = exported(fit("classify", cell=cell), tmp_path, trees)
    assert any("refuses a node with more than 8" in line for line in said()) == (cell is FirstChild)
    with pytest.raises(dt.InputError, match=f"<examples>:7: {cause}"):
        loaded.predict([*trees, T("(S" + " (A a)" * 9 + ")")])


@pytest.mark.slow
def test_exporting_leaves_the_model_as_it_was(planner):
    model, folder = planner
    model.network.encoder.engine, state = "prop_nodes", torch.get_rng_state()
    model.export(folder / "again.onnx")
    assert model.network.encoder.engine == "prop_nodes"
    assert torch.equal(state, torch.get_rng_state())
    model.network.encoder.engine = "planned"


@pytest.mark.slow
def test_a_network_in_double_precision_stays_so(tmp_path):
    model = fit("classify", cell="recursive")
    model.network.double()
    exported(model, tmp_path)
    assert {weight.dtype for weight in model.network.parameters()} == {torch.float64}


@pytest.mark.slow
def test_the_commands_predict_without_torch(planner, cli, tmp_path):
    (model, folder), out, file = planner, tmp_path / "plans.onnx", tmp_path / "plans.jsonl"
    file.write_text("".join(json.dumps(each) + "\n" for each in plans(3)))
    assert "inputs are parents, tags, words" in cli("export", folder / "run", "--out", out).err
    code = (
        "import sys; from dgl_treelstm.tools.cli.main import main; main(sys.argv[1:]); "
        "assert not {'torch', 'dgl', 'onnx'} & sys.modules.keys()"
    )
    done = python("-c", code, "predict", out, file)
    assert done.returncode == 0, done.stderr
    assert_same(json_lines(done.stdout), model.predict(file))
    assert (
        "is not an exported model"
        in cli("export", folder / "run", "--out", folder / "run" / "config.json", code=2).err
    )
    assert "folder" in cli("predict", out, file, "--nodes", code=2).err
    assert "folder" in cli("evaluate", out, file, code=2).err


def test_a_damaged_or_foreign_file_is_named(planner, write):
    file = onnx.load(planner[1] / "model.onnx")
    whole = file.SerializeToString()
    del file.metadata_props[:]
    for content, cause in (
        (whole[: len(whole) // 2], "nor a whole ONNX file"),
        (b"", "nor a whole ONNX file"),
        (file.SerializeToString(), "not written by the command export"),
        (whole.replace(b'"format": 2', b'"format": 9'), "a later release"),
    ):
        with pytest.raises(dt.InputError, match=f"x.onnx: .*{cause}"):
            dt.load(write("x.onnx", content))


def node(*arguments):
    return subprocess.run(["node", *arguments], cwd=EXAMPLE, capture_output=True, text=True)


needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is absent")


@pytest.mark.slow
@needs_node
def test_javascript_predicts_from_a_plan_s_json(planner, write):
    (model, folder), given = planner, [*plans(2), plan(analysed=False)]
    files = [write(f"{n}.json", json.dumps(each)) for n, each in enumerate(given)]
    done = node("predict.js", folder / "model.onnx", *files)
    if "Cannot find module 'onnxruntime-node'" in done.stderr:
        pytest.skip("onnxruntime-node is absent: run npm install in examples/javascript")
    assert done.returncode == 0, done.stderr
    assert_same(json_lines(done.stdout), model.predict(given))


@pytest.mark.slow
@needs_node
def test_javascript_reads_plans_as_python_does(write):
    given = [plan()]
    for predicate in (
        "((s)::text ~~ '%a > 1%'::text) AND (5 <= \"Größe\") AND (lower(t.x) IS NOT NULL)",
        "(d >= '1970-01-03 12:00:00+02'::timestamp with time zone) OR (hashed SubPlan 1)",
        """(s = ANY ('{a,"b c"}'::character varying[])) AND (n <> '-3'::integer) AND (m < $1)""",
    ):
        given.append([{"Plan": plan()[0]["Plan"] | {"Filter": predicate, "Inner Unique": True}}])
    if DATA.is_dir():
        with gzip.open(DATA / "plans" / "job-light.csv.gz", "rt") as file:
            given += [json.loads(row["json"]) for row in csv.DictReader(file)]
    file = write("plans.jsonl", "".join(json.dumps(each) + "\n" for each in given))
    done = node(
        "-p",
        "JSON.stringify(fs.readFileSync(process.argv[1], 'utf8').trim().split('\\n')"
        ".map((line) => require('./plan.js').nodesOf(JSON.parse(line))))",
        file,
    )
    for nodes, tree in zip(json.loads(done.stdout), dt.read_trees(file), strict=True):
        for key, column in (("parent", "parents"), ("tag", "tags"), ("word", "node_words")):
            assert [node.get(key) for node in nodes] == list(getattr(tree, column))
        assert [each.get("relation") for each in nodes] == [*(tree.relations or [None] * len(tree))]
        assert [tuple(sorted(each["bag"])) for each in nodes] == [*(tree.bags or [()] * len(tree))]
        for each, row in zip(nodes, tree.features.tolist(), strict=True):
            named = zip(tree.feature_names, row, strict=True)
            assert each["features"] == pytest.approx({n: x for n, x in named if not np.isnan(x)})
