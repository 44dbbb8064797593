"""Ask pip for a wheel of each direct dependency, on the platforms that cannot be run here.

``pip download --platform`` evaluates markers for the Python that runs it, so they are evaluated
here instead.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from dgl_treelstm.tools.cli.install_dgl import REQUIREMENT

PLATFORMS = {
    "win_amd64": {"sys_platform": "win32", "platform_system": "Windows"},
    "macosx_14_0_arm64": {"sys_platform": "darwin", "platform_system": "Darwin"},
    "macosx_14_0_x86_64": {"sys_platform": "darwin", "platform_system": "Darwin"},
}


def download(platform: str, python: str, requirements: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        target = [f"--platform={platform}", f"--python-version={python}", f"--dest={folder}"]
        command = [sys.executable, "-m", "pip", "download", "--no-deps", *target, *requirements]
        done = subprocess.run([*command, "--only-binary=:all:"], capture_output=True, text=True)
        if done.returncode:
            return done.stderr.strip().splitlines()[-1]
        versions = dict(wheel.name.split("-")[:2] for wheel in Path(folder).iterdir())
    return ", ".join(f"{name} {versions[name]}" for name in ("dgl", "torch") if name in versions)


def main() -> None:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for platform, markers in PLATFORMS.items():
        for python in ("3.11", "3.12", "3.13", "3.14"):
            wanted = [
                f"{needed.name}{needed.specifier}"
                for needed in map(Requirement, project["dependencies"])
                if not needed.marker or needed.marker.evaluate(markers | {"python_version": python})
            ]
            print(f"{platform}, Python {python}: {download(platform, python, wanted)}", flush=True)
        print(f"{platform}, install-dgl: {download(platform, '3.11', [REQUIREMENT])}")


if __name__ == "__main__":
    main()
