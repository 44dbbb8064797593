"""Self-contained HTML pages."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from html import escape
from importlib.resources import files
from typing import Any

from ..storage import PathLike, write_text


def render(title: str, body: str, data: Any, script: str) -> str:
    """``body`` is trusted markup. ``data`` may hold any text: it cannot end its element."""
    assets = files(__package__)
    payload = json.dumps(data, ensure_ascii=False, allow_nan=False).replace("<", "\\u003c")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">"""
        f"<title>{escape(title)}</title><style>{(assets / 'page.css').read_text('utf-8')}</style></head>\n"
        f'<body><h1>{escape(title)}</h1>{body}\n<script id="data" type="application/json">{payload}</script>\n'
        f"<script>{(assets / script).read_text('utf-8')}</script></body></html>\n"
    )


class Page(ABC):
    """Shows itself in Jupyter."""

    @abstractmethod
    def to_html(self) -> str:
        """One page that needs no other file and no network."""

    def save(self, path: PathLike) -> None:
        write_text(path, self.to_html())

    def _repr_html_(self) -> str:
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:640px;border:0" srcdoc="{escape(self.to_html())}"></iframe>'
