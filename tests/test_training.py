import json
import shutil

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.splits import folds, hold_out
from dgl_treelstm.support.errors import TrainingError
from dgl_treelstm.tasks import TASKS

from .helpers import TINY, T, as_jsonl, examples, flags, json_lines, parses, python
from .own_cells import MeanCell

LEARN = TINY | {
    "epochs": 12,
    "batch_size": 8,
    "learning_rate": 0.03,
    "dropout": 0.0,
    "input_dropout": 0.0,
    "word_dropout": 0.0,
    "averaging": 0.0,
}


def slow_but_the_first(cases):
    first, *others = (case if isinstance(case, tuple) else (case,) for case in cases)
    return [pytest.param(*first), *(pytest.param(*x, marks=pytest.mark.slow) for x in others)]


def weights_of(owner):
    return {name: tensor.clone() for name, tensor in owner.network.state_dict().items()}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    dt.fit("classify", examples("classify", 80), out=folder, **LEARN)
    return folder


@pytest.mark.parametrize("engine", [pytest.param("prop_nodes", marks=pytest.mark.slow), "auto"])
@pytest.mark.parametrize("task", TASKS)
def test_every_task_from_the_command_line(task, engine, cli, write, tmp_path):
    data, out = write("a.jsonl", as_jsonl(task, examples(task, 12))), tmp_path / "run"
    cli("train", task, "--train", data, "--out", out, "--engine", engine, "--plot", *flags(**TINY))
    assert {"config.json", "model.safetensors", "metrics.json", "log.csv", "curves.png"} <= {
        path.name for path in out.iterdir()
    }
    grows = ["--max-nodes=9"] * (task in ("reconstruct", "translate"))
    assert json.loads(cli("evaluate", out, data, "--json", *grows).out)["examples"] == 12
    rows = json_lines(cli("predict", out, data, *grows).out)
    assert len(rows) == 12
    special = {"regress": {"score"}, "tag": {"labels", "tree"}, "retrieve": {"vector"}}
    keys = special.get(task, {"label", "probabilities"})
    assert rows[0].keys() >= ({"tree", "text"} if grows else keys)
    cli("embed", out, data, "--out", tmp_path / "x.npy", "--batch-size=5")
    shape = {"match": (12, 2, 8), "tag": (12, 16), "retrieve": (12, 256)}.get(task, (12, 8))
    assert np.load(tmp_path / "x.npy").shape == shape


@pytest.mark.parametrize(
    ("task", "options"),
    slow_but_the_first(
        [
            ("classify", {}),
            ("match", {}),
            ("regress", {}),
            ("tag", {}),
            ("classify", {"model": "gumbel"}),
            ("classify", {"optimizer": "adadelta", "learning_rate": 3.0, "epochs": 25}),
            ("classify", {"model": "lstm"}),
            ("classify", {"cell": "child-sum", "readout": "max", "bidirectional": True}),
        ]
    ),
)
def test_a_toy_task_is_learned(task, options):
    model = dt.fit(task, examples(task, 120), examples(task, 30, seed=2), **LEARN | options)
    metrics = model.evaluate(examples(task, 40, seed=1))
    assert metrics.get("accuracy", metrics.get("pearson")) > 0.89


def test_pearson_and_error_match_numpy():
    rows = examples("regress")
    model = dt.fit("regress", rows, **TINY)
    found, wanted = (
        [row["score"] for row in model.predict([tree for tree, _ in rows])],
        [score for _, score in rows],
    )
    metrics = model.evaluate(rows)
    assert metrics["pearson"] == pytest.approx(np.corrcoef(found, wanted)[0, 1])
    assert metrics["mean_squared_error"] == pytest.approx(np.mean(np.subtract(found, wanted) ** 2))


def test_the_best_epoch_is_kept_and_patience_stops():
    dev = [(tree, "no" if label == "yes" else "yes") for tree, label in examples("classify", 20)]
    model = dt.fit(
        "classify", examples("classify", 80), dev, **LEARN | {"patience": 6, "learning_rate": 0.003}
    )
    scores = [row["dev_accuracy"] for row in model.metrics["history"]]
    assert model.evaluate(dev)["accuracy"] == max(scores) > scores[-1]
    assert len(scores) == scores.index(max(scores)) + 7


@pytest.mark.parametrize("task", slow_but_the_first(TASKS))
def test_holding_nothing_out_keeps_the_last_epoch_of_training_on_everything(task):
    data, last = examples(task), {}
    options = TINY | {"epochs": 3, "averaging": 0.0, "device": "cpu"}
    dt.fit(task, data, data, callbacks=[lambda end: last.update(weights_of(end))], **options)
    model = dt.fit(task, data, dev_share=0, **options)
    torch.testing.assert_close(weights_of(model), last)
    assert (model.metrics["train_examples"], model.metrics["dev"]) == (len(data), {})
    assert [axes.get_title() for axes in dt.learning_curve(model).axes] == ["training loss"]


