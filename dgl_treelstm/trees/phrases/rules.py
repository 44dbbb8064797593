"""How a head word and its dependents' phrases make one Penn-style phrase.

The rules read spaCy's English and Chinese relations and those of Universal Dependencies, over
Penn, Chinese Treebank or universal part-of-speech tags.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dgl_treelstm.trees.nodes import Node

_CATEGORIES = {
    "VP": "VB VBD VBG VBN VBP VBZ MD VV VA VC VE VERB AUX",
    "ADJP": "JJ JJR JJS ADJ",
    "ADVP": "RB RBR RBS WRB RP AD ADV",
    "PP": "IN TO P ADP SCONJ",
    "INTJ": "UH IJ INTJ",
}
_CATEGORY = {tag: phrase for phrase, tags in _CATEGORIES.items() for tag in tags.split()}
_SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
_AUXILIARIES = {"aux", "auxpass", "cop"}
_NOMINALS = {"nsubj", "nsubjpass", "dobj", "obj", "iobj", "pobj", "attr", "appos", "npadvmod"}
_FUNCTION_WORDS = _AUXILIARIES | {"punct", "cc", "preconj", "mark", "case", "neg", "det", "predet"}
_PREMODIFIERS = {"amod", "compound", "nummod", "nmod", "quantmod", "flat", "fixed", "poss"}
_WH_TAGS = {"WDT", "WP", "WP$", "WRB"}


@dataclass(slots=True)
class Phrase:
    """What a word and its descendants hand to the word's head: usually one node."""

    nodes: list[Node]
    relation: str
    head: Node
    has_subject: bool = False

    @property
    def is_word(self) -> bool:
        """Whether the phrase ends in its head word, bare or alone under one node."""
        node = self.nodes[-1]
        return node is self.head or node.children == [self.head]

    @property
    def is_wh(self) -> bool:
        """Whether it begins with a question phrase, such as "which book"."""
        return self.nodes[0].tag.startswith("WH")


Phrases = list[Phrase]


def category(tag: str) -> str:
    """The phrase that a word with this tag heads."""
    return _CATEGORY.get(tag, "NP")


def build_phrase(head: Node, relation: str, left: Phrases, right: Phrases) -> Phrase:
    """Make the phrase of a head word from the phrases of its dependents.

    ``relation`` is the word's to its own head. ``left`` and ``right`` are the dependents on each
    side, in the order of the sentence. The rules remove each from its list as they place it.
    """
    relation = relation.split(":")[relation in ("nmod:poss", "acl:relcl", "compound:prt")]
    if not left and not right and _stays_a_word(head, relation):
        return Phrase([head], relation, head)
    lead = (
        _take(left, _leading(left, lambda p: p.relation in ("cc", "punct")))
        if relation == "conj"
        else []
    )
    kind = category(head.tag)
    has_subject = any(p.relation in _SUBJECTS for p in left + right)
    if kind == "VP" and relation in ("prep", "agent"):
        kind = "PP"
    if kind == "VP" and (relation in _PREMODIFIERS or relation == "acomp"):
        kind = "ADJP"
    if kind != "VP" and relation in _NOMINALS and head.tag != "WRB":
        kind = "NP"
    if kind == "VP":
        nodes = [_clause(head, relation, left, right)]
    elif has_subject or any(p.relation == "cop" for p in left):
        outer = _take(left, _last(left, lambda p: p.relation in _SUBJECTS | _AUXILIARIES) + 1)
        own = _leading(
            right,
            lambda p: (
                p.relation not in ("punct", "advcl", "parataxis")
                and not (p.relation == "conj" and p.has_subject)
            ),
        )
        predicate = _non_clause(head, kind, "attr", left, _take(right, own))
        nodes = [_clause(_one("NP", predicate), relation, outer, right, verbless=True)]
    else:
        nodes = _non_clause(head, kind, relation, left, right)
    return Phrase(_nodes(lead) + nodes, relation, head, has_subject)


def _stays_a_word(head: Node, relation: str) -> bool:
    """Whether a word without dependents gets no phrase of its own, as a determiner does not."""
    if head.tag in _WH_TAGS and relation not in ("det", "poss"):
        return False
    if relation == "poss":
        return head.tag in ("PRP$", "WP$", "PRON")
    if relation == "nmod":
        return head.tag not in ("PRP", "PRON")
    return relation in _FUNCTION_WORDS | _PREMODIFIERS


def _nodes(phrases: Sequence[Phrase]) -> list[Node]:
    return [node for phrase in phrases for node in phrase.nodes]


def _one(tag: str, nodes: list[Node]) -> Node:
    """The only node, or a new one with this tag over several."""
    return nodes[0] if len(nodes) == 1 else Node(tag, nodes)


def _take(phrases: Phrases, count: int) -> Phrases:
    """Remove the first ``count`` phrases from the list, and return them."""
    taken, phrases[:count] = phrases[:count], []
    return taken


