"""Making a task's network: first its survey of the training data, then its constructor."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.splits import rows_by_key
from dgl_treelstm.data.vectors.sources import WordSource
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.models.inputs import input_kinds
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.json_values import through_json
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode, blaming, construct, named_keywords, shape_of

from .batcher import Batcher
from .facts import Vocabularies
from .input_checks import InputChecker
from .inputs import edge_layer, input_layers
from .protocol import Setup
from .splitting import input_digests


def _options(setup: Setup) -> Values:
    """The keywords for the task's constructor that the user gave."""
    return dict(getattr(setup.settings, "task_options", {}))


def survey_task(task: Any, setup: Setup, train: Corpus, whole: Corpus) -> Values:
    """What the task learns of its data before training, such as its classes.

    ``whole`` also has the examples that were held out of ``train``.
    """
    reader, columns = setup.reader, setup.reader.columns(train)
    if not hasattr(task, "survey"):
        return {}
    keywords, contract = inspect.signature(task).parameters, reader.task.contract("survey")
    offered = {"setup": setup, "whole": reader.columns(whole)}
    if "distinct" in inspect.signature(task.survey).parameters:
        offered["distinct"] = [rows[0] for rows in rows_by_key(input_digests(train, reader))]
    offered |= {
        name: each.default for name, each in keywords.items() if each.default is not each.empty
    }
    try:
        with blaming(contract):
            found = task.survey(**named_keywords(task.survey, offered | _options(setup) | columns))
            found = through_json(found, lambda value: value.tolist())
    except InputError as error:
        raise error if error.file else InputError(error.cause, train.info.name) from error
    if not isinstance(found, dict) or not found.keys() <= keywords.keys():
        raise InputError(
            f"{contract}, not {list(found) if isinstance(found, dict) else shape_of(found)}"
        )
    return found


def build_network(
    task: Any, setup: Setup, vocabularies: Vocabularies, learned: Values, words: WordSource
) -> Any:
    """The task's module with its encoder. It also sets ``setup.facts.width``."""
    facts, declared, tag_count = setup.facts, setup.reader.task, len(vocabularies["tags"]) + 1
    if declared.per_node and not setup.architecture.labels_nodes:
        raise InputError("this model has no state for each node of a tree, so it cannot tag")
    # The module may change its arguments, which are still to be saved.
    options = _options(setup) | copy.deepcopy(named_keywords(task, learned))
    if declared.builds_encoder:
        known = Vocabulary(vocabularies["words"])
        layer = words.module(known, facts.word_width) if facts.word_width else None
        network = construct(
            task, {"words": layer, "tag_count": tag_count}, {"setup": setup}, options
        )
    else:
        layers = input_layers(facts, vocabularies, setup.architecture, words)
        edges = edge_layer(facts, vocabularies) if setup.reader.parsing.kind == "dags" else None
        encoder = setup.architecture.build(layers, tag_count, setup.engine, edges)
        network = construct(task, {"width": encoder.width}, {"setup": setup}, options)
        _attach(encoder, network, declared.name)
    if not isinstance(getattr(network, "select", None), str):
        raise InputError(f"{declared.name} needs select: the metric that picks the epoch")
    if not isinstance(costs := getattr(network, "lower_is_better", ()), Collection):
        raise InputError(f"{declared.name}.lower_is_better must name metrics, not {costs!r}")
    facts.width = getattr(network, "embed_width", 0) or network.encoder.width
    return network


def _attach(encoder: Any, network: Any, name: str) -> None:
    if getattr(network, "encoder", None) is not None:
        raise InputError(
            f"{name} has an attribute encoder, but the encoder of trees is added under that name: "
            "give yours another"
        )
    with blaming(f"{name}.__init__ must call super().__init__()"):
        network.encoder = encoder
    if hasattr(network, "reset_encoder"):
        network.reset_encoder()


def build_batcher(
    network: Any, setup: Setup, vocabularies: Vocabularies, words: WordSource
) -> Batcher:
    """It is given neither the user's parser nor their encoder, which may not survive pickling."""
    facts, numbered = setup.facts, {name: Vocabulary(items) for name, items in vocabularies.items()}
    kinds = {"relations", "bags"}.intersection(input_kinds(facts.inputs))
    collator = words.collator(numbered["words"], numbered["tags"])
    collator.edge_relations = numbered.get("edge_relations", Vocabulary())
    return Batcher(
        reader=replace(setup.reader, parser=None),
        facts=facts,
        collator=collator,
        checker=InputChecker(facts, vocabularies),
        symbols={kind: numbered[kind] for kind in kinds},
        edit=replace(setup.architecture, code=UserCode()).edit,
        augment=getattr(network, "augment", None),
        prepare_batch=getattr(network, "prepare_batch", None),
    )
