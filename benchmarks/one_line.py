"""Generated Python programs whose label is decided by one of their lines.

Each program is a function of random statements. One more line, at a random place and depth, hands a
value to ``eval``, to a shell or to a JSON parser, and the label says which.
"""

from __future__ import annotations

import random
from pathlib import Path

DECIDING_LINES = {
    "eval": "{a} = eval({b})",
    "shell": "{a} = os.system({b})",
    "json": "{a} = json.loads({b})",
}
_STATEMENTS = (
    "{a} = {b} + {n}",
    "{a} = {b} * {c} - {n}",
    "{a} += {b}[{n}]",
    "{a} = len({b})",
    "{a} = max({b}, {c})",
    "{a} = os.getenv({b})",
    "{a} = json.dumps({b})",
    "{a} = [{b}, {c}, {n}]",
    "{a}.append({b})",
    "print({a}, {b})",
)
_BLOCKS = ("if {a} > {n}:", "for {a} in range({b}):", "while {a} < {b}:", "with open({a}) as {b}:")
_NAMES = ("count", "data", "item", "key", "name", "path", "result", "size", "text", "total")
_DEEPEST = 3


def program(rng: random.Random, label: str, lines: int = 20) -> str:
    """A function with so many lines, of which one decides that it has this label."""
    deciding = rng.randrange(1, lines)
    written, depth = ["def work(data, path):"], 1
    for number in range(1, lines):
        if number == deciding:
            form = DECIDING_LINES[label]
        elif number < lines - 1 and depth < _DEEPEST and rng.random() < 0.2:
            form = rng.choice(_BLOCKS)
        else:
            form = rng.choice(_STATEMENTS)
        a, b, c = rng.sample(_NAMES, 3)
        written.append("    " * depth + form.format(a=a, b=b, c=c, n=rng.randrange(10)))
        if form in _BLOCKS:
            depth += 1
        elif depth > 1 and rng.random() < 0.4:
            depth -= 1
    return "\n".join(written) + "\n"


def write_programs(folder: Path, count: int, seed: int, lines: int = 20) -> Path:
    """Write programs into a subfolder for each label, equally many in each. Returns the folder."""
    rng, labels = random.Random(seed), list(DECIDING_LINES)
    for number in range(count):
        label = labels[number % len(labels)]
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{number}.py").write_text(program(rng, label, lines), encoding="utf-8")
    return folder
