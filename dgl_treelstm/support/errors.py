"""The errors that the package raises on purpose."""

from __future__ import annotations

import os


class InputError(ValueError):
    """A file, a tree or a setting cannot be used. Prints as ``FILE:LINE:COLUMN: cause``.

    Args:
        cause: What is wrong, and where possible how to mend it.
        file: The file that holds the fault.
        line: The fault's line, or its example's place in a list, counted from 1.
        column: The fault's character in that line, counted from 1.
    """

    #: The id that a table gives the row with the fault, if it gives one.
    row_id: str | float | None = None

    def __init__(
        self,
        cause: str,
        file: str | os.PathLike[str] | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(cause, file, line, column)
        self.cause = cause
        self.file = None if file is None else os.fspath(file)
        self.line = line
        self.column = column

    def __str__(self) -> str:
        place = [str(part) for part in (self.file, self.line, self.column) if part is not None]
        return f"{':'.join(place)}: {self.cause}" if place else self.cause

    def at(self, file: str, line: int | None) -> InputError:
        """The same error, placed where the faulty value stood.

        Args:
            file: The file that held the value.
            line: The value's line in that file.
        """
        where = f" (character {self.column} of the value)" if self.column else ""
        return InputError(self.cause + where, file, line)

    def of_row(self, row_id: str | float | None) -> InputError:
        """This error, marked as that of a table's row.

        Args:
            row_id: The row's cell in the column ``id``, or None.
        """
        self.row_id = row_id
        return self


class MainProcessOnly(InputError):
    """Raised in a worker process for a batch that needs the device, which it must not use."""


class RowError(InputError):
    """One example of a batch cannot be answered. Whoever made the batch knows its file and line."""

    def __init__(self, cause: str, row: int) -> None:
        super().__init__(cause)
        self.row = row


class CellError(ValueError):
    """A cell does not fit the graph, the fields or the engine that it was given."""


class SetupError(RuntimeError):
    """Something that the request needs is not installed. The message says how to get it."""


class TrainingError(RuntimeError):
    """A run cannot go on. What it had saved is intact."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether the error, or its cause, reports that the host or a GPU ran out of memory.

    Torch has a class for a full GPU, but only a message for a full host.
    """
    return error is not None and (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"
        or (isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error))
        or is_out_of_memory(error.__cause__)
    )
