"""The script of the text decides its language, or the user is asked for it."""

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.scripts import main_script, warn_of_script

from .helpers import TINY, T, needs_chinese, needs_english

QUICK = TINY | {"epochs": 1, "dev_share": 0.0, "engine": "planned"}
CHINESE = ["果园有50棵树，又种了19棵。", "每箱36个，一共多少个？"]
RUSSIAN = ["Это хороший фильм.", "Это плохой фильм."]


@pytest.mark.parametrize(
    ("texts", "script"),
    [
        (["Go to 北京 by train."], "Latin"),
        ([["Łódź", "café"]], "Latin"),
        (["我的iPhone坏了"], "Chinese"),
        (["東京大学の学生です"], "Japanese"),
        (RUSSIAN, "Cyrillic"),
        (["1 + 2"], None),
    ],
)
def test_the_main_script(texts, script):
    assert main_script(texts) == script


@pytest.mark.parametrize(
    ("text", "language", "warns"),
    [("Go.", "zh", True), ("猫です", "en", True), ("猫です", "ja", False), ("Allez.", "en", False)],
)
def test_a_pipeline_that_is_given_another_script_warns(text, language, warns, said):
    warn_of_script([text], language)
    assert any("--lang" in line for line in said()) is warns


@needs_chinese
@pytest.mark.parametrize(
    ("task", "answers"), [("classify", ["a", "b"]), ("translate", ["x=50+19", "x=36*13"])]
)
def test_chinese_is_parsed_as_chinese(task, answers):
    model = dt.fit(task, list(zip(CHINESE, answers, strict=True)) * 2, **QUICK)
    assert model.settings["lang"] == "zh"
    assert model.metrics["signature"]["parser"].startswith("zh_core_web")


@needs_english
@pytest.mark.parametrize("target", ["I can't go.", T("(S (NP (PRP I)) (VP (VBP go)))")])
def test_english_targets_are_english(target):
    model = dt.fit("translate", [("a", target)] * 4, parser="brackets", **QUICK)
    assert model.settings["target_lang"] == "en"


def test_another_script_needs_its_language_named():
    with pytest.raises(dt.InputError, match=r"Cyrillic.* --lang"):
        dt.fit("classify", list(zip(RUSSIAN, "ab", strict=True)), **QUICK)
    with pytest.raises(dt.InputError, match=r"Cyrillic.* --target-lang"):
        dt.fit("translate", list(zip("ab", RUSSIAN, strict=True)), parser="brackets", **QUICK)


@needs_english
def test_a_language_that_is_given_stays():
    model = dt.fit("classify", list(zip(RUSSIAN, "ab", strict=True)), lang="en", **QUICK)
    assert model.settings["lang"] == "en"
