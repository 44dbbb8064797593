"""A user's own encoder, loss, metric, callback and parser, in Python and by flag."""

import json
import sys

import numpy as np
import pytest
import torch
from torch import nn

import dgl_treelstm as dt
from dgl_treelstm.tasks import TASKS

from . import own_parts
from .helpers import TINY, T, examples, flags, json_lines, parses
from .own_cells import MeanCell, TiedCell
from .own_parts import SumEncoder
from .test_training import LEARN

ROWS = examples("classify", 60)
TREES = [tree for tree, _ in ROWS]
OWN = "tests.own_parts"


@pytest.mark.parametrize("task", TASKS)
def test_an_encoder_trains_saves_and_loads_in_every_task(task, tmp_path):
    settings = TINY | {"model": SumEncoder, "model_options": {"depth": 3}}
    model = dt.fit(task, examples(task, 8), out=tmp_path, **settings)
    assert len(model.network.encoder.module.layers) == 3
    with pytest.raises(dt.InputError, match="name it again with --model"):
        dt.load(tmp_path)
    again = dt.load(tmp_path, model=SumEncoder)
    np.testing.assert_allclose(again.embed(parses()), model.embed(parses()), atol=1e-6)


def test_everything_by_flag(cli, write, tmp_path):
    data, out = write("a.csv", "text,label\n" + "ab,x\ncd,y\n" * 8), tmp_path / "run"
    code = [f"--model={OWN}:SumEncoder", f"--parser={OWN}:letters"]
    own = [f"--loss={OWN}:always_first", f"--metrics=wrong={OWN}:mistakes", "--select=wrong"]
    own += [f"--callbacks={OWN}:stop_at_two", '--model-options={"depth": 2}', "--inputs=words+tags"]
    printed = cli("train", "classify", "--train", data, "--out", out, *code, *own, *flags(**LEARN))
    assert "epoch 2 of 2, development wrong 8.0000" in printed.out
    assert {row["label"] for row in json_lines(cli("predict", out, data, *code).out)} == {"x"}
    scores = cli("evaluate", out, data, "--allow-code", "--json", f"--metrics={OWN}:mistakes").out
    assert json.loads(scores)["mistakes"] == 8
    assert "name it again with --parser" in cli("predict", out, data, code[0], code=2).err


def test_loading_imports_neither_a_loss_nor_an_unnamed_parser(write, tmp_path, monkeypatch):
    write("theirs.py", f"from {OWN} import *")
    monkeypatch.chdir(tmp_path)
    names = {"loss": "always_first", "metrics": "mistakes", "callbacks": "stop_at_two"}
    names = {key: f"theirs:{name}" for key, name in (names | {"parser": "letters"}).items()}
    dt.fit("classify", ROWS, out="run", **TINY | names)
    del sys.modules["theirs"]
    assert len(dt.load("run").predict(TREES)) == len(TREES)
    assert "theirs" not in sys.modules


def test_the_epoch_is_picked_by_the_metric_that_is_named():
    seen = []
    model = dt.fit(
        "classify",
        ROWS,
        ROWS,
        metrics={"wrong": own_parts.mistakes},
        select="wrong",
        callbacks=[lambda end: seen.append((end.epoch, end.metrics["wrong"], end.network))],
        **LEARN | {"learning_rate": 0.01},
    )
    epochs, wrong, networks = zip(*seen, strict=True)
    assert (epochs, set(networks)) == (tuple(range(1, 13)), {model.network})
    assert model.evaluate(ROWS)["wrong"] == min(wrong) < wrong[0]


def test_a_loss_equal_to_ours_trains_alike():
    plain = TINY | {"label_smoothing": 0.0, "device": "cpu"}
    ours, theirs = (
        dt.fit("classify", ROWS, **plain | own) for own in ({}, {"loss": nn.CrossEntropyLoss()})
    )
    np.testing.assert_allclose(ours.embed(TREES), theirs.embed(TREES), atol=1e-4)


@pytest.mark.parametrize("task", ["regress", "tag", "translate"])
def test_a_loss_drives_the_other_tasks(task):
    model = dt.fit(task, examples(task, 8), loss=lambda outputs, _: outputs.sum() * 0, **TINY)
    assert [row["train_loss"] for row in model.metrics["history"]] == [0, 0]


