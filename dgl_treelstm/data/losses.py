"""The check that reading has kept what tells a user's rows apart."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.tree import Tree

from .corpus import Corpus
from .formats.plan_notations import refuse_measured_words
from .reading.examples import Example
from .splits import input_digest

#: Fewer different rows than this prove nothing.
_FEWEST_ROWS = 4


def check_still_distinct(
    as_read: Sequence[Example], corpus: Corpus, count: int | None, unread_keys: Collection[str]
) -> None:
    """Raise if most rows that differed have become the same input as an earlier row.

    It also raises if a parser has made words of a query plan's measured times.

    Args:
        as_read: The first examples of the corpus, before they were prepared.
        corpus: The prepared examples.
        count: How many of an example's inputs the encoder reads; None for all.
        unread_keys: The keys and attributes that reading left out.
    """
    prepared = {(each.file, each.line): each for each in islice(corpus, len(as_read))}
    for each in as_read:
        if row := prepared.get((each.file, each.line)):
            try:
                refuse_measured_words(each.inputs[0], row.inputs[0])
            except InputError as error:
                raise error.at(each.file, each.line) from None
    distinct = {replace(each, inputs=each.inputs[:count]).digest: each for each in as_read}
    places = dict.fromkeys((each.file, each.line) for each in distinct.values())
    rows = [prepared[place] for place in places if place in prepared]
    groups: dict[bytes | int, list[Example]] = {}
    for row in rows:
        inputs = row.inputs[:count]
        # Renumbered copies of a DAG have one input digest, though reading has lost nothing.
        are_trees = all(isinstance(each, Tree) for each in inputs)
        key = input_digest(inputs) if are_trees else replace(row, inputs=inputs).digest
        groups.setdefault(key, []).append(row)
    if len(rows) < _FEWEST_ROWS or 2 * len(groups) >= len(rows):
        return
    first, second, *_ = max(groups.values(), key=len)
    given = first.inputs[0]
    written = given.to_brackets() if isinstance(given, Tree) else repr(given)
    remedy = "see --format, --parser and --kind, or remove the rows that say the same"
    if unread_keys:
        remedy = (
            f"reading left out {', '.join(sorted(unread_keys)[:30])}: give them a role with --keys"
        )
    raise InputError(
        f"{len(rows)} different rows have become only {len(groups)} different input(s). This one "
        f"and {second.file}:{second.line} are both {written[:200]}; {remedy}",
        first.file,
        first.line,
    )
