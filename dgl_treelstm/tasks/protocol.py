"""The protocol of a task, and what a task may ask to be given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor

from dgl_treelstm.support.settings import Values

from .facts import Facts
from .reader import Reader

#: What ``predict`` gives for one example.
Row = dict[str, Any]
#: Scores by name.
Metrics = dict[str, Any]


class Task(Protocol):
    """An ``nn.Module`` from encoded trees to a loss, to predictions and to metrics.

    Its constructor takes the keyword ``width``, which is that of the encoder's output, and then
    ``task_options``. The encoder is added to it afterwards, as the attribute ``encoder``. The
    guide to extending has the usual optional members. These further ones are open to any task:

    - ``settings_type`` is a class of flat settings, in place of ``task_options``; ``recipes`` has
      defaults by recipe; and the static ``defaults_for(summary, settings)`` gives the table of
      those that follow from the training data, as a list of ``Default``.
    - ``reader_type`` is the subclass of ``Reader`` that reads its examples.
    - ``survey`` and the constructor get a ``Setup`` if they have a parameter ``setup``. ``predict``
      and ``rows_for_metrics`` get a ``Call`` if they have the keyword-only parameter ``call``.
    - With ``builds_encoder = True``, the constructor gets ``words`` and ``tag_count`` in place of
      ``width``. It makes its own encoder from an architecture of its ``model_family``, and runs it
      in ``encode_batch(batch)``.
    - ``prepare_batch(batch, *targets, seed)`` returns these two again, changed on the host.
      Workers get it by pickling, as they get ``augment``.
    - With ``calibrates = True``, ``calibrate(rows, repeats)`` is called after each epoch with
      development rows that did not pick it, and ``check_calibration(count)`` before the first.
      With ``calibrates_on_all = True`` too, it gets all that are not in training, with no check.
    - ``not_inherited`` names weights and buffers that ``init_from`` leaves as they start.
    - ``surveys_held_out = True`` puts the held-out examples' words and tags in the vocabularies.
    - ``reports_unknown = True`` adds ``unknown`` to the rows of inputs that are partly new.
    - ``costly_metrics = True`` spares the trial of ``metrics`` on the untrained model.
    - ``reset_encoder()`` starts the encoder's weights anew, and ``embed_width`` is the width of
      what ``embed`` gives.
    - ``unread_settings()``, ``signature_entries()`` and ``plot_points(rows)`` add to what a run
      reports.

    >>> import torch, dgl_treelstm as dt
    >>> class Length(torch.nn.Module):
    ...     inputs, targets, select = ("question",), ("words",), "right"
    ...     def __init__(self, *, width):
    ...         super().__init__()
    ...         self.w = torch.nn.Linear(width, 1)
    ...     def loss(self, question, words):
    ...         guesses = self.w(question.vectors).flatten()
    ...         return (guesses - guesses.new_tensor(words)).abs().mean()
    ...     def predict(self, question):
    ...         return [{"words": round(x)} for x in self.w(question.vectors).flatten().tolist()]
    ...     def metrics(self, rows, words):
    ...         return {"right": sum(r["words"] == n for r, n in zip(rows, words)) / len(rows)}
    >>> rows = [(tree, len(tree.words)) for tree, _ in dt.datasets.questions()[::9]]
    >>> sorted(dt.fit(Length, rows, epochs=1).evaluate(rows))
    ['examples', 'right']

    Attributes:
        inputs: The names of the columns of trees or text. One encoder reads them all.
        targets: The names of other columns. As a dict, it gives each the type ``str``, ``float``
            or ``list``.
        select: The metric that picks the epoch. Higher is better, unless the attribute
            ``lower_is_better`` lists it. A name such as ``error`` needs that attribute.
    """

    inputs: ClassVar[Any]
    targets: ClassVar[Any]
    select: str

    def loss(self, *columns: Any) -> Tensor:
        """The batch's mean loss, a scalar.

        Args:
            columns: An :class:`Encoded` for each input, then a list of values for each target.
        """

    def predict(self, *inputs: Any) -> list[dict[str, Any]]:
        """A row for each example.

        Args:
            inputs: An :class:`Encoded` for each input.
        """

    def metrics(self, *columns: Any) -> Mapping[str, float]:
        """The scores of a whole set of examples, by name.

        Args:
            columns: All of ``predict``'s rows, then a list of values for each target.
        """


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a task's ``survey`` and constructor may know of the run."""

    #: The task's own settings, of its ``settings_type``.
    settings: Any
    architecture: Any
    reader: Reader
    facts: Facts
    engine: str
    #: The function that the setting ``loss`` names, if any.
    loss: Any = None
    #: What the survey of the model in ``init_from`` had learned.
    earlier: Values = field(default_factory=dict)


class Call(NamedTuple):
    """The options of one call of a model, which may differ from those that it was trained with."""

    #: The task's own settings, with this call's changes.
    settings: Any
    #: Rules out labels while a tree is generated.
    forbid: Any = None
    #: Draws outputs from the model's distribution, in place of a search for the best.
    sampler: torch.Generator | None = None
    #: Below 1 it makes the sampler's likely choices likelier, and above 1 it evens them out.
    temperature: float = 1.0
    #: Between epochs, the metric that picks one. Otherwise it is empty.
    selecting: str = ""
