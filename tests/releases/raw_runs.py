"""Tiny runs on raw input, which show that what a release stored keeps its way of reading.

With the release of format 3 first on the import path,
``python tests/releases/raw_runs.py tests/saved_models/more-of-v3`` stores those that are lacking.
"""

import contextlib
import json
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

import dgl_treelstm as dt

try:
    from .runs import stopped_after
except ImportError:
    from runs import stopped_after

SIZES = {"hidden_width": 3, "tag_width": 3, "word_width": 3, "epochs": 3, "learning_rate": 0.1}
CHILD_SUM = {"cell": "child-sum", "inputs": "words+tags"}
BINARY = CHILD_SUM | {"cell": "binary"}

BRACKETS = [
    "(AND (NOT (VAR a)) (VAR b))",
    "(AND (NOT (NOT (VAR a))) (VAR b))",
    "(ADD (REG-1 x) (REG-2 y))",
    "(ADD (REG-2 x) (REG-1 y))",
    "(S (NP-SBJ (PRP it)) (VP (VBD ran) (NP (-NONE- *))))",
    "(S (NP-SBJ-1 (DT a) (NN bus)) (VP (VBD ran)))",
]
PAGES = [
    "<P>Hi<BR/></P>",
    "<P>Hi<BR></P>",
    "<html><body><p>Hi <b>you</b></p></body></html> and more<br>",
    '<DIV t="caf&eacute;"><p t="tea">Hi you</p></DIV>',
    '<div t="tea"><p t="caf&eacute;">you<br></div>',
]
NEWICK = ["((a:1,b)c:3,d:4);", "((a,b:2)c,d:1):2;", "((a:0,b:0)c:5,d);", "(a:2,(b:1,d:3)c:1);"]
FORMS = [
    ("(Q (V go) (N rome))", "(city rome)"),
    ("(Q (V go) (N oslo))", "(city oslo)"),
    ("(Q (V size) (N rome))", "(size (city rome))"),
    ("(Q (V join) (N rome) (N oslo))", "(and (city rome) (city oslo))"),
]
QUESTIONS = ["(Q (V go) (N bern))", "(Q (V go) (N size))", "(Q (V size) (N oslo))"]


def plan_node(kind, cost, *children, **more):
    measured = {"Actual Total Time": cost / 7, "Actual Rows": cost % 3, "Actual Loops": 20}
    estimated = {"Startup Cost": 0.5, "Total Cost": cost, "Plan Rows": 5 * cost, "Plan Width": 8}
    below = {"Plans": list(children)} if children else {}
    return {"Node Type": kind} | estimated | measured | more | below


def scan(cost, condition, role="Outer", *children, table="orders", **more):
    named = {"Relation Name": table, "Alias": table, "Parent Relationship": role}
    return plan_node("Seq Scan", cost, *children, Filter=condition, **named, **more)


def plans():
    first = scan(4, "(total > 5)", "InitPlan", **{"Subplan Name": "InitPlan 1 (returns $0)"})
    each = scan(6, "(id = orders.cid)", "SubPlan", table="people", **{"Subplan Name": "SubPlan 1"})
    series = {"Function Name": "generate_series", "Alias": "g", "Parent Relationship": "Inner"}
    series = plan_node("Function Scan", 3, Filter="(g > 5)", **series)
    roots = [
        scan(10, "((a > 1) AND ((b > 2) OR (c > 3)))"),
        scan(10, "((a > 1) OR ((b > 2) AND (NOT (c > 3))))"),
        scan(20, "(EXTRACT(year FROM placed) > '2021'::numeric)"),
        scan(25, "((placed > '2021-06-01'::date) AND ((total - cid) > 900))"),
        plan_node("Aggregate", 40, scan(30, "(total > 900)"), Filter="(sum(total) > 12000)"),
        plan_node("Nested Loop", 90, scan(10, "(a > 4)"), scan(8, "(total > $0)", "Inner", first)),
        scan(70, "(total > (SubPlan 1))", "Outer", each),
        plan_node("Nested Loop", 50, scan(12, "(b > 7)"), series),
    ]
    return [[{"Plan": root, "Execution Time": 3.0 + 2 * n}] for n, root in enumerate(roots)]


