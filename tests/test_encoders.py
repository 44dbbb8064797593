"""Vectors from ``hf:`` encoders, frozen and fine-tuned."""

import json
import os
import shutil

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.vectors import contextual
from dgl_treelstm.data.vectors.pretrained_encoder import PretrainedEncoder
from dgl_treelstm.support.database import storing

from .helpers import examples
from .releases.runs import stopped_after

pytest.importorskip("transformers")
from . import tiny_encoders

SMALL = {"hidden_width": 8, "epochs": 2}
#: Their tokenisers take the option of a space before the first word.
SPACED = ("roberta", "gpt2", "bart")


@pytest.fixture(autouse=True)
def in_single_precision(monkeypatch):
    monkeypatch.setattr(contextual, "has_fast_bfloat16", lambda device: False)


@pytest.fixture
def bert(tmp_path):
    tiny_encoders.write("bert", tmp_path / "bert")
    return tmp_path / "bert"


def encode(folder, sentences, layers="all"):
    return contextual.ContextualVectors(str(folder), torch.device("cpu"), layers).encode(sentences)


@torch.no_grad()
def own_states(tokenizer, model, text, first_layer=0):
    """The model alone on one sentence, without the pieces that its tokeniser adds."""
    inputs = tokenizer(text, return_tensors="pt", return_special_tokens_mask=True)
    added = inputs.pop("special_tokens_mask")[0].bool()
    layers = model(**inputs, output_hidden_states=True).hidden_states
    return torch.stack(layers[first_layer:]).mean(0)[0, ~added]


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-4)  # Stored in half precision.


@pytest.mark.parametrize(("layers", "first_layer"), [("upper", 1), ("all", 0)])
@pytest.mark.parametrize("family", tiny_encoders.FAMILIES)
def test_vectors_are_the_models_own(family, layers, first_layer, tmp_path):
    tokenizer, model = tiny_encoders.write(family, tmp_path)
    sentences = [["yes", "cats", "no"], ["the"], [], ["no", "zz", '"', "the", "cat", "."]]
    found = encode(tmp_path, [[w.replace('"', "``") for w in s] for s in sentences], layers)
    assert [matrix.shape for matrix in found] == [(len(words), 8) for words in sentences]
    for words, matrix in zip(sentences, found, strict=True):
        if words:
            texts = [" " * (family in SPACED) + " ".join(words[: n + 1]) for n in range(len(words))]
            pieces = np.diff([0, *(len(tokenizer.tokenize(text)) for text in texts)]).tolist()
            states = own_states(tokenizer, model, texts[-1], first_layer).split(pieces)
            assert_close(matrix, torch.stack([own.mean(0) for own in states]))


@pytest.mark.parametrize("family", ["bert", "roberta", "bart"])
def test_a_sentence_is_read_whole_up_to_the_limit_and_then_in_windows(family, tmp_path):
    tokenizer, model = tiny_encoders.write(family, tmp_path)
    words = np.random.default_rng(0).choice(tiny_encoders.WORDS, 70).tolist()

    def own(start, end):
        return own_states(tokenizer, model, " " + " ".join(words[start:end]))

    fits, over, long = encode(tmp_path, [words[:30], words[:31], words])
    assert_close(fits, own(0, 30))
    # Of 30 places, 14 count, with 7 of context on each side.
    assert_close(over, torch.cat([own(0, 21)[:14], own(7, 31)[7:21], own(21, 31)[7:]]))
    assert_close(long[42:56], own(35, 63)[7:21])


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def remove_tokeniser(folder):
    for path in [*folder.glob("tokenizer*"), *folder.glob("vocab*")]:
        path.unlink()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (remove_tokeniser, "tokeniser's files are missing"),
        (lambda folder: edit_config(folder, num_hidden_layers=3), "lacks weights"),
        (lambda folder: edit_config(folder, model_type="unheard-of"), "cannot use .*bert"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"0"), "cannot use .*bert"),
        (lambda folder: tiny_encoders.roberta()[0].save_pretrained(folder), "its weights only 80"),
        (shutil.rmtree, "bert .*no such folder"),
    ],
)
def test_an_encoder_that_cannot_be_right_is_refused(bert, spoil, message):
    spoil(bert)
    with pytest.raises(dt.SetupError, match=message):
        encode(bert, [["yes"]])


@storing()
def test_the_cache_goes_by_weights_layers_and_precision(bert, monkeypatch):
    sentence = [["yes", "the", "cat", "cached"]]
    (first,) = encode(bert, sentence)
    with monkeypatch.context() as patch:
        patch.delattr(PretrainedEncoder, "forward")
        assert np.array_equal(encode(bert, sentence)[0], first)
    assert not np.allclose(encode(bert, sentence, "upper")[0], first, atol=0.01)
    with monkeypatch.context() as patch:
        patch.setattr(contextual, "has_fast_bfloat16", lambda device: True)
        assert 0 < np.abs(encode(bert, sentence)[0] - first).max() < 0.2
    weights = bert / "model.safetensors"
    before = weights.stat()
    tokenizer, model = tiny_encoders.write("bert", bert, seed=1)
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_close(
        encode(bert, sentence)[0][:3], own_states(tokenizer, model, "yes the cat cached")[:3]
    )


