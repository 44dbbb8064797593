"""What all the steps of one reading share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .columns import TARGET_COLUMNS, USUAL_COLUMNS, Needs, named_columns
from .keys import Keys
from .options import Options
from .tables import column_key


@dataclass(frozen=True)
class Reading:
    """One pass over a file, a folder or a list: what is wanted, and what has been left out."""

    settings: Options
    needs: Needs
    #: Text is of no use here, as for ``convert``.
    trees_only: bool = False
    #: The names of the nodes' keys, columns and attributes that had no role.
    unread: set[str] = field(default_factory=set)
    #: How much else was left out, by kind, such as ``comments``.
    removed: Counter[str] = field(default_factory=Counter)
    #: What rows that name their parents have been read as: ``trees``, ``dags`` or both.
    linked_as: set[str] = field(default_factory=set)

    @cached_property
    def keys(self) -> Keys:
        """The roles of the nodes' keys. A root's label goes by the same names as a table's."""
        settings = self.settings
        labels = TARGET_COLUMNS.get(self.needs.target, ("label",))
        if named := settings.label_column:
            labels = (named, column_key(named))
        return Keys(settings.keys, labels, settings.reading_version, self.unread)

    @cached_property
    def flagged_columns(self) -> set[str]:
        """The columns that the settings name, for any role."""
        settings = self.settings
        given = (settings.text_column, settings.tree_column, settings.label_column)
        return {name for setting in given for name in named_columns(setting)}

    def count_known(self, columns: Sequence[str]) -> int:
        """How many of these names are usual for a column, or are given by the task or a setting.

        A small number is a name only in a row of 0, 1, 2 and so on, as pandas writes it.
        """
        own = (*self.needs.input_names, *dict(self.needs.target_names))
        named = self.flagged_columns.union(map(column_key, own))
        filled = list(filter(None, columns))
        if filled != list(map(str, range(len(filled)))):
            named = {name for name in named if not name.isdecimal() or len(name) > 2}
        return len((USUAL_COLUMNS | named).intersection(filled))
