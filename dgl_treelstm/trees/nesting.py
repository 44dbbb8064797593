"""Any tree as a binary one, reversibly: the form in which a decoder grows it.

A tree is first a sequence of *pieces*: openings, words and ends. An opening's children are its
content and what follows its end; a word's child is what follows it; an end is a leaf. So the
binary tree's pre-order is the sequence, and every such binary tree is a sequence that balances.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from .nodes import Node, freeze, thaw
from .tree import UNTAGGED, Tree

#: A tag's first character tells what it is. The last two are for whole trees alone.
OPEN, END, LEAF, OWN_WORD = "(", ")", "'", "="
#: Parts a tag from its relation.
_RELATION = "\0"


class Piece(NamedTuple):
    """One step in writing a tree: a word, or a tag whose first character tells its kind."""

    text: str
    is_word: bool = False


def child_count(tag: str) -> int:
    """How many children a nested tree's node has, if it has this tag and no word."""
    return {OPEN: 2, END: 0}.get(tag[0], 1)


def nest(pieces: Iterable[Piece]) -> Tree:
    """The binary tree whose pre-order is these pieces. They balance, and one more end follows."""
    top = Node("")
    parents = [top]
    for text, is_word in pieces:
        node = Node(UNTAGGED, word=text) if is_word else Node(text)
        parents.pop().children.append(node)
        parents += [node] * (1 if is_word else child_count(text))
    return freeze(top.children[0], limited=False)


def pieces_of(nested: Tree) -> list[Piece]:
    """The pieces of a nested tree, in their order. Undoes :func:`nest`."""
    children, pieces, stack = nested.children, [], [len(nested) - 1]
    while stack:
        node = stack.pop()
        word = nested.node_words[node]
        pieces.append(Piece(word or nested.tags[node], word is not None))
        stack += reversed(children[node])
    return pieces


def nesting_depth(nested: Tree) -> int:
    """The most brackets that are open at once."""
    depth = deepest = 0
    for text, is_word in pieces_of(nested):
        depth += 0 if is_word else child_count(text) - 1
        deepest = max(deepest, depth)
    return deepest


def _is_bare_word(node: Node) -> bool:
    return node.tag == UNTAGGED and bool(node.word) and not node.children and node.relation is None


def nest_tree(tree: Tree) -> Tree:
    """Any tree in its nested form, which keeps its shape, tags, words and relations."""
    pieces: list[Piece] = []
    stack: list[tuple[Node | None, bool]] = [(thaw(tree)[-1], False)]
    while stack:
        node, is_only_child = stack.pop()
        if node is None:
            pieces.append(Piece(END))
        elif _is_bare_word(node) and not is_only_child:  # Alone, it would be its parent's word.
            pieces.append(Piece(node.word or "", True))
        else:
            tag = node.tag.replace(_RELATION, _RELATION + "0")
            tag += "" if node.relation is None else f"{_RELATION}:{node.relation}"
            if not node.word and not node.children:
                pieces.append(Piece(LEAF + tag))
                continue
            pieces.append(Piece(OPEN + tag))
            if node.word:
                if node.children:
                    pieces.append(Piece(OWN_WORD))
                pieces.append(Piece(node.word, True))
            alone = len(node.children) == 1 and not node.word
            stack += [(None, False), *((child, alone) for child in reversed(node.children))]
    return nest([*pieces, Piece(END)])


def tag_of(text: str) -> str:
    """The tag in an opening or a leaf, without its relation."""
    return text[1:].partition(f"{_RELATION}:")[0].replace(_RELATION + "0", _RELATION)


def unnest_tree(nested: Tree) -> Tree:
    """Undoes :func:`nest_tree`. Several trees side by side get a root."""
    top = Node(UNTAGGED)
    stack, bare, owns_next = [top], set[Node](), False
    for text, is_word in pieces_of(nested)[:-1]:
        parent = stack[-1]
        if is_word and owns_next and not parent.word:
            parent.word = text
        elif is_word:
            parent.children.append(Node(UNTAGGED, word=text))
            bare.add(parent.children[-1])
        elif text[0] == END:
            if len(stack.pop().children) == 1 and not parent.word and parent.children[0] in bare:
                parent.word = parent.children.pop().word
        elif text != OWN_WORD:
            _, marked, relation = text.partition(f"{_RELATION}:")
            node = Node(tag_of(text), relation=relation if marked else None)
            parent.children.append(node)
            if text[0] == OPEN:
                stack.append(node)
        owns_next = not is_word and text == OWN_WORD
    return freeze(top.children[0] if len(top.children) == 1 and not top.word else top)


def tree_key(tree: Tree, unordered: Collection[str] = ()) -> str:
    """A text that is equal for trees that differ only in the order within ``unordered`` tags."""
    keys: dict[Node, str] = {}
    for node in thaw(tree):
        below = [keys.pop(child) for child in node.children]
        if node.tag in unordered:
            below.sort()
        keys[node] = f"({(node.tag, node.word, node.relation)}{''.join(below)})"
    return keys[node]  # The last is the root.
