"""A PostgreSQL server of our own, which lives as long as a ``with`` block."""

from __future__ import annotations

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import psycopg

SETTINGS = {
    "listen_addresses": "",  # No TCP port: only the socket in the scratch folder.
    "fsync": "off",
    # The tables stay in memory, and the planner is told so.
    "shared_buffers": "256MB",
    "work_mem": "64MB",
    "random_page_cost": "1.1",
    # ANALYZE reads every row.
    "default_statistics_target": "1000",
    # One process does all the work, so that timings are steady.
    "autovacuum": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
}


def programs() -> Path | None:
    """The folder of the server's programs. Debian keeps them off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = [shutil.which("initdb"), *reversed(debian)]
    folders = (Path(path).resolve().parent for path in found if path)
    return next((folder for folder in folders if (folder / "postgres").exists()), None)


@contextmanager
def scratch_server() -> Iterator[psycopg.Connection[Any]]:
    """Connect to a new server. However the block ends, it is stopped and its folder is removed."""
    if not (binaries := programs()):
        raise SystemExit("PostgreSQL's initdb is not on the PATH: install the package postgresql")
    with ExitStack() as stack:
        # PGHOSTADDR and its like could lead to another server.
        others = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        stack.enter_context(mock.patch.dict(os.environ, others, clear=True))
        for number in (signal.SIGTERM, signal.SIGHUP):  # They end the block as Ctrl-C does.
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="plans-"))
        log = stack.enter_context(Path(folder, "log").open("a"))
        options: dict[str, Any] = {"cwd": folder, "stdout": log, "stderr": log}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

        def start(program: str, *arguments: str) -> subprocess.Popen[bytes]:
            command = [str(binaries / program), "-D", f"{folder}/data", *arguments]
            try:
                process = subprocess.Popen(command, **options)
            except PermissionError as error:
                raise SystemExit(f"the server's user must reach {error.filename}") from None
            stack.callback(process.wait)
            stack.callback(process.send_signal, signal.SIGQUIT)  # An immediate shutdown.
            return process

        initdb = start("initdb", "--username=plans", "--auth=trust", "--no-locale", "-N", "-EUTF8")
        if initdb.wait():
            raise SystemExit(f"initdb failed:\n{Path(log.name).read_text()}")
        server = start("postgres", "-k", folder, *(f"--{k}={v}" for k, v in SETTINGS.items()))
        ready = [f"{binaries}/pg_isready", "-q", "-h", folder, "-U", "plans", "-d", "postgres"]
        while subprocess.run(ready).returncode:
            if server.poll() is not None:
                raise SystemExit(f"PostgreSQL did not start:\n{Path(log.name).read_text()}")
            time.sleep(0.1)
        # A prepared statement would keep its plan when a setting changes.
        with psycopg.connect(
            host=folder, user="plans", dbname="postgres", autocommit=True, prepare_threshold=None
        ) as connection:
            yield connection
