"""Outputs keep to a grammar. The models have random weights, so only the mask can see to it."""

import ast
import itertools
import json

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.forms import has_calls, nest_form
from dgl_treelstm.models.grammar.gathering import Gathered, gather

from .helpers import TINY, T

SOURCES = ["a plus b", "b less new c", "c", "twice a b c", "what is odd"]
EQUATIONS = ["+ a b", "- a + b a", "b", "+ - b b a"]
ARITIES = {"+": 2, "-": 2}


def untrained(targets, /, scale=0.7, **options):
    pairs = list(zip(itertools.cycle(SOURCES[::2]), targets * 5))
    settings = {"epochs": 1, "parser": "brackets", "dev_share": 0.0, "engine": "planned"}
    model = dt.fit("translate", pairs, **TINY | settings | {"max_nodes": 30} | options)
    model.network.engine = "auto"
    torch.manual_seed(2)
    for parameter in model.network.double().parameters():
        torch.nn.init.normal_(parameter, std=scale)
    return model


def outputs(model, **options):
    """From a beam, and by chance."""
    rows = [x for row in model.predict(SOURCES, n_best=6, **options) for x in row["n_best"]]
    return rows + model.sample(SOURCES * 8, seed=1, **options)


def is_equation(text):
    wanted = list(itertools.accumulate((ARITIES.get(x, 0) - 1 for x in text.split()), initial=1))
    return wanted[-1] == 0 and all(wanted[:-1])


@pytest.fixture(scope="module")
def solver():
    return untrained(EQUATIONS, targets="prefix")


@pytest.mark.parametrize("options", [{"model": "lstm-attention"}, {"copy": True}], ids=str)
def test_every_output_is_a_whole_equation(options):
    model = untrained(EQUATIONS, targets="prefix", **options)
    texts = {row["text"] for row in outputs(model)}
    assert len(texts) > 5
    assert all(map(is_equation, texts))
    assert model.evaluate([(source, "b") for source in SOURCES])["ill_formed"] == 0


def test_a_wide_beam_finds_all_equations_that_fit_and_their_own_scores(solver):
    """An operator takes two nodes, its bracket and that one's end; the whole has one more end."""
    texts = (" ".join(x) for n in (1, 3, 5) for x in itertools.product("+-ab", repeat=n))
    whole = list(filter(is_equation, texts))
    (row,) = solver.predict(["c"], n_best=500, max_nodes=8, grammar="counts")
    found = {each["text"]: each["score"] for each in row["n_best"]}
    scores = solver.score([("c", text) for text in whole], batch_size=500)
    assert found == pytest.approx(dict(zip(whole, scores, strict=True)))


@pytest.mark.parametrize("limit", [{"max_nodes": 9}, {"max_depth": 2}], ids=str)
def test_at_a_limit_an_output_is_closed_validly_and_marked(solver, limit):
    bias = solver.network.decoder.shape_head.bias.data
    bias[2] += 100  # It always prefers an operator.
    rows = solver.predict(SOURCES, beam=1, grammar="counts", **limit)
    bias[2] -= 100
    assert all(row["truncated"] and is_equation(row["text"]) for row in rows)
    assert {len(row["text"].split()) for row in rows} == {5 if "max_nodes" in limit else 7}


def calls(node):
    if isinstance(node, ast.Name):
        return [(node.id, 0)]
    return [(node.func.id, len(node.args)), *itertools.chain(*map(calls, node.args))]


def test_calls_get_their_arguments_and_commas():
    model = untrained(["f(a, g(b))", "g(f(b, a))", "h(a, b, g(a))", "a"], grammar="counts")
    for limit in (5, 12, 30):
        texts = {row["text"] for row in outputs(model, max_nodes=limit)}
        used = {call for text in texts for call in calls(ast.parse(text, mode="eval").body)}
        assert used <= {("f", 2), ("g", 1), ("h", 3), ("a", 0), ("b", 0)}
    assert len(used) == 5


def families(tree):
    """Each label with those of its children."""
    labels = [
        word if tag == "X" else tag for tag, word in zip(tree.tags, tree.node_words, strict=True)
    ]
    for node, children in enumerate(tree.children):
        own = [tree.node_words[node]] * (tree.tags[node] != "X" and not children)
        yield labels[node], [*filter(None, own), *(labels[child] for child in children)]


