"""The start of a run: its data shaped and divided, its network built, and both put on record."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch import nn

from dgl_treelstm import __version__
from dgl_treelstm.data.cache import shaped_corpus
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.splits import RunSplit, parts
from dgl_treelstm.data.vectors.sources import WordSource
from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.batcher import trees_to_encode
from dgl_treelstm.tasks.building import survey_task
from dgl_treelstm.tasks.facts import Findings
from dgl_treelstm.tasks.inputs import survey_inputs, unread_settings
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.tasks.splitting import Splitter, log_overlap

from .assembling import make_runner, setup_for
from .configuration import Configuration
from .devices import seed_generators, within_memory
from .epochs.team import Team
from .reading import TrainingData
from .resuming import RunRecord
from .settling import warn_unread
from .transfer import Earlier, earlier_model, take_over_weights


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that the training loop starts from."""

    config: Configuration
    runner: TaskRunner
    train: Corpus
    #: It is empty in a run without development data, and ``train`` if none could be spared.
    dev: Corpus
    split: RunSplit
    #: What ``metrics.json`` says of the run, before any epoch.
    report: Metrics


def build_run(
    config: Configuration, data: TrainingData, dev: Any, team: Team, begun: RunRecord | None
) -> Run:
    """Shape and divide the data, survey them, and build the network with its first weights."""
    with within_memory():  # A cell is made here, to ask which trees it takes.
        reader = config.reader().for_model(config.architecture, {})
    whole = train = shaped_corpus(data.corpus, reader.preparations()[0], reader.encoded_count)
    split, is_given = begun.split if begun else RunSplit(), dev is not None
    if not is_given:
        if split.held_out is None:
            splitter = Splitter(whole, reader, split.by_row)
            split.held_out = splitter.held_out(config["dev_share"], config["seed"])
        train, dev = map(whole.subset, parts(len(whole), split.held_out))

    earlier = earlier_model(config) if config["init_from"] else None
    words = config.word_source(team.device)
    found = _survey(config, reader, words, train, whole, earlier, begun)
    # A survey may depend on chance, as a set's order does.
    found = Findings(found.facts, found.vocabularies, team.leaders(found.learned))
    seed_generators(team.device, config["seed"])
    with within_memory():
        runner = make_runner(config, found, words, team.device)

    if is_given:
        dev = runner.setup.reader.corpus(dev)
        log_overlap(train, dev, reader, "development")
    elif not len(dev) and config["dev_share"]:
        dev = train
        log.warning(
            "%s: too few examples to hold any out, so the development scores are those of the "
            "training examples; add more, or give --dev",
            whole.info.name,
        )
    runner.check_targets(dev)
    _warn_of_unread(config, runner, words, is_given, bool(len(dev)))
    coverage = _load_word_vectors(runner, words, train, dev, team)
    for module in (runner.network, config.code.loss):
        if isinstance(module, nn.Module):
            module.to(team.device)
    if earlier is not None:
        take_over_weights(runner.network, earlier, config["init_from"])
    division = "dev given" if is_given else "dev held-out"
    report = _report(config, runner, train, division if len(dev) and dev is not train else "no dev")
    report["vector_coverage"] = coverage
    return Run(config=config, runner=runner, train=train, dev=dev, split=split, report=report)


def _survey(
    config: Configuration,
    reader: Reader,
    words: WordSource,
    train: Corpus,
    whole: Corpus,
    earlier: Earlier | None,
    begun: RunRecord | None,
) -> Findings:
    """What an earlier model knew is extended. What a resumed run had chosen is kept."""
    surveyed = whole if reader.task.surveys_held_out else train
    kept = begun.facts if begun else earlier and earlier.found.facts
    known = earlier.found.vocabularies if earlier else {}
    facts, vocabularies = survey_inputs(surveyed, reader, config.architecture, words, kept, known)
    if begun and begun.learned is not None:
        return Findings(facts, vocabularies, begun.learned)
    setup = setup_for(config, facts, {}, earlier=earlier.found.learned if earlier else {})
    return Findings(
        facts, vocabularies, survey_task(config.task_kind.module_type, setup, train, whole)
    )


def _warn_of_unread(
    config: Configuration, runner: TaskRunner, words: WordSource, is_given: bool, has_dev: bool
) -> None:
    """Of the caller's settings that only the data show to be unread."""
    unread = unread_settings(runner.setup.facts, config.architecture, words)
    unread |= getattr(runner.network, "unread_settings", dict)()
    if is_given:
        unread["dev_share"] = "a run with development data"
    if not has_dev:
        unread |= dict.fromkeys(("select", "patience"), "a run with dev_share 0")
    for name in sorted(unread.keys() & config.chosen):
        warn_unread(name, unread[name])


def _word_input(network: nn.Module) -> WordInput | None:
    return next((part for part in network.modules() if isinstance(part, WordInput)), None)


def _load_word_vectors(
    runner: TaskRunner, words: WordSource, train: Corpus, dev: Corpus, team: Team
) -> float | None:
    """Load what is pretrained, and return the share of the vocabulary that it covers."""
    if (layer := _word_input(runner.network)) is None:
        return None
    reader = runner.setup.reader
    if team.leads:
        examples = (example for part in (train, dev) for example in part)
        words.warm_up(tree.words for each in examples for tree in trees_to_encode(each, reader))
    team.wait()
    sample = range(0, len(train), max(1, len(train) // 500))
    sentences = (trees_to_encode(train[number], reader)[0].words for number in sample)
    return words.initialise(layer, runner.batcher.collator.words, sentences)


def _report(config: Configuration, runner: TaskRunner, train: Corpus, division: str) -> Metrics:
    """The signature has all that a reader of the results should know of how they came about."""
    network, facts, layer = runner.network, runner.setup.facts, _word_input(runner.network)
    signature = {
        "split": division,
        "supervision": "nodes" if config["node_loss"] else "roots",
        "parser": facts.parser or "given trees",
        "vectors": facts.vectors or "none",
        "model": config["cell"] or config["model"],
        "recipe": config["recipe"],
        "seed": config["seed"],
        "version": __version__,
    }
    weights = set(network.parameters()) - set(layer.parameters() if layer else ())
    return {
        "task": config.task,
        "train_examples": len(train),
        "skipped": train.info.skipped,
        "signature": signature | getattr(network, "signature_entries", dict)(),
        "parameters": sum(weight.numel() for weight in weights),
    }
