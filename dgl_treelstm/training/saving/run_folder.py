"""The folder of a run: its lock, its checkpoint and its log."""

from __future__ import annotations

import csv
import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch import Tensor

from dgl_treelstm.support.errors import InputError, TrainingError
from dgl_treelstm.support.files import write_text
from dgl_treelstm.support.folders import finish_update, remove_leftovers, updating

from .checkpoints import Checkpoint, RunState, read_checkpoint, write_checkpoint
from .ownership import CHECKPOINT, LOG, RUN_FILES, check_ours

#: A run that is to replace another keeps its checkpoint and log here, until it has finished.
_ASIDE = ".replacement"

ALREADY_A_RUN = (
    "the folder already holds a run: continue it with --resume, "
    "replace it with --overwrite, or name another"
)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, or refuse at once if another run has it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError("another run is using this folder", folder) from None
    try:
        yield
    finally:
        lock.release()


class RunFolder:
    """The folder ``out``. It is written only as ``resume`` and ``overwrite`` allow."""

    def __init__(self, path: Path, *, resume: bool, overwrite: bool) -> None:
        if resume and overwrite:
            raise InputError("resume and overwrite exclude each other")
        self.path, self._resume, self._overwrite = path, resume, overwrite
        #: What every checkpoint records of how the run was started.
        self.record: dict[str, Any] = {}
        #: The folder's older run stays as it is until this one has finished.
        self.replaces = bool(check_ours(path, RUN_FILES)) and (
            overwrite or (path / _ASIDE / CHECKPOINT).exists()
        )
        #: Where this run's checkpoint and log are.
        self._work = path / _ASIDE if self.replaces else path

    @property
    def how_to_resume(self) -> str:
        """The flag that messages advise for going on."""
        return "--resume in place of --overwrite" if self._overwrite else "--resume"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder for the one process that writes, and check that this run may use it."""
        with locked(self.path):
            finish_update(self.path)
            present = check_ours(self.path, RUN_FILES)
            if present and self._resume and not (self._work / CHECKPOINT).exists():
                raise InputError(
                    f"the folder has {present[0]} but no checkpoint to resume from; "
                    "--overwrite starts anew",
                    self.path,
                )
            if present and not self._resume and not self._overwrite:
                raise InputError(ALREADY_A_RUN, self.path)
            for folder in (self.path, self.path / _ASIDE):
                remove_leftovers(folder)
            yield

    def read_checkpoint(self) -> Checkpoint | None:
        """The checkpoint to go on from, if the caller asked to resume and there is one."""
        path = self._work / CHECKPOINT
        return read_checkpoint(path) if self._resume and path.exists() else None

    def refusal(self, changes: list[str]) -> InputError:
        """The error for a run that cannot go on from the checkpoint, for these differences."""
        older = ". To go on with the run that it was to replace, delete this folder"
        cause = f"cannot resume with other data or settings: {'; '.join(changes)}"
        return InputError(cause + older * self.replaces, self._work)

    def write_checkpoint(self, tensors: dict[str, Tensor], progress: RunState) -> None:
        """Replace the checkpoint, and the log of the epochs with it."""
        about = {"run": self.record, "progress": asdict(progress)}
        try:
            write_checkpoint(self._work / CHECKPOINT, tensors, about)
            self._write_log(progress.history)
        except OSError as error:
            raise TrainingError(
                f"cannot write to {self.path}: {error.strerror}. "
                f"Any earlier checkpoint is whole; make room and add {self.how_to_resume}"
            ) from None

    def _write_log(self, history: list[dict[str, float]]) -> None:
        if history:
            text, columns = io.StringIO(), {key: None for row in history for key in row}
            writer = csv.DictWriter(text, list(columns), lineterminator="\n")
            writer.writeheader()
            writer.writerows(history)
            write_text(self._work / LOG, text.getvalue())

    @contextmanager
    def finishing(self) -> Iterator[Path]:
        """Yield a scratch folder for the model, which then replaces any older one as a whole."""
        aside = [self._work / name for name in (CHECKPOINT, LOG) if self.replaces]
        with updating(self.path) as scratch:
            yield scratch
            for path in filter(Path.exists, aside):
                shutil.copyfile(path, scratch / path.name)
        for path in aside:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            (self.path / _ASIDE).rmdir()
