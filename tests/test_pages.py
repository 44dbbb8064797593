import re

import pytest
import torch

import dgl_treelstm as dt

from . import browsers
from .helpers import TINY, T, examples
from .own_cells import MeanCell

browser, show = browsers.browser, browsers.show

WORDS = ["<b>", "&amp;", "</script><script>document.title='run'</script>", "熊猫"]
HOSTILE = dt.Tree([4] * 4 + [-1], ["<i>", "A", "B", "C", "S"], [*WORDS, None])


@pytest.fixture(scope="module")
def model():
    return dt.fit(
        "classify", [(tree, f"<u>{label}") for tree, label in examples("classify")], **TINY
    )


def focused(page):
    return page.evaluate("Number(document.activeElement.dataset.node)")


@pytest.mark.slow
def test_the_page_shows_shares_and_keeps_text_as_text(model, show):
    explanation = dt.explain(model, [HOSTILE])
    page, (explained,) = show(explanation), explanation.examples
    assert page.locator("b, i, u").count() == 0
    assert page.title() != "run"
    assert {WORDS[0], WORDS[1], WORDS[3]} <= set(page.locator("svg text").all_text_contents())
    assert re.match(r"<b> &amp; </script>.* example 1 → <u>", page.inner_text(".example h2"))
    for node, share in enumerate(explained.shares[0]):
        label = page.get_attribute(f"[data-node='{node}']", "aria-label").replace("−", "-")
        assert int(re.search(r"share (\S+)%", label)[1]) == pytest.approx(100 * share, abs=0.51)
    assert WORDS[2] in page.get_attribute("[data-node='3']", "aria-label")


@pytest.mark.slow
def test_neurons_colour_the_nodes(model, show):
    explanation = dt.explain(model, [HOSTILE, *(tree for tree, _ in examples("classify", 6))])
    page = show(explanation)

    def colours():
        return page.evaluate("[...document.querySelectorAll('rect')].map(r => r.style.fill).join()")

    seen = [colours()]
    for neuron in (0, 5):
        page.fill("#neuron", str(neuron))
        seen.append(colours())
        shown = page.get_by_role("treeitem").first.get_attribute("aria-label").split()[-1]
        assert float(shown) == pytest.approx(
            explanation.examples[0].scaling[0][-1, neuron], abs=1e-3
        )
    assert len(set(seen)) == 3
    page.locator("button[data-neuron]").first.click()
    assert page.input_value("#neuron") == str(explanation.table[0].neuron)
    page.check("#by-share")
    assert colours() == seen[0]


@pytest.mark.slow
def test_a_tree_is_walked_and_folded_by_keyboard(model, show):
    page = show(dt.explain(model, [T("(S (P (A yes) (B no)) (C w1))")]))
    for _ in range(16):
        if focused(page) != 4:
            page.keyboard.press("Tab")
    steps = [("ArrowRight", 2, 5), ("ArrowDown", 0, 5), ("ArrowLeft", 2, 5), ("ArrowLeft", 2, 3)]
    steps += [("ArrowDown", 3, 3), ("ArrowUp", 2, 3), ("Enter", 2, 5), ("End", 3, 5)]
    for key, node, shown in steps:
        page.keyboard.press(key)
        assert (focused(page), page.get_by_role("treeitem").count()) == (node, shown), key
    assert page.inner_text("#panel h3") == "C w1"


@pytest.mark.slow
def test_a_large_tree_opens_at_its_cause_without_the_nodes_that_binarising_added(show, monkeypatch):
    monkeypatch.setattr("dgl_treelstm.tools.inspection.subtrees._MOST_NODES", 5000)
    settings = {"cell": "binary"}
    settings |= {"readout": "max", "engine": "planned", "hidden_width": 4, "word_width": 4}
    model = dt.fit("classify", examples("classify"), epochs=1, **settings)
    with torch.no_grad():  # Then only one word has any effect.
        vectors = model.network.encoder.inputs.weight
        vectors[torch.arange(len(vectors)) != model.vocabularies["words"].ids(["yes"])[0]] = 0
        vectors *= 20
    blocks = ["(Block" + " (Call (N w1) (N w2))" * 16 + ")"] * 41
    blocks[30] = blocks[30][:-1] + " (Call (N w1) (N yes)))"
    explanation = dt.explain(model, [T(f"(Module {' '.join(blocks)})")])
    page, (explained,) = show(explanation), explanation.examples
    cause, rows = (
        explained.causes[0] if explained.effect > 0 else explained.causes[-1],
        "[role=treeitem]",
    )
    assert (cause.word, len(explained.trees[0]) > 2000) == ("yes", True)
    assert page.locator(rows).count() < 70
    assert page.get_by_role("tree").bounding_box()["width"] < 1000
    assert page.locator(f"[data-node='{cause.node}'] .word").text_content() == "yes"
    page.locator(rows).first.press("Enter")
    assert page.locator(rows).count() == 1
    page.locator("[data-cause]").press("Enter")
    assert focused(page) == cause.node
    page.click(".unfold")
    assert page.locator(rows).count() == 41 * 49 + 4


