"""Reading what ``retrieve`` learns from: groups, pairs that are alike, or trees alone.

All three become single examples. The label names an example's group, and is None if it has none.
"""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.labels import label_key
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.logs import log, silence
from dgl_treelstm.trees.graph import Graph

_ALIKE = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_LOOKED_AT = 50


def why_unlabelled(
    data: Any, needs: Needs, reading: ReadingSettings, files: list[PathLike] | None
) -> InputError | None:
    """Why none of the first examples has a label. Of a folder, those outside subfolders count.

    A pipe cannot be read twice, and a column that was named must be there, so both are labelled.
    """
    is_path = isinstance(data, str | os.PathLike)
    if reading.label_column or (is_path and not os.path.isfile(data) and not files):
        return None
    if isinstance(data, list | tuple) and data and _is_pair_of_trees(data[0]):
        return InputError("these are pairs of trees")
    if files:
        files = [file for file in files if Path(file).parent == Path(data)] or files
    try:
        with silence():
            source = open_source(data, needs, replace(reading, skip_invalid=True), files)
            items = list(islice(source.read(), _LOOKED_AT))
    except InputError as error:
        return error
    errors = [item for item in items if isinstance(item, InputError)]
    return errors[0] if errors and len(errors) == len(items) else None


def _is_pair_of_trees(row: Any) -> bool:
    return isinstance(row, list | tuple) and len(row) == 2 and isinstance(row[1], Graph)


def has_pairs(items: Iterable[Item]) -> tuple[bool, Iterator[Item]]:
    """Whether the first example is a pair, and all the items again."""
    ahead, again = tee(items)
    arities = (len(item.inputs) for item in ahead if isinstance(item, Example))
    return next(arities, 0) == 2, again


def groups_of_pairs(pairs: Iterable[Item]) -> Iterator[Item]:
    """Each distinct input of the pairs once, with the name of its group as its label.

    A chain of alike pairs makes a group. A pair is alike unless its label says no.
    """
    from scipy.cluster.hierarchy import DisjointSet

    groups, singles, unlike = DisjointSet(), dict[Hashable, Example](), []
    is_labelled = False
    for pair in pairs:
        if not isinstance(pair, Example):
            yield pair
            continue
        if (is_alike := _ALIKE.get("1" if pair.label is None else label_key(pair.label))) is None:
            cause = f"a pair's label says whether it is alike, as 1 or 0, and not {pair.label!r}"
            raise InputError(cause, pair.file, pair.line)
        is_labelled |= pair.label is not None
        keys = [tuple(given) if isinstance(given, list) else given for given in pair.inputs]
        for side, key in enumerate(keys):
            own = slice(side, side + 1)
            singles.setdefault(key, replace(pair, inputs=pair.inputs[own], raw=pair.raw[own]))
            groups.add(key)
        if is_alike:
            groups.merge(*keys)
        else:
            unlike.append((pair, keys))
    if joined := [pair for pair, keys in unlike if groups.connected(*keys)]:
        note = "unlike pairs that count as alike, since alike pairs join them: %d; the first is %s"
        log.warning(note, len(joined), f"{joined[0].file}:{joined[0].line}")
    if not is_labelled:
        log.warning("the pairs have no labels, so all count as alike; see --label-column")
    sizes = list(map(len, groups.subsets()))
    log.info("the pairs make %d groups, the largest of %d", len(sizes), max(sizes, default=0))
    names: dict[Hashable, str] = {}
    for key, single in singles.items():
        yield replace(single, label=names.setdefault(groups[key], f"group {len(names) + 1}"))
