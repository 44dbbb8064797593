"""The pipeline of word problems: its interpreter, its reader, its inputs and its scores."""

import json
import runpy
import sys
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import dgl_treelstm as dt
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.transducers.source import repeat_marks
from dgl_treelstm.support.errors import InputError
from pipelines.equations import in_order, is_whole, solved_for, value
from pipelines.variations import Word, variations
from pipelines.word_problem_files import FOLDERS, Problem, read_folds, read_problems
from pipelines.word_problem_inputs import source
from pipelines.word_problem_scores import judged, scores
from pipelines.word_problems import held_out

from .helpers import DATA, json_lines, needs_data

HEADER = "Question,Numbers,Equation,Answer,group_nums\n"
NUMBERS = [7.0, 2.0, 11.0]
LEAVES = st.sampled_from([("number0", 7), ("number1", 2), ("number2", 11), ("0.5", 0.5)])


def joined(parts):
    sign, (left, a), (right, b) = parts
    assume(b or sign != "/")
    a, b = Fraction(a), Fraction(b)
    return f"{sign} {left} {right}", {"+": a + b, "-": a - b, "*": a * b, "/": b and a / b}[sign]


EQUATIONS = st.recursive(
    LEAVES, lambda x: st.tuples(st.sampled_from("+-*/"), x, x).map(joined), max_leaves=5
)


@given(EQUATIONS)
def test_an_equation_has_its_exact_value_in_any_order(example):
    equation, exact = example
    assert value(equation, NUMBERS) == pytest.approx(float(exact), abs=1e-9)
    assert value(in_order(equation), NUMBERS) == pytest.approx(float(exact), abs=1e-9)
    if exact and (solved := solved_for("number0", equation, "number3")):
        assert value(solved, [0, *NUMBERS[1:], float(exact)]) in (None, pytest.approx(7))


def test_sums_and_products_get_one_spelling():
    same = (
        "- + number2 number0 number1",
        "+ - number0 number1 number2",
        "- number2 - number1 number0",
    )
    assert set(map(in_order, same)) == {"- + number0 number2 number1"}
    assert in_order("/ number1 number0") == "/ number1 number0"
    assert solved_for("number1", "/ number0 - number2 number1", "9") == "- number2 / number0 9"


@pytest.mark.parametrize("text", ["", "+ number0", "1 2", "+ 1 apples", "nan", "__import__('os')"])
def test_what_is_no_equation_has_no_value(text):
    assert not is_whole(text)
    assert value(text, NUMBERS) is None


@pytest.mark.parametrize("text", ["/ 1 0", "number3", "^ 10 999", "^ -1 0.5"])
def test_a_whole_equation_may_have_no_value(text):
    assert is_whole(text)
    assert value(text, NUMBERS) is None


def test_accuracy_is_that_of_the_first_equations_answer():
    def row(*texts):
        problem = Problem("?", NUMBERS, "- number0 number1", 5)
        return judged(problem, {"text": texts[0], "n_best": [{"text": text} for text in texts]})

    rows = [
        row("+ - number0 number1 - number2 number2"),
        row("- number1 number0", "/ number0 number1", "- number0 number1"),
        row("+ number0 number1", "- number0 number1"),
        row("- number0"),
        row("number5"),
    ]
    assert scores(rows) == {
        "examples": 5,
        "accuracy": 0.2,
        "reranked_accuracy": 0.4,
        "ill_formed": 0.2,
        "without_value": 0.4,
    }


