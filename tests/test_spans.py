"""Where nodes stand in their source."""

import ast
import inspect
import pickle
import textwrap
from types import SimpleNamespace

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.corpus import corpus_in_memory, open_corpus, write_corpus, write_info
from dgl_treelstm.data.parsing import tree_sitter_parser
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.support.database import storing
from dgl_treelstm.trees.spans import line_numbers

from .helpers import T, needs_english

PYTHON = '''\
from os.path import join as é  # join
@cache
def d(é, *rest, k=1):\r
    """naïve 😀"""; x = é.é ** 2
\x0c
    if (a  # < or
        < b <= c not in d): x //= -1
    return [i for i in rest if not i], f(k=k)
'''
C = '// é\r\nint f(int n) {\n  puts("😀\\n"); /* n */\n  return n++ <= 1;\n}\n'
SOURCES = {
    "python": PYTHON,
    "tree-sitter:python": PYTHON,
    "tree-sitter:c": C,
    "brackets": "  f(é,\n  [a  a])",
}


def pieces(tree, source):
    return [source[start:end] for start, end in tree.spans]


@pytest.mark.parametrize("binarize", [False, True])
@pytest.mark.parametrize("parser", SOURCES)
def test_a_word_is_the_text_of_its_span(parser, binarize):
    source = SOURCES[parser]
    (tree,) = dt.parse([source], parser=parser, binarize=binarize)
    texts = pieces(tree, source)
    for node in tree.word_nodes:
        word = tree.node_words[node]
        assert word in (texts[node], "'naïve 😀'")
    starts = [tree.spans[node, 0] for node in tree.word_nodes]
    assert len(set(starts)) == len(starts) > 5
    for node, parent in enumerate(tree.parents[:-1]):
        if "FunctionDef" not in tree.tags[parent]:  # It begins below its decorators.
            assert tree.spans[parent, 0] <= tree.spans[node, 0]
            assert tree.spans[node, 1] <= tree.spans[parent, 1]


@pytest.mark.parametrize("source", [PYTHON, inspect.getsource(textwrap.dedent)])
def test_spans_and_lines_are_pythons_own(source):
    tree = dt.from_ast(source)
    found = set(
        zip(tree.tags, pieces(tree, source), line_numbers(source, tree.spans[:, 0]), strict=True)
    )
    for node in ast.walk(ast.parse(source)):
        if hasattr(node, "lineno"):
            assert (type(node).__name__, ast.get_source_segment(source, node), node.lineno) in found
    assert dt.from_ast(ast.parse(source)).spans is None


def test_an_operator_is_not_found_in_a_comment():
    tree = dt.from_ast(PYTHON)
    assert line_numbers(PYTHON, tree.spans[tree.tags.index("Lt")]).tolist() == [7, 7]


@needs_english
@pytest.mark.parametrize(
    ("given", "typed"),
    [
        ("  I  can't go,\tI (really) can't!", "I ca n't go , I ( really ) ca n't !"),
        ("a -LRB- b -RRB- a .", "a -LRB- b -RRB- a ."),
        (["New York", "is", "New"], "New York is New"),
    ],
)
@storing()
def test_a_sentences_words_are_placed_as_typed(given, typed):
    source = given if isinstance(given, str) else " ".join(given)
    for _ in ("parsed", "from the cache"):
        (tree,) = dt.parse([given])
        texts = pieces(tree, source)
        assert " ".join(texts[node] for node in tree.word_nodes) == typed
        assert texts[-1] == source.strip()


def test_spans_are_kept_but_not_compared(tmp_path):
    tight, loose = dt.parse(["f(a,b,c)", "\nf( a, b,  c )"], parser="python")
    assert (tight, hash(tight)) == (loose, hash(loose))
    assert tight.spans.tolist() != loose.spans.tolist()
    examples = [Example((tree,), "x") for tree in (tight, T("(A a)"), loose)]
    write_info(tmp_path, write_corpus(examples, "name", tmp_path))
    first, bare, last = (example.inputs[0] for example in open_corpus(tmp_path))
    assert bare.spans is None
    assert first.spans.tolist() == tight.spans.tolist()
    for kept in (last, pickle.loads(pickle.dumps(loose)), loose.replace(tags=loose.tags)):
        assert kept.spans.tolist() == loose.spans.tolist()
    without = [Example((each.inputs[0].replace(spans=None),), "x") for each in examples]
    assert corpus_in_memory(without, "name").fingerprint == open_corpus(tmp_path).fingerprint
    leaf = {"parents": [-1], "tags": ["A"], "node_words": ["a"], "relations": None}
    assert loose.replace(**leaf).spans is None


@pytest.mark.parametrize("spans", [[0, 1], [[2, 1]], [[-1, 1]], [[0.5, 1]], [[0, 1], [2]], "ab"])
def test_bad_spans_are_refused(spans):
    with pytest.raises(dt.InputError, match="spans must be 1 pairs"):
        dt.Tree([-1], ["A"], spans=spans)


def test_tree_sitter_parses_a_text_once(monkeypatch, caplog):
    real, asked = tree_sitter_parser.load_grammar("c"), []
    counting = SimpleNamespace(parse=lambda text: asked.append(text) or real.parse(text))
    monkeypatch.setattr(tree_sitter_parser, "load_grammar", lambda _: counting)
    dt.parse(["int a;", "int b;\nint f( {", "// nothing"], parser="tree-sitter:c")
    assert len(asked) == 3
    assert "<examples>:2: a syntax error (line 2" in caplog.text
