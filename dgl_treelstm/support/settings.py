"""Typed settings. Each part of the library declares those that it reads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

from .errors import InputError

Values = dict[str, Any]


class Spec(NamedTuple):
    """What a setting means, and the values that it takes. Its type is its default's."""

    default: Any
    help: str = ""
    choices: tuple[str, ...] = ()
    least: float = 0
    below: float = math.inf

    def check(self, name: str, value: Any) -> None:
        kind = type(self.default)
        if type(value) is not kind and not (kind is float and type(value) is int):
            raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
        if self.choices and value not in self.choices:
            raise InputError(f"{name} is one of {', '.join(self.choices)}, not {value!r}")
        if kind in (int, float) and not self.least <= value < self.below:
            limit = "" if self.below == math.inf else f" and below {self.below:,.10g}"
            raise InputError(f"{name} must be at least {self.least:g}{limit}, not {value!r}")


def setting(default: Any, help: str, **limits: Any) -> Any:
    """A field of :class:`Settings` that is also a flag. ``limits`` are those of :class:`Spec`."""
    return field(default=default, metadata={"spec": Spec(default, help, **limits)})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one owner, checked when they are made."""

    #: Settings that it leaves unread and a release accepted, so that they get only a warning.
    tolerates: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, spec in self.specs().items():
            spec.check(name, getattr(self, name))

    @classmethod
    def specs(cls) -> dict[str, Spec]:
        return {
            own.name: own.metadata.get("spec")
            or Spec(own.default if own.default_factory is MISSING else own.default_factory())
            for own in fields(cls)
            if own.compare
        }

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """From the values that are this owner's."""
        return cls(**{own.name: values[own.name] for own in fields(cls) if own.name in values})

    def idle(self) -> dict[str, str]:
        """The settings that its values leave unread, each with what it does not apply to."""
        return {}