def test_a_source_tells_the_sizes_of_its_numbers():
    text = "Class has ( number0 Pens , number1 number2 number3 number4"
    problem = Problem(text, [4, 12, 1, 2.5], "number0", 4)
    assert source(problem, stems=True) == (
        "class has number0 rank1factor pen number1 rank0 number2 rank2one number3 rank2fraction "
        "number4"
    )
    assert " pens " in source(problem, stems=False)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Question,Equation\na,number0\n", "1: expected the columns"),
        (HEADER, "1: there are no problems"),
        (HEADER + "a,1,number0,1,\nb,1,+ number0,1,\n", "3: '. number0' is not a whole equation"),
        (HEADER + "a,1 x,number0,1,\n", "2: 'x' is not a number"),
        (HEADER + "a,1,number0,inf,\n", "2: 'inf' is not a number"),
        (HEADER + "a,1,+ number0 number1,1,\n", "2: the equation has number1"),
        (HEADER + ",1,number0,1,\n", "2: the question is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(write, text, said):
    with pytest.raises(InputError, match=f"train.csv(, line |:){said}"):
        read_problems(write("train.csv", text))


def test_the_repeats_of_a_question_are_held_out_together():
    problems = [
        Problem(f"{name}{n} has number0", [copy], "number0", copy)
        for copy, name in enumerate(("tom", "Tom", "tom"))
        for n in range(8)
    ]
    train, test = ({p.question.lower() for p in part} for part in held_out(problems))
    assert (len(train), len(test), train & test) == (6, 2, set())


def test_variations_keep_the_story_true():
    def tagged(text):
        return [Word(*word.split("/")) for word in text.split()]

    stories = [
        tagged(
            f"tom/NNP had/VBD/have number0 {noun}/NNS/{noun} . he/PRP ate/VBD/eat number1 . "
            f"how many {noun}/NNS/{noun} does/VBZ/do he/PRP have/VB/have ?"
        )
        for noun in ("pears", "figs") * 40
    ]
    problems = [
        Problem(" ".join(word.text for word in words), [9, 2], "- number0 number1", 7)
        for words in stories
    ]
    made = variations(problems, stories)
    answers = {"did tom have ?": 9, "did he eat ?": 2, "does he have ?": 7}
    answers |= {"than he eat ?": 7, "have and he eat": 11, "eat and tom have": 11}
    asked = [next(key for key in answers if key in problem.question) for problem in made]
    assert set(asked) == answers.keys()
    for problem, key in zip(made, asked, strict=True):
        assert value(problem.equation, problem.numbers) == problem.answer == answers[key]
    assert max(len(problem.numbers) for problem in made) > 2


def test_repeated_words_are_marked():
    words = ["a", "b", "b", *"cdefghijklmno", "a"]
    tree = dt.Tree([*[len(words)] * len(words), -1], ["X"] * (len(words) + 1), [*words, None])
    assert repeat_marks(Batch([tree, tree])).tolist() == [1, 2, 3, *[0] * 13, 3, 0] * 2


def test_the_encoders_settings_shape_a_model_that_loads(tmp_path):
    pairs = [("add a and b", "+ a b"), ("take b from a", "- a b"), ("b b b", "b"), ("c c", "c")]
    own = {"source_tree": False, "mark_repeats": True, "min_count": 2}
    small = {"hidden_width": 8, "word_width": 6, "epochs": 1, "engine": "prop_nodes"}
    model = dt.fit("translate", pairs, out=tmp_path, parser="brackets", **own, **small)
    assert list(model.vocabularies["words"]) == ["a", "b"]
    assert model.network.encoder.cell is None
    (row,) = dt.load(tmp_path, engine="prop_nodes").predict(["b and b"])
    assert [row] == model.predict(["b and b"])
    model.network.encoder.repeats.weight.data.zero_()
    assert row["score"] != model.predict(["b and b"])[0]["score"]


@pytest.fixture
def run(write, tmp_path, monkeypatch, capsys):
    """Each fold is tested on its own numbers."""
    for fold, folder in enumerate(FOLDERS["asdiv-a"] + FOLDERS["svamp"]):
        for name, a in (("train", 9), ("dev", 20 + fold)):
            rows = [
                f"{who} {verb} number0 and number1,{a} 2,{sign} number0 number1,{answer},\n"
                for who in ("ann", "bob")
                for verb, sign, answer in (("adds", "+", a + 2), ("parts", "/", a / 2))
            ]
            write(f"word_problems/{folder}/{name}.csv", HEADER + "".join(rows))

    def run(flags):
        common = f"--data-dir {tmp_path} --out {tmp_path / 'out'} --engine prop_nodes "
        monkeypatch.setattr(sys, "argv", ["word_problems", *(common + flags).split()])
        monkeypatch.delitem(sys.modules, "pipelines.word_problems", raising=False)
        runpy.run_module("pipelines.word_problems", run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.slow
def test_the_pipeline_learns_to_answer(run):
    plain = "--averaging 0 --word-dropout 0 --dropout 0 --input-dropout 0"
    printed = run(f"--epochs 20 --learning-rate 0.02 --batch-size 32 {plain}")
    assert printed.startswith("accuracy: 100.0  (GTS 29.1")
    assert "\nill formed: 0.0\n" in printed


@pytest.mark.slow
def test_each_fold_has_its_own_test_set(run, tmp_path):
    run("--dataset asdiv-a --model lstm-attention --epochs 1 --hidden-width 8 --max-nodes 12")
    rows = json_lines((tmp_path / "out" / "predictions.jsonl").read_text())
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert [row["numbers"][0] for row in rows] == sorted([*range(20, 25)] * 4)
    assert (metrics["examples"], len(metrics["runs"]), metrics["ill_formed"]) == (20, 5, 0)
    listed = [each["text"] for row in rows for each in row["n_best"]]
    assert all(map(is_whole, listed))
    assert metrics["accuracy"] == pytest.approx(scores(rows)["accuracy"])


@pytest.mark.parametrize("flags", ["--variations 5 --dev-share 0.2", "--variations -1"])
def test_flags_that_would_mislead_are_refused(run, capsys, flags):
    with pytest.raises(SystemExit):
        run(flags)
    assert "variations" in capsys.readouterr().err


@needs_data
def test_the_real_equations_give_the_real_answers():
    ((train, test),) = read_folds("svamp", DATA)
    assert (len(train), len(test)) == (3138, 1000)
    rows = [
        judged(p, {"text": p.equation, "n_best": [{"text": in_order(p.equation)}]})
        for p in train + test
    ]
    assert scores(rows)["accuracy"] > 0.995
