"""The patterns of starter code, which do not count."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from dgl_treelstm.tasks.retrieval.patterns import Patterns
from dgl_treelstm.tasks.retrieval.submissions import Submissions

from .parts import Part
from .programs import Program

#: A pattern needs a larger share of the submissions than a whole function, or a ring would hide.
_SHARE_FOR_A_PATTERN = 0.9
#: With fewer patterns left than about one line has, code is nothing but starter code.
FEWEST_OWN = 12


def _united(parts: Iterable[Part]) -> Patterns:
    return np.unique(np.concatenate([np.empty(0, np.uint32), *(part.patterns for part in parts)]))


def _leaves_work(starter: Patterns, programs: Sequence[Program], owners: Submissions) -> bool:
    """Whether most submissions have more than this. If not, they are copies of each other."""
    files = [program.parts[0].patterns for program in programs]
    is_own = ~np.isin(np.concatenate(files), starter)
    left = np.bincount(np.repeat(owners.of_file + 1, list(map(len, files))), is_own)[1:]
    return bool(2 * (left >= FEWEST_OWN).sum() > len(left))


def starter_patterns(programs: Sequence[Program], given: Sequence[Program]) -> Patterns:
    """The patterns of the ``given`` programs, and of whatever nearly every submission has."""
    owners = Submissions([program.name for program in programs])
    parts = [part for program in programs for part in program.parts]
    files = np.repeat(np.arange(len(programs)), [len(program.parts) for program in programs])
    wholes = set(owners.common(np.array([part.whole for part in parts]), files).tolist())
    of_wholes = _united(part for part in parts if part.whole in wholes)

    patterns = np.concatenate([part.patterns for part in parts])
    files = np.repeat(files, [len(part.patterns) for part in parts])
    of_both = np.union1d(of_wholes, owners.common(patterns, files, _SHARE_FOR_A_PATTERN))
    found = [own for own in (of_both, of_wholes) if _leaves_work(own, programs, owners)]
    named = _united(part for program in given for part in program.parts)
    return np.union1d(named, found[0]) if found else named
