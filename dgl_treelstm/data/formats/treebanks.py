"""What treebanks put into Penn brackets besides tags and words."""

from __future__ import annotations

import re
from collections import Counter

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node, post_order
from dgl_treelstm.trees.phrases.label_sets import are_treebank_tags
from dgl_treelstm.trees.tree import UNTAGGED

_FUNCTIONS = (
    "ADV|NOM|DTV|LGS|PRD|PUT|SBJ|TPC|VOC|BNF|DIR|EXT|LOC|MNR|PRP|TMP|CLR|CLF|HLN|TTL"
    "|IMP|SEZ|UNF|ETC|OBJ|IO|PN|APP|CND|FRM|WH|SHORT|FOC|IJ|Q"
)
_ANNOTATED = re.compile(rf"(@?[A-Z]+)(?:[-=](?:{_FUNCTIONS}|[0-9]+))+")
_TRACE = re.compile(r"\*(T|ICH|RNR|EXP|exp|PRO|pro|con|arb|OP|op)\*(-[0-9]+)?|\*-[0-9]+")
#: In the treebanks that have ID nodes, nothing else is written so.
_STARRED = re.compile(r"\*(.*\*)?(-[0-9]+)?")
_SENTIMENT = re.compile(r"(.*?)\|sentiment=(-?[0-9]{1,9})(\|prob=.*)?")


def split_sentiments(lines: list[Line], root: Node, removed: Counter[str]) -> None:
    """Make targets of CoreNLP's ``NP|sentiment=3|prob=0.6``, if a tree's lines have such tags."""
    if any("|sentiment=" in line for _, line in lines[:2]):
        for node in post_order(root):
            if match := _SENTIMENT.fullmatch(node.tag):
                node.tag, node.target = match[1] or UNTAGGED, int(match[2])
                if match[3]:
                    removed["probabilities of sentiments"] += 1


def remove_identifier(root: Node, removed: Counter[str]) -> bool:
    """Remove the ``(ID …)`` that stands beside a sentence, and say if there was one."""
    beside = [c for c in root.children if c.tag == "ID" and not c.children]
    if root.tag not in ("", "ROOT", "TOP") or len(beside) != 1 or len(root.children) < 2:
        return False
    root.children.remove(beside[0])
    removed["ID nodes"] += 1
    return True


def _is_empty(node: Node, word: str, historical: bool) -> bool:
    """Whether a word marks an empty element, such as a trace."""
    if not historical:
        return bool(_TRACE.fullmatch(word))
    zero = word == "0" and not node.tag.startswith(("NUM", "CD"))
    return zero or node.tag == "CODE" or bool(_STARRED.fullmatch(word))


def is_from_treebank(root: Node) -> bool:
    """Whether its tags show that ``-1`` after one of them is an annotation, and not its name."""
    return are_treebank_tags(node.tag for node in post_order(root))


def remove_annotations(root: Node, removed: Counter[str], historical: bool) -> None:
    """Remove empty elements, function tags and indices from a treebank's tree.

    ``historical`` is the style of the Penn historical corpora, which has no ``-NONE-``.
    """
    nodes = post_order(root)
    if not any(node.word for node in nodes):
        return
    empty: set[Node] = set()
    for node in nodes:
        word, tag = node.word, node.tag
        if tag == "-NONE-" or (
            word and (historical or word[0] == "*") and _is_empty(node, word, historical)
        ):
            empty.add(node)
            removed["empty elements"] += 1
        elif empty and node.children:
            node.children = [child for child in node.children if child not in empty]
            if not node.children:
                empty.add(node)
        if ("-" in tag or "=" in tag) and (match := _ANNOTATED.fullmatch(tag)):
            node.tag = match[1]
            removed["function tags and indices"] += 1
    if root in empty:
        raise InputError("the tree holds only empty elements")
