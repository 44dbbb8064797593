"""From a model's settings and what training found out, to its network ready to run."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from dgl_treelstm.data.vectors.sources import WordSource
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.building import build_batcher, build_network
from dgl_treelstm.tasks.facts import Facts, Findings
from dgl_treelstm.tasks.protocol import Call, Setup
from dgl_treelstm.tasks.runner import TaskRunner

from .configuration import Configuration


def setup_for(config: Configuration, facts: Facts, learned: Values, **more: Any) -> Setup:
    """What the task is told of the run."""
    reader = replace(config.reader(), facts=facts).for_model(config.architecture, learned)
    return Setup(
        settings=config.task_settings,
        architecture=config.architecture,
        reader=reader,
        facts=facts,
        engine=config["engine"],
        loss=config.code.loss,
        **more,
    )


def make_runner(
    config: Configuration, found: Findings, words: WordSource, device: torch.device
) -> TaskRunner:
    """A network with new weights, on the host. Training and loading both make it here."""
    setup, task = setup_for(config, found.facts, found.learned), config.task_kind.module_type
    network = build_network(task, setup, found.vocabularies, found.learned, words)
    return TaskRunner(
        network=network,
        batcher=build_batcher(network, setup, found.vocabularies, words),
        setup=setup,
        call=Call(setup.settings),
        device=device,
        vocabularies=found.vocabularies,
        learned=found.learned,
        own_metrics=config.code.metrics,
    )
