"""The training loop."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from dgl_treelstm.support.errors import InputError, TrainingError, is_out_of_memory
from dgl_treelstm.support.logs import figure, log, run_progress
from dgl_treelstm.support.precision import has_fast_bfloat16
from dgl_treelstm.tasks.batcher import Collated
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.training.devices import seed_generators
from dgl_treelstm.training.saving.checkpoints import Checkpoint, RunState
from dgl_treelstm.training.saving.run_folder import RunFolder
from dgl_treelstm.training.settings import TrainingSettings
from dgl_treelstm.training.starting import Run

from .callbacks import EpochEnd
from .evaluation import Judge
from .schedules import Schedule
from .signals import Interrupted, deferred_signals
from .steps import Step, StepInputs, StepLoader, derived_seed, epoch_batches, share_of
from .team import Team
from .weights import Weights


class _Objective(nn.Module):
    """The task's loss as a module's ``forward``, which DistributedDataParallel needs."""

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__()
        self.network, self.loss = runner.network, runner.loss

    def forward(self, *parts: Any) -> Tensor:
        return self.loss(Collated(*parts))


def _is_due(callback: Any, state: RunState) -> bool:
    """Whether a callback has asked to be called after the step that has just been taken."""
    every = getattr(callback, "every_steps", 0)
    return bool(every) and state.total_steps % every == 0


class Trainer:
    """Runs the epochs, keeps the best one's weights, and writes checkpoints."""

    def __init__(self, run: Run, judge: Judge, team: Team, folder: RunFolder | None) -> None:
        self._run, self._judge, self._team, self._folder = run, judge, team, folder
        self._settings = settings = run.config.training
        whole_epoch = self._batch_indices(replace(settings, curriculum=0.0), 0)
        code, steps = run.config.code, len(whole_epoch)
        self._weights = Weights(run.runner.network, settings, steps, code.optimizer)
        #: The column of the history that a scheduler may watch.
        self._watched = f"dev_{judge.metric}" if len(run.dev) else "train_loss"
        is_cost = judge.is_cost or not len(run.dev)
        self._schedule = Schedule(self._weights.optimizer, settings, code.schedule, steps, is_cost)
        #: A callback has asked for the run to end.
        self._is_stopped = False
        #: A loss that compares examples needs whole batches. Each process then encodes its share
        #: of one, and gathers the rest.
        self._gathers = team.size > 1 and not run.runner.setup.reader.task.separable
        self._autocast = settings.autocast and has_fast_bfloat16(team.device)
        if settings.autocast and not self._autocast:
            log.warning("this %s has no fast bfloat16, so autocast is left off", team.device.type)
        self.state = RunState()

    def resume(self, checkpoint: Checkpoint) -> None:
        """Take the weights, the optimiser and the place in the run from a checkpoint."""
        self._weights.load_state(checkpoint.tensors)
        state = self.state = checkpoint.progress
        if state.epoch + bool(state.step) > self._settings.epochs:
            raise InputError(
                f"the run is already past epoch {self._settings.epochs}: epochs can only grow"
            )
        state.out_of_memory = False
        log.info("resuming after %d epochs and %d steps", state.epoch, state.step)

    def report(self) -> Metrics:
        """What ``metrics.json`` says of the epochs so far."""
        state = self.state
        return {
            "select": self._judge.metric,
            "epochs": state.epoch,
            "best_epoch": state.best_epoch,
            "dev": state.best,
            "seconds": round(state.seconds, 2),
            "history": state.history,
        }

    def run(self) -> None:
        """Train, and leave the best epoch's weights in the network, also when this raises."""
        run, team = self._run, self._team
        log.info(
            "training on %d examples, %s; %s parameters besides word vectors",
            *(len(run.train), self._judge.description, f"{run.report['parameters']:,}"),
        )
        team.wait()
        self._objective = team.parallel(_Objective(run.runner))
        self._clock = self._saved_at = time.monotonic()
        try:
            with (
                closing(self._step_loader()) as self._loader,
                deferred_signals() as self._signals,
                run_progress(self.state.epoch, self._settings.epochs) as self._bar,
            ):
                self._run_epochs()
        except Exception as error:
            if is_out_of_memory(error):
                raise self._out_of_memory() from None
            raise
        finally:
            self._weights.restore_best()
            run.runner.network.eval()

    def _run_epochs(self) -> None:
        """The loop itself: train, validate, record and notify, until there is a reason to stop."""
        while self.state.epoch < self._settings.epochs and not self._is_out_of_patience():
            train_loss = self._train_epoch()
            metrics = self._validate()
            self._record_epoch(train_loss, metrics)
            try:
                self._notify(self._run.config.code.callbacks, metrics | {"train_loss": train_loss})
            finally:
                self._checkpoint()
            if self._is_stopped:
                break
        self._judge.check_direction(self.state.history)

    def _notify(self, callbacks: Sequence[Any], metrics: Metrics) -> None:
        """Call some callbacks, and find out whether one has stopped the run in any process."""
        state, network = self.state, self._run.runner.network
        metrics = {"learning_rate": float(self._weights.optimizer.param_groups[0]["lr"])} | metrics
        epoch = state.epoch + bool(state.step)
        end = EpochEnd(epoch, state.total_steps, not state.step, metrics, network)
        for callback in callbacks:
            callback(end)
        self._is_stopped |= any(self._team.gather([end.stopped]))

    def _is_out_of_patience(self) -> bool:
        """Whether ``patience`` epochs have passed since the best score was first reached."""
        state, metric = self.state, self._judge.metric
        if not (state.best and self._settings.patience):
            return False
        first = [row[f"dev_{metric}"] for row in state.history].index(state.best[metric]) + 1
        return state.epoch - first >= self._settings.patience

    # Training.

    def _step_loader(self) -> StepLoader:
        """It calls the batcher's ``training_batch`` for each step, in workers if there are any."""
        run, team = self._run, self._team
        share = (team.rank, team.size) if self._gathers else None
        inputs = StepInputs(run.train, replace(run.runner.batcher, share=share).training_batch)
        return StepLoader(inputs, team.device, run.config["workers"])

    def _batch_indices(self, settings: TrainingSettings, epoch: int) -> list[list[int]]:
        """Each batch's row numbers. Where the task composes them, the first process decides."""
        plain = epoch_batches(self._run.train, settings, epoch)
        made = self._run.runner.epoch_batches(self._run.train, plain, settings.batch_size)
        return plain if made is plain else self._team.leaders(made)

    def _train_epoch(self) -> float:
        """Take the epoch's remaining steps, and return the mean loss of all its steps."""
        state, settings = self.state, self._settings
        sharing = Team(self._team.device) if self._gathers else self._team
        steps = [
            share_of(batch, sharing, derived_seed(settings.seed, state.epoch, number, sharing.rank))
            for number, batch in enumerate(self._batch_indices(settings, state.epoch), 1)
        ]
        self._run.runner.network.train()
        self._bar.set_description_str(f"epoch {state.epoch + 1}/{settings.epochs}", False)
        scores = [math.nan if (x := row.get(self._watched)) is None else x for row in state.history]
        for step, inputs in self._loader.load(steps[state.step :]):
            done = (state.epoch + (state.step + 0.5) / len(steps)) / settings.epochs
            self._schedule.set_rates(state.total_steps, done, scores)
            self._train_step(step, inputs)
            self._bar.update(state.epoch + state.step / len(steps) - self._bar.n)
            if self._is_stopped:
                break
        return state.loss_sum / state.step

    def _backward(self, step: Step, inputs: Collated) -> tuple[float, bool]:
        """Compute one batch's gradients. Returns its loss, and whether a signal has come."""
        team, device = self._team, self._team.device
        seed_generators(device, derived_seed(step.seed, team.rank) if self._gathers else step.seed)
        with torch.autocast(device.type, torch.bfloat16, enabled=self._autocast):
            own_loss = self._objective(*inputs.to(device)).float() * step.weight
        own_loss.backward()
        # One exchange tells all processes the loss, and whether any has been told to stop.
        shared = torch.stack([own_loss.detach(), own_loss.new_full((), len(self._signals))])
        loss, must_stop = team.total(shared).tolist()
        return loss / team.size, bool(must_stop)

    def _train_step(self, step: Step, inputs: Collated) -> None:
        """Update the weights by one batch. Then notify, save or stop, if it is time to."""
        state, team = self.state, self._team
        loss, must_stop = self._backward(step, inputs)
        if not math.isfinite(loss):
            raise self._diverged(f"the loss is {loss}")
        self._weights.update(state.total_steps, lambda: self._backward(step, inputs)[0])
        state.step += 1
        state.total_steps += 1
        state.loss_sum += loss
        if due := [each for each in self._run.config.code.callbacks if _is_due(each, state)]:
            self._notify(due, {"step_loss": loss})
            self._run.runner.network.train()  # A callback may have evaluated it.
        if must_stop or time.monotonic() - self._saved_at > self._run.config["checkpoint_seconds"]:
            self._checkpoint()
        if must_stop:
            team.wait()
            raise self._interrupted()

    # After an epoch.

    def _validate(self) -> Metrics:
        """Measure the averaged weights on the development data, and keep them if they are best."""
        state = self.state
        self._check_weights()
        seed_generators(self._team.device, derived_seed(self._settings.seed, state.epoch, 0, 1))
        with self._weights.averaged():
            metrics = self._judge.evaluate()
            if metrics is None:
                raise self._diverged("the development loss is not finite")
            if self._judge.prefers(metrics, state.best):
                state.best, state.best_epoch = metrics, state.epoch + 1
                self._weights.keep_as_best()
        return metrics

    def _record_epoch(self, train_loss: float, metrics: Metrics) -> None:
        """Count the epoch, add it to the history, and show its scores."""
        state, metric = self.state, self._judge.metric
        self._count_time()
        state.epoch, state.step, state.loss_sum = state.epoch + 1, 0, 0.0
        state.history.append(
            {"epoch": state.epoch, "train_loss": train_loss, "seconds": round(state.seconds, 2)}
            | {f"dev_{name}": x for name, x in metrics.items() if isinstance(x, float | None)}
        )
        scores = f"loss {figure(train_loss)}"
        if metrics:
            score = math.nan if metrics.get(metric) is None else metrics[metric]
            scores += f"  dev {metric.replace('_', ' ')} {figure(score)}"
        log.info(
            "epoch %d/%d  %s  %.0f s", state.epoch, self._settings.epochs, scores, state.seconds
        )
        self._bar.set_postfix_str(scores)

    def _count_time(self) -> None:
        """Add the time since the last call to the run's seconds."""
        now = time.monotonic()
        self.state.seconds += now - self._clock
        self._clock = now

    def _checkpoint(self) -> None:
        self._count_time()
        if self._folder and self._team.leads:
            self._check_weights()
            self._folder.write_checkpoint(self._weights.state(), self.state)
        self._saved_at = time.monotonic()

    # The ways in which a run ends early.

    def _check_weights(self) -> None:
        if not self._weights.are_finite():
            raise self._diverged("the weights are not finite")

    def _interrupted(self) -> Interrupted:
        advice = "nothing was saved, as no out folder was given"
        if self._folder:
            advice = f"saved; repeat the command with {self._folder.how_to_resume} to go on"
        number = self._signals[0] if self._signals else signal.SIGTERM
        return Interrupted(f"stopped in epoch {self.state.epoch + 1}: {advice}", number)

    def _diverged(self, what: str) -> TrainingError:
        state, kept = self.state, "No epoch had finished"
        if self._folder and self._folder.replaces:
            kept = "The folder's earlier run is untouched"
        elif state.best_epoch:
            kept = f"The best model so far, from epoch {state.best_epoch}, is kept"
        return TrainingError(
            f"{what} in epoch {state.epoch + 1}, step {state.step + 1}. {kept}; "
            "try a lower --learning-rate, or --clip"
        )

    def _out_of_memory(self) -> TrainingError:
        self.state.out_of_memory = True
        advice = "Try a smaller --batch-size, or --batch-nodes"
        if self._folder:
            self._checkpoint()
            advice += f", with {self._folder.how_to_resume}: the checkpoint is kept"
        return TrainingError(f"out of memory in epoch {self.state.epoch + 1}. {advice}")
