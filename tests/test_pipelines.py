"""Every pipeline, on tiny generated files in its dataset's real format."""

import csv
import gzip
import io
import json
import runpy
import sys
import tarfile

import pytest

import dgl_treelstm as dt

from .helpers import TINY, flags, json_lines, needs_chinese, needs_english, python
from .test_distributed import torchrun

NOUNS = ["film", "story", "cast", "music", "plot", "ending"]
ROWS = [(noun, word, good) for noun in NOUNS for word, good in (("great", 1), ("dull", 0))]


def programs():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for number in range(20):
            code = f"int main() {{ return {number} {'+-'[number % 2]} 1; }}".encode()
            member = tarfile.TarInfo(f"ProgramData/{number % 2}/{number}.txt")
            member.size = len(code)
            archive.addfile(member, io.BytesIO(code))
    return packed.getvalue()


def plans():
    rows = ["id,json"]
    for n in range(1, 13):
        scan = {"Node Type": "Seq Scan", "Relation Name": "t", "Total Cost": 2**n}
        plan = {"Plan": scan | {"Filter": f"(a > {n})"}, "Execution Time": 3**n}
        rows.append(f'{n},"' + json.dumps(plan).replace('"', '""') + '"')
    return "\n".join(rows)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    def lines(text, rows=ROWS):
        return "".join(text(*row) + "\n" for row in rows)

    def snli(noun, word, good):
        parse = f"(ROOT (S (NP (NN {noun})) (VP (VBZ is) (ADJP (JJ {word}))) (. .)))"
        label = "-" if noun == "plot" else ("contradiction", "entailment")[good]
        return json.dumps(
            {
                "gold_label": label,
                "sentence1": "a",
                "sentence2": "b",
                "sentence1_parse": parse,
                "sentence2_parse": parse,
            }
        )

    sst = lines(
        lambda n, w, good: (
            f"({2 if n == 'plot' else 4 * good} (2 {n}) ({1 + 2 * good} (2 is) ({4 * good} {w})))"
        )
    )
    trec = lines(lambda n, w, good: f"{('DESC:def', 'HUM:ind')[good]} Is the {n} {w} ?")
    sick = "pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\n" + lines(
        lambda n, w, good: (
            f"1\tThe {n} is great\tThe {n} is "
            f"{w}\t{1.5 + 3 * good}\t{('CONTRADICTION', 'ENTAILMENT')[good]}"
        )
    )
    reviews = [
        lines(lambda n, w, _: f"the {n} is {w} \x85 . ", ROWS[side::2]).encode("latin-1")
        for side in (0, 1)
    ]
    english, chinese = (
        lines(lambda n, w, _: f"The {n} is {w}."),
        lines(lambda n, w, good: f"电影很{'差好'[good]}。"),
    )
    files = {
        **{f"sst/{split}.txt": sst for split in ("train", "dev", "test")},
        **dict.fromkeys(("trec/train_5500.label", "trec/TREC_10.label"), trec),
        **dict(
            zip(
                (
                    "mr/rt-polarity.pos",
                    "mr/rt-polarity.neg",
                    "subj/quote.tok.gt9.5000",
                    "subj/plot.tok.gt9.5000",
                ),
                reviews * 2,
                strict=True,
            )
        ),
        **{
            "sick/SICK_train.txt": sick,
            "sick/SICK_trial.txt": sick,
            "sick/SICK_test_annotated.txt": sick.replace("\n", "\r\n"),
        },
        **{
            f"snli/snli_1.0_{split}.jsonl.gz": gzip.compress(lines(snli).encode())
            for split in ("dev", "test")
        },
        "listops/test_d20s.tsv": "9\t( ( ( [MAX 9 ) 2 ) ] )\n4\t4\n",
        **{f"logic/train{n}": "#\ta\tb\n^\t( not a )\ta\n" for n in range(7)},
        **{f"logic/test{n}": "^\t( not ( a ( or b ) ) )\ta\n" for n in range(7, 13)},
        **dict.fromkeys(
            ("geo/train.txt", "geo/test.txt", "atis/train.txt", "atis/dev.txt", "atis/test.txt"),
            lines(lambda n, w, good: f"{n} is {w}\tand ( {w} $0 ) ( {n}:t $0 )") + "what\tc0",
        ),
        **dict.fromkeys(("plans/synthetic.csv", "plans/job-light.csv"), plans()),
        "poj104/programs.tar.gz": programs(),
        "tatoeba/cmn.txt": "".join(
            f"{a}\t{b}\tCC-BY\n"
            for a, b in zip(english.splitlines(), chinese.splitlines(), strict=True)
        ),
        **{
            f"un/UNv1.0.{part}.{language}": text
            for part in ("devset", "testset")
            for language, text in (("en", english), ("zh", chinese))
        },
    }
    folder = tmp_path_factory.mktemp("data")
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def run(data, tmp_path, monkeypatch, capsys):
    def run(command):
        name, *own = command.split()
        common = [
            "--data-dir",
            data,
            "--out",
            tmp_path,
            "--engine=prop_nodes",
            "--vectors=none",
            *flags(**TINY | {"epochs": 1}),
        ]
        monkeypatch.setattr(sys, "argv", [name, *map(str, common), *own])
        runpy.run_module(f"pipelines.{name}", run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "rows", "shown"),
    [
        pytest.param("trec --recipe paper", 12, "(paper: 96.0)", marks=needs_english),
        pytest.param(
            "trec --seeds 2 --cell tests.own_cells:MeanCell", 12, "seed:[0, 1]", marks=needs_english
        ),
        pytest.param("sst --node-loss 1", 10, "supervision:nodes", marks=needs_english),
        pytest.param(
            "sst --classes 5 --cell binary --sentences-only",
            12,
            "supervision:roots",
            marks=needs_english,
        ),
        pytest.param("mr --folds 3", 12, "3-fold", marks=needs_english),
        pytest.param("subj --folds 2", 12, "(paper: 95.2)", marks=needs_english),
        pytest.param("sick", 12, "(paper: 83.9)", marks=needs_english),
        pytest.param("sick --relatedness", 12, "0.868", marks=needs_english),
        ("listops --count 200", 2, "by depth of operators: 0: "),
        ("logic --model bilstm --dev-share 0.3", 6, "by operators: 2: "),
        ("poj104 --model transformer", 4, "parser:tree-sitter:cpp "),
        ("plans --folds 2", 12, "\nJOB-light\npearson: "),
        ("snli", 12, "TRAINED ON THE DEVELOPMENT SET"),
        ("geo --max-nodes 12", 13, "exact match"),
        ("atis --max-nodes 12 --model lstm-attention", 13, "exact match"),
        ("programs --count 20 --max-nodes 12", 20, "unseen identifiers"),
        ("reconstruction --count 60 --max-nodes 20", 3, "structure accuracy"),
        pytest.param(
            "translation --max-nodes 9 --sizes 5", 1, "tok:zh", marks=[needs_english, needs_chinese]
        ),
        pytest.param(
            "translation --corpus un --model lstm --max-nodes 9",
            12,
            "bleu2 fall",
            marks=[needs_english, needs_chinese],
        ),
    ],
)
def test_pipeline(run, tmp_path, command, rows, shown):
    assert shown in run(command)
    metrics, predictions = (
        json.loads((tmp_path / "metrics.json").read_text()),
        json_lines((tmp_path / "predictions.jsonl").read_text()),
    )
    assert metrics["signature"].keys() >= {
        "split",
        "supervision",
        "parser",
        "vectors",
        "recipe",
        "seed",
        "version",
    }
    assert (
        len(predictions)
        == rows
        == metrics["examples"] + metrics.get("skipped", 0) * (command == "snli")
    )
    assert (tmp_path / "curves.png").exists()
    if command == "sst --node-loss 1":
        assert predictions[0]["probabilities"].keys() == {"negative", "positive"}