def test_a_run_that_holds_nothing_out_resumes_and_claims_no_score(cli, write, tmp_path):
    data = write("all.jsonl", as_jsonl("classify", examples("classify")))
    command = ("train", "classify", "--train", data, "--out", tmp_path / "run", "--dev-share", "0")
    first = cli(*command, *flags(**TINY | {"epochs": 1, "patience": 1}), "--plot")
    assert "patience does not apply to a run with dev_share 0" in first.err
    second = cli(*command, *flags(**TINY | {"epochs": 3}), "--resume")
    assert second.out.endswith("epoch 3 of 3\n")
    assert dt.load(tmp_path / "run").metrics["signature"]["split"] == "no dev"


def test_a_last_step_that_diverges_is_caught_without_development_data():
    options = TINY | {"epochs": 1, "batch_size": 999, "learning_rate": 1e30, "dev_share": 0}
    with pytest.raises(TrainingError, match="loss is not finite"):
        dt.fit("classify", examples("classify"), **options)


def test_results_depend_on_the_seed_alone():
    def weights(**options):
        options["device"] = "cpu"  # A GPU sums in no fixed order.
        return dt.fit("classify", examples("classify"), **TINY | options).network.encoder.tags

    state = torch.get_rng_state()
    assert torch.equal(weights(), weights(workers=1))
    assert not torch.equal(weights(), weights(seed=1))
    assert torch.equal(state, torch.get_rng_state())


def test_accuracy_is_the_same_at_every_batch_size_and_after_a_move(saved, tmp_path):
    rows = examples("classify", 37, seed=5)
    models = (
        dt.load(saved),
        dt.load(shutil.copytree(saved, tmp_path / "elsewhere"), engine="prop_nodes"),
    )
    assert (
        len(
            {
                str(model.evaluate(rows, batch_size=size)["confusion"])
                for model in models
                for size in (1, 5, 64)
            }
        )
        == 1
    )
    predictions = models[0].predict([tree for tree, _ in rows])
    assert (
        np.mean([row["label"] == label for row, (_, label) in zip(predictions, rows, strict=True)])
        == models[0].evaluate(rows)["accuracy"]
    )


def test_labels_match_in_any_case(saved):
    rows, model = examples("classify", 9), dt.load(saved)
    assert model.evaluate([(tree, f" {label.upper()} ") for tree, label in rows]) == model.evaluate(
        rows
    )


def test_a_skipped_row_keeps_its_line_of_output(saved, cli, write, tmp_path):
    data = write("a.csv", "tree,id\n(A yes),1\n,2\n(A no),3\n")
    assert f"{data}:3: the tree is empty" in cli("predict", saved, data, code=2).err
    printed = cli("predict", saved, data, "--skip-invalid")
    assert ["error" in row for row in json_lines(printed.out)] == [False, True, False]
    assert "skipped 1 row" in printed.err
    cli("embed", saved, data, "--skip-invalid", "--out", tmp_path / "x.npy")
    assert np.isnan(np.load(tmp_path / "x.npy")).any(1).tolist() == [False, True, False]