@pytest.mark.slow
def test_an_answer_grows_and_shows_what_was_copied(show):
    def pair(first, second):
        return T(f"(S (A {first}) (P (B to) (A {second})))"), f"go({second}, {first})"

    # After names such as a7 alone, a decoder would copy only numbered names.
    rows = [pair(f"a{n}a", f"b{n}b") for n in range(80)]
    sizes = {"hidden_width": 16, "word_width": 8, "batch_size": 8, "learning_rate": 0.03}
    plain = {"dropout": 0.0, "input_dropout": 0.0, "averaging": 0.0}
    model = dt.fit("translate", rows, copy=True, epochs=5, **sizes, **plain)
    explanation = dt.explain(model, [pair("here", "there")[0], HOSTILE])
    growth = explanation.examples[0]
    assert growth.headline == "go(there, here)"
    assert [step.copying.sum() > 0.9 for step in growth.steps] == [False, False, True, False, True]
    assert [growth.steps[at].copying.argmax() for at in (2, 4)] == [2, 0]

    page = show(explanation)
    assert page.locator("b, i").count() == 0
    first = page.locator(".example").first
    first.get_by_role("slider").press("Home")
    assert (first.locator(".later").count(), first.locator(".copied").count()) == (4, 0)
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    assert first.locator(".copied .word").text_content() == "there"
    assert "copied from A there 100%" in first.get_by_role("status").inner_text()
    label = first.locator(".copied").get_attribute("aria-label")
    assert float(label.split()[-1][:-1]) == pytest.approx(
        100 * growth.steps[2].attention[2], abs=0.11
    )
    first.locator(".play").click()
    first.get_by_text("step 5 of 5").wait_for()


def test_a_trace_records_what_the_cell_saw():
    batch, cell = (
        dt.batch([T("(S (NP (D a) (N b)) (VP c))")]),
        MeanCell(input_width=2, hidden_width=3),
    )
    fields = cell.initial_state(torch.randn(5, 2))
    trace = dt.trace(batch, cell, fields)
    assert [step.nodes for step in trace.steps] == [[0, 1, 3], [2], [4]]
    assert trace.steps[2].mailboxes == [([4], {"m": (1, 2, 3)})]
    source, destination, message = trace.steps[2].messages[0]
    assert (source, destination) == (2, 4)
    assert torch.allclose(message["m"], dt.propagate(batch, cell, fields)["h"][2])


@pytest.mark.parametrize(("direction", "first", "second"), [("up", 4, 1), ("down", 1, 4)])
@pytest.mark.slow
def test_the_trace_page_plays(show, direction, first, second):
    cell = MeanCell(input_width=2, hidden_width=3)
    page = show(
        dt.trace(
            dt.batch([HOSTILE]), cell, cell.initial_state(torch.randn(5, 2)), direction=direction
        )
    )
    assert (page.locator("g.now").count(), page.locator("g.ahead").count()) == (
        first,
        4 * (direction == "down"),
    )
    page.click(".play")
    page.locator(".next:disabled").wait_for()
    assert (
        page.locator("g.now").count(),
        page.locator("#messages tr").count(),
        page.locator("b, i").count(),
    ) == (second, 4, 0)
    assert WORDS[2] in page.inner_text("#messages")
    page.click(".back")
    assert page.inner_text("[role=status]").startswith("frontier 1 of 2")


@pytest.mark.slow
def test_the_trace_numbers_nodes_by_their_rows_in_the_batch(show):
    cell, batch = MeanCell(input_width=2, hidden_width=3), dt.batch([T("(S (A a) (B b))")] * 2)
    trace = dt.trace(batch, cell, cell.initial_state(torch.randn(6, 2)))
    page = show(trace)
    page.locator(".next").press("Enter")
    assert page.locator("g.now text").all_text_contents() == ["2: S", "5: S"]
    assert f"{trace.states['h'][5, 0]:+#.3g}" in page.inner_text("#states tr:has-text('5: S')")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("[role=status]").endswith("rows 0, 1, 3, 4")
