"""Pages point at the user's own input, and stay usable in a small window."""

import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.tools.inspection.explanation import Explanation
from dgl_treelstm.tools.inspection.growth import Choice, Growth
from dgl_treelstm.tools.inspection.inputs import Input, Place

from . import browsers
from .browsers import can_be_seen, edges
from .helpers import TINY, T, examples, needs_english, parses
from .own_cells import MeanCell

browser, show = browsers.browser, browsers.show
pytestmark = pytest.mark.slow

QUICK = {"hidden_width": 12, "word_width": 8, "tag_width": 4, "learning_rate": 0.03}
QUICK |= {"dropout": 0.0, "input_dropout": 0.0, "batch_size": 8, "engine": "planned"}
LINES = [f"a{n % 3} = b + {n % 2}" for n in range(60)]
LINES[1], LINES[44] = "c = '😀<b></script>'  # <i>", "eval(b)"
PROGRAM = "\n" + "\r\n".join(LINES)


@pytest.fixture(scope="module")
def of_code():
    def program(label, rng):
        lines = [*rng.sample(LINES[:6], 2), f"{label}(b)"]
        return "\n".join(rng.sample(lines, 3)), label

    rng = random.Random(0)
    rows = [program(label, rng) for label in ("eval", "print") * 40]
    return dt.fit("classify", rows, parser="python", readout="max", epochs=4, **QUICK)


@pytest.fixture(scope="module")
def folder(of_code, tmp_path_factory):
    top = tmp_path_factory.mktemp("programs")
    (top / "in").mkdir()
    files = {"a.py": "print(b)\n", "bad.py": "a = 1\nf(\n", "in/<b>.py": PROGRAM, "z.py": "b\nb\n"}
    for name, text in files.items():
        (top / name).write_bytes(text.encode())
    return dt.explain(of_code, top, skip_invalid=True)


@pytest.fixture(scope="module")
def sentences():
    long = "a label that differs only in its {} and in nothing else"
    rows = [(tree, long.format(label)) for tree, label in examples("classify")]
    model = dt.fit("classify", rows, **TINY)
    leaves = " ".join(f"({'Tag' * 9}{n} w{n})" for n in range(6))
    return model, dt.explain(model, [T(f"(S {leaves})"), *(tree for tree, _ in rows[:3])])


@pytest.fixture(scope="module")
def growth():
    """Sixty steps over a source of 20 words, which attend evenly to all its nodes."""
    source = T(f"(form {'(name a) ' * 20})").binarize("left")
    grown = T(f"(S {'(P (A a) (B b)) ' * 20})")
    attention = np.full(len(source), 1 / len(source), np.float32)
    steps = [Choice(node, 0.5, attention, None) for node in (60, *range(60))]
    answer = {"text": "a b", "truncated": False}
    example = Growth([Input(source, Place())], answer, grown=grown, steps=steps)
    return Explanation([example], [], 1)


@pytest.fixture(scope="module")
def trace():
    cell, batch = MeanCell(input_width=2, hidden_width=20), dt.batch(parses(32))
    return dt.trace(batch, cell, cell.initial_state(torch.randn(batch.num_nodes, 2)))


def assert_panel_beside(page, mark):
    panel, node, window = edges(page.locator("#panel")), edges(mark), page.viewport_size
    assert can_be_seen(mark)
    assert 0 <= panel["left"] < panel["right"] <= window["width"]
    assert 0 <= panel["top"] < panel["bottom"] <= window["height"]
    assert panel["top"] - 120 < node["top"] < panel["bottom"] + 30


def test_a_program_is_shown_as_its_source_with_the_line_that_decided(folder, show):
    explained = folder.examples[1]
    assert explained.lines[0][1:3] == (46, "eval(b)")
    of_lines = sum(line.share for line in explained.lines)
    assert of_lines + explained.whole_file_shares[0] == pytest.approx(explained.shares[0][-1])
    page = show(folder)
    section = page.locator("#example-2")
    assert section.locator("[data-line] code").all_text_contents() == ["", *LINES]
    assert page.locator("b, i").count() == 0
    cause, line = section.locator("[data-cause]").first, section.locator("[data-line='46']")
    assert cause.inner_text() == f"line 46: eval(b) {explained.lines[0].share:+.0%}"
    assert line.locator(".margin").text_content() == f"{explained.lines[0].share:+.0%}46"
    assert line.get_by_text("eval").get_attribute("style").startswith("background:#f")
    cause.click()
    assert can_be_seen(line.get_by_text("eval"))
    assert page.inner_text("#panel h3") == "Name eval"


