"""``fit``: from data to a trained model."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import nn

from dgl_treelstm import __version__
from dgl_treelstm.data.cache import first_examples, prepared_corpus
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.languages import suited_languages
from dgl_treelstm.data.losses import check_still_distinct
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.keys import INPUT_ROLES
from dgl_treelstm.data.reading.sources import Source
from dgl_treelstm.data.splits import RunSplit
from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.support.errors import InputError, TrainingError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.driver import Driver, Metrics

from .configuration import Configuration
from .defaults import resolve, warn_unread
from .devices import choose_device, own_randomness, seed_generators, within_memory
from .epochs.callbacks import check_callback
from .epochs.evaluation import Judge, LastEpochJudge
from .epochs.signals import Interrupted
from .epochs.team import join_team
from .epochs.trainer import RunState, Trainer
from .inference.trained import TrainedModel, saved_form, trained_model
from .resuming import changes_since, identity
from .saving.checkpoints import Checkpoint
from .saving.code_digests import code_digests, warn_of_changed_code
from .saving.migrations import migrate_checkpoint
from .saving.model_files import write_model
from .saving.run_folder import RunFolder
from .transfer import earlier_model, take_over_weights


def fit(
    task: str | type,
    train: Any,
    dev: Any = None,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> TrainedModel:
    """Train a model, and return it with the weights of its best epoch on the development data.

    Args:
        task: ``classify``, ``match``, ``regress``, ``tag``, ``retrieve``, ``reconstruct`` or
            ``translate``; or a class of your own that follows :class:`protocols.Task`, or its
            ``MODULE:CLASS``.
        train: A file or folder, or examples: ``(input, label)``, ``(a, b, label)``, a tree to tag
            or reconstruct, ``(source, target)``, or dicts with a table's columns. An input is a
            :class:`Tree`, a string or a list of words. To translate, also two line-aligned files.
        dev: The same. Without it, ``dev_share`` of ``train`` is held out.
        out: A folder for the model, its checkpoint and its log.
        resume: Go on from the checkpoint in ``out``, if there is one.
        overwrite: Replace a run in ``out``, once this one has finished.
        settings: Any flag of the ``train`` command, with underscores: ``epochs=5``, ``vectors=…``.
            ``model``, ``cell``, ``parser``, ``loss``, ``metrics`` and ``callbacks`` also take your
            own classes and functions; see :mod:`dgl_treelstm.protocols`.

    Returns:
        The trained model.
    """
    return Job(task, settings).fit(train, dev, out=out, resume=resume, overwrite=overwrite)


class Job:
    """A task with its settings resolved. ``for_dataset`` has defaults by recipe."""

    def __init__(
        self, task: Any, given: Mapping[str, Any], for_dataset: Mapping[str, Values] | None = None
    ) -> None:
        self._resolve = lambda more: resolve(task, {**given, **more}, for_dataset)
        self.config, self._chosen, self._left, self._open = self._resolve({})
        for callback in self.config.code.callbacks:
            check_callback(callback)
        self._previewed: Values = {}
        self._code = code_digests(self.config.code)  # Its file may be edited during the run.
        self.team = join_team(choose_device(self.config["device"]))

    def new_task(self) -> Driver:
        return self.config.make_task(self.team.device, {}, {})

    def _look_at(self, data: Any, checkpoint: Checkpoint | None) -> tuple[list[Example], Source]:
        """Let the first examples choose the languages and the model, where those were left open.

        Returns them, and the data to be read on.
        """
        config, task = self.config, self.new_task()
        begun = checkpoint.about if checkpoint else None
        is_older = begun is not None and begun["pinned"].get("reading_version") == 1
        config = config.changed(older := {"reading_version": 1} if is_older else {})
        task.setup.words.signature  # noqa: B018  A wrong path is to fail before any parsing.
        source = task.source(data, task.what_is_read(True), config.reading)
        examples, source = first_examples(source)
        task.preview(examples)
        self._previewed = task.facts
        with within_memory():
            sides = task.sides()
        suited = older or suited_languages(examples, sides, self._open)
        if self._may_replace_model():
            if begun is None:
                suited |= task.suited_model(examples)
            elif (cell := begun["identity"].get("cell")) in ("binary", "child-sum"):
                suited["cell"] = cell
        if suited:
            self.config, self._chosen, self._left, self._open = self._resolve(suited)
        return examples, source

    def _may_replace_model(self) -> bool:
        config, cells = self.config, self.config.kind.driver.cell_architecture
        if cells is None or config["cell"] or config["recipe"] == "paper":
            return False
        # A setting that no cell has, such as hyper_input, asks for the default model too.
        own = {"model", "binarization"} | (config.architecture.specs.keys() - cells.specs.keys())
        return config["model"] == config.kind.driver.default_model() and own <= self._open

    def corpus(self, data: Any, task: Driver) -> Corpus:
        if isinstance(data, Corpus):
            task.facts |= data.about["previewed"]
            return data
        needs, reading = task.what_is_read(True), self.config.reading
        source = task.source(data, needs, reading)
        if not task.facts.keys() >= set(task.previewed):
            examples, source = first_examples(source)
            task.preview(examples)
        corpus = prepared_corpus(source, needs, task.sides(), reading)
        corpus.about["previewed"] = {name: task.facts[name] for name in task.previewed}
        return corpus

    def fit(
        self,
        train: Any,
        dev: Any = None,
        *,
        out: PathLike | None = None,
        resume: bool = False,
        overwrite: bool = False,
    ) -> TrainedModel:
        if resume and out is None:
            raise InputError("resume needs the folder of the run as out")
        folder = None if out is None else RunFolder(Path(out), resume=resume, overwrite=overwrite)
        with ExitStack() as stack:
            if folder is not None and self.team.leads:
                stack.enter_context(folder.claimed())
            stack.enter_context(own_randomness(self.team.device))
            config, task, metrics, trainer = self._start(train, dev, folder)
            try:
                trainer.run()
            except (TrainingError, Interrupted):
                if trainer.state.best_epoch and folder is not None and not folder.replaces:
                    with suppress(TrainingError):
                        self._finish(config, task, metrics, trainer.state, folder)
                raise
            model = self._finish(config, task, metrics, trainer.state, folder)
        self.team.wait()
        return model

    def _start(
        self, train: Any, dev: Any, folder: RunFolder | None
    ) -> tuple[Configuration, Driver, Metrics, Trainer]:
        checkpoint = None if folder is None else folder.read_checkpoint()
        about = (
            migrate_checkpoint(checkpoint.about, self._left)
            if checkpoint
            else {"choices": {}, "pinned": {}}
        )
        as_read, source = (
            ([], train) if isinstance(train, Corpus) else self._look_at(train, checkpoint)
        )
        # The caller may change a number that was kept from older defaults.
        pinned = about["pinned"].items()
        config = self.config.changed(
            {name: value for name, value in pinned if name in {*self._left, "train_vectors"}}
        )
        earlier = earlier_model(config) if config["init_from"] else None
        known = self._previewed | (earlier.facts if earlier else {}) | about["choices"]
        known |= {} if config["kind"] == "auto" else {"data_kind": config["kind"]}
        kept = (*config.kind.driver.choices, *config.kind.driver.extended)
        task = config.make_task(
            self.team.device,
            copy.deepcopy(earlier.vocabularies) if earlier else {},
            {name: known[name] for name in kept if name in known},
        )
        task.setup.words.signature  # noqa: B018  A wrong path is to fail before any parsing.
        with within_memory():  # A cell is made here, to ask which trees it takes.
            train = self.corpus(source, task)
        if as_read and not checkpoint and not config["keys"].keys() & INPUT_ROLES:
            count = 1 if task.needs(True).translates else None
            check_still_distinct(as_read, train, count, source.unread_keys)
        suited = about["suited"] if checkpoint else task.suited_settings(train)
        if changed := {name: suited[name] for name in suited if name in self._open}:
            config = config.changed(changed)
            task = config.make_task(self.team.device, task.vocabularies, task.facts)
        task.run_split = RunSplit(**about.get("split", {}))
        train, dev, metrics = self._survey(config, task, train, dev)
        if config.code.task is not None:  # Its survey may depend on chance, as a set's order does.
            task.learned = about.get("learned") or self.team.leaders(task.learned)
        metrics |= self._build(task, train, dev)
        task.check_labels(dev)
        if earlier is not None:
            take_over_weights(task, earlier, config["init_from"])
        kind, judged = (Judge, dev) if len(dev) else (LastEpochJudge, train)
        judge = kind(task, judged, self.team, config.training)
        judge.plan_calibration(has_dev=len(dev) > 0 and dev is not train)
        judge.check()
        trainer = Trainer(task, train, judge, config.training, config.machine, self.team, folder)
        now = identity(config, task, train, dev)
        if folder is not None:
            choices = {name: task.facts[name] for name in task.choices}
            folder.about = {"identity": now, "choices": choices, "pinned": about["pinned"]}
            folder.about |= {"suited": suited, "code": self._code, "split": asdict(task.run_split)}
            if config.code.task is not None:
                folder.about["learned"] = task.learned
            if checkpoint is not None:
                if changes := changes_since(checkpoint, now, task):
                    raise folder.refusal(changes)
                warn_of_changed_code(about.get("code", {}), config.code, folder.path)
                trainer.resume(checkpoint)
        log.info(
            "training on %d examples, %s; %s parameters besides word vectors",
            len(train),
            f"choosing the epoch on {len(judge.scored)}"
            if len(dev) and judge.picks
            else "keeping the last epoch",
            f"{metrics['parameters']:,}",
        )
        self.team.wait()
        return config, task, metrics | {"select": judge.metric}, trainer

    def _survey(
        self, config: Configuration, task: Driver, train: Corpus, dev: Any
    ) -> tuple[Corpus, Corpus, Metrics]:
        held_out = dev is None
        vectors, whole = task.setup.words.signature, train
        if held_out:
            train, dev = task.divide(whole, config["dev_share"], config["seed"])
        task.survey(train, whole)
        task.facts |= {"vectors": vectors} | {x: whole.about[x] for x in ("parser", "text_inputs")}
        dev = self.corpus(dev, task)
        if not held_out:
            task.log_overlap(train, dev, "development")
        if not len(dev) and (config["dev_share"] or not held_out):
            dev = train
            log.warning(
                "%s: too few examples to hold any out, so the epoch is chosen on the training "
                "examples; add more, or give --dev",
                whole.about["name"],
            )
        idle = task.idle() | ({} if held_out else {"dev_share": "a run with development data"})
        if not len(dev):
            idle |= dict.fromkeys(("select", "patience"), "a run with dev_share 0")
        for name in sorted(idle.keys() & self._chosen):
            warn_unread(name, idle[name])
        split = "dev held-out" if held_out else "dev given"
        signature = {
            "split": split if len(dev) and dev is not train else "no dev",
            "supervision": "nodes" if config["node_loss"] else "roots",
            "parser": task.facts["parser"] or "given trees",
            "vectors": vectors or "none",
            "model": config["cell"] or config["model"],
            "recipe": config["recipe"],
            "seed": config["seed"],
            "version": __version__,
        }
        signature |= task.signature()
        metrics = {
            "task": config.task,
            "train_examples": len(train),
            "skipped": whole.about["skipped"],
        }
        return train, dev, metrics | {"signature": signature}

    def _build(self, task: Driver, train: Corpus, dev: Corpus) -> Metrics:
        seed_generators(self.team.device, self.config["seed"])
        with within_memory():
            network = task.network = task.build()
        words = next((part for part in network.modules() if isinstance(part, WordInput)), None)
        source, coverage = task.setup.words, None
        if words is not None:
            if self.team.leads:
                examples = (example for part in (train, dev) for example in part)
                source.warm_up(tree.words for each in examples for tree in task.sources(each))
            self.team.wait()
            sample = range(0, len(train), max(1, len(train) // 500))
            sentences = (task.sources(train[number])[0].words for number in sample)
            coverage = source.initialise(words, task.collator.words, sentences)
        for module in (network, task.setup.code.loss):
            if isinstance(module, nn.Module):
                module.to(self.team.device)
        others = set(network.parameters()) - set(words.parameters() if words else ())
        return {"parameters": sum(p.numel() for p in others), "vector_coverage": coverage}

    def _finish(
        self,
        config: Configuration,
        task: Driver,
        metrics: Metrics,
        state: RunState,
        folder: RunFolder | None,
    ) -> TrainedModel:
        metrics = metrics | {
            "epochs": state.epoch,
            "best_epoch": state.best_epoch,
            "dev": state.best,
            "seconds": round(state.seconds, 2),
            "history": state.history,
        }
        model = trained_model(config, task, metrics, self._code)
        if folder is None or not self.team.leads:
            return model
        try:
            with folder.finishing() as scratch:
                write_model(scratch, saved_form(model))
        except OSError as error:
            raise TrainingError(
                f"cannot write the model to {folder.path}: {error.strerror}. "
                f"Make room and add {folder.how_to_resume}"
            ) from None
        model.folder = folder.path.absolute()
        return model
