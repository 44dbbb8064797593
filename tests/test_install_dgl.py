"""``install-dgl`` in an environment that lacks DGL, with pip held to a folder of our own wheels."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from dgl_treelstm.engines.dgl_backend import load_dgl

from .helpers import process_options

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="lays an environment out as Linux"),
]
#: A small package that becomes the DGL on which the tests run.
WORKING = f"""
__path__ = {list(load_dgl().__path__)!r}
exec(open(__path__[0] + "/__init__.py").read())
"""
MAIN = "from dgl_treelstm.tools.cli.main import main; main()"


class Environment:
    def __init__(self, root):
        self.root, self.wheels = root, root / "wheels"
        self.wheels.mkdir()
        venv.create(root / "env", symlinks=True)
        (self.packages,) = (root / "env" / "lib").glob("*/site-packages")
        for entry in Path(sysconfig.get_path("platlib")).iterdir():
            if entry.name.split("-")[0] != "dgl":
                (self.packages / entry.name).symlink_to(entry)
        self.before = set(self.packages.iterdir())

    def offer(self, version, code):
        path, about = self.wheels / f"dgl-{version}-py3-none-any.whl", f"dgl-{version}.dist-info"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr("dgl/__init__.py", code)
            wheel.writestr(
                f"{about}/METADATA", f"Metadata-Version: 2.1\nName: dgl\nVersion: {version}"
            )
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{about}/RECORD", "")
        return path

    def added(self):
        return sorted(entry.name for entry in set(self.packages.iterdir()) - self.before)

    def python(self, *arguments, code=0):
        options = process_options()
        options["env"] = {k: v for k, v in options["env"].items() if not k.startswith("PIP_")} | {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.wheels),
            "XDG_DATA_HOME": str(self.root / "data"),
            "DGL_TREELSTM_PROGRAM": "dgl-treelstm",
        }
        command = [self.root / "env" / "bin" / "python", *arguments]
        done = subprocess.run(command, capture_output=True, cwd=self.root, **options)
        assert done.returncode == code, done.stderr
        return done


@pytest.fixture
def bare(tmp_path):
    return Environment(tmp_path)


def test_without_dgl_one_line_names_the_command_and_nothing_is_installed(bare):
    bare.offer("1.1.3", WORKING)
    said = bare.python("-c", MAIN, "demo", code=2).stderr
    assert said.endswith("DGL is not installed. Run: dgl-treelstm install-dgl\n")
    assert said.count("install-dgl") == 1
    assert bare.added() == []


@pytest.mark.parametrize(
    ("version", "code", "cause"),
    [("0.1.3", WORKING, "No matching distribution"), ("1.1.3", "1 / 0", "ZeroDivisionError")],
    ids=["only the release of 2018", "a wheel that does not work"],
)
def test_a_failure_changes_nothing(bare, version, code, cause):
    bare.offer(version, code)
    said = bare.python("-c", MAIN, "install-dgl", code=2).stderr
    assert cause in said.split("nothing was changed")[1]
    assert bare.added() == []


def test_the_release_of_2018_is_replaced_once(bare):
    with zipfile.ZipFile(bare.offer("0.1.3", "")) as wheel:
        wheel.extractall(bare.packages)
    bare.offer("1.1.3", WORKING)
    bare.offer("2.1.0", "1 / 0")
    done = bare.python("-c", MAIN, "install-dgl")
    assert "is too old" in done.stderr
    assert done.stdout.startswith("removing DGL 0.1.3\ninstalled DGL")
    assert bare.added() == ["dgl", "dgl-1.1.3.dist-info"]
    assert "works already" in bare.python("-c", MAIN, "install-dgl").stdout


def test_a_read_only_environment_gets_dgl_from_the_users_folder(bare):
    bare.offer("1.1.3", WORKING)
    read_only = "import os; os.access = lambda *_: False; "  # Root can write any folder.
    said = bare.python("-c", read_only + MAIN, "install-dgl").stdout
    assert "import dgl_treelstm before dgl" in said
    assert bare.added() == []
    assert (bare.root / "data" / "dgl_treelstm" / "packages" / "dgl").is_dir()
