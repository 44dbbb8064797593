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
    ``task_options``. These are saved as JSON, so a dict's keys must be strings. The encoder is
    added afterwards, as the attribute ``encoder``, and the whole module becomes ``model.network``.
    ``init_from`` can start a built-in task from that encoder, without the task's code.

    An input column may hold brackets, trees in JSON, or text. If a file's columns have other names,
    list them in the task's order with ``tree_column`` or ``text_column``, and ``label_column``. A
    task with one input also reads files of trees and folders. Its one target is then the root's
    target or the subfolder's name.

    These members are optional:

    - ``lower_is_better`` names the metrics to minimise. By default it is ``("loss",)``.
    - ``defaults`` is a dict of settings. Without it, a task has the recipe of ``regress``, and a
      model that suits its trees.
    - The static method ``survey`` collects facts from the training data, such as the classes. It
      returns a dict of JSON values, which are saved and passed to the constructor as keywords. Its
      parameters may name columns, which it gets for all training examples. They may also name the
      constructor's options, and ``whole``: a dict of the columns with the held-out examples too.
    - ``compose_batches`` returns an epoch's batches, as lists of row numbers. Its parameters may
      name columns, ``size`` (the batch size), and ``order`` (the row numbers, shuffled by the
      seed). Take all randomness from ``order``, so that a resumed run repeats it. ``batch_nodes``
      does not limit these batches.
    - ``stratify`` names a target whose values keep their proportions in the validation set.
    - ``hold_out_together`` names a target. Examples with the same value of it are held out
      together, so that the validation set has only groups that training never saw.
    - ``augment(trees, seed)`` returns changed copies of a training batch's trees, in their order.
      Take all randomness from ``seed``. Workers get it by pickling, so make it a static method.
    - ``embed(input)`` returns a row for each tree, which replaces ``vectors`` as its embedding.
    - ``outputs(*inputs)`` returns a dict of float tensors for an exported model to give.
    - ``scores_to_explain(*inputs)`` returns the number or the logits that ``explain`` explains.
    - ``check_targets(*targets)`` raises ``ValueError`` for one example that cannot be scored. The
      file and the line are added to its message.
    - With ``per_node = True``, ``Encoded.trees`` has the trees of the task's one input as they were
      given, and ``Encoded.node_rows`` has the row of ``states`` for each of their nodes.
    - ``rows_for_metrics(*inputs, *targets)`` makes the rows for ``metrics``, in place of
      ``predict``. Custom metrics get a row's ``gold`` and ``predicted``, which are lists under
      ``per_node``.
    - ``row_names()`` says what the rows of a weight stand for, as in ``{"head.weight": classes}``,
      so that ``init_from`` keeps each row with its class.
    - ``separable = True`` says that no example's loss depends on the others. Under ``torchrun``,
      each process then computes the loss of its own share of a batch. Without it, the processes
      exchange their vectors and states, and each computes the whole batch's loss. Either way,
      ``metrics`` gets all rows in order, and the first process's ``survey`` and
      ``compose_batches`` hold for all.

    The built-in tasks also use these members, which are open to any task:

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

    This task finds its classes, and trains on one example of each at a time:

    >>> class Balanced(torch.nn.Module):
    ...     inputs, targets, select, stratify = ("question",), {"kind": str}, "right", "kind"
    ...     @staticmethod
    ...     def survey(kind):
    ...         return {"classes": sorted(set(kind))}
    ...     def __init__(self, *, width, classes):
    ...         super().__init__()
    ...         self.classes, self.head = classes, torch.nn.Linear(width, len(classes))
    ...     def compose_batches(self, order, kind):
    ...         return list(zip(*([n for n in order if kind[n] == k] for k in self.classes)))
    ...     def loss(self, question, kind):
    ...         logits = self.head(question.vectors)
    ...         right = torch.tensor([self.classes.index(k) for k in kind], device=logits.device)
    ...         return torch.nn.functional.cross_entropy(logits, right)
    ...     def predict(self, question):
    ...         best = self.head(question.vectors).argmax(1).tolist()
    ...         return [{"kind": self.classes[n]} for n in best]
    ...     def metrics(self, rows, kind):
    ...         return {"right": sum(r["kind"] == k for r, k in zip(rows, kind)) / len(rows)}
    >>> "HUM" in dt.fit(Balanced, dt.datasets.questions()[::3], epochs=1).network.classes
    True

    Attributes:
        inputs: The names of the columns of trees or text. One encoder reads them all.
        targets: The names of other columns. As a dict, it gives each the type ``str``, ``float``
            or ``list``. Without a type, a table's cell that spells a JSON number, list, object or
            truth value becomes that value, and any other cell stays text.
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
        """A row for each example. It should not depend on the other examples of the batch.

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