def listed_features():
    """Plain lists, with a value that is missing and a node that has none."""
    leaves = [{"features": [1, 2]}, {}, {"features": [4, None]}, {"features": [3, 7]}, {}]
    return [
        {"tag": "r", "features": [n, 5 - n], "children": [{"tag": "a"} | leaf, {"tag": "b"}]}
        for n, leaf in enumerate(leaves)
    ]


def unix_times():
    start = 1_700_000_000
    spans = [(0, 1), (10, 20), (500, 59), (100_000, 300), (3_000_000, 7000)]
    return [
        {"tag": "job", "features": {"start": start + at, "end": start + at + length}}
        | {"children": [{"tag": "step", "features": {"start": start + at}}]}
        for at, length in spans
    ]


class Weighed(nn.Module):
    """A user's own task."""

    inputs = ("tree",)
    targets = ("weight",)
    select = "error"
    lower_is_better = ("error",)

    def __init__(self, *, width):
        super().__init__()
        self.weigh = nn.Linear(width, 1)

    def loss(self, tree, weight):
        return (self.weigh(tree.vectors)[:, 0] - torch.tensor(weight)).square().mean()

    def predict(self, tree):
        return [{"weight": each} for each in self.weigh(tree.vectors)[:, 0].tolist()]

    def metrics(self, rows, weight):
        pairs = zip(rows, weight, strict=True)
        return {"error": sum(abs(row["weight"] - each) for row, each in pairs)}


@dataclass
class Run:
    """A model's training data, as the rows of a JSON table, and the inputs that it is asked."""

    task: Any
    rows: list
    inputs: list
    settings: dict = field(default_factory=dict)
    #: The inputs are also asked as the lines of a file with this name.
    file: str = ""

    def fit(self, **options):
        head = {} if self.task in ("reconstruct", "translate", "retrieve", Weighed) else HEAD
        settings = SIZES | head | self.settings | {"device": "cpu"} | options
        table = Path("train.jsonl")
        table.write_text("".join(json.dumps(row) + "\n" for row in self.rows))
        return dt.fit(self.task, table, table, **settings)

    def sources(self):
        found = {"values": self.inputs}
        if self.file:
            lines = (each if isinstance(each, str) else json.dumps(each) for each in self.inputs)
            found["file"] = Path(self.file)
            found["file"].write_text("\n".join(lines) + "\n")
        return found

    def answers(self, model):
        """It writes a file in the current folder, as ``fit`` does."""
        limit = {"max_nodes": 9} if self.task in ("reconstruct", "translate") else {}
        return {
            name: {"rows": model.predict(data, **limit), "vectors": model.embed(data).tolist()}
            for name, data in self.sources().items()
        }


def labelled(inputs, column="label", values=("a", "b")):
    return [{"tree": each, column: values[n % len(values)]} for n, each in enumerate(inputs)]


def on(task, inputs, file, settings=None, column="label", values=("a", "b")):
    return Run(task, labelled(inputs, column, values), inputs, settings or {}, file)


def scored(inputs, file, **settings):
    return on("regress", inputs, file, settings, "score", (1.5, 20, 59, 7, 3))


def translation(**settings):
    rows = [{"source_tree": source, "target_tree": target} for source, target in FORMS]
    settings |= {"targets": "trees", "copy": True, "epochs": 25, "hidden_width": 6}
    return Run("translate", rows, QUESTIONS, settings, "asked.txt")


