"""What a saved model would lose or change is refused before any training."""

import pytest

import dgl_treelstm as dt

from .helpers import TINY, triples
from .own_tasks import Ranked


class Weighted(Ranked):
    def __init__(self, *, width, weights=None):
        super().__init__(width=width)


class Surveying(Weighted):
    @staticmethod
    def survey():
        return {"weights": {4: 10.0}}


class Remembering(Ranked):
    def get_extra_state(self):
        return {"steps": 3}


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (Weighted, {"weights": {4: 10.0}}, "task_options must be JSON.*key 4 is not a string"),
        (Weighted, {"weights": [{"a": {None: 1}}]}, "key None is not a string"),
        (Surveying, {}, "survey.*key 4 is not a string"),
        (Remembering, {}, "_extra_state cannot be saved.*register_buffer"),
    ],
)
def test_it_is_refused_before_the_first_epoch(task, options, cause):
    epochs = []
    with pytest.raises(dt.InputError, match=cause):
        dt.fit(
            task, triples(), task_options=options, callbacks=[lambda x: epochs.append(x)], **TINY
        )
    assert not epochs