def test_the_source_and_the_tree_are_linked_both_ways(folder, show):
    page = show(folder)
    section, tree = page.locator("#example-2"), folder.examples[1].trees[0]
    section.locator("[data-line='3']").get_by_text("😀").click()
    selected = section.locator("[aria-selected=true]")
    assert "😀" in tree.node_words[int(selected.get_attribute("data-node"))]
    assert can_be_seen(selected.locator(".mark"))
    page.keyboard.press("ArrowLeft")
    assert section.locator(".selected").all_text_contents() == ["c", "=", "'😀<b></script>'"]
    assert page.inner_text("#panel dd.quote") == "c = '😀<b></script>'"
    page.keyboard.press("Escape")
    assert page.locator("#panel:visible, .selected").count() == 0


def test_files_are_named_and_so_are_those_skipped(folder, show):
    page, found = show(folder), json.loads(json.dumps(folder.to_dict()))
    names = ["a.py", "in/<b>.py", "z.py"]
    for selector in ("h2", "nav a"):
        assert [text.split()[0] for text in page.locator(selector).all_inner_texts()] == names
    assert page.inner_text(".skipped") == "bad.py, line 2: '(' was never closed"
    page.locator("nav a").last.click()
    assert can_be_seen(page.locator("h2").last)
    assert [(each["file"], each["line"]) for each in found["examples"]] == [
        (n, None) for n in names
    ]
    assert found["skipped"] == [{"file": "bad.py", "line": 2, "error": "'(' was never closed"}]
    nodes = found["examples"][1]["trees"][0]["nodes"]
    assert [node["line"] for node in nodes if node["word"] == "eval"] == [46]


@needs_english
def test_a_sentence_is_shown_as_it_was_typed_under_its_row(sentences, show, write):
    typed = "I  can't say <b>“yes”, (really)!"
    path = write("new.csv", f'text\nno\n"{typed}"\n')
    page = show(dt.explain(sentences[0], path))
    assert page.locator(".text").last.inner_text() == typed
    assert f"{path}, line 3" in page.locator(".example h2").last.inner_text()
    page.locator(".text").last.get_by_text("n't").click()
    assert page.inner_text("#panel h3").endswith(" n't")


def test_selecting_does_not_fold_and_folding_has_its_own_control(folder, sentences, show):
    for explanation, example in ((folder, 2), (sentences[1], 1)):
        page = show(explanation)
        items = page.locator(f"#example-{example} [role=treeitem]")
        count, node = items.count(), items.and_(page.locator("[aria-expanded=true]")).last
        node = items.and_(page.locator(f"[data-node='{node.get_attribute('data-node')}']"))
        node.locator(".mark").click()
        assert items.count() == count
        assert_panel_beside(page, node.locator(".mark"))
        node.locator(".fold").click()
        assert items.count() < count
    vector = page.inner_text("#panel dd.vector").split()
    whole = explanation.examples[0].scaling[0][int(node.get_attribute("data-node"))]
    assert list(map(float, vector)) == pytest.approx(whole, abs=1e-3)


def test_attention_adds_up_on_what_is_drawn(growth, show):
    source = show(growth).locator(".side").first

    def shown():
        return [float(text[:-1]) for text in source.locator(".first").all_text_contents()]

    assert (len(shown()), sum(shown())) == (21, pytest.approx(100))
    assert shown()[0] == pytest.approx(100 * 19 / 39, abs=1)
    source.locator(".fold").click()
    assert shown() == [100]