def test_bad_data_gets_a_message(saved, cli, write, tmp_path):
    unseen = write("test.csv", "label,tree\nyes,(A a)\nmaybe,(A a)\n")
    assert (
        "test.csv:3: training never saw the label 'maybe'"
        in cli("evaluate", saved, unseen, code=2).err
    )
    for content, message in (
        ("label,tree\n" + "x,(A a)\n" * 5, "needs at least two classes"),
        ("", "a.csv:1: the file is empty"),
    ):
        assert (
            message
            in cli(
                "train",
                "classify",
                "--train",
                write("a.csv", content),
                "--out",
                tmp_path / "run",
                code=2,
            ).err
        )
    assert "absent: No such file" in cli("predict", saved, tmp_path / "absent", code=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "did you mean 'epochs'"),
        ({"epochs": 0}, "at least 1"),
        ({"dropout": "much"}, "must be of type float"),
        ({"model": "rae"}, "the model for classify is one of"),
        ({"model": "linear", "readout": "max"}, "readout does not apply"),
        ({"encoder_layers": "all"}, "encoder_layers does not apply"),
        ({"beam": 2}, "beam does not apply to the task classify"),
        ({"cell": "binary", "hyper_input": "words"}, "hyper_input does not apply"),
        ({"cell": "nowhere:Cell"}, "cannot load the cell"),
        ({"vectors": "absent.txt"}, "No such file"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(dt.InputError, match=message):
        dt.fit("classify", examples("classify"), **options)


def test_flags_win_over_the_config_and_columns_are_remembered(cli, write, tmp_path):
    config = write("a.toml", "epochs = 3\nhidden-width = 7\ntree_column = 'mine'\n")
    data = write("a.csv", "mine,label\n" + "(A a),x\n(A b),y\n" * 4)
    cli(
        "train",
        "classify",
        "--train",
        data,
        "--config",
        config,
        "--epochs=1",
        "--out",
        tmp_path / "run",
    )
    model = dt.load(tmp_path / "run")
    assert (model.metrics["epochs"], model.settings["hidden_width"]) == (1, 7)
    assert model.predict(data, batch_size=1)[0] == model.predict(write("b.csv", "tree\n(A a)\n"))[0]


def test_node_targets_are_learned_but_are_no_input(write):
    path = write("sst.txt", "(1 (1 good) (0 film))\n(2 (2 bad) (0 film))\n" * 20)
    model = dt.fit("classify", path, add_tags=False, node_loss=1.0, **LEARN)
    assert model.vocabularies["tags"].items == ["X"]
    assert model.evaluate(path)["node_accuracy"] == 1
    (row,) = model.predict_nodes([T("(4 (4 bad) (4 film))")])
    assert [node["label"] for node in row["nodes"]] == ["2", "0", "2"]


@pytest.mark.parametrize("task", TASKS)
def test_a_users_cell_trains_every_task(task):
    model = dt.fit(
        task, examples(task, 8), cell="tests.own_cells:MeanCell", engine="prop_nodes", **TINY
    )
    assert isinstance(model.network.encoder.cell, MeanCell)
    ((tree, states),) = model.node_states(parses(2)[1:])
    assert states.shape == (len(tree), 8 * (1 + model.settings["bidirectional"]))


@pytest.mark.parametrize(
    "cell",
    slow_but_the_first(
        ["binary", "child-sum", "recursive", "gru", "tag-gated", "tree-memory", MeanCell]
    ),
)
@pytest.mark.parametrize("inputs", ["tags", "features"])
def test_cells_learn_from_tags_and_features(cell, inputs):
    def example(sign):
        tree = T(f"(R ({'AB'[sign] if inputs == 'tags' else 'A'}) (C) (C))")
        return tree.replace(
            features=[[2.0 * sign - 1, 0]] + [[0, 1]] * 3
        ) if inputs == "features" else tree, sign

    rows = [example(n % 2) for n in range(40)]
    assert dt.fit("classify", rows, cell=cell, **LEARN).evaluate(rows)["accuracy"] == 1


@pytest.mark.slow
def test_loading_imports_no_code_unasked(write, tmp_path):
    write("mine.py", "print('imported')\nfrom tests.own_cells import MeanCell\n")
    data = write("a.jsonl", as_jsonl("classify", examples("classify", 8)))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        dt.fit("classify", data, cell="mine:MeanCell", out="run", **TINY)
        assert (
            len(dt.load("run", allow_code=True).predict(data))
            == len(dt.load("run", cell="mine:MeanCell").predict(data))
            == 8
        )
    refused = python("-m", "dgl_treelstm", "predict", "run", data, cwd=tmp_path)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "name it again with --cell" in refused.stderr


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:-20], "truncated or damaged"),
        ("config.json", lambda data: data[:30], "damaged or not JSON"),
        ("config.json", lambda data: b'{"model_type": "bert"}', "not written by dgl_treelstm"),
        (
            "config.json",
            lambda data: data.replace(b'"format_version": ', b'"format_version": 9'),
            "newer than this release",
        ),
        (
            "vocabularies.json",
            lambda data: b'{"words": [], "tags": [], "labels": ["a"]}',
            "do not belong together",
        ),
    ],
)
def test_a_damaged_model_gets_a_clear_error(saved, tmp_path, name, change, message):
    folder = shutil.copytree(saved, tmp_path / "copy")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(dt.InputError, match=message):
        dt.load(folder)


def test_splits_are_seeded_stratified_and_complete():
    classes = ["a"] * 60 + ["b"] * 30 + ["c"]
    kept, held = hold_out(classes, range(91), 0.1, 0)
    assert sorted(kept + held) == list(range(91))
    assert [classes[index] for index in held] == ["a"] * 6 + ["b"] * 3
    parts = folds(classes, range(91), 10, 0)
    assert parts == folds(classes, range(91), 10, 0) != folds(classes, range(91), 10, 1)
    assert sorted(index for part in parts for index in part) == list(range(91))
    assert all([classes[index] for index in part].count("b") == 3 for part in parts)
