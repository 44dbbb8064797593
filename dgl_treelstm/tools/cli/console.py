"""How a command meets its terminal: notes on stderr, errors without tracebacks, exit codes."""

from __future__ import annotations

import io
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from dgl_treelstm.support.errors import (
    CellError,
    InputError,
    SetupError,
    TrainingError,
    is_out_of_memory,
)
from dgl_treelstm.support.logs import log


class _Notes(logging.Handler):
    """Prints the log on standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(
            ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(),
            sys.stderr,
        )


def _fail(message: object, code: int) -> SystemExit:
    print(message, file=sys.stderr)
    return SystemExit(code)


@contextmanager
def console() -> Iterator[None]:
    """Run a command with its log shown, and with errors as messages and exit codes.

    The code is 2 for bad input or set-up, 1 for a run that failed, and 128 + N after signal N.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The bytes of a file's name that are not UTF-8 come out as JSON's escapes.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors="backslashreplace")
    handler, before = _Notes(), (log.level, log.propagate)
    log.addHandler(handler)
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    log.propagate = False
    try:
        yield
        sys.stdout.flush()
    except (InputError, CellError, SetupError) as error:
        raise _fail(error, 2) from None
    except TrainingError as error:
        raise _fail(error, 1) from None
    except KeyboardInterrupt as error:
        raise _fail(
            str(error) or "interrupted", getattr(error, "exit_code", 128 + signal.SIGINT)
        ) from None
    except BrokenPipeError:
        # Python flushes again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(0) from None
    except OSError as error:
        raise _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 2) from None
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise _fail("out of memory: try a smaller --batch-size, or --batch-nodes", 1) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]
