"""The pretrained word vectors that go into a file, and how its graph finds a word's vector."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.compiler.onnx.graph import Unexportable, Value, constant, numbered, op, size
from dgl_treelstm.data.vectors.vectors import StaticVectors, spellings
from dgl_treelstm.data.vectors.words import WordEmbedding
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.trees.escapes import escape_word


class Pretrained(NamedTuple):
    """What a file holds of a source of vectors."""

    #: Each word's row among the model's own vectors, followed by ``vectors``.
    rows: dict[str, int]
    vectors: NDArray[np.float32]
    #: The source's words whose vectors are left out.
    omitted: set[str]


def _distinct_vectors(
    source: StaticVectors, known: Vocabulary, own: NDArray[np.float32], count: int | None
) -> Pretrained:
    """Each distinct vector that is not among the ``known`` words' ``own``, or the first ``count``.

    The usual other spellings of each word are listed too, for callers who feed no ``spellings``.
    """
    if source.is_endless and count is None:
        raise Unexportable(
            "its floret vectors are computed for each new word, which a file cannot do. "
            "With --extra-words 0, the file reads new words as unknown"
        )
    numbers = {vector.tobytes(): row for row, vector in enumerate(own)}
    new, listed, omitted = list[bytes](), dict[str, int](), set[str]()
    for word, vector in source.items():
        if vector not in numbers and (count is None or (len(new) < count and word not in known)):
            numbers[vector] = len(own) + len(new)
            new.append(vector)
        if vector in numbers:
            listed[word] = numbers[vector]
        else:
            omitted.add(word)
    rows = {}
    for word in listed:
        for form in {word, word.lower(), word.capitalize(), word.upper(), escape_word(word)}:
            if form not in rows and (
                found := next(filter(listed.__contains__, spellings(form)), "")
            ):
                rows[form] = listed[found]
    vectors = np.frombuffer(b"".join(new), np.float32).reshape(-1, source.width)
    return Pretrained(dict(sorted(rows.items())), vectors, omitted)


def pretrained_of(task: TaskRunner, count: int | None) -> Pretrained | None:
    """What a task's file holds of its pretrained vectors, with up to ``count`` of new words."""
    source, known = task.batcher.collator.vectors, task.batcher.collator.words
    if not isinstance(source, StaticVectors):
        if count:
            raise InputError("extra words need a model with pretrained word vectors")
        return None
    own = next(part for part in task.network.modules() if isinstance(part, WordEmbedding))
    found = _distinct_vectors(source, known, own.weight.numpy(force=True), count)
    log.info(
        "the file has the vectors of %s training words and %s more%s",
        *(f"{len(words):,}" for words in (known.items, found.vectors)),
        "; --extra-words N keeps only the commonest" * (count is None),
    )
    if found.omitted or source.is_endless:
        log.warning(
            "the file has no vector for %s words that the model looks up, so its answers differ "
            "on inputs with one of them; --test FILE measures by how much",
            "all other" if source.is_endless else f"{len(found.omitted):,}",
        )
    return found


def _rows_of(table: NDArray[np.float32], rows: Value) -> Value:
    """Some rows of a table that is stored in fewer bytes, without any loss.

    Published vectors have few digits, and so few distinct numbers. The file lists those once, and
    holds each entry as its place in that list, in as many bytes as it needs.
    """
    bits = table.view(np.uint32)
    ordered = np.sort(bits, axis=None)
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    del ordered
    count = max(1, -(-(len(distinct) - 1).bit_length() // 8))
    if count * table.size + distinct.nbytes >= table.nbytes:
        return constant(table)[rows]
    places = np.empty(table.shape, "<u4")
    for start in range(0, len(table), 1024):  # Sorted numbers are found far faster.
        some, inverse = np.unique(bits[start : start + 1024], return_inverse=True)
        places[start : start + 1024] = distinct.searchsorted(some)[inverse]
    digits = places.view(np.uint8).reshape(*table.shape, 4)
    parts = [constant(digits[..., n])[rows].to(np.int64) * 256**n for n in range(count)]
    return constant(distinct.view(np.float32))[sum(parts[1:], parts[0])]


def look_up(
    words: Value, other_spellings: Value, own: Value, count: int, pretrained: Pretrained
) -> tuple[Value, Value, Value]:
    """For each node, its row of the model's own vectors, and whether it has a new one instead.

    The third value has those new vectors. ``own`` has each node's row among the ``count`` training
    words, or 0.
    """
    tried = op("Concat", words, other_spellings, axis=0)
    shape = op("Concat", [-1], size(words), axis=0)
    found = op("Reshape", numbered(tried, pretrained.rows, unknown=0), shape)
    first = op("ArgMax", (found > 0).to(np.int32), axis=0)
    rows = op("Where", own > 0, own, op("Squeeze", op("GatherElements", found, first), [0]))
    is_new = rows > count
    vectors = _rows_of(pretrained.vectors, (rows - (count + 1)).where(is_new))
    return op("Where", is_new, 0, rows), is_new, vectors