@pytest.mark.parametrize("width", [1280, 360])
def test_the_view_follows_the_growing_node(growth, show, width):
    page = show(growth, width)
    for step in (0, 29, 59):
        page.get_by_role("slider").fill(str(step))
        page.keyboard.press("ArrowRight")
        assert can_be_seen(page.locator(".chosen .mark"))
        assert can_be_seen(page.get_by_role("slider"))
    assert page.get_by_role("status").inner_text().startswith("step 61 of 61")


def test_a_growth_has_back_and_next_and_leaves_the_scrolling_to_the_reader(growth, show):
    page = show(growth, 360)
    status, slider = page.get_by_role("status"), page.get_by_role("slider")

    def wait_for_steps(count):
        wanted = int(slider.input_value()) + count
        while int(slider.input_value()) < wanted:
            assert page.inner_text(".play") == "Pause"
            page.wait_for_timeout(100)

    for name, step in (("Back", 60), ("Back", 59), ("Next", 60), ("Next", 61)):
        page.get_by_role("button", name=name).click()
        assert status.inner_text().startswith(f"step {step} of")
    page.get_by_role("button", name="Play").click()
    wait_for_steps(1)
    page.mouse.wheel(0, -2000)
    wait_for_steps(3)
    assert page.evaluate("scrollY") == 0
    assert not can_be_seen(page.locator(".chosen .mark"))


@pytest.mark.parametrize("width", [1280, 360])
def test_the_index_leads_to_the_heading_of_a_late_example(folder, sentences, show, width):
    for explanation in (folder, sentences[1]):
        page = show(replace(explanation, examples=explanation.examples * 6), width)
        for number in (17, 9, 18):
            page.locator("nav a").nth(number - 1).click()
            page.wait_for_timeout(150)  # Examples are laid out as they come near the window.
            heading = page.locator(f"#example-{number} h2")
            bars = page.locator(".controls").all()
            assert edges(heading)["top"] >= max([0, *(edges(bar)["bottom"] for bar in bars)])
            assert can_be_seen(heading)


def test_small_values_keep_their_digits(sentences, show):
    cell, batch = MeanCell(input_width=2, hidden_width=3), dt.batch([T("(S (A a) (B b))")])
    trace = dt.trace(batch, cell, cell.initial_state(torch.randn(3, 2)))
    trace.states["h"][0] = torch.tensor([1.23e-4, -4.56e-5, 0])
    assert "+0.000123 -4.56e-05 +0.00" in show(trace).inner_text("#states")
    first = sentences[1].examples[0]
    small = replace(first, scaling=[first.scaling[0] * 1e-4])
    page = show(replace(sentences[1], examples=[small]))
    page.locator(".mark").first.click()
    shown = list(map(float, page.inner_text("#panel dd.vector").split()))
    assert shown == pytest.approx(small.scaling[0][-1], abs=1e-6)


@pytest.mark.skipif(browsers.NAME == "firefox", reason="Playwright cannot follow Firefox's Back")
def test_controls_agree_with_the_page_after_going_back(sentences, growth, trace, show):
    def state(page):
        """The controls, and what the page shows."""
        page.wait_for_timeout(50)  # A browser restores controls after the page has loaded.
        return page.evaluate("""[
            [...document.querySelectorAll("input")].map((input) => [input.value, input.checked]),
            document.querySelector("[role=status], .legend").textContent,
        ]""")

    for result, key in ((sentences[1], "ArrowLeft"), (growth, "Home"), (trace, "End")):
        page = show(result)
        before = state(page)
        page.get_by_role("slider").first.press(key)
        page.keyboard.press("ArrowRight")
        changed = state(page)
        show("<p>elsewhere").go_back()
        page.locator("h1").wait_for()
        assert before != changed
        assert state(page) in (before, changed)


@pytest.mark.parametrize("width", [1280, 360])
def test_a_traced_node_has_all_its_values_beside_it(trace, show, width):
    page, row = show(trace, width), int(trace.batch.roots[20])
    mark = page.get_by_role("button").nth(3 + row).locator("rect")
    mark.click()
    assert_panel_beside(page, mark)
    assert page.inner_text("#panel h3").startswith(f"{row}: ")
    assert " ".join(trace.batch.trees[20].words) in page.inner_text("#panel")
    assert " ".join(f"{x:+#.3g}" for x in trace.states["h"][row].tolist()) in page.inner_text(
        "#panel"
    )
    assert edges(page.locator(".controls"))["height"] < 70


