"""Giving every setting its value, once, from what was asked for and what the data are."""

from __future__ import annotations

from dataclasses import replace
from pkgutil import resolve_name

from dgl_treelstm.data.vectors.settings import WordSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.summary import KINDS, parser_vectors

from .configuration import Configuration
from .epochs.optimizers import optimizer_defaults
from .flat_settings import NEUTRAL, checked, flag
from .reading import TrainingData
from .request import WIDTHS, Request


def settle(request: Request, data: TrainingData | None = None) -> Configuration:
    """Lay the layers of settings over each other. Without data, it gives the usual defaults.

    Raises:
        InputError: The caller gave a setting that nothing in this run reads.
    """
    from_data, reasons = ({}, {}) if data is None else _from_data(request, data)
    draft = request.so_far(from_data)
    architecture, models = draft.architecture, request.task_kind.models
    given = _with_model_options(draft, request.given)

    owners = architecture, draft.task_settings
    defaults = {name: spec.default for owner in owners for name, spec in owner.specs.items()}
    defaults |= request.recipe | from_data | request.preset | checked(architecture.defaults)
    defaults |= models.defaults.get(models.default if request.code.model else draft["model"], {})
    defaults = NEUTRAL | defaults | request.inherited
    if given.get("optimizer", defaults["optimizer"]) != defaults["optimizer"]:
        defaults |= optimizer_defaults(given["optimizer"], request.code.optimizer)

    config = Configuration(request.task, defaults | given, request.code)
    chosen = {name for name, value in given.items() if value != defaults[name]}
    for name, where in config.unread.items():
        if name in chosen and given[name] != NEUTRAL[name]:
            if name not in WIDTHS:
                raise InputError(f"{name} does not apply to {where}")
            warn_unread(name, where)
    values = config.values | {name: NEUTRAL[name] for name in config.unread}
    _log_defaults(reasons, {name: x for name, x in from_data.items() if values[name] == x})
    return Configuration(
        request.task, values, request.code, frozenset(chosen - config.unread.keys())
    )


def _from_data(request: Request, data: TrainingData) -> tuple[Values, dict[str, str]]:
    """The values that follow from the data, and the reason for each that was left open."""
    kind = data.summary.kind
    values, reasons = data.choices | {"kind": kind}, {"kind": KINDS[kind]}
    draft = request.so_far(values)
    summary = replace(data.summary, vectors=_static_vectors(request, draft, data))
    table = request.task_kind.defaults_for(summary, draft.task_settings)
    asked = request.fixed.keys() - ({"recipe"} if draft["recipe"] == "tuned" else set())
    for row in table:
        if row.applies and asked.isdisjoint(row.unless):
            values |= row.values
            reasons |= dict.fromkeys(row.values, row.reason)
    if "cell" in values and not _may_take_a_cell(request):
        del values["cell"]
    return values, {name: why for name, why in reasons.items() if name not in request.fixed}


def _log_defaults(reasons: dict[str, str], values: Values) -> None:
    """Say in one line what the data chose and why, as the flags that would choose otherwise."""
    flags: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        if name in values:
            flags.setdefault(reason, []).append(_as_flag(name, values[name]))
    if choices := [f"for {reason}, {' '.join(own)}" for reason, own in flags.items()]:
        log.info("defaults: %s", "; ".join(choices))


def _as_flag(name: str, value: object) -> str:
    """A setting as it is written on the command line."""
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {value:g}" if isinstance(value, float) else f"{flag(name)} {value}"


def _static_vectors(request: Request, draft: Configuration, data: TrainingData) -> str:
    """The table of vectors that was named. If that was left open, the parser's, where it fits."""
    if "vectors" in draft.values:
        is_table = draft["vectors"] != "none" and not WordSettings.pick(draft.values).is_contextual
        return draft["vectors"] if is_table else ""
    architecture = draft.changed(_with_model_options(draft, request.given)).architecture
    inputs = architecture.choose_inputs(["words", "tags"], ["words"])
    if "word_width" in request.fixed or "words" not in inputs:
        return ""
    return parser_vectors(data.summary, data.reader)


def _may_take_a_cell(request: Request) -> bool:
    """Not if a model was named, or a setting that only the default one has, as hyper_input."""
    models = request.task_kind.models
    if not models.with_cell or request.recipe["recipe"] == "paper":
        return False
    default, with_cell = resolve_name(models.named[models.default]), resolve_name(models.with_cell)
    naming = {"model", "model_options", "cell", "binarization"}
    return not request.fixed.keys() & (naming | default.specs.keys() - with_cell.specs.keys())


def _with_model_options(config: Configuration, given: Values) -> Values:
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


def warn_unread(name: str, where: str) -> None:
    """Tell the caller that a setting of theirs has no effect."""
    log.warning("%s does not apply to %s, and is ignored", name, where)
