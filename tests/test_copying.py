"""Only words that look like training's operands are copied."""

import pytest

import dgl_treelstm as dt
from dgl_treelstm.tasks.generation.operands import is_operand, operand_kinds

from .helpers import TINY

WORDS = ["number7", "3.5", "12", "none", "O'Dell", "mp3", "3rd", "?"]


@pytest.mark.parametrize(
    ("copied", "expected"),
    [
        (["number0", "number1"], ["number7"]),
        (["50", "1/2"] * 20 + ["pi"], ["3.5", "12"]),
        (["orva", "kell"], WORDS[:-1]),
        ([f"{a}{b}1" for a in "abcdef" for b in "abcdef"], WORDS[:-1]),
    ],
)
def test_the_kinds_that_training_copied_decide(copied, expected):
    kinds = operand_kinds(copied)
    assert [word for word in WORDS if is_operand(word, kinds)] == expected


@pytest.mark.parametrize("target", ["- number0 number1", "minus(number0, number1)"])
def test_a_word_of_the_question_is_no_operand(target, tmp_path):
    pairs = [("had number0 and ate number1", target)] * 4
    settings = {"parser": "brackets", "copy": True, "dev_share": 0.0, "max_nodes": 8}
    dt.fit("translate", pairs, **TINY | settings).save(tmp_path / "model")
    (row,) = dt.load(tmp_path / "model").predict(["number2 and none left"], n_best=100)
    written = " ".join(each["text"] for each in row["n_best"])
    assert "number2" in written
    assert "none" not in written
