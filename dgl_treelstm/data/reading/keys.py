"""Which key of an object, column of a table of nodes or attribute of an element plays what role."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise
from dgl_treelstm.trees.attributed import as_word
from dgl_treelstm.trees.nodes import Node, freeze, mark_missing
from dgl_treelstm.trees.tree import UNTAGGED, Target, Tree

from .labels import NO_VALUE, as_number, plain

#: Raised when a reader makes another tree of the same input. A saved model keeps its version.
READING_VERSION = 2
INPUT_ROLES = ("tag", "word", "text", "relation", "features", "edge_features", "bag")
ROLES = (*INPUT_ROLES, "target", "children", "id", "parent", "tree")
_ID = re.compile(r"(.*[\W_]|uu|gu)?(?i:ids?)|.*[a-z]I[dD]s?")
_MISSING = re.compile(rf"({NO_VALUE.pattern}|N/?A|None|null|\\N)?", re.IGNORECASE)

#: A node's values by name: a JSON object, a table's row or an element's attributes.
Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class Keys:
    """The roles that a user or a preset gives to keys, such as ``tag`` to ``kind``.

    Roles that are left out keep each format's defaults. ``keys[role]`` lists a role's names.
    """

    #: For each role, a name or a list of names.
    roles: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    #: Without the role ``target``, the first of these that a root has is its tree's label.
    labels: Sequence[str] = ("label",)
    #: The version of the reading rules, which is older for a model that was saved earlier.
    version: int = READING_VERSION
    #: Readers add the names of the keys that they leave out.
    unread: set[str] = field(default_factory=set, compare=False)
    #: The same for the attributes of graphs, each as in ``the nodes' 'colour'``.
    unread_of_graphs: set[str] = field(default_factory=set, compare=False)
    #: Readers add the names with a role that some node had.
    found: set[str] = field(default_factory=set, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.roles, Mapping):
            raise InputError(f'keys maps roles to names, as {{"tag": "kind"}}, not {self.roles!r}')
        for role, given in self.roles.items():
            if role not in ROLES:
                raise InputError(f"keys has no role {role!r}; the roles are {', '.join(ROLES)}")
            names = given if isinstance(given, list | tuple) else [given]
            if not all(isinstance(name, str) for name in names):
                raise InputError(f"keys gives {role} a name or a list of names, not {given!r}")
        if both := set(self["target"]) & set(self.names(INPUT_ROLES)):
            raise InputError(f"keys makes {min(both)!r} a target and an input: a model would copy")

    def __bool__(self) -> bool:
        return bool(self.roles)

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def __getitem__(self, role: str) -> Sequence[str]:
        names = self.roles.get(role, ())
        return (names,) if isinstance(names, str) else names

    def names(self, roles: Iterable[str] = ROLES) -> list[str]:
        """The names that have one of these roles."""
        return [name for role in roles if role in self.roles for name in self[role]]

    @cached_property
    def claimed(self) -> frozenset[str]:
        """The names that have a role, and so get none by default."""
        return frozenset(self.names())

    @property
    def listed_unread(self) -> str:
        """The names that were left out, for a message."""
        names = [*map(repr, sorted(map(str, self.unread))), *sorted(self.unread_of_graphs)]
        return ", ".join(names)[:1000]

    def over(self, preset: Mapping[str, str | Sequence[str]]) -> Keys:
        """With a preset's roles where these give none. A name keeps the role that these give it."""
        taken = self.claimed
        roles = {
            role: name if isinstance(name, str) else [n for n in name if n not in taken]
            for role, name in preset.items()
            if not isinstance(name, str) or name not in taken
        }
        return replace(self, roles={**roles, **self.roles})

    def values(self, item: Attributes, role: str) -> Iterator[tuple[str, Any]]:
        """The role's names that the item has a value for."""
        for name in self[role]:
            if name in item:
                self.found.add(name)
                if (value := plain(item[name])) is not None and value != "":
                    yield name, value

    def first(self, item: Attributes, role: str) -> str | None:
        """The first value that the item has for a role, as one word."""
        for name, value in self.values(item, role):
            return as_word(name, value)
        return None

    def fill(self, node: Node, item: Attributes, is_text: bool = False) -> None:
        """Give a node all but its children, from the roles. ``is_text``: values have no types."""
        for role, names in self.roles.items():
            if role in ("tag", "word", "relation"):
                setattr(node, role, self.first(item, role) or getattr(node, role))
            elif role == "text":
                node.children += [Node(UNTAGGED, word=word) for word in self._words(item, role)]
            elif role == "bag" and names:
                node.bag = list(self._words(item, role))
            elif role == "features" and names:
                node.features = self._numbers(item, role)
            elif role == "target" and isinstance(names, str):
                for _, value in self.values(item, role):
                    node.target = as_node_target(value, is_text)
            elif role == "target":
                node.target_values = self._numbers(item, role)

    def _words(self, item: Attributes, role: str) -> Iterator[str]:
        """The words of all the role's values, each of which is a text or a list."""
        for name, value in self.values(item, role):
            for part in value if isinstance(value, list) else as_word(name, value).split():
                if part not in (None, ""):
                    yield as_word(name, part)

    def _numbers(self, item: Attributes, role: str) -> dict[str, float | None]:
        """A role's numbers by name. A list or an object gives one a part, such as ``size.0``."""
        numbers: dict[str, float | None] = {}
        values = dict(self.values(item, role))
        for name in self[role]:
            if not isinstance(value := values.get(name), list | dict):
                numbers[name] = as_feature(name, value)
                continue
            for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
                numbers[f"{name}.{part}"] = as_feature(f"{name}.{part}", inner)
        return numbers

    def frozen(self, root: Node) -> Tree:
        """The tree of nodes that were read. Version 1 took a missing list of features for zeros."""
        if self.version > 1:
            mark_missing(root)
        return freeze(root)

    def label_of(self, item: Attributes) -> str | None:
        """The name under which an item has its tree's label, if no role says otherwise."""
        for name in () if "target" in self.roles else self.labels:
            if name in item and name not in self.claimed:
                return name
        return None

    def warn_of_absent(self, source: str, is_remembered: bool) -> None:
        """Warn of the names that have a role, but that no node had.

        Keys that a model remembers need not apply to a new file, which seldom has its targets.
        """
        roles = set(ROLES) - {"children", "target"} if is_remembered else ROLES
        absent = sorted(set(self.names(roles)) - self.found)
        if absent and (self.found or not is_remembered):
            advise("%s: no node has %s, which --keys names", source, ", ".join(map(repr, absent)))


def leave_out(node: Node, item: Attributes, ignored: set[str]) -> None:
    """Note the names of a node's keys that have no role, and the values of all but its ids."""
    ignored.update(item)
    node.unread = [value for name, value in item.items() if not _is_id(name)]


@lru_cache(1024)
def _is_id(name: object) -> bool:
    return bool(_ID.fullmatch(str(name)))


def as_node_target(value: Any, is_text: bool) -> Target:
    """A value as a node's target. In text without types, what JSON takes for a number is one."""
    if is_text and re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d\d?)?", value):
        return json.loads(value)
    return str(value) if isinstance(value, bool) else value


def as_feature(name: str, value: Any) -> float | None:
    """A feature's value, or None if it is missing."""
    if value is None:
        return None
    if isinstance(value, bool | float) and not math.isinf(value):
        return float(value)
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    return None if _MISSING.fullmatch(text) else as_number(text, f"{name!r}: the value")
