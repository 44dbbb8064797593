"""Every setting by its flat name: ``dt.fit``'s keywords, ``train``'s flags, ``--config``'s keys."""

from __future__ import annotations

import difflib
import json
import os
from collections.abc import Mapping
from typing import Any

from dgl_treelstm.data.parsing import settings as parsing
from dgl_treelstm.data.reading import settings as reading
from dgl_treelstm.data.vectors import settings as vectors
from dgl_treelstm.models import settings as models
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.json_values import through_json
from dgl_treelstm.support.settings import GROUPS, Spec, Values
from dgl_treelstm.tasks import settings as tasks
from dgl_treelstm.tasks.retrieval import settings as retrieval
from dgl_treelstm.training import settings as training


def _declared() -> dict[str, Spec]:
    """The settings of all classes in the modules that declare some, group by group."""
    specs: dict[str, Spec] = {}
    for module in (reading, parsing, models, vectors, training, tasks, retrieval):
        for owner in vars(module).values():
            for name, spec in getattr(owner, "declared", {}).items():
                assert specs.setdefault(name, spec) is spec, f"{name} is declared twice"
    return dict(sorted(specs.items(), key=lambda item: GROUPS.index(item[1].group)))


SPECS = _declared()
#: What a setting is recorded as when nothing reads it.
NEUTRAL = {name: spec.default for name, spec in SPECS.items()}
#: These stand for code, and in Python take the classes and functions themselves.
CODE = (
    *("model", "cell", "decoder_cell", "parser"),
    *("optimizer", "schedule", "loss", "metrics", "callbacks"),
)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def in_groups(*groups: str) -> set[str]:
    """The names of the settings under these headings."""
    return {name for name, spec in SPECS.items() if spec.group in groups}


def check_names(names: Any) -> None:
    """Refuse a name that is no setting, and suggest a close one."""
    for name in names:
        if name not in SPECS:
            close = difflib.get_close_matches(str(name), SPECS, 1)
            advice = f"; did you mean {close[0]!r}?" if close else ""
            raise InputError(f"there is no setting {name!r}{advice}")


def _scalar(value: Any) -> Any:
    """Paths and NumPy's numbers stand for their plain values."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if getattr(value, "shape", None) == ():
        return value.item()
    raise TypeError(f"{value!r} is not a number, a string, a list or a dict")


def checked(given: Mapping[str, Any]) -> Values:
    """The values as a saved model records them: in JSON's types, each within its limits."""
    check_names(given)
    values = {}
    for name, value in given.items():
        spec = SPECS[name]
        try:
            if isinstance(value, str) and isinstance(spec.default, dict):
                value = json.loads(value)
            values[name] = through_json(value, _scalar)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"{name} must be JSON, as it is saved with the model: {error}"
            ) from None
        spec.check(name, values[name])
    return values
