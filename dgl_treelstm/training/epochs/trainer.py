"""The training loop."""

from __future__ import annotations

import math
import signal
import time
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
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
from dgl_treelstm.training.saving.checkpoints import Checkpoint
from dgl_treelstm.training.saving.run_folder import RunFolder
from dgl_treelstm.training.settings import TrainingSettings
from dgl_treelstm.training.starting import Run

from .callbacks import EpochEnd
from .evaluation import Judge
from .optimization import Weights
from .signals import Interrupted, deferred_signals
from .steps import Step, StepSource, derived_seed, epoch_batches
from .team import Team


@dataclass
class RunState:
    """With the seed, this fixes the data order, the schedule and the random state."""

    epoch: int = 0
    step: int = 0
    total_steps: int = 0
    loss_sum: float = 0.0
    seconds: float = 0.0
    best_epoch: int = 0
    best: Metrics = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    #: The run may go on with smaller batches.
    out_of_memory: bool = False


class _Objective(nn.Module):
    """The task's loss as a module's ``forward``, which DistributedDataParallel needs."""

    def __init__(self, runner: TaskRunner) -> None:
        super().__init__()
        self.network, self.loss = runner.network, runner.loss

    def forward(self, *parts: Any) -> Tensor:
        return self.loss(Collated(*parts))