HEAD = {"head_width": 3}
PAIRS = list(zip(BRACKETS, BRACKETS[::-1], strict=True))
TAGGED = [
    {"parents": [1, 2, 4, 4, -1], "tags": ["VAR", "NOT", "NOT", "REG-1", "AND"]}
    | {"words": ["a", None, None, "x", None], "targets": list(targets)}
    for targets in ("ababa", "abbba")
]
RUNS = {
    "classify": on("classify", BRACKETS, "asked.txt"),
    "classify-by-cell": on("classify", BRACKETS, "asked.txt", CHILD_SUM),
    "classify-by-binary-cell": on(
        "classify", BRACKETS, "asked.txt", CHILD_SUM | {"cell": "binary"}
    ),
    "spelt-labels": on("classify", BRACKETS, "", values=("1", "1,000", "Am", "AM", "x")),
    "multi-label": on(
        "classify", BRACKETS, "asked.txt", {"multi_label": True}, values=(["a"], ["a", "b"], ["c"])
    ),
    "match": Run(
        "match",
        [{"tree_a": a, "tree_b": b, "label": "ab"[n % 2]} for n, (a, b) in enumerate(PAIRS)],
        PAIRS,
    ),
    "tag": Run("tag", TAGGED, BRACKETS, file="asked.txt"),
    "retrieve": on("retrieve", BRACKETS, "asked.txt", {"detectors": 8, "vector_width": 4}),
    "reconstruct": Run("reconstruct", [{"tree": each} for each in BRACKETS], BRACKETS),
    "translate": translation(),
    "own-task": on(Weighed, BRACKETS, "asked.txt", column="weight", values=(0.5, 2.0)),
    "plans": Run("regress", plans(), plans(), {"interval": 0.5}, "asked.jsonl"),
    "html": on("classify", PAGES, "asked.html", CHILD_SUM),
    "html-attributes": on("classify", PAGES, "asked.html", CHILD_SUM | {"keys": {"text": "t"}}),
    "newick": scored(NEWICK, "asked.nwk"),
    "listed-features": scored(listed_features(), "asked.jsonl"),
    "unix-times": scored(unix_times(), "asked.jsonl"),
}
EXPORTED = ("classify", "plans", "newick", "unix-times")
#: Each was stopped within its second epoch.
STOPPED = ("classify", "plans", "newick")
STOPPED_SETTINGS = {"batch_size": 2}


def searched(index):
    found = [row["matches"] for row in index.search(BRACKETS, top=len(BRACKETS))]
    scores = [{str(match["line"]): match["score"] for match in matches} for matches in found]
    return {"scores": scores, "vectors": index.vectors.tolist(), "last": index[len(index) - 1]}


def collator_trees():
    texts = (*BRACKETS[:2], "(ADD (REG x) (REG y))", "(OR (NOT (VAR z)) (A a) (B))")
    return [dt.Tree.from_brackets(each) for each in texts]


def collated(collator):
    batch = collator(collator_trees())
    trees = [tree.to_brackets() for tree in batch.trees]
    return {"trees": trees} | {name: ids.tolist() for name, ids in batch.data.items()}


def _write(path, answers):
    path.write_text(json.dumps(answers) + "\n")


def _tidy(folder, *drop):
    for name in (".lock", "log.csv", *drop):
        (folder / name).unlink(missing_ok=True)


def _store_model(name, out):
    run = RUNS[name]
    model = run.fit(out=out)
    _write(out / "expected.json", run.answers(model))
    _tidy(out, "checkpoint.safetensors")
    if name in EXPORTED:
        model.export(out / "exported.onnx")
        _write(out / "expected-of-export.json", run.answers(dt.load(out / "exported.onnx")))
    if name == "retrieve":
        model.folder = None  # The index would record its path.
        index = dt.Index.build(model, BRACKETS, out / "brackets.index")
        _write(out / "expected-of-index.json", searched(index))


def _store_stopped(name, out):
    run = RUNS[name]
    whole = run.fit(**STOPPED_SETTINGS)
    with stopped_after(len(run.rows) // 2 + 1):
        try:
            run.fit(out=out, **STOPPED_SETTINGS)
        except KeyboardInterrupt:
            _write(out / "expected.json", run.answers(whole))
            _tidy(out, "config.json", "model.safetensors", "vocabularies.json", "metrics.json")


def _store(saved):
    for name in RUNS:
        if not (saved / name).exists():
            _store_model(name, saved / name)
    for name in STOPPED:
        if not (saved / f"stopped-{name}").exists():
            _store_stopped(name, saved / f"stopped-{name}")
    if not (out := saved / "collator").exists():
        out.mkdir()
        collator = dt.Collator.from_trees(collator_trees()[:3])
        collator.save(out / "collator.json")
        _write(out / "expected.json", collated(collator))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _store(target)
