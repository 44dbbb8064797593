"""Progress, learning curves, help, warnings and start-up."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.spacy_models import installed_model, load_spacy

from .helpers import TINY, examples, python

SAVED = Path(__file__).parent / "saved_models" / "v1"


@pytest.mark.slow
def test_one_prediction_loads_no_library_that_it_does_not_need():
    code = (
        "import sys; from dgl_treelstm.tools.cli.main import main; main(); "
        "print({'captum', 'dgl', 'matplotlib', 'numba', 'sklearn', 'spacy', 'torch._dynamo'} "
        "& sys.modules.keys())"
    )
    done = python("-c", code, "predict", SAVED / "classify", "-", input="(S (A a) (B b))")
    row, loaded = done.stdout.splitlines()
    assert ("probabilities" in row, loaded) == (True, "set()")


@pytest.mark.skipif(installed_model("en") != "en_core_web_lg", reason="needs en_core_web_lg")
@pytest.mark.slow
def test_the_quickly_loaded_pipeline_reads_as_spacys_own():
    import spacy

    texts = [" ".join(tree.words) for tree, _ in dt.datasets.questions()[::15]]
    texts += ["I can't go to the U.S. at 5 p.m.; it's a well-known colour :-) qwzx, café!"]
    ours, theirs = load_spacy("en_core_web_lg"), spacy.load("en_core_web_lg", exclude=["ner"])
    for a, b in zip(ours.pipe(texts), theirs.pipe(texts), strict=True):
        for name in ("text", "norm_", "tag_", "pos_", "dep_"):
            assert [getattr(token, name) for token in a] == [getattr(token, name) for token in b]
        assert np.array_equal(a.tensor, b.tensor)
        assert np.array_equal(a.vector, b.vector)


def test_fit_shows_its_progress_on_a_terminal_only(monkeypatch, capsys):
    dt.fit("classify", examples("classify"), **TINY)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    model = dt.fit("classify", examples("classify"), **TINY)
    last, row = capsys.readouterr().err.split("\r")[-1], model.history[-1]
    assert last.startswith("epoch 2/2 100%")
    assert f"loss {row['train_loss']:.4f}  dev accuracy {row['dev_accuracy']:.4f}" in last


def test_the_learning_curve_draws_the_history_of_a_saved_model(tmp_path):
    trained = dt.fit("classify", examples("classify"), out=tmp_path / "run", **TINY)
    models = {"$new": dt.load(tmp_path / "run"), "_old": dt.load(SAVED / "classify")}
    figure = dt.learning_curve(models, tmp_path / "curve.svg")
    for axes, key in zip(figure.axes, ("train_loss", "dev_accuracy"), strict=True):
        assert list(axes.lines[0].get_ydata()) == [row[key] for row in trained.history]
    assert [text.get_text() for text in axes.get_legend().get_texts()] == list(models)
    assert "<svg" in (tmp_path / "curve.svg").read_text()
    assert dt.learning_curve(trained)._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(dt.InputError, match="accuracy, pearson"):
        dt.learning_curve({"a": trained, "b": dt.load(SAVED / "regress")})


@pytest.mark.parametrize(
    ("arguments", "has", "lacks"),
    [
        (["classify"], {"learning-rate": "0.008", "multi-label": "off"}, ["beam", "target-lang"]),
        (["classify", "--recipe=paper"], {"optimizer": "adadelta"}, ["attention"]),
        (["regress"], {"bidirectional": "off"}, ["label-smoothing", "multi-label"]),
        (["tag"], {"cell": "child-sum", "bidirectional": "on"}, ["node-loss"]),
        (["translate"], {"beam": "5", "attention": "on"}, ["hyper-input", "head-width"]),
    ],
)
def test_a_tasks_help_has_its_own_settings_with_their_defaults(cli, arguments, has, lacks):
    text = cli("train", *arguments, "--help").out
    entries = [" ".join(entry.split()) for entry in text.split("\n  --")[1:]]
    defaults = dict(
        match for e in entries for match in re.findall(r"^([\w-]+).*default: (.*)\)", e)
    )
    assert has.items() <= defaults.items()
    assert [flag for flag in lacks if f"--{flag}" in text] == []
    assert "\ntraining:\n" in text


def test_a_model_gives_advice_once_but_reports_every_skipped_row(write, caplog):
    tree = "".join(f"{n}\tw\tw\tODD\tODD\t_\t{n - 1}\todd\t_\t_\n" for n in range(1, 6)) + "\n"
    path, model = write("odd.conllu", tree * 30), dt.load(SAVED / "classify")
    broken = write("trees.txt", "(S (A a) (B b))\n" * 9 + "(S (A a)))\n")
    for _ in range(2):
        model.predict(path, beam=2)
        model.predict(broken, skip_invalid=True)
    said = [caplog.text.count(part) for part in ("phrase rules", "beam does not", "skipped 1 row")]
    assert said == [1, 1, 2]
    dt.load(SAVED / "classify").predict(path)
    assert caplog.text.count("phrase rules") == 2
