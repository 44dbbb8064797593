"""From explained examples to the values that a page's template and its script take."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np

from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .captions import caption_parts, number, shortened
from .pages import render

_TABLE_ROWS = 60
#: How many causes are listed for a prediction and against it, and the least share that counts.
_FOR, _AGAINST, _LEAST = 4, 2, 0.005

View = dict[str, Any]


def tree_data(tree: Tree) -> View:
    """What ``tree.js`` draws."""
    return {
        "parents": tree.parents.tolist(),
        "tags": tree.tags,
        "words": tree.node_words,
        "positions": tree.positions,
        "relations": tree.relations,
        "bags": tree.bags,
    }


def _name(tree: Tree, node: int) -> str:
    tag, word = tree.tags[node], tree.node_words[node]
    return tag if word is None else word if tag == UNTAGGED else f"{tag} {word}"


def _place(file: str | None, line: int | None) -> str:
    if file is None:
        return f"example {line or ''}".strip()
    return file if line is None else f"{file}, line {line}"


def side_view(example: Any, side: int) -> View:
    """One tree of an `Explained`, with its text."""
    tree, text = example.trees[side], example._text(side)
    data = tree_data(tree) | {"lines": example._lines(side)}
    view = {"data": data, "rows": {}, "is_code": bool(text and text.is_code)}
    view["place"] = _place(
        *example._other if side and example._other else (example.file, example.line)
    )
    view["excerpt"] = f"{_name(tree, -1)}, {len(tree)} nodes"
    if text:
        first, last = text.extent
        shown = text.text[first:last]
        view["rows"] = text.rows(tree)
        view["excerpt"] = next(iter(shown.strip().splitlines()), "")
        if text.spans is not None:
            data |= {"text": shown, "spans": (text.spans - first).tolist()}
    return view


def _values(prediction: Row | None, true: Row) -> list[tuple[str, str, str]]:
    """The name, and the predicted and true value, of each of a node's targets."""
    predicted = (prediction or {}).get("values", {})
    return [
        (name, number(predicted.get(name, "")), number(true.get(name, "")))
        for name in predicted | true
    ]


def decisions_view(example: Any) -> View:
    magnitude, sides = example._magnitude, []
    for side, shares in enumerate(example.shares):
        sides.append(view := side_view(example, side))
        own, rows = example.attributions[side] / magnitude, example.subtrees[side]
        truths = example._truths(side) or [{}] * len(own)
        features = example._features(side)
        view["own"] = own.tolist()
        view["data"] |= {
            "own": own.round(5).tolist(),
            "shares": shares.round(4).tolist(),
            "predictions": [row and caption_parts(row, example._is_built_in) for row in rows],
            "scaling": example._scaling(side),
            "values": [
                _values(row if example._is_built_in else None, true)
                for row, true in zip(rows, truths, strict=True)
            ],
            "features": features
            and [
                [(name, number(x["value"]), round(x["share"], 4)) for name, x in node.items()]
                for node in features
            ],
        }
        view["shares"] = {line.line: line.share for line in example.lines if line.tree == side}
    causes = _causes(example, sides)
    for view in sides:  # The colours in a text are relative, since a long one has no large share.
        for key, values in (("word_scale", view["own"]), ("line_scale", view["shares"].values())):
            view[key] = (not example._is_faint) / max(0.02, 0, *map(abs, values)) * 0.8
    true = (example._truths(0) or [{}])[-1].get("target") if len(sides) == 1 else None
    return {
        "sides": sides,
        "true": None if "tree" in example.prediction else true,
        "causes": [cause for cause in causes[:_FOR] if cause["share"] > _LEAST]
        + [cause for cause in causes[::-1][:_AGAINST] if cause["share"] < -_LEAST],
        "data": {"trees": [view["data"] for view in sides], "faint": example._is_faint},
    }


def _causes(example: Any, sides: list[View]) -> list[View]:
    """Of a program its lines, of a plan its nodes' features, and otherwise the nodes."""
    causes = []

    def add(side: int, node: int, text: str, share: float, line: int | None = None) -> None:
        causes.append({"side": side, "node": node, "text": text, "share": share, "line": line})

    if len(lines := example.lines) > len(sides):
        for line in lines[:_FOR] + lines[_FOR:][-_AGAINST:]:
            numbers = np.array(sides[line.tree]["data"]["lines"])
            own = example.attributions[line.tree] * np.sign(line.share)
            node = int(np.where(numbers == line.line, own, -np.inf).argmax())
            add(line.tree, node, line.text, line.share, line.line)
        return causes
    for side, node, tag, word, share in example.causes:
        data, name = sides[side]["data"], _name(example.trees[side], node)
        if data["features"]:
            for feature, value, part in data["features"][node]:
                add(side, node, f"{name}: {feature} {value}", part)
            add(side, node, name, share - sum(part for *_, part in data["features"][node]))
        elif word is None and "spans" in data:
            add(side, node, f"{tag}: {data['text'][slice(*data['spans'][node])]}", share)
        else:
            add(side, node, word or tag, share)
    return sorted(causes, key=lambda cause: -cause["share"])


def page_of(explanation: Any) -> str:
    examples = explanation.examples
    views = [example._view() for example in examples]
    trees = [tree for view in views for tree in view["data"]["trees"]]
    labels = (x for tree in trees for row in tree.get("predictions", ()) if row for x in row[0])
    names = chain(labels, *(tree[key] for tree in trees for key in ("tags", "words")))
    data: View = {
        "examples": [view["data"] for view in views],
        "short": list(shortened(filter(None, names)).items()),
    }
    inner = [
        scaling[tree.child_counts > 0]
        for example in examples
        for tree, scaling in zip(example.trees, example.scaling, strict=False)
    ]
    if inner:
        rows = np.concatenate(inner)
        data |= {"width": rows.shape[1], "neuron": int(rows.std(0).argmax()) if len(rows) else 0}
    template, title = examples[0]._page
    return render(
        template,
        title=title,
        data=data,
        explanation=explanation,
        examples=list(zip(examples, views, strict=True)),
        skipped=[(_place(row["file"], row["line"]), row["error"]) for row in explanation.skipped],
        groups=explanation.table[:_TABLE_ROWS],
    )
