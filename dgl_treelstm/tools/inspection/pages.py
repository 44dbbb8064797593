"""Self-contained HTML pages."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Any

import jinja2

from dgl_treelstm.support.files import PathLike, write_text
from dgl_treelstm.support.outputs import Output

from .captions import number, percent

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


def colour(share: float) -> str:
    """The colour of a share: from blue at -1 through white to orange at 1, as in ``page.js``."""
    end, strength = (240, 125, 95) if share > 0 else (110, 165, 230), min(abs(share), 1) ** 0.5
    return "#" + "".join(f"{round(255 + (value - 255) * strength):02x}" for value in end)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(str(__package__), "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
_TEMPLATES.globals["colour"] = colour
_TEMPLATES.filters |= {"number": number, "percent": percent}


def render(template: str, **values: Any) -> str:
    """Fill a file of ``templates/``. Values are text, unless the template marks them as safe.

    One that extends ``page.html`` takes a ``title``, and the ``data`` that its script reads.
    """
    return _UNWRITABLE.sub("\ufffd", _TEMPLATES.get_template(template).render(values))


class Page(ABC):
    """A result that can be saved as a web page, and that shows itself as one in Jupyter."""

    @abstractmethod
    def to_html(self) -> str:
        """One page that needs no other file and no network."""

    def save(self, path: PathLike) -> None:
        """Write the page to the HTML file ``path``."""
        write_text(path, self.to_html(), Output.PAGE)

    def _repr_html_(self) -> str:
        return render("frame.html", page=self.to_html())
