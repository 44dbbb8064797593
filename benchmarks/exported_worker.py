"""One contestant of ``benchmarks.exported``. It runs with an earlier release too.

``train DIR EXAMPLES SETTINGS`` trains. ``predict MODEL EXAMPLES`` prints its peak memory after one
prediction, and then, for each line that it reads, the seconds that one prediction takes.
"""

from __future__ import annotations

import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import dgl_treelstm as dt

#: In seconds. In a shorter turn, the first calls after a wait would count for too much.
_TURN = 0.2


def main(job: str, path: str, examples: str, settings: str = "{}") -> None:
    lines = Path(examples).read_text(encoding="utf-8").splitlines()
    rows: Any = ((dt.Tree(**columns), label) for columns, label in map(json.loads, lines))
    if job == "train":
        dt.fit(train=list(rows), out=path, epochs=1, dev_share=0.0, **json.loads(settings))
        return
    model = dt.load(path)
    model.predict([next(rows)[0]])
    status = Path("/proc/self/status").read_text()
    print(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024, flush=True)
    trees = [tree for tree, _ in rows]
    for _ in sys.stdin:
        start, count = time.process_time(), 0
        while (spent := time.process_time() - start) < _TURN:
            for tree in trees:
                model.predict([tree])
            count += len(trees)
        print(spent / count, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