def broken(**members):
    return type("Broken", (SumEncoder,), members)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (
            {"model": broken(forward=lambda _, batch, x: x[:1])},
            r"Broken.forward.*\(nodes, output_w",
        ),
        ({"model": broken(forward=lambda _, x: x)}, r"Broken.forward\(batch, x\).*TypeError"),
        ({"model": broken(__init__=lambda _: None)}, "Broken.__init__ must take .*input_width"),
        (
            {"model": broken(__init__=lambda self, **_: nn.Module.__init__(self))},
            "needs .* output_width",
        ),
        ({"model": SumEncoder(input_width=1, hidden_width=1)}, "given as its class"),
        ({"model": SumEncoder, "model_options": {"deep": 1}}, "unexpected keyword argument 'deep'"),
        ({"model": SumEncoder, "model_options": {"depth": nn.ReLU}}, "must be JSON"),
        ({"model": SumEncoder, "cell": "gru"}, "cell does not apply"),
        ({"model_options": {"depth": 1}}, "tag-hyper has no option 'depth'"),
        ({"cell_options": {"depth": 1}}, "cell_options does not apply"),
        ({"loss": lambda logits, _: logits}, r"scalar tensor.*not the shape \(32, 2\)"),
        ({"loss": lambda logits, _: logits.sum().detach()}, "is something detached"),
        ({"loss": own_parts.always_first, "class_weights": "balanced"}, "a loss of your own"),
        ({"metrics": {"mine": lambda gold, _: gold}}, "the metric mine must .* not a list"),
        ({"metrics": {"accuracy": own_parts.mistakes}}, "has a metric accuracy already"),
        ({"select": "f1"}, "select is one of accuracy, macro_f1, calibration_error, loss"),
        ({"callbacks": [lambda: None]}, "must take one argument"),
        ({"inputs": "words+relations"}, "the trees have no relations"),
        ({"inputs": "words+colours"}, "joined by"),
    ],
)
def test_a_broken_protocol_is_named_before_any_step(own, message, tmp_path):
    with pytest.raises(dt.InputError, match=message):
        dt.fit("classify", ROWS, out=tmp_path, **TINY | own)
    assert not list(tmp_path.glob("*.safetensors"))


def test_a_parser_that_fails_names_the_row(write):
    data = write("a.csv", "text,label\n" + "ab,x\ncd,y\n" * 4)
    model = dt.fit("classify", data, parser=own_parts.letters, **TINY)
    with pytest.raises(dt.InputError, match=r"<examples>:2: .*SyntaxError at .*own_parts.py"):
        model.predict(["a", "b!", "c"])
    rows = model.predict(["a", "b!", "c"], skip_invalid=True)
    assert ["error" in row for row in rows] == [False, True, False]
    with pytest.raises(dt.InputError, match="a Tree for each text, not 1 for 8 texts"):
        dt.fit("classify", data, parser=lambda texts: [T("(A a)")], **TINY)


@pytest.mark.parametrize("other", ["tags", "relations", "features"])
@pytest.mark.parametrize("own", [{"cell": "child-sum"}, {"model": "tag-hyper"}], ids=str)
def test_joined_inputs_all_count(other, own):
    def example(first, second):
        tree = T(f"(S (A w{first}) (B w))")
        columns = {
            "tags": ["AB"[second], "B", "S"],
            "relations": ["ab"[second], "b", "root"],
            "features": [[2.0 * second - 1], [0.0], [0.0]],
        }
        return tree.replace(**{other: columns[other]}), f"{first}{second}"

    rows = [example(n % 2, n // 2 % 2) for n in range(48)]
    model = dt.fit("classify", rows, inputs=f"words+{other}", **LEARN | own)
    assert model.evaluate(rows)["accuracy"] == 1


def test_options_of_a_built_in_model_are_its_settings():
    model = dt.fit("classify", ROWS, model_options={"leaf_lstm": False}, **TINY)
    assert isinstance(model.network.encoder.leaves, nn.Linear)


def test_tied_weights_are_saved_and_tied_again(tmp_path):
    model = dt.fit("classify", ROWS, cell=TiedCell, out=tmp_path, **TINY)
    cell = dt.load(tmp_path, cell=TiedCell).network.encoder.cell
    assert cell.v.weight is cell.u.weight
    assert torch.equal(cell.u.weight, model.network.encoder.cell.u.weight)


def test_the_collator_feeds_a_loop_of_ones_own():
    model = dt.fit("classify", ROWS, cell=MeanCell, device="cpu", **TINY)
    wide = [T("(S (A yes) (B no) (C new))"), *TREES[:3]]
    (batch,) = torch.utils.data.DataLoader(wide, batch_size=4, collate_fn=model.collator)
    expected = [list(row["probabilities"].values()) for row in model.predict(wide)]
    np.testing.assert_allclose(model.network(batch).softmax(1).detach(), expected, atol=1e-6)
    assert batch.data["word_ids"][1:4].tolist() == model.vocabularies["words"].ids(wide[0].words)


@pytest.mark.parametrize("task", ["classify", "match", "regress", "tag"])
def test_a_model_predicts_through_hooks(task):
    rows = examples(task, 8)
    model, seen = dt.fit(task, rows, **TINY), []
    network, before = model.network, model.evaluate(rows)
    with (
        network.register_forward_hook(lambda *call: -call[2]),
        network.encoder.register_forward_hook(lambda *call: seen.append(len(call[2]))),
    ):
        hooked = model.evaluate(rows)
    assert hooked != before
    assert seen == [16 if task == "match" else 8]
    assert model.evaluate(rows) == before


def test_a_backbone_keeps_a_read_out_of_its_own():
    class FirstWord(dt.models.Backbone):
        def __init__(self, *, words):
            super().__init__(words.width)
            self.words = words

        def forward(self, batch):
            return self.words(batch)[[0, *(batch.roots[:-1] + 1).tolist()]]

    assert dt.fit("classify", ROWS, model=FirstWord, **LEARN).evaluate(ROWS)["accuracy"] == 1
