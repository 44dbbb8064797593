"""Generated programs in a small imperative language, each with its functional translation.

The languages and the rules between them are model-written::

    return e ;                               E
    x = e ; rest                             (let x E REST)
    if ( c ) { x = e ; } rest                (let x (if C E x) REST)
    for ( i = a ; b ) { x = e ; } rest       (let x (fold (fn i x E) x A B) REST)
    if ( c ) { program } else { program }    (if C PROGRAM PROGRAM)

A loop runs from ``a`` to before ``b``. Expressions are infix on the left, with only the brackets
that precedence needs, and prefix on the right.
"""

from __future__ import annotations

import random
from itertools import product
from typing import NamedTuple

from dgl_treelstm.support.errors import InputError

#: The fewest and the most tokens of a source.
LENGTHS = {"short": (10, 30), "long": (40, 60)}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2}
_NAMES_A_PROGRAM, _NAMES_A_SPLIT = 6, 200


class _Pair(NamedTuple):
    """A fragment in both languages, with the precedence of its outermost operator."""

    source: str
    target: str
    precedence: int = 3


class _Writer:
    """Writes the random fragments of one program, which has these identifiers."""

    def __init__(self, rng: random.Random, names: list[str]) -> None:
        self._rng, self._names = rng, names

    def expression(self, depth: int) -> _Pair:
        rng = self._rng
        if not depth or rng.random() < 0.55:
            atom = rng.choice(self._names) if rng.random() < 0.7 else str(rng.randrange(10))
            return _Pair(atom, atom)
        operator, precedence = rng.choice(list(_PRECEDENCE.items()))
        a, b = self.expression(depth - 1), self.expression(depth - 1)
        left = a.source if a.precedence >= precedence else f"( {a.source} )"
        right = b.source if b.precedence > precedence else f"( {b.source} )"
        return _Pair(
            f"{left} {operator} {right}", f"({operator} {a.target} {b.target})", precedence
        )

    def condition(self) -> _Pair:
        a, operator, b = self.expression(1), self._rng.choice(["<", ">", "=="]), self.expression(0)
        return _Pair(f"{a.source} {operator} {b.source}", f"({operator} {a.target} {b.target})")

    def statement(self) -> _Pair:
        """An assignment, perhaps under ``if`` or ``for``. Its target is a name and its value."""
        kind, (x, i), e = self._rng.random(), self._rng.sample(self._names, 2), self.expression(2)
        source, value = f"{x} = {e.source} ;", e.target
        if kind < 0.2:
            c = self.condition()
            source, value = f"if ( {c.source} ) {{ {source} }}", f"(if {c.target} {value} {x})"
        elif kind < 0.4:
            a, b = self.expression(0), self.expression(0)
            source = f"for ( {i} = {a.source} ; {b.source} ) {{ {source} }}"
            value = f"(fold (fn {i} {x} {value}) {x} {a.target} {b.target})"
        return _Pair(source, f"{x} {value}")

    def program(self, statements: int) -> _Pair:
        if not statements:
            e = self.expression(2)
            return _Pair(f"return {e.source} ;", e.target)
        if self._rng.random() < 0.2:
            first = self._rng.randrange(statements)
            c, a, b = self.condition(), self.program(first), self.program(statements - 1 - first)
            source = f"if ( {c.source} ) {{ {a.source} }} else {{ {b.source} }}"
            return _Pair(source, f"(if {c.target} {a.target} {b.target})")
        head, rest = self.statement(), self.program(statements - 1)
        return _Pair(f"{head.source} {rest.source}", f"(let {head.target} {rest.target})")


def programs(
    length: str = "short", *, count: int = 20_000, seed: int = 0
) -> dict[str, list[tuple[str, str]]]:
    """``count`` pairs as ``train``, with up to 200 as ``dev`` and 1,000 as ``test``.

    No identifier is in two splits. Nor is a program, even with other identifiers. Training has
    programs of every length up to the longest, as the long ones are learned sooner with the short.

    Args:
        length: ``short`` for sources of 10 to 30 tokens, or ``long`` for 40 to 60.
        count: How many pairs ``train`` has.
        seed: The same seed gives the same programs.
    """
    if length not in LENGTHS or not 1 <= count <= 10**6:
        raise InputError(f"programs are {' or '.join(LENGTHS)}, and from 1 to 1,000,000 in number")
    rng, most = random.Random(seed), LENGTHS[length][1]
    names = list(map("".join, product("bdgkmpstvz", "aeiou", "bdgkmpstvz", "aeiou")))
    rng.shuffle(names)
    splits: dict[str, list[tuple[str, str]]] = {}
    seen: set[tuple[str | int, ...]] = set()
    for split, size in (("test", min(count, 1000)), ("dev", min(count, 200)), ("train", count)):
        own = [names.pop() for _ in range(_NAMES_A_SPLIT)]
        pairs = splits[split] = []
        fewest = LENGTHS["short" if split == "train" else length][0]
        while len(pairs) < size:
            used = rng.sample(own, _NAMES_A_PROGRAM)
            pair = _Writer(rng, used).program(rng.randint(1, most // 10))
            tokens = pair.source.split()
            skeleton = tuple(tokens.index(token) if token in used else token for token in tokens)
            if fewest <= len(tokens) <= most and skeleton not in seen:
                seen.add(skeleton)
                pairs.append((pair.source, pair.target))
    return splits
