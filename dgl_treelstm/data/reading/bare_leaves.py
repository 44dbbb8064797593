"""Refusing trees whose content was all in keys that reading left out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.pipes import look_ahead
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.graph import UNTAGGED, Graph
from dgl_treelstm.trees.tree import unread_digest

from .context import Reading
from .examples import Example, Item
from .keys import INPUT_ROLES


def refuse_bare_leaves(items: Iterable[Item], reading: Reading, is_live: bool) -> Iterator[Item]:
    """The items, unless nearly all leaves of the first are alike but for what was left out.

    A user who gives any input a key has chosen what is read, and so has a model that was trained
    on such trees.
    """
    keys = reading.keys
    if (
        keys.version == 1
        or keys.roles.keys() & INPUT_ROLES
        or {"trees", "dags"} & {*reading.needs.holds}
    ):
        return iter(items)
    start, rest = look_ahead(items, 20, is_live)
    examples = [item for item in start if isinstance(item, Example)]
    trees = [given for each in examples for given in each.inputs if isinstance(given, Graph)]
    if any(map(unread_digest, trees)) and (tag := _bare_tag(trees)):
        raise InputError(
            f"the trees' leaves are all {tag!r}, without words or numbers, since these keys were "
            f"left out: {keys.listed_unread}. Give them roles "
            """with --keys, as in '{"tag": "kind", "word": "form", "features": ["size"]}', """
            """or read only the shape with --keys '{"features": []}'""",
            examples[0].file,
            examples[0].line,
        )
    return chain(start, rest)


def _bare_tag(trees: list[Graph]) -> str | None:
    """The tag of over nine leaves in ten, if they have nothing else."""
    if any(tree.features is not None or tree.bags for tree in trees):
        return None
    if any(isinstance(tree, Dag) and {*tree.tags} != {UNTAGGED} for tree in trees):
        return None  # A DAG's sources are often all alike.
    leaves = Counter(
        (tree.tags[leaf], tree.node_words[leaf])
        for tree in trees
        for leaf in (tree.child_counts == 0).nonzero()[0].tolist()
    )
    (((tag, word), count),) = leaves.most_common(1)
    return tag if word is None and count > max(0.9 * leaves.total(), 1) else None
