"""The line that a page names as the cause is the cause, and is one that the model reads."""

import json
import random

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.tree_sitter_parser import TreeSitterParser
from dgl_treelstm.models.settings import READOUTS
from dgl_treelstm.tools.inspection.inputs import Input, Place

from . import browsers

browser, show = browsers.browser, browsers.show

#: A comment for the top of a file, a call, and a statement of many lines.
PYTHON = "# A licence.\n\n", "{}({})\n# Below.\n", "{} {}:\n    # First.\n    b\n    c\n"
C = (
    "/* A licence,\n   in two lines. */\n",
    "{}({});\n\n",
    "{} ({})\n{{\n  // First.\n  b;\n  c;\n}}\n",
)
TEMPLATES = {"python": PYTHON, "tree-sitter:python": PYTHON}
TEMPLATES |= {f"tree-sitter:{name}": C for name in ("c", "cpp", "java")}
# Each read-out with Python's own parser, and each grammar of tree-sitter with one of them.
CASES = [("python", readout) for readout in READOUTS]
CASES += list(zip(list(TEMPLATES)[1:], READOUTS, strict=False))
QUICK = {"hidden_width": 32, "learning_rate": 0.01, "batch_size": 8, "averaging": 0.0}


def program(parser, label, rng, others=None):
    """A call of eval decides, or a loop of many lines. With ``other``, no line does."""
    top, call, block = TEMPLATES[parser]
    names = others or rng.choices(["g", "h", "if"], k=rng.randint(1, 2))
    names = names + [label] * (label != "other")
    rng.shuffle(names)
    forms = {"if": block, "while": block}
    return top + "".join(forms.get(name, call).format(name, rng.choice("abc")) for name in names)


def trained(parser, readout, epochs=10):
    rng = random.Random(0)
    rows = [(program(parser, label, rng), label) for label in ["eval", "while", "other"] * 50]
    return dt.fit("classify", rows, parser=parser, readout=readout, epochs=epochs, **QUICK)


@pytest.mark.slow
@pytest.mark.parametrize(("parser", "readout"), CASES)
def test_the_top_line_is_the_planted_cause_and_no_unread_line_has_a_share(parser, readout):
    texts = {
        label: program(parser, label, random.Random(1), ["g", "if"]) for label in ("eval", "while")
    }
    explanation = dt.explain(trained(parser, readout), list(texts.values()))
    found = json.loads(json.dumps(explanation.to_dict()))["examples"]
    for (label, text), example in zip(texts.items(), found, strict=True):
        assert example["prediction"]["probabilities"][label] > 0.7
        assert example["lines"][0]["text"].startswith(label)
        for line in example["lines"]:
            assert line["text"] == text.splitlines()[line["line"] - 1].strip()
            assert line["text"][:1] not in ("", "#", "/", "{", "}"), line
            assert not line["text"].endswith("*/")
        total = sum(line["share"] for line in example["lines"]) + example["whole_file_shares"][0]
        assert total == pytest.approx(example["trees"][0]["nodes"][-1]["share"])


@pytest.mark.slow
def test_the_page_gives_the_roots_share_to_the_whole_file(show):
    text = program("python", "eval", random.Random(1), ["g", "if"])
    explanation = dt.explain(trained("python", "root", epochs=1), [text])
    (example,) = explanation.examples
    example.attributions[0][-1] = abs(example.attributions[0]).sum() * 2
    assert example.whole_file_shares[0] > 0.6
    page = show(explanation)
    assert page.locator("[data-line='1'] .margin").text_content() == "1"
    assert page.locator("[data-line='1'] code [style]").count() == 0
    *lines, whole = page.locator(".causes button").all()
    assert all(each.inner_text().startswith("line") for each in lines)
    assert "#" not in page.inner_text(".causes")
    assert whole.inner_text() == f"the whole file {example.whole_file_shares[0]:+.0%}"
    whole.click()
    assert "counts for\nthe whole file" in page.inner_text("#panel")


SPANNING = """\
# 1
@wrap
def f(a):  # 3
    # 4
    x = g(  # 5
        # 6
        a,
    )
    # 9
    try:
        # 11
        y = 1
        z = 2
    finally:
        # 15
        pass
"""


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("parser", ["python", "tree-sitter:python"])
def test_a_node_of_many_lines_counts_for_the_line_that_opens_it(parser, is_binary):
    tree = dt.from_ast(SPANNING) if parser == "python" else TreeSitterParser(parser)([SPANNING])[0]
    tree = tree.binarize() if is_binary else tree
    lines = {}
    for tag, line in zip(
        tree.tags, Input(tree, Place(), SPANNING, tree.spans, True).lines, strict=True
    ):
        lines.setdefault(tag.removeprefix("@").lower(), set()).add(line)
    assert set().union(*lines.values()) - {14} == {None, 2, 3, 5, 7, 10, 12, 13, 16}
    assert (lines["module"], lines["call"]) == ({None}, {5})
    if parser == "python":
        assert (lines["functiondef"], lines["try"], lines["finalbody"]) == ({3}, {10}, {10})
    else:
        assert (lines["function_definition"], lines["try_statement"]) == ({3}, {10})
        assert lines["block"] == {3, 10, 16}  # The last has only its one statement.