def _leading(phrases: Phrases, test: Callable[[Phrase], bool]) -> int:
    """How many phrases pass the test before one fails."""
    return next((i for i, phrase in enumerate(phrases) if not test(phrase)), len(phrases))


def _last(phrases: Phrases, test: Callable[[Phrase], bool]) -> int:
    """The index of the last phrase that passes the test, or -1."""
    return max((i for i, phrase in enumerate(phrases) if test(phrase)), default=-1)


def _cut_tail(right: Phrases, starts: Callable[[Phrase], bool]) -> Phrases:
    """Remove the phrases from the first that ``starts`` accepts, with the punctuation before it."""
    at = _leading(right, lambda phrase: not starts(phrase))
    while at and right[at - 1].relation in ("punct", "cc"):
        at -= 1
    tail, right[at:] = right[at:], []
    return tail


def _conjuncts(tag: str, tail: Phrases) -> list[Node]:
    """The nodes of later conjuncts. spaCy chains them; a treebank makes them siblings."""
    nodes: list[Node] = []
    for phrase in tail:
        *lead, last = phrase.nodes
        chained = phrase.relation == "conj" and last.tag == tag and _is_coordination(last)
        nodes += [*lead, *(last.children if chained else [last])]
    return nodes


def _is_coordination(node: Node) -> bool:
    """Whether the node joins phrases of its own kind with a word such as "and"."""
    children = node.children
    return (
        len(children) > 2
        and children[0].tag == node.tag
        and any(c.tag in ("CC", "CCONJ") for c in children)
    )


def _non_clause(head: Node, kind: str, relation: str, left: Phrases, right: Phrases) -> list[Node]:
    """The phrase of this ``kind`` for a head that is no verb, under a PP if it has a case."""
    closing = _cut_tail(right, lambda _: False)
    markers = _take(left, _last(left, lambda p: p.relation in ("case", "mark")) + 1)
    if relation == "nummod" or relation == "quantmod":
        kind = "QP"
    if kind == "NP":
        node = _noun_phrase(head, left, right)
    else:
        node = _modifier_phrase(head, kind, left, right)
    if markers:
        node = Node("WHPP" if node.tag == "WHNP" else "PP", [*_nodes(markers), node])
    if relation == "prt" and not left and not right:
        node.tag = "PRT"
    if relation == "root" or (closing and left and left[0].relation == "punct"):
        node.children += _nodes(closing)
        closing = []
    flat = relation in ("compound", "flat", "fixed") or (
        relation == "nmod" and not markers and kind == "NP"
    )
    return (node.children if flat else [node]) + _nodes(closing)


def _noun_phrase(head: Node, left: Phrases, right: Phrases) -> Node:
    """An NP: a flat base around the noun, then later modifiers, then conjuncts, each one higher."""
    inside = _take(
        right,
        _leading(right, lambda p: p.relation in ("case", "flat", "compound", "nummod", "fixed")),
    )
    base = [*_nodes(left), head, *_nodes(inside)]
    is_wh = base[0].tag in _WH_TAGS or base[0].tag.startswith("WH")
    node = Node("WHNP" if is_wh else "NP", base)
    tail = _cut_tail(right, lambda p: p.relation == "conj")
    if right:
        node = Node(node.tag, [node, *_nodes(right)])
    if not tail:
        return node
    after = _take(tail, _last(tail, lambda p: p.relation == "conj") + 1)
    conjuncts = _conjuncts("NP", after)
    if not right and all(_is_bare(n) for n in conjuncts):
        node.children += [leaf for n in conjuncts for leaf in n.children or [n]]
    else:
        node = Node(node.tag, [node, *conjuncts])
    return Node(node.tag, [node, *_nodes(tail)]) if tail else node


def _is_bare(node: Node) -> bool:
    """A word, a one-word phrase, or a flat coordination of words."""
    children = node.children
    flat = not any(child.children for child in children)
    return flat and (len(children) <= 1 or any(child.tag in ("CC", "CCONJ") for child in children))


def _modifier_phrase(head: Node, kind: str, left: Phrases, right: Phrases) -> Node:
    """A phrase that is neither a noun's nor a verb's, such as an ADJP, an ADVP or a PP."""
    tail = _cut_tail(right, lambda p: p.relation == "conj")
    before = [
        n
        for p in left
        for n in ([p.head] if p.is_word and kind != "PP" and len(p.nodes) == 1 else p.nodes)
    ]
    parts = [*before, head, *_nodes(right)]
    first = parts[0].tag
    if first in _WH_TAGS or (kind == "PP" and parts[-1].tag == "WHNP"):
        kind = "WH" + kind if kind in ("ADJP", "ADVP", "PP") else kind
    elif kind == "PP" and right and right[-1].has_subject:
        kind = "SBAR" if parts[-1].tag == "S" else kind
    node = Node(kind, parts)
    if not tail:
        return node
    conjuncts = _conjuncts(kind, tail)
    if len(parts) == 1 and all(_is_bare(n) for n in conjuncts):
        return Node(kind, [head, *(leaf for n in conjuncts for leaf in n.children or [n])])
    return Node(kind, [node, *conjuncts])


