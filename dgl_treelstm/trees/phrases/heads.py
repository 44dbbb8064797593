"""Which child is the head of a Penn Treebank phrase, over Penn, Chinese or universal tags."""

from __future__ import annotations

from collections.abc import Sequence

_VERBS = "TO MD VBD VBN VBZ VB VBG VBP VV VA VC VE AUX VERB"
_NOUNS = "NN NNS NNP NNPS NML NX POS NR NT NOUN PROPN"
_CLAUSE = (False, ["VP", "S SINV SQ", "SBAR", "ADJP", "NP"])

#: phrase -> (search from the right?, groups of tags in order of preference)
_RULES: dict[str, tuple[bool, list[str]]] = {
    "ROOT": _CLAUSE,
    "S": _CLAUSE,
    "SINV": (False, [_VERBS, "VP", "S SINV"]),
    "SQ": (False, [_VERBS, "VP", "SQ"]),
    "SBAR": (False, ["WHNP WHPP WHADVP WHADJP IN DT SCONJ", "S SQ SINV SBAR"]),
    "SBARQ": (False, ["SQ", "S SINV SBARQ"]),
    "VP": (False, [_VERBS, "VP", "ADJP", "NP"]),
    "NP": (True, [_NOUNS]),
    "NML": (True, [_NOUNS]),
    "WHNP": (True, [_NOUNS]),
    "PP": (False, ["IN TO VBG VBN RP P ADP SCONJ", "PP"]),
    "WHPP": (False, ["IN TO ADP"]),
    "ADJP": (True, ["JJ JJR JJS VBN VBG ADJ", "ADJP"]),
    "WHADJP": (True, ["JJ ADJ", "ADJP"]),
    "ADVP": (True, ["RB RBR RBS ADV", "ADVP"]),
    "WHADVP": (True, ["WRB"]),
    "QP": (True, ["CD NUM"]),
}


def find_head(tag: str, children: Sequence[str]) -> int:
    """The index of a phrase's head, given the phrase's tag and those of its children.

    Where no rule applies, it is the first child with the same tag, or else the child at the edge.
    """
    tag = tag.lstrip("@")
    from_right, groups = _RULES.get(tag, (False, []))
    order = range(len(children))[:: -1 if from_right else 1]
    for group in groups:
        wanted = group.split()
        for index in order:
            if children[index] in wanted:
                return index
    return children.index(tag) if tag in children else order[0]
