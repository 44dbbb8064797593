"""The copies in a folder: as pairs, as groups, as a summary and as a page."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import networkx

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.tools.inspection.pages import Page, render

from .likeness import Likeness, Pair, Place
from .programs import Program, Programs
from .sources import Row, marked_rows, shared_lines
from .starter import starter_patterns

CAUTION = (
    "Likeness is not proof of copying. A small task, a common idiom or a shared source can make "
    "code alike, so read the matches before you conclude anything."
)
_GROUPS_IN_SUMMARY, _PLACES_IN_SUMMARY = 5, 3
#: A page has the sources of its first pairs, up to about so many lines.
_LINES_ON_PAGE, _PAIRS_IN_GROUP = 60_000, 20


def counted(count: int, thing: str) -> str:
    """A number with its noun, such as ``2 files``."""
    return f"{count:,} {thing}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Group:
    """Files or functions, each of which is like another of them."""

    #: Pairs that join all the members, best first.
    links: list[Pair]
    #: Each member, with the lines that it shares with another.
    members: dict[Place, set[int]]

    @property
    def repeated_lines(self) -> int:
        """How many lines would go if the shared code were there only once."""
        counts = list(map(len, self.members.values()))
        return sum(counts) - max(counts)

    def __str__(self) -> str:
        kind = "file" if any(place.part.name is None for place in self.members) else "function"
        scores = dict.fromkeys(f"{self.links[at].score:.2f}" for at in (-1, 0))
        repeated = counted(self.repeated_lines, "repeated line")
        return f"{counted(len(self.members), kind)}, {repeated}, score {' to '.join(scores)}"


class Comparison(NamedTuple):
    """A pair with its two sources, as the page shows them."""

    pair: Pair
    sources: tuple[list[Row], list[Row]]


def _whole(program: Program) -> Place:
    """A file as a place. One that has nothing but a function is that function."""
    whole, *functions = program.parts
    is_one = functions and len(functions[0].words) == len(whole.words)
    return Place(program, functions[0] if is_one else whole)


class Clones(Page):
    """The copied code in a folder.

    Args:
        folder: Any folder with source code.
        unit: ``file`` or ``function``. By default files are compared, and so are functions.
        threshold: The lowest score that counts as alike. By default it suits the folder.
        starter: A folder or a file with code that does not count.
    """

    def __init__(
        self,
        folder: Path,
        unit: str | None = None,
        threshold: float | None = None,
        starter: Path | None = None,
    ) -> None:
        if threshold is not None and not -1 <= threshold <= 1:
            raise InputError(f"the threshold is a score from -1 to 1, not {threshold}")
        self.folder, self.programs = folder, _programs(folder)
        self._starter = starter_patterns(self.programs, _programs(starter) if starter else [])
        places = {
            "file": [Place(x, x.parts[0]) if unit else _whole(x) for x in self.programs],
            "function": [Place(x, part) for x in self.programs for part in x.parts[1:]],
        }
        self._units = {
            name: Likeness(name, own, self._starter, threshold)
            for name, own in places.items()
            if unit in (None, name)
        }

    def pairs(self) -> Iterator[Pair]:
        """All pairs that reach the threshold, best first.

        A pair is left out if a better one says the same: that of its functions' files, or that of
        a function which is all of its file.
        """
        streams = [zip(repeat(unit), own.pairs()) for unit, own in self._units.items()]
        wholes, said = set(map(_whole, self.programs)), set[tuple[Program, Program, str]]()
        for unit, pair in heapq.merge(*streams, key=lambda found: -found[1].score):
            if (*(files := (pair.first.program, pair.second.program)), unit) not in said:
                if len(streams) > 1 and not wholes.isdisjoint(pair[1:]):
                    said.add((*files, "function" if unit == "file" else "file"))
                yield pair

    def _group(self, links: list[Pair]) -> Group:
        members = defaultdict[Place, set[int]](set)
        for _, first, second in links:
            members[first] |= shared_lines(first, second, self._starter)
            members[second] |= shared_lines(second, first, self._starter)
        return Group(links, dict(members))

    @cached_property
    def groups(self) -> list[Group]:
        """The groups, by how much code they repeat. None lies wholly within another's members."""
        groups: list[Group] = []
        for likeness in self._units.values():
            links, sets = list(likeness.links()), networkx.utils.UnionFind()
            for _, first, second in links:
                sets.union(first, second)
            joined = defaultdict[Place, list[Pair]](list)
            for link in links:
                joined[sets[link.first]].append(link)
            groups += map(self._group, joined.values())
        return sorted(_outermost(groups), key=lambda group: -group.repeated_lines)

    def _facts(self) -> list[str]:
        """What was compared and found, in a few sentences."""
        repeated = defaultdict[Program, set[int]](set)
        for group in self.groups:
            for place, own in group.members.items():
                repeated[place.program] |= own
        shared = sum(map(len, repeated.values()))
        lines = sum(len(program.parts[0].lines) for program in self.programs)
        thresholds = [
            f"{' to '.join(f'{x:g}' for x in sorted({min(own), max(own)}))} for {unit}s"
            for unit, likeness in self._units.items()
            if (own := likeness.thresholds.tolist())
        ]
        facts = [
            f"{counted(len(self.groups), 'group')} of alike code in "
            f"{counted(len(self.programs), 'file')}. {shared / max(lines, 1):.1%} of the "
            f"{counted(lines, 'line')} of code are duplicated.",
        ]
        if thresholds:
            facts.append(f"The threshold is {' and '.join(thresholds)}.")
        if starter := self._starter_only():
            facts.append(f"Left out as starter code: {len(starter):,} of the files and functions.")
        return facts

    def _starter_only(self) -> list[Place]:
        places = dict.fromkeys(place for own in self._units.values() for place in own.starter_only)
        files = {place.program for place in places if place.part.name is None}
        return [place for place in places if place.part.name is None or place.program not in files]

    def summary(self) -> str:
        """A few lines for a terminal."""
        lines = self._facts()
        for number, group in enumerate(self.groups[:_GROUPS_IN_SUMMARY], 1):
            lines.append(f"{number}. {group}")
            lines += [f"     {place}" for place in list(group.members)[:_PLACES_IN_SUMMARY]]
            if (more := len(group.members) - _PLACES_IN_SUMMARY) > 0:
                lines.append(f"     and {more:,} more")
        return "\n".join(lines + [CAUTION.partition(" A ")[0]] * bool(self.groups))

    def to_html(self) -> str:
        shown, room = [], _LINES_ON_PAGE
        for group in self.groups:
            own = []
            for pair in group.links[:_PAIRS_IN_GROUP] if room > 0 else ():
                _, a, b = pair
                sources = marked_rows(a, b, self._starter), marked_rows(b, a, self._starter)
                own.append(Comparison(pair, sources))
                if (room := room - sum(map(len, sources))) <= 0:
                    break
            shown.append((group, own))
        return render(
            "clones.html",
            title=f"Alike code in {self.folder.resolve().name}",
            facts=self._facts(),
            caution=CAUTION,
            groups=shown,
            starter=self._starter_only(),
            passed_over=self.programs.passed_over,
        )


def _programs(path: Path) -> Programs:
    if not (programs := Programs(path)):
        passed = f"; passed over: {programs.passed_over}" if programs.passed_over else ""
        raise InputError(f"there is no program to read{passed}", path)
    return programs


def _outermost(groups: list[Group]) -> Iterator[Group]:
    """Leave out a group whose members all lie in two or more of another, which shows the same."""
    in_file = defaultdict[Program, list[tuple[int, Place]]](list)
    for number, group in enumerate(groups):
        for place in group.members:
            in_file[place.program].append((number, place))
    for number, group in enumerate(groups):
        holders, count = defaultdict[int, list[Place]](list), 0
        for program, part in group.members:
            around = [
                (other, outer)
                for other, outer in in_file[program]
                if outer.part.line <= part.line <= part.end_line <= outer.part.end_line
                and (len(outer.part.words), -other) > (len(part.words), -number)
            ]
            if all(other != number for other, _ in around):
                count += 1
                for other, outer in dict(around).items():
                    holders[other].append(outer)
        if not any(len(own) == count and len(set(own)) > 1 for own in holders.values()):
            yield group
