import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
from hypothesis import strategies

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.spacy_models import installed_model
from dgl_treelstm.training.inference.calls import inference
from dgl_treelstm.trees.generators import random_parse
from dgl_treelstm.trees.nodes import Node, freeze
from dgl_treelstm.trees.writing import to_object

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
ENGINES = ["prop_nodes", "planned", "fused"]
GENERAL_ENGINES = ENGINES[:2]

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")
needs_english = pytest.mark.skipif(not installed_model("en"), reason="no English spaCy model")
needs_chinese = pytest.mark.skipif(not installed_model("zh"), reason="no Chinese spaCy model")

TINY = {"hidden_width": 8, "tag_width": 4, "word_width": 6, "epochs": 2}
T = dt.Tree.from_brackets


def flags(**settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def parses(count=8, longest=9, seed=0, most=2, least=2):
    """Generated sentences with many tags of a treebank's kind, the first of them a single word."""
    rng = random.Random(seed)
    trees = [
        random_parse(rng.randint(2, longest) if n else 1, rng, most, least) for n in range(count)
    ]
    kinds = {"T": "NN", "P": "NP"}
    return [tree.replace(tags=[f"{kinds[tag[0]]}-{tag}" for tag in tree.tags]) for tree in trees]


def examples(task, count=40, seed=0):
    """Learnable examples: the label says whether the first word is "yes"."""
    rows = []
    for number, tree in enumerate(parses(count, 6, seed)):
        word = ("no", "yes")[number % 2]
        tree = tree.replace(node_words=[word, *tree.node_words[1:]])
        other = T(f"(S (A {word}) (B {word}))")
        by_task = {
            "classify": (tree, word),
            "retrieve": (tree, word),
            "match": (tree, other, word),
            "regress": (tree, number % 2 * 3.5),
            "tag": tree.replace(targets=[word] * len(tree)),
        }
        rows.append((by_task | {"reconstruct": tree, "translate": (tree, other)})[task])
    return rows


def as_jsonl(task, rows):
    if task == "tag":
        return "".join(json.dumps(to_object(tree)) + "\n" for tree in rows)
    names = {
        "classify": ["tree", "label"],
        "retrieve": ["tree", "label"],
        "match": ["tree_a", "tree_b", "label"],
        "regress": ["tree", "score"],
        "reconstruct": ["tree"],
        "translate": ["source_tree", "target_tree"],
    }[task]
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    return "".join(
        json.dumps(dict(zip(names, row, strict=True)), default=dt.Tree.to_brackets) + "\n"
        for row in rows
    )


def training_batches(model, rows):
    """What the loop would give the model's loss."""
    run = inference(model, len(rows))
    return run.runner.batcher.collate(
        next(run.prepared_batches(rows, run.needs(True))), labelled=True
    )


def tensors_in(path):
    return safetensors.torch.load(path.read_bytes())


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def process_options():
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    return {"env": os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}, "text": True}


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=300, **process_options() | options)


def tree_strategy(tags=None, words=None):
    tags = strategies.sampled_from(["S", "NP", "VP", "NN", "VB"]) if tags is None else tags
    words = strategies.sampled_from("abc") if words is None else words
    leaves = strategies.tuples(tags, words, strategies.just([]))
    nested = strategies.recursive(
        leaves,
        lambda inner: strategies.tuples(
            tags, strategies.none(), strategies.lists(inner, min_size=1, max_size=5)
        ),
        max_leaves=12,
    )

    def build(item):
        return Node(item[0], [build(child) for child in item[2]], item[1])

    return nested.map(lambda item: freeze(build(item)))


def triples(count=40, seed=0):
    """Examples for ``Ranked``: the second tree starts with the same word as the first."""
    trees = [tree for tree, _ in examples("classify", count + 2, seed)]
    return [(trees[n], trees[n + 2], trees[n + 1], 1 + n % 3 / 2) for n in range(count)]