def test_a_narrow_window_scrolls_only_down_and_hides_no_focused_node(
    folder, sentences, growth, trace, show
):
    for result in (folder, trace, growth, sentences[1]):
        page = show(result, 360)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        if result in (growth, sentences[1]):
            page.get_by_role("treeitem").first.press("End")
            page.evaluate("scrollBy(0, 2000)")
            for key in ("ArrowUp", "Home"):
                page.keyboard.press(key)
                assert_panel_beside(page, page.locator(":focus .mark"))


def test_long_labels_are_told_apart(sentences, show):
    model, explanation = sentences
    first = explanation.examples[0]
    rows = [{"label": model.labels[n % 2], "probability": 0.5} for n in range(len(first.trees[0]))]
    page = show(replace(explanation, examples=[replace(first, subtrees=[rows])]))
    drawn = set(page.locator("svg text").all_text_contents())
    assert len({text for text in drawn if text.startswith("TagTag")}) == 6
    assert len({text for text in drawn if text.endswith("(50%)")}) == 2
    page.click("[data-node='0'] .mark")
    assert page.inner_text("#panel h3") == f"{'Tag' * 9}0 w0"


def test_a_neuron_that_does_not_exist_gets_a_message(sentences, show):
    page = show(sentences[1])
    page.fill("#neuron", "999")
    assert page.get_by_role("alert").inner_text() == "The neurons are numbered 0 to 7."
    page.fill("#neuron", "7")
    assert page.inner_text("#complaint") == ""


def test_inputs_without_effect_get_no_colour(show):
    model = dt.fit("classify", examples("classify"), model="linear", word_width=6, epochs=1)
    with torch.no_grad():
        model.network.head[-1].weight *= 1e-3
    explanation = dt.explain(model, [T("(S (A yes) (B no))")])
    assert 0 < abs(explanation.examples[0].effect) < 0.005
    page = show(explanation)
    fills = page.locator(".mark").evaluate_all("marks => marks.map((mark) => mark.style.fill)")
    assert set(fills) == {"rgb(255, 255, 255)"}
    assert page.locator(".text [style], [data-cause]:not([style$='#ffffff'])").count() == 0
    assert "next to no difference" in page.inner_text(".example")


def test_two_pages_in_a_notebook_keep_to_themselves(folder, growth, show):
    page = show(f"<meta charset=utf-8><h1>Notes</h1>{folder._repr_html_()}{growth._repr_html_()}")
    first, second = (page.frame_locator("iframe").nth(number) for number in range(2))
    first.locator("nav a").last.click()
    first.locator("#example-3 .mark").first.click()
    second.get_by_role("slider").press("Home")
    assert first.locator("#panel h3").inner_text() == "Module"
    assert second.get_by_role("status").inner_text().startswith("step 1 of")
    assert not second.locator("#panel").is_visible()
    assert page.locator("h1").all_inner_texts() == ["Notes"]


