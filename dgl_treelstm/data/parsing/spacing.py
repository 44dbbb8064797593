"""The spaces between a sentence's words, kept in the words so that its text comes back.

Only a gap that is not the language's usual one is noted. It goes on the neighbour that is less like
a name, so that names stay bare for copying: ``Tom ￭'s well ￭-￭ known (￭ old ￭) house ￭.``
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from dgl_treelstm.trees.tree import Tree, with_column

#: OpenNMT's joiner. What stands outside it is the gap on that side, which is mostly nothing.
JOINER = "\uffed"
_NOTED = re.compile(rf"(?:(\s*){JOINER})?(.+?)(?:{JOINER}(\s*))?", re.DOTALL)
_LATIN = re.compile("[A-Za-z0-9]{2}")
_ASCII_SPACES = re.compile(r"\s+", re.ASCII)


def _usual_gap(left: str, right: str, language: str) -> str:
    """The space that a language puts between two words, or nothing.

    Chinese and Japanese have spaces only between Latin letters and digits.
    """
    return " " * (language not in ("zh", "ja") or bool(_LATIN.match(left[-1] + right[0])))


def _likeness_to_a_name(character: str) -> int:
    """0 for a mark, 1 for a letter without case, and 2 for any other letter or a digit."""
    return character.isalnum() + (character.isdigit() or character.lower() != character.upper())


def _with_words(tree: Tree, words: Sequence[str]) -> Tree:
    new = dict(zip(tree.word_nodes, words, strict=True))
    return with_column(tree, "node_words", map(new.get, range(len(tree))))


def with_spacing(tree: Tree, text: str | None, language: str) -> Tree:
    """The tree, with the unusual gaps of its ``text`` noted in its words.

    Runs of plain spaces become one. Without a text, all gaps are the usual ones.
    """
    words = tree.words
    gaps = usual = [_usual_gap(left, right, language) for left, right in pairwise(words)]
    if text is not None and tree.spans is not None:
        spans = pairwise(tree.spans[tree.word_nodes].tolist())
        gaps = [_ASCII_SPACES.sub(" ", text[end:start]) for (_, end), (start, _) in spans]
    noted = list(words)
    for at, (before, after) in enumerate(pairwise(["", *gaps, ""]) if words else ()):
        if JOINER in words[at]:  # Between two joiners, one of its own is not mistaken for them.
            noted[at] = before + JOINER + words[at] + JOINER + after
    for at, (left, right) in enumerate(pairwise(words)):
        if gaps[at] == usual[at] or JOINER in left + right:
            continue
        if _likeness_to_a_name(left[-1]) < _likeness_to_a_name(right[0]):
            noted[at] += JOINER + gaps[at]
        else:
            noted[at + 1] = gaps[at] + JOINER + noted[at + 1]
    return _with_words(tree, noted)


def _parts(word: str) -> tuple[str | None, str, str | None]:
    """The gap noted before a word, the word itself, and the gap after it. None is not noted."""
    found = _NOTED.fullmatch(word)
    assert found is not None
    return found[1], found[2], found[3]


def bare(word: str) -> str:
    """A word without the gaps that are noted in it."""
    return _parts(word)[1]


def without_spacing(tree: Tree) -> Tree:
    """The tree with bare words. Undoes :func:`with_spacing`."""
    return _with_words(tree, list(map(bare, tree.words)))


def spaced_text(tree: Tree, language: str) -> str:
    """The text that :func:`with_spacing` was given."""
    parts = list(map(_parts, tree.words))
    written = [word for _, word, _ in parts[:1]]
    for (_, left, after), (before, right, _) in pairwise(parts):
        gaps = before, after, _usual_gap(left, right, language)
        written += [next(gap for gap in gaps if gap is not None), right]
    return "".join(written)
