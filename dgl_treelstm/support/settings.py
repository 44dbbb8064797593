"""Typed settings. Each folder declares those that it reads in its ``settings.py``.

Those modules import no torch, so that a command line is checked at once.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

from .errors import InputError

Values = dict[str, Any]

#: The headings under which help and the reference list the settings.
GROUPS = READING, MODEL, GENERATION, OBJECTIVE, TRAINING, MACHINE = (
    "reading",
    "model",
    "tree-to-tree",
    "objective",
    "training",
    "machine",
)
#: The commands that use a trained model.
USING = ("evaluate", "predict", "embed", "explain")


class Spec(NamedTuple):
    """What a setting means, and the values that it takes. Its type is its default's."""

    #: Also the value of a model that was saved before the setting existed, or that never reads it.
    default: Any
    help: str
    choices: tuple[str, ...] = ()
    least: float = 0
    below: float = math.inf
    #: Its heading, if that is not its class's.
    group: str = ""
    #: Those of ``USING`` that take it too. The trained model's methods then take it as an option.
    commands: tuple[str, ...] = ()
    #: A run may be resumed with another value.
    may_change: bool = False

    def check(self, name: str, value: Any) -> None:
        """Raise an InputError unless the setting ``name`` can take this value."""
        kind = type(self.default)
        if type(value) is not kind and not (kind is float and type(value) is int):
            raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
        if self.choices and value not in self.choices:
            raise InputError(f"{name} is one of {', '.join(self.choices)}, not {value!r}")
        if kind in (int, float) and not self.least <= value < self.below:
            limit = "" if self.below == math.inf else f" and below {self.below:,.10g}"
            raise InputError(f"{name} must be at least {self.least:g}{limit}, not {value!r}")


def setting(default: Any, help: str, **more: Any) -> Any:
    """Declare a field of :class:`Settings` as a setting. ``more`` has fields of :class:`Spec`."""
    spec = Spec(default, help, **more)
    return field(default_factory=lambda: copy.copy(default), metadata={"spec": spec})


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class Settings:
    """The settings of one owner: a frozen dataclass, checked when it is made.

    A subclass gives a setting another default by naming the field again, with a plain value.
    """

    group: ClassVar[str] = ""
    #: Its settings, with its own defaults.
    specs: ClassVar[dict[str, Spec]] = {}
    #: Those that it declares, and does not inherit.
    declared: ClassVar[dict[str, Spec]] = {}
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        """Make the subclass a dataclass, and collect its ``declared`` and its ``specs``."""
        cls.declared = {
            name: spec._replace(group=spec.group or cls.group)
            for name, value in vars(cls).items()
            if isinstance(value, Field) and (spec := value.metadata.get("spec"))
        }
        dataclass(frozen=True, kw_only=True)(cls)
        specs = {
            name: spec
            for base in cls.__mro__[::-1]
            for name, spec in vars(base).get("declared", {}).items()
        }
        again = {own.name: own.default for own in fields(cls) if own.default is not MISSING}
        cls.specs = {
            name: spec._replace(default=again.get(name, spec.default))
            for name, spec in specs.items()
        }

    def __post_init__(self) -> None:
        for name, spec in self.specs.items():
            spec.check(name, getattr(self, name))

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Make these settings from a flat mapping, which may hold those of other owners too."""
        return cls(**{own.name: values[own.name] for own in fields(cls) if own.name in values})

    def idle(self) -> dict[str, str]:
        """The settings that have no effect under these values, each with the reason why.

        A reason completes the sentence "it does not apply to …".
        """
        return {}
