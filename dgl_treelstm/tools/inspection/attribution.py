"""What each node's input adds to a decision, by Captum's methods.

The methods see one number a node, its presence: the factor on the vectors of its word, tag,
relation, bag and features. A feature with a name has a presence of its own. They go from the bare
shape of the tree, all 0, to the example, all 1.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import TqdmWarning

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.vectors.contextual import ContextualVectors
from dgl_treelstm.data.vectors.presence import PRESENCE
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.edges import EdgeInput
from dgl_treelstm.models.inputs import FeatureInput

from .subjects import Subject

GRADIENTS, SHAPLEY = "integrated gradients", "sampled Shapley values"
NODES_AT_ONCE = 8000
#: The share of the whole effect that may go unexplained before a method tries harder.
_TOLERANCE = 0.02
#: In units of the subject.
_FAINT = 0.01
_STEPS, _MOST_ORDERS = (24, 96), 16
#: Budgets in nodes. Each order of Shapley values runs the model once for each presence.
_CHEAP, _BEARABLE = 20_000, 500_000


class Attribution(NamedTuple):
    """How a subject's number is divided among the nodes of one example."""

    #: For each node of the example's batch.
    values: NDArray[np.float64]
    method: str
    #: What the inputs add to the decision in all. The values sum to this, up to the method's error.
    effect: float
    #: The subject's number for the bare shape, from which the effect is measured.
    baseline: float
    #: The effect is too small to matter.
    is_faint: bool
    #: ``(nodes, features)``: the part of ``values`` that is each named feature's, or None.
    of_features: NDArray[np.float64] | None


@contextmanager
def _fading(network: nn.Module, batch: Batch, of_features: Tensor) -> Iterator[None]:
    """Apply the presences to the inputs that the library's own layer of inputs does not fade.

    These are the features, raw or scaled, and the embeddings that an encoder has of its own.
    What edges carry belongs to the shape, and stays.
    """
    features = batch.data.get("features")
    if features is not None:
        batch.data["features"] = torch.where(
            features.isnan(), features, features.nan_to_num() * of_features
        )

    def fade_ids(_: nn.Module, given: tuple[Any, ...], vectors: Tensor) -> Tensor:
        of_nodes = (ids for name, ids in batch.data.items() if not name.startswith("edge_"))
        per_node = given and any(given[0] is ids for ids in of_nodes)
        if per_node and vectors.shape[:-1] == (batch.num_nodes,):
            return vectors * batch.data[PRESENCE].unsqueeze(1)
        return vectors

    def fade_scaled(module: Any, *_: Any) -> Tensor:
        """Put absent features at their means. Further columns flag those that are not missing."""
        flags = of_features[:, getattr(module, "flagged", [])]
        scaled: Tensor = module.forward(features) * torch.cat([of_features, flags], 1)
        return scaled

    of_edges = [part.features for part in network.modules() if isinstance(part, EdgeInput)]
    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, nn.Embedding | FeatureInput) and module not in of_edges:
                fade = fade_scaled if isinstance(module, FeatureInput) else fade_ids
                hooks.enter_context(module.register_forward_hook(fade))
        yield


