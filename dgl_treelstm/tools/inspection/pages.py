"""Self-contained HTML pages."""

from __future__ import annotations

import functools
import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from dgl_treelstm.support.files import PathLike, write_text
from dgl_treelstm.support.outputs import Output

from .captions import number, percent

if TYPE_CHECKING:
    from jinja2 import Environment

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


@functools.cache
def _templates() -> Environment:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__), "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.globals |= {"colour": colour}
    templates.filters |= {"number": number, "percent": percent}
    return templates


def render(template: str, **values: Any) -> str:
    """Fill a file of ``templates/``. Values are text, unless the template marks them as safe.

    One that extends ``page.html`` takes a ``title``, and the ``data`` that its script reads.
    """
    page = _templates().get_template(template).render(values)
    return _UNWRITABLE.sub("\ufffd", page)


def colour(share: float) -> str:
    """From blue at -1 through white to orange at 1, as in ``page.js``."""
    end, strength = (240, 125, 95) if share > 0 else (110, 165, 230), min(abs(share), 1) ** 0.5
    return "#" + "".join(f"{round(255 + (value - 255) * strength):02x}" for value in end)


class Page(ABC):
    """Shows itself in Jupyter."""

    @abstractmethod
    def to_html(self) -> str:
        """One page that needs no other file and no network."""

    def save(self, path: PathLike) -> None:
        """Write the page to the HTML file ``path``."""
        write_text(path, self.to_html(), Output.PAGE)

    def _repr_html_(self) -> str:
        return render("frame.html", page=self.to_html())
