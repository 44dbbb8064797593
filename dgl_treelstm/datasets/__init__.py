"""Named datasets, from the files as distributed.

Each but ``questions`` returns a dict of splits that ``fit``, ``evaluate`` and ``predict`` accept.
Downloads go into the cache.
"""

from .architectures import enas
from .bundled import questions
from .circuits import epfl
from .classification import mr, sst, subj, trec
from .formal import listops, logic
from .logical_forms import atis, geo
from .pairs import sick, snli
from .program_pairs import programs
from .source_code import poj104
from .translation import tatoeba, un

__all__ = [
    "atis",
    "enas",
    "epfl",
    "geo",
    "listops",
    "logic",
    "mr",
    "poj104",
    "programs",
    "questions",
    "sick",
    "snli",
    "sst",
    "subj",
    "tatoeba",
    "trec",
    "un",
]
