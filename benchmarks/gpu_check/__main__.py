"""Check a device against the CPU, and time an epoch on it. Needs no data, parser or network."""

from __future__ import annotations

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import Any

from dgl_treelstm import InputError, SetupError
from dgl_treelstm.support.files import write_json
from dgl_treelstm.tools.cli.console import console

from .worker import Worker


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N, or auto")
    parser.add_argument("--out", type=Path, required=True, metavar="X.json")
    parser.add_argument("--small", action="store_true", help="time 64 trees, not SST's 8,544")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the checks with this in their name"
    )
    parser.add_argument(
        "--seconds", type=float, default=450, help="for all checks; each may take a third of it"
    )
    return parser.parse_args()


def main() -> None:
    arguments, start = _arguments(), time.monotonic()
    report: dict[str, Any] = {"passed": False, "checks": []}
    write_json(arguments.out, report)
    with Worker(arguments.device, arguments.small) as worker:
        found = worker.run("machine", arguments.seconds / 3)
        if found["status"] != "passed":
            write_json(arguments.out, report | {"checks": [found]})
            raise SetupError(f"cannot check the device {arguments.device}: {found['cause']}")
        names = [name for name in found["result"].pop("checks") if arguments.only in name]
        if not names:
            raise InputError(f"no check has {arguments.only!r} in its name")
        report = found["result"] | report
        print(f"checking {report['device']}: {report['hardware']}", flush=True)
        for name in names:
            left = start + arguments.seconds - time.monotonic()
            check = worker.run(name, min(left, arguments.seconds / 3))
            report["checks"].append(check)
            write_json(arguments.out, report)  # A borrowed machine may vanish.
            said = check.get("cause") or ", ".join(
                f"{key.replace('_', ' ')} {value:g}" for key, value in check["result"].items()
            )
            print(f"{check['status']:8}{name}: {said}", flush=True)
    counts = Counter(check["status"] for check in report["checks"])
    seconds = round(time.monotonic() - start)
    write_json(arguments.out, report | {"passed": not counts["failed"], "seconds": seconds})
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"{tally} on {report['device']} in {seconds} s; see {arguments.out}")
    if counts["failed"]:
        raise SystemExit(1)


if __name__ == "__main__":
    with console():
        main()