class Trainer:
    """Runs the epochs, keeps the best one's weights, and writes checkpoints."""

    def __init__(self, run: Run, judge: Judge, team: Team, folder: RunFolder | None) -> None:
        self._runner, self._train, self._judge, self._team = run.runner, run.train, judge, team
        self._settings = settings = run.config.training
        self._machine, self._folder = run.config.machine, folder
        self._callbacks = run.config.code.callbacks
        self._parameters = run.report["parameters"]
        whole_epoch = self._batches(replace(settings, curriculum=0.0), 0)
        self._weights = Weights(run.runner.network, settings, len(whole_epoch))
        #: Each process then gets whole batches, and encodes its share of them.
        self._gathers = team.size > 1 and not run.runner.setup.reader.task.separable
        self._batcher = replace(
            run.runner.batcher, share=(team.rank, team.size) if self._gathers else None
        )
        self._objective: nn.Module = _Objective(run.runner)
        self._autocast = settings.autocast and has_fast_bfloat16(team.device)
        if settings.autocast and not self._autocast:
            log.warning("this %s has no fast bfloat16, so autocast is left off", team.device.type)
        self.state = RunState()

    def resume(self, checkpoint: Checkpoint) -> None:
        self._weights.load_state(checkpoint.tensors)
        state = self.state = RunState(**checkpoint.about["progress"])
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
        """Leaves the best epoch's weights in the network, also when it raises."""
        log.info(
            "training on %d examples, %s; %s parameters besides word vectors",
            *(len(self._train), self._judge.description, f"{self._parameters:,}"),
        )
        self._team.wait()
        if self._team.size > 1:
            self._objective = self._team.parallel(self._objective)
        self._clock = self._saved_at = time.monotonic()
        try:
            bar = run_progress(self.state.epoch, self._settings.epochs)
            sharing = Team(self._team.device) if self._gathers else self._team
            steps = StepSource(self._train, self._batcher.for_step, sharing, self._machine.workers)
            with (
                closing(steps) as self._steps,
                deferred_signals() as self._signals,
                bar as self._bar,
            ):
                stopped = False
                while not stopped and self._has_more_to_do():
                    stopped = self._finish_epoch(self._train_epoch())
            self._judge.check_direction(self.state.history)
        except Exception as error:
            if is_out_of_memory(error):
                raise self._out_of_memory() from None
            raise
        finally:
            self._weights.restore_best()
            self._runner.network.eval()

    def _has_more_to_do(self) -> bool:
        state, settings = self.state, self._settings
        scores = [row[f"dev_{self._judge.metric}"] for row in state.history if state.best]
        without_gain = len(scores) - 1 - scores.index(scores[state.best_epoch - 1]) if scores else 0
        return state.epoch < settings.epochs and not 0 < settings.patience <= without_gain

    def _batches(self, settings: TrainingSettings, epoch: int) -> list[list[int]]:
        plain = epoch_batches(self._train, settings, epoch)
        made = self._runner.epoch_batches(self._train, plain, settings.batch_size)
        return plain if made is plain else self._team.leaders(made)

    def _train_epoch(self) -> int:
        state, settings = self.state, self._settings
        batches = self._batches(settings, state.epoch)
        self._runner.network.train()
        self._bar.set_description_str(f"epoch {state.epoch + 1}/{settings.epochs}", False)
        for step in self._steps.epoch(batches, settings.seed, state.epoch, state.step):
            self._take(step, (state.epoch + (state.step + 0.5) / len(batches)) / settings.epochs)
            self._bar.update(state.epoch + state.step / len(batches) - self._bar.n)
        return len(batches)

    def _take(self, step: Step, done: float) -> None:
        state, device = self.state, self._team.device
        seed = derived_seed(step.seed, self._team.rank) if self._gathers else step.seed
        seed_generators(device, seed)
        with torch.autocast(device.type, torch.bfloat16, enabled=self._autocast):
            mean = self._objective(*step.inputs.to(device))
        own = mean.float() * (step.weight * step.count)
        own.backward()
        shared = torch.stack([own.detach(), own.new_full((), len(self._signals))])
        loss, stop = self._team.total(shared).tolist()
        if not math.isfinite(loss):
            raise self._diverged(f"the loss is {loss}")
        self._weights.update(state.total_steps, done)
        state.step += 1
        state.total_steps += 1
        state.loss_sum += loss / self._team.size
        if stop or time.monotonic() - self._saved_at > self._machine.checkpoint_seconds:
            self._checkpoint()
        if stop:
            self._team.wait()
            advice = "nothing was saved, as no out folder was given"
            if self._folder is not None:
                advice = f"saved; repeat the command with {self._folder.how_to_resume} to go on"
            raise Interrupted(
                f"stopped in epoch {state.epoch + 1}: {advice}",
                self._signals[0] if self._signals else signal.SIGTERM,
            )

    def _finish_epoch(self, steps: int) -> bool:
        """True if a callback ends the run."""
        state, judge = self.state, self._judge
        self._check_weights()
        seed_generators(self._team.device, derived_seed(self._settings.seed, state.epoch, 0, 1))
        with self._weights.averaged():
            metrics = judge.evaluate()
            if metrics is None:
                raise self._diverged("the development loss is not finite")
            state.epoch += 1
            score = metrics.get(judge.metric)
            # Of equally good epochs the later wins: on a small development set, many are.
            has_rival = state.best and judge.picks
            if not has_rival or judge.merit(score) >= judge.merit(state.best[judge.metric]):
                state.best, state.best_epoch = metrics, state.epoch
                self._weights.keep_as_best()
        self._tick()
        loss = state.loss_sum / steps
        row = {"epoch": state.epoch, "train_loss": loss, "seconds": round(state.seconds, 2)}
        numbers = {name: x for name, x in metrics.items() if isinstance(x, float | None)}
        state.history.append(row | {f"dev_{name}": x for name, x in numbers.items()})
        name, shown = judge.metric.replace("_", " "), math.nan if score is None else score
        scores = f"loss {figure(loss)}" + (f"  dev {name} {figure(shown)}" if metrics else "")
        log.info(
            "epoch %d/%d  %s  %.0f s", state.epoch, self._settings.epochs, scores, state.seconds
        )
        self._bar.set_postfix_str(scores)
        state.step, state.loss_sum = 0, 0.0
        end = EpochEnd(state.epoch, metrics | {"train_loss": loss}, self._runner.network)
        try:
            for callback in self._callbacks:
                callback(end)
        finally:
            self._checkpoint()
        return any(self._team.gather([end.stopped]))

    def _diverged(self, what: str) -> TrainingError:
        state, kept = self.state, "No epoch had finished"
        if self._folder is not None and self._folder.replaces:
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
        if self._folder is not None:
            self._checkpoint()
            advice += f", with {self._folder.how_to_resume}: the checkpoint is kept"
        return TrainingError(f"out of memory in epoch {self.state.epoch + 1}. {advice}")

    def _check_weights(self) -> None:
        if not self._weights.are_finite():
            raise self._diverged("the weights are not finite")

    def _tick(self) -> None:
        now = time.monotonic()
        self.state.seconds += now - self._clock
        self._clock = now

    def _checkpoint(self) -> None:
        self._tick()
        if self._folder is not None and self._team.leads:
            self._check_weights()
            self._folder.write_checkpoint(self._weights.state(), asdict(self.state))
        self._saved_at = time.monotonic()
