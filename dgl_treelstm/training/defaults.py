"""From the settings that a caller gave to a value for each."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from dgl_treelstm.data.vectors.settings import WordSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode

from .configuration import Configuration, TaskKind, task_kind
from .flat_settings import NEUTRAL, check_names, checked
from .naming import is_own_code, named_class, separate_code
from .settings import OPTIMIZERS
from .transfer import inherited_settings

#: A release took these with any model, so where nothing reads them they get only a warning.
_TOLERATED = ("hidden_width", "tag_width", "word_width")


class Resolved(NamedTuple):
    config: Configuration
    #: The settings that the caller chose to be other than they would have been.
    chosen: frozenset[str]
    #: Those that the caller left to a default.
    left: frozenset[str]
    #: Those of them that were left to the recipe, so that the training data may still move them.
    open: frozenset[str]


def _plain(given: Mapping[str, Any]) -> Values:
    values = dict(given)
    weights = values.pop("class_weights", None)
    if isinstance(weights, Mapping):
        weights = json.dumps({str(label): weight for label, weight in weights.items()}, default=str)
    values = checked(values | ({} if weights is None else {"class_weights": weights}))
    # Files are to be found from any folder.
    vectors = values.get("vectors", "none")
    if vectors != "none" and not vectors.startswith(("spacy:", "hf:")):
        values["vectors"] = os.path.abspath(vectors)
    if values.get("init_from"):
        values["init_from"] = os.path.abspath(values["init_from"])
    return values


def _recipe(task: str, kind: TaskKind, given: Values, for_dataset: Mapping[str, Values]) -> Values:
    contextual = WordSettings.pick(given).is_contextual
    name = given.get(
        "recipe", "contextual" if contextual and "contextual" in kind.recipes else "tuned"
    )
    if name not in kind.recipes:
        raise InputError(f"the {name} recipe does not apply to {task}")
    values = {"model": kind.driver.default_model()} | kind.recipes[name] | for_dataset.get(name, {})
    if "model" in given:
        values.pop("cell", None)
    if values.get("dev_share") == 0 and (given.get("patience") or given.get("select")):
        # Both need held-out examples.
        values["dev_share"] = kind.recipes[name].get("dev_share", NEUTRAL["dev_share"])
    if contextual:
        values["train_vectors"] = False
    return values | {"recipe": name}


def _options_as_settings(config: Configuration, given: Values) -> Values:
    """The options of a built-in model are its settings."""
    own = config.architecture.specs.keys()
    if "model_options" in own:
        return given
    options = given.get("model_options", {})
    if unknown := options.keys() - own:
        raise InputError(
            f"the model {config['model']} has no option {min(unknown)!r}; "
            f"it has {', '.join(sorted(own))}"
        )
    return given | checked(options) | {"model_options": {}}


def resolve(
    task: Any, settings: Mapping[str, Any], for_dataset: Mapping[str, Values] | None = None
) -> Resolved:
    """The recipe's values, then the dataset's, the model's, those of ``init_from``, and the given.

    ``for_dataset`` has values by recipe. Defaults that nothing reads are left out.
    """
    check_names(settings)
    task, own_task = named_class(task, "task")
    given, code = separate_code(settings, UserCode(task=own_task))
    given = _plain(given)
    kind = task_kind(task, own_task, given.get("multi_label", False))
    inherited = inherited_settings(task, kind, given) if given.get("init_from") else {}
    recipe = _recipe(task, kind, inherited | given, for_dataset or {})
    # An earlier model's own code is imported only if the caller names it again.
    preset = {name: value for name, value in recipe.items() if name not in inherited | given}
    if "parser" in inherited.keys() - given.keys() and not is_own_code(
        "parser", inherited["parser"]
    ):
        preset["parser"] = inherited["parser"]
    preset, code = separate_code(preset, code)
    recipe |= _plain(preset)

    first = Configuration(task, recipe | inherited | given, code)
    given = _options_as_settings(first, given)
    architecture = first.architecture
    if unread := getattr(own_task, "defaults", {}).keys() - first.of_the_task:
        raise InputError(f"{task} has a default for {min(unread)}, which does not apply to it")
    own = {
        name: spec.default
        for owner in (architecture, first.task_settings)
        for name, spec in owner.specs.items()
    }
    model = first["model"] if code.model is None else kind.driver.default_model()
    defaults = own | recipe | checked(architecture.defaults)
    defaults |= kind.driver.architecture_defaults.get(model, {}) | inherited
    fixed = {*inherited, *architecture.defaults}
    fixed |= (for_dataset or {}).get(recipe["recipe"], {}).keys()
    optimizer = defaults.get("optimizer", NEUTRAL["optimizer"])
    if given.get("optimizer", optimizer) != optimizer:
        # Neither carries over: Adam's decay is decoupled, and the others' is an L2 penalty.
        defaults |= {"learning_rate": OPTIMIZERS[given["optimizer"]], "weight_decay": 0.0}
        fixed |= {"learning_rate", "weight_decay"}

    config = Configuration(task, defaults | given, code)
    tolerated = {*_TOLERATED, *config.architecture.tolerates, *config.task_settings.tolerates}
    chosen = {name for name, value in given.items() if value != (NEUTRAL | defaults)[name]}
    for name, where in config.unread.items():
        if name in chosen and given[name] != NEUTRAL[name]:
            if name not in tolerated:
                raise InputError(f"{name} does not apply to {where}")
            warn_unread(name, where)
    left = frozenset(NEUTRAL.keys() - given.keys())
    neutral = {name: NEUTRAL[name] for name in config.unread}
    still_open = left - fixed - neutral.keys()
    return Resolved(config.changed(neutral), frozenset(chosen - neutral.keys()), left, still_open)


def warn_unread(name: str, where: str) -> None:
    log.warning("%s does not apply to %s, and is ignored", name, where)
