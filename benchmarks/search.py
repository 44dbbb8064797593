"""Time one query against an index of random vectors, from opening its file to the matches."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dgl_treelstm as dt
from dgl_treelstm.tools.indexing.index_file import Description, Entry, IndexedFile, write_index

_PART = 10_000


def entries(count: int, width: int) -> Iterator[tuple[int, Entry]]:
    rng = np.random.default_rng(0)
    for start in range(0, count, _PART):
        size = min(_PART, count - start)
        vectors = rng.random((size, width), np.float32) - 0.5
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        yield from ((0, Entry(0, 0, 0, 0, "", vector)) for vector in vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--width", type=int, default=256)
    given = parser.parse_args()
    files = [IndexedFile("random", None, given.count)]
    description = Description("example", None, "", [], [], files)
    with tempfile.TemporaryDirectory() as folder:
        write_index(path := Path(folder, "index"), entries(given.count, given.width), description)
        opened, times = dt.Index, []
        for query in np.random.default_rng(1).normal(size=(9, 1, given.width)):
            wall, cpu = time.perf_counter(), time.process_time()
            opened(path).nearest(query)
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = map(statistics.median, zip(*times, strict=True))
    print(f"a query against {given.count:,} vectors: {wall:.3f} s, and {cpu:.3f} s of CPU time")


if __name__ == "__main__":
    main()
