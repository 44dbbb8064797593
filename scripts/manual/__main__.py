"""Build the manual's site. A broken link, anchor or docstring fails the build."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def build(pages: Path, out: Path) -> int:
    """Returns the exit code. Nothing is kept between builds, since any change of code may count."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--quiet", "--fail-on-warning", f"--conf-dir={HERE}", f"--doctree-dir={scratch}"]
        return build_main([*options, "--write-all", str(pages), str(out)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run docs", description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=ROOT / "site", metavar="DIR", help="by default site/"
    )
    out = parser.parse_args().out.absolute()
    if code := build(ROOT / "docs", out):
        sys.exit(code)
    print(f"the manual is at {out / 'index.html'}")


if __name__ == "__main__":
    main()