@pytest.mark.parametrize("kind", [str, T], ids=["forms", "trees"])
def test_the_full_grammar_also_says_what_stands_under_what(kind):
    targets = ["(and (big x) (near x y))", "(not (and (near y x) (big x)))", "(big x)"]
    if kind is T:
        targets = [x.replace("x y", "(x) (y)").replace("y x", "(y) (x)") for x in targets]
    model = untrained(list(map(kind, targets)), 0.4, targets="trees" if kind is T else "forms")

    def seen(**options):
        found = [x for row in outputs(model, **options) for x in families(T(row["tree"]))]
        return {(a, len(b)) for a, b in found if b}, {(a, c) for a, b in found for c in b}

    counts = {("and", 2), ("big", 1), ("near", 2), ("not", 1)}
    pairs = {("and", "big"), ("and", "near"), ("not", "and"), ("big", "x")}
    pairs |= {("near", "x"), ("near", "y")}
    assert seen(grammar="full") == (counts, pairs)
    assert seen()[0] == counts
    assert seen()[1] - pairs
    assert seen(grammar="none")[0] - counts


def test_rules_tighten_and_loosen_and_are_saved(tmp_path, cli, write):
    model = untrained(["(all a b)", "(not a)"], 0.4, rules={"all": {"counts": ["2+"]}})

    def children(**options):
        found = (x for row in outputs(model, **options) for x in families(T(row["tree"])))
        return [below for label, below in found if label == "all"]

    assert min(map(len, children())) == 2 < max(map(len, children()))
    only_b = {
        "": {"nodes": ["all"], "leaves": []},
        "all": {"counts": [3], "nodes": [], "leaves": ["b"]},
    }
    assert set(map(tuple, children(rules=only_b))) == {("b", "b", "b")}
    model.network.float()
    model.save(tmp_path / "model")
    assert dt.load(tmp_path / "model").settings["rules"] == {"all": {"counts": ["2+"]}}
    printed = cli(
        "predict", tmp_path / "model", write("a.txt", "c\n"), "--rules", json.dumps(only_b)
    )
    assert "(all b b b)" in printed.out


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"+": {"count": [2]}}, "may have counts, nodes, leaves"),
        ({"+": {"counts": 2}}, "null or a list of numbers"),
        ({"+": {"leaves": ["z"]}}, "'z', which no training target has"),
        ({label: {"leaves": []} for label in ("", "+", "-")}, "no target of any size"),
    ],
)
def test_wrong_rules_are_refused(solver, rules, cause):
    with pytest.raises(dt.InputError, match=cause):
        solver.predict(SOURCES, rules=rules, grammar="full")


def test_a_list_that_still_grows_is_left_open():
    """Each target has a name of its own, so the next one would have a new name too."""
    targets = [f"(from (city c{n}) (to c{n % 3}))" for n in range(12)]
    model = dt.fit(
        "translate",
        [("c", target) for target in targets],
        **TINY | {"epochs": 1, "parser": "brackets", "dev_share": 0.0, "engine": "planned"},
    )
    new = ["(from (city c7) (to c1))", "(from (city c99) (to c1))", "(from (city c1) (to c7))"]
    forbidden = [model.evaluate([("c", x)], grammar="full")["forbidden_targets"] for x in new]
    assert forbidden == [0, 0, 1]


def accepts(targets, new, copied=()):
    """Whether the default grammar of these forms allows a new one."""
    nested = list(map(nest_form, targets))
    labels = "before" if has_calls(nested[0]) else "first"
    gathered = Gathered(**gather(labels, lambda: ((each, copied) for each in nested)))
    return gathered.grammar(gathered.level, {}).accepts(nest_form(new))


@pytest.mark.parametrize(
    ("targets", "new"),
    [
        (["mayor(c1)", "mayor(c2)", "flag(c1)", "flag(c3)"] * 20, "mayor(c3)"),
        (["(and (f x) (g x))", "(and (f x) (g x) (f y))"], "(and (g y) (g x) (f y) (f x))"),
        (["see ( agent = ann )", "eat ( agent = bob )"], "see ( agent = bob , theme = ann )"),
        (["see ( agent = cake ( on = mat ) )"], "see ( agent = mat ( on = cake ) )"),
        (["see(ann, cake)", "see(ann, cake(mat))"], "see(mat(ann), see)"),
        (["see(a)", "see(a, b)", "eat(a)", "eat(a, b)", "run(a)"], "run(a, b)"),
        (["(f -1)", "(g 1)"], "(g -1)"),
        (["lambda x (f x c1)", "c2"], "c1"),
    ],
)
def test_the_default_allows_new_combinations_of_known_parts(targets, new):
    assert accepts(targets, new)