class _Support:
    """The function that Captum explains.

    It maps ``(copies, presences)`` to each faded copy's support for the example's prediction.
    """

    def __init__(self, subject: Subject, example: Example) -> None:
        runner = subject.runner
        self._subject, self._device = subject, runner.device
        self._copies = functools.cache(lambda n: runner.batcher.collate([example] * n).batch)
        one = self._copies(1)
        self.nodes = one.num_nodes
        features = one.data.get("features", torch.empty(self.nodes, 0))
        has_names = "features" in runner.setup.facts.inputs and one.trees[0].feature_names
        #: ``(nodes, features)``: which have a presence of their own, after those of the nodes.
        self.named = ~features.isnan() & bool(has_names)
        self.whole = torch.ones(1, self.nodes + int(self.named.sum()))
        self._owners = torch.arange(self.nodes).unsqueeze(1).repeat(1, features.shape[1])
        self._owners[self.named] = torch.arange(self.nodes, self.whole.shape[1])
        self.at_once = max(NODES_AT_ONCE // self.nodes, 1)
        self.decided = subject.outputs(one.to(self._device))

    def __call__(self, presence: Tensor) -> Tensor:
        copies, factors = len(presence), presence.float().to(self._device)
        batch = self._copies(copies).to(self._device)
        batch.data[PRESENCE] = factors[:, : self.nodes].flatten()
        with _fading(self._subject.runner.network, batch, factors[:, self._owners].flatten(0, 1)):
            outputs = self._subject.outputs(batch)
        support = self._subject.support(outputs, self.decided.repeat(copies, 1))
        # Autograd refuses a model that lets no gradient through, unless this ties the two.
        return support.view(copies, -1).sum(1).cpu() + 0 * presence.sum(1)


@functools.cache
def _captum() -> Any:
    """Import Captum quietly: in a notebook it asks for widgets, for a bar that we do not use."""
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from captum import attr
    return attr


def _shapley_values(support: _Support, orders: int) -> Tensor:
    """Strumbelj and Kononenko 2010: what a node adds, on average, when they come in any order."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        values: Tensor = (
            _captum()
            .ShapleyValueSampling(support)
            .attribute(support.whole, 0, n_samples=orders, perturbations_per_eval=support.at_once)
        )
    return values[0]


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Flush tiny numbers to zero. Gradients vanish down a deep tree, and these slow a CPU."""
    was_flushing = not torch.tensor(1e-30, dtype=torch.float32, device="cpu") * 1e-10
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """Turn cuDNN off, as its RNNs have gradients only in training.

    ``cudnn.flags`` would change its precision too.
    """
    was_enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = was_enabled


@_without_subnormals()
@_without_cudnn()
def _integrated_gradients(support: _Support, steps: int) -> Tensor:
    """Sundararajan et al. 2017: the mean gradient on the way from the bare shape to the example."""
    method = _captum().IntegratedGradients(support)
    values: Tensor = method.attribute(
        support.whole, 0, n_steps=steps, internal_batch_size=support.at_once
    )
    return values[0].detach()


def attribute(subject: Subject, example: Example) -> Attribution:
    """Divide the subject's number among the nodes of an example.

    Shapley values are taken where they are cheap, as gradients also credit a node for opening a
    gate. They also stand in where gradients do not add up: under discrete choices or normalised
    inputs.
    """
    support = _Support(subject, example)
    baseline = float(support(0 * support.whole))
    effect = float(support(support.whole)) - baseline

    def result(values: Tensor, method: str) -> Attribution:
        found, named = values.double().nan_to_num(0, 0, 0).numpy(), support.named.numpy()
        of_features = np.zeros(named.shape)
        of_features[named] = found[support.nodes :]
        at_nodes = found[: support.nodes] + of_features.sum(1)
        is_faint = abs(effect) <= _FAINT * subject.unit(support.decided)
        by_feature = of_features if named.any() else None
        return Attribution(at_nodes, method, effect, baseline, is_faint, by_feature)

    def orders(budget: int) -> int:
        return min(budget // (support.nodes * support.whole.numel()), _MOST_ORDERS)

    # A contextual encoder would be asked for the sentence hundreds of times.
    if orders(_CHEAP) >= _MOST_ORDERS // 2 and not isinstance(
        subject.runner.batcher.collator.vectors, ContextualVectors
    ):
        return result(_shapley_values(support, orders(_CHEAP)), SHAPLEY)
    for steps in _STEPS:
        values = _integrated_gradients(support, steps)
        if abs(values.sum() - effect) <= _TOLERANCE * values.abs().sum() + 1e-5:
            return result(values, GRADIENTS)
    if orders(_BEARABLE) < 2:
        return result(values, GRADIENTS)
    return result(_shapley_values(support, orders(_BEARABLE)), SHAPLEY)