@pytest.mark.slow
@needs_english
@pytest.mark.parametrize(
    ("own", "weight"), [("", 1), ("--node-loss 0.5", 0.5), ("--model lstm", 0)]
)
def test_a_datasets_settings_give_way_as_the_recipes_do(run, tmp_path, own, weight):
    run(f"sst --recipe paper {own}")
    assert dt.load(tmp_path).settings["node_loss"] == weight


def test_geo_holds_examples_out_for_patience(run, tmp_path):
    run("geo --max-nodes 12 --patience 2")
    assert dt.load(tmp_path).settings["dev_share"] == 0.05


@pytest.mark.slow
@needs_english
def test_phrases_become_examples_once_each(run, tmp_path):
    run("sst --model lstm --split-phrases")
    # Ten sentences that are not neutral, and both adjectives with and without "is".
    assert dt.load(tmp_path).metrics["train_examples"] == 10 + 4


@pytest.mark.slow
@needs_english
def test_cross_validation_resumes_fold_by_fold(run, tmp_path):
    first = run("mr --folds 3")
    finished = (tmp_path / "fold-0" / "checkpoint.safetensors").stat().st_mtime_ns
    for path in (tmp_path / "fold-2").iterdir():
        path.unlink()
    with pytest.raises(SystemExit):
        run("mr --folds 3")
    assert run("mr --folds 3 --resume") == first
    assert (tmp_path / "fold-0" / "checkpoint.safetensors").stat().st_mtime_ns == finished


