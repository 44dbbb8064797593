r"""Which of a form's brackets give it structure, and which are only marks in its text.

These brackets are ordinary tokens, which a decoder is not made to balance:

- those in a string, as in ``say("a :(")``;
- the ends of a half-open interval, as in ``[0, 1)``;
- LaTeX's delimiters where they do not balance, as in ``\left\{ x \right.``;
- round brackets and braces in the prose between slots, as in ``[IN:SAY hi :) ]``.

Any other bracket that lacks its partner is an error.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dgl_treelstm.support.errors import InputError

CLOSING = {"(": ")", "[": "]", "{": "}"}
_BRACKET = re.compile(r"[()\[\]{}]")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|(?<![\w')\]])'(?:[^'\\]|\\.)*'(?![\w(])""")
#: The same, where a doubled quotation mark stands for one, as in SQL's ``'O''Dell'``.
_DOUBLING = re.compile(r""""(?:[^"\\]|\\.)*"|(?<![\w')\]])'(?:[^'\\]|\\.|'')*'(?![\w('])""")
#: Strings in which a backslash escapes nothing, or after a prefix, as in ``N'a'``; and `` `a` ``.
_LITERAL = re.compile(r"""(?:"[^"]*"|`[^`]*`|(?<![\w')\]])[A-Za-z]{0,2}'(?:[^']|'')*'(?![\w(']))""")
#: As in ``[IN:STOP`` and ``(NP``.
_LABELLED = re.compile(r"[(\[{] ?(?:[A-Z][A-Z_$-]*|\w+:[\w:]+)\s")
_OF_SLOTS = re.compile(r"\[ ?\w+:\w")
_DELIMITER = re.compile(r"(?:\\(?:left|right|middle|[bB]igg?[lrm]?)\s*\\?|(?<!\\)\\)[()\[\]{}]")
_SIDE = re.compile(r"\\(left|right)(?![A-Za-z])")
#: A bound may have brackets of its own, and before a semicolon a decimal comma.
_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}|\((?:[^()\[\]]|\([^()\[\]]*+\))*+\)"
_BOUND = rf"\s*+(?:[^()\[\]{{}},;]|{_GROUP}){{1,100}}+"
_INTERVAL = re.compile(
    rf"[(\[\]](?:{_BOUND},{_BOUND}|{_BOUND}(?:,{_BOUND})?;{_BOUND}(?:,{_BOUND})?)([)\]]|\[(?!\w))"
)
_NUMBER = re.compile(r"\s*[-+−]?\s*(\d|∞|inf|oo)")
_AFTER_A_FUNCTION = re.compile(r"(?<![\\\w])(?!(?:in|on|U)\b)\w+(\s*)$")

#: 1 at each opening bracket and -1 at each closing one, by its place in the text.
Steps = dict[int, int]


def _places(matches: Iterable[re.Match[str]]) -> set[int]:
    """The offsets that lie within these matches, after each one's first character."""
    return {at for match in matches for at in range(match.start() + 1, match.end())}


def _steps(text: str, marks: set[int]) -> Steps:
    """Match the brackets that are not at ``marks``. Raises an InputError if they do not balance."""
    steps, waiting = {}, []
    for match in _BRACKET.finditer(text):
        if (at := match.start()) in marks:
            continue
        steps[at] = 1 if match[0] in CLOSING else -1
        if steps[at] > 0:
            waiting.append(match[0])
        elif not waiting or CLOSING[waiting.pop()] != match[0]:
            raise InputError(
                f"the brackets of {text[:40]!r} do not balance: the {match[0]!r} at character "
                f"{match.end()} closes none of its kind"
            )
    if waiting:
        missing = "".join(CLOSING[bracket] for bracket in waiting[:-21:-1])
        raise InputError(f"the brackets of {text[:40]!r} do not balance: {missing!r} is missing")
    return steps


def _holds_nodes(quoted: re.Match[str]) -> bool:
    """Whether a quoted stretch has labelled nodes in it, so that its quotation marks are words."""
    return bool(_LABELLED.match(quoted.string) and _LABELLED.search(quoted[0]))


def _stands_apart(quoted: re.Match[str]) -> bool:
    """Whether a bracketing's quotation marks have spaces inside them, as tokenised prose has."""
    return quoted.string[0] in CLOSING and quoted[0][1].isspace() and quoted[0][-2].isspace()


def _delimiters(text: str) -> set[int]:
    r"""The offsets of LaTeX's ``\left(`` and ``\{``; none if a ``\left`` lacks its ``\right``."""
    sides = _SIDE.findall(text)
    if 2 * sides.count("left") != len(sides):
        return set()
    return {match.end() - 1 for match in _DELIMITER.finditer(text)}


def _is_call(text: str, at: int) -> bool:
    """Whether the bracket at ``at`` opens a function's arguments, as in ``f(0`` or ``f ( a``.

    In ``range ( 0`` it may as well begin an interval.
    """
    function = text[at] == "(" and _AFTER_A_FUNCTION.search(text, max(at - 40, 0), at)
    return bool(function and not (function[1] and _NUMBER.match(text, at + 1)))


def _intervals(text: str, marks: set[int]) -> set[int]:
    """The offsets of the ends of ``[0, 1)`` and ``]a, b[``, but not of the slip ``f(a, b]``."""
    bare = "".join(" " if at in marks else character for at, character in enumerate(text))
    ends, waiting = set[int](), [""]
    for match in _BRACKET.finditer(bare):
        bracket, at = match[0], match.start()
        if at in ends:
            continue
        found = _INTERVAL.match(bare, at)
        if CLOSING.get(waiting[-1]) == bracket:
            waiting.pop()
        elif found and found[1] != CLOSING.get(bracket) and not _is_call(text, at):
            ends |= {at, found.start(1)}
        elif bracket in CLOSING:
            waiting.append(bracket)
    return ends


def _readings(text: str, version: int) -> Iterator[tuple[set[int], set[int]]]:
    """The ways to read a form, the likeliest first.

    Each is the offsets that lie within strings, and those of further brackets that are only marks.
    """
    quotes_are_strings, pattern = version == 1, _DOUBLING if version > 2 else _QUOTED
    quoted = [
        each for each in pattern.finditer(text) if quotes_are_strings or not _holds_nodes(each)
    ]
    strings = _places(each for each in quoted if quotes_are_strings or not _stands_apart(each))
    yield strings, set()
    if not quotes_are_strings and _OF_SLOTS.match(text):  # Between slots stands any prose.
        yield strings, {match.start() for match in re.finditer(r"[(){}]", text)}
    yield _places(quoted), set()
    yield set(), set()
    for marks in () if _OF_SLOTS.match(text) else (set(), _delimiters(text)):
        yield strings, marks | _intervals(text, strings | marks)


def balance(text: str, version: int) -> tuple[Steps, set[int]]:
    """Find the brackets that give a form its structure, and the offsets that lie within strings.

    The first reading that balances is taken. In ``version`` 1, no bracket within quotation marks
    counts unless it must. From 3 on, a doubled quotation mark does not end a string.
    """
    for strings, marks in _readings(text, version):
        try:
            return _steps(text, strings | marks), strings
        except InputError as error:
            last = error
    if not _LABELLED.match(text):
        with suppress(InputError):
            strings = _places(_LITERAL.finditer(text))
            return _steps(text, strings), strings
    raise last