def test_a_plan_has_its_features_shares_and_its_predicted_and_true_values(show):
    def plan(rng):
        rows, width = round(10 ** rng.uniform(1, 5)), rng.randint(4, 99)
        run = {"Actual Total Time": rows / 100, "Actual Rows": rows, "Actual Loops": 1}
        scan = {"Node Type": "Seq Scan", "Relation Name": "<b>", "Plan Rows": rows, **run}
        top = {"Node Type": "Sort", "Plan Rows": rows, "Plan Width": width, "Plans": [scan], **run}
        return {"Plan": top, "Execution Time": rows / 100}

    rng = random.Random(0)
    model = dt.fit("regress", [plan(rng) for _ in range(60)], epochs=2, **QUICK)
    new = max((plan(rng) for _ in range(20)), key=lambda each: each["Execution Time"])
    explanation = dt.explain(model, [new])
    (example,) = json.loads(json.dumps(explanation.to_dict(), allow_nan=False))["examples"]
    scan, top = example["trees"][0]["nodes"]
    assert example["quantity"] == "logarithm of the score"
    assert top["features"].keys() - scan["features"].keys() == {"Plan Width"}
    assert scan["attribution"] + top["attribution"] == pytest.approx(example["effect"], rel=0.02)
    rows, width = (top["features"][name]["share"] for name in ("Plan Rows", "Plan Width"))
    assert rows > 0.2 > 0.1 > abs(width)
    assert top["true"]["time"] == new["Execution Time"]
    assert top["prediction"]["values"]["time"] == pytest.approx(top["true"]["time"], rel=0.5)

    page = show(explanation, 360)
    text = page.inner_text("[data-node='1']")
    assert f"Plan Rows {new['Plan']['Plan Rows']:,} ({rows:+.0%})" in text
    predicted, true = map(
        float, re.search(r"time: predicted ([\d.]+) ms, true ([\d.]+) ms", text).groups()
    )
    assert predicted == pytest.approx(example["prediction"]["score"], rel=1e-3)
    assert true == pytest.approx(new["Execution Time"], rel=1e-3)
    assert re.match("Sort: .*Rows", page.locator("[data-cause]").first.inner_text())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_match_is_two_sources_side_by_side(show, write, tmp_path):
    def functions(*names):
        return "".join(
            f"def {name}(a):\n    return a {(name[1:] and '*') or '+'} 2\n\n" for name in names
        )

    write("code/a.py", "import os\n\n" + functions("f", "gg"))
    changing = write("code/b.py", "def h(a, b):\n    for c in a:\n        print(c, b)\n")
    settings = {"parser": "python", "unit": "function", "epochs": 1, "detectors": 16}
    model = dt.fit("retrieve", changing.parent, vector_width=8, **settings, **QUICK)
    index = dt.Index.build(model, changing.parent, tmp_path / "index")
    query = write("query.py", "# Twice.\n" + functions("gg") + changing.read_text())
    explanation, (row, _) = dt.explain(index, query), index.search(query, 1)
    first = explanation.examples[0]
    assert first.prediction["score"] == pytest.approx(row["matches"][0]["score"], abs=1e-5)
    assert {line[:2] for line in first.lines} == {(0, 2), (0, 3), (1, 6), (1, 7)}
    assert sum(map(sum, first.attributions)) == pytest.approx(first.effect, abs=0.02)

    section = show(explanation).locator("#example-1")
    assert section.locator("h3").all_inner_texts() == [
        f"Input 1: gg in {query}, line 2",
        "Input 2: gg in a.py, line 6",
    ]
    left, right = section.locator(".text").all()
    assert right.locator("code").all_text_contents() == ["def gg(a):", "    return a * 2"]
    assert edges(left)["top"] == edges(right)["top"]
    assert edges(left)["right"] < edges(right)["left"]
    assert section.locator("h2 code").all_inner_texts() == ["gg", "gg"]
    reached = re.search(r"for the bare shape, to ([\d.]+)\.", section.inner_text())[1]
    assert float(reached) == pytest.approx(first.prediction["score"], abs=1e-3)
    for own, other in ((left, right), (right, left)):
        own.get_by_text("2", exact=True).last.click()
        panel, beside = edges(section.page.locator("#panel")), edges(other)
        assert panel["right"] <= beside["left"] or beside["right"] <= panel["left"]
        assert panel["top"] > edges(own.locator("[data-line]").last)["bottom"]

    sources = ["a + 1", "b * 2"]
    (pair,), (a, b) = dt.explain(model, [tuple(sources)]).examples, model.embed(sources)
    assert pair.prediction["score"] == pytest.approx(a @ b, abs=1e-5)
    assert dt.explain(model, sources).examples[0].headline == "a vector of 8 numbers"
    changing.write_text("def h():\n    pass\n")
    pairs = dt.explain(index)
    assert (len(pairs.examples), len(pairs.skipped)) == (1, 2)
    assert "has changed: run index again" in pairs.skipped[0]["error"]