@pytest.mark.slow
@needs_english
def test_the_ablation_table(run, tmp_path):
    assert run("ablations --seeds 2").count("\nno leaf LSTM ") == 2
    for name in ("TREC", "SICK"):
        rows = list(csv.DictReader((tmp_path / name / "comparison.csv").read_text().splitlines()))
        assert [row["model"] for row in rows][:2] == ["tree", "hypernetwork on words"]
        assert len(list((tmp_path / name / "runs").iterdir())) == 2 * len(rows) == 14


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("snli --baseline flat --seeds 2", "flat"),
        ("listops --count 40 --baseline constant", "constant"),
        ("logic --baseline sequence --dev-share 0.3", "bilstm"),
        ("geo --max-nodes 12 --baseline flat", "flat"),
        pytest.param("plans --folds 2 --baseline flat", "flat", marks=pytest.mark.slow),
    ],
)
def test_a_baseline_takes_the_tree_models_place(run, tmp_path, command, model):
    assert f"|model:{model}|" in run(command)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert len(json_lines((tmp_path / "predictions.jsonl").read_text())) >= metrics["examples"]
    if model == "flat":  # The test set is the training set.
        assert metrics.get("accuracy", 1) == metrics.get("exact_match", 1) == 1
    with pytest.raises(SystemExit):
        run(command)


def test_a_baselines_scores_never_stand_beside_a_trained_model(run, capsys):
    run("snli")
    with pytest.raises(SystemExit):
        run("snli --baseline flat --overwrite")
    assert "holds a trained model" in capsys.readouterr().err


def test_a_pipeline_replaces_no_file_of_the_users(run, write, tmp_path):
    mine = write("predictions.jsonl", "mine")
    with pytest.raises(SystemExit):
        run("snli --overwrite")
    assert [path.read_text() for path in tmp_path.iterdir()] == [mine.read_text()] == ["mine"]


@pytest.mark.slow
def test_a_pipeline_under_torchrun(data, tmp_path):
    done = python(
        *torchrun(),
        "-m",
        "pipelines.snli",
        "--data-dir",
        data,
        "--out",
        tmp_path,
        "--vectors=none",
        "--seeds=2",
        "--device=cpu",
        *flags(**TINY),
    )
    assert (done.returncode, done.stdout.count("accuracy")) == (0, 1), done.stderr
    assert json.loads((tmp_path / "metrics.json").read_text())["examples"] == 10