@pytest.mark.parametrize("model", ["tag-hyper", "linear"])
@pytest.mark.parametrize("task", ["classify", "match"])
def test_a_contextual_model_trains_and_loads(bert, tmp_path, task, model):
    rows = examples(task)
    trained = dt.fit(task, rows, vectors=f"hf:{bert}", model=model, out=tmp_path / "run", epochs=2)
    assert trained.settings["recipe"] == "contextual"
    assert dt.load(tmp_path / "run").evaluate(rows) == trained.evaluate(rows)


def test_another_encoder_is_refused_and_a_moved_one_is_not(bert, tmp_path, caplog):
    rows = examples("classify")
    trained = dt.fit("classify", rows, vectors=f"hf:{bert}", out=tmp_path / "run", **SMALL)
    moved = bert.rename(tmp_path / "moved")
    assert dt.load(tmp_path / "run", vectors=f"hf:{moved}").evaluate(rows) == trained.evaluate(rows)
    assert "was trained with" not in caplog.text
    tiny_encoders.write("bert", bert, seed=1)
    with pytest.raises(dt.InputError, match=r"was trained with the vectors hf:.*--vectors"):
        dt.load(tmp_path / "run")
    dt.load(tmp_path / "run", vectors=f"hf:{bert}")
    assert "its answers may differ" in caplog.text


def transformer_of(model):
    (encoder,) = (part for part in model.network.modules() if isinstance(part, PretrainedEncoder))
    return encoder.transformer


def largest_change(model, pretrained):
    now = dict(transformer_of(model).named_parameters())
    return max((now[name] - was).abs().max().item() for name, was in pretrained.named_parameters())


@pytest.mark.parametrize(
    ("task", "family"),
    [("classify", "bert"), ("match", "t5"), ("regress", "xlnet"), ("translate", "bart")],
)
def test_a_fine_tuned_encoder_is_trained_saved_and_loaded(task, family, tmp_path):
    _, pretrained = tiny_encoders.write(family, tmp_path / "encoder")
    rows = examples(task, 12)
    options = {"vectors": f"hf:{tmp_path / 'encoder'}", "train_vectors": True}
    trained = dt.fit(task, rows, rows, out=tmp_path / "run", **options, **SMALL)
    assert 0 < largest_change(trained, pretrained) < 1e-4
    inputs = [row[:2] if task == "match" else row[0] for row in rows]
    loaded = dt.load(tmp_path / "run")
    assert largest_change(loaded, transformer_of(trained)) == 0
    assert np.array_equal(loaded.embed(inputs), trained.embed(inputs))


@pytest.mark.parametrize("rate", [1e-4, 1e-2])
def test_the_encoder_learns_at_its_own_rate(tmp_path, rate):
    """Adam's first step moves a weight by the rate."""
    _, pretrained = tiny_encoders.write("bert", tmp_path)
    rows = examples("classify", 12)
    one_step = {"epochs": 1, "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0}
    options = {"vectors": f"hf:{tmp_path}", "train_vectors": True, "encoder_learning_rate": rate}
    trained = dt.fit("classify", rows, rows, **options, **SMALL | one_step)
    assert largest_change(trained, pretrained) == pytest.approx(rate, rel=0.01)


def test_fine_tuning_starts_from_the_frozen_vectors(bert):
    rows = examples("classify", 12)
    trees = [tree for tree, _ in rows]
    found = []
    for tuned in (False, True):
        options = {"vectors": f"hf:{bert}", "train_vectors": tuned, "learning_rate": 1e-9}
        rate = {"encoder_learning_rate": 1e-9} if tuned else {}
        model = dt.fit("classify", rows, rows, **options, **rate, **SMALL)
        (words,) = (part for part in model.network.encoder.modules() if hasattr(part, "calibrate"))
        found.append(words.eval()(model.collator(trees)).detach())
    np.testing.assert_allclose(*found, atol=0.01)
    assert found[0].abs().max() > 0.5


def test_a_fine_tuning_run_resumes_to_the_same_weights(bert, tmp_path):
    rows = examples("classify", 12)
    options = SMALL | {"vectors": f"hf:{bert}", "train_vectors": True, "batch_size": 4}
    whole = dt.fit("classify", rows, rows, **options)
    with stopped_after(4), pytest.raises(KeyboardInterrupt):
        dt.fit("classify", rows, rows, out=tmp_path / "run", **options)
    resumed = dt.fit("classify", rows, rows, out=tmp_path / "run", resume=True, **options)
    torch.testing.assert_close(
        resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0
    )
    assert resumed.metrics["dev"] == whole.metrics["dev"]
