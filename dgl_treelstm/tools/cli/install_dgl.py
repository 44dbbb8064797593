"""``install-dgl``: DGL for a Python that has no wheel of it.

The wheel for Python 3.11 serves later versions too: where its Cython module does not fit, DGL calls
the same library through ctypes.
"""

from __future__ import annotations

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from argparse import Namespace
from pathlib import Path

from dgl_treelstm import _dgl_guard
from dgl_treelstm.support.errors import SetupError
from dgl_treelstm.support.logs import log

#: The last releases that import beside any torch. Windows has only 1.1.2.
REQUIREMENT = "dgl>=1.1.2,<=1.1.3"
_CHECK = """
import sys
from dgl_treelstm.tools.cli.doctor import describe_dgl, try_engine
try:
    found = describe_dgl()
    try_engine("prop_nodes", "cpu")
except Exception as error:
    sys.exit(" ".join(str(error).partition(". Run: ")[0].split()))
print(found)
"""


def _python(*arguments: str, first: Path | None = None) -> str:
    """Run a fresh Python on our own import path. Returns its output, or raises its errors."""
    path = os.pathsep.join(map(str, filter(None, [first, *sys.path])))
    done = subprocess.run(
        [sys.executable, "-P", *arguments],
        env=os.environ | {"PYTHONPATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise SetupError(done.stderr.strip() or f"Python ended with the code {done.returncode}")
    return done.stdout.strip()


def _destination() -> Path:
    """Python's folder of packages if it can be written, and otherwise one of the user's."""
    packages = Path(sysconfig.get_path("platlib"))
    return packages if os.access(packages, os.W_OK) else _dgl_guard.users_folder()


def _fetch(folder: Path) -> None:
    """Download DGL into a folder and check it. Its dependencies are ours, so none is installed."""
    options = ["--no-deps", "--only-binary=:all:", "--python-version=3.11", f"--target={folder}"]
    log.info("running pip install %s '%s'", " ".join(options), REQUIREMENT)
    try:
        _python("-m", "pip", "install", *options, REQUIREMENT)
        _python("-c", _CHECK, first=folder)
    except SetupError as error:
        raise SetupError(
            f"no working DGL could be had, and nothing was changed:\n{error}"
        ) from None


def _move(folder: Path, destination: Path) -> None:
    """Move the new DGL to its place. An older one is moved into ``folder``, to be deleted."""
    for old in importlib.metadata.distributions(name="dgl", path=[str(destination)]):
        print(f"removing DGL {old.version}")
    new = list(folder.glob("dgl*"))
    for entry in (*destination.glob("dgl"), *destination.glob("dgl-[0-9]*-info")):
        shutil.move(entry, folder / f"old-{entry.name}")
    for entry in new:
        entry.rename(destination / entry.name)


def install_dgl(_: Namespace) -> None:
    """Install and test DGL on Python 3.13 or later, for which pip has no usable release."""
    try:
        print(f"DGL {_python('-c', _CHECK)} works already; nothing was installed")
        return
    except SetupError as error:
        log.info("%s", error)
    destination = _destination()
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".dgl-", dir=destination) as folder:
        _fetch(Path(folder))
        _move(Path(folder), destination)
    try:
        found = _python("-c", _CHECK)
    except SetupError as error:
        raise SetupError(
            f"a working DGL is now in {destination}, but Python finds another first: {error}. "
            "Remove that one"
        ) from None
    print(f"installed DGL {found}; a propagation with its prop_nodes gave the right result")
    if destination == _dgl_guard.users_folder():
        print("Python's own folder cannot be written, so import dgl_treelstm before dgl")
