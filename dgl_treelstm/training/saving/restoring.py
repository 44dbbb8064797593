"""From the files of a saved model to its network."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dgl_treelstm.data.vectors.vectors import check_vectors
from dgl_treelstm.support.errors import CellError, InputError, SetupError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode
from dgl_treelstm.tasks import TASKS
from dgl_treelstm.training.assembling import make_runner
from dgl_treelstm.training.configuration import Configuration
from dgl_treelstm.training.devices import choose_device, own_randomness
from dgl_treelstm.training.flat_settings import NEUTRAL, checked
from dgl_treelstm.training.inference.trained import TrainedModel, trained_model
from dgl_treelstm.training.naming import is_own_code, named_class, separate_code, unnamed_code

from .code_digests import warn_of_changed_code
from .model_files import read_model

_OR_ALLOW = ", or pass --allow-code"


def restored(
    folder: Path,
    device: str,
    engine: str,
    vectors: str | None,
    named: Values,
    task: str | type | None,
    allow_code: bool,
) -> TrainedModel:
    """The model in a folder. ``named`` has the user's cell, model and parser, or None for each."""
    saved = read_model(folder)
    now = {"device": device, "engine": engine} | ({} if vectors is None else {"vectors": vectors})
    now = checked(now)
    name, trained, values, facts = saved.task, saved.code, saved.settings, saved.found.facts
    own_task = _task(folder, name, task, allow_code)
    named = _to_import(folder, NEUTRAL | values, named, allow_code)
    config = Configuration(name, values | now, separate_code(named, UserCode(task=own_task))[1])
    warn_of_changed_code(trained, config.code, folder)
    if values["vectors"] == "none" and config["vectors"] != "none":
        raise InputError("the model learned its own word vectors, so vectors do not apply", folder)
    where = choose_device(device)
    try:
        with own_randomness(where):
            words = config.word_source(where)
            if config["vectors"] != "none":
                check_vectors(
                    words, facts.vectors or "", facts.word_width, is_named=vectors is not None
                )
            runner = make_runner(config, saved.found, words, where)
        runner.network.load_state_dict(saved.weights)
    except (SetupError, InputError, CellError):
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        parts = "the code that is named" if trained else "the configuration"
        raise InputError(
            f"the weights, the vocabularies and {parts} do not belong together: {cause}", folder
        ) from None
    runner.network.to(where).eval()
    if "history" in saved.metrics:  # Format 1 had no choice of metric.
        saved.metrics.setdefault("select", runner.network.select)
    model = trained_model(config, runner, saved.metrics, trained)
    model.folder = folder.absolute()
    return model


def _task(folder: Path, name: str, given: Any, allow_code: bool) -> Any:
    """The class of a user's task, which the caller must name or allow. A built-in one has None."""
    if name in TASKS:
        if given not in (None, name):
            raise InputError(f"the model was trained for the task {name}, not your own", folder)
        return None
    if given is None and ":" not in name:
        raise InputError(
            f"this release has no task {name}: upgrade dgl_treelstm, or name the task's class "
            "with --task (in Python, task=)",
            folder,
        )
    if given is None and not allow_code:
        raise unnamed_code("task", name, folder, _OR_ALLOW)
    if (kind := named_class(given or name, "task")[1]) is None:
        raise InputError(f"the model was trained for the task {name}, not {given}", folder)
    return kind


def _to_import(folder: Path, values: Values, named: Values, allow_code: bool) -> Values:
    """The cell, the model and the parser to build with: the caller's, or else the saved names.

    A saved name of a user's code is taken only with ``allow_code``.
    """
    for setting, given in named.items():
        name = values[setting]
        if is_own_code(setting, name):
            if given is None and allow_code:
                named[setting] = name
            elif given is None and setting != "parser":
                raise unnamed_code(setting, name, folder, _OR_ALLOW)
        elif given is None:
            named[setting] = name
        elif not (setting == "cell" and name) and given != name:
            raise InputError(f"the model was not trained with a {setting} of your own", folder)
    return named