def _clause(
    head: Node, relation: str, left: Phrases, right: Phrases, verbless: bool = False
) -> Node:
    """A clause, such as an S or an SBAR: what introduces it, its subject, and its verb phrase.

    In a ``verbless`` one, ``head`` is the phrase after a copula, as "red" in "it is red".
    """
    closing = _cut_tail(right, lambda _: False)
    clauses = _cut_tail(right, lambda p: p.relation in ("conj", "parataxis") and p.has_subject)
    verbs = _cut_tail(right, lambda p: p.relation == "conj")
    embedded = relation not in ("root", "conj", "parataxis")
    asks = any(p.head.word == "?" for p in closing)

    for phrase in left:  # A clause before its verb, as in a quotation, is no SBAR.
        if (
            phrase.relation == "ccomp"
            and len(phrase.nodes[-1].children) == 1
            and phrase.nodes[-1].tag == "SBAR"
        ):
            phrase.nodes[-1:] = phrase.nodes[-1].children
    subject = _last(left, lambda p: p.relation in _SUBJECTS)
    outer = _take(left, subject + 1)
    inverted = any(p.relation in _AUXILIARIES for p in outer)
    first_auxiliary = _leading(left, lambda p: p.relation not in _AUXILIARIES)
    outer += _take(left, first_auxiliary)

    wh = _last(outer, lambda p: p.is_wh) if embedded or asks or inverted else -1
    copula_first = (
        not inverted
        and not embedded
        and not verbless
        and (asks or wh >= 0)
        and _is_be(head)
        and not left
        and subject <= wh
    )
    if copula_first:
        predicate = [head, *_nodes(right + verbs)]
    else:
        predicate = [_verb_phrase(head, left, right, verbs, verbless)]
    introducers = _take(outer, max(wh, _last(outer, lambda p: p.relation == "mark")) + 1)
    is_question = not embedded and (inverted or copula_first or wh >= 0)
    node = Node("SQ" if is_question else "S", _nodes(outer) + predicate)
    reduced = relation in ("acl", "conj") and subject < 0 and not introducers
    if reduced and not (
        relation == "acl" and predicate[0].children and predicate[0].children[0].tag == "TO"
    ):
        node = (
            Node("VP", _nodes(outer) + predicate[0].children) if predicate[0].tag == "VP" else node
        )
    if introducers:
        gerund = head.tag == "VBG" and subject < 0 and wh < 0 and not left  # "while standing"
        tag = "PP" if gerund else "SBARQ" if is_question and wh >= 0 else "SBAR"
        node = Node(tag, [*_nodes(introducers), node])
    elif (
        relation in ("relcl", "ccomp")
        and (subject >= 0 or relation == "relcl")
        and not verbless
        and not _is_small(head, left)
    ):
        node = Node("SBAR", [node])
    if clauses:
        node = Node(node.tag, [node, *_conjuncts(node.tag, clauses)])
    node.children += _nodes(closing)
    return node


def _is_be(head: Node) -> bool:
    return (head.word or "").lower() in ("is", "are", "was", "were", "'s", "am", "'re")


def _is_small(head: Node, auxiliaries: Phrases) -> bool:
    """A complement without a finite verb, as in "saw him *leave*"."""
    return head.tag in ("VB", "VBG", "VBN") and all(p.head.tag == "TO" for p in auxiliaries)


def _verb_phrase(head: Node, left: Phrases, right: Phrases, verbs: Phrases, verbless: bool) -> Node:
    """Nest one VP for each auxiliary in ``left`` around the verb and its complements."""
    parts = [head, *_nodes(right)]
    node = _one("VP", parts) if verbless and not left else Node("VP", parts)
    # A conjunct shares the auxiliaries unless it is finite or has one of its own.
    shares = bool(left) and all(
        p.head.tag == head.tag and _starts_with_head(p) for p in verbs if p.relation == "conj"
    )
    if verbs and shares:
        node = Node("VP", [node, *_conjuncts("VP", verbs)])
    between: list[Node] = []
    for phrase in reversed(left):
        between = phrase.nodes + between
        if phrase.relation in _AUXILIARIES:
            inner = (
                node.children
                if phrase.relation == "cop" and verbless and node.children[:1] == [head]
                else [node]
            )
            node, between = Node("VP", between + inner), []
    if verbs and not shares:
        node = Node("VP", [node, *_conjuncts("VP", verbs)])
    return node


def _starts_with_head(phrase: Phrase) -> bool:
    """Whether no auxiliary stands at the start of a conjunct, before its own verb."""
    node = phrase.nodes[-1]
    while node.children:
        node = node.children[0]
    return node is phrase.head or category(node.tag) != "VP"
