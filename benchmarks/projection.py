"""Bracket F1 of trees projected from spaCy, against SNLI's and GUM's parses.

Both sides are compared before binarisation, on the reference's tokens, without punctuation,
one-word spans and the ROOT bracket. A unary chain counts once for each distinct label.
"""

from __future__ import annotations

import argparse
import re
from collections import Counter
from pathlib import Path

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.tagging import spans

PUNCTUATION = {".", ",", ":", "``", "''", "-LRB-", "-RRB-", "HYPH", "NFP"}
Bracket = tuple[int, int, str]


def brackets(tree: dt.Tree, words_before: list[int]) -> set[Bracket]:
    found = {
        (words_before[first], words_before[end], tag)
        for (first, end), tag in zip(spans(tree), tree.tags, strict=True)
    }
    return {(first, end, tag) for first, end, tag in found if end - first > 1 and tag != "ROOT"}


def both_brackets(reference: dt.Tree, result: dt.Tree) -> tuple[set[Bracket], set[Bracket]]:
    words_before = [0]
    for node in reference.word_nodes:
        words_before.append(words_before[-1] + (reference.tags[node] not in PUNCTUATION))
    return brackets(reference, words_before), brackets(result, words_before)


def bracket_f1(references: list[dt.Tree]) -> dict[str, float]:
    counts: Counter[tuple[str, str]] = Counter()
    for reference, result in zip(
        references, dt.parse([tree.words for tree in references], binarize=False), strict=True
    ):
        pair = both_brackets(reference, result)
        for name, width in (("unlabelled", 2), ("labelled", 3)):
            wanted, found = ({bracket[:width] for bracket in side} for side in pair)
            counts[name, "shared"] += len(wanted & found)
            counts[name, "all"] += len(wanted) + len(found)
    return {
        name: 200 * counts[name, "shared"] / counts[name, "all"]
        for name in ("unlabelled", "labelled")
    }


def references(data: Path, split: str) -> dict[str, list[dt.Tree]]:
    premises = dt.read_trees(dt.datasets.snli(data)[split], tree_column="sentence1_parse")
    section = (data / "gum" / "splits.md").read_text().split(f"## {split}\n")[1].split("##")[0]
    documents = (data / "gum" / "const" / f"{name}.ptb" for name in re.findall(r"GUM_\w+", section))
    return {
        "SNLI": list(dict.fromkeys(premises)),
        "GUM": [tree for path in documents if path.exists() for tree in dt.read_trees(path)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds snli/ and gum/")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    arguments = parser.parse_args()
    for name, trees in references(arguments.data_dir, arguments.split).items():
        scores = bracket_f1(trees)
        print(
            f"{name} {arguments.split}, {len(trees)} trees: "
            f"{scores['unlabelled']:.1f} unlabelled, {scores['labelled']:.1f} labelled"
        )


if __name__ == "__main__":
    main()