@pytest.mark.parametrize(
    "new", ["near(x)", "near(x y)", "near(x, y,)", "near(x, big)", "x(y)", "big()", "and(big(x))"]
)
def test_the_default_refuses_what_is_ill_formed_where_arities_are_fixed(new):
    targets = ["and(big(x), near(x, y))", "and(big(x), big(y), near(y, x))"]
    assert accepts(targets, "near(big(y), y)")
    assert not accepts(targets, new)


def test_a_copied_name_may_be_that_of_a_function():
    targets = ["(go (city orva))", "(size (city kell))"]
    assert accepts(targets, "(go (city size))", copied=["orva"])
    assert not accepts(targets, "(go (city size))")
    assert not accepts(targets, "(go (city (size)))", copied=["orva"])


def test_a_row_is_marked_if_the_grammar_forbids_what_the_model_would_write():
    pairs = [(f"{f} of {x}", f"{f}({x})") for f in ("mayor", "flag") for x in ("c1", "c2", "c3")]
    settings = {"hidden_width": 24, "word_width": 16, "epochs": 40, "batch_size": 6}
    settings |= {"learning_rate": 0.02, "dropout": 0.0, "input_dropout": 0.0, "word_dropout": 0.0}
    model = dt.fit("translate", pairs * 2, parser="brackets", dev_share=0.0, **TINY | settings)
    sources = ["mayor of c3", "flag of c3"]
    for beam in (1, 5):
        free = model.predict(sources, beam=beam)
        bound = model.predict(sources, beam=beam, rules={"mayor": {"leaves": ["c1", "c2"]}})
        assert [row["text"] for row in free] == ["mayor(c3)", "flag(c3)"]
        assert [row.get("overruled") for row in free + bound] == [None, None, True, None]


def test_where_many_functions_vary_the_default_gives_way_to_the_model():
    """Three verbs have one or two arguments, and ``run`` was seen only with one."""
    calls = [(verb, "ab"[:count]) for verb in ("see", "eat", "hit") for count in (1, 2)]
    calls = calls * 4 + [(verb, "a") for verb in ("run", *"cdefghij")]
    pairs = [(" ".join([verb, *rest]), f"{verb}({', '.join(rest)})") for verb, rest in calls]
    settings = {"hidden_width": 24, "word_width": 16, "epochs": 20, "batch_size": 11, "copy": True}
    settings |= {"learning_rate": 0.02, "dropout": 0.0, "input_dropout": 0.0, "word_dropout": 0.0}
    model = dt.fit("translate", pairs, parser="brackets", dev_share=0.0, **TINY | settings)
    sources = ["see a", "run a b"]
    assert [row["text"] for row in model.predict(sources)] == ["see(a)", "run(a, b)"]
    (row,) = model.predict(sources[1:], grammar="counts")
    assert row["overruled"]
    assert row["text"] != "run(a, b)"


def test_a_callable_forbids_choices(solver):
    asked = []

    def forbid(choice):
        asked.append(choice)
        is_absent = choice.label in "ab" and choice.label not in [*choice.source.words, "b"]
        return is_absent or (choice.parent, choice.position, choice.label) == ("-", 1, "-")

    rows = solver.predict(SOURCES, n_best=8, forbid=forbid, grammar="counts")
    for source, row in zip(SOURCES, rows, strict=True):
        texts = [each["text"] for each in row["n_best"]]
        assert all(map(is_equation, texts))
        assert any("a" in text for text in texts) == ("a" in source.split())
    assert ("-", 1, ("-", "b")) in {(each.parent, each.position, each.before) for each in asked}
    assert solver.sample(SOURCES, seed=1, forbid=lambda _: False) == solver.sample(SOURCES, seed=1)
    with pytest.raises(dt.InputError, match="forbid left no tree"):
        solver.predict(SOURCES, forbid=lambda _: True)


def test_a_model_of_sentences_has_no_grammar_and_still_asks_a_callable():
    model = untrained(["It's so.", "So, it is."], target_lang="en", target_tokenizer="whitespace")
    assert "ill_formed" not in model.evaluate([("c", "So, it is.")])
    assert any("So," in row["text"] for row in outputs(model))
    rows = outputs(model, forbid=lambda choice: choice.label == "So,")
    assert not any("So," in row["text"] for row in rows)
