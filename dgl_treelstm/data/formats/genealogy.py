"""An advisor, student edge list cut into binary trees (Tree2Tree, section 4.1)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.nodes import Node, unfold
from dgl_treelstm.trees.tree import Tree

from .edges import EdgeList
from .linking import Edge

DEPTH = 4


class Genealogy(EdgeList):
    """An edge list of advisors and students, in which a student may have several advisors."""

    name, description = "genealogy", "an advisor, student list"
    ends, may_be_unnamed, may_share_nodes = (("advisor", "student"),), False, False

    def trees(self, edges: list[Edge], name: str) -> Iterator[tuple[int, Tree]]:
        """Binary trees, such that each kept edge is in exactly one.

        A student stays with the first advisor listed, and an edge that would close a cycle is left
        out; both are reported. An advisor's students are taken two at a time: the first two stay in
        place, and each further pair, like any student at depth 4 who has students, starts a tree.
        """
        students: dict[str, list[str]] = {}
        lines: dict[str, int] = {}
        ancestors: dict[str, str] = {}
        left_out: dict[str, list[int]] = defaultdict(list)

        def founder(person: str) -> str:
            while person in ancestors:
                ancestors[person] = ancestors.get(ancestors[person], ancestors[person])
                person = ancestors[person]
            return person

        for line, advisor, student, _ in edges:
            if advisor is None:
                left_out["name no advisor"].append(line)
            elif student in ancestors:
                left_out["name a further advisor"].append(line)
            elif founder(advisor) == student:
                left_out["would close a cycle"].append(line)
            else:
                ancestors[student] = advisor
                students.setdefault(advisor, []).append(student)
                lines.setdefault(advisor, line)
        for why, numbers in left_out.items():
            note = "%s: left out %d edges that %s (the first on line %d)"
            log.warning(note, name, len(numbers), why, numbers[0])

        starts = [(advisor, 0) for advisor in students if advisor not in ancestors]

        def expand(item: tuple[str, int, int]) -> tuple[Node, list[tuple[str, int, int]]]:
            person, skipped, depth = item
            taken = 0 if depth == DEPTH else 2
            if len(students.get(person, ())) > skipped + taken:
                starts.append((person, skipped + taken))
            return Node(person), [
                (student, 0, depth + 1)
                for student in students.get(person, [])[skipped : skipped + taken]
            ]

        for person, skipped in starts:
            yield lines[person], unfold((person, skipped, 0), expand)
