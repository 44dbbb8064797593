"""What ``explain`` returns, as objects, as JSON and as a page."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from dgl_treelstm.tasks.protocol import Row

from .explained import Explained
from .hypernetwork import NeuronGroup
from .inputs import Place
from .layout import page_values
from .pages import Page, render


@dataclass
class Explanation(Page):
    """What :func:`explain` returns. A notebook shows it, and ``save`` writes it as a page.

    Attributes:
        examples: The first few examples, each with its prediction and what led to it.
        table: A hypernetwork's neurons over all examples, the commonest group first.
        count: How many examples there were.
        reads_words: Whether that hypernetwork reads words, and not only tags.
        skipped: The inputs that could not be read, each with its ``file``, ``line`` and ``error``.
    """

    examples: list[Explained]
    table: list[NeuronGroup]
    count: int
    reads_words: bool = False
    skipped: list[Row] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Explanation({len(self.examples)} of {self.count} examples)"

    def to_dict(self) -> dict[str, Any]:
        """The data of the page, for JSON: ``count``, ``examples``, ``skipped`` and ``table``.

        An example has its ``file``, ``line``, ``prediction``, ``method``, ``effect``, ``baseline``,
        ``quantity``, ``lines``, ``whole_file_shares`` and ``trees``. Each of the trees has its
        ``file``, ``line``, ``text``, ``scaling`` and ``nodes``, and is in brackets as ``tree``. A
        DAG has ``edges`` and ``edge_relations`` instead.

        A node has its ``tag``, ``word``, ``attribution``, ``share`` and ``prediction``. Where they
        exist, it also has its ``parent``, its ``id``, its ``span`` in the text, the ``line`` that
        it counts for, its named ``features`` and its ``true`` targets.
        """
        return {
            "count": self.count,
            "examples": [{"file": e.file, "line": e.line} | e.to_dict() for e in self.examples],
            "skipped": self.skipped,
            "table": [asdict(group) for group in self.table],
        }

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        skipped = [(Place(row["file"], row["line"]), row["error"]) for row in self.skipped]
        return render(**page_values(self.examples), explanation=self, skipped=skipped)
