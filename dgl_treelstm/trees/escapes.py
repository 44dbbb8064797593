r"""Words and tags inside brackets.

Round brackets in a word become ``-LRB-`` and ``-RRB-``, as in the Penn Treebank. Whatever else
would not read back the same (a space, a literal ``-LRB-``, a bracket in a tag) becomes ``\xNN``.
"""

from __future__ import annotations

import re

_HEX = r"\\(?=x[0-9a-f]{2})|[\s\x00]"
_UNSAFE_IN_WORD = re.compile(rf"[()]|-(?=[LR]RB[-()])|{_HEX}", re.ASCII)
_UNSAFE_IN_TAG = re.compile(rf"[()\xa0]|{_HEX}", re.ASCII)
_ESCAPE_IN_WORD = re.compile(r"-[LR]RB-|\\x[0-9a-f]{2}")
_ESCAPE_IN_TAG = re.compile(r"\\x[0-9a-f]{2}")
_PENN = {"(": "-LRB-", ")": "-RRB-"}
_PLAIN = {"-LRB-": "(", "-RRB-": ")"}
_SPELLINGS = {
    "``": '"',
    "''": '"',
    "`": "'",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
}


def _hex(match: re.Match[str]) -> str:
    return f"\\x{ord(match[0]):02x}"


def _plain(match: re.Match[str]) -> str:
    return _PLAIN.get(match[0]) or chr(int(match[0][2:], 16))


def escape_word(word: str) -> str:
    """A word as it is written inside brackets."""
    return _UNSAFE_IN_WORD.sub(lambda match: _PENN.get(match[0]) or _hex(match), word)


def escape_tag(tag: str) -> str:
    """A tag as it is written inside brackets."""
    return _UNSAFE_IN_TAG.sub(_hex, tag)


def unescape_word(word: str) -> str:
    return _ESCAPE_IN_WORD.sub(_plain, word) if "-" in word or "\\" in word else word


def unescape_tag(tag: str) -> str:
    return _ESCAPE_IN_TAG.sub(_plain, tag) if "\\" in tag else tag


def ordinary_spelling(word: str) -> str:
    """A treebank token as running text has it, for parsers and word vectors."""
    return _SPELLINGS.get(word) or word.replace("\\/", "/").replace("\\*", "*")
