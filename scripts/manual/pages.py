"""A Sphinx extension that turns pages written for GitHub into the site's."""

from __future__ import annotations

import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util import logging

from . import commands, names, settings

_GENERATED = {"commands": commands.flags, "names": names.docstrings, "settings": settings.entries}
#: Sphinx writes pages of these names itself, over any chapter that has one.
_RESERVED = {"search", "genindex", "py-modindex"}


def _front_page(readme: str) -> str:
    """The README, whose tables of pages, each headed by a job, become the navigation."""
    page = re.sub(r"\]\((?!https?:|#)", "](../", readme).replace("](../docs/", "](")
    for caption, rows in re.findall(r"^\| (.+?) \|.*\n\|-.*\n((?:\| \[.*\n)+)", page, re.MULTILINE):
        linked = "\n".join(re.findall(r"^\| \[.+?\]\(([\w-]+)\.md\)", rows, re.MULTILINE))
        page += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{linked}\n```\n"
    return page


def _rewrite(app: Sphinx, name: str, source: list[str]) -> None:
    if name in _RESERVED:
        logging.getLogger(__name__).warning(
            "Sphinx uses this page's name: rename it", location=name
        )
    page = source[0].replace("](../README.md", "](index.md")
    if name == "index":
        page = _front_page((Path(app.srcdir).parent / "README.md").read_text("utf-8"))
    page = re.sub(r"(?m)^```(\w+) title=(\S+)$", r"```{code-block} \1\n:caption: \2\n", page)
    source[0] = re.sub(r"<!-- generated: (\w+) -->", lambda found: _GENERATED[found[1]](), page)


def setup(app: Sphinx) -> None:
    app.connect("source-read", _rewrite)
    app.connect("autodoc-process-docstring", names.keep_colon, priority=100)
    app.connect("autodoc-process-docstring", names.require_docstring)
    app.connect("autodoc-skip-member", names.is_foreign)
