"""``fit``: from data to a trained model."""

from __future__ import annotations

from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import InputError, TrainingError
from dgl_treelstm.support.files import PathLike

from .devices import choose_device, own_randomness
from .epochs.evaluation import Judge
from .epochs.signals import Interrupted
from .epochs.team import Team, join_team
from .epochs.trainer import Trainer
from .inference.trained import TrainedModel, saved_form, trained_model
from .reading import read_training_data
from .request import Request
from .resuming import BATCH_LIMITS, RunRecord, describe_data, differences
from .saving.checkpoints import Checkpoint
from .saving.code_digests import code_digests, warn_of_changed_code
from .saving.model_files import write_model
from .saving.run_folder import RunFolder
from .settling import settle
from .starting import Run, build_run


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
    request = Request.of(task, settings)
    if resume and out is None:
        raise InputError("resume needs the folder of the run as out")
    folder = None if out is None else RunFolder(Path(out), resume=resume, overwrite=overwrite)
    return train_model(request, train, dev, folder)


def train_model(request: Request, train: Any, dev: Any, folder: RunFolder | None) -> TrainedModel:
    """Read, summarise, settle the settings, build, train and save."""
    team = join_team(choose_device(request.so_far()["device"]))
    code = code_digests(request.code)  # Its file may be edited during the run.
    with folder.claimed() if folder and team.leads else nullcontext(), own_randomness(team.device):
        checkpoint = folder.read_checkpoint() if folder else None
        begun = checkpoint.begun if checkpoint else None
        request = request.resuming(begun.settings) if begun else request

        data = read_training_data(request, train)
        config = settle(request, data)
        run = build_run(config, data, dev, team, begun)

        trainer = Trainer(run, Judge(run, team), team, folder)
        if folder:
            _record_or_resume(run, code, trainer, folder, checkpoint)
        try:
            trainer.run()
        except (TrainingError, Interrupted):
            if trainer.state.best_epoch and folder and not folder.replaces:
                with suppress(TrainingError):  # The best epoch so far is kept, if it can be.
                    _save(_best_model(run, code, trainer), folder, team)
            raise
        model = _best_model(run, code, trainer)
        if folder:
            _save(model, folder, team)
    team.wait()
    return model


def _record_or_resume(
    run: Run,
    code: dict[str, str],
    trainer: Trainer,
    folder: RunFolder,
    checkpoint: Checkpoint | None,
) -> None:
    """Give the folder this run's record, and go on from a checkpoint that has the same."""
    now = RunRecord(
        task=run.config.task,
        settings=run.config.settings,
        data=describe_data(run.train, run.dev),
        facts=run.runner.setup.facts,
        learned=run.runner.learned,
        split=run.split,
        code=code,
    )
    folder.record = asdict(now)
    if checkpoint is None:
        return
    changed, progress = differences(checkpoint.begun, now, run.config), checkpoint.progress
    if progress.out_of_memory and changed.keys() & BATCH_LIMITS:
        # The batches may then be smaller, and the epoch starts again.
        changed = {name: pair for name, pair in changed.items() if name not in BATCH_LIMITS}
        progress.step, progress.loss_sum = 0, 0.0
    if changed:
        raise folder.refusal(
            [f"{name} was {a!r} and is now {b!r}" for name, (a, b) in changed.items()]
        )
    warn_of_changed_code(checkpoint.begun.code, run.config.code, folder.path)
    trainer.resume(checkpoint)


def _best_model(run: Run, code: dict[str, str], trainer: Trainer) -> TrainedModel:
    """The trainer has left the best epoch's weights in the network."""
    return trained_model(run.config, run.runner, run.report | trainer.report(), code)


def _save(model: TrainedModel, folder: RunFolder, team: Team) -> None:
    if not team.leads:
        return
    try:
        with folder.finishing() as scratch:
            write_model(scratch, saved_form(model))
    except OSError as error:
        raise TrainingError(
            f"cannot write the model to {folder.path}: {error.strerror}. "
            f"Make room and add {folder.how_to_resume}"
        ) from None
    model.folder = folder.path.absolute()
